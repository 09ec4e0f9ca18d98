"""Inputs, sizes and expert NumPy/JAX versions for loops.py and arrays.py."""

import arrays
import loops
import numpy as np
from case import Case, f32, f64, i32, i64, u8, uniform, zeros


def expert_conv2d(xp, image, filters, out):
    if xp is not np:
        from jax import lax

        return lax.conv(image[None], filters, (1, 1), "VALID")[0]
    windows = np.lib.stride_tricks.sliding_window_view(image, (3, 3), axis=(1, 2))
    return np.tensordot(filters, windows, ((1, 2, 3), (0, 3, 4)))


def expert_blur(xp, image, out):
    wide = xp.pad(image.astype(np.uint16), 1)
    rows = wide[:-2] + wide[1:-1] + wide[2:]
    return ((rows[:, :-2] + rows[:, 1:-1] + rows[:, 2:]) // 9).astype(u8)


def expert_softmax(xp, x, out):
    e = xp.exp(x - x.max(axis=1, keepdims=True))
    return e / e.sum(axis=1, keepdims=True)


def expert_black_scholes(xp, spot, strike, years, rate, volatility, out):
    if xp is np:
        from scipy.special import erf
    else:
        from jax.scipy.special import erf
    spread = volatility * xp.sqrt(years)
    d1 = (xp.log(spot / strike) + (rate + volatility**2 / 2) * years) / spread
    p1, p2 = 0.5 + 0.5 * erf(d1 / 2**0.5), 0.5 + 0.5 * erf((d1 - spread) / 2**0.5)
    return spot * p1 - strike * xp.exp(-rate * years) * p2


def expert_gravity(xp, position, mass, out):
    delta = position.T[:, None, :] - position.T[:, :, None]
    squared = (delta * delta).sum(axis=0) + f32(0.01)
    return (delta * (mass / (squared * xp.sqrt(squared)))).sum(axis=2).T


def repeat_inside(xp, steps, grid, update):
    """Set the interior of `grid` to update(grid), `steps` times."""
    inside = (slice(1, -1),) * grid.ndim
    if xp is not np:
        from jax import lax

        return lax.fori_loop(0, steps, lambda _, g: g.at[inside].set(update(g)), grid)
    for _ in range(steps):
        grid[inside] = update(grid)
    return grid


def expert_jacobi(xp, steps, scratch, grid):
    return repeat_inside(
        xp, steps, grid, lambda g: 0.25 * (g[:-2, 1:-1] + g[2:, 1:-1] + g[1:-1, :-2] + g[1:-1, 2:])
    )


def expert_heat(xp, steps, grid):
    def update(u):
        around = u[2:, 1:-1, 1:-1] + u[:-2, 1:-1, 1:-1] + u[1:-1, 2:, 1:-1] + u[1:-1, :-2, 1:-1]
        return 0.4 * u[1:-1, 1:-1, 1:-1] + 0.1 * (around + u[1:-1, 1:-1, 2:] + u[1:-1, 1:-1, :-2])

    return repeat_inside(xp, steps, grid, update)


def sparse_inputs(rows):
    rng = np.random.default_rng(0)
    starts = np.concatenate([[0], np.cumsum(rng.integers(0, 40, rows))]).astype(i32)
    count = int(starts[-1])
    columns = rng.integers(0, rows, count).astype(i32)
    return starts, columns, uniform(f64, count), uniform(f64, rows), zeros(f64, rows)


def square_pair(dtype):
    return lambda m, n, k: (
        uniform(dtype, m, k, low=-99, high=99),
        uniform(dtype, k, n, low=-99, high=99, seed=1),
        zeros(dtype, m, n),
    )


LOOPS = [
    Case(
        loops.saxpy,
        lambda n: (f32(2), uniform(f32, n), uniform(f32, n, seed=1), zeros(f32, n)),
        (1_000_003,),
        (37,),
        lambda xp, a, x, y, out: a * x + y,
    ),
    # Small whole numbers, so that every order of summation gives the same float32.
    Case(
        loops.dot,
        lambda n: tuple(np.floor(uniform(f32, n, low=0, high=4, seed=s)) for s in range(2)),
        (300_007,),
        (37,),
        lambda xp, x, y: x @ y,
    ),
    Case(
        loops.row_norms,
        lambda m, n: (uniform(f32, m, n), zeros(f32, m)),
        (50_000, 13),
        (9, 13),
        lambda xp, x, out: xp.sqrt(xp.einsum("ij,ij->i", x, x)),
    ),
    Case(loops.matmul, square_pair(f32), (701, 703, 709), (7, 19, 5), lambda xp, a, b, out: a @ b),
    Case(
        loops.gram_lower,
        lambda m, k: (uniform(f64, m, k), zeros(f64, m, m)),
        (601, 499),
        (19, 7),
        lambda xp, a, out: xp.tril(a @ a.T),
    ),
    Case(
        loops.min_plus,
        square_pair(i32),
        (301, 303, 307),
        (7, 19, 5),
        lambda xp, a, b, out: (a[:, :, None] + b[None]).min(axis=1),
    ),
    Case(
        loops.column_sums,
        lambda m, n: (uniform(f64, m, n), uniform(f64, m), zeros(f64, n)),
        (1001, 1003),
        (7, 19),
        lambda xp, a, weights, out: weights @ a,
    ),
    Case(
        loops.conv2d,
        lambda c, n: (uniform(f32, c, n + 2, n + 2), uniform(f32, c, c, 3, 3), zeros(f32, c, n, n)),
        (64, 56),
        (3, 9),
        expert_conv2d,
    ),
    Case(
        loops.fir,
        lambda n, k: (uniform(f32, n + k - 1), uniform(f32, k), zeros(f32, n)),
        (200_003, 63),
        (37, 7),
        lambda xp, signal, taps, out: xp.correlate(signal, taps, "valid"),
    ),
    Case(
        loops.jacobi,
        lambda steps, n: (steps, zeros(f64, n, n), uniform(f64, n, n)),
        (20, 1001),
        (3, 13),
        expert_jacobi,
    ),
    Case(
        loops.padded_blur,
        lambda m, n: (uniform(u8, m, n, low=0, high=256), zeros(u8, m, n)),
        (1080, 1921),
        (5, 37),
        expert_blur,
    ),
    Case(
        loops.transpose,
        lambda m, n: (uniform(f32, m, n), zeros(f32, n, m)),
        (2001, 2048),
        (9, 19),
        lambda xp, a, out: a.T.copy(),
    ),
    Case(
        loops.softmax,
        lambda m, n: (uniform(f32, m, n, low=-9, high=9), zeros(f32, m, n)),
        (1000, 1001),
        (3, 37),
        expert_softmax,
    ),
    Case(
        loops.gelu,
        lambda n: (uniform(f32, n, low=-5, high=5), zeros(f32, n)),
        (1_000_003,),
        (37,),
        lambda xp, x, out: 0.5 * x * (1 + xp.tanh(0.7978845608 * (x + 0.044715 * x * x * x))),
    ),
    Case(
        loops.black_scholes,
        lambda n: (
            uniform(f64, n, low=10, high=50),
            uniform(f64, n, low=10, high=50, seed=1),
            uniform(f64, n, low=0.2, high=2, seed=2),
            0.03,
            0.25,
            zeros(f64, n),
        ),
        (300_007,),
        (37,),
        expert_black_scholes,
    ),
    Case(
        loops.mandelbrot,
        lambda m, n: (200, zeros(i32, m, n)),
        (501, 751),
        (21, 37),
        may_differ=0.01,
    ),
    Case(
        loops.gravity,
        lambda n: (uniform(f32, n, 3), uniform(f32, n, low=0), zeros(f32, n, 3)),
        (2003,),
        (19,),
        expert_gravity,
    ),
    Case(
        loops.nearest_centre,
        lambda n, k, d: (uniform(f64, n, d), uniform(f64, k, d, seed=1), zeros(i64, n)),
        (20_011, 50, 10),
        (19, 5, 3),
        lambda xp, p, c, out: ((c * c).sum(axis=1) - 2 * p @ c.T).argmin(axis=1),
    ),
    Case(loops.sparse_matvec, sparse_inputs, (50_021,), (19,)),
    Case(
        loops.histogram,
        lambda n: (uniform(f64, n), -0.75, 0.75, zeros(i64, 96)),
        (2_000_003,),
        (137,),
    ),
]

ARRAYS = [
    Case(*entry, is_array_code=True)
    for entry in [
        (
            arrays.haversine,
            lambda n: tuple(uniform(f64, n, seed=s) for s in range(4)),
            (300_007,),
            (37,),
        ),
        (
            arrays.huber_loss,
            lambda n: (uniform(f32, n), uniform(f32, n, seed=1), 0.5),
            (1_000_003,),
            (37,),
        ),
        (
            arrays.layer_norm,
            lambda m, n: (uniform(f32, m, n), uniform(f32, n), uniform(f32, n, seed=1)),
            (2000, 768),
            (3, 37),
        ),
        (
            arrays.pairwise_distances,
            lambda m, n, d: (uniform(f64, m, d), uniform(f64, n, d, seed=1)),
            (701, 703, 11),
            (5, 19, 3),
        ),
        (
            arrays.two_layer_net,
            lambda m, k, h: (
                uniform(f32, m, k),
                uniform(f32, k, h),
                uniform(f32, h),
                uniform(f32, h, 10),
                uniform(f32, 10),
            ),
            (1000, 784, 256),
            (5, 7, 19),
        ),
        (
            arrays.attention,
            lambda n, d: tuple(uniform(f32, n, d, seed=s) for s in range(3)),
            (1500, 64),
            (19, 5),
        ),
        (
            arrays.heat_3d,
            lambda steps, n: (steps, uniform(f64, n, n, n)),
            (10, 101),
            (2, 7),
            expert_heat,
        ),
        (
            arrays.forward_substitution,
            lambda n: (uniform(f64, n, n) + n * np.eye(n), uniform(f64, n)),
            (1501,),
            (19,),
        ),
    ]
]

SUITES = {"loops": LOOPS, "arrays": ARRAYS}
