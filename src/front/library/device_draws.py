"""A Generator over PCG64 on a GPU, where NumPy's C functions are out of reach.

`words` is its state as in pcg.py. `half` tells whether 32 bits of a number are waiting, and has
them. `edges`, `widths` and `heights` describe the layers of NumPy's ziggurat.
"""

import numpy as np

from .draws import RandomGenerator, standard
from .intrinsics import _multiply_high, cast, draw_in_turn, larger, refuse
from .pcg import (
    PCG_MULTIPLIER,
    bits_of_state,
    jumped,
    stepped,
    uniform_of_state,
    wrapped_product,
)
from .wide import plus

LANE_BITS = 8
LANES = 1 << LANE_BITS
DRAWS_IN_A_LANE = 32  # which repay its jump
LARGEST_HALF = 0xFFFFFFFF


def state_in(words):
    draw_in_turn()
    return (words[1], words[0]), (words[3], words[2])


def skip(words, count):
    words[1], words[0] = jumped(*state_in(words), count)


def for_each_state(words, count, use):
    """Neighbouring lanes take neighbouring states. The generator stays where it is."""
    first, increment = state_in(words)
    multiplier, leap = PCG_MULTIPLIER, increment
    for _ in tuple(range(LANE_BITS)):
        leap = plus(wrapped_product(leap, multiplier), leap)
        multiplier = wrapped_product(multiplier, multiplier)
    for block in range((count + LANES * DRAWS_IN_A_LANE - 1) // (LANES * DRAWS_IN_A_LANE)):
        for lane in range(LANES):
            start = block * (LANES * DRAWS_IN_A_LANE) + lane
            state = jumped(first, increment, start + 1)
            for k in range(DRAWS_IN_A_LANE):
                if start + k * LANES < count:
                    use(start + k * LANES, state, increment)
                state = plus(wrapped_product(state, multiplier), leap)


def fill_from_states(words, out, convert):
    def use(k, state, _):
        out[k] = convert(state)

    for_each_state(words, len(out), use)
    skip(words, len(out))


def next_state(words):
    words[1], words[0] = state = stepped(*state_in(words))
    return state


def single_of(half):
    return np.float32(half >> 8) * np.float32(2.0**-24)


def lemire(span):
    """Which 64 bits are accepted, and the number they give. A short span takes the upper 32."""
    count = span + 1
    least = (LARGEST_HALF - span) % count << 32 if span <= LARGEST_HALF else ~span % count
    return lambda x: x * count >= least, lambda x: x if count == 0 else _multiply_high(x, count)


def starts_an_attempt(lengths, place, longest):
    """Goes back to a place that no earlier attempt can cover, and then on from each to the next."""
    start, back = np.int64(place), np.int64(1)
    while (back < longest) & (back <= start):
        is_covered = lengths[start - back] > back
        start, back = start - back if is_covered else start, np.int64(1) if is_covered else back + 1
    while start < place:
        start += lengths[start]
    return start == place


class DeviceGenerator(RandomGenerator):
    def next_half(self):
        draw_in_turn()
        waiting = self.half[1]
        self.half[0] = 1 - self.half[0]
        if self.half[0] != 0:
            bits = bits_of_state(next_state(self.words))
            waiting, self.half[1] = cast(bits, np.uint32), cast(bits >> 32, np.uint32)
        return waiting

    def halves(self, count):
        waiting = int(self.half[0] != 0)
        whole = np.empty((count - waiting + 1) // 2 + 1, np.uint64)
        whole[0] = np.uint64(self.half[1]) << 32
        fill_from_states(self.words, whole[1:], bits_of_state)
        self.half[0] = cast((count - waiting) & 1, np.uint32)
        self.half[1] = cast(whole[len(whole) - 1] >> 32, np.uint32)
        return whole.view(np.uint32)[2 - waiting : 2 - waiting + count]

    def one_standard_uniform(self):
        return uniform_of_state(next_state(self.words))

    def fill_uniform(self, out):
        fill_from_states(self.words, out, uniform_of_state)

    def attempt_normal(self, state, increment):
        """A number or NaN, and how many states it used."""
        bits = bits_of_state(state)
        layer, size = cast(bits & 0xFF, np.int64), bits >> 9 & (2**52 - 1)
        x, used = cast(size, np.float64) * self.widths[layer], np.int32(1)
        is_negative = bits & 0x100 != 0
        if size >= self.edges[layer] and layer > 0:
            low, high = self.heights[layer], self.heights[layer - 1]
            y = (high - low) * uniform_of_state(stepped(state, increment)) + low
            x, used = x if y < np.exp(-0.5 * x * x) else np.float64(np.nan), used + 1
        elif size >= self.edges[layer]:
            tail, is_negative = self.widths[255] * 2.0**52, size & 0x100 != 0
            while True:
                first = stepped(state, increment)
                state, used = stepped(first, increment), used + 2
                excess = -(1 / tail) * np.log1p(-uniform_of_state(first))
                if -2 * np.log1p(-uniform_of_state(state)) > excess * excess:
                    break
            x = tail + excess
        return -x if is_negative else x, used

    def one_standard_normal(self):
        while True:
            x, used = self.attempt_normal(next_state(self.words), state_in(self.words)[1])
            skip(self.words, np.int64(used) - 1)
            if not np.isnan(x):
                return float(x)

    def fill_normal(self, out):
        """Each round attempts a draw from as many states as draws are missing. It keeps those
        attempts that start where another ends."""
        numbers, lengths = np.empty(len(out)), np.empty(len(out), np.int32)

        def attempt(k, state, increment):
            numbers[k], lengths[k] = self.attempt_normal(state, increment)

        kept = np.int64(0)
        while kept < len(out):
            count, longest, end = len(out) - int(kept), np.int32(0), np.int64(0)
            for_each_state(self.words, count, attempt)
            for k in range(count):
                longest = larger(longest, lengths[k])
            for k in range(count):
                is_start = starts_an_attempt(lengths, k, longest)
                end = larger(end, np.int64(k) + lengths[k] if is_start else np.int64(0))
                if not is_start:
                    numbers[k] = np.nan
            for k in range(count):
                if not np.isnan(numbers[k]):
                    out[kept] = numbers[k]
                    kept += 1
            skip(self.words, end)

    def next_for_span(self, span):
        if span <= LARGEST_HALF:
            return np.uint64(self.next_half()) << 32
        return bits_of_state(next_state(self.words))

    def at_most(self, span):
        accepts, number_of = lemire(span)
        bits = np.uint64(0)
        while span != 0:
            bits = self.next_for_span(span)
            if accepts(bits):
                break
        return number_of(bits)

    def fill_at_most(self, out, start, span):
        """Each round draws only as many as are missing, so none is drawn too many."""
        accepts, number_of = lemire(span)
        drawn, kept = np.empty(len(out), np.uint64), np.int64(0)
        if span == 0:
            out[:] = cast(start, np.int64)
        while kept < len(out) and span != 0:
            count = len(out) - int(kept)
            if span <= LARGEST_HALF:
                drawn[:count] = cast(self.halves(count), np.uint64) << 32
            else:
                fill_from_states(self.words, drawn[:count], bits_of_state)
            for k in range(count):
                if accepts(drawn[k]):
                    out[kept] = cast(start + number_of(drawn[k]), np.int64)
                    kept += 1

    def in_interval(self, span):
        mask, value = span, np.uint64(0)
        for shift in (1, 2, 4, 8, 16, 32):
            mask |= mask >> shift
        while span != 0:
            bits = self.next_for_span(span)
            value = (bits >> 32 if span <= LARGEST_HALF else bits) & mask
            if value <= span:
                break
        return value

    def has_quick_binomial(self, n, p):
        return False

    def filled(self, name, fill, size, dtype):
        if np.dtype(dtype) != np.float64:
            refuse("a GPU makes this draw only as float64", "convert it with astype")
        if size is None:
            return standard(self, name, None, dtype)
        out = np.empty(size)
        fill(out.reshape(out.size))
        return out

    def random(self, size=None, dtype=np.float64):
        if np.dtype(dtype) != np.float32:
            return self.filled("standard_uniform", self.fill_uniform, size, dtype)
        if size is None:
            return float(single_of(self.next_half()))
        out = np.empty(size, np.float32)
        flat, halves = out.reshape(out.size), self.halves(out.size)
        for k in range(len(flat)):
            flat[k] = single_of(halves[k])
        return out

    def standard_normal(self, size=None, dtype=np.float64):
        return self.filled("standard_normal", self.fill_normal, size, dtype)

    def standard_exponential(self, size=None, dtype=np.float64):
        return self.exponential(1.0, size)
