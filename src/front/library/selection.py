"""Choosing elements: by condition, by mask and by index array."""

import math

import numpy as np

from .creation import shape_of, spread
from .intrinsics import (
    _where,
    cast,
    fold,
    larger,
    lazy,
    permute,
    position,
    refuse,
    smaller,
    stored,
    stored_as,
)
from .reductions import deliver
from .shapes import axis_of, flat, on_axis, zip_tuples


def numpy_where(condition, x=None, y=None, /):
    return np.nonzero(condition) if x is None and y is None else _where(condition, x, y)


def numpy_clip(a, a_min=None, a_max=None, out=None, *, min=None, max=None):
    low, high = min if a_min is None else a_min, max if a_max is None else a_max
    a = np.asarray(a)
    # A Python int beyond the dtype's range is no limit at all.
    if a.dtype.kind in "iu":
        info = np.iinfo(a.dtype)
        low = larger(low, info.min) if isinstance(low, int) else low
        high = smaller(high, info.max) if isinstance(high, int) and info.bits < 64 else high
    result = a.copy() if low is None else np.maximum(low, a)
    return deliver(result if high is None else np.minimum(high, result), out)


def numpy_isclose(a, b, rtol=1e-05, atol=1e-08, equal_nan=False):
    b = b * 1.0
    close = np.logical_and(abs(a - b) <= atol + rtol * abs(b), np.isfinite(b)) | (a == b)
    return close | (np.isnan(a) & np.isnan(b)) if equal_nan else close


def numpy_allclose(a, b, rtol=1e-05, atol=1e-08, equal_nan=False):
    return bool(np.all(np.isclose(a, b, rtol, atol, equal_nan)))


def numpy_array_equal(a1, a2):
    return np.shape(a1) == np.shape(a2) and bool(np.all(np.equal(a1, a2)))


def numpy_nonzero(a):
    a = np.asarray(a)
    if a.ndim == 0:
        refuse("np.nonzero does not take a scalar", "", "ValueError")
    found = stored(a, "a mask is counted before it is used")
    count = np.count_nonzero(found)
    places = tuple(np.empty(count, np.int64) for _ in a.shape)

    def note(end, *at):
        if not found[at]:
            return end
        for column, i in zip_tuples(places, at):
            column[end] = i
        return end + 1

    fold(a.shape, np.int64(0), note)
    return places


def numpy_flatnonzero(a):
    return np.nonzero(flat(a))[0]


def numpy_argwhere(a):
    return np.stack(np.nonzero(a), -1)


def numpy_triu_indices(n, k=0, m=None):
    return np.nonzero(~np.tri(n, m, k - 1, bool))


def numpy_tril_indices(n, k=0, m=None):
    return np.nonzero(np.tri(n, m, k, bool))


def numpy_unravel_index(indices, shape):
    if np.asarray(indices).dtype.kind == "f":
        refuse("np.unravel_index takes integers", "", "TypeError")
    rest, subscripts = cast(np.asarray(indices), np.int64), ()
    if np.any(rest < 0) or np.any(rest >= math.prod(shape_of(shape))):
        raise ValueError("an index is out of bounds for the shape")
    for extent in shape_of(shape)[::-1]:
        rest, subscripts = rest // extent, (rest % extent, *subscripts)
    return subscripts


def numpy_take(a, indices, axis=None):
    a = flat(a) if axis is None else np.asarray(a)
    indices = np.asarray(indices)
    key = indices.astype(int) if indices.dtype == np.bool else indices
    axis = 0 if axis is None else axis_of(axis, a.ndim)
    if key.ndim == 0:
        return a[on_axis(axis, position(key, a.shape[axis], axis))].copy()
    return a[on_axis(axis, key)]


def is_basic(part):
    return part is None or part is ... or isinstance(part, slice)


def is_mask(part):
    return isinstance(part, np.ndarray) and part.dtype == np.bool


def index_array(part):
    return np.asarray(part, int if isinstance(part, (tuple, list)) and not part else None)


def index_parts(a, key):
    """The subscripts with lists as arrays, and with `...` and the missing ones spelled out."""
    given = key if isinstance(key, tuple) else (key,)
    parts = tuple(part if is_basic(part) else index_array(part) for part in given)
    used = sum(0 if p is None or p is ... else p.ndim if is_mask(p) else 1 for p in parts)
    dots = tuple(k for k in range(len(parts)) if parts[k] is ...)
    if used > a.ndim or len(dots) > 1:
        refuse("too many indices for the array", "", "IndexError")
    cut = dots[0] if dots else len(parts)
    return (*parts[:cut], ..., *(slice(None),) * (a.ndim - used), *parts[cut + 1 :])


