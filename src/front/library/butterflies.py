"""The Fourier transform of rows, in loops for every target. Parts are arrays of their own."""

import math

import numpy as np

from .intrinsics import cast, stored
from .shapes import packed_view


def turned(turns, dtype):
    """exp(-2 pi i turns), rounded once."""
    angles = -2 * math.pi * turns
    return stored(cast(np.cos(angles), dtype), ""), stored(cast(np.sin(angles), dtype), "")


def times(a, b):
    return a[0] * b[0] - a[1] * b[1], a[0] * b[1] + a[1] * b[0]


def combine(sources, targets, roots, width):
    """One of Stockham's steps, after which runs of twice the width are in their order."""
    rows, n = sources[0].shape
    count = n // (2 * width)
    x, y = (packed_view(part, (rows, 2, count, width)) for part in sources)
    u, v = (packed_view(part, (rows, count, 2, width)) for part in targets)
    for row in range(rows):
        for j in range(count):
            root = roots[0][j * width], roots[1][j * width]
            for k in range(width):
                a, b = (x[row, 0, j, k], y[row, 0, j, k]), (x[row, 1, j, k], y[row, 1, j, k])
                u[row, j, 0, k], v[row, j, 0, k] = a[0] + b[0], a[1] + b[1]
                u[row, j, 1, k], v[row, j, 1, k] = times((a[0] - b[0], a[1] - b[1]), root)


def of_a_power_of_two(real, imag):
    n = real.shape[1]
    roots = turned(np.arange(n // 2) / n, real.dtype)
    work = np.empty((2, 2, *real.shape), real.dtype)
    work[0, 0], work[0, 1] = real, imag
    steps = (n - 1).bit_length()
    for step in range(steps):
        here, there = work[step & 1], work[1 - (step & 1)]
        combine((here[0], here[1]), (there[0], there[1]), roots, 1 << step)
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
