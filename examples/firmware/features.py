"""The front end: the loudness of a sound in each of 16 bands, over time."""

import lanefold as lf
import numpy as np
from sounds import RATE, SAMPLES

FRAME, HOP, BANDS = 256, 128, 16
FRAMES = (SAMPLES - FRAME) // HOP + 1


def mel_filters() -> np.ndarray:
    """Triangles that are evenly spaced in pitch."""
    edges = 700 * (np.geomspace(1 + 200 / 700, 1 + RATE / 2 / 700, BANDS + 2) - 1)
    hertz = np.fft.rfftfreq(FRAME, 1 / RATE)
    return np.float32([np.interp(hertz, edges[k : k + 3], (0, 1, 0)) for k in range(BANDS)])


WINDOW = (np.hanning(FRAME) / 32768).astype(np.float32)
FILTERS = mel_filters()


def features_of(samples: lf.i16[SAMPLES], out: lf.i8[FRAMES, BANDS]):
    for t in range(FRAMES):
        spectrum = np.fft.rfft(samples[t * HOP : t * HOP + FRAME] * WINDOW)
        energy = FILTERS @ (spectrum.real**2 + spectrum.imag**2)
        out[t] = np.clip(np.rint(16 * np.log(energy + 1e-3)), -128, 127).astype(np.int8)
