"""The data that a function reads besides its arguments, so that `vjp` can tell when it changes."""

from __future__ import annotations

import contextlib
import functools
import sys
import types
import zlib
from collections import deque
from typing import Any

import numpy as np

from ._getters import as_memory
from ._locate import codes_in
from ._native import Kernel
from ._reach import dict_of

_LIBRARIES = sys.stdlib_module_names | {"lanefold", "numba", "numpy", "scipy"}


@functools.lru_cache(maxsize=256)
def _names_in(code: types.CodeType) -> tuple[str, ...]:
    return tuple(sorted({name for each in codes_in(code) for name in each.co_names}))


def _parts_of(value: Any, names: set[str]) -> list[object]:
    if isinstance(value, Kernel):
        return [value.py_func]
    if isinstance(value, types.MethodType):
        return [value.__func__, value.__self__]
    if isinstance(value, functools.partial):
        return [value.func, value.args, value.keywords]
    if isinstance(value, property):
        return [value.fget]
    if isinstance(value, tuple | list | set | frozenset | deque | dict):
        return [*value, *value.values()] if isinstance(value, dict) else list(value)
    is_module = isinstance(value, types.ModuleType)
    home = value.__name__ if is_module else getattr(value, "__module__", "builtins")
    if str(home).partition(".")[0] in _LIBRARIES and not isinstance(value, types.SimpleNamespace):
        return []
    if isinstance(value, types.FunctionType):
        own = _names_in(value.__code__)
        names.update(own)
        parts = [value.__defaults__, value.__kwdefaults__, *map(value.__globals__.get, own)]
        for cell in value.__closure__ or ():
            with contextlib.suppress(ValueError):  # the cell is empty
                parts.append(cell.cell_contents)
        return parts
    parts = [item for name, item in dict_of(value).items() if name in names]
    for kind in type(value).__mro__[:-1]:
        for name, member in vars(kind).items():
            is_slot = isinstance(member, types.MemberDescriptorType)
            if name in names:
                parts.append(getattr(value, name, None) if is_slot else member)
    return parts


def _summary(value: object) -> object:
    if isinstance(value, int | float | complex | str | np.generic):
        return repr(value)
    if isinstance(memory := as_memory(value), np.ndarray) and not memory.dtype.hasobject:
        raw = np.ascontiguousarray(memory).view(np.uint8)
        return memory.shape, memory.dtype, zlib.crc32(raw.data)
    return None


def digest(function: object) -> list[object]:
    """Numbers, strings and checksums of arrays: all that names in its code lead to."""
    names = {"__call__"}
    while True:  # an object may be met before the code that names its attributes
        known, seen, reached = len(names), set(), [function]
        for value in reached:
            if id(value) not in seen:
                seen.add(id(value))
                reached += _parts_of(value, names)
        if len(names) == known:
            return list(map(_summary, reached))
