"""Structured arrays, and their records, which have no axes.

`raw` has their bytes, along one more axis. Their dtype lists each field as its name, its offset,
its own dtype and its shape.
"""

import numpy as np

from .creation import shape_of
from .intrinsics import (
    byte_strides,
    class_name,
    mapped,
    new_record,
    refuse,
    reinterpreted,
    strided,
)
from .times import times_of


def structured(raw, dtype):
    return new_record("Structured", ("own_dtype", "raw"), dtype, raw)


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
    start, outer = table.raw[..., offset:], byte_strides(table.raw)[:-1]
    shape, strides = (*table.shape, *inner), (*outer, *packed_strides(inner, size_of(dtype)))
    if class_name(dtype) == "StructuredType":
        return structured(strided(start, (*shape, dtype.size), (*strides, 1)), dtype)
    if class_name(dtype) == "TimeType":
        return times_of(strided(reinterpreted(start, np.int64), shape, strides), dtype)
    return strided(reinterpreted(start, dtype), shape, strides)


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
    def dtype(self):
        return self.own_dtype

    @property
    def shape(self):
        return self.raw.shape[:-1]

    @property
    def ndim(self):
        return self.raw.ndim - 1

    @property
    def size(self):
        return self.raw[..., 0].size

    def __len__(self):
        return len(self.raw) if self.ndim else len(self.own_dtype.layout)

    def __bool__(self):
        refuse("a structured array has no truth value in a kernel", "test one of its fields")

    def __eq__(self, _):
        refuse("a kernel cannot compare records", "compare their fields")

    def __sequence__(self):
        if self.ndim == 0:
            return tuple(self[name] for name in self.own_dtype.names)
        return mapped(self.raw, lambda row: structured(row, self.own_dtype))

    def __getitem__(self, key):
        if isinstance(key, str):
            values = column(self, key)
            return values[()] if values.ndim == 0 else values
        if self.ndim == 0 and isinstance(key, int):
            return self[self.own_dtype.names[key]]
        raw = self.raw[with_bytes(key)]
        return structured(raw if is_basic(with_bytes(key)) else raw.copy(), self.own_dtype)

    def __setitem__(self, key, value):
        names = self.own_dtype.names
        if isinstance(key, str):
            column(self, key)[...] = value
        elif self.ndim == 0 and isinstance(key, int):
            column(self, names[key])[...] = value
        elif class_name(value) == "Structured" and value.own_dtype == self.own_dtype:
            self.raw[with_bytes(key)] = value.raw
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
        column(table, names[0])[key] = values[0]
        assign_fields(table, key, names[1:], values[1:])
