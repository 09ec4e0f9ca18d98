"""Medians, quantiles and the functions that treat an array as a set."""

import math

import numpy as np

from .intrinsics import (
    allocate,
    cast,
    either_order,
    index,
    is_constant,
    plain_order,
    refuse,
    stored,
    ufunc_order,
)
from .orders import kept_order, without_axes
from .reductions import count_along
from .shapes import axis_of, flat
from .signals import each, vector
from .sorting import along, for_rows, insertion_point, merge_sorted, sorts_before


def move_forward(items, low, high, belongs):
    """Swaps the items that belong in front to the start of a run, and gives where they end."""
    for k in range(low, high):
        item = items[k]
        items[k], items[low] = items[low], item
        low += bool(belongs(item))
    return low


def partitioned(items, k, before):
    """Puts item k where a sort would, with none that is larger before it. A quickselect."""
    low, high, seed = 0, len(items), 1
    while high - low > 1:
        seed = (seed * 69069 + 1) & 0x7FFFFFFF
        pivot = items[low + (seed >> 4) % (high - low)]
        first = move_forward(items, low, high, lambda x: before(x, pivot))  # noqa: B023
        if k < first:
            high = first
        else:
            low = move_forward(items, first, high, lambda x: not before(pivot, x))  # noqa: B023
            high = high if k >= low else low
    return items


def partition_place(kth, length):
    if np.ndim(kth) > 0:
        refuse("in a kernel, `kth` is one integer", "use np.sort")
    if length > 0 and not -length <= index(kth) < length:
        raise ValueError(f"kth(={index(kth)}) out of bounds ({length})")
    return index(kth) + length if kth < 0 else index(kth)


def numpy_partition(a, kth, axis=-1):
    def arrange(row):
        return partitioned(row.copy(), partition_place(kth, len(row)), sorts_before)

    a = np.asarray(a)
    return along(a, axis, a.dtype, arrange, keeps_order=True)


def numpy_argpartition(a, kth, axis=-1):
    def arrange(row):
        keys, k = row.copy(), partition_place(kth, len(row))
        return partitioned(np.arange(len(keys)), k, lambda i, j: sorts_before(keys[i], keys[j]))

    return along(np.atleast_1d(a), axis, np.int64, arrange)


def ndarray_argpartition(a, kth, axis=-1):
    return np.argpartition(a, kth, axis)


def neighbours(items, k):
    """Items k and k + 1 in order, or the last twice. There are no NaNs."""
    partitioned(items, k, np.less)
    return items[k], items[k + 1 :].min() if k + 1 < len(items) else items[k]


def for_each_row(a, axis, keepdims, dtype, skips_nans, summary, order=None):
    """`summary` gets a copy of each row that has numbers and no NaNs."""
    rows = flat(a) if axis is None else np.moveaxis(a, axis_of(axis, a.ndim), -1)
    result = allocate(rows.shape[:-1], dtype, False, order)

    def summarize(row):
        items = row[row == row] if skips_nans else row.copy()
        return summary(items) if len(items) and not np.isnan(items).any() else cast(math.nan, dtype)

    for_rows(rows, result, summarize)
    if keepdims:
        result = result[(None,) * a.ndim] if axis is None else np.expand_dims(result, axis)
    return result if result.ndim else result[()]


