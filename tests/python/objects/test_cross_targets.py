"""Objects for other processors, run under QEMU against CPython, with arrays at guard zones."""

import copy
import functools
import inspect
import itertools
import os
import pathlib
import random
from concurrent.futures import ThreadPoolExecutor

import cases
import lanefold as lf
import numpy as np
import pytest
import sweep
from emulation import PLATFORMS, Call, compile_kernel, execute, link, type_of
from oracle import assert_same, outcome

LENGTHS = range(71)
RACE = cases.LOOPS + cases.ARRAYS
EMULATED = ["cortex-m55", "sve-128", "sve-384", "sve-2048", "rvv-128", "rvv-1024", "neon"]
HAS_AVX512 = "avx512vl" in pathlib.Path("/proc/cpuinfo").read_text()
OTHERS = ["cortex-m4", "cortex-m85", "x86-64-v2", "x86-64-v3", *["x86-64-v4"] * HAS_AVX512]
SMALL_BOARDS = ["cortex-m0plus", "cortex-m7", "cortex-m33", "cortex-m52", "rv32imc"]
# `LANEFOLD_SWEEP=20` tries twenty times the random kernels, and the race on every target.
SWEEP = int(os.environ.get("LANEFOLD_SWEEP", "1"))


@pytest.fixture(scope="module")
def compiled(tmp_path_factory):
    """Compiles each (file, kernel, signature, math, is eager) once for a target."""

    @functools.cache
    def one(target, file, name, signature, math, is_eager, *more):
        environment = {**os.environ, "LANEFOLD_EAGER_SCHEDULE": str(int(is_eager))}
        flags = ("--signature", signature, "--math", math, *more)
        return compile_kernel(
            file, name, target, folder / str(next(numbers)), *flags, env=environment
        )

    def many(target, requests):
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            return list(pool.map(lambda request: one(target, *request), requests))

    folder, numbers = tmp_path_factory.mktemp("objects"), itertools.count()
    return many


def signature_of(arguments):
    return ", ".join(map(type_of, arguments))


def run_all(platform, calls, folder):
    """In batches whose arrays fit the smallest board's memory."""
    where, batches, room = PLATFORMS[platform], [], 0
    for call in calls:
        size = 1000 + sum(high - low for low, high in call.blocks)
        if size > room:
            batches.append([])
            room = 8 << 20
        batches[-1].append(call)
        room -= size
    return [got for batch in batches for got in execute(link(batch, where, folder), batch, where)]


def assert_same_in_c(got, want, rtol=0.0):
    """C has neither Python's scalars nor messages, and an exception's class is a status."""
    if isinstance(want, Exception):
        assert isinstance(want, type(got)), f"got {got!r}, but CPython raises {want!r}"
    elif isinstance(want, tuple):
        for got_item, want_item in zip(got, want, strict=True):
            assert_same_in_c(got_item, want_item, rtol)
    elif type(got) in (np.int64, np.float64):  # which also hold a number of varying type
        assert_same(got, type(got)(want), rtol)
    elif type(want) in (int, float):  # an accumulator that has the type of a loop which never ran
        assert got == want
    else:
        assert_same(got, np.bool(want) if type(want) is bool else want, rtol)


@functools.cache
def race_calls(number):
    """Inputs with each size in turn running through the lengths, and what CPython makes of them."""
    case = RACE[number]
    calls = []
    # Two kernels grow too fast for CPython and for the board's memory.
    is_costly = case.kernel.__name__ in ("conv2d", "heat_3d")
    last = len(case.tiny) - 1
    for axis, length in itertools.product(range(last + 1), LENGTHS):
        if (axis < last and length % 3) or (is_costly and length > 18):
            continue
        sizes = [min(size, 3) for size in case.tiny]
        sizes[axis] = length
        inputs = outcome(case.inputs, sizes)
        if isinstance(inputs, Exception):
            continue
        after = copy.deepcopy(inputs)
        calls.append((inputs, outcome(case.kernel, after), after))
    assert len(calls) > (18 if is_costly else 60)
    return calls


