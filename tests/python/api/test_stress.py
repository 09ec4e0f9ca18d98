"""Signals, and memory: too little of it, very much of it, and none of it lost."""

import contextlib
import ctypes
import gc
import linecache
import mmap
import resource
import signal
import sys
import time

import arrays
import lanefold as lf
import numpy as np
import pytest
from oracle import define, run_script


@contextlib.contextmanager
def alarm(handler, after=0.01):
    before = signal.signal(signal.SIGALRM, handler)
    signal.setitimer(signal.ITIMER_REAL, after)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)


def one_long_loop(steps, out):
    x = 0.5
    for _ in range(steps[0]):
        x = 3.9 * x * (1 - x)
    out[0] = x


def rows_on_threads(steps, out):
    for i in range(len(out)):
        x = 0.5
        for _ in range(steps[i]):
            x = 3.9 * x * (1 - x)
        out[i] = x


def mostly_allocating(steps, out):
    for step in range(steps[0]):
        out[0] += np.zeros(10**6 + step % 2 * 10**7)[step % 7]


@pytest.mark.parametrize(
    ("function", "endless"),
    [
        (one_long_loop, 0),
        (rows_on_threads, slice(None)),
        (rows_on_threads, -1),  # the main thread is likely to be waiting for another
        (mostly_allocating, 0),
    ],
)
def test_ctrl_c_stops_a_kernel_within_a_second(function, endless):
    kernel, steps, out = lf.kernel(function, threads=3), np.full(100_000, 5), np.zeros(100_000)
    kernel(steps, out)
    expected = out.copy()
    steps[endless] = 10**15
    start = time.monotonic()
    with alarm(signal.default_int_handler), pytest.raises(KeyboardInterrupt):
        kernel(steps, out)
    assert time.monotonic() - start < 1
    if function is rows_on_threads:
        assert "@threaded" in kernel.source("schedule", steps, out)
    kernel(np.full(100_000, 5), out)
    assert (out == expected).all()


def test_a_handler_that_does_not_raise_lets_the_kernel_go_on():
    @lf.kernel(threads=1)
    def count_until_told(flags, places):
        count, total = 0, 0.0
        while not flags[places[0]]:
            flags[places[1]] = 0
            count, total = count + 1, total + 0.5
        return count, total

    flags, places = np.zeros(2, np.int64), np.arange(2)
    fill = lf.kernel(lambda a: a.fill(1))
    fill(flags.copy())
    assert count_until_told(flags + 1, places) == (0, 0)  # so that the alarm finds it running
    with alarm(lambda *_: fill(flags), after=0.1):
        count, total = count_until_told(flags, places)
    assert count > 1000 and total == count / 2


def test_running_out_of_memory_raises_memory_error(tmp_path):
    script = """
        import resource, lanefold as lf, numpy as np

        @lf.kernel(threads=2)
        def grow(sizes, out):
            for i in range(len(sizes)):
                out[i] = np.cumsum(np.ones(sizes[i]))[-1]

        sizes, out = np.full(5000, 1000), np.zeros(5000)
        grow(sizes, out)
        used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (used + 2**29, resource.RLIM_INFINITY))
        for size in (2**27, 2**45, 10**7):
            sizes[4000] = size
            try:
                grow(sizes, out)
                print(out.max())
            except MemoryError as error:
                print("MemoryError", "line 7" in str(error))
    """
    assert run_script(script, tmp_path) == "MemoryError True\nMemoryError True\n10000000.0\n"


def bytes_in_use():
    class Totals(ctypes.Structure):
        _fields_ = [(f"field{k}", ctypes.c_size_t) for k in range(10)]

    mallinfo = ctypes.CDLL(None).mallinfo2
    mallinfo.restype = Totals
    gc.collect()
    totals = mallinfo()
    return totals.field4 + totals.field7  # in blocks of their own, and in arenas


