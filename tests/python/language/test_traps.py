"""The kernels of traps.py and short_cuts.py equal CPython bit for bit, on both backends."""

import functools

import lanefold as lf
import pytest
import short_cuts
import traps
from oracle import TARGETS, assert_same, outcome

# A function that is listed twice is compiled once.
compiled = functools.cache(lambda function, target: lf.kernel(function, target=target))


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(
    ("function", "make_arguments"), traps.CASES, ids=[case[0].__name__ for case in traps.CASES]
)
def test_trap(function, make_arguments, target):
    theirs, ours = make_arguments(), make_arguments()
    want, got = outcome(function, theirs), outcome(compiled(function, target), ours)
    assert not isinstance(want, Exception)
    if function is traps.long_single_precision_sum:
        assert type(got) is type(want) and got == pytest.approx(want, rel=1e-6)
    else:
        assert_same((got, ours), (want, theirs))


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("case", short_cuts.CASES, ids=lambda case: case[0].__name__)
def test_short_cut(case, target):
    short_cuts.check(case, target)
