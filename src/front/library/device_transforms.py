"""The Fourier transform of a constant length on a GPU, where a team of threads takes each line.

Each pass is one flat loop over butterflies. The first computes its input as it reads it, and the
last writes the result, so a line needs at most two buffers, which go in shared memory.
"""

import math

import numpy as np

from .butterflies import times
from .intrinsics import cast, fold, pair, smaller
from .short_transforms import factors_of, scaled, transformed_items

LONGEST_IN_A_TEAM = 1024


def table_of(function, n, dtype):
    return tuple(dtype.type(function(-2 * math.pi * k / n)) for k in tuple(range(n)))


def make_pass(read, write, n, roots, radix, width):
    """Afterwards, runs of `radix * width` are in their order."""

    def butterfly(_, b):
        items = transformed_items(tuple(read(m * (n // radix) + b) for m in range(radix)))
        start = b // width * width
        for m in tuple(range(radix)):
            turns = m > 0 and radix * width < n
            item = (
                times(items[m], (roots[0][m * start], roots[1][m * start])) if turns else items[m]
            )
            write(b + (radix - 1) * start + m * width, item)
        return ()

    fold((n // radix,), (), butterfly)


def make_passes(read, write, n, roots, factors, width):
    if len(factors) == 1:
        return make_pass(read, write, n, roots, factors[0], width)
    between = np.empty((2, n), roots[0][0].dtype)

    def keep(k, item):
        between[0, k], between[1, k] = item

    make_pass(read, keep, n, roots, factors[0], width)
    return make_passes(
        lambda k: (between[0, k], between[1, k]), write, n, roots, factors[1:], width * factors[0]
    )


def by_teams(name, a, n, axis, scale, real):
    """A real line is transformed as a complex one, and an inverse with its parts swapped."""
    source = np.moveaxis(a, axis, -1) if axis != a.ndim - 1 else a
    length, zero = source.shape[-1], real.type(0)
    parts = (source.real, source.imag) if np.iscomplexobj(a) else (source,)
    shape = (*source.shape[:-1], n // 2 + 1 if name == "rfft" else n)
    result = tuple(np.empty(shape, real) for _ in range(1 if name == "irfft" else 2))
    roots = table_of(math.cos, n, real), table_of(math.sin, n, real)

    def transform(_, *at):
        def padded(k):
            own = tuple(cast(part[(*at, k)], real) if k < length else zero for part in parts)
            return (*own, zero)[:2]

        def read(k):
            if name != "irfft":
                return padded(k)[:: -1 if name == "ifft" else 1]
            x, y = padded(smaller(k, n - k))
            return zero if (k == 0) | (2 * k == n) else y if 2 * k < n else -y, x

        def write(k, item):
            if name != "rfft" or k <= n // 2:
                for part in tuple(range(len(result))):
                    own = item[1 - part if name in ("ifft", "irfft") else part]
                    result[part][(*at, k)] = scaled(own, scale)

        make_passes(read, write, n, roots, factors_of(n), 1)
        return ()

    fold(shape[:-1], (), transform)
    result = tuple(np.moveaxis(part, -1, axis) for part in result)
    return result[0] if name == "irfft" else pair(cast(result[0], real), cast(result[1], real))
