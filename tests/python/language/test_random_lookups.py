"""Random scalar loops whose subscripts and ints come from data, at the edges of their ranges."""

import os
import random

import lanefold as lf
import numpy as np
import pytest
from oracle import assert_same, define, guarded, outcome

SEEDS = range(int(20 * float(os.environ.get("LANEFOLD_SWEEP", "1"))))
FLOATS = [-7.5, -7, -1, -0.5, -0.0, 0, 0.5, 1, 5.5, 6, 7, 8, 2.0**60, -(2.0**62), np.nan]
INTS = [-8, -7, -2, -1, 0, 1, 5, 6, 7, 2**62, 2**63 - 1, -(2**63)]


def source_of(seed):
    pick = random.Random(seed).choice

    def place():
        return f"{pick('jkm')} {pick(['', '', '+ 1', '- 1', '+ 2', '% 7', '// 2'])}"

    def element():
        return pick([f"a[{place()}]", f"b[{place()}]", f"grid[{place()}, {place()}]"])

    def number():
        return pick(["int(x[i])", "int(x[i] / 2)", "int(n[i])", "n[i] % 8", "min(int(x[i]), 5)"])

    def step():
        return pick(
            [
                f"level += {element()} - {element()}",
                f"{element()} += level",
                f"if {place()} > 4: break",
                f"if level > 9: level = {element()}",
                f"run = {pick(['max', 'min'])}(0, run + int(n[i]))",
                f"run = (run + {number()}) // 2",
                f"if 2 * run > {number()}: level += 1",
                f"m = {number()}",
            ]
        )

    body = [f"j, k, m = {number()}, {number()}, 0", "level /= 2", *(step() for _ in range(4))]
    lines = ["level, run = np.float64(0), 0", "for i in range(len(x)):"]
    lines += [*("  " + line for line in body), "return level, int(run) % 1009"]
    return "def kernel(x, n, a, b, grid):\n" + "".join(f"  {line}\n" for line in lines)


def arguments_of(seed):
    rng = np.random.default_rng(seed)
    x, n = rng.uniform(1, 4, 6), rng.integers(1, 4, 6)
    x[rng.integers(6)] = rng.choice(FLOATS) if seed % 3 else 1
    n[rng.integers(5) + np.arange(2)] = rng.choice(INTS) if seed % 2 else 1
    tables = [guarded(size, np.float64, at_end=seed % 4 < 2) for size in (7, 8, 56)]
    for table in tables:
        table[:] = rng.integers(0, 9, len(table))
    return x, n, tables[0], tables[1], tables[2].reshape(8, 7)


@pytest.mark.parametrize("seed", SEEDS)
def test_random_lookups(seed):
    function = define(source_of(seed))
    kernel = lf.kernel(function, math="reproducible")
    for call in range(seed * 40, seed * 40 + 40):
        ours, theirs = arguments_of(call), arguments_of(call)
        got, want = outcome(kernel, ours), outcome(function, theirs)
        # Past 64 bits a variable may overflow, and a subscript raises either error.
        is_huge = max(abs(ours[0]).max(), abs(ours[1] / 1).max()) > 99
        errors = {type(got), type(want)}
        if is_huge and (isinstance(got, OverflowError) or errors == {IndexError, OverflowError}):
            continue
        assert_same(got, want)
        if not isinstance(want, Exception):
            assert_same(ours, theirs)
