"""Functions that make arrays."""

import math

import numpy as np

from .complex_numbers import converted_in, part_dtype
from .intrinsics import (
    allocate,
    case_by_case,
    cast,
    index,
    is_complex,
    is_generator,
    lazy,
    lazy_in,
    literal_array,
    order_around,
    pair,
    plain_order,
    refuse,
    stored_as,
)
from .iteration import fold_items
from .orders import (
    kept_order,
    named_order,
    order_letter,
    order_like,
    relaid,
    resized_order,
    satisfies,
)
from .rearranging import stacked_in_c_order
from .shapes import broadcast_subscripts, flat_position, integers, unwrapped


def shape_of(shape):
    extents = integers(shape)
    for n in extents:
        if n < 0:
            raise ValueError("negative dimensions are not allowed")
        if n >= 2**60:
            raise ValueError("array is too big")
        if n > 2**48:
            raise MemoryError("an axis is too long")
    return extents


def otherwise(value, default):
    return default if value is None else value


def new_array(shape, dtype, order, zeroed):
    if not is_complex(dtype):
        return allocate(shape, dtype, zeroed, order)
    both = allocate((*shape, 2), part_dtype(dtype), zeroed, order_around(order, plain_order(1)))
    return pair(both[..., 0], both[..., 1])


def filled(shape, dtype, order, value):
    if is_complex(dtype) or is_complex(value):
        result = new_array(shape, dtype, order, False)
        result[...] = value
        return result
    if isinstance(value, (np.ndarray, tuple, list)):
        value = np.asarray(value)
        value = np.squeeze(value, tuple(range(value.ndim - len(shape))))
        return cast(np.broadcast_to(value, shape), dtype, order)
    element = cast(np.float64(value) if isinstance(value, float) else value, dtype)
    return lazy_in(order, shape, lambda *_: element)


def described(shape, dtype, order):
    shape = shape_of(shape)
    return shape, otherwise(dtype, float), named_order(order, len(shape))


def numpy_empty(shape, dtype=None, order="C"):
    return new_array(*described(shape, dtype, order), False)


def numpy_ndarray(shape, dtype=None, *, order=None):
    return np.empty(shape, dtype, order)


def numpy_zeros(shape, dtype=None, order="C"):
    return new_array(*described(shape, dtype, order), True)


def numpy_full(shape, fill_value, dtype=None, order="C"):
    value = np.asarray(fill_value) if is_nested(fill_value) else fill_value
    return filled(*described(shape, otherwise(dtype, np.result_type(value)), order), value)


def numpy_ones(shape, dtype=None, order="C"):
    return filled(*described(shape, dtype, order), 1)


def like(a, dtype, order, shape):
    a = np.asarray(a)
    if shape is None:
        return a.shape, otherwise(dtype, a.dtype), order_like(a, order)
    shape = shape_of(shape)
    return shape, otherwise(dtype, a.dtype), resized_order(a, order, len(shape))


def numpy_empty_like(prototype, dtype=None, order="K", *, shape=None):
    return new_array(*like(prototype, dtype, order, shape), False)


def numpy_zeros_like(a, dtype=None, order="K", *, shape=None):
    return new_array(*like(a, dtype, order, shape), True)


def numpy_ones_like(a, dtype=None, order="K", *, shape=None):
    return filled(*like(a, dtype, order, shape), 1)


def numpy_full_like(a, fill_value, dtype=None, order="K", *, shape=None):
    return filled(*like(a, dtype, order, shape), fill_value)


def is_nested(value):
    return isinstance(value, (tuple, list))


def leaves(value):
    if not any(is_nested(item) for item in tuple(value)[:1]):
        return tuple(value)
    return tuple(leaf for item in value for leaf in leaves(item))


def nested_shape(value):
    if not is_nested(value):
        return ()
    inner = nested_shape(value[0]) if value else ()
    if False in tuple(nested_shape(item) == inner for item in value if is_nested(item) or inner):
        raise ValueError("setting an array element with a sequence of another shape")
    return (len(value), *inner)


def collect(items, dtype):
    """The items of a comprehension, in an array that doubles whenever it is full.

    It also gives the order of the last item, if that has several axes.
    """

    def add(state, given):
        return case_by_case(lambda item: add_row(*state[:2], item), np.asarray(given, dtype))

    def add_row(rows, count, item):
        rows = np.empty((0, *item.shape), item.dtype) if rows is None else rows
        order = kept_order(item) if item.ndim > 1 else plain_order(0)
        return *case_by_case(with_row, rows, count, item), order

    rows, count, order = fold_items(items, (None, 0, plain_order(0)), add)
    return np.empty(0, dtype) if rows is None else rows[:count], order


