"""NumPy's functions of whole arrays, for complex ones. See complex_numbers.py."""

import numpy as np

from .assembling import numpy_dstack, numpy_kron
from .complex_numbers import (
    as_operand,
    bilinear,
    complex_result_type,
    on_parts,
    part_dtype,
    parts_of,
)
from .creation import like
from .intrinsics import address, is_complex, pair, refuse
from .rearranging import numpy_append, numpy_column_stack, numpy_hstack, numpy_split, numpy_vstack
from .reductions import deliver, scan
from .selection import numpy_allclose, numpy_array_equal, numpy_isclose
from .shapes import axis_of, is_contiguous, numpy_ndim, numpy_shape, numpy_size
from .ufuncs import conjugated


def complex_empty_like(prototype, dtype=None, *, shape=None):
    return np.empty(*like(prototype, dtype, shape))


def complex_zeros_like(a, dtype=None, *, shape=None):
    return np.zeros(*like(a, dtype, shape))


def complex_ones_like(a, dtype=None, *, shape=None):
    return np.ones(*like(a, dtype, shape))


def complex_full_like(a, fill_value, dtype=None, *, shape=None):
    shape, dtype = like(a, dtype, shape)
    return np.full(shape, fill_value, dtype)


def complex_fill(a, value):
    a[...] = complex(value)


def complex_eye(N, M=None, k=0, dtype=complex):
    return np.eye(N, M, k).astype(dtype)


def complex_identity(n, dtype):
    return np.eye(n, dtype=dtype)


def joining(join, arrays, axis):
    dtype = part_dtype(complex_result_type(*arrays))
    parts = tuple(parts_of(a, dtype) for a in arrays)
    return pair(*(join(tuple(both[k] for both in parts), axis) for k in (0, 1)))


def complex_concatenate(arrays, /, axis=0):
    return joining(np.concatenate, arrays, axis)


def complex_stack(arrays, axis=0):
    return joining(np.stack, arrays, axis)


def complex_pad(array, pad_width, mode="constant", *, constant_values=0):
    if isinstance(constant_values, (tuple, list)):
        refuse("a complex array is padded with one constant", "call np.pad once for each")
    real = np.pad(array.real, pad_width, mode, constant_values=constant_values.real)
    return pair(real, np.pad(array.imag, pad_width, mode, constant_values=constant_values.imag))


def complex_diff(a, n=1, axis=-1):
    return on_parts(lambda x: np.diff(x, n, axis), a)


def complex_ravel(a):
    """The parts lie side by side in memory, or else in two arrays of their own."""
    real = a.real
    spacing = real.itemsize * (2 if address(a.imag) - address(real) == real.itemsize else 1)
    return a.reshape(-1) if is_contiguous(real, spacing) else a.flatten()


def complex_sum(a, axis=None, *, keepdims=False):
    return on_parts(lambda x: np.sum(x, axis, keepdims=keepdims), as_operand(a))


def complex_mean(a, axis=None, *, keepdims=False):
    return on_parts(lambda x: np.mean(x, axis, keepdims=keepdims), as_operand(a))


def complex_var(a, axis=None, *, ddof=0, keepdims=False):
    variances = tuple(np.var(x, axis, ddof=ddof, keepdims=keepdims) for x in (a.real, a.imag))
    return variances[0] + variances[1]


def complex_std(a, axis=None, *, ddof=0, keepdims=False):
    return np.sqrt(np.var(a, axis, ddof=ddof, keepdims=keepdims))


def complex_linalg_norm(x, ord=None, axis=None, keepdims=False):
    return np.linalg.norm(np.abs(x), ord, axis, keepdims)


def complex_any(a, axis=None, *, keepdims=False):
    return np.any(np.not_equal(a, 0), axis, keepdims=keepdims)


def complex_all(a, axis=None, *, keepdims=False):
    return np.all(np.not_equal(a, 0), axis, keepdims=keepdims)


def complex_count_nonzero(a, axis=None, *, keepdims=False):
    return np.count_nonzero(np.not_equal(a, 0), axis, keepdims=keepdims)


def complex_cumsum(a, axis=None):
    return on_parts(lambda x: np.cumsum(x, axis), a)


def complex_cumprod(a, axis=None):
    a, axis = (a.flatten(), 0) if axis is None else (a, axis)
    return scan(a, axis, a.dtype, np.multiply)


def complex_prod(a, axis=None):
    rows = a.flatten() if axis is None else np.moveaxis(a, axis_of(axis, a.ndim), 0)
    product = np.ones(rows.shape[1:], a.dtype)
    for row in rows:
        product *= row
    return product[()]


def complex_matmul(x1, x2, /, out=None):
    return deliver(bilinear(np.matmul, x1, x2), out)


def complex_dot(a, b):
    return bilinear(np.dot, np.asarray(a), np.asarray(b))


def complex_inner(a, b, /):
    return bilinear(np.inner, np.asarray(a), np.asarray(b))


def complex_vdot(a, b, /):
    return bilinear(np.vdot, conjugated(a), np.asarray(b))


def complex_outer(a, b):
    return bilinear(np.outer, a, b)


def complex_tensordot(a, b, axes=2):
    return bilinear(lambda x, y: np.tensordot(x, y, axes), a, b)


def complex_convolve(a, v, mode="full"):
    return bilinear(lambda x, y: np.convolve(x, y, mode), np.asarray(a), np.asarray(v))


def complex_correlate(a, v, mode="valid"):
    return bilinear(lambda x, y: np.correlate(x, y, mode), np.asarray(a), conjugated(v))


def complex_einsum(subscripts, /, *operands, optimize=False):
    """It is linear in each operand, so the first complex one is split and the rest follow."""
    first = tuple(k for k in range(len(operands)) if is_complex(operands[k]))[0]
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
