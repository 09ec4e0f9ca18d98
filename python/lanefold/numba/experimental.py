"""`jitclass`. It makes a plain class, whose methods are compiled and whose fields have types."""

from __future__ import annotations

import functools
import types
import typing
from collections.abc import Callable, Mapping
from typing import Any

from . import _kinds as kinds
from . import _switch, config
from ._casts import Cast, given_out
from ._dispatcher import compiled
from ._generic import defined_by, use_static_types
from ._typing import cast_for, key_of
from .extending import as_numba_type

use_static_types(globals())


class _ClassType:
    def __init__(self, instance_type: kinds.Type, struct: dict[str, kinds.Type]) -> None:
        self.instance_type, self.struct = instance_type, struct


def _method(function: Any) -> Any:
    if function is None:
        return None
    dispatcher = compiled(function, [], {})

    @functools.wraps(function, updated=())
    def method(*args: Any, **kwargs: Any) -> Any:
        return dispatcher(*args, **kwargs)

    return method


def _member(value: object) -> object:
    if isinstance(value, property):
        if value.fdel is not None:
            raise TypeError("deleter is not supported")
        return property(_method(value.fget), _method(value.fset))
    if isinstance(value, staticmethod):
        return staticmethod(_method(value.__func__))
    return _method(value)


def _defined(text: str, name: str, **names: object) -> Callable[..., Any]:
    use_static_types(names)
    return defined_by(text, name, names)


def _field(name: str, kind: kinds.Type) -> property:
    getter = f"def get(self): return given_out(self.field_{name})"
    setter = f"def set(self, value): self.field_{name} = cast(value)"
    return property(
        _defined(getter, "get", given_out=given_out), _defined(setter, "set", cast=Cast(kind, True))
    )


def _constructor(own: object, fields: Mapping[str, kinds.Type]) -> Callable[..., Any]:
    """Numbers start as zero, and what is optional as None."""
    lines = ["def __init__(self, *args, **kwargs):"]
    for name, kind in fields.items():
        if isinstance(kind, kinds.Optional):
            lines.append(f"self.{name} = None")
        elif isinstance(cast_for(kind), type):
            lines.append(f"self.{name} = 0")
    lines.append("own(self, *args, **kwargs)" if own else "pass")
    return _defined("\n    ".join(lines), "__init__", own=own)


def _compiled_class(cls: type, spec: Any) -> type:
    fields = dict(spec or ())
    for name, annotation in typing.get_type_hints(cls).items():
        if name not in fields:
            fields[name] = as_numba_type(annotation)
    if not all(isinstance(name, str) for name in fields):
        raise TypeError(f"spec keys should be strings, got {list(fields)!r}")
    if wrong := [name for name, kind in fields.items() if not isinstance(kind, kinds.Type)]:
        raise TypeError(f"spec values should be Numba type instances, got {fields[wrong[0]]!r}")

    given = {name: value for base in cls.__mro__[-2::-1] for name, value in vars(base).items()}
    is_code = (types.FunctionType, property, staticmethod)
    members = {name: _member(value) for name, value in given.items() if isinstance(value, is_code)}
    if others := [name for name in given.keys() - members.keys() if not name.startswith("__")]:
        raise TypeError(f"class members are not yet supported: {', '.join(sorted(others))}")
    if shadowed := sorted(fields.keys() & members.keys()):
        raise NameError(f"name shadowing: {', '.join(shadowed)}")

    kind = kinds.ClassInstanceType(f"instance.jitclass.{cls.__name__}#{id(cls):x}")
    private = f"_{cls.__name__.lstrip('_')}"
    fields = {private * name.startswith("__") + name: each for name, each in fields.items()}
    vars(kind).update(struct=fields)
    members.update(
        {name: _field(name, each) for name, each in fields.items()},
        __init__=_constructor(members.get("__init__"), fields),
        __slots__=tuple(f"field_{name}" for name in fields),
        __lanefold_type__=key_of(kind),
        _numba_type_=kind,
        class_type=_ClassType(kind, fields),
        _original=cls,  # which keeps its id from being used again
        **{name: getattr(cls, name) for name in ("__doc__", "__module__", "__qualname__")},
    )
    made = type(cls.__name__, (), members)
    as_numba_type.register(made, kind)
    return made


def jitclass(cls_or_spec: Any = None, spec: Any = None) -> Any:
    if not isinstance(cls_or_spec, type):
        return lambda cls: jitclass(cls, spec if cls_or_spec is None else cls_or_spec)
    return cls_or_spec if config.DISABLE_JIT else _compiled_class(cls_or_spec, spec)


__getattr__ = _switch.inner_modules("experimental")
