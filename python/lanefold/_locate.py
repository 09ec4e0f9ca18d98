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

# How Python calls a module's function depends on the statements that it compiled with the call.
_CALL_PLUMBING = {"PUSH_NULL", "EXTENDED_ARG", "NOP"}


def codes_in(code: types.CodeType) -> Iterator[types.CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from codes_in(constant)


def _meaning(code: types.CodeType) -> list[object]:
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
def _compile(text: str, flags: int) -> tuple[list[Any], list[types.CodeType]]:
    """The functions of a text, as syntax and as code."""
    with warnings.catch_warnings(action="ignore"):
        try:
            tree = ast.parse(text)
            code = compile(text, "", "exec", flags | ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, True)
        except (SyntaxError, ValueError):
            return [], []
    kinds = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)
    return [node for node in ast.walk(tree) if isinstance(node, kinds)], list(codes_in(code))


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


def _statement_around(code: types.CodeType, lines: list[str]) -> str:
    """A guess at the top-level statement that holds the code, at its own line numbers."""

    def starts_statement(line: str) -> bool:
        return line[:1] not in " \t\f\r\n#)]}"

    used = (line for each in codes_in(code) for *_, line in each.co_lines() if line)
    end = min(max(used, default=code.co_firstlineno), len(lines))
    first = min(code.co_firstlineno, len(lines)) - 1
    while first > 0 and not starts_statement(lines[first]):
        first -= 1
    while end < len(lines) and not starts_statement(lines[end]):
        end += 1
    return "\n" * first + "".join(lines[first:end])


def future_flags(code: types.CodeType) -> int:
    return code.co_flags & __future__.annotations.compiler_flag


def _texts(function: types.FunctionType) -> Iterator[str]:
    # Compiling all of a long file would take longer than a kernel takes to load from the cache.
    for lines in _sources.candidates(function):
        yield _statement_around(function.__code__, lines)
        yield "".join(lines)


def find_source(function: types.FunctionType) -> tuple[str, str, int, int] | str:
    """The function's file, text from it, and the line and byte at which the function starts.

    If they cannot be had, it gives a description of the function that says why.
    """
    code = function.__code__
    # pytest rewrites assertions, so such code cannot be compared with its source.
    is_rewritten = any("@pytest_ar" in each.co_names for each in codes_in(code))
    text = None
    for text in _texts(function):
        nodes, codes = _compile(text, future_flags(code))
        nodes = [node for node in nodes if _defines(node, code)]
        if len(nodes) > 1 and all(column is None for _, _, column, _ in code.co_positions()):
            return "one of several lambdas on a line, and Python has kept no columns"
        codes = [other for other in codes if other.co_firstlineno == code.co_firstlineno]
        if nodes and (is_rewritten or code in codes or _meaning(code) in map(_meaning, codes)):
            # The compiler takes UTF-8, which a file's name need not be.
            filename = code.co_filename.encode(errors="backslashreplace").decode()
            # Of nested lambdas that all hold the code, the innermost comes last.
            return filename, text, nodes[-1].lineno, nodes[-1].col_offset
    if text is not None:
        return f"a function whose file, {code.co_filename}, has changed since it was imported"
    return "a function for which Python has no source"


def code_at(text: str, flags: int, line: int, column: int) -> types.CodeType:
    """The reverse of find_source: the code of the function that starts at a place."""
    nodes, codes = _compile(text, flags)
    for code in codes:
        defining = [node for node in nodes if _defines(node, code)]
        if defining and (defining[-1].lineno, defining[-1].col_offset) == (line, column):
            return code
    raise ValueError("this version of Python cannot compile the source of a pickled kernel")
