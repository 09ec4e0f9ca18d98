"""How a class of the user's differs from the built-in type that a kernel takes it for."""

from __future__ import annotations

import abc
import enum
import functools
import operator
import sys
import types
from collections.abc import Iterator
from typing import Any, TypeGuard

import numpy as np

from ._locate import codes_in

_OTHER_OPERATORS = """array array_function array_ufunc bool ceil complex divmod float floor
    getattribute int iter len reversed round trunc""".split()

_OPERATOR_METHODS = {
    **{"+": "add pos", "-": "sub neg", "*": "mul", "/": "truediv", "//": "floordiv", "%": "mod"},
    **{"**": "pow", "@": "matmul", "&": "and", "|": "or", "^": "xor", "~": "invert"},
    **{"<<": "lshift", ">>": "rshift", "<": "lt gt", ">": "lt gt", "<=": "le ge", ">=": "le ge"},
    **{"==": "eq", "!=": "eq ne", "in": "contains", "builtins.abs": "abs"},
}

# Libraries whose tensors keep NumPy's methods and operators.
_LIKE_NUMPY = ("cupy", "jax", "jaxlib")
_WITHOUT_FLOAT64 = ("jax", "jaxlib", "torch")

_SAME_IN_TORCH = """T all any argmax argmin argsort clip conj cumprod cumsum diagonal dot imag item
    itemsize mT mean prod ravel real reshape round squeeze sum swapaxes take tolist trace""".split()
_SAME_IN_TORCH_WITHOUT_ARGUMENTS = ("max", "min")

_CONVERSIONS = ("array", "asarray", "ascontiguousarray", "frombuffer")


def _package(thing: object) -> str:
    return (getattr(thing, "__module__", None) or "").partition(".")[0]


def _own_definitions(kind: type) -> Iterator[tuple[str, Any]]:
    """What users wrote in the class and its bases, if nothing that they did not write hides it."""
    seen: set[str] = set()
    for base in kind.__mro__:
        for name, value in vars(base).items():
            # A class of flags, or a named tuple's, holds copies of the library's own methods.
            maker = getattr(value, "__func__", value) if callable(value) else type(value)
            is_own = _package(base) not in ("array", "builtins", "enum", "numpy")
            is_own &= _package(maker) not in ("collections", "_collections", "enum")
            if is_own and name not in seen:
                yield name, value
            seen.add(name)


@functools.lru_cache(maxsize=256)
def redefined_operator(kind: type) -> str:
    """A special method by which a subclass departs from the built-in type that a kernel sees."""
    for name, _ in _own_definitions(kind):
        forms = (name, name.replace("__r", "__", 1))
        is_special = name.startswith("__") and name.endswith("__")
        if is_special and any(
            callable(vars(operator).get(form)) or form[2:-2] in _OTHER_OPERATORS for form in forms
        ):
            return name
    return ""


def is_named_tuple_class(value: object) -> TypeGuard[type]:
    """Whether calling it only fills in fields: no user wrote its constructor or an operator."""
    if not (isinstance(value, type) and issubclass(value, tuple)):
        return False
    made = (value.__new__.__module__ or "").startswith("namedtuple_")
    has_init = any("__init__" in vars(base) for base in value.__mro__[:-1])
    has_call = type(value).__call__ is not type.__call__
    return made and not has_init and not has_call and not redefined_operator(value)


def own_attribute(kind: type, name: str) -> object:
    """A method; the getter of a property, in a tuple; None for anything else that the class itself
    defines under the name; and otherwise `...`."""
    if not any(name in vars(base) for base in kind.__mro__):
        return ...
    value = next((value for key, value in _own_definitions(kind) if key == name), ...)
    if type(value) is property and isinstance(value.fget, types.FunctionType):
        return (value.fget,)
    return value if value is ... or isinstance(value, types.FunctionType) else None


def type_named(full_name: str) -> type | None:
    module, _, name = full_name.rpartition(".")
    found = getattr(sys.modules.get(module), name, None)
    return found if isinstance(found, type) else None


def derives_from(kind: type, base_name: str) -> bool:
    return type_named(base_name) in kind.__mro__


def takes(wanted: type, own: type | None) -> bool | None:
    """Whether `isinstance` holds for all values of a type, which may be unknown, or for none."""
    test = type(wanted).__instancecheck__
    if own is None:
        is_users = (
            test is type.__instancecheck__ and _package(wanted) not in sys.stdlib_module_names
        )
        return False if is_users else None
    if test is type.__instancecheck__ or test is abc.ABCMeta.__instancecheck__:
        return issubclass(own, wanted)
    return True if wanted in own.__mro__ and issubclass(type(wanted), abc.ABCMeta) else None


