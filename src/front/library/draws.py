"""np.random: the methods of Generator and RandomState, which draw from the caller's own state.

A Generator's draws come from NumPy's C functions, and a RandomState's from twister.py. NumPy itself
is asked for the rest, such as those whose parameters are arrays. lanefold/_random.py makes them.
"""

import math

import numpy as np

from .creation import shape_of
from .intrinsics import (
    ask,
    cast,
    class_name,
    drawn_ahead,
    index,
    is_on_gpu,
    new_record,
    numpy_minor,
    refuse,
    special,
)
from .pcg import fill_by_pcg
from .twister import twister_of

LARGEST_POISSON_MEAN = 9.223372006484771e18
FEWEST_DRAWS_TO_JUMP = 64


def asked(source, name, dtype, rank, *values, **named):
    """An array, even of rank 0. The kernel raises the error, so that its `try` can catch it."""
    if is_on_gpu():
        refuse("a GPU cannot make this draw", "make it in the code that calls the kernel")
    like = np.empty((0,) * rank, dtype)
    answer = ask("draw", (like, ""), source.handle, name, like.dtype, values, tuple(named.items()))
    if isinstance(answer, str):
        raise ValueError(answer)
    return answer


def rank_of(size, parameters):
    return max((0, *tuple(np.ndim(p) for p in parameters))) if size is None else len(shape_of(size))


def repeated(draw, dtype, size):
    if size is None:
        return draw()
    out = np.empty(size, dtype)
    flat = out.reshape(out.size)
    for k in range(len(flat)):
        flat[k] = draw()
    return out


def algorithm(source, name):
    if name == "standard_uniform":
        return lambda: next_draw(source, name, "fill_uniform")
    if name == "standard_normal":
        return lambda: next_draw(source, name, "fill_normal")
    if name == "normal":
        return lambda loc, scale: loc + scale * algorithm(source, "standard_normal")()
    if name == "lognormal" and class_name(source) == "DeviceGenerator":
        return lambda mean, sigma: float(np.exp(algorithm(source, "normal")(mean, sigma)))
    return own_algorithm(source, name)


def next_draw(source, name, fill):
    ready = drawn_ahead(source, fill)
    return own_algorithm(source, name)() if ready is None else ready


def own_algorithm(source, name):
    if class_name(source) in ("RandomState", "PythonRandom"):
        return special(twister_of(source), name)
    if class_name(source) == "DeviceGenerator":
        return special(source, "one_" + name)
    return lambda *parameters: getattr(source.c, name)(source.bits, *parameters)


def sample(source, name, dtype, size, parameters, check=None):
    draw = algorithm(source, name) if check is not None else None
    if draw is None or rank_of(None, parameters) > 0:
        drawn = asked(source, name, dtype, rank_of(size, parameters), *parameters, size=size)
        return drawn.item() if size is None and drawn.ndim == 0 else drawn
    reals = tuple(float(p) for p in parameters)
    check(*reals)
    return repeated(lambda: draw(*reals), dtype, size)


def takes_any():
    pass


def check_scale(*parameters):
    if np.signbit(parameters[-1]) and not np.isnan(parameters[-1]):
        raise ValueError("a scale or shape is negative")


def check_both_scales(shape, scale):
    check_scale(shape)
    check_scale(scale)


def check_positive(*parameters):
    if any(p <= 0 for p in parameters):
        raise ValueError("a parameter of the distribution is not positive")


def check_mean(lam):
    if not 0 <= lam <= LARGEST_POISSON_MEAN:
        raise ValueError("lam is negative, NaN or too large")


def check_chance(p):
    if not 0 < p <= 1:
        raise ValueError("p <= 0, p > 1 or p contains NaNs")


def check_corners(left, mode, right):
    if left > mode or mode > right or left == right:
        raise ValueError("left <= mode <= right does not hold, or left == right")


def check_noncentral(df, nonc):
    check_positive(df)
    check_scale(nonc)


def check_above_one(a):
    if not a > 1:
        raise ValueError("a <= 1 or a is NaN")


def check_below_one(p):
    if not 0 <= p < 1:
        raise ValueError("p < 0, p >= 1 or p is NaN")


