"""Signal-processing and neural-network kernels. reference.c has the same loops in C."""

import lanefold as lf
import numpy as np

F32, Q15, Q7 = lf.f32[::1], lf.i16[::1], lf.i8[::1]


def add(x: F32, y: F32, out: F32):
    for i in range(len(x)):
        out[i] = x[i] + y[i]


def saxpy(a: lf.f32, x: F32, y: F32):
    for i in range(len(x)):
        y[i] += a * x[i]


def dot_f32(x: F32, y: F32):
    total = np.float32(0)
    for i in range(len(x)):
        total += x[i] * y[i]
    return total


def dot_q15(x: Q15, y: Q15):
    total = 0
    for i in range(len(x)):
        total += int(x[i]) * int(y[i])
    return total


def dot_q7(x: Q7, y: Q7):
    total = np.int32(0)
    for i in range(len(x)):
        total += np.int32(x[i]) * np.int32(y[i])
    return total


def fir(x: F32, taps: F32, out: F32):
    for i in range(len(out)):
        total = np.float32(0)
        for k in range(len(taps)):
            total += x[i + k] * taps[k]
        out[i] = total


def saturate(value, low, high):
    return min(max(value, low), high)


def add_q15(x: Q15, y: Q15, out: Q15):
    for i in range(len(x)):
        out[i] = saturate(int(x[i]) + int(y[i]), -32768, 32767)


def multiply_q15(x: Q15, y: Q15, out: Q15):
    for i in range(len(x)):
        out[i] = saturate((int(x[i]) * int(y[i]) + 16384) >> 15, -32768, 32767)


def fir_q15(x: Q15, taps: Q15, out: Q15):
    for i in range(len(out)):
        total = 0
        for k in range(len(taps)):
            total += int(x[i + k]) * int(taps[k])
        out[i] = saturate(total >> 15, -32768, 32767)


def matvec(a: lf.f32[:, ::1], x: F32, out: F32):
    for i in range(a.shape[0]):
        total = np.float32(0)
        for j in range(a.shape[1]):
            total += a[i, j] * x[j]
        out[i] = total


def matmul(a: lf.f32[:, ::1], b: lf.f32[:, ::1], out: lf.f32[:, ::1]):
    for i in range(a.shape[0]):
        for j in range(b.shape[1]):
            total = np.float32(0)
            for k in range(a.shape[1]):
                total += a[i, k] * b[k, j]
            out[i, j] = total


def dense_q7(weights: lf.i8[:, ::1], x: Q7, bias: lf.i32[::1], out: Q7):
    for i in range(weights.shape[0]):
        total = bias[i]
        for j in range(weights.shape[1]):
            total += np.int32(weights[i, j]) * np.int32(x[j])
        out[i] = saturate((total + 128) >> 8, -128, 127)


def convolve_3x3(image: lf.f32[:, ::1], weights: lf.f32[:, ::1], out: lf.f32[:, ::1]):
    for y in range(out.shape[0]):
        for x in range(out.shape[1]):
            total = np.float32(0)
            for dy in range(3):
                for dx in range(3):
                    total += image[y + dy, x + dx] * weights[dy, dx]
            out[y, x] = total


def depthwise_q7(x: lf.i8[:, ::1], taps: lf.i8[:, ::1], out: lf.i8[:, ::1]):
    for t in range(out.shape[0]):
        for channel in range(out.shape[1]):
            total = np.int32(0)
            for k in range(taps.shape[0]):
                total += np.int32(x[t + k, channel]) * np.int32(taps[k, channel])
            out[t, channel] = saturate((total + 64) >> 7, -128, 127)


def max_pool_q7(x: lf.i8[:, ::1], window: lf.i32, out: lf.i8[:, ::1]):
    for t in range(out.shape[0]):
        for channel in range(out.shape[1]):
            best = np.int8(-128)
            for k in range(window):
                best = max(best, x[t * window + k, channel])
            out[t, channel] = best


def magnitude_squared(pairs: F32, out: F32):
    for i in range(len(out)):
        out[i] = pairs[2 * i] * pairs[2 * i] + pairs[2 * i + 1] * pairs[2 * i + 1]