def with_row(rows, count, item):
    if rows.shape[1:] != item.shape:
        raise ValueError("setting an array element with a sequence of another shape")
    if count == len(rows) or np.result_type(rows, item) != rows.dtype:
        larger = np.empty((2 * count + 8, *item.shape), np.result_type(rows, item))
        larger[:count] = rows[:count]
        rows = larger
    rows[count] = item
    return rows, count + 1


def numpy_array(object, dtype=None, *, copy=True, order="K"):
    if isinstance(object, np.ndarray) and (copy is None or not copy):
        dtype = otherwise(dtype, object.dtype)
        if object.dtype == np.dtype(dtype) and (order in ("A", "a") or satisfies(object, order)):
            return object
    if copy is not None and not copy:
        raise ValueError("Unable to avoid copy while creating an array as requested.")
    if isinstance(object, np.ndarray):
        return object.astype(otherwise(dtype, object.dtype), order)
    made = array_of_items(object, dtype)
    is_fortran = order_letter(order, "K", "CFAK") == "F"
    return relaid(made, plain_order(made.ndim).T) if is_fortran else made


def holds_complex(value):
    return any(holds_complex(item) for item in value) if is_nested(value) else is_complex(value)


def array_of_items(object, dtype):
    if is_generator(object):
        return collect(object, dtype)[0]
    if is_complex(dtype) or holds_complex(object):
        if not is_nested(object):
            return np.full((), object).astype(otherwise(dtype, np.result_type(object)))
        rows = stacked_in_c_order(tuple(np.array(item) for item in object))
        return rows.astype(otherwise(dtype, rows.dtype))
    if isinstance(object, range):
        return np.arange(object.start, object.stop, object.step, dtype)
    if not is_nested(object):
        return np.full((), object, dtype)
    items = leaves(object)
    if any(isinstance(item, np.ndarray) for item in items[:1]):
        return stacked_in_c_order(tuple(np.asarray(item, dtype) for item in object))
    found = np.result_type(*(np.result_type(item) for item in items)) if items else float
    dtype, shape = otherwise(dtype, found), nested_shape(object)
    # A few numbers stay in registers.
    is_short = 0 < len(items) <= 4
    flat = tuple(stored_as(x, dtype) for x in items) if is_short else literal_array(items, dtype)
    return lazy(shape, lambda *at: flat[flat_position(at, shape)], flat)


def numpy_asarray(a, dtype=None, order=None):
    if isinstance(a, np.ndarray) and dtype is None and order is None:
        return a
    return np.array(a, dtype, copy=None, order=order)


def numpy_ascontiguousarray(a, dtype=None):
    a = np.atleast_1d(np.asarray(a, dtype))
    return np.ravel(a).reshape(a.shape)


def numpy_asfortranarray(a, dtype=None):
    return np.ascontiguousarray(np.asarray(a).T, dtype).T


def numpy_copy(a, order="K"):
    return np.array(a, order=order)


def numpy_astype(x, dtype, /, *, copy=True):
    return x.astype(dtype, copy=copy)


def ndarray_astype(a, dtype, order="K", *, copy=True):
    if not isinstance(a, np.ndarray):
        return converted_in(a, dtype, None)
    if not copy and a.dtype == np.dtype(dtype) and satisfies(a, order):
        return a
    return converted_in(a, dtype, order_like(a, order))


def ndarray_copy(a, order="C"):
    if order == "C" and isinstance(a, np.ndarray):
        return converted_in(a, a.dtype, plain_order(a.ndim))
    return a.astype(a.dtype, otherwise(order, "C"))


def ndarray_fill(a, value):
    a[...] = stored_as(value, a.dtype)


def numpy_arange(start, stop=None, step=1, dtype=None):
    if stop is None:
        start, stop = 0, start
    natural = np.result_type(np.int64, *(np.result_type(x) for x in (start, stop, step)))
    dtype = otherwise(dtype, natural)
    if step == 0:
        raise ZeroDivisionError("division by zero")
    if natural.kind == "f":
        count = max(math.ceil((stop - start) / step), 0)
    else:
        count = len(range(start, stop, step))
    first, second = stored_as(start, dtype), cast(np.add(start, step), dtype)
    # NumPy steps by the distance between the first two elements, as they were rounded.
    return lazy(shape_of(count), lambda i: first + cast(np.int64(i), dtype) * (second - first))


def numpy_linspace(start, stop, num=50, endpoint=True, retstep=False, dtype=None):
    start, stop = unwrapped(start), unwrapped(stop)
    if isinstance(start, np.ndarray) or isinstance(stop, np.ndarray):
        refuse("np.linspace takes numbers for its ends", "scale np.linspace(0, 1, num)")
    (count,), real = shape_of(num), np.result_type(start, stop, 1.0)
    low, high = cast(start, real), cast(stop, real)
    steps = count - 1 if endpoint else count
    step = (high - low) / max(steps, 1)
    points = lazy((count,), lambda i: high if endpoint and 0 < i == steps else i * step + low)
    if dtype is not None:
        points = (np.floor(points) if np.dtype(dtype).kind in "iu" else points).astype(dtype)
    return (points, step if steps > 0 else math.nan) if retstep else points


