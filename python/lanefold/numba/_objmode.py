"""`with objmode(...)`. The block becomes a function that Python runs, and a call of that."""

from __future__ import annotations

import ast
import contextlib
import dis
import types
from typing import Any

import numpy as np

from .._parsing import parse
from . import _texts, errors
from ._generic import ByTypes, defined_by
from ._kinds import Type
from ._python_calls import call_of, sample_of
from ._typing import parsed


class _ObjectMode(contextlib.nullcontext[None]):
    def __call__(self, **types_of_results: object) -> _ObjectMode:
        return self


objmode = _ObjectMode()


def _names(nodes: list[ast.stmt], context: type[ast.expr_context]) -> list[ast.Name]:
    found = (inner for node in nodes for inner in ast.walk(node))
    return [node for node in found if isinstance(node, ast.Name) and isinstance(node.ctx, context)]


def _boxed(value: Any) -> Any:
    return value.item() if isinstance(value, np.number | np.bool) else value


class _Extractor(ast.NodeTransformer):
    def __init__(self, tree: ast.FunctionDef, copy: Any, original: Any) -> None:
        self._tree, self._scope, self._original = tree, copy.__globals__, original
        cells = zip(original.__code__.co_freevars, original.__closure__ or (), strict=True)
        self._cells = {name: cell.cell_contents for name, cell in cells}
        self.blocks = 0

    def _value(self, node: ast.expr, scope: dict[str, Any]) -> Any:
        try:
            return eval(ast.unparse(node), scope, self._cells)
        except (NameError, AttributeError):
            return None

    def _is_objmode(self, manager: ast.expr) -> bool:
        from ._real import stand_in_for

        named = manager.func if isinstance(manager, ast.Call) else manager
        value = self._value(named, self._original.__globals__)
        return value is objmode or stand_in_for(value) is objmode

    def _declared(self, manager: ast.expr) -> dict[str, Type]:
        from ._real import stand_in_for

        declared = {}
        for keyword in getattr(manager, "keywords", ()):
            kind = self._value(keyword.value, self._original.__globals__)
            kind = parsed(kind) if isinstance(kind, str) else stand_in_for(kind) or kind
            if not isinstance(kind, Type):
                raise errors.TypingError(f"the type of `{keyword.arg}` must be a constant")
            declared[keyword.arg] = kind
        return declared

    def _inputs(self, block: ast.With) -> list[str]:
        """The variables that the block reads, and that have values before it."""
        known = {node.arg for node in ast.walk(self._tree.args) if isinstance(node, ast.arg)}
        known |= {n.id for n in _names(self._tree.body, ast.Store) if n.lineno < block.lineno}
        updates = (n for n in ast.walk(block) if isinstance(n, ast.AugAssign))
        read = {n.target.id for n in updates if isinstance(n.target, ast.Name)}
        return sorted(known & (read | {node.id for node in _names(block.body, ast.Load)}))

    def _check(self, block: ast.With, declared: dict[str, Type]) -> None:
        end = block.end_lineno or block.lineno
        later = {node.id for node in _names(self._tree.body, ast.Load) if node.lineno > end}
        assigned = {node.id for node in _names(block.body, ast.Store)}
        if missing := (assigned & later) - declared.keys():
            raise errors.TypingError(
                f"objmode needs a type for `{min(missing)}`, which is read later"
            )
        if any(isinstance(node, ast.Return | ast.Yield) for node in ast.walk(block)):
            raise errors.TypingError("an objmode block cannot `return` or `yield`")

    def visit_With(self, node: ast.With) -> ast.AST:
        manager = node.items[0].context_expr
        if len(node.items) > 1 or not self._is_objmode(manager):
            return self.generic_visit(node)
        declared, inputs = self._declared(manager), ", ".join(self._inputs(node))
        self._check(node, declared)
        results = f"({''.join(f'{name}, ' for name in declared)})"
        inner = f"def block({inputs}): return {results}"
        maker: Any = parse(f"def make({', '.join(self._cells)}):\n {inner}\n return block")
        maker.body[0].body[0].body[:0] = node.body
        made: dict[str, Any] = {}
        exec(
            compile(maker, self._original.__code__.co_filename, "exec"),
            self._original.__globals__,
            made,
        )
        block = made["make"](**self._cells)
        sample = tuple(map(sample_of, declared.values()))
        call = call_of(lambda *args: block(*map(_boxed, args)), sample)

        self.blocks += 1
        name = f"objmode_block_{self.blocks}"
        self._scope[name] = ByTypes(lambda *_: call)
        return parse(f"{results + ' = ' if declared else ''}{name}({inputs})").body[0]


def without_blocks(copy: types.FunctionType, original: types.FunctionType) -> types.FunctionType:
    """`copy` is the function as the compiler is to see it."""
    code = copy.__code__
    # Only a `with` or a `try` gives code a table of exceptions.
    has_with = code.co_exceptiontable and any(
        step.opname in ("BEFORE_WITH", "LOAD_SPECIAL") for step in dis.get_instructions(code)
    )
    tree = _texts.tree_of(copy) if has_with else None
    if not isinstance(tree, ast.FunctionDef):
        return copy
    extractor = _Extractor(tree, copy, original)
    extractor.generic_visit(tree)
    if not extractor.blocks:
        return copy
    cells = zip(code.co_freevars, copy.__closure__ or (), strict=True)
    copy.__globals__.update((name, cell.cell_contents) for name, cell in cells)
    return _redefined(tree, copy)


def _redefined(tree: ast.FunctionDef, like: types.FunctionType) -> types.FunctionType:
    tree.decorator_list, tree.returns = [], None
    tree.args.defaults = [ast.Constant(None) for _ in tree.args.defaults]
    tree.args.kw_defaults = [given and ast.Constant(None) for given in tree.args.kw_defaults]
    for node in ast.walk(tree.args):
        if isinstance(node, ast.arg):
            node.annotation = None
    function = defined_by(ast.unparse(tree), tree.name, like.__globals__)
    function.__defaults__, function.__kwdefaults__ = like.__defaults__, like.__kwdefaults__
    return function
