"""The CUDA target with no card: its code is assembled, and run by the stand-in driver."""

import json
import re
import subprocess
import sys
import textwrap
from pathlib import Path

import arrays
import lanefold as lf
import loops
import numpy as np
import pytest
import race
import stand_in
import traps
from assemble_race import CASES, LANEFOLD
from oracle import assert_same, check, outcome
from stand_in import CUBIN_DEVICE, PTX_DEVICE, counting

simulated = lf.kernel(target="cuda", device=PTX_DEVICE)
race_cases = pytest.mark.parametrize("case", CASES, ids=lambda case: case.kernel.__name__)


@pytest.fixture(autouse=True)
def keeps_the_contract():
    with counting("breaches") as rises:
        yield
    assert rises["breaches"] == 0


@race_cases
@pytest.mark.parametrize("eager", ["0", "1"], ids=["plain", "eager"])
def test_race_kernel_in_simulation(case, eager, monkeypatch):
    """An eager schedule takes the plans for large sizes too."""
    monkeypatch.setenv("LANEFOLD_EAGER_SCHEDULE", eager)
    with counting("launches") as rises:
        race.check(case, simulated)
    assert rises["launches"] > 0


@pytest.mark.parametrize("case", traps.CASES, ids=lambda case: case[0].__name__)
def test_trap(case):
    function, make_arguments = case
    theirs, ours = make_arguments(), make_arguments()
    rtol = 1e-6 if function is traps.long_single_precision_sum else 0
    got = outcome(simulated(function), ours)
    assert_same((got, ours), (outcome(function, theirs), theirs), rtol)


def gather(x, indices, out):
    for i in range(len(indices)):
        out[i] = x[indices[i]]


def test_an_index_error_is_the_first_in_source_order():
    indices = np.zeros(1000, np.int64)
    indices[[300, 900]] = 7, -9
    check(gather, (np.ones(5), indices, np.ones(1000)), targets=["cuda"], device=PTX_DEVICE)


def test_threads_past_the_end_follow_no_index_that_was_overwritten(monkeypatch):
    def look_up(codes, table):
        for i in range(len(codes)):
            codes[i] = table[codes[i]]

    monkeypatch.setenv("LANEFOLD_EAGER_SCHEDULE", "1")
    arguments = np.arange(1500) % 3, np.array([10**9, 10**10, 10**11])
    check(look_up, arguments, targets=["cuda"], device=PTX_DEVICE, bounds=False)


def test_fast_math_uses_the_special_function_unit():
    def waves(x):
        return np.exp(np.sin(x)) + np.log(2 + np.cos(x))

    x = np.linspace(-3, 3, 100, dtype=np.float32)
    kernel = lf.kernel(waves, target="cuda", device=CUBIN_DEVICE, math="fast")
    assert_same(kernel(x), waves(x), 1e-5)
    assert set(re.findall(r"(\w+)\.approx", kernel.source("ptx", x))) == {
        "ex2",
        "lg2",
        "sin",
        "cos",
    }
    assert "approx" not in simulated(waves).source("ptx", x)


def test_reproducible_math_has_the_cpus_bits():
    arguments = [np.linspace(-k, k, 200) for k in (1, 2, 3, 4)]
    on_cpu = lf.kernel(arrays.haversine, math="reproducible")
    on_gpu = lf.kernel(arrays.haversine, target="cuda", device=PTX_DEVICE, math="reproducible")
    assert on_gpu(*arguments).tobytes() == on_cpu(*arguments).tobytes()


def test_a_known_card_gets_a_checked_cubin_and_another_gets_ptx():
    x = np.ones(5, np.float32)
    for device, loads, remark in [
        (CUBIN_DEVICE, "cubins", r"sm_86: \d+ registers, no spills, 0 bytes of shared memory"),
        (PTX_DEVICE, "ptx", "PTX for sm_90, left to the driver.*does not know sm_121"),
    ]:
        kernel = lf.kernel(loops.saxpy, target="cuda", device=device)
        with counting("cubins", "ptx") as rises:
            kernel(2, x, x, np.empty_like(x))
        assert rises == {"cubins": 0, "ptx": 0, loads: 1}
        assert re.search(remark, kernel.explain(2, x, x, x))


