#!/usr/bin/env python3
"""Time random scalar kernels full of branches, on one thread, beside plain Numba.

    branchy.py 0 500        the seeds from 0 up to 500; fails if any is under --floor
    branchy.py 17 18 --show

Times are the least of several, in CPU time, and results must agree.
"""

import argparse
import random
import statistics
import sys
import tempfile
import time
from importlib.machinery import SourceFileLoader
from pathlib import Path

import lanefold as lf
import numpy as np

LENGTH, BINS = 100_000, 256
RATES = (0.001, 0.02, 0.2, 0.5, 0.8, 0.98)
HEADER = """import math


def kernel(x, y, codes, out, table, counts):
    level, total, best, state, kept, seen = 0.0, 0.0, 0.0, codes[0] % 3, 0, 0
    for i in range(4, len(x) - 4):
"""
FOOTER = "    return float(level + total + best), int(state + kept + seen)\n"


class Writer:
    """`x` is noise in [0, 1), `y` a slow wave in the same range, and `codes` index the tables.

    `state` starts from data, so that no test of it makes a whole loop dead code.
    """

    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed)

    def pick(self, *choices: str) -> str:
        return self.random.choice(choices)

    def value(self, depth: int = 2) -> str:
        if depth == 0 or self.random.random() < 0.3:
            return self.pick(
                "x[i]", "y[i]", "x[i - 1]", "y[i + 1]", "level", "0.25", "table[codes[i]]"
            )
        a, b = self.value(depth - 1), self.value(depth - 1)
        usual = f"({a} + {b})", f"({a} - {b})", f"({a} * {b})", f"abs({a})", f"min({a}, {b})"
        dear = f"({a} / (1.0 + abs({b})))", f"math.sqrt(abs({a}))", f"math.exp(-abs({a}))"
        return self.pick(*usual, *usual, *dear)

    def test(self) -> str:
        rate = self.random.choice(RATES)
        simple = self.pick(
            *[f"x[i] < {rate}", f"y[i] < {rate}", f"x[i + 2] > {rate}"] * 2,
            f"codes[i] < {round(rate * BINS) + 1}",
            "x[i] > best",
            "state == 1",
            "i % 3 == 0",
            f"{self.value(1)} > level",
        )
        return (
            f"{simple} {self.pick('and', 'or')} {self.test()}"
            if self.random.random() < 0.2
            else simple
        )

    def action(self) -> list[str]:
        value = self.value()
        return self.pick(
            f"level = 0.5 * level + 0.1 * min(abs({value}), 4.0)",
            f"total += {value}",
            f"best = max(best, {value})",
            f"out[i] = {value}",
            f"out[kept % {LENGTH}] = {value}\nkept += 1",
            "counts[codes[i]] += 1",
            f"table[codes[i + 1]] = min(abs({value}), 1.0)",
            "seen += 1",
            "state = (state + codes[i]) % 3",
            f"state = {self.random.randrange(3)}",
            "for k in range(codes[i] % 4):\n    total += x[i - k]",
            "j = i\nwhile j > i - 4 and x[j - 1] > x[i]:\n    j -= 1\nseen += i - j",
        ).split("\n")

    def block(self, depth: int, count: int) -> list[str]:
        lines = []
        for _ in range(count):
            if depth == 0 or self.random.random() < 0.35:
                lines += self.action()
                continue
            heads = [f"if {self.test()}:"]
            heads += [f"elif {self.test()}:"] * (self.random.random() < 0.25)
            heads += ["else:"] * (self.random.random() < 0.4)
            for head in heads:
                body = self.block(depth - 1, self.random.randint(1, 2))
                body += ["continue"] * (self.random.random() < 0.08)
                lines += [head, *("    " + line for line in body)]
        return lines

    def source(self) -> str:
        lines: list[str] = []
        while not any(line.startswith("if") for line in lines):
            lines = self.block(2, self.random.randint(1, 3))
        return HEADER + "".join(f"        {line}\n" for line in lines) + FOOTER


def arguments() -> tuple[np.ndarray, ...]:
    rng = np.random.default_rng(0)
    wave = 0.5 + 0.5 * np.sin(np.arange(LENGTH) / 3000)
    tables = np.zeros(LENGTH), np.zeros(BINS), np.zeros(BINS, np.int64)
    return rng.random(LENGTH), wave, rng.integers(0, BINS, LENGTH), *tables


def speed_up(path: Path) -> float:
    import numba

    function = SourceFileLoader(path.stem, str(path)).load_module().kernel
    contenders = numba.njit(function), lf.kernel(function, threads=1)
    inputs = arguments(), arguments()
    theirs, ours = (
        [*run(*given), *given[3:]] for run, given in zip(contenders, inputs, strict=True)
    )
    for got, want in zip(ours, theirs, strict=True):
        np.testing.assert_allclose(got, want, rtol=1e-9, atol=1e-9)
    times = [np.inf, np.inf]
    for turn in range(30):
        start = time.thread_time()
        contenders[turn % 2](*inputs[turn % 2])
        times[turn % 2] = min(times[turn % 2], time.thread_time() - start)
    return times[0] / times[1]


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("first", type=int)
    parser.add_argument("last", type=int)
    parser.add_argument("--floor", type=float, default=0.7)
    parser.add_argument("--show", action="store_true", help="print each kernel")
    options = parser.parse_args()
    speeds = {}
    with tempfile.TemporaryDirectory() as folder:
        for seed in range(options.first, options.last):
            path = Path(folder, f"branchy_{seed}.py")
            path.write_text(Writer(seed).source())
            print(path.read_text() * options.show, end="")
            speeds[seed] = speed_up(path)
            if options.show or speeds[seed] < options.floor:
                print(f"seed {seed}: {speeds[seed]:.2f} times Numba", flush=True)
    slow = sum(speed < options.floor for speed in speeds.values())
    mean, worst = statistics.geometric_mean(speeds.values()), min(speeds.values())
    print(f"{mean:.2f} times Numba, at worst {worst:.2f}; {slow} of {len(speeds)} under the floor")
    return int(slow > 0)


if __name__ == "__main__":
    sys.exit(main())
