"""Sorts and their kin, at the lengths where their method changes, against NumPy's stable sort."""

import lanefold as lf
import numpy as np
import pytest
from oracle import assert_same, check, define

RNG = np.random.default_rng(5)
LENGTHS = [0, 1, 2, 7, 33, 129, 1000, 9001, 70_001]
DTYPES = ["?", "i1", "u2", "i4", "u4", "i8", "u8", "f4", "f8"]


def inputs(dtype, n):
    """Random, full of ties, in order, reversed, constant, like organ pipes, and nearly alike."""
    dtype = np.dtype(dtype)
    if dtype.kind == "f":
        spread = RNG.standard_normal(n).astype(dtype)
        odd = np.array([np.nan, -np.nan, 0.0, -0.0, np.inf, -np.inf, 1], dtype)
        close = np.append(1 + RNG.integers(0, 999, n) * np.finfo(dtype).eps, -1e30).astype(dtype)
        yield np.where(RNG.random(n) < 0.3, RNG.choice(odd, n), spread)
    else:
        spread = np.frombuffer(RNG.bytes(n * 8), "i8").astype(dtype)
        close = np.append(RNG.integers(0, 999, n), -(2**63)).astype(dtype)
    rising = np.sort(spread)
    yield from (spread, RNG.integers(0, 3, n).astype(dtype), rising, rising[::-1].copy(), close)
    yield from (np.ones(n, dtype), np.concatenate((rising[::2], rising[::-2])))


@pytest.mark.parametrize("dtype", DTYPES)
def test_sorts_are_stable_on_any_number_of_threads(dtype):
    def both(a):
        return np.sort(a), np.argsort(a)

    kernels = [lf.kernel(both, threads=threads) for threads in (1, 3)]
    for a in (a for n in LENGTHS for a in inputs(dtype, n)):
        order = np.argsort(a, stable=True)
        for kernel in kernels:
            values, places = kernel(a)
            assert_same(places, order)
            assert values.tobytes() == a[order].tobytes()