def numpy_eye(N, M=None, k=0, dtype=float):
    return lazy(
        shape_of((N, otherwise(M, N))),
        lambda i, j: cast(j - i == index(k), otherwise(dtype, float)),
    )


def numpy_identity(n, dtype=float):
    return np.eye(n, dtype=dtype)


def numpy_tri(N, M=None, k=0, dtype=float):
    return lazy(shape_of((N, otherwise(M, N))), lambda i, j: cast(j - i <= index(k), dtype))


def numpy_tril(m, k=0):
    m = np.asarray(m)
    return np.where(np.tri(*m.shape[-2:], k=k, dtype=bool), m, m.dtype.type(0))


def numpy_triu(m, k=0):
    m = np.asarray(m)
    return np.where(np.tri(*m.shape[-2:], k=k - 1, dtype=bool), m.dtype.type(0), m)


def numpy_diag(v, k=0):
    v, k = np.asarray(v), index(k)
    if v.ndim == 2:
        return np.diagonal(v, k)
    if v.ndim != 1:
        raise ValueError("Input must be 1- or 2-d.")
    square = np.zeros((len(v) + abs(k), len(v) + abs(k)), v.dtype)
    for i in range(len(v)):
        square[i + max(-k, 0), i + max(k, 0)] = v[i]
    return square


def along_axis(vector, axis, rank):
    return vector[tuple(slice(None) if k == axis else None for k in range(rank))]


def spread(a, shape):
    """A lazy copy of an array, broadcast to a shape that it fits."""
    return lazy(shape, lambda *at: a[broadcast_subscripts(at, a.shape, shape)], a)


def numpy_meshgrid(*xi, sparse=False, indexing="xy"):
    if indexing not in ("xy", "ij"):
        raise ValueError("Valid values for `indexing` are 'xy' and 'ij'.")
    rank, vectors = len(xi), tuple(np.reshape(x, -1) for x in xi)
    axes = tuple(1 - k if indexing == "xy" and rank > 1 and k < 2 else k for k in range(rank))
    shape = tuple(len(vectors[axis]) for axis in axes)
    grids = tuple(along_axis(vectors[k], axes[k], rank) for k in range(rank))
    return tuple(grid.copy() if sparse else spread(grid, shape) for grid in grids)


def grid_vectors(slices):
    bounds = tuple((otherwise(s.start, 0), s.stop, otherwise(s.step, 1)) for s in slices)
    dtype = np.result_type(0, *(abs(bound) for triple in bounds for bound in triple))
    return tuple(grid_vector(*triple, dtype) for triple in bounds)


def grid_vector(start, stop, step, dtype):
    """An imaginary step, as in 0:1:50j, counts the points, and the last is `stop`."""
    if not is_complex(step):
        return np.arange(*shape_of(math.ceil((stop - start) / step)), dtype=dtype) * step + start
    count = int(abs(step))
    return np.arange(count, dtype=dtype) * ((stop - start) / max(count - 1, 1)) + start


def numpy_mgrid_getitem(key):
    if isinstance(key, slice) and is_complex(key.step):
        return grid_vectors((key,))[0]
    if isinstance(key, slice):
        return np.arange(otherwise(key.start, 0), key.stop, otherwise(key.step, 1))
    return np.stack(np.meshgrid(*grid_vectors(key), indexing="ij"))


def numpy_ogrid_getitem(key):
    if isinstance(key, slice):
        return np.mgrid[key]
    return np.meshgrid(*grid_vectors(key), sparse=True, indexing="ij")


def numpy_indices(dimensions, dtype=int):
    vectors = tuple(np.arange(n, dtype=dtype) for n in shape_of(dimensions))
    return np.stack(np.meshgrid(*vectors, indexing="ij"))


def numpy_mgrid():
    refuse("np.mgrid is indexed, not called", "write np.mgrid[0:n, 0:m]", "TypeError")


def numpy_ogrid():
    refuse("np.ogrid is indexed, not called", "write np.ogrid[0:n, 0:m]", "TypeError")


complex_array = numpy_array
complex_asarray = numpy_asarray
complex_ascontiguousarray = numpy_ascontiguousarray
complex_asfortranarray = numpy_asfortranarray
complex_astype = numpy_astype
complex_copy = numpy_copy
complex_empty = numpy_empty
complex_empty_like = numpy_empty_like
complex_full = numpy_full
complex_full_like = numpy_full_like
complex_method_astype = ndarray_astype
complex_method_copy = ndarray_copy
complex_ones = numpy_ones
complex_ones_like = numpy_ones_like
complex_zeros = numpy_zeros
complex_zeros_like = numpy_zeros_like
