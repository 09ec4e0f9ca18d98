"""What `lanefold compile` writes for GPUs. The CUDA files are then run, by launch_files.py."""

import json
import re
import subprocess

import lanefold as lf
import numpy as np
import pytest
import race
import radv
import stand_in
from assemble_race import ARCHITECTURES, CASES, LANEFOLD, assemble
from launch_files import Launcher
from stand_in import CUBIN_DEVICE

import sass

CASE_NAMED = {case.kernel.__name__: case for case in CASES}


@pytest.fixture(autouse=True)
def keeps_the_contract():
    with stand_in.counting("breaches") as rises:
        yield
    assert rises["breaches"] == 0


def gather(x, indices, out):
    for i in range(len(indices)):
        out[i] = x[indices[i]]


def size(x):
    return len(x)


@pytest.mark.parametrize(
    ("name", "architecture"),
    [
        ("dot", "sm_80"),
        ("histogram", "sm_86"),
        ("jacobi", "sm_89"),
        ("layer_norm", "sm_90"),
        ("dot", "sm_75"),
        ("jacobi", "sm_100"),
        ("histogram", "sm_120"),
    ],
)
def test_race_kernel_assembles_and_runs_from_its_files(name, architecture, tmp_path):
    """A sample; assemble_race.py takes every kernel through every architecture."""
    case = CASE_NAMED[name]
    entries = assemble(case, architecture, tmp_path)
    assert entries and all(e["registers"] > 0 and e["spilled_bytes"] == 0 for e in entries)
    description = tmp_path / f"{name}.json"
    written_for = min(int(architecture.removeprefix("sm_")), 90)
    assert f".target sm_{written_for}" in description.with_suffix(".ptx").read_text()
    with stand_in.context(stand_in.DEVICE_OF[architecture]):
        race.check(case, lambda _: Launcher(description))


def test_a_large_tile_leaves_room_for_a_second_group(tmp_path):
    for entry in assemble(CASE_NAMED["matmul"], "sm_90", tmp_path):
        assert 2 * entry["threads"] * entry["registers"] <= 65536 and entry["spilled_bytes"] == 0


def test_a_tile_does_not_spill_on_amd_cards(tmp_path):
    for most in radv.statistics(CASE_NAMED["min_plus"], tmp_path).values():
        assert most["VGPRs"] > 0 and most["Spilled VGPRs"] == 0


def test_a_streams_loads_are_wide_and_come_first(tmp_path):
    assemble(CASE_NAMED["saxpy"], "sm_86", tmp_path)
    _, path = sass.per_element(list(sass.functions_in(tmp_path / "saxpy.cubin").values()), False)
    accesses = re.findall(r"(LDG|STG)\S*\.128", "\n".join(path))
    assert accesses == ["LDG"] * 4 + ["STG"] * 2


def test_an_error_is_raised_from_the_files_too(tmp_path):
    signature = "f64[::1], i64[::1], f64[::1]"
    options = ["--target", "sm_86", "--signature", signature, "-o", tmp_path]
    subprocess.run([LANEFOLD, "compile", __file__, "gather", *options], check=True)
    with stand_in.context(CUBIN_DEVICE), pytest.raises(IndexError, match="index 7 .* size 5"):
        Launcher(tmp_path / "gather.json")(np.ones(5), np.array([0, 7, 9]), np.ones(3))


def test_targets_lists_the_devices():
    output = subprocess.check_output([LANEFOLD, "targets"], env=stand_in.environment(), text=True)
    assert re.search(r"cuda +0 +Stand-in 86 \(sm_86, 256 MiB\)", output)
    assert all(name in output for name in (*ARCHITECTURES, "vulkan"))


def test_one_spirv_module_holds_every_entry(tmp_path):
    entries = assemble(CASE_NAMED["jacobi"], "vulkan", tmp_path)
    assert json.loads((tmp_path / "jacobi.json").read_text())["code"] == "jacobi.spv"
    subprocess.run(["spirv-val", "--target-env", "vulkan1.2", tmp_path / "jacobi.spv"], check=True)
    text = subprocess.check_output(["spirv-dis", tmp_path / "jacobi.spv"], text=True)
    names = re.findall(r'OpEntryPoint GLCompute \S+ "(\w+)"', text)
    assert len(names) > 1 and names == [entry["name"] for entry in entries]


def test_a_kernel_with_no_launch_is_refused(tmp_path):
    options = ["--target", "sm_86", "--signature", "f64[::1]", "-o", tmp_path]
    command = [LANEFOLD, "compile", __file__, "size", *options]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 2 and "no GPU code" in done.stderr and not list(tmp_path.iterdir())


@pytest.mark.parametrize(("target", "threads"), [("vulkan", 128), ("sm_86", 256)])
def test_opt_runs_the_gpu_passes(target, threads, tmp_path):
    x = np.ones(3)
    (tmp_path / "k.ir").write_text(lf.kernel(gather).source("ir", x, np.arange(3), x))

    def opt(passes):
        command = [LANEFOLD, "opt", tmp_path / "k.ir", "--target", target, "--passes", passes]
        return subprocess.run(command, capture_output=True, text=True)

    text = opt("simplify,lower-index,guard,schedule,record-errors,close-launches").stdout
    assert f"@threads({threads})" in text and "@atomic(max)" in text
    refused = opt("vectorize")
    assert refused.returncode == 2 and "split-searches" in refused.stderr
