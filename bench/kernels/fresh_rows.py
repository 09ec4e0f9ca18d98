"""Loops that call NumPy on each row or window, as code for Numba often does."""

import numpy as np
from case import Case, f64, uniform, zeros

prange = range


def pair_sq(p, c):
    out = np.empty((len(p), len(c)))
    for i in prange(len(p)):
        for k in range(len(c)):
            out[i, k] = np.sum((p[i] - c[k]) ** 2)
    return out


def norm_dist(p, c):
    out = np.empty(len(p), np.int64)
    for i in prange(len(p)):
        least = np.inf
        best = 0
        for k in range(len(c)):
            d = np.linalg.norm(p[i] - c[k])
            if d < least:
                least = d
                best = k
        out[i] = best
    return out


def cosine(p, c):
    out = np.empty((len(p), len(c)))
    for i in prange(len(p)):
        for k in range(len(c)):
            out[i, k] = np.dot(p[i], c[k]) / np.sqrt((p[i] ** 2).sum() * (c[k] ** 2).sum())
    return out


def row_assign(p, c, out):
    for i in prange(len(p)):
        out[i] = p[i] * c[0] + c[1]


def row_update(p, c, out):
    for i in prange(len(p)):
        out[i, :] = np.abs(p[i, :] - p[i, :].mean()) / c[0]


def row_shift(p, c, out):
    for i in prange(len(p)):
        out[i, 1:] = p[i, 1:] - p[i, :-1]


def window(x, w):
    out = np.empty(len(x) - len(w))
    for i in prange(len(out)):
        out[i] = np.sum(x[i : i + len(w)] * w)
    return out


def window_std(x, w):
    out = np.empty(len(x) - len(w))
    for i in prange(len(out)):
        out[i] = np.std(x[i : i + len(w)])
    return out


def patch(a, w):
    m, n = w.shape
    out = np.empty((a.shape[0] - m, a.shape[1] - n))
    for i in prange(out.shape[0]):
        for j in range(out.shape[1]):
            out[i, j] = np.sum(a[i : i + m, j : j + n] * w)
    return out


def patch_diff(a, w):
    m, n = w.shape
    out = np.empty((a.shape[0] - m, a.shape[1] - n))
    for i in prange(out.shape[0]):
        for j in range(out.shape[1]):
            out[i, j] = np.abs(a[i : i + m, j : j + n] - a[:m, :n]).max()
    return out


def argmin_rows(p, c):
    out = np.empty(len(p), np.int64)
    for i in prange(len(p)):
        out[i] = np.argmin(((c - p[i]) ** 2).sum(axis=1))
    return out


def forces(p, c):
    out = np.zeros_like(c)
    for i in prange(len(c)):
        for j in range(len(p)):
            d = p[j] - c[i]
            out[i] += d / (np.sum(d * d) + 1)
    return out


def any_equal(p, c):
    out = np.zeros(len(p), np.int64)
    for i in prange(len(p)):
        for k in range(len(c)):
            if np.all(p[i] <= c[k] + 0.5):
                out[i] += 1
    return out


def scatter_rows(p, c):
    out = np.zeros_like(c)
    for i in range(len(p)):
        out[i % len(c)] += p[i]
    return out


def gathered(p, c):
    out = np.empty(len(p))
    for i in prange(len(p)):
        out[i] = np.abs(p[i] - p[(i * 7) % len(p)]).sum() + np.dot(p[i], c[i % len(c)])
    return out


def rolling_median(x, w):
    out = np.zeros(len(x))
    for i in prange(w - 1, len(x)):
        out[i] = np.median(x[i - w + 1 : i + 1])
    return out


def rolling_rank(x, w):
    out = np.zeros(len(x))
    for i in prange(w, len(x)):
        win = x[i - w : i]
        out[i] = (win < x[i]).sum() / w
    return out


