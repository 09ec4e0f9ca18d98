"""Numba's public API on Lanefold's compiler. docs/numba.md is its manual."""

from __future__ import annotations

from typing import NamedTuple

from . import _switch, config, cuda, errors, experimental, extending, typed, types
from ._cfunc import carray, cfunc, farray
from ._dispatcher import jit, jit_module, njit
from ._gufuncs import guvectorize
from ._library import literal_unroll
from ._literals import literally
from ._objmode import objmode
from ._stencil import stencil
from ._switch import install
from ._threads import (
    get_num_threads,
    get_parallel_chunksize,
    get_thread_id,
    parallel_chunksize,
    pndindex,
    prange,
    set_num_threads,
    set_parallel_chunksize,
    threading_layer,
)
from ._typing import from_dtype, typeof
from ._ufuncs import vectorize

__version__ = "0.68.1"  # of the Numba whose rules these are, since packages test it


class _VersionInfo(NamedTuple):
    major: int
    minor: int
    patch: int
    short: tuple[int, int]
    full: tuple[int, int, int]
    string: str


version_info = _VersionInfo(0, 68, 1, (0, 68), (0, 68, 1), __version__)

_TYPES = """b1 bool_ boolean byte c8 c16 char complex64 complex128 deferred_type double f4 f8
    float32 float64 i1 i2 i4 i8 int8 int16 int32 int64 int_ intc intp long_ longlong none optional
    short size_t ssize_t u1 u2 u4 u8 uchar uint uint8 uint16 uint32 uint64 uintc uintp ulong
    ulonglong ushort void""".split()
_ERRORS = [name for name in vars(errors) if name.endswith(("Error", "Warning"))]
globals().update({name: getattr(types, name) for name in _TYPES})
globals().update({name: getattr(errors, name) for name in _ERRORS})

__all__ = [
    "carray",
    "cfunc",
    "config",
    "cuda",
    "errors",
    "experimental",
    "extending",
    "farray",
    "from_dtype",
    "get_num_threads",
    "get_parallel_chunksize",
    "get_thread_id",
    "guvectorize",
    "install",
    "jit",
    "jit_module",
    "literal_unroll",
    "literally",
    "njit",
    "objmode",
    "parallel_chunksize",
    "pndindex",
    "prange",
    "set_num_threads",
    "set_parallel_chunksize",
    "stencil",
    "threading_layer",
    "typed",
    "typeof",
    "types",
    "vectorize",
]
globals()["bool"] = types.boolean  # but not for `import *`
__all__ += _TYPES + _ERRORS


__getattr__ = _switch.inner_modules("")


_switch.find_inner_modules()
