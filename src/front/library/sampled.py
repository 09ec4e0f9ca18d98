"""Calculus on samples, windows, and statistics that pass over NaNs."""

import math

import numpy as np

from .complex_numbers import each_part
from .creation import shape_of
from .intrinsics import _where, cast, is_complex, refuse
from .orders import as_one_ufunc, kept_order, relaid
from .reductions import divided_in_place
from .shapes import axes_of, axis_of, on_axis
from .signals import each


def as_real(a):
    a = np.asarray(a)
    return a if a.dtype.kind in "fc" else a.astype(float)


def slope_along(f, spacing, axis):
    if np.ndim(spacing) > 0:
        refuse("in a kernel, np.gradient takes even spacings", "divide by np.gradient(x)")
    if f.shape[axis] < 2:
        raise ValueError("np.gradient needs at least 2 elements on each axis")
    slope = np.empty_like(f)
    ahead, behind = f[on_axis(axis, slice(2, None))], f[on_axis(axis, slice(-2))]
    slope[on_axis(axis, slice(1, -1))] = (ahead - behind) / (2.0 * spacing)
    slope[on_axis(axis, 0)] = (f[on_axis(axis, 1)] - f[on_axis(axis, 0)]) / spacing
    slope[on_axis(axis, -1)] = (f[on_axis(axis, -1)] - f[on_axis(axis, -2)]) / spacing
    return slope


def numpy_gradient(f, *spacings, axis=None):
    if np.asarray(f).dtype.kind == "b":
        refuse("np.gradient does not take bools", "convert them with astype", "TypeError")
    f = as_real(f)
    axes = axes_of(axis, f.ndim)
    if len(spacings) not in (0, 1, len(axes)):
        refuse("np.gradient takes one spacing, or one for each axis", "", "TypeError")
    spacings = (spacings or (1.0,)) * (len(axes) if len(spacings) < 2 else 1)
    slopes = tuple(slope_along(f, spacings[k], axes[k]) for k in range(len(axes)))
    return slopes[0] if len(axes) == 1 else slopes


def numpy_trapezoid(y, x=None, dx=1.0, axis=-1):
    y = np.asarray(y)
    own = axis_of(axis, y.ndim)  # `x` and the product may have more axes than `y`
    if x is not None and np.ndim(x) == 1:
        dx = np.diff(x)[(slice(None), *(None,) * (y.ndim - own - 1))]
    elif x is not None:
        dx = np.diff(x, axis=axis)
    return (dx * (y[on_axis(own, slice(1, None))] + y[on_axis(own, slice(-1))]) / 2.0).sum(axis)


def cosine_window(length, weights):
    (count,) = shape_of(max(length, 0))
    angles = math.pi * (2 * np.arange(count) + 1.0 - count) / max(count - 1, 1)
    return sum(weights[k] * np.cos(k * angles) for k in tuple(range(1, len(weights)))) + weights[0]


def numpy_hanning(M):
    return cosine_window(M, (0.5, 0.5))


def numpy_hamming(M):
    return cosine_window(M, (0.54, 0.46))


def numpy_blackman(M):
    return cosine_window(M, (0.42, 0.5, 0.08))


def numpy_bartlett(M):
    (count,) = shape_of(max(M, 0))
    return 1 - abs(2 * np.arange(count) + 1.0 - count) / max(count - 1, 1)


def bessel_i0(x):
    """Its series has only positive terms, and so is accurate wherever it does not overflow."""
    total = term = np.float64(1)
    k = 0
    while term > total * 1e-17:
        k += 1
        term *= (np.float64(x) / (2 * k)) ** 2
        total += term
    return cast(total, x.dtype)


def numpy_i0(x):
    return as_one_ufunc(np.asarray(each(bessel_i0, as_real(x))), x)


def numpy_kaiser(M, beta):
    (count,) = shape_of(max(M, 0))
    places = (2 * np.arange(count) + 1.0 - count) / max(count - 1, 1)
    return np.i0(beta * np.sqrt(1 - places**2)) / np.i0(np.float64(beta))


def numpy_logspace(start, stop, num=50, endpoint=True, base=10.0):
    if np.ndim(base):
        refuse("in a kernel, np.logspace takes one base", "raise the bases to np.linspace yourself")
    return np.power(base, np.linspace(start, stop, num, endpoint))


def numpy_unwrap(p, discont=None, axis=-1, *, period=2 * math.pi):
    if np.result_type(p, period).kind != "f":
        refuse("in a kernel, np.unwrap works in floats", "give `period` as a float")
    steps, half = np.diff(p, axis=axis), period / 2
    wrapped = (steps + half) % period - half
    wrapped = np.where((wrapped == -half) & (steps > 0), half, wrapped)
    jumps = np.where(abs(steps) < (half if discont is None else discont), 0, wrapped - steps)
    result = np.array(p, np.result_type(steps, period))
    result[on_axis(axis_of(axis, result.ndim), slice(1, None))] += jumps.cumsum(axis)
    return result


