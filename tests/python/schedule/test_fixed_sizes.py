"""Sizes that are constants settle the scheduler's tests, so a nest may get only one version."""

import cases
import field_cases
import lanefold as lf
import neighbours
import numpy as np
import pytest
import race
from oracle import check, define
from test_diagonals import time_warp
from test_scheduler import numbers

CASES = cases.LOOPS + cases.ARRAYS + field_cases.FIELDS + neighbours.SUITES["neighbours"]


def with_fixed_sizes(function, arguments):
    """A function that calls it on copies of constant shape, and with its ints as constants."""
    names = [f"x{k}" for k in range(len(arguments))]
    lines = [f"def kernel({', '.join(names)}):"]
    for name, argument in zip(names, arguments, strict=True):
        if isinstance(argument, np.ndarray):
            lines += [f"copy = np.empty({argument.shape}, {name}.dtype)", f"copy[...] = {name}"]
            lines += [f"{name} = copy"]
        elif isinstance(argument, int):
            lines += [f"{name} = {argument}"]
    lines += [f"result = function({', '.join(names)})"]
    lines += [f"return {names[-1]} if result is None else result"]
    return define("\n ".join(lines), function=function)


def test_columns_that_are_always_tall_and_narrow():
    def column_sums(x):
        return x.sum(axis=0)

    call = (numbers(100_000, 12),)
    check(with_fixed_sizes(column_sums, call), call, targets=["cpu"])


def test_a_recurrence_whose_rows_are_always_long():
    call = numbers(60), numbers(90, high=5)
    check(with_fixed_sizes(time_warp, call), call, targets=["cpu"])


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.kernel.__name__)
def test_a_race_kernel_gives_what_it_does_for_any_size(case):
    inputs = case.inputs(*case.full)
    fixed = lf.kernel(with_fixed_sizes(case.kernel, inputs))
    assert race.agrees(case, fixed(*inputs), race.bind(lf.kernel(case.kernel), inputs)())
