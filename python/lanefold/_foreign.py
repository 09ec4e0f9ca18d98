"""C functions from ctypes, cffi and SciPy, as records of src/front/library/foreign.py.

The address is read at each call, and so is never part of compiled code.
"""

from __future__ import annotations

import ctypes
import functools
import re
import sys
from typing import Any

import numpy as np

from ._records import Record

# What the interpreter can call: see src/ir/foreign.h.
_MOST_INTEGERS, _MOST_FLOATS = 16, 8
_NEEDS_PYTHON = 4 | 8  # the flags of PyDLL and use_errno


def c_function(
    address: int, result: object, parameters: tuple[object, ...], hidden: tuple[object, ...] = ()
) -> Record:
    floats = sum(isinstance(each, np.dtype) and each.kind == "f" for each in parameters)
    if floats > _MOST_FLOATS or len(parameters) - floats > _MOST_INTEGERS:
        raise TypeError(
            f"a kernel calls C functions of at most {_MOST_FLOATS} floats "
            f"and {_MOST_INTEGERS} other arguments"
        )
    if not address:
        raise ValueError("the address of the C function is null")
    names = ("result", "parameters", "hidden", "address")
    return Record("CFunction", names, (result, parameters, hidden), (address,))


def _ctypes_number(kind: Any) -> np.dtype[Any]:
    code = getattr(kind, "_type_", None)
    if not (isinstance(code, str) and code in "?bBhHiIlLqQfd"):
        raise TypeError(f"a kernel cannot pass {kind!r} to or from a C function")
    return np.dtype(code)


def _ctypes_parameter(kind: Any) -> object:
    if hasattr(kind, "_dtype_"):  # from np.ctypeslib.ndpointer
        return kind._dtype_, True
    if isinstance(kind, type) and issubclass(kind, ctypes.c_void_p | ctypes._Pointer):
        return None, False
    return _ctypes_number(kind)


@functools.lru_cache(maxsize=256)
def _ctypes_signature(
    result: Any, parameters: tuple[Any, ...]
) -> tuple[object, tuple[object, ...]]:
    return result and _ctypes_number(result), tuple(map(_ctypes_parameter, parameters))


def of_ctypes(function: Any) -> Record:
    name = getattr(function, "__name__", "a ctypes function")
    if function.argtypes is None:
        raise TypeError(f"set the `argtypes` and `restype` of {name} before a kernel calls it")
    if function.errcheck or function._flags_ & _NEEDS_PYTHON:
        raise TypeError(
            f"a kernel cannot call {name}, which has `errcheck`, `use_errno` or the GIL"
        )
    address = ctypes.c_size_t.from_buffer(function).value
    return c_function(address, *_ctypes_signature(function.restype, tuple(function.argtypes)))


@functools.cache
def _ffi() -> Any:
    return sys.modules["_cffi_backend"].FFI()


def _cffi_type(kind: Any) -> object:
    if kind.kind == "void":
        return None
    if kind.kind == "pointer":
        return None, False
    if kind.cname in ("float", "double", "_Bool"):
        return np.dtype({"float": "f", "double": "d", "_Bool": "?"}[kind.cname])
    if kind.kind != "primitive" or re.search(r"^w?char|double|complex", kind.cname, re.IGNORECASE):
        raise TypeError(f"a kernel cannot pass `{kind.cname}` to or from a C function")
    return np.dtype(f"{'i' if int(_ffi().cast(kind, -1)) < 0 else 'u'}{_ffi().sizeof(kind)}")


def of_cffi(function: Any) -> Record | None:
    kind = _ffi().typeof(function)
    if kind.kind != "function":
        return None
    if kind.ellipsis or kind.result.kind == "pointer":
        raise TypeError(f"a kernel cannot call a C function of the type `{kind.cname}`")
    address = int(_ffi().cast("uintptr_t", function))
    return c_function(address, _cffi_type(kind.result), tuple(map(_cffi_type, kind.args)))


def of_cffi_library(library: Any, name: str) -> Record | None:
    return of_cffi(_ffi().addressof(library, name))


_capsule_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(
    ("PyCapsule_GetName", ctypes.pythonapi)
)
_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)
_CYTHON_TYPES = {"double": np.dtype("d"), "long": np.dtype("l"), "Py_ssize_t": np.dtype("n")}


def address_in_capsule(capsule: object) -> int:
    return int(_capsule_pointer(capsule, _capsule_name(capsule)))


@functools.cache
def of_cython(module: str, name: str) -> Record | None:
    """Its overloads on real numbers, with those that take ints first."""
    overloads: list[tuple[int, int, Record]] = []
    for key, capsule in getattr(sys.modules[module], "__pyx_capi__", {}).items():
        signature = _capsule_name(capsule)
        parts = re.fullmatch(r"(\w+) \((.*), int __pyx_skip_dispatch\)", signature.decode())
        if not parts or re.sub(r"^__pyx_fuse_\d(_\d)*", "", key) != name:
            continue
        kinds = [parts[1], *parts[2].split(", ")]
        if set(kinds) <= set(_CYTHON_TYPES):
            result, *parameters = (_CYTHON_TYPES[kind] for kind in kinds)
            address = address_in_capsule(capsule)
            function = c_function(address, result, tuple(parameters), (np.int32(0),))
            overloads.append((kinds.count("double"), len(overloads), function))
    functions = tuple(function for _, _, function in sorted(overloads))
    return Record("CFunctions", ("overloads",), (functions,)) if functions else None
