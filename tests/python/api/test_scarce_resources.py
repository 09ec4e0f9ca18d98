"""Compiling survives a small stack, and raises MemoryError when memory runs out."""

import resource
import subprocess
from pathlib import Path

import lanefold as lf
import pytest
from child import run_parts
from emulation import LANEFOLD, run

BUILD = Path(lf.__file__).parents[2]
INCLUDE = Path(__file__).parents[3] / "include"

RUNGS = "".join(f"    elif x < {k}:\n        return {k}\n" for k in range(1, 280))
DEEP = (
    f"def ladder(x):\n    if x < 0:\n        return 0\n{RUNGS}    raise ValueError('too high')\n"
    f"def chain(x):\n    return x{' * x + 0.5' * 450}\n"
    f"def brackets(x):\n    return {'-(' * 90}x{')' * 90}\n"
    "def call0(x):\n    return x + 1\n"
    + "".join(f"def call{k}(x):\n    return call{k - 1}(x) + 1\n" for k in range(1, 60))
)

ON_A_SMALL_STACK = """
import gc, pickle, threading
from concurrent.futures import ThreadPoolExecutor
import deep

def on_a_small_stack(work):
    threading.stack_size(128 << 10)
    with ThreadPoolExecutor(1) as pool:
        pool.submit(work).result()
"""


@pytest.mark.parametrize("target", ["cpu", "interpreter", "vulkan"])
def test_python_on_a_small_stack(target, tmp_path):
    (tmp_path / "deep.py").write_text(DEEP)
    script = f"""
    def work():
        for function in deep.ladder, deep.chain, deep.brackets, deep.call59:
            kernel = lf.kernel(function, target={target!r})
            assert kernel(0.75) == function(0.75)
            assert function.__name__ in str(kernel.explain(0.75))
            assert function.__name__ in kernel.source("lower-math", 0.75)
            assert function.__name__.encode() in pickle.dumps(kernel)
        try:
            lf.kernel(deep.ladder, target={target!r})(1e9)
        except ValueError as error:
            print(str(error)[:8])
        gc.collect()

    on_a_small_stack(work)
    """
    # The second run finds the code in the cache, and parses it to report the error.
    for _ in range(2 if target == "cpu" else 1):
        assert run_parts(tmp_path, ON_A_SMALL_STACK, script) == "too high\n"


def test_arrays_and_rare_code_on_the_smallest_stack(tmp_path):
    (tmp_path / "deep.py").write_text("")
    script = """
    def shift(a, b):
        table = np.zeros(4000)
        for i in range(len(a)):
            table[i % 4000] += a[i]
            b[i] = table[i * 7 % 4000]

    def work():
        ours, theirs = np.arange(9000.0), np.arange(9000.0)
        lf.kernel(shift)(ours[1:], ours[:-1])
        shift(theirs[1:], theirs[:-1])
        assert np.array_equal(ours, theirs)

    import sys
    threading.stack_size((32 if sys.version_info < (3, 14) else 64) << 10)
    with ThreadPoolExecutor(1) as pool:
        pool.submit(work).result()
    """
    run_parts(tmp_path, ON_A_SMALL_STACK, script)


def test_the_command_line_on_a_small_stack(tmp_path):
    def limit():
        resource.setrlimit(resource.RLIMIT_STACK, (128 << 10, 128 << 10))

    (tmp_path / "deep.py").write_text(DEEP)
    request = (tmp_path / "deep.py", "ladder", "--signature", "float")
    run(LANEFOLD, "compile", *request, "-o", tmp_path, preexec_fn=limit)
    (tmp_path / "k.ir").write_bytes(run(LANEFOLD, "explain", *request, "--source", "ir"))
    assert b"ladder" in run(LANEFOLD, "opt", tmp_path / "k.ir", preexec_fn=limit)


CPP_CALLER = r"""
#include <lanefold/affine.h>
#include <lanefold/lanefold.h>
#include <pthread.h>

#include <cfenv>
#include <cstdio>

void* work(void* source) {
    std::fesetround(FE_UPWARD);
    const lanefold::Kernel ladder(static_cast<char*>(source), "ladder");
    const lanefold::Kernel tenth("def f(x): return x / 3, 0.3", "f");
    const auto pair = std::get<std::vector<lanefold::Object>>(tenth(1.0));
    lanefold::affine::Builder b("k");
    const auto type = lanefold::affine::Type::F64;
    const auto third = b.compile({b.real(type, 1) / b.real(type, 3)})({});
    std::printf("%d %d %d %a %a %a %d\n", int(std::get<int64_t>(ladder(7.5))),
                !ladder.explain({7.5}).empty(), !ladder.source("asm", {7.5}).empty(),
                std::get<double>(pair[0]), std::get<double>(pair[1]), std::get<double>(third[0]),
                std::fegetround() == FE_UPWARD);
    return nullptr;
}

int main(int, char** words) {
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 128 << 10);
    pthread_t thread;
    return pthread_create(&thread, &small, work, words[1]) || pthread_join(thread, nullptr);
}
"""