def check_trials(n, p):
    if not (n > 0 and 0 < p <= 1):
        raise ValueError("n <= 0, p <= 0, p > 1, or one is NaN")
    check_mean((1 - p) / p * (n + 10 * float(np.sqrt(n))))


def standard(source, name, size, dtype):
    if np.dtype(dtype) == np.float64:
        return repeated(algorithm(source, name), dtype, size)
    return repeated(lambda: getattr(source.c_for_float32, name)(source.bits), dtype, size)


def whole_numbers(source, name, low, high, size, dtype, **options):
    if np.dtype(dtype) != np.int64 or rank_of(None, (low, 0 if high is None else high)) > 0:
        rank = rank_of(size, (low, 0 if high is None else high))
        drawn = asked(source, name, dtype, rank, low, high, size, dtype, **options)
        return drawn[()] if size is None and drawn.ndim == 0 else drawn
    first, end = (0, int(low)) if high is None else (int(low), int(high))
    last = end - (0 if options.get("endpoint", False) else 1)
    if (size is None or np.prod(shape_of(size)) > 0) and not -(2**63) <= first <= last < 2**63:
        raise ValueError("low >= high, or a bound is outside int64")
    start = cast(np.int64(first), np.uint64)
    span = cast(np.int64(last), np.uint64) - start
    return within_span(source, start, span, size)


def within_span(source, start, span, size):
    if size is None or class_name(source) != "DeviceGenerator":
        return repeated(lambda: cast(start + source.at_most(span), np.int64), np.int64, size)
    out = np.empty(size, np.int64)
    source.fill_at_most(out.reshape(out.size), start, span)
    return out


def first_of_a_shuffle(source, count, size):
    shape = () if size is None else shape_of(size)
    if math.prod(shape) > count:
        raise ValueError("Cannot take a larger sample than population when 'replace=False'")
    places = source.permutation(count)
    return places[0] if size is None else places[: math.prod(shape)].reshape(shape).copy()


def are_chances(chances):
    """Surely enough for NumPy, which is asked about the rest."""
    return len(chances) > 0 and np.all((chances >= 0) & (chances <= 1)) and chances[:-1].sum() < 1


def chosen(source, a, size, replace, p, **options):
    items = np.asarray(a)
    count = index(items[()]) if items.ndim == 0 else len(items)
    if replace and p is None and count > 0:
        places = within_span(source, np.uint64(0), np.uint64(count - 1), size)
    elif p is None and class_name(source) == "RandomState" and count > 0 and not replace:
        places = first_of_a_shuffle(source, count, size)
    else:
        rank = rank_of(size, ())
        places = asked(source, "choice", np.int64, rank, count, size, replace, p, **options)
        if size is None:
            places = places[()]
    if items.ndim > 0:
        return items[places]
    return int(places) if size is None else places


