"""New `bytes` and `bytearray`, which are arrays of uint8 with a mark: see lowering/buffers.cpp."""

import numpy as np

from .intrinsics import as_bytes, ask, codes_of, index, is_buffer, refuse
from .lists import gathered


def plain(items):
    return np.frombuffer(items, np.uint8)


def is_ascii(codes, encoding):
    return encoding in ("utf-8", "utf8", "ascii", "latin-1") and all(c < 128 for c in codes)


def codes_in(text, encoding, errors):
    if is_ascii(codes_of(text), encoding):
        return codes_of(text).astype(np.uint8)
    return ask("encode", (np.empty(0, np.uint8),), text, encoding, errors).copy()


def encoded(text, encoding, errors):
    return as_bytes(codes_in(text, encoding, errors), False)


def ndarray_decode(items, encoding="utf-8", errors="strict"):
    return ask("decode", ("",), items, encoding, errors)


def filled_from(source, encoding, errors):
    if isinstance(source, str) != (encoding is not None):
        refuse("an encoding goes with a string, and only with one", "", "TypeError")
    if isinstance(source, str):
        return codes_in(source, encoding, errors)
    if isinstance(source, (int, np.integer)):
        if source < 0:
            raise ValueError("negative count")
        return np.zeros(index(source), np.uint8)
    if is_buffer(source):
        return plain(source).copy()
    if isinstance(source, np.ndarray):
        if source.ndim == 0:
            refuse("this array may be a count or one item", "convert it with int()")
        return np.ascontiguousarray(source).reshape(-1).view(np.uint8).copy()
    numbers = gathered(source)
    items = np.empty(len(numbers), np.uint8)
    for k in range(len(numbers)):
        if not 0 <= index(numbers[k]) < 256:
            raise ValueError("bytes must be in range(0, 256)")
        items[k] = index(numbers[k])
    return items


def builtins_bytes(source=0, encoding=None, errors="strict"):
    return as_bytes(filled_from(source, encoding, errors), False)


def builtins_bytearray(source=0, encoding=None, errors="strict"):
    return as_bytes(filled_from(source, encoding, errors), True)


def joined_bytes(left, right):
    return as_bytes(np.concatenate((plain(left), plain(right))), isinstance(left, bytearray))


def repeated_bytes(items, times):
    return as_bytes(np.tile(plain(items), max(index(times), 0)), isinstance(items, bytearray))


def ndarray_to_bytes(number, length=1, byteorder="big", *, signed=False):
    if not isinstance(number, int):
        refuse("only a Python int has this method", "convert it with int()", "AttributeError")
    if byteorder not in ("big", "little") or length < 0:
        raise ValueError("to_bytes takes a length, and 'big' or 'little'")
    bits = (~number if number < 0 else int(number)).bit_length()
    if (number < 0 and not signed) or (number != 0 and bits + bool(signed) > 8 * length):
        raise OverflowError("int too big to convert, or negative")
    items, rest = np.empty(index(length), np.uint8), int(number)
    for k in range(len(items)):
        items[k if byteorder == "little" else len(items) - 1 - k] = rest & 255
        rest >>= 8
    return as_bytes(items, False)
