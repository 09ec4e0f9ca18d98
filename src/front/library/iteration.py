"""Python's functions over iterables."""

import math

import numpy as np

from .creation import shape_of
from .intrinsics import enumerated, indices, is_generator, larger, refuse, smaller, zipped


def append(items, item):
    return (*items, list(item) if is_generator(item) else item)


def never(_):
    return False


def fold_items(iterable, total, step, done=never):
    if is_generator(iterable):
        return iterable(total, step, done)
    for item in iterable:
        total = step(total, item)
        if done(total):
            break
    return total


def builtins_enumerate(iterable, start=0):
    return enumerated(iterable, start)


def builtins_zip(*iterables, strict=False):
    if strict:
        for other in iterables[1:]:
            if len(other) != len(iterables[0]):
                raise ValueError("zip() arguments differ in length")
    return zipped(*iterables)


def builtins_map(function, items, /):
    if not isinstance(items, (tuple, list)):
        refuse("in a kernel, map() takes a tuple or a list", "write a comprehension")
    return reversed(tuple(function(item) for item in items)[::-1])  # to be an iterator


def numpy_ndindex(*shape):
    extents = shape_of(shape[0] if len(shape) == 1 else shape)
    if math.prod(float(n) for n in extents) > 2.0**62:
        raise ValueError("np.ndindex has too many indices")
    return indices(*extents)


def builtins_sum(iterable, /, start=0):
    return fold_items(iterable, start, lambda total, item: total + item)


def math_prod(iterable, /, *, start=1):
    return fold_items(iterable, start, lambda total, item: total * item)


def builtins_any(iterable, /):
    return fold_items(iterable, False, lambda _, item: bool(item), bool)


def builtins_all(iterable, /):
    return fold_items(iterable, True, lambda _, item: bool(item), lambda holds: not holds)


def extreme(values, better, default):
    if len(values) == 0:
        refuse("min() and max() need an argument", "", "TypeError")
    items = values[0] if len(values) == 1 else values
    if isinstance(items, (np.ndarray, tuple, list)):
        if len(items) > 0:
            return fold_items(items[1:], items[0], better)
    else:
        best = fold_items(items, None, lambda a, b: b if a is None else better(a, b))
        if best is not None:
            return best
    if default is ...:
        raise ValueError("min() or max() of an empty sequence")
    return default


def builtins_min(*values, default=...):
    return smaller(*values) if len(values) == 2 else extreme(values, smaller, default)


def builtins_max(*values, default=...):
    return larger(*values) if len(values) == 2 else extreme(values, larger, default)


def contains(container, item):
    if isinstance(container, np.ndarray):
        return bool(np.any(container == item))
    if isinstance(container, range) and isinstance(item, (int, np.integer)):
        steps, rest = divmod(int(item) - container.start, container.step)
        return rest == 0 and 0 <= steps < len(container)
    found = False
    for other in container:
        found |= bool(other == item)
    return found


def tuples_equal(a, b):
    return len(a) == len(b) and all(a[k] == b[k] for k in range(len(a)))
