"""Copies of arrays with their elements in other places."""

import numpy as np

from .creation import collect, new_array, shape_of
from .intrinsics import (
    as_constant,
    case_by_case,
    copy_order,
    either_order,
    fold,
    has_fixed_length,
    index,
    is_constant,
    is_generator,
    lazy_in,
    numpy_minor,
    plain_order,
    refuse,
    stored_as,
    usual_axes,
)
from .lists import gathered
from .orders import (
    any_part,
    fortran_or_c,
    in_c_order,
    is_surely_c,
    kept_order,
    relaid,
    without_axes,
)
from .products import place_in
from .shapes import axis_of, flat, integers, on_axis, replaced, with_rank, zip_tuples


def arrays_of(arrays):
    arrays = tuple(np.asarray(a) for a in tuple(arrays))
    if not arrays:
        raise ValueError("need at least one array to join")
    return arrays


def numpy_concatenate(arrays, /, axis=0):
    arrays = arrays_of(arrays)
    if axis is None:
        return np.concatenate(tuple(flat(a) for a in arrays))
    return concatenated(arrays, axis, None)


def concatenated(arrays, axis, order):
    """In the order of the arrays, unless one is given."""
    first = arrays[0]
    axis = axis_of(axis, first.ndim)
    for a in arrays[1:]:
        if a.ndim != first.ndim or replaced(a.shape, axis, 0) != replaced(first.shape, axis, 0):
            raise ValueError(f"cannot concatenate arrays of shapes {first.shape} and {a.shape}")
    shape = shape_of(replaced(first.shape, axis, sum(a.shape[axis] for a in arrays)))
    order = copy_order(shape, *arrays) if order is None else order
    joined = new_array(shape, np.result_type(*arrays), order, False)
    start = 0
    for a in arrays:
        place(joined, axis, start, a)
        start += a.shape[axis]
    return joined


def place(target, axis, start, part):
    """Copies `part` into a new array, from `start` on one axis."""

    if not is_surely_c(target):
        axes = usual_axes(any_part(target))
        target, part = np.transpose(target, axes), np.transpose(part, axes)
        axis = place_in(axes, axis)

    def copy(_, *at):
        target[replaced(at, axis, start + at[axis])] = part[at]
        return ()

    fold(part.shape, (), copy)


def stacked_in_c_order(arrays):
    return concatenated(tuple(a[None] for a in arrays), 0, plain_order(arrays[0].ndim + 1))


def stack_rows(rows, item_order, axis):
    """For a number of items that is known only at run time, which are the rows of a new array."""
    if len(rows) == 0:
        raise ValueError("need at least one array to stack")
    stack = np.moveaxis(rows, 0, axis)
    if item_order.ndim != rows.ndim - 1:
        return in_c_order(stack)
    order = np.expand_dims(item_order, axis)
    return relaid(stack, copy_order(order.shape, order))


def numpy_stack(arrays, axis=0):
    if not has_fixed_length(arrays):
        if is_generator(arrays):
            return case_by_case(stack_rows, *collect(arrays, None), axis)
        rows = np.array(arrays)
        return stack_rows(rows, without_axes(kept_order(rows), (0,)), axis)
    arrays = arrays_of(arrays)
    return np.concatenate(tuple(np.expand_dims(a, axis) for a in arrays), axis)


def numpy_vstack(tup):
    return np.concatenate(tuple(with_rank(a, 2) for a in arrays_of(tup)))


def numpy_hstack(tup):
    arrays = tuple(with_rank(a, 1) for a in arrays_of(tup))
    return np.concatenate(arrays, 0 if arrays[0].ndim == 1 else 1)


def numpy_column_stack(tup):
    return np.concatenate(tuple(a if a.ndim > 1 else with_rank(a, 2).T for a in arrays_of(tup)), 1)


def numpy_append(arr, values, axis=None):
    return np.concatenate((arr, values), axis)


def numpy_insert(arr, obj, values, axis=None):
    a, axis = (flat(arr), 0) if axis is None else (np.asarray(arr), axis)
    axis = axis_of(axis, a.ndim)
    if np.ndim(obj) > 0:
        return inserted_at_each(a, np.asarray(obj), values, axis)
    return inserted_at(
        a, index(obj), np.moveaxis(with_rank(np.array(values, a.dtype), a.ndim), 0, axis), axis
    )


