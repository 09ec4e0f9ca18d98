"""Python's ints up to 2**64, counting, and the bits of numbers."""

import math

import numpy as np

from .intrinsics import bits_of, index, is_constant, lazy_in, refuse, reinterpreted, strided
from .orders import fortran_or_c
from .shapes import axis_of, flat, replaced
from .ufuncs import count_bits


def is_unsigned(n):
    return bits_of(n).dtype == np.uint64


def is_negative(n):
    return not is_unsigned(n) and n < 0


def unsigned_operator(symbol, a, b):
    """`& | ^ >> // %` on Python ints, of which one may need all 64 bits."""
    if symbol == "%" and is_constant(b) and b == 2**64:
        return a & (2**64 - 1)
    is_too_wide = any(is_constant(n) and not -(2**63) <= n < 2**64 for n in (a, b))
    divides = symbol in ("//", "%")
    if is_too_wide or (divides and not is_unsigned(a) and is_constant(b) and b >= 2**63):
        refuse(
            "Python ints have 64 bits in a kernel, and this constant needs more",
            "keep the lowest 64 with `& (2**64 - 1)`, or compute with np.uint64",
        )
    x, y = np.uint64(bits_of(a)), np.uint64(bits_of(b))
    if symbol == "&":
        is_small = any(is_constant(n) and 0 <= n < 2**63 for n in (a, b))
        return int(np.int64(x & y) if is_small else x & y)
    if symbol == ">>":
        if is_negative(b):
            raise ValueError("negative shift count")
        return int(x >> y if is_unsigned(a) else np.int64(a) >> np.int64(min(y, 63)))
    if not divides:
        bits = x | y if symbol == "|" else x ^ y
        return int(np.int64(bits) if is_negative(a) or is_negative(b) else bits)
    if y == 0:
        raise ZeroDivisionError("integer division or modulo by zero")
    if is_negative(a) or is_negative(b):
        return index(a) % index(b) if symbol == "%" else index(a) // index(b)
    return int(x // y if symbol == "//" else x % y if is_unsigned(b) else np.int64(x % y))


def unsigned_size(n):
    if not isinstance(n, (int, np.integer)):
        refuse("only an integer has this method", "convert it with int()", "AttributeError")
    bits = np.uint64(bits_of(n))
    return np.uint64(0) - bits if n < 0 else bits


def ndarray_bit_count(n):
    return int(count_bits(unsigned_size(n)))


def ndarray_bit_length(n):
    if isinstance(n, np.generic):
        refuse("a NumPy scalar has no `bit_length`", "convert it with int()", "AttributeError")
    bits = unsigned_size(n)
    for shift in (1, 2, 4, 8, 16, 32):
        bits |= bits >> shift
    return int(count_bits(bits))


def builtins_int_from_bytes(bytes, byteorder="big", *, signed=False):
    if bytes.dtype != np.uint8 or bytes.ndim != 1 or byteorder not in ("big", "little"):
        refuse("int.from_bytes takes bytes, and 'big' or 'little'", "", "ValueError")
    if len(bytes) > 8:
        raise OverflowError("a Python int has 8 bytes in a kernel")
    bits, spare = np.uint64(0), 64 - 8 * len(bytes)
    for byte in bytes if byteorder == "big" else bytes[::-1]:
        bits = bits << 8 | np.uint8(byte)
    return int(np.int64(bits << spare) >> spare if signed else bits)


def counts_of(n, k):
    if index(n) < 0 or index(k) < 0:
        raise ValueError("the arguments must not be negative")
    return index(n), index(k)


def exact_product(a, b):
    if b < 0 or a > (2**63 - 1) // b:
        raise OverflowError("the result does not fit the 64 bits that a Python int has in a kernel")
    return a * b


def math_comb(n, k, /):
    n, k = counts_of(n, k)
    ways = int(k <= n)
    for taken in range(1, min(k, n - k) + 1):
        shared = math.gcd(ways, taken)
        ways = exact_product(ways // shared, (n - taken + 1) // (taken // shared))
    return ways


def math_perm(n, k=None, /):
    n, k = counts_of(n, n if k is None else k)
    ways = int(k <= n)
    for taken in range(k * ways):
        ways = exact_product(ways, n - taken)
    return ways


def math_lcm(*integers):
    multiple = 1
    for integer in integers:
        n = abs(index(integer))
        multiple = exact_product(multiple // math.gcd(multiple, n), n) if n else 0
    return multiple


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


def numpy_frombuffer(buffer, dtype=float):
    if buffer.ndim != 1:
        refuse("in a kernel, np.frombuffer takes a buffer of one axis", "use `view`")
    if buffer.strides[0] != buffer.itemsize and len(buffer) > 1:
        raise ValueError("the buffer is not contiguous")
    return buffer.view(dtype)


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