def rolling_corr(x, w):
    out = np.zeros(len(x))
    for i in prange(2 * w, len(x)):
        out[i] = np.corrcoef(x[i - w : i], x[i - 2 * w : i - w])[0, 1]
    return out


def rolling_pct(x, w):
    out = np.zeros(len(x))
    for i in prange(w, len(x)):
        out[i] = np.percentile(x[i - w : i], 30)
    return out


def rolling_ols(x, w):
    out = np.zeros((len(x), 2))
    t = np.arange(w) * 1.0
    for i in prange(w, len(x)):
        A = np.column_stack((np.ones(w), t))
        y = x[i - w : i]
        out[i] = np.linalg.solve(A.T @ A, A.T @ y)
    return out


def topk_rows(a, k):
    out = np.empty((len(a), k), np.int64)
    for i in prange(len(a)):
        out[i] = np.argsort(a[i])[::-1][:k]
    return out


def unique_rows(a, k):
    out = np.empty(len(a), np.int64)
    for i in prange(len(a)):
        out[i] = len(np.unique((a[i] * k).astype(np.int64)))
    return out


def where_rows(a, k):
    out = np.zeros(len(a))
    for i in prange(len(a)):
        idx = np.where(a[i] > 0.5)[0]
        if len(idx) > 0:
            out[i] = a[i][idx].mean() + idx[-1]
    return out


def mask_rows(a, k):
    out = np.zeros(len(a))
    for i in prange(len(a)):
        r = a[i]
        r = r[r > 0]
        out[i] = r.std() if len(r) else 0.0
    return out


def hist_rows(a, k):
    out = np.zeros((len(a), k), np.int64)
    for i in prange(len(a)):
        out[i] = np.histogram(a[i], k, (-1.0, 1.0))[0]
    return out


def cumsum_rows(a, k):
    out = np.zeros(len(a))
    for i in prange(len(a)):
        c = np.cumsum(a[i])
        out[i] = c.max() - c.min()
    return out


def conv_rows(a, k):
    out = np.zeros((len(a), a.shape[1] + k - 1))
    w = np.ones(k) / k
    for i in prange(len(a)):
        out[i] = np.convolve(a[i], w)
    return out


def interp_rows(a, k):
    out = np.zeros((len(a), k))
    xs = np.linspace(0, 1, a.shape[1])
    q = np.linspace(0, 1, k)
    for i in prange(len(a)):
        out[i] = np.interp(q, xs, a[i])
    return out


def concat_rows(a, k):
    out = np.zeros(len(a))
    for i in prange(len(a)):
        v = np.concatenate((a[i, :k], a[i, -k:]))
        out[i] = np.abs(np.diff(v)).sum()
    return out


def outer_rows(a, k):
    out = np.zeros((k, k))
    for i in prange(len(a)):
        out += np.outer(a[i, :k], a[i, :k])
    return out


def matvec_rows(a, k):
    m = a[: a.shape[1]].copy()
    out = np.zeros(len(a))
    for i in prange(len(a)):
        out[i] = a[i] @ m @ a[i]
    return out


def cross_rows(a, k):
    out = np.zeros((len(a), 3))
    for i in prange(len(a)):
        n = np.cross(a[i, 0:3] - a[i, 3:6], a[i, 6:9] - a[i, 3:6])
        out[i] = n / np.linalg.norm(n)
    return out


