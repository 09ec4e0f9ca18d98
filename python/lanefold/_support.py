"""What the extension module asks of Python when it compiles, or meets a rare kind of argument."""

from __future__ import annotations

import abc
import array
import builtins
import functools
import os
import sys
import types
from collections.abc import Callable, Iterator
from typing import Any, NoReturn

import numpy as np

from . import _device
from ._classes import is_named_tuple_class
from ._generics import is_generic
from ._instances import HEAP_TYPE
from ._locate import find_source as find_source
from ._native import DeviceArray
from ._types import CompileError

_NUMPY = np.lib.NumpyVersion(np.__version__)
NUMPY_MINOR, NUMPY_PATCH = _NUMPY.minor, _NUMPY.bugfix

# The front end knows these modules, and their members, by name.
_KNOWN_MODULES = (
    *("builtins", "math", "cmath", "numpy", "numpy.linalg", "numpy.lib.stride_tricks"),
    *("scipy.special", "scipy", "bisect", "functools", "heapq", "itertools", "operator"),
    *("collections", "numpy.fft", "numpy.polynomial", "numpy.polynomial.polynomial"),
)

# Of these modules it knows only a few members.
_KNOWN_MEMBERS = {
    "copy": ("copy", "deepcopy"),
    "dataclasses": ("asdict", "astuple", "replace"),
    "numba": ("prange",),
    "time": ("monotonic", "perf_counter", "process_time", "time"),
}

_DERIVATIVES = ("grad", "value_and_grad", "jvp", "vjp", "recorded", "pulled_back")

_CONSTANTS = {"e": 2.718281828459045, "pi": 3.141592653589793, "tau": 6.283185307179586}


def _is_foreign(value: object, module: str) -> bool:
    """Whether a callable was written outside the module's package, whatever it calls itself."""
    home = value.__globals__.get("__name__") if isinstance(value, types.FunctionType) else None
    package = (home or (value if type(value) is abc.ABCMeta else type(value)).__module__).partition(
        "."
    )[0]
    return package not in ("builtins", "numpy", module.partition(".")[0])


def is_replaced(module: str, name: str, value: object) -> bool:
    """Whether a member of a known module is no longer what the module itself put there."""
    if not callable(value):
        return name in _CONSTANTS and (type(value), value) != (float, _CONSTANTS[name])
    is_renamed = module in ("math", "cmath") and getattr(value, "__name__", None) != name
    return is_renamed or _is_foreign(value, module)


def builtin_name(value: object) -> str | None:
    """The full name under which a known module holds the value, such as "math.exp"."""
    if value is NotImplemented or value is ...:
        return f"builtins.{value}"
    if isinstance(value, type) and issubclass(value, np.generic) and value.__name__ == "bfloat16":
        return "numpy.bfloat16"
    if isinstance(value, np.dtype):
        return f"numpy.{value.name if value.isnative else value.str}"
    if not (callable(value) or isinstance(value, types.ModuleType)):
        return None
    # lanefold.numba has objects that stand for a dtype, or for a function of the library.
    if type(value).__module__.startswith("lanefold.") and hasattr(value, "__lanefold_builtin__"):
        return str(value.__lanefold_builtin__)
    name = getattr(value, "__name__", None)
    if not isinstance(name, str) or (isinstance(value, type) and issubclass(value, BaseException)):
        return None
    if isinstance(value, types.ModuleType):
        return name if name in _KNOWN_MODULES else None
    if (getattr(value, "__module__", None), name) == ("lanefold._ufunc_loops", "result_dtypes"):
        return "lanefold.result_dtypes"
    if getattr(value, "__module__", None) == "lanefold._derivatives" and name in _DERIVATIVES:
        return f"lanefold.{name}"
    for module in (*_KNOWN_MODULES, *(key for key, own in _KNOWN_MEMBERS.items() if name in own)):
        if getattr(sys.modules.get(module), "__dict__", {}).get(name) is value:
            return None if _is_foreign(value, module) else f"{module}.{name}"
    return None


def description(value: object) -> str:
    if is_generic(value):
        return "a generic function"
    if isinstance(value, functools._lru_cache_wrapper):
        return f"a {'typed ' * value.cache_parameters()['typed']}cached function"
    if callable(value) and hasattr(value, "py_func"):
        return "a compiled function"
    if isinstance(value, types.ModuleType):
        return f"the module `{value.__name__}`"
    if is_named_tuple_class(value):
        return f"the named tuple `{value.__qualname__}`"
    if isinstance(value, type) and value.__flags__ & HEAP_TYPE:
        return f"the class `{value.__qualname__}`"
    if callable(value) and hasattr(value, "__qualname__"):
        return f"`{value.__qualname__}`"
    return f"an object of type `{type(value).__qualname__}`"


