"""`prange` is a promise. `./dev numba` runs these on the real Numba too."""

import numpy as np
import pytest
from either_numba import assert_is, numba, only_lanefold

njit, prange = numba.njit, numba.prange
ORDER = np.random.default_rng(0).permutation(100_000)


@njit(parallel=True)
def inverse(order):
    out, total = np.empty_like(order), 0
    for i in prange(len(order)):
        out[order[i]] = i
        total += order[i]
    return out, total


@njit(parallel=True)
def counts_by_thread(labels):
    counts = np.zeros((numba.get_num_threads(), 7), np.int64)
    for i in prange(len(labels)):
        counts[numba.get_thread_id(), labels[i] % 7] += 1
    return counts


@njit(parallel=True)
def distinct_in_rows(rows):
    out = np.empty(len(rows), np.int64)
    for i in prange(len(rows)):
        seen = {}
        for x in np.sort(rows[i]):
            seen[x % 50] = x
        out[i] = len(seen)
    return out


@njit(parallel=True)
def own_elements(owners):
    out = np.zeros(len(owners))
    for i in prange(64):
        for j in range(len(owners)):
            if owners[j] == i:
                out[j] = i + 1
    return out


@njit(parallel=True)
def summed_rows(rows):
    total = np.zeros(rows.shape[1])
    for i in prange(len(rows)):
        total += rows[i]
    return total


@njit(parallel=True)
def replaced(arrays):
    for i in prange(len(arrays)):
        arrays[np.int64(i)] = np.full(500, i)


def test_results():
    assert_is(inverse(ORDER), (np.argsort(ORDER), int(ORDER.sum())))
    rows = ORDER.reshape(-1, 100)
    assert list(distinct_in_rows(rows)) == [len(set(row % 50)) for row in rows]
    assert_is(own_elements(ORDER % 64), ORDER % 64 + 1.0)
    assert_is(summed_rows(rows), rows.sum(0) * 1.0)
    arrays = numba.typed.List([np.zeros(1, int)] * 400)
    replaced(arrays)
    assert [array[-1] for array in arrays] == list(range(400))


def test_each_thread_has_an_id():
    counts = counts_by_thread(ORDER)
    assert_is(counts.sum(0), np.bincount(ORDER % 7))
    assert njit(lambda: numba.get_thread_id())() == 0


@only_lanefold
def test_the_promise_is_taken_only_where_it_holds():
    def is_taken(function, *args):
        return "as `prange` promises" in str(function.explain(*args))

    rows = ORDER.reshape(-1, 100)
    assert is_taken(inverse, ORDER)
    assert is_taken(distinct_in_rows, rows)
    assert is_taken(counts_by_thread, ORDER)
    assert np.ptp(counts_by_thread(ORDER).sum(1)) <= 1
    assert not is_taken(summed_rows, rows)
    assert not is_taken(replaced, numba.typed.List([np.zeros(1, int)]))
    assert not is_taken(njit(inverse.py_func), ORDER)


@only_lanefold
def test_indices_stay_checked():
    with pytest.raises(IndexError, match="100000"):
        inverse(ORDER + 1)
