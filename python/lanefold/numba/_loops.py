"""What `vectorize` and `guvectorize` share: a loop for each set of dtypes, and the choice."""

from __future__ import annotations

import functools
import types
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from .. import _native, kernel
from .._ufuncs import Definition, DTypes
from . import _kinds as kinds
from . import _texts
from ._dispatcher import Dispatcher, compiled, importable_name
from ._entry import Entry
from ._generic import Generic
from ._typing import as_dtype

_WEAK_KINDS = {int: "iufc", float: "fc", complex: "c"}


class Loop(NamedTuple):
    dtypes: DTypes  # of the inputs, and then of the outputs where those are known
    function: Dispatcher
    entry: Entry  # it takes NumPy's operands, with one outer axis or none


def element_dtype(kind: kinds.Type) -> np.dtype[Any]:
    return as_dtype(kind.dtype if isinstance(kind, kinds.Array) else kind)


def _takes(loop: DTypes, kinds: Sequence[Any], casting: Any) -> bool:
    """Python's numbers give way to arrays, unless they are of a higher kind than all of those."""
    sized = [np.dtype(kind).kind for kind in kinds if kind not in _WEAK_KINDS]

    def fits(kind: Any, dtype: np.dtype[Any]) -> bool:
        holders = _WEAK_KINDS.get(kind, "")
        if any(each in holders for each in sized):
            return dtype.kind in holders
        return kind is dtype.type or bool(np.can_cast(kind, dtype, casting))

    return all(map(fits, kinds, loop))


class _Ufunc(Definition):
    def __init__(self, owner: Loops, written: tuple[bool, ...], fixed: Loop | None) -> None:
        super().__init__()
        self._owner, self._fixed = owner, fixed
        self._entries: dict[tuple[type, ...], Entry] = {}
        self.name, self.doc = owner._function.__name__, owner.__doc__
        self.layout, self.count, self.total = owner.signature, owner.nin, owner.nargs
        self.identity = None if owner.identity == "reorderable" else owner.identity
        self.is_reorderable = owner.identity is not None
        self.written, self.inlined = written, owner
        self.loop, self.updated = self._run, owner._updated()

    def dtypes_for(self, given: list[Any], demanded: list[Any]) -> DTypes:
        inputs = [demanded[k] or given[k] or given[1] for k in range(self.count)]
        loop = self._fixed or self._owner.loop_for(inputs, demanded[-1])
        self._entries.setdefault(tuple(dtype.type for dtype in loop.dtypes), loop.entry)
        return loop.dtypes

    def as_ufunc(self) -> np.ufunc:
        """With no output to leave open, NumPy would overlook a loop that came during a call."""
        ufunc = super().as_ufunc()
        for loop in [self._fixed] if self._fixed else self._owner._loops:
            if self.total == self.count and loop.dtypes not in self._known:
                self._known.add(loop.dtypes)
                self._entries[tuple(dtype.type for dtype in loop.dtypes)] = loop.entry
                _native.add_loop(ufunc, loop.dtypes)
        return ufunc

    def _run(self, *operands: Any) -> None:
        self._entries[tuple(operand.dtype.type for operand in operands)](*operands)

    def reduced(self) -> Any:
        return getattr, (self._owner, "ufunc")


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
        self._writable_args = self._options.pop("writable_args", ())
        if self._options.pop("target", "cpu") not in ("cpu", "parallel"):
            raise NotImplementedError(f"Lanefold lacks the target {options['target']!r}")
        self._loops: list[Loop] = []
        self._frozen = False
        self._ufuncs: dict[object, np.ufunc] = {}

    def _compiled(self, signature: kinds.Signature) -> Dispatcher:
        return compiled(self._function, [signature], {"error_model": "numpy", **self._options})

    def _updated(self) -> Sequence[int]:
        return ()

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

    def _as_ufunc(self, written: tuple[bool, ...], fixed: Loop | None = None) -> np.ufunc:
        if (written, fixed) not in self._ufuncs:
            self._ufuncs[written, fixed] = _Ufunc(self, written, fixed).as_ufunc()
        return self._ufuncs[written, fixed]

    @functools.cached_property
    def ufunc(self) -> np.ufunc:
        return self._as_ufunc((False,) * self.nin)

    def loop_for(self, inputs: Sequence[Any], result: Any) -> Loop:
        """By the scalar types of the inputs, and perhaps of the result."""
        if (loop := self._known_loop(inputs, result)) is None:
            raise self._refusal()
        return loop

    def _known_loop(self, inputs: Sequence[Any], result: Any = None) -> Loop | None:
        loops = [loop for loop in self._loops if result in (None, loop.dtypes[-1].type)]
        for rule in ("no", "safe", *(["same_kind"] if result is not None else [])):
            for loop in loops:
                if _takes(loop.dtypes, inputs, rule):
                    return loop
        return None

    def _refusal(self) -> TypeError:
        return TypeError(
            f"ufunc '{self._function.__name__}' not supported for the input types: no signature "
            "has dtypes to which they can be cast safely"
        )

    def __reduce__(self) -> str | tuple[Any, ...]:
        if name := importable_name(self):
            return name
        options = {**self._options, "identity": self.identity, "writable_args": self._writable_args}
        declared = [loop.function.nopython_signatures[0] for loop in self._loops if self._frozen]
        return _restored, (kernel(self._function), self.signature, declared, options)


def _restored(function: Any, layout: str | None, declared: list[Any], options: Any) -> object:
    from ._gufuncs import guvectorize
    from ._ufuncs import vectorize

    given = [declared] if declared else []
    decorate = guvectorize(*given, layout, **options) if layout else vectorize(*given, **options)
    return decorate(function.py_func)
