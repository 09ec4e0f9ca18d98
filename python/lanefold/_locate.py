"""Finds the source of a function, and proves that it is what the function's bytecode came from."""

from __future__ import annotations
import __future__

import ast
import bisect
import dis
import functools
import types
import warnings
from collections.abc import Iterator
from typing import Any

from . import _sources
from ._parsing import parse

# How Python calls a module's function depends on the statements that it compiled with the call.
_CALL_PLUMBING = {"PUSH_NULL", "EXTENDED_ARG", "NOP"}

# The source is compiled again to compare it with the bytecode, so this keeps any refusal quick.
_MAX_FUNCTION_MIB = 1
_MAX_LINES_TO_COMPARE = 500


def codes_in(code: types.CodeType) -> Iterator[types.CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from codes_in(constant)


def meaning_of(code: types.CodeType) -> list[object]:
    """What the code does, apart from how Python chose to arrange its calls."""
    meaning: list[object] = []
    for each in codes_in(code):
        counts = each.co_argcount, each.co_posonlyargcount, each.co_kwonlyargcount
        meaning.append((each.co_name, each.co_varnames, each.co_freevars, counts))
        meaning += [
            repr(c) for c in each.co_consts if not isinstance(c, types.CodeType | frozenset)
        ]
        steps = [step for step in dis.get_instructions(each) if step.opname not in _CALL_PLUMBING]
        offsets = [step.offset for step in steps]
        for step in steps:
            operand = step.argval if step.opcode in dis.hasname else step.arg
            if step.opcode in dis.hasjrel:
                operand = bisect.bisect_left(offsets, step.argval)
            meaning.append((step.opname.replace("LOAD_METHOD", "LOAD_ATTR"), operand))
    return meaning


@functools.lru_cache(maxsize=32)
def codes_of_text(text: str, flags: int) -> list[types.CodeType]:
    with warnings.catch_warnings(action="ignore"):
        try:
            code = compile(text, "", "exec", flags | ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, True)
        except (SyntaxError, ValueError):
            return []
    return list(codes_in(code))


@functools.lru_cache(maxsize=32)
def _functions_in(text: str) -> list[Any]:
    with warnings.catch_warnings(action="ignore"):
        tree = parse(text)
    kinds = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)
    return [node for node in ast.walk(tree) if isinstance(node, kinds)]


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


def _plain_def(text: str, code: types.CodeType) -> tuple[int, int] | None:
    """Where the code starts, if a glance shows it. A syntax tree costs thrice the compiling."""
    lines = text.split("\n")[code.co_firstlineno - 1 :]
    for number, line in enumerate(lines, code.co_firstlineno):
        statement = line.lstrip(" \t")
        if statement.startswith(f"def {code.co_name}("):
            return number, len(line) - len(statement)
        if not statement.startswith("@") or any(s in line for s in ('"""', "'''", "\\")):
            break
    return None


def _code_of_lambda(node: ast.Lambda) -> types.CodeType:
    with warnings.catch_warnings(action="ignore"):
        maker = compile(ast.Expression(node), "", "eval", dont_inherit=True)
    # Lambdas among its defaults come before it.
    return [c for c in maker.co_consts if isinstance(c, types.CodeType)][-1]


def _starts_of(text: str, code: types.CodeType) -> list[tuple[int, int]]:
    """The line and byte of each function that may be the code, in a text that compiles."""
    if start := _plain_def(text, code):
        return [start]
    nodes = [node for node in _functions_in(text) if _defines(node, code)]
    # Python 3.12.0 to 3.12.4 give every column of a constant lambda as 0, which fits any lambda.
    if len(nodes) > 1 and all(column == 0 for _, _, column, _ in code.co_positions()):
        nodes = [node for node in nodes if meaning_of(_code_of_lambda(node)) == meaning_of(code)]
    return [(node.lineno, node.col_offset) for node in nodes]


def _last_line(code: types.CodeType) -> int:
    used = (line for each in codes_in(code) for *_, line in each.co_lines() if line)
    return max(used, default=code.co_firstlineno)


def _statement_around(code: types.CodeType, lines: list[str], last_line: int) -> str:
    """A guess at the top-level statement that holds the code, at its own line numbers."""

    def starts_statement(line: str) -> bool:
        return line[:1] not in " \t\f\r\n#)]}"

    end = min(last_line, len(lines))
    first = min(code.co_firstlineno, len(lines)) - 1
    while first > 0 and not starts_statement(lines[first]):
        first -= 1
    while end < len(lines) and not starts_statement(lines[end]):
        end += 1
    return "\n" * first + "".join(lines[first:end])


def future_flags(code: types.CodeType) -> int:
    return code.co_flags & __future__.annotations.compiler_flag


def _texts(code: types.CodeType, files: list[list[str]], last_line: int) -> Iterator[str]:
    # Compiling all of a long file would take longer than a kernel takes to load from the cache.
    # But only the whole file gives the very same bytecode, and meaning_of is slow for long code.
    for lines in files:
        if last_line - code.co_firstlineno > max(_MAX_LINES_TO_COMPARE, len(lines) // 4):
            yield "".join(lines)
        yield _statement_around(code, lines, last_line)
        yield "".join(lines)


def find_source(function: types.FunctionType) -> tuple[str, str, int, int] | str:
    """The function's file, text from it, and the line and byte at which the function starts.

    If they cannot be had, it gives a description of the function that says why.
    """
    code = function.__code__
    # pytest rewrites assertions, so such code cannot be compared with its source.
    is_rewritten = any("@pytest_ar" in each.co_names for each in codes_in(code))
    files, last_line = _sources.candidates(function), _last_line(code)
    sizes = (sum(map(len, lines[code.co_firstlineno - 1 : last_line])) for lines in files)
    if min(sizes, default=0) > _MAX_FUNCTION_MIB << 20:
        return f"a function of more than {_MAX_FUNCTION_MIB} MiB of source"
    text = None
    for text in _texts(code, files, last_line):
        codes = codes_of_text(text, future_flags(code))
        codes = [other for other in codes if other.co_firstlineno == code.co_firstlineno]
        starts = _starts_of(text, code) if codes else []
        if len(starts) > 1 and all(column is None for _, _, column, _ in code.co_positions()):
            return "one of several lambdas on a line, and Python has kept no columns"
        if starts and (is_rewritten or code in codes or meaning_of(code) in map(meaning_of, codes)):
            # The compiler takes UTF-8, which a file's name need not be.
            filename = code.co_filename.encode(errors="backslashreplace").decode()
            # Of nested lambdas that all hold the code, the innermost comes last.
            return filename, text, *starts[-1]
    if text is not None:
        return f"a function whose file, {code.co_filename}, has changed since it was imported"
    return "a function for which Python has no source"


def code_at(text: str, flags: int, line: int, column: int) -> types.CodeType:
    """The reverse of find_source: the code of the function that starts at a place."""
    for code in codes_of_text(text, flags):
        if _starts_of(text, code)[-1:] == [(line, column)]:
            return code
    raise ValueError("this version of Python cannot compile the source of a pickled kernel")
