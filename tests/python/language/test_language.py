"""Statements, calls and the types of variables, against CPython on both backends."""

import collections
import math
from math import exp as renamed_exp

import lanefold as lf
import numpy as np
import pytest
from oracle import check, define

DATA = np.array([3, -1, 4, 1, -5, 9, 2, 6])
VECTORS = [(DATA,), (DATA[:0],), (DATA[:1],), (np.abs(DATA),)]
OFFSETS = ((0, 1), (1, 0), (0, -1), (-1, 0))
PRIMES = [2, 3, 5, 7, 11, 13]
Point = collections.namedtuple("Point", "x y")


def test_ranges():
    def digest(start, stop, step):
        total, i = 0, 99
        for i in range(start, stop, step):
            total = (total * 31 + i) % 1009
        return total, i, len(range(start, stop, step)), 4 in range(start, stop, step)

    bounds = (-7, 0, 3, 10)
    check(digest, *((a, b, s) for a in bounds for b in bounds for s in (-3, -1, 0, 1, 2, 2**62)))


def test_iterators():
    def kernel(a, m):
        total = 0
        for k, (x, row) in enumerate(zip(a, m, strict=False), start=2):
            for j, y in enumerate(reversed(row)):
                total += k * x * y + j
        for i in reversed(range(1, len(a), 2)):
            total = total * 2 + a[i]
        for x, y in zip(a, range(5, 100), strict=False):
            total -= x * y
        for i, j in np.ndindex(m.shape):
            total = total * 3 % 101 + m[i, j] * j
        return int(total)

    check(kernel, *((a, np.arange(12).reshape(3, 4)) for (a,) in VECTORS))


def test_break_continue_else():
    def kernel(a):
        found = skipped = 0
        for i in range(len(a)):
            if a[i] < 0:
                skipped += 1
                continue
            j = 0
            while j < a[i]:
                j += 2
                if j == 2:
                    continue
                if j > 6:
                    break
            else:
                found += j
                continue
            found += 100
            if skipped > 1:
                break
        else:
            return -found
        return found * 10 + skipped

    check(kernel, *VECTORS)


def test_returns_of_different_types():
    def first_negative(a):
        if len(a) == 1:
            return a, "one"
        for i in range(len(a)):
            for j in range(i):
                if a[j] < 0:
                    return j, a[j] * 0.5
        if len(a):
            return a[0]

    check(first_negative, *VECTORS)


def test_endless_loops():
    def collatz(n):
        steps = 0
        while True:
            if n == 1:
                return steps
            n = n // 2 if n % 2 == 0 else 3 * n + 1
            steps += 1

    def last_step(n):
        while 1:
            half = n / 2
            n -= 3
            if n < 0:
                break
        return half

    check(collatz, (1,), (27,))
    check(last_step, (0,), (10,))


def test_unbound_variables():
    def kernel(a):
        for i in range(len(a)):
            if i > 0:
                a[i] -= previous  # noqa: F821
            previous = a[i]  # noqa: F841
            if a[i] < 0:
                negative = i
        return negative

    def deleted(flag):
        x = 1
        if flag:
            del x
        return x

    check(kernel, *VECTORS)
    check(deleted, (True,), (False,))


def test_an_array_that_may_be_absent_is_never_read():
    def kernel(k, m, out):
        cell = None
        if k > 0:
            ones, row, cell = np.ones(8), m[k], m[k, 0, ...]
        for j in range(len(out)):
            if k > 0:
                out[j] += ones[2] + row[1] + cell

    check(kernel, *((k, np.eye(2), np.zeros(70)) for k in (1, 0, -(2**40))))


def test_none_as_a_first_value():
    def kernel(a, limit=None):
        best = previous = None
        for i, x in enumerate(a):
            if best is None or x > best:
                best = x
            if i > 0 and (limit is None or x < limit):
                a[i] = x - previous
            previous = x
        return best, previous + 1

    check(kernel, *VECTORS, (DATA, 3))


