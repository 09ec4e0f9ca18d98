#!/usr/bin/env python3
"""Look for cliffs: other loop orders, layouts and sizes, each beside NumPy's BLAS or ufuncs.

cliffs.py orders     matmul in all six loop orders, with transposed operands, in both widths
cliffs.py matmul     square sizes from 4 to 4096
cliffs.py saxpy      lengths from 1 to 10^8
cliffs.py library    sorts and transforms of 2 to 10^7 items, and solvers of 2 to 2,000 rows
"""

import argparse
import functools
import time

import lanefold as lf
import numpy as np


def ijk(a, b, out):
    for i in range(a.shape[0]):
        for j in range(b.shape[1]):
            for k in range(a.shape[1]):
                out[i, j] += a[i, k] * b[k, j]


def ikj(a, b, out):
    for i in range(a.shape[0]):
        for k in range(a.shape[1]):
            for j in range(b.shape[1]):
                out[i, j] += a[i, k] * b[k, j]


def jik(a, b, out):
    for j in range(b.shape[1]):
        for i in range(a.shape[0]):
            for k in range(a.shape[1]):
                out[i, j] += a[i, k] * b[k, j]


def jki(a, b, out):
    for j in range(b.shape[1]):
        for k in range(a.shape[1]):
            for i in range(a.shape[0]):
                out[i, j] += a[i, k] * b[k, j]


def kij(a, b, out):
    for k in range(a.shape[1]):
        for i in range(a.shape[0]):
            for j in range(b.shape[1]):
                out[i, j] += a[i, k] * b[k, j]


def kji(a, b, out):
    for k in range(a.shape[1]):
        for j in range(b.shape[1]):
            for i in range(a.shape[0]):
                out[i, j] += a[i, k] * b[k, j]


def saxpy(a, x, y, out):
    for i in range(len(x)):
        out[i] = a * x[i] + y[i]


def numpy_saxpy(a, x, y, out):
    np.add(np.multiply(a, x, out=out), y, out=out)


compiled = functools.cache(lf.kernel)


def best_seconds(function, arguments):
    time.sleep(0.12)  # lets the other contender's threads stop spinning
    best, repeats, deadline = float("inf"), 1, time.perf_counter() + 0.1
    while time.perf_counter() < deadline:
        start = time.perf_counter()
        for _ in range(repeats):
            function(*arguments)
        elapsed = time.perf_counter() - start
        best = min(best, elapsed / repeats)
        repeats *= 4 if elapsed < 1e-4 else 1
    return best


def compare(label, kernel, peer, *arguments):
    got, want = np.zeros_like(arguments[-1]), np.zeros_like(arguments[-1])
    compiled(kernel)(*arguments[:-1], got)
    peer(*arguments[:-1], want)
    np.testing.assert_allclose(got, want, rtol=1e-3)
    race(label, kernel, peer, arguments)


def race(label, kernel, peer, arguments):
    rounds = [[best_seconds(f, arguments) for f in (compiled(kernel), peer)] for _ in range(2)]
    ours, theirs = np.min(rounds, axis=0) * 1e6
    print(
        f"{label:20} {theirs / ours:5.2f}x   {ours:10.2f} us, NumPy {theirs:10.2f} us", flush=True
    )


def random(dtype, *shape):
    return np.random.default_rng(shape).random(shape, dtype)


def orders():
    m, n, k = 701, 703, 709
    for dtype in (np.float32, np.float64):
        a, b, out = random(dtype, m, k), random(dtype, k, n), np.zeros((m, n), dtype)
        for kernel in (ijk, ikj, jik, jki, kij, kji):
            compare(f"{dtype.__name__} {kernel.__name__}", kernel, np.matmul, a, b, out)
        at, bt = np.asfortranarray(a), np.asfortranarray(b)
        for label, left, right in (("A'B", at, b), ("AB'", a, bt), ("A'B'", at, bt)):
            compare(f"{dtype.__name__} {label}", ijk, np.matmul, left, right, out)


def matmul_sizes():
    for n in (2**power + nudge for power in range(2, 13) for nudge in (-1, 0, 1)):
        a, b, out = (random(np.float32, n, n) for _ in range(3))
        compare(f"n = {n}", ijk, np.matmul, a, b, out)


def saxpy_lengths():
    for n in (10**power * factor for power in range(9) for factor in (1, 3)):
        if n <= 10**8:
            x, y, out = (random(np.float32, n) for _ in range(3))
            compare(f"n = {n}", saxpy, numpy_saxpy, np.float32(2), x, y, out)


def library_sizes():
    of_rows = {
        "sort": lambda x: np.sort(x),
        "argsort": lambda x: np.argsort(x),
        "rfft": lambda x: np.fft.rfft(x),
    }
    of_matrices = {
        "solve": lambda a: np.linalg.solve(a, a[0]),
        "inv": lambda a: np.linalg.inv(a),
        "cholesky": lambda a: np.linalg.cholesky(a),
    }

    def sweep(functions, x):
        for name, function in functions.items():
            np.testing.assert_allclose(compiled(function)(x), function(x), atol=1e-8)
            race(f"{name} of {len(x)}", function, function, (x,))

    for n in (2, *(10**power for power in range(1, 8))):
        sweep(of_rows, random(np.float64, n))
    for n in (2, 8, 16, 17, 64, 300, 2000):
        a = random(np.float64, n, n)
        sweep(of_matrices, a + a.T + 2 * n * np.eye(n))


if __name__ == "__main__":
    sweeps = {
        "orders": orders,
        "matmul": matmul_sizes,
        "saxpy": saxpy_lengths,
        "library": library_sizes,
    }
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("sweep", choices=sweeps)
    sweeps[parser.parse_args().sweep]()