def test_a_name_that_ptx_cannot_spell():
    def größe(x):
        return x + 1

    assert_same(lf.kernel(größe, target="cuda", device=CUBIN_DEVICE)(np.ones(2)), np.full(2, 2.0))


def test_the_callers_context_stays_current():
    x = np.ones(3)
    with stand_in.context(CUBIN_DEVICE):
        before = stand_in.current_context()
        simulated(gather)(x, np.arange(3), x.copy())
        assert stand_in.current_context() == before
    assert stand_in.current_context() is None


PRELUDE = """
import os
import numpy as np
import lanefold as lf

@lf.kernel(target="cuda")
def twice(x):
    return 2 * x

def attempt():
    try:
        print(twice(np.ones(2)), flush=True)
    except RuntimeError as error:
        print(error, flush=True)
"""


def run_script(folder, text, **variables):
    script = folder / "script.py"
    script.write_text(PRELUDE + textwrap.dedent(text))
    environment = stand_in.environment(**variables)
    done = subprocess.run(
        [sys.executable, script], env=environment, capture_output=True, text=True, timeout=60
    )
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def test_with_no_driver_only_running_fails(tmp_path):
    (tmp_path / "libcuda.so.1").write_text("not a library, but it hides any real one")
    script = "attempt(); print(twice.source('ptx', np.ones(2)), twice.explain(np.ones(2)))"
    output = run_script(tmp_path, script, LD_LIBRARY_PATH=str(tmp_path))
    assert output.startswith("there is no CUDA driver: ")
    assert ".target sm_80" in output and re.search(r"sm_80: \d+ registers", output)


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ({"STAND_IN_CARDS": ""}, "cuInit failed: .*CUDA_ERROR_NO_DEVICE"),
        ({"STAND_IN_CARDS": "52"}, "an sm_52 card, and Lanefold needs sm_60 or newer"),
        ({"STAND_IN_CARDS": "72"}, r"\[2. 2.\].*PTX for sm_70"),
        ({"STAND_IN_CARDS": "75"}, r"\[2. 2.\].*sm_75: \d+ registers"),
        ({"STAND_IN_DRIVER": "11070"}, "status 222\nptxas fatal: the .version is newer"),
        ({"STAND_IN_DRIVER": "12040"}, r"\[2. 2.\].*newer than the driver"),
        ({"LANEFOLD_CUDA_BIN": "/nowhere"}, r"\[2. 2.\].*left to the driver.*cannot find"),
    ],
)
def test_other_machines(tmp_path, variables, expected):
    script = "attempt()\n" + ("print(twice.explain(np.ones(2)))" if "2. 2." in expected else "")
    assert re.search(expected, run_script(tmp_path, script, **variables), re.DOTALL)


@pytest.mark.parametrize(("card", "release"), [("86", "11.5"), ("120", "12.6")])
def test_an_old_ptxas_is_passed_over(tmp_path, card, release):
    for tool in ("ptxas", "nvdisasm"):
        (tmp_path / tool).write_text(f"#!/bin/sh\necho 'Cuda tools, release {release}'\n")
        (tmp_path / tool).chmod(0o755)
    script = "attempt(); print(twice.explain(np.ones(2)))"
    output = run_script(tmp_path, script, LANEFOLD_CUDA_BIN=str(tmp_path), STAND_IN_CARDS=card)
    assert output.startswith("[2. 2.]") and f"ptxas is from CUDA {release}" in output


def test_a_forked_child_is_told_why_it_cannot_run(tmp_path):
    script = """
        attempt()
        if os.fork() == 0:
            attempt()
        else:
            os.wait()
            attempt()
    """
    before, child, after = run_script(tmp_path, script, STAND_IN_CARDS="121").splitlines()
    assert before == after == "[2. 2.]" and "forked" in child


