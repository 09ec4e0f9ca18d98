"""Finds the peaks of a field that is larger than a worker's memory, on a Dask cluster.

It needs `pip install "dask[distributed]"`. The kernels travel to the workers as source, so the
same code runs on a cluster of other machines that have Lanefold but not this file.
"""

import argparse
import time
from pathlib import Path

import dask.array as da
import lanefold as lf
import numpy as np
from dask.distributed import Client, LocalCluster

COLUMNS = 8000
BLOCK_ROWS = 250
MEMORY_LIMIT = 400e6


@lf.kernel
def terrain(rows):
    x, y = np.arange(COLUMNS) * 0.01, rows * 0.013
    return np.sin(x + np.cos(y)) * np.cos(y + np.sin(x))


@lf.kernel
def peaks(height):
    found = np.zeros(height.shape, np.uint8)
    for i in range(1, height.shape[0] - 1):
        for j in range(1, height.shape[1] - 1):
            around = max(height[i - 1, j], height[i + 1, j], height[i, j - 1], height[i, j + 1])
            found[i, j] = height[i, j] > around + 1e-9
    return found


def peaks_with_numpy(first, last):
    h = terrain.py_func(np.arange(first - 1, last + 1)[:, None])
    around = np.maximum.reduce([h[:-2, 1:-1], h[2:, 1:-1], h[1:-1, :-2], h[1:-1, 2:]])
    return np.pad(h[1:-1, 1:-1] > around + 1e-9, ((0, 0), (1, 1)))


def pool_threads():
    return [path.read_text() for path in Path("/proc/self/task").glob("*/comm")].count("lanefold\n")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=50_000, help="at least 1000")
    rows = da.arange(max(parser.parse_args().rows, 1000), chunks=BLOCK_ROWS)[:, None]
    height = rows.map_blocks(terrain, chunks=(rows.chunks[0], COLUMNS), meta=np.empty((0, 0)))
    found = height.map_overlap(peaks, depth=(1, 0), boundary="none", meta=np.empty((0, 0), "u1"))
    print(f"array {height.nbytes / 1e6:.0f} MB, memory limit {MEMORY_LIMIT / 1e6:.0f} MB a worker")

    cluster = LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        memory_limit=MEMORY_LIMIT,
        host="127.0.0.1",
        dashboard_address=None,
    )
    with cluster, Client(cluster) as client:
        start = time.perf_counter()
        print(f"{found.sum().compute()} peaks in {time.perf_counter() - start:.1f} s")
        expected = peaks_with_numpy(200, 800)
        if not expected.any() or not (found[200:800].compute() == expected).all():
            raise SystemExit("the cluster and NumPy disagree")
        print(f"a band across three seams agrees with NumPy, on {expected.sum()} peaks")
        print(f"threads of Lanefold's own: {sum(client.run(pool_threads).values())}")


if __name__ == "__main__":
    main()
