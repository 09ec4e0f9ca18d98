"""`jit` and `njit`, and the functions that they make."""

from __future__ import annotations

import functools
import inspect
import sys
import types
from collections.abc import Callable, Mapping
from typing import Any

from .. import kernel
from .._annotations import signature_of
from . import _literals, _texts, config, errors
from ._entry import NO_MATCH, Entry, about_function
from ._freezing import Frozen
from ._generic import Generic, Refused
from ._kinds import Omitted, Signature, Tuple, Type
from ._python_calls import sample_of
from ._typing import FUNCTION, as_signature, cast_for, parsed, total_cost, typeof
from .types import unsigned_domain

_OPTIONS = frozenset(
    """boundscheck cache debug error_model fastmath forceinline forceobj inline looplift
    no_cfunc_wrapper no_cpython_wrapper no_rewrites nogil nopython parallel target _nrt
    _dbg_extend_lifetimes _dbg_optnone""".split()
)


class Dispatcher(Entry, Generic):
    """A function with Numba's meaning. Each set of argument types is compiled at its first call."""

    _numba_type_ = FUNCTION

    def __init__(
        self,
        py_func: types.FunctionType,
        locals: Mapping[str, Type | str] | None = None,
        targetoptions: Mapping[str, Any] | None = None,
    ) -> None:
        Entry.__init__(self, self)
        functools.update_wrapper(self, py_func, updated=())
        self.py_func = py_func
        self.__code__, self.__defaults__ = py_func.__code__, py_func.__defaults__
        self.locals = {k: parsed(v) if isinstance(v, str) else v for k, v in (locals or {}).items()}
        self.targetoptions = dict(targetoptions or {})
        self._source = _texts.remember(py_func)
        self._can_compile = True
        self._frozen: dict[Signature, Frozen] = {}
        self._copies: dict[Signature, types.FunctionType] = {}
        self._inlined: dict[tuple[Any, ...], Dispatcher] = {}

    @property
    def signatures(self) -> list[tuple[Type, ...]]:
        return [signature.args for signature in self._frozen]

    @property
    def nopython_signatures(self) -> list[Signature]:
        """The return type is None where it was not declared."""
        return list(self._frozen)

    @property
    def overloads(self) -> dict[tuple[Type, ...], Signature]:
        return {signature.args: signature for signature in self._frozen}

    def compile(self, sig: object) -> Dispatcher:
        """Reads the function's globals now. Its code is made when it is first called."""
        if not self._can_compile:
            raise RuntimeError("compilation disabled")
        signature = as_signature(sig)
        if signature.args not in self.signatures:
            self._frozen[signature] = Frozen(self.py_func, self.targetoptions)
        return self

    def disable_compile(self, val: bool = True) -> None:
        self._can_compile = not val

    def recompile(self) -> None:
        self._frozen = {sig: Frozen(self.py_func, self.targetoptions) for sig in self._frozen}
        self._copies.clear()
        self._inlined.clear()
        for key in [key for key in vars(self) if key.startswith("(")]:
            delattr(self, key)

    def enable_caching(self) -> None:
        """Lanefold's cache is always on."""

    def explain(self, *args: Any, **kwargs: Any) -> str:
        return about_function(self.kernel().explain(*args, **kwargs), self.py_func.__name__)

    def as_named_in(self, callers_options: Mapping[str, Any]) -> Dispatcher:
        """Under `inline="always"` its body is the caller's: no signature, `locals` or options."""
        if self.targetoptions.get("inline") != "always":
            return self
        options = {
            k: callers_options[k] for k in ("error_model", "parallel") if k in callers_options
        }
        made = Dispatcher(self.py_func, None, options)
        return self._inlined.setdefault(tuple(map(str, options.items())), made)

    def _report(self, signature: Any, report: Callable[..., str]) -> Any:
        """For one set of argument types, or else a dict for all that are known."""
        if signature is None:
            return {own: self._report(own, report) for own in self.signatures}
        given = [kind for kind in as_signature(signature).args if not isinstance(kind, Omitted)]
        return report(*map(sample_of, given))

    def inspect_llvm(self, signature: Any = None) -> Any:
        return self._report(signature, functools.partial(self.kernel().source, "llvm"))

    def inspect_asm(self, signature: Any = None) -> Any:
        return self._report(signature, functools.partial(self.kernel().source, "asm"))

    def inspect_types(self, file: Any = None, signature: Any = None, **style: object) -> None:
        for own in [signature] if signature else self.signatures:
            print(f"{self.py_func.__name__} {own}\n{self._report(own, self.explain)}", file=file)

    def parallel_diagnostics(self, signature: Any = None, level: int = 1) -> None:
        self.inspect_types(signature=signature)

    @functools.cached_property
    def _parameters(self) -> inspect.Signature:
        return signature_of(self.py_func, follow_wrapped=False)

    def _in_order(self, args: tuple[Type, ...], kwargs: dict[str, Type]) -> dict[str, Type]:
        given = self._parameters.bind(*args, **kwargs).arguments
        ordered: dict[str, Type] = {}
        for name, parameter in self._parameters.parameters.items():
            if parameter.kind is parameter.VAR_KEYWORD:
                raise TypeError(f"`**{name}` is not supported")
            if parameter.kind is parameter.VAR_POSITIONAL:
                ordered[name] = Tuple(given.get(name, ()))
            else:
                ordered[name] = given[name] if name in given else Omitted(parameter.default)
        return ordered

    def _nearest(self, given: tuple[Type, ...]) -> Signature | str:
        def cost_of(signature: Signature) -> int | None:
            pairs = zip(given, signature.args, strict=False)
            passed = [
                typeof(own.value) if isinstance(own, Omitted) and own != wanted else own
                for own, wanted in pairs
            ]
            return total_cost(passed, signature.args) if len(passed) == len(given) else None

        costs = {sig: cost for sig in self._frozen if (cost := cost_of(sig)) is not None}
        best = [signature for signature in costs if costs[signature] == min(costs.values())]
        # The layout of an array is not known here, and changes nothing.
        if len({(*map(cast_for, sig.args), cast_for(sig.return_type)) for sig in best}) == 1:
            return best[0]
        problem = f"ambiguous among {best}" if best else ""
        return f"{NO_MATCH} {', '.join(map(str, given))}{problem and ': ' + problem}"

    def choose(self, args: tuple[Type, ...], kwargs: dict[str, Type]) -> object:
        try:
            named = self._in_order(args, kwargs)
        except TypeError as error:
            return f"{NO_MATCH} of {self.py_func.__name__}(): {error}"
        given = tuple(named.values())
        if self._can_compile:
            self.compile(given)
        signature = self.overloads.get(given) or self._nearest(given)
        if isinstance(signature, str):
            return signature
        if signature not in self._copies:
            declared: dict[str, Type | None] = {f"<{k}>": v for k, v in self.locals.items()}
            if not self._can_compile:
                declared.update(zip((f"({name})" for name in named), signature.args, strict=True))
            if not inspect.isgeneratorfunction(self.py_func):
                declared["<return>"] = signature.return_type
            self._copies[signature] = self._frozen[signature].with_types(declared)
        return self._copies[signature]

    def _takes_literals(self) -> bool:
        places = _literals.places_of_literals(self.py_func)

        @functools.cache
        def entry_for(values: tuple[Any, ...], kinds: tuple[type, ...]) -> Entry:
            return Entry(_literals.with_constants(self, values))

        def call(*args: Any, **kwargs: Any) -> Any:
            bound = self._parameters.bind(*args, **kwargs)
            args, kwargs = bound.args, bound.kwargs
            values = tuple(
                x if k in places and isinstance(x, int) else None for k, x in enumerate(args)
            )
            return entry_for(values, tuple(map(type, values)))(*args, **kwargs)

        self._call = call
        return True

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else types.MethodType(self, instance)

    def __repr__(self) -> str:
        return f"CPUDispatcher({self.py_func})"

    def __deepcopy__(self, memo: object) -> Dispatcher:
        return self

    def __reduce__(self) -> str | tuple[Any, ...]:
        if name := importable_name(self):
            return name
        signatures = [] if self._can_compile else list(self._frozen)
        # The state comes last, so that a function may call itself.
        state = kernel(self.py_func), self.locals, self.targetoptions, signatures
        return object.__new__, (Dispatcher,), state

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        Dispatcher.__init__(self, state[0].py_func, state[1], state[2])
        _declare(self, state[3])


