"""Inverse functions of a complex number, by Kahan's formulas. See complex_functions.py."""

import math

import numpy as np

from .complex_functions import (
    cmath_parts,
    cosh_of_parts,
    finite_result,
    log_of_parts,
    require_in_domain,
    sinh_of_parts,
    sqrt_of_parts,
    tanh_of_parts,
)
from .intrinsics import numpy_minor, python_minor


def is_huge(x, y):
    limit = np.sqrt(np.finfo(x.dtype).max) / 4
    return (abs(x) > limit) | (abs(y) > limit)


def log_of_double(x, y):
    return np.log(np.hypot(x / 2, y / 2)) + 2 * math.log(2)


def arccos_of_parts(z):
    x, y = z
    if is_huge(x, y):
        return np.arctan2(abs(y), x), -np.copysign(log_of_double(x, y), y)
    a, b = sqrt_of_parts((1 - x, -y)), sqrt_of_parts((1 + x, y))
    across = x.dtype.type(math.pi / 2) if x == 0 else 2 * np.arctan2(a[0], b[0])
    return across, np.arcsinh(b[0] * a[1] - b[1] * a[0])


def arccosh_of_parts(z):
    across, up = arccos_of_parts(z)
    if numpy_minor() < 3 and np.isnan(up):
        return up, up
    return abs(up), np.copysign(across, z[1])


def arcsinh_of_parts(z):
    x, y = z
    if is_huge(x, y):
        return np.copysign(log_of_double(x, y), x), y if y == 0 else np.arctan2(y, abs(x))
    a, b = sqrt_of_parts((1 + y, -x)), sqrt_of_parts((1 - y, x))
    up = y if y == 0 else np.arctan2(y, a[0] * b[0] - a[1] * b[1])
    return np.arcsinh(a[0] * b[1] - b[0] * a[1]), up


def arctanh_of_parts(z):
    x, y, real = abs(z[0]), abs(z[1]), z[0].dtype.type
    if is_huge(x, y) & (np.isinf(y) | ~np.isnan(x)):
        half = np.hypot(x / 2, y / 2)
        across, up = (
            real(0) if np.isinf(half) else x / 4 / half / half,
            y if np.isnan(y) else real(math.pi / 2),
        )
    elif (x == 1) & (y < np.sqrt(np.finfo(real).tiny)):
        across, up = (math.log(2) - np.log(y)) / 2, y if y == 0 else real(math.pi / 4)
    else:
        across = x if x == 0 else np.log1p(4 * x / ((1 - x) * (1 - x) + y * y)) / 4
        up = np.arctan2(2 * y, (1 - x) * (1 + x) - y * y) / 2
    return np.copysign(across, z[0]), np.copysign(up, z[1])


def arcsin_of_parts(z):
    return arcsinh_of_parts(z[::-1])[::-1]


def arctan_of_parts(z):
    return arctanh_of_parts(z[::-1])[::-1]


def cmath_asin(z, /):
    return complex(*arcsin_of_parts(cmath_parts(z)))


def cmath_acos(z, /):
    return complex(*arccos_of_parts(cmath_parts(z)))


def cmath_asinh(z, /):
    return complex(*arcsinh_of_parts(cmath_parts(z)))


def cmath_acosh(z, /):
    z = cmath_parts(z)
    across, up = arccosh_of_parts(z)
    if python_minor() >= 14 and (z[0] == 0) & np.isnan(z[1]):
        return complex(across, math.pi / 2)
    return complex(across, across if np.isnan(across) else up)


def cmath_atanh(z, /):
    x, y = cmath_parts(z)
    require_in_domain((abs(x) == 1) & (y == 0))
    return complex(*arctanh_of_parts((abs(x) if np.isnan(x) else x, y)))


def cmath_atan(z, /):
    x, y = cmath_parts(z)
    turned = cmath_atanh(complex(-y, x))
    return complex(turned.imag, -turned.real)


def hyperbolic(function, z):
    z = cmath_parts(z)
    require_in_domain(np.isinf(z[1]) & ~np.isnan(z[0]))
    return finite_result(function(z), z)


def cmath_sinh(z, /):
    return hyperbolic(sinh_of_parts, z)


def cmath_cosh(z, /):
    return hyperbolic(cosh_of_parts, z)


def cmath_tanh(z, /):
    z = cmath_parts(z)
    require_in_domain(np.isinf(z[1]) & np.isfinite(z[0]))
    if python_minor() >= 14 and (z[0] == 0) & np.isnan(z[1]):
        return complex(*z)
    across, up = tanh_of_parts((z[0], z[1] if np.isfinite(z[1]) else abs(z[1])))
    return complex(up if np.isnan(up) else across, up)


def cmath_tan(z, /):
    x, y = cmath_parts(z)
    turned = cmath_tanh(complex(-y, x))
    return complex(turned.imag, -turned.real)


def cmath_log10(z, /):
    z = cmath_parts(z)
    require_in_domain((z[0] == 0) & (z[1] == 0))
    return complex(*(part / math.log(10) for part in log_of_parts(z)))


def cmath_isnan(z, /):
    return bool(np.isnan(complex(z)))


def cmath_isinf(z, /):
    return bool(np.isinf(complex(z)))


def cmath_isfinite(z, /):
    return bool(np.isfinite(complex(z)))
