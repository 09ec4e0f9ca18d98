"""`guvectorize`: a function of small arrays, applied along the other axes of large ones."""

from __future__ import annotations

import functools
import inspect
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from . import _kinds as kinds
from ._dispatcher import Dispatcher, Entry
from ._loops import Loop, Loops, element_dtype, wrapped_like
from ._typing import as_signature, from_dtype

Core = tuple[str, ...]  # the names of the axes that the function sees of one operand
Array = np.ndarray[Any, Any]


def _cores(text: str) -> list[Core]:
    if not re.fullmatch(r"(\((\w+,?)*\),?)*", text):
        raise ValueError(f"bad token in signature {text!r}")
    return [tuple(filter(None, part.split(","))) for part in re.findall(r"\((.*?)\)", text)]


def _along(function: Dispatcher) -> Callable[..., None]:
    def apply(shape: tuple[int, ...], *operands: Any) -> None:
        for at in np.ndindex(shape):
            function(*tuple(operand[at] for operand in operands))

    return apply


def _in_kernels(
    function: Dispatcher, ranks: list[int], are_boxed: list[bool]
) -> Callable[..., None]:
    """The last operand has all the outer axes."""
    apply, own_ranks, boxed = _along(function), tuple(ranks), tuple(are_boxed)

    def spread(operand: Any, shape: tuple[int, ...], rank: int, is_boxed: bool) -> Any:
        array = np.asarray(operand)
        if array.ndim < len(shape) + rank:
            array = np.broadcast_to(array, shape + array.shape[array.ndim - rank :])
        if array.shape[: array.ndim - rank] != shape:
            raise ValueError("the operands of a gufunc differ in their outer axes")
        return array[(...,) + (None,) * is_boxed]

    def call(*operands: Any) -> None:
        shape = operands[-1].shape[: operands[-1].ndim - own_ranks[-1]]
        places = range(len(operands))
        apply(shape, *tuple(spread(operands[k], shape, own_ranks[k], boxed[k]) for k in places))

    return call


def _stretched(array: Array, shape: tuple[int, ...]) -> Array:
    if array.shape == shape:
        return array
    strides = np.broadcast_to(array, shape).strides
    return np.lib.stride_tricks.as_strided(array, shape, strides, writeable=array.flags.writeable)


