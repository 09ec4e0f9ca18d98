"""Which of the caller's objects a kernel sees as a record. python/native/marshal/adapters.cpp
asks only about those whose types make that likely."""

from __future__ import annotations

import functools
import random
import types
from typing import Any

import numpy as np

from . import _foreign, _python_random, _random
from ._native import Kernel
from ._records import Record, record_of_array, record_of_dtype

_MOST_FUNCTIONS = 32  # a value in a kernel has at most so many types


def _of_functions(table: dict[object, object]) -> Record | None:
    if len(table) > _MOST_FUNCTIONS or not all(type(key) in (str, int) for key in table):
        return None
    functions = tuple(table.values())
    has_source = any(isinstance(each, types.FunctionType | Kernel) for each in functions)
    is_table = has_source and all(map(callable, functions))
    return (
        Record("FunctionTable", ("names", "given"), (tuple(table), functions)) if is_table else None
    )


def record_of(value: Any, locks: dict[int, object], is_for_gpu: bool) -> Record | None:
    if isinstance(value, np.ndarray | np.generic):
        return record_of_array(value)
    if isinstance(value, np.dtype):
        return record_of_dtype(value)
    if type(value) is np.polynomial.Polynomial and value.symbol == "x":
        return Record("Polynomial", ("parts",), (), ((value.coef, value.domain, value.window),))
    if type(value) is dict:
        return _of_functions(value)
    if type(value) is functools.partial:
        names, given = tuple(value.keywords), tuple(value.keywords.values())
        fields = "function", "names", "first", "given"
        return Record("Partial", fields, (value.func, names), (value.args, given))
    if type(value) in (np.random.Generator, np.random.RandomState):
        return _random.of_source(value, locks, is_for_gpu)
    if type(value) is random.Random and not is_for_gpu:
        return _python_random.of_source(value, locks)
    owner = getattr(value, "__self__", None)
    if type(owner) in (np.random.Generator, np.random.RandomState, random.Random):
        return _random.of_method(owner, value.__name__)
    if type(owner).__module__ == "_cffi_backend":
        return (
            _foreign.of_cffi_library(owner, value.__name__)
            if type(owner).__name__ == "Lib"
            else None
        )
    if type(value).__module__ in ("_cffi_backend", "cffi.api"):
        return Record("Cffi", (), ()) if type(value).__name__ == "FFI" else _foreign.of_cffi(value)
    if hasattr(value, "argtypes"):
        return _foreign.of_ctypes(value)
    module = getattr(value, "__module__", None) or ""
    if module.startswith("numpy.random"):
        return _random.of_function(value.__name__)
    is_pure_c = module == "scipy.special.cython_special"
    return _foreign.of_cython(module, value.__name__) if is_pure_c else None
