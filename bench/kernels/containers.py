"""Programs with dicts, sets, nested lists, records and random numbers. Numba compiles each."""

import numpy as np
from case import Case, f64, i64, uniform

prange = range
BODY = np.dtype([("x", "f8"), ("v", "f8"), ("mass", "f4")], align=True)


def count_keys(keys):
    counts = {}
    for key in keys:
        counts[key] = counts[key] + 1 if key in counts else 1
    return np.array([len(counts), max(counts.values())])


def visit_cells(x, y):
    seen = set()
    for i in range(len(x)):
        seen.add((int(x[i] * 200), int(y[i] * 200)))
    return len(seen)


def triangles(n, first, second):
    around = [[0 for _ in range(0)] for _ in range(n)]
    for u, v in zip(first, second):  # noqa: B905 (Numba has no `strict`)
        around[u].append(int(v))
    total = 0
    for u in range(n):
        for v in around[u]:
            for w in around[v]:
                total += w in around[u]
    return total


def kinetic_energy(bodies):
    total = 0.0
    for i in prange(len(bodies)):
        total += 0.5 * bodies[i]["mass"] * bodies[i]["v"] ** 2
    return total


def estimate_pi(seed, n):
    np.random.seed(seed)
    inside = 0
    for _ in range(n):
        inside += np.random.random() ** 2 + np.random.random() ** 2 < 1
    return 4 * inside / n


def price_paths(seed, paths, steps):
    np.random.seed(seed)
    total = 0.0
    for _ in range(paths):
        price = 100.0
        for _ in range(steps):
            price *= np.exp(0.0002 + 0.01 * np.random.standard_normal())
        total += max(price - 100, 0.0)
    return total / paths


def whole_numbers(high, n, seed=0):
    return uniform(i64, n, low=0, high=high, seed=seed)


def bodies(n):
    made = np.zeros(n, BODY)
    made["v"], made["mass"] = uniform(f64, n), 2
    return (made,)


SUITES = {
    "containers": [
        Case(count_keys, lambda n, k: (whole_numbers(k, n) * 7919,), (1_000_000, 50_000), (99, 9)),
        Case(visit_cells, lambda n: (uniform(f64, n), uniform(f64, n, seed=1)), (500_000,), (99,)),
        Case(
            triangles,
            lambda n, m: (n, whole_numbers(n, m), whole_numbers(n, m, 1)),
            (5000, 60_000),
            (9, 30),
        ),
        Case(kinetic_energy, bodies, (200_003,), (37,)),
        Case(estimate_pi, lambda n: (1, n), (1_000_000,), (99,)),
        Case(price_paths, lambda paths, steps: (1, paths, steps), (4000, 250), (5, 9)),
    ],
}