class Draws:
    def uniform(self, low=0.0, high=1.0, size=None):
        if rank_of(None, (low, high)) > 0:
            return sample(self, "uniform", float, size, (low, high))
        start, width = float(low), float(high) - float(low)
        if not np.isfinite(width):
            raise OverflowError("high - low range exceeds valid bounds")
        if class_name(self) != "RandomState" and np.signbit(width):
            raise ValueError("high - low < 0")
        draw = algorithm(self, "standard_uniform")
        return repeated(lambda: start + width * draw(), float, size)

    def normal(self, loc=0.0, scale=1.0, size=None):
        return sample(self, "normal", float, size, (loc, scale), check_scale)

    def lognormal(self, mean=0.0, sigma=1.0, size=None):
        return sample(self, "lognormal", float, size, (mean, sigma), check_scale)

    def exponential(self, scale=1.0, size=None):
        return sample(self, "exponential", float, size, (scale,), check_scale)

    def standard_gamma(self, shape, size=None):
        return sample(self, "standard_gamma", float, size, (shape,), check_scale)

    def gamma(self, shape, scale=1.0, size=None):
        return sample(self, "gamma", float, size, (shape, scale), check_both_scales)

    def beta(self, a, b, size=None):
        return sample(self, "beta", float, size, (a, b), check_positive)

    def chisquare(self, df, size=None):
        return sample(self, "chisquare", float, size, (df,), check_positive)

    def standard_t(self, df, size=None):
        return sample(self, "standard_t", float, size, (df,), check_positive)

    def standard_cauchy(self, size=None):
        return sample(self, "standard_cauchy", float, size, (), takes_any)

    def laplace(self, loc=0.0, scale=1.0, size=None):
        return sample(self, "laplace", float, size, (loc, scale), check_scale)

    def logistic(self, loc=0.0, scale=1.0, size=None):
        return sample(self, "logistic", float, size, (loc, scale), check_scale)

    def gumbel(self, loc=0.0, scale=1.0, size=None):
        return sample(self, "gumbel", float, size, (loc, scale), check_scale)

    def rayleigh(self, scale=1.0, size=None):
        return sample(self, "rayleigh", float, size, (scale,), check_scale)

    def weibull(self, a, size=None):
        return sample(self, "weibull", float, size, (a,), check_scale)

    def pareto(self, a, size=None):
        return sample(self, "pareto", float, size, (a,), check_positive)

    def triangular(self, left, mode, right, size=None):
        return sample(self, "triangular", float, size, (left, mode, right), check_corners)

    def vonmises(self, mu, kappa, size=None):
        return sample(self, "vonmises", float, size, (mu, kappa))

    def poisson(self, lam=1.0, size=None):
        return sample(self, "poisson", int, size, (lam,), check_mean)

    def geometric(self, p, size=None):
        return sample(self, "geometric", int, size, (p,), check_chance)

    def negative_binomial(self, n, p, size=None):
        return sample(self, "negative_binomial", int, size, (n, p), check_trials)

    def f(self, dfnum, dfden, size=None):
        return sample(self, "f", float, size, (dfnum, dfden), check_positive)

    def power(self, a, size=None):
        return sample(self, "power", float, size, (a,), check_positive)

    def wald(self, mean, scale, size=None):
        return sample(self, "wald", float, size, (mean, scale), check_positive)

    def noncentral_chisquare(self, df, nonc, size=None):
        return sample(self, "noncentral_chisquare", float, size, (df, nonc), check_noncentral)

    def noncentral_f(self, dfnum, dfden, nonc, size=None):
        return sample(self, "noncentral_f", float, size, (dfnum, dfden, nonc))

    def zipf(self, a, size=None):
        return sample(self, "zipf", int, size, (a,), check_above_one)

    def logseries(self, p, size=None):
        return sample(self, "logseries", int, size, (p,), check_below_one)

    def hypergeometric(self, ngood, nbad, nsample, size=None):
        return sample(self, "hypergeometric", int, size, (ngood, nbad, nsample))

    def binomial(self, n, p, size=None):
        if rank_of(None, (n, p)) > 0 or not self.has_quick_binomial(n, p):
            return sample(self, "binomial", int, size, (n, p))
        return repeated(lambda: self.one_binomial(int(n), float(p)), int, size)

    def multinomial(self, n, pvals, size=None):
        return asked(
            self, "multinomial", int, rank_of(size, ()) + 1, index(n), np.asarray(pvals), size
        )

    def dirichlet(self, alpha, size=None):
        return asked(self, "dirichlet", float, rank_of(size, ()) + 1, alpha, size)

    def multivariate_normal(self, mean, cov, size=None):
        return asked(self, "multivariate_normal", float, rank_of(size, ()) + 1, mean, cov, size)

    def shuffle(self, x):
        for i in range(len(x) - 1, 0, -1):
            j = int(self.in_interval(np.uint64(i)))
            kept = x[j].copy() if isinstance(x, np.ndarray) else x[j]
            x[j] = x[i]
            x[i] = kept

    def permutation(self, x):
        items = np.arange(x) if isinstance(x, (int, np.integer)) else np.array(x)
        self.shuffle(items)
        return items


