"""The ufuncs that are built from others, and the methods and keywords that all ufuncs have."""

import math

import numpy as np

from .creation import new_array
from .intrinsics import (
    _leading_zeros,
    _where,
    cast,
    derivative_order,
    index,
    is_complex,
    lazy_in,
    order_around,
    plain_order,
    refuse,
    ufunc_order,
)
from .orders import as_one_ufunc, without_axes
from .products import outer_by
from .reductions import deliver, reduce, scan, total_dtype
from .selection import scatter
from .shapes import broadcast_subscripts
from .signals import each


def write_out(result, out):
    if isinstance(out, tuple):
        return write_out(result, out[0])
    return result if out is None else np.positive(result, out=out)


def write_both(results, outs):
    return write_out(results[0], outs[0]), write_out(results[1], outs[1])


def kind_rank(x):
    kind = np.result_type(x).kind
    return 0 if kind == "b" else 1 if kind == "u" else 2 if kind == "i" else 3 if kind == "f" else 4


def write_where(result, out, where):
    if out is None:
        refuse("without `out`, `where` leaves elements uninitialized", "give `out` too")
    if kind_rank(result) > kind_rank(out) or kind_rank(np.asarray(where)) > 0:
        refuse("`out` cannot hold the result, or `where` is not boolean", "use astype", "TypeError")
    if max(np.ndim(result), np.ndim(where)) > out.ndim:
        refuse("the result has more axes than the array that is to hold it", "", "ValueError")
    out[...] = np.where(where, np.asarray(result).astype(out.dtype), out)
    return out


def ufunc_outer(ufunc, a, b, /):
    return outer_by(ufunc, a, b)


def ufunc_at(ufunc, a, indices, b, /):
    scatter(a, indices, b, ufunc)


def ufunc_reduce(ufunc, array, axis=0, *, keepdims=False):
    for known, reduction in (
        (np.add, np.sum),
        (np.multiply, np.prod),
        (np.minimum, np.min),
        (np.maximum, np.max),
        (np.logical_and, np.all),
        (np.logical_or, np.any),
    ):
        if ufunc is known:
            return reduction(array, axis, keepdims=keepdims)
    a = np.asarray(array)
    dtype, start = folded_dtype(ufunc, a), identity_of(ufunc)
    return reduce(
        a, axis, keepdims, cast(start, dtype), lambda x, y, _: ufunc(x, cast(y, dtype)), dtype.type
    )


def identity_of(ufunc):
    if ufunc is np.bitwise_or or ufunc is np.bitwise_xor or ufunc is np.logical_xor:
        return np.int8(0)
    if ufunc is not np.bitwise_and and ufunc is not np.logaddexp:
        refuse("`reduce` of this ufunc is not supported in a kernel", "write it as a loop")
    return np.int8(-1) if ufunc is np.bitwise_and else -math.inf


def folded_dtype(ufunc, a):
    if ufunc is np.add or ufunc is np.multiply:
        return total_dtype(a, None)
    dtype = ufunc(a.dtype.type(1), a.dtype.type(1)).dtype
    is_logical = ufunc is np.logical_and or ufunc is np.logical_or or ufunc is np.logical_xor
    if dtype != a.dtype and not is_logical:
        refuse("in a kernel, this ufunc folds only the dtype that it gives", "use astype")
    return dtype


def ufunc_accumulate(ufunc, array, axis=0, *, out=None):
    a = np.asarray(array)
    return deliver(scan(a, axis, folded_dtype(ufunc, a if out is None else out), ufunc), out)


def ufunc_reduceat(ufunc, array, indices, axis=0):
    a, starts = np.moveaxis(np.asarray(array), axis, 0), np.asarray(indices)
    order = order_around(plain_order(1), without_axes(ufunc_order(a.shape, a), (0,)))
    if np.any(starts < 0) or np.any(starts >= len(a)):
        raise IndexError("an index of `reduceat` is out of bounds")
    result = new_array((len(starts), *a.shape[1:]), folded_dtype(ufunc, a), order, False)
    for k in range(len(starts)):
        first, end = index(starts[k]), index(starts[k + 1]) if k + 1 < len(starts) else len(a)
        result[k] = ufunc.reduce(a[first : max(end, first + 1)])
    return np.moveaxis(result, 0, axis)


def numpy_divmod(x1, x2, out1=None, out2=None, /, *, out=None):
    results = np.floor_divide(x1, x2), np.remainder(x1, x2)
    return write_both(results, (out1, out2) if out is None else out)