def test_ctrl_c_stops_a_loop_of_launches(tmp_path):
    script = """
        import signal

        @lf.kernel(target="cuda")
        def for_ever(x):
            while x[0] < 1:
                x[1:] += x[0]

        signal.signal(signal.SIGALRM, signal.default_int_handler)
        for_ever(np.ones(10**5))
        signal.setitimer(signal.ITIMER_REAL, 0.1)
        try:
            for_ever(np.zeros(10**5))
        except KeyboardInterrupt:
            for_ever(np.ones(10**5))
            attempt()
    """
    assert run_script(tmp_path, script, STAND_IN_CARDS="121") == "[2. 2.]\n"


def test_cubins_are_cached_for_each_architecture(tmp_path):
    """The two newer cards share their PTX."""
    for card, cubins in [("100", 1), ("100", 1), ("120", 2)]:
        variables = {"LANEFOLD_CACHE_DIR": str(tmp_path / "c"), "STAND_IN_CARDS": card}
        assert run_script(tmp_path, "attempt()", **variables) == "[2. 2.]\n"
        assert sum(b"\x7fELF" in path.read_bytes() for path in tmp_path.glob("c/*/*")) == cubins


def test_a_cubin_with_a_hazard_is_neither_loaded_nor_written(tmp_path):
    """Through a ptxas that assembles as usual, and then drops every wait."""
    tools = next(Path(np.__file__).parents[1].glob("nvidia/cu*/bin"))
    (tmp_path / "nvdisasm").symlink_to(tools / "nvdisasm")
    (tmp_path / "ptxas").write_text(
        textwrap.dedent(f"""\
        #!{sys.executable}
        import pathlib, struct, subprocess, sys
        subprocess.run([{str(tools / "ptxas")!r}, *sys.argv[1:]], check=True)
        if "-o" in sys.argv:
            path = pathlib.Path(sys.argv[sys.argv.index("-o") + 1])
            data = bytearray(path.read_bytes())
            table, size, count = struct.unpack_from("<Q10xHH", data, 40)
            for header in range(table, table + size * count, size):
                flags, first, length = struct.unpack_from("<Q8xQQ", data, header + 8)
                for at in range(first, first + length, 16) if flags & 4 else ():
                    word = int.from_bytes(data[at : at + 16], "little") & ~(63 << 116)
                    data[at : at + 16] = word.to_bytes(16, "little")
            path.write_bytes(data)
        """)
    )
    (tmp_path / "ptxas").chmod(0o755)
    variables = {"LANEFOLD_CUDA_BIN": str(tmp_path), "LANEFOLD_CACHE_MB": "0"}
    output = run_script(tmp_path, "attempt()", **variables)
    assert "does not pass the SASS check" in output and "read-after-write" in output

    options = ["--target", "sm_86", "--signature", "f64[::1]", "-o", tmp_path / "out"]
    done = subprocess.run(
        [LANEFOLD, "compile", tmp_path / "script.py", "twice", *options],
        env=stand_in.environment(**variables),
        capture_output=True,
        text=True,
    )
    assert done.returncode != 0 and "does not pass the SASS check" in done.stderr
    assert not list(tmp_path.glob("out/*"))


def test_the_card_check(tmp_path):
    script = Path(race.__file__).parents[1] / "gpu/card/check.py"
    options = ["--only=cuda", f"--cuda-device={PTX_DEVICE}", "--size=tiny", "saxpy, large"]
    output = subprocess.check_output(
        [sys.executable, script, *options], cwd=tmp_path, env=stand_in.environment(), text=True
    )
    assert "of copy bandwidth" in output and "cuda: 1/1 right" in output
    assert json.loads((tmp_path / "report.json").read_text())["cuda"]["saxpy, large"]["seconds"] > 0
