"""NumPy's functions whose types or arguments differ where a function has static types."""

import numpy as np

from .decompositions import general_eigen
from .intrinsics import case_by_case, is_complex, is_constant
from .static_arrays import with_parts_of
from .static_builtins import as_declared


def by_axis(function, axis, rank, first=0):
    """The function of an axis that may be known only at run time."""
    if axis is None or isinstance(axis, tuple) or is_constant(axis):
        return function(axis)
    if first == 0 and not -rank <= axis < rank:
        raise ValueError("axis is out of bounds")
    if first == rank - 1 or axis % rank == first:
        return function(first)
    return by_axis(function, axis, rank, first + 1)


def static_numpy_sum(a, axis=None, dtype=None):
    if is_complex(dtype) or (dtype is not None and is_complex(a)):
        return static_numpy_sum(a.astype(dtype), axis)
    if dtype is None:
        return by_axis(lambda k: np.sum(a, k), axis, np.ndim(a))
    return by_axis(lambda k: np.sum(a, k, dtype), axis, np.ndim(a))


def static_numpy_cumsum(a, axis=None, dtype=None):
    if is_complex(dtype) or (dtype is not None and is_complex(a)):
        return static_numpy_cumsum(a.astype(dtype), axis)
    if dtype is None:
        return by_axis(lambda k: np.cumsum(a, k), axis, np.ndim(a))
    return by_axis(lambda k: np.cumsum(a, k, dtype), axis, np.ndim(a))


def static_numpy_argmin(a, axis=None):
    return by_axis(lambda k: np.argmin(a, k), axis, np.ndim(a))


def static_numpy_argmax(a, axis=None):
    return by_axis(lambda k: np.argmax(a, k), axis, np.ndim(a))


def static_numpy_count_nonzero(a, axis=None):
    return by_axis(lambda k: np.count_nonzero(a, k), axis, np.ndim(a))


def static_numpy_take(a, indices, axis=None):
    return by_axis(lambda k: np.take(a, indices, k), axis, np.ndim(a))


def static_numpy_take_along_axis(arr, indices, axis):
    return by_axis(lambda k: np.take_along_axis(arr, indices, k), axis, arr.ndim)


def static_numpy_expand_dims(a, axis):
    return by_axis(lambda k: np.expand_dims(a, k), axis, np.ndim(a) + 1)


def static_numpy_append(arr, values, axis=None):
    return by_axis(lambda k: np.append(arr, values, k), axis, np.ndim(arr))


def static_numpy_concatenate(arrays, axis=0):
    if is_constant(axis):
        return np.concatenate(arrays, axis)
    return by_axis(lambda k: np.concatenate(arrays, k), axis, np.ndim(arrays[0]))


def static_numpy_stack(arrays, axis=0):
    if is_constant(axis):
        return np.stack(arrays, axis)
    return by_axis(lambda k: np.stack(arrays, k), axis, np.ndim(arrays[0]) + 1)


def static_numpy_arange(start, stop=None, step=None, dtype=None):
    return np.arange(start, stop, 1 if step is None else step, dtype)


def one_or_all(function, arrays):
    return function(arrays[0]) if len(arrays) == 1 else tuple(function(a) for a in arrays)


def static_numpy_atleast_1d(*arrays):
    return one_or_all(np.atleast_1d, arrays)


def static_numpy_atleast_2d(*arrays):
    return one_or_all(np.atleast_2d, arrays)


def static_numpy_atleast_3d(*arrays):
    return one_or_all(np.atleast_3d, arrays)


def static_numpy_isscalar(element):
    return np.isscalar(element.real if is_complex(element) else element)


def static_numpy_tri(N, M=None, k=0):
    return np.tri(max(N, 0), max(N if M is None else M, 0), k)


def static_numpy_where(condition, *choices):
    return np.where(condition != 0 if is_complex(condition) else condition, *choices)


def static_numpy_round(a, decimals=0, out=None):
    if out is None:
        return np.round(a, decimals)
    out[...] = np.round(a, decimals)
    return out


def static_ndarray_item(a):
    return a.reshape(1)[0] if isinstance(a, np.ndarray) else a


def in_double(a):
    a = np.asarray(a)
    return a if is_complex(a) or a.dtype == np.float64 else a.astype(np.float64)


def static_numpy_var(a, *rest, **named):
    return np.var(in_double(a), *rest, **named)


def static_numpy_std(a, *rest, **named):
    return np.std(in_double(a), *rest, **named)


def static_numpy_median(a):
    return np.float64(np.median(a))


def static_numpy_nanmedian(a):
    return np.float64(np.nanmedian(a))


def static_numpy_nanmean(a):
    return np.nanmean(in_double(a))


def static_numpy_nanvar(a, **named):
    return np.nanvar(in_double(a), **named)


def static_numpy_nanstd(a, **named):
    return np.nanstd(in_double(a), **named)


