"""`lanefold compile`: headers, workspaces, statuses, and the code that each CPU gets."""

import pathlib
import re
import subprocess
import sys

import numpy as np
import pytest
from emulation import LANEFOLD, PLATFORMS, Call, compile_kernel, execute, link, run, type_of
from oracle import assert_same, define, outcome

ROOT = pathlib.Path(__file__).parents[3]
DSP = ROOT / "bench" / "firmware" / "kernels.py"
BARE = ("--no-bounds", "--no-overlap")


@pytest.fixture
def save(tmp_path):
    def save(source):
        path = tmp_path / "kernels.py"
        path.write_text("import lanefold as lf\nimport numpy as np\n" + source, encoding="utf-8")
        return path

    return save


def explain(file, name, target, *flags):
    return run(LANEFOLD, "explain", file, name, "--target", target, *flags).decode()


def check_on(platform, file, *calls, flags=()):
    """The kernel does what CPython does, with the workspace that its header asks for."""
    function = define(file.read_text())
    signature = ", ".join(map(type_of, calls[0]))
    where = PLATFORMS[platform]
    kernel = compile_kernel(
        file, "kernel", where.target, file.parent, "--signature", signature, *flags
    )
    ours = [
        Call(kernel, [np.copy(x) if isinstance(x, np.ndarray) else x for x in call])
        for call in calls
    ]
    for call, got, theirs in zip(
        ours, execute(link(ours, where, file.parent), ours, where), calls, strict=True
    ):
        theirs = [np.copy(x) if isinstance(x, np.ndarray) else x for x in theirs]
        want = outcome(function, theirs)
        if isinstance(want, Exception):
            assert type(got) is (type(want) if type(want) is not KeyError else RuntimeError)
        else:
            assert_same(got, np.asarray(want)[()] if type(want) in (int, float) else want)
            assert_same(call.arguments, theirs)


