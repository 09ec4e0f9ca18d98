"""Functions for gradients.py, each with the version that an expert would give JAX."""

import math

import numpy as np
from case import Case, array_case, f64, i64, uniform

STEPS = 200


def rosenbrock(x):
    total = 0.0
    for i in range(len(x) - 1):
        total += 100 * (x[i + 1] - x[i] ** 2) ** 2 + (1 - x[i]) ** 2
    return total


def pair_energy(points):
    energy = 0.0
    for i in range(len(points)):
        for j in range(i):
            gap = points[i] - points[j]
            energy += 1 / math.sqrt((gap * gap).sum() + 0.1)
    return energy


def diffuse(rate, start, steps):
    u = start.copy()
    for _ in range(steps):
        u[1:-1] += 0.2 * rate[1:-1] * (u[2:] - 2 * u[1:-1] + u[:-2])
    return (u * u).sum()


def garch_loss(theta, returns):
    variance, loss = 1.0, 0.0
    for r in returns:
        loss += math.log(variance) + r * r / variance
        variance = theta[0] + theta[1] * r * r + theta[2] * variance
    return loss


def spring_energy(x, first, second):
    energy = 0.0
    for e in range(len(first)):
        stretch = abs(x[first[e]] - x[second[e]]) - 0.5
        if stretch > 0:
            energy += stretch * stretch
    return energy


def network_loss(w, x, v):
    scores = np.tanh(x @ w) @ v
    return (np.log(np.exp(scores).sum(axis=1)) - scores[:, 0]).mean()


def expert_pairs(xp, points):
    gaps = points[:, None] - points
    return xp.tril(1 / xp.sqrt((gaps * gaps).sum(axis=2) + 0.1), -1).sum()


def expert_diffuse(xp, rate, start, steps):
    from jax import lax

    def step(u, _):
        return u.at[1:-1].add(0.2 * rate[1:-1] * (u[2:] - 2 * u[1:-1] + u[:-2])), None

    return (lax.scan(step, start, length=STEPS)[0] ** 2).sum()


def expert_garch(xp, theta, returns):
    from jax import lax

    def step(variance, r):
        return theta[0] + theta[1] * r * r + theta[2] * variance, xp.log(
            variance
        ) + r * r / variance

    return lax.scan(step, 1.0, returns)[1].sum()


def ends(n, edges, seed):
    return uniform(i64, edges, low=0, high=n, seed=seed)


CASES = [
    Case(
        rosenbrock,
        lambda n: (uniform(f64, n),),
        (200_003,),
        (19,),
        lambda xp, x: (100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2).sum(),
    ),
    Case(pair_energy, lambda n: (uniform(f64, n, 3),), (1000,), (9,), expert_pairs),
    Case(
        diffuse,
        lambda n: (uniform(f64, n, low=0), uniform(f64, n, seed=1), STEPS),
        (20_000,),
        (19,),
        expert_diffuse,
    ),
    Case(
        garch_loss,
        lambda n: (np.array([0.1, 0.2, 0.7]), uniform(f64, n)),
        (100_000,),
        (37,),
        expert_garch,
    ),
    Case(
        spring_energy,
        lambda n, e: (uniform(f64, n), ends(n, e, 1), ends(n, e, 2)),
        (50_000, 500_000),
        (9, 37),
        lambda xp, x, first, second: (xp.maximum(abs(x[first] - x[second]) - 0.5, 0) ** 2).sum(),
    ),
    array_case(
        network_loss,
        lambda n, d: (uniform(f64, d, d) / d, uniform(f64, n, d), uniform(f64, d, 10)),
        (2000, 128),
        (9, 5),
    ),
]
