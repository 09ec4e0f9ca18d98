"""Products, quotients and powers of complex numbers, each given as a tuple of its parts.

NumPy and CPython take different steps, which shows where a part is zero, huge or infinite.
"""

import math

import numpy as np

from .complex_functions import exp_of_parts, log_of_parts
from .intrinsics import _where, cast, is_fast, numpy_minor, python_minor


def parts_product(a, b):
    return a[0] * b[0] - a[1] * b[1], a[0] * b[1] + a[1] * b[0]


def parts_are_zero(z):
    return (z[0] == 0) & (z[1] == 0)


def is_infinite(z):
    return np.isinf(z[0]) | np.isinf(z[1])


def is_finite(z):
    return np.isfinite(z[0]) & np.isfinite(z[1])


def direction(z):
    """Of an infinite number, in ones and zeros."""
    return tuple(float(np.copysign(float(np.isinf(x)), x)) for x in z)


def scaled(z, factor):
    return float(factor * z[0]), float(factor * z[1])


def recovers_infinities():
    return python_minor() >= 14 and not is_fast()


def smiths_fraction(a, b):
    """The parts of a / b over a real denominator, by Smith's method, which squares nothing."""
    is_flat = abs(b[0]) >= abs(b[1])
    large, small = _where(is_flat, b[0], b[1]), _where(is_flat, b[1], b[0])
    ratio = small / large
    real = _where(is_flat, a[0] + a[1] * ratio, a[0] * ratio + a[1])
    imag = _where(is_flat, a[1] - a[0] * ratio, a[1] * ratio - a[0])
    return real, imag, large + small * ratio


def numpys_quotient(a, b):
    real, imag, denominator = smiths_fraction(a, b)
    is_zero = parts_are_zero(b)
    scale = _where(is_zero, math.inf, 1 / denominator)
    return _where(is_zero, a[0], real) * scale, _where(is_zero, a[1], imag) * scale


def numpys_reciprocal(z):
    is_flat = abs(z[0]) >= abs(z[1])
    large, small = _where(is_flat, z[0], z[1]), _where(is_flat, z[1], z[0])
    ratio = small / large
    denominator = large + small * ratio
    real = _where(is_flat, 1, ratio) / denominator
    if numpy_minor() >= 6:
        real = _where(parts_are_zero(z), math.inf, real)
    return real, -_where(is_flat, ratio, 1) / denominator


def require_divisor(b):
    if not is_fast() and parts_are_zero(b):
        raise ZeroDivisionError("complex division by zero")


def pythons_quotient(a, b):
    require_divisor(b)
    real, imag, denominator = smiths_fraction(a, b)
    quotient = float(real / denominator), float(imag / denominator)
    if recovers_infinities() and np.isnan(quotient[0]) & np.isnan(quotient[1]):
        if is_infinite(a) & is_finite(b):
            return scaled(parts_product(direction(a), (b[0], -b[1])), math.inf)
        if is_infinite(b) & is_finite(a):
            across, up = direction(b)
            return scaled(parts_product(a, (across, -up)), 0.0)
    return quotient


def real_over_complex(a, b):
    """Python 3.14's, which has no zero to stand for the imaginary part of `a`."""
    require_divisor(b)
    is_flat = abs(b[0]) >= abs(b[1])
    large, small = (b[0], b[1]) if is_flat else (b[1], b[0])
    ratio = float(np.divide(small, large))
    parts = (a, -a * ratio) if is_flat else (a * ratio, -a)
    quotient = tuple(float(np.divide(part, large + small * ratio)) for part in parts)
    is_lost = np.isnan(quotient[0]) & np.isnan(quotient[1])
    if recovers_infinities() and is_lost & np.isfinite(a) & is_infinite(b):
        across, up = direction(b)
        return scaled((a * across, -a * up), 0.0)
    return quotient


