"""Attributes that code computes at each read: properties, other descriptors and `__getattr__`.

The compiler inlines such a getter where the attribute is read. One that is outside the language is
run before the kernel instead, which is right only if the kernel cannot change what it gives.
"""

from __future__ import annotations

import functools
import gc
import types
from collections.abc import Iterable
from typing import Any

import numpy as np

from . import _device
from ._locate import codes_in
from ._native import DeviceArray, Kernel

_MISSING: Any = object()

# Descriptors that only fetch a stored value, or bind a function.
_PLAIN = (
    *(types.FunctionType, types.MemberDescriptorType, types.MethodDescriptorType),
    *(types.ClassMethodDescriptorType, types.WrapperDescriptorType, staticmethod, Kernel),
)
_PLAIN_PACKAGES = ("builtins", "collections", "_collections", "enum", "numpy", "types")

# With these, code can reach attributes or items that it does not name.
_REFLECTION = frozenset("__dict__ __getattribute__ attrgetter getattr vars".split())
_WHOLE_MAPPING = frozenset(("items", "values"))


def _in_class(kind: type, name: str) -> Any:
    return next((vars(base)[name] for base in kind.__mro__ if name in vars(base)), _MISSING)


def _dict_of(owner: object) -> Any:
    try:
        return (
            vars(owner) if isinstance(owner, type) else object.__getattribute__(owner, "__dict__")
        )
    except AttributeError:
        return {}


def _call(function: object, *arguments: object) -> tuple[object, ...]:
    return (function, *arguments) if isinstance(function, types.FunctionType | Kernel) else ()


def _descriptor_call(descriptor: Any, instance: object, kind: type) -> tuple[object, ...] | None:
    get = _in_class(type(descriptor), "__get__")
    if get is _MISSING or isinstance(descriptor, _PLAIN):
        return None
    if get is vars(property)["__get__"]:
        return None if instance is None else _call(descriptor.fget, instance)
    if isinstance(descriptor, classmethod):
        return () if isinstance(descriptor.__func__, property) else None
    if isinstance(descriptor, functools.cached_property):
        return None if instance is None else ()
    maker = getattr(descriptor, "__objclass__", type(descriptor))
    if maker.__module__.partition(".")[0] in _PLAIN_PACKAGES:
        is_users = isinstance(descriptor, types.DynamicClassAttribute) and instance is not None
        getter = descriptor.fget if is_users else None
        return _call(getter, instance) if getter and getter.__module__ != "enum" else None
    return _call(get, descriptor, instance, kind)


def getter_of(owner: object, name: str) -> tuple[object, ...] | None:
    """The function and arguments by which Python would compute the attribute, in its own order of
    search. That is None for a stored or missing one, and () if no Python function does it."""
    kind = type(owner)
    if name.startswith("__") and name.endswith("__"):
        return None
    hook = _in_class(kind, "__getattribute__")
    if isinstance(hook, types.FunctionType):
        return hook, owner, name
    found = _in_class(kind, name)
    if not (hasattr(type(found), "__set__") or hasattr(type(found), "__delete__")):
        if isinstance(owner, type) and (own := _in_class(owner, name)) is not _MISSING:
            return _descriptor_call(own, None, owner)
        if name in _dict_of(owner):
            return None
    if found is not _MISSING:
        return _descriptor_call(found, owner, kind)
    if isinstance(owner, types.ModuleType) and "__getattr__" in vars(owner):
        return _call(vars(owner)["__getattr__"], name)
    fallback = _in_class(kind, "__getattr__")
    is_python_s = name == "_value_" or getattr(fallback, "__module__", "") == "enum"
    return None if fallback is _MISSING or is_python_s else _call(fallback, owner, name)


def _as_memory(value: object) -> Any:
    """An array over what a kernel could write through the value, if there is any such memory."""
    if isinstance(value, np.ndarray | DeviceArray):
        return value
    if isinstance(value, np.generic | bytes):
        return None
    try:
        if not hasattr(type(value), "__dlpack__"):
            return np.asarray(memoryview(value))  # type: ignore[arg-type]
        if _device.is_in_cuda_memory(value):
            return _device.borrow(value, for_one_call=True)
        return np.from_dlpack(value)  # type: ignore[arg-type]
    except (TypeError, ValueError, BufferError, RuntimeError):
        return None


def _overlap(a: Any, b: Any) -> bool:
    if isinstance(a, DeviceArray) or isinstance(b, DeviceArray):
        return isinstance(a, DeviceArray) and isinstance(b, DeviceArray)
    return bool(np.may_share_memory(a, b))


