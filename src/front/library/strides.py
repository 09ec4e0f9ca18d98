"""What follows the strides of an array: `as_strided` and `nditer`."""

import math

import numpy as np

from .creation import shape_of
from .intrinsics import derivative_order, index, new_object, refuse, strided
from .shapes import broadcast_subscripts


def reach(shape, strides):
    """The lowest and the highest offset of an element."""
    spans = tuple(float(shape[k] - 1) * float(strides[k]) for k in range(len(shape)))
    return sum(min(span, 0.0) for span in spans), sum(max(span, 0.0) for span in spans)


def numpy_lib_stride_tricks_as_strided(x, shape=None, strides=None, subok=False, writeable=True):
    x = np.asarray(x)
    extents = x.shape if shape is None else shape_of(shape)
    if strides is not None:
        steps = tuple(index(step) for step in strides)
    elif x.flags.c_contiguous:
        steps = tuple(x.itemsize * math.prod(extents[k + 1 :]) for k in range(len(extents)))
    else:
        steps = x.strides
    if len(steps) != len(extents):
        raise ValueError("mismatch in length of strides and shape")
    (low, high), (lowest, highest) = reach(extents, steps), reach(x.shape, x.strides)
    if 0 not in extents and (x.size == 0 or low < lowest or high > highest):
        raise ValueError("in a kernel, as_strided cannot reach beyond the array that it is given")
    if writeable and derivative_order() > 0:  # it may overlap itself
        return strided(x, extents, steps, "a view from as_strided under a derivative")
    return strided(x, extents, steps) if writeable else strided(x, extents, steps, "this view")


def belongs_inside(strides, axis, other):
    """1 or 0 as the operands' strides say, and -1 if none of them moves along both."""
    verdict = -1
    for own in strides:
        if own[axis] != 0 and own[other] != 0:
            verdict = 0 if abs(own[other]) <= abs(own[axis]) or verdict == 0 else 1
    return verdict


def axes_by_memory(strides):
    """From the innermost out."""
    axes = np.arange(strides.shape[1])[::-1].copy()
    for end in range(1, len(axes)):
        axis, place = axes[end], end
        for other in range(end - 1, -1, -1):
            verdict = belongs_inside(strides, axis, axes[other])
            if verdict == 0:
                break
            place = other if verdict == 1 else place
        axes[place + 1 : end + 1] = axes[place:end].copy()
        axes[place] = axis
    return axes


def walk_of(arrays, shape, order):
    """For each axis: the steps that one move along it takes, and whether it runs backward."""
    strides = np.zeros((len(arrays), len(shape)), np.int64)
    for k in tuple(range(len(arrays))):
        for axis in tuple(range(-arrays[k].ndim, 0)):
            strides[k, len(shape) + axis] = arrays[k].strides[axis] * (arrays[k].shape[axis] != 1)
    rising = np.arange(len(shape))
    axes = axes_by_memory(strides) if order == "K" else rising if order == "F" else rising[::-1]
    periods, period = np.ones(len(shape), np.int64), 1
    for axis in axes if shape else ():
        periods[axis], period = period, period * max(shape[int(axis)], 1)
    is_backward = np.all(strides <= 0, 0) & np.any(strides < 0, 0) & (order == "K")
    return tuple((int(periods[k]), bool(is_backward[k])) for k in range(len(shape)))


def subscripts_at(own, place):
    def along(extent, period, is_backward):
        step = place // period % max(extent, 1)
        return extent - 1 - step if is_backward else step

    return tuple(along(own.shape[k], *own.walk[k]) for k in range(len(own.shape)))


def views_at(own, place):
    at = subscripts_at(own, place)
    views = tuple(a[(*broadcast_subscripts(at, a.shape, own.shape), ...)] for a in own.arrays)
    return views if len(views) > 1 else views[0]


class NdIterator:
    """`place` is that of the item that it gave last."""

    @property
    def itersize(self):
        return math.prod(self.shape)

    @property
    def finished(self):
        return self.place >= self.itersize

    @property
    def multi_index(self):
        if self.finished:
            raise ValueError("Iterator is past the end")
        return subscripts_at(self, self.place)

    def __getitem__(self, operand):
        if self.finished:
            raise ValueError("Iterator is past the end")
        views = views_at(self, self.place)
        return (views if isinstance(views, tuple) else (views,))[operand]

    def iternext(self):
        self.place = min(self.place + 1, self.itersize)
        return not self.finished

    def __iter__(self):
        while self.iternext() if self.has_started else not self.finished:
            self.has_started = True
            yield views_at(self, self.place)


def is_written(op_flags, operand):
    own = op_flags if not op_flags or isinstance(op_flags[0], str) else op_flags[operand]
    if own and False in tuple(flag in ("readonly", "readwrite", "writeonly") for flag in own):
        refuse("in a kernel, `op_flags` says only what is read and written", "")
    return bool(own) and "readonly" not in own


def numpy_nditer(op, flags=None, op_flags=None, *, order="K"):
    has_others = flags and False in tuple(flag in ("multi_index", "zerosize_ok") for flag in flags)
    if has_others or order not in ("K", "C", "F"):
        refuse(
            "in a kernel, nditer takes `multi_index`, `zerosize_ok` and the orders K, C and F", ""
        )
    given = tuple(np.asarray(x) for x in (op if isinstance(op, (tuple, list)) else (op,)))
    shape = np.broadcast_shapes(*tuple(a.shape for a in given))
    if 0 in shape and not (flags and "zerosize_ok" in flags):
        raise ValueError("Iteration of zero-sized operands is not enabled")

    def operand(k):
        if not is_written(op_flags, k):
            return np.broadcast_to(given[k], given[k].shape)
        if given[k].size != math.prod(shape):
            raise ValueError("an operand that is written cannot be broadcast")
        return given[k]

    own = new_object("NdIterator")
    own.arrays, own.shape = tuple(operand(k) for k in range(len(given))), shape
    own.walk, own.place, own.has_started = walk_of(given, shape, order), 0, False
    return own


complex_nditer = numpy_nditer
