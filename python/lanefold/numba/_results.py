"""Gives the containers that a kernel has made the items that Numba's would have."""

from __future__ import annotations

import types
from typing import Any

import numpy as np

PLAIN = frozenset((type(None), bool, int, float, complex, str, np.ndarray))

has_typed_containers = False  # the program has made one, so a kernel may have changed it


def as_typed(entries: dict[Any, Any]) -> Any:
    """A `{}` of compiled code is a typed.Dict."""
    from .typed import Dict

    typed = Dict()._like(entries)
    typed._settle()
    return typed


def _boxed(value: Any) -> Any:
    kind = type(value)
    if kind in PLAIN:
        return value
    if isinstance(value, np.number | np.bool) and not isinstance(value, np.timedelta64):
        return value.item()
    if kind is list and not PLAIN.issuperset(map(type, value)):
        value[:] = map(_boxed, value)
    elif kind is set and not PLAIN.issuperset(map(type, value)):
        items = list(map(_boxed, value))
        value.clear()
        value.update(items)
    elif kind is dict:
        return as_typed(value)
    elif isinstance(value, tuple):
        return tuple.__new__(kind, map(_boxed, value))
    elif hasattr(kind, "_settle"):
        value._settle()
    return value


def settled(result: object, args: tuple[object, ...]) -> Any:
    for argument in args if has_typed_containers else ():
        if hasattr(type(argument), "_settle"):
            _boxed(argument)
    if isinstance(result, types.GeneratorType):
        return (_boxed(item) for item in result)
    return _boxed(result)
