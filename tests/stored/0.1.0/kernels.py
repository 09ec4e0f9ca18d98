import math

import lanefold as lf
import numpy as np

LEVELS = np.array([0.0, 0.5, 2.0])
OFFSET = 3


def gather(x: lf.f64[::1], indices: lf.i64[::1], out: lf.f64[::1]):
    for i in range(len(indices)):
        out[i] = x[indices[i]]


def smooth(image: lf.f32[:, :], weight: lf.f32):
    if weight < 0:
        raise ValueError("a negative weight")
    return (image[1:] + image[:-1]) * weight, len(image)


def energy(x: lf.f32[::1]):
    total = np.float32(0)
    for i in range(len(x)):
        total += x[i] * x[i]
    return total


def level(k, scale=2, *, shift=1):
    return LEVELS[k % 3] * scale + shift


def shader(gain):
    def shade(x):
        out = np.empty_like(x)
        for i in range(len(x)):
            out[i] = math.sqrt(x[i]) * gain + level(i) + OFFSET
        return out

    return shade
