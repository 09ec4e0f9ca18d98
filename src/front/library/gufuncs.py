"""Runs the loops of NumPy's gufuncs: see src/runtime/library/gufuncs.h."""

import math

import numpy as np

from .intrinsics import (
    borrowed,
    byte_strides,
    call_routine,
    has_routines,
    is_complex,
    is_reproducible,
    outside_derivatives,
    refuse,
)
from .orders import any_part


def may_borrow():
    """NumPy's loops have other roundings on other machines."""
    return has_routines() and not is_reproducible()


def run_gufunc(name, nanoseconds, sizes, inputs, outputs):
    """Each operand has two outer axes. A complex one must have its parts side by side.

    Tells whether all went well.
    """
    operands = tuple(any_part(a) for a in inputs + outputs)
    places = tuple(word for a in operands for word in (a, *byte_strides(a)[:2]))
    strides = tuple(stride for a in operands for stride in byte_strides(a)[2:])
    counts = len(operands), len(sizes), len(strides), *operands[0].shape[:2]
    words = (
        borrowed(name, (inputs + outputs)[0].dtype),
        nanoseconds,
        *counts,
        *places,
        *sizes,
        *strides,
    )
    return call_routine("loop", operands[len(inputs) :], words) == 0


def new_copy(a, dtype):
    copy = np.empty(a.shape, dtype)
    copy[...] = a
    return copy


def side_by_side(z):
    """A complex result in NumPy's form, so that Python need not join its parts."""
    return new_copy(z, z.dtype)


def for_gufunc(a, dtype):
    return a if a.dtype == dtype and not is_complex(a) else new_copy(a, dtype)


def as_stack(a, core):
    """With one axis for all that come before the core."""
    if a.ndim <= core + 1:
        return a if a.ndim > core else a[None]
    return a.reshape((math.prod(a.shape[: a.ndim - core]), *a.shape[a.ndim - core :]))


def run_lapack(name, sizes, inputs, outputs):
    """On stacks. LAPACK has threads of its own for large matrices."""
    if not outside_derivatives(may_borrow):
        refuse(
            "this function of np.linalg needs LAPACK",
            "call the kernel from Python, on the CPU, and not with math='reproducible'",
        )
    n = max(sizes)
    nanoseconds = 0 if n > 64 else 300 + 30 * n * n
    return run_gufunc(
        name, nanoseconds, sizes, tuple(a[None] for a in inputs), tuple(a[None] for a in outputs)
    )
