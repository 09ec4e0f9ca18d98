"""Solvers, for matrices and stacks of them. Like NumPy's, they work in double precision.

Large matrices go to LAPACK where there is one.
"""

import math

import numpy as np

from .complex_numbers import each_part, part_dtype
from .elimination import (
    factor_in_blocks,
    factor_in_lanes,
    factor_rows,
    solve_in_blocks,
    solve_in_lanes,
    solve_in_rows,
)
from .gufuncs import as_stack, for_gufunc, may_borrow, new_copy, run_lapack
from .intrinsics import _exponent, index, is_complex, is_small, record, refuse
from .orders import kept_order, relaid
from .reductions import is_half

LARGEST_SMALL_MATRIX = 16


def result_dtype(*arrays):
    return np.result_type(*(a.dtype if a.dtype.kind in "fc" else np.float64 for a in arrays))


def working_dtype(*arrays):
    if any(is_half(a.dtype) for a in arrays):
        refuse("np.linalg does not take floats of 16 bits", "convert them with astype", "TypeError")
    return np.result_type(np.float64, *arrays)


def require_matrices(a):
    if a.ndim < 2:
        raise np.linalg.LinAlgError("Array must be at least two-dimensional")


def require_square(a):
    require_matrices(a)
    if a.shape[-1] != a.shape[-2]:
        raise np.linalg.LinAlgError("Last 2 dimensions of the array must be square")


def unstacked(result, a, dtype):
    """With the axes that `a` has before its matrices."""
    shaped = result[0, ...] if a.ndim == 2 else result.reshape(a.shape[:-2] + result.shape[1:])
    return shaped.astype(dtype, copy=False)[()]


def is_large(a):
    return not is_small(a.shape[-1], LARGEST_SMALL_MATRIX)


def eliminated(a, b, is_stack, in_blocks):
    """The solutions, the pivots and the signs of the swaps."""
    dtype = working_dtype(a, b)
    x, pivots, signs = np.empty(b.shape, dtype), np.empty(a.shape[:2], dtype), np.empty(len(a))
    if is_stack and not in_blocks:
        solve_in_lanes(a, b, x, pivots, signs)
        return x, pivots, signs
    x[...] = b
    for s in range(len(a)) if is_stack else (0,):
        m = new_copy(a[s], dtype)
        signs[s] = (solve_in_blocks if in_blocks else solve_in_rows)(m, x[s])
        pivots[s] = np.diagonal(m)
    return x, pivots, signs


def require_regular(holds):
    if not holds:
        raise np.linalg.LinAlgError("Singular matrix")


def solved(a, b, is_stack, in_blocks):
    x, pivots, _ = eliminated(a, b, is_stack, in_blocks)
    require_regular(np.all(pivots != 0))
    return x


def solved_by_lapack(a, b):
    x = np.empty(b.shape, working_dtype(a, b))
    inputs = for_gufunc(a, x.dtype), for_gufunc(b, x.dtype)
    require_regular(x.size == 0 or run_lapack("solve", b.shape[1:], inputs, (x,)))
    return x


def numpy_linalg_solve(a, b):
    a, b = np.asarray(a), np.asarray(b)
    require_square(a)
    if b.ndim == 0 or b.shape[-min(b.ndim, 2)] != a.shape[-1]:
        raise ValueError(f"solve: the shapes {a.shape} and {b.shape} do not match")
    sides = b[:, None] if b.ndim == 1 else b
    batch = np.broadcast_shapes(a.shape[:-2], sides.shape[:-2])
    a, sides = (np.broadcast_to(x, batch + x.shape[-2:]) if batch else x for x in (a, sides))
    stacks = as_stack(a, 2), as_stack(sides, 2)
    if is_large(a):
        x = solved_by_lapack(*stacks) if may_borrow() else solved(*stacks, a.ndim > 2, True)
    else:
        x = solved(*stacks, a.ndim > 2, False)
    return unstacked(x[..., 0] if b.ndim == 1 else x, a, result_dtype(a, b))


def inverted_by_lapack(a):
    """LAPACK's order is Fortran's, and the transpose has the transposed inverse."""
    x = np.empty(a.shape, working_dtype(a))
    operand = np.swapaxes(for_gufunc(a, x.dtype), 1, 2)
    require_regular(
        x.size == 0 or run_lapack("inv", a.shape[2:], (operand,), (np.swapaxes(x, 1, 2),))
    )
    return x


def numpy_linalg_inv(a):
    a = np.asarray(a)
    require_square(a)
    stack = as_stack(a, 2)

    def by_solving(in_blocks):
        identities = np.broadcast_to(np.eye(a.shape[-1]), stack.shape)
        return solved(stack, identities, a.ndim > 2, in_blocks)

    if is_large(a):
        x = inverted_by_lapack(stack) if may_borrow() else by_solving(True)
    else:
        x = by_solving(False)
    return unstacked(x, a, result_dtype(a))


def from_pivots(a, summary):
    """`summary` gets the pivots of each matrix, and the signs of the swaps."""
    stack = as_stack(a, 2)
    if not may_borrow() and is_large(a):
        return summary(*eliminated(stack, stack[..., :0], a.ndim > 2, True)[1:])
    return summary(*eliminated(stack, stack[..., :0], a.ndim > 2, False)[1:])


def logarithms_by_lapack(a):
    stack = for_gufunc(as_stack(a, 2), working_dtype(a))
    outputs = np.empty(len(stack), stack.dtype), np.empty(len(stack))
    run_lapack("slogdet", a.shape[-1:], (np.swapaxes(stack, 1, 2),), outputs)
    return outputs


