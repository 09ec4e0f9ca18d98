"""Structured arrays, and their records, which have no axes.

`whole` has the bytes, along one more axis, of an array of which they are the part `at` some
subscripts; so in a loop each field is one array. Their dtype lists each field as its name, its
offset, its own dtype and its shape.
"""

import numpy as np

from .complex_numbers import part_dtype
from .creation import shape_of
from .intrinsics import (
    assign_checked,
    byte_strides,
    checked_item,
    class_name,
    is_complex,
    mapped,
    new_record,
    pair,
    position,
    refuse,
    reinterpreted,
    strided,
)
from .text_arrays import text_array
from .times import times_of


def structured(whole, dtype, is_packed=False, at=()):
    names = "own_dtype", "is_packed", "at", "whole"
    return new_record("Structured", names, dtype, is_packed, at, whole)


def packed_strides(shape, itemsize):
    if len(shape) == 0:
        return ()
    return *packed_strides(shape[:-1], itemsize * shape[-1]), itemsize


def field_named(fields, name):
    if len(fields) == 0:
        refuse("this structured array has no such field", "", "ValueError")
    return fields[0] if fields[0][0] == name else field_named(fields[1:], name)


def column(table, name):
    _, offset, dtype, inner = field_named(table.own_dtype.layout, name)
    if dtype is None:
        refuse("this field has a dtype that kernels lack", "")
    whole, size = table.whole, table.own_dtype.size
    start, outer = whole[..., offset:], whole.shape[:-1]
    steps = packed_strides(outer, size) if table.is_packed else byte_strides(whole)[:-1]
    shape, strides = (*outer, *inner), (*steps, *packed_strides(inner, size_of(dtype)))
    if class_name(dtype) == "StructuredType":
        return structured(strided(start, (*shape, dtype.size), (*strides, 1)), dtype)
    if class_name(dtype) == "TimeType":
        return times_of(strided(reinterpreted(start, np.int64), shape, strides), dtype)
    if class_name(dtype) == "TextType":
        codes = reinterpreted(start, np.uint32)
        return text_array(strided(codes, (*shape, dtype.itemsize // 4), (*strides, 4)))
    if is_complex(dtype):
        part = np.dtype(part_dtype(dtype))
        both = strided(reinterpreted(start, part), (*shape, 2), (*strides, part.itemsize))
        return pair(both[..., 0], both[..., 1])
    return strided(reinterpreted(start, dtype), shape, strides)


def assign(target, key, value):
    if class_name(target):
        target[key] = value
    else:
        assign_checked(target, key, value)


def part_of(values, at):
    if class_name(values) == "Times":
        return values.like(values.ticks[at])
    if class_name(values) == "TextArray":
        return values[at]
    return structured(values.whole, values.own_dtype, False, at)


def row_of(table, place):
    return structured(table.whole, table.own_dtype, table.is_packed, (*table.at, place))


def size_of(dtype):
    return dtype.itemsize if class_name(dtype) else np.dtype(dtype).itemsize


def with_bytes(key):
    return (*key, slice(None)) if isinstance(key, tuple) else (key, slice(None))


def is_basic(key):
    return False not in tuple(
        part is None or part is ... or isinstance(part, (int, np.integer, slice)) for part in key
    )


def new_table_of(make, shape, dtype):
    return structured(make((*shape_of(shape), dtype.size), np.uint8), dtype)


class StructuredType:
    @property
    def itemsize(self):
        return self.size

    @property
    def names(self):
        return tuple(field[0] for field in self.layout)

    def __eq__(self, other):
        return class_name(other) == "StructuredType" and self.layout == other.layout

    def numpy_zeros(shape, dtype):  # noqa: N805 - it takes what np.zeros takes
        return new_table_of(np.zeros, shape, dtype)

    def numpy_empty(shape, dtype):  # noqa: N805
        return new_table_of(np.empty, shape, dtype)


class Structured:
    def __classes__(self):
        return ("numpy.ndarray",) if self.ndim else ("numpy.void", "numpy.generic")

    @property
    def raw(self):
        return self.whole[self.at]

    @property
    def dtype(self):
        return self.own_dtype

    @property
    def shape(self):
        return self.whole.shape[len(self.at) : -1]

    @property
    def ndim(self):
        return len(self.shape)

    @property
    def size(self):
        return self.raw[..., 0].size

    def __len__(self):
        return self.shape[0] if self.ndim else len(self.own_dtype.layout)

    def __bool__(self):
        refuse("a structured array has no truth value in a kernel", "test one of its fields")

    def __eq__(self, _):
        refuse("a kernel cannot compare records", "compare their fields")

    def __sequence__(self):
        if self.ndim == 0:
            return tuple(self[name] for name in self.own_dtype.names)
        return mapped(range(len(self)), lambda place: row_of(self, place))

    def __getitem__(self, key):
        if isinstance(key, str):
            values = column(self, key)
            return values[self.at] if not class_name(values) else part_of(values, self.at)
        if self.ndim == 0 and isinstance(key, int):
            return self[self.own_dtype.names[key]]
        if isinstance(key, (int, np.integer)) and not isinstance(key, bool):
            return row_of(self, position(key, self.shape[0], 0))
        raw = checked_item(self.raw, with_bytes(key))
        return structured(raw if is_basic(with_bytes(key)) else raw.copy(), self.own_dtype)

    def __setitem__(self, key, value):
        names = self.own_dtype.names
        if isinstance(key, str):
            assign_fields(self, (), (key,), (value,))
        elif self.ndim == 0 and isinstance(key, int):
            assign_fields(self, (), (names[key],), (value,))
        elif class_name(value) == "Structured" and value.own_dtype == self.own_dtype:
            assign_checked(self.raw, with_bytes(key), value.raw)
        elif isinstance(value, tuple) and len(value) == len(names):
            assign_fields(self, key, names, value)
        elif isinstance(value, (int, float, np.generic)) and not class_name(value):
            assign_fields(self, key, names, (value,) * len(names))
        else:
            refuse("a record takes one of its dtype, a number, or a tuple of its fields", "")

    def __getattr__(self, name):
        return self[name]

    def __setattr__(self, name, value):
        self[name] = value

    def copy(self):
        return structured(self.raw.copy(), self.own_dtype)

    def numpy_copy(self):
        return self.copy()

    def numpy_zeros_like(self):
        return new_table_of(np.zeros, self.shape, self.own_dtype)

    def numpy_empty_like(self):
        return new_table_of(np.empty, self.shape, self.own_dtype)


def assign_fields(table, key, names, values):
    if len(names) > 0:
        assign(column(table, names[0]), (*table.at, *with_bytes(key)[:-1]), values[0])
        assign_fields(table, key, names[1:], values[1:])
