"""Choosing elements: by condition, by mask and by index array."""

import math

import numpy as np

from .creation import shape_of, spread
from .intrinsics import (
    _where,
    allocate,
    cast,
    either_order,
    fold,
    is_complex,
    larger,
    lazy_in,
    numpy_minor,
    order_around,
    plain_order,
    position,
    refuse,
    smaller,
    stored,
    stored_as,
    ufunc_order,
)
from .masks import masked_get, masked_set
from .orders import as_one_ufunc, is_surely_c, kept_order, without_axes
from .reductions import deliver
from .shapes import axis_of, flat, on_axis, zip_tuples
from .ufuncs import kind_rank


def numpy_where(condition, x=None, y=None, /):
    return np.nonzero(condition) if x is None and y is None else np.asarray(_where(condition, x, y))


def numpy_clip(a, a_min=None, a_max=None, out=None, *, min=None, max=None):
    low, high = min if a_min is None else a_min, max if a_max is None else a_max
    a = np.asarray(a)
    # A Python int beyond the dtype's range is no limit at all.
    if a.dtype.kind in "iu" and numpy_minor() >= 1:
        info = np.iinfo(a.dtype)
        low = larger(low, info.min) if isinstance(low, int) else low
        high = smaller(high, info.max) if isinstance(high, int) and info.bits < 64 else high
    result = cast(a, a.dtype) if low is None else np.maximum(low, a)
    result = result if high is None else np.minimum(high, result)
    if out is not None and kind_rank(result) > kind_rank(out):
        refuse("`out` cannot hold the result of np.clip", "use astype", "TypeError")
    return deliver(as_one_ufunc(result, a, low, high), out)


def numpy_isclose(a, b, rtol=1e-05, atol=1e-08, equal_nan=False):
    if isinstance(b, np.ndarray):
        b = np.asarray(b, np.result_type(b, 1.0))
    elif not is_complex(b):
        b = b * 1.0
    close = np.logical_and(abs(a - b) <= atol + rtol * abs(b), np.isfinite(b)) | (a == b)
    return close | (np.isnan(a) & np.isnan(b)) if equal_nan else close


def numpy_allclose(a, b, rtol=1e-05, atol=1e-08, equal_nan=False):
    return bool(np.all(np.isclose(a, b, rtol, atol, equal_nan)))


def numpy_array_equal(a1, a2):
    return np.shape(a1) == np.shape(a2) and bool(np.all(np.equal(a1, a2)))


def numpy_nonzero(a):
    """As in NumPy, the results are the columns of one table."""
    a = np.asarray(a)
    return true_places(a, lambda count: columns_in(np.empty((count, a.ndim), np.int64), a.ndim))


def columns_in(table, count):
    return tuple(table[..., k] for k in range(count))


def separate_places(a):
    return true_places(a, lambda count: tuple(np.empty(count, np.int64) for _ in a.shape))


def true_places(a, make_columns):
    if a.ndim == 0:
        refuse("np.nonzero does not take a scalar", "", "ValueError")
    found = stored(a, "a mask is counted before it is used")
    places = make_columns(np.count_nonzero(found))

    def note(end, *at):
        if not found[at]:
            return end
        for column, i in zip_tuples(places, at):
            column[end] = i
        return end + 1

    fold(a.shape, np.int64(0), note)
    return places


def numpy_flatnonzero(a):
    return separate_places(flat(a))[0]


def numpy_argwhere(a):
    return np.stack(separate_places(np.asarray(a))).T


def numpy_triu_indices(n, k=0, m=None):
    return separate_places(~np.tri(n, m, k - 1, bool))


def numpy_tril_indices(n, k=0, m=None):
    return separate_places(np.tri(n, m, k, bool))


def numpy_unravel_index(indices, shape):
    if np.asarray(indices).dtype.kind == "f":
        refuse("np.unravel_index takes integers", "", "TypeError")
    rest, extents = cast(np.asarray(indices), np.int64), shape_of(shape)
    if np.any(rest < 0) or np.any(rest >= math.prod(extents)):
        raise ValueError("an index is out of bounds for the shape")
    subscripts = ()
    for extent in extents[::-1]:
        rest, subscripts = rest // extent, (rest % extent, *subscripts)
    if np.ndim(indices) == 0:
        return subscripts
    order = order_around(ufunc_order(rest.shape, indices), plain_order(1))
    table = allocate((*rest.shape, len(extents)), np.int64, False, order)
    for k in tuple(range(len(extents))):
        table[..., k] = subscripts[k]
    return columns_in(table, len(extents))


def numpy_take(a, indices, axis=None):
    a = flat(a) if axis is None else np.asarray(a)
    indices = np.asarray(indices)
    key = indices.astype(int) if indices.dtype == np.bool else indices
    axis = 0 if axis is None else axis_of(axis, a.ndim)
    # NumPy looks at the indices once for each subscript of the earlier axes.
    is_read = math.prod(a.shape[:axis]) > 0 if axis else True
    view, picks, place = split_key(a, on_axis(axis, key))
    subscripts, shape, locate = addressing(view, picks, place)
    if is_read:
        require_all_in_range(view, picks, subscripts)
    taken = lazy_in(None, shape, lambda *at: view[locate(subscripts, at)], view, *subscripts)
    return taken if shape else taken[()]


def is_basic(part):
    return part is None or part is ... or isinstance(part, slice)


