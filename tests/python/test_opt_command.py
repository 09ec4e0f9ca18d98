"""Options of `lanefold opt`."""

import pytest
from emulation import LANEFOLD, run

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
