"""Compiled code draws from two states of its own: one for `np.random`, and one for `random`."""

from __future__ import annotations

import functools
import math
import os
import random
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from ._distributions import distributions_of
from ._generic import Refused, use_static_types

use_static_types(globals(), raises_on_zero=False)


@functools.cache
def _state(module: str) -> Any:
    state = np.random.RandomState()
    os.register_at_fork(after_in_child=state.seed)
    return state


@functools.cache
def _pythons(state: Any) -> dict[str, Callable[..., Any]]:
    def word() -> Any:
        return np.uint64(state.randint(0, 2**32))

    def getrandbits(k: int) -> Any:
        if not 0 < k <= 64:
            raise OverflowError("getrandbits() limited to 64 bits")
        if k <= 32:
            return word() >> (32 - k)
        return word() | (word() >> (64 - k)) << 32

    def randrange(start: int, stop: Any = None, step: int = 1) -> int:
        first, end = (0, start) if stop is None else (start, stop)
        count = (end - first + step - (1 if step > 0 else -1)) // step
        if count <= 0:
            raise ValueError("empty range for randrange()")
        bits = 0
        while count >> bits != 0:
            bits += 1
        drawn = count
        while drawn >= count:
            drawn = np.int64(getrandbits(bits))
        return first + drawn * step

    def randint(a: int, b: int) -> int:
        return randrange(a, b + 1)

    def shuffle(x: Any) -> None:
        for i in range(len(x) - 1, 0, -1):
            j = randrange(i + 1)
            kept = x[j].copy() if x.ndim > 1 else x[j]
            x[j] = x[i]
            x[i] = kept

    def uniform(a: float, b: float) -> Any:
        return a + (b - a) * state.random()

    def gauss(mu: float, sigma: float) -> Any:
        return mu + sigma * state.standard_normal()

    def lognormvariate(mu: float, sigma: float) -> float:
        return math.exp(gauss(mu, sigma))

    def expovariate(lambd: float) -> float:
        return -math.log(1.0 - state.random()) / lambd

    def paretovariate(alpha: float) -> Any:
        return 1.0 / (1.0 - state.random()) ** (1.0 / alpha)

    def weibullvariate(alpha: float, beta: float) -> Any:
        return alpha * (-math.log(1.0 - state.random())) ** (1.0 / beta)

    def triangular(low: float, high: float, mode: Any = None) -> Any:
        if mode is not None and high == low:
            return low
        u, before = state.random(), 0.5 if mode is None else (mode - low) / (high - low)
        if u > before:
            return high + (low - high) * math.sqrt((1.0 - u) * (1.0 - before))
        return low + (high - low) * math.sqrt(u * before)

    own = getrandbits, randrange, randint, shuffle, uniform, gauss, lognormvariate, expovariate
    functions: dict[str, Any] = {
        f.__name__: f for f in (*own, paretovariate, weibullvariate, triangular)
    }
    return {**functions, "normalvariate": gauss, "random": state.random, "seed": state.seed}


def stand_in_for(value: object, name: str) -> object:
    if isinstance(value, type):
        return None
    if getattr(random, name, None) is value:
        state = _state("random")
        own = _pythons(state).get(name) or distributions_of(state).get(name)
        return own or Refused(f"Lanefold lacks `random.{name}`; use np.random")
    if getattr(sys.modules.get("numpy.random"), name, None) is value:
        method = "random_sample" if name in ("ranf", "sample") else name
        return distributions_of(_state("numpy")).get(name) or getattr(_state("numpy"), method, None)
    return None
