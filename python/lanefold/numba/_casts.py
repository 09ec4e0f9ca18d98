"""What goes into and comes out of an item or a field that has a type, in Python and in kernels."""

from __future__ import annotations

from typing import Any

import numpy as np

from . import _kinds as kinds
from . import _results, errors, types
from ._generic import Generic, TwoWays, as_declared, use_static_types
from ._typing import cast_for, cost, typeof

use_static_types(globals())

_PYTHONS = {np.int64: int, np.float64: float, np.bool: bool, np.complex128: complex}


def _stored(value: Any, cast: Any) -> Any:
    """The value as a kernel would have stored it."""
    if cast is None or value is None:
        return value
    if isinstance(cast, tuple):
        return tuple(map(_stored, value, cast))
    if type(value) is _PYTHONS.get(cast):
        return value
    number = np.asarray(value).astype(cast)[()]
    return number.item() if cast in _PYTHONS else number


def _given_out(value: Any) -> Any:
    if isinstance(value, np.number | np.bool) and not isinstance(value, np.timedelta64):
        return value.item()
    if type(value) is dict:
        return _results.as_typed(value)
    return tuple(map(_given_out, value)) if type(value) is tuple else value


def _same(value: Any) -> Any:
    return value


given_out = TwoWays(_given_out, _same)
in_kernel = TwoWays(lambda: False, lambda: True)


class Cast(Generic):
    """To a type, or with None to any."""

    def __init__(self, kind: kinds.Type | None, truncates: bool = False) -> None:
        self._kind, self._truncates = kind, truncates
        self._cast = cast = cast_for(kind)
        self._exact = str if kind == types.unicode_type else _PYTHONS.get(cast)

        def in_kernels(value: Any) -> Any:
            return as_declared(value, cast)

        self._in_kernels = in_kernels

    def _fault(self, given: kinds.Type) -> str:
        fits = self._kind is None or cost(given, self._kind) is not None
        if isinstance(given, kinds.Float) and isinstance(self._kind, kinds.Integer):
            fits = self._truncates
        return "" if fits else f"cannot safely cast {given} to {self._kind}"

    def choose(self, args: tuple[kinds.Type, ...], kwargs: dict[str, kinds.Type]) -> object:
        return self._fault(args[0]) or self._in_kernels

    def __call__(self, value: Any) -> Any:
        if type(value) is self._exact or self._kind is None:
            return value
        try:
            fault = self._fault(typeof(value))
        except ValueError as error:  # such as an empty list, whose type is not known
            fault = str(error) if self._cast is not None else ""
        if fault:
            raise errors.TypingError(fault)
        return _stored(value, self._cast)
