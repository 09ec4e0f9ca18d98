"""Times each math function beside SLEEF and NumPy, and makes the table and plot of docs/math.md.

    python tools/math/report.py SWEEP.csv PLOT.svg

SWEEP.csv is the output of math_sweep. It needs AVX2, a C compiler and SLEEF's shared library.
"""

import argparse
import csv
import ctypes
import math
import subprocess
import tempfile
import time
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import geometric_mean

import lanefold as lf
import numpy as np

LENGTH = 32768
ROUNDS = 200
WIDTHS = {"f32": np.float32, "f64": np.float64}

# The name, the function that a kernel calls, and the range of each operand.
FUNCTIONS = [
    ("exp", np.exp, [(-20, 20)]),
    ("exp2", np.exp2, [(-20, 20)]),
    ("expm1", np.expm1, [(-20, 20)]),
    ("log", np.log, [(0, 100)]),
    ("log2", np.log2, [(0, 100)]),
    ("log10", np.log10, [(0, 100)]),
    ("log1p", np.log1p, [(-1, 100)]),
    ("pow", np.power, [(0, 10), (-10, 10)]),
    ("cbrt", np.cbrt, [(-100, 100)]),
    ("hypot", np.hypot, [(-10, 10), (-10, 10)]),
    ("sin", np.sin, [(-10, 10)]),
    ("cos", np.cos, [(-10, 10)]),
    ("tan", np.tan, [(-10, 10)]),
    ("asin", np.arcsin, [(-1, 1)]),
    ("acos", np.arccos, [(-1, 1)]),
    ("atan", np.arctan, [(-10, 10)]),
    ("atan2", np.arctan2, [(-10, 10), (-10, 10)]),
    ("sinh", np.sinh, [(-10, 10)]),
    ("cosh", np.cosh, [(-10, 10)]),
    ("tanh", np.tanh, [(-5, 5)]),
    ("asinh", np.arcsinh, [(-10, 10)]),
    ("acosh", np.arccosh, [(1, 10)]),
    ("atanh", np.arctanh, [(-1, 1)]),
    ("erf", math.erf, [(-4, 4)]),
    ("erfc", math.erfc, [(-4, 8)]),
    ("gamma", math.gamma, [(-10, 20)]),
    ("lgamma", math.lgamma, [(-10, 20)]),
    ("logaddexp", np.logaddexp, [(-10, 10), (-10, 10)]),
    ("fmod", np.fmod, [(-100, 100), (1, 10)]),
    ("remainder", math.remainder, [(-100, 100), (1, 10)]),
]
# SLEEF's names and error bounds, where they are not the function's name and 1.0 ULP.
SLEEF_NAMES = {"gamma": "tgamma"}
SLEEF_BOUNDS = {"erfc": "u15", "hypot": "u05", "fmod": "", "remainder": ""}


@dataclass
class Timing:
    """Nanoseconds for one element."""

    lanefold: float
    reproducible: float
    fast: float
    sleef: float | None = None
    numpy: float | None = None


def loop_over(function, arity, mode):
    def unary(x, out):
        for i in range(len(x)):
            out[i] = function(x[i])

    def binary(x, y, out):
        for i in range(len(x)):
            out[i] = function(x[i], y[i])

    return lf.kernel(math=mode, threads=1)(unary if arity == 1 else binary)


def load_sleef_loop():
    with tempfile.TemporaryDirectory() as folder:
        library = Path(folder, "loops.so")
        source = Path(__file__).with_name("sleef_loops.c")
        subprocess.run(
            ["cc", "-O2", "-mavx2", "-shared", "-fPIC", source, "-o", library], check=True
        )
        apply = ctypes.CDLL(library).apply
    apply.argtypes = [ctypes.c_void_p] * 4 + [ctypes.c_size_t]
    return apply


def sleef_function(name, width):
    shape = "f8" if width == "f32" else "d4"
    symbol = f"Sleef_{SLEEF_NAMES.get(name, name)}{shape}_{SLEEF_BOUNDS.get(name, 'u10')}avx2"
    return getattr(ctypes.CDLL("libsleef.so.3"), symbol, None)


