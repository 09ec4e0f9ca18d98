"""Nests that become one loop, and neighbours that fuse."""

import itertools

import lanefold as lf
import numpy as np
from oracle import assert_same, check, guarded
from test_scheduler import agrees, numbers


def scale_and_total(x, y, out):
    total = np.float64(0)
    for i in range(x.shape[0]):
        for j in range(x.shape[1]):
            for k in range(x.shape[2]):
                out[i, j, k] = 2 * x[i, j, k] + y[i, j, k]
                total += x[i, j, k]
    return total


def test_dense_elementwise_nests_become_one_loop():
    shapes = [(4, 5, 3), (2, 0, 7), (1, 6, 2), (3, 1, 19)]
    calls = [(numbers(*shape), numbers(*shape, high=5), numbers(*shape)) for shape in shapes]
    calls.append((numbers(4, 5, 3), numbers(4, 5, 4), numbers(5, 6, 3)))
    agrees(scale_and_total, *calls, says=["one loop with those inside it"])
    agrees(lambda x, y: x * y + 1, calls[0][:2], says=["one loop with those inside it"])
    x = numbers(4, 5, 6)
    assert_same(lf.kernel(lambda x: x + 1)(x[:, ::2, :5]), x[:, ::2, :5] + 1)


def double_and_maybe_add(x, out, sums, is_wanted):
    for i in range(x.shape[0]):
        for j in range(x.shape[1]):
            out[i, j] = 2 * x[i, j]
            if is_wanted:
                sums[i, j] += x[i, j]


def test_one_loop_leaves_alone_a_smaller_array_that_a_condition_turns_off():
    x, out, one_row = numbers(5, 64), np.zeros((5, 64)), guarded(64, np.float64).reshape(1, 64)
    agrees(double_and_maybe_add, (x, out, x + 1, True), says=["one loop with those inside it"])
    lf.kernel(double_and_maybe_add)(x, out, one_row, False)
    assert_same(out, 2 * x)
    assert not one_row.any()


def three_passes(x, middle, out):
    total = np.float64(0)
    for i in range(len(x)):
        middle[i] = 2 * x[i]
    for i in range(len(x)):
        out[i] = middle[i] + x[i]
    for i in range(len(x)):
        total += out[i]
    for i in range(len(x)):
        out[i] -= total
    return total


def test_neighbouring_loops_fuse_unless_their_arrays_overlap():
    report = lf.kernel(three_passes).explain(numbers(9), numbers(9), numbers(9))
    assert report.count("fused with the loop") == 2
    check(three_passes, *[(numbers(n), numbers(n), numbers(m)) for n, m in [(37, 37), (9, 5)]])
    for x, middle, out in itertools.product([0, 1, 20], repeat=3):
        ours, theirs = numbers(40), numbers(40)
        got = lf.kernel(three_passes)(ours[x:][:19], ours[middle:][:19], ours[out:][:19])
        want = three_passes(theirs[x:][:19], theirs[middle:][:19], theirs[out:][:19])
        assert_same([got, ours], [want, theirs])


def shift_between(a, b, shift):
    for i in range(1, a.shape[0] - 1):
        for j in range(a.shape[1]):
            a[i, j] += 1
    for i in range(1, a.shape[0] - 1):
        for j in range(a.shape[1]):
            b[i, j] = a[i + shift, j]


def test_nests_that_need_each_others_later_work_stay_apart():
    check(shift_between, *[(numbers(9, 11), numbers(9, 11), shift) for shift in (-1, 0, 1)])
    unshifted = lf.kernel(lambda a, b: shift_between(a, b, 0))
    assert "fused with" in unshifted.explain(numbers(3, 3), numbers(3, 3))
