"""The order in memory of new arrays. An order is passed as a model: see intrinsics.pyi."""

import numpy as np

from .intrinsics import (
    address,
    cast,
    copy_order,
    depths,
    either_order,
    has_order,
    is_complex,
    is_constant,
    is_part,
    pair,
    permute,
    plain_order,
    record,
    refuse,
    strided,
    ufunc_order,
    usual_axes,
)
from .shapes import is_contiguous


def any_part(a):
    return a.real if is_complex(a) else a


def is_c_contiguous(a):
    if not is_complex(a):
        return a.size <= 1 if is_part(a) else is_contiguous(a, a.itemsize)
    # The parts lie side by side in memory, or else in two arrays of their own.
    size = a.real.itemsize
    return is_contiguous(a.real, size * (2 if address(a.imag) - address(a.real) == size else 1))


def is_only_fortran(a):
    return is_c_contiguous(a.T) and not is_c_contiguous(a)


def property_flags(a):
    both = (is_c_contiguous(a), is_c_contiguous(a.T)) if a.ndim else (True, True)
    return record(("c_contiguous", "f_contiguous", "contiguous", "fortran"), both * 2)


def is_surely_c(a):
    return a.ndim < 2 or has_order(any_part(a), plain_order(a.ndim))


def kept_order(a):
    """order="K"."""
    return copy_order(a.shape, a)


def fortran_or_c(a):
    """order="A"."""
    c = plain_order(a.ndim)
    if is_surely_c(a):
        return c
    if usual_axes(any_part(a)) == usual_axes(c.T):
        return either_order(lambda: is_only_fortran(a), c.T, c)
    return either_order(lambda: not is_only_fortran(a), c, c.T)


def order_letter(order, default, allowed):
    if order is None or order == default:
        return default
    for letter, small in (("C", "c"), ("F", "f"), ("A", "a"), ("K", "k")):
        if order in (letter, small) and letter in allowed:
            return letter
    refuse("this function has no such `order`", "'C' and 'F' always do", "ValueError")


def named_order(order, rank):
    return plain_order(rank) if order_letter(order, "C", "CF") == "C" else plain_order(rank).T


def order_like(a, order):
    """That of a copy of `a`."""
    letter = order_letter(order, "K", "CFAK")
    if letter == "K":
        return kept_order(a)
    return fortran_or_c(a) if letter == "A" else named_order(letter, a.ndim)


def resized_order(a, order, rank):
    """That of an array like `a` with another shape, in which an axis of length 1 may be longer."""
    letter, c = order_letter(order, "K", "CFAK"), plain_order(rank)
    if letter in "CF":
        return named_order(letter, rank)
    if is_surely_c(a) or (letter == "K" and rank != a.ndim):
        return c
    if letter == "A":
        return either_order(lambda: is_only_fortran(a), c.T, c)
    by_strides = copy_order(c.shape, strided(any_part(a), c.shape, any_part(a).strides))
    unless_c = either_order(lambda: not is_c_contiguous(a.T), by_strides, c.T)
    return either_order(lambda: not is_c_contiguous(a), unless_c, c)


def satisfies(a, order):
    """Whether `a` itself will do where this order is asked for."""
    letter = order_letter(order, "K", "CFAK")
    return letter == "K" or (
        (letter != "F" and is_c_contiguous(a)) or (letter != "C" and is_c_contiguous(a.T))
    )


def relaid(result, order):
    """A new result, in another order."""
    if not isinstance(result, np.ndarray) or result.ndim < 2:
        return result
    if is_complex(result):
        return pair(relaid(result.real, order), relaid(result.imag, order))
    return result if has_order(result, order) else cast(result, result.dtype, order)


def in_c_order(result):
    return relaid(result, plain_order(np.ndim(result)))


def as_one_ufunc(result, *operands):
    """A new result, in the order that a single ufunc of the operands would give it."""
    if not isinstance(result, np.ndarray):
        return result
    return relaid(result, ufunc_order(result.shape, *operands))


def in_rounded_order(result, a, decimals):
    if not isinstance(result, np.ndarray):
        return result
    is_float = a.dtype.kind == "f"
    unscaled = ufunc_order(a.shape, a) if is_float else kept_order(a)
    is_scaled = decimals != 0 if is_float else decimals < 0
    return relaid(result, either_order(lambda: is_scaled, fortran_or_c(a), unscaled))


def without_axes(a, axes):
    """The other axes, for their order alone: these may be empty."""
    return permute(a, tuple(k for k in range(a.ndim) if k not in axes))


def along_memory(a, order, first):
    """A view to be read, with the axes from `first` on sorted as they are in an order."""
    levels = depths(without_axes(order, tuple(range(first))))
    count = len(levels)
    # An axis's place is the number of those that lie further out.
    places = tuple(sum(other > level for other in levels) for level in levels)
    moved = tuple(first + sum(k * (places[k] == p) for k in range(count)) for p in range(count))
    axes = (*range(first), *moved)
    if all(is_constant(axis) for axis in axes):
        return permute(a, axes)
    return strided(a, tuple(a.shape[k] for k in axes), tuple(a.strides[k] for k in axes))


def in_memory_order(a):
    order = ufunc_order(a.shape, a)
    if is_complex(a):
        return pair(along_memory(a.real, order, 0), along_memory(a.imag, order, 0))
    return along_memory(a, order, 0)


def read_in_order(read, a, order):
    """Applies a function that reads in C order to the view whose C order is the given one."""
    letter = order_letter(order, "C", "CFAK")
    if letter == "K":
        return read(in_memory_order(a))
    is_fortran = letter == "F" or (letter == "A" and not is_surely_c(a) and is_only_fortran(a))
    return read(a.T) if is_fortran else read(a)
