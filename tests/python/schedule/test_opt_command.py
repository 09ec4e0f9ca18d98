"""Options of `lanefold opt`."""

import re
import subprocess
from pathlib import Path

import lanefold as lf
import numpy as np
import pytest
from emulation import LANEFOLD, run
from test_blocks import cholesky, eliminate, two_layers
from test_diagonals import time_warp

PLANS = Path(__file__).parents[2] / "plans"

SELECTS = """lanefold ir 2
kernel k(%p: ptr, %q: ptr, %n: i64 within [0, 1000], %m: i64) {
  %a = array<f32>(%p, %n, 4)
  %b = array<f32>(%q, %n, 4)
  for %i: i64 in range(0, %n) @no_overlap {
    %x: f32 = load %a[%i]
    %old: f32 = load %b[%i]
    store %b[%i] = select(lt(7, %i), select(lt(%i, %m), %x, 0:f32), %old)
  }
}
"""


@pytest.mark.parametrize("target", ["x86-64-v2", "x86-64-v3", "neon", "vulkan"])
def test_selects_become_gates_on_any_target_if_asked(target, tmp_path):
    (tmp_path / "k.ir").write_text(SELECTS)
    command = (LANEFOLD, "opt", tmp_path / "k.ir", "--passes", "simplify", "--target", target)
    assert b" when " not in run(*command)
    text = run(*command, "--cheap-masks").decode()
    assert "select" not in text and text.count("load") == 1
    assert "[%i] when lt(%i, %m)" in text and "= %x when " in text


def opt(text, folder, *options, plan=None):
    """What `lanefold opt` prints, with an error in place of its file's name."""
    (folder / "k.ir").write_text(text)
    if plan is not None:
        (folder / "k.plan").write_bytes(plan.encode())
        options += ("--plan", "k.plan")
    done = subprocess.run(
        [LANEFOLD, "opt", "k.ir", *options], cwd=folder, capture_output=True, text=True
    )
    assert done.returncode == (1 if done.stderr else 0)
    return done.stdout + done.stderr.removeprefix("k.plan: ")


@pytest.mark.parametrize("file", sorted(PLANS.glob("*.ir")), ids=lambda file: file.stem)
def test_a_plan_gives_its_result(file, tmp_path):
    text, plan, result = re.split(r"^# (?:plan|result)\n", file.read_text(), flags=re.MULTILINE)
    assert (
        opt(
            text,
            tmp_path,
            "--passes",
            "simplify",
            "--target",
            "cpu" if "thread" in plan or "wave" in plan else "x86-64-v3",
            plan=plan,
        )
        == result
    )


def test_a_plan_may_be_saved_on_windows(tmp_path):
    plan = "split i by 4  # strips\n\nunswitch\ti 1\n"
    text = SELECTS.replace("lt(7, %i)", "lt(7, %m)").replace("%old)\n", "%old) when lt(%m, %n)\n")
    clean = opt(text, tmp_path, plan=plan)
    assert "i_strip" in clean
    assert opt(text, tmp_path, plan="\ufeff" + plan.replace("\n", "\r\n")) == clean


ROUNDS = {
    "shape": "unorder-checks",
    "divide": "mirror",
    "overlap": "gate-branches",
    "schedule": "overlap",
}


@pytest.mark.parametrize("function", [cholesky, eliminate, time_warp, two_layers])
def test_a_printed_plan_replays_to_the_same_loops(function, tmp_path):
    def loops_of(text):
        return [re.findall(r"^ *|@\S+", line) for line in text.splitlines() if " in range(" in line]

    arguments = [np.ones(3 if function is time_warp else (3, 3))] * function.__code__.co_argcount
    steps = 0
    for name, before in ROUNDS.items():
        text = lf.kernel(function).source(before, *arguments)
        plan = opt(text, tmp_path, "--target", "cpu", "--passes", name, "--print-plan")
        chosen = opt(text, tmp_path, "--target", "cpu", "--passes", name)
        assert loops_of(opt(text, tmp_path, "--target", "cpu", plan=plan)) == loops_of(chosen)
        steps += len(plan.splitlines())
    assert steps > 3


def test_a_summary_has_distances_reductions_and_footprints(tmp_path):
    text = """lanefold ir 2
kernel k(%a: ptr, %x: ptr, %n: i64 within [0, 1000]) {
  %table = array<f64>(%a, %n, %n, 8000, 8)
  %line = array<f32>(%x, 2000, 4)
  for %i: i64 in range(1, %n) @no_overlap {
    %r: f32 = for %j: i64 in range(0, sub(%n, 2)) with (%sum: f32 = 0:f32) @no_overlap {
      %above: f64 = load %table[sub(%i, 1), add(%j, 2)]
      %term: f32 = load %line[add(%i, %j)]
      store %table[%i, %j] = %above
      yield add(%sum, %term)
    }
  }
}
"""
    assert opt(text, tmp_path, "--print-summary").splitlines() == [
        "i: covers 8*i*j+4*(i+j) bytes",
        "  store a on line 9 -> load a on line 7, at i 1, j -2",
        "  j: covers 12*j bytes",
        "    sum is a reduction by add",
    ]
