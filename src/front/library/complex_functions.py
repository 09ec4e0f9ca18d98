"""Functions of one complex number, given as a tuple of two NumPy floats, and `cmath`.

No step overflows or underflows unless the result does. Infinities and NaNs follow annex G of C.
"""

import math

import numpy as np

from .complex_inverses import (
    arccos_of_parts,
    arccosh_of_parts,
    arcsin_of_parts,
    arcsinh_of_parts,
    arctan_of_parts,
    arctanh_of_parts,
)
from .intrinsics import is_fast, serves_static_types


def grown(x, cos, sin, share=1.0):
    """A share of exp(x) times each factor, which may be finite where exp(x) is not."""
    is_large = x > (88 if x.dtype == np.float32 else 709)
    first = np.exp(x / 4 if is_large else x)
    rest = first if is_large else x.dtype.type(1)
    first *= share
    return cos * first * rest * rest * rest, sin * first * rest * rest * rest


def exp_of_parts(z):
    (x, y), real = z, z[0].dtype.type
    across, up = grown(x, np.cos(y), np.sin(y))
    if np.isinf(x) & ~np.isfinite(y):
        return (x, real(math.nan)) if x > 0 else (real(0), np.copysign(real(0), y))
    return across, y if y == 0 else up


def scale_for(x, y):
    """An even power of two that takes a number away from both ends of the range, and its log2."""
    real, larger = x.dtype.type, np.maximum(abs(x), abs(y))
    if larger > np.finfo(real).max / 4:
        return real(0.25), real(-2)
    return (real(2.0**54), real(54)) if larger < np.finfo(real).tiny * 4 else (real(1), real(0))


def log_of_parts(z):
    (x, y), (scale, doublings) = z, scale_for(*z)
    size = np.hypot(x * scale, y * scale)
    if (doublings == 0) & (0.71 < size) & (size < 1.73):
        # Near the unit circle, the rounding of `size` would be most of the result.
        large, small = np.maximum(abs(x), abs(y)), np.minimum(abs(x), abs(y))
        return np.log1p((large - 1) * (large + 1) + small * small) / 2, np.arctan2(y, x)
    return np.log(size) - doublings * 0.6931471805599453, np.arctan2(y, x)


def sqrt_of_parts(z):
    (x, y), (scale, _) = z, scale_for(*z)
    large = np.sqrt((abs(x * scale) + np.hypot(x * scale, y * scale)) / 2) / np.sqrt(scale)
    small = large if large == 0 else abs(y) / (2 * large)
    if np.isinf(y):
        return abs(y), y
    return small if x < 0 else large, np.copysign(large if x < 0 else small, y)


def hyperbolic_products(x, with_sinh, with_cosh):
    """sinh(x) * with_sinh and cosh(x) * with_cosh."""
    if abs(x) > 40:
        odd, even = grown(abs(x), with_sinh, with_cosh, 0.5)
        return -odd if x < 0 else odd, even
    return np.sinh(x) * with_sinh, np.cosh(x) * with_cosh


def sinh_of_parts(z):
    x, y = z
    across, up = hyperbolic_products(x, np.cos(y), np.sin(y))
    if ~np.isfinite(y) & ((x == 0) | np.isinf(x)):
        across = x if x == 0 else abs(x)
    return across, y if y == 0 else up


def cosh_of_parts(z):
    (x, y), zero = z, z[0].dtype.type(0)
    up, across = hyperbolic_products(x, np.sin(y), np.cos(y))
    if ~np.isfinite(y):
        return abs(x) if np.isinf(x) else across, zero if x == 0 else up
    return across, (y if np.isnan(x) else y * np.copysign(zero + 1, x)) if y == 0 else up


def tanh_of_parts(z):
    (x, y), real = z, z[0].dtype.type
    cos, sin = np.cos(y), np.sin(y)
    if np.isinf(x) & ~np.isfinite(y):
        return np.copysign(real(1), x), np.copysign(real(0), y)
    if (abs(x) > 20) & np.isfinite(y):
        # The real part is 1 or -1 to the last bit, and the squares below would overflow.
        return np.copysign(real(1), x), 4 * sin * cos * np.exp(-abs(x)) * np.exp(-abs(x))
    odd = np.sinh(x)
    scale = odd * odd + cos * cos
    return x if x == 0 else odd * np.cosh(x) / scale, y if y == 0 else sin * cos / scale


def sin_of_parts(z):
    across, up = sinh_of_parts((z[1], z[0]))
    return up, across


def cos_of_parts(z):
    return cosh_of_parts((-z[1], z[0]))


