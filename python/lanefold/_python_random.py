"""A `random.Random`, as a record of src/front/library/python_draws.py."""

from __future__ import annotations

import functools
import random
import threading
from typing import Any

import numpy as np

from ._random import memory_at
from ._records import Handle, Record


def _state_of(source: random.Random) -> np.ndarray[Any, Any]:
    """The place of the next word, and then the 624 words."""
    return memory_at(id(source) + object.__basicsize__, 625, np.uint32)


@functools.cache
def _knows_layout() -> bool:
    probe = random.Random(0)
    probe.random()
    *words, place = probe.getstate()[1]
    return np.array_equal(_state_of(probe), [place, *words])


class _Turn:
    """A kernel's turn at a generator. The second draw of `gauss` waits in an attribute, which is
    copied to arrays for that time. The lock guards those; the call keeps the GIL for the rest."""

    def __init__(self, source: random.Random) -> None:
        self.source: Any = source
        self.lock = threading.RLock()
        self.has_spare, self.spare = np.zeros(1, np.int32), np.zeros(1)
        names = "c", "handle", "bits", "words", "has_spare", "spare"
        values = id(source), _state_of(source), self.has_spare, self.spare
        self.record = Record("PythonRandom", names, (None, Handle(source)), values)

    def acquire(self) -> None:
        self.lock.acquire()
        waiting = self.source.gauss_next
        self.has_spare[0], self.spare[0] = (0, 0.0) if waiting is None else (1, waiting)

    def release(self) -> None:
        self.source.gauss_next = float(self.spare[0]) if self.has_spare[0] else None
        self.lock.release()


_turn_at = functools.lru_cache(maxsize=16)(_Turn)


def of_source(source: random.Random, locks: dict[int, object]) -> Record | None:
    if not _knows_layout():
        return None
    turn = locks.setdefault(id(source), _turn_at(source))
    assert isinstance(turn, _Turn)
    return turn.record
