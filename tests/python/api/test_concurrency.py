"""Kernels under Python threads, and across fork."""

import concurrent.futures
import os
import signal
import threading

import lanefold as lf
import numpy as np
import pytest


def row_sums(m, out):
    for i in range(m.shape[0]):
        total = 0
        for j in range(m.shape[1]):
            total += m[i, j] * (i + 1)
        out[i] = total


def run_and_check(kernel, dtype=np.int64):
    m, out = np.ones((600, 500), dtype), np.zeros(600, dtype)
    kernel(m, out)
    return bool((out == 500 * np.arange(1, 601)).all())


def test_threads_compile_and_call_at_once():
    kernel = lf.kernel(row_sums, threads=3)
    with concurrent.futures.ThreadPoolExecutor(6) as pool:
        dtypes = [np.int64, np.int32, np.float64] * 20
        assert all(pool.map(lambda dtype: run_and_check(kernel, dtype), dtypes))


def count_where_labelled(labels, mine, counts):
    for i in range(len(labels)):
        if labels[i] == mine:
            counts[i] += 1


def count_in_own_bins(labels, mine, counts):
    for i in range(200 * len(labels)):
        counts[2 * (i % 500) + mine] += labels[i % len(labels)] >= 0


@pytest.mark.parametrize("dtype", [np.uint8, np.float32, np.int64])
@pytest.mark.parametrize("function", [count_where_labelled, count_in_own_bins])
def test_threads_may_write_different_elements_of_one_array(function, dtype):
    kernel, labels = lf.kernel(function), np.arange(1000) % 2
    calls = 20_000 if function is count_where_labelled else 200

    def count(mine, counts):
        for _ in range(calls):
            kernel(labels, mine, counts)

    in_turn, at_once = np.zeros((2, 1000), dtype)
    for mine in (0, 1):
        count(mine, in_turn)
    with concurrent.futures.ThreadPoolExecutor(2) as pool:
        list(pool.map(count, (0, 1), (at_once, at_once)))
    assert (at_once == in_turn).all()


def test_the_gil_is_released():
    # Unless the kernel lets go of the GIL, the other thread cannot mark the array while it runs.
    @lf.kernel(threads=1)
    def spin(flags, places):
        flags[0] = 1
        for step in range(10**10):
            flags[places[step & 1]] = 0
            if flags[places[2]]:
                return True
        return False

    flags, places = np.zeros(4, np.int64), np.array([2, 3, 1])

    def answer():
        while not flags[0]:
            pass
        flags[1] = 1

    thread = threading.Thread(target=answer, daemon=True)
    thread.start()
    assert spin(flags, places)
    thread.join()


def test_a_forked_child_runs_and_compiles_while_other_threads_were_busy():
    kernel = lf.kernel(row_sums, threads=2)
    assert run_and_check(kernel)
    done = threading.Event()

    def keep_busy():
        while not done.is_set():
            run_and_check(kernel)

    thread = threading.Thread(target=keep_busy)
    thread.start()
    try:
        for _ in range(4):
            if (child := os.fork()) == 0:
                signal.alarm(60)
                try:
                    os._exit(0 if run_and_check(kernel) and run_and_check(kernel, np.int32) else 1)
                finally:
                    os._exit(2)
            assert os.waitpid(child, 0)[1] == 0
    finally:
        done.set()
        thread.join()
    assert run_and_check(kernel)
