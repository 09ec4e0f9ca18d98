"""Each transformation of the scheduler fires where it should, and keeps CPython's answer."""

import copy
import itertools
import math

import cases
import cliffs
import field_cases
import fields
import lanefold as lf
import loops
import numpy as np
import pytest
from oracle import assert_same, check, guarded

RACE = cases.LOOPS + field_cases.FIELDS
each_race_kernel = pytest.mark.parametrize("case", RACE, ids=lambda case: case.kernel.__name__)


@pytest.fixture
def eager(monkeypatch):
    """Take transformations whatever they cost, at tile sizes that CPython can keep up with."""
    monkeypatch.setenv("LANEFOLD_EAGER_SCHEDULE", "1")


def numbers(*shape, dtype=np.float64, high=9):
    """Small whole numbers, whose sums are the same in any order."""
    return np.random.default_rng([high, *shape]).integers(1, high, shape).astype(dtype)


def agrees(function, *calls, says=(), rtol=0.0):
    report = lf.kernel(function).explain(*calls[0])
    for words in says:
        assert words in report
    check(function, *calls, rtol=rtol, targets=["cpu"])


@each_race_kernel
def test_race_kernels_under_every_transformation(case, eager):
    check(case.kernel, case.inputs(*case.tiny), rtol=1e-9, targets=["cpu"])


@each_race_kernel
def test_race_kernels_have_the_same_bits_on_any_number_of_threads(case):
    def run(threads):
        arguments = copy.deepcopy(inputs)
        return lf.kernel(case.kernel, threads=threads)(*arguments), arguments[-1]

    inputs = case.inputs(*case.full)
    alone = run(1)
    assert_same(run(2), alone)
    assert_same(run(7), alone)
    if case.expert:
        got = alone[1] if alone[0] is None else alone[0]
        want = case.expert(np, *inputs)
        np.testing.assert_allclose(got, want, rtol=1e-3, atol=1e-3 * np.abs(want).mean())


@pytest.mark.parametrize("order", ["ijk", "ikj", "jik", "jki", "kij", "kji"])
def test_every_loop_order_of_a_product_gets_a_packed_register_tile(order):
    shapes = [(13, 35, 5), (3, 2, 9), (14, 17, 0), (0, 3, 3)]
    calls = [(numbers(m, k), numbers(k, n), numbers(m, n)) for m, n, k in shapes]
    agrees(getattr(cliffs, order), *calls, says=["iterations at a time", "b packed"])


def test_the_innermost_loop_of_a_product_stores_nothing():
    text = lf.kernel(cliffs.ikj).source("schedule", *[numbers(2, 2)] * 3)
    innermost = [part.split("}")[0] for part in text.split("{") if "}" in part]
    products = [body for body in innermost if "fma(" in body]
    assert products and not any("store" in body for body in products)


def scaled_product(a, b, out):
    for i in range(a.shape[0]):
        for j in range(b.shape[1]):
            out[i, j] *= 2
        for k in range(a.shape[1]):
            for j in range(b.shape[1]):
                out[i, j] += a[i, k] * b[k, j]


def test_an_imperfect_nest_is_split():
    arguments = numbers(14, 5), numbers(5, 19), numbers(14, 19)
    agrees(scaled_product, arguments, says=["split, so that", "b packed"])


def upper_gram(a, out):
    for i in range(a.shape[0]):
        for j in range(i, a.shape[0]):
            total = 0.0
            for k in range(a.shape[1]):
                total += a[i, k] * a[j, k]
            out[i, j] = total


def band_gram(a, out):
    for i in range(a.shape[0] - 9):
        for j in range(i, i + 9):
            for k in range(a.shape[1]):
                out[i, j] += a[i, k] * a[j, k]


@pytest.mark.parametrize("function", [loops.gram_lower, upper_gram, band_gram])
def test_triangles_and_bands(function):
    agrees(function, *[(numbers(n, 3), numbers(n, n)) for n in (37, 12, 5, 1)], says=["vectorized"])


