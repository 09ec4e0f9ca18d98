"""The notebook-style examples run, and find what they should."""

import subprocess
import sys
from pathlib import Path

EXAMPLES = Path(__file__).parents[3] / "examples"


def output_of(folder, *arguments):
    command = [sys.executable, *arguments]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True).stdout


def test_the_fit_finds_the_true_rates(tmp_path):
    assert "fitted [0.5  0.15 0.1 ]" in output_of(tmp_path, EXAMPLES / "fit_epidemic.py")
    assert (tmp_path / "epidemic.png").read_bytes().startswith(b"\x89PNG")


def test_the_numba_program_gives_numbas_clusters(tmp_path):
    printed = output_of(tmp_path, "-m", "lanefold.numba", EXAMPLES / "switch_from_numba.py")
    assert "sizes: [9974, 9994, 9995, 9997, 10006, 10008, 10008, 10018]" in printed
    assert "threaded" in printed