def test_a_variable_keeps_its_exact_type_on_each_path():
    def kernel(small, single, out):
        for i in range(len(small)):
            v = small[i] if i % 2 else 300
            w = max(single[i], 0.1)
            if i % 3 == 0:
                w = np.float64(w) / 3
            out[i] = (v - 250) + w * 0.1

    check(kernel, (np.arange(9, dtype=np.uint8), np.float32(DATA / 7).repeat(2), np.zeros(9)))


def test_accumulators_that_change_type():
    def widening(a):
        total = np.int8(100)
        for x in a:
            total = total * 2 + x
        return total

    def too_large_to_adopt(a):
        lowest, place = 1000, np.inf
        for x in a:
            lowest, place = min(lowest, x), min(place, x)
        return lowest, place

    check(widening, *VECTORS)
    check(too_large_to_adopt, *((a.astype(np.int8),) for (a,) in VECTORS), (DATA - 2**60,))


def test_a_python_scalar_takes_the_sized_type_that_it_meets():
    @lf.kernel
    def total_of(a):
        total = 0
        for x in a:
            total += x
        return total

    narrow = np.full(3, 100, np.uint8)
    assert repr(total_of(narrow)) == "np.uint8(44)"
    assert repr(total_of(np.zeros(0, np.float32))) == "np.float32(0.0)"
    assert "`total` starts as a Python scalar and becomes uint8" in total_of.explain(narrow)
    assert "warning" not in total_of.explain(DATA)


def test_short_circuits_guard_subscripts():
    def kernel(a, i):
        first = i < len(a) and a[i] > 0
        second = i >= len(a) or a[i]
        third = 0 <= i < len(a) > a[i]
        if i < len(a) and (seen := a[i]) > 2:
            return seen
        return first, second, third, a[i] if i < len(a) else None

    check(kernel, *((DATA, i) for i in (0, 1, 8, 99, -1, -9)))


def test_assignment_order_and_unpacking():
    def kernel(a, m):
        i = 0
        i, a[i] = 2, 7
        a[0], a[1] = a[1], a[0]
        x = y = a[a[3]]
        (p, q), r = m[0], m.shape
        first, *middle, last = (1, 2.5, x, y)
        a[i] **= 2
        return x + y, p, q, r, first, middle, last

    check(kernel, (DATA, np.eye(2)), (DATA, np.eye(3)))


def test_rows_and_swapped_arrays():
    def smooth(steps, a, b):
        for _ in range(steps):
            for i in range(1, len(a) - 1):
                above, below = a[i - 1], a[i + 1]
                for j in range(len(above)):
                    b[i][j] = above[j] + below[-1 - j]
            a, b = b, a
        return a

    grid = np.arange(20.0).reshape(4, 5)
    check(smooth, *((n, grid, np.zeros((5, 4)).T) for n in (0, 1, 4)))


def test_new_arrays():
    def kernel(a, n):
        counts, marks = np.zeros((n, 2), np.int32), np.empty_like(a, dtype=bool)
        for i in range(a.size):
            scratch = np.zeros(3, a.dtype)
            scratch[i % 3] += a[i]
            counts[i % n, 1] += scratch[0]
            marks[i] = a[i] - 4
        return counts, marks, np.ones_like(a), np.full((2, n), 1.5)

    check(kernel, (DATA, 3), (DATA, 0), (DATA, -1), (DATA, 2**62))


def scaled(x, factor=2, *others, offset=0.5):
    for other in others:
        x += other
    return x * factor + offset


def test_helpers_closures_and_lambdas():
    gain = 3

    @lf.kernel
    def compiled_helper(x):
        return x * gain

    def kernel(a, function):
        def shifted(x, by=a[0]):
            return x + by + bias

        bias = 1
        total = shifted(1) + scaled(a[1]) + scaled(1, 2, 3, 4, offset=1) + scaled(factor=3, x=2)
        bias = 2
        pick = scaled if a[0] > 0 else compiled_helper
        return total + shifted(*a.shape), (lambda x: function(x))(0.0), pick(2)

    check(kernel, (DATA, renamed_exp), (-DATA, np.cos), (DATA, lambda x: x + gain))


