"""Convolution, interpolation, histograms and covariance."""

import math

import numpy as np

from .intrinsics import (
    cast,
    derivative_order,
    fold,
    has_routines,
    index,
    lazy,
    numpy_minor,
    pair,
    refuse,
    stored,
    with_slopes,
)
from .reductions import summing_dtype
from .shapes import flat, with_rank
from .sorting import insertion_point

POINTS_IN_A_BLOCK = 1024


def vector(a):
    a = with_rank(a, 1)
    if a.ndim > 1:
        refuse("this function takes arrays of one axis", "", "ValueError")
    return a


def sliding_products(a, v, first, count):
    """Element i is the sum of a[first + i + k] * v[k], over the k for which both exist."""
    own = np.result_type(a, v)
    dtype = summing_dtype(own)

    def element(i):
        start = first + i
        low, high = max(-start, 0), min(len(a) - start, len(v))

        def step(total, k):
            return total + cast(a[start + low + k], dtype) * cast(v[low + k], dtype)

        return cast(fold((high - low,), cast(0, dtype), step), own)

    return lazy((count,), element, a, v)


def slide(a, v, mode, centre):
    """`centre` is how many elements of the full result come before that of mode "same"."""
    if len(a) == 0 or len(v) == 0:
        raise ValueError("an input is empty")
    short, long = min(len(a), len(v)), max(len(a), len(v))
    if mode not in ("full", "same", "valid"):
        raise ValueError("mode must be one of 'valid', 'same', or 'full'")
    skipped = 0 if mode == "full" else centre if mode == "same" else short - 1
    count = long + short - 1 if mode == "full" else long if mode == "same" else long - short + 1
    return sliding_products(a, v, skipped - (len(v) - 1), count)


