"""The types of Python's values and of a kernel's, and the choice among signatures."""

from __future__ import annotations

import enum
from collections.abc import Sequence
from typing import Any

import numpy as np

from . import _kinds as kinds
from . import errors, types
from ._kinds import Signature, Type

# The types that classes stand for, by the text that each has as its `__lanefold_type__`.
_BY_KEY: dict[str, Type] = {}
_SCALARS = {kind.name: kind for kind in (types.boolean, types.float16, *types.number_domain)}


def key_of(kind: Type) -> str:
    _BY_KEY[kind.name] = kind
    return kind.name


def from_dtype(dtype: Any) -> Type:
    dtype = np.dtype(dtype)
    if dtype.name in _SCALARS and dtype.isnative:
        return _SCALARS[dtype.name]
    if dtype.names:
        return kinds.Record(dtype)
    if dtype.kind in "Mm":
        unit = np.datetime_data(dtype)[0].replace("generic", "")
        return kinds.NPDatetime(unit) if dtype.kind == "M" else kinds.NPTimedelta(unit)
    if dtype.kind == "U":
        return kinds.UnicodeCharSeq(dtype.itemsize // 4)
    if dtype.kind == "O":
        return types.pyobject
    raise errors.NumbaNotImplementedError(f"there is no type for the dtype {dtype}")


def as_dtype(kind: Type) -> np.dtype[Any]:
    kind = types.unliteral(kind)
    if isinstance(kind, kinds.Record):
        return kind.dtype
    if isinstance(kind, kinds.NumberClass | kinds.DType):
        return as_dtype(kind.dtype)
    if isinstance(kind, kinds.Number | kinds.Boolean | kinds.NPDatetime | kinds.NPTimedelta):
        return np.dtype(kind.name.removesuffix("[]"))
    raise errors.NumbaNotImplementedError(f"{kind} has no dtype")


def _tuple_type(items: Sequence[Type], fields: Any) -> Type:
    if not fields:
        return kinds.Tuple(items)
    if len(set(items)) == 1:
        return kinds.NamedUniTuple(items[0], len(items), fields)
    return kinds.NamedTuple(items, fields)


def typeof(value: Any) -> Type:
    if isinstance(value, np.ndarray):
        layout = "C" if value.flags.c_contiguous else "F" if value.flags.f_contiguous else "A"
        return kinds.Array(from_dtype(value.dtype), value.ndim, layout, not value.flags.writeable)
    if isinstance(value, str):
        return types.unicode_type
    if isinstance(value, np.generic | bool | float | complex):
        return from_dtype(np.asarray(value).dtype)
    if isinstance(value, int) and not isinstance(value, enum.Enum) and -(2**63) <= value < 2**64:
        return types.int64 if value < 2**63 else types.uint64
    if value is None:
        return types.none
    if isinstance(value, tuple):
        fields = type(value) if hasattr(value, "_fields") else None
        return _tuple_type([typeof(item) for item in value], fields)
    if isinstance(value, list | set) and value:
        holder = kinds.List if isinstance(value, list) else kinds.Set
        return holder(typeof(next(iter(value))), reflected=True)
    if isinstance(value, slice):
        return types.slice2_type if value.step is None else types.slice3_type
    if isinstance(value, np.random.Generator):
        return types.npy_rng
    if isinstance(value, np.dtype):
        return kinds.DType(from_dtype(value))
    if isinstance(value, type) and issubclass(value, np.generic):
        return kinds.NumberClass(from_dtype(value))
    if isinstance(value, Type):
        return kinds.NumberClass(value) if value.name in _SCALARS else kinds.TypeRef(value)
    if isinstance(own := getattr(value, "_numba_type_", None), Type):
        return own
    raise ValueError(f"Cannot determine Numba type of {type(value)}")


FUNCTION = kinds.Dispatcher("function")


def described(description: tuple[Any, ...], literals: bool = False) -> Type:
    """The type of a value in a kernel, as src/front/lowering/generics.cpp writes it."""
    match description:
        case ("number", name, value) if literals:
            return types.literal(bool(value) if name == "bool" else value)
        case ("number", name, *_):
            return _SCALARS[name]
        case ("text", value) if literals:
            return kinds.StringLiteral(value)
        case ("text", *_):
            return types.unicode_type
        case ("array", name, rank, layout, readonly):
            return kinds.Array(_SCALARS[name], rank, layout, readonly)
        case ("texts", rank):
            return kinds.Array(kinds.UnicodeCharSeq(0), rank, "C")
        case ("dict", keys, values):
            parts = (described(own[0]) if own else types.undefined for own in (keys, values))
            return kinds.DictType(*parts)
        case ("none",):
            return types.none
        case ("slice",):
            return types.slice3_type
        case ("function",):
            return FUNCTION
        case ("tuple", items, fields):
            return _tuple_type([described(item, literals) for item in items], fields)
        case ("list", items):
            return kinds.List(described(items[0]) if items else types.undefined)
        case ("either", cases):
            present = [described(case) for case in cases if case != ("none",)]
            return present[0] if len(present) == len(cases) else kinds.Optional(present[0])
        case ("builtin", name):
            last = name.rpartition(".")[2]
            last = {"int": "int64", "float": "float64", "complex": "complex128"}.get(last, last)
            return kinds.NumberClass(_SCALARS[last]) if last in _SCALARS else FUNCTION
        case ("other", "a RandomGenerator" | "a HeldGenerator"):
            return types.npy_rng
        case ("instance", key) if key in _BY_KEY:
            return _BY_KEY[key]
        case ("class", key) if key in _BY_KEY:
            return kinds.TypeRef(_BY_KEY[key])
    return kinds.Opaque(description[1])


def parsed(text: str) -> Any:
    return eval(text, {"__builtins__": {}}, vars(types))


def as_signature(given: Any) -> Signature:
    """Without a return type, that is None."""
    value = parsed(given) if isinstance(given, str) else given
    if isinstance(value, tuple):
        value = Signature(None, value)
    if not isinstance(value, Signature) or not all(isinstance(t, Type) for t in value.args):
        raise TypeError(f"invalid signature: {given!r}")
    return value


def cast_for(kind: Type | None) -> Any:
    """What src/front/library/static_builtins.py needs to cast a value to the type."""
    if isinstance(kind, kinds.Optional):
        return cast_for(kind.type)
    if isinstance(kind, kinds.BaseAnonymousTuple):
        casts = tuple(map(cast_for, kind.types))
        return casts if any(cast is not None for cast in casts) else None
    return as_dtype(kind).type if isinstance(kind, kinds.Number | kinds.Boolean) else None


# The cost of a conversion. Any number of cheaper ones cost less than one that is dearer.
_OTHER_LAYOUT, _WIDER, _SAFE, _UNSAFE = 1, 100, 100**2, 100**3


def _cost_of_number(given: Type, wanted: Type) -> int | None:
    source, target = as_dtype(given), as_dtype(wanted)
    if source.kind == "c" and target.kind != "c":
        return None
    if not np.can_cast(source, target) or (source == np.uint16 and target.char in "fF"):
        return _UNSAFE
    return _WIDER if source.kind == target.kind else _SAFE


def _holds_text(kind: Type) -> bool:
    return isinstance(kind, kinds.Array) and isinstance(kind.dtype, kinds.UnicodeCharSeq)


def cost(given: Type, wanted: Type) -> int | None:
    """None if there is no conversion. Where only the kind is known of a value, that must match."""
    given, wanted = types.unliteral(given), types.unliteral(wanted)
    if given == wanted or (_holds_text(given) and _holds_text(wanted)):
        return 0
    if isinstance(wanted, kinds.Optional):
        inner = 0 if given == types.none else cost(given, wanted.type)
        return None if inner is None else inner + _WIDER
    if isinstance(given, kinds.Optional):
        return None if cost(given.type, wanted) is None else _UNSAFE
    numbers = kinds.Number | kinds.Boolean
    if isinstance(given, numbers) and isinstance(wanted, numbers):
        return _cost_of_number(given, wanted)
    if isinstance(given, kinds.Array) and isinstance(wanted, kinds.Array):
        fits = (given.dtype, given.ndim) == (wanted.dtype, wanted.ndim)
        return _OTHER_LAYOUT if fits and (given.mutable or not wanted.mutable) else None
    if isinstance(given, kinds.BaseTuple) and isinstance(wanted, kinds.BaseTuple):
        return total_cost(given.types, wanted.types)
    if isinstance(given, kinds.ListType | kinds.SetType | kinds.DictType) and type(given) is type(
        wanted
    ):
        return _cost_of_container(given, wanted)
    plain = numbers | kinds.BaseTuple | kinds.NoneType | kinds.UnicodeType | kinds.Omitted
    if isinstance(given, plain | kinds.Array) or isinstance(wanted, plain):
        return None
    if isinstance(wanted, kinds.Array):  # only one of records or times is described so vaguely
        is_vague = isinstance(given, kinds.Opaque) and not isinstance(wanted.dtype, numbers)
        return _SAFE if is_vague else None
    return _SAFE if type(given) is type(wanted) else _UNSAFE


def _cost_of_container(given: Any, wanted: Any) -> int | None:
    """Its items are never converted. One that a kernel makes may have no type yet."""
    names = ("key_type", "value_type") if isinstance(given, kinds.DictType) else ("item_type",)
    own, other = ([getattr(kind, name) for name in names] for kind in (given, wanted))
    if types.undefined in (*own, *other):
        return _SAFE
    differs = any(isinstance(a, kinds.Number) and a != b for a, b in zip(own, other, strict=True))
    return None if differs else total_cost(own, other)


def total_cost(given: Sequence[Type], wanted: Sequence[Type]) -> int | None:
    costs = list(map(cost, given, wanted))
    return None if len(given) != len(wanted) or None in costs else sum(filter(None, costs))