def as_array(value: Any) -> np.ndarray[Any, Any]:
    """A plain array over the memory of an object with the buffer protocol."""
    if isinstance(value, np.ndarray):
        if isinstance(value, np.matrix | np.ma.MaskedArray):
            raise TypeError(f"a kernel cannot take a {type(value).__name__}; pass a plain array")
        return np.asarray(value)
    return np.asarray(memoryview(value))


def join_parts(real: Any, imag: Any) -> Any:
    """A complex result. Parts that lie side by side in memory are viewed, and others copied."""
    if isinstance(real, DeviceArray):
        return _device.join_parts(real, imag, np.result_type(real.dtype, np.complex64))
    if not isinstance(real, np.ndarray | np.generic):
        return complex(real, imag)
    dtype = np.result_type(real, np.complex64)
    if isinstance(real, np.ndarray) and real.size and real.strides == imag.strides:
        if imag.ctypes.data == real.ctypes.data + real.itemsize:
            layout = (*real.shape, 2), (*real.strides, real.itemsize)
            return np.lib.stride_tricks.as_strided(real, *layout).view(dtype)[..., 0]
    joined = np.empty_like(real, dtype)
    joined.real, joined.imag = real, imag
    return joined if isinstance(real, np.ndarray) else joined[()]


def list_of(column: Any, has_python_items: bool) -> list[Any]:
    items = np.asarray(column)
    return list(items.tolist() if has_python_items else items)


def mixed_list(numbers: list[int], *columns: list[Any]) -> list[Any]:
    """See mixed_columns in src/front/library/lists.py."""
    return [columns[number][k] for k, number in enumerate(numbers)]


def list_of_tuples(fields: list[list[Any]], kind: Any) -> list[tuple[Any, ...]]:
    items = zip(*fields, strict=True)
    return list(items) if kind is None else [tuple.__new__(kind, item) for item in items]


def numpys_result(last_field: str, items: list[Any]) -> object:
    """NumPy has no public names for the classes of its named tuples."""
    functions: dict[str, Any] = {
        "logabsdet": np.linalg.slogdet,
        "Vh": np.linalg.svd,
        "R": np.linalg.qr,
        "eigenvectors": np.linalg.eigh,
        "<eig>": np.linalg.eig,
        "counts": np.unique_counts,
        "inverse_indices": np.unique_inverse,
    }
    make = functions.get(last_field)
    return type(make(np.eye(1)))(*items) if make else tuple(items)


def as_buffer(items: np.ndarray[Any, Any], exporter: int) -> object:
    """A slice of a buffer as Python gives it. The number is one of the compiler's Exporter."""
    if exporter == 2:
        return memoryview(items)  # type: ignore[arg-type]
    if exporter == 4:
        return array.array(items.dtype.char, items.tobytes())
    if exporter == 5:
        return items.tolist()
    return bytearray(items.tobytes()) if exporter == 3 else items.tobytes()


def worker_threads() -> int:
    """In a process that `multiprocessing` started, its share of the cores; elsewhere 0.

    Dask and joblib put the share in OMP_NUM_THREADS. A plain pool has a process for each core.
    """
    module = sys.modules.get("multiprocessing.process")
    if module is None or os.environ.get("LANEFOLD_THREADS"):
        return 0
    # A spawned process learns of its parent only after it has imported the main module.
    if not (module.parent_process() or getattr(module.current_process(), "_inheriting", False)):
        return 0
    share = os.environ.get("OMP_NUM_THREADS", "")
    return max(min(int(share), len(os.sched_getaffinity(0))), 1) if share.isdecimal() else 1


def refuse_function(function: types.FunctionType, what: str) -> NoReturn:
    code = function.__code__
    message = (
        f"{code.co_filename}:{code.co_firstlineno}: cannot compile `{code.co_name}`, which is "
        f"{what}\nhint: define it in a file or a notebook cell, and import it again after an edit"
    )
    raise compile_error(message, code.co_filename, code.co_firstlineno, 1, "")


@functools.cache
def _compile_error_class(python_error: str) -> type[CompileError]:
    def reduce(error: CompileError) -> tuple[object, ...]:
        return compile_error, (str(error), error.filename, error.line, error.column, python_error)

    # SyntaxError has a format of its own, which would hide the report.
    if python_error in ("", "SyntaxError"):
        return CompileError
    bases = (CompileError, getattr(builtins, python_error))
    return type("CompileError", bases, {"__module__": "lanefold", "__reduce__": reduce})


def compile_error(
    message: str, filename: str, line: int, column: int, python_error: str
) -> CompileError:
    error = _compile_error_class(python_error)(message)
    error.filename, error.line, error.column = filename, line, column
    return error


def generator_of(step: Callable[[], tuple[object] | None]) -> Iterator[object]:
    while (item := step()) is not None:
        yield item[0]
