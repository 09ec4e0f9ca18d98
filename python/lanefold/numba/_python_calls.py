"""Calls of Python from a running kernel, which take the GIL."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from .._records import Handle
from . import _kinds as kinds
from . import errors, types
from ._generic import Builtin
from ._typing import as_dtype

_ask = Builtin(".intrinsics.ask")


def sample_of(kind: kinds.Type) -> Any:
    """A value of the type."""
    kind = types.unliteral(kind)
    if isinstance(kind, kinds.Array):
        return np.ones((2,) * kind.ndim, as_dtype(kind.dtype))
    if isinstance(kind, kinds.Number | kinds.Boolean):
        return as_dtype(kind).type(1)
    if isinstance(kind, kinds.BaseAnonymousTuple):
        return tuple(map(sample_of, kind.types))
    if kind not in (types.none, types.unicode_type):
        raise errors.TypingError(f"Python cannot hand a {kind} to a running function")
    return None if kind == types.none else ""


def _like(value: Any, sample: Any) -> Any:
    if isinstance(sample, tuple):
        return tuple(_like(*pair) for pair in zip(value, sample, strict=True))
    if isinstance(sample, np.ndarray):
        if not isinstance(value, np.ndarray) or (value.dtype, value.ndim) != (
            sample.dtype,
            sample.ndim,
        ):
            raise TypeError(f"a {sample.ndim}-D array of {sample.dtype} is needed, not {value!r}")
        return np.require(value, requirements=["C", "W", "E"])
    if isinstance(sample, np.generic):
        return np.asarray(value).astype(sample.dtype)[()]
    if type(value) is not type(sample):
        raise TypeError(f"a {type(sample).__name__} is needed, not {value!r}")
    return value


def call_of(function: Callable[..., Any], sample: object) -> Callable[..., Any]:
    """A function for kernels, whose result has the type of the sample."""
    handle = Handle(lambda args, named: _like(function(*args, **dict(named)), sample))

    def call(*args: Any, **named: Any) -> Any:
        return _ask("call", (sample,), handle, args, tuple(named.items()))

    return call
