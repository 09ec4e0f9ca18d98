"""Named tuples that a kernel makes, enums and callable objects, against CPython."""

import collections
import enum

import lanefold as lf
import numpy as np
import pytest
from oracle import check

State = collections.namedtuple("State", "x v")
Side = enum.Enum("Side", "BUY SELL")
Other = enum.Enum("Other", "BUY")


class Scale:
    factor = 3

    def __call__(self, x):
        return self.factor * x


def test_named_tuples_are_made_and_replaced():
    def kernel(steps):
        state = State(1.0, v=0.0)
        for _ in range(steps):
            state = state._replace(v=state.v - state.x / 8)
            state = State(v=state.v, x=state.x + state.v / 8)
        return state

    check(kernel, (0,), (5,))
    check(lambda x: State(x, x=x), (1,))
    check(lambda x: State(x), (1,))


def test_members_of_enums_compare():
    check(lambda s: (s == Side.BUY, s is not Side.SELL), (Side.BUY,), (Side.SELL,), (Other.BUY,))


def test_an_object_is_called():
    check(lambda f, a: f(f(a)), (Scale(), np.arange(3)))


def test_errstate_changes_nothing():
    def kernel(a):
        with np.errstate(divide="ignore", invalid="ignore"):
            ratio = a / a[::-1]
        return ratio

    check(kernel, (np.arange(3.0),))


@pytest.mark.parametrize(
    ("value", "method"),
    [(1, "__radd__"), ((1, 2), "__add__"), ((1, 2), "__len__"), (np.ones(2), "__array_ufunc__")],
)
def test_a_subclass_is_taken_for_its_base_unless_it_redefines_an_operator(value, method):
    def instance(**methods):
        kind = type("Derived", (type(value),), {"__doc__": "", "__repr__": repr, **methods})
        return value.view(kind) if isinstance(value, np.ndarray) else kind(value)

    kernel = lf.kernel(lambda x: x + x)
    assert np.array_equal(kernel(instance()), value + value)
    with pytest.raises(TypeError, match=f"a Derived, whose class redefines `{method}`"):
        kernel(instance(**{method: lambda *_: 0}))


def test_flags_are_their_ints():
    flags = enum.IntFlag("Flags", "READ WRITE")
    check(lambda mode: int(mode & flags.WRITE), (flags.READ,), (flags.READ | flags.WRITE,))
