"""Complex numbers and arrays, as pairs of real ones.

`complex_NAME` stands in for np.NAME, and for the method unless there is a `complex_method_NAME`,
whenever an argument or a dtype is complex. Functions that treat both parts alike need none:
lowering/calls.cpp lists them.
"""

import numpy as np

from .complex_arithmetic import (
    is_multiplied_out,
    numpys_power,
    numpys_quotient,
    numpys_reciprocal,
    numpys_whole_power,
    parts_product,
    pythons_abs,
    pythons_power,
    pythons_product,
    pythons_quotient,
    real_over_complex,
    require_divisor,
)
from .complex_functions import function_of_parts, sqrt_of_parts
from .complex_slopes import smooth, smooth_power
from .intrinsics import (
    _where,
    allocate,
    cast,
    derivative_order,
    dtype_of_class,
    fold,
    is_complex,
    is_constant,
    lazy_in,
    numpy_minor,
    pair,
    python_minor,
    refuse,
    ufunc_order,
    usual_axes,
)
from .iteration import property_flat
from .orders import as_one_ufunc, property_flags, relaid
from .products import place_in
from .shapes import broadcast_subscripts, unwrapped
from .ufuncs import write_out


def is_python(x):
    return not isinstance(x, (np.ndarray, np.generic))


def part_dtype(x):
    """The dtype of each part of a complex dtype, or of what a complex operand promotes as."""
    if isinstance(x, (np.ndarray, np.generic, int, float, complex)):
        return x.real
    return (np.float32 if x == np.complex64 else np.float64) if is_complex(x) else x


def joined_dtype(part):
    return dtype_of_class(np.complex64 if np.dtype(part).itemsize <= 4 else np.complex128)


def complex_result_type(*operands):
    return joined_dtype(np.result_type(1.0, *(part_dtype(x) for x in operands)))


def complex_dtype(dtype):
    return joined_dtype(part_dtype(dtype))


def property_real(x):
    return int(x) if isinstance(x, bool) else x


def property_imag(x):
    if isinstance(x, np.ndarray):
        return np.broadcast_to(np.full_like(x, 0, order="A"), x.shape)
    return 0.0 if is_python(x) and isinstance(x, float) else 0 if is_python(x) else x.dtype.type(0)


def parts_of(x, dtype):
    """Both parts in a dtype, as new objects; Python's floats if it is None."""
    if dtype is None:
        return float(x.real), float(x.imag)
    if is_complex(x) or not isinstance(x, np.ndarray):
        return cast(x.real, dtype), cast(x.imag, dtype)
    return cast(x, dtype), lazy_in(ufunc_order(x.shape, x), x.shape, lambda *_: cast(0, dtype))


def parts_to_store(value, like):
    return parts_of(as_operand(value), like.dtype)


def as_operand(x):
    return np.array(x) if isinstance(x, (tuple, list)) else x


def builtins_complex(real=0.0, imag=None):
    if imag is None:
        return pair(*parts_of(real, None))
    if is_complex(real) or is_complex(imag):
        across = float(real.real) - float(imag.imag) if is_complex(imag) else float(real.real)
        up = float(imag.real) + float(real.imag) if is_complex(real) else float(imag.real)
        return pair(across, up)
    return pair(float(real), float(imag))


def numpy_complex64(x=0.0):
    return pair(*parts_of(unwrapped(as_operand(x)), np.float32))


def numpy_complex128(x=0.0):
    return pair(*parts_of(unwrapped(as_operand(x)), np.float64))


def precedes(a, b, or_equal):
    """NumPy orders complex numbers by their real parts first."""
    tie = (a[0] == b[0]) & (a[1] <= b[1] if or_equal else a[1] < b[1])
    return ((a[0] < b[0]) & (a[1] == a[1]) & (b[1] == b[1])) | tie