def measure(name, function, ranges, width, sleef_loop):
    random = np.random.default_rng(0)
    operands = [random.uniform(low, high, LENGTH).astype(WIDTHS[width]) for low, high in ranges]
    out = np.empty_like(operands[0])
    runners = {
        key: partial(loop_over(function, len(ranges), mode), *operands, out)
        for key, mode in (("lanefold", "accurate"), ("reproducible",) * 2, ("fast",) * 2)
    }
    if sleef := sleef_function(name, width):
        addresses = [array.ctypes.data for array in (operands[0], operands[-1], out)]
        runners["sleef"] = partial(sleef_loop, sleef, *addresses, out.nbytes)
    if isinstance(function, np.ufunc):
        runners["numpy"] = partial(function, *operands, out=out)

    runners["lanefold"]()
    expected = out.copy()
    for key, run in runners.items():
        out.fill(np.nan)
        run()
        np.testing.assert_allclose(out, expected, rtol=1e-4, atol=1e-6, err_msg=f"{key} {name}")

    # The runners take turns, so that a noisy moment does not fall on one of them alone.
    best = dict.fromkeys(runners, math.inf)
    for _ in range(ROUNDS):
        for key, run in runners.items():
            start = time.perf_counter_ns()
            run()
            best[key] = min(best[key], (time.perf_counter_ns() - start) / LENGTH)
    return Timing(**best)


def print_table(width, timings, errors):
    print(f"\n### {np.dtype(WIDTHS[width]).name}\n")
    print("| Function | ULP, fused | ULP, unfused | ULP, `fast` ", end="")
    print("| ns, `accurate` | ns, `reproducible` | ns, `fast` | ns, SLEEF | ns, NumPy |")
    print("|---" + "|--:" * 8 + "|")
    for name, timing in timings.items():
        # Rounded up, so that the table never claims less than was measured.
        worst = [
            math.ceil(float(errors[name, width][key]) * 100 - 1e-6) / 100
            for key in ("fused", "unfused", "fast")
        ]
        cells = [
            "" if value is None else f"{value:.2f}" for value in (*worst, *vars(timing).values())
        ]
        print(f"| {name} | {' | '.join(cells)} |")
    print()
    for peer in ("sleef", "numpy", "reproducible", "fast"):
        ratios = [vars(t)[peer] / t.lanefold for t in timings.values() if vars(t)[peer]]
        print(
            f"{peer} takes {geometric_mean(ratios):.2f} times as long as accurate mode "
            f"({min(ratios):.2f} to {max(ratios):.2f}, {len(ratios)} functions)."
        )


def plot(timings):
    """A dot for each peer, at its time over Lanefold's, on a logarithmic axis."""
    top, row, left, panel, octave = 64, 14, 84, 320, 42
    bottom = top + row * len(FUNCTIONS)
    colours = {"sleef": "#0072b2", "numpy": "#d55e00"}
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{left + 2 * panel}" '
        f'height="{bottom + 28}" font-family="sans-serif" font-size="11">',
        '<rect width="100%" height="100%" fill="white"/>',
        f'<text x="{left}" y="20" font-size="14">Speed of Lanefold, as a multiple of '
        f'<tspan fill="{colours["sleef"]}">● SLEEF</tspan> and '
        f'<tspan fill="{colours["numpy"]}">● NumPy</tspan></text>',
    ]
    for index, (name, _, _) in enumerate(FUNCTIONS):
        y = top + row * index
        parts.append(f'<text x="{left - 8}" y="{y + 4}" text-anchor="end">{name}</text>')
        parts.append(f'<path d="M{left} {y}h{2 * panel - 16}" stroke="#eee"/>')
    for column, (width, by_name) in enumerate(timings.items()):
        title = np.dtype(WIDTHS[width]).name
        even = left + column * panel + octave / 2
        parts.append(f'<text x="{even}" y="{top - 18}" font-weight="bold">{title}</text>')
        for power in range(7):
            x = even + power * octave
            parts.append(
                f'<path d="M{x} {top - 8}V{bottom}" stroke="{"#ccc" if power else "#000"}"/>'
            )
            parts.append(f'<text x="{x}" y="{bottom + 14}" text-anchor="middle">{2**power}×</text>')
        for index, timing in enumerate(by_name.values()):
            for peer, colour in colours.items():
                if theirs := vars(timing)[peer]:
                    x = even + octave * math.log2(theirs / timing.lanefold)
                    parts.append(
                        f'<circle cx="{x:.0f}" cy="{top + row * index}" r="4" fill="{colour}"/>'
                    )
    return "\n".join([*parts, "</svg>\n"])


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("sweep", type=Path)
    parser.add_argument("plot", type=Path)
    arguments = parser.parse_args()
    with arguments.sweep.open(newline="") as file:
        errors = {(row["function"], row["type"]): row for row in csv.DictReader(file)}
    sleef_loop = load_sleef_loop()
    timings = {
        width: {entry[0]: measure(*entry, width, sleef_loop) for entry in FUNCTIONS}
        for width in WIDTHS
    }
    for width, by_name in timings.items():
        print_table(width, by_name, errors)
    arguments.plot.write_text(plot(timings), encoding="utf-8")


if __name__ == "__main__":
    main()
