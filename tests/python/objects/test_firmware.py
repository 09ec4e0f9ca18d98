"""Whole jobs on emulated boards: `lanefold.firmware`, sizes, and the instructions that are used."""

import re
import subprocess
import sys

import lanefold as lf
import numpy as np
import pytest
from emulation import LANEFOLD, PLATFORMS, Call, Kernel, execute, link, run
from firmware import jobs
from lanefold import firmware
from oracle import define

BOARDS = ["cortex-m0plus", "cortex-m4", "cortex-m7", "cortex-m33", "cortex-m52", "rv32imc"]
rng = np.random.default_rng(0)


def floats(*shape):
    return rng.uniform(-1, 1, shape).astype(np.float32)


def spectra(x, z):
    windowed = np.fft.rfft(x * np.hanning(24).astype(np.float32), norm="ortho")
    x[:] = np.fft.irfft(windowed, 24)
    z[:] = np.fft.ifft(np.fft.fft(z, 8) * 2j, 8)
    return (windowed.real**2 + windowed.imag**2).sum()


@pytest.mark.parametrize("target", [*BOARDS, "neon", "sve", "rvv"])
def test_a_transform_of_constant_length_runs_everywhere(target):
    report = firmware.run(
        lf.kernel(spectra), floats(24), floats(16).view(np.complex64), target=target
    )
    assert report.differences == [] and report.instructions > 100


@pytest.mark.parametrize("small", [False, True])
def test_the_header_states_the_stack_and_the_flash(small, tmp_path):
    def f(x: lf.f32[12]):
        e = np.exp(x - x.max())
        x[:] = np.cumsum(e)[::-1] + np.exp(e)

    report = firmware.run(lf.kernel(f), floats(12), small=small)
    assert report.differences == []
    assert report.stack_bound - 64 <= report.stack <= report.stack_bound
    lf.kernel(f).export(tmp_path, target="cortex-m55", small=small)
    loaded = int(run("llvm-size-22", tmp_path / "f.o").split()[6])
    assert Kernel("f", tmp_path).footprint["flash"] == loaded


def test_small_kernels_share_their_math_functions(tmp_path):
    names = []
    for name, body in (("f", "np.tanh(x[i]) + np.tanh(2 * x[i])"), ("g", "np.tanh(x[i]) - 1")):
        source = f"def {name}(x):\n    for i in range(len(x)):\n        x[i] = {body}\n"
        options = {"target": "cortex-m4", "signature": "f32[::1]", "small": True}
        lf.kernel(define(source, name)).export(tmp_path, **options)
        names += re.findall(rb"__lanefold_\w+", run("llvm-nm-22", tmp_path / f"{name}.o"))
    assert len(names) == 2 and names[0] == names[1]
    x = floats(9)
    want = np.tanh(x) + np.tanh(2 * x), np.tanh(x) - 1
    calls = [Call(Kernel(name, tmp_path), [x.copy()]) for name in "fg"]
    program = link(calls, PLATFORMS["cortex-m4"], tmp_path)
    assert run("llvm-nm-22", program).count(names[0]) == 1
    execute(program, calls, PLATFORMS["cortex-m4"])
    np.testing.assert_allclose([call.arguments[0] for call in calls], want, rtol=1e-6)


def test_the_keyword_network_fits_16_kb_when_small():
    options = "--target cortex-m55 --no-bounds --no-overlap --math fast --small".split()
    report = run(LANEFOLD, "explain", jobs.__file__, "kws", *options).decode()
    assert int(re.findall(r"bytes of stack, and (\d+) of flash", report)[0]) <= 16 * 1024


LAYER = "pointwise_s8"
PAIRS = "def f(x: lf.f32[::1], y: lf.f32[::1]):\n    for i in range(len(y)):\n"
PAIRS += "        y[i] = x[2 * i] * x[2 * i + 1]\n"
PIXELS = "def f(x: lf.u8[:, 4], y: lf.u8[:, 4]):\n    for i in range(len(y)):\n"
PIXELS += "        y[i, 0], y[i, 1], y[i, 2], y[i, 3] = x[i, 2], x[i, 1] + 1, x[i, 0], x[i, 3]\n"
SUMS = "def f(x: lf.i16[::1], y: lf.i16[::1]):\n    for i in range(len(y)):\n"
SUMS += "        y[i] = min(max(int(x[i]) + int(y[i]), -32768), 32767)\n"