@pytest.mark.parametrize("platform", EMULATED + OTHERS + SMALL_BOARDS * (SWEEP > 1))
def test_the_race_kernels(platform, compiled, tmp_path):
    numbers = range(len(RACE))
    if platform in OTHERS and SWEEP == 1:
        numbers = numbers[OTHERS.index(platform) :: 4]
    requests = [
        (
            inspect.getfile(case.kernel),
            case.kernel.__name__,
            signature_of(case.inputs(*case.tiny)),
            "accurate",
            False,
        )
        for case in (RACE[number] for number in numbers)
    ]
    kernels = compiled(PLATFORMS[platform].target, requests)
    expected = [
        (kernel, RACE[number], *call)
        for number, kernel in zip(numbers, kernels, strict=True)
        for call in race_calls(number)
    ]
    calls = [Call(kernel, copy.deepcopy(inputs)) for kernel, _, inputs, _, _ in expected]
    for call, got, (_, case, inputs, want, after) in zip(
        calls, run_all(platform, calls, tmp_path), expected, strict=True
    ):
        try:
            assert_same_in_c(got, want, 1e-11)
            if not isinstance(want, Exception):
                assert_same(list(call.arguments), list(after), 1e-11)
        except Exception as error:
            error.add_note(f"{case.kernel.__name__} on shapes {[np.shape(x) for x in inputs]}")
            raise


def plain_memory(count, dtype, at_end):
    """The guard zones are on the emulated machine."""
    return np.zeros(count, dtype)


@pytest.fixture(scope="module")
def random_kernels(tmp_path_factory):
    """For each seed, its request and its calls. Seeds whose result C cannot hold are left out."""
    folder = tmp_path_factory.mktemp("sources")
    kernels = []
    for seed in range(2008, 2008 + 12 * SWEEP):
        writer = sweep.writer_for(seed)
        source = writer.kernel()
        if source.count("return") > source.splitlines()[-1].startswith("    return"):
            continue
        file = folder / f"seed{seed}.py"
        file.write_text(
            "import math\nimport numpy as np\n" + source.replace("def kernel(", f"def seed{seed}(")
        )
        if "items" in source or "state" in source.splitlines()[-1]:
            continue
        layouts = [
            random.Random(seed + k).choice(["C"] * 6 + ["F", "strided", "reversed", "padded"])
            for k, _ in enumerate(writer.arrays)
        ]
        calls = []
        for call in range(seed * 8, seed * 8 + 8):
            make = functools.partial(sweep.make_arguments, writer, layouts, call, plain_memory)
            arguments, memory = make()
            want = outcome(reference := sweep.Reference(source), arguments)
            if arguments[3] < 2**63 and not reference.may_overflow:
                calls.append((make, want, memory))
        results = [
            item
            for _, want, memory in calls
            for item in [*memory, *(want if type(want) is tuple else [want])]
        ]
        is_exact = writer.whole_numbers and sweep.is_small(results)
        axes = {"C": ":, " * 9 + "::1", "padded": ":, " * 9 + "::1", "F": "::1" + ", :" * 9}
        types = ["boolean[:, :, :]", "int", "float", "int"]
        for array, layout in zip(writer.arrays, layouts, strict=True):
            marks = axes.get(layout, ":, " * 9 + ":").split(", ")
            rank = len(array.needs)
            types.append(
                f"{array.dtype}[{', '.join(marks[:rank] if layout == 'F' else marks[-rank:])}]"
            )
        request = (
            file,
            f"seed{seed}",
            ", ".join(types),
            "accurate" if is_exact else "reproducible",
            seed % 3 > 0,
        )
        kernels.append((request, calls))
    return kernels


