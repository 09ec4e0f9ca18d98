"""Chains of products, spelled in many ways. Run it as `gpu_chain_cases.py TARGET [NAME...]`.

Under LANEFOLD_EAGER_SCHEDULE the number of rows picks the panel, so five in a row reach them all.
"""

import math
import sys

import numpy as np
from oracle import check

f16, f32, f64 = np.float16, np.float32, np.float64


def attention(q, k, v):
    scores = q @ k.T / q.shape[1] ** 0.5
    weights = np.exp(scores - scores.max(axis=1, keepdims=True))
    return (weights / weights.sum(axis=1, keepdims=True)) @ v


def causal_heads(q, k, v):
    s = q @ k.transpose(0, 2, 1) * np.float32(0.125)
    s = np.where(np.arange(s.shape[1])[:, None] >= np.arange(s.shape[2]), s, -np.inf)
    e = np.exp(s - s.max(axis=-1, keepdims=True))
    return (e / e.sum(axis=-1, keepdims=True)) @ v


def head_by_head(q, k, v, out):
    for h in range(len(q)):
        s = q[h] @ k[h].T
        e = np.exp(s - s.max(axis=1, keepdims=True))
        out[h] = (e @ v[h]) / e.sum(axis=1, keepdims=True)


def three_nests(q, k, v, out):
    n, m = len(q), len(k)
    s = np.zeros((n, m))
    for i in range(n):
        for c in range(q.shape[1]):
            for j in range(m):
                s[i, j] += q[i, c] * k[j, c]
    for i in range(n):
        top = s[i, 0]
        for j in range(m):
            top = max(top, s[i, j])
        total = 0.0
        for j in range(m):
            s[i, j] = np.exp(s[i, j] - top)
            total += s[i, j]
        for j in range(m):
            s[i, j] /= total
    for i in range(n):
        for c in range(v.shape[1]):
            for j in range(m):
                out[i, c] += s[i, j] * v[j, c]


def row_by_row(q, k, v, out):
    s = np.empty(k.shape[1], q.dtype)
    for h in range(q.shape[0]):
        for i in range(q.shape[1]):
            top = np.float32(-np.inf)
            for j in range(k.shape[1]):
                dot = np.float32(0)
                for c in range(q.shape[2]):
                    dot += q[h, i, c] * k[h, j, c]
                s[j] = dot
                top = max(top, dot)
            total = np.float32(0)
            for j in range(k.shape[1]):
                s[j] = np.exp(s[j] - top)
                total += s[j]
            for c in range(v.shape[2]):
                dot = np.float32(0)
                for j in range(k.shape[1]):
                    dot += s[j] * v[h, j, c]
                out[h, i, c] = dot / total


def checked(q, k, v, out):
    s = q @ k.T
    for i in range(len(s)):
        for j in range(s.shape[1]):
            s[i, j] = math.exp(s[i, j])
    out[:] = s @ v


def two_layers(x, w1, b1, w2, b2):
    return np.maximum(x @ w1 + b1, 0) @ w2 + b2


def three_layers(x, w1, w2, w3):
    h = x @ w1
    h = (h - h.mean(axis=1, keepdims=True)) / np.sqrt(h.var(axis=1, keepdims=True) + 1)
    return (np.tanh(h @ w2) + h) @ w3


def with_weights(q, k, x, w):
    s = q @ k.T
    p = s * s
    p /= p.sum(axis=1, keepdims=True)
    return p @ (x @ w), p


def positive(dtype, *shape):
    """No sum of products cancels, so a relative error means something."""
    return np.random.default_rng(shape).uniform(0.1, 0.6, shape).astype(dtype)


def operands(dtype, n, m, depth, width, *heads):
    shapes = (n, depth), (m, depth), (m, width), (n, width)
    return tuple(positive(dtype, *heads, *shape) for shape in shapes)


# Rows, columns, depth and width.
SIZES = [(65, 70, 9, 33), (6, 21, 16, 5), (17, 130, 3, 66), (8, 17, 5, 3), (34, 1, 1, 1)]


def chains(sizes=SIZES):
    yield attention, [operands(f32, *size)[:3] for size in sizes], 1e-5
    yield causal_heads, [operands(f32, *size, 2)[:3] for size in sizes], 1e-5
    yield head_by_head, [operands(f32, *size, 3) for size in sizes], 1e-5
    yield three_nests, [operands(f64, *size) for size in sizes], 1e-13
    yield row_by_row, [operands(f32, *size, 2) for size in sizes], 1e-5
    q, k, v, out = operands(f64, *sizes[0])
    yield checked, [*(operands(f64, *size) for size in sizes), (q * 1e4, k, v, out)], 1e-13
    layers = [
        (q, k.T.copy(), v[:, 0], v, v[0]) for q, k, v, _ in (operands(f32, *s) for s in sizes)
    ]
    yield two_layers, layers, 1e-5
    layers = [(x, w1, positive(f32, len(b), len(b)), w3) for x, w1, b, w3, _ in layers]
    yield three_layers, layers, 1e-2
    yield (
        with_weights,
        [(q, k, k, w1[:, :7].copy()) for (q, w1, *_) in layers for k in [w1.T.copy()]],
        1e-5,
    )
    yield (
        attention,
        [operands(f16, *size)[:3] for size in [*sizes, (70, 72, 40, 64), (68, 136, 8, 16)]],
        4e-3,
    )


if __name__ == "__main__":
    target, *names = sys.argv[1:]
    for function, calls, rtol in chains():
        if function.__name__ in names or not names:
            check(function, *calls, rtol=rtol, targets=[target])
