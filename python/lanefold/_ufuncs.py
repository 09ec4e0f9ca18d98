"""NumPy ufuncs from functions. python/native/dispatch/ufuncs.cpp is their other half."""

from __future__ import annotations

import contextlib
import copyreg
import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from . import CompileError, _native, kernel
from ._annotations import signature_of
from ._ufunc_loops import Function, make_chooser, make_inlined, make_loop

DTypes = tuple[np.dtype[Any], ...]

WEAK = {int: 1, float: 1.0, complex: 1j}


def _dtypes_in(signature: str | Sequence[Any]) -> tuple[np.dtype[Any], ...]:
    """From "f8(f8, i4)", "void(f8[:], f8[:])" or a sequence of dtypes. A result comes last."""
    if not isinstance(signature, str):
        return tuple(map(np.dtype, signature))
    result, _, arguments = re.sub(r"\[.*?\]|\s|\)", "", signature).rpartition("(")
    names = [*arguments.split(","), *(() if result in ("", "void") else (result,))]
    return tuple(np.dtype("bool" if name == "boolean" else name) for name in names)


def resolved_dtypes(kinds: list[type], given: list[Any]) -> list[np.dtype[Any]]:
    """A time or a record that is not given is like the first that is."""
    known = [dtype for dtype in given if dtype is not None]

    def resolved(kind: type, own: Any) -> Any:
        letter = np.dtype(kind).kind
        kin = "Mm" if letter in "Mm" else "V" if letter == "V" else ""
        like = next((x for x in (own, *known) if x is not None and x.kind in kin), None)
        if like is None:
            return np.dtype(kind)
        return like if letter == "V" else np.dtype(letter + like.str[2:])

    return list(map(resolved, kinds, given))


class Definition:
    """What python/native/dispatch/ufuncs.cpp needs of a ufunc."""

    name: str
    doc: str | None
    layout: str | None
    count: int  # of inputs
    total: int
    identity: object = None
    is_reorderable = False
    written: Sequence[bool]  # which inputs the loop may write
    updated: Sequence[int] = ()  # the operands whose casts NumPy copies both in and out
    loop: Callable[..., None]
    inlined: object  # what stands for it in a kernel

    def __init__(self) -> None:
        self._known: set[DTypes] = set()
        self._settled: set[DTypes] = set()

    def dtypes_for(self, given: list[Any], demanded: list[Any]) -> DTypes:
        """Those of a loop, from scalar types or None. The same inputs must have only one loop."""
        raise NotImplementedError

    def reduced(self) -> Any:
        raise NotImplementedError

    def choose(self, ufunc: np.ufunc, given: list[Any], demanded: list[Any]) -> tuple[Any, Any]:
        """The dtypes of a loop, and the set of those that NumPy has loops for."""
        dtypes = self.dtypes_for(given, demanded)
        is_mixed = self.layout is None and self.count == 2 and dtypes[0] == dtypes[2] != dtypes[1]
        if is_mixed and dtypes not in self._settled:
            # This loop also fits a reduction of its second dtype, unless NumPy has settled that.
            self._settled.add(dtypes)
            with contextlib.suppress(TypeError, CompileError):
                ufunc.resolve_dtypes((None, dtypes[1], None), reduction=True)
        return dtypes, self._known

    def as_ufunc(self) -> np.ufunc:
        outputs = self.total - self.count
        return _native.make_ufunc(self, self.count, outputs, self.name, self.doc, self.layout)


