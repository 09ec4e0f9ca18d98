"""The meaning of Numba's functions. `./dev numba` runs these on the real Numba too."""

import math
import operator
import random
import textwrap

import lanefold as lf
import numpy as np
import pytest
from either_numba import assert_is, numba, only_lanefold
from numpy import float32, int8, int32, uint8, uint16, uint64
from oracle import define

njit, prange, literal_unroll = numba.njit, numba.prange, numba.literal_unroll
TENTH = float(float32(0.1))
PIXELS = np.array([200, 100], uint8)


@pytest.mark.parametrize(
    ("function", "arguments", "want"),
    [
        (lambda a, b: (a + b, a - b * 3), (uint8(200), uint8(100)), (300, -100)),
        (lambda a, b: a - b, (uint8(1), uint8(2)), 2**64 - 1),
        (lambda a: a - 7, (uint16(5),), -2),
        (lambda a, b: (a // b, a % b), (uint64(2**64 - 7), 2), (-4, 1)),
        (lambda a: (a * 4, a << 2), (2**62 + 1,), (4, 4)),
        (lambda a, n: (a << n, a >> n), (5, 65), (10, 2)),
        (lambda a: (-a, ~a, ~(a > 0)), (uint8(1),), (255, 254, False)),
        (lambda a: (a * 3.0, a * 3), (float32(0.1),), (TENTH * 3, TENTH * 3)),
        (lambda a, b: a * b, (float32(0.1), int8(3)), float(float32(0.1) * 3)),
        (lambda a: a**2, (float32(0.1),), float(float32(0.1) ** 2)),
        (lambda a, n: (a**n, (-1) ** n, 10**-2), (2, -3), (0, -1, 0.01)),
        (lambda a, b: a < b, (2**63 - 1, uint64(2**63)), False),
        (lambda a, b: (max(a, b), min(a, b)), (2, 0.5), (2.0, 0.5)),
        (lambda a: (int(a) - uint8(2), float(a)), (uint8(1),), (2**64 - 1, 1.0)),
        (lambda a: (math.sqrt(a), math.log(a + 1)), (-1.0,), (math.nan, -math.inf)),
        (lambda a: math.sqrt(a), (float32(2),), float(np.sqrt(float32(2)))),
        (lambda a: (round(a), math.floor(a), int(a)), (-2.5,), (-2, -3, -2)),
        (lambda a: (int8(a), uint8(-a), numba.int16(a * 100)), (1000,), (-24, 24, -31072)),
        (lambda: (2**64 - 1, [1, 2.5][0]), (), (2**64 - 1, 1.0)),
        (lambda s: (s.start, s.step, s.indices(5)), (slice(None, -2),), (0, 1, (0, 3, 1))),
        (lambda s: (s.stop, s.indices(5)), (slice(None, None, -1),), (-(2**63), (4, -1, -1))),
        (lambda a: operator.sub(a, a + a), (uint8(1),), 2**64 - 1),
        (lambda a: (isinstance(a, int), isinstance(a, np.int64)), (1,), (True, True)),
        (lambda a, s: (hash(a), hash(s)), (-1, "ab"), (-2, hash("ab"))),
        (lambda a: (a is a, a is a[:1], a is a.copy()), (PIXELS,), (True, False, False)),
    ],
)
def test_scalars(function, arguments, want):
    assert_is(njit(function)(*arguments), want)


@pytest.mark.parametrize(
    ("function", "given", "want"),
    [
        (lambda a: a + a, PIXELS, np.array([144, 200], uint8)),
        (lambda a: a + 100, PIXELS, np.array([300, 200])),
        (lambda a: (a + a) // 2, PIXELS, np.array([200, 100])),  # no wrap within an expression
        (lambda a: a / a, PIXELS, np.ones(2, float32)),
        (
            lambda a: (a * 2, a * 2.0),
            np.ones(1, float32),
            (np.full(1, 2, float32), np.full(1, 2.0)),
        ),
        (lambda a: np.where(a > 0, a, 0), np.ones(1, float32), np.ones(1)),
        (lambda a: (a.var(), np.median(a)), np.array([0, 0.5], float32), (0.0625, 0.25)),
        (lambda a: (np.ptp(a), np.trapezoid(a)), np.array([-100, 100], int8), (200, 0.0)),
        (lambda a: a.sum(axis=a[0, 0]), np.array([[1, 2], [3, 4]]), np.array([3, 7])),
        (lambda a: np.array([x for x in a if x == 0]), PIXELS, np.empty(0, uint8)),
        (lambda a: [x.item() for x in np.nditer(a)], PIXELS, [200, 100]),
        (lambda a: np.linalg.eigvals(a), np.diag([2.0, 1.0]), np.array([2.0, 1.0])),
    ],
)
def test_arrays(function, given, want):
    assert_is(njit(function)(given), want)


def test_real_matrices_have_only_real_eigenvalues():
    values = njit(lambda a: np.linalg.eig(a)[0])
    turn = np.array([[0.0, -1], [1, 0]])
    assert sorted(values(turn + 0j).imag) == pytest.approx([-1, 1])
    with pytest.raises(ValueError, match="domain change"):
        values(turn)


def test_a_name_ends_an_array_expression():
    @njit
    def halved(a):
        total = a + a
        return total // 2

    assert_is(halved(PIXELS), np.array([72, 100]))


def test_stores_never_raise_and_updates_go_in_order():
    @njit
    def store(small, sums):
        small.flat[0] = 1000
        sums[1:] += sums[:-1]
        counts = [0] * len(sums)
        counts[1] = 2.5
        return counts[1], small.flat[0]

    small, sums = np.zeros(1, int8), np.ones(5)
    assert_is(store(small, sums), (2, -24))
    assert (small[0], list(sums)) == (-24, [1, 2, 3, 4, 5])


def test_a_variable_has_one_type():
    @njit
    def totals(a, n):
        whole, real, last = 0, 0, 0
        for x in a[:n]:
            whole += x
            real += x / 2
            last = float32(x)
        return whole, real, last

    assert_is(totals(PIXELS, 2), (300, 150.0, 100.0))
    assert_is(totals(PIXELS, 0), (0, 0.0, 0.0))


@pytest.mark.parametrize(
    ("body", "want"),
    [
        (
            "for i in range(n): x = x - 1\nreturn x, x >> 5, -x, np.int64(x) >> 1",
            (197, 6.0, -197.0, 98),
        ),
        ("y = 0\nfor i in range(n): y, x = x >> 5, x - 1\nreturn y", 6.0),
        ("while n > 0: n, x = n - 1, x - 1\nreturn x >> 5", 6),
        ("for i in range(n):\n  x = x - 1\n  if x == 3: break\nreturn x >> 5", 6),
        ("for i in range(n):\n  if x == 3: break\n  x = x - 1\nreturn x >> 5", 6.0),
        ("if n: x = x - 1\nreturn x >> 5", 6),
        ("for i in range(n): x = x - 1\nif n: x = x - 1\nreturn x >> 5", 6),
        ("for i in range(n): x = x - 1\nreturn halved(x)", 98.0),
    ],
)
def test_a_value_has_all_the_types_that_a_loop_has_given_it(body, want):
    source = "def kernel(x, n):\n" + textwrap.indent(body, "  ")
    assert_is(njit(define(source, halved=njit(lambda x: x >> 1)))(uint8(200), 3), want)


def test_the_variables_of_a_generator_follow_its_flow():
    @njit
    def items(x, n):
        yield x + 1, x + 1
        for k in range(n):
            y = k + 2**60
            first = y + 1
            y = y * 0.5
            yield first, int(y > 0)
        x = 0.5
        yield int(x), 0

    assert list(items(2**60, 1)) == [(2**60 + 1, 2**60 + 1), (2**60 + 1, 1), (0, 0)]


def test_an_arm_that_a_constant_rules_out_still_has_its_say():
    @njit
    def pick(flag, extra=None):
        if extra is not None:
            return 1j
        if flag:
            return 1
        return 2.5

    assert_is(njit(lambda: (pick(True), pick(False)))(), (1.0, 2.5))


def test_literally_makes_an_argument_a_constant():
    literally = numba.literally

    @njit
    def item(items, k):
        return items[literally(k)]

    assert_is([item((4, 0.5), k) for k in (0, 1, 0)], [4, 0.5, 4])


def test_a_range_has_the_type_of_its_bounds():
    last = njit(lambda n: [i - uint8(1) for i in range(n)])
    assert (last(uint8(1)), last(int32(1))) == ([2**64 - 1], [-1])


def test_error_models():
    def inverses(a):
        total = 0.0
        for i in prange(len(a)):
            total += 1 / a[i]
        return total

    with pytest.raises(ZeroDivisionError):
        njit(inverses)(np.zeros(2))
    assert njit(inverses, error_model="numpy")(np.zeros(2)) == math.inf
    assert njit(inverses, parallel=True)(np.zeros(2)) == math.inf


def test_signatures_and_locals_cast():
    def scaled(x):
        y = x * 300
        return y

    assert_is(njit("i4(i8)")(scaled)(2**24), 738197504)
    assert_is(njit("f8(i8)")(scaled)(1.9), 300.0)
    assert_is(njit(locals={"y": numba.uint8})(scaled)(1), 44)
    assert_is(njit(["f4(f4)", "i8(i8)"])(scaled)(int32(1)), 300)
    with pytest.raises(TypeError, match="No matching definition"):
        njit("f8(f8[:])")(lambda a: a[0])(PIXELS)


def test_names_are_frozen():
    step, table = 1, np.ones(1)
    lazy, eager = njit(lambda x: x + step + table[0]), njit("i8(i8)")(lambda x: x + step)
    step = 10
    assert (lazy(0), eager(0)) == (11, 1)
    step, table[0] = 100, 0
    assert (lazy(0), lazy(0.0)) == (11, 100)


def test_recursion_generators_and_unrolling():
    @njit
    def thirds(n):
        for i in range(n):
            yield float32(i) / float32(3)

    @njit
    def squares(items):
        total = 0
        for x in literal_unroll(items):
            total += x * x
        return total

    assert_is(list(thirds(2)), [0.0, float(float32(1) / 3)])
    assert_is(squares((uint8(200), 0.5)), 40000.25)
    assert fibonacci(20) == njit(lambda: fibonacci(20))() == 6765


@njit
def fibonacci(n):
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)


def test_random_numbers_have_states_of_their_own():
    @njit
    def draws():
        np.random.seed(1)
        random.seed(1)
        return np.random.randint(0, 1000), random.random(), random.randint(0, 100)

    @njit
    def gammas():
        np.random.seed(3)
        return np.random.chisquare(3.0), np.random.chisquare(3.0)

    before = np.random.get_state()[1].copy()
    assert draws() == (37, np.random.RandomState(1).random(), 92)
    assert gammas() == pytest.approx((3.46526, 1.59773), abs=1e-5)
    assert (np.random.get_state()[1] == before).all()


def test_a_plain_function_is_refused():
    with pytest.raises(numba.TypingError, match="Untyped global name 'assert_is'"):
        njit(lambda: assert_is(1, 1))()


@only_lanefold
def test_indices_are_checked():
    with pytest.raises(IndexError):
        njit(lambda a: a[2])(PIXELS)


@pytest.mark.parametrize("module", ["numba", "lanefold.numba"])
def test_a_kernel_calls_them_with_their_own_meaning(module):
    nb = pytest.importorskip(module)
    extending = pytest.importorskip(f"{module}.extending")

    def own(x, extra=0):
        raise NotImplementedError

    @extending.overload(own)
    def _(x, extra=0):
        if isinstance(x, nb.types.Array):
            return lambda x, extra=0: x.sum() + extra

    @extending.register_jitable
    def twice(x):
        return x + x

    @nb.njit("i4(i8)", locals={"low": nb.uint16})
    def narrow(x):
        low = x
        return x * 3 + low

    @nb.njit
    def mixed(a, b, c):
        return own(a, 1), twice(a[0]), b - 7, c * 3.0, c * c

    def caller(a, b, c):
        return narrow(2**31 + 5), mixed(a, b, c), mixed(a, b, c)[4] * 3, a[1] + a[1]

    arguments = PIXELS, uint16(5), float32(0.1)
    assert_is(lf.kernel(caller)(*arguments), caller(*arguments))
    assert caller(*arguments)[:2] == (20 - 2**31, (301, 400, -2, TENTH * 3, float32(0.1) ** 2))
