"""The user's classes whose instances a kernel makes and changes, for the compiler."""

from __future__ import annotations

import abc
import dataclasses
import enum
import functools
import types
from typing import Any, TypeGuard

from ._classes import redefined_operator
from ._dataclasses import written_out
from ._native import Kernel

HEAP_TYPE = 1 << 9
_IMMUTABLE_TYPE = 1 << 8

_HOOKS = ("__new__", "__getattr__", "__getattribute__", "__setattr__", "__delattr__", "__del__")


def is_frozen(kind: type) -> bool:
    return dataclasses.is_dataclass(kind) and kind.__dataclass_params__.frozen  # type: ignore[attr-defined]


def why_not_on_heap(kind: type) -> str:
    """It ends a sentence that begins with the class and "which"."""
    if kind is object or type(kind) not in (type, abc.ABCMeta):
        return "is not a plain class"
    if getattr(kind, "__abstractmethods__", None):
        return "is abstract"
    for base in kind.__mro__[:-1]:
        if base.__flags__ & (HEAP_TYPE | _IMMUTABLE_TYPE) != HEAP_TYPE:
            return "is built in" if base is kind else f"derives from `{base.__name__}`"
        for name in _HOOKS:
            if name in vars(base) and not (is_frozen(base) and name in _HOOKS[3:5]):
                return f"defines `{name}`"
    return ""


def slots_of(kind: type) -> list[str]:
    names = (name for base in kind.__mro__ if "__slots__" in vars(base) for name in vars(base))
    return [name for name in names if _is_slot(getattr(kind, name, None))]


def _is_slot(value: object) -> bool:
    return isinstance(value, types.MemberDescriptorType)


def _default_init(self: object) -> None:
    pass


def _as_member(kind: type, value: Any) -> tuple[object, ...] | None:
    # The methods of Numba's containers call themselves, and mean something only to its compiler.
    if kind.__module__.startswith("numba.") and not hasattr(kind, "__lanefold_type__"):
        return "descriptor", None
    if isinstance(value, types.FunctionType | Kernel):
        return "method", value
    if type(value) is staticmethod:
        return "static", value.__func__
    if type(value) is classmethod:
        return "class", value.__func__, kind
    if type(value) is property:
        return "property", value.fget, value.fset
    if _is_slot(value):
        return None
    return ("descriptor", None) if hasattr(type(value), "__get__") else ("value", value)


def _is_plain_enum(kind: type) -> TypeGuard[type[enum.Enum]]:
    """Its members are all the values that it takes."""
    if type(kind) is not enum.EnumType or issubclass(kind, enum.Flag):
        return False
    return not any("_missing_" in vars(base) for base in kind.__mro__ if base is not enum.Enum)


def has_plain_members(kind: type) -> bool:
    if not _is_plain_enum(kind):
        return False
    return not redefined_operator(kind) if issubclass(kind, int) else kind._member_type_ is object  # type: ignore[attr-defined]


_OF_A_MEMBER = {"name": lambda self: self._name_, "value": lambda self: self._value_}


def member(kind: type, name: str, after: type | None) -> tuple[object, ...] | None:
    """See Class::member in src/front/datum.h."""
    if name == "__class__":
        return "value", kind
    if name == "__lanefold_fields__" and dataclasses.is_dataclass(kind):
        return "value", tuple(field.name for field in dataclasses.fields(kind))
    if name == "__lanefold_defaults__":  # of a named tuple
        return "value", kind.__new__.__defaults__ or ()
    if name == "__lanefold_members__" and _is_plain_enum(kind):
        return "value", tuple(kind)
    if name == "__lanefold_names__" and _is_plain_enum(kind) and issubclass(kind, int):
        return "value", tuple((each.name, each.value) for each in kind)
    bases = kind.__mro__
    for base in bases[bases.index(after) + 1 if after else 0 : -1]:
        if base is enum.Enum and name in _OF_A_MEMBER:
            return "property", _OF_A_MEMBER[name], None
        if name in vars(base):
            return _as_member(kind, _with_source(base, name, vars(base)[name]))
    return ("method", _default_init) if name == "__init__" else None


def _with_source(kind: type, name: str, value: object) -> object:
    is_generated = (
        isinstance(value, types.FunctionType) and value.__code__.co_filename == "<string>"
    )
    return _written_out(kind, name, value) if is_generated else value


@functools.lru_cache(maxsize=1024)
def _written_out(kind: type, name: str, method: types.FunctionType) -> types.FunctionType:
    return written_out(kind, name, method) if "__dataclass_fields__" in vars(kind) else method
