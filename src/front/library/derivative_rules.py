"""What stands for a routine's function while it is differentiated: see lowering/calls.cpp.

The routine runs on constants. Its result then takes the derivative of a *model*, an expression that
is linear in the operands and is never computed. That gives first derivatives alone, so for higher
ones the solvers are differentiated as they are written in the kernel language.
"""

import numpy as np

from .intrinsics import (
    derivative_order,
    is_complex,
    lazy,
    outside_derivatives,
    pair,
    record,
    refuse,
    stored,
    with_derivative_of,
)
from .linear_algebra import (
    numpy_linalg_cholesky,
    numpy_linalg_det,
    numpy_linalg_inv,
    numpy_linalg_slogdet,
    numpy_linalg_solve,
)
from .sorting import has_few_items, numpy_sort, with_axis


def following(value, model):
    if is_complex(value):
        return pair(following(value.real, np.real(model)), following(value.imag, np.imag(model)))
    if not isinstance(value, np.ndarray):
        return with_derivative_of(value, np.real(np.asarray(model)[()]))
    real = np.broadcast_to(np.real(model), value.shape)
    return stored(
        lazy(value.shape, lambda *at: with_derivative_of(value[at], real[at]), value, real), ""
    )


def constant(a):
    a = np.asarray(a)
    if is_complex(a):
        return pair(constant(a.real), constant(a.imag))
    if a.dtype.kind != "f":
        return a
    return stored(lazy(a.shape, lambda *at: with_derivative_of(a[at], 0.0), a), "")


def on_constant(function, a, *rest):
    fixed = constant(a)
    return outside_derivatives(lambda: function(fixed, *rest))


def transposed(a):
    return np.swapaxes(a, -1, -2)


def adjoint(a):
    return transposed(a).conjugate()


def diagonal_of_product(a, b):
    return (transposed(a) * b).sum(-2)


def require_real(a):
    if is_complex(a):
        refuse("this decomposition has a derivative only for real matrices", "")


def differentiable_argsort(a, axis=-1, kind=None, *, stable=None):
    return on_constant(np.argsort, a, axis, kind)


def differentiable_sort(a, axis=-1, kind=None, *, stable=None):
    a, axis = with_axis(a, axis)
    if has_few_items(a, axis):
        return numpy_sort(a, axis, kind)
    return np.take_along_axis(a, np.argsort(a, axis, kind), axis)


def differentiable_linalg_solve(a, b):
    if derivative_order() > 1:
        return numpy_linalg_solve(a, b)
    a, b = np.asarray(a), np.asarray(b)
    x, inverse = on_constant(np.linalg.solve, a, constant(b)), on_constant(np.linalg.inv, a)
    if b.ndim == 1:
        return following(x, (inverse @ (b[:, None] - a @ x[..., None]))[..., 0])
    return following(x, inverse @ (b - a @ x))


def differentiable_linalg_inv(a):
    if derivative_order() > 1:
        return numpy_linalg_inv(a)
    x = on_constant(np.linalg.inv, a)
    return following(x, -(x @ np.asarray(a) @ x))


def change_of_log_det(a):
    """A singular matrix raises."""
    return (transposed(on_constant(np.linalg.inv, a)) * np.asarray(a)).sum((-2, -1))


def differentiable_linalg_det(a):
    change = change_of_log_det(a)
    if derivative_order() > 1:
        return numpy_linalg_det(a)
    value = on_constant(np.linalg.det, a)
    return following(value, value * change)


def differentiable_linalg_slogdet(a):
    if derivative_order() > 1:
        return numpy_linalg_slogdet(a)
    (sign, size), change = on_constant(np.linalg.slogdet, a), change_of_log_det(a)
    turned = following(sign, 1j * sign * change.imag) if is_complex(sign) else sign
    return record(("sign", "logabsdet"), (turned, following(size, change)))


def from_triangle(a, is_upper):
    """The Hermitian matrix that LAPACK takes it for."""
    beside = np.triu(a, 1) if is_upper else np.tril(a, -1)
    return beside + adjoint(beside) + np.eye(a.shape[-1], dtype=np.bool) * a.real


def differentiable_linalg_cholesky(a, /, *, upper=False):
    if derivative_order() > 1:
        return numpy_linalg_cholesky(a, upper=upper)
    factor = on_constant(lambda m: np.linalg.cholesky(m, upper=upper), a)
    lower = adjoint(factor) if upper else factor
    inverse = on_constant(np.linalg.inv, lower)
    inner = inverse @ from_triangle(np.asarray(a), upper) @ adjoint(inverse)
    model = lower @ (0.5 * (np.tril(inner) + np.tril(inner, -1)))
    return following(factor, adjoint(model) if upper else model)


