"""A sample of the seeded random kernels; sweep.py runs as many as wanted."""

import pytest
from sweep import check_seed


@pytest.mark.parametrize("seed", range(30))
def test_on_the_cpu(seed):
    check_seed(seed)


@pytest.mark.parametrize("seed", range(1000, 1020))
def test_on_the_interpreter(seed):
    check_seed(seed, "interpreter")