def inserted_at_each(a, places, values, axis):
    if places.ndim > 1 or places.dtype.kind not in "iu":
        refuse("np.insert takes an integer, or a row of them", "", "ValueError")
    if len(places) == 1:
        return inserted_at(a, index(places[0]), with_rank(np.array(values, a.dtype), a.ndim), axis)
    n = a.shape[axis]
    if numpy_minor() >= 6 and len(places) > 0:
        require_place(places.min(), n, axis)
        require_place(places.max(), n, axis)
    targets = np.where(places < 0, places + n, places).astype(np.int64)
    targets[np.argsort(targets)] += np.arange(len(targets))
    is_old = np.ones(n + len(targets), bool)
    is_old[targets] = False
    result = new_array(replaced(a.shape, axis, len(is_old)), a.dtype, fortran_or_c(a), False)
    result[on_axis(axis, targets)] = values
    result[on_axis(axis, is_old)] = a
    return result


def require_place(at, n, axis):
    if not -n <= at <= n:
        raise IndexError(f"index {at} is out of bounds for axis {axis} with size {n}")


def inserted_at(a, at, values, axis):
    require_place(at, a.shape[axis], axis)
    new = np.broadcast_to(values, replaced(a.shape, axis, values.shape[axis]))
    parts = a[on_axis(axis, slice(at))], new, a[on_axis(axis, slice(at, None))]
    return concatenated(parts, axis, fortran_or_c(a))