def static_numpy_quantile(a, q):
    return np.quantile(in_double(a), in_double(q))


def static_numpy_percentile(a, q):
    return np.percentile(in_double(a), in_double(q))


def static_numpy_nanquantile(a, q):
    return np.nanquantile(in_double(a), in_double(q))


def static_numpy_nanpercentile(a, q):
    return np.nanpercentile(in_double(a), in_double(q))


def static_numpy_clip(a, a_min=None, a_max=None, out=None):
    clipped = np.clip(a, a_min, a_max)
    if out is None:
        return clipped.astype(a.dtype) if isinstance(a, np.ndarray) else clipped
    out[...] = clipped
    return out


def static_numpy_nan_to_num(x, copy=True, nan=0.0, posinf=None, neginf=None):
    finite = np.nan_to_num(x, nan=nan, posinf=posinf, neginf=neginf)
    if copy or not isinstance(x, np.ndarray):
        return finite
    x[...] = finite
    return x


def static_numpy_lib_stride_tricks_sliding_window_view(x, window_shape, axis=None):
    return np.lib.stride_tricks.sliding_window_view(x, window_shape, axis, writeable=True)


def static_numpy_split(ary, indices_or_sections, axis=0):
    return np.split(np.asarray(ary), indices_or_sections, axis)


def static_numpy_linspace(start, stop, num=50):
    if is_complex(start) or is_complex(stop):
        real, imag = (
            np.linspace(start.real, stop.real, num),
            np.linspace(start.imag, stop.imag, num),
        )
        return real + 1j * imag
    return np.linspace(np.float64(start), np.float64(stop), num)


def static_numpy_linalg_lstsq(a, b, rcond=-1.0):
    return np.linalg.lstsq(a, b, rcond)


def in_domain_of(given, values):
    """The dtype of a result cannot hang on the values of its operand."""
    if is_complex(given):
        return values
    if is_complex(values):
        raise ValueError("the argument must not cause a domain change; make it complex")
    return values


def static_numpy_linalg_eigvals(a):
    return case_by_case(in_domain_of, a, general_eigen(a, "eigvals")[0])


def static_numpy_linalg_eig(a):
    values, vectors = general_eigen(a, "eig")
    return case_by_case(in_domain_of, a, values), case_by_case(in_domain_of, a, vectors)


def static_numpy_roots(p):
    roots = case_by_case(in_domain_of, p, np.roots(p))
    return roots.astype(p.dtype) if is_complex(p) else roots


def static_numpy_ptp(a):
    a = np.asarray(a)
    return np.int64(a.max()) - np.int64(a.min()) if a.dtype.kind == "i" else np.ptp(in_double(a))


def static_numpy_average(a, axis=None, weights=None):
    if axis is not None or weights is None:
        return np.average(a, axis, weights)
    if np.shape(weights) != np.shape(a):
        raise TypeError("the weights do not match the shape of the array")
    if np.sum(weights) == 0:
        raise ZeroDivisionError("Weights sum to zero, can't be normalized.")
    return np.sum(np.multiply(a, weights)) / np.sum(weights)


def static_numpy_trapezoid(y, x=None, dx=1.0):
    return np.trapezoid(in_double(y), None if x is None else in_double(x), dx)


def static_numpy_sinc(x):
    return np.sinc(x).astype(x.dtype) if isinstance(x, np.ndarray) else np.sinc(x)


def static_numpy_histogram(a, bins=10, range=None):
    return np.histogram(in_double(a), bins, range)


def static_numpy_unwrap(p, discont=None, axis=-1, period=2 * np.pi):
    unwrapped = np.unwrap(in_double(p), discont, axis, period=np.float64(period))
    dtype = np.result_type(np.asarray(p), period)
    return unwrapped if dtype.kind == "f" else np.rint(unwrapped).astype(dtype)


def static_numpy_select(condlist, choicelist, default=0):
    dtype = choicelist[0].dtype
    gives_way = dtype.kind == "f" and np.result_type(default).kind != "f"
    return np.select(condlist, choicelist, dtype.type(default) if gives_way else default)


def static_numpy_divmod(x1, x2, /, *outs):
    reals = tuple(x for x in (x1, x2) if np.result_type(x).kind == "f")
    if len(reals) != 1:
        return np.divmod(x1, x2, *outs)
    return np.divmod(with_parts_of(x1, reals[0].dtype), with_parts_of(x2, reals[0].dtype), *outs)


def static_ndarray_fill(a, value):
    a[...] = as_declared(value, a.dtype)


static_ndarray_var = static_numpy_var
static_ndarray_std = static_numpy_std
static_ndarray_clip = static_numpy_clip
static_ndarray_sum = static_numpy_sum
static_ndarray_cumsum = static_numpy_cumsum
static_ndarray_argmin = static_numpy_argmin
static_ndarray_argmax = static_numpy_argmax
static_ndarray_take = static_numpy_take
static_numpy_around = static_numpy_round
