"""NumPy's shorthands for building arrays and indices out of others."""

import numpy as np

from .complex_numbers import each_part
from .creation import along_axis, otherwise
from .intrinsics import _where, byte_strides, cast, either_order, index, position, refuse, strided
from .orders import as_one_ufunc, fortran_or_c, in_c_order, kept_order, relaid
from .rearranging import arrays_of, remapped
from .shapes import axes_of, axis_of, flat, integers, on_axis, replaced, with_rank, zip_tuples
from .ufuncs import write_where


def pieces_of(key):
    """What stands between the brackets of np.r_ or np.c_, as arrays of one dtype."""
    given = key if isinstance(key, tuple) else (key,)
    if any(isinstance(piece, str) for piece in given):
        refuse("in a kernel, np.r_ and np.c_ take no string", "use np.concatenate")
    pieces = tuple(np.mgrid[piece] if isinstance(piece, slice) else piece for piece in given)
    pieces = tuple(x if isinstance(x, (int, float)) else np.asarray(x) for x in pieces)
    dtype = np.result_type(*pieces)
    return tuple(np.asarray(x, dtype) for x in pieces)


def numpy_r__getitem(key):
    return np.concatenate(tuple(np.atleast_1d(piece) for piece in pieces_of(key)))


def numpy_c__getitem(key):
    return np.concatenate(tuple(x if x.ndim > 1 else with_rank(x, 2).T for x in pieces_of(key)), -1)


def numpy_r_():
    refuse("np.r_ and np.c_ are indexed, not called", "write np.r_[a, b]", "TypeError")


def numpy_dstack(tup):
    arrays = arrays_of(tup)
    return np.concatenate(tuple(a if a.ndim > 2 else with_rank(a, 2)[..., None] for a in arrays), 2)


def nesting_of(blocks):
    return 1 + nesting_of(blocks[0]) if isinstance(blocks, list) else 0


def rank_within(blocks):
    return max(rank_within(x) for x in blocks) if isinstance(blocks, list) else np.ndim(blocks)


def joined_blocks(blocks, depth, rank):
    if isinstance(blocks, tuple) or isinstance(blocks, list) != (depth > 0):
        refuse("np.block takes lists that nest evenly", "", "ValueError")
    if depth == 0:
        return with_rank(blocks, rank)
    return np.concatenate(tuple(joined_blocks(x, depth - 1, rank) for x in blocks), -depth)


def numpy_block(arrays):
    depth = nesting_of(arrays)
    return (
        joined_blocks(arrays, depth, max(depth, rank_within(arrays))) if depth else np.array(arrays)
    )


def numpy_ix_(*args):
    def subscripts(given):
        a = np.asarray(given)
        if a.ndim != 1:
            refuse("each argument of np.ix_ has one axis", "", "ValueError")
        return np.flatnonzero(a) if a.dtype == np.bool else a

    return tuple(along_axis(subscripts(args[k]), k, len(args)) for k in range(len(args)))


def numpy_diag_indices(n, ndim=2):
    return (np.arange(n),) * ndim


def numpy_ravel_multi_index(multi_index, dims):
    place, is_outside, size, given = np.int64(0), np.False_, 1, tuple(multi_index)
    if len(given) != len(integers(dims)):
        refuse("np.ravel_multi_index takes one index for each axis", "", "ValueError")
    for subscripts, extent in zip_tuples(given, integers(dims)):
        if np.asarray(subscripts).dtype.kind == "f":
            refuse("np.ravel_multi_index takes integers", "", "TypeError")
        if size > (2**63 - 1) // max(int(extent), 1):
            raise ValueError("the dims of np.ravel_multi_index hold more than 2^63 - 1 elements")
        size *= max(int(extent), 0)
        i = cast(np.asarray(subscripts), np.int64)
        place, is_outside = place * extent + i, is_outside | (i < 0) | (i >= extent)
    if np.any(is_outside):
        raise ValueError("invalid entry in coordinates array")
    return as_one_ufunc(place, *given)


def key_along(shape, indices, axis):
    if indices.ndim != len(shape):
        refuse("`indices` and `arr` must have the same number of axes", "", "ValueError")
    if indices.dtype.kind not in "iu":
        refuse("`indices` must hold integers", "", "IndexError")
    others = tuple(along_axis(np.arange(shape[k]), k, len(shape)) for k in range(len(shape)))
    return replaced(others, axis_of(axis, len(shape)), indices)