def wide_stencil(steps, a, b):
    for t in range(steps):
        for i in range(2, a.shape[0] - 2):
            for j in range(a.shape[1]):
                b[i, j] = (a[i - 2, j] + a[i + 1, j] + t) % 101
        for i in range(1, a.shape[0]):
            for j in range(1, a.shape[1]):
                a[i, j] = b[i - 1, j - 1] - b[i, j]


@pytest.mark.parametrize("function", [loops.jacobi, wide_stencil, fields.wave])
def test_time_tiles(function, eager):
    sizes = [(7, 150, 5), (2, 33, 9), (1, 9, 3), (0, 40, 3), (3, 2, 3)]
    calls = [(t, numbers(m, n, high=99), numbers(m, n)) for t, m, n in sizes]
    agrees(function, *calls, says=["sweeps are fused"])


def test_column_sums_stream_rows(eager):
    calls = [(numbers(m, n), numbers(m), numbers(n)) for m, n in [(27, 50), (5, 1), (3, 9), (0, 4)]]
    agrees(loops.column_sums, *calls, says=["a few rows at a time"])


def tally(labels, weights, totals):
    for i in range(len(labels)):
        if weights[i] > 2:
            totals[labels[i] - 4] -= weights[i]


def test_scattered_sums_go_through_private_copies(eager):
    labels, weights = numbers(200, dtype=np.int32), numbers(200, high=7)
    calls = [(labels, weights, np.full(n, -0.0)) for n in (9, 300, 3)]
    agrees(tally, *calls, says=["private copies of totals"])


def tally_flat_rows(labels, x, totals):
    width = x.shape[1]
    for i in range(len(labels)):
        for j in range(width):
            totals[(int(labels[i]) & 3) * width + j] += x[i, j]


def test_scattered_sums_stay_within_a_flat_array_that_ends_in_part_of_a_row(eager):
    labels, x = numbers(200, dtype=np.uint8), numbers(200, 10)
    got, want = guarded(41, np.float64), np.zeros(41)
    lf.kernel(tally_flat_rows)(labels, x, got)
    tally_flat_rows(labels, x, want)
    assert_same(got, want)


def running_rank(labels, counts, out):
    for i in range(len(labels)):
        counts[labels[i]] += 1
        out[i] = counts[labels[i]]


def test_a_scattered_sum_that_is_read_stays_in_order(eager):
    arguments = numbers(200, dtype=np.int32), np.zeros(9, np.int64), np.zeros(200, np.int64)
    assert "private copies" not in lf.kernel(running_rank).explain(*arguments)
    agrees(running_rank, arguments)


def smooth_roots(x, out):
    level = 0.0
    for i in range(len(x)):
        level = 0.5 * level + math.sqrt(x[i]) / 3
        out[i] = level
    return level


def test_independent_work_runs_ahead_of_a_recurrence():
    calls = [(numbers(n), numbers(n)) for n in (300, 128, 1, 0)]
    agrees(smooth_roots, *calls, says=["split in two", "needs level from the one before"])


def test_a_loop_is_cut_around_its_pivot():
    calls = [
        (numbers(n, n, dtype=np.int32, high=99) - 3, np.zeros((n, n), np.int32)) for n in (9, 21, 1)
    ]
    with np.errstate(over="ignore"):
        agrees(fields.shortest_paths, *calls, says=["cut around the one iteration"])


def byte_dot(a, b):
    total = 2**40
    for i in range(len(a)):
        total += int(a[i]) * int(b[i])
    return total


@pytest.mark.parametrize("left", [np.int8, np.uint8])
@pytest.mark.parametrize("right", [np.int8, np.uint8])
def test_narrow_sums_do_not_overflow(left, right):
    kernel = lf.kernel(byte_dot)
    for a in np.iinfo(left).min, np.iinfo(left).max:
        for b in np.iinfo(right).min, np.iinfo(right).max:
            x, y = np.full(300_007, a, left), np.full(300_007, b, right)
            assert kernel(x, y) == 2**40 + 300_007 * a * b
    assert "i32x" in kernel.source("vectorize", x, y)