def numpy_correlate(a, v, mode="valid"):
    a, v = vector(a), vector(v)
    return slide(a, v, mode, (len(v) - 1) // 2 if len(v) <= len(a) else len(a) // 2)


def numpy_convolve(a, v, mode="full"):
    a, v = vector(a), vector(v)
    return slide(a, v[::-1], mode, (min(len(a), len(v)) - 1) // 2)


def each(function, x, *tables):
    """A function of one number, applied to a number or to each element of an array."""
    x = np.asarray(x)
    result = lazy(x.shape, lambda *at: function(x[at]), x, *tables)
    return result if x.ndim else result[()]


def numpy_searchsorted(a, v, side="left", sorter=None):
    if side not in ("left", "right"):
        raise ValueError("search side must be 'left' or 'right'")
    if sorter is not None and np.shape(sorter) != np.shape(a):
        raise ValueError("sorter.size must equal a.size")
    ordered = stored(vector(a) if sorter is None else np.take(a, sorter), "it is searched")
    dtype = np.result_type(ordered, np.asarray(v))

    def place(value):
        return np.int64(insertion_point(ordered, dtype.type(value), side))

    return each(place, v, ordered)


def around_a_circle(x, xp, fp, period):
    if period == 0:
        raise ValueError("period must be a non-zero value")
    if np.shape(xp) != np.shape(fp):
        raise ValueError("fp and xp are not of the same length")
    turn = abs(period)
    places = np.asarray(xp, float) % turn
    order = np.argsort(places)
    xs, ys = places[order], np.asarray(fp)[order]
    xs, ys = (
        np.concatenate((xs[-1:] - turn, xs, xs[:1] + turn)),
        np.concatenate((ys[-1:], ys, ys[:1])),
    )
    return np.interp(np.asarray(x, float) % turn, xs, ys)


def complex_interp(x, xp, fp, left=None, right=None, period=None):
    def of(part):
        ends = tuple(None if end is None else part(end) for end in (left, right))
        return np.interp(x, xp, part(fp), *ends, period)

    return pair(of(np.real), of(np.imag))


def numpy_interp(x, xp, fp, left=None, right=None, period=None):
    if period is not None:
        return around_a_circle(x, xp, fp, period)
    xs, ys = stored(vector(xp), "it is searched"), stored(vector(fp), "it is searched")
    if len(xs) == 0 or len(xs) != len(ys):
        raise ValueError("xp and fp must have one length, which is not 0")

    def interpolate(at, j):
        if np.isnan(at) and len(xs) > 1:
            return at
        if j < 0:
            return np.float64(ys[0] if left is None else left)
        if right is not None and at > xs[j] and j == len(xs) - 1:
            return np.float64(right)
        x0, y0 = np.float64(xs[j]), np.float64(ys[j])
        if j == len(xs) - 1 or (derivative_order() == 0 and at == x0):
            return y0
        x1, y1 = np.float64(xs[j + 1]), np.float64(ys[j + 1])
        slope = (y1 - y0) / (x1 - x0)
        y = slope * (at - x0) + y0
        if derivative_order() > 0 and at == x0:
            return with_slopes(y0, y, 1.0)
        y = slope * (at - x1) + y1 if np.isnan(y) else y
        return y0 if np.isnan(y) and y0 == y1 else y

    def knot_before(at):
        return insertion_point(xs, at, "right") - 1

    if np.ndim(x) != 1 or not has_routines():
        return each(lambda at: interpolate(np.float64(at), knot_before(np.float64(at))), x, xs, ys)

    # Points mostly come in order, so each first tries the interval of the one before.
    points = np.asarray(x)
    out = np.empty(len(points))
    for block in range((len(points) + POINTS_IN_A_BLOCK - 1) // POINTS_IN_A_BLOCK):
        j, first = -1, block * POINTS_IN_A_BLOCK
        for i in range(first, min(first + POINTS_IN_A_BLOCK, len(points))):
            at = np.float64(points[i])
            if not (0 <= j < len(xs) - 1 and xs[j] <= at < xs[j + 1]):
                j = knot_before(at)
            out[i] = interpolate(at, j)
    return out


def numpy_bincount(x, /, weights=None, minlength=0):
    x = vector(x)
    if x.dtype.kind == "f":
        refuse("np.bincount takes integers", "convert them with astype", "TypeError")
    x = stored(x, "it is read more than once")
    if minlength < 0 or (len(x) > 0 and int(x.min()) < 0):
        raise ValueError("np.bincount takes no negative numbers")
    if weights is not None and len(x) > 0 and np.shape(weights) != x.shape:
        raise ValueError("The weights and list don't have the same length.")
    if weights is not None and len(x) == 0:
        return np.zeros(index(minlength), int)
    length = int(min(x.max(), 2**62)) + 1 if len(x) > 0 else 0
    counts = np.zeros(max(length, index(minlength)), int if weights is None else float)
    amounts = None if weights is None else np.asarray(weights)
    for i in range(len(x)):
        counts[int(x[i])] += 1 if weights is None else amounts[i]
    return counts


def even_edges(values, bins, limits):
    if bins < 1:
        raise ValueError("`bins` must be positive, when an integer")
    if limits is None:
        unit = values.dtype.type(0), values.dtype.type(1)
        limits = (values.min(), values.max()) if len(values) > 0 else unit
    dtype = np.result_type(limits[0], limits[1], values)
    dtype = dtype if dtype.kind == "f" else np.float64
    low, high = limits
    if not -math.inf < low <= high < math.inf:
        raise ValueError("the range of a histogram must be finite, and in rising order")
    if low == high:
        low, high = low - 0.5, high + 0.5
    edges = np.linspace(low, high, bins + 1, dtype=dtype)
    if np.any(edges[:-1] >= edges[1:]):
        raise ValueError("Too many bins for data range.")
    return edges


def numpy_histogram(a, bins=10, range=None, density=None, weights=None):
    values = stored(flat(a), "it is read more than once")
    if weights is not None and np.shape(weights) != np.shape(a):
        raise ValueError("weights should have the same shape as a.")
    is_even = np.ndim(bins) == 0
    edges = stored(even_edges(values, index(bins), range) if is_even else vector(bins), "")
    if not is_even and np.any(edges[:-1] > edges[1:]):
        raise ValueError("`bins` must increase monotonically, when an array")
    amounts = None if weights is None else flat(weights)
    counts = np.zeros(max(len(edges) - 1, 0), int if weights is None else amounts.dtype)
    last = len(counts) - 1
    if last >= 0:
        low, high = edges[0], edges[last + 1]
        scale = len(counts) / (np.float64(high) - low)
        for i, value in enumerate(values):
            if not low <= value <= high:
                continue
            k = max(min(int(cast((np.float64(value) - low) * scale, np.int64)), last), 0)
            # The edges are rounded, so near one only a comparison can tell the bin.
            if not (is_even and edges[k] <= value < edges[k + 1]):
                k = min(insertion_point(edges, value, "right") - 1, last)
            counts[k] += 1 if weights is None else amounts[i]
    if density:
        return counts / np.diff(edges).astype(float) / counts.sum(), edges
    return counts, edges


def numpy_histogram2d(x, y, bins=10, range=None, *, weights=None):
    dtype = np.result_type(vector(x), vector(y))
    xs, ys = (stored(cast(vector(a), dtype), "it is read more than once") for a in (x, y))
    if len(xs) != len(ys) or (weights is not None and np.shape(weights) != xs.shape):
        raise ValueError("x, y and the weights must have the same length")
    is_pair = isinstance(bins, (tuple, list)) and len(bins) == 2

    if isinstance(bins, np.ndarray) and bins.ndim > 0 and len(bins) == 2:
        raise ValueError("NumPy takes two bins as one for each axis; in a kernel, make it a tuple")

    def edges_for(values, axis):
        given, limits = bins[axis] if is_pair else bins, None if range is None else range[axis]
        sample = values if limits is None else np.empty(0, bool)  # limits alone give the dtype
        edges = vector(given) if np.ndim(given) else even_edges(sample, index(given), limits)
        if len(edges) < 2 or np.any(edges[:-1] > edges[1:]):
            raise ValueError("`bins` must increase monotonically, when an array")
        return stored(edges, "")

    def bin_of(edges, value):
        return min(insertion_point(edges, value, "right"), len(edges) - 1) - 1

    rows, columns = edges_for(xs, 0), edges_for(ys, 1)
    counts = np.zeros((len(rows) + 1, len(columns) + 1))[1:-1, 1:-1]  # NumPy's has a border too
    for k, (a, b) in enumerate(zip(xs, ys, strict=False)):
        if rows[0] <= a <= rows[-1] and columns[0] <= b <= columns[-1]:
            counts[bin_of(rows, a), bin_of(columns, b)] += 1 if weights is None else weights[k]
    return counts, rows, columns


def numpy_cov(m, y=None, rowvar=True, bias=False, ddof=None):
    def variables(a):
        a = np.asarray(a)
        if a.ndim > 2:
            refuse("np.cov takes at most two axes", "", "ValueError")
        is_one_variable = a.ndim < 2 or (numpy_minor() < 2 and len(a) == 1)
        return with_rank(a, 2) if rowvar or is_one_variable else a.T

    if ddof is not None and ddof != int(ddof):
        raise ValueError("ddof must be integer")
    x = variables(m)
    if y is not None:
        is_one_row = not rowvar and np.ndim(y) == 2 and len(y) == 1
        more = np.asarray(y) if is_one_row else variables(y)
        # With no variables in `m`, NumPy ignores `y`.
        x = np.concatenate((x, more if len(x) else np.empty(x.shape, more.dtype)))
    centred = x - np.mean(x, 1, np.result_type(x, np.float64), keepdims=True)
    freedom = max(x.shape[1] - ((0 if bias else 1) if ddof is None else int(ddof)), 0)
    covariance = (centred @ centred.T.conjugate()) * (1 / np.float64(freedom))
    return covariance[0, 0, ...] if len(covariance) == 1 else covariance


complex_cov = numpy_cov
ndarray_searchsorted = complex_searchsorted = numpy_searchsorted


def numpy_sinc(x):
    y = np.pi * np.where(x == 0, np.finfo(np.result_type(x, 1.0)).eps / np.pi, x)
    return through_zero(np.sin(y) / y, x)


def through_zero(sinc, x):
    """Its case for zero has the right first derivative, but no second."""
    if derivative_order() < 2:
        return sinc
    square = np.pi * np.pi * x * x
    return np.where(x == 0, 1 - square / 6 * (1 - square / 20), sinc)[()]
