"""Python's functions where a function has static types: `static_builtins_int` stands in for `int`.

These follow NumPy's rules themselves, as the rest of the library does.
"""

import numpy as np

from .intrinsics import as_pythons, ask, is_complex, pair, refuse, sized, static_cast, with_one_type


def as_declared(value, kind):
    """`kind` is a dtype, a tuple of kinds, or None for a value that needs no cast."""
    if kind is None or value is None:
        return value
    if isinstance(kind, tuple):
        if not isinstance(value, tuple) or len(value) != len(kind):
            refuse("this is not the tuple that was declared", "", "TypeError")
        return tuple(as_declared(value[k], kind[k]) for k in range(len(kind)))
    number = value[()] if isinstance(value, np.ndarray) and value.ndim == 0 else value
    if not is_complex(kind):
        return static_cast(number != 0 if is_complex(number) and kind == np.bool else number, kind)
    part = np.float32 if kind == np.complex64 else np.float64
    return pair(static_cast(number.real, part), static_cast(number.imag, part))


def is_integer(x):
    return isinstance(sized(x), np.integer)


def is_number(x):
    return isinstance(sized(x), (np.integer, np.floating, np.bool))


def static_builtins_int(x=0, /, *base):
    if not is_number(x):
        return int(x, *base)
    return x if is_integer(x) else static_cast(x, np.int64)


def static_builtins_float(x=0.0, /):
    return x if isinstance(x, np.float32) else float(x)


def static_builtins_complex(real=0.0, imag=None):
    if imag is None and isinstance(real, np.float32):
        return pair(real, np.float32(0))
    if isinstance(real, np.float32) and isinstance(imag, np.float32):
        return pair(real, imag)
    return complex(real, imag)


def static_builtins_round(number, ndigits=None):
    if ndigits is None:
        return static_cast(np.rint(np.float64(number)), np.int64)
    x, scale = np.float64(number), np.float64(10) ** np.float64(abs(ndigits))
    rounded = np.rint(x * scale) / scale if ndigits >= 0 else np.rint(x / scale) * scale
    rounded = rounded if np.isfinite(rounded) else x if ndigits >= 0 or x != x else x * 0
    return static_cast(rounded, np.float32 if isinstance(number, np.float32) else np.float64)


def static_builtins_isinstance(value, kinds, /):
    if isinstance(value, bool):
        return bool in kinds if isinstance(kinds, tuple) else kinds is bool or kinds is np.bool
    return isinstance(value, kinds) or isinstance(sized(value), kinds)


def static_builtins_print(*values):
    print(*as_pythons(values))


def static_builtins_hash(value, /):
    if not is_integer(value):
        return ask("method", (0,), as_pythons(value), "__hash__")
    rest = abs(int(value)) % (2**61 - 1)
    return static_cast(rest if value >= 0 else min(-rest, -2) if rest else 0, np.int64)


def whole(x, rounding):
    if not is_integer(x):
        return static_cast(rounding(sized(x)), np.int64)
    return static_cast(x, np.uint64 if sized(x).dtype.kind == "u" else np.int64)


def static_math_floor(x, /):
    return whole(with_one_type(x), np.floor)


def static_math_ceil(x, /):
    return whole(with_one_type(x), np.ceil)


def static_math_trunc(x, /):
    return whole(with_one_type(x), np.trunc)


def static_math_ldexp(x, i, /):
    return np.ldexp(x if isinstance(x, np.float32) else np.float64(x), i)


def static_math_frexp(x, /):
    return np.frexp(x if isinstance(x, np.float32) else np.float64(x))


def static_math_gcd(a, b, /):
    return np.gcd(sized(a), sized(b))


def static_math_hypot(x, y, /):
    is_single = isinstance(x, np.float32) and isinstance(y, np.float32)
    return np.hypot(x, y) if is_single else np.hypot(np.float64(x), np.float64(y))
