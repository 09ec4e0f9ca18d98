"""The rarer distributions of RandomState, from the uniform, normal and gamma ones of twister.py."""

import math

import numpy as np


def uniform(source):
    return np.float64(source.standard_uniform())


class OtherDistributions:
    def standard_t(self, df):
        normal = self.standard_normal()
        return float(np.sqrt(df / 2) * normal / np.sqrt(self.standard_gamma(df / 2)))

    def standard_cauchy(self):
        return float(np.float64(self.standard_normal()) / self.standard_normal())

    def f(self, dfnum, dfden):
        return float(np.float64(self.chisquare(dfnum)) * dfden / (self.chisquare(dfden) * dfnum))

    def laplace(self, loc, scale):
        return self.c.laplace(self.bits, loc, scale)

    def logistic(self, loc, scale):
        return self.c.logistic(self.bits, loc, scale)

    def gumbel(self, loc, scale):
        return self.c.gumbel(self.bits, loc, scale)

    def triangular(self, left, mode, right):
        return self.c.triangular(self.bits, left, mode, right)

    def rayleigh(self, scale):
        return float(scale * np.sqrt(-2.0 * np.log1p(-uniform(self))))

    def weibull(self, a):
        return 0.0 if a == 0 else float(np.power(self.standard_exponential(), 1.0 / a))

    def pareto(self, a):
        return float(np.exp(self.standard_exponential() / a) - 1)

    def power(self, a):
        return float(np.power(1 - np.exp(-self.standard_exponential()), 1.0 / a))

    def wald(self, mean, scale):
        normal = self.standard_normal()
        y = np.float64(mean) * normal * normal
        x = mean + mean / (2 * scale) * (y - np.sqrt(4 * scale * y + y * y))
        return float(x if uniform(self) <= mean / (mean + x) else mean * mean / x)

    def noncentral_chisquare(self, df, nonc):
        if math.isnan(nonc):
            return math.nan
        if nonc != 0 and df <= 1:
            return self.chisquare(df + 2 * self.poisson(nonc / 2))
        central = self.chisquare(df if nonc == 0 else df - 1)
        shifted = 0.0 if nonc == 0 else self.standard_normal() + math.sqrt(nonc)
        return central + shifted * shifted

    def negative_binomial(self, n, p):
        return self.poisson(self.gamma(n, (1 - p) / p))

    def geometric(self, p):
        u = uniform(self)
        if p < 1 / 3:
            return int(np.ceil(np.log1p(-u) / np.log(1 - p)).astype(np.int64))
        count, total, chance = 1, p, p
        while u > total:
            chance *= 1 - p
            count, total = count + 1, total + chance
        return count

    def zipf(self, a):
        """By rejection from a Pareto distribution."""
        b = np.power(2.0, a - 1)
        while True:
            u, v = 1 - uniform(self), uniform(self)
            x = np.floor(u ** (-1.0 / (a - 1)))
            t = (1 + 1 / x) ** (a - 1)
            if 1 <= x < 2.0**63 and v * x * (t - 1) / (b - 1) <= t / b:
                return int(x)

    def logseries(self, p):
        """Kemp's algorithm LK."""
        while True:
            v = uniform(self)
            if v >= p:
                return 1
            q = 1 - np.exp(np.log(1 - p) * uniform(self))
            if v > q * q:
                return 1 if v >= q else 2
            count = np.floor(1 + np.log(v) / np.log(q))
            if v != 0 and 1 <= count < 2.0**63:
                return int(count)
