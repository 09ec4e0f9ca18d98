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


class Type:
    """`f32` is a scalar, `f32[:, :]` an array, and `f32[::1]` an array of unit stride."""

    def __init__(self, text: str) -> None:
        self._text = text

    def __getitem__(self, axes: slice | tuple[slice, ...]) -> Type:
        listed = list(axes) if isinstance(axes, tuple) else [axes]
        strided, unit = listed.count(slice(None)), listed.count(slice(None, None, 1))
        if "[" in self._text or strided + unit != len(listed) or unit > 1:
            raise TypeError("each axis is written `:`, and at most one `::1` for unit stride")
        names = ", ".join("::1" if axis.step else ":" for axis in listed)
        return Type(f"{self._text}[{names or '()'}]")

    def __repr__(self) -> str:
        return self._text


boolean = Type("boolean")
i8, i16, i32, i64 = Type("i8"), Type("i16"), Type("i32"), Type("i64")
u8, u16, u32, u64 = Type("u8"), Type("u16"), Type("u32"), Type("u64")
f16, bf16, f32, f64 = Type("f16"), Type("bf16"), Type("f32"), Type("f64")
c64, c128 = Type("c64"), Type("c128")
