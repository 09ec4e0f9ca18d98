"""Arrays of strings with one axis, which compiled code may read. It sees their code points."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from . import _kinds as kinds
from ._generic import Builtin
from ._typing import key_of

_text_of = Builtin(".strings.text_of")


class TextArray:
    __lanefold_type__ = key_of(kinds.Array(kinds.UnicodeCharSeq(0), 1, "C"))
    ndim = 1

    def __init__(self, codes: Any) -> None:
        self.codes = codes

    @property
    def shape(self) -> tuple[int]:
        return (len(self.codes),)

    @property
    def size(self) -> int:
        return len(self.codes)

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, key: Any) -> Any:
        codes = self.codes[key]
        if codes.ndim > 1:
            return TextArray(codes)
        length = len(codes)
        while length > 0 and codes[length - 1] == 0:
            length -= 1
        return _text_of(codes[:length].copy())

    def __sequence__(self) -> Iterator[Any]:
        return map(lambda k: self[k], range(len(self.codes)))  # noqa: C417


def wrapped(value: Any) -> Any:
    is_text = isinstance(value, np.ndarray) and value.dtype.kind == "U" and value.ndim == 1
    if not is_text or not value.dtype.isnative:
        return value
    return TextArray(value[:, None].view(np.uint32))


def unwrapped(array: TextArray) -> np.ndarray[Any, Any]:
    codes = array.codes if array.codes.strides[1] == 4 else array.codes.copy()
    return np.asarray(codes.view(f"U{codes.shape[1]}")[:, 0])
