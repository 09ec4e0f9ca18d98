"""Nests whose iterations depend on each other still get threads, and keep CPython's answer."""

import math

import lanefold as lf
import numpy as np
import pytest
from oracle import assert_same, check, define
from test_scheduler import agrees, eager, numbers  # noqa: F401 - eager is a fixture

pytestmark = pytest.mark.usefixtures("eager")

SHAPES = [(23, 31), (2, 9), (9, 2), (3, 3), (7, 5), (4, 40)]
JAMMED, DIAGONALS = "hide each other's latency", "diagonals of tiles"


@pytest.mark.parametrize(
    ("neighbours", "is_jammed", "is_tiled"),
    [
        ("g[i - 1, j] - g[i, j - 1]", True, True),
        ("g[i - 1, j - 1] - g[i, j - 1] + g[i + 1, j] - g[i, j + 1]", True, True),
        ("g[i - 1, j + 1] - g[i, j - 1]", True, False),
        ("g[i + 1, j - 1] - g[i, j - 1] + g[i - 1, j + 2]", True, False),
        ("g[i - 1, j + 3] - g[i, j - 1]", False, False),
        ("g[i - 1, 2] - g[i, j - 1]", False, False),
    ],
)
def test_rows_trail_each_other_as_far_as_they_must(neighbours, is_jammed, is_tiled):
    relax = define(f"""
def kernel(g):
    for i in range(1, g.shape[0] - 1):
        for j in range(1, g.shape[1] - 3):
            g[i, j] = ({neighbours}) & 1023
""")
    calls = [(numbers(m + 1, n + 2, dtype=np.int32, high=999),) for m, n in SHAPES]
    report = lf.kernel(relax).explain(*calls[0])
    assert (JAMMED in report, DIAGONALS in report) == (is_jammed, is_tiled)
    check(relax, *calls, targets=["cpu"])


def test_jammed_rows_report_the_first_of_equal_scores():
    def align(a, b, score):
        best, where = 0, -1
        for i in range(len(a)):
            for j in range(len(b)):
                if a[i] == b[j]:
                    score[i + 1, j + 1] = score[i, j] + 2
                else:
                    score[i + 1, j + 1] = max(score[i, j + 1], score[i + 1, j], 3) - 3
                if score[i + 1, j + 1] > best:
                    best, where = score[i + 1, j + 1], 100 * i + j
        return int(best), where

    calls = [(numbers(m), numbers(n), np.zeros((m + 1, n + 1), np.int64)) for m, n in SHAPES]
    agrees(align, *calls, says=[JAMMED, " 0 kept"])


def test_a_search_through_two_loops_that_keeps_a_check_is_merged(monkeypatch):
    def search(x, weights, order):
        best, row = np.inf, -1
        for i in range(x.shape[0]):
            for j in range(x.shape[1]):
                seen = math.sqrt(x[i, j] + weights[order[i, j]])
                if seen < best:
                    best, row = seen, i
        return best, row

    # The usual plan threads the outer loop, and wraps the inner one in the replay of its check.
    monkeypatch.delenv("LANEFOLD_EAGER_SCHEDULE")
    call = (numbers(300, 200, high=9999), numbers(200), numbers(300, 200, dtype=int))
    agrees(search, call, says=["threaded", "argmin", "check kept"])


@pytest.mark.parametrize("comparison", ["<", ">", "<="])
def test_a_search_through_two_loops_keeps_its_ties_and_nans(comparison):
    search = define(f"""
def kernel(x, start):
    best, row, column = start, -1, -1
    for i in range(x.shape[0]):
        for j in range(x.shape[1]):
            if x[i, j] {comparison} best:
                best, row, column = x[i, j], i, j
    return best, row, column
""")
    tables = [numbers(*shape, high=high) for shape in [*SHAPES, (5, 0)] for high in (3, 200)]
    tables += [np.where(x == 2, np.nan, x * -0.0 if x.max(initial=0) < 3 else x) for x in tables]
    calls = [(x, np.float64(start)) for x in tables for start in (1.5, 0, np.nan)]
    assert ("in order" in lf.kernel(search).explain(*calls[0])) == (comparison == "<=")
    check(search, *calls, targets=["cpu"])


def test_rows_that_share_one_buffer():
    def distance(a, b, row):
        for i in range(len(a)):
            for j in range(1, len(b)):
                row[j] = min(row[j], row[j - 1]) + abs(a[i] - b[j])

    agrees(distance, *[(numbers(m), numbers(n), numbers(n)) for m, n in SHAPES], says=[JAMMED])


def test_independent_columns_are_threaded_in_strips():
    def smooth(x, out):
        for t in range(1, len(x)):
            for c in range(x.shape[1]):
                out[t, c] = 0.5 * out[t - 1, c] + x[t, c]

    def shift(x, out):
        for t in range(1, len(x)):
            for c in range(1, x.shape[1]):
                out[t, c] = out[t - 1, c - 1] + x[t, c]

    calls = [(numbers(*shape), numbers(*shape, high=5)) for shape in SHAPES]
    agrees(smooth, *calls, says=["threaded in strips"])
    agrees(shift, *calls)
    assert "strips" not in lf.kernel(shift).explain(*calls[0])


def test_sums_into_a_small_array_go_through_private_copies():
    def gradient(x, w, out):
        loss = 0.0
        for i in range(len(x)):
            error = 0.0
            for k in range(len(w)):
                error += x[i, k] * w[k]
            loss += error
            for k in range(len(w)):
                out[k] -= error * x[i, k]
        return loss

    def forces(p, f):
        for i in range(len(p)):
            for j in range(i + 1, len(p)):
                for axis in range(3):
                    f[i, axis] += p[j, axis] * p[i, 0]
                    f[j, axis] -= p[i, axis]

    calls = [(numbers(m, n), numbers(n), numbers(n, high=4)) for m, n in SHAPES]
    agrees(gradient, *calls, says=["private copies of out"])
    calls = [(numbers(n, 3), numbers(n, 3, high=4)) for n in (19, 2, 0)]
    agrees(forces, *calls, says=["private copies of f"])


def test_private_copies_give_way_to_an_input_that_is_the_sum_itself():
    def grow(labels, rate, totals):
        for i in range(len(labels)):
            totals[labels[i]] += rate[labels[i]]

    labels, ours, theirs = numbers(40, dtype=np.int64), numbers(9), numbers(9)
    grow(labels, theirs, theirs)
    lf.kernel(grow)(labels, ours, ours)
    assert_same(ours, theirs)


def test_an_offset_that_is_loaded_in_the_loop_is_tested_ahead_of_it():
    def knapsack(weights, values, best):
        for i in range(len(weights)):
            for c in range(len(best) - 1, weights[i] - 1, -1):
                best[c] = max(best[c], best[c - weights[i]] + values[i])

    def segments(starts, x, out):
        for i in range(len(out)):
            for j in range(out.shape[1]):
                out[i, j] = math.sqrt(x[starts[i] + j])

    def items(*weights):
        return np.array(weights), numbers(len(weights)), np.zeros(41)

    agrees(knapsack, items(3, 0, 9, 41, 50, 1), items(2, -3), says=["vectorized", " 0 kept"])
    starts = [np.array(s, np.int64) for s in ([0, 5, 9], [0, -12, 3], [0, 20, 3], [1, 2])]
    agrees(segments, *[(s, numbers(20), np.zeros((3, 11))) for s in starts], says=["vectorized:"])
