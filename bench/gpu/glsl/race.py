#!/usr/bin/env python3
"""Time Lanefold's Vulkan kernels beside hand-written GLSL, on one driver and in one run.

Both sides keep their data on the device, and a time covers recording, submitting and waiting.
Each is the best of several interleaved rounds' medians. Results are checked first.
"""

import argparse
import ctypes
import statistics
import struct
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import lanefold as lf
import numpy as np

HERE = Path(__file__).parent
ROUNDS = 7
ROUND_SECONDS = 0.15
ZERO = np.float32(0)
QUARTER = np.float32(0.25)

Array = np.ndarray[Any, Any]
kernel = lf.kernel(target="vulkan")


@kernel
def saxpy(a: Any, x: Any, y: Any, out: Any) -> None:
    for i in range(len(x)):
        out[i] = a * x[i] + y[i]


@kernel
def total(x: Any) -> Any:
    result = ZERO
    for i in range(len(x)):
        result += x[i]
    return result


@kernel
def stencil(grid: Any, out: Any) -> None:
    for i in range(1, grid.shape[0] - 1):
        for j in range(1, grid.shape[1] - 1):
            out[i, j] = QUARTER * (
                grid[i - 1, j] + grid[i + 1, j] + grid[i, j - 1] + grid[i, j + 1]
            )


@kernel
def matmul(a: Any, b: Any, out: Any) -> None:
    for i in range(a.shape[0]):
        for j in range(b.shape[1]):
            result = ZERO
            for k in range(a.shape[1]):
                result += a[i, k] * b[k, j]
            out[i, j] = result


