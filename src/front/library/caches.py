"""`functools.cache` and `lru_cache`. The entries lie in the order of their last use."""

import numpy as np

from .intrinsics import class_name, is_noted, new_object, note


def key_of(args, named, typed):
    """As in CPython, a lone int or string is not the key of an equal number of another type."""
    values = (*args, *tuple(named.values()))
    kinds = tuple(kind_of(value) for value in values) if typed else ()
    is_lone = len(values) == len(args) == 1 and not typed and type_is_exact(args[0])
    return args[0] if is_lone else (*values, *tuple(named.keys()), *kinds)


def type_is_exact(value):
    return isinstance(value, (int, str)) and not isinstance(value, bool)


def kind_of(value):
    if not isinstance(value, (int, float, complex, np.generic)):
        return class_name(value)
    dtype = np.result_type(value)
    return isinstance(value, np.generic), dtype.kind, dtype.itemsize


def remembered(memo, function, limit, typed, args, named):
    key = key_of(args, named, typed)
    if limit is None:
        if key in memo:
            return memo[key]
    elif key in memo:
        memo[key] = result = memo.pop(key)
        return result
    memo[key] = result = function(*args, **named)
    if limit is not None and len(memo) > max(limit, 0):
        del memo[next(iter(memo))]
    return result


def call_of_callers(memo, function, typed, /, *args, **named):
    return remembered(memo, function, None, typed, args, named)


class Cached:
    def __call__(self, *args, **named):
        return remembered(self.memo, self.function, *self.options(), args, named)

    def options(self):
        return self.limit, is_noted(self, "typed")

    def cache_clear(self):
        self.memo.clear()


def cached(function, limit, typed):
    own = new_object("Cached")
    own.memo, own.function, own.limit = {}, function, limit
    if typed:
        note(own, "typed")
    return own


def functools_cache(user_function, /):
    return cached(user_function, None, False)


def functools_lru_cache(maxsize=128, typed=False):
    if maxsize is None or isinstance(maxsize, int):
        return lambda function: cached(function, maxsize, typed)
    return cached(maxsize, 128, typed)
