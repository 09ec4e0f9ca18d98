"""The Mersenne Twister, and the distributions of RandomState, whose streams NumPy has frozen.

`words` is the generator's own memory: 624 words, and then the place of the next one. `spare` tells
whether a second normal draw is waiting, and then has it.
"""

import math

import numpy as np

from .intrinsics import cast, new_record

WORDS = 624
REACH = 397


def twister_of(state):
    return new_record(
        "Twister", ("c", "bits", "words", "spare"), state.c, state.bits, state.words, state.spare
    )


def twisted(own, following, far):
    joined = (own & 0x80000000) | (following & 0x7FFFFFFF)
    return far ^ (joined >> 1) ^ (-(joined & 1) & 0x9908B0DF)


def refill(words):
    for k in range(WORDS - REACH):
        words[k] = twisted(words[k], words[k + 1], words[k + REACH])
    for k in range(WORDS - REACH, WORDS - 1):
        words[k] = twisted(words[k], words[k + 1], words[k + REACH - WORDS])
    words[WORDS - 1] = twisted(words[WORDS - 1], words[0], words[REACH - 1])


def tempered(word):
    word ^= word >> 11
    word ^= (word << 7) & 0x9D2C5680
    word ^= (word << 15) & 0xEFC60000
    return word ^ (word >> 18)


class Twister:
    def seed(self, seed):
        if not 0 <= seed < 2**32:
            raise ValueError("Seed must be between 0 and 2**32 - 1")
        word = np.uint32(seed)
        for k in range(WORDS):
            self.words[k] = word
            word = (word ^ (word >> 30)) * 1812433253 + cast(k + 1, np.uint32)
        self.words[WORDS] = WORDS
        self.spare[:] = 0

    def next_word(self):
        words = self.words
        place = int(words[WORDS])
        if place >= WORDS:
            refill(words)
            place = 0
        words[WORDS] = cast(place + 1, np.uint32)
        return tempered(words[place])

    def at_most(self, span):
        mask = span
        for shift in (1, 2, 4, 8, 16, 32):
            mask |= mask >> shift
        value = np.uint64(0)
        while span != 0:
            value = np.uint64(self.next_word())
            if span > 0xFFFFFFFF:
                value = value << 32 | np.uint64(self.next_word())
            value &= mask
            if value <= span:
                break
        return value

    def standard_uniform(self):
        high = int(self.next_word() >> 5)
        return float(high << 26 | int(self.next_word() >> 6)) * 2.0**-53

    def standard_normal(self):
        """Marsaglia's polar method, which gives two at a time."""
        spare = self.spare
        if spare[0] != 0:
            waiting = float(spare[1])
            spare[0] = spare[1] = 0
            return waiting
        while True:
            x = 2.0 * self.standard_uniform() - 1.0
            y = 2.0 * self.standard_uniform() - 1.0
            square = x * x + y * y
            if 0 < square < 1:
                break
        factor = float(np.sqrt(-2.0 * np.log(square) / square))
        spare[0], spare[1] = 1, factor * x
        return factor * y

    def standard_exponential(self):
        return -float(np.log(1.0 - self.standard_uniform()))

    def normal(self, loc, scale):
        return loc + scale * self.standard_normal()

    def lognormal(self, mean, sigma):
        return float(np.exp(self.normal(mean, sigma)))

    def exponential(self, scale):
        return scale * self.standard_exponential()

    def standard_gamma(self, shape):
        if shape == 1:
            return self.standard_exponential()
        if shape == 0:
            return 0.0
        return float(
            self.small_gamma(np.float64(shape))
            if shape < 1
            else self.large_gamma(np.float64(shape))
        )

    def small_gamma(self, shape):
        while True:
            u, limit = self.standard_uniform(), self.standard_exponential()
            excess = np.float64(0) if u <= 1.0 - shape else -np.log((1 - u) / shape)
            x = (u if u <= 1.0 - shape else 1.0 - shape + shape * excess) ** (1.0 / shape)
            if x <= limit + excess:
                return x

    def large_gamma(self, shape):
        """Marsaglia and Tsang's method."""
        b = shape - 1.0 / 3.0
        c = 1.0 / np.sqrt(9 * b)
        while True:
            x = self.standard_normal()
            v = 1.0 + c * x
            if v <= 0:
                continue
            v, u = v * v * v, self.standard_uniform()
            if u < 1.0 - 0.0331 * (x * x) * (x * x) or np.log(u) < 0.5 * x * x + b * (
                1.0 - v + np.log(v)
            ):
                return b * v

    def gamma(self, shape, scale):
        return scale * self.standard_gamma(shape)

    def chisquare(self, df):
        return 2.0 * self.standard_gamma(df / 2.0)

    def beta(self, a, b):
        if not (a <= 1 and b <= 1):
            first = np.float64(self.standard_gamma(a))
            return float(first / (first + self.standard_gamma(b)))
        while True:  # Johnk's method
            u, v = np.float64(self.standard_uniform()), np.float64(self.standard_uniform())
            x, y = u ** (1.0 / a), v ** (1.0 / b)
            if 0 < x + y <= 1:
                return float(x / (x + y))
            if x + y == 0:
                x, y = np.log(u) / a, np.log(v) / b
                x, y = x - max(x, y), y - max(x, y)
                return float(np.exp(x - np.log(np.exp(x) + np.exp(y))))

    def poisson(self, lam):
        return self.c.poisson(self.bits, lam)

    def binomial(self, n, p):
        return self.successes(n, p) if p <= 0.5 else n - self.successes(n, 1.0 - p)

    def successes(self, n, p):
        """By inversion, for a mean of at most 30."""
        q = 1.0 - p
        none = math.exp(n * math.log(q))
        bound = int(min(float(n), n * p + 10.0 * math.sqrt(n * p * q + 1)))
        count, chance, u = 0, none, self.standard_uniform()
        while u > chance:
            count += 1
            if count > bound:
                count, chance, u = 0, none, self.standard_uniform()
            else:
                u -= chance
                chance = ((n - count + 1) * p * chance) / (count * q)
        return count
