"""Plans that block factorizations, take nests by bands, or share allocations."""

import math

import lanefold as lf
import numpy as np
import pytest
from oracle import assert_same
from test_scheduler import agrees, eager, numbers  # noqa: F401 - eager is a fixture

BLOCKED = "most of its work is a product"


def cholesky(a, low):
    for i in range(len(a)):
        for j in range(i + 1):
            s = a[i, j]
            for k in range(j):
                s -= low[i, k] * low[j, k]
            low[i, j] = math.sqrt(s) if i == j else s / low[j, j]


def eliminate(a, lu):
    lu[:] = a
    for k in range(len(a)):
        for i in range(k + 1, len(a)):
            lu[i, k] /= lu[k, k]
            for j in range(k + 1, len(a)):
                lu[i, j] -= lu[i, k] * lu[k, j]


def substitute(a, x):
    for i in range(len(a)):
        for c in range(len(a)):
            s = a[i, c]
            for k in range(i):
                s -= a[i, k] * x[k, c]
            x[i, c] = s / a[i, i]


def positive_definite(n):
    a = np.random.default_rng(n).uniform(0, 1, (n, n))
    return a @ a.T + n * np.eye(n)


@pytest.mark.usefixtures("eager")
@pytest.mark.parametrize("function", [cholesky, eliminate, substitute])
def test_blocks_of_a_few_rows(function):
    calls = [(positive_definite(n), np.zeros((n, n))) for n in (23, 22, 21, 10, 4, 1, 0)]
    agrees(function, *calls, says=[BLOCKED], rtol=1e-9)


@pytest.mark.parametrize("n", [95, 96, 128, 201])
def test_blocks_at_their_real_size(n):
    a = positive_definite(n)
    low, lu, x = np.zeros((3, n, n))
    lf.kernel(cholesky)(a, low)
    lf.kernel(eliminate)(a, lu)
    lf.kernel(substitute)(a, x)
    for product in (low @ low.T, (np.tril(lu, -1) + np.eye(n)) @ np.triu(lu), np.tril(a) @ x):
        np.testing.assert_allclose(product, a, rtol=1e-9)


def test_a_blocked_factorization_raises_for_a_matrix_that_is_not_positive():
    a = positive_definite(200)
    a[150, 150] = -1
    with pytest.raises(ValueError, match="math domain error"):
        lf.kernel(cholesky)(a, np.zeros_like(a))


def two_layers(x, first, second):
    return np.maximum(x @ first - 80, 0) @ second


def test_a_large_middle_array_passes_by_bands():
    call = numbers(4001, 4), numbers(4, 600), numbers(600, 5)
    kernel = lf.kernel(two_layers)
    assert "is never whole" in kernel.explain(*call)
    assert_same(kernel(*call), two_layers(*call))


def test_a_long_sum_in_strips_keeps_its_order():
    def product(a, b, out):
        for i in range(len(a)):
            for j in range(b.shape[1]):
                for k in range(len(b)):
                    out[i, j] += a[i, k] * b[k, j]

    a, b = np.random.default_rng(0).uniform(-1, 1, (2, 6000, 40))
    got, want = np.ones((2, 40, 40))
    kernel = lf.kernel(product, math="reproducible")
    assert "cut into strips" in kernel.explain(a.T.copy(), b, got)
    kernel(a.T.copy(), b, got)
    for k in range(len(b)):
        want += np.outer(a[k], b[k])
    assert_same(got, want)


def test_a_test_that_holds_for_whole_rows_is_made_once():
    def add_rows(wanted, a, out):
        for i in range(len(a)):
            for j in range(a.shape[1]):
                if wanted[i] > 4:
                    out[i, j] += a[i, j]

    calls = [(numbers(m), numbers(m, n), numbers(m, n)) for m, n in [(9, 37), (3, 0), (1, 1)]]
    agrees(add_rows, *calls, says=["is made ahead of it"])


@pytest.mark.usefixtures("eager")
def test_threads_share_an_inner_loop_whose_range_an_earlier_loop_found():
    def fill(x, out):
        for t in range(1, len(out)):
            width = 0
            for i in range(len(x)):
                width = max(width, int(x[i]) + int(out[t - 1, 0, 0]) % 2)
            for i in range(out.shape[1]):
                for j in range(width):
                    out[t, i, j] += width

    agrees(fill, (numbers(30, dtype=np.int16), numbers(3, 2, 12, dtype=np.int16)))


def test_recurrences_with_scratch_arrays_run_together():
    def solve(diagonal, x):
        n = x.shape[1]
        for s in range(len(x)):
            ratio, seen = np.empty(n), np.zeros(2, np.int8)
            ratio[0] = 1 / diagonal[s, 0]
            for i in range(1, n):
                ratio[i] = 1 / (diagonal[s, i] + 3 - ratio[i - 1])
                x[s, i] = (x[s, i] - x[s, i - 1]) * ratio[i]
                seen[i % 2] += 1
            for i in range(n - 2, -1, -1):
                x[s, i] -= ratio[i] * x[s, i + 1] + seen[1]

    shapes = [(19, 7), (8, 1), (3, 40_000), (0, 4)]
    agrees(
        solve,
        *[(numbers(*s), numbers(*s, high=5)) for s in shapes],
        says=["share an allocation"],
        rtol=1e-9,
    )
