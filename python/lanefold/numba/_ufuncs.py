"""`vectorize`: a function of numbers, applied to the elements of arrays."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from . import _kinds as kinds
from . import errors
from ._dispatcher import Dispatcher, Entry
from ._generic import Builtin, use_static_types
from ._loops import Loop, Loops, element_dtype, wrapped_like
from ._typing import as_signature, from_dtype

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


def _scan(function: Dispatcher) -> Callable[..., None]:
    def scan(rows: Any, totals: Any, keeps_all: bool) -> None:
        """`totals` starts with the first of each row."""
        for i in range(rows.shape[0]):
            for k in range(rows.shape[1]):
                before = k if keeps_all else 0
                totals[i, before + keeps_all] = function(totals[i, before], rows[i, k])

    return scan


class DUFunc(Loops):
    """Without signatures it gains a loop whenever none of those that it has will serve."""

    nout = 1

    def __init__(self, py_func: Any, options: Mapping[str, Any] | None = None) -> None:
        super().__init__(py_func, options or {})
        self.nin = len(inspect.signature(self._function).parameters)
        self._scans: dict[Dispatcher, Entry] = {}

    def __repr__(self) -> str:
        return f"<numba._DUFunc '{self._function.__name__}'>"

    def add(self, sig: object) -> Loop:
        signature = as_signature(sig)
        function = self._compiled(signature)
        given = (*signature.args, *filter(None, [signature.return_type]))
        self._loops.append(
            Loop(tuple(map(element_dtype, given)), function, Entry(_on_arrays(function)))
        )
        return self._loops[-1]

    def _loop(self, inputs: Sequence[Any], dtype: Any = None, casting: str = "same_kind") -> Loop:
        loop = self._loop_for(inputs, dtype, casting)
        if loop is None and self._frozen:
            raise self._refusal()
        if loop is None:
            loop = self.add(tuple(from_dtype(dtype or np.asarray(x).dtype) for x in inputs))
        if len(loop.dtypes) == self.nin:
            place = self._loops.index(loop)
            try:
                result = loop.entry(*(np.empty(0, each) for each in loop.dtypes))
            except errors.TypingError:
                del self._loops[place]
                raise
            loop = self._loops[place] = loop._replace(dtypes=(*loop.dtypes, result.dtype))
        return loop

    def choose(self, args: tuple[kinds.Type, ...], kwargs: dict[str, kinds.Type]) -> object:
        if kwargs or len(args) not in (self.nin, self.nin + 1):
            return f"{self._function.__name__}() takes {self.nin} operands, by position"
        try:
            samples = [np.empty(0, element_dtype(kind)) for kind in args[: self.nin]]
        except errors.NumbaError as error:
            return str(error)
        loop = self._loop_for(samples, None, "safe")
        if loop is None and not self._frozen:
            loop = self.add(tuple(from_dtype(sample.dtype) for sample in samples))
        if loop is None:
            return str(self._refusal())
        if len(args) > self.nin:
            return _into_the_last(loop.function)
        has_array = any(isinstance(kind, kinds.Array) for kind in args)
        return _on_arrays(loop.function) if has_array else loop.function

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if len(args) not in (self.nin, self.nin + 1):
            raise TypeError(f"{self._function.__name__}() takes {self.nin} operands, and an output")
        if len(args) > self.nin:
            kwargs["out"] = args[-1]
        if kwargs.get("out") is not None and not isinstance(kwargs["out"], tuple):
            kwargs["out"] = (kwargs["out"],)
        result = self._overridden("__call__", args[: self.nin], kwargs)
        return self._apply(args[: self.nin], **kwargs) if result is NotImplemented else result

    def _apply(
        self,
        inputs: Sequence[Any],
        out: tuple[Any] | None = None,
        where: Any = True,
        dtype: Any = None,
        casting: Any = "same_kind",
        order: Any = "K",
        subok: bool = True,
    ) -> Any:
        loop = self._loop(inputs, dtype, casting)
        arrays = [np.asarray(x) for x in inputs]
        arrays = [
            x if x.dtype.isnative and x.dtype.char not in "eg" else x.astype(own)
            for x, own in zip(arrays, loop.dtypes, strict=False)
        ]
        target = out[0] if out else None
        if where is not True:
            if target is None:
                target = np.empty(np.broadcast(where, *arrays).shape, loop.dtypes[-1])
            mask = np.broadcast_to(where, target.shape)
            target[mask] = loop.entry(*(np.broadcast_to(x, mask.shape)[mask] for x in arrays))
            return target
        result = np.asarray(loop.entry(*arrays), order=order)
        if target is None:
            return wrapped_like(result, inputs if subok else ())
        np.copyto(target, result, casting)
        return target

    def _scanned(self, array: Any, axes: list[int], dtype: Any, start: Any, keeps_all: bool) -> Any:
        """The axes are taken as one, which comes last."""
        if self.nin != 2:
            raise ValueError("only a function of two operands can reduce or accumulate")
        a = np.asarray(array, dtype)
        loop = self._loop((a, a))
        moved = np.moveaxis(a, axes, range(a.ndim - len(axes), a.ndim))
        kept, folded = moved.shape[: a.ndim - len(axes)], moved.shape[a.ndim - len(axes) :]
        rows = moved.reshape(np.prod(kept, dtype=int), np.prod(folded, dtype=int))
        totals = np.empty((len(rows), rows.shape[1] if keeps_all else 1), loop.dtypes[-1])
        if totals.size:
            if start is None and not rows.size:
                raise ValueError("zero-size array to reduction operation which has no identity")
            totals[:, 0] = rows[:, 0] if start is None else start
            scan = self._scans.setdefault(loop.function, Entry(_scan(loop.function)))
            scan(rows[:, start is None :], totals, keeps_all)
        return totals.reshape(*kept, totals.shape[1])

    def reduce(
        self,
        array: Any,
        axis: Any = 0,
        dtype: Any = None,
        out: Any = None,
        keepdims: bool = False,
        initial: Any = None,
    ) -> Any:
        rank = np.ndim(array)
        listed = np.lib.array_utils.normalize_axis_tuple(
            range(rank) if axis is None else axis, rank
        )
        if len(listed) > 1 and self.identity is None:
            raise ValueError("this reduction is not reorderable, so at most one axis may be given")
        start = self.identity if initial is None and self.identity != "reorderable" else initial
        result = self._scanned(array, sorted(listed), dtype, start, False)[..., 0]
        return _delivered(np.expand_dims(result, listed) if keepdims else result, out)

    def accumulate(self, array: Any, axis: int = 0, dtype: Any = None, out: Any = None) -> Any:
        return _delivered(
            np.moveaxis(self._scanned(array, [axis], dtype, None, True), -1, axis), out
        )

    def reduceat(self, array: Any, indices: Any, axis: int = 0, dtype: Any = None) -> Any:
        a = np.moveaxis(np.asarray(array), axis, 0)
        if not all(0 <= start < len(a) for start in indices):
            raise IndexError("an index of `reduceat` is out of bounds")
        spans = zip(indices, [*indices[1:], len(a)], strict=True)
        parts = (a[start : max(stop, start + 1)] for start, stop in spans)
        return np.stack(
            [self._scanned(part, [0], dtype, None, False)[..., 0] for part in parts], axis
        )

    def outer(self, a: Any, b: Any, **kwargs: Any) -> Any:
        return self(np.reshape(a, np.shape(a) + (1,) * np.ndim(b)), b, **kwargs)

    def at(self, a: Any, indices: Any, b: Any = None) -> None:
        places = np.arange(a.size).reshape(a.shape)[indices]
        others = () if b is None else (np.broadcast_to(b, places.shape).flat,)
        for place, *rest in zip(places.flat, *others, strict=True):
            a.flat[place] = self(a.flat[place], *rest)


def _delivered(result: np.ndarray[Any, Any], out: Any) -> Any:
    if out is None:
        return result if result.ndim else result[()]
    target = out[0] if isinstance(out, tuple) else out
    target[...] = result
    return target


def vectorize(ftylist_or_function: Any = (), **options: Any) -> Any:
    given = ftylist_or_function
    if callable(given):
        return DUFunc(given, options)

    def decorate(function: Any) -> DUFunc:
        ufunc = DUFunc(function, options)
        for signature in [given] if isinstance(given, str | kinds.Signature) else given or ():
            ufunc.add(signature)
        if ufunc.ntypes:
            ufunc.disable_compile()
        return ufunc

    return decorate
