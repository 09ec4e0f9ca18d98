"""`isinstance`, and values that have one of several types, against CPython."""

import collections
import enum
import numbers
import typing
from collections import abc

import lanefold as lf
import numpy as np
import pytest
from oracle import check, check_program


class Plain:
    pass


class Sized(Plain):
    def __len__(self):
        return 1

    def __call__(self):
        return 0


class Level(enum.IntEnum):
    LOW = 1


Pair = collections.namedtuple("Pair", "a b")

TYPES = (
    *(int, float, bool, complex, str, tuple, list, dict, set, range, type(None)),
    *(np.ndarray, np.generic, np.number, np.signedinteger, np.inexact, np.bool_, np.intp),
    *(numbers.Number, numbers.Real, numbers.Integral),
    *(abc.Sequence, abc.Sized, abc.Iterable, abc.Mapping, abc.Hashable, abc.Callable),
    *(Plain, Sized, Level, Pair),
)
VALUES = (
    *(1, True, 2.0, 1j, "a", None, (1, 2), [1], {1: 2}, {1}, range(3), b"a"),
    *(np.float32(1), np.float64(1), np.uint8(1), np.int64(1), np.bool_(1), np.complex128(1)),
    *(np.ones(2), np.timedelta64(1, "D"), collections.Counter("a")),
    *(Plain(), Sized(), Level.LOW, Pair(1, 2)),
)


def kinds(value):
    return [isinstance(value, kind) for kind in TYPES]


@pytest.mark.parametrize("value", VALUES, ids=lambda value: type(value).__name__)
def test_isinstance(value):
    assert lf.kernel(kinds, target="interpreter")(value) == kinds(value)


def test_a_class_is_not_its_own_instance():
    kernel = lf.kernel(lambda value: isinstance(value, Plain))
    assert [kernel(Plain()), kernel(Plain), kernel(Sized())] == [True, False, True]


@pytest.mark.parametrize(
    ("value", "kind"),
    [(1, typing.SupportsAbs), ((), typing.Sequence), (Plain, type), (Plain, abc.Callable)],
)
def test_what_a_kernel_cannot_tell_is_refused(value, kind):
    with pytest.raises(lf.CompileError, match="cannot tell|cannot test"):
        lf.kernel(lambda x: isinstance(x, kind))(value)


def test_items_of_mixed_types():
    def settings(c, key):
        return c[key] * c["w"], c["mode"].upper()

    def columns(d, key):
        return d["x"][d[key]]

    def trie(words):
        root = {}
        for word in words:
            node = root
            for letter in word:
                node = node.setdefault(letter, {})
            node["$"] = True
        return root

    check_program(settings, ({"mode": "a", "dt": 0.5, "w": np.ones(3)}, "dt"))
    check_program(columns, ({"x": np.arange(3.0), "k": np.array([2, 0])}, "k"))
    check_program(trie, (["ab", "ac"],))
    with pytest.raises(TypeError):
        lf.kernel(settings)({"mode": "a", "w": 2.0}, "mode")
    with pytest.raises(AttributeError, match="upper"):
        lf.kernel(settings)({"mode": 1, "name": "a", "w": 2.0}, "w")
    with pytest.raises(IndexError):
        lf.kernel(columns)({"x": np.arange(3.0), "k": np.array([2, 0])}, "x")


def test_a_sum_of_instances_starts_from_an_int():
    class Money:
        def __init__(self, cents):
            self.cents = cents

        def __add__(self, other):
            return Money(self.cents + other.cents)

        def __radd__(self, other):
            return self if other == 0 else self + other

    check_program(lambda prices: sum(prices).cents, ([Money(1), Money(2)],))


def test_a_table_of_rows_is_fed_back():
    def k_means(points, centres, k):
        for _ in range(3):
            nearest = ((points[:, None] - centres) ** 2).sum(axis=2).argmin(axis=1)
            centres = np.array([points[nearest == j].mean(axis=0) for j in range(k)])
        return centres

    points = np.array([[0.0, 0], [0, 1], [5, 5], [6, 5]])
    check(k_means, (points, points[1:3].copy(), 2))


def test_empty_lists_are_not_one_object():
    def descend(n, given):
        first, second = [], [0] * (n % 4)
        return (first is second) + (descend(n - 1, first) if n > 0 else 0)

    check_program(descend, (2, [1]))


def test_bytes_are_shown_and_stored_as_bytes():
    def kernel(data):
        kept = [data]
        kept.append(data[1:])
        return f"{data} {data[:1]!r}", kept

    assert lf.kernel(kernel)(b"abc") == kernel(b"abc")


@pytest.mark.parametrize(
    ("function", "arguments"),
    [
        (lambda x: -x, [(1, 2)]),
        (lambda x: abs(x), [[1, 2]]),
        (lambda x, y: x * y, ["", 2.5]),
        (lambda x, y: x | y, [{1: 2}, None]),
        (lambda x, y: x == y, [np.ones(2), {1}]),
        (lambda x, y: x in y, ["a", b"a"]),
        (lambda x, y: max(x, y), [b"b", b"a"]),
    ],
)
def test_operands_of_the_wrong_kind_are_refused(function, arguments):
    with pytest.raises(lf.CompileError):
        lf.kernel(function)(*arguments)


def test_issubdtype():
    def kernel(a):
        kinds = np.number, np.integer, np.unsignedinteger, np.floating, np.inexact, int, np.float32
        return [np.issubdtype(a.dtype, kind) for kind in kinds]

    check_program(kernel, *[(np.ones(1, code),) for code in "?BlfdD"])


def test_a_table_of_another_library_gets_a_note():
    import pandas

    with pytest.raises(lf.CompileError, match=r"a Series is not an array; pass its `.to_numpy"):
        lf.kernel(lambda column: np.asarray(column).sum())(pandas.Series([1.0]))


CLASSES = (int, bool, float, complex, np.float64, np.double, np.int64, np.complex128, tuple, list)


@pytest.mark.parametrize(
    "value",
    [1, True, 2.0, 1j, (1,), [1], {1}, np.float32(1), np.float64(1), np.int64(1), np.complex128(1)],
    ids=lambda value: type(value).__name__,
)
def test_type(value):
    def classes(x):
        return [type(x) is kind for kind in CLASSES], [type(x) == kind for kind in CLASSES]  # noqa: E721

    check_program(classes, (value,), targets=["interpreter"])


def test_a_type_converts():
    check(lambda x: (type(x)(2.5), np.ones(2, type(x))), (1,), (1.0,), (np.float32(1),))


@pytest.mark.parametrize("value", ["a", np.ones(2), Pair(1, 2)])
def test_a_type_that_may_be_a_subclass_is_refused(value):
    with pytest.raises(lf.CompileError):
        lf.kernel(lambda x: type(x) in (str, np.ndarray, tuple))(value)


def test_a_dtype_is_not_its_class():
    def compare(x, given):
        kinds = (x.dtype, x.dtype.type, np.result_type(x, 1j), given, float, complex, np.double)
        return [(a == b, a is b) for a in kinds for b in kinds], x.dtype.type in (float, complex)

    kernel = lf.kernel(compare, target="interpreter")
    for x in np.ones(1), np.ones(1, complex):
        for given in np.float64, np.dtype(float), np.dtype(complex), np.complex128:
            assert kernel(x, given) == compare(x, given)
    check_program(lambda x: f"{x.dtype} {x.dtype.type}", (np.ones(1),))
