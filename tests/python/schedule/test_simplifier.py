"""What the guard and the simplifier do for a kernel, seen from Python."""

import re

import lanefold as lf
import numpy as np
import pytest
from oracle import check, define


def ramp(*shape, dtype=np.float32):
    return (np.arange(np.prod(shape)) * 7 % 23).astype(dtype).reshape(shape)


def fast_lines(function, stage, *arguments):
    """The IR after a pass, without rare blocks and plain loops."""
    lines, hidden = [], None
    for line in lf.kernel(function).source(stage, *arguments).splitlines():
        depth = len(line) - len(line.lstrip())
        if hidden is None or depth <= hidden:
            hidden = depth if "@rare" in line or "@plain" in line else None
            lines.append(line)
    return lines


def innermost(function, stage, *arguments):
    """The statements and values of the most deeply nested fast loops."""
    lines = [line for line in fast_lines(function, stage, *arguments) if "array<" not in line]
    depths = [len(line) - len(line.lstrip()) for line in lines]
    inside = [line for line, depth in zip(lines, depths, strict=True) if depth == max(depths)]
    return "\n".join(line for line in inside if "bitcast" not in line)


def flat_rows(x, out, rows, columns):
    for i in range(1, rows):
        for j in range(columns):
            out[i * columns + j] = x[(i - 1) * columns + j] * 2


