"""An error stops the threads in iterations that CPython would never have reached."""

import pytest
from child import run_parts

# Each gets an array whose items are small up to a negative one, and 0 from there on. An iteration
# that is given 0 does not end.
KERNELS = """
import signal, threading
signal.alarm(100)

def orbit(a, out):
    for i in range(len(a)):
        n, steps = a[i], 0
        if n < 0:
            raise ValueError(f"item {i}")
        while n != 1:
            n = 3 * n + 1 if n % 2 else n // 2
            steps += 1
        out[i] = steps

def counted(a, out):
    for i in range(len(a)):
        assert a[i] >= 0, f"item {i}"
        x = 0.5
        for _ in range(a[i] if a[i] else 2**62):
            x = 3.7 * x * (1 - x)
        out[i] = 100 * x

def summed(a, out):
    total = 0.0
    for i in range(len(a)):
        x = float(a[i] + out[a[i] * len(a) if a[i] < 0 else 0])
        while x < 1e6:
            x *= 1.5
        total += x
    return total

def checked_last(a, out):
    total = 0.0
    for i in range(len(a)):
        x = float(abs(a[i]))
        while x < 1e9:
            x = x * x * 1.1 + x
        assert a[i] >= 0
        total += x
    return total

def allocating(a, out):
    for i in range(len(a)):
        n = a[i]
        if n < 0:
            raise KeyError("negative")
        while n != 1:
            n = np.cumsum(np.full(n % 3 + 1, n))[0] // 2
        out[i] = n

def by_rows(a, out):
    rows, results = a.reshape(-1, 100), out.reshape(-1, 100)
    for i in range(len(rows)):
        for j in range(100):
            n = rows[i, j]
            if n < 0:
                raise ValueError(f"row {i}, column {j}")
            while n != 1:
                n //= 2
            results[i, j] = n

def error_of(function, a):
    try:
        function(a, np.zeros(len(a), np.int64))
    except Exception as error:
        return error

def check(function, threads, bad=(20_000,)):
    a = np.full(400_000, 27)
    a[bad[0] :] = 0
    a[list(bad)] = -5
    kernel, want = lf.kernel(function, threads=threads), error_of(function, a)
    assert "threaded" in str(kernel.explain(a, a.copy())), function
    for _ in range(3):
        got = error_of(kernel, a)
        assert type(got) is type(want) and str(want) in str(got), (got, want)
    good, ours, theirs = np.full(400_000, 27), *np.zeros((2, 400_000), np.int64)
    assert kernel(good, ours) == lf.kernel(function, threads=1)(good, theirs)
    assert np.array_equal(ours, theirs)
"""

ON_A_THREAD = """
from concurrent.futures import ThreadPoolExecutor

def on_a_thread(work):
    with ThreadPoolExecutor(1) as pool:
        pool.submit(work).result()
"""


@pytest.mark.parametrize("name", ["orbit", "counted", "summed", "allocating", "by_rows"])
def test_later_iterations_are_stopped_and_the_first_error_is_raised(name, tmp_path):
    calls = f"check({name}, 2)\ncheck({name}, 5, bad=(9_000, 80_000, 160_000, 240_000, 399_999))"
    run_parts(tmp_path, KERNELS, calls)


def test_no_lane_waits_for_a_later_one_before_its_check(tmp_path):
    run_parts(tmp_path, KERNELS, "check(checked_last, 2, bad=(20_001,))")


def test_the_calling_thread_is_stopped_too_whatever_it_blocks(tmp_path):
    # The worker is slow to reach its error, so the caller moves on to the endless iterations.
    script = """
    def work():
        before = signal.pthread_sigmask(signal.SIG_BLOCK, [])
        a = np.full(400_000, 2)
        a[200_000], a[200_001], a[200_002:] = 30_000_000, -1, 0
        assert "item 200001" in str(error_of(lf.kernel(counted, threads=2), a))
        assert signal.pthread_sigmask(signal.SIG_BLOCK, []) == before

    def blocking():
        signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
        work()

    work()
    on_a_thread(work)
    on_a_thread(blocking)
    """
    run_parts(tmp_path, KERNELS, ON_A_THREAD, script)


@pytest.mark.parametrize("first", ["", "check(orbit, 2)"])
def test_a_programs_own_handler_for_sigurg_stays_and_stops_nothing(first, tmp_path):
    script = """
    seen = []
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    signal.signal(signal.SIGURG, lambda *_: seen.append(1))
    check(orbit, 2)

    threading.Timer(0.3, signal.raise_signal, [signal.SIGINT]).start()
    try:
        lf.kernel(orbit, threads=2)(np.zeros(400_000, np.int64), np.zeros(400_000, np.int64))
    except KeyboardInterrupt:
        print("interrupted", seen)
    signal.raise_signal(signal.SIGURG)
    print(seen)
    """
    assert run_parts(tmp_path, KERNELS, first, script) == "interrupted []\n[1]\n"


@pytest.mark.parametrize("name", ["orbit", "summed"])
def test_gpu_threads_look_for_an_earlier_error(name, tmp_path):
    script = f"""
    a = np.full(400_000, 27)
    a[20_000], a[20_001:] = -5, 0
    want, got = error_of({name}, a), error_of(lf.kernel({name}, target="vulkan"), a)
    assert type(got) is type(want) and str(want) in str(got), (got, want)
    assert "ld.relaxed.gpu" in lf.kernel({name}).source("ptx", a, a.copy())
    """
    run_parts(tmp_path, KERNELS, script)


@pytest.mark.parametrize("delay", [0.05, 0.4])
def test_ctrl_c_stops_a_compilation(tmp_path, delay):
    source = "def long(x, y):\n" + "    y[1:] += np.sort(x[:-1]) * 2\n" * 300
    script = f"""
    import os, signal, subprocess, sys
    signal.signal(signal.SIGINT, signal.default_int_handler)
    kernel = lf.kernel(long, cache=False)
    subprocess.Popen(["sh", "-c", f"sleep {delay}; kill -INT {{os.getpid()}}"])
    try:
        kernel(np.ones(3), np.ones(3))
    except KeyboardInterrupt:
        print(kernel._versions, lf.kernel(lambda x: x.sum())(np.ones(3)))
    """
    assert run_parts(tmp_path, source, script) == "0 3.0\n"
