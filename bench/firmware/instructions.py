"""Counts the instructions that kernels execute on QEMU's Cortex-M55, beside clang's for the same C.

These are instructions and not cycles, and no board was used. Both results must be CPython's.
"""

import argparse
import copy
import itertools
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import kernels
import numpy as np

HERE = Path(__file__).resolve().parent
sys.path.append(str(HERE.parents[1] / "tools" / "emulation"))
from emulation import HELIUM, PLATFORMS, Call, Kernel, compile_kernel, execute, link, run  # noqa: E402

N = 1003
_random = np.random.default_rng(0)


def filled(dtype: str, *shape: int) -> np.ndarray:
    if dtype == "f4":
        return _random.uniform(-1, 1, shape).astype(dtype)
    limit = min(np.iinfo(dtype).max, 2**15 - 1)
    return _random.integers(-limit - 1, limit, shape, dtype, endpoint=True)


def vectors(dtype: str, *lengths: int) -> list[np.ndarray]:
    return [filled(dtype, length) for length in lengths]


# A title, the kernel's name, and its arguments.
CASES = [
    ("add", "add", vectors("f4", N, N, N)),
    ("saxpy", "saxpy", [np.float32(2), *vectors("f4", N, N)]),
    ("dot f32", "dot_f32", vectors("f4", N, N)),
    ("dot q15", "dot_q15", vectors("i2", N, N)),
    ("dot q7", "dot_q7", vectors("i1", N, N)),
    ("saturating add q15", "add_q15", vectors("i2", N, N, N)),
    ("rounding multiply q15", "multiply_q15", vectors("i2", N, N, N)),
    ("squared magnitude", "magnitude_squared", vectors("f4", 2 * N, N)),
    ("FIR f32, 16 taps", "fir", vectors("f4", N + 15, 16, N)),
    ("FIR f32, 64 taps", "fir", vectors("f4", N + 63, 64, N)),
    ("FIR q15, 32 taps", "fir_q15", vectors("i2", N + 31, 32, N)),
    ("matrix-vector 30x50", "matvec", [filled("f4", 30, 50), *vectors("f4", 50, 30)]),
    ("matrix product 25x25", "matmul", [filled("f4", 25, 25) for _ in range(3)]),
    (
        "dense q7 40x100",
        "dense_q7",
        [filled("i1", 40, 100), filled("i1", 100), filled("i4", 40), filled("i1", 40)],
    ),
    (
        "3x3 convolution 30x30",
        "convolve_3x3",
        [filled("f4", 32, 32), filled("f4", 3, 3), filled("f4", 30, 30)],
    ),
    (
        "depthwise q7 30x24, 5 taps",
        "depthwise_q7",
        [filled("i1", 34, 24), filled("i1", 5, 24), filled("i1", 30, 24)],
    ),
    (
        "max pool q7 20x24, by 3",
        "max_pool_q7",
        [filled("i1", 60, 24), np.int32(3), filled("i1", 20, 24)],
    ),
]


def counts(compiled: dict[str, Kernel], cases: list[Any], folder: Path) -> Iterator[int]:
    """Of each case in turn, after checking its result."""
    board = PLATFORMS["cortex-m55"]
    calls = [Call(compiled[name], copy.deepcopy(arguments)) for _, name, arguments in cases]
    log = folder / "log"
    results = execute(
        link(calls, board, folder), calls, board, "-singlestep", "-d", "exec,nochain", "-D", log
    )
    for (title, name, arguments), call, got in zip(cases, calls, results, strict=True):
        theirs = copy.deepcopy(arguments)
        want = getattr(kernels, name)(*theirs)
        got, want = (call.arguments[-1], theirs[-1]) if want is None else (got, want)
        np.testing.assert_allclose(got, want, rtol=0, atol=1e-4, err_msg=title)
    # The log has a line for each instruction, which ends in its function's name.
    with log.open() as lines:
        for name, group in itertools.groupby(line.split()[-1] for line in lines):
            if name in compiled:
                yield sum(1 for _ in group)


def code_bytes(kernel: Kernel) -> int:
    symbols = run("llvm-nm-22", "--print-size", kernel.folder / f"{kernel.name}.o").decode()
    return next(
        int(line.split()[1], 16)
        for line in symbols.splitlines()
        if line.endswith(f" T {kernel.name}")
    )


def with_clang(ours: Kernel, folder: Path) -> Kernel:
    flags = f"{HELIUM} -O3 -ffast-math -ffreestanding -ffunction-sections -c".split()
    whole = folder / "reference.o"
    if not whole.exists():
        run("clang-22", *flags, HERE / "reference.c", "-o", whole)
    run("llvm-objcopy-22", f"--keep-global-symbol={ours.name}", whole, folder / f"{ours.name}.o")
    (folder / f"{ours.name}.h").write_bytes((ours.folder / f"{ours.name}.h").read_bytes())
    return Kernel(ours.name, folder)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kernels", nargs="*")
    parser.add_argument("--math", default="accurate")
    options = parser.parse_args()
    cases = [case for case in CASES if not options.kernels or case[1] in options.kernels]
    flags = ("--no-bounds", "--no-overlap", "--math", options.math)
    with tempfile.TemporaryDirectory() as first, tempfile.TemporaryDirectory() as second:
        ours = {
            name: compile_kernel(HERE / "kernels.py", name, "cortex-m55", Path(first), *flags)
            for _, name, _ in cases
        }
        clangs = {name: with_clang(kernel, Path(second)) for name, kernel in ours.items()}
        print(
            "| Kernel | Lanefold | clang | Ratio | Lanefold, bytes | clang, bytes |\n|---"
            + "|--:" * 5
            + "|"
        )
        ratios = []
        for (title, name, _), mine, theirs in zip(
            cases,
            counts(ours, cases, Path(first)),
            counts(clangs, cases, Path(second)),
            strict=True,
        ):
            ratios.append(mine / theirs)
            sizes = f"{code_bytes(ours[name]):,} | {code_bytes(clangs[name]):,}"
            print(f"| {title} | {mine:,} | {theirs:,} | {ratios[-1]:.2f} | {sizes} |")
    print(f"\nGeometric mean of the ratios: {geometric_mean(ratios):.2f}")


if __name__ == "__main__":
    main()
