"""`prange` and the number of threads. src/front/lowering/promises.cpp says what `prange` does."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator
from typing import Any

import numpy as np

from . import config
from ._generic import Builtin, TwoWays

# The most threads that a call may use, where 0 leaves it to Lanefold.
limit = [config.NUMBA_NUM_THREADS if "NUMBA_NUM_THREADS" in os.environ else 0]
# The number of threads and the size of chunks, where kernels can read them.
_settings = np.array([config.NUMBA_NUM_THREADS, 0])


class _ParallelRange(Builtin):
    __name__ = "prange"

    def __call__(self, *args: int) -> range:
        return range(*args)


prange = _ParallelRange("numba.prange")


def _indices(*shape: Any) -> Iterator[tuple[int, ...]]:
    return np.ndindex(*shape)


def _count() -> int:
    return int(_settings[0])


def _chunk_size() -> int:
    return int(_settings[1])


def _set_chunk_size(n: int) -> int:
    if n < 0:
        raise ValueError("chunksize must be greater than or equal to zero")
    old, _settings[1] = int(_settings[1]), n
    return old


def _own_id() -> int:
    return 0


def _set_count(n: int) -> None:
    if not 1 <= n <= config.NUMBA_NUM_THREADS:
        raise ValueError(f"The number of threads must be between 1 and {config.NUMBA_NUM_THREADS}")
    _settings[0] = n


def _set_limit(n: int) -> None:
    if not isinstance(n, int | np.integer):
        raise TypeError("The number of threads specified must be an integer")
    _set_count(n)
    limit[0] = int(n)


pndindex = TwoWays(_indices, np.ndindex)
get_num_threads = TwoWays(_count, _count)
set_num_threads = TwoWays(_set_limit, _set_count)
get_thread_id = TwoWays(_own_id, Builtin(".intrinsics.thread_number"))
get_parallel_chunksize = TwoWays(_chunk_size, _chunk_size)
set_parallel_chunksize = TwoWays(_set_chunk_size, _set_chunk_size)


@contextlib.contextmanager
def parallel_chunksize(n: int) -> Iterator[None]:
    old = _set_chunk_size(n)
    try:
        yield
    finally:
        _set_chunk_size(old)


def threading_layer() -> str:
    """The name of Numba's layer that, like Lanefold's pool, is safe with threads and with forks."""
    return "tbb"