def _are_alike(a: Any, b: Any) -> bool:
    if a is b:
        return True
    if type(a) is not type(b):
        return False
    if isinstance(a, tuple | list):
        return len(a) == len(b) and all(map(_are_alike, a, b))
    if isinstance(a, np.ndarray | np.generic | int | float | complex | str | bytes):
        a, b = np.asarray(a), np.asarray(b)
        return bool(np.array_equal(a, b, equal_nan=a.dtype.kind in "fc"))
    return True


def _state_of(value: object) -> list[object]:
    if isinstance(value, list):
        return list(value)
    return list((value if isinstance(value, dict) else _dict_of(value)).values())


def fault_of(owner: object, name: str) -> str:
    """Why one result of the getter cannot stand for all the reads of a call, or else ""."""
    try:
        first = getattr(owner, name)
        reached = _Reach(owner, name).objects.values()
        before = list(map(_state_of, reached))
        second = getattr(owner, name)
    except Exception as error:
        return f"raises {error!r}"
    if not _are_alike(first, second):
        return "gives another value at each read"
    if not _are_alike(before, list(map(_state_of, reached))):
        return "changes its object"
    return ""


class _Reach:
    """The objects that a getter may look at: those that names in the code on the way lead to."""

    def __init__(self, owner: object, name: str) -> None:
        self.names = {name, "__getattr__", "__getattribute__"}
        self.objects = {id(owner): owner}
        # What no name picks out is added only once all names are known.
        while self._grow(is_guessing=False) or self._grow(is_guessing=True):
            pass

    def _grow(self, *, is_guessing: bool) -> bool:
        before = len(self.names), len(self.objects)
        for value in list(self.objects.values()):
            self.objects.update((id(part), part) for part in self._parts(value, is_guessing))
        return before != (len(self.names), len(self.objects))

    def _named(self, mapping: Any) -> list[object]:
        return [mapping[key] for key in self.names & mapping.keys()]

    def _parts(self, value: Any, is_guessing: bool) -> Iterable[object]:
        kind = type(value)
        if isinstance(value, str):
            self.names.add(value)
            return ()
        if isinstance(value, types.FunctionType):
            for code in codes_in(value.__code__):
                self.names.update(code.co_names, (c for c in code.co_consts if type(c) is str))
            used = {name for code in codes_in(value.__code__) for name in code.co_names}
            scope = value.__globals__
            held = value.__closure__, value.__defaults__, *(value.__kwdefaults__ or {}).values()
            return *held, *(scope[name] for name in used & scope.keys())
        if isinstance(value, types.ModuleType):
            is_library = value.__name__.partition(".")[0] in (*_PLAIN_PACKAGES, "scipy")
            return () if is_library else self._named(vars(value))
        if isinstance(value, type):
            return [part for base in value.__mro__[:-1] for part in self._members(base)]
        if isinstance(value, dict):
            named = self._named(value)
            is_whole = self.names & _WHOLE_MAPPING or (is_guessing and not named)
            return kind, *(value.values() if is_whole else named), *_dict_of(value).values()
        if isinstance(value, np.ndarray) or not (attributes := _dict_of(value)):
            return kind, *gc.get_referents(value)
        named = self._named(attributes)
        is_whole = is_guessing and self.names & _REFLECTION and not named
        is_whole = is_whole or isinstance(value, functools.cached_property | Kernel)
        others = (part for part in gc.get_referents(value) if part is not attributes)
        hidden = {id(part) for part in attributes.values()}
        return (
            kind,
            *(attributes.values() if is_whole else named),
            *(part for part in others if id(part) not in hidden),
        )

    def _members(self, kind: type) -> list[object]:
        if kind.__module__.partition(".")[0] in (*_PLAIN_PACKAGES, "functools"):
            return []
        used_by_syntax = ("__call__", "__get__", "__getitem__", "__iter__", "__len__")
        members = vars(kind)
        return [*self._named(members), *(members[key] for key in used_by_syntax if key in members)]


def may_change(owner: object, name: str, value: object, written: list[Any]) -> bool:
    """Whether stores to these arrays could make a later read of the attribute give something else.

    If so, a `cached_property` forgets the value that was computed for the kernel.
    """

    def is_written(memory: Any) -> bool:
        return any(_overlap(memory, array) for array in written)

    is_cached = isinstance(_in_class(type(owner), name), functools.cached_property)
    reached = map(_as_memory, _Reach(owner, name).objects.values())
    sources = [memory for memory in reached if memory is not None and is_written(memory)]
    results = value if isinstance(value, tuple) else (value,)
    for place, memory in enumerate(map(_as_memory, results)):
        if memory is None or not is_written(memory):
            continue
        # An array that the getter only hands on shows every store. One that it makes anew does not.
        again = getattr(owner, name)
        if not _overlap(memory, _as_memory(again[place] if results is value else again)):
            return True
        sources = [source for source in sources if not _overlap(source, memory)]
    if sources and is_cached:
        _dict_of(owner).pop(name, None)
    return bool(sources)
