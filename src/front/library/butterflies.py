"""The Fourier transform of rows, in loops for every target. Parts are arrays of their own."""

import math

import numpy as np

from .intrinsics import cast, is_on_gpu, stored
from .shapes import packed_view


def turned(turns, dtype):
    """exp(-2 pi i turns), rounded once."""
    angles = -2 * math.pi * turns
    return stored(cast(np.cos(angles), dtype), ""), stored(cast(np.sin(angles), dtype), "")


def times(a, b):
    return a[0] * b[0] - a[1] * b[1], a[0] * b[1] + a[1] * b[0]


def butterflies(items, roots, span):
    """One of Stockham's steps on a tuple, after which runs of twice the span are in their order."""
    half, result = len(items) // 2, ()
    for j in tuple(range(len(roots))):
        pairs = tuple((items[k], items[half + k]) for k in range(j * span, (j + 1) * span))
        result += tuple((a[0] + b[0], a[1] + b[1]) for a, b in pairs)
        result += tuple(times((a[0] - b[0], a[1] - b[1]), roots[j]) for a, b in pairs)
    return result


def combine(work, side, roots, width, steps):
    """Takes several steps in one pass over memory. The bits are those of one step at a time."""
    rows, n, radix = *work.shape[2:], 1 << steps
    count = n // (radix * width)
    x, y = (packed_view(work[side, k], (rows, radix, count, width)) for k in range(2))
    u, v = (packed_view(work[1 - side, k], (rows, count, radix, width)) for k in range(2))

    def roots_for(j, span):
        places = tuple((m * count + j) * width * span for m in range(radix // (2 * span)))
        return tuple((roots[0][place], roots[1][place]) for place in places)

    for row in range(rows):
        for j in range(count):
            own_roots = tuple(roots_for(j, 1 << step) for step in range(steps))
            for k in range(width):
                items = tuple((x[row, m, j, k], y[row, m, j, k]) for m in range(radix))
                for step in tuple(range(steps)):
                    items = butterflies(items, own_roots[step], 1 << step)
                for m in tuple(range(radix)):
                    u[row, j, m, k], v[row, j, m, k] = items[m]


def of_a_power_of_two(real, imag):
    n = real.shape[1]
    roots = turned(np.arange(n // 2) / n, real.dtype)
    work = np.empty((2, 2, *real.shape), real.dtype)
    work[0, 0], work[0, 1] = real, imag
    steps = (n - 1).bit_length()
    triples = steps // 3 if is_on_gpu() else 0
    if is_on_gpu():
        for triple in range(triples):
            combine(work, triple & 1, roots, 1 << 3 * triple, 3)
    # Each triple changes sides once, as three steps would.
    for step in range(3 * triples, steps):
        combine(work, step & 1, roots, 1 << step, 1)
    return work[steps & 1, 0], work[steps & 1, 1]


def of_any_length(real, imag):
    """Bluestein's way: a convolution with a chirp, whose transform is made as one more row."""
    rows, n = real.shape
    # The limits change nothing, but show a C object how much workspace is enough.
    size, k = max(min(np.int64(1) << (2 * n - 2).bit_length(), 4 * n), n), np.arange(n)
    chirp = turned(k * k % (2 * n) / (2 * n), real.dtype)
    x, y = np.zeros((rows + 1, size), real.dtype), np.zeros((rows + 1, size), real.dtype)
    x[:rows, :n], y[:rows, :n] = times((real, imag), chirp)
    for part, values in ((x, chirp[0]), (y, -chirp[1])):
        part[rows, :n], part[rows, size - n + 1 :] = values, values[:0:-1]
    x, y = of_a_power_of_two(x, y)
    x, y = times((x[:rows], y[:rows]), (x[rows] / size, y[rows] / size))
    y, x = of_a_power_of_two(y, x)
    return times((x[:, :n], y[:, :n]), chirp)


def transformed_rows(real, imag):
    n = real.shape[1]
    return of_a_power_of_two(real, imag) if n & (n - 1) == 0 else of_any_length(real, imag)