def list_rows(a, k):
    out = np.zeros(len(a))
    for i in prange(len(a)):
        peaks = []
        for j in range(1, a.shape[1] - 1):
            if a[i, j - 1] < a[i, j] > a[i, j + 1]:
                peaks.append(j)
        out[i] = len(peaks) and peaks[len(peaks) // 2]
    return out


def set_rows(a, k):
    out = np.zeros(len(a))
    for i in prange(len(a)):
        seen = set()
        for v in a[i]:
            seen.add(int(v * 20))
        out[i] = len(seen)
    return out


def rk4_rows(a, k):
    out = np.zeros((len(a), k))
    for i in prange(len(a)):
        y = a[i, :k].copy()
        for _ in range(20):
            k1 = -y * y.sum()
            y2 = y + 0.005 * k1
            k2 = -y2 * y2.sum()
            y = y + 0.01 * k2
        out[i] = y
    return out


def newton_rows(a, k):
    out = np.zeros(len(a))
    for i in prange(len(a)):
        w = np.abs(a[i])
        r = 0.1
        t = np.arange(len(w))
        for _ in range(8):
            f = np.sum(w / (1 + r) ** t) - 5
            d = -np.sum(t * w / (1 + r) ** (t + 1))
            r -= f / d
            if abs(f) < 1e-9:
                break
        out[i] = r
    return out


def nan_rows(a, k):
    out = np.zeros(a.shape[1])
    for j in prange(a.shape[1]):
        out[j] = np.nanmean(a[:, j]) + np.nanstd(a[:, j]) + np.nanmax(a[:, j])
    return out


def search_rows(a, k):
    out = np.zeros((len(a), k), np.int64)
    q = np.linspace(0, 10, k)
    for i in prange(len(a)):
        out[i] = np.searchsorted(np.cumsum(np.abs(a[i])), q)
    return out


def roll_rows(a, k):
    out = np.zeros((len(a), k))
    for i in prange(len(a)):
        for s in range(k):
            out[i, s] = np.dot(a[i], np.roll(a[i], s))
    return out


def bincount_rows(a, k):
    out = np.zeros(len(a), np.int64)
    for i in prange(len(a)):
        out[i] = np.bincount((np.abs(a[i]) * k).astype(np.int64)).argmax()
    return out


def median_filter(a, k):
    out = np.zeros_like(a)
    for i in prange(2, len(a) // 8):
        for j in range(2, a.shape[1] - 2):
            out[i, j] = np.median(a[i - 2 : i + 3, j - 2 : j + 3])
    return out


def points_and_centres(n, k, d):
    return uniform(f64, n, d), uniform(f64, k, d) + 2


def with_output(n, k, d):
    return *points_and_centres(n, k, d), zeros(f64, n, d)


def cases(kernels, inputs, full, tiny):
    return [Case(kernel, inputs, full, tiny) for kernel in kernels]


SUITES = {
    "fresh": [
        *cases(
            [pair_sq, norm_dist, cosine, argmin_rows, forces, any_equal],
            points_and_centres,
            (4000, 24, 20),
            (5, 3, 9),
        ),
        *cases([row_assign, row_update, row_shift], with_output, (20000, 2, 20), (5, 3, 9)),
        *cases([scatter_rows, gathered], points_and_centres, (20000, 24, 20), (5, 3, 9)),
        *cases(
            [window, window_std],
            lambda n, k: (uniform(f64, n), uniform(f64, k)),
            (50000, 30),
            (40, 9),
        ),
        *cases(
            [patch, patch_diff],
            lambda n, k: (uniform(f64, n, n), uniform(f64, k, k)),
            (200, 9),
            (14, 9),
        ),
        *cases(
            [rolling_median, rolling_rank, rolling_corr, rolling_pct, rolling_ols],
            lambda n, w: (uniform(f64, n), w),
            (10000, 30),
            (70, 9),
        ),
        *cases(
            [
                topk_rows,
                unique_rows,
                where_rows,
                mask_rows,
                hist_rows,
                cumsum_rows,
                conv_rows,
                interp_rows,
                concat_rows,
                outer_rows,
                matvec_rows,
                cross_rows,
                list_rows,
                set_rows,
                rk4_rows,
                newton_rows,
                nan_rows,
                search_rows,
                roll_rows,
                bincount_rows,
                median_filter,
            ],
            lambda n, d, k: (uniform(f64, n, d), k),
            (3000, 50, 10),
            (20, 12, 4),
        ),
    ]
}
