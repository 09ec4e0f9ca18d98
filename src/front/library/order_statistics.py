"""Partitions, medians and quantiles."""

import math

import numpy as np

from .intrinsics import (
    allocate,
    cast,
    either_order,
    has_routines,
    is_complex,
    is_in_a_loop,
    is_on_gpu,
    numpy_minor,
    numpy_patch,
    plain_order,
    refuse,
    ufunc_order,
)
from .orders import kept_order, without_axes
from .reductions import count_along
from .shapes import axes_of, axis_of, flat
from .sorting import (
    along,
    arrange,
    arranged,
    exchanged,
    for_rows,
    has_few_items,
    insertion_point,
    ranked,
    rows_for_routine,
    sorts_before,
    with_axis,
)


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


def partition_places(kth, length):
    places = np.atleast_1d(kth)
    if places.dtype.kind not in "iu" or places.ndim > 1:
        refuse("`kth` is an integer, or a row of them", "", "TypeError")
    for k in places:
        if length > 0 and not -length <= int(k) < length:
            raise ValueError(f"kth(={int(k)}) out of bounds ({length})")
    return places.astype(np.int64) % max(length, 1)


def numpy_partition(a, kth, axis=-1, kind="introselect"):
    a, axis = with_axis(a, axis)
    places = partition_places(kth, a.shape[axis] if a.size else 0)
    sorts = is_on_gpu() or (np.ndim(kth) > 0 and not has_routines())
    if is_complex(a) or has_few_items(a, axis) or sorts:
        return np.sort(a, axis)
    if has_routines():
        rising = np.sort(places) if np.ndim(kth) > 0 else places
        return arranged("partition", a, axis, rising, len(places))
    return along(
        a, axis, a.dtype, lambda row: partitioned(row.copy(), places[0], sorts_before), True
    )


def ndarray_partition(a, kth, axis=-1, kind="introselect"):
    a[...] = np.partition(a, kth, axis_of(axis, a.ndim))


def numpy_argpartition(a, kth, axis=-1, kind="introselect"):
    a, axis = with_axis(np.atleast_1d(a), axis)
    places = partition_places(kth, a.shape[axis] if a.size else 0)
    if is_complex(a) or np.ndim(kth) > 0 or is_on_gpu():
        return np.argsort(a, axis)
    if has_routines():
        return ranked("argpartition", a, axis, places[0])

    def order_of(row):
        keys = row.copy()
        return partitioned(
            np.arange(len(keys)), places[0], lambda i, j: sorts_before(keys[i], keys[j])
        )

    return along(a, axis, np.int64, order_of)


def rows_along(a, axis):
    """With the axes as one, which is the last."""
    if axis is None:
        return flat(a)
    axes = axes_of(axis, a.ndim)
    rows = np.moveaxis(a, axes, tuple(range(-len(axes), 0)))
    if len(axes) == 1:
        return rows
    return rows.reshape((*rows.shape[: a.ndim - len(axes)], count_along(a, axes)))


def for_each_row(a, axis, keepdims, dtype, skips_nans, rank_in, summary, order=None):
    """`summary(count, low, high)` has the item of `rank_in(count)`, and the next, if any."""
    rows = rows_along(a, axis)
    length = rows.shape[-1]
    nan = cast(0 if np.dtype(dtype).kind in "biu" else math.nan, dtype)  # integers never need it
    result = allocate(rows.shape[:-1], dtype, False, order)

    def of_partitioned(items):
        k = rank_in(len(items))
        low = a.dtype.type(items[k])
        high = a.dtype.type(items[k + 1 :].min()) if k + 1 < len(items) else low
        return nan if np.isnan(high) else summary(len(items), low, high)

    def of_few(row):
        items, k = exchanged(tuple(row)), rank_in(length)
        is_number = not np.isnan(items[-1])
        return summary(length, items[k], items[min(k + 1, length - 1)]) if is_number else nan

    def of_any(row):
        items = row[row == row] if skips_nans else row.copy()
        if len(items) == 0 or np.isnan(items).any():
            return nan
        return of_partitioned(partitioned(items, rank_in(len(items)), np.less))

    def of_sorted(items):
        count = np.count_nonzero(items == items)
        return of_partitioned(items[:count]) if count > 0 else nan

    def by_search(items):
        count = insertion_point(items, math.nan, "left") if a.dtype.kind == "f" else length
        if count == 0 or (count < length and not skips_nans):
            return nan
        k = rank_in(count)
        return summary(count, items[k], items[min(k + 1, count - 1)])

    if has_few_items(rows, -1) and not skips_nans:
        for_rows(rows, result, of_few)
    elif is_on_gpu():
        for_rows(np.sort(rows), result, by_search)
    elif not has_routines() or is_in_a_loop():
        for_rows(rows, result, of_any)
    elif skips_nans:
        for_rows(np.sort(rows), result, of_sorted)
    elif length == 0:
        result[...] = nan
    else:
        rows = rows_for_routine(rows)
        arrange("partition", rows, rows, np.array((rank_in(length),)), 1)
        for_rows(rows, result, of_partitioned)
    if keepdims:
        result = result[(None,) * a.ndim] if axis is None else np.expand_dims(result, axis)
    return result if result.ndim else result[()]


