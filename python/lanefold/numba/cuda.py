"""There is never a device. Lanefold's own way to a GPU is `lanefold.kernel(target="cuda")`."""

from __future__ import annotations

import types
from typing import Any

from ._generic import out_of_scope
from ._lowlevel import placeholder


def is_available() -> bool:
    return False


def jit(func_or_sig: Any = None, *args: Any, **options: Any) -> Any:
    is_function = isinstance(func_or_sig, types.FunctionType)
    return out_of_scope(func_or_sig, "cuda.jit") if is_function else jit


def __getattr__(name: str) -> Any:
    if name.startswith("_"):
        raise AttributeError(name)
    return placeholder(f"numba.cuda.{name}")
