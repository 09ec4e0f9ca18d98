"""The fourth twenty kernels from fields that the other suites lack."""

import math

import numpy as np
from case import Case, array_case, f32, f64, i32, i64, u8, uniform, zeros

prange = range


def forward_probabilities(trans, emit, obs, alpha):
    n = len(trans)
    alpha[0] = 1 / n
    for t in range(1, len(obs)):
        total = 0.0
        for j in range(n):
            s = 0.0
            for i in range(n):
                s += alpha[t - 1, i] * trans[i, j]
            alpha[t, j] = s * emit[obs[t], j]
            total += alpha[t, j]
        for j in range(n):
            alpha[t, j] /= total


def folding_pairs(seq, table):
    n = len(seq)
    for i in range(n - 1, -1, -1):
        for j in range(i + 1, n):
            best = max(table[i + 1, j], table[i, j - 1])
            if seq[i] + seq[j] == 3:
                best = max(best, table[i + 1, j - 1] + 1)
            for k in range(i + 1, j):
                best = max(best, table[i, k] + table[k + 1, j])
            table[i, j] = best


def bilinear_enlarge(image, out):
    sy = (image.shape[0] - 1) / out.shape[0]
    sx = (image.shape[1] - 1) / out.shape[1]
    for y in prange(out.shape[0]):
        for x in range(out.shape[1]):
            i, j = int(y * sy), int(x * sx)
            a, b = y * sy - i, x * sx - j
            out[y, x] = (1 - a) * ((1 - b) * image[i, j] + b * image[i, j + 1]) + a * (
                (1 - b) * image[i + 1, j] + b * image[i + 1, j + 1]
            )


def steepest_neighbour(dem, out):
    for y in prange(1, dem.shape[0] - 1):
        for x in range(1, dem.shape[1] - 1):
            best, where = 0.0, -1
            for dy in range(-1, 2):
                for dx in range(-1, 2):
                    drop = dem[y, x] - dem[y + dy, x + dx]
                    if drop > best:
                        best, where = drop, 3 * dy + dx + 4
            out[y, x] = where


def rank_of_each(x, out):
    for i in prange(len(x)):
        r = 0
        for j in range(len(x)):
            r += x[j] < x[i]
        out[i] = r


