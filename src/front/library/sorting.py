"""Stable sorting: by merging short rows, and by the bytes of long ones. NaNs go last."""

import numpy as np

from .intrinsics import allocate, refuse
from .orders import kept_order
from .shapes import axis_of, flat


def sorts_before(a, b):
    return a < b or (np.isnan(b) and not np.isnan(a))


def insertion_point(ordered, value, side):
    low, high = 0, len(ordered)
    while low < high:
        middle = (low + high) >> 1
        item = ordered[middle]
        if sorts_before(item, value) if side == "left" else not sorts_before(value, item):
            low = middle + 1
        else:
            high = middle
    return low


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


def sort_key(x):
    """An unsigned integer that sorts as the number does."""
    size, top = x.itemsize, 1 << (8 * x.itemsize - 1)
    unsigned = (
        np.uint8 if size == 1 else np.uint16 if size == 2 else np.uint32 if size == 4 else np.uint64
    )
    if x.dtype.kind != "f":
        return unsigned(x) ^ (top if x.dtype.kind == "i" else 0)
    bits = x.view(unsigned)
    key = ~bits if x < 0 else bits | top  # both zeros get one key
    return ~unsigned(0) if np.isnan(x) else key


def radix_sorted(values, places):
    """Both arrays in the order of the first. It overwrites them; `places` may be None."""

    def digit(x, shift):
        return int(np.uint8(sort_key(x) >> np.uint8(np.int64(shift))))

    spare, spare_places = np.empty_like(values), None if places is None else np.empty_like(places)
    ends = np.empty(256, np.int64)
    for shift in range(0, 8 * values.itemsize, 8):
        ends[:] = 0
        for x in values:
            ends[digit(x, shift)] += 1
        if ends[digit(values[0], shift)] == len(values):
            continue
        total = np.int64(0)
        for k in range(256):
            ends[k], total = total, total + ends[k]
        for k, x in enumerate(values):
            target = ends[digit(x, shift)]
            ends[digit(x, shift)], spare[target] = target + 1, x
            if places is not None:
                spare_places[target] = places[k]
        values, spare, places, spare_places = spare, values, spare_places, places
    return values, places


def is_long(row):
    return len(row) >= 32 * row.itemsize


def for_rows(source, target, transform):
    if source.ndim == 1:
        target[...] = transform(source)
    else:
        for i in range(len(source)):
            for_rows(source[i], target[i, ...], transform)


def along(a, axis, dtype, transform, keeps_order=False):
    a, axis = (flat(a), 0) if axis is None else (a, axis_of(axis, a.ndim))
    result = allocate(a.shape, dtype, False, kept_order(a) if keeps_order else None)
    for_rows(np.moveaxis(a, axis, -1), np.moveaxis(result, axis, -1), transform)
    return result


def require_known(kind):
    if kind not in (None, "quicksort", "mergesort", "heapsort", "stable"):
        refuse("there is no such kind of sort", "", "ValueError")


def numpy_sort(a, axis=-1, kind=None, *, stable=None):
    require_known(kind)

    def in_order(row):
        items = row.copy()
        return radix_sorted(items, None)[0] if is_long(row) else merge_sorted(items, sorts_before)

    a = np.asarray(a)
    return along(a, axis, a.dtype, in_order, keeps_order=True)


def ndarray_sort(a, axis=-1, kind=None, *, stable=None):
    a[...] = np.sort(a, axis_of(axis, a.ndim), kind)


def numpy_argsort(a, axis=-1, kind=None, *, stable=None):
    require_known(kind)

    def order_of(row):
        keys, places = row.copy(), np.arange(len(row))
        if is_long(row):
            return radix_sorted(keys, places)[1]
        return merge_sorted(places, lambda i, j: sorts_before(keys[i], keys[j]))

    return along(np.atleast_1d(a), axis, np.int64, order_of)


ndarray_argsort = numpy_argsort
