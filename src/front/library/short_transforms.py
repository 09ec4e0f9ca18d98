"""The Fourier transform of a constant length: a pass for each factor, with roots from tables.

It is Stockham's way, which needs no reordering. A line is a pair of real arrays. The first pass
is a fold, so that it computes the elements of a lazy input as it reads them.
"""

import math

import numpy as np

from .butterflies import times
from .intrinsics import cast, fold, lazy, stored
from .shapes import packed_view


def factors_of(n):
    """Fours come first, so that all later passes work on whole vectors."""
    for radix in (4, 2, 3, 5):
        if n % radix == 0:
            return (radix, *factors_of(n // radix))
    return () if n == 1 else (n,)


def has_small_factors(n):
    return n > 1 and factors_of(n)[-1] <= 5


def plus(a, b):
    return a[0] + b[0], a[1] + b[1]


def minus(a, b):
    return a[0] - b[0], a[1] - b[1]


def quarter_turns(a, b):
    """a - ib, and a + ib."""
    return (a[0] + b[1], a[1] - b[0]), (a[0] - b[1], a[1] + b[0])


def weighted(items, weights):
    last = items[-1][0] * weights[-1], items[-1][1] * weights[-1]
    return last if len(items) == 1 else plus(weighted(items[:-1], weights[:-1]), last)


def transformed_items(x):
    """Of 2, 3, 4 or 5 numbers."""
    if len(x) == 2:
        return plus(x[0], x[1]), minus(x[0], x[1])
    if len(x) == 4:
        even, odd = transformed_items(x[::2]), transformed_items(x[1::2])
        second, fourth = quarter_turns(even[1], odd[1])
        return plus(even[0], odd[0]), second, minus(even[0], odd[0]), fourth
    steps = tuple(range(1, len(x) // 2 + 1))
    sums, differences = (tuple(how(x[k], x[-k]) for k in steps) for how in (plus, minus))

    def both(m):
        angles = tuple(2 * math.pi * m * k / len(x) for k in steps)
        even = weighted(sums, tuple(math.cos(angle) for angle in angles))
        odd = weighted(differences, tuple(math.sin(angle) for angle in angles))
        return quarter_turns(plus(x[0], even), odd)

    pairs = tuple(both(m) for m in steps)
    first = plus(x[0], sums[0] if len(sums) == 1 else plus(sums[0], sums[1]))
    return (first, *tuple(pair[0] for pair in pairs), *tuple(pair[1] for pair in pairs[::-1]))


def table_of_roots(shape, turns, size, dtype):
    """size * exp(-2 pi i turns(j, k)), as element [j, part, k]."""

    def element(j, part, k):
        angle = -2 * math.pi * np.float64(turns(j, k))
        return cast(size * (np.sin(angle) if part else np.cos(angle)), dtype)

    return stored(lazy((shape[0], 2, shape[1]), element), "")


def make_pass(read, into, radix, width):
    """Afterwards, runs of `radix * width` are in their order."""
    count = into.shape[1] // (radix * width)
    out = packed_view(into, (2, count, radix, width))
    if count > 1:
        roots = table_of_roots(
            (radix - 1, count), lambda m, j: (m + 1) * j / (count * radix), 1, into.dtype
        )

    def butterfly(_, j, k):
        items = transformed_items(tuple(read((m * count + j) * width + k) for m in range(radix)))
        if count > 1:
            turns = tuple((roots[m, 0, j], roots[m, 1, j]) for m in range(radix - 1))
            items = (items[0], *tuple(times(items[m + 1], turns[m]) for m in range(radix - 1)))
        # Each pair shares its operands, which then leave their registers.
        for m in (0, 2, 1, 3) if radix == 4 else tuple(range(radix)):
            out[0, j, m, k], out[1, j, m, k] = items[m]
        return ()

    fold((count, width), (), butterfly)


def after_passes(read, into, spare, factors, width):
    make_pass(read, into, factors[0], width)
    if len(factors) == 1:
        return into
    return after_passes(
        lambda k: (into[0, k], into[1, k]), spare, into, factors[1:], width * factors[0]
    )


def transformed(read, n, dtype):
    """Of the pairs `read(k)`, as an array of two rows."""
    return after_passes(read, np.empty((2, n), dtype), np.empty((2, n), dtype), factors_of(n), 1)


def scaled(x, scale):
    return x if scale == 1 else x * x.dtype.type(scale)


def transformed_line(line, scale):
    """Its parts are lazy."""
    z = transformed(lambda k: (line[0][k], line[1][k]), len(line[0]), line[0].dtype)
    return tuple(
        lazy(z.shape[1:], lambda k, row=row: scaled(row[k], scale), row) for row in (z[0], z[1])
    )


def transform_real_line(x, n, out, scale):
    """Neighbours are the parts of a line of half the length, whose two spectra are then parted."""
    half = n // 2
    z = transformed(lambda k: (x[2 * k], x[2 * k + 1]), half, x.dtype)
    roots = table_of_roots((1, half // 2), lambda _, k: (k + 1) / n, scale / 2, x.dtype)
    weight = x.dtype.type(scale / 2)
    out[0][0], out[0][half] = scaled(z[0, 0] + z[1, 0], scale), scaled(z[0, 0] - z[1, 0], scale)
    out[1][0] = out[1][half] = 0
    for k in range(half // 2):
        a, b = (z[0, k + 1], z[1, k + 1]), (z[0, half - 1 - k], -z[1, half - 1 - k])
        even = weighted((plus(a, b),), (weight,))
        near, far = quarter_turns(even, times(minus(a, b), (roots[0, 0, k], roots[0, 1, k])))
        out[0][k + 1], out[1][k + 1] = near
        out[0][half - 1 - k], out[1][half - 1 - k] = far[0], -far[1]


def restore_real_line(line, x, scale):
    """The inverse of that."""
    half = len(x) // 2
    roots = table_of_roots((1, half), lambda _, k: -k / len(x), 1, x.dtype)
    joined = np.empty((2, half), x.dtype)
    for k in range(half):
        a, b = (line[0][k], line[1][k]), (line[0][half - k], -line[1][half - k])
        turned = times(minus(a, b), (roots[0, 0, k], roots[0, 1, k]))
        joined[0, k], joined[1, k] = quarter_turns(plus(a, b), turned)[1]
    joined[0, 0], joined[1, 0] = line[0][0] + line[0][half], line[0][0] - line[0][half]
    z = transformed(lambda k: (joined[1, k], joined[0, k]), half, x.dtype)
    for k in range(half):
        x[2 * k], x[2 * k + 1] = scaled(z[1, k], scale), scaled(z[0, k], scale)
