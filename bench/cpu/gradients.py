#!/usr/bin/env python3
"""Check lf.grad against differences, and time it beside the function and JAX's gradient.

    gradients.py [NAME ...] [--cases gradient_fresh]

Each case is differentiated by its first argument. JAX gets the array code, and for loops an
expert's version.
"""

import argparse
import importlib
import math
import statistics
import sys
from pathlib import Path

import jax
import jax.numpy as jnp
import lanefold as lf
import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1] / "kernels"))

from case import f64, uniform
from race import ROUNDS, bind, bind_jax, keep_freed_memory, median_seconds, rebound


def in_jax(case):
    if case.is_array_code:
        return rebound(case.kernel, np=jnp)
    return lambda *inputs: case.expert(jnp, *inputs)


def check_on_tiny_inputs(case, gradient):
    x, *rest = case.inputs(*case.tiny)
    way, step = uniform(f64, *x.shape, seed=9), 1e-6
    want = (case.kernel(x + step * way, *rest) - case.kernel(x - step * way, *rest)) / (2 * step)
    if not math.isclose((gradient(x, *rest) * way).sum(), want, rel_tol=1e-5):
        raise ValueError(f"{case.kernel.__name__} has a wrong gradient")


def race(case):
    """Seconds for the gradient, the function, and JAX's gradient."""
    gradient, inputs = lf.grad(case.kernel), case.inputs(*case.full)
    check_on_tiny_inputs(case, gradient)
    calls = bind(gradient, inputs), bind(lf.kernel(case.kernel), inputs)
    calls += (bind_jax(jax.grad(in_jax(case)), inputs),)
    ours, _, theirs = (call() for call in calls)
    np.testing.assert_allclose(ours, theirs, rtol=1e-6, atol=1e-9)
    rounds = [[median_seconds(call) for call in calls] for _ in range(ROUNDS)]
    return np.min(rounds, axis=0)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("names", nargs="*")
    parser.add_argument("--cases", default="gradient_losses")
    options = parser.parse_args()
    keep_freed_memory()
    costs, speeds = [], []
    for case in importlib.import_module(options.cases).CASES:
        if options.names and case.kernel.__name__ not in options.names:
            continue
        ours, value, theirs = race(case)
        costs.append(ours / value)
        speeds.append(theirs / ours)
        print(
            f"{case.kernel.__name__:18} {1e3 * ours:8.3f} ms, {costs[-1]:5.1f} calls of the"
            f" function, {speeds[-1]:6.2f}x JAX",
            flush=True,
        )
    print(f"{statistics.geometric_mean(speeds):.2f}x JAX; at worst {max(costs):.1f} calls")


if __name__ == "__main__":
    sys.exit(main())
