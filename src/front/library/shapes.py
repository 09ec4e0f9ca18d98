"""Views of an array under another shape."""

import math

import numpy as np

from .intrinsics import (
    address,
    as_constant,
    byte_strides,
    dense_view,
    index,
    is_complex,
    is_constant,
    is_parameter,
    pair,
    permute,
    refuse,
    reshaped,
    stretched,
    strided,
)
from .orders import is_c_contiguous, is_only_fortran, is_surely_c, order_letter, read_in_order


def integers(value):
    """An integer, or a tuple or list of them, as a tuple of Python ints."""
    return tuple(index(n) for n in value) if isinstance(value, (tuple, list)) else (index(value),)


def unwrapped(x):
    """An array without axes as its element, and anything else as it is."""
    return x[()] if isinstance(x, np.ndarray) and x.ndim == 0 else x


def axis_of(axis, rank):
    axis = as_constant(axis)
    if not is_constant(axis):
        refuse("an axis must be a constant or an argument", "loop over `tuple(range(a.ndim))`")
    if not -rank <= index(axis) < rank:
        refuse("this axis is out of bounds for the array", "", "ValueError")
    return index(axis) % rank


def axes_of(axis, rank):
    if axis is None:
        return tuple(range(rank))
    axes = tuple(axis_of(one, rank) for one in integers(axis))
    if any(axes[k] in axes[:k] for k in tuple(range(len(axes)))):
        refuse("an axis is repeated", "", "ValueError")
    return axes


def on_axis(axis, key):
    """The subscripts that apply `key` to one axis."""
    return (slice(None),) * axis + (key,)


def replaced(items, place, item):
    return (*items[:place], item, *items[place + 1 :])


def flat_position(subscripts, shape):
    position = 0
    for subscript, extent in zip(subscripts, shape, strict=True):
        position = position * extent + subscript
    return position


def broadcast_subscripts(subscripts, own_shape, shape):
    skipped = len(shape) - len(own_shape)
    parts = zip_tuples(subscripts[skipped:], own_shape, shape[skipped:])
    return tuple(0 if own != extent and own == 1 else at for at, own, extent in parts)


def zip_tuples(*tuples):
    return tuple(zip(*tuples, strict=True))


def numpy_broadcast_shapes(*shapes):
    result = ()
    for given in shapes:
        shape = integers(given)
        rank = max(len(result), len(shape))
        pairs = zip_tuples((1,) * (rank - len(result)) + result, (1,) * (rank - len(shape)) + shape)
        for a, b in pairs:
            if a != b and a != 1 and b != 1:
                raise ValueError(f"the shapes {result} and {shape} cannot be broadcast together")
        result = tuple(a if b == 1 else b if a == 1 else a for a, b in pairs)
    return result


def numpy_broadcast_to(array, shape):
    a, shape = np.asarray(array), integers(shape)
    skipped = len(shape) - a.ndim
    if skipped < 0 or any(n < 0 or n > 2**48 for n in shape):
        raise ValueError(f"cannot broadcast an array of shape {a.shape} to {shape}")
    parts = zip_tuples(a.shape, byte_strides(a), shape[skipped:])
    if any(own != extent and own != 1 for own, _, extent in parts):
        raise ValueError(f"cannot broadcast an array of shape {a.shape} to {shape}")
    strides = tuple(stride if own == extent else 0 for own, stride, extent in parts)
    return stretched(a, shape, (0,) * skipped + strides, "a broadcast view")


def numpy_shape(a):
    return np.asarray(a).shape


def numpy_ndim(a):
    return np.asarray(a).ndim


def numpy_size(a, axis=None):
    return np.asarray(a).size if axis is None else np.shape(a)[axis_of(axis, np.ndim(a))]


def numpy_transpose(a, axes=None):
    a = np.asarray(a)
    order = tuple(range(a.ndim))[::-1] if axes is None else axes_of(axes, a.ndim)
    if len(order) != a.ndim:
        refuse("the axes do not match the array", "", "ValueError")
    return permute(a, order)


def ndarray_transpose(a, *axes):
    return np.transpose(a, None if not axes else axes[0] if len(axes) == 1 else axes)


def property_T(a):
    return np.transpose(a) if isinstance(a, np.ndarray) else a


def property_mT(a):
    return np.swapaxes(a, -1, -2)


def numpy_swapaxes(a, axis1, axis2):
    first, second = axis_of(axis1, a.ndim), axis_of(axis2, a.ndim)
    return permute(a, replaced(replaced(tuple(range(a.ndim)), first, second), second, first))


def numpy_moveaxis(a, source, destination):
    moved, places = axes_of(source, a.ndim), axes_of(destination, a.ndim)
    order = tuple(k for k in range(a.ndim) if k not in moved)
    for place in tuple(range(a.ndim)):
        for axis, wanted in zip_tuples(moved, places):
            if wanted == place:
                order = (*order[:place], axis, *order[place:])
    return permute(a, order)


def numpy_expand_dims(a, axis):
    a = np.asarray(a)
    rank = a.ndim + len(integers(axis))
    added = axes_of(axis, rank)
    return a[(*(None if k in added else slice(None) for k in range(rank)), ...)]


def numpy_squeeze(a, axis=None):
    if axis is None:
        refuse("the rank of np.squeeze's result would depend on the shape", "give its `axis`")
    axes = axes_of(axis, a.ndim)
    if any(a.shape[k] != 1 for k in axes):
        raise ValueError("cannot select an axis to squeeze out which has size not equal to one")
    return a[(*(0 if k in axes else slice(None) for k in range(a.ndim)), ...)]


