"""Gaussian elimination and Cholesky's, in loops that run on every target.

A large matrix is worked in blocks, so that most of the work is a product. A stack of small ones is
worked with the stack as its last axis, so that each lane or thread has a matrix of its own.
"""

import numpy as np

from .intrinsics import is_complex

BLOCK = 48


def size_of(x):
    """As LAPACK chooses pivots."""
    return abs(x.real) + abs(x.imag) if is_complex(x) else abs(x)


def largest_from(column, first):
    place, largest = first, size_of(column[first])
    for i in range(first + 1, len(column)):
        if size_of(column[i]) > largest:
            place, largest = i, size_of(column[i])
    return place, largest


def swap_rows(m, i, j):
    for k in range(m.shape[1]):
        m[i, k], m[j, k] = m[j, k], m[i, k]


def subtract_row(m, target, factor, source, first):
    for k in range(first, m.shape[1]):
        m[target, k] -= factor * m[source, k]


def subtract_product(target, left, right):
    for i in range(target.shape[0]):
        for j in range(target.shape[1]):
            total = target[i, j]
            for k in range(len(right)):
                total -= left[i, k] * right[k, j]
            target[i, j] = total


def eliminate_columns(columns, m):
    """`columns` is a transposed copy of the first ones of `m`, whose rows are swapped alike."""
    sign = 1.0
    for k in range(len(columns)):
        pivot, largest = largest_from(columns[k], k)
        if pivot != k:
            swap_rows(columns.T, k, pivot)
            swap_rows(m, k, pivot)
            sign = -sign
        if largest != 0:
            divisor = columns[k, k]
            for i in range(k + 1, columns.shape[1]):
                columns[k, i] /= divisor
            for j in range(k + 1, len(columns)):
                subtract_row(columns, j, columns[j, k], k, k + 1)
    return sign


def make_triangular(m):
    """Of its square part, what is below the diagonal is left over. Gives the sign of the swaps."""
    sign = 1.0
    for block in range((len(m) + BLOCK - 1) // BLOCK):
        rest = m[block * BLOCK :, block * BLOCK :]
        width = min(BLOCK, len(rest))
        columns = rest[:, :width].T.copy()
        sign *= eliminate_columns(columns, rest[:, width:])
        for i in range(width):
            for j in range(i):
                subtract_row(rest, i, columns[j, i], j, width)
            for j in range(i, width):
                rest[i, j] = columns[j, i]
        if width < len(rest):
            subtract_product(
                rest[width:, width:], columns[:, width:].T, rest[:width, width:].copy()
            )
    return sign


def substitute_rows(upper, x, first, end):
    for i in reversed(range(first, end)):
        for j in range(i + 1, end):
            subtract_row(x, i, upper[i, j], j, 0)
        divisor = upper[i, i]
        for k in range(x.shape[1]):
            x[i, k] /= divisor


def substitute(upper, x):
    for block in reversed(range((len(x) + BLOCK - 1) // BLOCK)):
        first, end = block * BLOCK, min(block * BLOCK + BLOCK, len(x))
        substitute_rows(upper, x, first, end)
        if first > 0:
            subtract_product(x[:first], upper[:first, first:end], x[first:end].copy())


def solve_in_blocks(m, x):
    n = len(m)
    both = np.empty((n, n + x.shape[1]), x.dtype)
    both[:, :n], both[:, n:] = m, x
    sign = make_triangular(both)
    m[...], x[...] = both[:, :n], both[:, n:]
    substitute(both, x)
    return sign


def solve_in_rows(m, x):
    """`x` becomes the solution, and the diagonal of `m` the pivots. Gives the sign of the swaps."""
    sign = 1.0
    for k in range(len(m)):
        pivot, largest = largest_from(m[:, k], k)
        if pivot != k:
            swap_rows(m, k, pivot)
            swap_rows(x, k, pivot)
            sign = -sign
        if largest != 0:
            for i in range(k + 1, len(m)):
                factor = m[i, k] / m[k, k]
                subtract_row(m, i, factor, k, k + 1)
                subtract_row(x, i, factor, k, 0)
    substitute_rows(m, x, 0, len(m))
    return sign


def solve_in_lanes(a, b, x, pivots, signs):
    count, n, sides = b.shape
    m = np.empty((n, n + sides, count), x.dtype)
    for s in range(count):
        for i in range(n):
            for j in range(n):
                m[i, j, s] = a[s, i, j]
            for j in range(sides):
                m[i, n + j, s] = b[s, i, j]
        sign = 1.0
        for k in range(n):
            for i in range(k + 1, n):
                trades = size_of(m[i, k, s]) > size_of(m[k, k, s])
                sign = -sign if trades else sign
                for j in range(k, n + sides):
                    top, other = m[k, j, s], m[i, j, s]
                    m[k, j, s], m[i, j, s] = other if trades else top, top if trades else other
            pivots[s, k] = pivot = m[k, k, s]
            for i in range(k + 1, n):
                factor = m[i, k, s] / (pivot + (pivot == 0))
                for j in range(k + 1, n + sides):
                    m[i, j, s] -= factor * m[k, j, s]
        signs[s] = sign
        for j in range(sides):
            for back in range(n):
                i = n - 1 - back
                total = m[i, n + j, s]
                for k in range(i + 1, n):
                    total -= m[i, k, s] * m[k, n + j, s]
                x[s, i, j] = m[i, n + j, s] = total / m[i, i, s]


def factor_rows(u, first, end):
    """Makes the upper triangle that of U, where it was U^H U. Tells whether that can be done."""
    is_positive = True
    for i in range(first, end):
        for k in range(first, i):
            subtract_row(u, i, u[k, i].conjugate(), k, i)
        is_positive &= not u[i, i].real <= 0
        u[i, i] = root = np.sqrt(u[i, i].real)
        for j in range(i + 1, len(u)):
            u[i, j] /= root
    return is_positive


def factor_in_blocks(u):
    is_positive = True
    for block in range((len(u) + BLOCK - 1) // BLOCK):
        first, end = block * BLOCK, min(block * BLOCK + BLOCK, len(u))
        if first > 0:
            above = u[:first, first:end].T.conjugate().copy()
            subtract_product(u[first:end, first:], above, u[:first, first:])
        is_positive &= factor_rows(u, first, end)
    return is_positive


def factor_in_lanes(u):
    """The same, with the stack as the last axis."""
    n, is_positive = len(u), True
    for s in range(u.shape[2]):
        for i in range(n):
            for k in range(i):
                for j in range(i, n):
                    u[i, j, s] -= u[k, i, s].conjugate() * u[k, j, s]
            is_positive &= not u[i, i, s].real <= 0
            u[i, i, s] = root = np.sqrt(u[i, i, s].real)
            for j in range(i + 1, n):
                u[i, j, s] /= root
    return is_positive
