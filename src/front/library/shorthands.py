"""NumPy's functions that are a line or two of others."""

import math

import numpy as np

from .creation import shape_of
from .intrinsics import is_complex, numpy_minor, position, refuse
from .orders import in_c_order
from .shapes import axis_of, diagonal_view, flat, with_rank
from .ufuncs import kind_rank


def property_nbytes(a):
    return a.size * a.itemsize


def numpy_atleast_3d(a, /):
    a = with_rank(a, 2)
    return a if a.ndim > 2 else a[..., None]


def split_on(axis, ary, cuts):
    if np.ndim(ary) <= axis:
        raise ValueError("the array has too few axes for this split")
    return np.split(ary, cuts, axis)


def numpy_hsplit(ary, indices_or_sections):
    return split_on(int(np.ndim(ary) > 1), ary, indices_or_sections)


def numpy_vsplit(ary, indices_or_sections):
    return split_on(0 if np.ndim(ary) > 1 else 1, ary, indices_or_sections)


def numpy_dsplit(ary, indices_or_sections):
    return split_on(2, ary, indices_or_sections)


def numpy_broadcast_arrays(*args):
    shape = np.broadcast_shapes(*(np.shape(a) for a in args))
    return tuple(np.broadcast_to(a, shape) for a in args)


def numpy_asarray_chkfinite(a, dtype=None, order=None):
    a = np.asarray(a, dtype, order)
    if not np.isfinite(a).all():
        raise ValueError("array must not contain infs or NaNs")
    return a


def numpy_diagflat(v, k=0):
    return np.diag(flat(v), k)


def numpy_ediff1d(ary, to_end=None, to_begin=None):
    a = flat(ary)
    ends = tuple(np.empty(0, a.dtype) if x is None else flat(x) for x in (to_begin, to_end))
    if any(kind_rank(end) > kind_rank(a) for end in ends):
        refuse("the ends of np.ediff1d must fit the dtype of the array", "", "TypeError")
    return np.concatenate((ends[0].astype(a.dtype), a[1:] - a[:-1], ends[1].astype(a.dtype)))


def numpy_compress(condition, a, axis=None):
    if np.ndim(condition) != 1:
        raise ValueError("condition must be a 1-d array")
    return np.take(a, np.flatnonzero(condition), axis)


def ndarray_compress(a, condition, axis=None):
    return np.compress(condition, a, axis)


def numpy_extract(condition, arr):
    return np.compress(flat(condition), arr)


def numpy_choose(a, choices):
    a, options = np.asarray(a), tuple(choices)
    if np.any((a < 0) | (a >= len(options))):
        raise ValueError("invalid entry in choice array")
    chosen = np.asarray(options[0], np.result_type(*options))
    for k in tuple(range(len(options))):
        chosen = np.where(a == k, options[k], chosen)
    return in_c_order(chosen)[()]


def numpy_put(a, ind, v):
    places, values = flat(ind), flat(v)
    if a.size == 0 and len(places) > 0:
        raise IndexError("cannot replace elements of an empty array")
    for k in range(len(places) if len(values) > 0 else 0):
        a[np.unravel_index(position(places[k], a.size, 0), a.shape)] = values[k % len(values)]


def numpy_fill_diagonal(a, val, wrap=False):
    if a.ndim < 2 or (a.ndim > 2 and any(n != len(a) for n in a.shape)):
        raise ValueError("np.fill_diagonal takes a matrix, or more axes of one length")
    is_plain = a.ndim == 2 and not (is_complex(a) or isinstance(val, (np.ndarray, tuple, list)))
    if is_plain and not wrap:
        diagonal_view(a, 0, 0, 1)[...] = val
        return
    side = a.shape[-1]
    end = a.size if wrap else min(a.size, side**a.ndim)
    np.put(a, np.arange(0, end, sum(side**k for k in tuple(range(a.ndim)))), val)


def numpy_putmask(a, mask, values):
    if isinstance(values, np.ndarray) and np.result_type(a, values) != a.dtype:
        refuse("the array cannot hold these values", "use astype", "TypeError")
    if np.size(mask) != a.size:
        raise ValueError("putmask: mask and data must be the same size")
    if np.size(values) > 0:
        a[...] = np.where(
            np.reshape(mask, a.shape), np.resize(np.asarray(values, a.dtype), a.shape), a
        )


