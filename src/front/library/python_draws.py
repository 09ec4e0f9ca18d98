"""Python's `random`, which draws from the caller's own Mersenne Twister.

Each method takes from the stream what CPython's takes. lanefold/_python_random.py makes the record.
"""

import bisect
import itertools
import math

import numpy as np

from .draws import asked, next_draw
from .intrinsics import ask, cast, index
from .lists import gathered
from .twister import twister_of

WIDEST_RATIO = 1.7155277699214135  # sqrt(8 / e), for Kinderman and Monahan's normal draws


def leading_bits(source, count):
    """From 1 to 64. The first word gives the lower ones."""
    twister = twister_of(source)
    if count <= 32:
        return twister.next_words(1) >> cast(32 - count, np.uint64)
    pair = twister.next_words(2)
    return pair >> 32 | (pair & 0xFFFFFFFF) >> cast(64 - count, np.uint64) << 32


def below(source, count):
    bits = count.bit_length()
    while True:
        drawn = int(cast(leading_bits(source, bits), np.int64))
        if drawn < count:
            return drawn


def by_python(source, name, *values):
    return asked(source, name, float, 0, *values).item()


class PythonRandom:
    def fill_uniform(self, out):
        twister_of(self).fill_uniform(out)

    def seed(self, a=None):
        ask("seed", (None,), self.handle, a)

    def random(self):
        return next_draw(self, "standard_uniform", "fill_uniform")

    def uniform(self, a, b):
        return a + (b - a) * self.random()

    def getrandbits(self, k, /):
        count = index(k)
        if count < 0:
            raise ValueError("number of bits must be non-negative")
        if count > 64:
            raise OverflowError("a kernel draws at most 64 bits at a time")
        return int(leading_bits(self, count)) if count > 0 else 0

    def randrange(self, start, stop=None, step=1):
        if stop is None and step != 1:
            raise TypeError("Missing a non-None stop argument")
        choices = range(start) if stop is None else range(start, stop, step)
        if len(choices) == 0:
            raise ValueError("empty range for randrange()")
        return choices.start + choices.step * below(self, len(choices))

    def randint(self, a, b):
        return self.randrange(a, b + 1)

    def choice(self, seq):
        if len(seq) == 0:
            raise IndexError("Cannot choose from an empty sequence")
        return seq[below(self, len(seq))]

    def choices(self, population, weights=None, *, cum_weights=None, k=1):
        count = len(population)
        if weights is None and cum_weights is None:
            return gathered(population[int(self.random() * count)] for _ in range(k))
        if weights is not None and cum_weights is not None:
            raise TypeError("Cannot specify both weights and cumulative weights")
        sums = cum_weights if weights is None else list(itertools.accumulate(weights))
        if len(sums) != count:
            raise ValueError("The number of weights does not match the population")
        total = sums[-1] + 0.0
        if not 0 < total < math.inf:
            raise ValueError("Total of weights must be finite and greater than zero")
        return gathered(
            population[bisect.bisect(sums, self.random() * total, 0, count - 1)] for _ in range(k)
        )

    def shuffle(self, x):
        for last in range(len(x) - 1, 0, -1):
            other = below(self, last + 1)
            x[last], x[other] = x[other], x[last]

    def sample(self, population, k):
        if isinstance(population, np.ndarray):
            raise TypeError("Population must be a sequence")
        if not 0 <= k <= len(population):
            raise ValueError("Sample larger than population or is negative")
        places = ask("sample", (np.empty(0, np.int64),), self.handle, len(population), index(k))
        return gathered(population[int(place)] for place in places)

    def gauss(self, mu=0.0, sigma=1.0):
        """Box and Muller's method, which gives two at a time."""
        twister = twister_of(self)
        if self.has_spare[0] != 0:
            self.has_spare[0] = 0
            return mu + float(self.spare[0]) * sigma
        angle = twister.standard_uniform() * math.tau
        radius = math.sqrt(-2.0 * math.log(1.0 - twister.standard_uniform()))
        self.has_spare[0], self.spare[0] = 1, math.sin(angle) * radius
        return mu + math.cos(angle) * radius * sigma

    def normalvariate(self, mu=0.0, sigma=1.0):
        twister = twister_of(self)
        while True:
            above = WIDEST_RATIO * (twister.standard_uniform() - 0.5)
            under = 1.0 - twister.standard_uniform()
            ratio = above / under
            if ratio * ratio / 4.0 <= -math.log(under):
                return mu + ratio * sigma

    def lognormvariate(self, mu, sigma):
        return math.exp(self.normalvariate(mu, sigma))

    def expovariate(self, lambd=1.0):
        return -math.log(1.0 - self.random()) / lambd

    def betavariate(self, alpha, beta):
        return by_python(self, "betavariate", alpha, beta)

    def gammavariate(self, alpha, beta):
        return by_python(self, "gammavariate", alpha, beta)

    def paretovariate(self, alpha):
        return (1.0 - self.random()) ** (-1.0 / alpha)

    def weibullvariate(self, alpha, beta):
        return alpha * (-math.log(1.0 - self.random())) ** (1.0 / beta)

    def vonmisesvariate(self, mu, kappa):
        return by_python(self, "vonmisesvariate", mu, kappa)

    def triangular(self, low=0.0, high=1.0, mode=None):
        drawn = self.random()
        if mode is not None and high == low:
            return low
        peak = 0.5 if mode is None else (mode - low) / (high - low)
        if drawn > peak:
            return high + (low - high) * math.sqrt((1.0 - drawn) * (1.0 - peak))
        return low + (high - low) * math.sqrt(drawn * peak)
