"""Lists, dicts and sets whose items have one type.

Each type has a class of its own. The methods of those classes serve both Python and kernels.
"""

from __future__ import annotations

import functools
from collections.abc import Iterable, Iterator, Mapping, MutableMapping, MutableSequence, MutableSet
from typing import Any

from .. import _native
from . import _kinds as kinds
from . import _results, _switch, config, errors, types
from ._casts import Cast, given_out, in_kernel
from ._freezing import stand_in
from ._generic import Builtin, ByTypes, use_static_types
from ._typing import key_of, typeof

use_static_types(globals())


def _type_of_item(item: object) -> kinds.Type:
    if hasattr(type(item), "_settle"):
        item._settle()  # type: ignore[attr-defined]
    try:
        return typeof(given_out(item) if type(item) is dict else item)
    except ValueError as error:
        raise errors.TypingError(str(error)) from None


_as_list_item = Builtin(".static_containers.as_list_item")
_as_sought_item = Builtin(".static_containers.as_sought_item")


class _Container:
    """Kernels may be ahead of `_own`: see python/native/marshal/keeper.h."""

    _own: Any
    _cast: Any = Cast(None)
    _typed = False
    _is_flat = False  # its items are known to hold no other containers

    def _hold(self, items: Any) -> None:
        self._own = items
        if not in_kernel():
            self._keeper = _native.keeper_for(items)

    @property
    def _items(self) -> Any:
        return self._own if in_kernel() else _native.caught_up(self._own, False)

    @property
    def _changing(self) -> Any:
        return self._own if in_kernel() else _native.caught_up(self._own, True)

    def _settle(self) -> None:
        """Takes the types of what it holds, once a kernel has made it or changed it."""
        if "_keeper" not in vars(self):
            self._hold(self._own)
        if self._is_flat or not self:
            return
        values = self._items.values() if isinstance(self, Dict) else self._items
        for value in values if hasattr(type(next(iter(values))), "_settle") else ():
            value._settle()
        self._adopt_first()

    def _adopt_first(self) -> None:
        raise NotImplementedError

    def __len__(self) -> int:
        return len(self._own) if in_kernel() else _native.length_of(self._own)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._own) if in_kernel() else self._one_by_one()

    def _one_by_one(self) -> Iterator[Any]:
        return map(given_out, self._items)

    def clear(self) -> None:
        self._changing.clear()

    def _like(self, items: Any) -> Any:
        other = type(self)()
        other._hold(items)
        return other

    def copy(self) -> Any:
        return self._like(self._items.copy())

    def __reduce__(self) -> tuple[Any, ...]:
        return _restored, (getattr(self, "_numba_type_", None), self._items)


