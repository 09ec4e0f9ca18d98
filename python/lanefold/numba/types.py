"""Numba's types, for signatures, casts, containers and overloads."""

from __future__ import annotations

import builtins
import sys
from typing import Any

import numpy as np

from ._kinds import *  # noqa: F403
from ._kinds import (
    Boolean,
    BooleanLiteral,
    Complex,
    DeferredType,
    Float,
    Integer,
    IntegerLiteral,
    Literal,
    NoneType,
    NumPyRandomGeneratorType,
    Opaque,
    Optional,
    RawPointer,
    SliceType,
    StringLiteral,
    Type,
    UnicodeType,
)

boolean = bool = bool_ = b1 = Boolean("bool")
int8 = i1 = char = Integer("int8")
int16 = i2 = short = Integer("int16")
int32 = i4 = intc = Integer("int32")
int64 = i8 = int_ = intp = long_ = longlong = ssize_t = Integer("int64")
uint8 = u1 = byte = uchar = Integer("uint8")
uint16 = u2 = ushort = Integer("uint16")
uint32 = u4 = uintc = Integer("uint32")
uint64 = u8 = uint = uintp = ulong = ulonglong = size_t = Integer("uint64")
float16 = f2 = Float("float16")
float32 = f4 = Float("float32")
float64 = f8 = double = Float("float64")
complex64 = c8 = Complex("complex64")
complex128 = c16 = Complex("complex128")

none = void = NoneType("none")
unicode_type = string = UnicodeType("unicode_type")
pyobject = Opaque("pyobject")
undefined = Opaque("undefined")
voidptr = RawPointer("void*")
slice2_type = SliceType("slice<a:b>")
slice3_type = SliceType("slice<a:b:c>")
npy_rng = NumPyRandomGeneratorType("NumPyRandomGeneratorType")
optional = Optional
deferred_type = DeferredType

signed_domain = frozenset((int8, int16, int32, int64))
unsigned_domain = frozenset((uint8, uint16, uint32, uint64))
integer_domain = signed_domain | unsigned_domain
real_domain = frozenset((float32, float64))
complex_domain = frozenset((complex64, complex128))
number_domain = integer_domain | real_domain | complex_domain


def literal(value: builtins.bool | int | str) -> Literal:
    if isinstance(value, str):
        return StringLiteral(value)
    return (
        BooleanLiteral(value)
        if isinstance(value, builtins.bool | np.bool)
        else IntegerLiteral(value)
    )


def unliteral(kind: Type) -> Type:
    return kind.literal_type if isinstance(kind, Literal) else kind


# Overloads test for these, though no value here is described by one.
_UNMET = """ArrayCTypes ArrayFlags BaseFunction BoundFunction ByteArray Bytes CharSeq ClassType
    EllipsisType EnumClass EnumMember ExceptionClass ExceptionInstance Function Generator
    IntEnumClass IntEnumMember IteratorType LiteralList LiteralStrKeyDict MemoryView Module
    MutableSequence NestedArray NumPyRandomBitGeneratorType PolynomialType PyArray PyObject
    RangeType SimpleIterableType SimpleIteratorType SliceLiteral StarArgTuple StarArgUniTuple
    VarArg""".split()
_INNER_MODULES = "abstract common containers functions iterators misc npytypes scalars".split()


def _named_by_parts(self: Any, *parts: object, **named: object) -> None:
    Type.__init__(self, f"{type(self).__name__}{(*parts, *named.values())}")


for _name in _UNMET:
    _members = {"__init__": _named_by_parts, "__module__": __name__}
    globals()[_name] = type(Type)(_name, (Type,), _members)  # type: ignore[misc]
globals().update(dict.fromkeys(_INNER_MODULES, sys.modules[__name__]))
