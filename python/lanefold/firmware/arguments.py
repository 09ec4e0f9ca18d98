"""A C function trusts its caller, so arguments are held to their types before they go to one."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .._annotations import signature_of
from .._export import annotation_of, type_text
from .calls import type_of

PYTHONS: dict[str, type] = {"int": int, "float": float, "bool": bool}


def flattened(value: Any) -> list[Any]:
    """As C has it: a tuple is its items, and None is nothing."""
    if isinstance(value, tuple):
        return [part for item in value for part in flattened(item)]
    return [] if value is None else [value]


def dtype_named(name: str) -> np.dtype[Any]:
    is_short = name[1:].isdigit()
    return np.dtype(f"{name[0]}{int(name[1:]) // 8}" if is_short else name.removesuffix("ean"))


def as_type(value: Any, text: str, name: str) -> Any:
    element, is_array, axes = text.rstrip("]").partition("[")
    if not is_array:
        if np.ndim(value) != 0:
            raise TypeError(f"`{name}` must be a scalar of type {text}, not an array")
        made = PYTHONS.get(element, None) or dtype_named(element).type
        if np.dtype(made).kind not in "fc" and np.array(value).astype(made) != value:
            raise TypeError(f"`{name}` is of type {text}, which cannot hold {value}")
        return made(value)
    marks = [] if axes == "()" else axes.split(", ")
    array = np.asarray(value)
    if (
        array.dtype != dtype_named(element)
        or array.ndim != len(marks)
        or any(
            mark.isdigit() and int(mark) != n for mark, n in zip(marks, array.shape, strict=True)
        )
    ):
        raise TypeError(f"`{name}` must be {text}, not {array.dtype} of shape {array.shape}")
    # A copy in which the marked axis, or else the last, is innermost.
    inner = marks.index("::1") if "::1" in marks else -1
    return np.moveaxis(np.moveaxis(array, inner, -1).copy(), -1, inner) if marks else array


def typed(value: Any, annotation: object, name: str) -> tuple[str, Any]:
    if isinstance(value, tuple):
        hints = annotation if isinstance(annotation, tuple) else [None] * len(value)
        items = [typed(item, hint, name) for item, hint in zip(value, hints, strict=True)]
        return f"({''.join(text + ', ' for text, _ in items)})", tuple(item for _, item in items)
    if value is None:
        return "None", None
    if not isinstance(value, np.ndarray | np.generic | int | float):
        raise TypeError(f"`{name}` is a {type(value).__name__}; pass an array, a number or a tuple")
    if annotation is not None:
        text = type_text(annotation, f"the annotation of `{name}`")
    else:
        text = type_of(np.array(value, order="C") if isinstance(value, np.ndarray) else value)
    return text, as_type(value, text, name)


def typed_arguments(
    function: Callable[..., Any], arguments: Sequence[Any]
) -> tuple[list[str], list[Any]]:
    """A signature, and the arguments as it says that they are."""
    signature = signature_of(function)
    signature.bind(*arguments)
    pairs = [
        typed(value, annotation_of(function, name), name)
        for name, value in zip(signature.parameters, arguments, strict=False)
    ]
    return [text for text, _ in pairs], [value for _, value in pairs]
