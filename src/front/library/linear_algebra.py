"""Solvers for one square matrix. Like NumPy's, they work in double precision."""

import numpy as np

from .intrinsics import index, record, refuse


def result_dtype(*arrays):
    return np.result_type(*(a.dtype if a.dtype.kind in "fc" else np.float64 for a in arrays))


def require_square(a):
    if a.ndim != 2:
        refuse("in a kernel, this takes one matrix", "loop over a stack of them", "ValueError")
    if a.shape[0] != a.shape[1]:
        raise np.linalg.LinAlgError("Last 2 dimensions of the array must be square")


def working_copy(a, *others):
    require_square(a)
    return a.astype(np.result_type(np.float64, a, *others))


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
    solution = b.astype(m.dtype)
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
    return result_dtype(a).type(sign * np.prod(np.diagonal(m)))


def numpy_linalg_slogdet(a):
    a = np.asarray(a)
    m, real = working_copy(a), result_dtype(a).type
    sign = eliminate(m, np.empty((len(m), 0))) * np.prod(np.sign(np.diagonal(m))) + 0.0
    return record(("sign", "logabsdet"), (real(sign), real(np.log(abs(np.diagonal(m))).sum())))


def raised(a, n):
    result, square = np.eye(len(a), dtype=a.dtype), a
    while n > 0:
        result = result @ square if n & 1 else result
        n >>= 1
        square = square @ square if n else square
    return result


def numpy_linalg_matrix_power(a, n):
    a, n = np.asarray(a), index(n)
    require_square(a)
    return a if n == 1 else raised(a, n) if n >= 0 else raised(np.linalg.inv(a), -n)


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
