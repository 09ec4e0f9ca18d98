"""The classes of Numba's types. Equal types are one object."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np


class Signature:
    def __init__(self, return_type: Type | None, args: Iterable[Type]) -> None:
        self.return_type, self.args = return_type, tuple(args)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Signature) and vars(self) == vars(other)

    def __hash__(self) -> int:
        return hash((self.return_type, self.args))

    def __repr__(self) -> str:
        return f"{self.args} -> {self.return_type}"

    def as_type(self) -> FunctionType:
        return FunctionType(self)


_made: dict[Type, Type] = {}


class _Interning(type):
    def __call__(cls, *args: Any, **kwargs: Any) -> Any:
        made = super().__call__(*args, **kwargs)
        return _made.setdefault(made, made)


def _unpickled(kind: type[Type], state: dict[str, Any]) -> Type:
    made = object.__new__(kind)
    vars(made).update(state)
    return _made.setdefault(made, made)


class Type(metaclass=_Interning):
    mutable = False

    def __init__(self, name: str) -> None:
        self.name = name

    @property
    def key(self) -> object:
        return self.name

    def __eq__(self, other: object) -> bool:
        return type(self) is type(other) and self.key == other.key

    def __hash__(self) -> int:
        return hash(self.key)

    def __repr__(self) -> str:
        return self.name

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickled, (type(self), vars(self))

    def __call__(self, *args: Any) -> Any:
        if len(args) == 1 and not isinstance(args[0], Type):
            return self.cast_python_value(args[0])
        return Signature(self, args)

    def __getitem__(self, axes: slice | tuple[slice, ...]) -> Array:
        listed = list(axes) if isinstance(axes, tuple | list) else [axes]
        if not all(isinstance(axis, slice) for axis in listed):
            raise KeyError("each axis of an array type is written `:` or `::1`")
        units = [axis.step == 1 for axis in listed]
        return Array(self, len(listed), "C" if units[-1] else "F" if units[0] else "A")

    __iter__: Any = None  # or Python would iterate by subscripts

    def cast_python_value(self, value: Any) -> Any:
        raise NotImplementedError(f"a Python value cannot be cast to {self}")

    def is_precise(self) -> bool:
        return True


class Dummy(Type): ...


class Opaque(Dummy): ...


class Hashable(Type): ...


class Callable(Type): ...


class IterableType(Type): ...


class Sized(Type): ...


class Container(Sized, IterableType): ...


class Sequence(Container): ...


class StructRef(Type):
    def __init__(self, fields: Iterable[tuple[str, Type]]) -> None:
        super().__init__(f"{type(self).__name__}{tuple(fields)}")


class _Scalar(Hashable):
    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.__lanefold_builtin__ = f"numpy.{name}"

    def cast_python_value(self, value: Any) -> Any:
        return np.dtype(self.name).type(value)


class Boolean(_Scalar):
    def cast_python_value(self, value: Any) -> bool:
        return bool(value)


class Number(_Scalar):
    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.bitwidth = 8 * np.dtype(name).itemsize

    def __lt__(self, other: Number) -> bool:
        return self.bitwidth < other.bitwidth


class Integer(Number):
    def __init__(self, name: str) -> None:
        super().__init__(name)
        limits = np.iinfo(name)
        self.signed, self.minval, self.maxval = limits.min < 0, limits.min, limits.max

    @classmethod
    def from_bitwidth(cls, bitwidth: int, signed: bool = True) -> Integer:
        return cls(f"{'int' if signed else 'uint'}{bitwidth}")


class Float(Number): ...


class Complex(Number):
    @property
    def underlying_float(self) -> Float:
        return Float(f"float{self.bitwidth // 2}")


class NPDatetime(Type):
    def __init__(self, unit: str) -> None:
        super().__init__(f"datetime64[{unit}]")
        self.unit = unit

    def cast_python_value(self, value: Any) -> Any:
        return np.datetime64(value, self.unit or "generic")  # type: ignore[call-overload]


class NPTimedelta(Type):
    def __init__(self, unit: str) -> None:
        super().__init__(f"timedelta64[{unit}]")
        self.unit = unit

    def cast_python_value(self, value: Any) -> Any:
        return np.timedelta64(value, self.unit or "generic")  # type: ignore[call-overload]


class Record(Type):
    def __init__(self, dtype: np.dtype[Any]) -> None:
        super().__init__(f"Record({dtype})")
        self.dtype = dtype

    @property
    def fields(self) -> dict[str, Any]:
        return dict(self.dtype.fields or {})

    @property
    def size(self) -> int:
        return self.dtype.itemsize

    def offset(self, name: str) -> int:
        return int(self.fields[name][1])

    def typeof(self, name: str) -> Type:
        from ._typing import from_dtype

        return from_dtype(self.dtype[name])


class NoneType(Opaque): ...


class UnicodeType(IterableType, Hashable): ...


class UnicodeCharSeq(Type):
    def __init__(self, count: int) -> None:
        super().__init__(f"[unichr x {count}]")
        self.count = count


class SliceType(Type): ...


class RawPointer(Opaque): ...


class Literal(Type):
    literal_type: Type
    literal_value: Any

    def _stand_for(self, kind: Type, value: object) -> None:
        vars(self).update(vars(kind), literal_type=kind, literal_value=value)
        self.name = f"Literal[{type(value).__name__}]({value})"


class IntegerLiteral(Literal, Integer):
    def __init__(self, value: int) -> None:
        self._stand_for(Integer("int64"), value)


class BooleanLiteral(Literal, Boolean):
    def __init__(self, value: bool) -> None:
        self._stand_for(Boolean("bool"), value)


class StringLiteral(Literal, Dummy):
    def __init__(self, value: str) -> None:
        self._stand_for(UnicodeType("unicode_type"), value)


class Omitted(Opaque):
    def __init__(self, value: object) -> None:
        super().__init__(f"omitted(default={value!r})")
        self.value = value


class Optional(Type):
    def __init__(self, typ: Type) -> None:
        super().__init__(f"OptionalType({typ})")
        self.type = typ


class ArrayCompatible(Type): ...


class Buffer(IterableType, ArrayCompatible): ...


class Array(Buffer):
    def __init__(
        self,
        dtype: Type,
        ndim: int,
        layout: str,
        readonly: bool = False,
        name: str | None = None,
        aligned: bool = True,
    ) -> None:
        super().__init__(f"{'readonly ' if readonly else ''}array({dtype}, {ndim}d, {layout})")
        self.dtype, self.ndim, self.layout = dtype, ndim, layout
        self.mutable, self.aligned = not readonly, aligned
        self.is_c_contig = layout == "C" or (layout == "F" and ndim <= 1)
        self.is_f_contig = layout == "F" or (layout == "C" and ndim <= 1)
        self.is_contig = layout != "A"

    def copy(
        self,
        dtype: Type | None = None,
        ndim: int | None = None,
        layout: str | None = None,
        readonly: bool | None = None,
    ) -> Array:
        return Array(
            dtype or self.dtype,
            self.ndim if ndim is None else ndim,
            layout or self.layout,
            not self.mutable if readonly is None else readonly,
        )


class BaseTuple(Sized, Hashable):
    def __init__(self, name: str, types: Iterable[Type]) -> None:
        super().__init__(name)
        self.types = tuple(types)
        self.count = len(self.types)
        if len(set(self.types)) == 1:
            self.dtype = self.types[0]

    def __len__(self) -> int:
        return self.count

    def __iter__(self) -> Iterator[Type]:
        return iter(self.types)

    def __getitem__(self, place: Any) -> Any:
        return self.types[place]

    @staticmethod
    def from_types(types: Iterable[Type]) -> BaseTuple:
        return Tuple(types)


class BaseAnonymousTuple(BaseTuple): ...


class UniTuple(BaseAnonymousTuple, Sequence):
    def __init__(self, dtype: Type, count: int) -> None:
        super().__init__(f"UniTuple({dtype} x {count})", [dtype] * count)


class Tuple(BaseAnonymousTuple):
    def __new__(cls, types: Iterable[Type]) -> Any:
        is_uniform = isinstance(types, tuple | list) and len(set(types)) == 1
        return UniTuple(types[0], len(types)) if is_uniform else super().__new__(cls)  # type: ignore[index,arg-type]

    def __init__(self, types: Iterable[Type]) -> None:
        types = tuple(types)
        super().__init__(f"Tuple({', '.join(map(str, types))})", types)


class BaseNamedTuple(BaseTuple):
    def __init__(self, types: Iterable[Type], cls: Any) -> None:
        """For the class it also takes the names of its fields."""
        types = tuple(types)
        self.fields, self.instance_class = tuple(getattr(cls, "_fields", cls)), cls
        super().__init__(f"NamedTuple({dict(zip(self.fields, types, strict=True))})", types)


class NamedTuple(BaseNamedTuple): ...


class NamedUniTuple(BaseNamedTuple):
    def __init__(self, dtype: Type, count: int, cls: Any) -> None:
        super().__init__([dtype] * count, cls)


class List(Sequence):
    def __init__(self, dtype: Type, reflected: bool = False) -> None:
        super().__init__(f"{'reflected ' if reflected else ''}list({dtype})")
        self.dtype, self.reflected = dtype, reflected


class Set(Container):
    def __init__(self, dtype: Type, reflected: bool = False) -> None:
        super().__init__(f"{'reflected ' if reflected else ''}set({dtype})")
        self.dtype, self.reflected = dtype, reflected


class ListType(IterableType):
    def __init__(self, itemty: Type) -> None:
        super().__init__(f"ListType[{itemty}]")
        self.dtype = self.item_type = itemty


class SetType(IterableType):
    def __init__(self, keyty: Type) -> None:
        super().__init__(f"SetType[{keyty}]")
        self.dtype = self.key_type = self.item_type = keyty


class NumPyRandomGeneratorType(Type): ...


class DictType(IterableType):
    def __init__(self, keyty: Type, valty: Type) -> None:
        super().__init__(f"DictType[{keyty},{valty}]")
        self.key_type, self.value_type = keyty, valty


class CPointer(Type):
    def __init__(self, dtype: Type) -> None:
        super().__init__(f"{dtype}*")
        self.dtype = dtype


class FunctionType(Type):
    def __init__(self, signature: Signature) -> None:
        super().__init__(f"FunctionType[{signature}]")
        self.signature = signature


class Dispatcher(Callable, Dummy): ...


class TypeRef(Dummy):
    def __init__(self, instance_type: Type) -> None:
        super().__init__(f"typeref[{instance_type}]")
        self.instance_type = instance_type


class DTypeSpec(Type): ...


class NumberClass(Callable, DTypeSpec):
    def __init__(self, instance_type: Type) -> None:
        super().__init__(f"class({instance_type})")
        self.dtype = self.instance_type = instance_type


class DType(DTypeSpec):
    def __init__(self, dtype: Type) -> None:
        super().__init__(f"dtype({dtype})")
        self.dtype = dtype


class ClassInstanceType(Type): ...


class DeferredType(Type):
    def __init__(self) -> None:
        super().__init__(f"DeferredType#{id(self)}")

    def define(self, typ: Type) -> None:
        self.get = lambda: typ
