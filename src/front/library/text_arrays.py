"""Arrays of strings. `codes` has their code points along one more axis, padded with zeros."""

import numpy as np

from .creation import shape_of
from .intrinsics import (
    assign_checked,
    checked_item,
    class_name,
    codes_of,
    mapped,
    new_record,
    refuse,
)
from .records import is_basic, with_bytes
from .strings import text_of


def text_array(codes):
    return new_record("TextArray", ("codes",), codes)


def element_or_array(codes):
    if codes.ndim > 1:
        return text_array(codes)
    length = len(codes)
    while length > 0 and codes[length - 1] == 0:
        length -= 1
    return text_of(codes[:length].copy())


def codes_in(value):
    if not isinstance(value, str) and class_name(value) != "TextArray":
        refuse("in a kernel, an array of strings meets only strings", "convert it with str()")
    return codes_of(value) if isinstance(value, str) else value.codes


def with_width(codes, width):
    own, kept = np.zeros((*codes.shape[:-1], width), np.uint32), min(width, codes.shape[-1])
    own[..., :kept] = codes[..., :kept]
    return own


class TextType:
    """The dtype of a field."""

    def __eq__(self, other):
        return class_name(other) == "TextType" and self.itemsize == other.itemsize


class TextArray:
    def __classes__(self):
        return ("numpy.ndarray",)

    @property
    def shape(self):
        return self.codes.shape[:-1]

    @property
    def ndim(self):
        return self.codes.ndim - 1

    @property
    def size(self):
        return self.codes[..., 0].size

    def __len__(self):
        return self.shape[0]

    def __bool__(self):
        refuse("an array of strings has no truth value in a kernel", "test its length")

    def __sequence__(self):
        return mapped(range(len(self)), lambda place: element_or_array(self.codes[place]))

    def __contains__(self, item):
        return bool(np.any(self == item))

    def __getitem__(self, key):
        codes = checked_item(self.codes, with_bytes(key))
        return element_or_array(codes if is_basic(with_bytes(key)) else codes.copy())

    def __setitem__(self, key, value):
        assign_checked(
            self.codes, with_bytes(key), with_width(codes_in(value), self.codes.shape[-1])
        )

    def __eq__(self, other):
        width = max(self.codes.shape[-1], codes_in(other).shape[-1])
        return np.all(with_width(self.codes, width) == with_width(codes_in(other), width), -1)

    def __ne__(self, other):
        return ~(self == other)

    def copy(self):
        return text_array(self.codes.copy())

    def numpy_copy(self):
        return self.copy()

    def numpy_zeros_like(self):
        return text_array(np.zeros(shape_of(self.codes.shape), np.uint32))

    def numpy_empty_like(self):
        return self.numpy_zeros_like()
