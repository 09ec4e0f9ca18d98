"""What `vectorize` and `guvectorize` share: a loop for each set of dtypes, and the choice."""

from __future__ import annotations

import functools
import types
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from .. import kernel
from . import _kinds as kinds
from . import _texts
from ._dispatcher import Dispatcher, Entry, compiled, importable_name
from ._generic import Generic
from ._typing import as_dtype

DTypes = tuple[np.dtype[Any], ...]

_WEAK_KINDS = {int: "iufc", float: "fc", complex: "c"}


class Loop(NamedTuple):
    dtypes: DTypes  # of the inputs, and then of the outputs where those are known
    function: Dispatcher
    entry: Entry


def element_dtype(kind: kinds.Type) -> np.dtype[Any]:
    return as_dtype(kind.dtype if isinstance(kind, kinds.Array) else kind)


def _takes(loop: DTypes, operands: Sequence[Any], casting: Any) -> bool:
    """Python's numbers give way to arrays, unless they are of a higher kind than all of those."""
    sized = [np.asarray(x).dtype.kind for x in operands if type(x) not in _WEAK_KINDS]

    def fits(operand: Any, dtype: np.dtype[Any]) -> bool:
        holders = _WEAK_KINDS.get(type(operand), "")
        if any(kind in holders for kind in sized):
            return dtype.kind in holders
        return bool(np.can_cast(np.asarray(operand).dtype, dtype, casting))

    return all(map(fits, operands, loop))


class Loops(Generic):
    nin: int
    nout: int
    signature: str | None = None

    def __init__(self, function: Any, options: Mapping[str, Any]) -> None:
        self._function: types.FunctionType = getattr(function, "py_func", function)
        functools.update_wrapper(self, self._function, updated=())
        self._source = _texts.remember(self._function)
        self._options = dict(options)
        self.identity = self._options.pop("identity", None)
        self._options.pop("writable_args", None)
        if self._options.pop("target", "cpu") not in ("cpu", "parallel"):
            raise NotImplementedError(f"Lanefold lacks the target {options['target']!r}")
        self._loops: list[Loop] = []
        self._frozen = False

    def _compiled(self, signature: kinds.Signature) -> Dispatcher:
        return compiled(self._function, [signature], {"error_model": "numpy", **self._options})

    def disable_compile(self) -> None:
        self._frozen = True

    @property
    def nargs(self) -> int:
        return self.nin + self.nout

    @property
    def ntypes(self) -> int:
        return len(self._loops)

    @property
    def types(self) -> list[str]:
        letters = ("".join(dtype.char for dtype in loop.dtypes) for loop in self._loops)
        return [f"{each[: self.nin]}->{each[self.nin :]}" for each in letters]

    @property
    def ufunc(self) -> Loops:
        return self

    def _loop_for(self, inputs: Sequence[Any], dtype: Any, casting: str) -> Loop | None:
        loops = self._loops
        if dtype is not None:
            loops = [loop for loop in loops if set(loop.dtypes[self.nin :]) == {np.dtype(dtype)}]
        for rule in ("no", "safe", *([casting] if dtype is not None else [])):
            for loop in loops:
                if _takes(loop.dtypes, inputs, rule):
                    return loop
        return None

    def _refusal(self) -> TypeError:
        return TypeError(
            f"ufunc '{self._function.__name__}' not supported for the input types: no signature "
            "has dtypes to which they can be cast safely"
        )

    def _overridden(self, method: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """What an operand such as a Series makes of the call, or else NotImplemented."""
        outs = kwargs.get("out")
        for operand in (*args, *(outs if isinstance(outs, tuple) else (outs,))):
            hook = getattr(type(operand), "__array_ufunc__", None)
            if hook is not None and hook is not np.ndarray.__array_ufunc__:
                if (result := hook(operand, self, method, *args, **kwargs)) is not NotImplemented:
                    return result
        return NotImplemented

    def __reduce__(self) -> str | tuple[Any, ...]:
        if name := importable_name(self):
            return name
        options = {**self._options, "identity": self.identity}
        declared = [loop.function.nopython_signatures[0] for loop in self._loops if self._frozen]
        return _restored, (kernel(self._function), self.signature, declared, options)


def _restored(function: Any, layout: str | None, declared: list[Any], options: Any) -> object:
    from ._gufuncs import guvectorize
    from ._ufuncs import vectorize

    given = [declared] if declared else []
    decorate = guvectorize(*given, layout, **options) if layout else vectorize(*given, **options)
    return decorate(function.py_func)


def wrapped_like(result: np.ndarray[Any, Any], inputs: Sequence[Any]) -> Any:
    """A subclass of ndarray among the inputs is handed on, and so is the mask of a masked array."""
    derived = [x for x in inputs if isinstance(x, np.ndarray) and type(x) is not np.ndarray]
    if not derived:
        return result if result.ndim else result[()]
    wrapped: Any = max(derived, key=lambda x: x.__array_priority__).__array_wrap__(result)
    masks = [np.ma.getmaskarray(x) for x in derived if isinstance(x, np.ma.MaskedArray)]
    if masks and all(mask.shape == result.shape[result.ndim - mask.ndim :] for mask in masks):
        wrapped.mask = np.broadcast_to(functools.reduce(np.logical_or, masks), result.shape)
    return wrapped
