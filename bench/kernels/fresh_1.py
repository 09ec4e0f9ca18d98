"""The first twenty kernels from fields that the other suites lack."""

import math

import numpy as np
from case import Case, array_case, f32, f64, i32, i64, u8, uniform, zeros

prange = range


def viterbi_scores(log_trans, log_emit, obs, score):
    n = len(log_trans)
    score[0] = 0.0
    for t in range(1, len(obs)):
        for j in range(n):
            best = -np.inf
            for i in range(n):
                best = max(best, score[t - 1, i] + log_trans[i, j])
            score[t, j] = best + log_emit[j, obs[t]]


def knapsack(weights, values, best):
    best[:] = 0
    for k in range(len(weights)):
        for c in range(len(best) - 1, weights[k] - 1, -1):
            best[c] = max(best[c], best[c - weights[k]] + values[k])


def frechet(p, q):
    prev = np.full(len(q) + 1, np.inf)
    cur = np.full(len(q) + 1, np.inf)
    prev[0] = 0.0
    for i in range(len(p)):
        cur[0] = np.inf
        for j in range(len(q)):
            d = math.sqrt((p[i, 0] - q[j, 0]) ** 2 + (p[i, 1] - q[j, 1]) ** 2)
            cur[j + 1] = max(d, min(prev[j], prev[j + 1], cur[j]))
        prev, cur = cur, prev
    return prev[len(q)]


def seam_costs(energy, cost):
    h, w = energy.shape
    cost[0] = energy[0]
    for y in range(1, h):
        for x in range(w):
            cost[y, x] = energy[y, x] + min(
                cost[y - 1, max(x - 1, 0)], cost[y - 1, x], cost[y - 1, min(x + 1, w - 1)]
            )


def thomas_batch(a, b, c, d, x):
    m, n = d.shape
    for s in prange(m):
        cp = np.empty(n)
        cp[0] = c[s, 0] / b[s, 0]
        x[s, 0] = d[s, 0] / b[s, 0]
        for i in range(1, n):
            den = b[s, i] - a[s, i] * cp[i - 1]
            cp[i] = c[s, i] / den
            x[s, i] = (d[s, i] - a[s, i] * x[s, i - 1]) / den
        for i in range(n - 2, -1, -1):
            x[s, i] -= cp[i] * x[s, i + 1]


def gray_scott(u0, v0, steps, u2, v2, u, v):
    n, m = u.shape
    u[:] = u0
    v[:] = v0
    for _ in range(steps):
        for i in prange(n):
            for j in range(m):
                lu = u[(i + 1) % n, j] + u[i - 1, j] + u[i, (j + 1) % m] + u[i, j - 1] - 4 * u[i, j]
                lv = v[(i + 1) % n, j] + v[i - 1, j] + v[i, (j + 1) % m] + v[i, j - 1] - 4 * v[i, j]
                r = u[i, j] * v[i, j] * v[i, j]
                u2[i, j] = u[i, j] + 0.16 * lu - r + 0.035 * (1 - u[i, j])
                v2[i, j] = v[i, j] + 0.08 * lv + r - 0.1 * v[i, j]
        u[:] = u2
        v[:] = v2


def backproject(sino, cos, sin, image):
    n = image.shape[0]
    for y in prange(n):
        for x in range(n):
            s = 0.0
            for a in range(len(cos)):
                t = (x - n / 2) * cos[a] + (y - n / 2) * sin[a] + sino.shape[1] / 2
                k = int(t)
                s += sino[a, k] * (k + 1 - t) + sino[a, k + 1] * (t - k)
            image[y, x] = s


def kernel_density(points, grid, h, out):
    for i in prange(len(grid)):
        s = 0.0
        for p in points:
            s += math.exp(-0.5 * ((grid[i] - p) / h) ** 2)
        out[i] = s / (len(points) * h)


def kendall_concordance(x, y):
    total = 0
    for i in prange(len(x)):
        for j in range(i):
            d = (x[i] - x[j]) * (y[i] - y[j])
            if d > 0:
                total += 1
            elif d < 0:
                total -= 1
    return total


