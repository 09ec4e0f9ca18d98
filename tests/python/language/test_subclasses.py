"""Named tuples, enums, subclasses of numbers and arrays, tensors and buffers, against CPython."""

import array
import collections
import ctypes
import enum
import mmap
import typing

import lanefold as lf
import numpy as np
import pytest
from oracle import TARGETS, assert_same, check, define, outcome

Found = collections.namedtuple("Found", "place value")
Absent = collections.namedtuple("Absent", "place value")


class Span(typing.NamedTuple):
    low: float
    high: float

    @property
    def width(self):
        return self.high - self.low

    def scaled(self, by):
        return Span(self.low * by, self.high * by)


class Shifted(Found):
    @property
    def place(self):
        return self[0] + 100


def test_named_tuples_keep_their_class_across_branches_and_loops():
    def kernel(a, limit):
        best = Absent(-1, limit)
        for i in range(len(a)):
            if a[i] > limit:
                best = Found(i, limit)
        return best._replace(value=0.5), (best if limit > 1 else (1, 2.0))

    check(kernel, (np.arange(3.0), 0.5), (np.arange(3.0), 1.5), (np.arange(3.0), 9.0))
    check(lambda a, b: (b, a, tuple(a), a[:1], a + b), (Found(1, 2), Absent(3, 4)))


def test_named_tuples_keep_their_class_in_lists():
    def kernel(a):
        found = []
        for i in range(len(a)):
            found.append(Found(i, Span(float(a[i]), 9.0)))
        found.sort(key=lambda item: -item.value.width)
        found[0] = found[0]._replace(place=7)
        return found, found[1:], found[-1], [Absent(i, i) for i in range(len(a))]

    check(kernel, (np.array([3.0, 1.0, 2.0]),))
    check(lambda n: [Found(i, i) if i else Absent(i, i) for i in range(n)], (2,))


def test_slogdet_gives_numpys_named_tuple():
    check(lambda a: np.linalg.slogdet(a), (np.eye(2),))


def test_methods_and_properties_of_tuples_and_numbers_are_followed():
    class Odd(int):
        def bit_length(self):
            return self + 1

        @property
        def real(self):
            return -self

    class Sample(np.float32):
        def item(self):
            return 7

    check(lambda s, p: (s.scaled(2).width, p.place, p), (Span(1.0, 4.0), Shifted(1, 2)))
    check(lambda n: (n.bit_length(), n.real, n.bit_count(), (n + 1).bit_length(), n), (Odd(9),))
    assert lf.kernel(lambda x: (x.item(), (x + 1).item()))(Sample(2)) == (7, 3)


class Mode(enum.IntFlag):
    RUN, WRITE, READ = 1, 2, 4


class Strict(enum.IntFlag, boundary=enum.STRICT):
    A, B = 1, 2


class Level(enum.IntEnum):
    LOW, HIGH = 1, 100


@pytest.mark.parametrize(
    "expression",
    [
        "~p, ~Mode.RUN, ~(p | Mode.RUN), ~(1 | p), ~(p & 6), ~(p ^ p), ~~p, p & ~Mode.READ",
        "~int(p), ~+p, ~abs(p), ~(p + 0), ~(p << 1), ~(True | p), ~p.real, ~(Level.LOW | p)",
        "~(p if n else Mode.RUN), ~(p if n else 1), ~max(p, Mode.WRITE), ~min(p, 3), ~(p or 1)",
        "~(Mode.RUN, Mode.READ, Mode.WRITE, Mode.RUN, Mode.READ)[n], ~Level.LOW, Level.HIGH",
        "np.uint8(200) + Level.HIGH, a & p, p & a[0], np.add(a, Level.HIGH), a[Level.LOW], p == 4",
        "np.float32(2) * p, np.where(a > 0, a, p), np.zeros(Level.LOW), a.sum(Mode.RUN & 0)",
    ],
)
def test_members_of_int_enums(expression):
    kernel = define(f"def kernel(p, n, a): return {expression}", Mode=Mode, Level=Level)
    a = np.uint8([200, 7])
    check(kernel, (Mode.READ, 0, a), (Mode.READ | Mode.RUN, 1, a), (Mode(0), 1, a))


def test_flags_keep_their_class_around_a_loop():
    def kernel(a):
        seen = 0
        for x in a:
            if x:
                seen |= Mode.WRITE
        return ~seen

    check(kernel, (np.ones(2),), (np.zeros(2),))


def test_what_flags_would_make_of_other_bits_is_an_error():
    with pytest.raises(ValueError, match="bits that Strict does not name"):
        lf.kernel(lambda p, n: p | n)(Strict.A, 8)
    with pytest.raises(ValueError, match="bits that Mode does not name"):
        lf.kernel(lambda p: p ^ -1)(Mode.RUN)
    check(lambda p, n: ~[p for _ in range(n)][0], (Mode.RUN, 2))


def test_two_enums_of_one_name_differ():
    first, second = enum.Enum("Side", "A"), enum.Enum("Side", "A")
    assert lf.kernel(lambda a, b: (a == b, a is a))(first.A, second.A) == (False, True)


class Biased(np.ndarray):
    def mean(self, *arguments, **options):
        return 42.0

    @property
    def T(self):
        return self