def median(a, axis, keepdims, skips_nans):
    a = np.asarray(a)
    real = a.dtype.type if a.dtype.kind == "f" else np.float64

    def middle(count, low, high):
        total = real(0) + real(low)
        return total if count % 2 else (total + real(high)) / 2

    order = None if axis is None else median_order(a, axes_of(axis, a.ndim), skips_nans)
    return for_each_row(a, axis, keepdims, real, skips_nans, lambda n: (n - 1) // 2, middle, order)


def median_order(a, axes, skips_nans):
    if len(axes) != 1:
        return None
    if not skips_nans:
        return without_axes(kept_order(a), axes)
    of_short_rows = without_axes(ufunc_order(a.shape, a), axes)
    return either_order(lambda: a.shape[axes[0]] < 600, of_short_rows, plain_order(a.ndim - 1))


def numpy_median(a, axis=None, *, keepdims=False):
    return median(a, axis, keepdims, False)


def numpy_nanmedian(a, axis=None, *, keepdims=False):
    return median(a, axis, keepdims, True)


def require_shares(q):
    if not np.all(np.greater_equal(q, 0) & np.less_equal(q, 1)):
        raise ValueError("quantiles must be in the range [0, 1], and percentiles in [0, 100]")


def virtual_place(method, n, q):
    """Where the quantile lies among n items. The methods are Hyndman and Fan's, and NumPy's."""
    if method in ("linear", "lower", "higher", "nearest", "midpoint"):
        place = (n - 1) * q
        if method == "midpoint":
            return 0.5 * (np.floor(place) + np.ceil(place))
        return (
            place
            if method == "linear"
            else np.floor(place)
            if method == "lower"
            else np.ceil(place)
            if method == "higher"
            else np.rint(place)
        )
    if method == "closest_observation" and numpy_minor() == numpy_patch() == 0:
        return np.rint(n * q - 1)
    if method in ("inverted_cdf", "closest_observation"):
        return np.ceil(n * q - 1) if method == "inverted_cdf" else np.rint(n * q) - 1
    if method == "averaged_inverted_cdf":
        return np.floor(n * q - 1) + (0.5 if (n * q - 1) % 1 == 0 else 1)
    for known, alpha, beta in (
        ("interpolated_inverted_cdf", 0, 1),
        ("hazen", 0.5, 0.5),
        ("weibull", 0, 0),
        ("median_unbiased", 1 / 3, 1 / 3),
        ("normal_unbiased", 3 / 8, 3 / 8),
    ):
        if method == known:
            return n * q + (alpha + q * (1 - alpha - beta)) - 1
    refuse("a quantile has no such `method`", "", "ValueError")


def quantile(a, share, axis, method, keepdims, skips_nans):
    a = np.asarray(a)
    picks = method in ("lower", "higher", "nearest", "inverted_cdf", "closest_observation")
    if (a.dtype.kind == "b" and not picks) or np.ndim(share) > 1:
        refuse("a quantile takes numbers, and `q` has at most one axis", "", "TypeError")
    if np.asarray(share).dtype.kind != "f":
        if method != "linear" and not picks:
            refuse("with this method, `q` must be a float", "write 0.0 or 1.0")
        return quantile(a, share / 1, axis, method if picks else "lower", keepdims, skips_nans)
    dtype = (
        a.dtype if picks else np.result_type(a, 1.0, np.asarray(share) if np.ndim(share) else share)
    )

    def one(q):
        def place_in(count):
            place = virtual_place(method, count, q)
            place = (
                float(place) if isinstance(q, float) and not isinstance(q, np.generic) else place
            )
            return min(max(place, place * 0), place * 0 + (count - 1))

        def between(count, low, high):
            if picks:
                return low
            gap, past = cast(high - low, dtype), place_in(count) - int(place_in(count))
            return cast(low + gap * past if past < 0.5 else high - gap * (1 - past), dtype)

        require_shares(q)
        if count_along(a, axis) == 0 and not skips_nans:
            raise IndexError("index -1 is out of bounds for axis 0 with size 0")
        return for_each_row(
            a, axis, keepdims, dtype, skips_nans, lambda n: int(place_in(n)), between
        )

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
    rows = rows_along(a, axis)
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


def percent(q, a):
    dtype = np.asarray(a).dtype
    hundred = dtype.type(100) if numpy_minor() < 4 and dtype.kind == "f" else 100
    return (np.asarray(q) if np.ndim(q) else q) / hundred


def fraction(q, a):
    dtype = np.asarray(a).dtype
    is_rounded = numpy_minor() < 4 and dtype.kind == "f" and isinstance(q, (int, float))
    return dtype.type(q) if is_rounded else q


def numpy_quantile(a, q, axis=None, *, method="linear", keepdims=False):
    return quantile(a, fraction(q, a), axis, method, keepdims, False)


def numpy_nanquantile(a, q, axis=None, *, method="linear", keepdims=False):
    return quantile(a, fraction(q, a), axis, method, keepdims, True)


def numpy_percentile(a, q, axis=None, *, method="linear", keepdims=False):
    return quantile(a, percent(q, a), axis, method, keepdims, False)


def numpy_nanpercentile(a, q, axis=None, *, method="linear", keepdims=False):
    return quantile(a, percent(q, a), axis, method, keepdims, True)


ndarray_argpartition = complex_argpartition = numpy_argpartition
complex_partition = numpy_partition
complex_method_partition = ndarray_partition
