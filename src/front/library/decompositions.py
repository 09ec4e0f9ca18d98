"""Eigenvalues, singular values and QR by LAPACK, and what is built on them."""

import math

import numpy as np

from .complex_numbers import joined_dtype, part_dtype
from .gufuncs import as_stack, for_gufunc, new_copy, run_lapack
from .intrinsics import is_complex, numpy_minor, record, refuse
from .linear_algebra import require_matrices, require_square, result_dtype, unstacked, working_dtype


def operand_of(a):
    return for_gufunc(as_stack(a, 2), working_dtype(a))


def adjoint(a):
    return np.swapaxes(a, -1, -2).conjugate()


def require_convergence(holds):
    if not holds:
        raise np.linalg.LinAlgError("the decomposition did not converge")


def general_eigen(a, name, prefers_real=True):
    """The results for a real matrix are real if they can be, as in NumPy before 2.5."""
    require_square(a)
    if not np.isfinite(a).all():
        raise np.linalg.LinAlgError("Array must not contain infs or NaNs")
    stack = operand_of(a)
    outputs = (np.empty(stack.shape[:2], complex),)
    outputs += (np.empty(stack.shape, complex),) if name == "eig" else ()
    require_convergence(a.size == 0 or run_lapack(name, a.shape[-1:], (stack,), outputs))
    dtype = part_dtype(result_dtype(a))
    if prefers_real and not is_complex(a) and np.all(outputs[0].imag == 0):
        return tuple(unstacked(x.real, a, dtype) for x in outputs)
    return tuple(unstacked(x, a, joined_dtype(dtype)) for x in outputs)


def numpy_linalg_eigvals(a):
    return general_eigen(np.asarray(a), "eigvals", numpy_minor() < 5)[0]


def numpy_linalg_eig(a):
    both = general_eigen(np.asarray(a), "eig", numpy_minor() < 5)
    # The last name tells the result's class from that of eigh.
    return record(("eigenvalues", "eigenvectors", "<eig>"), both)


def hermitian_eigen(a, triangle, names, with_vectors):
    if triangle not in ("L", "l", "U", "u"):
        raise ValueError("UPLO argument must be 'L' or 'U'")
    require_square(a)
    stack, name = operand_of(a), names[0] if triangle in ("L", "l") else names[1]
    outputs = (
        np.empty(stack.shape[:2]),
        *((np.empty(stack.shape, stack.dtype),) if with_vectors else ()),
    )
    require_convergence(a.size == 0 or run_lapack(name, a.shape[-1:], (stack,), outputs))
    values = unstacked(outputs[0], a, part_dtype(result_dtype(a)))
    return (values, unstacked(outputs[1], a, result_dtype(a))) if with_vectors else values


def numpy_linalg_eigvalsh(a, UPLO="L"):
    return hermitian_eigen(np.asarray(a), UPLO, ("eigvalsh_lo", "eigvalsh_up"), False)


def numpy_linalg_eigh(a, UPLO="L"):
    both = hermitian_eigen(np.asarray(a), UPLO, ("eigh_lo", "eigh_up"), True)
    return record(("eigenvalues", "eigenvectors"), both)


def hermitian_svd(a, compute_uv):
    if not compute_uv:
        return np.sort(abs(np.linalg.eigvalsh(a)))[..., ::-1]
    values, vectors = np.linalg.eigh(a)
    order = np.argsort(abs(values))[..., ::-1]
    values = np.take_along_axis(values, order, -1)
    u = np.take_along_axis(vectors, order[..., None, :], -1)
    return record(("U", "S", "Vh"), (u, abs(values), adjoint(u * np.sign(values)[..., None, :])))


def numpy_linalg_svd(a, full_matrices=True, compute_uv=True, hermitian=False):
    a = np.asarray(a)
    if hermitian:
        return hermitian_svd(a, compute_uv)
    require_matrices(a)
    stack, dtype = operand_of(a), result_dtype(a)
    count, m, n = stack.shape
    values, sizes = np.empty((count, min(m, n))), (m, n, min(m, n))
    if not compute_uv:
        require_convergence(a.size == 0 or run_lapack("svd", sizes, (stack,), (values,)))
        return unstacked(values, a, part_dtype(dtype))
    u = np.empty((count, m, m if full_matrices else min(m, n)), stack.dtype)
    vh = np.empty((count, n if full_matrices else min(m, n), n), stack.dtype)
    if full_matrices:
        require_convergence(run_lapack("svd_f", sizes, (stack,), (u, values, vh)))
    else:
        require_convergence(run_lapack("svd_s", sizes, (stack,), (u, values, vh)))
    results = (
        unstacked(u, a, dtype),
        unstacked(values, a, part_dtype(dtype)),
        unstacked(vh, a, dtype),
    )
    return record(("U", "S", "Vh"), results)


def numpy_linalg_svdvals(x, /):
    return np.linalg.svd(x, compute_uv=False)


