"""What check.py and peers.py run: the race, and larger jobs to measure against the aims."""

import statistics
import sys
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "race"))

from case import Case  # noqa: E402
from cases import SUITES  # noqa: E402

RACE: dict[str, Case] = {case.kernel.__name__: case for s in SUITES.values() for case in s}

# Too large for any cache. Each array is read or written once.
STREAMING: dict[str, Case] = {
    "saxpy, large": replace(RACE["saxpy"], full=(2**26,)),
    "dot, large": replace(RACE["dot"], full=(2**26,)),
    "transpose, large": replace(RACE["transpose"], full=(8192, 8192)),
}
PRODUCT = "matmul, large"
JOBS: dict[str, Case] = RACE | STREAMING | {PRODUCT: replace(RACE["matmul"], full=(4096,) * 3)}


def seconds_per_call(call: Callable[[], object], wait: Callable[[], object]) -> float:
    """The median of five batches of about 50 ms, each queued whole and then waited for."""

    def batch(count: int) -> float:
        start = time.perf_counter()
        for _ in range(count):
            call()
        wait()
        return (time.perf_counter() - start) / count

    batch(1)
    count = min(200, max(1, int(0.05 / batch(1))))
    return statistics.median(batch(count) for _ in range(5))
