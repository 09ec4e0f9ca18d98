"""What the extension module asks of Python when it compiles, or meets a rare kind of argument."""

from __future__ import annotations
import __future__

import ast
import builtins
import dis
import functools
import sys
import types
import unicodedata
import warnings
from collections.abc import Iterator
from typing import Any, NoReturn

import numpy as np

from . import _sources
from ._types import CompileError

# The front end knows these modules, and their members, by name.
_KNOWN_MODULES = ("builtins", "math", "cmath", "numpy", "numpy.linalg", "scipy.special", "scipy")

# How Python calls a module's function depends on the statements that it compiled with the call.
_CALL_PLUMBING = {"PUSH_NULL", "EXTENDED_ARG", "NOP"}


def identifier(written: str) -> str:
    return sys.intern(unicodedata.normalize("NFKC", written))


def builtin_name(value: object) -> str | None:
    """The full name under which a known module holds the value, such as "math.exp"."""
    if isinstance(value, np.dtype):
        return f"numpy.{value.name if value.isnative else value.str}"
    name = getattr(value, "__name__", None)
    if not isinstance(name, str) or (isinstance(value, type) and issubclass(value, BaseException)):
        return None
    if isinstance(value, types.ModuleType):
        return name if name in _KNOWN_MODULES else None
    for module in (*_KNOWN_MODULES, "numba"):
        if module != "numba" or name == "prange":
            if getattr(sys.modules.get(module), "__dict__", {}).get(name) is value:
                return f"{module}.{name}"
    return None


def description(value: object) -> str:
    if callable(value) and hasattr(value, "py_func"):
        return "a compiled function"
    if isinstance(value, types.ModuleType):
        return f"the module `{value.__name__}`"
    if callable(value) and hasattr(value, "__qualname__"):
        return f"`{value.__qualname__}`"
    return f"an object of type `{type(value).__qualname__}`"


def as_array(value: Any) -> np.ndarray[Any, Any]:
    """A NumPy array over the memory of an object with the buffer protocol or DLPack."""
    if isinstance(value, np.ndarray):
        if isinstance(value, np.matrix | np.ma.MaskedArray):
            raise TypeError(f"a kernel cannot take a {type(value).__name__}; pass a plain array")
        return np.asarray(value)
    if hasattr(value, "__dlpack__"):
        return np.from_dlpack(value)
    return np.asarray(memoryview(value))


def join_parts(real: Any, imag: Any) -> Any:
    """A complex result. Parts that lie side by side in memory are viewed, and others copied."""
    if not isinstance(real, np.ndarray | np.generic):
        return complex(real, imag)
    dtype = np.result_type(real, np.complex64)
    if isinstance(real, np.ndarray) and real.size and real.strides == imag.strides:
        if imag.ctypes.data == real.ctypes.data + real.itemsize:
            layout = (*real.shape, 2), (*real.strides, real.itemsize)
            return np.lib.stride_tricks.as_strided(real, *layout).view(dtype)[..., 0]
    joined = np.empty(real.shape, dtype)
    joined.real, joined.imag = real, imag
    return joined if isinstance(real, np.ndarray) else joined[()]


def _codes(code: types.CodeType) -> Iterator[types.CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _codes(constant)


def _meaning(code: types.CodeType) -> list[object]:
    """What the code does, apart from how Python chose to arrange its calls."""
    meaning: list[object] = []
    for each in _codes(code):
        meaning.append((each.co_name, each.co_varnames))
        meaning += [
            repr(c) for c in each.co_consts if not isinstance(c, types.CodeType | frozenset)
        ]
        for step in dis.get_instructions(each):
            if step.opname not in _CALL_PLUMBING:
                operand = step.argval if step.opcode in dis.hasname else step.arg
                name = step.opname.replace("LOAD_METHOD", "LOAD_ATTR")
                meaning.append((name, None if step.opcode in dis.hasjrel else operand))
    return meaning


@functools.lru_cache(maxsize=8)
def _compile(text: str, flags: int) -> tuple[list[Any], list[types.CodeType]]:
    """The functions of a file, as syntax and as code."""
    with warnings.catch_warnings(action="ignore"):
        try:
            tree = ast.parse(text)
            code = compile(text, "", "exec", flags | ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, True)
        except (SyntaxError, ValueError):
            return [], []
    kinds = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)
    return [node for node in ast.walk(tree) if isinstance(node, kinds)], list(_codes(code))


def _defines(node: Any, code: types.CodeType) -> bool:
    if not isinstance(node, ast.Lambda):
        first_line = min(part.lineno for part in (node, *node.decorator_list))
        return bool(node.name == code.co_name and first_line == code.co_firstlineno)
    body = node.body
    span = (body.lineno, body.end_lineno, body.col_offset, body.end_col_offset)
    return (
        code.co_name == "<lambda>"
        and node.lineno == code.co_firstlineno
        and all(
            (span[0], span[2]) <= (line, column) and (last, end) <= (span[1], span[3])
            for line, last, column, end in code.co_positions()
            if column and end
        )
    )


def find_source(function: types.FunctionType) -> tuple[str, str, int, int] | str:
    """The function's file, its text, and the line and byte at which the function starts.

    If they cannot be had, it gives a description of the function that says why.
    """
    code = function.__code__
    texts = [text for text in (_sources.remembered(function), _sources.read(function)) if text]
    # pytest rewrites assertions, so such code cannot be compared with its source.
    is_rewritten = any("@pytest_ar" in each.co_names for each in _codes(code))
    for text in texts:
        nodes, codes = _compile(text, code.co_flags & __future__.annotations.compiler_flag)
        nodes = [node for node in nodes if _defines(node, code)]
        codes = [other for other in codes if other.co_firstlineno == code.co_firstlineno]
        if nodes and (is_rewritten or _meaning(code) in map(_meaning, codes)):
            # Of nested lambdas that all hold the code, the innermost comes last.
            return code.co_filename, text, nodes[-1].lineno, nodes[-1].col_offset
    if texts:
        return f"a function whose file, {code.co_filename}, has changed since it was imported"
    return "a function for which Python has no source"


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


def kernel_error(
    kind: type[BaseException], message: str, place: str, is_users: bool
) -> BaseException:
    """The exception for a failed check. A message that the user wrote stays as it is."""
    if not is_users:
        return kind(f"{message} ({place})")
    error = kind(message) if message else kind()
    error.add_note(f"raised in a kernel, at {place}")
    return error
