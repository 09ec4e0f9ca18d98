"""`lanefold explain`, and the demo."""

import os
import pathlib
import subprocess
import sys

import lanefold
import numpy as np
import pytest
from PIL import Image

ROOT = pathlib.Path(__file__).parents[2]
PROGRAM = pathlib.Path(lanefold._native.__file__).parents[2] / "bin" / "lanefold"
SOURCE = """\
import lanefold as lf

def größer(x: lf.f32[::1], out: lf.f32[::1]):
\tfor i in range(len(x)):
\t\tout[i] = max(x[i], 0)

def wrong(x):
\tprint(x)
"""


def explain(*arguments):
    return subprocess.run([PROGRAM, "explain", *arguments], capture_output=True, text=True)


def test_a_file_as_windows_saves_it_gives_the_same_report(tmp_path):
    path = tmp_path / "kernels.py"
    path.write_text(SOURCE)
    clean = explain(path, "größer", "--target", "cpu")
    path.write_text(SOURCE, "utf-8-sig", newline="\r\n")
    assert clean.returncode == 0 and "vectorized" in clean.stdout
    assert explain(path, "größer").stdout == clean.stdout
    other = explain(path, "größer", "--signature", "f64[:], i8[::1]").stdout
    assert other.startswith("größer(f64[:], i8[::1])")


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        (["wrong", "--signature", "int"], 1, "kernels.py:8:2: `print`"),
        (["wrong"], 1, "the type of `x` is not known"),
        (["absent"], 2, "no function `absent`"),
        (["wrong", "--signature", "f16"], 2, "not a type"),
        (["größer", "--target", "z80"], 2, "z80"),
    ],
)
def test_exit_status(tmp_path, arguments, status, words):
    (tmp_path / "kernels.py").write_text(SOURCE)
    result = explain(tmp_path / "kernels.py", *arguments)
    assert result.returncode == status and words in result.stderr


def test_a_file_that_cannot_be_read(tmp_path):
    assert [explain(path, "f").returncode for path in (tmp_path, tmp_path / "none.py")] == [2, 2]


def test_the_demo(tmp_path):
    def demo(name):
        command = [sys.executable, ROOT / "examples" / "demo.py", name]
        environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
        return subprocess.run(
            command, capture_output=True, text=True, cwd=tmp_path, env=environment
        )

    step = np.zeros((20, 30), np.uint16)
    step[:, 15:] = 50000
    Image.fromarray(step).save(tmp_path / "step.png")
    result = demo("step.png")
    assert result.returncode == 0 and "vectorized" in result.stdout
    edges = np.asarray(Image.open(tmp_path / "out" / "step-edges.png"))[:, 60:]
    assert set(np.flatnonzero(edges[10])) == {14, 15}
    missing = demo("none.png")
    assert missing.returncode == 2 and "Traceback" not in missing.stderr
