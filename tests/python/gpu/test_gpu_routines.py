"""Scans, sorts, scatters, transforms and draws give NumPy's results on a GPU, in parallel."""

import os
import warnings

import lanefold as lf
import numpy as np
import pytest
from gpu_cases import whole
from oracle import check, check_program

# A card runs these on either target.
TARGET = os.environ.get("LANEFOLD_TEST_GPU", "vulkan")
LONG = 300_007

pytestmark = pytest.mark.filterwarnings("error")


def running_sums(x):
    return np.cumsum(x), np.cumsum(x[:299_000].reshape(-1, 1000), axis=1)


def running_peak(x):
    return np.maximum.accumulate(x)


def in_order(x):
    return np.sort(x), np.argsort(x, kind="stable")


def rows_in_order(x):
    return np.sort(x[:299_000].reshape(-1, 13), axis=1)


def distinct(x):
    return np.unique(x, return_inverse=True, return_counts=True)


def middle(x):
    return np.median(x)


@pytest.mark.parametrize(
    "function", [running_sums, running_peak, in_order, rows_in_order, distinct, middle]
)
def test_scans_and_sorts(function):
    check(function, (whole(np.float32, LONG, low=-30, high=31),), targets=[TARGET])


def test_nans_sort_last():
    x = np.where(whole(np.int8, 1001) == 0, np.nan, whole(np.float64, 1001, high=99))
    check(in_order, (x,), (x[:0],), (x[:1],), (x[:9],), targets=[TARGET])


def count(places, x, out):
    for i in range(len(places)):
        out[places[i]] += x[i]


def overwrite(places, x, out):
    for i in range(len(places)):
        out[places[i]] = x[i]


@pytest.mark.parametrize("function", [count, overwrite])
@pytest.mark.parametrize("dtype", [np.uint8, np.int16])
def test_narrow_scatters(function, dtype):
    places = whole(np.int32, LONG, low=-500, high=500)
    with np.errstate(over="ignore"):
        check(function, (places, whole(dtype, LONG, low=0), whole(dtype, 501)), targets=[TARGET])


@pytest.mark.parametrize("length", [2**17, 3001])
def test_transforms(length):
    def spectrum(x):
        return np.fft.fft(x)

    x = whole(np.float64, length) + 0j
    got = lf.kernel(spectrum, target=TARGET)(x)
    assert np.abs(got - spectrum(x)).max() < 1e-12 * np.abs(got).max()


def uniform(rng, n):
    return rng.random(n), rng.random(n, np.float32), rng.random(), rng.integers(-3, 1000, n)


def normal(rng, n):
    return rng.normal(1.0, 2.0, n)


@pytest.mark.parametrize("function", [uniform, normal])
def test_draws(function):
    calls = [(np.random.default_rng(n), n) for n in (0, 5, LONG)]
    check_program(function, *calls, targets=[TARGET], rtol=1e-14 * (function is normal))


def test_disjoint_views_of_one_array_run_in_parallel():
    def advance(x, v):
        for i in range(len(x)):
            x[i] += v[i]

    state = whole(np.float32, 4 * LONG, 2)
    want = state.sum(axis=1)
    lf.kernel(advance, target=TARGET)(state[:, 0], state[:, 1])
    assert np.array_equal(state[:, 0], want)


def test_much_work_on_one_thread_warns_once():
    def follow(x):
        for i in range(1, len(x)):
            x[i] = (x[i] + x[i - 1] * 3) % 7

    kernel, x = lf.kernel(follow, target=TARGET), whole(np.int32, LONG)
    with pytest.warns(RuntimeWarning, match="one GPU thread"):
        kernel(x)
    with warnings.catch_warnings(action="error"):
        kernel(x)


def test_neighbouring_statements_share_a_launch():
    def step(x, v, f):
        v += f
        x += v

    arguments = tuple(whole(np.float32, 100, high=k) for k in (3, 4, 5))
    check(step, arguments, (*arguments[:2], arguments[2][:1]), targets=[TARGET])
    text = lf.kernel(step, target=TARGET).source("fuse-launches", *arguments)
    assert any(loop.count("store") == 2 for loop in text.split("for "))