def numpy_linalg_qr(a, mode="reduced"):
    if mode not in ("reduced", "complete", "r", "raw"):
        refuse("np.linalg.qr has no such `mode`", "", "ValueError")
    a = np.asarray(a)
    require_matrices(a)
    work, dtype = new_copy(as_stack(a, 2), working_dtype(a)), result_dtype(a)
    count, m, n = work.shape
    scales = np.empty((count, min(m, n)), work.dtype)
    require_convergence(run_lapack("qr_r_raw", (m, n, min(m, n)), (), (work, scales)))
    if mode == "raw":
        return np.swapaxes(unstacked(work, a, dtype), -1, -2), unstacked(scales, a, dtype)
    kept = m if mode == "complete" and m > n else min(m, n)
    r = unstacked(np.triu(work[:, :kept]), a, dtype)
    if mode == "r":
        return r
    q = np.empty((count, m, kept), work.dtype)
    if mode == "complete" and m > n:
        require_convergence(run_lapack("qr_complete", (m, n), (work, scales), (q,)))
    else:
        require_convergence(run_lapack("qr_reduced", (m, n, kept), (work, scales), (q,)))
    return record(("Q", "R"), (unstacked(q, a, dtype), r))


def numpy_linalg_lstsq(a, b, rcond=None):
    a, b = np.asarray(a), np.asarray(b)
    if a.ndim != 2 or b.ndim not in (1, 2):
        raise np.linalg.LinAlgError("Array must be two-dimensional")
    if len(a) != len(b):
        raise np.linalg.LinAlgError("Incompatible dimensions")
    (m, n), given = a.shape, b[:, None] if b.ndim == 1 else b
    count, dtype = given.shape[1], working_dtype(a, b)
    sides = np.zeros((1, m, max(count, 1)), dtype)  # LAPACK needs one
    sides[0, :, :count] = given
    limit = np.full(1, np.finfo(float).eps * max(m, n) if rcond is None else float(rcond))
    x, errors = np.zeros((1, n, sides.shape[2]), dtype), np.empty((1, sides.shape[2]))
    rank, values = np.empty(1, np.int32), np.empty((1, min(m, n)))
    sizes, inputs = (m, n, sides.shape[2], min(m, n)), (for_gufunc(a[None], dtype), sides, limit)
    require_convergence(run_lapack("lstsq", sizes, inputs, (x, errors, rank, values)))
    if m == 0:
        x[...] = 0
    dtype = result_dtype(a, b)
    return (
        (x[0, :, 0] if b.ndim == 1 else x[0, :, :count]).astype(dtype),
        errors[0, : count if rank[0] == n and m > n else 0].astype(part_dtype(dtype)),
        rank[0],
        values[0].astype(part_dtype(dtype)),
    )


def numpy_linalg_pinv(a, rcond=None, hermitian=False, *, rtol=...):
    a = np.asarray(a)
    if rcond is not None and rtol is not ...:
        raise ValueError("`rtol` and `rcond` can't be both set.")
    if rcond is None and rtol is None:
        rcond = max(a.shape[-2:]) * np.finfo(part_dtype(a.dtype)).eps
    share = np.asarray(rcond if rcond is not None else 1e-15 if rtol is ... else rtol)
    u, s, vh = np.linalg.svd(a.conjugate(), False, hermitian=hermitian)
    inverses = np.where(s > share[..., None] * s[..., :1], 1 / s, 0)
    return np.swapaxes(vh, -1, -2) @ (inverses[..., None] * np.swapaxes(u, -1, -2))


def numpy_linalg_matrix_rank(A, tol=None, hermitian=False, *, rtol=None):
    a = np.asarray(A)
    if tol is not None and rtol is not None:
        raise ValueError("`tol` and `rtol` can't be both set.")
    if a.ndim < 2:
        return int(np.any(a != 0))
    s = np.linalg.svd(a, compute_uv=False, hermitian=hermitian)
    if tol is not None:
        return np.count_nonzero(s > np.asarray(tol)[..., None], -1)
    share = (
        max(a.shape[-2:]) * np.finfo(s.dtype).eps if rtol is None else np.asarray(rtol)[..., None]
    )
    return np.count_nonzero(s > s.max(-1, keepdims=True) * share, -1)


def numpy_linalg_cond(x, p=None):
    x = np.asarray(x)
    if x.size == 0 and math.prod(x.shape[-2:]) == 0:
        raise np.linalg.LinAlgError("cond is not defined on empty arrays")
    if p is None or p in (2, -2):
        s = np.linalg.svdvals(x)
        ratio = s[..., -1] / s[..., 0] if p == -2 else s[..., 0] / s[..., -1]
    else:
        require_square(x)
        stack = operand_of(x)
        inverse = np.empty(stack.shape, stack.dtype)
        run_lapack("inv", x.shape[-1:], (stack,), (inverse,))  # a singular one has NaNs
        norms = tuple(np.linalg.norm(m, p, (-2, -1)) for m in (stack, inverse))
        ratio = unstacked(norms[0] * norms[1], x, part_dtype(result_dtype(x)))
        ratio = ratio.astype(result_dtype(x)) if numpy_minor() < 4 else ratio
    return np.where(np.isnan(ratio) & ~np.isnan(x).any((-2, -1)), math.inf, ratio)[()]


complex_linalg_eig = numpy_linalg_eig
complex_linalg_eigvals = numpy_linalg_eigvals
complex_linalg_eigh = numpy_linalg_eigh
complex_linalg_eigvalsh = numpy_linalg_eigvalsh
complex_linalg_svd = numpy_linalg_svd
complex_linalg_svdvals = numpy_linalg_svdvals
complex_linalg_qr = numpy_linalg_qr
complex_linalg_lstsq = numpy_linalg_lstsq
complex_linalg_pinv = numpy_linalg_pinv
complex_linalg_matrix_rank = numpy_linalg_matrix_rank
complex_linalg_cond = numpy_linalg_cond