class InPython(Refused):
    """A function under `forceobj`, which asks for Python's own objects. So Python runs it."""

    def __init__(self, py_func: types.FunctionType, is_eager: bool) -> None:
        super().__init__(f"`{py_func.__name__}` has `forceobj`, so compiled code cannot call it")
        functools.update_wrapper(self, py_func, updated=())
        self.py_func = py_func
        self._copy = self._frozen() if is_eager else None

    def _frozen(self) -> types.FunctionType:
        own = self.py_func
        cells = tuple(map(_copy_of_cell, own.__closure__ or ()))
        copy = types.FunctionType(own.__code__, own.__globals__, None, own.__defaults__, cells)
        copy.__kwdefaults__ = own.__kwdefaults__
        return copy

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        self._copy = self._copy or self._frozen()
        return self._copy(*args, **kwargs)

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else types.MethodType(self, instance)

    def __reduce__(self) -> str | tuple[Any, ...]:
        return importable_name(self) or (InPython, (self.py_func, False))


def _copy_of_cell(cell: types.CellType) -> types.CellType:
    try:
        return types.CellType(cell.cell_contents)
    except ValueError:  # it has no value yet
        return cell


def importable_name(function: Any) -> str | None:
    module = None if function.__module__ == "__main__" else sys.modules.get(function.__module__)
    name: str = function.__qualname__
    return name if getattr(module, name, None) is function else None