class GUFunc(Loops):
    """Without signatures it takes its outputs as arguments, and gains a loop for each new call."""

    def __init__(self, py_func: Any, signature: str, options: Mapping[str, Any]) -> None:
        super().__init__(py_func, options)
        self.signature = signature
        inputs, _, outputs = "".join(signature.split()).partition("->")
        self._cores = _cores(inputs) + _cores(outputs)
        self.nin, self.nout = len(_cores(inputs)), len(_cores(outputs))
        if unknown := set().union(*self._cores) - set().union(*_cores(inputs)):
            raise NameError(f"undefined output symbols: {','.join(sorted(unknown))}")

    def __repr__(self) -> str:
        return f"<numba._GUFunc '{self._function.__name__}'>"

    @property
    def is_dynamic(self) -> bool:
        return not self._frozen

    def add(self, fty: object) -> Loop:
        given = as_signature(fty).args
        if not len(given) == self.nargs == len(inspect.signature(self._function).parameters):
            raise TypeError("the signature, the layout and the function differ in their arguments")
        # An operand is often a strided part of its array, whatever was declared.
        own = [
            kind.copy(layout="A", readonly=True) if isinstance(kind, kinds.Array) else kind
            for kind in given
        ]
        function = self._compiled(kinds.Signature(None, own))
        self._loops.append(
            Loop(tuple(map(element_dtype, given)), function, Entry(_along(function)))
        )
        return self._loops[-1]

    def _added_for(self, dtypes: Sequence[Any]) -> Loop:
        def kind(place: int) -> kinds.Type:
            rank, element = len(self._cores[place]), from_dtype(dtypes[place])
            return kinds.Array(element, max(rank, 1), "A") if rank or place >= self.nin else element

        exact = (loop for loop in self._loops if loop.dtypes == tuple(dtypes))
        return next(exact, None) or self.add(tuple(map(kind, range(self.nargs))))

    def _boxed(self, loop: Loop) -> list[bool]:
        """Which operands without axes of their own the function takes as arrays of one element."""
        pairs = zip(self._cores, loop.function.signatures[0], strict=True)
        return [not core and isinstance(kind, kinds.Array) for core, kind in pairs]

    def choose(self, args: tuple[kinds.Type, ...], kwargs: dict[str, kinds.Type]) -> object:
        if kwargs or len(args) != self.nargs:
            return f"compiled code passes all {self.nargs} operands of a gufunc, by position"
        dtypes = tuple(map(element_dtype, args))
        loops = [loop for loop in self._loops if loop.dtypes == dtypes]
        if self._frozen and not loops:
            return str(self._refusal())
        loop = self._added_for(dtypes)
        return _in_kernels(loop.function, list(map(len, self._cores)), self._boxed(loop))

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if not self.nin <= len(args) <= self.nargs:
            raise TypeError(
                f"{self._function.__name__}() takes {self.nin} to {self.nargs} operands"
            )
        out = args[self.nin :] or kwargs.pop("out", None)
        if out is not None:
            out = out if isinstance(out, tuple) else (out,)
            kwargs["out"] = out + (None,) * (self.nout - len(out))
        result = self._overridden("__call__", args[: self.nin], kwargs)
        return self._apply(args[: self.nin], **kwargs) if result is NotImplemented else result

    def _core_axes(self, axes: Any, axis: Any, keepdims: bool) -> list[Any]:
        """For each operand, where its own axes are. With `keepdims` the outputs have some too."""
        counts = [len(core) for core in self._cores]
        if keepdims:
            if any(counts[self.nin :]) or len(set(counts[: self.nin])) > 1:
                raise TypeError(f"`keepdims` does not suit the signature {self.signature}")
            counts = [counts[0]] * self.nargs
        if axis is not None:
            if axes is not None or len(set().union(*self._cores)) != 1 or max(counts) > 1:
                raise TypeError("`axis` needs a signature with one core dimension, and no `axes`")
            return [(axis,) * count for count in counts]
        usual = [tuple(range(-count, 0)) for count in counts]
        if axes is None:
            return usual
        given = [tuple(each) if isinstance(each, tuple | list) else (each,) for each in axes]
        if len(given) == self.nin and not any(self._cores[self.nin :]):
            given += usual[self.nin :]
        if list(map(len, given)) != counts:
            raise ValueError(f"`axes` does not suit the signature {self.signature}")
        return given

    def _sizes(self, arrays: Sequence[Array | None]) -> tuple[tuple[int, ...], dict[str, int]]:
        """The shape of the outer axes, and the length of each named one."""
        outer, sizes = (
            [],
            {name: int(name) for core in self._cores for name in core if name.isdecimal()},
        )
        for place, (array, core) in enumerate(zip(arrays, self._cores, strict=True)):
            if array is None:
                continue
            outer.append(array.shape[: array.ndim - len(core)])
            for name, size in zip(core, array.shape[array.ndim - len(core) :], strict=True):
                if sizes.setdefault(name, size) != size:
                    raise ValueError(
                        f"{self._function.__name__}: operand {place} has a mismatch in its core "
                        f"dimension {name} (size {size} is different from {sizes[name]})"
                    )
        return functools.reduce(
            lambda a, b: a if a == b else np.broadcast_shapes(a, b), outer
        ), sizes

    def _with_core_last(self, array: Array, axes: tuple[int, ...], place: int) -> Array:
        if array.ndim < len(axes):
            raise ValueError(
                f"{self._function.__name__}: operand {place} does not have enough dimensions "
                f"for the signature {self.signature}"
            )
        last = tuple(range(-len(axes), 0))
        moved = array if axes == last else np.moveaxis(array, axes, last)
        kept: Any = (..., *[0] * (len(axes) - len(self._cores[place])))
        return moved[kept]  # type: ignore[no-any-return]

    def _loop(self, inputs: Sequence[Any], outs: Sequence[Any], dtype: Any, casting: str) -> Loop:
        if self._frozen:
            loop = self._loop_for(inputs, dtype, casting)
            if loop is None:
                raise self._refusal()
            return loop
        if any(out is None for out in outs):
            raise TypeError(f"without signatures, {self._function.__name__}() needs its outputs")
        return self._added_for([np.asarray(operand).dtype for operand in (*inputs, *outs)])

    def _apply(
        self,
        inputs: Sequence[Any],
        out: Sequence[Any] = (),
        axes: Any = None,
        axis: Any = None,
        keepdims: bool = False,
        dtype: Any = None,
        casting: Any = "same_kind",
    ) -> Any:
        outs = list(out or [None] * self.nout)
        loop = self._loop(inputs, outs, dtype, casting)
        places = self._core_axes(axes, axis, keepdims)
        given = [*map(np.asarray, inputs, loop.dtypes), *outs]
        views = [
            None if array is None else self._with_core_last(np.asarray(array), places[k], k)
            for k, array in enumerate(given)
        ]
        shape, sizes = self._sizes(views)
        operands = []
        for k, (view, core) in enumerate(zip(views, self._cores, strict=True)):
            whole = shape + tuple(sizes[name] for name in core)
            if view is None:
                own = [*whole[len(shape) :], *[1] * (len(places[k]) - len(core))]
                given[k] = np.empty(_spliced(shape, places[k], own), loop.dtypes[k])
                view = self._with_core_last(given[k], places[k], k)
            elif k >= self.nin and view.shape != whole:
                raise ValueError(f"an output has the shape {view.shape}, where {whole} is needed")
            operands.append(_stretched(view.astype(loop.dtypes[k], copy=False), whole))

        pairs = zip(operands, self._boxed(loop), strict=True)
        loop.entry(
            shape, *(operand[..., None] if is_boxed else operand for operand, is_boxed in pairs)
        )
        results = []
        for k, own_out in enumerate(outs, self.nin):
            if (view := views[k]) is not None and view.dtype != loop.dtypes[k]:
                np.copyto(view, operands[k], casting)
            results.append(wrapped_like(given[k], inputs) if own_out is None else own_out)
        return tuple(results) if self.nout > 1 else results[0] if results else None


def _spliced(outer: tuple[int, ...], axes: tuple[int, ...], sizes: list[int]) -> list[int]:
    rank, rest = len(outer) + len(axes), iter(outer)
    placed = dict(zip(normalize_axis_tuple(axes, rank), sizes, strict=True))
    return [placed[axis] if axis in placed else next(rest) for axis in range(rank)]


def guvectorize(*args: Any, **options: Any) -> Callable[[Any], GUFunc]:
    if len(args) not in (1, 2):
        raise TypeError("guvectorize() takes a layout, perhaps after a list of signatures")
    signatures = [] if len(args) == 1 else args[0]

    def decorate(function: Any) -> GUFunc:
        gufunc = GUFunc(function, args[-1], options)
        for signature in [signatures] if isinstance(signatures, str) else signatures:
            gufunc.add(signature)
        if gufunc.ntypes:
            gufunc.disable_compile()
        return gufunc

    return decorate
