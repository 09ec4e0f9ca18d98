"""Random chains of products against CPython: `sweep_chains.py FIRST LAST [TARGET]`.

All numbers are small and whole, so results are exact. Some calls have empty, mismatched or
overlapping arrays. With no card, put the stand-in driver's folder on LD_LIBRARY_PATH.
"""

import copy
import os
import random
import sys
import textwrap

import lanefold as lf
import numpy as np
from oracle import assert_same, define, outcome

PRODUCTS = [
    "{r} = {a} @ {b}",
    "{r} = {a} @ {b} + {b}[0]",
    """{r} = np.zeros((len({a}), {b}.shape[1]), x.dtype)
for i in range(len({a})):
    for k in range({a}.shape[1]):
        for j in range({b}.shape[1]):
            {r}[i, j] += {a}[i, k] * {b}[k, j]""",
    """{r} = np.empty((len({a}), {b}.shape[1]), x.dtype)
for i in range(len({a})):
    for j in range({b}.shape[1]):
        dot = x[i, 0]
        for k in range({a}.shape[1]):
            dot += {a}[i, k] * {b}[k, j]
        {r}[i, j] = dot + (i + j) % 3""",
]
EACH = "for i in range(len(s)):\n"
ALONG = "    for j in range(s.shape[1]):\n"
STAGES = [
    "s = np.clip(s, -3, 3)",
    "s = s - s.max(axis=1, keepdims=True)",
    "s = s + s.sum(axis=1)[:, None] % 5",
    "s = s + s.argmin(axis=1).astype(s.dtype)[:, None]",
    "s = s + s[:, ::-1]",
    "s = s - s[:, :1]",
    "s = s - s.max(axis=0)",
    "s = s + s[::-1]",
    "s = np.cumsum(s % 2, axis=1).astype(s.dtype)",
    "s[s < 0] = 1",
    "s[:, 1:] = 2",
    "s *= x[:, :1]",
    "side[:] = s.min(axis=1)",
    "x[:, 0] = s[:, 0] % 3",
    f"{EACH}{ALONG}        if j > i:\n            s[i, j] = 0",
    f"{EACH}    total = 0.0\n{ALONG}        s[i, j] %= 4\n        total += s[i, j]\n"
    f"{ALONG}        s[i, j] += total % 3",
    f"{EACH}    top = s[i, -1]\n{ALONG}        top = max(top, s[i, j])\n    side[i] = top",
    f"{EACH}    for j in range(1, s.shape[1]):\n        s[i, j] = (s[i, j] + s[i, j - 1]) % 3",
    f"{EACH}{ALONG}        s[i, j] = 6.0 // float(s[i, j] + 9)",
]


def source_for(pick: random.Random) -> str:
    lines = [pick.choice(PRODUCTS).format(r="s", a="x", b="u")]
    lines += pick.choices(STAGES, k=pick.randrange(4))
    if pick.random() < 0.25:
        lines += [pick.choice(PRODUCTS).format(r="t", a="s", b="v"), "s = t % 7"]
    lines.append(pick.choice(PRODUCTS).format(r="r", a="s", b="w"))
    lines.append(pick.choice(["return r", "return r", "return r, s", "out[:] = r", "out += r"]))
    return "def kernel(x, u, v, w, side, out):\n" + textwrap.indent("\n".join(lines), "    ")


def arguments_for(pick: random.Random, rows: int, dtype: type) -> tuple:
    depth, length, width = (pick.choice([1, 2, 7, 16, 19, 70]) for _ in range(3))
    fault = pick.randrange(20)
    rows, length = rows * (fault != 0), length * (fault != 1)
    shapes = [(rows, depth), (depth, length), (length, length), (length + (fault == 2), width)]
    rng = np.random.default_rng(pick.randrange(1000))
    return tuple(rng.integers(-1, 2, it).astype(dtype) for it in [*shapes, rows, (rows, width)])


def overlapping(arguments: tuple) -> tuple:
    x, u, v, w, _, out = arguments
    return x, u, v, w, x[::-1, -1], w[::-1] if w.shape == out.shape else out


def check_seed(seed: int, target: str) -> bool:
    """Whether the kernel has a chain."""
    pick = random.Random(seed)
    source, dtype = source_for(pick), pick.choice([np.float32, np.float64, np.int32])
    function = define(source)
    kernel = lf.kernel(function, target=target)
    for rows in [*range(15, 20), 70]:
        theirs = arguments_for(pick, rows, dtype)
        ours = copy.deepcopy(theirs)
        if rows == 16 and pick.random() < 0.3:
            ours, theirs = overlapping(ours), overlapping(theirs)
        got, want = outcome(kernel, ours), outcome(function, theirs)
        try:
            assert_same(got, want, 1e-6)
            if not isinstance(want, Exception):
                assert_same(ours, theirs, 1e-6)
        except Exception as error:
            error.add_note(f"seed {seed}, {dtype}, {[it.shape for it in ours]}\n{source}")
            raise
    return "and the next" in kernel.explain(*ours)


if __name__ == "__main__":
    os.environ["LANEFOLD_EAGER_SCHEDULE"] = "1"
    first, last, *named = sys.argv[1:]
    seeds = range(int(first), int(last) + 1)
    chains = sum(check_seed(seed, named[0] if named else "cuda") for seed in seeds)
    print(f"{len(seeds)} kernels are right, and {chains} of them have a chain")
