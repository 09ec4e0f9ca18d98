"""`kernel.export`: what `lanefold compile` writes, from a running program."""

from __future__ import annotations

import inspect
import os
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ._annotations import annotations_of, signature_of
from ._types import Type


class Request(NamedTuple):
    name: str
    target: str
    signature: str
    keywords: list[str]  # the names of the last arguments
    math: str
    bounds: bool
    overlap: bool
    small: bool


def type_text(annotation: object, place: str) -> str:
    if isinstance(annotation, tuple):
        return "(" + "".join(f"{type_text(item, place)}, " for item in annotation) + ")"
    if isinstance(annotation, Type | str) or annotation is None:
        return str(annotation)
    if isinstance(annotation, type) and annotation.__module__ in ("builtins", "numpy"):
        is_numpys_bool = annotation.__module__ == "numpy" and annotation.__name__ == "bool"
        return "boolean" if is_numpys_bool else annotation.__name__
    raise TypeError(f"{place} is {annotation!r}: write a type such as lf.f32 or lf.f32[::1]")


def annotation_of(function: Callable[..., Any], name: str) -> object:
    annotation = annotations_of(function).get(name)
    if isinstance(annotation, str):  # as `from __future__ import annotations` leaves it
        return eval(
            annotation, function.__globals__, dict(inspect.getclosurevars(function).nonlocals)
        )
    return annotation


def annotated(function: Callable[..., Any]) -> dict[str, object]:
    """The type of each parameter of the C function. One with only a default is a constant."""
    types = {}
    for name, parameter in signature_of(function).parameters.items():
        if parameter.annotation is not parameter.empty:
            types[name] = annotation_of(function, name)
        elif parameter.default is parameter.empty:
            raise TypeError(
                f"the type of `{name}` is not known: annotate it, as in `{name}: lf.f32[::1]`, "
                "or give a signature"
            )
    return types


def export(
    kernel: Any,
    folder: str | os.PathLike[str],
    *,
    target: str = "cpu",
    signature: str | Type | Sequence[object] | None = None,
    name: str | None = None,
    overlap: bool = True,
    small: bool = False,
) -> list[Path]:
    function, keywords = kernel.py_func, []
    name = function.__name__ if name is None else name
    if not (isinstance(name, str) and name.isidentifier()):
        raise ValueError(f"a C function cannot be named {name!r}: give another as `name`")
    if signature is None:
        types = annotated(function)
        text = type_text(tuple(types.values()), f"an annotation of `{name}`")
        parameters = signature_of(function).parameters
        keywords = [
            key for key in types if parameters[key].kind != inspect.Parameter.POSITIONAL_ONLY
        ]
    elif isinstance(signature, str | Type):
        text = str(signature)
    else:
        text = type_text(tuple(signature), "an item of the signature")
    options = kernel._options
    promises = bool(options["bounds"]), bool(overlap), bool(small)
    files = kernel._compile_ahead(
        Request(name, target, text.strip() or "()", keywords, options["math"], *promises)
    )
    Path(folder).mkdir(parents=True, exist_ok=True)
    # A full disk must not leave half a file, or a new header beside an old object.
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        for file, contents in files.items():
            Path(scratch, file).write_bytes(contents)
        for file in files:
            Path(scratch, file).replace(Path(folder, file))
    return [Path(folder, file) for file in files]
