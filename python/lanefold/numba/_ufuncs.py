"""`vectorize`: a function of numbers, applied to the elements of arrays."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from .._annotations import signature_of
from . import _kinds as kinds
from . import errors
from ._dispatcher import Dispatcher
from ._entry import Entry
from ._generic import Builtin, TwoWays, use_static_types
from ._loops import Loop, Loops, element_dtype
from ._typing import as_signature, from_dtype
from ._ufunc_methods import methods_of

use_static_types(globals())

_elementwise = Builtin(".static_arrays.elementwise")


def _on_arrays(function: Dispatcher) -> Callable[..., Any]:
    def apply(*operands: Any) -> Any:
        return _elementwise(function, *operands)

    return apply


def _into_the_last(function: Dispatcher) -> Callable[..., Any]:
    def apply(*operands: Any) -> Any:
        operands[-1][...] = _elementwise(function, *operands[:-1])
        return operands[-1]

    return apply


def _along(function: Dispatcher) -> Callable[..., None]:
    def apply(*operands: Any) -> None:
        for i in range(len(operands[-1])):
            operands[-1][i] = function(*tuple(x[i if x.ndim else ()] for x in operands[:-1]))

    return apply


class DUFunc(Loops):
    """Without signatures it gains a loop whenever none of those that it has will serve."""

    nout = 1

    def __init__(
        self,
        py_func: Any,
        identity: object = None,
        cache: bool = False,
        targetoptions: Mapping[str, Any] | None = None,
    ) -> None:
        super().__init__(py_func, {"identity": identity, **(targetoptions or {})})
        self.nin = len(signature_of(self._function).parameters)
        for name, method in methods_of(self).items():
            setattr(self, name, TwoWays(functools.partial(self._call_method, name), method))

    def _call_method(self, name: str, /, *args: Any, **kwargs: Any) -> Any:
        return getattr(self.ufunc, name)(*args, **kwargs)

    def _compile_for_argtys(self, argtys: Any, return_type: Any = None) -> None:
        self.add(kinds.Signature(return_type, argtys))

    def __repr__(self) -> str:
        return f"<numba._DUFunc '{self._function.__name__}'>"

    def add(self, sig: object) -> Loop:
        signature = as_signature(sig)
        function = self._compiled(signature)
        given = (*signature.args, *filter(None, [signature.return_type]))
        self._loops.append(
            Loop(tuple(map(element_dtype, given)), function, Entry(_along(function)))
        )
        return self._loops[-1]

    def loop_for(self, inputs: Sequence[Any], result: Any) -> Loop:
        loop = self._known_loop(inputs, result)
        if loop is None and self._frozen:
            raise self._refusal()
        if loop is None:
            args = [from_dtype(result or kind) for kind in inputs]
            loop = self.add(kinds.Signature(result and from_dtype(result), args))
        if len(loop.dtypes) == self.nin:
            place = self._loops.index(loop)
            try:
                sample = Entry(_on_arrays(loop.function))(*(np.empty(0, x) for x in loop.dtypes))
            except errors.TypingError:
                del self._loops[place]
                raise
            loop = self._loops[place] = loop._replace(dtypes=(*loop.dtypes, sample.dtype))
        return loop

    def choose(self, args: tuple[kinds.Type, ...], kwargs: dict[str, kinds.Type]) -> object:
        if kwargs or len(args) not in (self.nin, self.nin + 1):
            return f"{self._function.__name__}() takes {self.nin} operands, by position"
        try:
            dtypes = [element_dtype(kind) for kind in args[: self.nin]]
        except errors.NumbaError as error:
            return str(error)
        loop = self._known_loop([dtype.type for dtype in dtypes])
        if loop is None and not self._frozen:
            loop = self.add(tuple(map(from_dtype, dtypes)))
        if loop is None:
            return str(self._refusal())
        if len(args) > self.nin:
            return _into_the_last(loop.function)
        has_array = any(isinstance(kind, kinds.Array) for kind in args)
        return _on_arrays(loop.function) if has_array else loop.function

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.ufunc(*args, **kwargs)


def vectorize(ftylist_or_function: Any = (), **options: Any) -> Any:
    given = ftylist_or_function
    if callable(given):
        return DUFunc(given, targetoptions=options)

    def decorate(function: Any) -> DUFunc:
        ufunc = DUFunc(function, targetoptions=options)
        for signature in [given] if isinstance(given, str | kinds.Signature) else given or ():
            ufunc.add(signature)
        if ufunc.ntypes:
            ufunc.disable_compile()
        return ufunc

    return decorate
