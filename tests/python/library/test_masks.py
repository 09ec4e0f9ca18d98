"""Reading and writing through a mask, with and without a copy."""

import lanefold as lf
import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided
from oracle import assert_same, check, define, guarded


def kernel_of(body):
    lines = "\n    ".join(body.split("; "))
    return define(f"def kernel(x, y, m):\n    {lines}")


def numbers(shape, dtype=np.float64, seed=0):
    rng = np.random.default_rng(seed)
    values = rng.integers(-8, 9, shape) / 4
    return (values + 1j * rng.permutation(values) if dtype is complex else values * 2).astype(dtype)


def operands(shape, dtype=np.float64, mask_axes=None):
    x, y = numbers(shape, dtype), numbers(shape, dtype, 1)
    return x, y, numbers(shape[:mask_axes], seed=2) > 0


def calls(shape, dtype=np.float64, mask_axes=None):
    """A usual mask, a full one, an empty one, a single element, and shapes that do not match."""
    x, y, m = operands(shape, dtype, mask_axes)
    single = np.arange(m.size).reshape(m.shape) == 3
    masks = m, m | True, m & False, single, m[1:].copy()
    return *((x, y, mask) for mask in masks), (x, y[1:].copy(), m), (x[:0], y[:0], m[:0])


def assert_one_pass(function, *arguments):
    report = lf.kernel(function).explain(*arguments)
    assert "temporary array" not in report, report
    assert "vectorized:" in report, report
    assert "0 kept" in report or "index checks" not in report, report


FOLDS = [
    "return x[m].sum(), len(x[m]), x[m].size, np.count_nonzero(x[m])",
    "return x[y > 0.25].mean()",
    "return x[m].min(), np.max(y[m])",
    "return x[m].any(), (x[m] > -3).all()",
    "return x[m].var(), (x[m] - y[m]).std(ddof=1)",
    "return (x[m] * y[m]).sum()",
    "return np.mean((x[m] - y[m]) ** 2)",
    "return (x[y > 0] * y[y > 0]).sum()",
    "return x[(x > -1) & (y < 2)].sum()",
    "s = x[m]; return s[s > 1].sum()",
]

UPDATES = [
    "x[m] = x[m] ** 2 + y[m]",
    "x[m] += y[m]",
    "x[m] = np.exp(y[m])",
    "x[x > 0] = x[x > 0] * 2",
    "x[x < y] -= 1",
    "x[m] = np.where(y[m] > 0, x[m], -y[m])",
]


@pytest.mark.parametrize("body", FOLDS + UPDATES)
def test_folds_and_updates_need_no_copy(body):
    function = kernel_of(body)
    check(function, *calls((37,)), *calls((5, 9), np.float32), rtol=1e-12)
    assert_one_pass(function, *operands((37,)))


@pytest.mark.parametrize("body", ["return x[m].mean()", "return x[m].max()", "x[m] += y[m]"])
def test_threads_share_a_mask(body):
    kernel, arguments = lf.kernel(kernel_of(body), threads=2), operands((37,))
    assert "thread" in kernel.explain(*arguments)
    x, y, m = operands((300_000,))
    check(kernel_of(body), (x, y, m), rtol=1e-12, targets=["cpu"], threads=2)


@pytest.mark.parametrize(
    "body",
    [
        "x[m] = x[m] ** 2 + y[m]",
        "x[m] *= y[m]",
        "x[m] = 1j",
        "x[m] = y[m].real",
        "return (x[m] * y[m]).sum(), x[m].mean()",
    ],
)
def test_both_parts_of_complex_numbers_share_a_loop(body):
    check(kernel_of(body), *calls((37,), complex), rtol=1e-12)
    assert_one_pass(kernel_of(body), *operands((37,), complex))


def test_mandelbrot():
    def kernel(c, steps):
        z, count = np.zeros_like(c), np.zeros(c.shape, np.int32)
        for _ in range(steps):
            m = abs(z) < 2
            z[m] = z[m] ** 2 + c[m]
            count[m] += 1
        return count

    c = np.linspace(-2.01, 1, 19) + 1j * np.linspace(-1.03, 1, 11)[:, None]
    check(kernel, (c, 12), (c, 0), (c[:0], 3))
    assert "side by side" not in lf.kernel(kernel).explain(c, 12)


@pytest.mark.parametrize(
    "body",
    [
        "return x[m].sum(axis=0), (x[m] * y[m]).sum(axis=1).max(), x[m, 1].sum(), x[m, 1:].min()",
        "x[m] = y[m] * 2; x[m, -1] += y[m, 0]; y[m] = x[0]; y[m, ::2] = 7",
        "x[m] = x[m, ::-1]; y[m] -= y[m].sum(axis=1, keepdims=True)",
        "x.T[:, m] += y.T[:, m]; return x.T[:, m].sum(axis=1), y.T[1, m], y.T[None, :, m]",
        "return x[m, 4].sum()",
        "x[y[:, 0] > 0] = 0; y[y[:, 0] > 0] *= -1",
    ],
)
def test_a_mask_over_some_axes(body):
    check(kernel_of(body), *calls((13, 4), np.int32, 1))


