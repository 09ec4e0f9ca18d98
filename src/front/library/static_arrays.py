"""NumPy's functions where a function has static types: see static_builtins.py."""

import numpy as np

from .creation import new_array
from .intrinsics import (
    checked_item,
    fold,
    indices,
    is_complex,
    mapped,
    new_record,
    pair,
    sample_of_result,
    samples_of,
    sized,
    static_cast,
    ufunc_order,
    usual_axes,
)
from .lists import gathered, list_as_array
from .shapes import broadcast_subscripts
from .static_builtins import as_declared, is_number


def with_parts_of(x, dtype):
    if is_complex(x):
        return pair(with_parts_of(x.real, dtype), with_parts_of(x.imag, dtype))
    if not isinstance(x, np.ndarray):
        return sized(static_cast(x, dtype))
    return x if x.dtype == dtype else x.astype(dtype)


def update_in_turn(ufunc, target, operand):
    other = np.broadcast_to(operand, target.shape)

    def step(_, *at):
        target[at] = static_cast(ufunc(target[at], other[at]), target.dtype)
        return ()

    fold(target.shape, (), step)


def typed_list_as_array(given):
    """Its dtype and rank are those of its items, even if it has none."""
    items = given if isinstance(given, list) else gathered(given)
    samples = samples_of(items)
    if not samples or False in tuple(is_number(x) or is_complex(x) for x in samples):
        if len(samples) != 1 or not isinstance(samples[0], tuple):
            return list_as_array(items)
        rows = np.empty((len(items), len(samples[0])), np.array(samples[0]).dtype)
        for k in range(len(items)):
            rows[k] = items[k]
        return rows
    array = np.empty(len(items), np.result_type(*tuple(np.asarray(x) for x in samples)))
    for k in range(len(items)):
        array[k] = as_declared(items[k], array.dtype)
    return array


def elementwise(function, *operands):
    """A new array of the function of operands that broadcast together. It may do anything."""
    shape = np.broadcast_shapes(*tuple(np.shape(x) for x in operands))
    like = sample_of_result(function, *tuple(np.asarray(x).dtype for x in operands))
    result = new_array(shape, np.asarray(like).dtype, ufunc_order(shape, *operands), False)

    def element(x, at):
        return x[broadcast_subscripts(at, x.shape, shape)] if isinstance(x, np.ndarray) else x

    def step(_, *at):
        result[at] = function(*tuple(element(x, at) for x in operands))
        return ()

    fold(shape, (), step)
    return result


class Window:
    """An array whose subscripts count from one of its elements."""

    def __getitem__(self, key):
        parts = key if isinstance(key, tuple) else (key,)
        return checked_item(
            self.array, tuple(moved_by(parts[k], self.at[k]) for k in range(len(parts)))
        )


def moved_by(part, offset):
    if isinstance(part, slice):
        return slice(part.start + offset, part.stop + offset)
    return static_cast(part, np.int64) + offset


def window_on(array, at):
    return new_record("Window", ("array", "at"), array, at)


def in_double(a):
    a = np.asarray(a)
    return a if is_complex(a) or a.dtype == np.float64 else a.astype(np.float64)


def static_numpy_var(a, *rest, **named):
    return np.var(in_double(a), *rest, **named)


def static_numpy_std(a, *rest, **named):
    return np.std(in_double(a), *rest, **named)


def static_numpy_median(a):
    return np.float64(np.median(a))


def static_numpy_nanmedian(a):
    return np.float64(np.nanmedian(a))


def static_numpy_nanmean(a):
    return np.nanmean(in_double(a))


def static_numpy_nanvar(a, **named):
    return np.nanvar(in_double(a), **named)


def static_numpy_nanstd(a, **named):
    return np.nanstd(in_double(a), **named)


def static_numpy_quantile(a, q):
    return np.quantile(in_double(a), q)


def static_numpy_percentile(a, q):
    return np.percentile(in_double(a), q)


def static_numpy_nanquantile(a, q):
    return np.nanquantile(in_double(a), q)


def static_numpy_nanpercentile(a, q):
    return np.nanpercentile(in_double(a), q)


def static_numpy_clip(a, a_min=None, a_max=None, out=None):
    clipped = np.clip(a, a_min, a_max)
    if out is None:
        return clipped.astype(a.dtype) if isinstance(a, np.ndarray) else clipped
    out[...] = clipped
    return out


def static_numpy_linspace(start, stop, num=50):
    if is_complex(start) or is_complex(stop):
        real, imag = np.linspace(start.real, stop.real, num), np.linspace(start.imag, stop.imag, num)
        return real + 1j * imag
    return np.linspace(np.float64(start), np.float64(stop), num)


def static_numpy_partition(a, kth):
    return np.partition(a, kth) if np.ndim(kth) == 0 else np.sort(a)


def static_numpy_argpartition(a, kth):
    return np.argpartition(a, kth) if np.ndim(kth) == 0 else np.argsort(a)


def views_in_turn(operands):
    """np.nditer: views without axes, in the order of memory."""
    if isinstance(operands, np.ndarray):
        moved = np.transpose(operands, usual_axes(operands.real))
        return mapped(indices(*moved.shape), lambda at: moved[(*at, ...)])
    shape = np.broadcast_shapes(*tuple(np.shape(x) for x in operands))
    arrays = tuple(np.asarray(x) for x in operands)
    return mapped(
        indices(*shape),
        lambda at: tuple(a[(*broadcast_subscripts(at, a.shape, shape), ...)] for a in arrays),
    )


def property_nbytes(a):
    return a.size * a.itemsize


def static_ndarray_fill(a, value):
    a[...] = as_declared(value, a.dtype)


static_ndarray_var = static_numpy_var
static_ndarray_std = static_numpy_std
static_ndarray_clip = static_numpy_clip
