"""C functions, as lanefold/_foreign.py describes them.

A parameter is a dtype, or for a pointer a tuple: the dtype that it points to or None, and whether
an array may stand for it as it is.
"""

import numpy as np

from .intrinsics import call_foreign, cast, class_name, index, new_record, refuse


class Pointer:
    """What an array's `ctypes` gives. Only a C function takes it."""

    @property
    def data(self):
        return self

    def data_as(self, _):
        return self


def property_ctypes(a):
    return new_record("Pointer", ("array",), a)


def pointer_to_buffer(a):
    if a.size > 1 and not a.flags.c_contiguous:
        raise ValueError("ndarray is not C-contiguous")
    return property_ctypes(a)


class Cffi:
    def from_buffer(self, first, second=None, /):
        return pointer_to_buffer(first if second is None else second)


def as_pointer(value, element, takes_arrays):
    if class_name(value) == "Pointer":
        return value.array
    if not isinstance(value, np.ndarray):
        return np.int64(0) if value is None else cast(index(value), np.int64)
    if not takes_arrays or (element is not None and value.dtype != element):
        refuse("this C function takes no such array", "pass its `.ctypes`", "TypeError")
    return pointer_to_buffer(value).array


def as_argument(value, parameter):
    if isinstance(parameter, tuple):
        return as_pointer(value, *parameter)
    if np.dtype(parameter).kind == "f":
        return cast(float(value), parameter)
    return cast(value if isinstance(value, np.integer) else np.int64(index(value)), parameter)


class CFunction:
    def __call__(self, *values):
        if len(values) != len(self.parameters):
            refuse("the C function takes another number of arguments", "", "TypeError")
        given = tuple(as_argument(values[k], self.parameters[k]) for k in range(len(values)))
        result = call_foreign(self.address, self.result, *given, *self.hidden)
        return None if result is None else result.item()


def suits(function, values):
    return len(values) == len(function.parameters) and False not in tuple(
        np.dtype(function.parameters[k]).kind == "f" or isinstance(values[k], (int, np.integer))
        for k in range(len(values))
    )


def first_that_suits(functions, values):
    if len(functions) == 1 or suits(functions[0], values):
        return functions[0]
    return first_that_suits(functions[1:], values)


class CFunctions:
    def __call__(self, *values):
        return first_that_suits(self.overloads, values)(*values)
