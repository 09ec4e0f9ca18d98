"""Named tuples that a kernel makes, enums and callable objects, against CPython."""

import collections
import enum

import numpy as np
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
