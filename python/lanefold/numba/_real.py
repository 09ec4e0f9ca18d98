"""Reads the real Numba's functions and types, so that a kernel can call them with their meaning."""

from __future__ import annotations

import functools
import sys
import types as python_types
from collections.abc import Callable, Iterator
from typing import Any

from .._generics import is_generic
from . import errors, types
from ._dispatcher import Dispatcher, compiled
from ._generic import Generic, Refused, out_of_scope
from ._kinds import Signature
from .extending import Overloads, only_for

_OWN = "_lanefold_stand_in"


def _translated(kind: Any, into: Any) -> Any:
    """The same type from the other set of types, or else an opaque one."""
    name = type(kind).__name__
    if name in ("Integer", "Float", "Complex"):
        return getattr(into, kind.name)
    if name.endswith("Literal"):
        return into.literal(kind.literal_value)
    if name == "Array":
        return into.Array(_translated(kind.dtype, into), kind.ndim, kind.layout, not kind.mutable)
    if name.endswith("Tuple"):
        return into.Tuple([_translated(item, into) for item in kind.types])
    if name == "Omitted":
        return into.Omitted(kind.value)
    inner = {"Optional": "type", "List": "dtype", "ListType": "dtype", "NumberClass": "dtype"}
    if name in inner:
        return getattr(into, name)(_translated(getattr(kind, inner[name]), into))
    plain = {"Boolean": "boolean", "NoneType": "none", "UnicodeType": "unicode_type"}
    return getattr(into, plain[name]) if name in plain else into.Opaque(str(kind))


def _own_signature(signature: Any) -> Signature:
    args = [_translated(kind, types) for kind in signature.args]
    return Signature(_translated(signature.return_type, types), args)


def _of_dispatcher(real: Any) -> Generic:
    if real.targetoptions.get("forceobj"):
        return Refused(f"`{real.__name__}` has `forceobj`, so compiled code cannot call it")
    if _OWN not in vars(real):
        kept = ("parallel", "error_model", "inline")
        options = {name: real.targetoptions.get(name) for name in kept}
        options = {name: value for name, value in options.items() if value}
        options["locals"] = {name: _translated(kind, types) for name, kind in real.locals.items()}
        declared = [] if real._can_compile else real.nopython_signatures
        vars(real)[_OWN] = compiled(real.py_func, list(map(_own_signature, declared)), options)
    own: Dispatcher = vars(real)[_OWN]
    return own


def _with_real_types(chooser: Callable[..., Any]) -> Callable[..., Any]:
    real = sys.modules["numba"]

    @functools.wraps(chooser)
    def choose(*args: Any, **kwargs: Any) -> Any:
        named = {name: _translated(kind, real.types) for name, kind in kwargs.items()}
        try:
            found = chooser(*(_translated(kind, real.types) for kind in args), **named)
        except real.core.errors.NumbaError as error:
            raise errors.TypingError(str(error)) from None
        return (_own_signature(found[0]), found[1]) if isinstance(found, tuple) else found

    return choose


def _is_users(template: Any) -> bool:
    chooser = getattr(template, "_overload_func", None)
    return (getattr(chooser, "__module__", None) or "numba").partition(".")[0] != "numba"


def _registry() -> Any:
    return getattr(sys.modules.get("numba.core.typing.templates"), "builtin_registry", None)


def _templates_of(function: object) -> Iterator[Any]:
    # For `register_jitable` the overload is Numba's own.
    is_users_own = isinstance(function, python_types.FunctionType) and not (
        function.__module__ or ""
    ).startswith(("numpy", "numba"))
    for value, kind in _registry().globals:
        if value is function:
            for template in getattr(kind, "templates", ()):
                if hasattr(template, "_overload_func") and (is_users_own or _is_users(template)):
                    yield template


@functools.cache
def _overloads(function: Any, templates: tuple[Any, ...]) -> Overloads:
    overloads = Overloads(getattr(function, "__name__", ""), function)
    for template in templates:
        options = {
            k: v for k, v in template._jit_options.items() if k in ("error_model", "parallel")
        }
        overloads.add(_with_real_types(template._overload_func), options, template.prefer_literal)
    return overloads


def stand_in_for(value: Any) -> Any:
    """Or None, if the real Numba gives the value no meaning of its own."""
    if is_generic(value):
        return None if isinstance(value, Generic) else _of_dispatcher(value)
    real = sys.modules.get("numba")
    if _registry() is None or real is None or real.__name__ != "numba":
        return None
    if isinstance(value, real.types.Type):
        return _translated(value, types)
    if type(value).__name__ == "_Intrinsic":
        return out_of_scope(value._defn, "@intrinsic")
    own = sys.modules[__package__]
    for name in "get_num_threads get_thread_id literal_unroll literally objmode pndindex".split():
        if value is getattr(real, name, None):
            return getattr(own, name)
    templates = tuple(_templates_of(value))
    return _overloads(value, templates) if templates else None


@functools.cache
def _extensions(count: int) -> dict[str, Overloads]:
    found: dict[str, Overloads] = {}
    for template in _registry().attributes[:count]:
        if _is_users(template):
            is_method = any("Method" in base.__name__ for base in template.__mro__)
            key = f".{template._attr}{'()' if is_method else ''}"
            chooser = _with_real_types(only_for(template.key, template._overload_func))
            found.setdefault(key, Overloads(key)).add(chooser, {}, False)
    return found


def extensions() -> dict[str, Overloads]:
    """The attributes and methods that the program has overloaded in the real Numba."""
    registry = _registry()
    return _extensions(len(registry.attributes)) if type(registry).__name__ == "Registry" else {}
