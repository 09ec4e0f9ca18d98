"""Tells four sounds apart. Under Python it prints what the board should."""

from pathlib import Path

import lanefold as lf
import numpy as np
from features import BANDS, FRAMES, features_of
from sounds import NAMES, SAMPLES, sound

with np.load(Path(__file__).with_name("weights.npz")) as stored:  # train.py writes them
    FIRST = stored["w1"], stored["b1"], stored["multiplier1"]
    SECOND = stored["w2"], stored["b2"], stored["multiplier2"]
HIDDEN, KINDS = len(FIRST[0]), len(SECOND[0])
RECORDINGS = np.array([sound(kind, np.random.default_rng(kind)) for kind in (1, 3, 0, 2)])


def record(number: lf.i32, samples: lf.i16[SAMPLES]):
    samples[:] = RECORDINGS[number]


def dense(x, layer, least, out):
    weights, bias, multiplier = layer
    for c in range(len(out)):
        total = bias[c]
        for k in range(len(x)):
            total += np.int32(x[k]) * np.int32(weights[c, k])
        out[c] = min(max((int(total) * int(multiplier) + 2**30) >> 31, least), 127)


def classify(bands: lf.i8[FRAMES, BANDS]):
    hidden, scores = np.empty(HIDDEN, np.int8), np.empty(KINDS, np.int8)
    dense(bands.reshape(FRAMES * BANDS), FIRST, 0, hidden)
    dense(hidden, SECOND, -128, scores)
    return np.int32(np.argmax(scores))


if __name__ == "__main__":
    samples, bands = np.empty(SAMPLES, np.int16), np.empty((FRAMES, BANDS), np.int8)
    for number in range(len(RECORDINGS)):
        record(number, samples)
        features_of(samples, bands)
        first, last = bands[0].argmax(), bands[-1].argmax()
        print(f"recording {number} goes from band {first} to {last}: {NAMES[classify(bands)]}")
