"""Rows of a recurrence run in lanes, along diagonals, and keep CPython's answer."""

import math
import random

import lanefold as lf
import numpy as np
import pytest
from oracle import check, define, guarded
from test_scheduler import agrees, numbers

DIAGONALS = "vectorized along diagonals"


def time_warp(x, y):
    above, row = np.full(len(y) + 1, np.inf), np.full(len(y) + 1, np.inf)
    above[0] = 0.0
    for i in range(len(x)):
        row[0] = np.inf
        for j in range(len(y)):
            row[j + 1] = abs(x[i] - y[j]) + min(above[j], above[j + 1], row[j])
        above, row = row, above
    return above


def edit_distance(s, t):
    row = np.arange(len(t) + 1)
    for i in range(1, len(s) + 1):
        corner, row[0] = row[0], i
        for j in range(1, len(t) + 1):
            cost = 0 if s[i - 1] == t[j - 1] else 1
            corner, row[j] = row[j], min(row[j] + 1, row[j - 1] + 1, corner + cost)
    return row


def common_subsequence(s, t):
    above, row = np.zeros(len(t) + 1, np.int32), np.zeros(len(t) + 1, np.int32)
    for i in range(len(s)):
        for j in range(len(t)):
            row[j + 1] = above[j] + 1 if s[i] == t[j] else max(above[j + 1], row[j])
        above[:] = row
    return above


def best_local_score(s, t):
    a, b = np.zeros(len(t) + 1, np.int32), np.zeros(len(t) + 1, np.int32)
    best = 0
    for i in range(len(s)):
        for j in range(1, len(t) + 1):
            b[j] = max(0, a[j - 1] + (2 if s[i] == t[j - 1] else -1), a[j] - 1, b[j - 1] - 1)
            best = max(best, b[j])
        a, b = b, a
    return int(best)


def from_the_far_corner(s, t):
    d = np.zeros((len(s) + 1, len(t) + 1))
    for i in range(len(s) - 1, -1, -1):
        for j in range(len(t) - 1, -1, -1):
            d[i, j] = s[i] * t[j] + min(d[i + 1, j], d[i, j + 1], d[i + 1, j + 1])
    return d


def roots_of_differences(x, y):
    row = np.zeros(len(y) + 1)
    for i in range(len(x)):
        for j in range(len(y)):
            row[j + 1] = max(row[j], row[j + 1]) + math.sqrt(x[i] - y[j] + 8)
    return row


@pytest.mark.parametrize(
    "function",
    [
        time_warp,
        edit_distance,
        common_subsequence,
        best_local_score,
        from_the_far_corner,
        roots_of_differences,
    ],
)
def test_tables_and_rolling_rows(function):
    shapes = [(35, 190), (67, 101), (16, 75), (33, 7), (0, 99), (40, 0)]
    agrees(
        function, *[(numbers(m, high=5), numbers(n, high=5)) for m, n in shapes], says=[DIAGONALS]
    )


def test_a_check_in_the_middle_of_the_lanes_raises():
    x, y = numbers(40), numbers(150)
    x[21], y[70] = 0.5, 8.75
    with pytest.raises(ValueError, match="math domain error"):
        lf.kernel(roots_of_differences)(x, y)


def random_recurrence(chooser):
    """Sweeps over two rolling rows and a table, with statements between them."""
    pick = chooser.choice
    is_backward = chooser.random() < 0.25

    def place():
        column = f"j + {chooser.randint(-2, 2)}"
        row = f"i + {pick([0, 0, 1, 1, 2])}"
        return pick([f"p[{column}]", f"q[{column}]"] * rolling + [f"t[{row}, {column}]"] * table)

    def value(names):
        leaves = [place(), place(), place(), "x[j]", "x[j - 1]", "x[i]", "x[(i + j) % 5]", *names]
        a, b, c = chooser.sample(leaves, 3)
        return pick(
            [f"{a} * 3 + {b} - {c}", f"max({a}, {b}) + {c}", f"({a} if {b} > {c} else {b} + 1)"]
        )

    rolling, table = pick([(1, 0), (1, 0), (0, 1), (1, 1)])
    lines = []
    for _ in range(pick([1, 1, 2])):
        border = pick(["0", "1", "3", "n - 1", "n - 4"])
        between = ["left = x[i]", f"left = p[{border}]", f"left = t[i + 1, {border}]"]
        lines.append(pick(between))
        lines += chooser.sample(
            [f"p[{border}] = i", f"q[{border}] += x[i]", "out[i] = left"], pick([0, 0, 1])
        )
        first, end = pick([2, 2, 3]), pick([2, 2, 4])
        lines.append(
            f"for j in range(n - {end + 1}, {first - 1}, -1):"
            if is_backward
            else f"for j in range({first}, n - {end}):"
        )
        for _ in range(pick([1, 2])):
            lines.append(f"    left = {value(['left'])}")
            lines.append(
                pick(["    ", "    ", "    if left & 1: "]) + f"{place()} = left ^ {value([])}"
            )
        lines += pick([[], ["    best = max(best, left)"]])
        lines += pick([[], [], ["out[i] += left"], ["out[i] = q[n - 3]"]])
    lines += pick([[], [], ["p, q = q, p"]])
    body = "".join(f"        {line}\n" for line in lines)
    return f"""
def kernel(x, p, q, t, out):
    n, best = len(p), x[0]
    for i in range(len(out)):
{body}    return best
"""


def arguments(rows, columns):
    shapes = [(max(rows, columns, 5),), (columns,), (columns,), (rows + 2, columns), (rows,)]
    arrays = [guarded(math.prod(shape), np.dtype(np.int64)).reshape(shape) for shape in shapes]
    for seed, array in enumerate(arrays):
        array[...] = np.random.default_rng(seed).integers(-99, 99, array.shape)
    return arrays


def check_recurrence(seed):
    kernel = define(random_recurrence(random.Random(seed)))
    check(
        kernel,
        *[arguments(*shape) for shape in [(9, 41), (5, 29), (4, 13), (3, 5)]],
        targets=["cpu"],
    )
    return DIAGONALS in lf.kernel(kernel).explain(*arguments(3, 5))


def test_random_recurrences(monkeypatch):
    monkeypatch.setenv("LANEFOLD_EAGER_SCHEDULE", "1")
    assert sum(map(check_recurrence, range(40))) >= 10
