"""Numba's types, for signatures, casts, containers and overloads."""

from __future__ import annotations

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
    Opaque,
    Optional,
    RawPointer,
    SliceType,
    StringLiteral,
    Type,
    UnicodeType,
)

boolean = bool_ = b1 = Boolean("bool")
int8 = i1 = char = Integer("int8")
int16 = i2 = short = Integer("int16")
int32 = i4 = intc = Integer("int32")
int64 = i8 = int_ = intp = long_ = longlong = ssize_t = Integer("int64")
uint8 = u1 = byte = uchar = Integer("uint8")
uint16 = u2 = ushort = Integer("uint16")
uint32 = u4 = uintc = Integer("uint32")
uint64 = u8 = uint = uintp = ulong = ulonglong = size_t = Integer("uint64")
float16 = Float("float16")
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
optional = Optional
deferred_type = DeferredType

signed_domain = frozenset((int8, int16, int32, int64))
unsigned_domain = frozenset((uint8, uint16, uint32, uint64))
integer_domain = signed_domain | unsigned_domain
real_domain = frozenset((float32, float64))
complex_domain = frozenset((complex64, complex128))
number_domain = integer_domain | real_domain | complex_domain


def literal(value: bool | int | str) -> Literal:
    if isinstance(value, str):
        return StringLiteral(value)
    return BooleanLiteral(value) if isinstance(value, bool | np.bool) else IntegerLiteral(value)


def unliteral(kind: Type) -> Type:
    return kind.literal_type if isinstance(kind, Literal) else kind
