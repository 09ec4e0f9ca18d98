"""`guvectorize`: a function of small arrays, applied along the other axes of large ones."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from .._annotations import signature_of
from . import _kinds as kinds
from ._dispatcher import Dispatcher
from ._entry import Entry
from ._loops import Loop, Loops, element_dtype
from ._typing import as_signature, from_dtype

Core = tuple[str, ...]  # the names of the axes that the function sees of one operand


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


def _for_numpy(
    function: Dispatcher, ranks: list[int], are_boxed: list[bool]
) -> Callable[..., None]:
    own_ranks, boxed = tuple(ranks), tuple(are_boxed)

    def part(operand: Any, k: int, i: int) -> Any:
        at = (i,) if operand.ndim > own_ranks[k] else ()
        return operand[(...,) + (None,) * boxed[k]][at]

    def apply(*operands: Any) -> None:
        places = range(len(operands))
        counts = tuple(len(operands[k]) for k in places if operands[k].ndim > own_ranks[k])
        for i in range(counts[-1] if counts else 1):
            function(*tuple(part(operands[k], k, i) for k in places))

    return apply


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

    def _updated(self) -> Sequence[int]:
        names = list(signature_of(self._function).parameters)
        asked = (names.index(x) if isinstance(x, str) else x for x in self._writable_args)
        return [*(place for place in asked if 0 <= place < self.nin), *range(self.nin, self.nargs)]

    def add(self, fty: object) -> Loop:
        given = as_signature(fty).args
        if not len(given) == self.nargs == len(signature_of(self._function).parameters):
            raise TypeError("the signature, the layout and the function differ in their arguments")
        # An operand is often a strided part of its array, whatever was declared.
        own = [
            kind.copy(layout="A", readonly=True) if isinstance(kind, kinds.Array) else kind
            for kind in given
        ]
        function = self._compiled(kinds.Signature(None, own))
        entry = Entry(_for_numpy(function, *self._ranks_and_boxes(function)))
        self._loops.append(Loop(tuple(map(element_dtype, given)), function, entry))
        return self._loops[-1]

    def _added_for(self, dtypes: Sequence[Any]) -> Loop:
        def kind(place: int) -> kinds.Type:
            rank, element = len(self._cores[place]), from_dtype(dtypes[place])
            return kinds.Array(element, max(rank, 1), "A") if rank or place >= self.nin else element

        exact = (loop for loop in self._loops if loop.dtypes == tuple(dtypes))
        return next(exact, None) or self.add(tuple(map(kind, range(self.nargs))))

    def _ranks_and_boxes(self, function: Dispatcher) -> tuple[list[int], list[bool]]:
        """An operand without axes of its own may be boxed, as an array of one element."""
        pairs = zip(self._cores, function.signatures[0], strict=True)
        boxes = [not core and isinstance(kind, kinds.Array) for core, kind in pairs]
        return list(map(len, self._cores)), boxes

    def choose(self, args: tuple[kinds.Type, ...], kwargs: dict[str, kinds.Type]) -> object:
        if kwargs or len(args) != self.nargs:
            return f"compiled code passes all {self.nargs} operands of a gufunc, by position"
        dtypes = tuple(map(element_dtype, args))

        def takes(loop: Loop, rule: Any) -> bool:
            rules: list[Any] = ["no" if isinstance(kind, kinds.Array) else rule for kind in args]
            return all(map(np.can_cast, dtypes, loop.dtypes, rules))

        loops = (loop for rule in ("no", "safe") for loop in self._loops if takes(loop, rule))
        loop = next(loops, None) if self._frozen else self._added_for(dtypes)
        if loop is None:
            return str(self._refusal())
        return _in_kernels(loop.function, *self._ranks_and_boxes(loop.function))

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if not self.nin <= len(args) <= self.nargs:
            name = self._function.__name__
            raise TypeError(f"{name}() takes {self.nin} to {self.nargs} operands")
        written = tuple(isinstance(x, np.ndarray) and x.flags.writeable for x in args[: self.nin])
        if self._frozen:
            return self._as_ufunc(written)(*args, **kwargs)
        out = args[self.nin :] or kwargs.get("out", ())
        operands = (*args[: self.nin], *(out if isinstance(out, tuple) else (out,)))
        if len(operands) < self.nargs or any(operand is None for operand in operands):
            raise TypeError(f"without signatures, {self._function.__name__}() needs its outputs")
        loop = self._added_for([np.asarray(operand).dtype for operand in operands])
        return self._as_ufunc(written, loop)(*args, **kwargs)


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
