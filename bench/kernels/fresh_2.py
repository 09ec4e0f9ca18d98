"""The second twenty kernels from fields that the other suites lack."""

import math

import numpy as np
from case import Case, array_case, f32, f64, i64, u8, uniform, zeros

prange = range


def affine_gap_score(s, t):
    n = len(t)
    h = np.zeros(n + 1, np.int32)
    e = np.full(n + 1, -999, np.int32)
    best = 0
    for i in range(len(s)):
        corner, f = h[0], np.int32(-999)
        for j in range(1, n + 1):
            e[j] = max(e[j] - 1, h[j] - 5)
            f = max(f - 1, h[j - 1] - 5)
            cell = max(0, corner + (3 if s[i] == t[j - 1] else -2), e[j], f)
            corner = h[j]
            h[j] = cell
            best = max(best, cell)
    return best


def dither(image, work, out):
    h, w = image.shape
    work[:] = image
    for y in range(h - 1):
        for x in range(1, w - 1):
            level = 1.0 if work[y, x] > 0.5 else 0.0
            error = work[y, x] - level
            out[y, x] = level
            work[y, x + 1] += error * 0.4375
            work[y + 1, x - 1] += error * 0.1875
            work[y + 1, x] += error * 0.3125
            work[y + 1, x + 1] += error * 0.0625