@pytest.mark.parametrize(
    "body",
    [
        "return x[m], (x[m] + y[m])[::-1], np.sort(y[m]).sum(), x[m][0]",
        "return x[m].argmax(), np.cumsum(x[m]), x[m] @ y[m], x[m].prod()",
        "s = x[m]; return s - s.sum(), (s[:, None] * s).sum(), np.ones(len(s)).sum()",
        "s = x[m]; x[...] = 0; return s.sum()",
        "s = x[m]; m[...] = ~m; return s.sum(), x[m].sum(), (s * 2).sum()",
        "s = x[m]; t = s; s += 1; return t.sum(), x.sum()",
        "k = x > 0; x[k] = -x[k]; return x[k].sum(), x[x > 0].sum()",
        "s = x[m]; for i in range(3):;     y[i] = s.sum() + x[m].sum();     m[i] ^= True",
        "x[m], y[m] = y[m], x[m]",
        "x[m] = x[m][::-1]",
        "x[m] = y[m[::-1]]; y[m] = x[m[::-1]] + y[m]",
        "x[m] = x[::-1][m]",
        "x[1:][m[1:]] += x[:-1][m[1:]]",
        "x[m] = y[: m.sum()]",
        "x[m] = y[:1]; y[m] += x[:1]",
        "x[m] = y[:3]",
        "x[m] = y[m] * 0.75",
        "m[m] = x[m] > 0",
        "m[m] = ~m[::-1][m]",
        "x[y >= 0] = x[y >= 0] ** y[y >= 0]; x[m] //= y[m]",
        "x[m] **= y[m]",
        "return (x[m] + y[~m]).sum()",
        "return x[x > 0].sum() if m[0] else x[x > 0].size + y[x > 1].sum()",
    ],
)
def test_orders_of_reads_and_writes_and_errors(body):
    check(kernel_of(body), *calls((21,), np.int64)[:-1])


@pytest.mark.parametrize("body", ["x[m] += y[m][None]", "x[m] = y[m][None]", "x[m] += 0.5"])
def test_values_that_never_fit(body):
    check(kernel_of(body), operands((21,), np.int64))


@pytest.mark.parametrize("body", ["x[m] = x[: m.sum()]{}", "m[m[::-1]{}] = x[m[::-1]] > 0"])
def test_an_assignment_reads_all_before_it_writes(body):
    """NumPy's own result here hangs on the order of its loop."""
    ours, theirs = operands((21,)), operands((21,))
    lf.kernel(kernel_of(body.format("")))(*ours)
    kernel_of(body.format(".copy()"))(*theirs)
    assert_same(ours, theirs)


def test_only_a_selection_that_must_be_an_array_is_one():
    report = lf.kernel(kernel_of("return np.exp(x[m])")).explain(*operands((9,)))
    assert "temporary array: the elements under a mask are needed side by side" in report


def test_arguments_that_overlap():
    def kernel(x, y, m):
        x[m] += y[m]

    m = numbers(30) > -2
    for views in (
        lambda a: (a[1:31], a[:30]),
        lambda a: (a[:30], a[:30]),
        lambda a: (a[:30], a[39:9:-1]),
        lambda a: (as_strided(a, (30,), (0,)), a[10:]),
    ):
        for dtype in (np.float64, complex):
            ours, theirs = numbers(40, dtype), numbers(40, dtype)
            lf.kernel(kernel)(*views(ours), m)
            kernel(*views(theirs), m)
            assert_same(ours, theirs)


def test_elements_that_are_left_out_have_no_say():
    x = guarded(35, np.float64)
    x[:] = np.resize([np.nan, 2, np.inf, -1, -np.inf], 35)
    function = kernel_of("return x[m].sum(), x[m].min(), x[m].max(), x[m].std(), x[m].prod()")
    assert_same(lf.kernel(function)(x, x, np.isfinite(x)), function(x, x, np.isfinite(x)), 1e-12)


def test_a_reproducible_sum_is_that_of_the_selected_elements():
    x = np.random.default_rng(0).normal(size=3000) * 10.0 ** (np.arange(3000) % 9)
    masked = lf.kernel(kernel_of("return x[m].sum()"), math="reproducible")
    plain = lf.kernel(kernel_of("return x.sum()"), math="reproducible")
    assert masked(x, x, x > 0) == plain(x[x > 0], x, x > 0)
