"""Python's functions of ints."""

import math

import numpy as np

from .intrinsics import _leading_zeros, is_constant, refuse, whole_number
from .ufuncs import common_divisor, count_bits
from .wide import sign_and_words


def builtins_pow(base, exp, mod=None):
    if mod is None:
        return base**exp
    base, exp, mod = whole_number(base), whole_number(exp), whole_number(mod)
    if mod == 0:
        raise ValueError("pow() 3rd argument cannot be 0")
    if exp < 0:
        base, exp = modular_inverse(base, abs(mod)), -exp
    result, base = 1 % mod, base % mod
    while exp > 0:
        if exp & 1:
            result = result * base % mod
        base = base * base % mod
        exp >>= 1
    return result


def modular_inverse(number, mod):
    """Euclid's algorithm. Each rest is `number` times its factor, modulo `mod`."""
    rest, next_rest, factor, next_factor = mod, number % mod, 0, 1
    while next_rest > 1:
        times = rest // next_rest
        rest, next_rest = next_rest, rest % next_rest
        factor, next_factor = next_factor, (factor - times * next_factor) % mod
    if next_rest == 0 and mod > 1:
        raise ValueError("base is not invertible for the given modulus")
    return next_factor


def wide_power(_, base, exponent):
    power, base = 1, int(base)
    while exponent > 0:
        if exponent & 1:
            power *= base
        base *= base
        exponent >>= 1
    return power


def words_of(n):
    if not isinstance(n, (int, np.integer)):
        refuse("only an integer has this method", "convert it with int()", "AttributeError")
    return sign_and_words(int(n))[1:]


def ndarray_bit_count(n):
    high, low = words_of(n)
    return int(count_bits(high) + count_bits(low))


def ndarray_bit_length(n):
    if isinstance(n, np.generic):
        refuse("a NumPy scalar has no `bit_length`", "convert it with int()", "AttributeError")
    high, low = words_of(n)
    return int(np.int64(128 - _leading_zeros(high) if high else 64 - _leading_zeros(low)))


def builtins_int_from_bytes(bytes, byteorder="big", *, signed=False):
    if bytes.dtype != np.uint8 or bytes.ndim != 1 or byteorder not in ("big", "little"):
        refuse("int.from_bytes takes bytes, and 'big' or 'little'", "", "ValueError")
    if len(bytes) > 8:
        raise OverflowError("a Python int has 8 bytes in a kernel")
    bits, spare = np.uint64(0), 64 - 8 * len(bytes)
    for byte in bytes if byteorder == "big" else bytes[::-1]:
        bits = bits << 8 | np.uint8(byte)
    return int(np.int64(bits << spare) >> spare if signed else bits)


def math_gcd(*integers):
    a = 0
    for integer in integers:
        b = abs(whole_number(integer))
        while b != 0 and max(a, b) >= 2**64:
            a, b = b, a % b
        if b != 0:
            a = int(common_divisor(np.uint64(a), np.uint64(b)))
    return a


def math_lcm(*integers):
    multiple = 1
    for integer in integers:
        n = abs(whole_number(integer))
        multiple = multiple // math.gcd(multiple, n) * n if n and multiple else 0
    return multiple


def math_isqrt(n, /):
    n = whole_number(n)
    if n < 0:
        raise ValueError("isqrt() argument must be nonnegative")
    # A float's root is within one of the answer up to 2**104, and one Newton step takes it further.
    root = int(math.sqrt(n))
    if n >= 2**100:
        root = (root + n // root) >> 1
    return root - (root * root > n) + ((root + 1) * (root + 1) <= n)


def falling_product(n, count):
    product = 1
    for taken in range(count):
        if product == 0:  # which raises as soon as it is too large to be known
            break
        product *= n - taken
    return product


def math_factorial(n, /):
    n = whole_number(n)
    if n < 0:
        raise ValueError("factorial() not defined for negative values")
    return math.prod(tuple(range(2, n + 1))) if is_constant(n) and n < 34 else falling_product(n, n)


def counts_of(n, k):
    n, k = whole_number(n), whole_number(k)
    if n < 0 or k < 0:
        raise ValueError("the arguments must not be negative")
    return n, k


def math_comb(n, k, /):
    n, k = counts_of(n, k)
    ways = int(k <= n)
    for taken in range(min(k, n - k)):
        ways = ways * (n - taken) // (taken + 1)
    return ways


def math_perm(n, k=None, /):
    n, k = counts_of(n, n if k is None else k)
    return falling_product(n, k) if k <= n else 0