class List(_Container, MutableSequence[Any]):
    """Until it has an item, it has no type."""

    __lanefold_type__ = key_of(kinds.ListType(types.undefined))

    def __init__(self, items: Iterable[Any] = ()) -> None:
        self._hold([])
        self.extend(items)

    @staticmethod
    def empty_list(item_type: kinds.Type, allocated: int = 0) -> Any:
        return [] if config.DISABLE_JIT else _list_class(kinds.ListType(item_type))()

    def _adopt_first(self) -> None:
        self._adopt(self._items[0])

    def _one_by_one(self) -> Iterator[Any]:
        """Kernels may change it meanwhile."""
        place = 0
        while place < len(self):
            yield self[place]
            place += 1

    def _adopt(self, item: object) -> None:
        if not self._typed:
            self.__class__ = _list_class(kinds.ListType(_type_of_item(item)))

    def _item(self, item: Any) -> Any:
        if not in_kernel():
            self._adopt(item)
        elif self._typed is False:  # with `is`, only one arm has a say in the type
            return _as_list_item(self._items, item)
        return self._cast(item)

    def _sought(self, item: Any) -> Any:
        is_open = in_kernel() and self._typed is False
        return _as_sought_item(self._items, item) if is_open else self._cast(item)

    def __sequence__(self) -> list[Any]:
        return self._own  # type: ignore[no-any-return]

    def __contains__(self, item: object) -> bool:
        return self._sought(item) in self._items

    def __getitem__(self, place: Any) -> Any:
        if isinstance(place, slice):
            return self._like(self._items[place])
        return given_out(self._items[place])

    def __setitem__(self, place: Any, value: Any) -> None:
        if isinstance(place, slice):
            self._changing[place] = [self._item(item) for item in value]
        else:
            self._changing[place] = self._item(value)

    def __delitem__(self, place: Any) -> None:
        del self._changing[place]

    def __eq__(self, other: Any) -> bool:
        return isinstance(other, List) and self._items == other._items

    def __lt__(self, other: List) -> bool:
        return self._items < other._items  # type: ignore[no-any-return]

    def __le__(self, other: List) -> bool:
        return self._items <= other._items  # type: ignore[no-any-return]

    def append(self, value: Any) -> None:
        self._changing.append(self._item(value))

    def extend(self, values: Iterable[Any]) -> None:
        self._changing.extend([self._item(item) for item in values])

    def insert(self, index: int, value: Any) -> None:
        self._changing.insert(index, self._item(value))

    def pop(self, index: int = -1) -> Any:
        return given_out(self._changing.pop(index))

    def remove(self, value: Any) -> None:
        self._changing.remove(self._sought(value))

    def count(self, value: Any) -> int:
        return self._items.count(self._sought(value))  # type: ignore[no-any-return]

    def index(self, value: Any, start: Any = None, stop: Any = None) -> int:
        first, end = 0 if start is None else start, len(self) if stop is None else stop
        return self._items.index(self._sought(value), first, end)  # type: ignore[no-any-return]

    def reverse(self) -> None:
        self._changing.reverse()

    def sort(self, key: Any = None, reverse: bool = False) -> None:
        self._changing.sort(key=key, reverse=reverse)

    def __str__(self) -> str:
        return f"[{', '.join(map(str, self))}]"

    def __repr__(self) -> str:
        return f"{getattr(self, '_numba_type_', 'ListType[Undefined]')}({self})"


class Dict(_Container, MutableMapping[Any, Any]):
    """Until it has an entry, it has no type."""

    __lanefold_type__ = key_of(kinds.DictType(types.undefined, types.undefined))
    _cast_key: Any = Cast(None)

    def __init__(self, entries: Any = None) -> None:
        self._hold({})
        if entries is not None:
            self.update(entries)

    @staticmethod
    def empty(key_type: kinds.Type, value_type: kinds.Type, n_keys: int = 0) -> Any:
        return {} if config.DISABLE_JIT else _dict_class(kinds.DictType(key_type, value_type))()

    def _adopt_first(self) -> None:
        self._adopt(*next(iter(self._items.items())))

    def _adopt(self, key: object, value: object) -> None:
        if not self._typed:
            self.__class__ = _dict_class(kinds.DictType(_type_of_item(key), _type_of_item(value)))

    def __contains__(self, key: object) -> bool:
        return self._cast_key(key) in self._items

    def __getitem__(self, key: Any) -> Any:
        return given_out(self._items[self._cast_key(key)])

    def __setitem__(self, key: Any, value: Any) -> None:
        if not in_kernel():
            self._adopt(key, value)
        self._changing[self._cast_key(key)] = self._cast(value)

    def __delitem__(self, key: Any) -> None:
        del self._changing[self._cast_key(key)]

    def __eq__(self, other: Any) -> bool:
        if in_kernel():
            return isinstance(other, Dict) and self._items == other._items
        return isinstance(other, Mapping) and dict(self.items()) == dict(other.items())

    def keys(self) -> Any:
        return self._items.keys() if in_kernel() else super().keys()

    def values(self) -> Any:
        return self._items.values() if in_kernel() else super().values()

    def items(self) -> Any:
        return self._items.items() if in_kernel() else super().items()

    def get(self, key: Any, default: Any = None) -> Any:
        otherwise = None if default is None else self._cast(default)
        return given_out(self._items.get(self._cast_key(key), otherwise))

    def pop(self, key: Any, *default: Any) -> Any:
        return given_out(self._changing.pop(self._cast_key(key), *default))

    def popitem(self) -> Any:
        return given_out(self._changing.popitem())

    def setdefault(self, key: Any, default: Any = None) -> Any:
        if key not in self:
            self[key] = default
        return self[key]

    def update(self, other: Any) -> None:  # type: ignore[override]
        for key, value in other.items() if isinstance(other, (Dict, dict)) else other:
            self[key] = value

    def __str__(self) -> str:
        return f"{{{', '.join(f'{key}: {value}' for key, value in self.items())}}}"

    def __repr__(self) -> str:
        return f"{getattr(self, '_numba_type_', 'DictType[Undefined]')}({self})"


