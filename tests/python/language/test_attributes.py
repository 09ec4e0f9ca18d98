"""Properties, other descriptors and `__getattr__`, against CPython."""

import functools
import types

import lanefold as lf
import numpy as np
import pytest
from oracle import check


class Total:
    def __get__(self, instance, owner):
        return instance.x.sum()


class Stored:
    def __set_name__(self, owner, name):
        self.name = "_" + name

    def __get__(self, instance, owner):
        return getattr(instance, self.name)


class Meta(type):
    @property
    def first(cls):
        return cls.shared[0]


class Body(metaclass=Meta):
    total = Total()
    rate = Stored()
    shared = np.ones(1)

    def __init__(self):
        self.x, self.y = np.ones(4), np.zeros(4)
        self.table = {"gain": 0.5, "y": self.y}
        self._rate, self.__hidden, self.reads, self._made = 0.25, self.x, 0, None
        self.numbers = iter(range(10**9))

    @property
    def energy(self):
        return (self.x**2).sum()

    @property
    def doubled(self):
        return 2 * self.energy

    @property
    def private(self):
        return self.__hidden[0]

    @property
    def gain(self):
        return self.table["gain"]

    @property
    def output(self):
        return self.table["y"]

    @property
    def lazy(self):
        if self._made is None:
            self._made = np.arange(4.0)
        return self._made

    @property
    def distinct(self):
        return len(np.unique_values(self.x))

    @property
    def fresh(self):
        return np.unique_values([1.0, 2.0])

    @property
    def ticket(self):
        return next(self.numbers)

    @property
    def counted(self):
        self.reads += 1
        return 1.0

    @property
    def broken(self):
        raise KeyError(len(self.x))

    @functools.cached_property
    def peak(self):
        return self.x.max()


class Proxy:
    def __init__(self):
        self.inner = Body()

    def __getattr__(self, name):
        if name == "inner":
            raise AttributeError(name)
        return getattr(self.inner, name)


class Record(types.SimpleNamespace):
    def __getattr__(self, name):
        if name.startswith("__"):
            raise AttributeError(name)
        return self.fields[name]


def decaying(read):
    def kernel(body):
        seen = np.zeros(3)
        for k in range(3):
            seen[k] = read(body)
            body.x[k] *= 0.5
        return seen

    return kernel


@pytest.mark.parametrize("make", [Body, Proxy])
@pytest.mark.parametrize(
    "read",
    [lambda b: b.energy, lambda b: b.doubled, lambda b: b.total, lambda b: b.private],
)
def test_a_getter_runs_where_it_is_read(read, make):
    check(decaying(read), (make(),))


@pytest.mark.parametrize("read", [lambda b: b.gain, lambda b: b.rate, lambda b: b.lazy[1]])
def test_a_getter_that_the_kernel_cannot_affect_may_be_any_python(read):
    check(decaying(read), (Body(),), (Body(),))


def test_an_array_that_a_getter_hands_on_is_written():
    def kernel(body):
        for i in range(4):
            body.output[i] = body.output[i - 1] + body.distinct
        return body.y

    check(kernel, (Body(),))


def test_attributes_may_be_kept_in_a_dict():
    def kernel(record):
        for i in range(3):
            record.x[i] += record.step
        return record.x

    check(kernel, (Record(fields={"x": np.ones(3), "step": 2.0}),))


def test_a_property_of_a_metaclass():
    def kernel():
        Body.shared[0] += 1
        return Body.first

    assert lf.kernel(kernel)() == Body.shared[0]


def test_a_getter_on_a_path_that_is_not_taken_does_not_run():
    check(lambda body, n: body.broken if n else 1, (Body(), 0), (Body(), 1))


@pytest.mark.parametrize("make", [Body, Proxy])
@pytest.mark.parametrize(
    ("read", "words"),
    [
        (lambda b: b.distinct, "from an array that this kernel writes"),
        (lambda b: b.peak, "from an array that this kernel writes"),
        (lambda b: b.ticket, "another value at each read"),
        (lambda b: b.counted, "changes its object"),
    ],
)
def test_a_getter_that_cannot_be_followed_and_could_change_is_refused(read, words, make):
    kernel, body = lf.kernel(decaying(read)), make()
    for _ in range(2):
        with pytest.raises(lf.CompileError, match=words):
            kernel(body)
    assert (body.x == 1).all()


def fill_from(k, x):
    if k < len(x):
        x[k] = k
        fill_from(k + 1, x)


def test_a_write_in_a_recursion_could_change_a_getter_too():
    def kernel(body):
        fill_from(0, body.x)
        return body.distinct

    with pytest.raises(lf.CompileError, match="this kernel writes"):
        lf.kernel(kernel)(Body())


def test_a_write_to_an_array_that_each_read_makes_anew_is_refused():
    def kernel(body):
        body.fresh[0] = 5
        return body.fresh[0]

    with pytest.raises(lf.CompileError, match="this kernel writes"):
        lf.kernel(kernel)(Body())


def test_whether_a_getter_could_change_is_decided_at_each_call():
    @lf.kernel
    def kernel(body, out):
        out[0] = 7
        return body.distinct

    body = Body()
    assert kernel(body, np.zeros(4)) == 1
    with pytest.raises(lf.CompileError, match="this kernel writes"):
        kernel(body, body.x[1:])


def test_a_cached_property_that_is_read_first_or_was_read_before():
    def kernel(body):
        first = body.peak
        body.x[0] = 9
        return first

    check(kernel, (Body(),), (Body(),))
    body = Body()
    assert body.peak == 1
    check(decaying(lambda b: b.peak), (body,))


def test_an_attribute_that_becomes_a_property_is_noticed():
    class Box:
        x = np.ones(4)
        level = 1.0

    kernel = lf.kernel(decaying(lambda box: box.level))
    assert list(kernel(Box())) == [1, 1, 1]
    Box.x = np.ones(4)
    Box.level = property(lambda self: self.x.sum())
    assert list(kernel(Box())) == [4, 3.5, 3]


def test_an_object_has_its_own_equality():
    class Anything:
        def __eq__(self, other):
            return True

    check(lambda x: (x == "word", x != "word", "word" == x), (Anything(),))
