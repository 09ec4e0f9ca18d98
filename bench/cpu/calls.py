"""Times small calls of each common kind beside Numba. Fails if one costs over half as much."""

import sys
import timeit

import lanefold as lf
import numba
import numpy as np

MOST = 0.5


def add(a, b, out):
    for i in range(len(a)):
        out[i] = a[i] + b[i]


def scale(factor, a, out):
    for i in range(len(a)):
        out[i] = factor * a[i]


def extremes(a, b):
    return a.min(), b.max()


def from_a_pair(pair, a, out):
    for i in range(len(a)):
        out[i] = pair[0] * a[i] + pair[1]


def added(a, b):
    return a + b


@numba.extending.register_jitable
def mean_of(x, y):
    return (x + y) / 2


def with_a_helper(a, b, out):
    for i in range(len(a)):
        out[i] = mean_of(a[i], b[i])


def with_a_module(a, b, out):
    for i in range(len(a)):
        out[i] = np.sqrt(a[i]) + b[i]


def main() -> int:
    a, b, out = np.ones((3, 8))
    calls = {
        "three arrays": (add, a, b, out),
        "a float32 scalar": (scale, np.float32(2), a, out),
        "a helper": (with_a_helper, a, b, out),
        "a function of NumPy": (with_a_module, a, b, out),
        "a tuple argument": (from_a_pair, (2.0, 1.0), a, out),
        "a tuple result": (extremes, a, b),
        "an array result": (added, a, b),
    }
    worst = 0.0
    print("| A call with | Lanefold, ns | Numba, ns |\n|---|--:|--:|")
    for what, (function, *given) in calls.items():
        names = {f"x{k}": value for k, value in enumerate(given)}
        timers = [
            timeit.Timer(f"f({', '.join(names)})", globals={"f": compiled, **names})
            for compiled in (lf.kernel(function), numba.njit(function))
        ]
        rounds = [[timer.timeit(5000) / 5000 * 1e9 for timer in timers] for _ in range(40)]
        ours, theirs = map(min, zip(*rounds, strict=True))
        worst = max(worst, ours / theirs)
        print(f"| {what} | {ours:.0f} | {theirs:.0f} |", flush=True)
    return int(worst > MOST)


if __name__ == "__main__":
    sys.exit(main())