@pytest.mark.parametrize("dtype", ["i2", "u4", "i8", "f4", "f8"])
def test_partitions(dtype):
    def both(a, k):
        return np.partition(a, k), np.argpartition(a, k)

    kernels = [lf.kernel(both, threads=threads) for threads in (1, 3)]
    for a in (a for n in LENGTHS[1:] for a in inputs(dtype, n)):
        rising = np.sort(a)
        for kth in (0, len(a) // 2, -1, np.array([len(a) // 3, -1, 0, len(a) // 3])):
            values, places = kernels[0](a, kth)
            assert_same(kernels[1](a, kth), (values, places))
            assert_same(np.sort(places), np.arange(len(a)))
            for parted in (values, a[places]):
                for k in np.atleast_1d(kth):
                    assert np.array_equal(parted[k], rising[k], equal_nan=True)
                    assert np.array_equal(np.sort(parted[:k]), rising[:k], equal_nan=True)


@pytest.mark.parametrize("dtype", ["i2", "u4", "i8", "u8", "f4", "f8"])
def test_many_short_rows(dtype):
    @lf.kernel
    def all_four(a, k):
        return np.sort(a), np.argsort(a), np.partition(a, k), np.argpartition(a, k)

    for length in (*range(1, 35), 63, 100, 128, 129):
        for a in inputs(dtype, 37 * length):
            rows, k = a[-37 * length :].reshape(37, length), length // 2
            order = np.argsort(rows, stable=True)
            rising = np.take_along_axis(rows, order, 1)
            values, places, parted, parting = all_four(rows, k)
            assert values.tobytes() == rising.tobytes()
            assert_same(places, order)
            for each in (parted, np.take_along_axis(rows, parting, 1)):
                assert np.array_equal(np.sort(each[:, :k]), rising[:, :k], equal_nan=True)
                assert np.array_equal(each[:, k], rising[:, k], equal_nan=True)


@pytest.mark.parametrize("dtype", ["i1", "i4", "i8"])
def test_integers_of_few_values_at_the_ends_of_their_range(dtype):
    def kernel(a, b):
        return np.sort(a), a.argsort(kind="stable"), np.isin(a, b), np.isin(b, a[:9], invert=True)

    limits, steps = np.iinfo(dtype), RNG.integers(0, 90, 999)
    low, high = (limits.min + steps).astype(dtype), (limits.max - steps).astype(dtype)
    pairs = [
        (low, low[:20]),
        (high, high[:20]),
        (low, high),
        (high, np.r_[low, high]),
        (low, low[:0]),
    ]
    check(kernel, *pairs, targets=["cpu"])


TABLE = np.round(RNG.standard_normal((9, 300, 4)), 1)
HOLES = np.where(TABLE > 1.5, np.nan, TABLE)
METHODS = """linear lower higher nearest midpoint inverted_cdf averaged_inverted_cdf
closest_observation interpolated_inverted_cdf hazen weibull median_unbiased
normal_unbiased""".split()


@pytest.mark.parametrize("method", METHODS)
def test_quantiles_of_integers(method):
    calls = (
        f"np.quantile(a, 0.3, 1, method={method!r}), np.nanpercentile(a, 55.0, method={method!r})"
    )
    whole = (TABLE[:, :20, 0] * 10).astype(np.int16)
    check(define(f"def kernel(a): return {calls}"), (whole,), rtol=1e-12, targets=["cpu"])


@pytest.mark.parametrize(
    "expression",
    [
        "np.sort(a, 1) + 0, np.sort(a.T) + 0, a.argsort(0, 'stable'), np.sort(a, None) + 0",
        "np.median(a, 1), np.median(a, (0, 2)), np.median(a), np.nanmedian(a, 1, keepdims=True)",
        "[np.median(row) for row in a], [np.sort(row[:, 0])[3] + 0 for row in a]",
        "np.sort(np.array([a[0, 0, 0], np.nan, a[1, 1, 1], -1]))",
        "np.median(a[0, :5, 0] * np.ones(5))",
        "(b := a.copy()).sort(), b + 0, (c := a.copy()).sort(0), c + 0",
        "np.lexsort((a[0], a[1] > 0), 0), np.lexsort(a[:, :, 0] > 0)",
        "np.sort(z := a[0] + 1j * a[1], 0) + 0, z.argsort(kind='stable'), np.sort_complex(a[0, 0])",
        "np.unique(a[0] > 0, True, True, True, 0), np.unique(a[0, :9] > 0, axis=1)",
        "np.unique(a + 0.0, return_counts=True), np.unique(a + 0.0, equal_nan=False)",
        "np.unique_counts((a > 0) * 3), np.unique_inverse(a[0] > 1)",
        "np.intersect1d(a[0] + 0, a[1] + 0), np.union1d(a[0] + 0, a[1] + 0)",
        "np.setdiff1d(a[0] + 0, a[1, :9]), np.setxor1d(a[0] + 0, a[1, :9] + 0)",
        "np.intersect1d(a[0] + 0, a[1, :9] + 0, return_indices=True)",
        "np.searchsorted(b := a[0, :, 0], a[1], 'right', np.argsort(b))",
        "np.quantile(a, 1), np.percentile(a, [5, 50], (1, 2))",
        *(f"np.quantile(a, [0, 0.25, 0.505, 1], 1, method={method!r})" for method in METHODS),
    ],
)
def test_expressions(expression):
    kernel = define(f"def kernel(a): return {expression}")
    check(kernel, (TABLE,), (HOLES,), rtol=1e-13, targets=["cpu"])


def test_an_array_that_is_read_only_is_not_sorted():
    a = np.arange(99.0)[::-1].copy()
    a.flags.writeable = False
    with pytest.raises(ValueError, match="read-only"):
        lf.kernel(lambda a: a.sort())(a)


def test_an_axis_may_be_an_argument():
    def kernel(a, axis):
        return a.sum(axis), np.sort(a, axis - 1) + 0

    check(kernel, *((TABLE[:3, :5], axis) for axis in (0, 2, -1, 1, 0, 3)), rtol=1e-13)