def require_match(mask, shape):
    if any(own != n and own != 0 for own, n in zip_tuples(mask.shape, shape)):
        raise IndexError(f"a boolean index of shape {mask.shape} does not match the axes {shape}")


def split_key(a, key):
    """Takes the basic part of an index, and moves the axes that the index arrays address first.

    Gives that view, each index array with its axis in `a`, and where their axes go in the result.
    """
    basic, picks, picked, runs, axis, follows_pick = (), (), (), 0, 0, False
    for part in index_parts(a, key):
        if is_basic(part):
            basic += () if part is ... else (part,)
            axis += isinstance(part, slice)
        else:
            if part.dtype.kind == "f" or (is_mask(part) and part.ndim == 0):
                refuse("an index array must hold integers, or be a mask", "", "IndexError")
            if is_mask(part):
                require_match(part, a.shape[axis : axis + part.ndim])
            runs += not follows_pick
            for subscripts in np.nonzero(part) if is_mask(part) else (part,):
                picks, picked = (*picks, (subscripts, axis)), (*picked, len(basic))
                basic, axis = (*basic, slice(None)), axis + 1
        follows_pick = not is_basic(part)
    others = tuple(k for k in range(len(basic)) if k not in picked)
    return permute(a[basic], picked + others), picks, picked[0] if runs == 1 else 0


def require_in_range(subscripts, extent, axis):
    """A bad index raises at once, though its element may never be read."""

    def check(_, *at):
        position(subscripts[at], extent, axis)
        return ()

    fold(subscripts.shape, (), check)


def addressing(a, key):
    """The view, the index arrays, the shape that they pick, and a map from it into the view."""
    view, picks, place = split_key(a, key)
    shapes = tuple(subscripts.shape for subscripts, _ in picks)
    for one in shapes:
        for other in shapes:
            if any(
                n != m and n != 1 and m != 1 for n, m in zip(one[::-1], other[::-1], strict=False)
            ):
                raise IndexError(f"index arrays of shapes {one} and {other} do not broadcast")
    common, rest = np.broadcast_shapes(*shapes), view.shape[len(picks) :]
    arrays = tuple(spread(subscripts, common) for subscripts, _ in picks)
    extents = tuple((view.shape[k], picks[k][1]) for k in range(len(picks)))
    end = place + len(common)

    def locate(indices, at):
        found = tuple(position(i[at[place:end]], *e) for i, e in zip_tuples(indices, extents))
        return found + at[:place] + at[end:]

    for subscripts, extent in zip_tuples(arrays, extents):
        require_in_range(subscripts, *extent)
    return view, arrays, rest[:place] + common + rest[place:], locate


def advanced_get(a, key):
    view, indices, shape, locate = addressing(a, key)
    return lazy(shape, lambda *at: view[locate(indices, at)], view, *indices)


def scatter(a, key, value, combine):
    view, indices, shape, locate = addressing(a, key)
    reason = "it is read while an index array is written through"
    indices = tuple(stored(subscripts, reason) for subscripts in indices)
    value = np.asarray(value)
    extra = value.ndim - len(shape)
    if extra > 0:
        value = np.squeeze(value, tuple(range(extra)))
    values = value[()] if value.ndim == 0 else np.broadcast_to(stored(value.copy(), reason), shape)

    def write(_, *at):
        where = locate(indices, at)
        view[where] = cast(combine(view[where], values[at] if value.ndim else values), a.dtype)
        return ()

    fold(shape, (), write)


def advanced_set(a, key, value):
    if isinstance(value, (np.ndarray, tuple, list)):
        return scatter(a, key, np.asarray(value, a.dtype), lambda _, new: new)
    element = stored_as(value, a.dtype)
    if not is_mask(key) or key.ndim != a.ndim:
        return scatter(a, key, element, lambda _, new: new)
    require_match(key, a.shape)
    if key.size > 0:
        a[...] = _where(key, element, a)


ndarray_clip = numpy_clip
ndarray_nonzero = numpy_nonzero
ndarray_take = numpy_take
