"""The functions of Numba, NumPy and Python that mean something of their own in compiled code."""

from __future__ import annotations

import operator
import re
from collections.abc import Callable
from typing import Any

import numpy as np

from . import _kinds as kinds
from . import _random, errors, types
from ._freezing import stand_in, type_in_kernels
from ._generic import Builtin, ByTypes, TwoWays, defined_by, use_static_types
from ._typing import typeof

use_static_types(globals())

_LONGEST_UNROLLED = 8

_OPERATORS = {
    **dict(add="a + b", sub="a - b", mul="a * b", truediv="a / b", floordiv="a // b", mod="a % b"),
    **dict(pow="a ** b", matmul="a @ b", lshift="a << b", rshift="a >> b", xor="a ^ b"),
    **dict(and_="a & b", or_="a | b", lt="a < b", le="a <= b", gt="a > b", ge="a >= b"),
    **dict(eq="a == b", ne="a != b", is_="a is b", is_not="a is not b", contains="b in a"),
    **dict(getitem="a[b]", neg="-a", pos="+a", invert="~a", not_="not a", truth="bool(a)"),
}


def _same(value: Any) -> Any:
    return value


def _unrolled(items: kinds.Type) -> object:
    """A longer loop is not unrolled, so its variable would have one type."""
    members = set(getattr(items, "types", ()))
    numbers = [kind for kind in members if isinstance(kind, kinds.Number | kinds.Boolean)]
    if len(numbers) > 1 and len(items.types) > _LONGEST_UNROLLED:  # type: ignore[attr-defined]
        raise errors.TypingError(f"literal_unroll takes at most {_LONGEST_UNROLLED} mixed numbers")
    return _same


literal_unroll = TwoWays(_same, ByTypes(_unrolled))


def _constant(value: object) -> Callable[..., Any]:
    def give(*_: object, **__: object) -> Any:
        return value

    return give


_typeof = ByTypes(lambda kind: _constant(type_in_kernels(kind)))


def _class_of(kind: kinds.Type) -> object:
    is_scalar = isinstance(kind, kinds.Number | kinds.Boolean)
    return _typeof if is_scalar else Builtin("builtins.type")


stand_in(type, ByTypes(_class_of))


def _type_maker(maker: Any) -> ByTypes:
    def choose(*parts: Any) -> object:
        return _constant(type_in_kernels(maker(*(part.instance_type for part in parts))))

    return ByTypes(choose)


def _attribute(kind: type, name: str) -> ByTypes:
    own = Builtin(f".static_arrays.{name}")
    return ByTypes(lambda owner, *_: own if isinstance(owner, kind) else "it has another type")


OWN_EXTENSIONS = {
    ".flat": _attribute(kinds.Array, "flat_of"),
    **{
        f".{part}": _attribute(kinds.SliceType, f"slice_{part}")
        for part in ("start", "stop", "step")
    },
    # A member of an IntEnum has become an int.
    ".value": ByTypes(lambda owner: _same if isinstance(owner, kinds.Integer) else "it is no int"),
    ".indices()": _attribute(kinds.SliceType, "slice_indices"),
}


def _trimseq(seq: Any) -> Any:
    end = len(seq)
    while end > 1 and seq[end - 1] == 0:
        end -= 1
    return seq[:end]


def _as_series(alist: Any, trim: bool = True) -> Any:
    if isinstance(alist, tuple):
        rows = tuple(np.atleast_1d(np.asarray(each)) for each in alist)
        dtype = np.result_type(np.float64, *rows)
        series = list(tuple(row.astype(dtype) for row in rows))
    else:
        series = [np.atleast_1d(np.asarray(each)) * np.float64(1) for each in alist]
    for row in series:
        if row.ndim > 1 or len(row) == 0:
            raise ValueError(
                "Coefficient array is empty" if len(row) == 0 else "Coefficient array is not 1-d"
            )
    return [_trimseq(row) if trim else row for row in series]


_OF_POLYUTILS = {"trimseq": _trimseq, "as_series": _as_series}


def _operator(name: str) -> object:
    in_place = name[1:] if name[1:] in _OPERATORS else f"{name[1:]}_"
    if name in _OPERATORS:
        body = f"return {_OPERATORS[name]}"
    elif name.startswith("i") and in_place in _OPERATORS:
        body = f"{_OPERATORS[in_place].replace(' b', '= b')}; return a"
    else:
        body = {"setitem": "a[b] = c", "delitem": "del a[b]"}.get(name, "")
    scope: dict[str, Any] = {}
    use_static_types(scope)
    parameters = ", ".join(sorted(set(re.findall(r"\b[abc]\b", body))))
    return defined_by(f"def {name}({parameters}): {body}", name, scope) if body else None


def stand_in_for(value: Any) -> object:
    """Mostly there is none."""
    if value is typeof:
        return _typeof
    if value is np.nditer:
        return Builtin(".static_arrays.views_in_turn")
    if value is types.ListType or value is types.DictType:
        return _type_maker(value)
    last = getattr(value, "__name__", None)
    if not isinstance(last, str):
        return None
    if getattr(value, "__module__", None) == "numpy.polynomial.polyutils":
        return _OF_POLYUTILS.get(last)
    if getattr(operator, last, None) is value:
        return _operator(last)
    return _random.stand_in_for(value, last)
