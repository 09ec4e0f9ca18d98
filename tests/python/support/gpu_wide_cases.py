"""Kernels for the GPU plans that make wide accesses: aligned, misaligned, and with ragged edges.

Floats hold small whole numbers, so every sum is exact. `scale` stretches the sizes for a real card:

    gpu_wide_cases.py TARGET SCALE streams|rows|products...
"""

import sys

import ml_dtypes
import numpy as np
from oracle import check

f16, f32, f64, bf16 = np.float16, np.float32, np.float64, ml_dtypes.bfloat16
i8, u8, i16, i32, i64 = np.int8, np.uint8, np.int16, np.int32, np.int64


def whole(dtype, *shape, low=-4, high=5):
    low = 0 if dtype in (u8, bool) else low
    return np.random.default_rng(shape).integers(low, high, shape).astype(dtype)


def mixed(a, b):
    return np.where(a > 0, a, b) + b[::-1], a > 1


def shifted(a, out):
    out[3:] = a[1:-2] * 2 + a[3:]


def cross(a, out):
    out[1:-1, 1:-1] = a[:-2, 1:-1] + a[2:, 1:-1] + a[1:-1, :-2] - a[1:-1, 2:]


def turned(a):
    return a.T.copy()


def folds(a):
    return a.sum(), a.max(), a.argmin(), (a[1:] * a[:-1]).sum()


def spread(a, gain):
    centred = a - a.max(axis=1, keepdims=True)
    return centred * gain + (centred * centred).sum(axis=1, keepdims=True)


def rescale(a, places):
    for i in range(len(a)):
        peak, place = a[i, 0], 0
        for j in range(a.shape[1]):
            if a[i, j] > peak:
                peak, place = a[i, j], j
        places[i] = place
        total = 0
        for j in range(a.shape[1]):
            a[i, j] -= peak
            total += int(a[i, j])
        for j in range(a.shape[1]):
            a[i, j] += total


def quotients(a, b):
    return a / b[:, None]


def product(a, b):
    return a @ b


def layer(a, b, bias):
    return np.maximum(a @ b.T + bias, 0)


def accumulate(a, b, out):
    for i in range(out.shape[0]):
        for j in range(out.shape[1]):
            for k in range(1, a.shape[1]):
                out[i, j] += np.int32(a[i, k]) * np.int32(b[k, j])


def single_sums(a, b, out):
    for i in range(out.shape[0]):
        for j in range(out.shape[1]):
            total = np.float32(1)
            for k in range(a.shape[0]):
                total += np.float32(a[k, i]) * np.float32(b[k, j])
            out[i, j] = total


def streams(scale=1):
    lengths = [4096 * scale, 2077 * scale]
    for one, other in ((f32, f32), (u8, i16), (f64, i8), (f16, f16)):
        yield mixed, [(whole(one, n), whole(other, n)) for n in lengths]
    for dtype in (f32, u8):
        yield shifted, [(whole(dtype, n), whole(dtype, n)) for n in lengths]
    yield (
        cross,
        [(whole(f32, m * scale, n), whole(f32, m * scale, n)) for m, n in ((19, 136), (9, 131))],
    )
    for dtype in (f32, f64, u8, bool):
        yield turned, [(whole(dtype, m * scale, n),) for m, n in ((136, 72), (67, 129))]
    bits = np.random.default_rng(0).integers(0, 2**32, (64 * scale, 133), np.uint32)
    moderate = (bits & 0x8FFFFFFF | 0x30000000).view(f32)
    yield quotients, [(x[:, :132].copy(), x[:, 132].copy()) for x in (bits.view(f32), moderate)]
    for dtype in (f32, i8):
        yield folds, [(whole(dtype, n * scale),) for n in (20_000, 1003, 2)]


def rows(scale=1):
    shapes = [(37 * scale, 12), (3 * scale, 101), (2 * scale, 2052), (2, 2051), (1, 8200)]
    yield spread, [(whole(f32, m, n), whole(f32, n)) for m, n in shapes]
    for dtype in (f32, i64):
        yield rescale, [(whole(dtype, m, n), whole(i32, m)) for m, n in shapes]


def products(scale=1):
    sizes = [
        (m * scale, k, n * scale) for m, k, n in ((104, 136, 200), (99, 37, 101), (20, 16, 24))
    ]

    def pairs(one, other, **bounds):
        return [(whole(one, m, k, **bounds), whole(other, k, n, **bounds)) for m, k, n in sizes]

    yield product, pairs(f32, f32)
    yield product, [*pairs(f16, f16), (whole(f16, 3, 24, 40), whole(f16, 40, 32))]
    yield product, pairs(bf16, bf16)[:2]
    yield product, pairs(i8, i8, low=-128, high=128)[1:]
    yield layer, [(a, b.T.copy(), b[0]) for a, b in pairs(f16, f16)[:2]]
    yield (
        accumulate,
        [(a, b, whole(i32, len(a), b.shape[1])) for a, b in pairs(u8, i8, high=128)[:2]],
    )
    yield (
        single_sums,
        [(a.T.copy(), b, whole(f32, len(a), b.shape[1])) for a, b in pairs(f16, f16)[:2]],
    )


if __name__ == "__main__":
    target, scale, *groups = sys.argv[1:]
    for group in groups:
        for function, calls in globals()[group](int(scale)):
            check(function, *calls, targets=[target])
