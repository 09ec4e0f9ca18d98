"""np.fft. Each function makes passes along an axis, by NumPy's loops or by butterflies.py."""

import math

import numpy as np

from .butterflies import transformed_rows
from .complex_numbers import joined_dtype, part_dtype
from .device_transforms import LONGEST_IN_A_TEAM, by_teams
from .gufuncs import for_gufunc, may_borrow, run_gufunc
from .intrinsics import (
    cast,
    index,
    indices,
    is_complex,
    is_constant,
    is_on_gpu,
    is_reproducible,
    pair,
    refuse,
    wants_small_code,
)
from .orders import kept_order, relaid
from .shapes import axis_of, integers, on_axis, replaced
from .short_transforms import (
    has_small_factors,
    restore_real_line,
    transform_real_line,
    transformed_line,
)

LONGEST_BESIDE_NUMPY = 1024
LONGEST_WITH_TABLES = 1 << 16


def scale_for(norm, n, is_inverse):
    if norm not in (None, "backward", "ortho", "forward"):
        raise ValueError('norm should be "backward", "ortho" or "forward"')
    if norm == "ortho":
        return 1 / np.sqrt(np.float64(n))
    return 1 / np.float64(n) if (norm == "forward") != is_inverse else np.float64(1)


def resized(a, axis, length, dtype):
    """A copy, cut or padded with zeros."""
    copy, kept = np.empty(replaced(a.shape, axis, length), dtype), min(length, a.shape[axis])
    copy[on_axis(axis, slice(kept))] = a[on_axis(axis, slice(kept))]
    copy[on_axis(axis, slice(kept, None))] = 0
    return copy


def as_lines(a, axis):
    """With two axes for all the others, and then the one to transform."""
    if axis == a.ndim - 1:
        return (
            a[(None,) * (3 - a.ndim)]
            if a.ndim <= 3
            else a.reshape(1, math.prod(a.shape[:-1]), a.shape[-1])
        )
    before, after = math.prod(a.shape[:axis]), math.prod(a.shape[axis + 1 :])
    return np.swapaxes(a.reshape(before, a.shape[axis], after), 1, 2)