def is_mask(part):
    return isinstance(part, np.ndarray) and part.dtype == np.bool


def has_lone_mask(key):
    """Whether one mask is all that keeps the key from giving a view."""
    parts = key if isinstance(key, tuple) else (key,)
    if len(tuple(part for part in parts if is_mask(part) and part.ndim > 0)) != 1:
        return False
    return sum(not (is_basic(part) or is_one_position(part)) for part in parts) == 1


def is_one_position(part):
    return isinstance(part, (int, np.integer)) and not isinstance(part, bool)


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
    """NumPy lets an axis of a mask be empty. The first test shows later passes that it fits."""
    for own, n in zip_tuples(mask.shape, shape):
        if (own > n) | ((own != n) & (own != 0)):
            raise IndexError(
                f"a boolean index of shape {mask.shape} does not match the axes {shape}"
            )


def split_key(a, key, arrays_for=separate_places):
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
            for subscripts in arrays_for(part) if is_mask(part) else (part,):
                picks, picked = (*picks, (subscripts, axis)), (*picked, len(basic))
                basic, axis = (*basic, slice(None)), axis + 1
        follows_pick = not is_basic(part)
    others = tuple(k for k in range(len(basic)) if k not in picked)
    return np.transpose(a[basic], picked + others), picks, picked[0] if runs == 1 else 0


def require_in_range(subscripts, extent, axis):
    """A bad index raises at once, though its element may never be read."""

    def check(_, *at):
        position(subscripts[at], extent, axis)
        return ()

    fold(subscripts.shape, (), check)


def common_shape(picks):
    shapes = tuple(subscripts.shape for subscripts, _ in picks)
    for one in shapes:
        for other in shapes:
            if any(
                n != m and n != 1 and m != 1 for n, m in zip(one[::-1], other[::-1], strict=False)
            ):
                raise IndexError(f"index arrays of shapes {one} and {other} do not broadcast")
    return np.broadcast_shapes(*shapes)


def addressing(view, picks, place):
    """The index arrays, the shape that they pick, and a map from it into the view."""
    common, rest = common_shape(picks), view.shape[len(picks) :]
    arrays = tuple(spread(subscripts, common) for subscripts, _ in picks)
    extents = tuple((view.shape[k], picks[k][1]) for k in range(len(picks)))
    end = place + len(common)

    def locate(indices, at):
        found = tuple(position(i[at[place:end]], *e) for i, e in zip_tuples(indices, extents))
        return found + at[:place] + at[end:]

    return arrays, rest[:place] + common + rest[place:], locate


def require_all_in_range(view, picks, indices):
    for k in tuple(range(len(picks))):
        require_in_range(indices[k], view.shape[k], picks[k][1])


def picked_order(rest, outer, place):
    """NumPy puts the axes of the index arrays outermost, wherever they go in the shape."""
    if rest.ndim == 0:
        return outer
    outer = either_order(lambda: rest.size != 1, plain_order(outer.ndim), outer)
    axes = tuple(range(outer.ndim))
    order = np.moveaxis(order_around(outer, kept_order(rest)), axes, tuple(place + k for k in axes))
    # Until that can be seen, rows are picked in C order, which reads along them.
    is_by_rows = place > 0 and is_surely_c(rest)
    return either_order(lambda: False, plain_order(order.ndim), order) if is_by_rows else order


def advanced_get(a, key):
    if has_lone_mask(key):
        return masked_get(a, key)
    view, picks, place = split_key(a, key)
    indices, shape, locate = addressing(view, picks, place)
    require_all_in_range(view, picks, indices)
    outer = ufunc_order(indices[0].shape, *(subscripts for subscripts, _ in picks))
    order = picked_order(without_axes(view, tuple(range(len(picks)))), outer, place)
    return lazy_in(order, shape, lambda *at: view[locate(indices, at)], view, *indices)


def scatter(a, key, value, combine):
    view, picks, place = split_key(a, key)
    indices, shape, locate = addressing(view, picks, place)
    reason = "it is read while an index array is written through"
    indices = tuple(stored(subscripts, reason) for subscripts in indices)
    value = np.asarray(value)
    extra = value.ndim - len(shape)
    if extra > 0:
        value = np.squeeze(value, tuple(range(extra)))
    values = value[()] if value.ndim == 0 else np.broadcast_to(stored(value.copy(), reason), shape)
    require_all_in_range(view, picks, indices)

    def write(_, *at):
        where = locate(indices, at)
        combined = combine(view[where], values[at] if value.ndim else values)
        view[where] = combined if is_complex(a) else cast(combined, a.dtype)
        return ()

    fold(shape, (), write)


def set_parts(parts, key, values):
    """Assigns to a real array, or to both parts of a complex one. The values have their dtype."""
    if has_lone_mask(key):
        return masked_set(parts, key, values)
    for part, value in zip_tuples(parts, values):
        scatter(part, key, value, lambda _, new: new)


def advanced_set(a, key, value):
    if isinstance(value, (np.ndarray, tuple, list)):
        return set_parts((a,), key, (np.asarray(value, a.dtype),))
    element = stored_as(value, a.dtype)
    if not is_mask(key) or key.ndim != a.ndim:
        return set_parts((a,), key, (element,))
    require_match(key, a.shape)
    if key.size > 0:
        a[...] = _where(key, element, a)


ndarray_clip = numpy_clip
ndarray_nonzero = numpy_nonzero
ndarray_take = numpy_take
