"""The helpers in Numba's inner modules that packages call from compiled code."""

from __future__ import annotations

from typing import Any

import numpy as np

from ._generic import TwoWays, as_declared, use_static_types

use_static_types(globals())


def _tuple_setitem(items: Any, place: int, value: Any) -> Any:
    if not 0 <= place < len(items):
        raise IndexError("tuple index out of range")
    if isinstance(items[0], (int, np.integer, float, np.floating)):
        value = as_declared(value, np.asarray(items[0]).dtype)
    return tuple(value if k == place else items[k] for k in range(len(items)))


def _to_fixed_tuple(array: Any, length: int) -> Any:
    return tuple(array[k] for k in range(length))


def _bits_of(number: Any) -> Any:
    width = 8 * np.asarray(number).itemsize
    return np.uint64(number) << np.uint64(64 - width) >> np.uint64(64 - width), width


def _trailing_zeros(number: Any) -> Any:
    bits, width = _bits_of(number)
    below = ~bits & (bits - np.uint64(1))
    return as_declared(min(np.int64(np.bitwise_count(below)), width), np.asarray(number).dtype)


def _leading_zeros(number: Any) -> Any:
    bits, width = _bits_of(number)
    for shift in (1, 2, 4, 8, 16, 32):
        bits |= bits >> np.uint64(shift)
    return as_declared(width - np.int64(np.bitwise_count(bits)), np.asarray(number).dtype)


def _cross2d(first: Any, second: Any) -> Any:
    a, b = np.asarray(first), np.asarray(second)
    if a.shape[-1] != 2 or b.shape[-1] != 2:
        raise ValueError("cross2d() takes vectors of 2 elements")
    return np.asarray(a[..., 0] * b[..., 1] - a[..., 1] * b[..., 0])


def _only_compiled(*_: object) -> None:
    raise NotImplementedError("only compiled code can call this")


tuple_setitem = TwoWays(_only_compiled, _tuple_setitem)
to_fixed_tuple = TwoWays(_only_compiled, _to_fixed_tuple)
trailing_zeros = TwoWays(_only_compiled, _trailing_zeros)
leading_zeros = TwoWays(_only_compiled, _leading_zeros)
cross2d = TwoWays(_cross2d, _cross2d)
