"""Overloads, which give a function its code by the types of its arguments."""

from __future__ import annotations

import functools
import types
import typing
from collections.abc import Callable, Mapping
from typing import Any

from .. import _support
from .._annotations import signature_of
from . import _freezing, _kinds, _lowlevel, errors
from ._dispatcher import Dispatcher, compiled
from ._generic import Description, Generic, out_of_scope
from ._kinds import Type
from ._typing import described, typeof
from .types import unicode_type

_Decorator = Callable[[Any], Any]


class Overloads(Generic):
    """The first that gives an implementation wins. Without one, the compiler's own may serve."""

    def __init__(self, name: str, original: object = None) -> None:
        self._name = name
        self._builtin = original if _support.builtin_name(original) else None
        self._choosers: list[tuple[Callable[..., Any], Mapping[str, Any], bool]] = []
        self._chosen: dict[object, Dispatcher | str] = {}

    def add(
        self, chooser: Callable[..., Any], options: Mapping[str, Any], prefers_literals: bool
    ) -> None:
        self._choosers.append((chooser, options, prefers_literals))
        self._chosen = {key: one for key, one in self._chosen.items() if not isinstance(one, str)}

    def _ask(
        self, number: int, args: tuple[Type, ...], kwargs: dict[str, Type]
    ) -> Dispatcher | str:
        key = number, args, tuple(kwargs.items())
        if key not in self._chosen:
            chooser, options, _ = self._choosers[number]
            try:
                signature_of(chooser).bind(*args, **kwargs)
            except TypeError as error:
                return str(error)
            try:
                found = chooser(*args, **kwargs)
            except errors.NumbaError as error:
                found = str(error)
            signatures = [found[0]] if isinstance(found, tuple) else []
            found = found[1] if signatures else found or ""
            self._chosen[key] = (
                found if isinstance(found, str) else compiled(found, signatures, options)
            )
        return self._chosen[key]

    def __lanefold_choose__(
        self, args: tuple[Description, ...], kwargs: dict[str, Description]
    ) -> object:
        reasons = []
        for number, (_, _, prefers_literals) in enumerate(self._choosers):
            for literals in (prefers_literals, not prefers_literals):
                given = tuple(described(each, literals) for each in args)
                named = {name: described(each, literals) for name, each in kwargs.items()}
                found = self._ask(number, given, named)
                if not isinstance(found, str):
                    return found.__lanefold_choose__(args, kwargs)
                reasons.append(found)
        listed = ", ".join(str(described(each)) for each in (*args, *kwargs.values()))
        problem = f"No implementation of function {self._name} found for signature ({listed})"
        return self._builtin or ": ".join(filter(None, dict.fromkeys((problem, *reasons))))


def overload(
    func: Any,
    jit_options: Mapping[str, Any] | None = None,
    strict: bool = True,
    inline: object = "never",
    prefer_literal: bool = False,
    target: str = "cpu",
    **unused: object,
) -> _Decorator:
    def decorate(chooser: Callable[..., Any]) -> Callable[..., Any]:
        if target in ("cpu", "generic"):
            if not isinstance(_freezing.stand_in_of(func), Overloads):
                _freezing.stand_in(func, Overloads(getattr(func, "__name__", repr(func)), func))
            _freezing.stand_in_of(func).add(chooser, jit_options or {}, prefer_literal)
        return chooser

    return decorate


def register_jitable(*args: Any, **options: Any) -> Any:
    """Python runs the function as it is, and compiled code compiles it."""

    def decorate(function: types.FunctionType) -> types.FunctionType:
        _freezing.stand_in(function, compiled(function, [], options))
        return function

    return decorate(*args) if args else decorate


def only_for(kind: Any, chooser: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(chooser)
    def choose(owner: Any, *args: Any, **kwargs: Any) -> Any:
        suits = isinstance(owner, kind) if isinstance(kind, type) else owner == kind
        return chooser(owner, *args, **kwargs) if suits else None

    return choose


def _extend(kind: Any, key: str, options: Mapping[str, Any]) -> _Decorator:
    def decorate(chooser: Callable[..., Any]) -> Callable[..., Any]:
        # No value ever has a type that the program has defined.
        is_own = (kind if isinstance(kind, type) else type(kind)).__module__ == _kinds.__name__
        if is_own and options.get("target", "cpu") in ("cpu", "generic"):
            _freezing.EXTENSIONS.setdefault(key, Overloads(key)).add(
                only_for(kind, chooser),
                options.get("jit_options", {}),
                options.get("prefer_literal", False),
            )
        return chooser

    return decorate


def overload_method(typ: Any, attr: str, **options: Any) -> _Decorator:
    return _extend(typ, f".{attr}()", options)


def overload_attribute(typ: Any, attr: str, **options: Any) -> _Decorator:
    return _extend(typ, f".{attr}", options)


def is_jitted(function: object) -> bool:
    return isinstance(function, Dispatcher)


def intrinsic(*args: Any, **options: Any) -> Any:
    return out_of_scope(args[0], "@intrinsic") if args else intrinsic


def lower_builtin(func: Any, *argtys: object) -> _Decorator:
    if isinstance(func, types.FunctionType) and _support.builtin_name(func) is None:
        _freezing.stand_in(func, _freezing.stand_in_of(func) or out_of_scope(func, "lower_builtin"))
    return lambda implementation: implementation


def get_cython_function_address(module_name: str, function_name: str) -> int:
    import importlib

    from .._foreign import address_in_capsule

    exported = getattr(importlib.import_module(module_name), "__pyx_capi__", {})
    if function_name not in exported:
        raise ValueError(f"No function '{function_name}' found in __pyx_capi__ of '{module_name}'")
    return address_in_capsule(exported[function_name])


class _AsNumbaType:
    """The type for an annotation."""

    def __init__(self) -> None:
        samples = (0, 0.0, 0j, False, None)
        self._known: dict[object, Type] = {type(each): typeof(each) for each in samples}
        self._known.update({None: typeof(None), str: unicode_type})

    def register(self, annotation: object, kind: Type) -> None:
        self._known[annotation] = kind

    def __call__(self, annotation: Any) -> Type:
        if isinstance(annotation, Type):
            return annotation
        if annotation in self._known:
            return self._known[annotation]
        origin, parts = typing.get_origin(annotation), typing.get_args(annotation)
        if len(parts) == 2 and type(None) in parts and origin not in (dict, tuple):
            return _kinds.Optional(self(parts[parts[0] is type(None)]))
        makers: dict[object, Callable[..., Type]] = {
            list: _kinds.ListType,
            dict: _kinds.DictType,
            set: _kinds.Set,
            tuple: lambda *items: _kinds.Tuple(items),
        }
        if origin not in makers:
            raise errors.TypingError(f"Cannot infer Numba type of Python type {annotation}")
        return makers[origin](*map(self, parts))


as_numba_type = _AsNumbaType()

_LOW_LEVEL = """NativeValue box infer infer_getattr lower_cast lower_getattr lower_getattr_generic
    lower_setattr lower_setattr_generic make_attribute_wrapper models overload_classmethod reflect
    register_model type_callable typeof_impl unbox utils""".split()
globals().update({name: _lowlevel.placeholder(name) for name in _LOW_LEVEL})
