"""Functions that make arrays. Every new array is in C order."""

import numpy as np

from .intrinsics import allocate, index


def shape_of(shape):
    """A shape as a tuple of Python ints that an array may have."""
    extents = tuple(index(n) for n in shape) if isinstance(shape, (tuple, list)) else (index(shape),)
    for n in extents:
        if n < 0:
            raise ValueError("negative dimensions are not allowed")
        if n > 2**48:
            raise MemoryError("an axis is too long")
    return extents


def numpy_empty(shape, dtype=None):
    return allocate(shape_of(shape), float if dtype is None else dtype, False)


def numpy_zeros(shape, dtype=None):
    return allocate(shape_of(shape), float if dtype is None else dtype, True)


def numpy_ndarray(shape, dtype=None):
    return np.empty(shape, dtype)
