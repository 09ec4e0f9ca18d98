"""Functions that make arrays. A new array is in C order, unless the caller says otherwise."""

import math

import numpy as np

from .intrinsics import (
    allocate,
    cast,
    index,
    is_complex,
    is_generator,
    lazy,
    literal_array,
    refuse,
    stored_as,
)
from .iteration import fold_items
from .shapes import broadcast_subscripts, flat_position, integers, require_c_order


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


def in_order(shape, dtype, order, zeroed):
    if order == "F":
        return in_order(shape_of(shape)[::-1], dtype, "C", zeroed).T
    require_c_order(order)
    return allocate(shape_of(shape), otherwise(dtype, float), zeroed)


def numpy_empty(shape, dtype=None, order="C"):
    return in_order(shape, dtype, order, False)


def numpy_ndarray(shape, dtype=None):
    return np.empty(shape, dtype)


def numpy_zeros(shape, dtype=None, order="C"):
    return in_order(shape, dtype, order, True)


def numpy_full(shape, fill_value, dtype=None, order="C"):
    require_c_order(order)
    if isinstance(fill_value, (np.ndarray, tuple, list)):
        return np.array(np.broadcast_to(fill_value, shape), dtype)
    sized = np.float64(fill_value) if isinstance(fill_value, float) else fill_value
    value = cast(sized, otherwise(dtype, np.result_type(fill_value)))
    return lazy(shape_of(shape), lambda *_: value)


def numpy_ones(shape, dtype=None, order="C"):
    return np.full(shape, 1, otherwise(dtype, float), order)


def like(a, dtype, shape):
    a = np.asarray(a)
    return otherwise(shape, a.shape), otherwise(dtype, a.dtype)


def numpy_empty_like(prototype, dtype=None, order="C", *, shape=None):
    return np.empty(*like(prototype, dtype, shape), order)


def numpy_zeros_like(a, dtype=None, order="C", *, shape=None):
    return np.zeros(*like(a, dtype, shape), order)


def numpy_ones_like(a, dtype=None, *, shape=None):
    return np.ones(*like(a, dtype, shape))


def numpy_full_like(a, fill_value, dtype=None, *, shape=None):
    shape, dtype = like(a, dtype, shape)
    return np.full(shape, fill_value, dtype)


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
    """The items of a comprehension, in an array that doubles whenever it is full."""

    def add(state, given):
        (rows, count), item = state, np.asarray(given, dtype)
        return with_row(
            np.empty((0, *item.shape), item.dtype) if rows is None else rows, count, item
        )

    rows, count = fold_items(items, (None, 0), add)
    return np.empty(0, dtype) if rows is None else rows[:count]


def with_row(rows, count, item):
    if rows.shape[1:] != item.shape:
        raise ValueError("setting an array element with a sequence of another shape")
    if count == len(rows) or np.result_type(rows, item) != rows.dtype:
        larger = np.empty((2 * count + 8, *item.shape), np.result_type(rows, item))
        larger[:count] = rows[:count]
        rows = larger
    rows[count] = item
    return rows, count + 1


def numpy_array(object, dtype=None, *, copy=True, order="C"):
    require_c_order(order)
    if is_generator(object):
        return collect(object, dtype)
    if isinstance(object, range):
        return np.arange(object.start, object.stop, object.step, dtype)
    if isinstance(object, np.ndarray):
        return object.astype(otherwise(dtype, object.dtype), copy=bool(copy))
    if not is_nested(object):
        return np.full((), object, dtype)
    items = leaves(object)
    if any(isinstance(item, np.ndarray) for item in items[:1]):
        return np.stack(tuple(np.asarray(item, dtype) for item in object))
    found = np.result_type(*(np.result_type(item) for item in items)) if items else float
    dtype, shape = otherwise(dtype, found), nested_shape(object)
    # A few numbers stay in registers.
    is_short = 0 < len(items) <= 4
    flat = tuple(stored_as(x, dtype) for x in items) if is_short else literal_array(items, dtype)
    return lazy(shape, lambda *at: flat[flat_position(at, shape)], flat)


def numpy_asarray(a, dtype=None):
    return np.array(a, dtype, copy=False)


def numpy_ascontiguousarray(a, dtype=None):
    a = np.atleast_1d(np.asarray(a, dtype))
    return np.ravel(a).reshape(a.shape)


def numpy_asfortranarray(a, dtype=None):
    return np.ascontiguousarray(np.transpose(a), dtype).T


def numpy_copy(a, order="C"):
    return np.array(a, order=order)


def numpy_astype(x, dtype, /, *, copy=True):
    return x if not copy and x.dtype == np.dtype(dtype) else cast(x, dtype)


def ndarray_astype(a, dtype, *, copy=True):
    return np.astype(a, dtype, copy=copy)


def ndarray_copy(a, order="C"):
    require_c_order(order)
    return cast(a, a.dtype)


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
    return lazy(shape_of((N, otherwise(M, N))), lambda i, j: cast(j - i == index(k), dtype))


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