def part_by_part(name, a, b):
    """The operations that fuse with others. Two parts, or a real result alone in a tuple."""
    if name in ("add", "subtract"):
        return (a[0] + b[0], a[1] + b[1]) if name == "add" else (a[0] - b[0], a[1] - b[1])
    if name in ("multiply", "square"):
        return parts_product(a, b)
    if name == "divide":
        return numpys_quotient(a, b)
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
    if name == "isfinite":
        return (np.isfinite(a[0]) & np.isfinite(a[1]),)
    if name in ("reciprocal", "rint"):
        return numpys_reciprocal(a) if name == "reciprocal" else (np.rint(a[0]), np.rint(a[1]))
    if name in ("minimum", "maximum", "fmin", "fmax"):
        wins = precedes(*((a, b) if "min" in name else (b, a)), True)
        odd = b if name in ("fmin", "fmax") else a
        wins = wins | np.isnan(odd[0]) | np.isnan(odd[1])
        return _where(wins, a[0], b[0]), _where(wins, a[1], b[1])
    if "logical" in name:
        x, y = (a[0] != 0) | (a[1] != 0), (b[0] != 0) | (b[1] != 0)
        return (
            ~x if "not" in name else x & y if "and" in name else x ^ y if "xor" in name else x | y,
        )
    refuse("this operation does not take complex numbers", "use `.real` and `.imag`", "TypeError")


def both_parts(function, *operands):
    """Applies a costly function of pairs of numbers, in one loop that stores both of its parts."""
    arrays = tuple(x[0] for x in operands if isinstance(x[0], np.ndarray))
    if not arrays:
        return function(*operands)
    shape, dtype = np.broadcast_shapes(*(a.shape for a in arrays)), arrays[0].dtype
    order = ufunc_order(shape, *arrays)
    real, imag = allocate(shape, dtype, False, order), allocate(shape, dtype, False, order)
    axes = usual_axes(order)

    def element(x, at):
        is_array = isinstance(x, np.ndarray)
        return x[broadcast_subscripts(at, x.shape, shape)] if is_array else x

    def store(_, *counters):
        at = tuple(counters[place_in(axes, k)] for k in range(len(axes)))
        parts = function(*((element(x[0], at), element(x[1], at)) for x in operands))
        real[at], imag[at] = parts
        return ()

    fold(tuple(shape[k] for k in axes), (), store)
    return real, imag


def array_power(z, w, exponent):
    """NumPy's `**` on an array has shortcuts for three of Python's numbers.

    Before 2.3 it had one more, and any real scalar took them.
    """
    if numpy_minor() < 3 and np.ndim(exponent) == 0 and not is_complex(exponent):
        if exponent == 1:
            return z[0].copy("K"), z[1].copy("K")
        exponent = int(exponent) if exponent in (2, -1) else float(exponent)
    if is_python(exponent) and isinstance(exponent, int):
        if exponent == 2:
            return parts_product(z, z)
        if exponent == -1:
            return numpys_reciprocal(z)
    if is_python(exponent) and isinstance(exponent, float) and exponent == 0.5:
        return both_parts(smooth("sqrt", sqrt_of_parts), z)
    return power_ufunc(z, w)


def power_ufunc(z, w):
    if derivative_order() == 0 and is_constant(w[0]) and is_constant(w[1]) and is_multiplied_out(w):
        return numpys_whole_power(z, w[0])
    return both_parts(smooth_power(numpys_power), z, w)


def pythons_operator(name, a, b):
    if "less" in name or "greater" in name:
        refuse("Python's complex numbers have no order", "compare abs() or `.real`", "TypeError")
    if name == "absolute":
        return pythons_abs(a)
    if name in ("divide", "power"):
        return complex(
            *(pythons_quotient if name == "divide" else smooth_power(pythons_power))(a, b)
        )
    result = pythons_product(a, b) if name == "multiply" else part_by_part(name, a, b)
    return result[0] if len(result) == 1 else complex(*result)


def mixed_operator(name, first, last):
    """Since Python 3.14 a real operand has no imaginary part, not even a zero."""
    z, x = (first, float(last)) if is_complex(first) else (last, float(first))
    if name == "add":
        return complex(z.real + x, z.imag)
    if name == "multiply":
        return complex(z.real * x, z.imag * x)
    if name == "subtract":
        return complex(z.real - x, z.imag) if is_complex(first) else complex(x - z.real, -z.imag)
    if is_complex(first):
        require_divisor((x, 0.0))
        return complex(z.real / x, z.imag / x)
    return complex(*real_over_complex(x, (z.real, z.imag)))


def is_pythons_operation(name, operands):
    first, last = operands[0], operands[-1]
    if not isinstance(last, np.generic) or "less" in name or "greater" in name:
        return is_python(first) and is_python(last)
    # To a complex number on its left, np.float64 is a float like any other.
    return is_python(first) and is_complex(first) and last.dtype == np.float64


