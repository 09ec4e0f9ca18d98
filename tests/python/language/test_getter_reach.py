"""A getter that cannot be compiled is refused, however it reaches an array that is written."""

import contextvars
import copy
import ctypes
import dataclasses
import operator
import sys
import threading
import types
import weakref

import lanefold as lf
import numpy as np
import pytest

CURRENT = contextvars.ContextVar("current")


class Box:
    def __init__(self, x):
        self.held, self.other = x, 1.0

    def __float__(self):
        return float(self.held[0])

    def __add__(self, number):
        return self.held[0] + number

    def __array__(self, dtype=None, copy=None):
        return self.held


class Summary:
    def __init__(self, body):
        self.value = body.x0[0]


@dataclasses.dataclass
class Pair:
    left: object
    right: object


def stash():
    pass


class Body:
    def __init__(self):
        self.x0 = x = np.ones(4)
        self.spare, self.box, self.pair = np.zeros(4), Box(x), Pair(x, 2)
        self.table = {"gain": 0.5, "rate": 2.0, "x0": x}
        self.mixed = {"gain": 0.5, 0: x}
        self.weak, self.proxy = weakref.ref(x), weakref.proxy(self.box)
        self.objects = np.array([None, None])
        self.objects[0] = x
        self.flat, self.record = x.flat, x.view([("a", "f8")])[0]
        self.polynomial = np.poly1d(x)
        self.pointer = x.ctypes.data_as(ctypes.POINTER(ctypes.c_double))
        self.local = threading.local()
        self.local.kept = stash.kept = x
        CURRENT.set(x)


def imported(body):
    import state_of_test

    return state_of_test.kept[0]


def body_with(read, monkeypatch):
    def level(self):
        with threading.Lock():  # which no kernel can do
            return read(self)

    body = type("Reading", (Body,), {"level": property(level)})()
    module = types.ModuleType("state_of_test")
    module.kept = body.x0
    monkeypatch.setitem(sys.modules, module.__name__, module)
    monkeypatch.setitem(globals(), "LAST0", body.x0)
    return body


def halve_and_read(body):
    body.x0[0] *= 0.5
    return body.level


@pytest.mark.parametrize(
    "read",
    [
        lambda b: getattr(b, f"x{len(b.spare) - 4}")[0],
        lambda b: getattr(b, "X0".lower())[0] + b.spare[0],
        lambda b: next(iter(vars(b).values()))[0] + b.spare[0],
        lambda b: operator.attrgetter("box.held")(b)[0],
        lambda b: b.table["gain"] * b.table["x" + str(0)][0],
        lambda b: b.table["gain"] * b.table[max(b.table)][0],
        lambda b: b.mixed["gain"] * b.mixed[0][0],
        lambda b: (lambda gain, rate, x0: x0[0])(**b.table) * b.table["gain"],
        lambda b: float(b.box),
        lambda b: b.box + 1,
        lambda b: np.asarray(b.box)[0],
        lambda b: Summary(b).value,
        lambda b: dataclasses.astuple(b.pair)[0][0] * b.pair.right,
        lambda b: float(copy.deepcopy(b.box)),
        lambda b: b.weak()[0],
        lambda b: b.proxy.held[0],
        lambda b: b.objects[0][0],
        lambda b: b.flat[0],
        lambda b: b.record["a"],
        lambda b: b.polynomial(1.0),
        lambda b: b.pointer[0],
        lambda b: b.local.kept[0],
        lambda b: stash.kept[0],
        lambda b: CURRENT.get()[0],
        lambda b: globals()["LAST" + str(0)][0],
        lambda b: eval("b.x" + "0[0]"),
        imported,
        lambda b: (b.x0, b.x0.sum()),
        lambda b: b.x0 if b.x0[0] > 0.7 else b.spare,
        lambda b: b.x0[int(b.x0[0]) :],
        lambda b: b.x0[b.x0.view(np.uint8)[6] :],
    ],
)
def test_a_getter_that_reads_a_written_array_is_refused(read, monkeypatch):
    body = body_with(read, monkeypatch)
    # One that calls the standard library also reaches what other threads of this process change.
    with pytest.raises(lf.CompileError, match=r"this kernel writes|changes its object"):
        lf.kernel(halve_and_read)(body)
    assert (body.x0 == 1).all()


@pytest.mark.parametrize(
    "read",
    [
        lambda b: b.table["gain"] + max(b.table["rate"], 1),
        lambda b: b.spare.sum() + b.pair.right,
        lambda b: b.x0,
        lambda b: b.table["x0"].reshape(2, 2),
    ],
)
def test_a_getter_that_reads_no_written_item_is_used(read, monkeypatch):
    body = body_with(read, monkeypatch)
    result = lf.kernel(halve_and_read)(body)
    assert body.x0[0] == 0.5
    assert np.array_equal(result, body.level)
