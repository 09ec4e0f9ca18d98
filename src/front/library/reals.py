"""Python's functions of floats. The simpler ones of `math` are in values/ufuncs.cpp."""

import math

import numpy as np

from .intrinsics import (
    _exponent,
    _fraction,
    _mantissa,
    derivative_order,
    index,
    is_fast,
    list_over,
    new_items,
    refuse,
    whole_number,
    with_slopes,
)
from .iteration import fold_items


def not_text(x):
    """`int` and `float` would read a string, which the functions here do not."""
    if isinstance(x, str):
        refuse("a number is needed here, not a string", "convert it with float()", "TypeError")
    return x


def real(x):
    return float(not_text(x))


def builtins_divmod(a, b, /):
    return a // b, a % b


def builtins_round(number, ndigits=None):
    if isinstance(number, np.ndarray):
        refuse("round() takes a number", "use np.round", "TypeError")
    not_text(number)
    if ndigits is None:
        is_real = isinstance(number, (float, np.floating))
        return int(np.rint(number) if is_real else number)
    if isinstance(number, np.generic):
        return np.round(number, ndigits)
    if isinstance(number, float):
        return round_float(number, index(ndigits))
    if ndigits >= 0:
        return int(number)
    unit = 10 ** min(abs(index(ndigits)), 38)
    steps, rest = divmod(number, unit)
    return unit * (steps + (rest > unit - rest or (rest == unit - rest and steps % 2 == 1)))


def round_float(x, digits):
    """Python rounds the exact value, so the error of the scaling decides what looks like a tie."""
    if not -22 <= digits <= 22:
        raise ValueError("in a kernel, round() takes at most 22 digits")
    x, scale = np.float64(x), np.float64(10) ** np.abs(digits)
    scaled = x * scale if digits >= 0 else x / scale
    if not abs(scaled) < 2.0**53:
        return float(x)
    error = math.fma(x, scale, -scaled) if digits >= 0 else math.fma(-scaled, scale, x)
    whole = np.rint(scaled)
    if abs(whole - scaled) == 0.5 and error != 0:
        whole = np.copysign(scaled + np.copysign(0.5, error), x)
    return float(whole / scale if digits >= 0 else whole * scale)


def rounded_to_int(x, rounding):
    return int(x) if isinstance(x, int) else int(rounding(real(x)))


def math_floor(x, /):
    return rounded_to_int(x, np.floor)


def math_ceil(x, /):
    return rounded_to_int(x, np.ceil)


def math_trunc(x, /):
    return int(not_text(x))


def math_log(x, base=None, /):
    return math._log(x) if base is None else math._log(x) / math._log(base)


def math_hypot(*coordinates):
    length = math.fabs(coordinates[0]) if coordinates else 0.0
    for coordinate in coordinates[1:]:
        length = math._hypot(length, coordinate)
    if derivative_order() > 1:  # a partial length may be at its kink where the whole is not
        return with_slopes(length, np.sqrt(sum(float(x) * x for x in coordinates)), 1.0)
    return length


def math_dist(p, q, /):
    if len(p) != len(q):
        raise ValueError("both points must have the same number of dimensions")
    length = 0.0
    for a, b in zip(p, q, strict=False):
        length = math._hypot(length, real(a) - real(b))
    if derivative_order() > 1:
        squares = sum((np.float64(a) - b) ** 2 for a, b in zip(p, q, strict=False))
        return with_slopes(length, np.sqrt(squares), 1.0)
    return length


def math_ldexp(x, i, /):
    result = float(np.ldexp(real(x), max(min(whole_number(i), 5000), -5000)))
    if not is_fast() and math.isinf(result) and math.isfinite(x):
        raise OverflowError("math range error")
    return result


def math_frexp(x, /):
    return float(_mantissa(real(x))), int(_exponent(float(x)))


def math_modf(x, /):
    return float(_fraction(real(x))), float(np.trunc(float(x)))


def math_isclose(a, b, *, rel_tol=1e-09, abs_tol=0.0):
    a, b = real(a), real(b)
    if rel_tol < 0 or abs_tol < 0:
        raise ValueError("tolerances must be non-negative")
    if a == b or math.isinf(a) or math.isinf(b):
        return a == b
    return abs(a - b) <= max(float(rel_tol) * max(abs(a), abs(b)), float(abs_tol))


def ndarray_is_integer(x):
    return math.isfinite(x) and bool(x == np.trunc(x))


def add_exactly(parts, x):
    """Shewchuk's method: `parts` rise in size, share no bits, and add up to the whole sum."""
    count = 0
    for k in range(len(parts)):
        large, small = (parts[k], x) if abs(x) < abs(parts[k]) else (x, parts[k])
        x = large + small
        if (lost := small - (x - large)) != 0:
            parts[count] = lost
            count += 1
    if not math.isfinite(x):
        raise OverflowError("intermediate overflow in fsum")
    del parts[count:]
    if x != 0:
        parts.append(x)


def rounded_sum(parts):
    total = lost = 0.0
    while parts and lost == 0:
        before, part = total, parts.pop()
        total = before + part
        lost = part - (total - before)
    # What looked like a tie is none if the smaller parts lean the same way.
    if parts and (lost < 0) == (parts[-1] < 0) and (total + 2 * lost) - total == 2 * lost:
        return total + 2 * lost
    return total


def math_fsum(seq, /):
    def add(others, item):
        x = real(item)
        if math.isfinite(x):
            add_exactly(parts, x)
            return others
        parts.clear()
        return others[0] + x, others[1] + (x if math.isinf(x) else 0.0)

    if is_fast() or derivative_order() > 0:
        refuse('math.fsum has no derivative, and does not work with math="fast"', "use `sum`")
    parts = list_over(new_items(0, 0.0))
    not_finite, infinite = fold_items(seq, (0.0, 0.0), add)
    if math.isnan(infinite):
        raise ValueError("-inf + inf in fsum")
    return not_finite if not_finite != 0 else rounded_sum(parts)


def math_ulp(x, /):
    size = abs(real(x))
    above = float(np.nextafter(size, math.inf))
    if not math.isfinite(size):
        return size
    return above - size if math.isfinite(above) else size - float(np.nextafter(size, 0.0))
