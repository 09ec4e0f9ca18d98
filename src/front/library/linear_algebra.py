"""Solvers for one square matrix. Like NumPy's, they work in double precision."""

import numpy as np

from .complex_numbers import each_part
from .intrinsics import _exponent, index, record, refuse
from .orders import kept_order, relaid


def result_dtype(*arrays):
    return np.result_type(*(a.dtype if a.dtype.kind in "fc" else np.float64 for a in arrays))


def require_square(a):
    if a.ndim != 2:
        refuse("in a kernel, this takes one matrix", "loop over a stack of them", "ValueError")
    if a.shape[0] != a.shape[1]:
        raise np.linalg.LinAlgError("Last 2 dimensions of the array must be square")


def working_copy(a, *others):
    require_square(a)
    return a.astype(np.result_type(np.float64, a, *others), "C")


def swap_rows(m, i, j):
    for k in range(m.shape[1]):
        m[i, k], m[j, k] = m[j, k], m[i, k]


def subtract_row(m, target, factor, source, first):
    for k in range(first, m.shape[1]):
        m[target, k] -= factor * m[source, k]


def eliminate(m, right):
    """Makes `m` upper triangular, with the same steps on `right`. Gives the sign of the swaps."""
    sign = 1.0
    for k in range(len(m)):
        pivot = k + int(np.argmax(abs(m[k:, k])))
        if pivot != k:
            swap_rows(m, k, pivot)
            swap_rows(right, k, pivot)
            sign = -sign
        if m[k, k] != 0:
            for i in range(k + 1, len(m)):
                factor = m[i, k] / m[k, k]
                subtract_row(m, i, factor, k, k + 1)
                subtract_row(right, i, factor, k, 0)
    return sign


def numpy_linalg_solve(a, b):
    a, b = np.asarray(a), np.asarray(b)
    m = working_copy(a, b)
    if b.ndim not in (1, 2):
        refuse("in a kernel, `b` is one vector or one matrix", "", "ValueError")
    if len(b) != len(m):
        raise ValueError(f"solve: the shapes {a.shape} and {b.shape} do not match")
    solution = b.astype(m.dtype, "C")
    x = solution if b.ndim == 2 else solution[:, None]
    eliminate(m, x)
    for i in reversed(range(len(m))):
        if m[i, i] == 0:
            raise np.linalg.LinAlgError("Singular matrix")
        for j in range(i + 1, len(m)):
            subtract_row(x, i, m[i, j], j, 0)
        for k in range(x.shape[1]):
            x[i, k] /= m[i, i]
    return solution.astype(result_dtype(a, b))


def numpy_linalg_inv(a):
    a = np.asarray(a)
    return np.linalg.solve(a, np.eye(a.shape[-1] if a.ndim else 1, dtype=result_dtype(a)))


def numpy_linalg_det(a):
    a = np.asarray(a)
    m = working_copy(a)
    sign = eliminate(m, np.empty((len(m), 0), m.dtype))
    return result_dtype(a).type(scaled_product(m.dtype.type(sign), np.diagonal(m)))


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


def numpy_linalg_slogdet(a):
    a = np.asarray(a)
    m, real = working_copy(a), result_dtype(a).type
    sign, pivots = eliminate(m, np.empty((len(m), 0))), np.diagonal(m)
    sign = 0.0 if np.any(pivots == 0) else -sign if np.count_nonzero(pivots < 0) % 2 else sign
    return record(("sign", "logabsdet"), (real(sign), real(np.log(abs(pivots)).sum())))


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


def numpy_linalg_matrix_power(a, n):
    a, n = np.asarray(a), index(n)
    require_square(a)
    if n == 0:
        return relaid(np.eye(len(a), dtype=a.dtype), kept_order(a))
    return raised(a, n) if n > 0 else raised(np.linalg.inv(a), -n)


def numpy_linalg_cholesky(a, /):
    a = np.asarray(a)
    m = working_copy(a)
    for i in range(len(m)):
        for j in range(i):
            m[i, j] = (m[i, j] - m[i, :j] @ m[j, :j]) / m[j, j]
        square = m[i, i] - m[i, :i] @ m[i, :i]
        if square <= 0:
            raise np.linalg.LinAlgError("Matrix is not positive definite")
        m[i, i] = np.sqrt(square)
    return np.tril(m).astype(result_dtype(a))


complex_linalg_det = numpy_linalg_det
complex_linalg_inv = numpy_linalg_inv
complex_linalg_matrix_power = numpy_linalg_matrix_power
complex_linalg_solve = numpy_linalg_solve
