"""Lanefold compiles plain Python loops and NumPy expressions to fast, bounds-checked code."""

from __future__ import annotations

import functools
import os
import types

from . import _device, _native, _sources
from ._derivatives import grad, jvp, value_and_grad, vjp
from ._device import to_device
from ._native import DeviceArray, Kernel, release_memory
from ._types import (
    CompileError,
    bf16,
    boolean,
    c64,
    c128,
    f16,
    f32,
    f64,
    i8,
    i16,
    i32,
    i64,
    u8,
    u16,
    u32,
    u64,
)

TYPE_CHECKING = False  # importing `typing` would double the time that this module takes
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, Literal, ParamSpec, TypedDict, TypeVar, Unpack, overload

    from ._ufuncs import guvectorize, vectorize

    _P = ParamSpec("_P")
    _R = TypeVar("_R")

    class _Options(TypedDict, total=False):
        target: str
        device: int | None
        math: Literal["accurate", "reproducible", "fast"]
        threads: int | None
        bounds: bool
        cache: bool


__version__ = _native.version
__all__ = [
    "CompileError",
    "DeviceArray",
    "Kernel",
    "bf16",
    "boolean",
    "c64",
    "c128",
    "f16",
    "f32",
    "f64",
    "grad",
    "guvectorize",
    "i8",
    "i16",
    "i32",
    "i64",
    "jvp",
    "kernel",
    "release_memory",
    "to_device",
    "u8",
    "u16",
    "u32",
    "u64",
    "value_and_grad",
    "vectorize",
    "vjp",
]

_TARGETS = ("cpu", "interpreter", "vulkan", "cuda")  # in the order of the extension's Target
_MATH_MODES = ("accurate", "reproducible", "fast")

# A device array's operators, and derivatives, have no Python to fall back on.
_ONLY_COMPILED = ("lanefold._operators", "lanefold._derivatives", "<derivative>")

_NUMBA_ADVICE = {
    "fastmath": 'write math="fast"',
    "boundscheck": "write bounds=True or bounds=False",
    "parallel": "loops are threaded wherever that is safe",
    "nogil": "a long call always releases the GIL",
    "nopython": "a kernel never falls back to Python",
}


def __dir__() -> list[str]:
    return [*__all__, "__version__"]


def __getattr__(name: str) -> object:
    """These two load NumPy."""
    if name not in ("guvectorize", "vectorize"):
        raise AttributeError(f"module 'lanefold' has no attribute {name!r}")
    from . import _ufuncs

    return getattr(_ufuncs, name)


def _require(option: str, value: object, choices: tuple[object, ...]) -> None:
    if value not in choices:
        raise ValueError(f"{option} must be one of {', '.join(map(repr, choices))}, not {value!r}")


def _is_set(variable: str) -> bool:
    value = os.environ.get(variable, "").strip().lower()
    return value not in ("", "0", "f", "false", "n", "no", "off")


if TYPE_CHECKING:

    @overload
    def kernel(function: Callable[_P, _R], /, **options: Unpack[_Options]) -> Kernel[_P, _R]: ...
    @overload
    def kernel(**options: Unpack[_Options]) -> Callable[[Callable[_P, _R]], Kernel[_P, _R]]: ...


def kernel(
    function: Callable[..., Any] | None = None,
    /,
    *,
    target: str = "cpu",
    device: int | None = None,
    math: str = "accurate",
    threads: int | None = None,
    bounds: bool = True,
    cache: bool = True,
    **unknown: object,
) -> Any:
    """Compile a function on its first call with each set of dtypes, ranks and layouts.

    Use it as ``@kernel``, as ``@kernel(**options)`` or as ``kernel(function, **options)``.

    target:  "cpu", "vulkan", "cuda", or "interpreter" for the slow reference interpreter.
    device:  which GPU, by its number in `lanefold targets`. The default is 0.
    math:    "accurate", "reproducible" or "fast".
    threads: the most that a call may use. The default is LANEFOLD_THREADS, or else the CPUs
             that this process may run on.
    bounds:  False drops the checks on indices; one out of range then corrupts memory.
    cache:   False keeps the machine code off the disk. Otherwise later processes find it in
             LANEFOLD_CACHE_DIR, or else in the user's cache folder.
    """
    options = {
        "target": target,
        "device": device,
        "math": math,
        "threads": threads,
        "bounds": bounds,
        "cache": cache,
    }
    for name in unknown:
        advice = _NUMBA_ADVICE.get(name, f"the options are {', '.join(options)}")
        raise TypeError(f"kernel() has no option {name!r}: {advice}")
    _require("target", target, _TARGETS)
    _require("math", math, _MATH_MODES)
    _require("bounds", bounds, (True, False))
    _require("cache", cache, (True, False))
    device_number = _device.device_number(target, device)
    if threads is not None and not (hasattr(threads, "__index__") and 1 <= threads < 2**31):
        raise ValueError(f"threads must be a positive integer or None, not {threads!r}")

    def decorate(function: Callable[..., Any]) -> Kernel[..., Any]:
        if isinstance(function, Kernel):
            function = function.py_func
        if isinstance(function, str):
            raise TypeError("kernel() takes no signature: each call gives the types")
        if not isinstance(function, types.FunctionType):
            kind = type(function).__name__
            raise TypeError(f"a kernel is made from a `def` or a `lambda`, not from a {kind}")
        compiled = _native.make_kernel(
            function,
            _TARGETS.index(target),
            device_number,
            _MATH_MODES.index(math),
            int(threads or 0),
            bool(bounds),
            bool(cache),
            _is_set("LANEFOLD_EAGER_SCHEDULE"),
            _is_set("LANEFOLD_DISABLE") and function.__module__ not in _ONLY_COMPILED,
        )
        functools.update_wrapper(compiled, function)
        vars(compiled).update(_options=options, _source=_sources.remember(function))
        return compiled

    return decorate if function is None else decorate(function)