class Set(_Container, MutableSet[Any]):
    """Until it has an item, it has no type."""

    __lanefold_type__ = key_of(kinds.SetType(types.undefined))

    def __init__(self) -> None:
        self._hold({})  # kernels keep a dict between calls

    @staticmethod
    def empty(key_type: kinds.Type) -> Any:
        return set() if config.DISABLE_JIT else _set_class(kinds.SetType(key_type))()

    def _adopt_first(self) -> None:
        self._adopt(next(iter(self._items)))

    def _adopt(self, item: object) -> None:
        if not self._typed:
            self.__class__ = _set_class(kinds.SetType(_type_of_item(item)))

    def __contains__(self, item: object) -> bool:
        return self._cast(item) in self._items

    def add(self, value: Any) -> None:
        if not in_kernel():
            self._adopt(value)
        self._changing[self._cast(value)] = True

    def discard(self, value: Any) -> None:
        self._changing.pop(self._cast(value), False)

    def __eq__(self, other: Any) -> bool:
        if in_kernel():
            return isinstance(other, Set) and self._items == other._items
        return super().__eq__(other)

    def __repr__(self) -> str:
        return f"{{{', '.join(map(str, self))}}}"

    def __reduce__(self) -> tuple[Any, ...]:
        return super().__reduce__() if self._typed else (Set, ())


def _class_for(base: type, kind: Any, **casts: Cast) -> Any:
    _results.has_typed_containers = True
    item = kind.value_type if isinstance(kind, kinds.DictType) else kind.item_type
    members = {"_typed": True, "_numba_type_": kind, "__lanefold_type__": key_of(kind), **casts}
    members["_is_flat"] = not isinstance(item, kinds.ListType | kinds.DictType)
    return type(base)(base.__name__, (base,), {**members, "__module__": __name__})


@functools.cache
def _list_class(kind: kinds.ListType) -> Any:
    return _class_for(List, kind, _cast=Cast(kind.item_type))


@functools.cache
def _dict_class(kind: kinds.DictType) -> Any:
    return _class_for(Dict, kind, _cast_key=Cast(kind.key_type), _cast=Cast(kind.value_type))


@functools.cache
def _set_class(kind: kinds.SetType) -> Any:
    return _class_for(Set, kind, _cast=Cast(kind.key_type))


def _restored(kind: Any, items: Any) -> object:
    is_list = isinstance(items, list)
    typed = (
        _list_class if is_list else _set_class if isinstance(kind, kinds.SetType) else _dict_class
    )
    container = (typed(kind) if kind else List if is_list else Dict)()
    container._hold(items.copy())
    return container


def _maker(own: Any) -> object:
    def make(*_: object, **__: object) -> Any:
        return own()

    return make


def _empty_list(item_type: Any, allocated: object = None) -> object:
    return _maker(_list_class(kinds.ListType(_meant(item_type))))


def _empty_dict(key_type: Any, value_type: Any, n_keys: object = None) -> object:
    return _maker(_dict_class(kinds.DictType(_meant(key_type), _meant(value_type))))


def _empty_set(key_type: Any) -> object:
    return _maker(_set_class(kinds.SetType(_meant(key_type))))


def _meant(reference: kinds.Type) -> kinds.Type:
    if not isinstance(reference, kinds.TypeRef | kinds.NumberClass):
        raise errors.TypingError(f"a type is needed here, not a value of {reference}")
    return reference.instance_type


def _untyped(own: type) -> type:
    _results.has_typed_containers = True
    return own


stand_in(List, ByTypes(lambda *_: _untyped(List), empty_list=ByTypes(_empty_list)))
stand_in(Dict, ByTypes(lambda *_: _untyped(Dict), empty=ByTypes(_empty_dict)))
stand_in(Set, ByTypes(lambda *_: _untyped(Set), empty=ByTypes(_empty_set)))


__getattr__ = _switch.inner_modules("typed")