def numpy_take_along_axis(arr, indices, axis=-1):
    a, axis = (flat(arr), 0) if axis is None else (arr, axis)
    return a[key_along(a.shape, indices, axis)]


def numpy_put_along_axis(arr, indices, values, axis):
    arr[key_along(arr.shape, indices, axis)] = values


def numpy_copyto(dst, src, *, where=True):
    is_python = isinstance(src, (int, float))
    write_where(cast(src, np.result_type(dst, src)) if is_python else src, dst, where)


def numpy_select(condlist, choicelist, default=0):
    if len(condlist) != len(choicelist):
        raise ValueError("list of cases must be same length as list of conditions")
    choices = tuple(x if isinstance(x, (int, float)) else np.asarray(x) for x in choicelist)
    dtype = np.result_type(default, *choices)
    result = cast(default, dtype)
    for condition, choice in zip_tuples(condlist, choices)[::-1]:
        if np.asarray(condition).dtype != np.bool:
            refuse("the conditions of np.select must be boolean", "compare them", "TypeError")
        result = _where(condition, cast(choice, dtype), result)
    return in_c_order(np.asarray(result))


def numpy_delete(arr, obj, axis=None):
    a, axis = (flat(arr), 0) if axis is None else (np.asarray(arr), axis)
    axis = axis_of(axis, a.ndim)
    n = a.shape[axis]
    if isinstance(obj, (bool, np.bool)):
        refuse("a mask for np.delete must have one axis", "", "ValueError")
    order = fortran_or_c(a)
    if isinstance(obj, (int, np.integer)):
        gone = position(obj, n, axis)
        return each_part(
            lambda x: remapped(x, axis, max(n - 1, 0), lambda i: i + (i >= gone), order), a
        )
    if isinstance(obj, np.ndarray) and obj.dtype == np.bool and obj.shape != (n,):
        raise ValueError("a mask for np.delete must match the length of the axis")
    kept = np.ones(n, bool)
    kept[obj if isinstance(obj, slice) else flat(obj)] = False
    rest = a[on_axis(axis, kept)]
    if isinstance(obj, slice) or np.asarray(obj).dtype == np.bool:
        return relaid(rest, order) if isinstance(obj, slice) else rest
    return relaid(rest, either_order(lambda: np.size(obj) != 1, kept_order(rest), order))


def numpy_rot90(m, k=1, axes=(0, 1)):
    first, second = axes_of(axes, m.ndim)
    turns = index(k) % 4
    m = np.swapaxes(m, first, second) if turns % 2 else m[...]
    m = np.flip(m, first) if turns in (1, 2) else m
    return np.flip(m, second) if turns >= 2 else m


def numpy_kron(a, b):
    rank = max(np.ndim(a), np.ndim(b))
    a, b = with_rank(a, rank), with_rank(b, rank)
    product = a[(*(slice(None), None) * rank, ...)] * b[(*(None, slice(None)) * rank, ...)]
    shape = tuple(n * m for n, m in zip_tuples(a.shape, b.shape))
    return product.reshape(shape) if rank else product


def numpy_vander(x, N=None, increasing=False):
    x = np.asarray(x)
    if x.ndim != 1:
        refuse("np.vander takes an array of one axis", "", "ValueError")
    table = np.ones((len(x), otherwise(N, len(x))), np.result_type(x, np.int64))
    powers = table if increasing else table[:, ::-1]
    for k in range(1, table.shape[1]):
        powers[:, k] = powers[:, k - 1] * x
    return table


def numpy_lib_stride_tricks_sliding_window_view(x, window_shape, axis=None, *, writeable=False):
    x, sizes = np.asarray(x), integers(window_shape)
    axes = (
        tuple(range(x.ndim)) if axis is None else tuple(axis_of(k, x.ndim) for k in integers(axis))
    )
    if len(axes) != len(sizes):
        refuse("the window needs a length for each of its axes", "", "ValueError")
    shape = x.shape
    for k, size in zip_tuples(axes, sizes):
        if not 0 <= size <= shape[k]:
            raise ValueError("a window is larger than the array, or its length is negative")
        shape = replaced(shape, k, shape[k] - size + 1)
    strides = byte_strides(x) + tuple(byte_strides(x)[k] for k in axes)
    if writeable:
        return strided(x, shape + sizes, strides)
    return strided(x, shape + sizes, strides, "a view of sliding windows")


def numpy_c_():
    numpy_r_()


complex_delete = numpy_delete
