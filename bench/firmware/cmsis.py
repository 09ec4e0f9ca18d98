"""Counts the instructions of whole jobs on an emulated board, beside those of Arm's libraries.

The figures for CMSIS-DSP and CMSIS-NN are stored here. They were built by clang 22 with -O3
-ffast-math, and counted on QEMU 7.2's Cortex-M55 without their set-up calls. Their float biquad is
direct form I with precomputed blocks, and the figure for `kws` is the sum of its layers. Like them,
the jobs get fast math and no index checks. These are not cycles.
"""

import argparse
import sys
from statistics import geometric_mean

import jobs
import lanefold as lf
import numpy as np
from lanefold import firmware

rng = np.random.default_rng(1)


def floats(*shape):
    return rng.uniform(-1, 1, shape).astype("f4")


def ints(dtype, *shape):
    return rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)


def zeros(dtype, *shape):
    return np.zeros(shape, dtype)


def scales(*shape, shift):
    """Bias, multiplier and shift."""
    return [
        rng.integers(low, high, shape, "i4")
        for low, high in ((-9999, 9999), (2**30, 2**31), (shift, shift + 2))
    ]


SECTIONS = np.tile(np.float32([0.2, 0.4, 0.2, 0.37, -0.2]), (4, 1))
OFFSETS = [np.int32(128), np.int32(-20)]
EYE, ROOT = np.eye(4, dtype="f4"), floats(4, 4)

CASES = {
    "biquad_f32": (6_503, [SECTIONS, zeros("f4", 4, 2), floats(256)]),
    "rfft256": (2_819, [floats(256), zeros("f4", 129), zeros("f4", 129)]),
    "apply_window": (327, [floats(256)]),
    "conv_s8": (
        283_374,
        [
            ints("i1", 49, 10, 1),
            ints("i1", 64, 10, 4, 1),
            *scales(64, shift=9),
            *OFFSETS,
            zeros("i1", 25, 5, 64),
        ],
    ),
    "depthwise_s8": (
        159_861,
        [
            ints("i1", 25, 5, 64),
            ints("i1", 3, 3, 64),
            *scales(64, shift=8),
            *OFFSETS,
            zeros("i1", 25, 5, 64),
        ],
    ),
    "pointwise_s8": (
        196_724,
        [
            ints("i1", 125, 64),
            ints("i1", 64, 64),
            *scales(64, shift=9),
            *OFFSETS,
            zeros("i1", 125, 64),
        ],
    ),
    "average_pool_s8": (8_766, [ints("i1", 125, 64), zeros("i1", 64)]),
    "softmax_s8": (1_039, [ints("i1", 12), np.float32(0.1), zeros("i1", 12)]),
    "kws": (
        1_720_000,
        [
            ints("i1", 49, 10, 1),
            ints("i1", 64, 10, 4, 1),
            ints("i1", 4, 3, 3, 64),
            ints("i1", 4, 64, 64),
            ints("i1", 12, 64),
            *scales(10, 64, shift=7),
            zeros("i1", 12),
        ],
    ),
    "matmul_4x4": (68, [floats(4, 4), floats(4, 4), zeros("f4", 4, 4)]),
    "kalman_step": (
        1_431,
        [
            floats(4),
            ROOT @ ROOT.T + EYE,
            floats(4, 4),
            EYE,
            floats(2, 4),
            np.eye(2, dtype="f4"),
            floats(2),
        ],
    ),
    "q15_to_float": (1_030, [ints("i2", 1024), zeros("f4", 1024)]),
    "multiply_q31": (1_287, [ints("i4", 1024), ints("i4", 1024), zeros("i4", 1024)]),
    "half_to_float": (774, [(floats(1024) + 2).astype("f2").view("u2"), zeros("f4", 1024)]),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*")
    parser.add_argument("--target", default="cortex-m55")
    parser.add_argument("--small", action="store_true")
    options = parser.parse_args()
    print(
        "| Job | Lanefold | CMSIS | Ratio | Flash, bytes | Stack, bytes |\n|---" + "|--:" * 5 + "|"
    )
    ratios = []
    for name in options.jobs or CASES:
        theirs, arguments = CASES[name]
        kernel = lf.kernel(getattr(jobs, name), math="fast", bounds=False)
        report = firmware.run(
            kernel, *arguments, target=options.target, overlap=False, small=options.small
        )
        if report.differences:
            sys.exit(f"{name} {report}")
        ratios.append(report.instructions / theirs)
        counts = f"{report.instructions:,} | {theirs:,} | {ratios[-1]:.2f}"
        print(f"| {name} | {counts} | {report.flash or 0:,} | {report.stack or 0:,} |", flush=True)
    print(f"\nGeometric mean of the ratios: {geometric_mean(ratios):.2f}")


if __name__ == "__main__":
    main()