class RandomGenerator(Draws):
    def fill_normal(self, out):
        self.c.standard_normal_fill(self.bits, len(out), out.ctypes)

    def fill_uniform(self, out):
        if self.pcg == 0 or len(out) < FEWEST_DRAWS_TO_JUMP:
            self.c.standard_uniform_fill(self.bits, len(out), out.ctypes)
            return
        words = np.empty(4, np.uint64)
        self.c.memmove(words.ctypes, self.pcg, 32)
        fill_by_pcg(words, out)
        self.c.memmove(self.pcg, words.ctypes, 32)

    def at_most(self, span):
        return np.uint64(self.c.bounded_uint64(self.bits, np.uint64(0), span, np.uint64(0), False))

    def in_interval(self, span):
        return self.c.interval(self.bits, span)

    def has_quick_binomial(self, n, p):
        return n >= 0 and 0 <= p <= 1

    def one_binomial(self, n, p):
        return self.c.binomial(self.bits, p, n, np.zeros(32).ctypes)

    def random(self, size=None, dtype=np.float64):
        return standard(self, "standard_uniform", size, dtype)

    def standard_normal(self, size=None, dtype=np.float64):
        return standard(self, "standard_normal", size, dtype)

    def standard_exponential(self, size=None, dtype=np.float64):
        return standard(self, "standard_exponential", size, dtype)

    def integers(self, low, high=None, size=None, dtype=np.int64, endpoint=False):
        drawn = whole_numbers(self, "integers", low, high, size, dtype, endpoint=endpoint)
        return drawn.item() if (dtype is int or dtype is bool) and drawn.ndim == 0 else drawn

    def choice(self, a, size=None, replace=True, p=None, *, shuffle=True):
        return chosen(self, a, size, replace, p, shuffle=shuffle)


class HeldGenerator(RandomGenerator):
    """One that came in a container, which cannot hold the C functions."""

    @property
    def c(self):
        return np.random.default_rng.c

    @property
    def c_for_float32(self):
        return np.random.default_rng.c_for_float32


class RandomState(Draws):
    def fill_normal(self, out):
        twister_of(self).fill_normal(out)

    def fill_uniform(self, out):
        twister_of(self).fill_uniform(out)

    def at_most(self, span):
        return twister_of(self).at_most(span)

    def in_interval(self, span):
        return self.at_most(span)

    def has_quick_binomial(self, n, p):
        return n >= 0 and 0 <= p <= 1

    def one_binomial(self, n, p):
        return twister_of(self).binomial(n, p)

    def seed(self, seed=None):
        if isinstance(seed, (int, np.integer)):
            twister_of(self).seed(index(seed))
        else:
            asked(self, "seed", float, 0, seed)

    def random_sample(self, size=None):
        return standard(self, "standard_uniform", size, float)

    def random(self, size=None):
        return self.random_sample(size)

    def rand(self, *shape):
        return self.random_sample(shape if shape else None)

    def standard_normal(self, size=None):
        return standard(self, "standard_normal", size, float)

    def randn(self, *shape):
        return self.standard_normal(shape if shape else None)

    def standard_exponential(self, size=None):
        return standard(self, "standard_exponential", size, float)

    def randint(self, low, high=None, size=None, dtype=int):
        drawn = whole_numbers(self, "randint", low, high, size, dtype)
        return drawn.item() if (dtype is int or dtype is bool) and drawn.ndim == 0 else drawn

    def multinomial(self, n, pvals, size=None):
        chances = np.asarray(pvals, float)
        if size is not None or n < 0 or not are_chances(chances):
            return asked(self, "multinomial", int, rank_of(size, ()) + 1, index(n), chances, size)
        counts, left, rest = np.zeros(len(chances), int), index(n), np.float64(1)
        for k in range(len(chances) - 1):
            share = float(min(chances[k] / rest, 1.0))
            skips = numpy_minor() < 5 and (left == 0 or share == 0)
            counts[k] = 0 if skips else self.one_binomial(left, share)
            left, rest = left - int(counts[k]), rest - chances[k]
            if left == 0:
                break
        counts[-1] = left
        return counts

    def choice(self, a, size=None, replace=True, p=None):
        if np.ndim(a) > 1:
            refuse("`a` must be 1-dimensional", "", "ValueError")
        return chosen(self, a, size, replace, p)


class BoundDraw:
    def __call__(self, *values, **named):
        method = special(self.source, self.name)
        if method is None:
            refuse("a kernel lacks this function of random numbers", "call it outside the kernel")
        return method(*values, **named)


class DefaultRng:
    def __call__(self, seed=None):
        if class_name(seed) in ("RandomGenerator", "HeldGenerator"):
            return seed
        like = new_record("Opaque", ("a generator",), 0), 0, 0
        made = ask("new_generator", (like,), seed)
        names = "c", "c_for_float32", "handle", "bits", "pcg"
        return new_record("RandomGenerator", names, self.c, self.c_for_float32, *made)
