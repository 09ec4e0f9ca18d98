"""NumPy's reductions, for complex arrays. They order numbers by their real parts first."""

import math

import numpy as np

from .complex_numbers import as_operand, on_parts
from .creation import new_array, otherwise
from .intrinsics import is_complex, plain_order, refuse, ufunc_order
from .order_statistics import rows_along
from .orders import in_memory_order, without_axes
from .reductions import count_along, deliver, require_elements, scan
from .shapes import axes_of


def in_dtype(a, dtype):
    a = np.asarray(as_operand(a))
    return a if dtype is None else a.astype(dtype)


def kept_where(where, a, filler):
    return a if where is None else np.where(np.broadcast_to(where, a.shape), a, filler)


def complex_sum(a, axis=None, dtype=None, out=None, keepdims=False, initial=None, where=None):
    a = kept_where(where, in_dtype(a, dtype), 0)
    if not is_complex(a):
        return np.sum(a, axis, dtype, out, keepdims, None if initial is None else initial.real)
    total = on_parts(lambda x: np.sum(x, axis, keepdims=keepdims), a)
    return deliver(total if initial is None else total + a.dtype.type(initial), out)


def share_of(total, count):
    return (total / (count * np.float64(1))).astype(total.dtype)


def complex_mean(a, axis=None, dtype=None, out=None, keepdims=False, *, where=None):
    a = np.asarray(a)
    count = (
        count_along(a, axis)
        if where is None
        else np.sum(np.broadcast_to(where, a.shape), axis, keepdims=keepdims)
    )
    return deliver(share_of(np.sum(a, axis, dtype, None, keepdims, None, where), count), out)


def complex_var(a, axis=None, *, ddof=0, keepdims=False):
    variances = tuple(np.var(x, axis, ddof=ddof, keepdims=keepdims) for x in (a.real, a.imag))
    return variances[0] + variances[1]


def complex_std(a, axis=None, *, ddof=0, keepdims=False):
    return np.sqrt(np.var(a, axis, ddof=ddof, keepdims=keepdims))


def complex_any(a, axis=None, *, keepdims=False):
    return np.any(np.not_equal(a, 0), axis, keepdims=keepdims)


def complex_all(a, axis=None, *, keepdims=False):
    return np.all(np.not_equal(a, 0), axis, keepdims=keepdims)


def complex_count_nonzero(a, axis=None, *, keepdims=False):
    return np.count_nonzero(np.not_equal(a, 0), axis, keepdims=keepdims)


def complex_cumsum(a, axis=None):
    return on_parts(lambda x: np.cumsum(x, axis), a)


def complex_cumprod(a, axis=None):
    return scan(a, axis, a.dtype, np.multiply)


def with_axes_kept(result, a, axis, keepdims):
    return np.expand_dims(result, axes_of(axis, a.ndim)) if keepdims else result[()]


def folded_rows(a, axis, keepdims, start, combine):
    if axis is None:
        rows, order = in_memory_order(a).flatten(), plain_order(0)
    else:
        rows = np.moveaxis(rows_along(a, axis), -1, 0)
        order = without_axes(ufunc_order(a.shape, a), axes_of(axis, a.ndim))
    result = new_array(rows.shape[1:], a.dtype, order, False)
    result[...] = rows[0] if start is None else start
    for row in rows:
        result[...] = combine(result, row)
    return with_axes_kept(result, a, axis, keepdims)


def complex_prod(a, axis=None, dtype=None, out=None, keepdims=False, initial=None, where=None):
    a = kept_where(where, in_dtype(a, dtype), 1)
    return deliver(folded_rows(a, axis, keepdims, otherwise(initial, 1), np.multiply), out)


def extreme_of(better, a, axis, keepdims, initial, where):
    a = np.asarray(a)
    if initial is None:
        if where is not None:
            refuse("a minimum or maximum with `where` needs `initial` too", "", "ValueError")
        require_elements(a, axis)
    return folded_rows(kept_where(where, a, initial), axis, keepdims, initial, better)


def complex_min(a, axis=None, out=None, keepdims=False, initial=None, where=None):
    return deliver(extreme_of(np.minimum, a, axis, keepdims, initial, where), out)


def complex_max(a, axis=None, out=None, keepdims=False, initial=None, where=None):
    return deliver(extreme_of(np.maximum, a, axis, keepdims, initial, where), out)


def complex_ptp(a, axis=None, *, keepdims=False):
    return np.max(a, axis, None, keepdims) - np.min(a, axis, None, keepdims)


def first_place_of(extreme, a, axis, keepdims):
    """A NaN is the extreme, if there is one."""
    is_it = (a == extreme(a, axis, None, True)) | np.isnan(a)
    return np.argmax(is_it, axis, keepdims=keepdims)


def complex_argmin(a, axis=None, *, keepdims=False):
    return first_place_of(np.min, a, axis, keepdims)


def complex_argmax(a, axis=None, *, keepdims=False):
    return first_place_of(np.max, a, axis, keepdims)


def complex_median(a, axis=None, *, keepdims=False):
    rows = np.sort(rows_along(a, axis))
    n = rows.shape[-1]
    middle = np.mean(rows[..., max(n - 1, 0) // 2 : n // 2 + 1], -1)
    last = np.sum(rows[..., n - 1 :], -1)
    return with_axes_kept(np.where(np.isnan(last), last, middle), a, axis, keepdims)


def complex_nanmedian(a, axis=None, *, keepdims=False):
    rows = np.sort(rows_along(a, axis))
    if rows.shape[-1] == 0:
        return np.median(a, axis, keepdims=keepdims)
    counts = np.sum(~np.isnan(rows), -1, keepdims=True)
    low, high = (np.take_along_axis(rows, k // 2, -1) for k in (np.maximum(counts - 1, 0), counts))
    middle = np.where(counts % 2 == 1, high, (low + high) / 2)
    return with_axes_kept(middle[..., 0], a, axis, keepdims)


def complex_nanmean(a, axis=None, *, keepdims=False):
    return np.mean(a, axis, keepdims=keepdims, where=~np.isnan(a))


def complex_nanvar(a, axis=None, *, ddof=0, keepdims=False):
    parts = tuple(np.where(np.isnan(a), math.nan, part) for part in (a.real, a.imag))
    variances = tuple(np.nanvar(x, axis, ddof=ddof, keepdims=keepdims) for x in parts)
    return variances[0] + variances[1]


def complex_nanstd(a, axis=None, *, ddof=0, keepdims=False):
    return np.sqrt(np.nanvar(a, axis, ddof=ddof, keepdims=keepdims))


def complex_nanmin(a, axis=None, *, keepdims=False):
    return extreme_of(np.fmin, a, axis, keepdims, None, None)


def complex_nanmax(a, axis=None, *, keepdims=False):
    return extreme_of(np.fmax, a, axis, keepdims, None, None)


def first_number_of(extreme, a, axis, keepdims):
    if np.any(np.all(np.isnan(a), axis)):
        raise ValueError("All-NaN slice encountered")
    return np.argmax(a == extreme(a, axis, keepdims=True), axis, keepdims=keepdims)


def complex_nanargmin(a, axis=None, *, keepdims=False):
    return first_number_of(np.nanmin, a, axis, keepdims)


def complex_nanargmax(a, axis=None, *, keepdims=False):
    return first_number_of(np.nanmax, a, axis, keepdims)