def test_recursion_that_constants_end():
    def power(x, n):
        return 1 if n == 0 else x * power(x, n - 1)

    check(lambda x: power(x, 5), (3,))


def test_tuples_and_tables():
    def kernel(m, k, point):
        total = 0
        for dy, dx in OFFSETS:
            if dx < 0:
                continue
            if dy < 0:
                break
            total += m[dy, dx]
        for axis in range(m.ndim):
            total += m.shape[axis]
        pair = OFFSETS[k]
        facts = k in PRIMES, pair == (1, 0), pair + (5,) * 2, OFFSETS[::-2], [p * k for p in pair]
        return total, PRIMES[k] + point.y, m[pair], facts, point

    check(kernel, *((np.arange(6).reshape(2, 3), k, Point(1, 2.5)) for k in (0, 1, 2, -1, 4)))


def test_generators():
    def kernel(a):
        n = len(a)
        pairs = sum(a[i] * a[j] for i in range(n) for j in range(i) if a[j] > 0)
        stops_early = any(a[i] < 0 for i in range(n + 5)) if n > 1 and a[1] < 0 else None
        return (
            int(pairs),
            stops_early,
            all(x > 0 for x in a),
            max(abs(x) for x in a),
            min(a),
            sum(a),
        )

    check(kernel, *VECTORS)


def test_types_are_tested_while_compiling():
    def kernel(x, mode):
        if isinstance(x, np.ndarray) and x.ndim == 2:
            return x[0, 1], x.dtype == np.float32, x.dtype.type(2), np.finfo(x.dtype).eps
        if isinstance(x, (int, np.integer)):
            return np.iinfo(np.int16).max if mode == "top" else x
        return math.pi, np.inf, float("-inf")

    check(kernel, (np.eye(2, dtype=np.float32), ""), (3, "top"), (np.int8(3), "other"), (2.5, ""))


class OutOfStock(Exception):
    pass


@pytest.mark.parametrize("target", ["cpu", "interpreter"])
def test_raise_and_assert(target):
    @lf.kernel(target=target)
    def kernel(a, n):
        assert n != 1
        assert n != 2, f"{{n}} is {n}, {a[n]} and {a.shape}"
        if n == 3:
            raise OutOfStock("none left")
        if n == 4:
            raise KeyError
        return 10 // n

    assert kernel(DATA, 50) == 0
    for n, kind, message in [
        (1, AssertionError, ""),
        (2, AssertionError, "{n} is 2, 4 and (8,)"),
        (3, OutOfStock, "none left"),
        (4, KeyError, ""),
    ]:
        with pytest.raises(kind) as caught:
            kernel(DATA, n)
        assert str(caught.value) == message
        assert "test_language.py, line " in caught.value.__notes__[0]
    with pytest.raises(ZeroDivisionError):
        kernel(DATA, 0)


@pytest.mark.parametrize("target", ["cpu", "interpreter"])
def test_an_index_error_names_the_line_index_and_extent(target):
    function = define("""
        def helper(m, j):
            return m[0,
                     j]
        def kernel(m, j):
            return helper(m, j)
    """)
    expected = r"index -4 is out of bounds for axis 1 with size 3 \(<cell \d+>, line 2\)"
    with pytest.raises(IndexError, match=expected):
        lf.kernel(function, target=target)(np.zeros((2, 3)), -4)


def test_long_chains_of_jumps():
    cases = "".join(f"        if x == {k}: continue\n        total += {k}\n" for k in range(450))
    early = "".join(f"    if n == {k}: return {k} * total\n" for k in range(450))
    function = define(f"def kernel(a, n):\n    total = 0\n    for x in a:\n{cases}{early}")
    check(function, (np.array([0, 17, 449, 500]), 448), (DATA, 500), targets=["interpreter"])


def test_source_as_people_save_it():
    source = "def kernel(größe, µ=2):\r\n\tΔ = größe \\\r\n\t\t* µ  # ü\r\n\treturn Δ + ﬁ; pass"
    check(define(source, fi=1_0.0e-1), (0x_F,))
