"""What users kept from an earlier release still opens. tests/stored/write.sh wrote the files."""

import json
import os
import pickle
import re
import runpy
import shutil
from pathlib import Path

import numpy as np
import pytest
import stand_in
from emulation import LANEFOLD, run
from launch_files import Launcher

STORED = Path(__file__).parents[2] / "stored" / "0.1.0"
KERNELS = STORED / "kernels.py"


@pytest.mark.parametrize("name", sorted(path.name for path in STORED.glob("*.ir")))
def test_ir_text_opens_whole(name, tmp_path):
    stored = (STORED / name).read_text()
    assert "lanefold ir 1\n" in stored
    printed = run(LANEFOLD, "opt", STORED / name).decode()
    # Kernels with indices are respelled, and tests/cpp/ir/opaque_index_test.cpp runs those.
    if ": index" not in stored and ":index" not in stored:
        migrated = re.sub(r"( for %.*)@rare", r"\1@plain", stored)
        assert printed.partition("\n")[2] == migrated.partition("\n")[2]
    (tmp_path / name).write_text(printed)
    assert run(LANEFOLD, "opt", tmp_path / name).decode() == printed


def test_ir_text_goes_on_through_the_passes():
    passes = "simplify,lower-index,guard,simplify,schedule"
    assert b"@no_overlap" in run(LANEFOLD, "opt", STORED / "smooth.ir", "--passes", passes)
    on_gpu = ("--target", "vulkan", "--passes", passes)
    assert b"launch " in run(LANEFOLD, "opt", STORED / "gather.ir", *on_gpu)


def test_a_launch_description_runs_and_is_called_as_a_new_one_is(tmp_path):
    stand_in.driver()
    for kind in ("ll", "ptx", "cubin"):
        shutil.copy(STORED / f"gather.{kind}", os.environ["LANEFOLD_CUDA_KEEP"])
    run(LANEFOLD, "compile", KERNELS, "gather", "--target", "sm_86", "-o", tmp_path)
    paths = STORED / "gather.json", tmp_path / "gather.json"
    old, new = (json.loads(path.read_text()) for path in paths)
    assert old.keys() <= new.keys()
    for field in ("format", "version", "signature", "code", "arguments", "result"):
        assert old[field] == new[field]
    for path in paths:
        with stand_in.context(stand_in.CUBIN_DEVICE):
            launcher, x, out = Launcher(path), np.arange(5.0) * 2, np.zeros(3)
            launcher(x, np.array([4, -4, 0]), out)
            assert out.tolist() == [8, 2, 0]
            with pytest.raises(IndexError, match="index 7 .* size 5"):
                launcher(x, np.array([0, 7, 9]), out)


def test_a_pickle_keeps_its_names_and_options():
    shade = pickle.loads((STORED / "shade.pickle").read_bytes())
    x = np.arange(10.0)
    want = runpy.run_path(str(KERNELS))["shader"](0.25)(x)
    assert np.array_equal(shade(x), want)
    assert (shade._options["math"], shade._options["threads"]) == ("reproducible", 2)
    assert np.array_equal(pickle.loads(pickle.dumps(shade))(x), want)


@pytest.mark.parametrize("headers", ["stored", "new"])
def test_a_c_caller_links_with_new_objects(headers, tmp_path):
    names = ("gather", "smooth", "energy")
    run(LANEFOLD, "compile", KERNELS, *names, "--target", "x86-64-v2", "-o", tmp_path)
    caller = STORED / "caller.c"
    if headers == "new":
        caller = shutil.copy(caller, tmp_path)
    objects = [tmp_path / f"{name}.o" for name in names]
    run("clang-22", "-std=c99", "-Wall", "-Werror", caller, *objects, "-o", tmp_path / "caller")
    assert run(tmp_path / "caller") == b"1 30 10\n1\n1\n1\n2 2 3 4 3\n1 91\n"
