"""Inputs, sizes and expert NumPy/JAX versions for fields.py."""

import fields
import numpy as np
from case import Case, f32, f64, i32, i64, u8, uniform, zeros


def pixels(*shape, high=256, seed=0):
    return uniform(u8, *shape, low=0, high=high, seed=seed)


def expert_grey(xp, image, out):
    red, green, blue = (image[..., c].astype(np.uint16) for c in range(3))
    return ((77 * red + 150 * green + 29 * blue + 128) >> 8).astype(u8)


def expert_max_pool(xp, x, out):
    rows = xp.maximum(x[:, ::2], x[:, 1::2])
    return xp.maximum(rows[:, :, ::2], rows[:, :, 1::2])


def expert_life(xp, cells, out):
    rows = cells + xp.roll(cells, 1, 0) + xp.roll(cells, -1, 0)
    around = rows + xp.roll(rows, 1, 1) + xp.roll(rows, -1, 1) - cells
    return ((around == 3) | ((around == 2) & (cells == 1))).astype(u8)


def expert_spectrum(xp, times, samples, frequencies, out):
    phase = frequencies[:, None] * times
    return (xp.cos(phase) @ samples) ** 2 + (xp.sin(phase) @ samples) ** 2


def expert_horner(xp, coefficients, x, out):
    value = xp.zeros_like(x)
    for c in coefficients:
        value = value * x + c
    return value


def expert_group_means(xp, groups, values, out):
    size = {"minlength" if xp is np else "length": len(out)}
    return xp.bincount(groups, values, **size) / xp.maximum(xp.bincount(groups, **size), 1)


def expert_layer(xp, weights, x, out):
    return xp.maximum(xp.einsum("ij,j->i", weights.astype(i32), x.astype(i32)), 0) >> 7


def positive_definite(n):
    root = uniform(f64, n, n)
    return root @ root.T + n * np.eye(n), zeros(f64, n, n)


FIELDS = [
    Case(
        fields.to_grey,
        lambda m, n: (pixels(m, n, 3), zeros(u8, m, n)),
        (1080, 1920),
        (5, 37),
        expert_grey,
    ),
    Case(
        fields.block_match,
        lambda n, k: (pixels(n + k, n + k), pixels(k, k), zeros(i32, n, n)),
        (300, 16),
        (19, 3),
    ),
    Case(
        fields.rotate, lambda m, n: (uniform(f64, m, n), 0.3, zeros(f64, m, n)), (700, 900), (9, 19)
    ),
    Case(
        fields.max_pool,
        lambda c, n: (uniform(f32, c, 2 * n, 2 * n), zeros(f32, c, n, n)),
        (64, 56),
        (3, 11),
        expert_max_pool,
    ),
    Case(
        fields.life,
        lambda m, n: (pixels(m, n, high=2), zeros(u8, m, n)),
        (1000, 1500),
        (5, 37),
        expert_life,
    ),
    Case(
        fields.wave,
        lambda steps, n: (steps, uniform(f32, n, n), uniform(f32, n, n, seed=1)),
        (40, 600),
        (3, 13),
    ),
    Case(fields.lennard_jones, lambda n: (uniform(f64, n, 3, low=0, high=10), 4.0), (3000,), (19,)),
    Case(
        fields.spectrum,
        lambda n, k: (
            uniform(f64, n, low=0, high=50),
            uniform(f64, n),
            uniform(f64, k),
            zeros(f64, k),
        ),
        (2000, 500),
        (19, 7),
        expert_spectrum,
    ),
    Case(
        fields.biquad,
        lambda c, n: (uniform(f64, c, n), 0.2, 0.4, 0.2, -0.4, 0.2, zeros(f64, c, n)),
        (32, 24_000),
        (9, 19),
    ),
    Case(
        fields.horner,
        lambda k, n: (uniform(f64, k), uniform(f64, n), zeros(f64, n)),
        (20, 300_000),
        (5, 37),
        expert_horner,
    ),
    Case(
        fields.binomial_put,
        lambda n, steps: (
            uniform(f64, n, low=80, high=120),
            100.0,
            0.01,
            0.5,
            steps,
            zeros(f64, n),
        ),
        (200, 400),
        (3, 19),
    ),
    Case(
        fields.covariance,
        lambda m, n: (uniform(f64, m, n), zeros(f64, n, n)),
        (1200, 300),
        (13, 19),
        lambda xp, data, out: data.T @ data / (len(data) - 1),
    ),
    Case(
        fields.cholesky, positive_definite, (500,), (19,), lambda xp, a, out: xp.linalg.cholesky(a)
    ),
    Case(
        fields.shortest_paths,
        lambda n: (uniform(i32, n, n, low=1, high=999), zeros(i32, n, n)),
        (300,),
        (19,),
    ),
    Case(
        fields.edit_distance,
        lambda m, n: (pixels(m, high=4), pixels(n, high=4)),
        (1500, 1700),
        (13, 19),
    ),
    Case(fields.collatz, lambda n: (zeros(i64, n),), (50_000,), (37,)),
    Case(
        fields.group_means,
        lambda n, k: (uniform(i64, n, low=0, high=k), uniform(f64, n), zeros(f64, k)),
        (2_000_000, 1000),
        (137, 9),
        expert_group_means,
    ),
    Case(
        fields.quantized_layer,
        lambda m, k: (
            uniform(np.int8, m, k, low=-127, high=127),
            uniform(np.int8, k, low=-127, high=127),
            zeros(i32, m),
        ),
        (2048, 2048),
        (5, 137),
        expert_layer,
    ),
]

SUITES = {"fields": FIELDS}