def each_pair(function, x1, x2):
    """A function of two integers of one dtype, applied to operands that broadcast together."""
    dtype = np.result_type(x1, x2)
    if dtype.kind not in "iu":
        refuse("this function takes integers", "convert the operands with astype", "TypeError")
    a, b = np.asarray(cast(x1, dtype)), np.asarray(cast(x2, dtype))
    shape = np.broadcast_shapes(a.shape, b.shape)

    def element(*at):
        in_a, in_b = (broadcast_subscripts(at, x.shape, shape) for x in (a, b))
        return function(a[in_a], b[in_b])

    result = lazy_in(ufunc_order(shape, x1, x2), shape, element, a, b)
    return result if shape else result[()]


def magnitude(x):
    """Unsigned, since the lowest integer has no opposite."""
    return np.uint64(0) - np.uint64(x) if x < 0 else np.uint64(x)


def without_twos(x):
    """The odd part of a uint64 that is not 0."""
    return x >> np.uint64(63 - _leading_zeros(x & (np.uint64(0) - x)))


def common_divisor(x, y):
    """By Stein's halving, after one division that brings the two to one size."""
    a, b = magnitude(x), magnitude(y)
    a, b = max(a, b), min(a, b)
    a = a % b if b != 0 else a
    if a == 0 or b == 0:
        return a | b
    twos = (a | b) & (np.uint64(0) - (a | b))
    a, b = without_twos(a), without_twos(b)
    while a != b:
        a, b = min(a, b), without_twos(max(a, b) - min(a, b))
    return a * twos


def numpy_gcd(x1, x2, /, out=None):
    return write_out(each_pair(lambda x, y: cast(common_divisor(x, y), x.dtype), x1, x2), out)


def numpy_lcm(x1, x2, /, out=None):
    def multiple(x, y):
        return cast(magnitude(x) // common_divisor(x, y) * magnitude(y), x.dtype)

    return write_out(each_pair(multiple, x1, x2), out)


def count_bits(x):
    bits = magnitude(x)
    bits -= bits >> 1 & 0x5555555555555555
    bits = (bits & 0x3333333333333333) + (bits >> 2 & 0x3333333333333333)
    return np.uint8((bits + (bits >> 4) & 0x0F0F0F0F0F0F0F0F) * 0x0101010101010101 >> 56)


def numpy_bitwise_count(x, /, out=None):
    if np.asarray(x).dtype.kind == "f":
        refuse("np.bitwise_count takes integers", "", "TypeError")
    return write_out(as_one_ufunc(each(count_bits, x), x), out)


def numpy_logaddexp2(x1, x2, /, out=None):
    dtype = np.logaddexp(x1, x2).dtype
    a, b = cast(x1, np.float64), cast(x2, np.float64)
    above = np.maximum(a, b) + np.log1p(np.exp2(-abs(a - b))) * (1 / math.log(2))
    tie = a + 1
    if derivative_order() > 0:  # the same value, by a formula that holds nearby too
        tie = a / 2 + b / 2 + 1 + np.log2(np.cosh(_where(np.isinf(a), 0, a - b) * math.log(2) / 2))
    return write_out(as_one_ufunc(cast(_where(a == b, tie, above), dtype), x1, x2), out)


def numpy_spacing(x, /, out=None):
    real = np.fabs(x)
    gap = np.nextafter(real, math.inf) - real
    return write_out(_where(np.less(x, 0), -gap, gap), out)


def conjugated(x):
    return np.conjugate(x) if is_complex(x) else np.asarray(x)


def numpy_matvec(x1, x2, /, out=None):
    if np.ndim(x1) < 2 or np.ndim(x2) < 1:
        refuse("np.matvec takes a matrix and a vector", "", "ValueError")
    return deliver((x1 @ np.asarray(x2)[..., None])[..., 0], out)


def numpy_vecmat(x1, x2, /, out=None):
    if np.ndim(x1) < 1 or np.ndim(x2) < 2:
        refuse("np.vecmat takes a vector and a matrix", "", "ValueError")
    return deliver((conjugated(x1)[..., None, :] @ x2)[..., 0, :], out)


def numpy_vecdot(x1, x2, /, out=None, *, axis=-1):
    a, b = np.moveaxis(conjugated(x1), axis, -1), np.moveaxis(np.asarray(x2), axis, -1)
    return deliver((a[..., None, :] @ b[..., None])[..., 0, 0][()], out)


complex_matvec = numpy_matvec
complex_vecmat = numpy_vecmat
complex_vecdot = numpy_vecdot


def power_before_numpy_2_3(a, exponent):
    """`**` of an array and a scalar, whose shortcuts took no account of the scalar's dtype."""
    if np.result_type(a, exponent) != a.dtype and not isinstance(exponent, (bool, np.bool_)):
        if a.dtype.kind in "fc":
            if exponent in (-1, 0, 0.5, 1, 2):
                return a ** float(exponent)
        elif exponent == 2:
            widens = a.dtype.kind != "b" and isinstance(exponent, (float, np.floating))
            return np.square(a.astype(float) if widens else a)
    return a**exponent