def with_rank(a, rank):
    a = np.asarray(a)
    return a if a.ndim >= rank else a[(None,) * (rank - a.ndim)]


def numpy_atleast_1d(a, /):
    return with_rank(a, 1)


def numpy_atleast_2d(a, /):
    return with_rank(a, 2)


def numpy_flip(m, axis=None):
    m = np.asarray(m)
    axes = axes_of(axis, m.ndim)
    return m[tuple(slice(None, None, -1 if k in axes else 1) for k in range(m.ndim))]


def numpy_flipud(m):
    return np.flip(m, 0)


def numpy_fliplr(m):
    return np.flip(m, 1)


def diagonal_view(a, offset, axis1, axis2, *read_only):
    a = np.moveaxis(a, (axis1, axis2), (-2, -1))[..., max(-offset, 0) :, max(offset, 0) :]
    shape, strides = (*a.shape[:-2], min(a.shape[-2:])), byte_strides(a)
    return strided(a, shape, (*strides[:-2], strides[-2] + strides[-1]), *read_only)


def numpy_diagonal(a, offset=0, axis1=0, axis2=1):
    return diagonal_view(np.asarray(a), index(offset), axis1, axis2, "a diagonal")


def row_major_strides(shape, itemsize):
    strides = (itemsize,)
    for extent in shape[:0:-1]:
        strides = (extent * strides[0], *strides)
    return strides[: len(shape)]


def are_dense(shape, strides, spacing):
    parts = zip_tuples(shape, strides, row_major_strides(shape, spacing))
    return all(stride == dense or n == 1 for n, stride, dense in parts) or math.prod(shape) == 0


def is_contiguous(a, spacing):
    return are_dense(a.shape, a.strides, spacing)


def packed_view(a, shape):
    return dense_view(a, shape, row_major_strides(shape, a.itemsize))


def byte_offset(a, position):
    """Where the element lies that has this place in row-major order."""
    offset = 0
    for extent, stride in zip_tuples(a.shape, a.strides)[::-1]:
        offset += position % extent * stride
        position //= extent
    return offset


def can_view_as(a, blocks):
    """Wherever the array's elements do not follow evenly, a new axis has to start."""
    block, next_stride, holds = 1, 0, True
    for extent, stride in zip_tuples(a.shape, a.strides)[::-1]:
        if extent != 1:
            holds &= block == 1 or stride == next_stride or block in blocks
            block, next_stride = block * extent, stride * extent
    return holds


def complete_shape(size, shape):
    known = math.prod(1 if n < 0 else n for n in shape)
    unknown = sum(n < 0 for n in shape)
    if unknown > 1:
        raise ValueError("can only specify one unknown dimension")
    complete = tuple(size // max(known, 1) if n < 0 else n for n in shape)
    # The product in floats cannot wrap around.
    is_too_long = any(n > 2**48 for n in shape) or math.prod(float(n) for n in complete) > 2.0**62
    if is_too_long or math.prod(complete) != size or (unknown == 1 and known == 0):
        raise ValueError(f"cannot reshape array of size {size} into shape {shape}")
    return complete


def numpy_reshape(a, /, shape, order="C"):
    a, letter = np.asarray(a), order_letter(order, "C", "CFA")
    if letter == "F" or (letter == "A" and not is_surely_c(a) and is_only_fortran(a)):
        return np.reshape(a.T, integers(shape)[::-1]).T
    if is_complex(a):
        return pair(reshape_rows(a.real, shape), reshape_rows(a.imag, shape))
    return reshape_rows(a, shape)


def reshape_rows(a, shape):
    shape = (a.size,) if integers(shape) == (-1,) else complete_shape(a.size, integers(shape))
    if is_contiguous(a, a.itemsize):
        return packed_view(a, shape)
    blocks = row_major_strides(shape, 1)
    if not can_view_as(a, blocks):
        return packed_view(a.copy(), shape)
    strides = tuple(byte_offset(a, block) for block in blocks)
    if shape and is_parameter(a) and is_constant(a.strides[-1]):
        strides = (*strides[:-1], a.itemsize)
    return reshaped(a, shape, strides)


def reshaped_in_place(a, shape):
    view = np.reshape(a, shape)
    if a.size > 0 and address(view.real) != address(a.real):
        raise AttributeError("Incompatible shape for in-place modification.")
    return view


def ndarray_reshape(a, *shape, order="C"):
    return np.reshape(a, shape[0] if len(shape) == 1 else shape, order)


def copied_row(a):
    if is_complex(a):
        return pair(copied_row(a.real), copied_row(a.imag))
    return packed_view(a.copy(), (a.size,))


def raveled(a):
    if is_complex(a):
        return a.reshape(-1) if is_c_contiguous(a) else copied_row(a)
    return packed_view(a if is_c_contiguous(a) else a.copy(), (a.size,))


def numpy_ravel(a, order="C"):
    return read_in_order(raveled, np.asarray(a), order)


def ndarray_flatten(a, order="C"):
    return read_in_order(copied_row, np.asarray(a), order)


def flat(a):
    """The elements in one row, to be read."""
    a = np.asarray(a)
    if a.ndim == 1 or is_complex(a):
        return a if a.ndim == 1 else raveled(a)
    is_dense = are_dense(a.shape, byte_strides(a), a.itemsize)
    return packed_view(a if is_dense else a.copy(), (a.size,))


complex_flatten = ndarray_flatten
complex_ravel = numpy_ravel
complex_reshape = numpy_reshape
complex_method_reshape = ndarray_reshape
ndarray_ravel = numpy_ravel
ndarray_swapaxes = numpy_swapaxes
ndarray_squeeze = numpy_squeeze
ndarray_diagonal = numpy_diagonal
