"""More functions for gradients.py, of other shapes than those in gradient_losses.py."""

import math

import numpy as np
from case import Case, array_case, f64, i64, uniform

STEPS = 60


def heat_plate(conduction, start):
    a, b = start.copy(), start.copy()
    for _ in range(STEPS):
        for i in range(1, a.shape[0] - 1):
            for j in range(1, a.shape[1] - 1):
                around = a[i - 1, j] + a[i + 1, j] + a[i, j - 1] + a[i, j + 1] - 4 * a[i, j]
                b[i, j] = a[i, j] + 0.2 * conduction[i, j] * around
        a, b = b, a
    return (a * a).sum()


def expert_heat(xp, conduction, start):
    from jax import lax

    def step(a, _):
        around = a[:-2, 1:-1] + a[2:, 1:-1] + a[1:-1, :-2] + a[1:-1, 2:] - 4 * a[1:-1, 1:-1]
        return a + xp.pad(0.2 * conduction[1:-1, 1:-1] * around, 1), None

    return (lax.scan(step, start, length=STEPS)[0] ** 2).sum()


def predator_prey(rates, seen):
    prey, hunters, loss = 1.0, 0.5, 0.0
    for t in range(len(seen)):
        meetings = prey * hunters
        prey += 0.001 * (rates[0] * prey - rates[1] * meetings)
        hunters += 0.001 * (rates[2] * meetings - rates[3] * hunters)
        loss += (prey - seen[t]) ** 2
    return loss


def expert_prey(xp, rates, seen):
    from jax import lax

    def step(state, datum):
        prey, hunters = state
        meetings = prey * hunters
        prey += 0.001 * (rates[0] * prey - rates[1] * meetings)
        hunters += 0.001 * (rates[2] * meetings - rates[3] * hunters)
        return (prey, hunters), (prey - datum) ** 2

    return lax.scan(step, (1.0, 0.5), seen)[1].sum()


def logistic_loss(w, x, y):
    loss = 0.0
    for i in range(x.shape[0]):
        score = 0.0
        for k in range(x.shape[1]):
            score += w[k] * x[i, k]
        loss += math.log1p(math.exp(-y[i] * score))
    return loss


def deconvolution(x, taps, seen):
    loss = 0.0
    for i in range(len(x) - len(taps) + 1):
        blurred = 0.0
        for k in range(len(taps)):
            blurred += taps[k] * x[i + k]
        loss += (blurred - seen[i]) ** 2
    return loss


def expert_deconvolution(xp, x, taps, seen):
    blurred = xp.correlate(x, taps)
    return ((blurred - seen[: len(blurred)]) ** 2).sum()


def soft_spheres(p):
    energy = 0.0
    for i in range(len(p)):
        for j in range(len(p)):
            if i != j:
                dx, dy, dz = p[i, 0] - p[j, 0], p[i, 1] - p[j, 1], p[i, 2] - p[j, 2]
                near = 1 / (dx * dx + dy * dy + dz * dz + 0.5) ** 3
                energy += near * near - near
    return energy


def expert_spheres(xp, p):
    near = 1 / (sum((p[:, None, k] - p[:, k]) ** 2 for k in range(3)) + 0.5) ** 3
    return xp.where(xp.eye(len(p), dtype=bool), 0, near * near - near).sum()


def sparse_misfit(x, columns, values, b):
    loss = 0.0
    for row in range(len(b)):
        total = -b[row]
        for k in range(columns.shape[1]):
            total += values[row, k] * x[columns[row, k]]
        loss += total * total
    return loss


def total_variation(u, noisy):
    down, across = u[1:, :-1] - u[:-1, :-1], u[:-1, 1:] - u[:-1, :-1]
    return np.sqrt(down**2 + across**2 + 1e-3).sum() + ((u - noisy) ** 2).sum()


def mixture_loss(means, x):
    distances = ((x[:, None, :] - means) ** 2).sum(axis=2)
    return -np.log(np.exp(-0.5 * distances).sum(axis=1)).mean()


def attention_loss(q, k, v):
    scores = q @ k.T / 8
    weights = np.exp(scores - scores.max(axis=1, keepdims=True))
    return ((weights / weights.sum(axis=1, keepdims=True) @ v) ** 2).sum()


def factor_loss(u, ratings):
    return ((np.maximum(u @ u.T, 0) - ratings) ** 2).mean()


def floats(*shapes):
    return tuple(uniform(f64, *shape, seed=seed) for seed, shape in enumerate(shapes))


CASES = [
    Case(
        heat_plate,
        lambda n: (uniform(f64, n, n, low=0), uniform(f64, n, n, seed=1)),
        (256,),
        (7,),
        expert_heat,
    ),
    Case(
        predator_prey,
        lambda n: (np.array([1.1, 0.4, 0.1, 0.4]), uniform(f64, n)),
        (50_000,),
        (37,),
        expert_prey,
    ),
    Case(
        logistic_loss,
        lambda n, d: floats((d,), (n, d), (n,)),
        (20_000, 50),
        (9, 5),
        lambda xp, w, x, y: xp.log1p(xp.exp(-y * (x @ w))).sum(),
    ),
    Case(
        deconvolution,
        lambda n, k: floats((n,), (k,), (n,)),
        (100_000, 31),
        (19, 4),
        expert_deconvolution,
    ),
    Case(soft_spheres, lambda n: floats((n, 3)), (800,), (9,), expert_spheres),
    Case(
        sparse_misfit,
        lambda n, k: (uniform(f64, n), uniform(i64, n, k, low=0, high=n), *floats((n, k), (n,))),
        (50_000, 12),
        (9, 3),
        lambda xp, x, columns, values, b: (((values * x[columns]).sum(1) - b) ** 2).sum(),
    ),
    array_case(total_variation, lambda n: floats((n, n), (n, n)), (512,), (7,)),
    array_case(mixture_loss, lambda n, k, d: floats((k, d), (n, d)), (10_000, 16, 8), (9, 3, 2)),
    array_case(attention_loss, lambda n, d: floats(*[(n, d)] * 3), (512, 64), (7, 3)),
    array_case(factor_loss, lambda n, d: floats((n, d), (n, n)), (600, 32), (7, 3)),
]