def swap_channels(image, out):
    for i in range(image.shape[0]):
        out[i, 0], out[i, 1], out[i, 2] = image[i, 2], image[i, 1] + 1, image[i, 0]


@pytest.mark.parametrize("dtype", [np.uint8, np.float32, np.int64])
def test_interleaved_records_are_shuffled(dtype):
    calls = [
        (numbers(n, c, dtype=dtype, high=99), numbers(n, c, dtype=dtype))
        for n, c in [(70, 3), (37, 4)]
    ]
    agrees(swap_channels, *calls)
    assert "shuffle" in lf.kernel(swap_channels).source("interleave", *calls[0])


@pytest.mark.parametrize("stride", [2, 3, 4])
@pytest.mark.parametrize("dtype", ["?", "u1", "i2", "f4", "f8"])
def test_skipping_accesses_touch_only_their_own_elements(dtype, stride, eager):
    def kernel(x, flags, always, sometimes):
        for i in range(len(flags)):
            always[stride * i] = x[stride * i]
            if flags[i]:
                sometimes[stride * i] = x[stride * i]

    compiled = lf.kernel(kernel)
    for n, at_end in itertools.product([*range(1, 70), 200], [True, False]):
        span, flags = stride * (n - 1) + 1, numbers(n) > 4
        got = [guarded(span, dtype, at_end) for _ in range(3)]
        for k, array in enumerate(got):
            array[:] = numbers(span, high=4 + k) - 1
        want = [array.copy() for array in got]
        compiled(got[0], flags, *got[1:])
        kernel(want[0], flags, *want[1:])
        assert_same(tuple(got), tuple(want))
    assert "vectorized:" in compiled.explain(got[0], flags, *got[1:])


@pytest.mark.parametrize("dtype", [np.uint8, np.int16, np.float32, np.float64])
def test_transposes(dtype):
    shapes = [(37, 70), (64, 16), (3, 33)]
    agrees(
        loops.transpose,
        *[(numbers(m, n, dtype=dtype, high=99), np.zeros((n, m), dtype)) for m, n in shapes],
    )


def extremes(x):
    low, high, where = x[0], x[0], 0
    for i in range(len(x)):
        high = max(high, x[i])
        if x[i] <= low:
            low, where = x[i], i
    return low, high, where


def test_extremes_keep_the_order_of_ties_zeros_and_nans():
    random = np.random.default_rng(1)
    calls = [(random.choice([0.0, -0.0, np.nan], n).astype(np.float32),) for n in range(1, 71)]
    agrees(extremes, *calls, says=["(max)", "(argmin)"])


def look_up(keys, table, divisors, out):
    for i in range(len(keys)):
        out[i] = int(table[keys[i]]) // int(divisors[i])


def test_reordered_loops_raise_the_first_error(eager):
    for bad_key, bad_divisor in (5, 4), (4, 5), (60, 3), (3, 60):
        keys, divisors = numbers(70, dtype=np.int32), numbers(70, dtype=np.int16)
        keys[bad_key], keys[bad_key + 1], divisors[bad_divisor] = 50, 60, 0
        agrees(
            look_up, (keys, numbers(9, dtype=np.int32), divisors, numbers(70)), says=["vectorized:"]
        )


def halve_rows(x, out):
    for i in range(x.shape[0]):
        for j in range(x.shape[1]):
            out[i, j] = x[i, j] * 0.5


def test_an_in_place_loop_runs_each_iteration_once(eager):
    kernel = lf.kernel(halve_rows)
    for rows in range(1, 20):
        x = np.ones((rows, 19))
        kernel(x, x)
        assert (x == 0.5).all()


def test_reproducible_sums_keep_their_order():
    x = np.random.default_rng(0).random(3000, np.float32)
    check(loops.dot, (x, x[::-1].copy()), math="reproducible")
    assert "keeps the order" in lf.kernel(loops.dot, math="reproducible").explain(x, x)


