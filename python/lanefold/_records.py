"""Objects that a kernel sees as records of its library: see Tuple::Record in the front end."""

from __future__ import annotations

import functools
from typing import Any, NamedTuple

import numpy as np


class Record(NamedTuple):
    owner: str  # its class in src/front/library
    names: tuple[str, ...]
    constants: tuple[object, ...]  # the first fields, whose numbers are compiled in
    values: tuple[object, ...] = ()


class Handle:
    """An object that a kernel only passes back to Python."""

    __slots__ = ("value",)

    def __init__(self, value: Any) -> None:
        self.value = value


def _field_dtype(dtype: np.dtype[Any]) -> object:
    if dtype.kind == "U" and dtype.isnative and dtype.itemsize:
        return Record("TextType", ("itemsize",), (dtype.itemsize,))
    is_number = dtype.kind in "biufc" and dtype.char not in "egG" and dtype.isnative
    return dtype if is_number or record_of_dtype(dtype) else None


@functools.lru_cache(maxsize=256)
def _record_of_dtype(dtype: np.dtype[Any], _is_recarray: bool) -> Record | None:
    if dtype.kind in "Mm" and dtype.isnative:
        unit, multiple = np.datetime_data(dtype)
        return Record("TimeType", ("code", "unit"), (dtype.kind, unit)) if multiple == 1 else None
    if not dtype.names or not dtype.fields or dtype.hasobject or not dtype.itemsize:
        return None
    fields = ((name, *dtype.fields[name][:2]) for name in dtype.names)
    layout = tuple((name, at, _field_dtype(own.base), own.shape) for name, own, at in fields)
    return Record(
        "StructuredType", ("handle", "size", "layout"), (Handle(dtype), dtype.itemsize, layout)
    )


def record_of_dtype(dtype: np.dtype[Any]) -> Record | None:
    return _record_of_dtype(dtype, dtype.type is np.record)


def record_of_array(array: np.ndarray[Any, Any] | np.generic) -> Record | None:
    dtype = array.dtype
    if dtype.kind == "U" and dtype.isnative and type(array) is np.ndarray and array.ndim:
        return Record("TextArray", ("codes",), (), (array[..., None].view(np.uint32),))
    if record_of_dtype(dtype) is None or isinstance(array, np.ma.MaskedArray):
        return None
    if dtype.kind in "Mm":
        return Record("Times", ("own_dtype", "ticks"), (dtype,), (array.view(np.int64),))
    raw = np.asarray(array)[..., None].view(np.uint8)
    names = ("own_dtype", "is_packed", "at", "whole")
    return Record("Structured", names, (dtype, raw.flags.c_contiguous, ()), (raw,))


def restored(owner: str, *fields: Any) -> object:
    """What a record that leaves a kernel stands for, or None."""
    if owner == "LongTuple":
        return tuple(fields[0])
    if owner == "TextArray":
        codes = fields[0] if fields[0].strides[-1] == 4 else fields[0].copy()
        return codes.view(f"U{codes.shape[-1]}")[..., 0]
    if owner == "Polynomial":
        return np.polynomial.Polynomial(*fields[0])
    if owner in ("Keywords", "Literals"):
        return dict(zip(*fields, strict=True))
    if owner == "TimeType":
        return np.dtype(f"{fields[0]}8[{fields[1]}]".removesuffix("[generic]"))
    if owner == "TextType":
        return np.dtype(f"U{fields[0] // 4}")
    if owner in ("StructuredType", "DeviceGenerator", "HeldGenerator"):
        return fields[0].value
    if owner == "RandomGenerator":
        return fields[2].value
    if owner == "Times":
        return (np.int64(fields[1]) if type(fields[1]) is int else fields[1]).view(fields[0])
    if owner == "Structured":
        array = fields[3][fields[2]].view(fields[0])[..., 0]
        array = array.view(np.recarray) if fields[0].type is np.record else array
        return array if array.ndim else array[()]
    return None
