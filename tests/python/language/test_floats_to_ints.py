"""A float that was tested or clamped needs no checks as an int, and a NaN still raises."""

import math

import lanefold as lf
import numpy as np
import pytest
from oracle import TARGETS, assert_same, check, define, guarded, outcome

BODIES = {
    "tested": "if 0 <= t < len(table): out[i] = table[int(t)]",
    "excluded": "if not (t < 0 or t >= len(table) - 1): out[i] = table[math.floor(t) + 1]",
    "asserted": "assert 0 <= t < len(table); out[i] = table[int(t)]",
    "clamped": "out[i] = table[int(min(max(t, 0), len(table) - 1))]",
    "clamped first": "out[i] = table[int(min(len(table) - 1, max(0, t)))]",
    "to bytes": "out[i] = int(max(0.0, min(255.0, t)))",
    "rounded": "out[i] = round(min(max(t, 0.0), 255.0))",
    "scattered": "if not (t < 0 or t >= len(out)): out[int(t)] |= 1",
    "up to the end": "if 0 <= t <= len(table): out[i] = table[int(t)]",
    "above -2": "if -2 < t < len(table): out[i] = table[int(t)]",
    "rounded up": "if 0 <= t < len(table): out[i] = table[math.ceil(t)]",
    "summed to": "assert not t > 7 and not t < 0; out[i] = table[: int(t)].sum()",
    "moved after a test": "if 0 <= t < 7.5: out[i] = table[int(t + 0.5)]",
}
ODD = [0.0, -0.0, -0.5, -1.5, 7.0, 7.5, 8.0, 255.5, 3e9, 1e30, math.inf, -math.inf, math.nan]
# These test or clamp the int instead.
OF_INTS = {
    "clamped": "out[i] = min(255, max(0, int(t)))",
    "clamped above": "out[i] = table[min(int(t), len(table) - 1)]",
    "tested": "k = round(t); out[i] = 9 if k > 200 else 1 if k < 0 else k",
    "told apart": "k = int(t); out[i] = (k > 2**62) + 2 * (k > 2**63) + 4 * (k < -(2**31))",
    "compared": "k = int(t); out[i] = (k > 2**62) + 4 * (k < -(2**31))",
}
LARGE = [-3.5, 254.5, 3e9, -3e9, 2.0**62, 5e18, 2.0**63, 1e19, -9e18, math.inf, math.nan]


def kernel_with(body):
    return define(f"def kernel(x, table, out):\n for i in range(len(x)):\n  t = x[i]\n  {body}")


def arguments(dtype, odd):
    x = np.linspace(0, 6.9, 70, dtype=dtype)
    x[37] = odd
    return x, np.arange(8, dtype=np.uint8), np.zeros(70, np.uint8)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", BODIES)
def test_odd_floats_give_cpythons_outcome(name, dtype):
    calls = [arguments(dtype, odd) for odd in ODD]
    check(kernel_with(BODIES[name]), *calls, targets=(*TARGETS, "vulkan"))


@pytest.mark.parametrize("name", ["excluded", "asserted", "clamped"])
@pytest.mark.parametrize("odd", [math.nan, 8.0, 1e6])
def test_a_float_that_fails_its_check_reaches_no_memory(name, odd):
    function = kernel_with(BODIES[name])
    x, _, out = arguments(np.float64, odd)
    table = guarded(8, np.uint8)
    assert_same(outcome(lf.kernel(function), (x, table, out)), outcome(function, (x, table, out)))
    text = lf.kernel(function).source("unorder-checks", x, table, out)
    assert "check" in text and "@unordered" not in text


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", ["tested", "excluded", "asserted"])
def test_a_test_of_the_float_proves_the_index(name, dtype):
    assert ", 0 kept" in lf.kernel(kernel_with(BODIES[name])).explain(*arguments(dtype, 0))


def test_a_clamp_that_drops_nan_leaves_no_check():
    text = lf.kernel(kernel_with(BODIES["to bytes"])).source("narrow", *arguments(np.float64, 0))
    assert " else overflow " not in text and " else value " not in text


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", OF_INTS)
def test_large_ints_give_cpythons_outcome(name, dtype):
    calls = [arguments(dtype, large) for large in LARGE]
    check(kernel_with(OF_INTS[name]), *calls, targets=(*TARGETS, "vulkan"))


@pytest.mark.parametrize("name", ["clamped", "clamped above", "tested"])
def test_an_int_that_is_only_clamped_has_no_excess(name):
    kernel = lf.kernel(kernel_with(OF_INTS[name]))
    assert "excess" not in kernel.source("clamp-floats", *arguments(np.float64, 0))


@pytest.mark.parametrize("whole", ["int", "round", "math.floor"])
@pytest.mark.parametrize(
    "use",
    ["min(0, k)", "max(-1, k)", "abs(k) % 1000", "-k // 7", "(k - 1) >> 1", "k & -4", "k < 0"],
)
def test_the_int_may_be_negative(whole, use):
    function = define(f"def kernel(x):\n k = {whole}(x)\n return {use}")
    check(function, *[(x,) for x in (-3.25, 0.0, 3.25, -(2.0**63), 2.0**63)])
