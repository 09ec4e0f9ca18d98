#!/usr/bin/env python3
"""Run the loops race, and set each kernel beside its best peer and the machine's own limits.

The FMA peak and the bandwidth are measured in the same run. Bandwidth is measured for each
kernel on as much memory as it uses, so a kernel that fits a cache is held to that cache's speed.
"""

import argparse
import statistics
import sys
import time
import warnings
from pathlib import Path

import lanefold as lf
import numba
import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1] / "kernels"))

import race
from cases import LOOPS

# Multiply-adds that a kernel needs, by its full sizes. The others are held to bandwidth.
MULTIPLY_ADDS = {
    "matmul": lambda m, n, k: m * n * k,
    "gram_lower": lambda m, k: m * (m + 1) // 2 * k,
    "conv2d": lambda c, n: c * c * 9 * n * n,
    "fir": lambda n, k: n * k,
    "nearest_centre": lambda n, k, d: n * k * d,
}
CHAIN = 2000


@lf.kernel(math="fast")
def three_chains(x, out):
    for i in range(len(x)):
        a, b, c = x[i], x[i] + 1, x[i] + 2
        for _ in range(CHAIN):
            a, b, c = a * 0.5 + 0.25, b * 0.5 + 0.25, c * 0.5 + 0.25
        out[i] = a + b + c


@lf.kernel
def read_all(x):
    bits = np.int64(0)
    for i in range(len(x)):
        bits ^= x[i]
    return bits


def best_seconds(function, *arguments):
    function(*arguments)
    return min(race.median_seconds(lambda: function(*arguments)) for _ in range(race.ROUNDS))


def share_of_limit(case, inputs, seconds):
    arrays = [x for x in inputs if isinstance(x, np.ndarray)]
    if count := MULTIPLY_ADDS.get(case.kernel.__name__):
        x = np.ones(6144, arrays[0].dtype)
        peak = 3 * CHAIN * len(x) / best_seconds(three_chains, x, x.copy())
        share = count(*case.full) / seconds / peak
        return f"{share:4.0%} of the FMA peak ({2 * peak / 1e9:.0f} GFLOP/s)"
    size = sum(x.nbytes for x in arrays)
    bandwidth = size / best_seconds(read_all, np.ones(size // 8, np.int64))
    sweeps = 2 * inputs[0] if case.kernel.__name__ == "jacobi" else 1
    share = sweeps * size / seconds / bandwidth
    return f"{share:4.0%} of read bandwidth ({bandwidth / 1e9:.0f} GB/s)"


def first_call_seconds(compile_kernel, case):
    """Compilation, as the first call less the second."""
    kernel, inputs, times = compile_kernel(case.kernel), case.inputs(*case.full), []
    for _ in range(2):
        start = time.perf_counter()
        kernel(*inputs)
        times.append(time.perf_counter() - start)
    return times[0] - times[1]


def draw(speedups, path):
    import matplotlib

    matplotlib.use("svg")
    from matplotlib import pyplot

    pyplot.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "lanefold", "font.size": 9})
    names = sorted(speedups, key=speedups.get)
    figure, axes = pyplot.subplots(figsize=(7, 0.22 * len(names) + 0.8), layout="constrained")
    bars = axes.barh(names, [speedups[name] - 1 for name in names], left=1, color="#2a6f97")
    axes.bar_label(bars, [f"{speedups[name]:.1f}x" for name in names], padding=3)
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter("{x:g}x")
    axes.set(
        xlabel="speed over the best of Numba, NumPy and JAX",
        xlim=(0.5, 1.4 * max(speedups.values())),
    )
    axes.margins(y=0.01)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.spines[["top", "right"]].set_visible(False)
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, metadata={"Date": None, "Creator": None})


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kernels", nargs="*", help="all, by default")
    parser.add_argument("--chart", type=Path, default=Path("out/race.svg"))
    options = parser.parse_args()
    cases = [c for c in LOOPS if not options.kernels or c.kernel.__name__ in options.kernels]
    if not cases:
        parser.error("no such kernel")
    warnings.simplefilter("ignore")
    race.keep_freed_memory()

    jits = (lf.kernel(cache=False), numba.njit)
    speedups, over_plain, first_calls = {}, [], []
    print("| Kernel | Lanefold, ms | Best peer, ms | Speed-up | Against the machine |")
    print("|---|---|---|---|---|")
    for case in cases:
        name = case.kernel.__name__
        first_calls.append([first_call_seconds(jit, case) for jit in jits])
        times = race.race(case, lf.kernel)
        ours = times.pop("lanefold")
        peer = min(times, key=times.get)
        speedups[name] = times[peer] / ours
        over_plain.append(times["numba"] / ours)
        cells = f"{name:14} | {ours * 1e3:6.3g} | {times[peer] * 1e3:6.3g} {peer:13}"
        share = share_of_limit(case, case.inputs(*case.full), ours)
        print(f"| {cells} | {speedups[name]:5.2f}x | {share} |", flush=True)

    ours, theirs = np.median(first_calls, axis=0) * 1e3
    print(f"\n{statistics.geometric_mean(speedups.values()):.2f}x the best peer (geometric mean)")
    print(f"{statistics.geometric_mean(over_plain):.1f}x Numba on the same source")
    print(f"First call: {ours:.0f} ms against Numba's {theirs:.0f} ms (medians)")
    draw(speedups, options.chart)
    print(f"Chart: {options.chart}")


if __name__ == "__main__":
    main()
