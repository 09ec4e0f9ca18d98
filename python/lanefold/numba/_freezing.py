"""Makes the copy of a function that the compiler sees.

Its globals and cells keep the values that they have now, with Numba's names replaced by what stands
for them in a kernel. Its globals also hold its types: see src/front/lowering/static_typing.h.
"""

from __future__ import annotations

import builtins
import contextlib
import sys
import types
import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np

from .. import _sources, _support
from .._locate import codes_in
from . import _texts, _threads
from ._generic import Refused, use_static_types
from ._kinds import Type
from ._lowlevel import is_placeholder
from ._typing import cast_for, key_of

# By the id of a value: the value, and what stands for it.
_STAND_INS: dict[int, tuple[object, object]] = {}
# By ".name" or ".name()": what is asked first for an attribute or a method.
EXTENSIONS: dict[str, Any] = {}

_LARGEST_COPIED_ARRAY = 10**6  # bytes; Numba too reads a larger one where it lies
_NUMPYS_LAZY_MODULES = ("fft", "lib", "linalg", "polynomial", "random")
_MISSING: Any = object()
_type_classes: dict[Type, type] = {}


def stand_in(value: object, replacement: object) -> None:
    _STAND_INS[id(value)] = value, replacement


def stand_in_of(value: object) -> Any:
    return _STAND_INS.get(id(value), (None, None))[1]


def type_in_kernels(kind: Type) -> object:
    """A scalar type is a dtype there. Any other is a class, which says what it stands for."""
    if hasattr(kind, "__lanefold_builtin__"):
        return kind
    if kind not in _type_classes:
        _type_classes[kind] = type(kind.name, (), {"__lanefold_type__": key_of(kind)})
    return _type_classes[kind]


def _member(module: types.ModuleType, name: str) -> Any:
    value = vars(module).get(name, _MISSING)
    may_be_lazy = "__getattr__" in vars(module) and (
        module is not np or name in _NUMPYS_LAZY_MODULES
    )
    if value is _MISSING and may_be_lazy:
        # The name may be meant for another object.
        with contextlib.suppress(Exception), warnings.catch_warnings(action="ignore"):
            return getattr(module, name)
    return value


class _Freezer:
    def __init__(self, code: types.CodeType, options: Mapping[str, Any]) -> None:
        self.names = {name for each in codes_in(code) for name in each.co_names}
        self._options = options
        self._modules: dict[int, types.ModuleType] = {}

    def value(self, value: Any) -> object:
        if isinstance(value, types.ModuleType):
            return self._module(value)
        if isinstance(value, np.ndarray):
            frozen = value.copy("K") if value.nbytes <= _LARGEST_COPIED_ARRAY else value.view()
            frozen.flags.writeable = False
            return frozen
        if isinstance(value, tuple) and (type(value) is tuple or hasattr(value, "_fields")):
            return tuple.__new__(type(value), map(self.value, value))
        if isinstance(value, Type):
            return type_in_kernels(value)
        return self._callable(value) if callable(value) else value

    def _callable(self, value: Any) -> object:
        from . import _dispatcher, _library, _real

        if is_placeholder(value):
            return Refused(f"`{value.__name__}` is a low-level part of Numba, which Lanefold lacks")
        name = _support.builtin_name(value)
        if name == "numba.prange":
            return value if self._options.get("parallel") else range
        found = stand_in_of(value) or _library.stand_in_for(value)
        if found is None and "numba.core.dispatcher" in sys.modules:
            found = _real.stand_in_for(value)
        if isinstance(own := found or value, _dispatcher.Dispatcher):
            return own.as_named_in(self._options)
        if found is not None:
            return type_in_kernels(found) if isinstance(found, Type) else found
        if isinstance(value, types.FunctionType) and name is None:
            return Refused(
                f"Untyped global name '{value.__name__}': it is a plain Python function; "
                "put it under @njit or @register_jitable"
            )
        return value

    def _module(self, module: types.ModuleType) -> types.ModuleType:
        if id(module) not in self._modules:
            # Under its own name the compiler would take it for the module itself.
            copy = self._modules[id(module)] = types.ModuleType(f"{module.__name__} ")
            for name in self.names:
                if not name.startswith("__") and (value := _member(module, name)) is not _MISSING:
                    setattr(copy, name, self.value(value))
        return self._modules[id(module)]


class Frozen:
    """A function as it is now. Names that are not yet defined are read when it is compiled."""

    def __init__(self, function: types.FunctionType, options: Mapping[str, Any]) -> None:
        self._function, self._options = function, options
        self._freezer = _Freezer(function.__code__, options)
        self._globals: dict[str, object] = {}
        self._cells: dict[str, object] = {}
        self._read_names()

    def _read_names(self) -> None:
        function = self._function
        for name in self._freezer.names - self._globals.keys():
            if name in function.__globals__:
                self._globals[name] = self._freezer.value(function.__globals__[name])
        for name, cell in zip(
            function.__code__.co_freevars, function.__closure__ or (), strict=True
        ):
            with contextlib.suppress(ValueError):  # it is empty
                if name not in self._cells:
                    self._cells[name] = self._freezer.value(cell.cell_contents)

    def with_types(self, declared: Mapping[str, Type | None]) -> types.FunctionType:
        from . import _library, _objmode, _real

        self._read_names()
        function, names = self._function, self._freezer.names
        scope: dict[str, Any] = {
            name: own
            for name in names & vars(builtins).keys()
            if (own := stand_in_of(getattr(builtins, name))) is not None
        }
        for name in ("__name__", "__loader__", "__spec__", _sources.OWN_TEXT):
            if name in function.__globals__:
                scope[name] = function.__globals__[name]
        scope.update(self._globals)
        use_static_types(scope, self._options.get("error_model", "python") == "python")
        scope["<threads>"] = _threads.get_num_threads
        extensions = {**_library.OWN_EXTENSIONS, **_real.extensions(), **EXTENSIONS}
        scope.update((k, v) for k, v in extensions.items() if k.strip(".()") in names)
        casts = ((key, cast_for(kind)) for key, kind in declared.items())
        scope.update((key, (cast,)) for key, cast in casts if cast is not None)

        cells = tuple(
            types.CellType(self._cells[name]) if name in self._cells else types.CellType()
            for name in function.__code__.co_freevars
        )
        # Compiled code is found by its code object, which two sets of types must not share.
        code = _texts.with_source(function, scope).replace()
        copy = types.FunctionType(code, scope, function.__name__, function.__defaults__, cells)
        copy.__kwdefaults__ = function.__kwdefaults__
        return _objmode.without_blocks(copy, function)
