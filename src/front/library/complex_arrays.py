"""NumPy's functions of whole arrays, for complex ones. See complex_numbers.py."""

import numpy as np

from .assembling import (
    numpy_block,
    numpy_copyto,
    numpy_dstack,
    numpy_kron,
    numpy_put_along_axis,
    numpy_vander,
)
from .complex_numbers import (
    bilinear,
    complex_result_type,
    on_parts,
    part_dtype,
    parts_of,
)
from .intrinsics import address, is_complex, numpy_minor, pair, refuse, strided
from .lists import ndarray_tolist
from .orders import fortran_or_c, kept_order, relaid
from .products import numpy_cross, numpy_linalg_multi_dot
from .rearranging import (
    numpy_append,
    numpy_column_stack,
    numpy_diff,
    numpy_hstack,
    numpy_split,
    numpy_vstack,
    pad_in,
)
from .reductions import deliver, numpy_average
from .sampled import numpy_gradient, numpy_trapezoid
from .selection import numpy_allclose, numpy_array_equal, numpy_isclose
from .shapes import numpy_ndim, numpy_shape, numpy_size, packed_view
from .signals import through_zero
from .ufuncs import conjugated


def complex_fill(a, value):
    a[...] = complex(value)


def complex_eye(N, M=None, k=0, dtype=complex):
    return np.eye(N, M, k).astype(dtype)


def complex_finfo(dtype):
    return np.finfo(part_dtype(dtype))


def complex_identity(n, dtype):
    return np.eye(n, dtype=dtype)


def complex_pad(array, pad_width, mode="constant", *, constant_values=0):
    if isinstance(constant_values, (tuple, list)):
        refuse("a complex array is padded with one constant", "call np.pad once for each")
    order, fill = fortran_or_c(array), complex(constant_values)
    real = pad_in(order, array.real, pad_width, mode, fill.real)
    return pair(real, pad_in(order, array.imag, pad_width, mode, fill.imag))


def complex_clip(a, a_min=None, a_max=None, out=None):
    raised = np.positive(a) if a_min is None else np.maximum(a, a_min)
    return deliver(raised if a_max is None else np.minimum(raised, a_max), out)


def complex_nan_to_num(x, *, nan=0.0, posinf=None, neginf=None):
    return on_parts(lambda part: np.nan_to_num(part, nan=nan, posinf=posinf, neginf=neginf), x)


def complex_select(condlist, choicelist, default=0):
    def of(part):
        return np.select(condlist, tuple(part(x) for x in choicelist), part(default))

    dtype = part_dtype(complex_result_type(default, *choicelist))
    return pair(of(np.real).astype(dtype), of(np.imag).astype(dtype))


def complex_nonzero(a):
    return np.nonzero(a != 0)


def complex_flatnonzero(a):
    return np.flatnonzero(a != 0)


def complex_argwhere(a):
    return np.argwhere(a != 0)


def complex_meshgrid(*xi, indexing="xy"):
    def of(part):
        return np.meshgrid(*(part(x) for x in xi), indexing=indexing)

    grids = tuple(zip(xi, of(np.real), of(np.imag), strict=True))
    return tuple(pair(real, imag) if is_complex(x) else real for x, real, imag in grids)


def complex_view(a, dtype):
    if np.dtype(dtype) == a.dtype:
        return a[...]
    if not is_complex(a):
        pairs = np.asarray(a).view(part_dtype(dtype))
        if pairs.shape[-1] % 2 or (pairs.shape[-1] > 1 and pairs.strides[-1] != pairs.itemsize):
            raise ValueError("the last axis must be contiguous, and hold whole complex numbers")
        return pair(pairs[..., ::2], pairs[..., 1::2])
    size = a.real.itemsize
    if address(a.imag) - address(a.real) != size:
        raise NotImplementedError(
            "a kernel keeps the parts of this array apart; view a copy that np.empty has made"
        )
    if a.shape[-1] > 1 and a.real.strides[-1] != 2 * size:
        raise ValueError(
            "To change to a dtype of a different size, the last axis must be contiguous"
        )
    shape, strides = (*a.shape[:-1], 2 * a.shape[-1]), (*a.real.strides[:-1], size)
    return strided(a.real, shape, strides).view(dtype)


