"""The objects that a getter may look at, told from the names and instructions in its code."""

from __future__ import annotations

import builtins
import contextvars
import dis
import functools
import gc
import sys
import types
import weakref
from collections.abc import Iterable
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from ._locate import codes_in

PLAIN_PACKAGES = ("builtins", "collections", "_collections", "enum", "numpy", "types")

_MAX_FUNCTIONS = 400

# With these, code can reach attributes, or items of a dict, that it does not name.
_REFLECTION = frozenset("__dict__ __getattribute__ attrgetter getattr methodcaller vars".split())
_LOOKUPS = _REFLECTION | {"__getitem__", "get", "itemgetter", "pop", "setdefault"}
_ALL_ITEMS = frozenset("copy deepcopy dumps format_map items popitem repr str values".split())
_ALL_ATTRIBUTES = frozenset("__getstate__ __reduce__ __reduce_ex__ dumps eval exec".split())
_ALL_GLOBALS = frozenset(("__globals__", "eval", "exec", "globals"))

_EXCEPTIONS = {name for name in vars(builtins) if name.endswith(("Error", "Exception"))}
_CALLS = frozenset(vars(builtins)) - _EXCEPTIONS - {"getattr", "hasattr", "isinstance", "len"}
_KEY_MAKERS = (_CALLS | {*dir(str), "keys"}) - {"endswith", "startswith", "float", "int", "abs"}
_KEY_MAKING = ("BINARY_OP", "BUILD_S", "FORMAT_", "GET_ITER", "LIST_EX", "UNPACK_")

_LAYOUT = """T arange array asarray dtype empty empty_like full imag ndim ones ravel real reshape
    shape size transpose view zeros zeros_like""".split()
_READERS = (_CALLS | {*dir(np.ndarray), *np.__all__}) - {*_LAYOUT, *np.sctypeDict}
_READERS |= {"bool", "complex", "float", "int"}

# Special methods that run only when an object is made, changed or printed.
_MAKING = frozenset(("__init__", "__new__", "__post_init__"))
_PRINTING = frozenset(("__format__", "__repr__", "__str__"))
_NEVER_READING = frozenset(
    """__annotate__ __annotate_func__ __del__ __getstate__ __init_subclass__ __replace__ __set__
    __set_name__ __setstate__""".split()
)


def dict_of(owner: object) -> Any:
    try:
        return (
            vars(owner) if isinstance(owner, type) else object.__getattribute__(owner, "__dict__")
        )
    except AttributeError:
        return {}


def _package(kind: type) -> str:
    return kind.__module__.partition(".")[0]


def _is_data(name: str, value: object) -> bool:
    is_code = issubclass(type(value), type | types.FunctionType | types.ModuleType)
    return not is_code and not name.startswith("__")


class _Code(NamedTuple):
    names: frozenset[str]  # of globals and attributes
    texts: frozenset[str]
    operations: frozenset[str]  # with "INDEX" for a subscript that is not a constant string


@functools.lru_cache(maxsize=1024)
def _read(function: types.CodeType) -> _Code:
    names: set[str] = set()
    texts: set[str] = set()
    operations: set[str] = set()
    for code in codes_in(function):
        names.update(code.co_names)
        for constant in code.co_consts:
            items = constant if isinstance(constant, tuple | frozenset) else (constant,)
            texts.update(item for item in items if type(item) is str)
        for before, step in pairwise(dis.get_instructions(code)):
            if step.opname == "BINARY_SLICE":  # since 3.12 it stands for both
                operations.update(("BUILD_SLICE", "INDEX"))
            elif step.opname != "BINARY_SUBSCR" and step.argrepr != "[]":
                operations.add(step.opname)
            elif code.co_name == "__getattr__" and before.argval in code.co_varnames[1:2]:
                operations.add("BY_NAME")
            elif not (before.opname == "LOAD_CONST" and type(before.argval) is str):
                operations.add("INDEX")
            elif step.is_jump_target:  # the key is one of several
                operations.add("INDEX")
    return _Code(frozenset(names), frozenset(texts), frozenset(operations))


