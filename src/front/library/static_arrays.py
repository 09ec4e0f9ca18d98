"""NumPy's functions where a function has static types: see static_builtins.py."""

import numpy as np

from .creation import new_array
from .intrinsics import (
    checked_item,
    fold,
    indices,
    is_complex,
    is_constant,
    item_at,
    mapped,
    new_record,
    pair,
    position,
    sample_of_result,
    samples_of,
    sized,
    static_cast,
    ufunc_order,
    usual_axes,
)
from .iteration import property_flat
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


def as_item_of(items, value):
    """Only `append` and its like can widen the type of a list of numbers."""
    samples = samples_of(items)
    if not samples or False in tuple(is_number(x) for x in (*samples, value)):
        return value
    return static_cast(value, np.result_type(*tuple(sized(x) for x in samples)))


class Flat:
    """What `a.flat` gives."""

    def __len__(self):
        return self.array.size

    def __sequence__(self):
        return property_flat(self.array)

    def __getitem__(self, place):
        return self.array[flat_subscripts(self.array, place)]

    def __setitem__(self, place, value):
        self.array[flat_subscripts(self.array, place)] = as_declared(value, self.array.dtype)


def flat_subscripts(a, place):
    return item_at(indices(*a.shape), position(place, a.size, 0))


def flat_of(a):
    return new_record("Flat", ("array",), a)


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


def by_axis(function, axis, rank, first=0):
    """The function of an axis that may be known only at run time."""
    if axis is None or isinstance(axis, tuple) or is_constant(axis):
        return function(axis)
    if first == 0 and not -rank <= axis < rank:
        raise ValueError("axis is out of bounds")
    if first == rank - 1 or axis % rank == first:
        return function(first)
    return by_axis(function, axis, rank, first + 1)


def static_numpy_sum(a, axis=None, dtype=None):
    if is_complex(dtype) or (dtype is not None and is_complex(a)):
        return static_numpy_sum(a.astype(dtype), axis)
    if dtype is None:
        return by_axis(lambda k: np.sum(a, k), axis, np.ndim(a))
    return by_axis(lambda k: np.sum(a, k, dtype), axis, np.ndim(a))


def static_numpy_cumsum(a, axis=None, **named):
    return by_axis(lambda k: np.cumsum(a, k, **named), axis, np.ndim(a))


def static_numpy_argmin(a, axis=None):
    return by_axis(lambda k: np.argmin(a, k), axis, np.ndim(a))


def static_numpy_argmax(a, axis=None):
    return by_axis(lambda k: np.argmax(a, k), axis, np.ndim(a))


def static_numpy_count_nonzero(a, axis=None):
    return by_axis(lambda k: np.count_nonzero(a, k), axis, np.ndim(a))


def static_numpy_take(a, indices, axis=None):
    return by_axis(lambda k: np.take(a, indices, k), axis, np.ndim(a))


def static_numpy_take_along_axis(arr, indices, axis):
    return by_axis(lambda k: np.take_along_axis(arr, indices, k), axis, arr.ndim)


def static_numpy_expand_dims(a, axis):
    return by_axis(lambda k: np.expand_dims(a, k), axis, np.ndim(a) + 1)


def static_numpy_append(arr, values, axis=None):
    return by_axis(lambda k: np.append(arr, values, k), axis, np.ndim(arr))


def static_numpy_concatenate(arrays, axis=0):
    if is_constant(axis):
        return np.concatenate(arrays, axis)
    return by_axis(lambda k: np.concatenate(arrays, k), axis, np.ndim(arrays[0]))


def static_numpy_stack(arrays, axis=0):
    if is_constant(axis):
        return np.stack(arrays, axis)
    return by_axis(lambda k: np.stack(arrays, k), axis, np.ndim(arrays[0]) + 1)


def static_numpy_arange(start, stop=None, step=None, dtype=None):
    return np.arange(start, stop, 1 if step is None else step, dtype)


def static_numpy_where(condition, *choices):
    return np.where(condition != 0 if is_complex(condition) else condition, *choices)


def static_numpy_round(a, decimals=0, out=None):
    if out is None:
        return np.round(a, decimals)
    out[...] = np.round(a, decimals)
    return out


def static_ndarray_item(a):
    return a.reshape(1)[0] if isinstance(a, np.ndarray) else a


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
    return np.quantile(in_double(a), in_double(q))


def static_numpy_percentile(a, q):
    return np.percentile(in_double(a), in_double(q))


def static_numpy_nanquantile(a, q):
    return np.nanquantile(in_double(a), in_double(q))


def static_numpy_nanpercentile(a, q):
    return np.nanpercentile(in_double(a), in_double(q))


def static_numpy_clip(a, a_min=None, a_max=None, out=None):
    clipped = np.clip(a, a_min, a_max)
    if out is None:
        return clipped.astype(a.dtype) if isinstance(a, np.ndarray) else clipped
    out[...] = clipped
    return out


def static_numpy_linspace(start, stop, num=50):
    if is_complex(start) or is_complex(stop):
        real, imag = (
            np.linspace(start.real, stop.real, num),
            np.linspace(start.imag, stop.imag, num),
        )
        return real + 1j * imag
    return np.linspace(np.float64(start), np.float64(stop), num)


def static_numpy_linalg_lstsq(a, b, rcond=-1.0):
    return np.linalg.lstsq(a, b, rcond)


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
static_ndarray_sum = static_numpy_sum
static_ndarray_cumsum = static_numpy_cumsum
static_ndarray_argmin = static_numpy_argmin
static_ndarray_argmax = static_numpy_argmax
static_ndarray_take = static_numpy_take
static_numpy_around = static_numpy_round
