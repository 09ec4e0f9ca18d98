"""Wide accesses, rows in registers and tensor cores, in simulation and on lavapipe."""

import os
import subprocess
import sys

import gpu_wide_cases as cases
import lanefold as lf
import numpy as np
import pytest
import stand_in
from oracle import check, check_program, run_script
from stand_in import DEVICE_OF, PTX_DEVICE, counting


@pytest.fixture(autouse=True)
def takes_the_plans_for_large_sizes(monkeypatch):
    monkeypatch.setenv("LANEFOLD_EAGER_SCHEDULE", "1")
    with counting("breaches") as rises:
        yield
    assert rises["breaches"] == 0


@pytest.mark.parametrize(
    "function, calls",
    [*cases.streams(), *cases.rows(), *cases.products()],
    ids=lambda it: getattr(it, "__name__", None) or it[0][0].dtype.name,
)
def test_in_simulation(function, calls):
    check(function, *calls, targets=["cuda"], device=PTX_DEVICE)


@pytest.mark.parametrize("dtype, columns", [(np.float16, 200), (np.int8, 101)])
def test_four_warps_multiply_together(dtype, columns):
    pair = cases.whole(dtype, 104, 136), cases.whole(dtype, 136, columns)
    check(cases.product, pair, targets=["cuda"], device=DEVICE_OF["sm_90"])


def test_on_lavapipe_with_the_plans_of_a_gpu():
    command = [sys.executable, cases.__file__, "vulkan", "1", "streams", "rows"]
    subprocess.run(command, env=dict(os.environ, LANEFOLD_VULKAN_WITHOUT="cpuPlans"), check=True)


def test_tensor_cores_take_narrow_products_unless_bits_must_repeat():
    def uses_them(dtype, **options):
        kernel = lf.kernel(cases.product, target="cuda", device=PTX_DEVICE, **options)
        return "mma.sync" in kernel.source("ptx", *[np.ones((2, 2), dtype)] * 2)

    assert uses_them(np.float16) and uses_them(np.int8, math="reproducible")
    assert not uses_them(np.float32) and not uses_them(np.float16, math="reproducible")


def test_faulty_tensor_cores_are_found_and_avoided(tmp_path):
    script = """
        import lanefold as lf, numpy as np

        @lf.kernel(target="cuda")
        def product(a, b):
            return a @ b

        a = np.arange(32 * 32).reshape(32, 32).astype(np.float16) % 5
        assert np.array_equal(product(a, a), a @ a)
        print(product.explain(a, a))
    """
    variables = stand_in.environment(STAND_IN_CARDS="121", STAND_IN_FAULTY_TENSOR_CORES="1")
    assert "warning: this device's tensor cores" in run_script(script, tmp_path, **variables)


def test_single_draws():
    def draws(rng):
        return [rng.standard_normal() for _ in range(500)]

    rng = np.random.default_rng(1)
    check_program(draws, (rng,), rtol=1e-14, targets=["cuda"], device=PTX_DEVICE)
    check_program(draws, (rng,), rtol=1e-14, targets=["vulkan"])