class Tensor:
    """Like PyTorch's, in the little that it has."""

    __module__ = "torch"

    def __init__(self, values):
        self.values = values

    def __dlpack__(self, **options):
        return self.values.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.values.__dlpack_device__()

    std = var = size = max = sum = __mul__ = __truediv__ = lambda self, *_: NotImplemented


class Foreign(Tensor):
    sum = __mul__ = lambda self, *_: NotImplemented


@pytest.mark.parametrize(
    ("kind", "expression"),
    [
        *((Biased, e) for e in ("a.mean()", "a[1:].mean()", "(a * 2).mean()", "a.T", "np.mean(a)")),
        *((Biased, e) for e in ("np.average(a)", "sum(map(np.mean, a))", "getattr(a, 'T')")),
        *((Tensor, e) for e in ("a.std()", "np.var(a)", "a.size", "a.max(0)", "a / 2")),
        *((Tensor, e) for e in ("(a * 2).std()", "isinstance(a, np.ndarray)")),
        *((Foreign, e) for e in ("a.sum()", "2 * a", "np.sum(a)")),
    ],
)
def test_what_a_subclass_or_tensor_defines_differently_is_refused(kind, expression):
    plain = np.arange(4).reshape(2, 2)
    kernel = lf.kernel(define(f"def kernel(a): return {expression}"))
    kernel(plain)
    with pytest.raises(lf.CompileError, match=f"this may be a {kind.__name__}"):
        kernel(plain.view(kind) if kind is Biased else kind(plain))


@pytest.mark.parametrize("wrap", [lambda a: a.view(Biased), Tensor])
def test_the_rest_of_a_subclass_or_tensor_works(wrap):
    def kernel(a, b):
        own = np.ones(3)
        shared = np.asarray(a).std() + b[1:].mean() + b.std() + own.mean() + own.std()
        return (a * 2).sum() + np.sum(a / 2) + a.max() + a[1] + a.shape[0] + shared

    a = np.arange(4.0)
    assert lf.kernel(kernel)(wrap(a), a) == pytest.approx(kernel(a, a))


@pytest.mark.parametrize("method", ["__getitem__", "__array_function__", "__getattribute__"])
def test_a_subclass_with_its_own_protocol_is_refused(method):
    kind = type("Own", (np.ndarray,), {method: lambda *_: 0})
    with pytest.raises(TypeError, match=f"redefines `{method}`"):
        lf.kernel(lambda a: a[0])(np.ones(2).view(kind))


BUFFERS = {
    "bytearray": lambda: bytearray(2),
    **{code: lambda code=code: array.array(code, [0, 0]) for code in "bHQf"},
    **{f"view {c}": lambda c=c: memoryview(bytearray(16)).cast(c) for c in "Bi?"},
    "mmap": lambda: mmap.mmap(-1, 2),
    "ctypes": lambda: (ctypes.c_uint8 * 2)(),
}


@pytest.mark.parametrize("make", BUFFERS.values(), ids=BUFFERS)
def test_a_store_into_a_buffer_converts_as_the_buffer_does(make):
    def function(buffer, value):
        buffer[0] = value
        buffer[1] += 1
        return buffer[0], buffer[1]

    kernels = [lf.kernel(function, target=target) for target in TARGETS]
    for value in [5, 300, -1, 2**40, True, 1.5, np.int64(300), np.int64(-1), np.int64(7), np.True_]:
        for kernel in kernels:
            assert_same(outcome(kernel, (make(), value)), outcome(function, (make(), value)))


@pytest.mark.parametrize(
    "body",
    [
        "return b, b[1:], t[::2], s[1:], s, bytes_",
        "b[0] += 255",
        "m[:2] = b[1:]; return m[0]",
        "m[:] = 0",
        "m[:2] = b[:1]",
        "return 300 in b",
        "return 2 in b, b == s, m == t, isinstance(b, np.ndarray)",
        "return s[np.arange(2)]",
        "return -b",
        "return s.sum()",
        "return t.T",
        "return m.nbytes, m.tolist(), t.tolist()",
        "return s[0].T",
        "return (s[0] / 2).round()",
    ],
)
def test_buffers_are_not_arrays(body):
    function = define(f"def kernel(b, t, m, s): {body}", bytes_=b"ab")

    def given():
        items = [1, 2, 3]
        return bytearray(items), array.array("B", items), memoryview(bytearray(items)), bytes(items)

    assert_same(outcome(lf.kernel(function), given()), outcome(function, given()))


@pytest.mark.parametrize(
    "body",
    [
        "b += np.uint8([1])",
        "return np.array(s)",
        "return b == t",
        "return b == np.uint8(0)",
        "return t * np.int64(2)",
    ],
)
def test_uses_of_buffers_that_are_refused(body):
    with pytest.raises(lf.CompileError, match="np.frombuffer"):
        lf.kernel(define(f"def kernel(b, t, s): {body}"))(bytearray(1), array.array("B", [0]), b"1")


def test_a_sum_that_starts_as_pythons_float_has_numpys_methods():
    def function(a):
        total = 0.0
        for x in a:
            total += x
        return total.round(1), total.T

    check(function, (np.arange(4) / 3,))