def maxwell_steps(steps, hx, hy, ez):
    n, m = ez.shape
    ez[:] = 0
    hx[:] = 0
    hy[:] = 0
    for t in range(steps):
        for i in prange(n):
            for j in range(m - 1):
                hx[i, j] -= 0.5 * (ez[i, j + 1] - ez[i, j])
        for i in prange(n - 1):
            for j in range(m):
                hy[i, j] += 0.5 * (ez[i + 1, j] - ez[i, j])
        for i in prange(1, n):
            for j in range(1, m):
                ez[i, j] += 0.5 * (hy[i, j] - hy[i - 1, j] - hx[i, j] + hx[i, j - 1])
        ez[n // 2, m // 2] += math.sin(0.3 * t)


def lomb_scargle(t, y, omegas, power):
    for k in prange(len(omegas)):
        yc = ys = cc = ss = 0.0
        for i in range(len(t)):
            c = math.cos(omegas[k] * t[i])
            s = math.sin(omegas[k] * t[i])
            yc += y[i] * c
            ys += y[i] * s
            cc += c * c
            ss += s * s
        power[k] = 0.5 * (yc * yc / cc + ys * ys / ss)


def sample_entropy_matches(x, r):
    count = 0
    for i in prange(len(x) - 2):
        for j in range(i + 1, len(x) - 2):
            if max(abs(x[i] - x[j]), abs(x[i + 1] - x[j + 1]), abs(x[i + 2] - x[j + 2])) < r:
                count += 1
    return count


def inverse_distance_grid(px, py, value, out):
    for i in prange(out.shape[0]):
        for j in range(out.shape[1]):
            top = bottom = 0.0
            for k in range(len(px)):
                w = 1.0 / ((px[k] - i) ** 2 + (py[k] - j) ** 2 + 0.01)
                top += w * value[k]
                bottom += w
            out[i, j] = top / bottom


def rainfall_runoff(rain, capacity, out):
    for cell in prange(rain.shape[0]):
        store = 0.0
        for t in range(rain.shape[1]):
            store += rain[cell, t]
            spill = max(store - capacity[cell], 0.0)
            store = (store - spill) * 0.9
            out[cell, t] = spill + 0.1 * store


def pair_histogram(p, bins):
    bins[:] = 0
    for i in range(len(p)):
        for j in range(i):
            r = math.sqrt(
                (p[i, 0] - p[j, 0]) ** 2 + (p[i, 1] - p[j, 1]) ** 2 + (p[i, 2] - p[j, 2]) ** 2
            )
            k = int(r * 50)
            if k < len(bins):
                bins[k] += 1


def transitive_closure(edges, reach):
    n = len(edges)
    reach[:] = edges
    for k in range(n):
        for i in prange(n):
            if reach[i, k]:
                for j in range(n):
                    reach[i, j] |= reach[k, j]


def polynomial_product(a, b, out):
    out[:] = 0
    for i in range(len(a)):
        for j in range(len(b)):
            out[i + j] += a[i] * b[j]


def erode(image, out):
    for y in prange(2, image.shape[0] - 2):
        for x in range(2, image.shape[1] - 2):
            least = 255
            for dy in range(-2, 3):
                for dx in range(-2, 3):
                    least = min(least, image[y + dy, x + dx])
            out[y, x] = least


def points_in_polygon(px, py, vx, vy, inside):
    for k in prange(len(px)):
        c = False
        for i in range(len(vx)):
            j = i - 1
            if (vy[i] > py[k]) != (vy[j] > py[k]) and px[k] < (vx[j] - vx[i]) * (py[k] - vy[i]) / (
                vy[j] - vy[i]
            ) + vx[i]:
                c = not c
        inside[k] = c


def value_iteration(reward, moves, sweeps, value):
    value[:] = 0
    new = np.empty_like(value)
    for _ in range(sweeps):
        for s in prange(len(value)):
            best = -np.inf
            for a in range(moves.shape[1]):
                q = reward[s, a]
                for n in range(len(value)):
                    q += 0.9 * moves[s, a, n] * value[n]
                best = max(best, q)
            new[s] = best
        value[:] = new


def rolling_deviation(x, w, out):
    for i in prange(len(x) - w):
        mean = 0.0
        for k in range(w):
            mean += x[i + k]
        mean /= w
        s = 0.0
        for k in range(w):
            s += (x[i + k] - mean) ** 2
        out[i] = math.sqrt(s / w)


def invert_by_rows(a, work, inverse):
    n = len(a)
    work[:] = a
    inverse[:] = np.eye(n)
    for k in range(n):
        pivot = work[k, k]
        for j in range(n):
            work[k, j] /= pivot
            inverse[k, j] /= pivot
        for i in prange(n):
            if i != k:
                f = work[i, k]
                for j in range(n):
                    work[i, j] -= f * work[k, j]
                    inverse[i, j] -= f * inverse[k, j]


def delay_and_sum(signals, delays, out):
    for beam in prange(len(delays)):
        for t in range(out.shape[1]):
            s = np.float32(0)
            for mic in range(len(signals)):
                s += signals[mic, t + delays[beam, mic]]
            out[beam, t] = s


def lorenz_ensemble(start, steps, out):
    for k in prange(len(start)):
        x, y, z = start[k, 0], start[k, 1], start[k, 2]
        for _ in range(steps):
            x, y, z = (
                x + 0.001 * 10 * (y - x),
                y + 0.001 * (x * (28 - z) - y),
                z + 0.001 * (x * y - 8 / 3 * z),
            )
        out[k] = x + y + z


def pareto_front(costs, keep):
    for i in prange(len(costs)):
        keep[i] = True
        for j in range(len(costs)):
            if (
                costs[j, 0] < costs[i, 0]
                and costs[j, 1] < costs[i, 1]
                and costs[j, 2] < costs[i, 2]
            ):
                keep[i] = False
                break


def sinkhorn_step(kernel, a, b, u):
    v = b / (kernel.T @ u)
    return a / (kernel @ v)


def mixture_weights(x, means, scales):
    z = (x[:, None] - means) / scales
    p = np.exp(-0.5 * z * z) / scales
    return (p / p.sum(axis=1).reshape(-1, 1)).sum(axis=0)


def star(n):
    t = np.linspace(0, 2 * np.pi, n, endpoint=False)
    r = 0.6 + 0.3 * np.cos(7 * t)
    return r * np.cos(t), r * np.sin(t)


def letters(n, seed):
    return uniform(u8, n, low=0, high=4, seed=seed)


def chances(s, a):
    p = uniform(f64, s, a, s, low=0)
    return p / p.sum(axis=2, keepdims=True)


SUITES = {
    "fresh": [
        Case(affine_gap_score, lambda n: (letters(n, 0), letters(n + 5, 1)), (1500,), (19,)),
        Case(
            dither,
            lambda m, n: (uniform(f64, m, n, low=0), zeros(f64, m, n), zeros(u8, m, n)),
            (600, 800),
            (5, 9),
        ),
        Case(
            maxwell_steps,
            lambda n, t: (t, zeros(f64, n, n), zeros(f64, n, n), zeros(f64, n, n)),
            (300, 40),
            (7, 3),
        ),
        Case(
            lomb_scargle,
            lambda n, m: (
                uniform(f64, n, low=0, high=100),
                uniform(f64, n),
                np.linspace(0.1, 9, m),
                zeros(f64, m),
            ),
            (1000, 500),
            (9, 5),
        ),
        Case(sample_entropy_matches, lambda n: (uniform(f64, n), 0.3), (3000,), (19,)),
        Case(
            inverse_distance_grid,
            lambda k, n: (
                uniform(f64, k, low=0, high=n),
                uniform(f64, k, low=0, high=n, seed=1),
                uniform(f64, k),
                zeros(f64, n, n),
            ),
            (150, 200),
            (5, 7),
        ),
        Case(
            rainfall_runoff,
            lambda m, n: (
                uniform(f64, m, n, low=0),
                uniform(f64, m, low=2, high=6),
                zeros(f64, m, n),
            ),
            (500, 1461),
            (5, 9),
        ),
        Case(pair_histogram, lambda n: (uniform(f64, n, 3), zeros(i64, 100)), (2000,), (19,)),
        Case(
            transitive_closure,
            lambda n: (uniform(f64, n, n, low=0) < 2 / n, zeros(bool, n, n)),
            (600,),
            (9,),
        ),
        Case(
            polynomial_product,
            lambda n: (uniform(f64, n), uniform(f64, n + 1), zeros(f64, 2 * n)),
            (3000,),
            (9,),
            lambda xp, a, b, out: xp.convolve(a, b),
        ),
        Case(
            erode,
            lambda m, n: (uniform(u8, m, n, low=0, high=256), zeros(u8, m, n)),
            (1080, 1920),
            (7, 9),
        ),
        Case(
            points_in_polygon,
            lambda n, v: (uniform(f64, n), uniform(f64, n, seed=1), *star(v), zeros(bool, n)),
            (50000, 60),
            (19, 9),
        ),
        Case(
            value_iteration,
            lambda s, a, n: (uniform(f64, s, a), chances(s, a), n, zeros(f64, s)),
            (300, 5, 20),
            (5, 3, 2),
        ),
        Case(
            rolling_deviation,
            lambda n, w: (uniform(f64, n), w, zeros(f64, n)),
            (100000, 50),
            (29, 5),
        ),
        Case(
            invert_by_rows,
            lambda n: (uniform(f64, n, n) + n * np.eye(n), zeros(f64, n, n), zeros(f64, n, n)),
            (300,),
            (5,),
        ),
        Case(
            delay_and_sum,
            lambda m, b, n: (
                uniform(f32, m, n + 50),
                uniform(i64, b, m, low=0, high=50),
                zeros(f32, b, n),
            ),
            (32, 60, 4000),
            (3, 2, 19),
        ),
        Case(
            lorenz_ensemble,
            lambda n, t: (uniform(f64, n, 3), t, zeros(f64, n)),
            (2000, 500),
            (9, 5),
        ),
        Case(pareto_front, lambda n: (uniform(f64, n, 3), zeros(bool, n)), (20000,), (19,)),
        array_case(
            sinkhorn_step,
            lambda n: (
                uniform(f64, n, n, low=0),
                *(uniform(f64, n, low=0, seed=s) for s in range(3)),
            ),
            (1200,),
            (7,),
        ),
        array_case(
            mixture_weights,
            lambda n, k: (uniform(f64, n), uniform(f64, k), uniform(f64, k, low=0.2)),
            (100000, 6),
            (19, 3),
        ),
    ]
}