class Reach:
    """The objects that names in the code on the way lead to. Where that code may compute a name or
    a key, it is taken to reach every attribute or item."""

    def __init__(self, owner: object, name: str) -> None:
        self.names = {name, "__getattr__", "__getattribute__"}
        self.objects = {id(owner): owner}
        self._used: set[str] = set()  # the names that are written as such, and not as strings
        self._operations: set[str] = set()
        self._constructed: set[type] = set()
        self._functions: set[int] = set()
        # What no name picks out is added only once all names are known.
        while self._grow(is_guessing=False) or self._grow(is_guessing=True):
            pass

    @property
    def is_complete(self) -> bool:
        """If not, there was too much code to follow, and it may reach anything."""
        return len(self._functions) <= _MAX_FUNCTIONS

    def may_read_items(self) -> bool:
        """Whether the code may look into an array, and not only hand it on or take a view of it."""
        branches = self._does("COMPARE_OP", "POP_JUMP", "JUMP_IF", "BUILD_TUPLE", "BUILD_SLICE")
        return (
            not self._used.isdisjoint(_READERS)
            or self._does("CONTAINS_OP", "GET_ITER", "UNPACK_")
            or (self._does("INDEX") and branches)
        )

    def _does(self, *prefixes: str) -> bool:
        return any(operation.startswith(prefixes) for operation in self._operations)

    def _makes_keys(self) -> bool:
        return self._does(*_KEY_MAKING) or not self._used.isdisjoint(_KEY_MAKERS)

    def _size(self) -> tuple[int, ...]:
        grown = self.names, self.objects, self._used, self._operations, self._constructed
        return tuple(map(len, grown))

    def _grow(self, *, is_guessing: bool) -> bool:
        before = self._size()
        for value in list(self.objects.values()):
            if not self.is_complete:
                return False
            self.objects.update((id(part), part) for part in self._parts(value, is_guessing))
        return before != self._size()

    def _named(self, mapping: Any) -> list[object]:
        return self._note_classes([mapping[key] for key in self.names & mapping.keys()])

    def _note_classes(self, values: list[object]) -> list[object]:
        for value in values:
            if issubclass(type(value), type):
                self._constructed.update(value.__mro__)  # type: ignore[attr-defined]
        return values

    def _parts(self, value: Any, is_guessing: bool) -> Iterable[object]:
        kind = type(value)
        if kind in weakref.ProxyTypes:
            return [value.__repr__.__self__]  # a proxy hands out its object's own methods
        if isinstance(value, str):
            self.names.update((value, *value.split(".")))
            return ()
        if isinstance(value, types.FunctionType):
            return self._parts_of_function(value)
        if isinstance(value, types.ModuleType):
            is_library = value.__name__.partition(".")[0] in (*PLAIN_PACKAGES, "scipy")
            return () if is_library else self._named(vars(value))
        if isinstance(value, type):
            return [part for base in value.__mro__[:-1] for part in self._members(base)]
        if isinstance(value, dict):
            return kind, *self._items(value, is_guessing), *dict_of(value).values()
        if isinstance(value, weakref.ref):
            return [value()]
        if isinstance(value, contextvars.ContextVar):
            return value.get(None), *gc.get_referents(value)
        if isinstance(value, np.ndarray):
            held = value.flat if value.dtype == object else ()
            return kind, *held, *dict_of(value).values(), *gc.get_referents(value)
        if not (attributes := dict_of(value)):
            return kind, *gc.get_referents(value)
        # The methods of these are not read, so the attributes that they use are not known.
        is_whole = _package(kind) in ("collections", "ctypes", "functools", "lanefold", "numpy")
        hidden = {id(attributes), *map(id, attributes.values())}
        return (
            kind,
            *(attributes.values() if is_whole else self._attributes(attributes, is_guessing)),
            *(part for part in gc.get_referents(value) if id(part) not in hidden),
        )

    def _parts_of_function(self, function: types.FunctionType) -> list[object]:
        self._functions.add(id(function))
        code = _read(function.__code__)
        self.names |= code.names | code.texts
        self._used |= code.names
        self._operations |= code.operations
        scope = function.__globals__
        used = code.names & scope.keys()
        if not code.names.isdisjoint(_ALL_GLOBALS):
            used |= {key for key, value in scope.items() if _is_data(key, value)}
        imports = code.names if "IMPORT_NAME" in code.operations else ()
        cells = [part for cell in function.__closure__ or () for part in gc.get_referents(cell)]
        return self._note_classes(
            [
                *cells,
                *(function.__defaults__ or ()),
                *(function.__kwdefaults__ or {}).values(),
                *self._named(vars(function)),
                *(scope[name] for name in used),
                *(sys.modules.get(name) for name in imports),
            ]
        )

    def _attributes(self, attributes: Any, is_guessing: bool) -> Iterable[object]:
        named = self._named(attributes)
        is_whole = not self._used.isdisjoint(_ALL_ATTRIBUTES)
        is_whole |= is_guessing and not named
        if not self._used.isdisjoint(_REFLECTION):
            is_whole |= self._makes_keys() or self._takes_all_items()
        return list(attributes.values()) if is_whole else named

    def _takes_all_items(self) -> bool:
        return not self._used.isdisjoint(_ALL_ITEMS) or self._does("DICT_MERGE", "DICT_UPDATE")

    def _items(self, mapping: dict[object, object], is_guessing: bool) -> Iterable[object]:
        named = self._named(mapping)
        looks_up = self._does("INDEX", "BY_NAME") or not self._used.isdisjoint(_LOOKUPS)
        is_whole = self._takes_all_items() or (looks_up and self._makes_keys())
        if is_whole or (is_guessing and not named):
            return [*mapping, *mapping.values()]
        return [*named, *(item for key, item in mapping.items() if type(key) is not str)]

    def _members(self, kind: type) -> list[object]:
        if _package(kind) in (*PLAIN_PACKAGES, "functools"):
            return []
        idle = set(_NEVER_READING)
        if kind not in self._constructed and self._used.isdisjoint(("__class__", "type")):
            idle |= _MAKING
        if self._used.isdisjoint(("format", "repr", "str")):
            idle |= _PRINTING
        if not self._does("COMPARE_OP", "CONTAINS_OP"):
            idle |= {"__eq__", "__ge__", "__gt__", "__le__", "__lt__", "__ne__"}
        members = vars(kind)
        special = (key for key in members if key.startswith("__") and key not in idle)
        run_by_syntax = (members[key] for key in special)
        return [
            *self._named(members),
            *(part for part in run_by_syntax if isinstance(part, types.FunctionType | property)),
        ]
