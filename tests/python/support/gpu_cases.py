"""Kernels that reach each plan of the GPU scheduler, at sizes around its thresholds.

As a script it checks them on Vulkan, or with --cuda on CUDA, so that a test can give the driver
another environment.
Floats hold whole numbers, which makes every order of a sum exact.
"""

import math
import os
import sys
from unittest import mock

import numpy as np
from oracle import check

NAN = math.nan


def whole(dtype, *shape, low=-4, high=5):
    return np.random.default_rng(shape).integers(low, high, shape).astype(dtype)


def blend(a, b, out):
    for i in range(len(a)):
        for j in range(a.shape[1]):
            out[i, j] = a[i, j] // 2 + b[j, i] if a[i, j] > b[j, i] else -1


def turn(a, out):
    out[:] = a.T - 1


def count(labels, counts):
    for i in range(len(labels)):
        counts[labels[i]] += 1


def count_to_the_largest(labels):
    return np.bincount(labels)


def less_first(a):
    for i in range(len(a)):
        first = a[i, 0]
        for j in range(a.shape[1]):
            a[i, j] -= first


def extremes(a):
    return a.max(), a.argmin(), a.sum(), np.count_nonzero(a), (a > 3).any()


def first_zero_wins(x):
    peak = x[0]
    for i in range(len(x)):
        peak = max(peak, x[i])
    return peak


def last_odd(x):
    where, value = -1, x[0]
    for i in range(len(x)):
        if x[i] % 2:
            where, value = i, x[i]
    return where, value


def centre_rows(a):
    return a - a.sum(axis=1, keepdims=True) + a.argmax(axis=1)[:, None]


def product(a, b):
    return a @ b


def lower_gram(a, out):
    for i in range(len(a)):
        for j in range(i):
            for k in range(a.shape[1]):
                out[i, j] += a[i, k] * a[j, k]


def tally(labels, weights, totals, peaks):
    for i in range(len(labels)):
        totals[labels[i]] += weights[i]
        peaks[labels[i]] = max(peaks[labels[i]], i)


def gather_sum(x, where):
    total = 0.0
    for i in range(where.shape[0]):
        for j in range(where.shape[1]):
            total += x[where[i, j]]
    return total


def follow(x, where, steps):
    for _ in range(steps):
        x[:] = x[where]
        where[:] = where + 1


def scatter_rows(where, out):
    for i in range(len(out)):
        for j in range(len(where)):
            out[i, where[j]] = j


def solve(lower, x):
    for i in range(len(x)):
        x[i] -= lower[i, :i] @ x[:i]


def halve_until_small(x):
    rounds = 0
    while np.abs(x).max() > 1:
        x //= 2
        rounds += 1
    return rounds


def find(x, wanted):
    for i in range(len(x)):
        if x[i] == wanted:
            return i
    return -1


def next_positive(x, out):
    for start in range(len(out)):
        i = start
        while True:
            value = x[i % len(x)]
            if value > 0:
                break
            i += 1
        out[start] = value


def row_modes(a, out):
    for i in range(len(a)):
        counts = np.zeros(a.shape[1], np.int32)
        for j in range(a.shape[1]):
            counts[a[i, j]] += 1
        out[i] = counts.argmax()


def running(x, table):
    level = 0
    for i in range(len(x)):
        level = (level * 3 + int(x[i])) % 5
        x[i] = table[level]


def positives(x):
    return x[x > 0], np.cumsum(x)


def rounding(x, y):
    return x / y, np.sqrt(x * y), np.rint(x / y), np.trunc(x / y), x * 0.0, 0.0 - y


def fused(x, out):
    for i in range(len(x)):
        out[i] = round(float(x[i]), 2)


def with_values(array, places, values):
    array[places] = values
    return array


def cases():
    f32, f64, i16, i32, i64, u8 = np.float32, np.float64, np.int16, np.int32, np.int64, np.uint8
    shapes = [(1, 1), (0, 3), (300, 2), (3, 700), (41, 67)]
    yield blend, [(whole(i16, m, n), whole(np.int8, n, m), whole(i16, m, n)) for m, n in shapes]
    yield turn, [(whole(f32, m, n), whole(f32, n, m)) for m, n in shapes]
    yield count, [(whole(i64, 30_000), whole(i64, bins)) for bins in (5, 4)]
    yield count_to_the_largest, [(whole(i64, 6000, low=0),)]
    yield less_first, [(whole(f32, 9, 70),)]
    yield extremes, [(whole(f32, *shape),) for shape in (*shapes, (150, 130))]
    yield extremes, [(with_values(whole(f64, 40, 50), ([30, 7], [1, 45]), NAN),)]
    zeros = with_values(np.full(9000, -1.0), [4097, 300, 8000], [0.0, -0.0, 0.0])
    yield first_zero_wins, [(zeros,), (zeros[::-1].copy(),), (np.array([NAN, 1]),)]
    yield last_odd, [(whole(u8, 9001, low=0),), (np.zeros(500, u8),)]
    yield centre_rows, [(whole(f64, *shape),) for shape in ((5, 3), (19, 33), (2, 1500), (70, 130))]
    sizes = [(3, 2, 5), (33, 37, 30), (130, 16, 129), (2, 600, 3), (40, 0, 40)]
    yield product, [(whole(f32, m, k), whole(f32, k, n)) for m, k, n in sizes]
    yield lower_gram, [(whole(f64, n, k), whole(f64, n, n)) for n, k in ((5, 3), (70, 18))]
    for dtype in (f32, f64, i64):
        bins = whole(dtype, 5), np.zeros(5, i32)
        yield tally, [(whole(i32, n), whole(dtype, n), *bins) for n in (3, 20_000)]
    where = whole(i32, 90, 70)
    wrong = with_values(where.copy(), ([80, 33, 33], [0, 69, 5]), [7, 2**31 - 1, -(2**31)])
    yield gather_sum, [(whole(f64, 5), where), (whole(f64, 5), wrong)]
    yield follow, [(whole(i64, 600), whole(i64, 600) + 590, steps) for steps in (3, 10**15)]
    # Negative int32 subscripts meet a fault of Mesa 22.
    yield scatter_rows, [(whole(i32, n), whole(f32, 9, 5)) for n in (7, 0)]
    yield solve, [(whole(i64, n, n), whole(i64, n)) for n in (4, 60, 200)]
    yield halve_until_small, [(whole(i64, 3000, high=1000),)]
    yield find, [(np.arange(5000) // 3, wanted) for wanted in (0, 1234, 1666, -1)]
    # Lanes leave at different times, which meets a fault of lavapipe 22.
    yield next_positive, [(whole(i64, 100, low=-9), np.zeros(100, i64))]
    yield row_modes, [(whole(i64, 300, 6), np.zeros(300, i64))]
    yield running, [(whole(u8, 70_000, low=0), np.arange(5, dtype=u8))]
    yield positives, [(whole(i32, 9000),)]
    for dtype in (f32, f64):
        x = np.concatenate([[0, -0.0, np.inf, NAN, 1e30], np.linspace(-9, 99, 300)]).astype(dtype)
        yield rounding, [(x, x[::-1].copy())]
    yield fused, [(np.arange(400) / 200 + 0.005, np.zeros(400))]


def check_all(eager, target="vulkan"):
    with mock.patch.dict(os.environ, LANEFOLD_EAGER_SCHEDULE=str(int(eager))):
        for function, calls in cases():
            check(function, *calls, targets=[target])


if __name__ == "__main__":
    check_all(eager="--eager" in sys.argv, target="cuda" if "--cuda" in sys.argv else "vulkan")