def numpy_corrcoef(x, y=None, rowvar=True):
    covariance = np.cov(x, y, rowvar)
    if covariance.ndim == 0:
        return covariance / covariance
    deviations = np.sqrt(np.diagonal(covariance).real)
    return each_part(lambda x: np.clip(x / deviations[:, None] / deviations, -1, 1), covariance)


def without_nans(a, filler):
    a = np.asarray(a)
    if is_complex(a):
        return np.where(np.isnan(a), filler, a)
    if a.dtype.kind != "f":
        return a
    return relaid(np.where(np.isnan(a), cast(filler, a.dtype), a), kept_order(a))


def numpy_nansum(a, axis=None, *, keepdims=False):
    return np.sum(without_nans(a, 0), axis, keepdims=keepdims)


def numpy_nanmean(a, axis=None, *, keepdims=False):
    a = np.asarray(a)
    if a.dtype.kind != "f":
        return np.mean(a, axis, keepdims=keepdims)
    total = np.nansum(a, axis, keepdims=keepdims)
    return divided_in_place(total, np.sum(a == a, axis, keepdims=keepdims))


def numpy_nanvar(a, axis=None, *, ddof=0, keepdims=False):
    if np.asarray(a).dtype.kind != "f":
        return np.var(a, axis, ddof=ddof, keepdims=keepdims)
    a = np.asarray(a)
    squares = np.where(a == a, np.square(a - np.nanmean(a, axis, keepdims=True)), 0)
    freedom = np.sum(a == a, axis, keepdims=keepdims) - ddof
    total = np.sum(relaid(squares, kept_order(a)), axis, keepdims=keepdims)
    return as_one_ufunc(cast(_where(freedom > 0, total / freedom, math.nan), a.dtype), total)


def numpy_nanstd(a, axis=None, *, ddof=0, keepdims=False):
    return np.sqrt(np.nanvar(a, axis, ddof=ddof, keepdims=keepdims))


def past_nans(extreme, a, filler, axis, keepdims):
    """The extreme with the NaNs out of the way, and whether there was anything else."""
    a = np.asarray(a)
    if a.dtype.kind != "f":
        return extreme(a, axis, keepdims=keepdims), True
    found = extreme(without_nans(a, filler), axis, keepdims=keepdims)
    return found, np.any(a == a, axis, keepdims=keepdims)


def value_or_nan(found, exists):
    return _where(exists, found, math.nan) if found.dtype.kind == "f" else found


def place_or_error(found, exists):
    if not np.all(exists):
        raise ValueError("All-NaN slice encountered")
    return found


def numpy_nanmin(a, axis=None, *, keepdims=False):
    return value_or_nan(*past_nans(np.min, a, math.inf, axis, keepdims))


def numpy_nanmax(a, axis=None, *, keepdims=False):
    return value_or_nan(*past_nans(np.max, a, -math.inf, axis, keepdims))


def numpy_nanargmin(a, axis=None, *, keepdims=False):
    return place_or_error(*past_nans(np.argmin, a, math.inf, axis, keepdims))


def numpy_nanargmax(a, axis=None, *, keepdims=False):
    return place_or_error(*past_nans(np.argmax, a, -math.inf, axis, keepdims))


def numpy_nanprod(a, axis=None, *, keepdims=False):
    return np.prod(without_nans(a, 1), axis, keepdims=keepdims)


def numpy_nancumprod(a, axis=None):
    return np.cumprod(without_nans(a, 1), axis)


def numpy_nancumsum(a, axis=None):
    return np.cumsum(without_nans(a, 0), axis)


def numpy_nan_to_num(x, *, nan=0.0, posinf=None, neginf=None):
    x = np.asarray(x)
    if x.dtype.kind != "f":
        return np.copy(x) if x.ndim else x[()]
    largest = np.finfo(x.dtype).max
    high = cast(largest if posinf is None else posinf, x.dtype)
    low = cast(-largest if neginf is None else neginf, x.dtype)
    finite = _where(x == math.inf, high, _where(x == -math.inf, low, without_nans(x, nan)))
    return relaid(finite, kept_order(x))


complex_corrcoef = numpy_corrcoef
complex_nansum = numpy_nansum
complex_nanprod = numpy_nanprod
complex_nancumsum = numpy_nancumsum
complex_nancumprod = numpy_nancumprod