def overwrite_ahead(x, y):
    for i in range(len(y)):
        x[i + 1, 0] = y[i]
        x[i, 0] = -y[i]
        x[i + 1, 1] = y[i] * 3


def test_interleaved_stores_keep_their_order():
    agrees(overwrite_ahead, (np.zeros((101, 2)), np.arange(1.0, 101)), says=["vectorized:"])


def to_integers(x):
    return (x * x + 1 / x).astype(np.int64)


def test_wide_conversions_agree_in_every_lane():
    agrees(to_integers, (np.array([np.nan, 1, 2, 3, 2.0**20, 5, -7, 2] * 5),), says=["vectorized:"])


def keep_positive(x, out):
    for i in range(len(x)):
        if x[i] > 4:
            out[i] = x[i]


def positives(x):
    out = np.zeros_like(x)
    keep_positive(x, out)
    return out


def test_a_conditional_store_needs_a_mask_only_in_an_argument():
    def is_masked(function, *arguments):
        agrees(function, arguments)
        text = lf.kernel(function).source("vectorize", *arguments)
        main_loop = next(
            loop
            for loop in text.split(" for ")
            if "ramp<" in loop and "lt(4" in loop.split(" if ")[0].split("}")[0]
        )
        body = main_loop.split("}")[0]
        return any("store" in line and " when " in line for line in body.splitlines())

    assert is_masked(keep_positive, numbers(37), numbers(37, high=99))
    assert not is_masked(positives, numbers(37))


def running_total(x, out):
    for i in range(1, len(x)):
        out[i] = out[i - 1] * 0.5 + x[i]


def test_a_stored_value_reaches_the_next_iteration_in_a_register():
    calls = [(numbers(n), numbers(n, high=5)) for n in (20, 2, 1, 0)]
    agrees(running_total, *calls, says=["from the one before"])


def index_of_largest(x, best):
    for i in range(len(x)):
        if x[i] > x[best % 2**20]:
            best = i
    return best


def plain_index_of_largest(x):
    best = 0
    for i in range(1, len(x)):
        if x[i] > x[best]:
            best = i
    return best


def test_an_argmax_that_keeps_only_the_index():
    agrees(
        plain_index_of_largest, *[(numbers(n, high=30),) for n in (70, 9, 1, 0)], says=["(argmax)"]
    )
    agrees(index_of_largest, *[(numbers(70, high=30), start) for start in (0, 69, 70)])


def largest_last(x, best):
    for i in range(len(x)):
        best = max(x[i], best)
    return best


def test_max_with_the_accumulator_last_keeps_its_nans_and_zeros():
    random = np.random.default_rng(2)
    pools = [[1.0, 2.0, -3.0], [0.0, -0.0, -1.0], [np.nan, 1.0, 2.0, 0.5, 0.25]]
    starts = np.array([0.0, -0.0, np.nan])
    calls = [
        (random.choice(pool, n), best) for pool in pools for n in (40, 7, 0) for best in starts
    ]
    agrees(largest_last, *calls, says=["best (max)"])


def compact(x, out):
    count = 0
    for i in range(len(x)):
        if x[i] > 4:
            out[count] = x[i]
            count += 1
    return count


def test_a_small_branch_on_data_becomes_a_gate():
    agrees(compact, *[(numbers(40), numbers(room)) for room in (40, 3, 0)])
    assert "when" in lf.kernel(compact).source("gate-branches", numbers(1), numbers(1))


def white_balance(image, gains, out):
    for y in range(image.shape[0]):
        for x in range(image.shape[1]):
            for c in range(image.shape[2]):
                out[y, x, c] = image[y, x, c] * gains[c]


def test_three_channels_get_a_version_of_their_own():
    shapes = [(3, 3), (4, 4), (3, 4), (1, 1), (3, 2)]
    calls = [(numbers(3, 21, c), numbers(c), numbers(3, 21, room)) for c, room in shapes]
    agrees(white_balance, *calls)
    assert "shuffle" in lf.kernel(white_balance).source("interleave", *calls[0])


