"""The methods of a function under `vectorize`, as compiled code calls them."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ._generic import use_static_types

use_static_types(globals())


def methods_of(ufunc: Any) -> dict[str, Callable[..., Any]]:
    identity = None if ufunc.identity == "reorderable" else ufunc.identity
    is_reorderable = ufunc.identity is not None

    def fold(rows: Any, dtype: Any, initial: Any) -> Any:
        """Along the first axis."""
        start = identity if initial is None else initial
        if len(rows) == 0 and start is None:
            raise ValueError("zero-size array to a reduction operation which has no identity")
        total = np.empty(rows.shape[1:], rows.dtype if dtype is None else dtype)
        takes_first = initial is None and len(rows) > 0
        if takes_first:
            total[...] = rows[0]
        elif start is not None:
            total[...] = start
        for k in range(int(takes_first), len(rows)):
            total[...] = ufunc(total[()], rows[k])
        return total[()]

    def reduce(array: Any, axis: Any = 0, dtype: Any = None, initial: Any = None) -> Any:
        if not isinstance(axis, tuple) and axis is not None:
            return fold(np.moveaxis(array, axis, 0), dtype, initial)
        axes = tuple(range(array.ndim)) if axis is None else axis
        if len(axes) > 1 and not is_reorderable:
            raise ValueError("the ufunc is not reorderable, so it reduces at most one axis")
        moved = np.moveaxis(array, axes, tuple(range(len(axes)))).copy()
        count = math.prod(moved.shape[: len(axes)])
        return fold(moved.reshape((count, *moved.shape[len(axes) :])), dtype, initial)

    def delivered(result: Any, out: Any) -> Any:
        if out is None:
            return result
        out[...] = result
        return out

    def reduceat(
        array: Any, indices: Any, axis: int = 0, dtype: Any = None, out: Any = None
    ) -> Any:
        rows, starts = np.moveaxis(np.asarray(array), axis, 0), np.asarray(indices)
        result = np.empty((len(starts), *rows.shape[1:]), rows.dtype if dtype is None else dtype)
        for k in range(len(starts)):
            if not 0 <= starts[k] < len(rows):
                raise IndexError("an index of `reduceat` is out of bounds")
            end = starts[k + 1] if k + 1 < len(starts) else len(rows)
            result[k] = fold(rows[starts[k] : max(end, starts[k] + 1)], dtype, None)
        return delivered(np.moveaxis(result, 0, axis), out)

    def accumulate(array: Any, axis: int = 0, dtype: Any = None, out: Any = None) -> Any:
        result = array.astype(array.dtype if dtype is None else dtype)
        rows = np.moveaxis(result, axis, 0)
        for k in range(1, len(rows)):
            rows[k] = ufunc(rows[k - 1], rows[k])
        return delivered(result, out)

    def outer(a: Any, b: Any) -> Any:
        return ufunc(np.asarray(a)[(...,) + (None,) * np.ndim(b)], np.asarray(b))

    def at(a: Any, indices: Any, b: Any = None) -> None:
        places = np.arange(a.size).reshape(a.shape)[indices]
        operands = np.broadcast_to(0 if b is None else b, np.shape(places)).flatten()
        for k, place in enumerate(np.asarray(places).ravel()):
            own = np.unravel_index(place, a.shape)
            a[own] = ufunc(a[own]) if b is None else ufunc(a[own], operands[k])

    return {method.__name__: method for method in (reduce, reduceat, accumulate, outer, at)}