@pytest.mark.parametrize(
    "platform", EMULATED + SMALL_BOARDS + OTHERS[:1] + OTHERS[1:] * (SWEEP > 1)
)
def test_random_kernels(platform, compiled, random_kernels, tmp_path):
    is_small = platform in SMALL_BOARDS
    if is_small and SWEEP == 1:
        random_kernels = random_kernels[SMALL_BOARDS.index(platform) % 3 :: 3]
    requests = [
        (*request, *["--small"] * (is_small and k % 2))
        for k, (request, _) in enumerate(random_kernels)
    ]
    kernels = compiled(PLATFORMS[platform].target, requests)
    expected = [
        (kernel, *make(), want, memory)
        for kernel, (_, calls) in zip(kernels, random_kernels, strict=True)
        for make, want, memory in calls
    ]
    calls = [Call(kernel, arguments) for kernel, arguments, *_ in expected]
    for got, (kernel, arguments, ours, want, theirs) in zip(
        run_all(platform, calls, tmp_path), expected, strict=True
    ):
        try:
            assert_same_in_c(got, want)
            if not isinstance(want, Exception):
                assert_same(ours, theirs)
        except Exception as error:
            error.add_note(f"{kernel.name} with sizes {arguments[0].shape}")
            raise


def functions_of(x, y, out):
    for i in range(len(x)):
        a, b = x[i], y[i]
        out[0, i] = np.exp(a) + np.log(abs(b))
        out[1, i] = np.sin(a * 1e5) * np.tanh(b)
        out[2, i] = np.arctan2(a, b) + abs(a) ** b
        out[3, i] = np.sqrt(abs(a)) + a % b
        out[4, i] = np.floor(a) + 2 * np.ceil(b) + 4 * np.rint(a * 2) + 8 * np.trunc(b)
    return np.sum(x * y)


@pytest.mark.parametrize("platform", EMULATED + OTHERS[:1] + SMALL_BOARDS[:2])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_reproducible_math_has_the_hosts_bits(platform, dtype, compiled, tmp_path):
    x, y = np.random.default_rng(1).uniform(-8, 8, (2, 1003)).astype(dtype)
    x[:40] = np.arange(-20, 20) / 4
    x[40:44] = np.inf, -np.inf, np.nan, -0.0
    for first in (0, 44):
        ours, theirs = (
            [x[first:], y[first:], np.zeros((5, len(x) - first), dtype)] for _ in range(2)
        )
        request = (__file__, "functions_of", signature_of(ours), "reproducible", False)
        (kernel,) = compiled(PLATFORMS[platform].target, [request])
        (got,) = run_all(platform, [Call(kernel, ours)], tmp_path)
        assert_same(
            [got, ours[2]], [lf.kernel(functions_of, math="reproducible")(*theirs), theirs[2]]
        )


def halves(h, x, narrow, wide):
    narrow[:] = x
    wide[:] = h * h + h


@pytest.mark.parametrize("platform", EMULATED + OTHERS + SMALL_BOARDS[-1:])
def test_halves_round_as_numpys(platform, compiled, tmp_path):
    h = np.arange(0, 2**16, 13, np.uint16).view(np.float16)
    x = (h.astype(np.float32).view(np.uint32) + np.resize(np.uint32([0, 4095, 4096]), len(h))).view(
        np.float32
    )
    ours, theirs = ([h, x, np.zeros_like(h), np.zeros_like(x)] for _ in range(2))
    request = (__file__, "halves", signature_of(ours), "accurate", False)
    (kernel,) = compiled(PLATFORMS[platform].target, [request])
    assert run_all(platform, [Call(kernel, ours)], tmp_path) == [outcome(halves, theirs)]
    assert_same(ours, theirs)


def from_the_library(z, a, x):
    z[:] = np.fft.fft(z)
    x[:] = np.sort(np.linalg.solve(a, x))


@pytest.mark.parametrize("platform", ["cortex-m55", "sve-384", "x86-64-v2"])
def test_the_library_needs_no_python(platform, compiled, tmp_path):
    rng = np.random.default_rng(0)
    for length, rows in ((16, 3), (37, 20)):
        z, x = rng.normal(size=2 * length).view(complex), rng.normal(size=rows)
        ours = [z, rng.normal(size=(rows, rows)) + 9 * np.eye(rows), x]
        theirs = copy.deepcopy(ours)
        request = (__file__, "from_the_library", signature_of(ours), "accurate", False)
        (kernel,) = compiled(PLATFORMS[platform].target, [request])
        assert run_all(platform, [Call(kernel, ours)], tmp_path) == [from_the_library(*theirs)]
        for got, want in zip(ours, theirs, strict=True):
            np.testing.assert_allclose(got, want, rtol=1e-11)
