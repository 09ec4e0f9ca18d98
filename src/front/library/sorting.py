"""Stable sorting, with NaNs last.

A few items, whose number is a constant, are exchanged in registers. Other rows go to the runtime's
routines. Where there are none, short rows are merged and long ones sorted by their bytes.
GPUs use merge_paths.py.
"""

import math

import numpy as np

from .intrinsics import (
    allocate,
    borrowed,
    call_routine,
    cast,
    has_routines,
    is_complex,
    is_constant,
    is_on_gpu,
    is_part,
    plain_order,
    refuse,
)
from .merge_paths import sorted_by_paths
from .orders import in_c_order, is_c_contiguous, kept_order, relaid
from .shapes import axis_of, flat

MOST_ITEMS_IN_REGISTERS = 12


def sorts_before(a, b):
    if is_complex(a) or is_complex(b):
        kinds = kind_of_nan(a), kind_of_nan(b)
        if kinds[0] != kinds[1]:
            return kinds[0] < kinds[1]
        return a.real < b.real or (not b.real < a.real and a.imag < b.imag)
    return a < b or (np.isnan(b) and not np.isnan(a))


def precedes(a, b):
    """The same for real numbers, with no branch."""
    return (a < b) | (np.isnan(b) & ~np.isnan(a))


def kind_of_nan(z):
    return 2 * np.isnan(z.real) + np.isnan(z.imag)


def insertion_point(ordered, value, side):
    """Every value takes the same number of steps, and no branch, so that searches overlap."""

    def is_passed(item):
        before = sorts_before if is_complex(item) or is_complex(value) else precedes
        return before(item, value) if side == "left" else not before(value, item)

    low, count = np.int64(0), np.int64(len(ordered) + 1)
    while count > 1:
        half = count >> 1
        low = low + half if is_passed(ordered[low + half - 1]) else low
        count -= half
    return int(low)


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
    result = allocate(a.shape, dtype, False, kept_order(a) if keeps_order else None)
    for_rows(np.moveaxis(a, axis, -1), np.moveaxis(result, axis, -1), transform)
    return result


def require_known(kind):
    if kind not in (None, "quicksort", "mergesort", "heapsort", "stable"):
        refuse("there is no such kind of sort", "", "ValueError")


def exchanged(items):
    """Only neighbours trade places, so that equal items keep their order."""
    for start in tuple(k % 2 for k in range(len(items))):
        for k in tuple(range(start, len(items) - 1, 2)):
            a, b = items[k : k + 2]
            trades = precedes(b, a)
            items = (*items[:k], b if trades else a, a if trades else b, *items[k + 2 :])
    return items


def rows_for_routine(a):
    """A copy in C order, of a dtype that the routines have."""
    rows = np.empty(
        a.shape, a.dtype if a.itemsize >= 4 else np.float32 if a.dtype.kind == "f" else np.int32
    )
    rows[...] = a
    return rows


def arrange(routine, rows, written, *words):
    counts = math.prod(rows.shape[:-1]), rows.shape[-1]
    call_routine(routine, (written,), (borrowed("sort", rows.dtype), rows, *counts, *words))


def arranged(routine, a, axis, *words):
    rows = rows_for_routine(np.moveaxis(a, axis, -1))
    arrange(routine, rows, rows, *words)
    result = np.moveaxis(rows, -1, axis)
    if result.dtype != a.dtype:
        return cast(result, a.dtype, kept_order(a))
    return relaid(result, kept_order(a))


def ranked(routine, a, axis, *words):
    rows = rows_for_routine(np.moveaxis(a, axis, -1))
    places = allocate(rows.shape, np.int64, False, plain_order(rows.ndim))
    arrange(routine, rows, places, borrowed("sort", np.uint64), places, *words)
    return in_c_order(np.moveaxis(places, -1, axis))


def by_paths(a, axis, gives_places):
    rows = np.moveaxis(sorted_by_paths(np.moveaxis(a, axis, -1), precedes, gives_places), -1, axis)
    return cast(rows, rows.dtype, plain_order(a.ndim) if gives_places else kept_order(a))


def with_axis(a, axis):
    return (flat(a), 0) if axis is None else (np.asarray(a), axis_of(axis, np.ndim(a)))


def has_few_items(a, axis):
    return is_constant(a.shape[axis]) and 0 < a.shape[axis] <= MOST_ITEMS_IN_REGISTERS


def numpy_sort(a, axis=-1, kind=None, *, stable=None):
    require_known(kind)
    a, axis = with_axis(a, axis)
    if is_complex(a):
        return relaid(np.take_along_axis(a, np.argsort(a, axis), axis), kept_order(a))
    if has_routines() and not has_few_items(a, axis):
        return arranged("sort", a, axis)
    if is_on_gpu() and not has_few_items(a, axis):
        return by_paths(a, axis, False)

    def in_order(row):
        if has_few_items(row, 0):
            return exchanged(tuple(row))
        items = row.copy()
        return radix_sorted(items, None)[0] if is_long(row) else merge_sorted(items, sorts_before)

    return along(a, axis, a.dtype, in_order, keeps_order=True)


def ndarray_sort(a, axis=-1, kind=None, *, stable=None):
    require_known(kind)
    axis = axis_of(axis, a.ndim)
    suits = has_routines() and not is_complex(a) and a.itemsize >= 4 and axis == a.ndim - 1
    if suits and not has_few_items(a, axis) and not is_part(a) and is_c_contiguous(a):
        arrange("sort", a, a)
    else:
        a[...] = np.sort(a, axis)


def order_by_keys(keys, axis):
    """The last key counts most."""
    order = np.argsort(keys[0], axis)
    for key in keys[1:]:
        finer = np.argsort(np.take_along_axis(key, order, axis), axis)
        order = in_c_order(np.take_along_axis(order, finer, axis))
    return order


def numpy_argsort(a, axis=-1, kind=None, *, stable=None):
    require_known(kind)
    a, axis = with_axis(np.atleast_1d(a), axis)
    if is_complex(a):
        return order_by_keys((a.imag, a.real, kind_of_nan(a).astype(np.int8)), axis)
    if has_routines():
        return ranked("argsort", a, axis)
    if is_on_gpu():
        return by_paths(a, axis, True)

    def order_of(row):
        keys, places = row.copy(), np.arange(len(row))
        if is_long(row):
            return radix_sorted(keys, places)[1]
        return merge_sorted(places, lambda i, j: sorts_before(keys[i], keys[j]))

    return along(a, axis, np.int64, order_of)


def numpy_lexsort(keys, axis=-1):
    keys = keys if isinstance(keys, np.ndarray) else tuple(np.asarray(key) for key in keys)
    if len(keys) == 0:
        raise TypeError("need sequence of keys with len > 0 in lexsort")
    if any(key.shape != keys[0].shape for key in keys):
        raise ValueError("all keys need to be the same shape")
    return order_by_keys(keys, axis)


def numpy_sort_complex(a):
    a = np.asarray(a)
    return (
        np.sort(a)
        if is_complex(a)
        else np.sort(a).astype(np.complex64 if a.itemsize < 4 and a.dtype.kind in "iu" else complex)
    )


ndarray_argsort = complex_argsort = numpy_argsort
complex_sort = numpy_sort
complex_method_sort = ndarray_sort
complex_lexsort = numpy_lexsort
complex_sort_complex = numpy_sort_complex
