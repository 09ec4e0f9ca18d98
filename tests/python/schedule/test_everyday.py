"""Ordinary code: branches, small problems, segments and short calls."""

import collections
import itertools
import re
import sys

import branchy
import everyday
import fresh_everyday
import fresh_forum
import fresh_rows
import lanefold as lf
import numpy as np
import pytest
import race
from oracle import check, define

CASES = everyday.SUITES["everyday"] + fresh_everyday.SUITES["fresh"] + fresh_rows.SUITES["fresh"]
CASES += fresh_forum.SUITES["fresh"]
rng = np.random.default_rng(0)


def check_on_cpu(function, *calls, **options):
    check(function, *calls, targets=["cpu"], **options)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.kernel.__name__)
def test_race_kernel(case, monkeypatch):
    monkeypatch.setenv("LANEFOLD_EAGER_SCHEDULE", "1")
    race.check(case, lf.kernel)


@pytest.mark.parametrize("seed", range(30))
def test_random_branches(seed, monkeypatch):
    """An eager schedule changes between branches and gates every few iterations."""
    monkeypatch.setenv("LANEFOLD_EAGER_SCHEDULE", str(seed % 2))
    x, y, codes, *rest = branchy.arguments()
    arguments = x[:2500], y[::40].copy(), codes, *rest
    check_on_cpu(define(branchy.Writer(seed).source()), arguments, rtol=1e-12)


def compact_until(x, limit, out):
    n = 0
    for i in range(len(x)):
        if x[i] > limit:
            break
        if x[i] > 0.5:
            out[n] = x[i]
            n += 1
    return n, i


@pytest.mark.parametrize("last", [0, 100, 200, 2047, 2048, 16640, 16700, 39_999])
def test_a_loop_that_takes_turns_leaves_and_raises_in_either_form(last):
    x = rng.random(40_000)
    x[last] = 2
    room = np.count_nonzero(x[:last] > 0.5)
    calls = [(x, 1.0, np.zeros(room)), (x, 3.0, np.zeros(room)), (x[: last + 1], 3.0, x * 0)]
    check_on_cpu(compact_until, *calls)
    assert "whichever is seen to be faster" in lf.kernel(compact_until).explain(*calls[0])


def test_a_step_skips_a_dear_arm_that_no_lane_takes():
    def soften(x):
        return np.where(x > 0.99, np.sqrt(x) / (1 + x), x)

    x = rng.random(1001)
    check_on_cpu(soften, (x,), (x * 0,), (x + 1,))
    assert "reduce<or>" in lf.kernel(soften).source("vectorize", x)


def running_sums(x, starts, ends, out):
    for row in range(len(starts)):
        total = 0.0
        for k in range(starts[row], ends[row]):
            total = total * 0.5 + x[k] + out[k]
            out[k] = total


