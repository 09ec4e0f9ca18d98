"""What differs between releases of NumPy 2. `./dev wheel` runs this with old and new ones."""

import enum

import numpy as np
import pytest
from oracle import check, check_program, define


class Level(enum.IntEnum):
    HIGH = 100


@pytest.mark.parametrize(
    "expression",
    [
        "np.floor(a), np.ceil(a[0, 0]), np.trunc(a > 1), np.floor(a.astype(np.int8))",
        "np.count_nonzero(a), np.count_nonzero(a, 0)",
        "a.astype(np.uint8) + Level.HIGH, np.float32(2) * Level.HIGH",
        "np.linalg.svdvals(a), np.linalg.pinv(a), abs(np.linalg.svd(a).U[0, 0])",
        "np.linalg.qr(a).R, np.linalg.lstsq(a, a[:, 0] + 1)[0]",
        "np.digitize(a, np.array([1, 2, np.nan]))",
        "np.clip(a.astype(np.uint8), -2, 2)",
        "np.linalg.norm(a[:0], np.inf, 0)",
        "np.cov(a[:1], rowvar=False, bias=True), np.cov(a, rowvar=False)",
        "np.linalg.cond(a[:2, :2] + 1j, 1)",
        "np.percentile(a / 3, np.float32(30.1)), np.quantile(np.float32(a), np.float64(0.5))",
        "np.quantile(np.arange(10), [0.25, 0.35, 0.45], method='closest_observation')",
        "np.unique(a, False, True, axis=0), np.unique(a, False, True, axis=-1)",
        "np.arccosh(a * 0 + complex(0, np.nan)).imag",
        "np.float32(a) ** a[1, 1], np.float32(a) ** a[0, 0], np.float32(a) ** np.float64(0.5)",
        "a.astype(np.int8) ** a[1, 1], (a > 1) ** 2.0, (a > 1) ** a[1, 1], a ** np.float32(2)",
        "a.astype(np.complex64) ** np.int64(2), np.signbit(((a * -0.0).astype(complex) ** 1).real)",
    ],
)
def test_functions(expression):
    tall = np.array([[3, 0], [1, 2], [2, 7]])
    function = define(f"def kernel(a): return {expression}", Level=Level)
    check(function, (tall,), (tall.T.copy(),), rtol=1e-12, targets=["cpu"])


def test_a_store_into_rounded_integers():
    def function(a, decimals):
        np.round(a, decimals)[0] = 7
        return a

    check(function, (np.arange(3), 0), (np.arange(3), -1), targets=["cpu"])


def test_multinomial_draws_with_no_trials_or_no_chance():
    def draws(source, n):
        return source.multinomial(n, np.arange(6) / 15), source.random()

    check_program(draws, *((np.random.RandomState(3), n) for n in (0, 900)), targets=["cpu"])


def test_a_long_stream_of_binomial_draws():
    """The last test of their method decides only one draw in many thousands."""
    calls = [(np.random.RandomState(5), n, p) for n, p in ((62, 0.5), (400, 0.7), (10**9, 1e-3))]
    check_program(lambda r, n, p: r.binomial(n, p, 1_000_000), *calls, targets=["cpu"])
