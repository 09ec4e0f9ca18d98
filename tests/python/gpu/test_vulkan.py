"""The Vulkan target on the first device, which in CI is Debian's lavapipe."""

import os
import re
import subprocess
import sys

import gpu_cases
import lanefold as lf
import loops
import numpy as np
import pytest
import race
import short_cuts
import traps
from cases import SUITES
from oracle import assert_same, check, outcome, run_script
from sweep import check_seed

vulkan = lf.kernel(target="vulkan")


def device_note(text):
    return text in vulkan(loops.dot).explain(np.ones(1), np.ones(1))


@pytest.mark.parametrize(
    "case", [case for suite in SUITES.values() for case in suite], ids=lambda c: c.kernel.__name__
)
def test_race_kernel(case):
    race.check(case, vulkan)


@pytest.mark.parametrize("case", traps.CASES, ids=lambda case: case[0].__name__)
def test_trap(case):
    function, make_arguments = case
    if function is traps.float32_range_edges and device_note("flushes subnormal"):
        pytest.skip("the device flushes subnormals")
    theirs, ours = make_arguments(), make_arguments()
    rtol = 1e-6 if function is traps.long_single_precision_sum else 0
    got = outcome(vulkan(function), ours)
    assert_same((got, ours), (outcome(function, theirs), theirs), rtol)


@pytest.mark.parametrize("case", short_cuts.CASES, ids=lambda case: case[0].__name__)
def test_short_cut(case):
    short_cuts.check(case, "vulkan")


@pytest.mark.parametrize("seed", range(2000, 2005))
def test_random_kernel(seed):
    check_seed(seed, "vulkan")


VALIDATED = {
    "VK_INSTANCE_LAYERS": "VK_LAYER_KHRONOS_validation",
    "VK_LAYER_ENABLES": "VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT",
    "VK_LOADER_DEBUG": "layer",
}
OPTIONAL = """storageBuffer8BitAccess storageBuffer16BitAccess shaderBufferFloat32AtomicAdd
    computeFullSubgroups mappedMemory maxPushConstantsSize fma exactDivision cpuPlans""".split()
CONFIGURATIONS = {
    "subgroups of 8": ([], {}),
    "subgroups of 4": (["--eager"], {"LP_NATIVE_VECTOR_WIDTH": "128"}),
    "few features": ([], {"LANEFOLD_VULKAN_WITHOUT": ",".join(OPTIONAL)}),
}


