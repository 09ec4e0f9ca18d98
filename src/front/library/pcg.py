"""PCG64, NumPy's default generator, which can jump ahead. So blocks of its numbers are independent.

Its state and its increment have 128 bits, as in wide.py.
"""

import numpy as np

from .intrinsics import _multiply_high, cast
from .wide import plus

PCG_MULTIPLIER = np.uint64(0x2360ED051FC65DA4), np.uint64(0x4385DF649FCCF645)
PCG_BLOCK = 2048


def wrapped_product(a, b):
    return _multiply_high(a[1], b[1]) + a[0] * b[1] + a[1] * b[0], a[1] * b[1]


def jumped(state, increment, steps):
    """Each round squares the map `state * multiplier + increment`."""
    multiplier = PCG_MULTIPLIER
    while steps > 0:
        if steps & 1:
            state = plus(wrapped_product(state, multiplier), increment)
        increment = plus(wrapped_product(increment, multiplier), increment)
        multiplier = wrapped_product(multiplier, multiplier)
        steps >>= 1
    return state


def stepped(state, increment):
    return plus(wrapped_product(state, PCG_MULTIPLIER), increment)


def bits_of_state(state):
    folded, turn = state[0] ^ state[1], state[0] >> 58
    return folded >> turn | folded << (-turn & 63)


def uniform_of_state(state):
    return float(cast(bits_of_state(state) >> 11, np.int64)) * 2.0**-53


def fill_by_pcg(words, out):
    """`words` has the state and then the increment, each with its lower half first."""
    first, increment = (words[1], words[0]), (words[3], words[2])
    for block in range((len(out) + PCG_BLOCK - 1) // PCG_BLOCK):
        start = block * PCG_BLOCK
        state = jumped(first, increment, start)
        for k in range(start, min(start + PCG_BLOCK, len(out))):
            state = stepped(state, increment)
            out[k] = uniform_of_state(state)
    words[1], words[0] = jumped(first, increment, len(out))
