"""Complex numbers and arrays, as pairs of real ones.

`complex_NAME` stands in for np.NAME, and for the method unless there is a `complex_method_NAME`,
whenever an argument or a dtype is complex. Functions that treat both parts alike need none:
lowering/calls.cpp lists them.
"""

import math

import numpy as np

from .intrinsics import _where, cast, is_complex, is_constant, pair, refuse
from .shapes import integers
from .ufuncs import write_out


def is_python(x):
    return not isinstance(x, (np.ndarray, np.generic))


def part_dtype(x):
    """The dtype of each part of a complex dtype, or of what a complex operand promotes as."""
    if isinstance(x, (np.ndarray, np.generic, int, float, complex)):
        return x.real
    return (np.float32 if x == np.complex64 else np.float64) if is_complex(x) else x


def joined_dtype(part):
    return np.complex64 if part == np.float32 else np.complex128


def complex_result_type(*operands):
    return joined_dtype(np.result_type(1.0, *(part_dtype(x) for x in operands)))


def complex_dtype(dtype):
    return joined_dtype(part_dtype(dtype))


def property_real(x):
    return int(x) if isinstance(x, bool) else x


def property_imag(x):
    if isinstance(x, np.ndarray):
        return np.broadcast_to(cast(0, x.dtype), x.shape)
    return 0.0 if is_python(x) and isinstance(x, float) else 0 if is_python(x) else x.dtype.type(0)


def parts_of(x, dtype):
    """Both parts in a dtype, as new objects; Python's floats if it is None."""
    if dtype is None:
        return float(x.real), float(x.imag)
    if is_complex(x) or not isinstance(x, np.ndarray):
        return cast(x.real, dtype), cast(x.imag, dtype)
    return cast(x, dtype), np.full(x.shape, 0, dtype)


def parts_to_store(value, like):
    return parts_of(as_operand(value), like.dtype)


def as_operand(x):
    return np.array(x) if isinstance(x, (tuple, list)) else x


def builtins_complex(real=0.0, imag=None):
    if imag is None:
        return pair(*parts_of(real, None))
    if is_complex(real) or is_complex(imag):
        return complex(real) + complex(imag) * 1j
    return pair(float(real), float(imag))


def numpy_complex64(x=0.0):
    return pair(*parts_of(as_operand(x), np.float32))


def numpy_complex128(x=0.0):
    return pair(*parts_of(as_operand(x), np.float64))


def multiply(a, b):
    return a[0] * b[0] - a[1] * b[1], a[0] * b[1] + a[1] * b[0]


def divide(a, b):
    """Smith's method, which does not overflow early."""
    is_flat = abs(b[0]) >= abs(b[1])
    large, small = _where(is_flat, b[0], b[1]), _where(is_flat, b[1], b[0])
    ratio = _where(large == 0, large, small / large)
    scale = _where(large == 0, abs(large), large + small * ratio)
    real = _where(is_flat, a[0] + a[1] * ratio, a[0] * ratio + a[1])
    imag = _where(is_flat, a[1] - a[0] * ratio, a[1] * ratio - a[0])
    return real / scale, imag / scale


def exponential(z):
    size = np.exp(z[0])
    return size * np.cos(z[1]), _where(z[1] == 0, z[1], size * np.sin(z[1]))


def logarithm(z):
    return np.log(np.hypot(*z)), np.arctan2(z[1], z[0])


def square_root(z):
    large = np.sqrt(0.5 * abs(z[0]) + 0.5 * np.hypot(*z))
    small = _where(large == 0, large, 0.5 * abs(z[1]) / large)
    return _where(z[0] < 0, small, large), np.copysign(_where(z[0] < 0, large, small), z[1])


def hyperbolic(name, z):
    cos, sin = np.cos(z[1]), np.sin(z[1])
    if name == "tanh":
        # Past 20 the result is 1 or -1 to the last bit, and the squares would overflow.
        x = np.maximum(np.minimum(z[0], 20), -20)
        scale = np.sinh(x) * np.sinh(x) + cos * cos
        return np.sinh(x) * np.cosh(x) / scale, sin * cos / scale
    even, odd = np.cosh(z[0]), np.sinh(z[0])
    return (odd * cos, even * sin) if name == "sinh" else (even * cos, odd * sin)


