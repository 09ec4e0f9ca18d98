"""Makes the exception of a failed check, with its arguments as CPython would have made them."""

from __future__ import annotations

from typing import Any

import numpy as np


class _Opaque(str):
    """Stands for a value that a failed check cannot carry, such as an array, by naming its type."""

    __repr__ = str.__str__

    def __format__(self, spec: str) -> str:
        return str(self)


def formatted_field(value: object, conversion: str, spec: str) -> str:
    if conversion:
        value = {"r": repr, "s": str, "a": ascii}[conversion](value)
    return format(value, spec)


# The steps that lowering/messages.cpp names.
STEPS: dict[str, Any] = {
    "dtype": np.dtype,
    "field": formatted_field,
    "int": int,
    "join": lambda *parts: "".join(parts),
    "opaque": _Opaque,
}


def raised_by_user(
    kind: type[BaseException], values: tuple[object, ...], keywords: list[str], place: str
) -> BaseException:
    """The last of the values go by keyword."""
    split = len(values) - len(keywords)
    error = kind(*values[:split], **dict(zip(keywords, values[split:], strict=True)))
    if place:
        error.add_note(f"raised in a kernel, at {place}")
    return error
