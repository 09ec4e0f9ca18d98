"""The bits and bytes of arrays."""

import numpy as np

from .intrinsics import is_constant, lazy_in, refuse, reinterpreted, strided
from .orders import fortran_or_c
from .shapes import axis_of, flat, replaced


def ndarray_view(a, dtype=None):
    dtype = a.dtype if dtype is None else np.dtype(dtype)
    if dtype == a.dtype:
        return a[...] if isinstance(a, np.ndarray) else a
    if dtype.kind == "b" or a.dtype.kind == "b":
        refuse("a view cannot change the dtype to or from bool", "use astype")
    if dtype.itemsize == a.itemsize:
        return reinterpreted(a, dtype)
    if a.ndim == 0:
        refuse("a scalar can be viewed only as a type of its size", "", "ValueError")
    if a.strides[-1] != a.itemsize and a.shape[-1] != 1 and a.size > 0:
        raise ValueError("to change to a dtype of another size, the last axis must be contiguous")
    length, rest = divmod(a.shape[-1] * a.itemsize, dtype.itemsize)
    if rest:
        raise ValueError("the size of the new dtype must divide that of the last axis")
    strides = (*a.strides[:-1], dtype.itemsize)
    return strided(reinterpreted(a, dtype), (*a.shape[:-1], length), strides)


def numpy_frombuffer(buffer, dtype=float, count=-1, offset=0):
    if buffer.ndim != 1:
        refuse("in a kernel, np.frombuffer takes a buffer of one axis", "use `view`")
    if buffer.strides[0] != buffer.itemsize and len(buffer) > 1:
        raise ValueError("the buffer is not contiguous")
    if is_constant(count) and is_constant(offset) and count < 0 and offset == 0:
        return buffer.view(dtype)
    raw, size = buffer.view(np.uint8), max(int(count), 0) * np.dtype(dtype).itemsize
    if not 0 <= offset <= len(raw) - size:
        raise ValueError("the offset or the count lies outside the buffer")
    return raw[offset : len(raw) if count < 0 else int(offset) + size].view(dtype)


complex_frombuffer = numpy_frombuffer


def bit_place(k, bitorder):
    if bitorder not in ("big", "little"):
        refuse("`bitorder` is 'big' or 'little'", "", "ValueError")
    return np.uint8(np.int64(7 - k if bitorder == "big" else k))


def numpy_unpackbits(a, /, axis=None, *, bitorder="big"):
    a, axis = (flat(a), 0) if axis is None else (a, axis_of(axis, a.ndim))
    if a.dtype != np.uint8:
        refuse("np.unpackbits takes uint8", "use `view`", "TypeError")

    def bit(*at):
        return a[replaced(at, axis, at[axis] >> 3)] >> bit_place(at[axis] & 7, bitorder) & 1

    return lazy_in(fortran_or_c(a), replaced(a.shape, axis, 8 * a.shape[axis]), bit, a)


def numpy_packbits(a, /, axis=None, bitorder="big"):
    a, axis = (flat(a), 0) if axis is None else (a, axis_of(axis, a.ndim))
    if a.dtype.kind == "f":
        refuse("np.packbits takes integers or bools", "compare them with 0", "TypeError")

    def byte(*at):
        total = np.uint8(0)
        for k in tuple(range(8)):
            if 8 * at[axis] + k < a.shape[axis] and a[replaced(at, axis, 8 * at[axis] + k)]:
                total |= 1 << bit_place(k, bitorder)
        return total

    return lazy_in(fortran_or_c(a), replaced(a.shape, axis, (a.shape[axis] + 7) // 8), byte, a)