def flat_loop(x, out):
    rows, columns = x.shape
    for k in range(rows * columns):
        out[k // columns, k % columns] = x[k // columns, k % columns] + 1


def ragged_flat_loop(x, bias, out):
    for k in range(len(x)):
        out[k] = x[k] + bias[k % len(bias)]


def clamped(x, weights, out):
    n, r = len(x), len(weights) // 2
    for i in range(n):
        total = np.float32(0)
        for k in range(-r, r + 1):
            total += x[min(max(i + k, 0), n - 1)] * weights[k + r]
        out[i] = total


def periodic(x, out):
    for i in range(len(x)):
        out[i] = x[i - 1] + x[(i + 1) % len(x)]


def padded(x, out):
    for i in range(len(x)):
        total = 0
        for d in range(-1, 2):
            if 0 <= i + d < len(x):
                total += int(x[i + d])
        out[i] = total // 3


def window(x, out, r):
    for i in range(len(x)):
        least = x[i]
        for u in range(max(i - r, 0), min(i + r + 1, len(x))):
            least = min(least, x[u])
        out[i] = least


def quotients(x, d, out):
    for i in range(len(x)):
        out[0, i] = x[i] // d
        out[1, i] = x[i] % d
        out[2, i] = x[i] // 7


def gather(x, where, out):
    for i in range(len(where)):
        out[i] = x[where[i]]


def reverse_pairs(x, out):
    for i in range(0, len(x), 2):
        out[i // 2] = x[-i - 1] + x[i + 1]


def next_if_flagged(x, out):
    for i in range(len(x)):
        if x[i] > 0:
            out[i + 1] = x[i]


def test_flat_subscripts_become_two():
    arguments = ramp(35), ramp(35), 5, 7
    check(flat_rows, arguments, (ramp(35), ramp(35), 5, 8), (ramp(9), ramp(9), 3, -1))
    assert re.search(r"store %\w+\[%[\w.]+, %[\w.]+\]", innermost(flat_rows, "narrow", *arguments))


def test_flat_loops_keep_no_division():
    check(flat_loop, (ramp(5, 19), ramp(5, 19)), (ramp(3, 0), ramp(3, 0)), (ramp(3, 4), ramp(2, 4)))
    check(ragged_flat_loop, *((ramp(n), ramp(9), ramp(n)) for n in (0, 5, 9, 40)))
    for body in (
        innermost(flat_loop, "narrow", ramp(5, 19), ramp(5, 19)),
        innermost(ragged_flat_loop, "narrow", ramp(40), ramp(9), ramp(40)),
    ):
        assert "store" in body
        assert not re.search(r"(floordiv|mod)\(%[ik]\b", body)


@pytest.mark.parametrize("k", ["k", "3"])
@pytest.mark.parametrize("end", ["n * m * k", "len(out)"])
@pytest.mark.parametrize(
    "digits",
    [
        "a, b, c = i // (m * k), (i // k) % m, i % k",
        "a, b, c = i // k // m, (i % (m * k)) // k, i % k",
        "r, c = divmod(i, k); a, b = divmod(r, m)",
        "a, r = divmod(i, m * k); b, c = divmod(r, k)",
    ],
)
def test_an_index_of_three_digits_becomes_the_nest(digits, end, k):
    def kernel_of(element):
        body = f"for i in range({end}):\n        {digits}; out[i] = {element}"
        return define(f"def kernel(x, out, n, m, width):\n    k = {k}\n    {body}")

    x = ramp(4, 5, 3)
    sizes = (60, 4, 5, 3), (47, 3, 5, 3), (61, 4, 5, 3), (0, 0, 5, 3), (9, 2, 0, 3), (9, 2, -2, -1)
    for function in (kernel_of("x[a, b, c] + 1"), kernel_of("a + 2 * b - c")):
        check(function, *((x, ramp(length), *rest) for length, *rest in sizes), targets=["cpu"])
        fast = str(fast_lines(function, "narrow", x, ramp(60), 4, 5, 3))
        assert not re.search(r"(floordiv|mod)\((add\(|mul\(|%\w+, )*%i\b", fast)


def test_an_index_of_four_digits():
    def kernel(x):
        n, m, k, w = x.shape
        total = 0.0
        for i in range(x.size):
            total += x[i // (m * k * w), i // (k * w) % m, i // w % k, i % w] * (i % w)
        return total

    check(kernel, (ramp(2, 3, 4, 9, dtype=float),), (ramp(3, 1, 2, 1, dtype=float),))
    body = innermost(kernel, "narrow", ramp(2, 3, 4, 9, dtype=float))
    assert re.search(r"load %\w+\[(%i[.\d]*(, )?){4}\]", body)


def stream(f, cx, cy, out):
    n, m = f.shape[1], f.shape[2]
    for d in range(len(cx)):
        for i in range(n):
            for j in range(m):
                out[d, i, j] = f[d, (i - cx[d]) % n, (j - cy[d]) % m]


@pytest.mark.parametrize("dtype", [np.int64, np.int32, np.int8, np.uint32])
def test_a_loaded_shift_of_any_size_cuts_a_row_in_two(dtype):
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    shifts = np.array([0, 1, -1, 18, 19, -19, 45, -100, low, low + 5, high, high - 5]).astype(dtype)
    calls = [(ramp(12, 3, m), shifts[::-1].copy(), shifts, ramp(12, 3, m)) for m in (19, 1, 0)]
    check(stream, *calls)
    report = lf.kernel(stream).explain(*calls[0])
    assert "split where its subscripts wrap" in report and "0 kept" in report
    if low < 0:
        assert "not vectorized" not in report
        assert not re.search(r"mod\(.*%j", "\n".join(fast_lines(stream, "narrow", *calls[0])))


@pytest.mark.parametrize(
    ("statement", "pieces"),
    [
        ("out[i] = x[(i + s) % n]", 2),
        ("out[(s - i) % n] = x[i]", 2),
        ("out[i] = x[(i + n // 2) % n]", 2),
        ("out[i] = x[(i + s) % n] - x[(i - s) % n] + x[(i + 100) % n]", 4),
        ("out[i] = x[(i + s) % n] + x[(i + 1) % n]", 2),
        ("total += x[(i + t[1]) % n] * i", 2),
    ],
)
def test_shifted_subscripts_are_contiguous(statement, pieces):
    function = define(f"""
        def kernel(x, out, s, t):
            n, total = len(x), np.float32(0)
            for i in range(n):
                {statement}
            return total
    """)
    shifts = 0, 1, -1, 20, 41, -41, 1000, -(2**62)
    calls = [(ramp(n), ramp(n), s, np.array([0, s])) for n in (41, 1, 0) for s in shifts]
    check(function, *calls, (ramp(9), ramp(8), 3, np.array([3])))
    fast = "\n".join(fast_lines(function, "narrow", *calls[0]))
    assert sum("for %i" in line and "@plain" not in line for line in fast.splitlines()) == pieces
    assert not re.search(r"mod\(.*%i\b", fast)


def test_a_loop_may_outlast_the_period_or_write_what_it_reads():
    def kernel(x, out, s, first):
        for i in range(first, len(out)):
            out[i] += x[(i + s) % len(x)]
        for i in range(len(x)):
            x[i] += x[(i - s) % len(x)]

    lengths = (9, 40), (40, 9), (9, 9), (0, 3)
    check(kernel, *((ramp(n), ramp(m), s, k) for n, m in lengths for s, k in ((-4, 0), (75, 5))))


@pytest.mark.parametrize(
    ("function", "make"),
    [
        (clamped, lambda n: (ramp(n), ramp(5), ramp(n))),
        (periodic, lambda n: (ramp(n), ramp(n))),
        (padded, lambda n: (ramp(n, dtype=np.uint8), ramp(n, dtype=np.uint8))),
        (window, lambda n: (ramp(n), ramp(n), 2)),
    ],
)
def test_interiors_have_no_tests(function, make):
    check(function, *(make(n) for n in (0, 1, 2, 4, 5, 6, 41)))
    body = innermost(function, "narrow", *make(41))
    assert "load" in body
    assert not re.search(r"when|select|check|mod\(|\[(min|max)\(", body)


def test_pixel_sums_run_in_16_bits():
    body = innermost(padded, "narrow", ramp(9, dtype=np.uint8), ramp(9, dtype=np.uint8))
    assert "3:i16" in body
    assert "cast<i64>" not in body


@pytest.mark.parametrize("dtype", [np.int8, np.uint16, np.int32, np.int64, np.uint64])
def test_division_by_an_invariant_is_a_multiplication(dtype):
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    x = np.array([low, low + 1, high - 1, high, 0, 1, 6, 7, 8, low // 3, high // 3] * 3, dtype)
    divisors = [0, 1, 2, 3, 7, high, low, high // 2 + 1, *([-1, -2, -7] if low else [])]
    out = np.zeros((3, len(x)), dtype)
    check(quotients, *((x, dtype(d), out) for d in divisors))
    body = innermost(quotients, "reduce-division", x, dtype(3), out)
    assert "mulhigh" in body
    assert not re.search(r"(floordiv|mod)\(%", body)


def test_explain_counts_checks_and_shows_the_kept_one():
    arguments = ramp(9), np.array([3, -1, -9, 8]), ramp(4)
    check(gather, arguments, (ramp(9), np.array([9]), ramp(1)), (ramp(9), np.array([-10]), ramp(1)))
    report = lf.kernel(gather).explain(*arguments)
    assert "index checks: 1 proved, 1 hoisted, 1 kept" in report
    assert re.search(r"x\[where\[i\]\]\n.*index check kept", report)


def test_a_step_lets_the_index_stop_short():
    check(reverse_pairs, (ramp(8), ramp(4)), (ramp(7), ramp(4)))
    assert "0 kept" in lf.kernel(reverse_pairs).explain(ramp(8), ramp(4))


def test_an_access_that_may_be_skipped_keeps_its_check():
    x = np.array([1, 2, 0], np.float32)
    check(next_if_flagged, (x, ramp(3)), (x[::-1].copy(), ramp(3)))
    assert "1 kept" in lf.kernel(next_if_flagged).explain(x, ramp(3))


def test_a_kept_check_wraps_and_converts_off_the_usual_path():
    def kernel(table, places):
        level = 0.0
        for place in places:
            level = level / 2 + table[int(place + level)] - table[int(place + level) + 1]
        return float(level)

    table = ramp(50, dtype=np.float64)
    usual = str(fast_lines(kernel, "lower-checks", table, table))
    assert "select" not in usual and "trunc" not in usual
    places = [-51, -50.5, -2, -1, -0.5, 48, 49, 2.0**63, -(2.0**63), np.nan, np.inf]
    calls = [(table, np.array([place, 20])) for place in places]
    check(kernel, *calls[:7], *calls[-2:], targets=["cpu"])
    with pytest.raises(OverflowError):
        lf.kernel(kernel)(*calls[7])
    with pytest.raises(IndexError):
        lf.kernel(kernel)(*calls[8])


def test_a_factor_is_not_read_for_a_sum_with_no_terms():
    def kernel(factors, terms, out):
        for i in range(len(factors)):
            for j in range(out.shape[1]):
                total = np.int32(3)
                for k in range(len(terms)):
                    total += factors[i] * terms[k]
                out[i, j] = total + j

    factors, out = ramp(5, dtype=np.int32), ramp(5, 40, dtype=np.int32)
    check(kernel, *((factors, ramp(n, dtype=np.int32), out) for n in (0, 1, 9)))
    text = lf.kernel(kernel).source("simplify", factors, factors, out)
    assert re.search(r"select\(.*add\(3:i32, mul\(.*, 3:i32\)", text)
