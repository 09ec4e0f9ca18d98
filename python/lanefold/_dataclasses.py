"""The methods that `dataclasses` generates, written again with source that a kernel can compile."""

from __future__ import annotations

import dataclasses
import types
from typing import Any

from ._annotations import signature_of
from ._sources import OWN_TEXT

_COMPARISONS = {"__eq__": "==", "__lt__": "<", "__le__": "<=", "__gt__": ">", "__ge__": ">="}


def _initializer(kind: type, generated: types.FunctionType, scope: dict[str, Any]) -> list[str]:
    declared = vars(kind)["__dataclass_fields__"]
    stored = {field.name: field for field in dataclasses.fields(kind)}
    own, *parameters = signature_of(generated).parameters.values()
    shown = [own.name]
    for parameter in parameters:
        if parameter.kind is parameter.KEYWORD_ONLY and "*" not in shown:
            shown.append("*")
        default = parameter.default
        if declared[parameter.name].default_factory is not dataclasses.MISSING:
            default = ...
        scope[f"default_of_{parameter.name}"] = default
        has_default = default is not parameter.empty
        shown.append(parameter.name + f"=default_of_{parameter.name}" * has_default)

    lines = [f"def __init__({', '.join(shown)}):", "    pass"]
    for name, field in stored.items():
        if field.default_factory is not dataclasses.MISSING:
            scope[f"new_{name}"] = field.default_factory
            value = f"new_{name}() if {name} is ... else {name}" if field.init else f"new_{name}()"
        elif not field.init and field.default is not dataclasses.MISSING:
            scope[f"default_of_{name}"] = field.default
            value = f"default_of_{name}" if "__slots__" in vars(kind) else ""
        else:
            value = name * field.init
        if value:
            lines.append(f"    {own.name}.{name} = {value}")
    if hasattr(kind, "__post_init__"):
        taken = {parameter.name for parameter in parameters}
        passed = ", ".join(name for name in declared if name not in stored and name in taken)
        lines.append(f"    {own.name}.__post_init__({passed})")
    return lines


def _fields_of(owner: str, names: list[str]) -> str:
    return "(" + "".join(f"{owner}.{name}, " for name in names) + ")"


def written_out(kind: type, name: str, generated: types.FunctionType) -> types.FunctionType:
    scope: dict[str, Any] = {"__name__": kind.__module__, "own_class": kind}
    fields = dataclasses.fields(kind)
    if name == "__init__":
        lines = _initializer(kind, generated, scope)
    elif name == "__hash__":
        hashed = [
            each.name for each in fields if (each.compare if each.hash is None else each.hash)
        ]
        lines = ["def __hash__(self):", f"    return hash({_fields_of('self', hashed)})"]
    elif name in _COMPARISONS:
        compared = [each.name for each in fields if each.compare]
        left, right = _fields_of("self", compared), _fields_of("other", compared)
        lines = [
            f"def {name}(self, other):",
            "    if isinstance(other, own_class) and other.__class__ is self.__class__:",
            f"        return {left} {_COMPARISONS[name]} {right}",
            "    return NotImplemented",
        ]
    else:
        return generated
    scope[OWN_TEXT] = "".join(line + "\n" for line in lines)
    exec(compile(scope[OWN_TEXT], f"<dataclass {kind.__name__}>", "exec", dont_inherit=True), scope)
    function: types.FunctionType = scope[name]
    return function
