"""The arguments of what a kernel raises, against CPython's."""

import collections
import enum

import lanefold as lf
import numpy as np
import pytest
from oracle import TARGETS, define, outcome


class Diverged(Exception):
    def __init__(self, step, *, error):
        super().__init__(f"step {step + 1}", error)


Point = collections.namedtuple("Point", "x y")
Level = enum.IntEnum("Level", "LOW HIGH")


@pytest.mark.parametrize(
    "statement",
    [
        'raise ValueError(f"{x:.2f} {n:5d} {n:#x} {x:>{n}.{n - 5}e} {n:,} {x:%} {{{x}}}")',
        'raise ValueError(f"{x=} {n = :03} {a[0]=!s} {a[0]!r} {word!r:>8} {word!a} {n > 1}")',
        'raise ValueError(f"{a[0]} {a.shape} {a.dtype} {np.uint64(2**63 + 5)} {2**70} {None}")',
        'raise ValueError(f"{Point(n, x)} {[n, word]} {Level.HIGH!r} {complex(x, 1):.1f}")',
        'raise ValueError(f"{x if n > 7 else n} {None if n > 7 else a[1]}")',
        'raise ValueError(f"{x:d}")',
        "raise KeyError(n)",
        "raise KeyError(a[1])",
        "raise KeyError((n, word))",
        'raise ValueError("")',
        "raise ValueError",
        'raise OSError(n, "a\\0b")',
        "raise Diverged(n, error=x)",
        'raise np.linalg.LinAlgError(f"{x:.1f}")',
        "assert n < 0, x",
        'assert n < 0, f"{x:8.3f}"',
        "assert n < 0",
        'for v in a: assert v < 0.2, f"{v:.3f}"',
    ],
)
def test_an_exception_has_the_arguments_that_it_has_in_cpython(statement):
    source = f"def kernel(a, x, n, word):\n {statement}"
    function = define(source, Diverged=Diverged, Point=Point, Level=Level)
    for target in TARGETS:
        kernel = lf.kernel(function, target=target)
        for n in (7, 12):
            arguments = (np.float32([0.1, 0.25]), -1234.5678, n, "café")
            got, want = outcome(kernel, arguments), outcome(function, arguments)
            assert (type(got), repr(got.args)) == (type(want), repr(want.args))


def test_a_value_that_a_check_cannot_carry_shows_its_type():
    def kernel(a):
        raise ValueError(f"{a!r:>4} {tuple(a[k] for k in range(9))[7:]} {a}")

    with pytest.raises(ValueError, match=r"^<a 1-D array of float64> \(np.float64\(7.0\), "):
        lf.kernel(kernel)(np.arange(9.0))
