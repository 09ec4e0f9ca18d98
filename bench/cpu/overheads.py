#!/usr/bin/env python3
"""Measure what index checks cost over the loops race, and what flat indexing costs."""

import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import lanefold as lf
import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1] / "kernels"))

from cases import LOOPS

ROUNDS = 60


def two_subscripts(x, weights, out):
    for i in range(x.shape[0]):
        for j in range(x.shape[1]):
            out[i, j] = x[i, j] * weights[j] + weights[i]


def flat_subscripts(x, weights, out):
    m = len(weights)
    for i in range(len(x) // m):
        for j in range(m):
            out[i * m + j] = x[i * m + j] * weights[j] + weights[i]


def flat_loop(x, weights, out):
    m = len(weights)
    for i in range(len(x)):
        out[i] = x[i] * weights[i % m] + weights[i // m]


def ratio(first: Callable[[], Any], second: Callable[[], Any]) -> float:
    """Of their median times. They take turns, so that noise falls on both."""
    times: list[list[float]] = [[], []]
    for _ in range(ROUNDS):
        for call, samples in zip((first, second), times, strict=True):
            start = time.perf_counter()
            call()
            samples.append(time.perf_counter() - start)
    return statistics.median(times[0]) / statistics.median(times[1])


def bound(kernel: Callable[..., Any], *arguments: Any) -> Callable[[], Any]:
    return lambda: kernel(*arguments)


def main() -> None:
    costs = []
    for case in LOOPS:
        inputs = case.inputs(*case.full)
        versions = [lf.kernel(case.kernel, bounds=bounds) for bounds in (True, False)]
        costs.append(ratio(*(bound(version, *inputs) for version in versions)))
        print(f"{case.kernel.__name__:16} checks cost {costs[-1] - 1:+.1%}", flush=True)
    print(f"geometric mean   {statistics.geometric_mean(costs) - 1:+.1%}\n")

    x, out = np.ones((2, 701, 701), np.float32)
    nested = bound(lf.kernel(two_subscripts), x, x[0], out)
    for function in (flat_subscripts, flat_loop):
        flat = bound(lf.kernel(function), x.ravel(), x[0], out.ravel())
        print(f"{function.__name__:16} {ratio(flat, nested):.2f} times the time of two subscripts")


if __name__ == "__main__":
    main()