def tan_of_parts(z):
    across, up = tanh_of_parts((z[1], z[0]))
    return up, across


def scaled(z, factor):
    return z[0] * factor, z[1] * factor


def expm1_of_parts(z):
    x, y = z
    return np.expm1(x) * np.cos(y) - 2 * np.sin(y / 2) * np.sin(y / 2), np.exp(x) * np.sin(y)


def sign_of_parts(z):
    (x, y), real = z, z[0].dtype.type
    size = np.hypot(x, y)
    if np.isinf(size) & ~(np.isinf(x) & np.isinf(y)):
        return (np.sign(x), real(0)) if np.isinf(x) else (real(0), np.sign(y))
    return (size, size) if size == 0 else (x / size, y / size)


def function_of_parts(name):
    """That of a ufunc, or None."""
    for known, function in (
        ("exp", exp_of_parts),
        ("log", log_of_parts),
        ("sqrt", sqrt_of_parts),
        ("sin", sin_of_parts),
        ("cos", cos_of_parts),
        ("tan", tan_of_parts),
        ("sinh", sinh_of_parts),
        ("cosh", cosh_of_parts),
        ("tanh", tanh_of_parts),
        ("arcsin", arcsin_of_parts),
        ("arccos", arccos_of_parts),
        ("arctan", arctan_of_parts),
        ("arcsinh", arcsinh_of_parts),
        ("arccosh", arccosh_of_parts),
        ("arctanh", arctanh_of_parts),
        ("exp2", lambda z: exp_of_parts(scaled(z, math.log(2)))),
        ("expm1", expm1_of_parts),
        ("log2", lambda z: scaled(log_of_parts(z), 1 / math.log(2))),
        ("log10", lambda z: scaled(log_of_parts(z), 1 / math.log(10))),
        ("log1p", lambda z: (np.log(np.hypot(z[0] + 1, z[1])), np.arctan2(z[1], z[0] + 1))),
        ("sign", sign_of_parts),
    ):
        if name == known:
            return function
    return None


def cmath_parts(z):
    z = complex(z)
    return np.float64(z.real), np.float64(z.imag)


def raises_as_python():
    return not is_fast() and not serves_static_types()


def require_in_domain(is_outside):
    if raises_as_python() and is_outside:
        raise ValueError("math domain error")


def finite_result(result, z):
    overflows = (np.isinf(result[0]) | np.isinf(result[1])) & np.isfinite(z[0]) & np.isfinite(z[1])
    if raises_as_python() and overflows:
        raise OverflowError("math range error")
    return complex(*result)


def cmath_exp(z, /):
    z = cmath_parts(z)
    require_in_domain(np.isinf(z[1]) & (z[0] > -math.inf))
    return finite_result(exp_of_parts((z[0], abs(z[1]) if ~np.isfinite(z[1]) else z[1])), z)


def cmath_log(z, base=None, /):
    z = cmath_parts(z)
    require_in_domain((z[0] == 0) & (z[1] == 0))
    if base is None:
        return complex(*log_of_parts(z))
    divisor = cmath_log(base)
    require_in_domain(divisor == 0)
    return complex(*log_of_parts(z)) / divisor


def cmath_sqrt(z, /):
    return complex(*sqrt_of_parts(cmath_parts(z)))


def cmath_sin(z, /):
    z = cmath_parts(z)
    require_in_domain(np.isinf(z[0]) & ~np.isnan(z[1]))
    across, up = sin_of_parts(z)
    return finite_result((across, -abs(up) if np.isnan(z[0]) & np.isinf(z[1]) else up), z)


def cmath_cos(z, /):
    z = cmath_parts(z)
    require_in_domain(np.isinf(z[0]) & ~np.isnan(z[1]))
    return finite_result(cos_of_parts(z), z)


def cmath_phase(z, /):
    x, y = cmath_parts(z)
    return float(np.arctan2(y, x))


def cmath_polar(z, /):
    return abs(complex(z)), cmath_phase(z)


def cmath_rect(r, phi, /):
    r, phi = np.float64(float(r)), np.float64(float(phi))
    require_in_domain(np.isinf(phi) & (abs(r) > 0))
    if ~np.isfinite(phi) & ((r == 0) | np.isinf(r)):
        return complex(abs(r), 0.0 if r == 0 else math.nan)
    up = phi * np.copysign(1.0, r) if phi == 0 else r * np.sin(phi)
    return complex(r * np.cos(phi), 0.0 if np.isnan(r) & (phi == 0) else up)


cmath_pi = math.pi