def complex_sinc(x):
    y = np.pi * np.where(x == 0, np.finfo(x.real.dtype).eps / np.pi, x)
    return through_zero(np.sin(y) / y, x)


def complex_round(a, decimals=0):
    rounded = on_parts(lambda x: np.round(x, decimals), a)
    if not isinstance(a, np.ndarray):
        return rounded
    return relaid(rounded, kept_order(a)) if numpy_minor() >= 4 else rounded.copy()


def product_of_matrices(a, b):
    """One real product, in which each item of `b` is a block of 2 x 2."""
    (m, count), n = a.shape, b.shape[1]
    if count != len(b):
        raise ValueError(f"matmul: the shapes {a.shape} and {b.shape} do not match")
    real = part_dtype(complex_result_type(a, b))
    left, right = np.empty((m, count, 2), real), np.empty((count, 2, n, 2), real)
    left[..., 0], left[..., 1] = a.real, a.imag
    for k in range(count):
        for j in range(n):
            x, y = b.real[k, j], b.imag[k, j]
            right[k, 0, j, 0], right[k, 0, j, 1], right[k, 1, j, 0], right[k, 1, j, 1] = x, y, -y, x
    product = packed_view(left, (m, 2 * count)) @ packed_view(right, (2 * count, 2 * n))
    both = packed_view(product, (m, n, 2))
    return pair(both[..., 0], both[..., 1])


def are_complex_matrices(a, b):
    return is_complex(a) and is_complex(b) and np.ndim(a) == np.ndim(b) == 2


def complex_matmul(x1, x2, /, out=None):
    if are_complex_matrices(x1, x2):
        return deliver(product_of_matrices(x1, x2), out)
    return deliver(bilinear(np.matmul, x1, x2), out)


def complex_dot(a, b, out=None):
    if are_complex_matrices(a, b):
        return deliver(product_of_matrices(a, b), out)
    return deliver(bilinear(np.dot, np.asarray(a), np.asarray(b)), out)


def complex_inner(a, b, /):
    return bilinear(np.inner, np.asarray(a), np.asarray(b))


def complex_vdot(a, b, /):
    return bilinear(np.vdot, conjugated(a), np.asarray(b))


def complex_outer(a, b, out=None):
    return deliver(bilinear(np.outer, np.asarray(a), np.asarray(b)), out)


def complex_tensordot(a, b, axes=2):
    return bilinear(lambda x, y: np.tensordot(x, y, axes), a, b)


def complex_convolve(a, v, mode="full"):
    return bilinear(lambda x, y: np.convolve(x, y, mode), np.asarray(a), np.asarray(v))


def complex_correlate(a, v, mode="valid"):
    return bilinear(lambda x, y: np.correlate(x, y, mode), np.asarray(a), conjugated(v))


def complex_einsum(subscripts, /, *operands, optimize=False):
    """It is linear in each operand, so the first complex one is split and the rest follow."""
    first = tuple(k for k in range(len(operands)) if is_complex(operands[k]))[0]
    if len(operands) == 1:
        return on_parts(lambda part: np.einsum(subscripts, part), operands[0])
    dtype = part_dtype(complex_result_type(*operands))
    real, imag = (
        np.einsum(subscripts, *operands[:first], part, *operands[first + 1 :])
        for part in parts_of(operands[first], dtype)
    )
    return pair(real.real - imag.imag, real.imag + imag.real)


complex_allclose = numpy_allclose
complex_append = numpy_append
complex_array_equal = numpy_array_equal
complex_column_stack = numpy_column_stack
complex_dstack = numpy_dstack
complex_kron = numpy_kron
complex_hstack = numpy_hstack
complex_isclose = numpy_isclose
complex_ndim = numpy_ndim
complex_shape = numpy_shape
complex_size = numpy_size
complex_split = numpy_split
complex_vstack = numpy_vstack
complex_diff = numpy_diff
complex_block = numpy_block
complex_vander = numpy_vander
complex_cross = numpy_cross
complex_linalg_multi_dot = numpy_linalg_multi_dot
complex_gradient = numpy_gradient
complex_trapezoid = numpy_trapezoid
complex_average = numpy_average
complex_tolist = ndarray_tolist
complex_copyto = numpy_copyto
complex_put_along_axis = numpy_put_along_axis
