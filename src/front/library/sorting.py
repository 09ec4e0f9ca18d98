"""Sorting, by a stable merge sort. NaNs go last."""

import math

import numpy as np

from .intrinsics import refuse
from .shapes import axis_of, flat
from .signals import sorts_before


def merge_sorted(items, before):
    """The items in order. It overwrites the array that it is given."""
    n, width, merged = len(items), 1, np.empty_like(items)
    while width < n:
        for start in range(0, n, 2 * width):
            middle, end = min(start + width, n), min(start + 2 * width, n)
            left, right = start, middle
            for place in range(start, end):
                x, y = items[min(left, middle - 1)], items[min(right, end - 1)]
                takes_right = (left == middle) | ((right < end) & bool(before(y, x)))
                merged[place] = y if takes_right else x
                left, right = left + (not takes_right), right + takes_right
        items, merged, width = merged, items, 2 * width
    return items


def for_rows(source, target, transform):
    if source.ndim == 1:
        target[...] = transform(source)
    else:
        for i in range(len(source)):
            for_rows(source[i], target[i, ...], transform)


def along(a, axis, dtype, transform):
    a, axis = (flat(a), 0) if axis is None else (a, axis_of(axis, a.ndim))
    result = np.empty(a.shape, dtype)
    for_rows(np.moveaxis(a, axis, -1), np.moveaxis(result, axis, -1), transform)
    return result


def require_known(kind):
    if kind not in (None, "quicksort", "mergesort", "heapsort", "stable"):
        refuse("there is no such kind of sort", "", "ValueError")


def numpy_sort(a, axis=-1, kind=None, *, stable=None):
    require_known(kind)
    a = np.asarray(a)
    return along(a, axis, a.dtype, lambda row: merge_sorted(row.copy(), sorts_before))


def ndarray_sort(a, axis=-1, kind=None, *, stable=None):
    a[...] = np.sort(a, axis_of(axis, a.ndim), kind)


def numpy_argsort(a, axis=-1, kind=None, *, stable=None):
    require_known(kind)

    def order_of(row):
        keys = row.copy()
        return merge_sorted(np.arange(len(keys)), lambda i, j: sorts_before(keys[i], keys[j]))

    return along(np.atleast_1d(a), axis, np.int64, order_of)


def numpy_median(a, axis=None):
    a = np.asarray(a)
    rows = flat(a) if axis is None else np.moveaxis(a, axis_of(axis, a.ndim), -1)
    real = a.dtype.type if a.dtype.kind == "f" else np.float64
    result = np.empty(rows.shape[:-1], real)

    def middle(row):
        ordered, n = merge_sorted(row.copy(), sorts_before), len(row)
        if n == 0 or np.isnan(ordered[n - 1]):
            return real(math.nan)
        low, high = real(ordered[(n - 1) // 2]), real(ordered[n // 2])
        return high if n % 2 else (low + high) / 2

    for_rows(rows, result, middle)
    return result if result.ndim else result[()]


ndarray_argsort = numpy_argsort
