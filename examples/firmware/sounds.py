"""Makes up the sounds that the example tells apart, since the emulated board has no microphone."""

import numpy as np

RATE = 8000
SAMPLES = 2048
NAMES = ("a steady tone", "a rising whistle", "a falling whistle", "a hiss")


def sound(kind: int, rng: np.random.Generator) -> np.ndarray:
    """A quarter of a second of 16-bit samples."""
    low, high = rng.uniform(400, 1200), rng.uniform(1800, 3400)
    steady = rng.uniform(low, high)
    first, last = ((steady, steady), (low, high), (high, low), (0, 0))[kind]
    wave = np.sin(2 * np.pi * np.cumsum(np.linspace(first, last, SAMPLES)) / RATE)
    wave += rng.normal(0, 0.3 if kind == 3 else 0.02, SAMPLES)
    return (rng.uniform(3000, 12000) * wave).astype(np.int16)
