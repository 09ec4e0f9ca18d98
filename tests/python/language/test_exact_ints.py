"""Python's ints are exact, or raise OverflowError."""

import itertools
import math
import random

import lanefold as lf
import numpy as np
import pytest
from oracle import TARGETS, assert_same, check, define, outcome

MASK = 2**64 - 1
EDGES = [0, 1, -1, 3, -7, 10, 2**31, 2**32 + 1, 2**53 + 1, -(2**53) - 3, 10**18, 2**62]
EDGES += [2**63 - 1, -(2**63), 2**63, 2**64 - 59, MASK]


def fits(value):
    return not isinstance(value, int) or -(2**63) <= value <= MASK


def operands(count, repeat):
    chooser = random.Random(count)
    drawn = [chooser.randrange(-(2**63), 2**64) >> chooser.choice([0, 0, 9, 31]) for _ in range(40)]
    return [tuple(chooser.choices(EDGES + drawn, k=count)) for _ in range(repeat)]


def assert_exact(expression, calls):
    """It is exact if the result fits 64 bits, and raises if it does not."""
    function = define(f"def kernel(a, b, c=1): return {expression}", MASK=MASK)
    for target in TARGETS:
        kernel = lf.kernel(function, target=target)
        for call in calls:
            want, got = outcome(function, call), outcome(kernel, call)
            try:
                assert_same(got, want if fits(want) else OverflowError())
            except Exception as error:
                error.add_note(f"on {target}, with {call}")
                raise


@pytest.mark.parametrize(
    "expression",
    [
        *(f"a {symbol} b" for symbol in ("+", "-", "*", "/", "//", "%", "&", "|", "^", "<", "==")),
        *("-a", "~a", "abs(a)", "a >> (b % 70)", "a << (b % 62)", "max(a + b, a - b)"),
        *("float(a + b)", "a + b < float(a) + float(b)", "(a + b) // 2", "bool(a - b)"),
        *("math.gcd(a, b)", "math.isqrt(abs(a))", "int(float(a) * 0.99)", "round(a, -(b % 19))"),
        *("(a - b).bit_length()", "(a + b).bit_count()", "a * b >> 64", "a * b & MASK"),
    ],
)
def test_operators(expression):
    assert_exact(expression, list(itertools.product(EDGES, EDGES)) + operands(2, 100))


@pytest.mark.parametrize(
    "expression",
    [
        "a * b % c",
        "a * b // c",
        "(a * b + c) % (abs(a) | 1)",
        "a * b / c",
        "a * b > c",
        "pow(a, b % 99, c)",
    ],
)
def test_products_have_128_bits(expression):
    assert_exact(expression, operands(3, 400))


@pytest.mark.parametrize(
    "expression",
    ["float(a * b)", "(a * b - c * c) % 1000", "a * b // (c * 2**30)", "a * b % (c * c)"],
)
def test_signed_products_may_go_anywhere(expression):
    assert_exact(expression, [tuple(x >> 2 for x in call) for call in operands(3, 400)])


def test_powers():
    exponents = [0, 1, 2, 5, 18, 19, 20, 40, 63, 64, 200]
    assert_exact("a ** b", list(itertools.product([0, 1, -1, 2, -2, 3, 10, 2**32], exponents)))
    assert_exact("2 ** a + 4 ** b", list(itertools.product([-3, 0, 62, 63, 64], [-1, 0, 31])))
    assert_exact("10 ** -a", [(digits, 0) for digits in range(23)])
    assert_exact("a ** b", [(0, -1), (-2, -3), (-1, -(2**53))])
    assert_exact("a ** b & 0xFFFF", [(31, 1000), (-3, 77)])


def test_a_power_that_may_be_a_float_still_counts_and_indexes():
    def kernel(a, k):
        return a[2**k], len(range(3**k)), np.zeros(2**k)

    check(kernel, (np.arange(9), 3), (np.arange(9), -1))


@pytest.mark.parametrize("base", [np.int32(2), np.array([10, 1]), np.zeros(0, int), np.uint8(3)])
@pytest.mark.parametrize("exponent", [-1, 2, np.int8(-1), np.array([1, -1]), np.array([1, 2])])
def test_numpys_integers_have_no_negative_powers(base, exponent):
    check(lambda a, b: a**b, (base, exponent))


def test_counting_functions():
    small = list(itertools.product([0, 1, 20, 21, 33, 62, 67, 68], [0, 2, 20, 33]))
    for name in (
        "math.comb(a, b)",
        "math.perm(a, b)",
        "math.factorial(a)",
        "math.lcm(a, b * 10**17)",
    ):
        assert_exact(name, small)
    assert_exact("math.factorial(a) / math.factorial(a - 2)", [(25, 0), (33, 0)])


@pytest.mark.parametrize(
    "end",
    [
        "h & MASK",
        "h % 2**64",
        "h % 2**32",
        "h & (m - 1)",
        "h % m",
        "h >> 16 & 0xFFFF",
        "h // 65536 % 32768",
    ],
)
def test_a_hash_may_be_masked_only_at_the_end(end):
    kernel = define(
        f"""
        def kernel(data, m):
            h = 5381
            for byte in data:
                h = (h * 1099511628211 + (h << 5) ^ byte) - 7
            return {end}
        """,
        MASK=MASK,
    )
    check(kernel, (b"", 1024), (b"ab", 2**40), (bytes(range(200)), 1024))


