"""The source of functions that `exec` or `compile` made, which Python keeps nowhere."""

from __future__ import annotations

import ast
import collections
import os
import sys
import types
import warnings
from typing import Any

from .. import _locate, _sources
from .._parsing import parse

# A generator of code compiles it shortly before it is decorated, which is when it is looked for.
_texts: collections.deque[Any] = collections.deque(maxlen=1024)
_trees: collections.deque[Any] = collections.deque(maxlen=64)
_found: dict[types.CodeType, tuple[str, types.CodeType]] = {}


def _note(event: str, arguments: tuple[Any, ...]) -> None:
    if event != "compile":
        return
    source, filename = arguments
    if isinstance(source, ast.Module | ast.Expression | ast.Interactive):
        _trees.append(source)
    elif isinstance(source, bytes | str) and filename and not os.path.isfile(filename):
        text = source.decode(errors="replace") if isinstance(source, bytes) else source
        if "def " in text or "lambda" in text:
            _texts.append(text)


sys.addaudithook(_note)


def _search(code: types.CodeType) -> tuple[str, types.CodeType] | None:
    meaning = _locate.meaning_of(code)
    for source in [*_trees, *_texts][::-1]:
        with warnings.catch_warnings(action="ignore"):
            text = source if isinstance(source, str) else ast.unparse(source)
        if code.co_name.strip("<>") not in text:
            continue
        # `eval` allows an indent.
        text = text.lstrip(" \t") + "\n"
        for other in _locate.codes_of_text(text, _locate.future_flags(code)):
            if other.co_name == code.co_name and _locate.meaning_of(other) == meaning:
                return text, other.replace(co_filename=code.co_filename)
    return None


def remember(function: types.FunctionType) -> object:
    """Keeps its source for as long as the result is kept."""
    code = function.__code__
    snapshot = _sources.remember(function)
    if not snapshot.lines and code not in _found and (found := _search(code)):
        _found[code] = found
    return snapshot


def with_source(function: types.FunctionType, scope: dict[str, Any]) -> types.CodeType:
    """Code that means the same, and whose source can be found if `scope` is its globals."""
    code = function.__code__
    if code not in _found and isinstance(_locate.find_source(function), str):
        if found := _search(code):
            _found[code] = found
    if code not in _found:
        return code
    scope[_sources.OWN_TEXT], same = _found[code]
    return same


def tree_of(function: types.FunctionType) -> ast.FunctionDef | ast.Lambda | None:
    found = _locate.find_source(function)
    if isinstance(found, str):
        return None
    _, text, line, column = found
    with warnings.catch_warnings(action="ignore"):
        nodes = ast.walk(parse(text))
    functions = (node for node in nodes if isinstance(node, ast.FunctionDef | ast.Lambda))
    return next(node for node in functions if (node.lineno, node.col_offset) == (line, column))
