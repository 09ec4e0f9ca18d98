"""Norms, and the other names in np.linalg that need no solver."""

import math

import numpy as np

from .intrinsics import as_constant, derivative_order, is_complex, is_constant, numpy_minor, refuse
from .order_statistics import rows_along
from .reductions import reduce
from .shapes import axes_of


def largest(x, axis, keepdims):
    if numpy_minor() < 3:
        return np.max(x, axis, keepdims=keepdims)
    zero = x.dtype.type(0)
    return reduce(x, axis, keepdims, zero, lambda most, x, _: np.maximum(most, x), x.dtype.type)


def numpy_linalg_norm(x, ord=None, axis=None, keepdims=False):
    x = np.asarray(x)
    axes = axes_of(axis, x.ndim)
    if ord is not None and len(axes) == 2:
        return matrix_norm(x, as_constant(ord), axes, keepdims)
    x = abs(x) if is_complex(x) else x if x.dtype.kind == "f" else x.astype(float)
    if ord is not None and (len(axes) != 1 or isinstance(ord, str)):
        refuse("np.linalg.norm has no such `ord` for these axes", "", "ValueError")
    # The formula for any order has the derivative by it.
    is_general = derivative_order() > 0 and isinstance(ord, float) and not is_constant(ord)
    if ord is None or (not is_general and ord == 2):
        return np.sqrt(np.sum(x * x, axis, keepdims=keepdims))
    if ord == math.inf:
        return largest(abs(x), axis, keepdims)
    if ord == -math.inf:
        return np.min(abs(x), axis, keepdims=keepdims)
    if ord == 0:
        return np.sum(x != 0, axis, x.dtype, keepdims=keepdims)
    if not is_general and ord == 1:
        return np.sum(abs(x), axis, x.dtype, keepdims=keepdims)
    if is_general and ord == 2:
        return np.sum((x * x) ** float(ord / 2), axis, keepdims=keepdims) ** (1 / float(ord))
    return np.sum(abs(x) ** float(ord), axis, keepdims=keepdims) ** (1 / float(ord))


def matrix_norm(x, ord, axes, keepdims):
    if not (isinstance(ord, str) or is_constant(ord)):
        refuse("a matrix norm's `ord` must be a constant or an argument", "write it out")
    if ord in ("fro", "f"):
        return np.linalg.norm(x, None, axes, keepdims)
    x = x if x.dtype.kind in "fc" else x.astype(float)
    if ord in (1, -1, math.inf, -math.inf):
        sums = np.sum(abs(x), axes[0] if abs(ord) == 1 else axes[1], keepdims=True)
        return largest(sums, axes, keepdims) if ord > 0 else np.min(sums, axes, keepdims=keepdims)
    if ord not in (2, -2, "nuc"):
        refuse("np.linalg.norm has no such `ord` for these axes", "", "ValueError")
    s = np.linalg.svdvals(np.moveaxis(x, axes, (-2, -1)))
    size = s.sum(-1) if ord == "nuc" else largest(s, -1, False) if ord == 2 else s.min(-1)
    return np.expand_dims(size, axes) if keepdims else size


def numpy_linalg_matrix_norm(x, /, *, keepdims=False, ord="fro"):
    return np.linalg.norm(x, ord, (-2, -1), keepdims)


def numpy_linalg_vector_norm(x, /, *, axis=None, keepdims=False, ord=2):
    x = np.asarray(x)
    size = np.linalg.norm(rows_along(x, axis), ord, -1)
    return np.expand_dims(size, axes_of(axis, x.ndim)) if keepdims else size


def numpy_linalg_diagonal(x, /, *, offset=0):
    return np.diagonal(x, offset, -2, -1)


def numpy_linalg_trace(x, /, *, offset=0):
    return np.trace(x, offset, -2, -1)


def numpy_linalg_outer(x1, x2, /):
    if np.ndim(x1) != 1 or np.ndim(x2) != 1:
        raise ValueError("Input arrays must be one-dimensional")
    return np.outer(x1, x2)


def numpy_matrix_transpose(x, /):
    return np.swapaxes(x, -1, -2)


numpy_linalg_cross = np.cross
numpy_linalg_matmul = np.matmul
numpy_linalg_tensordot = np.tensordot
numpy_linalg_vecdot = np.vecdot
numpy_linalg_matrix_transpose = np.matrix_transpose
complex_matrix_transpose = numpy_matrix_transpose
complex_linalg_norm = numpy_linalg_norm
complex_linalg_matrix_norm = numpy_linalg_matrix_norm
complex_linalg_vector_norm = numpy_linalg_vector_norm
complex_linalg_diagonal = numpy_linalg_diagonal
complex_linalg_trace = numpy_linalg_trace
complex_linalg_outer = numpy_linalg_outer