@pytest.mark.parametrize("use", ["h % 1000", "h > 0", "bool(h - h)", "float(h)", "h >> 3", "h"])
def test_upper_bits_that_are_lost_raise(use):
    kernel = define(f"def kernel(n):\n h = 1\n for _ in range(n):\n  h *= 3\n return {use}")
    check(kernel, (40,))
    for target in TARGETS:
        with pytest.raises(OverflowError, match=r"np\.int64.*line 5"):
            lf.kernel(kernel, target=target)(200)


def collatz_peaks(first, out):
    for i in range(len(out)):
        n = peak = first + i
        while n != 1:
            n = n // 2 if n % 2 == 0 else 3 * n + 1
            peak = max(peak, n)
        out[i] = peak % 1_000_003


def fibonacci(n):
    a, b = 0, 1
    for _ in range(n):
        a, b = b, a + b
    return a


def count_up(start, stop, step):
    count = 0
    while start < stop:
        start += step
        count += 1
    return count, start


def test_a_variable_may_leave_the_signed_range_and_come_back():
    check(collatz_peaks, (1, np.zeros(99, int)), (2**62 - 50, np.zeros(99, int)))
    check(fibonacci, (0,), (92,), (93,))
    check(count_up, (0, 10, 3), (2**63 - 9, 2**63 - 1, 5), (2**63 - 9, 2**63 + 20, 5))


def sums(a):
    total = products = 0
    for i in range(a.shape[0]):
        for j in range(a.shape[1]):
            total += int(a[i, j])
            if a[i, j] > 0:
                products -= int(a[i, j]) * (j % 7)
    return total % (2**61 - 1), products // 2**40


def test_sums_of_large_terms_are_exact_in_vectors_and_threads():
    a = np.random.default_rng(0).integers(-(2**63), 2**63, (300, 401))
    check(sums, (a,), (np.abs(a),), (a[:0],), (a[:, :3].copy(),))
    report = lf.kernel(sums, threads=2).explain(a)
    assert "vectorized" in report.replace("not vectorized", "")
    assert "threaded" in report.replace("not threaded", "")


def test_index_arithmetic_needs_nothing_in_the_loop():
    def kernel(a, n, m):
        count = 0
        for i in range(n):
            for j in range(m):
                if a[i * m + j] > 0:
                    count += i + j
        return count

    check(kernel, (np.ones(12), 3, 4), (np.ones(12), 3, 2**62), (np.ones(12), -(2**63), 4))
    assert "index checks: 0 proved, 1 hoisted" in lf.kernel(kernel).explain(np.ones(12), 3, 4)


def test_sizes_and_ranges_do_not_wrap():
    for source in ("np.zeros(a * b)", "len(range(a * b))", "np.ones(3)[a * b]", "[0] * (a * b)"):
        kernel = lf.kernel(define(f"def kernel(a, b): return {source}"))
        with pytest.raises(OverflowError):
            kernel(2**32, 2**32)
    check(lambda r: sum(1 for _ in range(-r, r)), (np.uint64(4),), (np.uint32(4),))
    check(lambda a, n: sum(i % 10 for i, _ in enumerate(a, n)), (np.ones(9), 2**63 - 3))
    check(lambda n: math.prod(i for i in range(1, n)) % 1009, (30,))


def test_wide_ints_meet_numpy():
    check(lambda a, n: a * (n * n), (np.ones(2), 2**40), (np.ones(2, int), 2**40))
    check(lambda a, n: a < n * n, (np.arange(3), 2**40), (np.arange(3, dtype=np.uint64), 1))
    check(lambda n: np.uint64(n + n), (2**62,), (2**63,), (-1,))


@pytest.mark.parametrize("modulus", [2**62 + 135, 2**63 + 29, 2**64 - 59])
def test_a_modulus_may_need_all_64_bits(modulus):
    def modular_power(base, exponent, m):
        result = 1
        while exponent:
            if exponent & 1:
                result = result * base % m
            base, exponent = base * base % m, exponent >> 1
        for _ in range(9):
            result = (result * 0xD1342543DE82EF95 + 1) % (2**64 - 59)
        return result

    check(modular_power, (3, 10**18 + 9, modulus), (-3, 12345, modulus))


@pytest.mark.parametrize(
    "use", ["np.where(x > 1, a * b, x)", "np.where(x > 1, a * b, 0.5)", "a * b + 1 == 2.0**64 + 0j"]
)
def test_a_wide_int_is_not_cut_short(use):
    kernel = define(f"def kernel(a, b, x): return {use}")
    check(kernel, (2**32, 2**32, np.arange(4)), (2**32, 2**30, np.arange(4)))


def test_a_stored_recurrence_compares_sums_beyond_64_bits():
    def runs(steps, out):
        run = best = 0
        for i in range(len(steps)):
            run = max(-(2**62), min(2**62, run + int(steps[i])))
            best = max(best, run)
            out[i] = run
        return best

    steps = np.array([5, -9, 2**62, 2**63 - 1, -3, -(2**63), -(2**63), 4])
    check(runs, (steps, np.zeros(8, int)), (steps[:3], np.zeros(3, int)))
