"""Constants, aliases, and the scalar functions that are built from others."""

import numpy as np

from .intrinsics import (
    _erf,
    _erfc,
    _exponent,
    _fraction,
    _gamma,
    _lgamma,
    _mantissa,
    cast,
    index,
    numpy_minor,
    record,
    refuse,
)
from .orders import in_rounded_order
from .shapes import unwrapped
from .ufuncs import write_both

math_pi = numpy_pi = 3.141592653589793
math_e = numpy_e = 2.718281828459045
math_tau = 6.283185307179586
math_inf = numpy_inf = float("inf")
math_nan = numpy_nan = float("nan")
numpy_euler_gamma = 0.5772156649015329
numpy_newaxis = None
numpy_True_ = np.bool(True)
numpy_False_ = np.bool(False)

numpy_bool_ = np.bool
numpy_byte = np.int8
numpy_ubyte = np.uint8
numpy_short = np.int16
numpy_ushort = np.uint16
numpy_intc = np.int32
numpy_uintc = np.uint32
numpy_int_ = numpy_intp = numpy_long = numpy_longlong = np.int64
numpy_uint = numpy_uintp = numpy_ulong = numpy_ulonglong = np.uint64
numpy_half = np.float16
numpy_single = np.float32
numpy_double = np.float64

numpy_abs = np.absolute
numpy_true_divide = np.divide
numpy_mod = np.remainder
numpy_pow = np.power
numpy_fix = np.trunc
numpy_bitwise_not = numpy_bitwise_invert = np.invert
numpy_bitwise_left_shift = np.left_shift
numpy_bitwise_right_shift = np.right_shift
numpy_rad2deg = np.degrees
numpy_deg2rad = np.radians
numpy_asin = np.arcsin
numpy_acos = np.arccos
numpy_atan = np.arctan
numpy_atan2 = np.arctan2
numpy_asinh = np.arcsinh
numpy_acosh = np.arccosh
numpy_atanh = np.arctanh


def make_scalar(value, dtype):
    if isinstance(value, (tuple, list)):
        return np.array(value, dtype)
    return cast(float(value) if isinstance(value, str) else unwrapped(value), dtype)


def operand_as(value, dtype):
    if np.dtype(dtype).kind != "f" and np.result_type(value).kind == "f":
        refuse("a ufunc cannot cast a float operand to this dtype", "use astype", "TypeError")
    return cast(value, dtype)


def numpy_iinfo(dtype):
    dtype = np.dtype(dtype)
    bits = 8 * dtype.itemsize
    if dtype.kind not in "iu":
        refuse("np.iinfo takes an integer type", "use np.finfo", "ValueError")
    lowest = -(2 ** (bits - 1)) if dtype.kind == "i" else 0
    return record(("min", "max", "bits", "dtype"), (lowest, lowest + 2**bits - 1, bits, dtype))


def numpy_finfo(dtype):
    real = np.dtype(dtype)
    if real.kind != "f":
        refuse("np.finfo takes a float type", "use np.iinfo", "ValueError")
    if real.itemsize == 2 and real != np.float16:
        raise ValueError("np.finfo does not know bfloat16")
    digits, width, decimals = (
        (10, 5, 3) if real.itemsize == 2 else (23, 8, 6) if real.itemsize == 4 else (52, 11, 15)
    )
    exponent = 2 ** (width - 1) - 1
    eps, tiny = real.type(2.0**-digits), real.type(2.0 ** (1 - exponent))
    highest = (2 - eps) * 2.0**exponent
    fields = (
        *(("eps", eps), ("epsneg", eps / 2), ("min", -highest), ("max", highest)),
        *(("tiny", tiny), ("smallest_normal", tiny), ("smallest_subnormal", tiny * eps)),
        *(("precision", decimals), ("resolution", real.type(1 / 10**decimals))),
        *(("nmant", digits), ("machep", -digits), ("negep", -digits - 1)),
        *(("nexp", width), ("iexp", width), ("minexp", 1 - exponent), ("maxexp", exponent + 1)),
        *(("bits", 8 * real.itemsize), ("dtype", real)),
    )
    return record(tuple(field[0] for field in fields), tuple(field[1] for field in fields))


def numpy_round(a, decimals=0):
    if numpy_minor() < 4 and isinstance(a, np.ndarray) and a.dtype.kind in "iu" and decimals >= 0:
        return a
    return in_rounded_order(rounded_to_decimals(a, decimals), a, decimals)


def rounded_to_decimals(a, decimals):
    dtype = np.result_type(a)
    if dtype.kind == "b":
        return np.rint(a)
    scale = 10.0 ** abs(index(decimals))
    if decimals < 0:
        return cast(np.rint(a / scale) * scale, dtype)
    return np.rint(a * scale) / scale if dtype.kind == "f" else np.positive(a)


numpy_around = np.round
ndarray_round = numpy_round


def numpy_frexp(x, out1=None, out2=None, /, *, out=None):
    return write_both((_mantissa(x), _exponent(x)), (out1, out2) if out is None else out)


def numpy_modf(x, out1=None, out2=None, /, *, out=None):
    fraction = _fraction(x)
    whole = np.trunc(cast(x, fraction.dtype))
    return write_both((fraction, whole), (out1, out2) if out is None else out)


def check_exponents(base, exponent):
    if np.size(base) > 0 and (np.any(exponent < 0) if np.ndim(exponent) else exponent < 0):
        raise ValueError("Integers to negative integer powers are not allowed.")


def special_operand(x):
    return x if np.result_type(x).kind == "f" else cast(x, np.float64)


def scipy_special_erf(x, /):
    return _erf(special_operand(x))


def scipy_special_erfc(x, /):
    return _erfc(special_operand(x))


def scipy_special_gamma(x, /):
    return _gamma(special_operand(x))


def scipy_special_gammaln(x, /):
    return _lgamma(special_operand(x))


def scipy_special_expit(x, /):
    return 1 / (1 + np.exp(-special_operand(x)))


def numpy_errstate(*, all=None, divide=None, over=None, under=None, invalid=None):
    """The parser makes `with np.errstate(...)` an `if`."""
    if any(x not in (None, "ignore", "warn") for x in (all, divide, over, under, invalid)):
        refuse("float errors never raise in a kernel", "test the results with np.isfinite")
    return True


def numpy_isscalar(element):
    return isinstance(element, (int, float, complex, str, np.generic))


def numpy_issubdtype(arg1, arg2):
    kinds = np.generic, np.number, np.integer, np.signedinteger, np.unsignedinteger
    if arg2 in (*kinds, np.inexact, np.floating, np.complexfloating):
        return isinstance(np.zeros((), arg1)[()], arg2)
    return np.dtype(arg1) == np.dtype(arg2)


complex_issubdtype = numpy_issubdtype


def ndarray_item(a):
    if a.size != 1:
        raise ValueError("can only convert an array of size 1 to a Python scalar")
    value = a[(0,) * a.ndim] if isinstance(a, np.ndarray) else a
    kind = value.dtype.kind
    return float(value) if kind == "f" else bool(value) if kind == "b" else int(value)
