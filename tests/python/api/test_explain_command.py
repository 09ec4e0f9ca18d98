"""`lanefold explain`, and the demo."""

import os
import pathlib
import subprocess
import sys

import lanefold
import numpy as np
import pytest
from PIL import Image

ROOT = pathlib.Path(__file__).parents[3]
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
        (["absent"], 2, "no function `absent` at its top level; it has größer, wrong"),
        (["wrong", "--signature", "f128"], 2, "not a type"),
        (["größer", "--target", "z80"], 2, "z80"),
        (["größer", "--target", "cuda"], 2, "such as --target sm_86"),
    ],
)
def test_exit_status(tmp_path, arguments, status, words):
    (tmp_path / "kernels.py").write_text(SOURCE)
    result = explain(tmp_path / "kernels.py", *arguments)
    assert result.returncode == status and words in result.stderr


def test_a_file_that_cannot_be_read(tmp_path):
    for path, cause in [(tmp_path, "Is a directory"), (tmp_path / "none.py", "No such file")]:
        result = explain(path, "f")
        assert result.returncode == 2 and cause in result.stderr


def test_a_report_that_cannot_be_written(tmp_path):
    (tmp_path / "kernels.py").write_text(SOURCE)
    with open("/dev/full", "w") as full:
        command = [PROGRAM, "explain", tmp_path / "kernels.py", "größer"]
        assert subprocess.run(command, stdout=full, stderr=subprocess.DEVNULL).returncode == 2


WITH_OPTIONS = """\
import os
import lanefold as lf

MODE = "reproducible"

@lf.kernel(math=MODE, bounds=False, threads=2)
def total(x: lf.f64[::1], n: int):
    s = 0.0
    for i in range(n):
        s += x[i]
    return s

MODE = "fast"
alias = total
plain = lf.kernel(total)
unchecked = lf.kernel(total, bounds=False)
unknown = lf.kernel(total, math=os.environ["MODE"])
spread = lf.kernel(total, **{"bounds": False})
"""


@pytest.mark.parametrize(
    ("arguments", "keeps_order", "checks"),
    [
        (["total"], True, False),
        (["alias"], True, False),
        (["total", "--math", "accurate"], False, False),
        (["plain"], False, True),
        (["unchecked"], False, False),
        (["spread", "--math", "reproducible"], True, True),
    ],
)
def test_options_in_the_source_are_followed(tmp_path, arguments, keeps_order, checks):
    (tmp_path / "kernels.py").write_text(WITH_OPTIONS)
    report = explain(tmp_path / "kernels.py", *arguments).stdout
    code = explain(tmp_path / "kernels.py", *arguments, "--source", "ir").stdout
    assert ("keeps the order" in report, "out of bounds" in code) == (keeps_order, checks)
    assert report and code


@pytest.mark.parametrize("name", ["unknown", "spread"])
def test_a_math_mode_that_cannot_be_read_is_refused(tmp_path, name):
    (tmp_path / "kernels.py").write_text(WITH_OPTIONS)
    result = explain(tmp_path / "kernels.py", name)
    assert result.returncode == 1 and "give --math" in result.stderr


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
