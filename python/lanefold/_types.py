"""The error class, and the types that annotate a kernel for the command line."""

from __future__ import annotations


class CompileError(Exception):
    """A kernel's code is outside the language.

    Where CPython would raise for the same code, the error is of that class too.
    """

    __module__ = "lanefold"

    filename: str
    line: int
    column: int


def _axis_name(axis: object) -> str:
    if isinstance(axis, slice):
        return ":" if axis == slice(None) else "::1" if axis == slice(None, None, 1) else ""
    length = axis.__index__() if hasattr(axis, "__index__") else -1
    return str(length) if length >= 0 else ""


class Type:
    """`f32` is a scalar, `f32[:, :]` an array, and `f32[::1]` an array of unit stride.

    With a length in place of a `:`, as in `f32[4, 4]` or `f32[:, 3]`, the array is in C order.
    """

    def __init__(self, text: str) -> None:
        self._text = text

    def __getitem__(self, axes: slice | int | tuple[slice | int, ...]) -> Type:
        names = [_axis_name(axis) for axis in (axes if isinstance(axes, tuple) else (axes,))]
        is_fixed = any(name.isdigit() for name in names)
        if "[" in self._text or "" in names or names.count("::1") > 1:
            raise TypeError(
                "each axis is written `:` or as its length, and at most one `::1` for unit stride"
            )
        if is_fixed and "::1" in names[:-1]:
            raise TypeError(
                "an array with a fixed length is in C order, so only its last axis is `::1`"
            )
        return Type(f"{self._text}[{', '.join(names) or '()'}]")

    def __repr__(self) -> str:
        return self._text


boolean = Type("boolean")
i8, i16, i32, i64 = Type("i8"), Type("i16"), Type("i32"), Type("i64")
u8, u16, u32, u64 = Type("u8"), Type("u16"), Type("u32"), Type("u64")
f16, bf16, f32, f64 = Type("f16"), Type("bf16"), Type("f32"), Type("f64")
c64, c128 = Type("c64"), Type("c128")