def test_cpp_on_a_small_stack_that_rounds_upward(tmp_path):
    library = [f"-I{INCLUDE}", f"-L{BUILD}", f"-Wl,-rpath,{BUILD}", "-llanefold"]
    compiler = ["clang++-22", "-std=c++20", "-fuse-ld=lld", "-xc++", "-", *library]
    run(*compiler, "-o", tmp_path / "caller", input=CPP_CALLER.encode())
    third = (1 / 3).hex()
    assert run(tmp_path / "caller", DEEP).decode() == f"8 1 1 {third} {(0.3).hex()} {third} 1\n"


LIMITED = """
import contextlib, os, resource

@contextlib.contextmanager
def room_for(bytes):
    with open("/proc/self/statm") as file:
        used = int(file.read().split()[0]) * resource.getpagesize()
    before = resource.getrlimit(resource.RLIMIT_AS)
    resource.setrlimit(resource.RLIMIT_AS, (used + bytes, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_AS, before)

def waves(a, b):
    for i in range(len(a)):
        b[i] = np.sin(a[i]) + np.exp(-a[i]) ** 0.3

def agree(kernel, overlap):
    ours, theirs = np.linspace(0, 1, 50), np.linspace(0, 1, 50)
    kernel(ours[:-1], ours[1:] if overlap else np.zeros(49))
    waves(theirs[:-1], theirs[1:] if overlap else np.zeros(49))
    return np.allclose(ours, theirs)
"""


@pytest.mark.parametrize("is_rare_part", [False, True])
def test_too_little_memory_is_an_error_and_the_next_try_works(is_rare_part, tmp_path):
    # Each child has its own limit. The rare part is compiled from within the running kernel.
    script = f"""
    kernel = lf.kernel(waves, cache=False, threads=1)
    if {is_rare_part}:
        assert agree(kernel, False)
    for megabytes in 0, 1, 8, 17, 19, 22, 25, 28, 200:
        if os.fork() == 0:
            try:
                with room_for(megabytes << 20):
                    outcome = agree(kernel, {is_rare_part})
            except MemoryError:
                outcome = "MemoryError"
            print(outcome, agree(kernel, True), flush=True)
            os._exit(0)
        assert os.wait()[1] == 0, megabytes
    """
    lines = run_parts(tmp_path, LIMITED, script).splitlines()
    assert set(lines) == {"MemoryError True", "True True"} and lines[-1] == "True True"


FAILING_NEW = r"""
#include <cstdlib>
#include <new>

// Counts down only while a handler is installed, which is while LLVM is at work.
extern "C" {
long countdown = -1;
}

void* operator new(std::size_t bytes) {
    if (const std::new_handler handler = std::get_new_handler(); handler && countdown-- == 0)
        handler();
    return std::malloc(bytes);
}
"""


def test_memory_may_run_out_anywhere_inside_llvm(tmp_path):
    library = tmp_path / "failing_new.so"
    run("clang++-22", "-shared", "-fPIC", "-xc++", "-", "-o", library, input=FAILING_NEW.encode())
    script = """
    import ctypes

    countdown = ctypes.c_long.in_dll(ctypes.CDLL(None), "countdown")

    def halve(a):
        return a[::-1] / 2

    def attempt(allocations):
        countdown.value = allocations
        return lf.kernel(halve, cache=False)(np.arange(3)).tolist() == [1, 0.5, 0]

    earlier = lf.kernel(waves, cache=False)
    assert agree(earlier, False) and attempt(-1) and attempt(10**9)
    total = 10**9 - countdown.value
    for allocations in [*range(0, total - 400, total // 30), *range(total - 400, total - 100, 20)]:
        with contextlib.suppress(MemoryError):
            attempt(allocations)
            print("no error at", allocations, "of", total)
        assert attempt(-1)
    assert agree(earlier, True)
    """
    assert run_parts(tmp_path, LIMITED, script, LD_PRELOAD=str(library)) == ""


def test_the_command_line_says_when_memory_runs_out(tmp_path):
    (tmp_path / "k.py").write_text("def f(x):\n    x[:] = x * x\n")
    command = [LANEFOLD, "compile", tmp_path / "k.py", "f", "--signature", "f32[:]", "-o", tmp_path]
    done = subprocess.run(
        command,
        capture_output=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (5 << 20, 5 << 20)),
    )
    assert (done.returncode, done.stderr) == (2, b"lanefold: out of memory\n")
