"""The kernel through which Python calls a compiled function."""

from __future__ import annotations

import operator
import os
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from .. import kernel
from .._native import Kernel
from .._report import Report
from .._types import CompileError
from . import _literals, _results, _threads, errors
from ._freezing import type_in_kernels
from ._generic import defined_by
from ._kinds import Type

NO_MATCH = "No matching definition for argument type(s)"


def _entry_to(target: Callable[..., Any]) -> Callable[..., Any]:
    def entry(*args: Any, **kwargs: Any) -> Any:
        return target(*args, **kwargs)

    return entry


def _as_numba_sees(value: Any) -> Any:
    """It ignores the class of an array, and takes types as arguments."""
    if isinstance(value, np.ndarray) and not isinstance(value, np.ma.MaskedArray):
        return np.asarray(value)
    if isinstance(value, tuple):
        items = tuple(map(_as_numba_sees, value))
        return value if all(map(operator.is_, items, value)) else tuple.__new__(type(value), items)
    return type_in_kernels(value) if isinstance(value, Type) else value


class Entry:
    """Lets Python call what kernels can."""

    def __init__(self, target: Callable[..., Any]) -> None:
        self._target, self._function = target, _entry_to(target)
        self._call: Callable[..., Any] | None = None  # in place of the kernel
        self._kernels: dict[int, Kernel[..., Any]] = {}

    def refuse_negatives(self, parameters: Mapping[int, str]) -> None:
        """Only Python's calls do. In compiled code a negative int wraps to an unsigned type."""
        if not parameters:
            return
        lines = ["def entry(*args, **kwargs):"]
        for place, name in parameters.items():
            lines += [
                f"{name}_given = args[{place}] if len(args) > {place} else kwargs.get({name!r})",
                f"if isinstance({name}_given, (int, np.integer)) and {name}_given < 0:",
                f"    raise OverflowError('`{name}` is unsigned, and cannot be negative')",
            ]
        text = "\n    ".join([*lines, "return target(*args, **kwargs)"])
        scope = {"target": self._target, "np": np}
        self._function = defined_by(text, "entry", scope)

    def kernel(self) -> Kernel[..., Any]:
        threads = _threads.limit[0]
        if threads not in self._kernels:
            made = kernel(self._function, threads=threads or None)
            if self._kernels:
                made._share_versions(next(iter(self._kernels.values())))
            self._kernels[threads] = made
        return self._kernels[threads]

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if self._call is not None:
            return self._call(*args, **kwargs)
        try:
            result = (self._kernels.get(_threads.limit[0]) or self.kernel())(*args, **kwargs)
        except CompileError as error:
            if isinstance(error, errors.NumbaError):
                raise
            if self._converts_from_now_on(args, kwargs):
                return self(*args, **kwargs)
            if _literals.NEEDS_LITERAL in str(error) and self._takes_literals():
                return self(*args, **kwargs)
            if NO_MATCH not in str(error):
                raise errors.TypingError(str(error)) from None
            # A call from Python has no line in a kernel to quote.
            problem = NO_MATCH + str(error).partition(NO_MATCH)[2].splitlines()[0]
            is_from_python = error.filename == __file__
            raise errors.NoMatchingSignature(problem if is_from_python else str(error)) from None
        except TypeError as error:
            if "kernel cannot take" not in str(error):
                raise
            if self._converts_from_now_on(args, kwargs):
                return self(*args, **kwargs)
            raise errors.TypingError(str(error)) from None
        if type(result) not in _results.PLAIN or _results.has_typed_containers:
            return _results.settled(result, args)
        return result

    def _converts_from_now_on(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool:
        """Few functions meet such arguments, so the others do not pay for the search."""
        given = (*args, *kwargs.values())
        if _as_numba_sees(given) is given:
            return False
        inner = Entry(self._target)
        inner._function, inner._kernels = self._function, self._kernels

        def call(*args: Any, **kwargs: Any) -> Any:
            named = {name: _as_numba_sees(value) for name, value in kwargs.items()}
            return inner(*_as_numba_sees(args), **named)

        self._call = call
        return True

    def _takes_literals(self) -> bool:
        """Tells whether later calls will have constants that this one lacked."""
        return False


def about_function(report: str, name: str) -> Report:
    """An entry's `explain` under that name, and without the source of the layer's own functions."""
    title, *parts = report.rstrip("\n").split("\n\n")
    shown = [part for part in parts if not part.startswith((os.path.dirname(__file__), "<entry>"))]
    return Report("\n\n".join([name + title.removeprefix("entry"), *shown]) + "\n")
