"""The Mersenne Twister, and the distributions of RandomState, whose streams NumPy has frozen.

`words` is the generator's own memory: 624 words from `first` on, and at `mark` the place of the
next one. `has_spare` tells whether a second normal draw is waiting in `spare`.
"""

import math

import numpy as np

from .intrinsics import cast, class_name, draw_in_turn, new_record
from .twister_binomial import many_successes
from .twister_distributions import OtherDistributions

WORDS = 624
REACH = 397


def twister_of(state):
    draw_in_turn()
    names = "c", "bits", "words", "has_spare", "spare"
    layout = (1, 0) if class_name(state) == "PythonRandom" else (0, WORDS)
    fields = tuple(getattr(state, name) for name in names)
    return new_record("Twister", (*names, "first", "mark"), *fields, *layout)


def twisted(own, following, far):
    joined = (own & 0x80000000) | (following & 0x7FFFFFFF)
    return far ^ (joined >> 1) ^ (-(joined & 1) & 0x9908B0DF)


def refill_part(words, start, stop):
    for k in range(start, stop):
        words[k] = twisted(words[k], words[k + 1], words[k + REACH - WORDS])


def refill(words):
    for k in range(WORDS - REACH):
        words[k] = twisted(words[k], words[k + 1], words[k + REACH])
    # Each part reads only words that an earlier one has made, and so runs in vectors.
    refill_part(words, WORDS - REACH, 2 * (WORDS - REACH))
    refill_part(words, 2 * (WORDS - REACH), WORDS - 1)
    words[WORDS - 1] = twisted(words[WORDS - 1], words[0], words[REACH - 1])


def tempered(pair):
    """Both halves of a uint64 at once."""
    pair ^= (pair >> 11) & 0x001FFFFF001FFFFF
    pair ^= (pair << 7) & 0x9D2C56809D2C5680
    pair ^= (pair << 15) & 0xEFC60000EFC60000
    return pair ^ ((pair >> 18) & 0x00003FFF00003FFF)


def as_uniform(pair):
    return float(cast(pair >> 37 << 26 | pair >> 6 & 0x3FFFFFF, np.int64)) * 2.0**-53


def polar_factor(square):
    return float(np.sqrt(-2.0 * np.log(square) / square))


class Twister(OtherDistributions):
    def seed(self, seed):
        if not 0 <= seed < 2**32:
            raise ValueError("Seed must be between 0 and 2**32 - 1")
        word = np.uint32(seed)
        for k in range(WORDS):
            self.words[self.first + k] = word
            word = (word ^ (word >> 30)) * 1812433253 + cast(k + 1, np.uint32)
        self.words[self.mark] = WORDS
        self.has_spare[0] = self.spare[0] = 0

    def next_words(self, count):
        """One or two, of which the first is the higher."""
        words = self.words
        place = int(words[self.mark])
        first = np.uint64(words[self.first + min(place, WORDS - 1)])
        if place + count > WORDS:
            refill(words[self.first :])
            place = min(place, WORDS) - WORDS
            first = np.uint64(words[self.first]) if place == 0 else first
        words[self.mark] = cast(place + count, np.uint32)
        if count == 1:
            return tempered(first)
        return tempered(first << 32 | np.uint64(words[self.first + place + 1]))

    def at_most(self, span):
        mask = span
        for shift in (1, 2, 4, 8, 16, 32):
            mask |= mask >> shift
        value = np.uint64(0)
        while span != 0:
            value = self.next_words(2 if span > 0xFFFFFFFF else 1) & mask
            if value <= span:
                break
        return value

    def standard_uniform(self):
        return as_uniform(self.next_words(2))

    def fill_uniform(self, out):
        words, done = self.words, 0
        while done < len(out):
            out[done] = self.standard_uniform()  # which may refill the words
            place, done = int(words[self.mark]), done + 1
            count = min((WORDS - place) // 2, len(out) - done)
            for k in range(count):
                at = self.first + place + 2 * k
                first, second = words[at], words[at + 1]
                out[done + k] = as_uniform(tempered(np.uint64(first) << 32 | np.uint64(second)))
            words[self.mark] = cast(place + 2 * count, np.uint32)
            done += count

    def standard_normal(self):
        """Marsaglia's polar method, which gives two at a time."""
        if self.has_spare[0] != 0:
            waiting = float(self.spare[0])
            self.has_spare[0] = self.spare[0] = 0
            return waiting
        while True:
            x = 2.0 * self.standard_uniform() - 1.0
            y = 2.0 * self.standard_uniform() - 1.0
            square = x * x + y * y
            if 0 < square < 1:
                break
        factor = polar_factor(square)
        self.has_spare[0], self.spare[0] = 1, factor * x
        return factor * y

    def fill_normal(self, out):
        done = 0
        while done < len(out):
            if self.has_spare[0] != 0 or len(out) - done == 1:
                out[done] = self.standard_normal()
                done += 1
            else:
                count = (len(out) - done) // 2 * 2
                self.fill_with_pairs(out[done : done + count])
                done += count

    def fill_with_pairs(self, out):
        """Each round draws only as many points as are missing, so none is drawn too many."""
        kept = 0
        while kept < len(out):
            start = kept
            self.fill_uniform(out[start:])
            for k in range((len(out) - start) // 2):
                x, y = 2.0 * out[start + 2 * k] - 1.0, 2.0 * out[start + 2 * k + 1] - 1.0
                out[kept], out[kept + 1] = x, y
                square = x * x + y * y
                kept += 2 * int((square > 0) & (square < 1))
        for k in range(len(out) // 2):
            x, y = out[2 * k], out[2 * k + 1]
            factor = polar_factor(x * x + y * y)
            out[2 * k], out[2 * k + 1] = factor * y, factor * x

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
        rare = p if p <= 0.5 else 1.0 - p
        count = many_successes(self, n, rare) if n * rare > 30 else self.successes(n, rare)
        return count if p <= 0.5 else n - count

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