def test_segments_are_threaded_only_if_they_rise():
    x, bounds = rng.random(60_000), np.arange(0, 60_001, 20)
    starts, ends = bounds[:-1], bounds[1:]
    wrapping = np.r_[starts[1000:] - 60_000, starts[:2000]]
    calls = [
        (x, first, last, x * 0)
        for first, last in [
            (starts, ends),
            (starts // 2, starts // 2 + 20),
            (starts[::-1].copy(), ends[::-1].copy()),
            (wrapping, wrapping + 20),
            (starts, ends + 1),
            (starts + 20, ends + 20),
            (starts[:0], ends[:0]),
        ]
    ]
    check_on_cpu(running_sums, *calls)
    assert "in rising order" in lf.kernel(running_sums).explain(*calls[0])


def test_a_test_that_never_changes_leaves_lanes_to_both_arms():
    report = lf.kernel(everyday.branch_picks_the_output).explain(1, np.ones(9), np.ones(9))
    assert "vectorized: " in report and "not vectorized" not in report


def blurred_norms(points, radius):
    out = np.zeros(len(points))
    for i in range(radius, len(points) - radius):
        for j in range(i - radius, i + radius + 1):
            for axis in range(points.shape[1]):
                out[i] += points[j, axis] ** 2
    return out


def test_short_axes_and_small_counts_are_compiled_in_for_large_calls():
    points = rng.integers(0, 9, (5500, 9)).astype(float)
    three = points[:, :3].copy()
    calls = [(three, 1), (three, 2), (points[:, :3], 1), (points[:, :4].copy(), 1), (three[:9], 1)]
    check_on_cpu(blurred_norms, *calls, (points[:2000], 0), (three, 1))
    kernel = lf.kernel(blurred_norms)
    assert "a length of 3 on axis 1 of points" in kernel.explain(three, 1)
    assert "radius = 1" in kernel.explain(three, 1)
    assert "compiled for" not in kernel.explain(three[:9], 1) + kernel.explain(points, 8)


def test_temporaries_on_either_side_of_the_room_on_the_stack():
    def spreads(x, lengths):
        total = 0.0
        for n in lengths:
            scratch = np.zeros(n)
            scratch[::2] = x[:n:2]
            total += scratch[::-1] @ np.arange(n)
        return total

    check_on_cpu(spreads, (np.arange(300.0), np.array([0, 127, 128, 129, 300, 5, 128, 1])))


def test_a_recycled_array_is_not_one_that_is_still_in_use():
    def leapfrog(old, new, steps):
        first = new + 1
        for _ in range(steps):
            old, new = new, np.roll(new, 1) - old + np.zeros(len(old))
        return first, old, new

    check_on_cpu(leapfrog, *[(np.arange(3.0), np.ones(3), steps) for steps in (1, 2, 9)])


def test_interpolation_of_points_in_any_order():
    def resample(x, knots, values):
        return np.interp(x, knots, values)

    knots = np.sort(rng.integers(0, 20, 30)).astype(float)
    x = np.r_[np.linspace(-1, 21, 2500), rng.integers(-1, 21, 99), np.nan, 3, np.inf]
    check_on_cpu(resample, (x, knots, rng.random(30)), (x[::-1], knots[:1], knots[:1]))


def half(x):
    return x / 2


def test_a_repeated_call_sees_new_arguments_and_new_helpers(monkeypatch):
    def mix(a, factor, pair, flag, nothing):
        return half(a[0]) * factor + pair[0] + pair[1][0], flag

    kernel, a = lf.kernel(mix), np.ones(3)

    def agrees(*arguments):
        want = mix(a, *arguments, None)
        return all(repr(kernel(a, *arguments, None)) == repr(want) for _ in range(2))

    for factor in (np.float32(1.5), np.float32(-2), np.int8(-3), np.uint8(253), np.True_, 2.0):
        assert agrees(factor, (1, (2.0,)), True) and agrees(factor, (3, (4.0,)), False)
    assert agrees(2.0, (1, (2.0, 7)), 1) and agrees(2.0, (1.5, (2,)), 0.5)
    monkeypatch.setattr(half, "__code__", (lambda x: x / 4).__code__)
    assert agrees(2.0, (1.5, (2,)), 0.5)
    monkeypatch.setattr(sys.modules[__name__], "half", lambda x: x / 8)
    assert agrees(2.0, (1.5, (2,)), 0.5)


def test_a_repeated_call_returns_new_arrays_and_views():
    def pick(a, copies):
        return a[1:] * 2 if copies else a[1:]

    kernel, a = lf.kernel(pick), np.arange(4.0)
    results = [kernel(a, copies) for copies in (True, True, False, False)]
    assert [result.tolist() for result in results] == [[2, 4, 6]] * 2 + [[1, 2, 3]] * 2
    assert [result.base is a for result in results] == [False, False, True, True]
    assert not np.shares_memory(results[0], results[1])


@pytest.mark.parametrize("case", CASES[15:30], ids=lambda case: case.kernel.__name__)
def test_explain_says_something_of_every_loop(case):
    lines = lf.kernel(case.kernel).explain(*case.inputs(*case.tiny)).splitlines()
    for line, below in itertools.pairwise(lines):
        assert not re.search(r"\| +(for|while) ", line) or "^" in below, line


def nearest_rows(points, centres):
    labels = np.zeros(len(points), np.int64)
    for i in range(len(points)):
        least = np.inf
        for k in range(len(centres)):
            distance = np.sum((points[i] - centres[k]) ** 2)
            if distance < least:
                least, labels[i] = distance, k
    return labels


def middle_peaks(rows, _):
    out = np.zeros(len(rows))
    for i in range(len(rows)):
        peaks = []
        for j in range(1, rows.shape[1] - 1):
            if rows[i, j - 1] < rows[i, j] > rows[i, j + 1]:
                peaks.append(j)
        out[i] = peaks[len(peaks) // 2] if peaks else -1
    return out


def relax_each(rows, rates):
    out = np.zeros_like(rows)
    for i in range(len(rows)):
        state = rows[i].copy()
        for _ in range(3):
            state = state - 0.1 * rates[0] * state.sum()
        out[i] = state
    return out


def relax_in_a_chain(rows, rates):
    """In some iterations `state` is the row that the one before wrote."""
    out = rows.copy()
    for i in range(1, len(rows)):
        state = out[i - 1] if rows[i, 0] < 0.9 else rows[i] * rates[0]
        out[i] = state + state.sum() / 20
    return out


def relax_in_a_shared_row(rows, rates):
    shared = np.zeros(rows.shape[1])
    for i in range(len(rows)):
        state = shared if rows[i, 0] < 0.9 else rows[i] * rates[0]
        state[0] = state[0] * 0.5 + rows[i, 1]
        rows[i, 2] = state[0]


@pytest.mark.parametrize(
    "function", [nearest_rows, middle_peaks, relax_each, relax_in_a_chain, relax_in_a_shared_row]
)
def test_a_loop_over_rows_is_threaded_where_its_arrays_are_its_own(function, monkeypatch):
    monkeypatch.setenv("LANEFOLD_EAGER_SCHEDULE", "1")
    rows, others = rng.random((300, 9)), rng.random((5, 9))
    check_on_cpu(function, (rows, others), (rows, others[:, :1].copy()), rtol=1e-12)
    report = lf.kernel(function).explain(rows, others)
    remarks = re.search(r"for i in.*\n((?: +\| +\^.*\n)+)", report)[1]
    assert ("^ threaded" in remarks) == ("_in_a_" not in function.__name__)


def bins_of(values, count, low, high):
    return np.histogram(values, count, (low, high))[0]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("limits", [(0.0, 1.0), (-0.3, 7.1), (1e3, 1000.7), (0.0, 1e-30)])
def test_a_histogram_near_its_edges(dtype, limits):
    edges = np.linspace(*limits, 38).astype(dtype)
    beside = [np.nextafter(edges, dtype(way)) for way in (-np.inf, np.inf)]
    values = np.concatenate([edges, *beside, rng.uniform(*limits, 500).astype(dtype)])
    check_on_cpu(bins_of, (values, 37, *limits))


def neighbours_above(image):
    down, right = np.array([-1, -1, -1, 0, 1, 1, 1, 0]), np.array([-1, 0, 1, 1, 1, 0, -1, -1])
    codes = np.zeros(image.shape, np.uint8)
    for i in range(len(image) - 1):
        for j in range(image.shape[1] - 1):
            for k in range(8):
                if image[i + down[k], j + right[k]] >= image[i, j]:
                    codes[i, j] += 2**k
    return codes


def test_a_loop_over_a_table_of_offsets_is_unrolled():
    image = rng.integers(0, 256, (9, 70), np.uint8)
    check_on_cpu(neighbours_above, (image,))
    assert "unrolled: it always runs 8 times" in lf.kernel(neighbours_above).explain(image)


def backwards_through_memory(a, out):
    for k in range(a.shape[2]):
        for j in range(a.shape[1]):
            for i in range(a.shape[0]):
                out[i, j, k] = a[i, j, k] + i


def test_loops_are_ordered_by_every_axis():
    arguments = rng.random((3, 9, 11)), np.zeros((3, 9, 11))
    check_on_cpu(backwards_through_memory, arguments)
    report = lf.kernel(backwards_through_memory).explain(*arguments)
    assert re.search(r"for j in.*\n.*moved inside", report)


def test_rows_that_a_list_picks_are_fetched_ahead():
    def distances(first, second, x):
        out = np.zeros(len(first))
        for k in range(len(first)):
            i, j = first[k], second[k]
            for c in range(x.shape[1]):
                out[k] += abs(x[i, c] - x[j, c])
        return out

    x = np.arange(90.0).reshape(10, 9)
    picks = np.array([3, -1, 0, 9, 4, 4, -10, 2, 7])
    wild = np.r_[picks, 2**62]
    check(distances, (picks, picks[::-1].copy(), x), (picks[:1], picks[:1], x), (wild, wild, x))
    assert "llvm.prefetch" in lf.kernel(distances).source("llvm", picks, picks, x)


@pytest.mark.parametrize("row", ["np.roll(a[i], 2)", "np.bincount(a[i], minlength=12)"])
def test_the_guard_asks_nothing_that_usual_rows_fail(row):
    kernel = define(
        "def kernel(a, out):\n    for i in range(len(a)):\n"
        f"        out[i] = np.sum({row} * np.arange(12))\n"
    )
    arguments = np.arange(60).reshape(5, 12) % 7, np.zeros(5, int)
    check(kernel, arguments)
    assert "vectorized: " in lf.kernel(kernel).explain(*arguments)


def test_a_sum_in_memory_is_kept_up_to_an_exit():
    def until(x, limit, out):
        for r in range(len(x)):
            for v in x[r]:
                if v < 0:
                    break
                out[r] += v
                if out[r] > limit:
                    break

    x = np.array([[1.0, 2, 3], [-1, 5, 5], [4, -1, 2], [9, 9, 9]])
    check(until, (x, 8.0, np.ones(4)), (x, 8.0, np.ones(3)), (x[:, :0], 8.0, np.ones(1)))


def test_short_calls_with_records_times_named_tuples_and_complex_numbers():
    def mixed(bodies, times, pair, z):
        total = 0.0
        for i in range(len(bodies)):
            total += bodies[i, 0]["m"] * pair.a + bodies[i, 1]["v"] * z.imag + pair.b
        return total + z.real + (times[1] > times[0])

    pair_class = collections.namedtuple("Pair", "a b")
    swapped = collections.namedtuple("Pair", "b a")
    body = np.dtype([("m", "f8"), ("v", "f8")])
    times = np.array([3, 5], "M8[s]")
    kernel = lf.kernel(mixed)
    for count in 9, 9, 1, 0, 12:
        bodies = np.arange(4.0 * count).view(body).reshape(count, 2)
        for pair in pair_class(2.0, 3.0), pair_class(4.0, 1.0), swapped(2.0, 3.0):
            arguments = bodies, times, pair, complex(count, 2)
            assert kernel(*arguments) == mixed(*arguments)
    body.names = "v", "m"
    assert kernel(*arguments) == mixed(*arguments)
