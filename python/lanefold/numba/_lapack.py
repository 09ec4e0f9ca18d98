"""The one routine of Numba's private LAPACK table that packages are known to call."""

from __future__ import annotations

import ctypes
from collections.abc import Callable
from typing import Any

import numpy as np

from ._generic import TwoWays
from ._kinds import Type
from .extending import get_cython_function_address

_LETTERS = {"float32": "s", "float64": "d", "complex64": "c", "complex128": "z"}


class Lapack:
    def numba_xgesv(self, dtype: Type) -> Callable[..., int]:
        name = f"{_LETTERS[dtype.name]}gesv"
        address = get_cython_function_address("scipy.linalg.cython_lapack", name)
        gesv = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 8)(address)

        def solve(
            _: int, n: int, count: int, a: Any, lda: int, pivots: Any, b: Any, ldb: int
        ) -> int:
            ints = np.array((n, count, lda, ldb, 0), np.int32)
            sizes, strides, status = (ints.ctypes, ints[1:].ctypes), ints[2:].ctypes, ints[4:]
            gesv(*sizes, a, strides, pivots, b, ints[3:].ctypes, status.ctypes)
            return int(status[0])

        return TwoWays(solve, solve)
