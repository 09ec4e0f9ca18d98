"""`cfunc`. C reaches the compiled function through a callback of ctypes, which takes the GIL.

The function sees a pointer as an array that starts there and has no end to speak of.
"""

from __future__ import annotations

import ctypes
import functools
import math
import sys
import traceback
from collections.abc import Callable
from typing import Any

import numpy as np

from . import _kinds as kinds
from . import types
from ._dispatcher import compiled
from ._generic import Generic, TwoWays
from ._typing import as_dtype, as_signature

_REACH = 2**40  # bytes


def _element_of(kind: kinds.Type) -> kinds.Type | None:
    return (
        kind.dtype
        if isinstance(kind, kinds.CPointer)
        else types.uint8
        if kind == types.voidptr
        else None
    )


def _c_type(kind: kinds.Type | None) -> Any:
    if kind in (None, types.void, types.voidptr):
        return ctypes.c_void_p if kind == types.voidptr else None
    if isinstance(kind, kinds.CPointer):
        return ctypes.POINTER(_c_type(kind.dtype))
    return np.ctypeslib.as_ctypes_type(as_dtype(kind))


def _memory_at(pointer: Any, dtype: Any) -> np.ndarray[Any, Any]:
    address = ctypes.cast(pointer, ctypes.c_void_p).value
    if not address:
        return np.empty(0, dtype)
    size = _REACH - _REACH % np.dtype(dtype).itemsize
    return np.frombuffer(memoryview((ctypes.c_char * size).from_address(address)), dtype)


class CFunc(Generic):
    def __init__(self, function: Any, signature: object, options: dict[str, Any]) -> None:
        functools.update_wrapper(self, function, updated=())
        self._pyfunc, self._sig = function, as_signature(signature)
        if self._sig.return_type is None:
            raise TypeError("C callback needs an explicit return type")
        self._numba_type_ = self._sig.as_type()
        self._elements = [_element_of(kind) for kind in self._sig.args]
        pairs = zip(self._sig.args, self._elements, strict=True)
        own = [kind if element is None else element[::1] for kind, element in pairs]
        self._own = compiled(function, [self._sig.return_type(*own)], options)
        self.native_name = f"cfunc.{function.__qualname__}"

    def _from_c(self, *args: Any) -> Any:
        try:
            return self._on_memory(args)
        except Exception:  # C can take none
            print(f"Exception ignored in: {self.native_name}", file=sys.stderr)
            traceback.print_exc()
            return None if self._sig.return_type == types.void else 0

    def _on_memory(self, args: tuple[Any, ...]) -> Any:
        pairs = zip(args, self._elements, strict=True)
        return self._own(
            *(x if kind is None else _memory_at(x, as_dtype(kind)) for x, kind in pairs)
        )

    @functools.cached_property
    def ctypes(self) -> Any:
        prototype = ctypes.CFUNCTYPE(*map(_c_type, (self._sig.return_type, *self._sig.args)))
        return prototype(self._from_c)

    @property
    def address(self) -> int:
        return ctypes.cast(self.ctypes, ctypes.c_void_p).value or 0

    def choose(self, args: tuple[kinds.Type, ...], kwargs: dict[str, kinds.Type]) -> object:
        return self._own.choose(args, kwargs)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self._pyfunc(*args, **kwargs)


def cfunc(sig: object, locals: Any = None, **options: Any) -> Callable[[Any], CFunc]:
    return lambda function: CFunc(function, sig, {**options, "locals": locals})


def _c_ordered(memory: Any, shape: Any, dtype: Any = None) -> Any:
    extents = shape if isinstance(shape, tuple) else (shape,)
    if dtype is None:
        return memory[: math.prod(extents)].reshape(extents)
    size = math.prod(extents) * np.dtype(dtype).itemsize
    return memory[: size // memory.itemsize].view(dtype).reshape(extents)


def _fortran_ordered(memory: Any, shape: Any, dtype: Any = None) -> Any:
    return _c_ordered(memory, shape[::-1] if isinstance(shape, tuple) else shape, dtype).T


def _of_pointers(view: Callable[..., Any]) -> TwoWays:
    def in_python(pointer: Any, shape: Any, dtype: Any = None) -> Any:
        if dtype is None and not hasattr(pointer, "contents"):
            raise TypeError("explicit dtype required for void* argument")
        own = as_dtype(dtype) if isinstance(dtype, kinds.Type) else dtype or pointer._type_
        return view(_memory_at(pointer, own), shape)

    return TwoWays(in_python, view)


carray, farray = _of_pointers(_c_ordered), _of_pointers(_fortran_ordered)
