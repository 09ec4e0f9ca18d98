"""The derivatives of complex functions.

Their code has special cases for the axes, where a part is zero or whole. The derivative of such a
case is not that of the function, so each result is given its slope by a rule.
"""

import math

import numpy as np

from .intrinsics import derivative_order, one_order_lower, outside_derivatives, pair, with_slopes


def slope_of(name, x, y):
    z = pair(x, y)
    if name in ("exp", "expm1", "exp2"):
        return np.exp2(z) * math.log(2) if name == "exp2" else np.exp(z)
    if name in ("log", "log2", "log10"):
        return (1 if name == "log" else 1 / math.log(2 if name == "log2" else 10)) / z
    if name in ("sqrt", "log1p"):
        return 0.5 / np.sqrt(z) if name == "sqrt" else 1 / (1 + z)
    if name in ("sin", "cos"):
        return np.cos(z) if name == "sin" else -np.sin(z)
    if name in ("sinh", "cosh"):
        return np.cosh(z) if name == "sinh" else np.sinh(z)
    if name in ("tan", "tanh"):
        return 1 + np.square(np.tan(z)) if name == "tan" else 1 - np.square(np.tanh(z))
    if name in ("arctan", "arctanh"):
        return 1 / (1 + z * z if name == "arctan" else (1 - z) * (1 + z))
    # The parts keep the sign of a zero, which picks the side of a cut.
    if name == "arcsinh":
        return 1 / (np.sqrt(pair(1 + y, -x)) * np.sqrt(pair(1 - y, x)))
    if name == "arccosh":
        return 1 / (np.sqrt(pair(x - 1, y)) * np.sqrt(pair(x + 1, y)))
    return (1 if name == "arcsin" else -1) / (np.sqrt(pair(1 - x, -y)) * np.sqrt(pair(1 + x, y)))


def along(value, z, slope, *more):
    """The parts of the value, which changes with the parts of each `z` by the slope after it."""
    real, imag = (z[0], slope.real, z[1], -slope.imag), (z[0], slope.imag, z[1], slope.real)
    if more:
        w, other = more
        real += (w[0], other.real, w[1], -other.imag)
        imag += (w[0], other.imag, w[1], other.real)
    return with_slopes(value[0], *real), with_slopes(value[1], *imag)


def smooth(name, function):
    """Of a function of parts."""
    if derivative_order() == 0 or name == "sign":
        return function
    return lambda z: along(function(z), z, one_order_lower(lambda: slope_of(name, *z)))


def slopes_of_power(base, exponent):
    z, w = (pair(*(np.asarray(x)[()] for x in parts)) for parts in (base, exponent))
    by_base = w if w == 0 else w * np.power(z, w - 1)
    return by_base, z if z == 0 else np.power(z, w) * np.log(z)


def smooth_power(function):
    if derivative_order() == 0:
        return function

    def power(z, w):
        value = function(z, w)
        by_base, by_exponent = one_order_lower(lambda: slopes_of_power(z, w))
        return along(value, z, by_base, w, by_exponent)

    return power


def smooth_cmath(name, function, arguments):
    value = outside_derivatives(lambda: function(*arguments))
    if name in ("phase", "polar", "isnan", "isinf", "isfinite", "isclose"):
        return value
    given = tuple(np.complex128(x) for x in arguments)
    if name == "rect" or len(given) == 2:
        z, w = given
        model = z * np.exp(1j * w) if name == "rect" else np.log(z) / np.log(w)
        return complex(*along((value.real, value.imag), (model.real, model.imag), 1))
    z = given[0].real, given[0].imag
    for short, full in (
        ("asin", "arcsin"),
        ("acos", "arccos"),
        ("atan", "arctan"),
        ("asinh", "arcsinh"),
        ("acosh", "arccosh"),
        ("atanh", "arctanh"),
    ):
        name = full if name == short else name
    return complex(*along((value.real, value.imag), z, one_order_lower(lambda: slope_of(name, *z))))