def box_overlaps(a, b, out):
    for i in prange(len(a)):
        for j in range(len(b)):
            w = min(a[i, 2], b[j, 2]) - max(a[i, 0], b[j, 0])
            h = min(a[i, 3], b[j, 3]) - max(a[i, 1], b[j, 1])
            inter = max(w, 0.0) * max(h, 0.0)
            out[i, j] = inter / (
                (a[i, 2] - a[i, 0]) * (a[i, 3] - a[i, 1])
                + (b[j, 2] - b[j, 0]) * (b[j, 3] - b[j, 1])
                - inter
            )


def gram_schmidt(a, q):
    q[:] = a
    m, n = q.shape
    for k in range(n):
        s = 0.0
        for i in range(m):
            s += q[i, k] ** 2
        norm = math.sqrt(s)
        for i in range(m):
            q[i, k] /= norm
        for j in prange(k + 1, n):
            r = 0.0
            for i in range(m):
                r += q[i, k] * q[i, j]
            for i in range(m):
                q[i, j] -= r * q[i, k]


def matrix_chain(dims, cost):
    n = len(dims) - 1
    for length in range(1, n):
        for i in prange(n - length):
            j = i + length
            best = 1e300
            for k in range(i, j):
                best = min(best, cost[i, k] + cost[k + 1, j] + dims[i] * dims[k + 1] * dims[j + 1])
            cost[i, j] = best


def slope_shading(dem, out):
    for y in prange(1, dem.shape[0] - 1):
        for x in range(1, dem.shape[1] - 1):
            dx = (dem[y, x + 1] - dem[y, x - 1]) / 60
            dy = (dem[y + 1, x] - dem[y - 1, x]) / 60
            out[y, x] = (0.7 - 0.5 * dx + 0.5 * dy) / math.sqrt(1 + dx * dx + dy * dy)


def ising_energy(spins):
    n, m = spins.shape
    e = 0
    for i in prange(n):
        for j in range(m):
            e -= int(spins[i, j]) * (int(spins[(i + 1) % n, j]) + int(spins[i, (j + 1) % m]))
    return e


def autocorrelation(x, out):
    for lag in prange(len(out)):
        s = 0.0
        for t in range(lag, len(x)):
            s += x[t] * x[t - lag]
        out[lag] = s


def integral_transform(a, c, out):
    for p in prange(a.shape[0]):
        for q in range(a.shape[1]):
            for r in range(c.shape[1]):
                s = 0.0
                for k in range(a.shape[2]):
                    s += a[p, q, k] * c[k, r]
                out[p, q, r] = s


def chamfer(mask, d):
    h, w = mask.shape
    for y in range(h):
        for x in range(w):
            d[y, x] = 0 if mask[y, x] else 10000
    for y in range(1, h):
        for x in range(1, w - 1):
            d[y, x] = min(
                d[y, x], d[y - 1, x - 1] + 4, d[y - 1, x] + 3, d[y - 1, x + 1] + 4, d[y, x - 1] + 3
            )
    for y in range(h - 2, -1, -1):
        for x in range(w - 2, 0, -1):
            d[y, x] = min(
                d[y, x], d[y + 1, x + 1] + 4, d[y + 1, x] + 3, d[y + 1, x - 1] + 4, d[y, x + 1] + 3
            )


def allele_distances(g, out):
    for a in prange(len(g)):
        for b in range(len(g)):
            same = 0
            for s in range(g.shape[1]):
                if g[a, s] == g[b, s]:
                    same += 1
            out[a, b] = same / g.shape[1]


def max_drawdowns(prices, out):
    for k in prange(prices.shape[1]):
        peak = prices[0, k]
        worst = 0.0
        for t in range(prices.shape[0]):
            peak = max(peak, prices[t, k])
            worst = max(worst, 1 - prices[t, k] / peak)
        out[k] = worst


def nmf_step(v, w, h):
    return h * (w.T @ v) / (w.T @ w @ h + 1e-9)


def boxes(n, seed):
    low = uniform(f64, n, 2, low=0, seed=seed)
    return np.hstack([low, low + 0.2])


def angles(n):
    t = np.linspace(0, np.pi, n, endpoint=False)
    return np.cos(t), np.sin(t)


