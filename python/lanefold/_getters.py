"""Attributes that code computes at each read: properties, other descriptors and `__getattr__`.

The compiler inlines such a getter where the attribute is read. One that is outside the language is
run before the kernel instead, which is right only if the kernel cannot change what it gives.
"""

from __future__ import annotations

import functools
import types
from typing import Any

import numpy as np

from . import _tensors
from ._native import DeviceArray, Kernel
from ._reach import PLAIN_PACKAGES, Reach, dict_of

_MISSING: Any = object()

# Descriptors that only fetch a stored value, or bind a function.
_PLAIN = (
    *(types.FunctionType, types.MemberDescriptorType, types.MethodDescriptorType),
    *(types.ClassMethodDescriptorType, types.WrapperDescriptorType, staticmethod, Kernel),
)


def _in_class(kind: type, name: str) -> Any:
    return next((vars(base)[name] for base in kind.__mro__ if name in vars(base)), _MISSING)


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
    if maker.__module__.partition(".")[0] in PLAIN_PACKAGES:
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
        if name in dict_of(owner):
            return None
    if found is not _MISSING:
        return _descriptor_call(found, owner, kind)
    if isinstance(owner, types.ModuleType) and "__getattr__" in vars(owner):
        return _call(vars(owner)["__getattr__"], name)
    fallback = _in_class(kind, "__getattr__")
    is_python_s = name == "_value_" or getattr(fallback, "__module__", "") == "enum"
    return None if fallback is _MISSING or is_python_s else _call(fallback, owner, name)


def as_memory(value: object) -> Any:
    """An array over what a kernel could write through the value, if there is any such memory."""
    if isinstance(value, np.ndarray | DeviceArray):
        return value
    if isinstance(value, np.void | np.flatiter):  # these are views
        return as_memory(value.base)
    if isinstance(value, np.generic | bytes):
        return None
    try:
        if not _tensors.is_tensor(value):
            return np.asarray(memoryview(value))  # type: ignore[arg-type]
        return _tensors.view_of(value)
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
    return list((value if isinstance(value, dict) else dict_of(value)).values())


def fault_of(owner: object, name: str) -> str:
    """Why one result of the getter cannot stand for all the reads of a call, or else ""."""
    try:
        first = getattr(owner, name)
        reached = Reach(owner, name).objects.values()
        before = list(map(_state_of, reached))
        second = getattr(owner, name)
    except Exception as error:
        return f"raises {error!r}"
    if not _are_alike(first, second):
        return "gives another value at each read"
    if not _are_alike(before, list(map(_state_of, reached))):
        return "changes its object"
    return ""


def may_change(owner: object, name: str, value: object, written: list[Any]) -> bool:
    """Whether stores to these arrays could make a later read of the attribute give something else.

    If so, a `cached_property` forgets the value that was computed for the kernel.
    """

    def is_written(memory: Any) -> bool:
        return any(_overlap(memory, array) for array in written)

    is_cached = isinstance(_in_class(type(owner), name), functools.cached_property)
    reach = Reach(owner, name)
    reached = map(as_memory, reach.objects.values())
    sources = [memory for memory in reached if memory is not None and is_written(memory)]
    results = value if isinstance(value, tuple) else (value,)
    for place, memory in enumerate(map(as_memory, results)):
        if memory is None or not is_written(memory):
            continue
        # An array that the getter only hands on shows every store. One that it makes anew does not.
        again = getattr(owner, name)
        if not _overlap(memory, as_memory(again[place] if results is value else again)):
            return True
        if not reach.may_read_items():
            sources = [source for source in sources if not _overlap(source, memory)]
    if not reach.is_complete:
        sources = written
    if sources and is_cached:
        dict_of(owner).pop(name, None)
    return bool(sources)