def _unsigned_parameters(dispatcher: Dispatcher) -> dict[int, str]:
    """Those that are in every signature, by their places."""
    code = dispatcher.py_func.__code__
    return {
        place: code.co_varnames[place]
        for place, kinds in enumerate(zip(*dispatcher.signatures, strict=False))
        if place < code.co_argcount and unsigned_domain.issuperset(kinds)
    }


def _declare(dispatcher: Dispatcher, signatures: list[Any]) -> Dispatcher:
    for signature in signatures:
        dispatcher.compile(signature)
    dispatcher.disable_compile(bool(signatures))
    dispatcher.refuse_negatives(_unsigned_parameters(dispatcher))
    return dispatcher


def compiled(function: Any, signatures: list[Any], options: Mapping[str, Any]) -> Dispatcher:
    """As `njit`, whatever NUMBA_DISABLE_JIT says."""
    options = dict(options)
    declared = options.pop("locals", None)
    if unknown := options.keys() - _OPTIONS:
        raise KeyError(f"Unrecognized options: {unknown}")
    if options.get("error_model", "python") not in ("python", "numpy"):
        raise ValueError(f"there is no error_model {options['error_model']!r}")
    function = getattr(function, "py_func", function)
    if not isinstance(function, types.FunctionType):
        raise TypeError(f"The decorated object is not a function (got type {type(function)}).")
    return _declare(Dispatcher(function, declared, {"nopython": True, **options}), signatures)


def jit(signature_or_function: Any = None, locals: Any = None, **options: Any) -> Any:
    given = signature_or_function
    is_function = callable(given) and not isinstance(given, Type)
    signatures = [] if given is None or is_function else given if type(given) is list else [given]
    if options.pop("pipeline_class", None) is not None:
        raise errors.UnsupportedError("Lanefold has none of Numba's passes, so no `pipeline_class`")

    def decorate(function: Any) -> Any:
        if isinstance(function, Dispatcher):
            raise TypeError(f"A jit decorator was called on an already jitted function {function}")
        if config.DISABLE_JIT:
            return function
        if options.get("forceobj"):
            return InPython(function, bool(signatures))
        return compiled(function, signatures, {**options, "locals": locals})

    return decorate(given) if is_function else decorate


def njit(*args: Any, **options: Any) -> Any:
    options.pop("forceobj", None)
    return jit(*args, **{**options, "nopython": True})


def jit_module(**options: Any) -> None:
    scope = sys._getframe(1).f_globals
    for name, value in scope.items():
        if isinstance(value, types.FunctionType) and value.__globals__ is scope:
            scope[name] = jit(value, **options)
