"""Python's functions over iterables."""

import math

import numpy as np

from .creation import shape_of
from .intrinsics import (
    case_by_case,
    class_name,
    count_of,
    enumerated,
    has_python_items,
    index,
    indices,
    is_constant,
    is_fast,
    is_frozen,
    is_generator,
    is_stepped,
    item_at,
    larger,
    mapped,
    multiplied,
    position,
    refuse,
    serves_static_types,
    smaller,
    zipped,
)
from .iterators import enumerating, mapping, zipping
from .long_tuples import product_of_any_number
from .spreads import zipping_any_number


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
    return enumerating(iterable, start) if is_stepped(iterable) else enumerated(iterable, start)


def builtins_zip(*iterables, strict=False):
    if class_name(iterables) == "LongTuple":
        return zipping_any_number(iterables, strict)
    if True in tuple(is_stepped(iterable) for iterable in iterables):
        return zipping(tuple(iter(iterable) for iterable in iterables), strict)
    if strict:
        for other in iterables[1:]:
            if len(other) != len(iterables[0]):
                raise ValueError("zip() arguments differ in length")
    return zipped(*iterables)


def builtins_map(function, items, /, *others):
    if others:
        return map(lambda arguments: function(*arguments), zip(items, *others, strict=False))
    return mapping(items, function) if is_stepped(items) else mapped(items, function)


def read_whole(iterable):
    if isinstance(iterable, np.ndarray):
        return iterable.copy() if iterable.ndim == 1 else iterable
    return iterable if isinstance(iterable, (tuple, range, str)) else list(iterable)


def itertools_product(*iterables, repeat=1):
    if class_name(iterables) == "LongTuple" or not is_constant(repeat) or repeat < 0:
        return product_of_any_number(iterables, repeat)
    # Python reads each iterable before the loop starts.
    parts = tuple(read_whole(iterable) for iterable in iterables)
    if math.prod(float(len(part)) for part in parts * repeat) > 2.0**62:
        raise ValueError("itertools.product has too many items")
    return multiplied(*parts * repeat)


def counting(number, step):
    while True:
        yield number
        number += step


def itertools_count(start=0, step=1):
    is_whole = isinstance(start, (int, np.integer)) and isinstance(step, int)
    if not (is_whole and is_constant(step)) or step == 0:
        return counting(start, step)
    return mapped(range(2**62), lambda k: start + k * index(step))


def numpy_ndenumerate(arr):
    a = np.asarray(arr)
    return mapped(indices(*a.shape), lambda at: (at, a[at]))


def property_flat(a):
    return mapped(indices(*a.shape), lambda at: a[at])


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
    if class_name(values) == "LongTuple":
        if len(values) < 2:
            raise TypeError("in a kernel, `*` gives min() and max() at least two arguments")
        return extreme((values,), better, default)
    if len(values) == 0:
        refuse("min() and max() need an argument", "", "TypeError")
    items = values[0] if len(values) == 1 else values
    if isinstance(items, (np.ndarray, tuple)) or is_frozen(items):
        if len(items) > 0:
            return fold_items(items[1:], items[0], better)
    elif class_name(items) and not is_stepped(items):
        if count_of(items) > 0:
            rest = mapped(range(1, count_of(items)), lambda k: item_at(items, k))
            return fold_items(rest, item_at(items, 0), better)
    else:
        best = fold_items(items, None, lambda a, b: b if a is None else better(a, b))
        if best is not None:
            return best
    if default is ...:
        raise ValueError("min() or max() of an empty sequence")
    return default


def is_pair(values):
    return class_name(values) == "Tuple" and len(values) == 2


def builtins_min(*values, default=..., key=None):
    if key is not None:
        return extreme(values, lambda a, b: b if key(b) < key(a) else a, default)
    return smaller(*values) if is_pair(values) else extreme(values, smaller, default)


def builtins_max(*values, default=..., key=None):
    if key is not None:
        return extreme(values, lambda a, b: b if key(b) > key(a) else a, default)
    return larger(*values) if is_pair(values) else extreme(values, larger, default)


def is_inexact(x):
    return isinstance(x, (float, np.floating, complex, np.complex64))


def check_not_both_nan(a, b):
    """Python's containers take an object for equal to itself, and numbers here have no identity."""

    def check(x, y):
        if is_inexact(x) and is_inexact(y) and bool(x != x) & bool(y != y):
            raise ValueError(
                "a kernel cannot tell whether two NaNs are one object, on which Python's answer "
                "depends here; test for NaN first"
            )

    if not (serves_static_types() or is_fast()):
        case_by_case(check, a, b)


def check_sought(items, wanted):
    """Ahead of a search, which then keeps its vectors."""
    if case_by_case(lambda x: is_inexact(x) and bool(x != x), wanted):
        for item in items:
            check_not_both_nan(item, wanted)


def are_equal_items(a, b):
    check_not_both_nan(a, b)
    return bool(a == b)


def contains(container, item):
    if isinstance(container, np.ndarray):
        if has_python_items(container) and isinstance(item, np.ndarray):
            refuse("in a kernel, `in` finds one number in bytes", "compare slices in a loop")
        return bool(np.any(container == item))
    if isinstance(container, range) and isinstance(item, (int, np.integer)):
        steps, rest = divmod(int(item) - container.start, container.step)
        return rest == 0 and 0 <= steps < len(container)
    if is_stepped(container):
        return any(are_equal_items(other, item) for other in container)
    check_sought(container, item)
    found = False
    for other in container:
        found |= bool(other == item)
    return found


def tuples_equal(a, b):
    if len(a) != len(b) or len(a) > 16:
        return len(a) == len(b) and all(are_equal_items(a[k], b[k]) for k in range(len(a)))
    return len(a) == 0 or (are_equal_items(a[0], b[0]) and tuples_equal(a[1:], b[1:]))


def tuple_precedes(a, b, or_equal):
    for x, y in zip(a, b, strict=False):
        if x != y:
            check_not_both_nan(x, y)
            return x < y
    return len(a) <= len(b) if or_equal else len(a) < len(b)


def functools_reduce(function, iterable, /, *initial):
    total = fold_items(iterable, initial, lambda a, b: (function(a[0], b) if a else b,))
    if not total:
        raise TypeError("reduce() of empty iterable with no initial value")
    return total[0]


def bisection(items, low, high, is_before):
    low, high = index(low), len(items) if high is None or high == -1 else index(high)
    if low < 0:
        raise ValueError("lo must be non-negative")
    while low < high:
        middle = (low + high) >> 1
        if is_before(items[position(middle, len(items), 0)]):
            low = middle + 1
        else:
            high = middle
    return low


def bisect_bisect_left(a, x, lo=0, hi=None):
    return bisection(a, lo, hi, lambda item: item < x)


def bisect_bisect_right(a, x, lo=0, hi=None):
    return bisection(a, lo, hi, lambda item: not x < item)


def bisect_insort_left(a, x, lo=0, hi=None):
    a.insert(bisect_bisect_left(a, x, lo, hi), x)


def bisect_insort_right(a, x, lo=0, hi=None):
    a.insert(bisect_bisect_right(a, x, lo, hi), x)


bisect_bisect = bisect_bisect_right
bisect_insort = bisect_insort_right
