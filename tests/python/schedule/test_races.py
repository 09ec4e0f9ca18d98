"""The kernels of the later races give CPython's answer, with and without every transformation."""

import containers
import fresh_1
import fresh_2
import fresh_3
import fresh_4
import library
import neighbours
import pytest
from oracle import check, check_program

CASES = [
    case
    for module in (neighbours, library, fresh_1, fresh_2, fresh_3, fresh_4)
    for suite in module.SUITES.values()
    for case in suite
]


@pytest.mark.parametrize("is_eager", ["0", "1"])
@pytest.mark.parametrize("case", CASES, ids=lambda case: case.kernel.__name__)
def test_a_kernel_on_small_inputs(case, is_eager, monkeypatch):
    monkeypatch.setenv("LANEFOLD_EAGER_SCHEDULE", is_eager)
    check(case.kernel, case.inputs(*case.tiny), rtol=1e-4, targets=["cpu"])


@pytest.mark.parametrize("case", containers.SUITES["containers"], ids=lambda c: c.kernel.__name__)
def test_a_program_on_small_inputs(case):
    check_program(case.kernel, case.inputs(*case.tiny), rtol=1e-9, targets=["cpu"])
