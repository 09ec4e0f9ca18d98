"""Pickles a kernel by value: as source, with the values of the names that it reads.

Whoever loads it needs none of the sender's files, and compiles it for its own CPU. Pickles name
`ModuleCopy` and the functions that start with `load_`, so those stay as they are.
"""

from __future__ import annotations

import builtins
import contextlib
import dis
import functools
import importlib
import pickle
import sys
import types
from collections.abc import Callable
from typing import Any

from . import _locate, _sources, kernel
from ._generics import is_generic
from ._native import Kernel

FORMAT = 1

# What any process that runs kernels has, or can import.
_SHARED_PACKAGES = sys.stdlib_module_names | {"lanefold", "numba", "numpy", "scipy"}

# A file's name, text from it, the compiler's flags, and the line and byte of the function.
Source = tuple[str, str, int, int, int]


class _Recipe:
    """Pickles as the result of a call. Its state is set last, so that it may refer back to it."""

    def __init__(self, load: Callable[..., Any], *arguments: object) -> None:
        self.call = load, arguments
        self.state: object = None
        self.set_state: Callable[..., None] | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return *self.call, self.state, None, None, self.set_state


class ModuleCopy:
    """The attributes that kernels read from a module of the sender's."""


def _is_shared(module: str | None) -> bool:
    return (module or "").partition(".")[0] in _SHARED_PACKAGES


def _names_read(code: types.CodeType) -> tuple[list[str], list[str]]:
    """The globals, and the attributes."""
    steps = [step for each in _locate.codes_in(code) for step in dis.get_instructions(each)]
    found = [
        sorted({step.argval for step in steps if step.opname in opnames})
        for opnames in (("LOAD_GLOBAL", "LOAD_NAME"), ("LOAD_ATTR", "LOAD_METHOD"))
    ]
    return found[0], found[1]


class _Packer:
    """Replaces the functions and modules that a pickle would name by recipes that hold them."""

    def __init__(self) -> None:
        self._functions: dict[types.FunctionType, _Recipe] = {}
        self._modules: dict[object, dict[str, object]] = {}
        self._module_recipes: dict[object, _Recipe] = {}
        self._attributes: set[str] = set()

    def pack_all(self, function: types.FunctionType) -> object:
        recipe = self._pack_function(function)
        # A module may be passed from one function to another, so it keeps what any of them reads.
        while missing := [
            (module, name)
            for module, kept in self._modules.items()
            for name in sorted(self._attributes & vars(module).keys() - kept.keys())
        ]:
            for module, name in missing:
                self._modules[module][name] = self._pack(vars(module)[name])
        return recipe

    def _pack(self, value: Any) -> object:
        if type(value) in (tuple, list):
            return type(value)(map(self._pack, value))
        if isinstance(value, types.ModuleType) and _is_shared(value.__name__):
            return _Recipe(importlib.import_module, value.__name__)
        if isinstance(value, types.ModuleType | ModuleCopy):
            return self._pack_module(value)
        if callable(value) and isinstance(getattr(value, "py_func", None), types.FunctionType):
            value = value if is_generic(value) else value.py_func  # Numba's have their own meaning
        if isinstance(value, types.FunctionType) and not _is_shared(value.__module__):
            return self._pack_function(value)
        return value

    def _pack_module(self, module: object) -> _Recipe:
        if module not in self._modules:
            recipe = self._module_recipes[module] = _Recipe(ModuleCopy)
            recipe.state = self._modules[module] = {}
        return self._module_recipes[module]

    def _pack_function(self, function: types.FunctionType) -> _Recipe:
        if function in self._functions:
            return self._functions[function]
        found = _locate.find_source(function)
        if isinstance(found, str):
            raise pickle.PicklingError(f"cannot pickle `{function.__name__}`, which is {found}")
        code = function.__code__
        source = (*found[:2], _locate.future_flags(code), *found[2:])
        recipe = self._functions[function] = _Recipe(load_function, FORMAT, source)

        # The function's own code may be pytest's rewriting of it, which reads names of its own.
        names, attributes = _names_read(_code_of(source))
        self._attributes.update(attributes)
        cells = {}
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            with contextlib.suppress(ValueError):  # the cell is empty
                cells[name] = cell.cell_contents
        scopes = (
            {name: function.__globals__[name] for name in names if name in function.__globals__},
            cells,
            function.__kwdefaults__ or {},
        )
        recipe.set_state = load_names
        recipe.state = (
            *({name: self._pack(value) for name, value in scope.items()} for scope in scopes),
            self._pack(function.__defaults__),
        )
        return recipe


def reduce_kernel(compiled: Kernel[..., Any]) -> tuple[Any, ...]:
    function = compiled.py_func
    assert isinstance(function, types.FunctionType)
    return load_kernel, (_Packer().pack_all(function), vars(compiled)["_options"])


@functools.lru_cache(maxsize=256)
def _code_of(source: Source) -> types.CodeType:
    filename, *place = source

    def renamed(code: types.CodeType) -> types.CodeType:
        inner = (renamed(c) if isinstance(c, types.CodeType) else c for c in code.co_consts)
        return code.replace(co_filename=filename, co_consts=tuple(inner))

    return renamed(_locate.code_at(*place))  # type: ignore[arg-type]


def _bare_function(code: types.CodeType, text: str) -> types.FunctionType:
    scope = {"__builtins__": builtins, "__name__": "<pickle>", _sources.OWN_TEXT: text}
    closure = tuple(types.CellType() for _ in code.co_freevars)
    return types.FunctionType(code, scope, closure=closure)


def load_function(version: int, source: Source) -> types.FunctionType:
    if version != FORMAT:
        raise pickle.UnpicklingError(
            f"this kernel was pickled in format {version}, and this Lanefold reads format {FORMAT}"
        )
    return _bare_function(_code_of(source), source[1].removesuffix("\n") + "\n")


def load_names(function: types.FunctionType, state: tuple[Any, ...]) -> None:
    names, cells, function.__kwdefaults__, function.__defaults__ = state
    function.__globals__.update(names)
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        if name in cells:
            cell.cell_contents = cells[name]


@functools.lru_cache(maxsize=256)
def _keeper(
    code: types.CodeType, text: str, options: tuple[tuple[str, Any], ...]
) -> Kernel[..., Any]:
    """Holds compiled code from one task of a worker to the next. It is never called itself."""
    return kernel(_bare_function(code, text), **dict(options))


def load_kernel(function: types.FunctionType, options: dict[str, Any]) -> Kernel[..., Any]:
    loaded = kernel(function, **options)
    text = function.__globals__[_sources.OWN_TEXT]
    loaded._share_versions(_keeper(function.__code__, text, tuple(options.items())))
    return loaded
