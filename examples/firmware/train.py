"""Trains the example's two layers on made-up sounds, and stores them as bytes in weights.npz."""

from pathlib import Path

import numpy as np
from features import BANDS, FRAMES, features_of
from sounds import NAMES, sound

HIDDEN, EXAMPLES, STEPS, RATE = 32, 2000, 600, 0.1
INPUT_SCALE = 1 / 64


def examples(rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    kinds, bands = np.arange(EXAMPLES) % len(NAMES), np.empty((EXAMPLES, FRAMES, BANDS), np.int8)
    for kind, out in zip(kinds, bands, strict=True):
        features_of(sound(kind, rng), out)
    return bands.reshape(EXAMPLES, -1) * INPUT_SCALE, np.eye(len(NAMES))[kinds]


def quantized(number: int, w, b, scale_in: float, scale_out: float) -> dict[str, np.ndarray]:
    unit = np.abs(w).max() / 127
    return {
        f"w{number}": np.rint(w / unit).astype(np.int8),
        f"b{number}": np.rint(b / (unit * scale_in)).astype(np.int32),
        f"multiplier{number}": np.int32(unit * scale_in / scale_out * 2**31),
    }


def main() -> None:
    rng = np.random.default_rng(100)
    x, wanted = examples(rng)
    w1, w2 = rng.normal(0, 0.05, (HIDDEN, x.shape[1])), rng.normal(0, 0.2, (len(NAMES), HIDDEN))
    b1, b2 = np.zeros(HIDDEN), np.zeros(len(NAMES))
    for _ in range(STEPS):
        hidden = np.maximum(x @ w1.T + b1, 0)
        scores = hidden @ w2.T + b2
        odds = np.exp(scores - scores.max(axis=1, keepdims=True))
        outer = (odds / odds.sum(axis=1, keepdims=True) - wanted) * (RATE / EXAMPLES)
        inner = (outer @ w2) * (hidden > 0)
        w1, b1 = w1 - inner.T @ x, b1 - inner.sum(axis=0)
        w2, b2 = w2 - outer.T @ hidden, b2 - outer.sum(axis=0)
    hidden_scale, score_scale = hidden.max() / 127, np.abs(scores).max() / 127
    np.savez(
        Path(__file__).with_name("weights.npz"),
        **quantized(1, w1, b1, INPUT_SCALE, hidden_scale),
        **quantized(2, w2, b2, hidden_scale, score_scale),
    )


if __name__ == "__main__":
    main()
