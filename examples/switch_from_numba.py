# %% [markdown]
# # Switching a Numba program over
#
# The program below is ordinary Numba, and finds the clusters in a cloud of points. Run it both
# ways, and compare the answers and the times:
#
#     python examples/switch_from_numba.py                    # on Numba, if it is installed
#     python -m lanefold.numba examples/switch_from_numba.py  # on Lanefold
#
# In a notebook, put `import lanefold.numba; lanefold.numba.install()` in the first cell instead.

# %%
import time

import numpy as np
from numba import njit, prange
from numba.typed import Dict


@njit(parallel=True)
def assign(points, centres):
    labels = np.empty(len(points), np.int64)
    for i in prange(len(points)):
        least = np.inf
        for k in range(len(centres)):
            distance = np.sum((points[i] - centres[k]) ** 2)
            if distance < least:
                least, labels[i] = distance, k
    return labels


@njit
def cluster(points, count):
    centres = points[:count].copy()
    for _ in range(20):
        labels = assign(points, centres)
        totals, sizes = np.zeros_like(centres), np.zeros((count, 1))
        for point, label in zip(points, labels):  # noqa: B905 - Numba's zip has no `strict`
            totals[label] += point
            sizes[label] += 1
        centres = totals / sizes
    return assign(points, centres)


@njit
def tally(labels):
    counts = Dict()
    for label in labels:
        counts[label] = counts[label] + 1 if label in counts else 1
    return counts


# %% [markdown]
# The first call includes compiling. Lanefold keeps its code on disk, so run the program twice.

# %%
random = np.random.default_rng(0)
points = np.tile(4 * np.eye(8), (10_000, 1)) + random.normal(size=(80_000, 8))
for which in ("first", "second"):
    start = time.perf_counter()
    sizes = tally(cluster(points, 8))
    print(f"{which} call: {time.perf_counter() - start:.3f} s")
print("sizes:", sorted(sizes.values()))

# %% [markdown]
# On Lanefold, a Numba function can also say what became of each of its loops. And every index is
# checked, so an access out of range raises `IndexError` where Numba would reach other memory.

# %%
if hasattr(assign, "explain"):
    print(assign.explain(points, points[:8]))
