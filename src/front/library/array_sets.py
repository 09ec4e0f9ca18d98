"""The functions that treat an array as a set, or search one."""

import numpy as np

from .intrinsics import (
    as_constant,
    has_routines,
    is_constant,
    is_on_gpu,
    numpy_minor,
    numpy_patch,
    record,
    refuse,
    stored,
)
from .shapes import axis_of, flat, with_rank
from .signals import each, vector
from .sorting import insertion_point, order_by_keys


def runs_in(count, starts_run):
    """Where each starts, and then the end."""
    starts, found = np.empty(count + 2, np.int64), min(count, 1)
    starts[0] = 0
    for k in range(1, count):
        is_start = bool(starts_run(k))
        if is_start or not is_on_gpu():  # a CPU is quicker with no branch
            starts[found] = k
        found += is_start
    starts[found] = count
    return starts[: found + 1]


def places_of_runs(starts, order):
    inverse = np.empty(len(order), np.int64)
    if is_on_gpu():
        for k in range(len(order)):
            inverse[order[k]] = insertion_point(starts, k, "right") - 1
        return inverse
    for run in range(len(starts) - 1):
        for k in range(starts[run], starts[run + 1]):
            inverse[order[k]] = run
    return inverse


def numpy_unique(
    ar,
    return_index=False,
    return_inverse=False,
    return_counts=False,
    axis=None,
    *,
    equal_nan=True,
    sorted=True,
):
    flags = tuple(as_constant(flag) for flag in (return_index, return_inverse, return_counts))
    if not all(is_constant(flag) for flag in flags):
        refuse("the flags of np.unique must be constants", "write them in the kernel")
    by_items = axis is None or np.ndim(ar) == 1
    if by_items:
        values = flat(ar)
        order = np.argsort(values) if flags[0] or flags[1] else None
        ordered = np.sort(values) if order is None else stored(values[order], "")

        def starts_run(k):
            return (ordered[k] != ordered[k - 1]) & ~(np.isnan(ordered[k - 1]) & equal_nan)
    else:
        values = np.moveaxis(np.asarray(ar), axis_of(axis, np.ndim(ar)), 0)
        rows = values.reshape(len(values), values[:1].size)
        order = order_by_keys(rows.T[::-1], 0) if rows.size else np.arange(len(rows))
        ordered = values[order]

        def starts_run(k):
            return np.any(rows[order[k]] != rows[order[k - 1]])

    starts = runs_in(len(values), starts_run)
    results = (ordered[starts[:-1]] if by_items else np.moveaxis(ordered[starts[:-1]], 0, axis),)
    results += (order[starts[:-1]],) if flags[0] else ()
    if flags[1]:
        inverse = places_of_runs(starts, order)
        if numpy_minor() == numpy_patch() == 0 and not by_items:
            inverse = np.moveaxis(with_rank(inverse, np.ndim(ar)), -1, axis)
        results += (inverse.reshape(np.shape(ar)) if by_items else inverse,)
    results += (np.diff(starts),) if flags[2] else ()
    return results if len(results) > 1 else results[0]


def numpy_unique_counts(x):
    return record(("values", "counts"), np.unique(x, False, False, True, equal_nan=False))


def numpy_unique_inverse(x):
    return record(("values", "inverse_indices"), np.unique(x, False, True, equal_nan=False))


def numpy_isin(element, test_elements, assume_unique=False, invert=False):
    ordered = np.sort(test_elements, None)

    def is_there(value):
        k = insertion_point(ordered, value, "left")
        return np.bool(k < len(ordered) and ordered[k] == value) != bool(invert)

    dtype = ordered.dtype
    if (
        has_routines()
        and dtype.kind in "iu"
        and dtype == np.asarray(element).dtype
        and len(ordered)
    ):
        spread = np.uint64(ordered[-1]) - np.uint64(ordered[0])
        if spread < 4 * (len(ordered) + np.size(element)):
            return looked_up(element, ordered, spread, bool(invert))
    return np.asarray(each(is_there, element, ordered))


def looked_up(element, ordered, spread, invert):
    """For integers that lie close together. The table's last entry is for all others."""
    least = np.uint64(ordered[0])
    table = np.full(int(spread) + 2, invert)
    for value in ordered:
        table[np.uint64(value) - least] = not invert
    return np.asarray(each(lambda x: table[min(np.uint64(x) - least, spread + 1)], element, table))


def numpy_intersect1d(ar1, ar2, assume_unique=False, return_indices=False):
    def distinct(a):
        return (flat(a), np.arange(np.size(a))) if assume_unique else np.unique(a, True)

    if not return_indices:
        both = np.sort(
            np.concatenate(tuple(flat(a) if assume_unique else np.unique(a) for a in (ar1, ar2)))
        )
        return both[:-1][both[1:] == both[:-1]]
    (first, in_first), (second, in_second) = distinct(ar1), distinct(ar2)
    both = np.concatenate((first, second))
    order = np.argsort(both)
    is_pair = both[order[1:]] == both[order[:-1]]
    earlier, later = order[:-1][is_pair], order[1:][is_pair]
    return both[earlier], in_first[earlier], in_second[later - len(first)]


def numpy_union1d(ar1, ar2):
    return np.unique(np.concatenate((ar1, ar2), None))


def numpy_setdiff1d(ar1, ar2, assume_unique=False):
    first = flat(ar1) if assume_unique else np.unique(ar1)
    return first[np.isin(first, ar2, invert=True)]


def numpy_setxor1d(ar1, ar2, assume_unique=False):
    both = np.sort(
        np.concatenate(tuple(flat(a) if assume_unique else np.unique(a) for a in (ar1, ar2)))
    )
    differs = np.ones(len(both) + 1, bool)
    differs[1:-1] = both[1:] != both[:-1]
    return both[differs[1:] & differs[:-1]]


def starts_with_nan(edges):
    """NumPy takes the direction from the first step, and one to or from a NaN for a fall."""
    if edges.dtype.kind != "f" or len(edges) < 2:
        return False
    return bool(np.isnan(edges[0]) | np.isnan(edges[1 + np.argmax(edges[1:] != edges[0])]))


def numpy_digitize(x, bins, right=False):
    edges, side = stored(vector(bins), "it is searched"), "left" if right else "right"
    if numpy_minor() >= 6 and len(edges) > 1 and np.any(edges != edges):
        raise ValueError("bins must be monotonically increasing or decreasing")
    if not np.any(edges[1:] < edges[:-1]) and not starts_with_nan(edges):
        return np.searchsorted(edges, x, side)
    if np.any(edges[1:] > edges[:-1]):
        raise ValueError("bins must be monotonically increasing or decreasing")
    return len(edges) - np.searchsorted(edges[::-1], x, side)


complex_unique = numpy_unique
complex_isin = numpy_isin
complex_intersect1d = numpy_intersect1d
complex_union1d = numpy_union1d
complex_setdiff1d = numpy_setdiff1d
complex_setxor1d = numpy_setxor1d