def numpy_array_split(ary, indices_or_sections, axis=0):
    ary = np.asarray(ary)
    axis, cuts = axis_of(axis, ary.ndim), indices_or_sections
    if isinstance(cuts, (tuple, list)) and has_fixed_length(cuts):
        return [ary[on_axis(axis, slice(*ends))] for ends in zip_tuples((0, *cuts), (*cuts, None))]
    n = ary.shape[axis]
    if np.ndim(cuts) > 0:
        count = len(cuts) + 1

        def border(k):
            return 0 if k == 0 else n if k == count else index(np.asarray(cuts)[k - 1])
    else:
        count = index(cuts)
        if count < 1:
            raise ValueError("number sections must be larger than 0.")

        def border(k):
            return k * (n // count) + min(k, n % count)

    def part(k):
        return ary[on_axis(axis, slice(border(k), border(k + 1)))]

    if is_constant(count):
        return [part(k) for k in range(count)]
    return gathered(map(part, range(count)))


def numpy_split(ary, indices_or_sections, axis=0):
    cuts = indices_or_sections
    if (
        not isinstance(cuts, (tuple, list))
        and np.ndim(cuts) == 0
        and ary.shape[axis_of(axis, ary.ndim)] % index(cuts)
    ):
        raise ValueError("array split does not result in an equal division")
    return np.array_split(ary, cuts, axis)


def remapped(a, axis, length, source, order=None):
    """The array whose element i on an axis is that of `a` at source(i)."""
    shape = replaced(a.shape, axis, length)
    return lazy_in(order, shape, lambda *at: a[replaced(at, axis, source(at[axis]))], a)


def rolled(a, shift, axis):
    n, order = a.shape[axis], kept_order(a)
    if is_constant(shift) and shift == -1:
        return remapped(a, axis, n, lambda i: i + 1 if i + 1 < n else 0, order)
    back = shift if is_constant(shift) and shift == 1 else shift % max(n, 1)
    return remapped(a, axis, n, lambda i: i - back + n if i - back < 0 else i - back, order)


def numpy_roll(a, shift, axis=None):
    a = np.asarray(a)
    if axis is None:
        return np.roll(a, shift, 0) if a.ndim == 1 else np.roll(flat(a), shift).reshape(a.shape)
    shifts, axes = integers(shift), integers(axis)
    count = max(len(shifts), len(axes))
    for by, along in zip_tuples(shifts * (count // len(shifts)), axes * (count // len(axes))):
        a = rolled(a, by, axis_of(along, a.ndim))
    return a


def numpy_repeat(a, repeats, axis=None):
    a = flat(a) if axis is None else np.asarray(a)
    axis = axis_of(0 if axis is None else axis, a.ndim)
    if np.any(np.less(repeats, 0)) and a.shape[axis] > 0:
        raise ValueError("repeats may not contain negative values.")
    if np.ndim(repeats) == 0:
        times = index(repeats)
        if float(times) * a.shape[axis] > 2**48:
            raise MemoryError("an axis is too long")
        return remapped(a, axis, a.shape[axis] * times, lambda i: i // max(times, 1))
    counts = np.broadcast_to(repeats, a.shape[axis])
    if np.sum(counts, dtype=float) > 2**48:
        raise MemoryError("an axis is too long")
    sources, end = np.empty(np.sum(counts), np.int64), 0
    for i in range(len(counts)):
        for _ in range(counts[i]):
            sources[end] = i
            end += 1
    return np.take(a, sources, axis)


def numpy_tile(A, reps):
    a = with_rank(A, len(integers(reps)))
    times = (1,) * (a.ndim - len(integers(reps))) + integers(reps)
    if any(abs(float(k)) * n > 2**48 for k, n in zip_tuples(times, a.shape)):
        raise MemoryError("an axis is too long")
    shape = shape_of(tuple(k * n for k, n in zip_tuples(times, a.shape)))
    order = either_order(lambda: any(k != 1 for k in times), plain_order(a.ndim), kept_order(a))

    def element(*at):
        return a[tuple(i % max(n, 1) for i, n in zip_tuples(at, a.shape))]

    return lazy_in(order, shape, element, a)


def pairs_of(value, rank):
    """NumPy's ways to give something for both ends of each axis."""
    if not isinstance(value, (tuple, list)):
        return ((value, value),) * rank
    rows = tuple(value) if isinstance(value[0], (tuple, list)) else (value,)
    if len(rows) not in (1, rank) or any(len(row) > 2 for row in rows):
        raise ValueError("the pairs do not match the axes of the array")
    return tuple((row[0], row[-1]) for row in rows) * (rank if len(rows) == 1 else 1)


def padded(a, axis, before, after, mode, fills, order):
    n = a.shape[axis]
    if min(before, after) < 0 or max(before, after) > 2**46:
        raise ValueError("a pad width is negative, or too large")
    if mode != "constant" and n == 0 and before + after > 0:
        raise ValueError("can't extend an empty axis using modes other than 'constant'")
    low, high = stored_as(fills[0], a.dtype), stored_as(fills[1], a.dtype)

    def constant(*at):
        i = at[axis] - before
        return a[replaced(at, axis, i)] if 0 <= i < n else low if i < 0 else high

    def source(i):
        if mode == "edge":
            return min(max(i - before, 0), n - 1)
        period = max(n if mode == "wrap" else 2 * n - 2 * (mode == "reflect"), 1)
        phase = (i - before) % period
        return phase if phase < n else period - phase - (mode == "symmetric")

    if mode == "constant":
        return lazy_in(order, replaced(a.shape, axis, before + n + after), constant, a)
    return remapped(a, axis, before + n + after, source, order)


def numpy_pad(array, pad_width, mode="constant", *, constant_values=0):
    return pad_in(
        fortran_or_c(np.asarray(array)), np.asarray(array), pad_width, mode, constant_values
    )


def pad_in(order, a, pad_width, mode, constant_values):
    if mode not in ("constant", "edge", "wrap", "reflect", "symmetric"):
        refuse(
            "this mode of np.pad is not supported", "use constant, edge, wrap, reflect or symmetric"
        )
    widths, fills = pairs_of(pad_width, a.ndim), pairs_of(constant_values, a.ndim)
    for axis in tuple(range(a.ndim)):
        a = padded(
            a, axis, index(widths[axis][0]), index(widths[axis][1]), mode, fills[axis], order
        )
    return a


def numpy_diff(a, n=1, axis=-1, prepend=None, append=None):
    a, n = np.asarray(a), as_constant(n)
    if not is_constant(n) or n < 0:
        refuse("the order of np.diff must be a constant, and not negative", "", "ValueError")
    axis = axis_of(axis, a.ndim)
    if n > 0 and (prepend is not None or append is not None):
        edge = replaced(a.shape, axis, 1)
        parts = tuple(x for x in (prepend, a, append) if x is not None)
        a = np.concatenate([x if np.ndim(x) else np.full(edge, x) for x in parts], axis)
    for _ in tuple(range(n)):
        later, earlier = a[on_axis(axis, slice(1, None))], a[on_axis(axis, slice(-1))]
        a = later != earlier if a.dtype == np.bool else later - earlier
    return a


complex_insert = numpy_insert
complex_array_split = numpy_array_split
complex_concatenate = numpy_concatenate
complex_stack = numpy_stack
ndarray_repeat = numpy_repeat
