"""Random arithmetic on ints that come from floats and from int64 elements, near each limit."""

import os
import random

import lanefold as lf
import numpy as np
import pytest
from oracle import assert_same, define, outcome

SEEDS = range(int(40 * float(os.environ.get("LANEFOLD_SWEEP", 1))))
# A letter in braces is a part. For a capital one, the first choice ends the nesting.
GRAMMARS = {
    "x": ["x[i]", "y[i]", "u[i] * 0.7", "i / 3", "(u[i] - 9.5) / 3", "math.sqrt(u[i])"],
    "F": ["{x}", "({F} + {x})", "({F} - 255)", "({F} * 2.5)", "min({F}, 300.0)", "abs({F})"],
    "W": [
        "int(k[i])",
        "int(np.uint64(k[i]) >> 1 << 1)",
        "int({F})",
        "round({F})",
        "math.floor({F})",
    ],
    "c": ["0", "3", "255", "-7", "1000", "2**31", "2**40"],
    "n": ["a", "a", "b", "b", "n", "i", "{c}"],
    "I": [
        *["{n}", "({I} + {I})", "({I} - {I})", "({I} * {I})", "({I} // 7)", "({I} % n)"],
        *["min({I}, {n})", "max({I}, {n})", "min(255, max(0, {I}))", "abs({I})"],
        *["({I} if {I} < {n} else {n})", "(-{I})", "(~{I})", "({I} >> 3)", "({I} << (i % 5))"],
        *["({I} & {n})", "({I} | {n})", "({I} ^ {n})", "{n} ** 2", "({n} // (abs({n}) + 1))"],
        *["int({n} / 4)", "({n} % -9)"],
    ],
    "S": [
        *["out[i] = {I}", "t += {I}", "t = max(t, {I})", "out[{I} % 8] += 1"],
        *["out[min({I}, 7)] += 1", "if {I} < {I}: out[i] += {I} % 1000", "out[i] = {I} > x[i]"],
    ],
}
LOOP = """
def kernel(x, y, u, k, n, out):
    t = 0
    for i in range(len(x)):
        a, b = {W}, {W}
        {S}
        {S}
    return t % 1000003
"""


class Parts:
    def __init__(self, rng, depth):
        self.rng, self.depth = rng, depth

    def __getitem__(self, kind):
        choices = GRAMMARS[kind]
        text = choices[0] if self.depth < 0 and kind.isupper() else self.rng.choice(choices)
        return text.format_map(Parts(self.rng, self.depth - 1))


def arguments(rng, odd_count):
    data = np.random.default_rng(rng.getrandbits(32))
    x, y = data.uniform(-4, 9, 37), data.uniform(0, 300, 37).astype(np.float32)
    k = data.integers(-5, 50, 37)
    for place in rng.sample(range(37), odd_count):
        size = 2 ** rng.choice([19, 29, 30, 31, 40, 61, 62, 63])
        x[place] = y[place] = edge = rng.choice([size, -size, size - 1, 5 - size])
        k[place] = min(edge, 2**63 - 1)
    return x, y, data.integers(0, 256, 37, np.uint8), k, 11


@pytest.mark.parametrize("seed", SEEDS)
def test_against_cpython(seed):
    rng = random.Random(seed)
    function = define(LOOP.format_map(Parts(rng, 2)))
    kernel = lf.kernel(function, cache=False)
    for odd_count in (0, 0, 1, 1, 1, 1, 2, 2):
        given = arguments(rng, odd_count)
        ours, theirs = np.zeros((2, 37), np.int64)
        got, want = outcome(kernel, (*given, ours)), outcome(function, (*given, theirs))
        if isinstance(got, OverflowError) and ("bits" in str(got) or isinstance(want, IndexError)):
            # The int is larger than a kernel's, or than any index.
            continue
        assert_same(got, want)
        if not isinstance(want, Exception):
            assert_same(ours, theirs)