def search_for_ever(limit):
    for i in range(limit):
        if i * i % 1009 == 1000:
            raise ValueError("found")


def test_an_error_does_not_wait_for_a_huge_chunk():
    with pytest.raises(ValueError, match="found"):
        lf.kernel(search_for_ever, threads=2)(10**12)


def count_labels(begin, end, labels, counts):
    level = 0.0
    for i in range(begin, end):
        counts[labels[i & 15]] += 1
    for i in range(begin, end):
        level = level * 0.5 + math.sqrt(labels[i & 15]) / 3
    return level


def test_ranges_that_end_at_the_largest_integer(eager):
    top = 2**63 - 1
    calls = [(top - n, top, numbers(16, dtype=np.int64), np.zeros(9, np.int64)) for n in (203, 17)]
    agrees(count_labels, *calls, says=["private copies"])


def column_statistics(x, out):
    for j in range(x.shape[1]):
        total, least = out[0, j], x[0, j]
        for i in range(x.shape[0]):
            total += x[i, j]
            least = min(least, x[i, j])
        out[0, j], out[1, j] = total, least


@pytest.mark.parametrize("dtype", [np.float32, np.int16])
def test_tall_and_narrow_sums_go_in_bands(dtype, eager):
    shapes = [(3, 1), (17, 9), (300, 5), (40, 10), (1, 4)]
    calls = [(numbers(*shape, dtype=dtype), numbers(2, shape[1], dtype=dtype)) for shape in shapes]
    agrees(
        column_statistics,
        *calls,
        says=["bands of rows" if dtype is np.int16 else "a few rows at a time"],
    )
    agrees(lambda x: x.sum(axis=0), *[call[:1] for call in calls], says=["bands of rows"])


def filter_columns(x, taps, out):
    for y in range(out.shape[0]):
        for j in range(out.shape[1]):
            for k in range(len(taps)):
                out[y, j] += x[y + k, j] * taps[k]


def test_a_parallel_loop_around_column_sums_keeps_its_threads():
    report = lf.kernel(filter_columns).explain(numbers(9, 9), numbers(3), numbers(7, 9))
    assert report.index("threaded") < report.index("for j in")


def lower_product(a, b, out):
    for i in range(a.shape[0]):
        for j in range(b.shape[1]):
            for k in range(i + 1):
                out[i, j] += a[i, k] * b[k, j]


def upper_product(a, b, out):
    for i in range(a.shape[0]):
        for j in range(b.shape[1]):
            for k in range(j + 2, a.shape[1]):
                out[i, j] += a[i, k] * b[k, j]


def lagged_products(a, b, out):
    for lag in range(out.shape[1]):
        for k in range(a.shape[1] - 2 * lag):
            out[0, lag] += a[0, k] * b[0, k + lag]


@pytest.mark.parametrize("function", [lower_product, upper_product, lagged_products])
@pytest.mark.parametrize("is_eager", ["0", "1"])
def test_sums_whose_range_slides_run_together(function, is_eager, monkeypatch):
    monkeypatch.setenv("LANEFOLD_EAGER_SCHEDULE", is_eager)
    calls = [(numbers(n, n), numbers(n, n, high=5), numbers(n, n)) for n in (37, 1, 2, 6, 13)]
    agrees(function, *calls)
    assert "until the last lane" not in lf.kernel(function).explain(*calls[0])


def test_an_empty_time_loop_whose_length_wraps_ends(eager):
    def kernel(a, b, first, last):
        for _ in range(first, last):
            for i in range(1, len(a) - 1):
                for j in range(a.shape[1]):
                    a[i, j] = b[i - 1, j] - b[i + 1, j]
            for i in range(1, len(a) - 1):
                for j in range(a.shape[1]):
                    b[i, j] = a[i - 1, j] - a[i + 1, j]

    grids = numbers(50, 50), numbers(50, 50, high=5)
    check(kernel, (*grids, 5, -(2**63)), (*grids, 0, 3), targets=["cpu"])
