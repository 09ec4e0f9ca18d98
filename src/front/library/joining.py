"""NumPy's functions that join arrays, for a number of them that is known only at run time."""

import numpy as np

from .assembling import numpy_dstack
from .creation import collect
from .intrinsics import case_by_case
from .lists import gathered
from .rearranging import place
from .shapes import axis_of, flat, replaced, with_rank


def joined(arrays, prepare, axis):
    def filled(first, length, dtype):
        along = axis_of(axis(first), first.ndim)
        result, start = np.empty(replaced(first.shape, along, length), dtype), 0
        for item in items:
            start += case_by_case(put, result, along, start, part(item))
        return result

    def put(result, along, start, a):
        if a.ndim != result.ndim:
            raise ValueError("the arrays to join differ in their numbers of axes")
        if replaced(a.shape, along, 0) != replaced(result.shape, along, 0):
            raise ValueError(f"cannot concatenate arrays of shapes {result.shape} and {a.shape}")
        place(result, along, start, a)
        return a.shape[along]

    def part(item):
        return case_by_case(prepare, np.asarray(item))

    items = arrays if isinstance(arrays, list) else gathered(arrays)
    if not items:
        raise ValueError("need at least one array to join")
    length, dtype = 0, np.bool
    for item in items:
        length += case_by_case(lambda a: a.shape[axis_of(axis(a), a.ndim)], part(item))
        dtype = np.result_type(dtype, part(item).dtype)
    return case_by_case(filled, part(items[0]), length, dtype)


def joined_by_concatenate(arrays, /, axis=0):
    if axis is None:
        return joined(arrays, flat, lambda _: 0)
    return joined(arrays, lambda a: a, lambda _: axis)


def joined_by_stack(arrays, axis=0):
    return joined(arrays, lambda a: np.expand_dims(a, axis), lambda _: axis)


def joined_by_vstack(tup):
    return joined(tup, lambda a: with_rank(a, 2), lambda _: 0)


def joined_by_hstack(tup):
    return joined(tup, lambda a: with_rank(a, 1), lambda a: 0 if a.ndim == 1 else 1)


def joined_by_column_stack(tup):
    return joined(tup, lambda a: a if a.ndim > 1 else with_rank(a, 2).T, lambda _: 1)


def joined_by_dstack(tup):
    return joined(tup, lambda a: numpy_dstack((a,)), lambda _: 2)


def numpy_fromiter(iter, dtype, count=-1):
    items = collect(iter, dtype)[0]
    if len(items) < count:
        raise ValueError("iterator too short")
    return items if count < 0 else items[:count]