def over_gaps(change, values):
    """Element (i, j) over values[j] - values[i], and 0 on the diagonal."""
    is_diagonal = np.eye(values.shape[-1], dtype=np.bool)
    return np.where(is_diagonal, 0, change / (values[..., None, :] - values[..., :, None]))


def hermitian_change(a, triangle):
    values, vectors = on_constant(np.linalg.eigh, a, triangle)
    return values, vectors, from_triangle(np.asarray(a), triangle in ("U", "u")) @ vectors


def differentiable_linalg_eigvalsh(a, UPLO="L"):
    values, vectors, turned = hermitian_change(a, UPLO)
    return following(values, diagonal_of_product(adjoint(vectors), turned))


def differentiable_linalg_eigh(a, UPLO="L"):
    require_real(a)
    values, vectors, turned = hermitian_change(a, UPLO)
    both = (
        following(values, diagonal_of_product(adjoint(vectors), turned)),
        following(vectors, vectors @ over_gaps(adjoint(vectors) @ turned, values)),
    )
    return record(("eigenvalues", "eigenvectors"), both)


def differentiable_linalg_svd(a, full_matrices=True, compute_uv=True, hermitian=False):
    a = np.asarray(a)
    if hermitian:
        a = from_triangle(a, False)
    u, s, vh = on_constant(np.linalg.svd, a, False)
    v = adjoint(vh)
    values = following(s, diagonal_of_product(adjoint(u), a @ v))
    if not compute_uv:
        return values
    require_real(a)
    if full_matrices and a.shape[-2] != a.shape[-1]:
        raise ValueError(
            "a kernel can differentiate the SVD of an oblong matrix only with full_matrices=False"
        )
    inner, across = adjoint(u) @ a @ v, s[..., None, :]
    left, right = inner * across, transposed(across) * inner
    # These two terms are zero unless the matrix is tall, or wide.
    tall = np.where(a.shape[-2] > a.shape[-1], (a @ v - u @ inner) / across, 0)
    wide = np.where(a.shape[-2] < a.shape[-1], (adjoint(a) @ u - v @ adjoint(inner)) / across, 0)
    new_u = u @ over_gaps(left + adjoint(left), s * s) + tall
    new_v = v @ over_gaps(right + adjoint(right), s * s) + wide
    return record(("U", "S", "Vh"), (following(u, new_u), values, following(vh, adjoint(new_v))))


def differentiable_linalg_qr(a, mode="reduced"):
    a = np.asarray(a)
    require_real(a)
    if mode not in ("reduced", "r"):
        refuse("np.linalg.qr has a derivative only in the modes 'reduced' and 'r'", "")
    q, r = on_constant(np.linalg.qr, a)
    count = q.shape[-1]
    moved = a[..., :count] @ on_constant(np.linalg.inv, r[..., :count])
    inner = adjoint(q) @ moved
    turn = np.tril(inner, -1) - adjoint(np.tril(inner, -1))
    new_r = following(r, np.triu(adjoint(q) @ a - turn @ r))
    if mode == "r":
        return new_r
    return record(("Q", "R"), (following(q, q @ (turn - inner) + moved), new_r))


def pseudoinverse_model(a, x):
    """It holds while the rank stays as it is."""
    fixed, back = constant(a), adjoint(a)
    left, right = x @ (adjoint(x) @ back), (back @ adjoint(x)) @ x
    return left - (left @ fixed) @ x + right - x @ (fixed @ right) - (x @ a) @ x


def differentiable_linalg_pinv(a, rcond=None, hermitian=False, *, rtol=...):
    a = from_triangle(np.asarray(a), False) if hermitian else np.asarray(a)
    x = on_constant(lambda m: np.linalg.pinv(m, rcond, rtol=rtol), a)
    return following(x, pseudoinverse_model(a, x))


def differentiable_linalg_lstsq(a, b, rcond=None):
    a, b = np.asarray(a), np.asarray(b)
    fixed_a, fixed_b = constant(a), constant(b)
    x, errors, rank, values = on_constant(np.linalg.lstsq, a, fixed_b, rcond)
    share = np.finfo(float).eps * max(a.shape) if rcond is None else rcond
    inverse, misfit = on_constant(np.linalg.pinv, a, share), fixed_b - fixed_a @ x
    change, free = b - a @ x, adjoint(a) @ (adjoint(inverse) @ x)
    model = inverse @ (change + adjoint(inverse) @ (adjoint(a) @ misfit) - fixed_a @ free) + free
    squares = np.atleast_1d(2 * (misfit.conjugate() * change).sum(0))[: len(errors)]
    sizes = np.linalg.svd(a, compute_uv=False)
    return following(x, model), following(errors, squares), rank, following(values, sizes)
