"""The operators of a DeviceArray. Each is an ordinary kernel, so it gives what NumPy's would."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from . import _tensors, kernel
from ._native import DeviceArray

_PLAIN = (DeviceArray, int, float, complex, np.generic, np.ndarray)

_UNARY: dict[str, Callable[[Any], Any]] = {
    "neg": lambda a: -a,
    "pos": lambda a: +a,
    "abs": lambda a: np.abs(a),
    "invert": lambda a: ~a,
}

_BINARY: dict[str, Callable[[Any, Any], Any]] = {
    "add": lambda a, b: a + b,
    "sub": lambda a, b: a - b,
    "mul": lambda a, b: a * b,
    "truediv": lambda a, b: a / b,
    "floordiv": lambda a, b: a // b,
    "mod": lambda a, b: a % b,
    "pow": lambda a, b: a**b,
    "matmul": lambda a, b: a @ b,
    "and": lambda a, b: a & b,
    "or": lambda a, b: a | b,
    "xor": lambda a, b: a ^ b,
    "lshift": lambda a, b: a << b,
    "rshift": lambda a, b: a >> b,
    "lt": lambda a, b: a < b,
    "le": lambda a, b: a <= b,
    "gt": lambda a, b: a > b,
    "ge": lambda a, b: a >= b,
    "eq": lambda a, b: a == b,
    "ne": lambda a, b: a != b,
}


def _update(a: Any, b: Any, operator: str) -> None:
    """A kernel is compiled for each string, with only its branch."""
    if operator == "add":
        a += b
    elif operator == "sub":
        a -= b
    elif operator == "mul":
        a *= b
    elif operator == "truediv":
        a /= b
    elif operator == "floordiv":
        a //= b
    elif operator == "mod":
        a %= b
    elif operator == "pow":
        a **= b
    elif operator == "matmul":
        a @= b
    elif operator == "and":
        a &= b
    elif operator == "or":
        a |= b
    elif operator == "xor":
        a ^= b
    elif operator == "lshift":
        a <<= b
    elif operator == "rshift":
        a >>= b
    else:
        a[...] = b


@functools.cache
def _kernel(function: Callable[..., Any], target: str, device: int) -> Callable[..., Any]:
    return kernel(function, target=target, device=device)


@functools.cache
def _updater(operator: str) -> Callable[[Any, Any], None]:
    return lambda a, b: _update(a, b, operator)


def _operand(value: Any, dtype: Any = None) -> Any:
    """What a kernel takes for it, or NotImplemented."""
    if isinstance(value, _PLAIN):
        return value
    if isinstance(value, list | tuple | range):
        return np.asarray(value, dtype)
    return _tensors.view_of(value) if _tensors.is_tensor(value) else NotImplemented


def unary(name: str, array: DeviceArray) -> Any:
    return _kernel(_UNARY[name], array.target, array.device)(array)


def binary(name: str, array: DeviceArray, other: Any) -> Any:
    if (other := _operand(other)) is NotImplemented:
        return other
    return _kernel(_BINARY[name], array.target, array.device)(array, other)


def reflected(name: str, array: DeviceArray, other: Any) -> Any:
    if (other := _operand(other)) is NotImplemented:
        return other
    return _kernel(_BINARY[name], array.target, array.device)(other, array)


def in_place(name: str, array: DeviceArray, other: Any) -> Any:
    if (other := _operand(other)) is NotImplemented:
        return other
    _kernel(_updater(name), array.target, array.device)(array, other)
    return array


def assign(view: DeviceArray, value: Any) -> None:
    if in_place("assign", view, _operand(value, view.dtype)) is NotImplemented:
        raise TypeError(f"a {type(value).__name__} cannot be stored in a device array")