def qubit_gate(re, im, target, out):
    step = 1 << target
    for base in prange(len(re) // (2 * step)):
        for k in range(step):
            a = base * 2 * step + k
            b = a + step
            out[0, a], out[0, b] = (re[a] + re[b]) * 0.7, (re[a] - re[b]) * 0.7
            out[1, a], out[1, b] = (im[a] + im[b]) * 0.7, (im[a] - im[b]) * 0.7


def column_water(q, pressure, out):
    for y in prange(q.shape[1]):
        for x in range(q.shape[2]):
            s = 0.0
            for k in range(len(pressure) - 1):
                s += 0.5 * (q[k, y, x] + q[k + 1, y, x]) * (pressure[k + 1] - pressure[k])
            out[y, x] = s / 9.81


def adaptive_filter(x, wanted, w, error):
    w[:] = 0
    taps = len(w)
    for n in range(taps, len(x)):
        y = 0.0
        for k in range(taps):
            y += w[k] * x[n - k]
        e = wanted[n] - y
        for k in range(taps):
            w[k] += 0.001 * e * x[n - k]
        error[n] = e


def best_two_opt(dist, tour):
    best = 0.0
    n = len(tour)
    for i in range(n - 2):
        for j in range(i + 2, n - 1):
            gain = (
                dist[tour[i], tour[i + 1]]
                + dist[tour[j], tour[j + 1]]
                - dist[tour[i], tour[j]]
                - dist[tour[i + 1], tour[j + 1]]
            )
            if gain > best:
                best = gain
    return best


def risk_set_sums(time, risk, out):
    for i in prange(len(time)):
        s = 0.0
        for j in range(len(time)):
            if time[j] >= time[i]:
                s += math.exp(risk[j])
        out[i] = risk[i] - math.log(s)


def traffic_cells(start, steps, road):
    n = len(road)
    road[:] = start
    new = np.empty_like(road)
    for _ in range(steps):
        for i in range(n):
            new[i] = road[(i + 1) % n] if road[i] else road[i - 1]
        road[:] = new


def disparity(left, right, out):
    h, w = left.shape
    for y in prange(2, h - 2):
        for x in range(20, w - 2):
            best, where = 1 << 30, 0
            for d in range(16):
                cost = 0
                for v in range(-2, 3):
                    for u in range(-2, 3):
                        cost += abs(
                            np.int64(left[y + v, x + u]) - np.int64(right[y + v, x + u - d])
                        )
                if cost < best:
                    best, where = cost, d
            out[y, x] = where


def spline_values(knots, coefs, t, out):
    for i in prange(len(t)):
        k = min(int(t[i] * (len(knots) - 1)), len(knots) - 2)
        d = t[i] - knots[k]
        out[i] = ((coefs[k, 0] * d + coefs[k, 1]) * d + coefs[k, 2]) * d + coefs[k, 3]


def structure_factor(pos, q, out):
    for k in prange(len(q)):
        total = 0j
        for a in range(len(pos)):
            phase = q[k, 0] * pos[a, 0] + q[k, 1] * pos[a, 1] + q[k, 2] * pos[a, 2]
            total += complex(math.cos(phase), math.sin(phase))
        out[k] = abs(total) ** 2


def triangle_count(adjacent):
    n, count = len(adjacent), 0
    for i in prange(n):
        for j in range(i):
            if adjacent[i, j]:
                for k in range(j):
                    if adjacent[i, k] and adjacent[j, k]:
                        count += 1
    return count


def degree_days(temp, base, out):
    for c in prange(temp.shape[1]):
        total, run, longest = 0.0, 0, 0
        for t in range(temp.shape[0]):
            if temp[t, c] > base:
                total += temp[t, c] - base
                run += 1
                longest = max(longest, run)
            else:
                run = 0
        out[c] = total + longest


def banded_product(bands, x, out):
    half = len(bands) // 2
    for i in prange(len(x)):
        s = 0.0
        for j in range(max(0, i - half), min(len(x), i + half + 1)):
            s += bands[j - i + half, i] * x[j]
        out[i] = s


def householder_sweep(a, r):
    r[:] = a
    m, n = r.shape
    v = np.empty(m)
    for k in range(n):
        norm = 0.0
        for i in range(k, m):
            v[i] = r[i, k]
            norm += v[i] * v[i]
        v[k] += math.copysign(math.sqrt(norm), v[k])
        scale = 0.0
        for i in range(k, m):
            scale += v[i] * v[i]
        for j in prange(k, n):
            s = 0.0
            for i in range(k, m):
                s += v[i] * r[i, j]
            for i in range(k, m):
                r[i, j] -= 2 * s / scale * v[i]


def ranking_scores(users, items):
    scores = users @ items.T
    return (scores / np.sqrt((items * items).sum(axis=1))).sum(axis=1)


def wind_chill(t, v):
    p = v**0.16
    return np.where(v > 0.2, 13.12 + 0.6215 * t - 11.37 * p + 0.3965 * t * p, t)


def links(n):
    a = uniform(f64, n, n, low=0) < 0.15
    return a | a.T


SUITES = {
    "fresh": [
        Case(
            forward_probabilities,
            lambda t, n: (
                uniform(f64, n, n, low=0),
                uniform(f64, 20, n, low=0),
                uniform(i64, t, low=0, high=20),
                zeros(f64, t, n),
            ),
            (5000, 24),
            (5, 7),
        ),
        Case(
            folding_pairs,
            lambda n: (uniform(i32, n, low=0, high=4), zeros(i32, n, n)),
            (400,),
            (9,),
        ),
        Case(
            bilinear_enlarge,
            lambda n, m: (uniform(f64, n, n), zeros(f64, m, m)),
            (400, 1000),
            (5, 9),
        ),
        Case(
            steepest_neighbour, lambda n: (uniform(f32, n, n), zeros(np.int8, n, n)), (1000,), (7,)
        ),
        Case(rank_of_each, lambda n: (uniform(f32, n), zeros(i64, n)), (4000,), (19,)),
        Case(
            qubit_gate,
            lambda q, t: (uniform(f64, 2**q), uniform(f64, 2**q, seed=1), t, zeros(f64, 2, 2**q)),
            (18, 5),
            (5, 2),
        ),
        Case(
            column_water,
            lambda k, n: (uniform(f32, k, n, 2 * n), np.linspace(1, 9, k), zeros(f64, n, 2 * n)),
            (37, 180),
            (3, 4),
        ),
        Case(
            adaptive_filter,
            lambda n, k: (uniform(f64, n), uniform(f64, n, seed=1), zeros(f64, k), zeros(f64, n)),
            (40000, 64),
            (29, 5),
        ),
        Case(
            best_two_opt,
            lambda n: (uniform(f64, n, n, low=0), np.random.default_rng(0).permutation(n)),
            (1000,),
            (9,),
        ),
        Case(
            risk_set_sums,
            lambda n: (uniform(f64, n), uniform(f64, n, seed=1), zeros(f64, n)),
            (1500,),
            (9,),
        ),
        Case(
            traffic_cells,
            lambda n, t: (uniform(u8, n, low=0, high=2), t, zeros(u8, n)),
            (10000, 200),
            (19, 3),
        ),
        Case(
            disparity,
            lambda m, n: (
                uniform(u8, m, n, low=0, high=256),
                uniform(u8, m, n, low=0, high=256, seed=1),
                zeros(u8, m, n),
            ),
            (200, 320),
            (6, 25),
        ),
        Case(
            spline_values,
            lambda k, n: (
                np.linspace(0, 1, k),
                uniform(f64, k, 4),
                uniform(f64, n, low=0),
                zeros(f64, n),
            ),
            (200, 500000),
            (5, 19),
        ),
        Case(
            structure_factor,
            lambda n, k: (uniform(f64, n, 3, high=9), uniform(f64, k, 3), zeros(f64, k)),
            (1000, 400),
            (9, 5),
        ),
        Case(triangle_count, lambda n: (links(n),), (600,), (19,)),
        Case(
            degree_days, lambda t, n: (uniform(f64, t, n), 0.1, zeros(f64, n)), (365, 4000), (19, 5)
        ),
        Case(
            banded_product,
            lambda b, n: (uniform(f64, b, n), uniform(f64, n), zeros(f64, n)),
            (11, 100000),
            (3, 19),
        ),
        Case(
            householder_sweep,
            lambda m, n: (uniform(f64, m, n), zeros(f64, m, n)),
            (400, 200),
            (9, 5),
        ),
        array_case(
            ranking_scores,
            lambda u, i, d: (uniform(f32, u, d), uniform(f32, i, d, seed=1)),
            (1000, 3000, 48),
            (5, 7, 3),
        ),
        array_case(
            wind_chill,
            lambda n: (uniform(f64, n), uniform(f64, n, low=0, seed=1)),
            (500000,),
            (19,),
        ),
    ]
}
