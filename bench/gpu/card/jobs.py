"""What check.py and peers.py run: the race, and larger jobs to measure against the aims."""

import json
import statistics
import sys
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

sys.path.append(str(Path(__file__).parents[2] / "kernels"))

import race  # noqa: E402
from case import Case, array_case, f32, uniform, zeros  # noqa: E402
from cases import SUITES  # noqa: E402

RACE: dict[str, Case] = {case.kernel.__name__: case for s in SUITES.values() for case in s}


def total(x):
    return x.sum()


def stencil(a, out):
    for i in range(1, a.shape[0] - 1):
        for j in range(1, a.shape[1] - 1):
            out[i, j] = a[i - 1, j] + a[i + 1, j] + a[i, j - 1] + a[i, j + 1] - 4 * a[i, j]


def brighten(image, out):
    out[:] = np.minimum(image, 215) + 40


def product(a, b):
    return a @ b


def attention_heads(q, k, v):
    scores = q @ k.transpose(0, 2, 1) / q.shape[2] ** 0.5
    weights = np.exp(scores - scores.max(axis=2, keepdims=True))
    return (weights / weights.sum(axis=2, keepdims=True)) @ v


def two_layers(x, first, second):
    return np.maximum(x @ first, 0) @ second


def floats(*shapes):
    return tuple(uniform(f32, *shape, seed=seed) for seed, shape in enumerate(shapes))


def pair_of(dtype, most):
    return lambda n: tuple(uniform(dtype, n, n, low=-most, high=most, seed=s) for s in range(2))


# Too large for any cache. Each array is read or written once.
STREAMING: dict[str, Case] = {
    "saxpy, large": replace(RACE["saxpy"], full=(2**26,)),
    "dot, large": replace(RACE["dot"], full=(2**26,)),
    "sum, large": array_case(total, lambda n: (uniform(f32, n, low=0),), (2**27,), (37,)),
    "bytes, large": Case(
        brighten,
        lambda n: (uniform(np.uint8, n, low=0, high=256), zeros(np.uint8, n)),
        (2**28,),
        (37,),
        lambda xp, image, out: xp.minimum(image, 215) + 40,
    ),
    "transpose, large": replace(RACE["transpose"], full=(8192, 8192)),
    "stencil, large": Case(
        stencil, lambda n: (uniform(f32, n, n), zeros(f32, n, n)), (8192,), (9,)
    ),
    "softmax, large": replace(RACE["softmax"], full=(8192, 8192)),
    "layer_norm, large": replace(RACE["layer_norm"], full=(16384, 4096)),
}
# With the share of cuBLAS's speed that each aims at.
PRODUCTS: dict[str, tuple[Case, float]] = {
    "matmul, large": (replace(RACE["matmul"], full=(4096,) * 3), 0.9),
    "float16 product": (array_case(product, pair_of(np.float16, 1), (4096,), (19,)), 0.65),
}
# Each runs in one launch, by the prices of src/schedule/gpu/prices.cpp.
CHAINS: dict[str, Case] = {
    "attention, heads": array_case(
        attention_heads, lambda h, n, d: floats(*[(h, n, d)] * 3), (16, 512, 64), (2, 9, 5)
    ),
    "two layers": array_case(
        two_layers, lambda n, d, m: floats((n, d), (d, m), (m, d)), (65536, 64, 256), (9, 5, 7)
    ),
}
JOBS: dict[str, Case] = RACE | STREAMING | CHAINS
JOBS |= {name: case for name, (case, _) in PRODUCTS.items()}


def expected(case: Case, inputs: tuple, reference: Callable) -> Any:
    """NumPy multiplies float16 in float32 too, but takes minutes over it."""
    if getattr(inputs[0], "dtype", None) != np.float16:
        return race.bind(reference, inputs)()
    return case.kernel(*(x.astype(f32) for x in inputs)).astype(np.float16)


# A call on the card, how to wait for it, and what else to report of it.
Prepared = tuple[Callable[[], object], Callable[[], object], dict[str, Any]]


def seconds_per_call(call: Callable[[], object], wait: Callable[[], object]) -> float:
    """The median of five batches of about 20 ms, each queued whole and then waited for."""

    def batch(count: int) -> float:
        start = time.perf_counter()
        for _ in range(count):
            call()
        wait()
        return (time.perf_counter() - start) / count

    batch(1)
    count = min(200, max(1, int(0.02 / batch(1))))
    return statistics.median(batch(count) for _ in range(5))


def work(prepare: Callable[[str], Prepared], names: list[str]) -> None:
    """Compiles and checks beside the other workers, and times once check.py leaves it alone."""
    prepared, results = {}, {}
    for name in names:
        try:
            prepared[name] = prepare(name)
        except Exception as error:
            results[name] = {"error": f"{type(error).__name__}: {error}"}
    print("ready", flush=True)
    input()
    for name, (call, wait, facts) in prepared.items():
        results[name] = {"seconds": seconds_per_call(call, wait), **facts}
    print(json.dumps(results), flush=True)
