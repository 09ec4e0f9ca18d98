"""The tables behind `Generator.standard_normal`, which a GPU needs to give the same stream.

NumPy does not export them, so they are measured: its C function is given chosen bits to draw from.
"""

from __future__ import annotations

import bisect
import ctypes
import functools
from typing import Any

import numpy as np

_LAYERS = 256
_SIZES = 2**52  # the points across a layer


@functools.cache
def layers() -> tuple[np.ndarray[Any, Any], ...]:
    """For each: the least size that needs a second number, the width of one size, and the density
    at its end."""
    waiting: list[int] = []
    uniforms = 0

    @ctypes.CFUNCTYPE(ctypes.c_uint64, ctypes.c_void_p)  # type: ignore[untyped-decorator]
    def next_bits(_: int) -> int:
        return waiting.pop() if waiting else 0

    @ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_void_p)  # type: ignore[untyped-decorator]
    def next_uniform(_: int) -> float:
        """Zero is accepted in every wedge, and with the next in the tail."""
        nonlocal uniforms
        uniforms += 1
        return 0.0 if uniforms == 1 else 0.5

    addresses = (ctypes.cast(f, ctypes.c_void_p) for f in (next_bits, next_bits, next_uniform))
    source = (ctypes.c_void_p * 5)(None, *addresses)  # a bitgen_t
    normal = ctypes.PyDLL(np.random._generator.__file__).random_standard_normal
    normal.restype = ctypes.c_double

    def draw(layer: int, size: int) -> float:
        nonlocal uniforms
        waiting[:], uniforms = [size << 9 | layer], 0
        return float(normal(source))

    def is_beyond_edge(layer: int, size: int) -> bool:
        draw(layer, size)
        return uniforms > 0

    widths = np.array([draw(layer, 1) for layer in range(_LAYERS)])

    def edge_of(layer: int) -> int:
        """It lies about where the layer above ends."""
        is_beyond = functools.partial(is_beyond_edge, layer)
        guess = int(widths[layer - 1] / widths[layer] * _SIZES)
        low, high = guess - 4, guess + 4
        if not 0 <= low < high < _SIZES or is_beyond(low) or not is_beyond(high):
            low, high = 0, _SIZES
        return bisect.bisect_left(range(_SIZES), True, low, high, key=is_beyond)

    edges = np.array([edge_of(layer) for layer in range(_LAYERS)], np.uint64)
    ends = widths * _SIZES
    if not (np.all(np.diff(ends[1:]) > 0) and draw(9, 1000) == 1000 * widths[9]):
        raise TypeError("a GPU kernel cannot take the Generator of this version of NumPy")
    heights = np.exp(-0.5 * ends * ends)
    heights[0] = 1
    return edges, widths, heights
