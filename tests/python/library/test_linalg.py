"""np.linalg and np.fft against NumPy, by the norm of the difference."""

import lanefold as lf
import numpy as np
import pytest
from oracle import define, outcome

RNG = np.random.default_rng(6)


def random(dtype, *shape):
    a = RNG.standard_normal(shape)
    return (a + 1j * RNG.standard_normal(shape) if np.dtype(dtype).kind == "c" else a * 3).astype(
        dtype
    )


def assert_close(got, want, roundings):
    if isinstance(want, Exception):
        assert type(got) is type(want) or isinstance(got, type(want)), (got, want)
        return
    if isinstance(got, Exception):
        raise got
    assert type(got) is type(want)
    if isinstance(want, tuple):
        for pair in zip(got, want, strict=True):
            assert_close(*pair, roundings)
        return
    got, want = np.asarray(got), np.asarray(want)
    assert (got.shape, got.dtype) == (want.shape, want.dtype)
    finite = np.isfinite(want)
    assert np.array_equal(got[~finite], want[~finite], equal_nan=True)
    eps = np.finfo(want.dtype).eps if want.dtype.kind in "fc" else 0
    assert np.linalg.norm((got - want)[finite]) <= roundings * eps * np.linalg.norm(want[finite])


def compare(expression, calls, roundings=200, **options):
    function = define(f"def kernel(a, b, n=0): return {expression}")
    kernel = lf.kernel(function, **options)
    for arguments in calls:
        try:
            assert_close(outcome(kernel, arguments), outcome(function, arguments), roundings)
        except Exception as error:
            error.add_note(str([(np.shape(x), np.result_type(x)) for x in arguments]))
            raise


def systems(dtype, stack, sizes):
    """Positive definite with their rows in order, and in need of pivots when those are reversed."""
    for n in sizes:
        root = random(dtype, *stack, n, n)
        yield root @ root.mT.conj() + 9 * n * np.eye(n, dtype=dtype), random(dtype, *stack, n, 3)


SOLVERS = [
    "np.linalg.solve(a[..., ::-1, :], b)",
    "np.linalg.inv(a[..., ::-1, :])",
    "np.linalg.det(a[..., ::-1, :] / (18 * a.shape[-1] + 1)), np.linalg.slogdet(a[..., ::-1, :])",
    "np.linalg.cholesky(np.tril(a)), np.linalg.cholesky(np.triu(a), upper=True)",
]


@pytest.mark.parametrize("expression", SOLVERS)
@pytest.mark.parametrize(
    ("dtype", "stack", "math"),
    [
        ("f8", (), "reproducible"),
        ("f4", (3, 7), "accurate"),
        ("c16", (2,), "accurate"),
        ("c8", (), "reproducible"),
    ],
)
def test_solvers(expression, dtype, stack, math):
    calls = list(systems(dtype, stack, (0, 1, 3, 13, 101) if dtype != "c8" else (0, 1, 3)))
    a, b = calls[2]
    compare(expression, [*calls, (a * 0, b), (a[..., :2].copy(), b)], 900, math=math)


@pytest.mark.parametrize(
    "expression",
    [
        "np.linalg.eigh(a), np.linalg.eigvalsh(a, 'U')",
        "np.linalg.eig(a), np.linalg.eigvals(a[..., ::-1, :] - b[..., :1])",
        "np.linalg.svd(b), np.linalg.svd(b.mT, False), np.linalg.svdvals(b)",
        "np.linalg.svd(a, hermitian=True), np.linalg.svd(-a, compute_uv=False, hermitian=True)",
        "np.linalg.qr(b), np.linalg.qr(b, 'complete')",
        "np.linalg.qr(b.mT, 'r'), np.linalg.qr(b, 'raw')",
        "np.linalg.pinv(b), np.linalg.matrix_rank(b @ b.mT.conj()), np.linalg.matrix_rank(b, 2.0)",
        "np.linalg.cond(a), np.linalg.cond(a, 1), np.linalg.cond(a * 0, 'fro')",
        "np.linalg.matrix_norm(b, ord=2), np.linalg.norm(b, 'nuc', (-1, -2), True)",
        "np.linalg.matrix_norm(b, ord=-1), np.linalg.vector_norm(b, ord=3), np.linalg.trace(a)",
        "np.linalg.lstsq(b, a), np.linalg.lstsq(b.mT, b[..., 0, :])",
        "np.linalg.solve(a, b.reshape(-1)[: a.shape[-1]]), np.linalg.matrix_power(a / 99, -2)",
        "a @ b, np.dot(b.reshape(-1, 3).T, b.reshape(-1, 3))",
    ],
)
@pytest.mark.parametrize(("dtype", "stack"), [("f8", ()), ("c8", (2, 2))])
def test_decompositions(expression, dtype, stack):
    compare(expression, systems(dtype, stack, (1, 4, 9)))


def test_tensors_as_matrices():
    a, b = random("f8", 6, 2, 3) + 4 * np.eye(6).reshape(6, 2, 3), random("f8", 6)
    compare("np.linalg.tensorsolve(a, b), np.linalg.tensorinv(a, 1)", [(a, b)], 900)


def test_lapack_is_refused_where_it_would_break_a_promise():
    with pytest.raises(lf.CompileError, match="needs LAPACK"):
        lf.kernel(lambda a: np.linalg.eigh(a), math="reproducible")(np.eye(2))


@pytest.mark.parametrize("dtype", ["f4", "f8", "c8", "c16", "i2"])
@pytest.mark.parametrize(
    "expression",
    [
        "np.fft.fft(a), np.fft.ifft(a, n, 0, 'ortho'), np.fft.fftn(a), np.fft.ifft2(a, (n, 3))",
        "np.fft.rfft(a.real, n, 1), np.fft.rfftn(a.real), np.fft.ihfft(a.real, norm='forward')",
        "np.fft.irfft(a), np.fft.irfft(a, n, 0), np.fft.irfft2(a), np.fft.hfft(a, n)",
        "np.fft.fftshift(a), np.fft.ifftshift(a, 1), np.fft.fftfreq(n, 0.5), np.fft.rfftfreq(n)",
    ],
)
def test_transforms(expression, dtype):
    shapes = [(2, 3, 4), (5, 1, 7), (3, 40, 97), (2, 2, 1)]
    compare(expression, [(random(dtype, *shape), 0, n) for shape in shapes for n in (1, 6, 11)], 9)


@pytest.mark.parametrize(
    ("expression", "dtype"),
    [("np.fft.ifft(a, n)", "c16"), ("np.fft.rfft(a, n, 0)", "f4"), ("np.fft.irfft(a, n)", "c16")],
)
def test_transforms_that_run_on_every_target(expression, dtype):
    calls = [(random(dtype, 3, 300), 0, n) for n in (0, 1, 2, 3, 16, 97, 256, 1009)]
    compare(expression, calls, 9, math="reproducible")


def test_a_transform_has_the_same_bits_on_any_number_of_threads():
    a = random("f4", 3, 1001, 64)
    one, *others = (lf.kernel(lambda a: np.fft.rfft2(a), threads=n)(a) for n in (1, 2, 5))
    assert all(np.array_equal(one, other) for other in others)