class _OfKernel(Definition):
    def __init__(
        self, function: Any, layout: str | None, signatures: Sequence[Any], options: dict[str, Any]
    ) -> None:
        super().__init__()
        self.recipe = kernel(function), layout, signatures, dict(options)
        function = self.recipe[0].py_func
        self.identity = options.pop("identity", None)
        self.is_reorderable = self.identity is not None
        self.name, self.doc, self.layout = function.__name__, function.__doc__, layout
        parameters = signature_of(function).parameters.values()
        arity = sum(p.default is p.empty for p in parameters)
        if any(p.kind in (p.VAR_POSITIONAL, p.VAR_KEYWORD) for p in parameters):
            raise TypeError(f"{self.name}() must name each of its operands")

        text = layout or "()" * arity + "->()"
        if not re.fullmatch(
            r"(\(([a-zA-Z_]\w*,?)*\),?)+->(\(([a-zA-Z_]\w*,?)*\),?)+", text := "".join(text.split())
        ):
            raise ValueError(f"{text!r} is not a layout such as '(n),()->(n)'")
        names = list(dict.fromkeys(re.findall(r"\w+", text)))
        cores = tuple(
            tuple(map(names.index, re.findall(r"\w+", core)))
            for core in re.findall(r"\(.*?\)", text)
        )
        self.count, self.total = text.partition("->")[0].count("("), len(cores)
        self.writes = layout is not None and arity == self.total
        declared = tuple(map(_dtypes_in, signatures))
        if arity not in (self.count, self.total) or any(len(row) != self.total for row in declared):
            raise TypeError(
                f"{self.name}(), its layout and its signatures differ in their operands"
            )

        choose = make_chooser(function, cores, self.writes, declared)
        loop = make_loop(function, cores, self.count, self.writes)
        self.loop = kernel(loop, **options)
        self.inlined = make_inlined(function, cores, self.count, choose, loop, self.writes)
        self._probe = kernel(lambda *inputs: tuple(np.zeros(0, dtype) for dtype in choose(*inputs)))
        self.written = (False,) * self.count

    def dtypes_for(self, given: list[Any], demanded: list[Any]) -> DTypes:
        """A dtype that is demanded of the result is given to the inputs."""
        inputs = [demanded[k] or demanded[-1] or given[k] or given[1] for k in range(self.count)]
        if not all(np.dtype(t).kind in "biufc" or t.__name__ == "bfloat16" for t in inputs):
            raise TypeError(f"ufunc {self.name!r} takes only numbers")
        return tuple(a.dtype for a in self._probe(*(WEAK.get(t) or t(1) for t in inputs)))

    def reduced(self) -> Any:
        return _ufunc, self.recipe


def _ufunc(
    function: Any, layout: str | None, signatures: Sequence[Any], options: dict[str, Any]
) -> np.ufunc:
    return _OfKernel(function, layout, signatures, dict(options)).as_ufunc()


def _reduce(ufunc: np.ufunc) -> Any:
    """Ours travel by value, as kernels do."""
    own = _native.definition_of(ufunc)
    return _numpys_reduce(ufunc) if own is None else own.reduced()


_numpys_reduce = copyreg.dispatch_table[np.ufunc]
copyreg.pickle(np.ufunc, _reduce)


def _listed(signatures: str | Sequence[Any]) -> Sequence[Any]:
    return [signatures] if isinstance(signatures, str) else signatures


def vectorize(function_or_signatures: Any = (), /, **options: Any) -> Any:
    """Makes a ufunc of a function of scalars. It takes `identity`, and the options of `kernel`."""
    if callable(function_or_signatures):
        return _ufunc(function_or_signatures, None, (), options)
    return lambda function: _ufunc(function, None, _listed(function_or_signatures), options)


def guvectorize(*arguments: Any, **options: Any) -> Callable[[Function], np.ufunc] | Any:
    """Makes a gufunc with a layout such as "(n),()->(n)", which may follow a list of signatures.

    The function returns its results, or else takes its outputs and writes them.
    """
    if len(arguments) not in (1, 2) or not isinstance(arguments[-1], str):
        raise TypeError("guvectorize() takes a layout, perhaps after a list of signatures")
    first, layout = arguments[0] if len(arguments) == 2 else (), arguments[-1]
    if callable(first):
        return _ufunc(first, layout, (), options)
    return lambda function: _ufunc(function, layout, _listed(first), options)
