"""Kernels so long that the compiler cuts them into pieces, or stops looking down their chains."""

import re
import subprocess
import sys

import lanefold as lf
import numpy as np
import pytest
from oracle import check, define


def lines(count, *pattern, depth=1):
    return "".join(
        "    " * depth + line.format(k=k) + "\n" for k in range(count) for line in pattern
    )


def pieces_in(function, *arguments):
    return len(re.findall(r"define .*\.piece\d", lf.kernel(function).source("llvm", *arguments)))


def test_values_exits_and_errors_cross_pieces():
    step = "s = s * 0.5 + t * {k} - (s if s > t else -t) * 0.25"
    kernel = define(
        "def kernel(x, stop, at):\n    s = 1.0\n    for i in range(len(x)):\n        t = x[i]\n"
        + lines(300, step, depth=2)
        + "        if i == stop:\n            return s, i\n"
        + lines(300, step, depth=2)
        + "        s += x[at + i]\n"
        + lines(300, step, depth=2)
        + "    return s + t, -1\n"
    )
    x = np.linspace(-1, 1, 5)
    check(kernel, (x, 9, 0), (x, 2, 0), (x, 9, 3), targets=["cpu"])
    assert pieces_in(kernel, x, 0, 0) >= 4


def test_vectors_and_masks_cross_pieces():
    kernel = define(
        "def kernel(x, y):\n    for i in range(len(x)):\n        s = x[i]\n        up = s > 0\n"
        + lines(900, "s = (s * 0.5 if up else s - x[i]) + {k}", depth=2)
        + "        y[i] = s\n"
    )
    x = np.linspace(-1, 1, 77)
    check(kernel, (x, np.zeros(77)), targets=["cpu"])
    assert pieces_in(kernel, x, x) >= 2


def test_a_short_kernel_is_one_function():
    kernel = define("def kernel(s):\n" + lines(500, "s = s * s + {k}") + "    return s")
    assert pieces_in(kernel, 0.5) == 0


def test_many_branches_use_one_chain():
    step = "if x[{k}] > 0:", "    y[{k}] = n * 3 // 3 + s", "n += x[{k}] < 0.5", "s = s * 0.5 + n"
    kernel = define("def kernel(x, y):\n    n, s = 0, 0.0\n" + lines(70, *step))
    x = np.cos(np.arange(70.0))
    check(kernel, (x, np.zeros(70)), (x, np.zeros(60)), targets=["cpu"])


def test_many_loops_use_one_chain():
    step = "s = " + "(" * 10 + "s" + " * a + {k})" * 10, "for j in range(len(y)):", "    y[j] += s"
    kernel = define("def kernel(s, a, y):\n" + lines(24, *step) + "    return s")
    check(kernel, (1.0, 0.5, np.zeros(9)), (1.0, 0.5, np.zeros(0)), targets=["cpu"])
    # The first loop's chain is short, 16 more go by, and then every other loop gets a variable.
    assert lf.kernel(kernel).source("pin-chains", 1.0, 0.5, np.zeros(9)).count("while") == 4


def test_a_file_of_too_many_tokens_is_refused(tmp_path):
    path = tmp_path / "table.py"
    path.write_text("def kernel():\n    return 1\ntable = [" + "1," * 500_000 + "]\n")
    command = [sys.executable, "-m", "lanefold", "explain", path, "kernel", "--target", "cpu"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 1
    assert re.search(r"table.py:3:\d+: the file has more than 1000000 tokens", done.stderr)


def test_twin_nests_share_their_code():
    step = (
        "y[1:] += x[:-1] * {k}",
        "s += (y / 3.0).sum() * 0.{k}",
        "y[:-1] -= y[1:] * 0.5",
    )
    last = "    return s + x[n]"
    kernel = define("def kernel(x, y, n):\n    s = 0.0\n" + lines(100, *step) + last)
    x = np.linspace(0, 1, 5)
    check(kernel, (x, x * 2, 4), (x, x * 2, 5), (x, x[:3], 2), targets=["cpu"], math="reproducible")
    assert lf.kernel(kernel).source("ir", x, x.copy(), 4).count("call function") >= 100


def test_a_long_chain_of_lazy_arrays():
    steps = lines(20, "p = np.roll(p @ m, 1, 0).T")
    check(
        define(f"def kernel(p, m):\n{steps}    return p"),
        (np.eye(2, dtype=int), np.tri(2, dtype=int)),
        targets=["interpreter"],
    )


def test_accumulators_in_a_deep_nest():
    depth = 16
    down = "".join(
        lines(1, f"t{k} = 0", f"for i{k} in range(n if {k} < 3 else 1):", depth=k + 1)
        for k in range(depth)
    )
    up = "".join(lines(1, f"t{k} += t{k + 1}", depth=k + 2) for k in reversed(range(depth)))
    inner = lines(1, f"t{depth} = x[i0] * i1", depth=depth + 1)
    check(define(f"def kernel(x, n):\n{down}{inner}{up}    return t0"), (np.float32([1, 2, 3]), 3))


@pytest.mark.parametrize("jump", ["return s + {k}", "break", "continue"])
def test_many_jumps_in_a_row(jump):
    kernel = define(
        "def kernel(x, stop):\n    s = 0\n    for i in range(2):\n"
        + lines(150, "s += 1", "if x[{k}] == stop + i:", "    " + jump, depth=2)
        + "    return -s\n"
    )
    check(kernel, *((np.arange(150), stop) for stop in (0, 17, 90, 149, 200)))


def test_a_try_without_jumps_puts_nothing_under_a_flag():
    step = "try:", "    s += x[n + {k}]", "except IndexError:", "    s -= 1"
    kernel = define("def kernel(x, n):\n    s = 0\n" + lines(30, *step) + "    return s")
    check(kernel, (np.arange(20), 3))
    assert " " * 16 not in lf.kernel(kernel).source("ir", np.arange(20), 3)