def products_of(pivots, signs):
    result = np.empty(len(signs), pivots.dtype)
    for s in range(len(signs)):
        result[s] = scaled_product(pivots.dtype.type(signs[s]), pivots[s])
    return result


def numpy_linalg_det(a):
    a = np.asarray(a)
    require_square(a)
    if may_borrow() and is_large(a):
        signs, sizes = logarithms_by_lapack(a)
        return unstacked(signs * np.exp(sizes), a, result_dtype(a))
    return unstacked(from_pivots(a, products_of), a, result_dtype(a))


def times_two_to(x, exponent):
    return each_part(lambda part: np.ldexp(part, exponent), x)


def scaled_product(product, pivots):
    """The exponents are kept apart, so that only the result can overflow. NumPy adds logarithms."""
    total = np.int64(0)
    for pivot in pivots:
        if pivot == 0:
            return pivots.dtype.type(0)
        own = _exponent(abs(pivot))
        product = product * times_two_to(pivot, -own)
        carried = _exponent(abs(product))
        product, total = times_two_to(product, -carried), total + own + carried
    return times_two_to(product, np.int32(min(max(total, -9999), 9999)))


def logarithms_of(pivots, signs):
    phases = pivots / abs(pivots) if is_complex(pivots) else np.where(pivots < 0, -1.0, 1.0)
    return np.where(np.any(pivots == 0, 1), 0, signs * np.prod(phases, 1)), np.log(abs(pivots)).sum(
        1
    )


def numpy_linalg_slogdet(a):
    a = np.asarray(a)
    require_square(a)
    is_for_lapack, dtype = may_borrow() and is_large(a), result_dtype(a)
    signs, sizes = logarithms_by_lapack(a) if is_for_lapack else from_pivots(a, logarithms_of)
    return record(
        ("sign", "logabsdet"), (unstacked(signs, a, dtype), unstacked(sizes, a, part_dtype(dtype)))
    )


def raised(a, n):
    """For n > 0. It does not start from the identity, whose zeros would make infinities NaN."""
    square, is_cube = a, n == 3
    while not n & 1:
        square, n = square @ square, n >> 1
    result = square
    while n > 1:
        square, n = square @ square, n >> 1
        if n & 1:
            result = square @ result if is_cube else result @ square
    return result


def inverse_to_raise(a):
    if is_half(a.dtype):
        raise TypeError("np.linalg does not invert floats of 16 bits")
    return np.linalg.inv(a)


def numpy_linalg_matrix_power(a, n):
    a, n = np.asarray(a), index(n)
    require_square(a)
    if n == 0:
        return relaid(np.zeros_like(a) + np.eye(a.shape[-1], dtype=a.dtype), kept_order(a))
    return raised(a, n) if n > 0 else raised(inverse_to_raise(a), -n)


def factored(a, upper):
    """The U of each U^H U = a, from its upper triangle, or the transposes of both."""
    stack, dtype = as_stack(a if upper else np.swapaxes(a, -1, -2), 2), working_dtype(a)
    result = np.empty(stack.shape, dtype)
    u = result if upper else np.swapaxes(result, 1, 2)

    def each_by(factor):
        is_positive = True
        for s in range(len(stack)) if a.ndim > 2 else (0,):
            work = new_copy(stack[s], dtype)
            is_positive &= factor(work)
            u[s] = np.triu(work)
        return is_positive

    if is_large(a):
        if may_borrow():
            is_positive = run_lapack("cholesky_up", u.shape[2:], (for_gufunc(stack, dtype),), (u,))
        else:
            is_positive = each_by(factor_in_blocks)
    elif a.ndim > 2:
        work = new_copy(np.moveaxis(stack, 0, -1), dtype)
        is_positive = factor_in_lanes(work)
        u[...] = np.triu(np.moveaxis(work, -1, 0))
    else:
        is_positive = each_by(lambda work: factor_rows(work, 0, len(work)))
    if not is_positive:
        raise np.linalg.LinAlgError("Matrix is not positive definite")
    return result


def numpy_linalg_cholesky(a, /, *, upper=False):
    a = np.asarray(a)
    require_square(a)
    return unstacked(factored(a, upper), a, result_dtype(a))


def numpy_linalg_tensorinv(a, ind=2):
    if ind <= 0:
        raise ValueError("Invalid ind argument.")
    inverse = np.linalg.inv(a.reshape(math.prod(a.shape[ind:]), -1))
    return inverse.reshape(a.shape[ind:] + a.shape[:ind])


def numpy_linalg_tensorsolve(a, b, axes=None):
    a = a if axes is None else np.moveaxis(a, axes, tuple(range(-len(axes), 0)))
    shape = a.shape[b.ndim :]
    if a.size != math.prod(shape) ** 2:
        raise np.linalg.LinAlgError("the axes of `a` before and after those of `b` differ in size")
    return np.linalg.solve(a.reshape(math.prod(shape), math.prod(shape)), b.ravel()).reshape(shape)


complex_linalg_cholesky = numpy_linalg_cholesky
complex_linalg_det = numpy_linalg_det
complex_linalg_inv = numpy_linalg_inv
complex_linalg_matrix_power = numpy_linalg_matrix_power
complex_linalg_slogdet = numpy_linalg_slogdet
complex_linalg_solve = numpy_linalg_solve
complex_linalg_tensorinv = numpy_linalg_tensorinv
complex_linalg_tensorsolve = numpy_linalg_tensorsolve