def lacks_attribute(type_name: str, name: str) -> bool:
    kind = type_named(type_name)
    return kind is not None and not kind.__dictoffset__ and not hasattr(kind, name)


def flags_of(kind: type) -> tuple[int | None, bool] | None:
    """Of an IntFlag: the bits that `~` flips, and whether it keeps bits that it does not name."""
    if not (issubclass(kind, enum.Flag) and issubclass(kind, int)):
        return None
    is_usual = not any(name == "_missing_" for name, _ in _own_definitions(kind))
    try:
        bits = int(~kind(0))
        members = kind.__members__.values()
        flips = 0 <= bits < 2**63 and all(~member == bits ^ int(member) for member in members)
    except ValueError:
        flips = False
    keeps = getattr(kind, "_boundary_", None) is enum.KEEP
    return bits if flips and is_usual else None, keeps and is_usual


def _packages(kind: type) -> set[str]:
    return {_package(base) for base in kind.__mro__}


def avoids_float64(kind: type) -> bool:
    return not _packages(kind).isdisjoint(_WITHOUT_FLOAT64)


@functools.cache
def _names_in_numpy_function(path: str, is_deep: bool) -> set[str]:
    """The attributes that it may read from its arguments, going by the names in its code."""
    module, _, name = path.rpartition(".")
    pending, seen = [getattr(sys.modules.get(module), name, None)], set()
    names: set[str] = set()
    while pending:
        function = pending.pop()
        function = getattr(function, "__wrapped__", function)
        if not isinstance(function, types.FunctionType) or function in seen:
            continue
        seen.add(function)
        for code in codes_in(function.__code__):
            names.update(code.co_names, (c for c in code.co_consts if isinstance(c, str)))
            for used in code.co_names if is_deep else ():
                pending += [function.__globals__.get(used), vars(np).get(used)]
    return names


def _subclass_departs(kind: type, use: str) -> bool:
    own = {name for name, _ in _own_definitions(kind)}
    if use in _OPERATOR_METHODS:
        return "__array_wrap__" in own
    if not use.startswith("numpy."):
        return use in own
    methods = {name for name in own if not name.startswith("_") and hasattr(np.ndarray, name)}
    if "__array_wrap__" in own:
        return True
    return bool(methods) and not methods.isdisjoint(_names_in_numpy_function(use, True))


def _tensor_departs(kind: type, use: str, has_arguments: bool) -> bool:
    def differs(name: str) -> bool:
        owner = next((base for base in kind.__mro__[:-1] if name in vars(base)), None)
        if owner is None or name in ("shape", "ndim", "dtype") or _package(owner) in _LIKE_NUMPY:
            return False
        if _package(owner) != "torch":
            return name != "size" or callable(vars(owner)[name])
        is_same = name in _SAME_IN_TORCH or name.startswith("__")
        return not (is_same or (name in _SAME_IN_TORCH_WITHOUT_ARGUMENTS and not has_arguments))

    if use in _OPERATOR_METHODS:
        stems = _OPERATOR_METHODS[use].split()
        return any(differs(f"__{side}{stem}__") for stem in stems for side in ("", "r", "i"))
    if not use.startswith("numpy."):
        return use == "builtins.isinstance" or differs(use)
    # NumPy's functions convert a tensor, but for those that first try its method of their name.
    name = use.rpartition(".")[2]
    method = {"amax": "max", "amin": "min", "around": "round"}.get(name, name)
    if differs("__array_ufunc__") or differs("__array_function__"):
        return True
    return (
        hasattr(np.ndarray, method)
        and method in _names_in_numpy_function(use, False)
        and differs(method)
    )


def departs_in(kind: type, use: str, has_arguments: bool) -> bool:
    """Whether an attribute, an operator or a function may treat it otherwise than an array."""
    if use.startswith("numpy.") and use.removeprefix("numpy.") in _CONVERSIONS:
        return False
    if issubclass(kind, np.ndarray | np.generic | int | complex | tuple):
        return _subclass_departs(kind, use)
    return _tensor_departs(kind, use, has_arguments)


def as_instance(kind: Any, value: Any) -> object:
    """A result that is of a subclass. Its constructor ran when the value was first made."""
    return kind(value) if issubclass(kind, enum.Enum) else type(value).__new__(kind, value)