def numpy_place(arr, mask, vals):
    if np.size(mask) != arr.size or (np.size(vals) == 0 and np.any(mask)):
        raise ValueError("np.place needs a mask of the array's size, and a value")
    np.put(arr, np.flatnonzero(mask), vals)


def numpy_resize(a, new_shape):
    items, shape = flat(a), shape_of(new_shape)
    if len(items) == 0:
        return np.zeros(shape, items.dtype)
    return items[np.arange(math.prod(shape)) % len(items)].reshape(shape)


def numpy_trim_zeros(filt, trim="fb"):
    if not isinstance(filt, np.ndarray) or filt.ndim != 1:
        refuse("in a kernel, np.trim_zeros takes an array of one axis", "slice each axis")
    if trim not in ("f", "b", "fb", "bf", "F", "B", "FB", "BF"):
        raise ValueError("unexpected characters in `trim`")
    first, end = 0, len(filt)
    if numpy_minor() < 2 and end > 0 and isinstance(filt[0], (str, bytes)):
        return filt[:]
    while trim not in ("b", "B") and first < end and not filt[first]:
        first += 1
    while trim not in ("f", "F") and first < end and not filt[end - 1]:
        end -= 1
    return filt[first:end]


def numpy_isposinf(x, out=None):
    return np.equal(x, math.inf, out)


def numpy_isneginf(x, out=None):
    return np.equal(x, -math.inf, out)


def indices_from(indices, arr, k):
    if arr.ndim != 2:
        raise ValueError("input array must be 2-d")
    return indices(arr.shape[0], k, arr.shape[1])


def numpy_tril_indices_from(arr, k=0):
    return indices_from(np.tril_indices, arr, k)


def numpy_triu_indices_from(arr, k=0):
    return indices_from(np.triu_indices, arr, k)


def numpy_diag_indices_from(arr):
    if arr.ndim < 2 or any(n != len(arr) for n in arr.shape):
        raise ValueError("All dimensions of input must be of equal length")
    return np.diag_indices(len(arr), arr.ndim)


def numpy_geomspace(start, stop, num=50, endpoint=True):
    if start == 0 or stop == 0:
        raise ValueError("Geometric sequence cannot include zero")
    dtype = np.result_type(start, stop, np.float64)
    sign = np.sign(dtype.type(start))
    low, high = dtype.type(start) / sign, dtype.type(stop) / sign
    points = np.logspace(np.log10(low), np.log10(high), num, endpoint)
    points[:1] = low
    if num > 1 and endpoint:
        points[-1] = high
    return points * sign


def numpy_apply_along_axis(func1d, axis, arr, *args):
    arr = np.asarray(arr)
    axis = axis_of(axis, arr.ndim)
    rows = np.moveaxis(arr, axis, -1)
    if math.prod(rows.shape[:-1]) == 0:
        raise ValueError("Cannot apply_along_axis when any iteration dimensions are 0")
    lines = rows.reshape(math.prod(rows.shape[:-1]), rows.shape[-1])
    first = np.asarray(func1d(lines[0], *args))
    results = np.empty((len(lines), *first.shape), first.dtype)
    results[0] = first
    for k in range(1, len(lines)):
        results[k] = func1d(lines[k], *args)
    own = tuple(range(first.ndim))
    results = results.reshape(rows.shape[:-1] + first.shape)
    return np.moveaxis(results, tuple(rows.ndim - 1 + k for k in own), tuple(axis + k for k in own))


numpy_concat = np.concatenate
numpy_permute_dims = np.transpose
numpy_row_stack = np.vstack
ndarray_put = complex_put = numpy_put
ndarray_choose = complex_choose = numpy_choose
complex_method_compress = ndarray_compress
complex_atleast_3d = numpy_atleast_3d
complex_hsplit = numpy_hsplit
complex_vsplit = numpy_vsplit
complex_dsplit = numpy_dsplit
complex_broadcast_arrays = numpy_broadcast_arrays
complex_asarray_chkfinite = numpy_asarray_chkfinite
complex_diagflat = numpy_diagflat
complex_ediff1d = numpy_ediff1d
complex_compress = numpy_compress
complex_extract = numpy_extract
complex_fill_diagonal = numpy_fill_diagonal
complex_putmask = numpy_putmask
complex_place = numpy_place
complex_resize = numpy_resize
complex_trim_zeros = numpy_trim_zeros
complex_apply_along_axis = numpy_apply_along_axis
