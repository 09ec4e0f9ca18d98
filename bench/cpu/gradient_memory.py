#!/usr/bin/env python3
"""The peak memory of a process that differentiates 100,000 time steps over 10,000 cells."""

import resource
import time

import lanefold as lf
import numpy as np

STEPS, CELLS = 100_000, 10_000


def diffuse(rate: np.ndarray, start: np.ndarray, steps: int) -> float:
    u = start.copy()
    for _ in range(steps):
        u[1:-1] += 0.2 * rate[1:-1] * (u[2:] - 2 * u[1:-1] + u[:-2])
    return (u * u).sum()


def main() -> None:
    rate, start, way = np.random.default_rng(0).uniform(0.1, 1, (3, CELLS))
    began = time.perf_counter()
    gradient = lf.grad(diffuse)(rate, start, STEPS)
    seconds = time.perf_counter() - began
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    forward = lf.jvp(lambda rate: diffuse(rate, start, STEPS), (rate,), (way,))[1]
    np.testing.assert_allclose(gradient @ way, forward, rtol=1e-8)
    print(f"{peak / 1e6:.0f} MB at the peak, in {seconds:.1f} s; forward mode agrees")


if __name__ == "__main__":
    main()
