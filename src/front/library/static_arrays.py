"""What functions with static types need of arrays and lists, beyond NumPy's functions."""

import numpy as np

from .creation import new_array
from .intrinsics import (
    checked_item,
    fold,
    indices,
    is_complex,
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


def slice_step(key):
    return 1 if key.step is None else static_cast(key.step, np.int64)


def slice_start(key):
    """A slice has numbers in place of None."""
    if key.start is None:
        return 0 if slice_step(key) > 0 else 2**63 - 1
    return static_cast(key.start, np.int64)


def slice_stop(key):
    if key.stop is None:
        return 2**63 - 1 if slice_step(key) > 0 else -(2**63)
    return static_cast(key.stop, np.int64)


def slice_indices(key, length):
    step = slice_step(key)
    if length < 0 or step == 0:
        raise ValueError("a length is negative, or a slice's step is zero")
    low, high = (0, int(length)) if step > 0 else (-1, int(length) - 1)

    def clamped(bound):
        return min(max(bound + int(length) if bound < 0 else bound, low), high)

    return clamped(slice_start(key)), clamped(slice_stop(key)), step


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


def views_in_turn(operands):
    """np.nditer: views without axes, in the order of memory."""
    if not isinstance(operands, (np.ndarray, tuple)):
        return (np.asarray(operands),)
    if isinstance(operands, np.ndarray):
        moved = np.transpose(operands, usual_axes(operands.real))
        return mapped(indices(*moved.shape), lambda at: moved[(*at, ...)])
    shape = np.broadcast_shapes(*tuple(np.shape(x) for x in operands))
    arrays = tuple(np.asarray(x) for x in operands)
    return mapped(
        indices(*shape),
        lambda at: tuple(a[(*broadcast_subscripts(at, a.shape, shape), ...)] for a in arrays),
    )
