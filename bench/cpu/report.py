#!/usr/bin/env python3
"""Race every suite, and give each kernel's speed over its best peer, their means and a chart."""

import argparse
import importlib
import statistics
import sys
import time
import warnings
from dataclasses import dataclass
from pathlib import Path

import lanefold as lf
import numba
import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1] / "kernels"))

import race
from chart import draw
from machine_limits import share_of_limit

# Each suite's module, and its name there.
SUITES = {
    "loops": ("cases", "loops"),
    "arrays": ("cases", "arrays"),
    "fields": ("field_cases", "fields"),
    **{name: (name, name) for name in ("neighbours", "everyday", "library", "containers")},
    **{f"fresh_{n}": (f"fresh_{n}", "fresh") for n in (1, 2, 3, 4, "everyday", "rows", "forum")},
}
FLOOR = 0.9


@dataclass
class Result:
    suite: str
    name: str
    speedup: float
    over_numba: float | None  # on the same source, where Numba takes it


def chosen_cases(names):
    return [
        (suite, case)
        for suite, (module, key) in SUITES.items()
        for case in importlib.import_module(module).SUITES[key]
        if not names or suite in names or case.kernel.__name__ in names
    ]


def first_call_seconds(compile_kernel, case):
    """Compilation, as the first call less the second."""
    kernel, inputs, times = compile_kernel(case.kernel), case.inputs(*case.full), []
    for _ in range(2):
        start = time.perf_counter()
        kernel(*inputs)
        times.append(time.perf_counter() - start)
    return times[0] - times[1]


def measure(suite, case, one_thread):
    """Prints a line of figures. There is no result if no peer runs the kernel."""
    if one_thread:
        times = race.race(case, lf.kernel(threads=1), race.plain_numba)
    else:
        times = race.race(case, lf.kernel)
    ours = times.pop("lanefold")
    if not times:
        print("has no peer")
        return None
    peer = min(times, key=times.get)
    speedup = times[peer] / ours
    share = share_of_limit(case, ours) if suite == "loops" and not one_thread else ""
    print(f"{speedup:6.2f}x {ours * 1e3:8.3g} ms  {times[peer] * 1e3:8.3g} {peer:13} {share}")
    over_numba = times["numba"] / ours if "numba" in times else None
    return Result(suite, case.kernel.__name__, speedup, over_numba)


def table_row(title, results, floor=FLOOR):
    mean = statistics.geometric_mean(result.speedup for result in results)
    ranked = sorted(results, key=lambda result: result.speedup)
    weakest = [result for result in ranked if result.speedup < floor] or ranked[:1]
    names = ", ".join(f"`{result.name}` {result.speedup:.2f}" for result in weakest)
    return f"| {title} | {len(results)} | {mean:.2f} | {names} |"


def summarize(results):
    print(f"\n| Suite | Kernels | Mean | Those under {FLOOR}, or the weakest |\n|---|--:|--:|---|")
    for suite in SUITES:
        if own := [result for result in results if result.suite == suite]:
            print(table_row(f"`{suite}`", own))
    print(table_row("All", results, floor=0))
    if over_numba := [result.over_numba for result in results if result.over_numba]:
        mean = statistics.geometric_mean(over_numba)
        print(f"\n{mean:.1f}x Numba on the same source, over the {len(over_numba)} that it takes")


def main():
    parser = argparse.ArgumentParser(description=__doc__, epilog=f"Suites: {', '.join(SUITES)}")
    parser.add_argument("names", nargs="*", help="suites or kernels; all by default")
    parser.add_argument("--one-thread", action="store_true", help="beside plain numba.njit alone")
    parser.add_argument("--chart", type=Path, default=Path("out/race.svg"))
    options = parser.parse_args()
    cases = chosen_cases(options.names)
    for name in set(options.names) - set(SUITES) - {case.kernel.__name__ for _, case in cases}:
        parser.error(f"there is no suite or kernel `{name}`")
    warnings.simplefilter("ignore")
    race.keep_freed_memory()

    results, failures, first_calls = [], 0, []
    for number, (suite, case) in enumerate(cases, 1):
        print(f"[{number:3}/{len(cases)}] {suite:14} {case.kernel.__name__:26}", end="", flush=True)
        try:
            if suite == "loops":
                jits = (lf.kernel(cache=False), numba.njit)
                first_calls.append([first_call_seconds(jit, case) for jit in jits])
            results.append(measure(suite, case, options.one_thread))
        except Exception as error:  # the other kernels still deserve their figures
            failures += 1
            print(f"FAILED {type(error).__name__}: {error}")

    if results := [result for result in results if result]:
        summarize(results)
        peers = "plain Numba" if options.one_thread else "the best of Numba, NumPy and JAX"
        draw(results, f"speed over {peers}", options.chart)
        print(f"Chart: {options.chart}")
    if first_calls:
        ours, theirs = np.median(first_calls, axis=0) * 1e3
        print(f"First call of `loops`: {ours:.0f} ms against Numba's {theirs:.0f} ms (medians)")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
