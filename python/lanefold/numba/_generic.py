"""What the layer gives to the compiler in place of a name: generic functions, and its builtins."""

from __future__ import annotations

import types
from collections.abc import Callable
from typing import Any

from .. import _sources
from . import errors
from ._kinds import Type
from ._typing import described

Description = tuple[Any, ...]


class Generic:
    """In a kernel, a call of it is one of the function that it chooses for the argument types."""

    def choose(self, args: tuple[Type, ...], kwargs: dict[str, Type]) -> object:
        """What to call, or a text that says why there is nothing."""
        raise NotImplementedError

    def __lanefold_choose__(
        self, args: tuple[Description, ...], kwargs: dict[str, Description]
    ) -> object:
        named = {name: described(value) for name, value in kwargs.items()}
        return self.choose(tuple(map(described, args)), named)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        raise NotImplementedError("only compiled code can call this")


class ByTypes(Generic):
    def __init__(self, chooser: Callable[..., object], **attributes: object) -> None:
        self._chooser = chooser
        vars(self).update(attributes)

    def choose(self, args: tuple[Type, ...], kwargs: dict[str, Type]) -> object:
        try:
            return self._chooser(*args, **kwargs)
        except (errors.NumbaError, TypeError) as error:
            return str(error)


class TwoWays(Generic):
    """One function for Python, and another for kernels."""

    def __init__(self, in_python: Callable[..., Any], in_kernels: object) -> None:
        self._in_python, self._in_kernels = in_python, in_kernels

    def choose(self, args: tuple[Type, ...], kwargs: dict[str, Type]) -> object:
        return self._in_kernels

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self._in_python(*args, **kwargs)


class Refused(Generic):
    """It is harmless until it is called."""

    def __init__(self, reason: str) -> None:
        self._reason = reason

    def choose(self, args: tuple[Type, ...], kwargs: dict[str, Type]) -> str:
        return self._reason

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        raise errors.UnsupportedError(self._reason)

    def __getitem__(self, launch: object) -> Refused:
        return self

    __iter__: Any = None  # or Python would iterate by subscripts


def out_of_scope(function: Any, feature: str) -> Refused:
    name = getattr(function, "__qualname__", repr(function))
    package = (getattr(function, "__module__", None) or "__main__").partition(".")[0]
    refused = Refused(
        f"`{name}` in the package {package} needs {feature}, which Lanefold lacks. To leave "
        f"{package} on Numba, run plain `python` and call lanefold.numba.install() with the names "
        "of the other packages"
    )
    for attribute in ("__name__", "__qualname__", "__module__", "__doc__"):
        setattr(refused, attribute, getattr(function, attribute, None))
    vars(refused)["_set_uuid"] = lambda key: None  # with which packages name one for Numba's cache
    return refused


class Builtin:
    """A function of the compiler's library, by its full name."""

    def __init__(self, name: str) -> None:
        self.__lanefold_builtin__ = name

    def __call__(self, *args: Any) -> Any:
        raise NotImplementedError("only compiled code can call this")


as_declared = Builtin(".static_builtins.as_declared")
sample_of_result = Builtin(".intrinsics.sample_of_result")


def use_static_types(scope: dict[str, Any], raises_on_zero: bool = True) -> None:
    """For all functions that have these globals: see src/front/lowering/static_typing.h."""
    scope["<division>"] = "raises" if raises_on_zero else "quiet"


def defined_by(text: str, name: str, scope: dict[str, Any]) -> types.FunctionType:
    """The function that a text defines. The scope becomes its globals."""
    scope[_sources.OWN_TEXT] = text + "\n"
    defined: dict[str, types.FunctionType] = {}
    exec(compile(text, f"<{name}>", "exec", dont_inherit=True), scope, defined)
    return defined[name]
