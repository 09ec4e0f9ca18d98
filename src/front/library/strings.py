"""Strings, as arrays of code points. What needs Unicode's tables is left to Python."""

import numpy as np

from .byte_strings import encoded
from .formats import asked_for_text, int_of_text
from .intrinsics import (
    allocate,
    ask,
    case_by_case,
    class_name,
    codes_of,
    index,
    items_of,
    mapped,
    new_record,
    refuse,
)
from .lists import gathered, span_of


def text_of(codes):
    return new_record("Text", ("codes",), codes)


def new_codes(count):
    return allocate((count,), np.uint32, False)


def put_text(codes, start, text):
    given = codes_of(text)
    for k in range(len(given)):
        codes[start + k] = given[k]
    return start + len(given)


def joined_pieces(pieces):
    codes, end = new_codes(sum(len(codes_of(piece)) for piece in pieces)), 0
    for piece in pieces:
        end = put_text(codes, end, piece)
    return text_of(codes)


def is_at(codes, start, part):
    for k in range(len(part)):
        if codes[start + k] != part[k]:
            return False
    return True


def order_of_texts(left, right):
    a, b = codes_of(left), codes_of(right)
    for k in range(min(len(a), len(b))):
        if a[k] != b[k]:
            return int(a[k]) - int(b[k])
    return len(a) - len(b)


def found(text, part, start, end, from_right):
    codes, wanted = codes_of(text), codes_of(part)
    first, count, _ = span_of(slice(start, end), len(codes))
    if (start is not None and start > len(codes)) or first > len(codes[:end]):
        return -1
    for k in range(count - len(wanted) + 1):
        at = first + (count - len(wanted) - k if from_right else k)
        if is_at(codes, at, wanted):
            return at
    return -1


def or_value_error(place):
    if place < 0:
        raise ValueError("substring not found")
    return place


def is_space(c):
    if c < 0x85:
        return 9 <= c <= 13 or 28 <= c <= 32
    return 0x2000 <= c <= 0x200A or c in (
        0x85,
        0xA0,
        0x1680,
        0x2028,
        0x2029,
        0x202F,
        0x205F,
        0x3000,
    )


def stripped(text, chars, left, right):
    def goes(c):
        return is_space(c) if chars is None else c in codes_of(chars)

    codes = codes_of(text)
    start, end = 0, len(codes)
    while left and start < end and goes(codes[start]):
        start += 1
    while right and start < end and goes(codes[end - 1]):
        end -= 1
    return text_of(codes[start:end])


def is_letter(c):
    return 97 <= (c | 32) <= 122


def in_case(text, name, first):
    codes = codes_of(text)
    if not text.isascii():
        return asked_for_text("method", text, name)
    changed = new_codes(len(codes))
    for k in range(len(codes)):
        changed[k] = codes[k] ^ 32 if first <= codes[k] < first + 26 else codes[k]
    return text_of(changed)


def has_only(text, name, holds):
    if not text.isascii():
        return ask("method", (False,), text, name)
    return len(text) > 0 and all(holds(c) for c in codes_of(text))


def asked_for_texts(text, name, *arguments):
    return ask("method", (gathered(("",)),), text, name, *arguments)


def words_of(codes, most):
    end = 0
    while True:
        while end < len(codes) and is_space(codes[end]):
            end += 1
        if end == len(codes):
            return
        start = end
        while end < len(codes) and (most == 0 or not is_space(codes[end])):
            end += 1
        yield text_of(codes[start:end])
        most -= 1


def parts_of_text(text, separator, most):
    start = 0
    while most != 0 and (end := text.find(separator, start)) >= 0:
        yield text[start:end]
        start, most = end + len(separator), most - 1
    yield text[start:]


def code_point(text):
    if len(codes_of(text)) != 1:
        raise TypeError("ord() expected a character")
    return int(codes_of(text)[0])


def builtins_chr(number, /):
    if not 0 <= index(number) < 0x110000:
        raise ValueError("chr() arg not in range(0x110000)")
    codes = new_codes(1)
    codes[0] = index(number)
    return text_of(codes)


