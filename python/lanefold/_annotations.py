"""Reads a function's signature. Python 3.14 evaluates annotations only then, and one may name what
only a type checker imports."""

import inspect
import sys
from collections.abc import Callable
from typing import Any


def signature_of(function: Callable[..., Any], follow_wrapped: bool = True) -> inspect.Signature:
    options: dict[str, Any] = {"follow_wrapped": follow_wrapped}
    if sys.version_info >= (3, 14):
        from annotationlib import Format

        options["annotation_format"] = Format.FORWARDREF
    return inspect.signature(function, **options)


def annotations_of(function: Callable[..., Any]) -> dict[str, Any]:
    """One that cannot be evaluated is its text, as under `from __future__ import annotations`."""
    if sys.version_info >= (3, 14):
        from annotationlib import Format, ForwardRef, get_annotations

        return {
            name: value.__forward_arg__ if isinstance(value, ForwardRef) else value
            for name, value in get_annotations(function, format=Format.FORWARDREF).items()
        }
    return function.__annotations__
