"""Indexing by one mask, which needs no index arrays. See values/selections.cpp."""

import numpy as np

from .intrinsics import assign_selected, plain_order, position, refuse, selected
from .orders import relaid, without_axes
from .selection import is_mask, picked_order, split_key


def masked_view(a, key):
    """The view whose first axes the mask covers, the mask, and its place in the result."""
    view, picks, place = split_key(a, key, lambda mask: (mask,) * mask.ndim)
    subscripts = tuple(
        slice(None) if is_mask(part) else position(part, a.shape[axis], axis)
        for part, axis in picks
    )
    return view[subscripts], tuple(part for part, _ in picks if is_mask(part))[0], place


def masked_get(a, key):
    view, mask, place = masked_view(a, key)
    result = selected(view, mask, place)
    if result.ndim == 1:
        return result
    rest = without_axes(view, tuple(range(mask.ndim)))
    return relaid(result, picked_order(rest, plain_order(1), place))


def masked_set(parts, key, values):
    views = tuple(masked_view(part, key) for part in parts)
    _, mask, place = views[0]
    is_alone = not isinstance(key, tuple) or len(key) == 1
    if is_alone and mask.ndim == parts[0].ndim and np.ndim(values[0]) > 1:
        refuse("a mask over every axis takes values with at most one axis", "", "TypeError")
    assign_selected(tuple(view for view, _, _ in views), mask, place, *values)