@pytest.mark.parametrize(
    ("target", "kernel", "words"),
    [
        ("cortex-m55", LAYER, "vmlava.s8 vqrdmulh.s32 vrshl.s32"),
        ("cortex-m55", "q15_to_float", "vcvt.f32.s32"),
        ("cortex-m55", "half_to_float", "vcvtb.f32.f16 vcvtt.f32.f16 vst20.32"),
        ("cortex-m55", PAIRS, "vld20.32"),
        ("cortex-m55", PIXELS, "vld40.8 vst43.8"),
        ("cortex-m33", LAYER, "sxtb16 smlad"),
        ("cortex-m7", SUMS, "qadd16"),
        ("neon", LAYER, "sqrdmulh srshl"),
        ("neon", PIXELS, "ld4 st4"),
        ("sve", LAYER, "sdot"),
    ],
    ids=lambda value: value[:12],
)
def test_instructions(target, kernel, words, tmp_path):
    place = jobs.__file__, kernel
    if kernel.startswith("def"):
        place = tmp_path / "k.py", "f"
        place[0].write_text("import lanefold as lf\n" + kernel)
    options = "--target", target, "--no-bounds", "--no-overlap", "--source", "asm"
    assembly = run(LANEFOLD, "explain", *place, *options).decode()
    assert [word for word in words.split() if f"\t{word}" not in assembly] == []


@pytest.mark.parametrize("target", ["cortex-m55", "neon"])
def test_sections_of_a_filter_in_lanes_keep_numpys_bits(target, tmp_path):
    lf.kernel(jobs.biquad_f32).export(tmp_path, target=target)
    sizes = [(1, 30), (4, 0), (4, 3), (4, 70), (5, 41), (9, 64)]
    ours = [[floats(rows, 5) / 2, floats(rows, 2), floats(n)] for rows, n in sizes]
    theirs = [[array.copy() for array in arguments] for arguments in ours]
    calls = [Call(Kernel("biquad_f32", tmp_path), arguments) for arguments in ours]
    execute(link(calls, PLATFORMS[target], tmp_path), calls, PLATFORMS[target])
    for got, want in zip(ours, theirs, strict=True):
        jobs.biquad_f32(*want)
        np.testing.assert_equal(got, want)


def test_a_layer_still_runs_without_a_workspace(tmp_path):
    lf.kernel(jobs.pointwise_s8).export(tmp_path, target="cortex-m55")
    kernel = Kernel("pointwise_s8", tmp_path)
    kernel.macro = "0"
    x, w = rng.integers(-128, 128, (2, 5, 16), np.int8)
    scales = np.int32([[7] * 5, [2**30 + 9] * 5, [8] * 5])
    ours, theirs = (
        [x, w, *scales, np.int32(3), np.int32(1), np.zeros((5, 5), np.int8)] for _ in "ab"
    )
    calls = [Call(kernel, ours)]
    assert execute(
        link(calls, PLATFORMS["cortex-m55"], tmp_path), calls, PLATFORMS["cortex-m55"]
    ) == [None]
    jobs.pointwise_s8(*theirs)
    np.testing.assert_equal(ours, theirs)


LAYER_IN_NUMPY = """
def f(x, w, m, s, a, out):
    total = (x.astype(np.int32) + a) @ w.T.astype(np.int32)
    half = 1 << 30 + s.astype(np.int64)
    out[:] = np.clip((total.astype(np.int64) * m + half) >> 31 + s, -128, 127)
"""
SUM_OF_TWO = """
def rescaled(x, m, s):
    high, right = (int(x) << max(s, 0)) * int(m) + 2**30 >> 31, max(-s, 0)
    mask = (1 << right) - 1
    return (high >> right) + ((high & mask) > (mask >> 1) + (high < 0))
def f(x, w, m, s, a, out):
    m0, m1, s0, s1 = m[0], m[1], -int(s[0]), -int(s[1]) - 12
    for i in range(out.shape[1]):
        first = rescaled((np.int32(x[0, i]) + a) << 20, m0, s0)
        second = rescaled(np.int32(w[0, i]) << 20, m1, s0)
        out[0, i] = min(max(rescaled(first + second, m1, s1), -128), 127)
"""