def test_a_header_is_c99_and_cpp_whatever_the_names_and_text(save, tmp_path):
    file = save(
        "import os, pytest\n"
        "def größe(new: lf.f32[::1], new_size: int, int32_t: lf.u8[:, :], workspace: bool):\n"
        '    """Ends a comment */ int x = ; /* and a line ??/\n    with a splice \\\\"""\n'
        "    new[:] = np.cumsum(new[::-1] + new_size)\n"
        "    return int32_t.sum(), new[1:]\n"
        "def other(x: lf.f64[::1]):\n    x[0] = 1\n"
        "def test_it(tmp_path):\n    with pytest.raises(OSError):\n        print(os.stat(f'{1}'))\n"
        "if __name__ == '__main__':\n    print(größe)\n"
    )
    run(
        LANEFOLD,
        "compile",
        file,
        "größe",
        "other",
        "--target",
        "neon",
        "-o",
        tmp_path / "new folder",
    )
    header = (tmp_path / "new folder" / "größe.h").read_text(encoding="utf-8")
    assert "const uint8_t *int32_t_," in header and "float *new_," in header
    for name in re.findall(r"(\w+)[,)]", header.split("\nint größe(")[1]):
        assert re.search(rf"^ \* {name} +\w", header, re.MULTILINE)
    user = tmp_path / "new folder" / "user.c"
    user.write_text(
        '#include "größe.h"\n#include "other.h"\n#include "other.h"\n'
        "char memory[1 + GRößE_WORKSPACE_BYTES(9, -3, 2, 2)];\n",
        encoding="utf-8",
    )
    for language in ("-xc -std=c99", "-xc++ -std=c++11"):
        run(
            "clang-22",
            *language.split(),
            "-pedantic",
            "-Wall",
            "-Wextra",
            "-Werror",
            "-fsyntax-only",
            user,
        )


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("def double(x: lf.f32):\n    return 2 * x", "cannot be named `double`"),
        (
            "def f(x: lf.i64[::1]):\n    return np.zeros(x[0])",
            "kernels.py:4:1: the size of this temporary",
        ),
        ("def f(x: lf.f32):\n    return x if x else None", "depends on the path"),
        ("def f(x: lf.f32):\n    return 'text'", "cannot return text"),
    ],
)
def test_what_c_cannot_hold_is_refused_and_nothing_is_written(save, tmp_path, source, words):
    file = save(source + "\ndef fine(x: lf.f32):\n    return x\n")
    name = re.findall(r"def (\w+)", source)[0]
    command = [LANEFOLD, "compile", file, "fine", name, "-o", tmp_path / "out"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 1 and words in done.stderr and not (tmp_path / "out").exists()


def test_every_listed_target_compiles_and_needs_no_library(save, tmp_path):
    file = save(
        "def f(x: lf.f64[::1], y: lf.f32[::1], n: int):\n"
        "    scratch = np.zeros(len(x))\n"
        "    scratch[::2] = (np.floor(x) ** y + np.sqrt(x) + np.sin(y) + np.rint(y))[::2] // n\n"
        "    x[:] = scratch[::-1] % 3\n"
    )
    listed = [
        line.split()[0] for line in run(LANEFOLD, "targets").decode().split("\n\n")[0].splitlines()
    ]
    targets = [name for name in listed if not name.startswith(("sm_", "vulkan"))]
    assert len(targets) == 15
    for target in targets:
        compile_kernel(file, "f", target, tmp_path)
        needed = run("llvm-nm-22", "--undefined-only", "-j", tmp_path / "f.o").decode().split()
        assert all(
            re.fullmatch(r"__aeabi_(?!mem)\w+|__\w+[sd][if][23]?", name) for name in needed
        ), target


@pytest.mark.parametrize("platform", ["cpu", "cortex-m55"])
@pytest.mark.parametrize(
    "body",
    [
        "return np.cumsum(x[x > 2]) * 2",
        """
        for _ in range(n):
            x = np.cumsum(x[::-1]) + np.arange(1 + (len(x) == 1) * n)
        return x""",
        """
        a = b = x
        for i in range(n):
            a, b = (np.cumsum(a + b) if i % 2 else np.cumsum(b)), a
        return a, b""",
        """
        for i in range(len(x)):
            part = np.zeros(i + n, x.dtype)
            part[::2] += x[i]
            x[i] = np.cumsum(part).sum()""",
        """
        table = np.zeros((n, len(x)), np.int32)
        table[:, ::3] = 1
        return (table * x).T""",
        """
        for i in range(len(x)):
            if x[i] == n:
                return i
        return np.int64(-n) if n else 0""",
        """
        assert n < 5
        if n == 1:
            raise KeyError
        if n == 2:
            raise ValueError("two")
        return 7 // n + int(x[n])""",
        "x[:] = x[n:] + x",
        "return 10**n - sum(i**n for i in range(len(x)))",
        "return 2**-(n + 1) + 2**-n",
    ],
)
def test_temporaries_results_and_errors(save, platform, body):
    calls = [(np.arange(length) % 7, n) for length in (1, 3, 18, 70) for n in range(6)]
    check_on(platform, save(f"def kernel(x, n):\n    {body}\n"), *calls)


def test_a_workspace_that_is_too_small_is_an_error(save, tmp_path):
    file = save("def kernel(x: lf.i64[::1]):\n    x[:] = np.cumsum(x)[::-1]\n")
    kernel = compile_kernel(file, "kernel", "cpu", tmp_path)
    kernel.macro = "8 * x_size - 1"
    calls = [Call(kernel, [np.arange(50)])]
    (got,) = execute(link(calls, PLATFORMS["cpu"], tmp_path), calls, PLATFORMS["cpu"])
    assert isinstance(got, MemoryError)


@pytest.mark.parametrize(
    ("name", "instruction", "length"),
    [
        ("add", "vadd.f32", 5),
        ("saxpy", "vmul.f32", 6),
        ("dot_f32", "vfma.f32", 4),
        ("dot_q15", "vmlalva.s16", 4),
        ("dot_q7", "vmlava.s8", 4),
        ("add_q15", "vqadd.s16", 5),
        ("multiply_q15", "vqrdmulh.s16", 5),
    ],
)
def test_helium_loops_have_no_epilogue(name, instruction, length):
    assembly = explain(DSP, name, "cortex-m55", *BARE, "--source", "asm")
    assert [assembly.count(text) for text in ("dlstp", "letp", instruction)] == [1, 1, 1]
    assert f"a dlstp/letp loop of {length} instructions" in explain(DSP, name, "cortex-m55", *BARE)


@pytest.mark.parametrize(
    ("target", "name", "words"),
    [
        ("sve", "dot_q7", ["whilelo", "sdot"]),
        ("sve", "dot_q15", ["whilelo", "sdot"]),
        ("rvv", "saxpy", ["vsetvli", "vle32.v"]),
        ("rvv", "add_q15", ["vsadd.vv"]),
        ("neon", "multiply_q15", ["sqrdmulh"]),
        ("x86-64-v4", "saxpy", ["zmm", "{%k"]),
    ],
)
def test_instructions(target, name, words):
    assembly = explain(DSP, name, target, *BARE, "--source", "asm")
    assert [word for word in words if word not in assembly] == []
    if target in ("sve", "rvv"):
        assert "for any vector length" in explain(DSP, name, target, *BARE)


@pytest.mark.parametrize(
    ("target", "instruction"), [("cortex-m55", "vrshr.s16"), ("neon", "srshr")]
)
def test_a_rounding_shift_is_one_instruction(save, target, instruction):
    file = save("def f(x: lf.i16[::1]):\n    x[:] = (x.astype(np.int32) + 8) >> 4\n")
    assert instruction in explain(file, "f", target, "--source", "asm")


@pytest.mark.parametrize("platform", ["cortex-m55", "neon", "sve-384", "rvv-128"])
@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.int16, np.int32])
def test_fixed_point_at_its_limits(save, platform, dtype):
    limits, shift = np.iinfo(dtype), np.iinfo(dtype).bits - 1
    file = save(
        "def kernel(x, y, out):\n    total = 0\n    for i in range(len(x)):\n"
        "        a, b = int(x[i]), int(y[i])\n"
        + "".join(
            f"        out[{row}, i] = max(min({exact}, {limits.max}), {limits.min})\n"
            for row, exact in enumerate(
                [
                    "a + b",
                    "a - b",
                    f"a * b >> {shift}",
                    f"(a * b + {2 ** (shift - 1)}) >> {shift}",
                    "(a + 4) >> 3",
                ]
            )
        )
        + "    for i in range(len(x)):\n"
        + "        total += int(x[i]) * (int(y[i]) >> 4)\n    return total\n"
    )
    edges = np.unique(
        np.clip(
            [limits.min, limits.min + 1, -5, -4, -1, 0, 1, 3, 4, limits.max // 2, limits.max],
            limits.min,
            limits.max,
        )
    )
    x, y = (grid.ravel().astype(dtype) for grid in np.meshgrid(edges, edges))
    check_on(platform, file, (x, y, np.zeros((5, len(x)), dtype)))


def test_helium_comparisons_with_a_nan(save):
    file = save(
        "def kernel(x, limit, out):\n    for i in range(len(x)):\n"
        "        out[0, i] = (x[i] < limit) + 2 * (x[i] <= 0) + 4 * (limit < x[i])"
        " + 8 * (x[i] < 2)\n"
        "        out[1, i] = min(max(x[i], limit), np.float32(3))\n"
        "        out[2, i] = np.maximum(x[i], 1)\n"
        "        out[3, i] = np.isnan(x[i]) + 2 * (x[i] > -np.inf) + 4 * np.isfinite(x[i])\n"
    )
    x = np.array([np.nan, 0, 1, np.nan, 5, -1, np.nan], np.float32)
    check_on(
        "cortex-m55",
        file,
        *[(x, np.float32(limit), np.zeros((4, 7), np.float32)) for limit in (1, np.nan)],
    )


def test_helium_accumulators_that_spill_keep_their_lanes(save):
    sums = range(9)
    file = save(
        "def kernel(x):\n"
        + "".join(f"    s{k} = np.float32(0)\n" for k in sums)
        + "    for i in range(x.shape[1]):\n"
        + "".join(f"        s{k} += x[{k}, i] * x[{(k + 1) % 9}, i]\n" for k in sums)
        + f"    return {', '.join(f's{k}' for k in sums)}\n"
    )
    check_on(
        "cortex-m55",
        file,
        *[(np.arange(9 * n, dtype=np.float32).reshape(9, n) % 5,) for n in range(2, 14)],
    )


@pytest.mark.parametrize("platform", ["cortex-m4", "rv32imc"])
def test_roots_in_software_are_correctly_rounded(save, platform):
    bits = np.random.default_rng(0).integers(0, 2**63, 4000).view(np.float64)
    roots = 1 + np.arange(1000) * 2.0**-26
    near = [np.nextafter(roots**2, toward) for toward in (0, 9)]
    x = np.concatenate(
        [bits, roots**2, *near, [0, -0.0, -1, np.inf, 5e-324, 4, np.nextafter(4, 0)]]
    )
    short = np.append(np.abs(bits.view(np.float32)), np.float32([1e-45, 3.9999998, 1.0000001, 4]))
    source = "def kernel(x, y):\n    x[:] = np.sqrt(x)\n    y[:] = np.sqrt(y)\n"
    check_on(platform, save(source), (x, short))


@pytest.mark.parametrize(
    ("target", "body", "reason"),
    [
        ("cortex-m55", "assert x[i] > 0; out[i] = np.exp(x[i])", "it may raise"),
        ("cortex-m55", "out[i] = np.sin(x[i])", "it holds another loop"),
        ("sve", "product *= y[i]", "no instruction reduces its lanes"),
        ("rvv", "total = min(total, x[i])", "it moves data between lanes"),
    ],
)
def test_explain_names_the_restriction(save, target, body, reason):
    file = save(
        "def kernel(x: lf.f32[::1], y: lf.i32[::1], out: lf.f32[::1]):\n"
        "    total, product = np.float32(1), np.int32(1)\n"
        f"    for i in range(min(len(x), 9999)):\n        {body}\n    return total, product\n"
    )
    report = explain(file, "kernel", target)
    assert reason in report and "an ordinary vector loop" in report


def test_the_passes_can_be_run_one_by_one(tmp_path):
    (tmp_path / "folded.ir").write_text(
        explain(DSP, "add", "cortex-m55", *BARE, "--source", "interleave")
    )

    def after(passes):
        return run(
            LANEFOLD, "opt", tmp_path / "folded.ir", "--target", "cortex-m55", "--passes", passes
        ).decode()

    assert "range(0, %x_size, 4)" in after("verify") and "active_lanes" in after("verify")
    assert "@hardware @tail(folded)" in after("hardware-loop")
    assert "@hardware @tail(predicated)" in after("hardware-loop,predicate-tails")
    assert "@tail" not in after("predicate-tails")


def test_the_example_firmware_prints_what_its_prototype_does(tmp_path):
    example = ROOT / "examples" / "firmware"
    run(
        "cmake",
        "-GNinja",
        "-S",
        example,
        "-B",
        tmp_path,
        f"-DLanefold_DIR={ROOT / 'cmake'}",
        f"-DLANEFOLD_PROGRAM={LANEFOLD}",
    )
    printed = subprocess.check_output(
        ["ninja", "-C", tmp_path, "run"], stderr=subprocess.STDOUT, text=True
    )
    expected = run(sys.executable, example / "prototype.py").decode()
    assert expected.count("\n") == 4 and expected in printed
    assert re.findall(r": a (\w+)", printed) == ["rising", "hiss", "steady", "falling"]