def by_numpy(name, a, n, axis, scale, real):
    dtype = joined_dtype(real)
    if name == "rfft":
        source = for_gufunc(a, real)
        result = np.empty(replaced(a.shape, axis, n // 2 + 1), dtype)
    else:
        source = resized(a, axis, n // 2 + 1 if name == "irfft" else n, dtype)
        result = np.empty(replaced(a.shape, axis, n), real) if name == "irfft" else source
    lines = as_lines(source, axis), as_lines(result, axis)
    scales = np.broadcast_to(np.full(1, scale, real), lines[0].shape[:2])

    def run(loop):
        run_gufunc(
            loop, 20 + 3 * n, (lines[0].shape[2], lines[1].shape[2]), (lines[0], scales), lines[1:]
        )

    if name != "rfft":
        run(name)
    elif n % 2 == 0:
        run("rfft_n_even")
    else:
        run("rfft_n_odd")
    return result


def by_butterflies(name, a, n, axis, scale, real):
    rows = resized(np.moveaxis(a, axis, -1), a.ndim - 1, n, joined_dtype(real))
    if name == "irfft":
        rows[..., n // 2 + 1 :] = rows[..., 1 : (n + 1) // 2][..., ::-1].conjugate()
    lines = rows.reshape(math.prod(rows.shape[:-1]), n)
    # The inverse is the transform with the parts swapped.
    is_inverse = name in ("ifft", "irfft")
    parts = (lines.imag, lines.real) if is_inverse else (lines.real, lines.imag)
    for part, result in zip(parts, transformed_rows(*parts), strict=True):
        part[...] = result * np.dtype(real).type(scale)
    kept = (
        rows.real.copy()
        if name == "irfft"
        else rows[..., : n // 2 + 1].copy()
        if name == "rfft"
        else rows
    )
    return np.moveaxis(kept, -1, axis)


def is_short(name, n):
    """A constant length of small factors. A GPU has `by_teams` for those.

    Only `by_butterflies` has the same bits on every target, and however the length is given.
    """
    if not is_constant(n) or is_on_gpu() or wants_small_code() or is_reproducible():
        return False
    if n > (LONGEST_BESIDE_NUMPY if may_borrow() else LONGEST_WITH_TABLES):
        return False
    return (
        has_small_factors(n)
        if name in ("fft", "ifft")
        else n % 2 == 0 and has_small_factors(n // 2)
    )


def suits_a_team(n):
    if not is_on_gpu() or not is_constant(n) or is_reproducible():
        return False
    return n <= LONGEST_IN_A_TEAM and has_small_factors(n)


def by_tables(name, a, n, axis, scale, real):
    half, dtype = n // 2 + 1, joined_dtype(real)
    source = np.moveaxis(a, axis, -1)
    length, own = half if name == "irfft" else n, real if name == "rfft" else dtype
    fits = source.shape[-1] >= length
    if (is_constant(fits) and fits) or (name == "rfft" and source.dtype == own and fits):
        source = source.astype(own, copy=False)[..., :length]
    else:
        source = resized(source, a.ndim - 1, length, own)
    source = (source,) if name == "rfft" else (source.real, source.imag)
    # The inverse is the transform with the parts swapped.
    order = -1 if name == "ifft" else 1
    if a.ndim == 1 and name in ("fft", "ifft"):
        return pair(*transformed_line(source[::order], scale)[::order])
    shape = (*source[0].shape[:-1], half if name == "rfft" else n)
    result = tuple(np.empty(shape, real) for _ in range(1 if name == "irfft" else 2))
    for at in indices(*shape[:-1]) if a.ndim > 1 else ((),):
        line, out = (tuple(part[at] for part in parts) for parts in (source, result))
        if name == "rfft":
            transform_real_line(line[0], n, out, scale)
        elif name == "irfft":
            restore_real_line(line, out[0], scale)
        else:
            out[::order][0][:], out[::order][1][:] = transformed_line(line[::order], scale)
    result = tuple(np.moveaxis(part, -1, axis) for part in result)
    return result[0] if name == "irfft" else pair(cast(result[0], real), cast(result[1], real))


def one_pass(name, a, n, axis, norm, is_inverse):
    a = np.asarray(a)
    axis = axis_of(axis, a.ndim)
    if name == "rfft" and is_complex(a):
        refuse("this transform takes real numbers", "use np.fft.fft", "TypeError")
    n = index(n) if n is not None else 2 * (a.shape[axis] - 1) if name == "irfft" else a.shape[axis]
    if not 0 < n <= 2**48:
        raise ValueError(f"Invalid number of FFT data points ({n}) specified.")
    real = np.dtype(part_dtype(np.result_type(a, 1j)))
    method = by_tables if is_short(name, n) else by_numpy if may_borrow() else by_butterflies
    method = by_teams if suits_a_team(n) else method
    return relaid(method(name, a, n, axis, scale_for(norm, n, is_inverse), real), kept_order(a))


def numpy_fft_fft(a, n=None, axis=-1, norm=None):
    return one_pass("fft", a, n, axis, norm, False)


def numpy_fft_ifft(a, n=None, axis=-1, norm=None):
    return one_pass("ifft", a, n, axis, norm, True)


def numpy_fft_rfft(a, n=None, axis=-1, norm=None):
    return one_pass("rfft", a, n, axis, norm, False)


def numpy_fft_irfft(a, n=None, axis=-1, norm=None):
    return one_pass("irfft", a, n, axis, norm, True)


def numpy_fft_hfft(a, n=None, axis=-1, norm=None):
    return one_pass("irfft", np.conjugate(a), n, axis, norm, False)


def numpy_fft_ihfft(a, n=None, axis=-1, norm=None):
    return np.conjugate(one_pass("rfft", a, n, axis, norm, True))


def passes_for(a, s, axes):
    """The length and the axis of each. A length of None is the function's own choice."""
    count = np.ndim(a) if s is None else len(s)
    axes = tuple(range(-count, 0)) if axes is None else integers(axes)
    if s is None:
        return tuple((None, axis) for axis in axes)
    if len(s) != len(axes):
        refuse("`s` and `axes` have different lengths", "", "ValueError")
    lengths = tuple(
        np.shape(a)[axis_of(axes[k], np.ndim(a))] if s[k] == -1 else s[k] for k in range(len(s))
    )
    return tuple(zip(lengths, axes, strict=True))


def after_each(transform, a, passes, norm):
    return after_each(transform, transform(a, *passes[0], norm), passes[1:], norm) if passes else a


def numpy_fft_fftn(a, s=None, axes=None, norm=None):
    return after_each(np.fft.fft, np.asarray(a), passes_for(a, s, axes)[::-1], norm)


def numpy_fft_ifftn(a, s=None, axes=None, norm=None):
    return after_each(np.fft.ifft, np.asarray(a), passes_for(a, s, axes)[::-1], norm)


def numpy_fft_rfftn(a, s=None, axes=None, norm=None):
    passes = passes_for(a, s, axes)[::-1]
    return after_each(np.fft.fft, np.fft.rfft(a, *passes[0], norm), passes[1:], norm)


def numpy_fft_irfftn(a, s=None, axes=None, norm=None):
    passes = passes_for(a, s, axes)
    return np.fft.irfft(after_each(np.fft.ifft, a, passes[:-1], norm), *passes[-1], norm)


def numpy_fft_fft2(a, s=None, axes=(-2, -1), norm=None):
    return np.fft.fftn(a, s, axes, norm)


def numpy_fft_ifft2(a, s=None, axes=(-2, -1), norm=None):
    return np.fft.ifftn(a, s, axes, norm)


def numpy_fft_rfft2(a, s=None, axes=(-2, -1), norm=None):
    return np.fft.rfftn(a, s, axes, norm)


def numpy_fft_irfft2(a, s=None, axes=(-2, -1), norm=None):
    return np.fft.irfftn(a, s, axes, norm)


def shifted(x, axes, sign):
    x = np.asarray(x)
    axes = tuple(range(x.ndim)) if axes is None else integers(axes)
    return np.roll(x, tuple(sign * (x.shape[axis_of(k, x.ndim)] // 2) for k in axes), axes)


def numpy_fft_fftshift(x, axes=None):
    return shifted(x, axes, 1)


def numpy_fft_ifftshift(x, axes=None):
    return shifted(x, axes, -1)


def frequency_step(n, d):
    if not isinstance(n, (int, np.integer)):
        raise ValueError("n should be an integer")
    if isinstance(n * d, (int, float)) and not isinstance(n * d, np.generic) and n * d == 0:
        raise ZeroDivisionError("float division by zero")
    return 1.0 / (n * d)


def numpy_fft_fftfreq(n, d=1.0):
    step = frequency_step(n, d)
    if n < 0:
        raise ValueError("negative dimensions are not allowed")
    k = np.arange(n)
    return np.where(k < (n + 1) // 2, k, k - n) * step


def numpy_fft_rfftfreq(n, d=1.0):
    return frequency_step(n, d) * np.arange(n // 2 + 1)


complex_fft_fft = numpy_fft_fft
complex_fft_ifft = numpy_fft_ifft
complex_fft_rfft = numpy_fft_rfft
complex_fft_irfft = numpy_fft_irfft
complex_fft_hfft = numpy_fft_hfft
complex_fft_ihfft = numpy_fft_ihfft
complex_fft_fftn = numpy_fft_fftn
complex_fft_ifftn = numpy_fft_ifftn
complex_fft_fft2 = numpy_fft_fft2
complex_fft_ifft2 = numpy_fft_ifft2
complex_fft_rfftn = numpy_fft_rfftn
complex_fft_irfftn = numpy_fft_irfftn
complex_fft_rfft2 = numpy_fft_rfft2
complex_fft_irfft2 = numpy_fft_irfft2
complex_fft_fftshift = numpy_fft_fftshift
complex_fft_ifftshift = numpy_fft_ifftshift
