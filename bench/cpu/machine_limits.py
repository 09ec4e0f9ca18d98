"""Sets a kernel of the `loops` suite beside the machine's FMA peak or its bandwidth.

Both are measured on the spot. Bandwidth is measured on as much memory as the kernel uses, so a
kernel that fits a cache is held to that cache's speed.
"""

import lanefold as lf
import numpy as np
import race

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


def share_of_limit(case, seconds):
    inputs = case.inputs(*case.full)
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
