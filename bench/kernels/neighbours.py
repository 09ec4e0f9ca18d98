"""Kernels one step away from those the scheduler was tuned on, and textbook algorithms."""

import importlib
import math

import numpy as np
from case import Case, array_case, f32, f64, i32, i64, u8, uniform, zeros

prange = range


def shortest_routes(weights, via, dist):
    n = len(weights)
    dist[:] = weights
    for k in range(n):
        for i in prange(n):
            for j in range(n):
                if dist[i, k] + dist[k, j] < dist[i, j]:
                    dist[i, j] = dist[i, k] + dist[k, j]
                    via[i, j] = k


def heated_plate(start, steps, b, a):
    n, m = a.shape
    a[:] = start
    b[:] = start
    for _ in range(steps):
        for i in prange(1, n - 1):
            for j in range(1, m - 1):
                b[i, j] = 0.25 * (a[i - 1, j] + a[i + 1, j] + a[i, j - 1] + a[i, j + 1])
        b[n // 2, m // 2] = 1.0
        for i in prange(1, n - 1):
            for j in range(1, m - 1):
                a[i, j] = 0.25 * (b[i - 1, j] + b[i + 1, j] + b[i, j - 1] + b[i, j + 1])
        a[n // 2, m // 2] = 1.0


def blur_four_channels(image, out):
    for y in prange(out.shape[0]):
        for x in range(out.shape[1]):
            for c in range(out.shape[2]):
                out[y, x, c] = (
                    image[y, x, c]
                    + image[y, x + 1, c]
                    + image[y + 1, x, c]
                    + image[y + 1, x + 1, c]
                ) / 4


def local_alignment(s, t):
    score = np.zeros((len(s) + 1, len(t) + 1), np.int32)
    best = 0
    for i in range(1, len(s) + 1):
        for j in range(1, len(t) + 1):
            match = 2 if s[i - 1] == t[j - 1] else -1
            cell = max(0, score[i - 1, j - 1] + match, score[i - 1, j] - 1, score[i, j - 1] - 1)
            score[i, j] = cell
            best = max(best, cell)
    return best


def time_warp_two_rows(x, y):
    above, row = np.full(len(y) + 1, np.inf), np.full(len(y) + 1, np.inf)
    above[0] = 0.0
    for i in range(len(x)):
        row[0] = np.inf
        for j in range(len(y)):
            row[j + 1] = (x[i] - y[j]) ** 2 + min(above[j], above[j + 1], row[j])
        above, row = row, above
    return above[-1]


def cholesky_loops(a, low):
    for i in range(len(a)):
        for j in range(i + 1):
            s = a[i, j]
            for k in range(j):
                s -= low[i, k] * low[j, k]
            low[i, j] = math.sqrt(s) if i == j else s / low[j, j]


def eliminate(a, lu):
    n = len(a)
    lu[:] = a
    for k in range(n):
        for i in prange(k + 1, n):
            lu[i, k] /= lu[k, k]
            for j in range(k + 1, n):
                lu[i, j] -= lu[i, k] * lu[k, j]


def substitute_many(low, b, x):
    for i in range(len(low)):
        for c in range(b.shape[1]):
            s = b[i, c]
            for k in range(i):
                s -= low[i, k] * x[k, c]
            x[i, c] = s / low[i, i]


def large_product(a, b, out):
    for i in prange(a.shape[0]):
        for j in range(b.shape[1]):
            out[i, j] = 0
        for k in range(a.shape[1]):
            for j in range(b.shape[1]):
                out[i, j] += a[i, k] * b[k, j]


def stream_lattice(f, cx, cy, out):
    n, m = f.shape[1], f.shape[2]
    for d in prange(len(cx)):
        for i in range(n):
            for j in range(m):
                out[d, i, j] = f[d, (i - cx[d]) % n, (j - cy[d]) % m]


def summed_area(image, out):
    for y in range(image.shape[0]):
        run = 0
        for x in range(image.shape[1]):
            run += int(image[y, x])
            out[y, x] = run + (out[y - 1, x] if y else 0)


def keep_above(x, limit, out):
    n = 0
    for v in x:
        if v > limit:
            out[n] = v
            n += 1
    return n


def one_tall_image(x, out):
    for b in range(x.shape[0]):
        for i in prange(x.shape[1]):
            for j in range(x.shape[2]):
                out[b, i, j] = math.tanh(x[b, i, j]) * (i + 1)


def masked_mean(x, y):
    return x[y > 0.25].mean()


def long_attention(q, k, v):
    scores = q @ k.T * 0.125
    weights = np.exp(scores - scores.max(axis=1, keepdims=True))
    return weights @ v / weights.sum(axis=1, keepdims=True)


def positive_definite(n):
    a = uniform(f64, n, n)
    return a @ a.T + n * np.eye(n)


def letters(n, seed):
    return uniform(u8, n, low=0, high=4, seed=seed)


def lapack():
    """Only the race needs SciPy."""
    return importlib.import_module("scipy.linalg")


def packed_lu(xp, a, lu):
    return lapack().lu_factor(a, check_finite=False)[0]


def shifts():
    return np.array([0, 1, 0, -1, 0, 1, -1, -1, 1]), np.array([0, 0, 1, 0, -1, 1, 1, -1, -1])


SUITES = {
    "neighbours": [
        Case(
            shortest_routes,
            lambda n: (uniform(f32, n, n, low=0), zeros(i32, n, n), zeros(f32, n, n)),
            (400,),
            (9,),
        ),
        Case(
            heated_plate,
            lambda n, t: (uniform(f64, n, n), t, zeros(f64, n, n), zeros(f64, n, n)),
            (2000, 8),
            (9, 2),
        ),
        Case(
            blur_four_channels,
            lambda n: (uniform(f32, n + 1, n + 1, 4), zeros(f32, n, n, 4)),
            (500,),
            (7,),
            lambda xp, x, out: (x[:-1, :-1] + x[:-1, 1:] + x[1:, :-1] + x[1:, 1:]) / 4,
        ),
        Case(local_alignment, lambda n: (letters(n, 0), letters(n + 5, 1)), (2000,), (19,)),
        Case(time_warp_two_rows, lambda n: (uniform(f64, n), uniform(f64, n + 3)), (2000,), (19,)),
        Case(
            cholesky_loops,
            lambda n: (positive_definite(n), zeros(f64, n, n)),
            (800,),
            (9,),
            lambda xp, a, low: xp.linalg.cholesky(a),
        ),
        Case(
            eliminate, lambda n: (positive_definite(n), zeros(f64, n, n)), (800,), (9,), packed_lu
        ),
        Case(
            substitute_many,
            lambda n, m: (
                np.linalg.cholesky(positive_definite(n)),
                uniform(f64, n, m),
                zeros(f64, n, m),
            ),
            (600, 300),
            (9, 5),
            lambda xp, low, b, x: lapack().solve_triangular(low, b, lower=True, check_finite=False),
        ),
        Case(
            large_product,
            lambda n, k: (uniform(f64, n, k), uniform(f64, k, n), zeros(f64, n, n)),
            (700, 4096),
            (5, 19),
            lambda xp, a, b, out: a @ b,
        ),
        Case(
            stream_lattice,
            lambda n: (uniform(f32, 9, n, n), *shifts(), zeros(f32, 9, n, n)),
            (400,),
            (7,),
            lambda xp, f, cx, cy, out: xp.stack(
                [xp.roll(f[d], s, (0, 1)) for d, s in enumerate(zip(*shifts(), strict=True))]
            ),
        ),
        Case(
            summed_area,
            lambda m, n: (uniform(u8, m, n, low=0, high=256), zeros(i64, m, n)),
            (1080, 1919),
            (5, 19),
        ),
        Case(keep_above, lambda n: (uniform(f32, n), f32(0), zeros(f32, n)), (2_000_003,), (37,)),
        Case(
            one_tall_image,
            lambda n: (uniform(f32, 1, n, n), zeros(f32, 1, n, n)),
            (1500,),
            (7,),
            lambda xp, x, out: xp.tanh(x) * xp.arange(1, x.shape[1] + 1, dtype=f32)[:, None],
        ),
        array_case(
            masked_mean,
            lambda n: (uniform(f64, n, low=0), uniform(f64, n, seed=1)),
            (2_000_003,),
            (37,),
        ),
        array_case(
            long_attention,
            lambda n, d: tuple(uniform(f32, n, d, seed=s) for s in range(3)),
            (4096, 64),
            (9, 5),
        ),
    ],
}
