"""Vector loops give the same result wherever their arrays lie, and whichever way their lanes go."""

import lanefold as lf
import numpy as np
import pytest
from oracle import assert_same, check, define

LENGTHS = [0, 5, 511, 512, 700, 1031, 100_003]


def at_each_offset(values):
    """Copies that start at every element of a cache line, with NaNs or -1 on both sides."""
    for offset in range(0, 64 // values.itemsize, max(1, 4 // values.itemsize)):
        block = np.full(len(values) + 128, -1 if values.dtype.kind == "i" else np.nan, values.dtype)
        block[offset : offset + len(values)] = values
        yield block[offset : offset + len(values)]


def dot(x, y):
    total = x.dtype.type(0)
    for i in range(len(x)):
        total += x[i] * y[i]
    return total


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("function", [dot, lambda x, y: x.sum(), lambda x, y: (x - y).sum()])
def test_the_bits_of_a_sum_do_not_depend_on_its_address(function, dtype):
    kernel = lf.kernel(function)
    for length in LENGTHS:
        x, y = np.random.default_rng(length).uniform(0, 1, (2, length)).astype(dtype)
        sums = {kernel(copy, y).tobytes() for copy in at_each_offset(x)}
        sums |= {kernel(x, copy).tobytes() for copy in at_each_offset(y)}
        assert len(sums) == 1
        np.testing.assert_allclose(kernel(x, y), function(x, y), rtol=1e-4, atol=1e-3)


@pytest.mark.parametrize("dtype", [np.int8, np.float32, np.int64])
def test_a_short_first_step_writes_only_its_own_elements(dtype):
    @lf.kernel
    def add(x, y):
        for i in range(len(y)):
            y[i] += x[i]

    for length in [*LENGTHS, 4099]:
        x = np.arange(length).astype(dtype)
        for y in at_each_offset(x):
            add(x, y)
            assert_same(y, x + x)
            y[:] = y.base[-1]
            assert_same(y.base, np.full_like(y.base, y.base[-1]))


@pytest.mark.parametrize("dtype", [np.uint8, np.int16, np.float32])
def test_counts(dtype):
    def count(x, y):
        same, other, above = 0, 5, np.int32(0)
        for i in range(len(x)):
            if x[i] == y[i]:
                same += 1
            else:
                other += 1
            above += x[i] > y[i]
        return same, other, above

    pairs = [
        np.random.default_rng(n).integers(0, 3, (2, n)).astype(dtype)
        for n in (0, 1, 63, 64, 200, 4099)
    ]
    check(count, *map(tuple, pairs), targets=["cpu"])


def test_lanes_whose_subscripts_count_from_either_end():
    def delay_and_sum(signals, delays, out):
        for t in range(len(out)):
            for k in range(len(delays)):
                out[t] += signals[k, t + delays[k]]

    signals = np.arange(300, dtype=np.float32).reshape(3, 100)
    calls = [
        (signals, np.array(d), np.zeros(70, np.float32))
        for d in [(0, 30, 7), (-3, -100, -69), (5, 31, -101)]
    ]
    assert "^ vectorized:" in lf.kernel(delay_and_sum).explain(*calls[0])
    check(delay_and_sum, *calls, targets=["cpu"])


def test_a_search_that_stores_as_it_ends():
    def first_above(x, limits, where, marks):
        for i in range(len(limits)):
            for j in range(len(x)):
                if x[j] == -limits[i]:
                    where[i] = -7
                    break
                if x[j] > limits[i]:
                    where[i] = j
                    marks[j] = i
                    break

    x = np.arange(150.0)
    call = x, np.array([3, 200, -5, 77, 0, 148.5]), np.full(6, -1), np.full(150, -1)
    assert "^ vectorized:" in lf.kernel(first_above).explain(*call)
    check(first_above, call, targets=["cpu"])


def test_a_maximum_in_memory_under_a_condition():
    def rising_run(x, best):
        for i in range(len(x)):
            for j in range(i):
                if x[j] < x[i] and best[j] + 1 > best[i]:
                    best[i] = best[j] + 1

    call = np.random.default_rng(0).random(90), np.ones(90, np.int64)
    assert "^ vectorized:" in lf.kernel(rising_run).explain(*call)
    check(rising_run, call, targets=["cpu"])


@pytest.mark.parametrize(
    ("first", "are_apart"),
    [("(i + colour) % 2", True), ("(2 * i + colour) % 2", False), ("(i + colour) % 3", False)],
)
def test_rows_of_one_colour_are_independent(first, are_apart, monkeypatch):
    monkeypatch.setenv("LANEFOLD_EAGER_SCHEDULE", "1")
    relax = define(f"""
def kernel(u):
    for colour in range(2):
        for i in range(1, u.shape[0] - 1):
            for j in range(1 + {first}, u.shape[1] - 1, 2):
                u[i, j] = u[i - 1, j] + u[i + 1, j] - u[i, j - 1] + u[i, j + 1]
""")
    calls = [(np.arange(m * n).reshape(m, n) ** 2,) for m, n in [(9, 41), (8, 40), (3, 3), (5, 2)]]
    after_rows = lf.kernel(relax).explain(*calls[0]).split("for i in")[1].split("for j in")[0]
    assert ("^ threaded, when" in after_rows) == are_apart
    check(relax, *calls, targets=["cpu"])
