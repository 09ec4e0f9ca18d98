"""Scalar loops have a quick path for usual subscripts and small ints, and are exact off it too."""

import lanefold as lf
import numpy as np
import pytest
from oracle import assert_same, check, define, outcome

# `level` keeps each loop scalar.
LOOKUPS = {
    "neighbours": "k = int(x); level += a[k - 1] + a[k] * b[k + 1]",
    "two axes": "k = int(x); level += grid[k, k + 1] + grid[k + 1, int(x / 2)]",
    "clamped": "k = min(int(x), len(a) - 2); level += a[k] + b[k + 1]",
    "stores": "k = int(x); a[k] += level; b[k + 2] = a[k]; level += a[k - 2]",
    "floor": "k = math.floor(x); level += a[k] + a[k + 1] + b[int(a[k]) % 3]",
    "loaded": "k = int(x); level += a[order[k]] + b[order[k + 1]] + a[k]",
}
PLACES = [-10, -9.5, -8, -2, -1, -0.5, -0.0, 0, 0.5, 1, 2, 5.99, 6, 7, 8, 9, 2.0**30, np.nan]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", LOOKUPS)
def test_subscripts_at_each_end(name, dtype):
    function = define(
        "def kernel(places, a, b, grid, order):\n level = np.float64(0)\n for x in places:\n"
        f"  level /= 2; {LOOKUPS[name]}\n return level"
    )
    tables = np.arange(9.0), np.arange(8.0) * 2, np.arange(72.0).reshape(8, 9), np.arange(9) - 1
    calls = [(np.array([3, place, 4], dtype), *tables) for place in PLACES]
    check(function, *calls, targets=["cpu"], math="reproducible")


STEPS = {
    "a run": "run = max(0, run + int(k[i])); best = max(best, run)",
    "a distance": "best = max(best, abs(int(k[i]) - int(k[i - 1])) // 4)",
    "before a store": "run = (run + int(k[i])) // 2; out[i] = run > best; best = max(best, run)",
    "after a store": "out[i] += 1; run += int(k[i]) // 8 if 2 * run < 5 else -run // 2",
}


@pytest.mark.parametrize("name", STEPS)
def test_ints_that_pass_64_bits_on_the_way(name):
    function = define(
        "def kernel(k, out):\n run = best = 0\n for i in range(1, len(k)):\n"
        f"  {STEPS[name]}\n return run % 1009, best % 1009"
    )
    kernel = lf.kernel(function)
    for edge in 5, 2**62, 2**63 - 1, -(2**63):
        k = np.array([1, 2, edge, edge, -edge // 2, -3, -(2**62), -(2**62), 7])
        ours, theirs = np.zeros(9), np.zeros(9)
        assert_same(outcome(kernel, (k, ours)), function(k, theirs))
        assert_same(ours, theirs)


def test_a_step_skips_a_gather_that_no_lane_takes():
    def kernel(codes, table, out):
        total = 0.0
        for i in range(len(codes)):
            if codes[i] < 3:
                total += table[codes[i]]
                out[i] = table[codes[i] + 1]
        return float(total)

    codes = np.random.default_rng(0).integers(-2, 40, 300)
    check(kernel, *[(codes, np.arange(size + 0.0), np.zeros(300)) for size in (4, 3)])


def test_an_accumulator_that_stays_at_its_start():
    def kernel(x, start):
        level, other = 0.0, 1.0
        for value in x:
            if value > start:
                level = 0.5 * level + min(abs(level), 4.0)
                other = 0.5 * other + min(abs(other), 4.0)
        return level, other

    check(kernel, (np.arange(9.0), 3))
    assert "level" not in lf.kernel(kernel).source("simplify", np.arange(9.0), 3)


def test_a_search_makes_ints_of_floats_of_any_size():
    def kernel(start, step, table, out):
        x, seen = start, 0
        for _ in range(9):
            k = int(x)
            if k % 7 == 6:
                break
            out[k % 3] += table[k % len(table)]
            x, seen = x * step, seen + (k > 5)
        return seen, x

    starts = [0.5, -3.5, 2.0**59, 2.0**60, -(2.0**62), 1.1 * 2.0**63, np.nan, np.inf]
    check(kernel, *[(start, 1.01, np.arange(5.0), np.zeros(3)) for start in starts])
    check(kernel, (2.0**55, 2.0, np.arange(5.0), np.zeros(3)))