def median(a, axis, keepdims, skips_nans):
    a = np.asarray(a)
    real = a.dtype.type if a.dtype.kind == "f" else np.float64

    def middle(items):
        low, high = neighbours(items, (len(items) - 1) // 2)
        total = real(0) + real(low)
        return total if len(items) % 2 else (total + real(high)) / 2

    order = None if axis is None else median_order(a, axis_of(axis, a.ndim), skips_nans)
    return for_each_row(a, axis, keepdims, real, skips_nans, middle, order)


def median_order(a, axis, skips_nans):
    if not skips_nans:
        return without_axes(kept_order(a), (axis,))
    of_short_rows = without_axes(ufunc_order(a.shape, a), (axis,))
    return either_order(lambda: a.shape[axis] < 600, of_short_rows, plain_order(a.ndim - 1))


def numpy_median(a, axis=None, *, keepdims=False):
    return median(a, axis, keepdims, False)


def numpy_nanmedian(a, axis=None, *, keepdims=False):
    return median(a, axis, keepdims, True)


def require_shares(q):
    if not np.all(np.greater_equal(q, 0) & np.less_equal(q, 1)):
        raise ValueError("quantiles must be in the range [0, 1], and percentiles in [0, 100]")


def quantile(a, share, axis, keepdims, skips_nans):
    a = np.asarray(a)
    if a.dtype.kind == "b" or np.ndim(share) > 1:
        refuse("a quantile takes numbers, and `q` has at most one axis", "", "TypeError")
    if np.asarray(share).dtype.kind != "f":
        refuse("with an integer `q`, NumPy does not interpolate", "write 0.0 or 1.0")
    dtype = np.result_type(a, 1.0, np.asarray(share) if np.ndim(share) else share)

    def one(q):
        def between(items):
            place = (len(items) - 1) * q
            low, high = neighbours(items, int(place))
            gap, past = cast(high - low, dtype), place - int(place)
            return cast(low + gap * past if past < 0.5 else high - gap * (1 - past), dtype)

        require_shares(q)
        if count_along(a, axis) == 0 and not skips_nans:
            raise IndexError("index -1 is out of bounds for axis 0 with size 0")
        return for_each_row(a, axis, keepdims, dtype, skips_nans, between)

    if skips_nans and (np.ndim(share) or dtype != np.result_type(a, 1.0)) and a.size == 0:
        require_shares(share)
        return np.nanmean(a, axis, keepdims=keepdims)  # NumPy's shortcut, which ignores `q`
    result = (
        stacked_quantiles(one, a, share, axis, keepdims, dtype, skips_nans)
        if np.ndim(share)
        else one(share)
    )
    # NumPy takes the dtype from the first row, and gives a row of NaNs that of the array.
    if skips_nans and a.dtype.kind == "f" and dtype != a.dtype and starts_with_nans(a, axis):
        return cast(result, a.dtype)
    return result


def starts_with_nans(a, axis):
    rows = flat(a) if axis is None else np.moveaxis(a, axis_of(axis, a.ndim), -1)
    return np.isnan(rows[(slice(1),) * (rows.ndim - 1)]).all()


def stacked_quantiles(one, a, share, axis, keepdims, dtype, skips_nans):
    shares = np.asarray(share)
    kept = (
        np.sum(a, axis, keepdims=keepdims).shape if axis is not None else (1,) * a.ndim * keepdims
    )
    c = plain_order(len(kept) + 1)
    # NumPy works row by row where it passes over NaNs, and so keeps each row's results together.
    order = np.moveaxis(c, -1, 0) if skips_nans else c
    result = allocate((len(shares), *kept), dtype, False, order)
    for k in range(len(shares)):
        result[k] = one(shares[k])
    return result


def percent(q):
    return np.asarray(q) / 100 if np.ndim(q) else q / 100


def numpy_quantile(a, q, axis=None, *, keepdims=False):
    return quantile(a, q, axis, keepdims, False)


def numpy_nanquantile(a, q, axis=None, *, keepdims=False):
    return quantile(a, q, axis, keepdims, True)


def numpy_percentile(a, q, axis=None, *, keepdims=False):
    return quantile(a, percent(q), axis, keepdims, False)


def numpy_nanpercentile(a, q, axis=None, *, keepdims=False):
    return quantile(a, percent(q), axis, keepdims, True)


def numpy_unique(ar, return_index=False, return_inverse=False, return_counts=False):
    if not all(is_constant(flag) for flag in (return_index, return_inverse, return_counts)):
        refuse("the flags of np.unique must be constants", "write them in the kernel")
    values = flat(ar)
    order = np.argsort(values) if return_index or return_inverse else None
    ordered = np.sort(values) if order is None else values[order]
    starts, count = np.empty(len(values) + 1, np.int64), 0
    inverse = np.empty(len(values) if return_inverse else 0, np.int64)
    for k in range(len(values)):
        starts[count] = k
        count += k == 0 or bool(sorts_before(ordered[k - 1], ordered[k]))
        if return_inverse:
            inverse[order[k]] = count - 1
    starts[count] = len(values)
    results = (ordered[starts[:count]],)
    results += (order[starts[:count]],) if return_index else ()
    results += (inverse.reshape(np.shape(ar)),) if return_inverse else ()
    results += (np.diff(starts[: count + 1]),) if return_counts else ()
    return results if len(results) > 1 else results[0]


def numpy_isin(element, test_elements, *, invert=False):
    ordered = np.sort(test_elements, None)

    def is_there(value):
        k = insertion_point(ordered, value, "left")
        return np.bool(k < len(ordered) and ordered[k] == value) != bool(invert)

    return np.asarray(each(is_there, element, ordered))


def numpy_digitize(x, bins, right=False):
    edges, side = stored(vector(bins), "it is searched"), "left" if right else "right"
    if not np.any(edges[1:] < edges[:-1]):
        return np.searchsorted(edges, x, side)
    if np.any(edges[1:] > edges[:-1]):
        raise ValueError("bins must be monotonically increasing or decreasing")
    return len(edges) - np.searchsorted(edges[::-1], x, side)


def numpy_lexsort(keys):
    rows = keys if isinstance(keys, np.ndarray) else tuple(np.asarray(key) for key in keys)
    if len(rows) == 0 or any(key.ndim != 1 for key in rows):
        raise TypeError("in a kernel, np.lexsort takes one or more keys of one axis")
    order = np.arange(len(rows[0]))
    for key in rows:
        if len(key) != len(order):
            raise ValueError("all keys need to be the same shape")
        order = merge_sorted(order, lambda i, j: sorts_before(key[i], key[j]))  # noqa: B023
    return order