def test_a_million_calls_leak_nothing():
    @lf.kernel
    def kernel(a, i):
        return a[i] * a, a[1:], 2.5

    def call(count):
        for k in range(count):
            with contextlib.suppress(IndexError):
                kernel(a, 0 if k % 100 else 9)

    a = np.ones(3)
    call(1000)
    before, objects = bytes_in_use(), sys.getallocatedblocks()
    call(1_000_000)
    assert bytes_in_use() - before < 50_000
    assert sys.getallocatedblocks() - objects < 1000


def mappings():
    with open("/proc/self/maps") as lines:
        ranges = [line.split()[0].split("-") for line in lines if " r-xp " in line]
    return sum(int(end, 16) - int(start, 16) for start, end in ranges)


def test_a_thousand_dropped_kernels_leak_nothing():
    def make_and_drop(count):
        for k in range(count):
            function = define(f"def kernel(x): return x + {k}")
            assert lf.kernel(function, cache=False)(1) == 1 + k
            del linecache.cache[function.__code__.co_filename]

    make_and_drop(100)
    before, objects, code = bytes_in_use(), sys.getallocatedblocks(), mappings()
    make_and_drop(1000)
    assert bytes_in_use() - before < 100_000
    assert sys.getallocatedblocks() - objects < 500
    assert mappings() - code < 100_000


@pytest.fixture
def small_pages():
    """A huge page counts as one fault and 2 MB, and who gets one depends on the heap's past."""

    def forbid_huge_pages(forbidden):
        set_thp_disable = 41
        arguments = map(ctypes.c_ulong, (forbidden, 0, 0, 0))
        assert ctypes.CDLL(None).prctl(set_thp_disable, *arguments) == 0

    forbid_huge_pages(True)
    yield
    forbid_huge_pages(False)


@pytest.mark.usefixtures("small_pages")
def test_a_time_step_loop_takes_memory_only_in_its_first_steps():
    @lf.kernel(threads=1)
    def wave(u, steps):
        old = u.copy()
        for _ in range(steps):
            new = np.zeros_like(u)
            new[1:-1] = 2 * u[1:-1] - old[1:-1] + 0.1 * (u[2:] - 2 * u[1:-1] + u[:-2])
            old, u = u, new
        return u.sum()

    def page_faults(steps):
        before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
        wave(start, steps)
        return resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before

    start = np.ones(5_000_000)  # beyond what malloc keeps for itself
    page_faults(1)
    assert page_faults(16) < 2 * page_faults(4)
    assert wave(start[:50], 9) == pytest.approx(wave.py_func(start[:50], 9))


@pytest.mark.usefixtures("small_pages")
@pytest.mark.parametrize(
    ("function", "shapes"),
    [
        (arrays.pairwise_distances, [(7010, 11), (703, 11)]),
        (arrays.huber_loss, [(10_000_030,), (10_000_030,), ()]),
    ],
)
def test_fused_code_needs_under_a_megabyte_of_its_own(function, shapes):
    def peak():
        with open("/proc/self/status") as lines:
            return next(int(line.split()[1]) * 1024 for line in lines if "VmHWM" in line)

    kernel, given = lf.kernel(function), [np.ones(shape, np.float32) for shape in shapes]
    kernel(*given)
    ctypes.CDLL(None).malloc_trim(0)
    with open("/proc/self/clear_refs", "w") as control:
        control.write("5")  # resets the peak
    before = peak()
    result = kernel(*given)
    assert peak() - before - result.nbytes < 1_000_000


def test_arrays_of_more_than_2_to_the_31_elements():
    @lf.kernel
    def kernel(a, rows, places):
        a[places] = 3
        last = 0
        for i in range(len(a)):
            if a[i]:
                last = i
        a[-1000:] += 1
        return last, a.argmax(), a.sum(), rows[:, -1000].sum(), np.count_nonzero(rows, 1)[-1]

    # Pages that are only read take no memory.
    n = 2**31 + 2**20
    a = np.frombuffer(mmap.mmap(-1, n, mmap.MAP_PRIVATE), np.uint8)
    places = np.array([5, 2**31 + 7, n - 1000])
    assert kernel(a, a.reshape(-1, 2**20), places) == (n - 1000, n - 1000, 1009, 4, 1001)
