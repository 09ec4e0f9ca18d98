"""Calls at sizes that people run. Each function in TIMED gives one."""

import numpy as np
from workloads import spread

TIMED = {}
rng = np.random.default_rng(0)


def timed(module):
    def register(function):
        TIMED.setdefault(module, []).append(function)
        return function

    return register


@timed("stumpy")
def matrix_profile():
    import stumpy

    t = rng.normal(size=8000).cumsum()
    return lambda: stumpy.stump(t, 50)


@timed("stumpy")
def profile_of_many():
    import stumpy

    t = rng.normal(size=(4, 1200)).cumsum(axis=1)
    return lambda: stumpy.mstump(t, 50)


@timed("librosa")
def align():
    import librosa

    cost = rng.random((1500, 1500))
    return lambda: librosa.sequence.dtw(C=cost)


@timed("librosa")
def viterbi():
    import librosa

    p, moves = rng.random((300, 500)), librosa.sequence.transition_loop(300, 0.5)
    return lambda: librosa.sequence.viterbi(p, moves)


@timed("quantecon")
def gini():
    import quantecon

    y = rng.random(10_000)
    return lambda: quantecon.gini_coefficient(y)


@timed("quantecon")
def simplex():
    import quantecon

    c, a, b = rng.random(400), rng.random((300, 400)), 1 + rng.random(300)
    return lambda: quantecon.optimize.linprog_simplex(c, A_ub=a, b_ub=b)


def with_gaps():
    a = rng.normal(size=(200, 20_000))
    return np.where(a > 1.3, np.nan, a)


@timed("numbagg")
def moving_mean():
    import numbagg

    a = with_gaps()
    return lambda: numbagg.move_mean(a, window=20, min_count=1)


@timed("numbagg")
def grouped_mean():
    import numbagg

    a, labels = with_gaps(), rng.integers(0, 12, 20_000)
    return lambda: numbagg.group_nanmean(a, labels, axis=-1, num_labels=12)


@timed("pymatting")
def laplacian():
    import pymatting

    image = rng.random((300, 300, 3))
    return lambda: pymatting.cf_laplacian(image)


@timed("pymatting")
def nearest_points():
    import pymatting

    x = rng.random((20_000, 5)).astype(np.float32)
    return lambda: pymatting.knn(x, x, 10)


@timed("pymatting")
def foreground():
    import pymatting

    image, alpha = rng.random((500, 500, 3)), rng.random((500, 500))
    return lambda: pymatting.estimate_foreground_ml(image, alpha)


@timed("sparse")
def sparse_products():
    import scipy.sparse
    import sparse

    a, d = (
        sparse.GCXS.from_scipy_sparse(
            scipy.sparse.random(10_000, 10_000, 0.002, "csr", random_state=rng)
        ),
        rng.random((10_000, 32)),
    )
    return lambda: (a @ a, a @ d)


@timed("pandas")
def rolling_apply():
    import pandas

    series = pandas.Series(rng.normal(size=300_000))
    return lambda: series.rolling(50).apply(
        spread, raw=True, engine="numba", engine_kwargs=dict(parallel=True)
    )
