"""A sample of the seeded random kernels; sweep.py runs as many as wanted."""

from pathlib import Path

import pytest
import sweep
from oracle import run_script
from random_programs import check_program_of


@pytest.mark.parametrize("seed", range(30))
def test_on_the_cpu(seed):
    sweep.check_seed(seed)


@pytest.mark.parametrize("seed", range(1000, 1020))
def test_on_the_interpreter(seed):
    sweep.check_seed(seed, "interpreter")


@pytest.mark.parametrize("seed", [*range(sweep.FIRST_PROGRAM, sweep.FIRST_PROGRAM + 24), 1_019_882])
def test_programs(seed):
    check_program_of(seed, "cpu" if seed % 4 else "interpreter")


def test_programs_with_a_collection_at_every_allocation(tmp_path):
    script = f"""
        import sys
        sys.path.append({str(Path(sweep.__file__).parent)!r})
        from random_programs import check_program_of
        print(len([check_program_of(seed) for seed in range(8)]))
    """
    assert run_script(script, tmp_path, LANEFOLD_STRESS_HEAP="1") == "8\n"
