"""The third twenty kernels from fields that the other suites lack."""

import math

import numpy as np
from case import Case, array_case, f32, f64, i64, u8, uniform, zeros

prange = range


def stack_traces(traces, times, out):
    for x in prange(out.shape[0]):
        for z in range(out.shape[1]):
            s = 0.0
            for r in range(len(traces)):
                s += traces[r, times[abs(x - r), z]]
            out[x, z] = s


def motif_scores(seq, weights, out):
    for p in prange(len(out)):
        s = 0.0
        for k in range(len(weights)):
            s += weights[k, seq[p + k]]
        out[p] = s


def cooccurrence(image, table):
    table[:] = 0
    for y in range(image.shape[0]):
        for x in range(image.shape[1] - 1):
            table[image[y, x], image[y, x + 1]] += 1


def red_black_relax(f, sweeps, u):
    u[:] = 0
    n, m = u.shape
    for _ in range(sweeps):
        for colour in range(2):
            for i in prange(1, n - 1):
                for j in range(1 + (i + colour) % 2, m - 1, 2):
                    u[i, j] = 0.25 * (
                        u[i - 1, j] + u[i + 1, j] + u[i, j - 1] + u[i, j + 1] - f[i, j]
                    )


def upwind_advect(q0, speed, steps, q):
    q[:] = q0
    flux = np.zeros(len(q) + 1)
    for _ in range(steps):
        for i in range(1, len(q)):
            flux[i] = speed[i] * (q[i - 1] if speed[i] > 0 else q[i])
        for i in range(len(q)):
            q[i] -= 0.4 * (flux[i + 1] - flux[i])


def haar_rows(x, out):
    half = x.shape[1] // 2
    for r in prange(len(x)):
        for k in range(half):
            out[r, k] = (x[r, 2 * k] + x[r, 2 * k + 1]) * 0.5
            out[r, half + k] = (x[r, 2 * k] - x[r, 2 * k + 1]) * 0.5


