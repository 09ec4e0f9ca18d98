"""Stands in for the parts of Numba and llvmlite that build LLVM's IR or teach it new types.

Packages use them while they are imported, as decorators and as base classes, and that is harmless.
What they define can never be compiled, and says so if it is called.
"""

from __future__ import annotations

import types
from typing import Any


class _Placeholder(type):
    def __getattr__(cls, name: str) -> Any:
        if name.startswith("_") or name == "py_func":  # which tells a compiled function
            raise AttributeError(name)
        return placeholder(f"{cls.__name__}.{name}")

    def __call__(cls, *args: Any, **kwargs: Any) -> Any:
        if "_is_placeholder" not in vars(cls):
            return super().__call__(*args, **kwargs)
        # What a call gives may decorate a definition, which then stays as it is.
        is_decorator = cls.__name__.endswith("()") and len(args) == 1 and not kwargs
        return args[0] if is_decorator and callable(args[0]) else placeholder(f"{cls.__name__}()")


def placeholder(name: str) -> Any:
    return _Placeholder(name, (), {"_is_placeholder": True})


def is_placeholder(value: object) -> bool:
    return isinstance(value, _Placeholder)


def module_of_placeholders(name: str, **members: object) -> types.ModuleType:
    def member(attribute: str) -> Any:
        if attribute.startswith("__"):
            raise AttributeError(attribute)
        return vars(module).setdefault(attribute, placeholder(f"{name}.{attribute}"))

    module = types.ModuleType(name)
    vars(module).update(members, __getattr__=member, __path__=[])
    return module
