"""float16 and bfloat16 have NumPy's bits, with the machine's conversions and without."""

import ml_dtypes
import numpy as np
import pytest
from oracle import check, define

EVERY = np.arange(2**16, dtype=np.uint16)
RNG = np.random.default_rng(2)
HALVES = [np.float16, ml_dtypes.bfloat16]
# Lavapipe may flush the subnormals of float32, which are bfloat16's.
CASES = [(np.float16, ("cpu", "vulkan")), (ml_dtypes.bfloat16, ("cpu",))]


@pytest.mark.parametrize(("half", "targets"), CASES)
def test_conversions(half, targets):
    def kernel(h, single, double):
        return h.astype(np.float32), single.astype(h.dtype), double.astype(h.dtype), h > 1

    h = EVERY.view(half)
    with np.errstate(all="ignore"):
        between = (h.astype(float) + np.roll(h, 1).astype(float)) / 2  # ties
        double = np.concatenate([between * (1 + e) for e in (0, 1e-12, -1e-12, 1e-5, -1e-5)])
        check(kernel, (h, double.astype(np.float32), double), targets=targets)


@pytest.mark.parametrize("half", HALVES)
@pytest.mark.parametrize(
    "expression",
    [
        "a + b, a - b, a * b, a / b, a * b + a, np.sqrt(a), -a, abs(a), a * 0.1, 3 - a",
        "a // b, a % b, np.floor(a), np.copysign(a, b), np.isnan(a), a <= b, np.maximum(a, b) + 0",
        "a + np.int8(1), a + np.int16(1), a * np.float32(3)",
        "a + b.astype(np.float16), a.view('u2') // 2**15",
        "np.nextafter(a, b) + 0, np.where(a > b, a, 0.3), np.sort(a) + 0, np.cumsum(b[abs(b) < 9])",
    ],
)
def test_operations(expression, half):
    a, b = (RNG.permutation(EVERY).view(half) for _ in range(2))
    kernel = define(f"def kernel(a, b): return {expression}")
    if half is not np.float16 and ("sort" in expression or "//" in expression):
        a, b = (x[abs(x.astype(float) - 50) < 99][:9999] for x in (a, b))
    check(kernel, (a, b), targets=["cpu"])
    check(kernel, (a[:99], b[:99]), targets=["interpreter"])


@pytest.mark.parametrize("half", HALVES)
def test_scalars_and_loops(half):
    def kernel(a, step):
        total, seen = a.dtype.type(0), {}
        for i in range(len(a)):
            total += a[i] * step
            a[i] = total if total < 99 else i
            seen[i] = total
        return total, seen, float(total), int(total), np.zeros(2, a.dtype)

    check(kernel, (RNG.random(300).astype(half), half(0.7)))


def test_sums_are_made_in_wider_floats():
    def kernel(a):
        return (
            a.mean(),
            a[:999].sum(),
            a[:999] @ a[:999],
            np.exp(a[:3]),
            np.sqrt(np.arange(5, dtype="u1")),
        )

    check(kernel, (np.full(50_000, 2.1, np.float16),), rtol=1e-3)