def as_replacement(new):
    return new if isinstance(new, str) else chr(new)


class Text:
    def __classes__(self):
        return ("builtins.str",)

    def __len__(self):
        return len(codes_of(self))

    def __getitem__(self, key):
        codes = codes_of(self)
        if isinstance(key, slice):
            return text_of(codes[key])
        if not -len(codes) <= index(key) < len(codes):
            raise IndexError("string index out of range")
        return text_of(codes[index(key) + (len(codes) if key < 0 else 0), None])

    def __sequence__(self):
        return mapped(codes_of(self)[:, None], text_of)

    def __contains__(self, part):
        return self.find(part) >= 0

    def __add__(self, other):
        return joined_pieces((self, other)) if isinstance(other, str) else NotImplemented

    def __mul__(self, times):
        if float(len(self)) * float(times) > 2.0**48:
            raise MemoryError
        count = max(index(times), 0) * bool(self)
        codes = new_codes(len(self) * count)
        for k in range(count):
            put_text(codes, k * len(self), self)
        return text_of(codes)

    def __rmul__(self, times):
        return self * times

    def __mod__(self, values):
        return asked_for_text("method", self, "__mod__", values)

    def __eq__(self, other):
        if not isinstance(other, str):
            return NotImplemented
        return len(self) == len(other) and is_at(codes_of(self), 0, codes_of(other))

    def __lt__(self, other):
        return order_of_texts(self, other) < 0 if isinstance(other, str) else NotImplemented

    def __le__(self, other):
        return order_of_texts(self, other) <= 0 if isinstance(other, str) else NotImplemented

    def __int__(self):
        return int_of_text(self, 10)

    def __float__(self):
        number = ask("float", (None, 0.0), self)
        if number is None:
            raise ValueError("could not convert string to float: " + repr(self))
        return number

    def find(self, part, start=None, end=None, /):
        return found(self, part, start, end, False)

    def rfind(self, part, start=None, end=None, /):
        return found(self, part, start, end, True)

    def index(self, part, start=None, end=None, /):
        return or_value_error(self.find(part, start, end))

    def rindex(self, part, start=None, end=None, /):
        return or_value_error(self.rfind(part, start, end))

    def count(self, part, start=None, end=None, /):
        count, at = 0, self.find(part, start, end)
        while at >= 0:
            count, at = count + 1, self.find(part, at + max(len(part), 1), end)
        return count

    def startswith(self, prefix, start=None, end=None, /):
        if isinstance(prefix, tuple):
            return any(self.startswith(one, start, end) for one in prefix)
        return self[start:end][: len(prefix)] == prefix and self.find("", start, end) >= 0

    def endswith(self, suffix, start=None, end=None, /):
        if isinstance(suffix, tuple):
            return any(self.endswith(one, start, end) for one in suffix)
        part = self[start:end]
        return part[max(len(part) - len(suffix), 0) :] == suffix and self.find("", start, end) >= 0

    def removeprefix(self, prefix, /):
        return self[len(prefix) if self.startswith(prefix) else 0 :]

    def removesuffix(self, suffix, /):
        return self[: len(self) - (len(suffix) if self.endswith(suffix) else 0)]

    def strip(self, chars=None, /):
        return stripped(self, chars, True, True)

    def lstrip(self, chars=None, /):
        return stripped(self, chars, True, False)

    def rstrip(self, chars=None, /):
        return stripped(self, chars, False, True)

    def split(self, sep=None, maxsplit=-1):
        if sep is None:
            return gathered(words_of(codes_of(self), index(maxsplit)))
        if not sep:
            raise ValueError("empty separator")
        return gathered(parts_of_text(self, sep, index(maxsplit)))

    def rsplit(self, sep=None, maxsplit=-1):
        if sep is not None and not sep:
            raise ValueError("empty separator")
        return asked_for_texts(self, "rsplit", sep, maxsplit)

    def splitlines(self, keepends=False):
        return asked_for_texts(self, "splitlines", keepends)

    def partition(self, sep, /):
        if not sep:
            raise ValueError("empty separator")
        at = self.find(sep)
        start, end = (len(self), len(self)) if at < 0 else (at, at + len(sep))
        return self[:start], self[start:end], self[end:]

    def rpartition(self, sep, /):
        if not sep:
            raise ValueError("empty separator")
        at = self.rfind(sep)
        start, end = (0, 0) if at < 0 else (at, at + len(sep))
        return self[:start], self[start:end], self[end:]

    def join(self, iterable, /):
        parts = items_of(gathered(iterable))
        gaps = len(self) * max(len(parts) - 1, 0)
        codes, end = new_codes(gaps + sum(len(codes_of(part)) for part in parts)), 0
        for k in range(len(parts)):
            end = put_text(codes, put_text(codes, end, self) if k else end, parts[k])
        return text_of(codes)

    def replace(self, old, new, count=-1, /):
        if not old:
            return asked_for_text("method", self, "replace", old, new, count)
        return new.join(parts_of_text(self, old, index(count)))

    def translate(self, table, /):
        def replaced(letter):
            if class_name(table) in ("Dict", "OrderedDict"):
                new = table.get(ord(letter), letter)
                return "" if new is None else case_by_case(as_replacement, new)
            return refuse("in a kernel, `translate` takes a dict", "make it with str.maketrans")

        return "".join(replaced(letter) for letter in self)

    def maketrans(x, y=None, z="", /):  # noqa: N805 - it is static
        if y is None:
            return dict((ord(key) if isinstance(key, str) else key, x[key]) for key in x)
        if len(x) != len(y):
            raise ValueError("the first two maketrans arguments must have equal length")
        table = dict((ord(old), ord(new)) for old, new in zip(x, y, strict=False))
        for letter in z:
            table[ord(letter)] = None
        return table

    def encode(self, encoding="utf-8", errors="strict"):
        return encoded(self, encoding, errors)

    def lower(self):
        return in_case(self, "lower", 65)

    def upper(self):
        return in_case(self, "upper", 97)

    def isascii(self):
        return all(c < 128 for c in codes_of(self))

    def isspace(self):
        return len(self) > 0 and all(is_space(c) for c in codes_of(self))

    def isalpha(self):
        return has_only(self, "isalpha", is_letter)

    def isalnum(self):
        return has_only(self, "isalnum", lambda c: is_letter(c) or 48 <= c <= 57)

    def isdigit(self):
        return has_only(self, "isdigit", lambda c: 48 <= c <= 57)

    def isdecimal(self):
        return has_only(self, "isdecimal", lambda c: 48 <= c <= 57)

    def isnumeric(self):
        return has_only(self, "isnumeric", lambda c: 48 <= c <= 57)

    def islower(self):
        return ask("method", (False,), self, "islower")

    def isupper(self):
        return ask("method", (False,), self, "isupper")

    def istitle(self):
        return ask("method", (False,), self, "istitle")

    def isidentifier(self):
        return ask("method", (False,), self, "isidentifier")

    def isprintable(self):
        return ask("method", (False,), self, "isprintable")

    def expandtabs(self, tabsize=8):
        return asked_for_text("method", self, "expandtabs", tabsize)

    def casefold(self):
        return in_case(self, "casefold", 65)

    def capitalize(self):
        return asked_for_text("method", self, "capitalize")

    def title(self):
        return asked_for_text("method", self, "title")

    def swapcase(self):
        return asked_for_text("method", self, "swapcase")

    def zfill(self, width, /):
        return asked_for_text("method", self, "zfill", width)

    def ljust(self, width, fillchar=" ", /):
        return asked_for_text("method", self, "ljust", width, fillchar)

    def rjust(self, width, fillchar=" ", /):
        return asked_for_text("method", self, "rjust", width, fillchar)

    def center(self, width, fillchar=" ", /):
        return asked_for_text("method", self, "center", width, fillchar)

    def format(self, /, *values, **named):
        pairs = tuple(named.items()) if class_name(named) == "Keywords" else named
        return asked_for_text("format_by", self, values, pairs)
