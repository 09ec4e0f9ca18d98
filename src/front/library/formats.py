"""Values as text, and text as numbers. But for ints, Python does it: see lanefold/_requests.py."""

import numpy as np

from .intrinsics import (
    ask,
    call_routine,
    call_sharing,
    case_by_case,
    cast,
    codes_of,
    has_routines,
    is_plain_int,
    refuse,
)
from .lists import gathered
from .long_tuples import long_tuple
from .strings import new_codes, text_of


def asked_for_text(request, *arguments):
    return ask(request, ("",), *arguments)


def digits_of(number):
    bits = cast(number if isinstance(number, np.integer) else np.int64(number), np.uint64)
    rest, codes, start = -bits if number < 0 else bits, new_codes(21), 21
    while start == 21 or rest != 0:
        start -= 1
        codes[start], rest = 48 + rest % 10, rest // 10
    if number < 0:
        start -= 1
        codes[start] = 45
    return text_of(codes[start:])


def as_text(value):
    if isinstance(value, str):
        return value
    return call_sharing(digits_of, value) if is_plain_int(value) else asked_for_text("str", value)


def builtins_str(object=""):
    return case_by_case(as_text, object)


def builtins_repr(value, /):
    return asked_for_text("repr", value)


def builtins_format(value, spec="", /):
    return formatted_field(value, "", spec)


def formatted_field(value, conversion, spec):
    def shown(one):
        if conversion == "" and spec == "" and (isinstance(one, str) or is_plain_int(one)):
            return as_text(one)
        return asked_for_text("field", one, conversion, spec)

    return case_by_case(shown, value)


def builtins_bin(number, /):
    return asked_for_text("field", number, "", "#b")


def builtins_oct(number, /):
    return asked_for_text("field", number, "", "#o")


def builtins_hex(number, /):
    return asked_for_text("field", number, "", "#x")


def builtins_print(*values, sep=" ", end="\n", flush=False):
    ask("print", (None,), values, sep, end, flush)


def int_of_text(text, base):
    codes = codes_of(text)
    if base == 10 and 0 < len(codes) < 19 and all(48 <= c <= 57 for c in codes):
        number = 0
        for c in codes:
            number = 10 * number + int(c) - 48
        return number
    found = ask("int", (None, False, 0), text, base)
    if found is None:
        raise ValueError(f"invalid literal for int() with base {base}: {text!r}")
    if isinstance(found, bool):
        raise OverflowError("this int does not fit the 64 bits that it has in a kernel")
    return found


def read_from_exception(request, *arguments):
    samples = gathered(("", 0, 0.0, False, None, np.int64(0), np.float64(0), np.float32(0)))
    return ask(request, (samples,), *arguments)


class Caught:
    """The exception in an `except`."""

    @property
    def args(self):
        return long_tuple(read_from_exception("arguments", self))

    def __getattr__(self, name):
        if name in ("__class__", "__cause__", "__context__", "__traceback__"):
            refuse("a kernel reads only the values in an exception", "use `except` or `str`")
        found = read_from_exception("attribute", self, name)
        if not found:
            raise AttributeError("the exception has no such attribute")
        return found[0]


def check_stack():
    if has_routines() and call_routine("stack", (), ()) == 0:
        raise RecursionError("maximum recursion depth exceeded")


class Opaque:
    """An object of the caller's, in a container, of a type that kernels lack."""

    def __eq__(self, _):
        refuse("a kernel can only pass on an object of this type", "leave it out of the container")

    def __bool__(self):
        return self.__eq__(None)

    def __hash__(self):
        return self.__eq__(None)

    def __classes__(self):
        return self.__eq__(None)
