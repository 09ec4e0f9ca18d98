"""Many threads at once in each part of the extension. `./dev wheel` runs this with no GIL too.

LANEFOLD_SWEEP multiplies the number of rounds.
"""

import concurrent.futures
import gc
import os
import random
import signal
import sys
import sysconfig
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import lanefold as lf
import lanefold.numba as numba
import numpy as np
import pytest
from lanefold._parsing import parse
from oracle import define

THREADS = 8
ROUNDS = int(300 * float(os.environ.get("LANEFOLD_SWEEP", 1)))


@pytest.fixture(autouse=True)
def frequent_switches():
    usual = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(usual)


def together(work, meanwhile=None, rounds=ROUNDS):
    """Calls work(thread, round) from each thread, while another calls `meanwhile` over and over."""
    # No job may end before all have begun, or the pool would start too few threads.
    start, done = threading.Barrier(THREADS + 1), threading.Event()

    def run(thread):
        start.wait()
        for number in range(rounds):
            work(thread, number)

    def disturb():
        start.wait()
        while meanwhile and not done.is_set():
            meanwhile()

    with concurrent.futures.ThreadPoolExecutor(THREADS + 1) as pool:
        disturber = pool.submit(disturb)
        try:
            list(pool.map(run, range(THREADS)))
        finally:
            done.set()
        disturber.result()


@pytest.mark.skipif(not sysconfig.get_config_var("Py_GIL_DISABLED"), reason="this Python has a GIL")
def test_the_gil_stays_off():
    assert lf.kernel(lambda a: a.sum())(np.ones(3)) == 3
    assert not sys._is_gil_enabled()


def test_one_kernel_on_many_types_and_sizes():
    kernel = lf.kernel(lambda a, k: a[k] + a, cache=False)
    arrays = [np.arange(n).astype(kind) for kind in ("f4", "f8", "i4") for n in (4, 50_000)]

    def work(thread, number):
        a = arrays[(thread + number // 7) % len(arrays)]
        if number % 50 == 0:
            with pytest.raises(IndexError):
                kernel(a, len(a))
            assert "a[k] + a" in str(kernel.explain(a, 0))
        assert kernel(a, number % 4)[3] == number % 4 + 3

    together(work)


def test_names_are_bound_anew_during_calls():
    make = define(
        """
        table, scale = np.full(4, 1.0), 1.0
        def make():
            offset = 0.5
            def move():
                nonlocal offset
                globals().update(table=np.full(4, 1.0), scale=float("1"))
                offset = float("0.5")
            return move, lambda x: x * scale + offset, lambda x: table[2] * x + offset
        """,
        "make",
    )
    move, *functions = make()
    kernels = [lf.kernel(function) for function in functions]

    def work(thread, number):
        assert kernels[thread % 2](float(number)) == number + 0.5

    together(work, move)


class Tally:
    def __init__(self):
        self.counts, self.names = {0: 0}, ["start"]


def test_objects_come_and_go():
    @lf.kernel
    def note(tally, n):
        tally.counts[n % 5] = tally.counts.get(n % 5, 0) + 1
        tally.names.append(str(n))
        return {n: [n, n + 1]}

    tallies = [Tally() for _ in range(THREADS)]

    def work(thread, number):
        assert note(tallies[thread], number) == {number: [number, number + 1]}
        assert tallies[thread].names.pop() == str(number)

    together(work)
    assert all(sum(tally.counts.values()) == ROUNDS for tally in tallies)


def test_containers_are_read_while_another_thread_replaces_their_items():
    items, table = [1.5] * 40, dict.fromkeys(range(40), 1.5)
    kernel = lf.kernel(lambda items, table: sum(items) + sum(table.values()))

    def replace():
        for k in range(40):
            items[k], table[k] = float("1.5"), float("1.5")

    def work(thread, number):
        assert kernel(items, table) == 120

    together(work, replace)


def test_kept_containers_generators_and_ufuncs():
    total = numba.njit(lambda items: sum(items))
    shared = numba.typed.List([1.0] * 64)
    halved = lf.vectorize(lambda x: x / 2)
    if np.__version__.startswith("2.0."):  # it fails if two threads promote the same dtypes
        for dtype in ("f4", "f8", "i4"):
            halved(np.ones(1, dtype))

    @lf.kernel
    def rows(n):
        for k in range(n):
            yield np.full(2, k)

    def work(thread, number):
        assert total(shared) == total(numba.typed.List([2.0] * 32)) == 64
        assert [row[1] for row in rows(3)] == [0, 1, 2]
        assert halved(np.full(3, 4, ("f4", "f8", "i4")[thread % 3]))[2] == 2

    together(work, rounds=ROUNDS // 3)


def test_kernels_are_made_and_collected():
    def work(thread, number):
        kernel = lf.kernel(define(f"def kernel(x): return x + {thread}"), cache=False)
        kernel.cycle = kernel
        assert kernel(number) == number + thread
        gc.collect(0)

    together(work, rounds=ROUNDS // 100)


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_fork_amid_calls():
    kernel = lf.kernel(lambda items: sum(items))
    assert kernel([1, 2]) == 3

    def fork():
        if (child := os.fork()) == 0:
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            signal.alarm(20)
            try:
                os._exit(kernel([3, 4]))
            finally:
                os._exit(1)
        assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 7

    def work(thread, number):
        assert kernel([thread, number]) == thread + number

    together(work, fork, rounds=10 * ROUNDS)


def test_threads_parse_while_finalizers_let_each_other_run():
    class Cycle:
        def __init__(self):
            self.own = self

        def __del__(self):
            time.sleep(0.001)

    def work(depth):
        if depth > 0:
            return work(depth - 1)
        for _ in range(20):
            Cycle()
            tree = parse("x = [f(a) + 1 for a in b]\n" * 200)
        return len(tree.body)

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, [0, 3, 6, 9])) == [200] * 4


def test_plain_python_draws_from_a_kernels_generator():
    kernel = lf.kernel(lambda source: [source.getrandbits(64) for _ in range(5000)])
    source, drawn = random.Random(1), []
    together(
        lambda thread, number: drawn.extend(kernel(source)),
        lambda: drawn.append(source.getrandbits(64)),
        rounds=10,
    )
    alone = random.Random(1)
    assert sorted(drawn) == sorted(alone.getrandbits(64) for _ in drawn)