def block_cosines(image, basis, out):
    for by in prange(image.shape[0] // 8):
        for bx in range(image.shape[1] // 8):
            for u in range(8):
                for v in range(8):
                    s = 0.0
                    for y in range(8):
                        for x in range(8):
                            s += image[by * 8 + y, bx * 8 + x] * basis[u, y] * basis[v, x]
                    out[by * 8 + u, bx * 8 + v] = s


def hausdorff(a, b):
    worst = 0.0
    for i in prange(len(a)):
        nearest = np.inf
        for j in range(len(b)):
            nearest = min(nearest, math.hypot(a[i, 0] - b[j, 0], a[i, 1] - b[j, 1]))
        worst = max(worst, nearest)
    return worst


def subset_counts(items, ways):
    ways[:] = 0
    ways[0] = 1
    for item in items:
        for total in range(item, len(ways)):
            ways[total] = (ways[total] + ways[total - item]) % 1000003


def rising_run(x):
    best = np.ones(len(x), np.int64)
    for i in range(len(x)):
        for j in range(i):
            if x[j] < x[i] and best[j] + 1 > best[i]:
                best[i] = best[j] + 1
    return best.max()


def element_forces(nodes, cells, u, force):
    force[:] = 0
    for e in range(len(cells)):
        a, b, c = cells[e, 0], cells[e, 1], cells[e, 2]
        area = abs(
            (nodes[b, 0] - nodes[a, 0]) * (nodes[c, 1] - nodes[a, 1])
            - (nodes[c, 0] - nodes[a, 0]) * (nodes[b, 1] - nodes[a, 1])
        )
        mean = (u[a] + u[b] + u[c]) / 3
        force[a] += area * (mean - u[a])
        force[b] += area * (mean - u[b])
        force[c] += area * (mean - u[c])


def ray_sphere_depths(origin, rays, spheres, depth):
    for r in prange(len(rays)):
        nearest = 1e9
        for s in range(len(spheres)):
            b = c = 0.0
            for d in range(3):
                gap = spheres[s, d] - origin[d]
                b += gap * rays[r, d]
                c += gap * gap
            disc = b * b - c + spheres[s, 3] ** 2
            if disc > 0:
                t = b - math.sqrt(disc)
                if 0 < t < nearest:
                    nearest = t
        depth[r] = nearest


def legendre_table(x, out):
    for i in prange(len(x)):
        out[i, 0] = 1.0
        out[i, 1] = x[i]
        for n in range(1, out.shape[1] - 1):
            out[i, n + 1] = ((2 * n + 1) * x[i] * out[i, n] - n * out[i, n - 1]) / (n + 1)


def neuron_spikes(current, counts):
    v = np.zeros(current.shape[1])
    counts[:] = 0
    for t in range(current.shape[0]):
        for n in range(current.shape[1]):
            v[n] += 0.1 * (current[t, n] - v[n])
            if v[n] > 0.5:
                v[n] = 0.0
                counts[n] += 1


def partial_variogram(z, out):
    for lag in prange(1, len(out)):
        s, count = 0.0, 0
        for i in range(z.shape[0]):
            for j in range(z.shape[1] - lag):
                if not (math.isnan(z[i, j]) or math.isnan(z[i, j + lag])):
                    s += (z[i, j] - z[i, j + lag]) ** 2
                    count += 1
        out[lag] = s / (2 * count)


def bond_prices(flows, rates, out):
    for b in prange(len(flows)):
        for s in range(len(rates)):
            discount, value = 1.0, 0.0
            for t in range(flows.shape[1]):
                discount /= 1 + rates[s, t]
                value += flows[b, t] * discount
            out[b, s] = value


def syndrome_bits(checks, words, out):
    for w in prange(len(words)):
        for c in range(len(checks)):
            parity = 0
            for k in range(words.shape[1]):
                parity ^= checks[c, k] & words[w, k]
            out[w, c] = parity


def upper_solve(u, b, x):
    n = len(b)
    for i in range(n - 1, -1, -1):
        for c in range(b.shape[1]):
            s = b[i, c]
            for k in range(i + 1, n):
                s -= u[i, k] * x[k, c]
            x[i, c] = s / u[i, i]


def standardized_scores(x):
    centred = x - x.sum(axis=0) / len(x)
    return np.abs(centred / np.sqrt((centred * centred).sum(axis=0) / len(x))).sum(axis=1)


def vorticity_energy(u, v):
    w = (v[1:-1, 2:] - v[1:-1, :-2]) - (u[2:, 1:-1] - u[:-2, 1:-1])
    return (w * w).sum()


def with_gaps(n):
    z = uniform(f64, n, n)
    return np.where(z > 0.9, np.nan, z)


def mesh(n):
    a = np.arange(n - 301)
    return uniform(f64, n, 2), np.stack([a, a + 1, a + 300], axis=1), uniform(f64, n), zeros(f64, n)


def unit_rays(n):
    r = uniform(f64, n, 3)
    return r / np.linalg.norm(r, axis=1, keepdims=True)


SUITES = {
    "fresh": [
        Case(
            stack_traces,
            lambda n, z: (
                uniform(f64, n, 1000),
                uniform(i64, n, z, low=0, high=1000),
                zeros(f64, n, z),
            ),
            (120, 400),
            (5, 9),
        ),
        Case(
            motif_scores,
            lambda n, k: (uniform(u8, n + k, low=0, high=4), uniform(f64, k, 4), zeros(f64, n)),
            (300000, 14),
            (19, 3),
        ),
        Case(
            cooccurrence,
            lambda m, n: (uniform(u8, m, n, low=0, high=64), zeros(i64, 64, 64)),
            (1080, 1920),
            (5, 9),
        ),
        Case(
            red_black_relax,
            lambda n, t: (uniform(f64, n, n), t, zeros(f64, n, n)),
            (400, 20),
            (7, 2),
        ),
        Case(
            upwind_advect,
            lambda n, t: (uniform(f64, n), uniform(f64, n, seed=1), t, zeros(f64, n)),
            (5000, 300),
            (19, 3),
        ),
        Case(haar_rows, lambda n: (uniform(f32, n, n), zeros(f32, n, n)), (1024,), (6,)),
        Case(
            block_cosines,
            lambda n: (uniform(f64, n, n), uniform(f64, 8, 8), zeros(f64, n, n)),
            (320,),
            (8,),
        ),
        Case(hausdorff, lambda n: (uniform(f64, n, 2), uniform(f64, n + 1, 2)), (1200,), (9,)),
        Case(
            subset_counts,
            lambda k, n: (uniform(i64, k, low=1, high=200), zeros(i64, n)),
            (100, 20000),
            (4, 300),
        ),
        Case(rising_run, lambda n: (uniform(f64, n),), (3000,), (19,)),
        Case(element_forces, mesh, (200000,), (320,)),
        Case(
            ray_sphere_depths,
            lambda n, s: (
                zeros(f64, 3),
                unit_rays(n),
                uniform(f64, s, 4) * [9, 9, 9, 1],
                zeros(f64, n),
            ),
            (40000, 50),
            (19, 5),
        ),
        Case(legendre_table, lambda n, m: (uniform(f64, n), zeros(f64, n, m)), (10000, 60), (9, 5)),
        Case(
            neuron_spikes,
            lambda t, n: (uniform(f64, t, n, low=0, high=1.5), zeros(i64, n)),
            (1000, 1000),
            (19, 9),
        ),
        Case(partial_variogram, lambda n, m: (with_gaps(n), zeros(f64, m)), (300, 40), (9, 3)),
        Case(
            bond_prices,
            lambda b, s, t: (
                uniform(f64, b, t),
                uniform(f64, s, t, low=0, high=0.05),
                zeros(f64, b, s),
            ),
            (200, 300, 60),
            (3, 5, 4),
        ),
        Case(
            syndrome_bits,
            lambda c, w, n: (
                uniform(u8, c, n, low=0, high=2),
                uniform(u8, w, n, low=0, high=2, seed=1),
                zeros(u8, w, c),
            ),
            (256, 400, 512),
            (3, 5, 19),
        ),
        Case(
            upper_solve,
            lambda n, m: (uniform(f64, n, n) + n * np.eye(n), uniform(f64, n, m), zeros(f64, n, m)),
            (500, 200),
            (9, 5),
        ),
        array_case(standardized_scores, lambda n, k: (uniform(f64, n, k),), (50000, 20), (9, 3)),
        array_case(
            vorticity_energy,
            lambda n: (uniform(f64, n, n), uniform(f64, n, n, seed=1)),
            (1000,),
            (7,),
        ),
    ]
}
