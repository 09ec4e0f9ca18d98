"""`literally`, which asks for a version of the function for each value of an argument."""

from __future__ import annotations

import ast
import types
from collections.abc import Callable
from typing import Any

from . import _texts
from ._generic import Description, Generic

NEEDS_LITERAL = "literally() needs a constant, or an argument that Python passes"


def _same(value: Any) -> Any:
    return value


class _Literally(Generic):
    def __lanefold_choose__(
        self, args: tuple[Description, ...], kwargs: dict[str, Description]
    ) -> object:
        match args:
            case (("number", _),):
                return NEEDS_LITERAL
        return _same

    def __call__(self, value: Any) -> Any:
        return value


literally = _Literally()


def places_of_literals(function: types.FunctionType) -> list[int]:
    """The parameters that it gives to `literally`. If there are none, a helper may ask for any."""
    tree, code = _texts.tree_of(function), function.__code__
    calls = (node for node in (ast.walk(tree) if tree else ()) if isinstance(node, ast.Call))
    asked = {
        ast.unparse(call.args[0])
        for call in calls
        if call.args and ast.unparse(call.func).endswith("literally")
    }
    names = code.co_varnames[: code.co_argcount]
    return [k for k, name in enumerate(names) if name in asked] or list(range(len(names)))


def with_constants(target: Callable[..., Any], values: tuple[Any, ...]) -> Callable[..., Any]:
    """Each value that is not None stands in for the argument at its place."""

    def call(*args: Any, **kwargs: Any) -> Any:
        places = range(len(args))
        return target(*tuple(args[k] if values[k] is None else values[k] for k in places), **kwargs)

    return call
