"""`stencil`: a function whose subscripts count from each element of its first array in turn."""

from __future__ import annotations

import ast
import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from . import _kinds as kinds
from . import _texts, errors
from ._dispatcher import Dispatcher, compiled
from ._entry import Entry
from ._generic import Builtin, Generic, as_declared, sample_of_result, use_static_types

use_static_types(globals())

_window_on = Builtin(".static_arrays.window_on")

Neighborhood = tuple[tuple[int, int], ...]


def _applied(
    function: Dispatcher, are_relative: tuple[bool, ...], reach: Neighborhood, cval: Any
) -> Callable[..., Any]:
    before = tuple(max(-low, 0) for low, _ in reach)
    after = tuple(max(high, 0) for _, high in reach)

    def element(arguments: Any, at: tuple[int, ...]) -> Any:
        places = range(len(arguments))
        return function(
            *tuple(
                _window_on(arguments[k], at) if are_relative[k] else arguments[k] for k in places
            )
        )

    def apply(*arguments: Any, out: Any = None) -> Any:
        shape, axes = arguments[0].shape, range(len(before))
        if out is None:
            dtype = np.asarray(sample_of_result(lambda: element(arguments, before))).dtype
            result = np.full(shape, as_declared(0 if cval is None else cval, dtype), dtype)
        else:
            result = out
            if cval is not None:
                result[...] = cval
        for inner in np.ndindex(tuple(max(shape[k] - before[k] - after[k], 0) for k in axes)):
            at = tuple(inner[k] + before[k] for k in axes)
            result[at] = element(arguments, at)
        return result

    return apply


class StencilFunc(Entry, Generic):
    def __init__(self, function: Any, options: dict[str, Any]) -> None:
        super().__init__(self)
        functools.update_wrapper(self, function, updated=())
        self._own = compiled(function, [], {})
        self.options, self.neighborhood = options, options.get("neighborhood")

    def _offsets(self, relative: set[str]) -> list[tuple[int, ...]]:
        function = self._own.py_func
        tree = _texts.tree_of(function)
        cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
        scope = {name: cell.cell_contents for name, cell in cells}
        offsets = []
        for node in ast.walk(tree) if tree else ():
            if isinstance(node, ast.Subscript) and getattr(node.value, "id", None) in relative:
                names = {name.id for name in ast.walk(node.slice) if isinstance(name, ast.Name)}
                has_slice = any(isinstance(part, ast.Slice) for part in ast.walk(node.slice))
                if has_slice or not names.isdisjoint(function.__code__.co_varnames):
                    raise errors.NumbaValueError(
                        "stencil kernel index is not constant, 'neighborhood' option required"
                    )
                offset = eval(ast.unparse(node.slice), function.__globals__, scope)
                offsets.append(offset if isinstance(offset, tuple) else (offset,))
        if not offsets:
            raise errors.NumbaValueError(
                "Stencil kernel with no accesses to relatively indexed arrays."
            )
        return offsets

    def choose(self, args: tuple[kinds.Type, ...], kwargs: dict[str, kinds.Type]) -> object:
        names = self._own.__code__.co_varnames[: len(args)]
        standard = self.options.get("standard_indexing", ())
        relative = {
            name
            for name, kind in zip(names, args, strict=False)
            if isinstance(kind, kinds.Array) and name not in standard
        }
        if not args or not isinstance(args[0], kinds.Array) or names[0] not in relative:
            return "The first argument to a stencil kernel must be the primary input array."
        reach = self.neighborhood
        if reach is None:
            offsets = self._offsets(relative)
            if {len(offset) for offset in offsets} != {args[0].ndim}:
                return "Stencil index does not match array dimensionality."
            reach = [(min(0, *axis), max(0, *axis)) for axis in zip(*offsets, strict=True)]
        if len(reach) != args[0].ndim:
            return f"{len(reach)} dimensional neighborhood specified for {args[0].ndim} dimensions"
        are_relative = tuple(name in relative for name in names)
        return _applied(self._own, are_relative, tuple(map(tuple, reach)), self.options.get("cval"))


def stencil(func_or_mode: Any = "constant", **options: Any) -> Any:
    if unknown := options.keys() - {"cval", "standard_indexing", "neighborhood"}:
        raise errors.NumbaValueError(f"Unknown stencil option {min(unknown)}")
    if callable(func_or_mode):
        return StencilFunc(func_or_mode, options)
    if func_or_mode != "constant":
        raise errors.NumbaValueError(f"Unsupported mode style {func_or_mode}")
    return lambda function: StencilFunc(function, options)