@pytest.mark.parametrize("name", CONFIGURATIONS)
def test_each_plan_under_the_validation_layers(name):
    arguments, variables = CONFIGURATIONS[name]
    done = subprocess.run(
        [sys.executable, gpu_cases.__file__, *arguments],
        env={**os.environ, **VALIDATED, **variables},
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert done.returncode == 0, done.stderr[-3000:]
    assert re.search(r'Insert(ed)? device layer "?VK_LAYER_KHRONOS_validation', done.stderr)
    assert done.stdout == ""  # where the layers report


def test_a_buffer_past_the_storage_range_and_a_grid_past_65535_groups():
    def bump(x):
        for i in range(len(x)):
            x[i] += i

    x = np.zeros(256 * 65536 + 1001, np.int64)
    assert x.nbytes > 128 << 20
    vulkan(bump)(x)
    assert np.array_equal(x, np.arange(len(x)))


def collatz(starts, limit, out):
    for i in range(len(starts)):
        n, steps = int(starts[i]), 0
        while steps < limit:
            n = 3 * n + 1 if n % 2 else n // 2
            steps += 1
        out[i] = n


def test_a_long_loop_gives_the_answer_or_an_error():
    kernel, starts = vulkan(collatz), np.array([27, 4])
    for limit in (60_000, 65_533, 65_536, 100_000):
        got, want = np.zeros(2, int), np.zeros(2, int)
        collatz(starts, limit, want)
        error = outcome(kernel, (starts, limit, got))
        if error is None:
            assert_same(got, want)
        else:
            assert limit > 60_000 and device_note("stops a thread after")
            assert isinstance(error, RuntimeError) and "65535 loop iterations" in str(error)


def test_a_late_error_in_a_sequential_loop():
    def walk(x, y):
        for i in range(len(x)):
            y[i] = x[i]

    check(walk, (np.ones(200_000), np.ones(150_000)), targets=["vulkan"])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_reproducible_math_has_the_cpus_bits(dtype):
    def functions(x, y):
        waves = np.sin(x), np.cos(x * 1e6), np.tan(x), np.arctan2(x, y), np.tanh(x)
        growth = np.exp(x), np.log(y), np.log1p(y), y**x, np.hypot(x, y), np.cbrt(x), x % y
        return *waves, *growth, x @ y, (x * y).sum()

    random = np.random.default_rng(0)
    x, y = random.uniform(-9, 9, 3000).astype(dtype), random.uniform(0.1, 50, 3000).astype(dtype)
    on_cpu = lf.kernel(functions, math="reproducible")(x, y)
    assert_same(lf.kernel(functions, target="vulkan", math="reproducible")(x, y), on_cpu)


def test_scattered_floats_add_in_source_order_when_reproducible():
    random = np.random.default_rng(0)
    arguments = random.integers(0, 3, 5000), random.normal(size=5000), np.zeros(3)
    check(traps.tally_by_label, arguments, targets=["vulkan"], math="reproducible")


def test_only_fast_float32_math_uses_the_drivers_functions():
    def wave(x):
        return np.exp(np.sin(x))

    def builtins(x, **options):
        kernel = lf.kernel(wave, target="vulkan", **options)
        assert_same(kernel(x), wave(x), 1e-5)
        return set(re.findall(r"OpExtInst \S+ \S+ (Exp|Sin) ", kernel.source("spirv", x)))

    x = np.linspace(-3, 3, 50, dtype=np.float32)
    assert builtins(x, math="fast") == {"Exp", "Sin"}
    assert builtins(x) == builtins(x.astype(float), math="fast") == set()


def test_spirv_text_assembles_and_validates(tmp_path):
    a = np.ones((2, 2), np.float32)
    modules = vulkan(loops.matmul).source("spirv", a, a, a).split("\n; SPIR-V")
    assert any("OpControlBarrier" in text for text in modules)
    for text in modules[1:]:
        flags = ["--target-env", "vulkan1.2"]
        source = f"; SPIR-V{text}".encode()
        subprocess.run(
            ["spirv-as", *flags, "-o", tmp_path / "m.spv", "-"], input=source, check=True
        )
        subprocess.run(["spirv-val", *flags, tmp_path / "m.spv"], check=True)


def test_a_barrier_orders_device_memory_only_where_threads_meet_in_it():
    def barriers(function, *arguments):
        text = vulkan(function).source("spirv", *arguments)
        return set(re.findall(r"OpControlBarrier .*_(\d+)", text)), "Coherent" in text

    a = np.ones((2, 2), np.float32)
    shared, device = 0x108, 0x148  # AcquireRelease and WorkgroupMemory, then UniformMemory too
    assert barriers(gpu_cases.less_first, a) == ({str(device)}, True)  # a store after a load
    assert barriers(loops.matmul, a, a, a) == ({str(shared)}, False)


def test_threads_that_exchange_values_are_numbered_by_subgroup():
    modules = vulkan(loops.dot).source("spirv", np.ones(1), np.ones(1)).split("; SPIR-V")
    exchanging = [module for module in modules if "OpGroupNonUniformShuffleXor" in module]
    assert exchanging and not any("LocalInvocationIndex" in module for module in exchanging)


def test_explain_shows_the_mapping():
    def report(function, *arguments):
        return vulkan(function).explain(*arguments)

    a, x, labels = np.ones((2, 2)), np.ones(2), np.zeros(2, int)
    assert "through shared memory: a, b" in report(loops.matmul, a, a, a)
    assert re.search(r"range\(cols\):\n.*shared out to a team", report(loops.row_norms, a, x))
    assert "merge in a fixed tree" in report(loops.dot, x, x)
    assert "an atomic add on totals" in report(traps.tally_by_label, labels, x, x)
    assert "as a batch of launches" in report(loops.jacobi, 1, a, a)
    assert "warning: no parallelism" in report(traps.single_precision_decay, x, x)
    assert "warning" not in report(gpu_cases.find, x, 1.0)


ATTEMPT = """
import sys
import numpy as np
import lanefold as lf

@lf.kernel(target="vulkan")
def gather(x, where, scale):
    return x[where] * (scale / 3)

for dtype in (np.float32, np.float64):
    for last in (1, 2):
        try:
            print(gather(np.ones(2, dtype), np.array([0, last]), 6.0))
        except (RuntimeError, IndexError) as error:
            print(error)
if "--explain" in sys.argv:
    print(gather.explain(np.ones(2, np.float32), np.array([0]), 6.0))
"""


def test_a_missing_feature_is_named(tmp_path):
    def attempt(**variables):
        return run_script(ATTEMPT, tmp_path, **variables).splitlines()

    lines = attempt(LANEFOLD_VULKAN_WITHOUT="shaderFloat64,shaderBufferInt64Atomics")
    assert lines[0] == "[2. 2.]" and lines[1].startswith("index 2 is out of bounds")
    assert lines[2:] == lines[:2]
    assert "lacks shaderInt64" in attempt(LANEFOLD_VULKAN_WITHOUT="shaderInt64")[0]
    assert "no Vulkan driver is installed" in attempt(VK_ICD_FILENAMES=os.devnull)[0]


def test_explain_warns_of_a_driver_that_may_drop_nans(tmp_path):
    without = "shaderSignedZeroInfNanPreserveFloat32"
    report = run_script(ATTEMPT, tmp_path, "--explain", LANEFOLD_VULKAN_WITHOUT=without)
    assert "does not promise to keep NaNs" in report and not device_note("does not promise")


WITHOUT_FLOAT64 = """
import lanefold as lf
import numpy as np

def mixed(x, y, labels):
    totals = np.zeros(3)
    for i in range(len(y)):
        totals[labels[i]] += y[i]
    return x.sum(), x.mean(), np.floor(y * x), totals

x, y = np.arange(1, 700, dtype=np.float32), np.linspace(0, 1e9, 699)
arguments = x, y, np.arange(699) % 3
kernel = lf.kernel(mixed, target="vulkan")
print(all(map(np.array_equal, kernel(*arguments), mixed(*arguments))))
print("Float64" in kernel.source("spirv", *arguments), kernel.explain(*arguments))
"""


def test_float64_is_emulated(tmp_path):
    output = run_script(WITHOUT_FLOAT64, tmp_path, LANEFOLD_VULKAN_WITHOUT="shaderFloat64")
    assert output.startswith("True\nFalse ") and "float64 is computed with integers" in output