SUITES = {
    "fresh": [
        Case(
            viterbi_scores,
            lambda t, n: (
                uniform(f64, n, n),
                uniform(f64, n, 20),
                uniform(i64, t, low=0, high=20),
                zeros(f64, t, n),
            ),
            (2000, 60),
            (5, 7),
        ),
        Case(
            knapsack,
            lambda n, c: (
                uniform(i64, n, low=1, high=300),
                uniform(i64, n, low=1, high=999, seed=1),
                zeros(i64, c),
            ),
            (400, 20000),
            (5, 400),
        ),
        Case(frechet, lambda n: (uniform(f64, n, 2), uniform(f64, n + 3, 2)), (1500,), (9,)),
        Case(seam_costs, lambda m, n: (uniform(f32, m, n), zeros(f32, m, n)), (1080, 1920), (5, 9)),
        Case(
            thomas_batch,
            lambda m, n: (
                uniform(f64, m, n),
                uniform(f64, m, n, low=3, high=4),
                uniform(f64, m, n, seed=1),
                uniform(f64, m, n, seed=2),
                zeros(f64, m, n),
            ),
            (2000, 200),
            (3, 7),
        ),
        Case(
            gray_scott,
            lambda n, t: (
                uniform(f64, n, n, low=0),
                uniform(f64, n, n, low=0, high=0.3),
                t,
                *(zeros(f64, n, n) for _ in range(4)),
            ),
            (256, 20),
            (6, 2),
        ),
        Case(
            backproject,
            lambda n, a: (uniform(f64, a, 2 * n), *angles(a), zeros(f64, n, n)),
            (200, 90),
            (6, 5),
        ),
        Case(
            kernel_density,
            lambda n, m: (uniform(f64, n), np.linspace(-1, 1, m), 0.2, zeros(f64, m)),
            (5000, 400),
            (9, 5),
            lambda xp, p, g, h, out: xp.exp(-0.5 * ((g[:, None] - p) / h) ** 2).mean(axis=1) / h,
        ),
        Case(
            kendall_concordance,
            lambda n: (uniform(f64, n), uniform(f64, n, seed=1)),
            (3000,),
            (19,),
        ),
        Case(
            box_overlaps,
            lambda n: (boxes(n, 0), boxes(n + 1, 1), zeros(f64, n, n + 1)),
            (1000,),
            (7,),
        ),
        Case(gram_schmidt, lambda m, n: (uniform(f64, m, n), zeros(f64, m, n)), (500, 200), (9, 5)),
        Case(
            matrix_chain,
            lambda n: (uniform(f64, n + 1, low=1, high=50), zeros(f64, n, n)),
            (400,),
            (9,),
        ),
        Case(
            slope_shading, lambda n: (uniform(f64, n, n, high=100), zeros(f64, n, n)), (1200,), (7,)
        ),
        Case(
            ising_energy,
            lambda n: (np.where(uniform(f64, n, n) > 0, 1, -1).astype(np.int8),),
            (1500,),
            (7,),
        ),
        Case(autocorrelation, lambda n, m: (uniform(f64, n), zeros(f64, m)), (50000, 200), (19, 5)),
        Case(
            integral_transform,
            lambda n: (uniform(f64, n, n, n), uniform(f64, n, n), zeros(f64, n, n, n)),
            (90,),
            (5,),
            lambda xp, a, c, out: a @ c,
        ),
        Case(
            chamfer,
            lambda m, n: (uniform(f64, m, n) > 0.99, zeros(i32, m, n)),
            (1000, 1400),
            (6, 9),
        ),
        Case(
            allele_distances,
            lambda n, s: (uniform(u8, n, s, low=0, high=3), zeros(f64, n, n)),
            (200, 5000),
            (4, 19),
        ),
        Case(
            max_drawdowns,
            lambda t, n: (uniform(f64, t, n, low=50, high=100), zeros(f64, n)),
            (2500, 500),
            (9, 5),
        ),
        array_case(
            nmf_step,
            lambda m, n, k: (
                uniform(f64, m, n, low=0),
                uniform(f64, m, k, low=0),
                uniform(f64, k, n, low=0),
            ),
            (1500, 1000, 20),
            (9, 7, 3),
        ),
    ]
}