class Glsl:
    """The functions of runner.cpp."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        library = folder / "runner.so"
        flags = ["-O2", "-std=c++20", "-shared", "-fPIC", "-o", str(library)]
        subprocess.run(["clang++-22", *flags, HERE / "runner.cpp", "-lvulkan"], check=True)
        self.runner = ctypes.CDLL(str(library))
        self.runner.open_device()

    def buffer(self, contents: Array) -> tuple[int, Array]:
        mapped = ctypes.POINTER(ctypes.c_float)()
        number = self.runner.add_buffer(ctypes.c_size_t(contents.nbytes), ctypes.byref(mapped))
        view = np.ctypeslib.as_array(mapped, contents.shape)
        view[...] = contents
        return number, view

    def step(self, shader: str, buffers: list[int], pushed: bytes, *groups: int) -> int:
        module = self.folder / f"{shader}.spv"
        flags = ["--quiet", "--target-env", "vulkan1.2", "-o", str(module)]
        subprocess.run(["glslangValidator", *flags, HERE / f"{shader}.comp"], check=True)
        code = module.read_bytes()
        numbers = (ctypes.c_size_t * 3)(*(buffers + buffers)[:3])
        size = ctypes.c_size_t(len(code))
        return int(self.runner.add_step(code, size, numbers, pushed.ljust(16), *groups))

    def call(self, first: int, count: int = 1) -> Callable[[], None]:
        run, steps = self.runner.run_steps, (ctypes.c_size_t(first), ctypes.c_size_t(count))
        return lambda: run(*steps)


@dataclass
class Race:
    ours: Callable[[], Any]  # gives the result, on the device or as a scalar
    theirs: Callable[[], None]
    their_result: Array
    expected: Array


def uniform(*shape: int) -> Array:
    return np.random.default_rng(shape).uniform(0, 1, shape).astype(np.float32)


def pieces(count: int, size: int) -> int:
    return -(-count // size)


def in_place(
    glsl: Glsl, ours: Any, scalars: list[Any], inputs: list[Array], expected: Array, *step: Any
) -> Race:
    """For a kernel that fills its last argument, and a shader of the same name."""
    arrays = [*inputs, np.zeros_like(expected)]
    buffers = [glsl.buffer(array) for array in arrays]
    arguments = [*scalars, *(lf.to_device(array, "vulkan") for array in arrays)]

    def call() -> Any:
        ours(*arguments)
        arguments[-1].synchronize()
        return arguments[-1]

    number = glsl.step(ours.__name__, [number for number, _ in buffers], *step)
    return Race(call, glsl.call(number), buffers[-1][1], expected)


def race_saxpy(glsl: Glsl, n: int = 4_000_037) -> Race:
    a, x, y = np.float32(1.5), uniform(n), uniform(n)[::-1].copy()
    step = struct.pack("If", n, a), pieces(n, 256), 1
    return in_place(glsl, saxpy, [a], [x, y], a * x + y, *step)


def race_sum(glsl: Glsl, n: int = 8_000_009, block: int = 256 * 128) -> Race:
    x, groups = uniform(n), pieces(n, block)
    (source, _), (sums, _), (last, result) = map(glsl.buffer, (x, x[:groups], x[:1]))
    first = glsl.step("sum", [source, sums], struct.pack("II", n, block), groups, 1)
    glsl.step("sum", [sums, last], struct.pack("II", groups, groups), 1, 1)
    on_device = lf.to_device(x, "vulkan")
    return Race(lambda: total(on_device), glsl.call(first, 2), result, x.sum())


def race_stencil(glsl: Glsl, rows: int = 1501, cols: int = 1499) -> Race:
    g, expected = uniform(rows, cols), np.zeros((rows, cols), np.float32)
    expected[1:-1, 1:-1] = (g[:-2, 1:-1] + g[2:, 1:-1] + g[1:-1, :-2] + g[1:-1, 2:]) / 4
    step = struct.pack("II", rows, cols), pieces(cols - 2, 32), pieces(rows - 2, 8)
    return in_place(glsl, stencil, [], [g], expected, *step)


def race_matmul(glsl: Glsl, rows: int = 381, cols: int = 379, depth: int = 383) -> Race:
    a, b = uniform(rows, depth), uniform(depth, cols)
    step = struct.pack("III", rows, cols, depth), pieces(cols, 64), pieces(rows, 64)
    return in_place(glsl, matmul, [], [a, b], a @ b, *step)


# With the most that each may take, as a multiple of the GLSL's time.
RACES: dict[str, tuple[Callable[[Glsl], Race], float]] = {
    "saxpy": (race_saxpy, 1.2),
    "sum": (race_sum, 1.2),
    "stencil": (race_stencil, 1.2),
    "matmul": (race_matmul, 1.2),
    "launch": (lambda glsl: race_saxpy(glsl, 1), 1.5),
}


def median_seconds(call: Callable[[], Any]) -> float:
    samples: list[float] = []
    deadline = time.perf_counter() + ROUND_SECONDS
    while len(samples) < 3 or time.perf_counter() < deadline:
        start = time.perf_counter()
        call()
        samples.append(time.perf_counter() - start)
    return statistics.median(samples)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(RACES))
    names = parser.parse_args().names or list(RACES)
    if unknown := set(names) - set(RACES):
        parser.error(f"there is no race {min(unknown)}")
    missed = False
    with tempfile.TemporaryDirectory() as folder:
        glsl = Glsl(Path(folder))
        print(f"{'':8} {'Lanefold':>12} {'GLSL':>12}  ratio")
        for name in names:
            make, limit = RACES[name]
            race = make(glsl)
            race.theirs()
            for result in (race.ours(), race.their_result):
                np.testing.assert_allclose(np.asarray(result), race.expected, rtol=1e-4)
            times = [[*map(median_seconds, (race.ours, race.theirs))] for _ in range(ROUNDS)]
            ours, theirs = np.min(times, axis=0)
            missed |= ours > limit * theirs
            verdict = f"  over {limit}" if ours > limit * theirs else ""
            cells = f"{ours * 1e3:9.3f} ms {theirs * 1e3:9.3f} ms  {ours / theirs:5.2f}"
            print(f"{name:8} {cells}{verdict}")
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
