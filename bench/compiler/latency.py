"""Times what a user waits for, beside Numba: the import, and first calls.

Each figure is the median over fresh processes. NumPy is imported before the clock starts.
"""

import argparse
import importlib
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "kernels"))

FIRST_CALLS = ("saxpy", "matmul", "softmax", "jacobi", "mandelbrot")


def add(a, b, out):
    for i in range(len(a)):
        out[i] = a[i] + b[i]


def measure(compiler, name):
    import cases
    import numpy as np

    def timed(work):
        start = time.perf_counter()
        return work(), time.perf_counter() - start

    def first_call(function, inputs):
        return timed(lambda: decorate(function)(*inputs))[1]

    module, importing = timed(lambda: importlib.import_module(compiler))
    decorate = module.kernel if compiler == "lanefold" else module.njit
    loops = {case.kernel.__name__: case for case in cases.LOOPS}
    times = {"import": importing}
    times[f"first call, {name}"] = first_call(
        loops[name].kernel, loops[name].inputs(*loops[name].tiny)
    )
    small = {"a": np.ones(8), "b": np.ones(8), "out": np.ones(8)}
    times["first call of a second kernel"] = first_call(add, small.values())
    return times


def in_new_process(compiler, name, cache):
    command = [sys.executable, __file__, "--measure", compiler, name]
    environment = {**os.environ, "LANEFOLD_CACHE_DIR": cache}
    return json.loads(subprocess.check_output(command, env=environment))


def shown(seconds):
    return f"{seconds * 1e3:.1f} ms"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--measure", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.measure:
        return print(json.dumps(measure(*options.measure)))

    rows = {}
    for name in FIRST_CALLS * options.runs:
        with tempfile.TemporaryDirectory() as cache:
            for column, compiler in enumerate(("lanefold", "lanefold", "numba")):
                for what, seconds in in_new_process(compiler, name, cache).items():
                    rows.setdefault(what, ([], [], []))[column].append(seconds)
    print("| | Lanefold, empty cache | Lanefold, warm cache | Numba, compiling | Numba / warm |")
    print("|---|---|---|---|---|")
    for what, columns in sorted(rows.items()):
        cold, warm, numba = map(statistics.median, columns)
        print(f"| {what} | {shown(cold)} | {shown(warm)} | {shown(numba)} | {numba / warm:.1f} |")


if __name__ == "__main__":
    main()
