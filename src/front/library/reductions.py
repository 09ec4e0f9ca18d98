"""Sums, extremes and other functions that fold axes away."""

import math

import numpy as np

from .creation import new_array, otherwise
from .intrinsics import (
    as_term,
    cast,
    fold,
    has_slow_float64,
    in_any_order,
    is_constant,
    is_fast,
    is_reproducible,
    larger,
    lazy_in,
    numpy_minor,
    only,
    permute,
    plain_order,
    refuse,
    smaller,
    stored_as,
    ufunc_order,
    usual_axes,
)
from .orders import along_memory, as_one_ufunc, without_axes
from .shapes import axes_of, axis_of, flat, flat_position


def add_up(shape, zero, step):
    """A fold that adds. Where floats may not be reordered, a fixed tree keeps the error small."""
    if not (shape and is_reproducible() and zero.dtype.kind == "f"):
        return fold(shape, zero, step)

    def run(outer, first, count, span):
        """Sums a run of one axis, in blocks of `span`."""
        if span == 1 and len(outer) + 1 == len(shape):
            return fold((count,), zero, lambda total, k: step(total, *outer, first + k))
        if span == 1:
            return fold((count,), zero, lambda total, k: total + axis((*outer, first + k)))
        if is_constant(count) and count <= span:
            return run(outer, first, count, span // 256)

        def add_block(total, k):
            return total + run(outer, first + k * span, min(count - k * span, span), span // 256)

        return fold(((count + span - 1) // span,), zero, add_block)

    def axis(outer):
        return run(outer, 0, shape[len(outer)], 256**2 if len(outer) + 1 == len(shape) else 256)

    return axis(())


def reduce(a, axis, keepdims, start, step, finish, folding=fold, visits="any"):
    """Folds `step(state, element, place)` over the axes; `place` counts the elements in order.

    That is "rows" for row-major order, "memory" for that of NumPy's ufuncs, or "any".
    """
    axes = axes_of(axis, a.ndim)
    kept = tuple(k for k in range(a.ndim) if k not in axes)
    order = plain_order(a.ndim) if visits == "rows" else ufunc_order(a.shape, a)
    is_free = visits == "any" and not is_reproducible()
    visited = tuple(k for k in (usual_axes(order) if is_free else range(a.ndim)) if k in axes)
    moved = permute(a, kept + visited)
    if visits == "memory" and len(axes) > 1:
        moved = along_memory(moved, permute(order, kept + visited), len(kept))
    inner = moved.shape[len(kept) :]

    def element(*outer):
        def advance(state, *at):
            return step(state, moved[outer + at], flat_position(at, inner))

        return finish(folding(inner, start, advance))

    result = lazy_in(without_axes(order, axes), moved.shape[: len(kept)], element, moved)
    if keepdims and a.ndim > 0:
        return result[tuple(None if k in axes else slice(None) for k in range(a.ndim))]
    return result if kept else only(result)


def deliver(result, out):
    if out is None:
        return result
    if out.shape != result.shape:
        raise ValueError(f"`out` has the shape {out.shape}, and the result {result.shape}")
    out[...] = result
    return out


def count_along(a, axis):
    return math.prod(a.shape[k] for k in axes_of(axis, a.ndim))


def total_dtype(a, dtype, out=None):
    if dtype is None and out is not None:
        return np.result_type(a, out)
    kind = a.dtype.kind
    return np.dtype(
        otherwise(dtype, a.dtype if kind in "fc" else np.uint64 if kind == "u" else int)
    )


def is_half(dtype):
    return dtype.kind == "f" and dtype.itemsize == 2


def summing_dtype(dtype):
    return np.dtype(np.float32) if is_half(dtype) else dtype


def sum_in(a, axis, keepdims, dtype, finish):
    """float32 adds up in float64, which beats pairwise summation in whatever order it runs."""
    if dtype == np.float32 and is_fast() and has_slow_float64():
        return reduce(a, axis, keepdims, cast(0, dtype), lambda s, x, _: s + cast(x, dtype), finish)
    zero = cast(0, np.float64 if dtype.kind == "f" else dtype)
    folding = add_up if dtype == np.float64 else fold

    def step(total, x, _):
        return total + as_term(cast(x, dtype))

    return reduce(a, axis, keepdims, zero, step, finish, folding)


def only_where(where, a, filler):
    if where is None:
        return a
    if np.asarray(where).dtype != np.bool:
        refuse("`where` must be boolean", "compare it with 0", "TypeError")
    return np.where(np.broadcast_to(where, a.shape), a, cast(filler, a.dtype))


def numpy_sum(a, axis=None, dtype=None, out=None, keepdims=False, initial=None, where=None):
    a = only_where(where, np.asarray(a), 0)
    dtype = total_dtype(a, dtype, out)
    total = sum_in(a, axis, keepdims, dtype, dtype.type)
    return deliver(total if initial is None else total + stored_as(initial, dtype), out)


def numpy_prod(a, axis=None, dtype=None, out=None, keepdims=False, initial=None, where=None):
    """A product of floats may overflow in one order and not in another, so it has NumPy's."""
    a = only_where(where, np.asarray(a), 1)
    dtype = total_dtype(a, dtype, out)
    start, visits = (
        stored_as(otherwise(initial, 1), dtype),
        "memory" if dtype.kind == "f" else "any",
    )

    def step(product, x, _):
        return product * dtype.type(x)

    return deliver(reduce(a, axis, keepdims, start, step, dtype.type, fold, visits), out)


def mean_over(a, count, axis, dtype, keepdims):
    """The sum is rounded before it is divided, and so overflows where NumPy's does."""
    dtype = np.dtype(otherwise(dtype, a.dtype if a.dtype.kind == "f" else float))

    def divided(total):
        return cast(cast(cast(total, summing_dtype(dtype)), total.dtype) / float(count), dtype)

    return sum_in(a, axis, keepdims, dtype, divided)


def divided_in_place(total, count):
    quotient = cast(total / count, total.dtype)
    return as_one_ufunc(quotient, total)


def numpy_mean(a, axis=None, dtype=None, out=None, keepdims=False, *, where=None):
    a = np.asarray(a)
    if dtype is None and out is not None and a.dtype.kind == "f":
        dtype = np.result_type(a, out)
    if where is not None:
        total = mean_over(only_where(where, a, 0), 1, axis, dtype, keepdims)
        count = np.sum(np.broadcast_to(where, a.shape), axis, keepdims=keepdims)
        return deliver(divided_in_place(total, count), out)
    return deliver(mean_over(a, count_along(a, axis), axis, dtype, keepdims), out)


def numpy_var(a, axis=None, dtype=None, out=None, ddof=0, keepdims=False):
    a = np.asarray(a)
    squares = np.asarray(np.square(a - np.mean(a, axis, dtype, keepdims=axis is not None)))
    freedom = max(count_along(a, axis) - ddof, 0)
    return deliver(mean_over(squares, freedom, axis, dtype, keepdims), out)


def numpy_std(a, axis=None, dtype=None, out=None, ddof=0, keepdims=False):
    return deliver(np.sqrt(np.var(a, axis, dtype, None, ddof, keepdims)), out)


def numpy_average(a, axis=None, weights=None):
    if weights is None:
        return np.mean(a, axis)
    a, weights = np.asarray(a), np.asarray(weights)
    if weights.ndim == 1 and a.ndim > 1 and axis is not None:
        a, axis = np.moveaxis(a, axis, -1), -1
    if weights.shape != a.shape[a.ndim - weights.ndim :] or (weights.ndim != a.ndim and axis != -1):
        raise ValueError("the weights do not match the shape of the array")
    dtype = np.result_type(a, weights, *(() if a.dtype.kind in "fc" else (np.float64,)))
    total = np.sum(weights, axis, dtype)
    if np.any(total == 0):
        raise ZeroDivisionError("Weights sum to zero, can't be normalized")
    return np.sum(a.astype(dtype) * weights.astype(dtype), axis) / total


def worst(dtype, better):
    """The value that no element loses to."""
    if dtype.kind == "f":
        return dtype.type(better(-math.inf, math.inf) * -1)
    low, high = (0, 1) if dtype.kind == "b" else np.iinfo(dtype)[:2]
    return dtype.type(high if better(0, 1) == 0 else low)


def require_elements(a, axis):
    if count_along(a, axis) == 0:
        raise ValueError("zero-size array to a reduction operation which has no identity")


def extreme_along(a, axis, keepdims, better, initial, where):
    if initial is None and where is not None:
        refuse("a minimum or maximum with `where` needs `initial` too", "", "ValueError")
    start = worst(a.dtype, better) if initial is None else stored_as(initial, a.dtype)

    # With NaNs noted apart, both parts are plain reductions.
    def step(state, x, _):
        return better(state[0], x), state[1] | np.isnan(x)

    def finish(state):
        return a.dtype.type(math.nan) if a.dtype.kind == "f" and state[1] else state[0]

    result = reduce(
        only_where(where, a, start), axis, keepdims, (start, np.isnan(start)), step, finish
    )
    # This comes last, so that the loop which counts a mask can fuse with the one above.
    if initial is None:
        require_elements(a, axis)
    return result


def numpy_min(a, axis=None, out=None, keepdims=False, initial=None, where=None):
    return deliver(extreme_along(np.asarray(a), axis, keepdims, smaller, initial, where), out)


def numpy_max(a, axis=None, out=None, keepdims=False, initial=None, where=None):
    return deliver(extreme_along(np.asarray(a), axis, keepdims, larger, initial, where), out)


def numpy_ptp(a, axis=None, out=None, keepdims=False):
    return deliver(np.max(a, axis, None, keepdims) - np.min(a, axis, None, keepdims), out)


def place_of_extreme(a, axis, keepdims, better, beats):
    axis = None if axis is None else axis_of(axis, a.ndim)
    require_elements(a, axis)
    nowhere = np.int64(count_along(a, axis))

    def step(state, x, place):
        best, where, first_nan = state
        if beats(x, best):
            best, where = x, np.int64(place)
        return best, where, smaller(first_nan, np.int64(place) if np.isnan(x) else nowhere)

    def finish(state):
        return state[2] if a.dtype.kind == "f" and state[2] != nowhere else state[1]

    start = worst(a.dtype, better), np.int64(0), nowhere
    return reduce(a, axis, keepdims, start, step, finish, fold, "rows")


def numpy_argmin(a, axis=None, out=None, *, keepdims=False):
    return deliver(place_of_extreme(np.asarray(a), axis, keepdims, smaller, np.less), out)


def numpy_argmax(a, axis=None, out=None, *, keepdims=False):
    return deliver(place_of_extreme(np.asarray(a), axis, keepdims, larger, np.greater), out)


def truth_along(a, axis, keepdims, start, join):
    return reduce(np.asarray(a), axis, keepdims, start, lambda sofar, x, _: join(sofar, x), np.bool)


def numpy_any(a, axis=None, out=None, keepdims=False):
    return deliver(truth_along(a, axis, keepdims, np.False_, np.logical_or), out)


def numpy_all(a, axis=None, out=None, keepdims=False):
    return deliver(truth_along(a, axis, keepdims, np.True_, np.logical_and), out)


def numpy_count_nonzero(a, axis=None, *, keepdims=False):
    count = np.sum(np.not_equal(a, 0), axis, keepdims=keepdims)
    return int(count) if numpy_minor() < 3 and axis is None and not keepdims else count


def numpy_trace(a, offset=0, axis1=0, axis2=1):
    return np.diagonal(a, offset, axis1, axis2).sum(-1)


def scan_rows(source, target, combine):
    if source.ndim > 1:
        for i in range(len(source)):
            scan_rows(source[i], target[i], combine)
        return

    def run():
        target[0] = total = target.dtype.type(source[0])
        for i in range(1, len(source)):
            target[i] = total = combine(total, target.dtype.type(source[i]))

    in_any_order(run)


def scan(a, axis, dtype, combine):
    a, axis = (flat(a), 0) if axis is None else (a, axis)
    result = new_array(a.shape, dtype, ufunc_order(a.shape, a), False)
    source = np.moveaxis(a, axis, -1)
    if source.shape[-1] > 0:
        scan_rows(source, np.moveaxis(result, axis, -1), combine)
    return result


def numpy_cumsum(a, axis=None, dtype=None, out=None):
    a = np.asarray(a)
    return deliver(scan(a, axis, total_dtype(a, dtype, out), np.add), out)


def numpy_cumprod(a, axis=None, dtype=None, out=None):
    a = np.asarray(a)
    return deliver(scan(a, axis, total_dtype(a, dtype, out), np.multiply), out)


numpy_amin = np.min
numpy_amax = np.max
ndarray_min = numpy_min
ndarray_max = numpy_max
ndarray_sum = numpy_sum
ndarray_prod = numpy_prod
ndarray_mean = numpy_mean
ndarray_var = numpy_var
ndarray_std = numpy_std
ndarray_argmin = numpy_argmin
ndarray_argmax = numpy_argmax
ndarray_any = numpy_any
ndarray_all = numpy_all
ndarray_trace = numpy_trace
ndarray_cumsum = numpy_cumsum
ndarray_cumprod = numpy_cumprod