def complex_ufunc(name, given, is_operator):
    operands = tuple(as_operand(x) for x in given)
    first, last = operands[0], operands[-1]
    if is_operator and is_pythons_operation(name, operands):
        if name in ("equal", "not_equal"):  # an int is compared exactly
            return (first.real == last.real and first.imag == last.imag) == (name == "equal")
        is_mixed = is_complex(first) != is_complex(last)
        if python_minor() >= 14 and is_mixed and name in ("add", "subtract", "multiply", "divide"):
            return mixed_operator(name, first, last)
        return pythons_operator(name, parts_of(first, None), parts_of(last, None))
    dtype = np.float64 if name == "float_power" else part_dtype(complex_result_type(*operands))
    parts = tuple(parts_of(unwrapped(x), dtype) for x in operands)
    if name in ("power", "float_power"):
        has_shortcuts = is_operator and isinstance(first, np.ndarray) and is_complex(first)
        result = array_power(*parts, last) if has_shortcuts else power_ufunc(*parts)
    elif function_of_parts(name) is not None:
        result = both_parts(smooth(name, function_of_parts(name)), parts[0])
    else:
        result = part_by_part(name, parts[0], parts[-1])
    return as_one_ufunc(result[0] if len(result) == 1 else pair(*result), *operands)


def on_parts(function, z):
    return pair(function(z.real), function(z.imag))


def each_part(function, x):
    return on_parts(function, x) if is_complex(x) else function(x)


def complex_attribute(z, name):
    if name == "dtype":
        return joined_dtype(z.real.dtype)
    if name in ("shape", "ndim", "size"):
        return z.real.shape if name == "shape" else z.real.ndim if name == "ndim" else z.real.size
    if name == "flat":
        return property_flat(z)
    if name == "flags":
        return property_flags(z)
    if name in ("itemsize", "nbytes"):
        return 2 * (z.real.itemsize if name == "itemsize" else z.real.nbytes)
    if name not in ("T", "mT"):
        refuse("this attribute is not supported on complex values", "use `.real` and `.imag`")
    return on_parts(lambda x: x.T if name == "T" else x.mT, z)


def ndarray_conjugate(z):
    return int(z) if isinstance(z, bool) else z


def numpy_conjugate(z, /, out=None):
    z = np.asarray(z)
    return np.positive(z.astype(np.int8) if z.dtype == np.bool else z, out=out)


def complex_method_conjugate(z):
    return pair(+z.real if isinstance(z, np.ndarray) else z.real, -z.imag)


def complex_conjugate(z, /, out=None):
    return write_out(np.positive(z).conjugate(), out)


def numpy_real(val):
    return as_operand(val).real


def numpy_imag(val):
    return as_operand(val).imag


def numpy_angle(z, deg=False):
    angle = np.arctan2(np.imag(z), np.real(z))
    return angle * (180 / np.pi) if deg else angle


def numpy_iscomplex(x):
    return np.not_equal(np.imag(x), 0)


def numpy_isreal(x):
    return np.imag(x) == 0


def numpy_iscomplexobj(x):
    return is_complex(as_operand(x))


def numpy_isrealobj(x):
    return not np.iscomplexobj(x)


def converted_in(x, dtype, order):
    """`astype`, for any number or array."""
    if is_complex(dtype):
        return relaid(pair(*parts_of(x, part_dtype(dtype))), order)
    if is_complex(x) and np.dtype(dtype).kind == "b":
        return cast(np.asarray(x != 0) if isinstance(x, np.ndarray) else x != 0, dtype, order)
    return cast(x.real if is_complex(x) else x, dtype, order)


def complex_where(condition, x, y, /):
    dtype = part_dtype(complex_result_type(x, y))
    a, b = parts_of(x, dtype), parts_of(y, dtype)
    chosen = pair(np.where(condition, a[0], b[0]), np.where(condition, a[1], b[1]))
    return as_one_ufunc(chosen, condition, x, y)


def bilinear(product, x, y):
    dtype = part_dtype(complex_result_type(x, y))
    if not is_complex(x):
        return on_parts(lambda part: product(cast(x, dtype), part), y)
    if not is_complex(y):
        return on_parts(lambda part: product(part, cast(y, dtype)), x)
    real = product(x.real, y.real) - product(x.imag, y.imag)
    return pair(real, product(x.real, y.imag) + product(x.imag, y.real))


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
complex_iscomplex = numpy_iscomplex
complex_isreal = numpy_isreal
complex_iscomplexobj = numpy_iscomplexobj
complex_isrealobj = numpy_isrealobj
complex_item = builtins_complex