def pythons_product(a, b):
    if recovers_infinities():
        a, b = (np.float64(a[0]), np.float64(a[1])), (np.float64(b[0]), np.float64(b[1]))
        return tuple(float(part) for part in product_with_infinities(a, b))
    return parts_product(a, b)


def pythons_abs(z):
    size = np.hypot(*z)
    if not is_fast() and (size == math.inf) & is_finite(z):
        raise OverflowError("absolute value too large")
    return float(size)


def by_squaring(z, n, one, product=parts_product):
    """z ** n for 0 <= n < 128."""
    result = one
    for bit in (1, 2, 4, 8, 16, 32, 64):
        if 1 < bit <= n:
            z = product(z, z)
        if n & bit:
            result = product(result, z)
    return result


def is_whole_number(w, limit):
    return w[1] == 0 and abs(w[0]) <= limit and cast(w[0], np.int32) == w[0]


def is_multiplied_out(w):
    return w[0] != 0 and is_whole_number(w, 99)


def numpys_whole_power(z, exponent):
    """`z` may be an array if the exponent is a constant."""
    n, real = int(cast(exponent, np.int32)), exponent.dtype.type
    one = real(1), real(0)
    if 0 < n < 4:
        power = z if n == 1 else parts_product(z, z)
        power = parts_product(z, power) if n == 3 else power
    else:
        power = by_squaring(z, abs(n), one)
        power = numpys_quotient(one, power) if n < 0 else power
    of_zero = real(0 if n > 0 else math.nan)
    return tuple(_where(parts_are_zero(z), of_zero, part) for part in power)


def product_with_infinities(a, b):
    """C's product, in which an infinite factor does not turn both parts to NaN."""
    product, real = parts_product(a, b), a[0].dtype.type
    if not (np.isnan(product[0]) & np.isnan(product[1])):
        return product

    def tamed(z):
        if is_infinite(z):
            return tuple(np.copysign(real(np.isinf(x)), x) for x in z)
        return tuple(np.copysign(real(0), x) if np.isnan(x) else x for x in z)

    if not any(np.isinf(x) | np.isinf(y) | np.isinf(x * y) for x in a for y in b):
        return product
    return tuple(part * math.inf for part in parts_product(tamed(a), tamed(b)))


def numpys_power(z, w):
    real = z[0].dtype.type
    if is_multiplied_out(w):
        return numpys_whole_power(z, w[0])
    if parts_are_zero(w):
        return real(1), real(0)
    if parts_are_zero(z):
        return (real(0 if w[0] > 0 else math.nan),) * 2
    return exp_of_parts(product_with_infinities(w, log_of_parts(z)))


def polar_power(z, w):
    """CPython's, for an exponent that is not a small whole number."""
    size, angle = np.hypot(*z), np.arctan2(z[1], z[0])
    length, phase = np.power(size, w[0]), angle * w[0]
    if w[1] != 0:
        length, phase = length / np.exp(angle * w[1]), phase + w[1] * np.log(size)
    is_zero = parts_are_zero(z)
    # CPython takes the cosine's complaint about an infinite angle for its own.
    if not is_fast() and ((w[1] != 0) | (w[0] < 0) if is_zero else bool(np.isinf(phase))):
        raise ZeroDivisionError("0.0 to a negative or complex power")
    return (0.0, 0.0) if is_zero else (float(length * np.cos(phase)), float(length * np.sin(phase)))


def pythons_power(z, w):
    if is_whole_number(w, 100):
        n = int(cast(w[0], np.int32))
        power = by_squaring(z, abs(n), (1.0, 0.0), pythons_product)
        if not is_fast() and n < 0 and parts_are_zero(power):
            raise ZeroDivisionError("0.0 to a negative or complex power")
        if n < 0:
            power = pythons_quotient((1.0, 0.0), power)
    else:
        power = polar_power(z, w)
    if not is_fast() and is_infinite(power):
        raise OverflowError("complex exponentiation")
    return power
