"""A low-pass filter, prototyped with NumPy. Under Python it prints what the board should."""

import lanefold as lf
import numpy as np

RATE = 8000.0


def two_tones(signal: lf.f32[::1]):
    """Fills the signal with 200 Hz and 3 kHz, at equal strength."""
    phase = np.arange(len(signal)).astype(np.float32) * (2 * np.pi / RATE)
    signal[:] = np.sin(200 * phase) + np.sin(3000 * phase)


def design_low_pass(cutoff: lf.f32, taps: lf.f32[::1]):
    """A windowed sinc with unit gain. The number of taps must be even."""
    place = np.arange(len(taps)).astype(np.float32) - (len(taps) - 1) / 2
    window = 0.54 + 0.46 * np.cos(place * (2 * np.pi / len(taps)))
    taps[:] = window * np.sin(place * cutoff * (2 * np.pi / RATE)) / place
    taps /= taps.sum()


def apply_filter(signal: lf.f32[::1], taps: lf.f32[::1], out: lf.f32[::1]):
    for i in range(len(out)):
        total = np.float32(0)
        for k in range(len(taps)):
            total += signal[i + k] * taps[k]
        out[i] = total


def amplitude(signal: lf.f32[::1], hertz: lf.f32):
    """The strength of one frequency."""
    phase = np.arange(len(signal)).astype(np.float32) * hertz * (2 * np.pi / RATE)
    return 2 * np.hypot(np.mean(signal * np.sin(phase)), np.mean(signal * np.cos(phase)))


if __name__ == "__main__":
    signal, taps, out = (np.zeros(length, np.float32) for length in (1031, 32, 1000))
    two_tones(signal)
    design_low_pass(np.float32(1000), taps)
    apply_filter(signal, taps, out)
    for hertz in (200, 3000):
        before, after = (
            round(1000 * amplitude(x, np.float32(hertz))) for x in (signal[:1000], out)
        )
        print(f"{hertz} Hz: amplitude {before} before, {after} after, in thousandths")
