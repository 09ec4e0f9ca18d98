"""No result depends on a thread's rounding mode or flush-to-zero switches."""

import platform

import numpy as np
import pytest
from child import run_parts
from emulation import PLATFORMS, Call, compile_kernel, execute, link, run

on_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="it sets MXCSR")

STATES = """
import contextlib, ctypes

libm = ctypes.CDLL("libm.so.6")

def modes():
    words = (ctypes.c_uint32 * 8)()
    libm.fegetenv(words)
    return words[0] & 0xFFFF, words[7] & 0xFFC0

@contextlib.contextmanager
def state(name):
    saved, words = (ctypes.c_uint32 * 8)(), (ctypes.c_uint32 * 8)()
    libm.fegetenv(saved)
    libm.fegetenv(words)
    words[7] |= {"flush": 0x8040, "read as zero": 0x40}.get(name, 0)
    libm.fesetenv(words)
    libm.fesetround({"down": 0x400, "up": 0x800, "toward zero": 0xC00}.get(name, 0))
    before = modes()
    try:
        yield
        assert modes() == before
    finally:
        libm.fesetenv(saved)

NAMES = "flush", "read as zero", "down", "up", "toward zero"

def thirds(x):
    return x / 3

def literals(x):
    return x[0] + 1e-310 / 3, x[0] + 0.1, x[0] + 1 / 3, x[0] + np.float32(0.7), x[0] + 2 / 3

def bits(result):
    return np.array(result, ndmin=1).tobytes()

x = np.random.default_rng(0).random(1_000_000).astype(np.float32)
x[::2] *= np.float32(1e-38)
"""


@on_x86
@pytest.mark.parametrize("target", ["cpu", "interpreter", "vulkan"])
def test_compiling_and_running_under_each_state(target, tmp_path):
    # The workers and the device's threads are born, and the device is probed, under the first.
    script = f"""
    if {target!r} != "cpu":
        x = x[:2000]
    zero = np.zeros(1)
    options = dict(target={target!r}, math="reproducible", threads=2, cache=False)
    for name in NAMES:
        for function, argument in (thirds, x), (literals, zero):
            kernel = lf.kernel(function, **options)
            with state(name):
                got = kernel(argument)
            assert bits(got) == bits(function(argument)) == bits(kernel(argument)), (name, function)
    """
    run_parts(tmp_path, STATES, script)


@on_x86
def test_short_calls_errors_and_interrupts_leave_the_callers_state(tmp_path):
    script = """
    import signal

    @lf.kernel
    def divide(a, b):
        assert b > 0
        while b > 5:
            b = b * 0.5 + 4
        return a / b

    def stop(*_):
        raise TimeoutError

    signal.signal(signal.SIGALRM, stop)
    for name in NAMES:
        for a in 1.0, 5.0, 1e-310:
            divide(a, 3.0)
            with state(name):
                got = divide(a, 3.0)
                with contextlib.suppress(AssertionError):
                    divide(a, -1.0)
            assert got == a / 3.0
    with state("up"), contextlib.suppress(TimeoutError):
        signal.setitimer(signal.ITIMER_REAL, 0.05)
        divide(1.0, 9.0)

    scalar = lf.kernel(thirds)
    scalar(1.0)
    for name in NAMES:
        with state(name):
            got = scalar(1e-310), scalar(1.0)
        assert got == (thirds(1e-310), thirds(1.0))
    """
    run_parts(tmp_path, STATES, script)


# Takes the kernel's place in the runner. It rounds upward and flushes around the real one.
ODD_CALLER = r"""
#if defined(__x86_64__)
static unsigned long get(void) { return __builtin_ia32_stmxcsr() & 0xffc0; }
static void set(unsigned long bits) { __builtin_ia32_ldmxcsr(bits); }
enum { ODD = 0xdfc0 };
#else
#if defined(__aarch64__)
#define GET "mrs %0, fpcr"
#define SET "msr fpcr, %0"
enum { ODD = 0x1400000, MODES = -1 };
#elif defined(__riscv)
#define GET "frrm %0"
#define SET "fsrm %0"
enum { ODD = 3, MODES = -1 };
#else
#define GET "vmrs %0, fpscr"
#define SET "vmsr fpscr, %0"
#ifdef __ARM_FEATURE_MVE
enum { ODD = 0x1440000, MODES = 0x3c70000 };
#else
enum { ODD = 0x1400000, MODES = 0x3c00000 };
#endif
#endif
static unsigned long get(void) {
    unsigned long bits;
    __asm__ volatile(GET : "=r"(bits));
    return bits & MODES;
}
static void set(unsigned long bits) { __asm__ volatile(SET : : "r"(bits) : "memory"); }
#endif

static int odd_kernel(float* x, size_t size, float by, void* memory, size_t bytes, float* result) {
    const unsigned long usual = get();
    set(ODD);
    const int status = kernel(x, size, by, memory, bytes, result);
    const int is_restored = get() == ODD;
    set(usual);
    return is_restored ? status : LANEFOLD_RAISED_ERROR;
}
#define kernel(...) odd_kernel(__VA_ARGS__)
"""

KERNEL = """
def kernel(x, by):
    for i in range(len(x)):
        x[i] = x[i] / by
    assert by / 3 > 0
    return by / 3
"""


@pytest.mark.parametrize("name", ["cpu", "neon", "sve-384", "rvv-128", "cortex-m4", "cortex-m55"])
def test_an_object_sets_the_state_and_puts_it_back(name, tmp_path):
    where, names = PLATFORMS[name], {}
    exec(KERNEL, names)
    (tmp_path / "k.py").write_text(KERNEL)
    signature = ("--signature", "f32[::1], f32")
    kernel = compile_kernel(tmp_path / "k.py", "kernel", where.target, tmp_path, *signature)
    with open(tmp_path / "kernel.h", "a") as header:
        header.write(ODD_CALLER)
    x = np.random.default_rng(0).random(37).astype(np.float32) / 1000
    calls = [Call(kernel, [x.copy(), np.float32(by)]) for by in (7, 1e-39, -1)]
    *results, error = execute(link(calls, where, tmp_path), calls, where)
    assert isinstance(error, AssertionError)
    for call, result in zip(calls, results, strict=False):
        want = x.copy()
        assert result == names["kernel"](want, call.arguments[1])
        assert np.array_equal(call.arguments[0], want)


def test_an_object_without_floats_leaves_the_state_alone(tmp_path):
    (tmp_path / "k.py").write_text("def kernel(x):\n    x += x\n")
    for dtype, is_read in ("f32", True), ("i16", False):
        signature = ("--signature", f"{dtype}[::1]")
        compile_kernel(tmp_path / "k.py", "kernel", "cortex-m55", tmp_path, *signature)
        assert (b"fpscr" in run("llvm-objdump-22", "-d", tmp_path / "kernel.o")) == is_read