@pytest.mark.parametrize("source", [LAYER_IN_NUMPY, SUM_OF_TWO], ids=["product", "sum"])
def test_other_spellings_are_exact_and_get_the_fixed_point_multiply(source, tmp_path):
    function = define(source, "f")
    signature = "i8[:, ::1], i8[:, ::1], i32[::1], i32[::1], i32, i8[:, ::1]"
    lf.kernel(function).export(tmp_path, target="cortex-m55", signature=signature)
    assert b"vqrdmulh" in run("llvm-objdump-22", "-d", "--mcpu=cortex-m55", tmp_path / "f.o")
    x, w = rng.integers(-128, 128, (2, 19, 19), np.int8)
    m, s = rng.integers(2**30, 2**31, 19, np.int32), rng.integers(7, 10, 19, np.int32)
    ours, theirs = (
        [
            [x, w, m, s - less, np.int32(a), np.zeros_like(x)]
            for a, less in ((128, 0), (9000, 0), (1, 9))
        ]
        for _ in range(2)
    )
    calls = [Call(Kernel("f", tmp_path), arguments) for arguments in ours]
    execute(link(calls, PLATFORMS["cortex-m55"], tmp_path), calls, PLATFORMS["cortex-m55"])
    for arguments in theirs:
        function(*arguments)
    np.testing.assert_equal(ours, theirs)


def test_places_sums_and_windows_get_lanes_on_helium(tmp_path):
    source = "import lanefold as lf, numpy as np\ndef f(x: lf.f32[::1], out: lf.f32[::1]):\n"
    source += (
        "    out[:] = np.convolve(x, x[:5], 'valid')\n    k = x.argmax()\n    return k, x.var()\n"
    )
    (tmp_path / "k.py").write_text(source)
    options = "--target", "cortex-m55", "--math", "fast"
    assert b"not vectorized" not in run(LANEFOLD, "explain", tmp_path / "k.py", "f", *options)
    kernel = lf.kernel(define(source, "f"), math="fast")
    assert firmware.run(kernel, floats(39), floats(35)).differences == []


def test_a_report_tells_of_errors_and_differences():
    def kernel(x, k):
        x[k] = np.float32(1e-30) * x[k]

    report = firmware.run(lf.kernel(kernel), floats(3), 3, target="cortex-m4")
    assert str(report).startswith("agrees with Python: both raise IndexError\n")

    def flushed(x):
        x *= np.float32(1e-20)

    report = firmware.run(lf.kernel(flushed), np.full(8, 1e-20, np.float32))
    assert re.fullmatch(
        r"x\[0\] is 0.0, not .*e-4\d \(8 of 8 elements differ\)", *report.differences
    )


def command(folder, *words):
    (folder / "k.py").write_text(
        "import lanefold as lf, numpy as np\nW = np.load('w.npy')\n"
        "def f(x: lf.i16[5], k: lf.i16):\n    return (x * W).sum() + k\n"
    )
    np.save(folder / "w.npy", np.arange(5, dtype=np.int16))
    np.save(folder / "long.npy", np.arange(6, dtype=np.int16))
    program = [sys.executable, "-m", "lanefold.firmware", *words]
    return subprocess.run(program, cwd=folder, capture_output=True, text=True)


def test_one_command_runs_a_kernel_on_the_users_arrays(tmp_path):
    done = command(tmp_path, "run", "k.py", "f", "w.npy", "7", "--target", "rv32imc")
    assert done.returncode == 0, done.stderr
    firsts = [line.split()[0] for line in done.stdout.splitlines()]
    assert firsts == ["agrees", "instructions", "stack", "flash", "workspace"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("f long.npy 7", "`x` must be i16[5], not int16 of shape (6,)"),
        ("f W 70000", "`k` is of type i16, which cannot hold 70000"),
        ("f W", "missing a required argument: 'k'"),
        ("f W 7 --target cpu", "'cpu' has no emulator"),
        ("g", "defines no function `g`"),
    ],
)
def test_the_command_refuses(words, message, tmp_path):
    done = command(tmp_path, "run", "k.py", *words.split())
    assert done.returncode == 2 and message in done.stderr