def circular(name, z):
    real, imag = hyperbolic(
        "sinh" if name == "sin" else "cosh" if name == "cos" else "tanh", (-z[1], z[0])
    )
    return (real, imag) if name == "cos" else (imag, -real)


def whole_power(z, n):
    if n == 1:
        return z
    half = whole_power(multiply(z, z), n // 2)
    return multiply(z, half) if n % 2 else half


def power(z, w, exponent):
    if isinstance(exponent, int) and is_constant(exponent) and 0 < exponent < 100:
        return whole_power(z, exponent)
    real, imag = exponential(multiply(w, logarithm(z)))
    is_zero, is_one = (z[0] == 0) & (z[1] == 0) & (w[0] > 0), (w[0] == 0) & (w[1] == 0)
    return _where(is_one, 1, _where(is_zero, 0, real)), _where(is_one | is_zero, 0, imag)


def precedes(a, b, or_equal):
    """NumPy orders complex numbers by their real parts first."""
    tie = (a[0] == b[0]) & (a[1] <= b[1] if or_equal else a[1] < b[1])
    return ((a[0] < b[0]) & (a[1] == a[1]) & (b[1] == b[1])) | tie


def result_parts(name, a, b, last):
    """Two parts, or a real result alone in a tuple."""
    if name in ("add", "subtract"):
        return (a[0] + b[0], a[1] + b[1]) if name == "add" else (a[0] - b[0], a[1] - b[1])
    if name in ("multiply", "square"):
        return multiply(a, b)
    if name in ("positive", "negative"):
        return a if name == "positive" else (-a[0], -a[1])
    if name in ("equal", "not_equal"):
        return (((a[0] == b[0]) & (a[1] == b[1])) ^ (name == "not_equal"),)
    if name in ("less", "less_equal", "greater", "greater_equal"):
        return (precedes(*((a, b) if "less" in name else (b, a)), "equal" in name),)
    if name == "absolute":
        return (np.hypot(*a),)
    if name == "isnan":
        return (np.isnan(a[0]) | np.isnan(a[1]),)
    if name == "isinf":
        return (np.isinf(a[0]) | np.isinf(a[1]),)
    if name in ("sinh", "cosh", "tanh"):
        return hyperbolic(name, a)
    if name in ("sin", "cos", "tan"):
        return circular(name, a)
    if name == "isfinite":
        return (np.isfinite(a[0]) & np.isfinite(a[1]),)
    if name in ("divide", "power"):
        return divide(a, b) if name == "divide" else power(a, b, last)
    if name in ("exp", "log", "sqrt"):
        return (
            exponential(a) if name == "exp" else logarithm(a) if name == "log" else square_root(a)
        )
    refuse("this operation does not take complex numbers in a kernel", "use `.real` and `.imag`")


def complex_ufunc(name, given, is_operator):
    operands = tuple(as_operand(x) for x in given)
    stays_python = is_operator and all(is_python(x) for x in operands)
    if stays_python and ("less" in name or "greater" in name):
        refuse("Python's complex numbers have no order", "compare abs() or `.real`", "TypeError")
    dtype = None if stays_python else part_dtype(complex_result_type(*operands))
    parts = tuple(parts_of(x, dtype) for x in operands)
    result = result_parts(name, parts[0], parts[-1], operands[-1])
    if len(result) == 1:
        return float(result[0]) if stays_python and name == "absolute" else result[0]
    return complex(*result) if stays_python else pair(*result)


def on_parts(function, z):
    return pair(function(z.real), function(z.imag))


def complex_attribute(z, name):
    if name == "dtype":
        return joined_dtype(z.real.dtype)
    if name in ("shape", "ndim", "size"):
        return z.real.shape if name == "shape" else z.real.ndim if name == "ndim" else z.real.size
    if name != "T":
        refuse("this attribute is not supported on complex values", "use `.real` and `.imag`")
    return on_parts(lambda x: x.T, z)


def ndarray_conjugate(z):
    return z


def numpy_conjugate(z, /, out=None):
    z = np.asarray(z)
    return np.positive(z.astype(np.int8) if z.dtype == np.bool else z, out=out)


def complex_method_conjugate(z):
    return pair(z.real.copy() if isinstance(z, np.ndarray) else z.real, -z.imag)


def complex_conjugate(z, /, out=None):
    return write_out(np.positive(z).conjugate(), out)


def numpy_real(val):
    return as_operand(val).real


def numpy_imag(val):
    return as_operand(val).imag


def numpy_angle(z):
    return np.arctan2(np.imag(z), np.real(z))


def new_array(make, shape, dtype):
    if not is_complex(dtype):
        return make(shape, dtype)
    both = make((*integers(shape), 2), part_dtype(dtype))
    return pair(both[..., 0], both[..., 1])


def complex_empty(shape, dtype):
    return new_array(np.empty, shape, dtype)


def complex_zeros(shape, dtype):
    return new_array(np.zeros, shape, dtype)


def complex_full(shape, fill_value, dtype=None):
    result = np.empty(shape, np.result_type(fill_value) if dtype is None else dtype)
    result[...] = fill_value
    return result


def complex_ones(shape, dtype):
    return complex_full(shape, 1, dtype)


def complex_astype(x, dtype, /):
    return pair(*parts_of(x, part_dtype(dtype))) if is_complex(dtype) else cast_real(x, dtype)


def cast_real(z, dtype):
    return z != 0 if np.dtype(dtype).kind == "b" else cast(z.real, dtype)


def complex_array(object, dtype=None):
    if isinstance(object, (tuple, list)):
        object = np.stack(tuple(np.array(item) for item in object))
    elif not isinstance(object, np.ndarray):
        object = np.full((), object)
    return object.astype(object.dtype if dtype is None else dtype)


def complex_asarray(a, dtype=None):
    is_kept = isinstance(a, np.ndarray) and (dtype is None or a.dtype == dtype)
    return a if is_kept else np.array(a, dtype)


def complex_copy(a):
    return a.astype(a.dtype)


def complex_where(condition, x, y, /):
    dtype = part_dtype(complex_result_type(x, y))
    a, b = parts_of(x, dtype), parts_of(y, dtype)
    return pair(_where(condition, a[0], b[0]), _where(condition, a[1], b[1]))


def bilinear(product, x, y):
    dtype = part_dtype(complex_result_type(x, y))
    if not is_complex(x):
        return on_parts(lambda part: product(cast(x, dtype), part), y)
    if not is_complex(y):
        return on_parts(lambda part: product(part, cast(y, dtype)), x)
    real = product(x.real, y.real) - product(x.imag, y.imag)
    return pair(real, product(x.real, y.imag) + product(x.imag, y.real))


def cmath_exp(z, /):
    return complex(np.exp(complex(z)))


def cmath_log(z, /):
    return complex(np.log(complex(z)))


def cmath_sqrt(z, /):
    return complex(np.sqrt(complex(z)))


def cmath_sin(z, /):
    return complex(np.sin(complex(z)))


def cmath_cos(z, /):
    return complex(np.cos(complex(z)))


def cmath_phase(z, /):
    return math.atan2(z.imag, z.real)


def cmath_polar(z, /):
    return abs(complex(z)), math.atan2(z.imag, z.real)


def cmath_rect(r, phi, /):
    return complex(float(r) * math.cos(phi), float(r) * math.sin(phi))


cmath_pi = math.pi
numpy_cdouble = np.complex128
numpy_csingle = np.complex64
numpy_conj = np.conjugate
ndarray_conj = ndarray_conjugate
complex_method_conj = complex_method_conjugate
complex_complex64 = numpy_complex64
complex_complex128 = numpy_complex128
complex_real = numpy_real
complex_imag = numpy_imag
complex_angle = numpy_angle
