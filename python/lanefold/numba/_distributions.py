"""The distributions that Numba draws otherwise than NumPy, so that a seed gives its numbers."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ._generic import use_static_types

use_static_types(globals(), raises_on_zero=False)


def _repeated(draw: Callable[[], Any], size: Any, dtype: Any = np.float64) -> Any:
    if size is None:
        return draw()
    out = np.empty(size, dtype)
    for k in range(out.size):
        out.reshape(-1)[k] = draw()
    return out


def _on_gamma(state: Any) -> dict[str, Callable[..., Any]]:
    def large(shape: float) -> float:
        """Cheng's rejection from a log-logistic distribution."""
        width = math.sqrt(2.0 * shape - 1.0)
        while True:
            u = state.random()
            if not 1e-7 < u < 1 - 1e-7:
                continue
            z = u * u * (1.0 - state.random())
            v = math.log(u / (1.0 - u)) / width
            x = shape * math.exp(v)
            margin = shape - math.log(4.0) + (shape + width) * v - x
            if margin >= math.log(z):
                return x

    def small(shape: float) -> float:
        """Ahrens and Dieter's algorithm GS."""
        limit = (math.e + shape) / math.e
        while True:
            p = limit * state.random()
            x: float = p ** (1.0 / shape) if p <= 1.0 else -math.log((limit - p) / shape)
            if state.random() <= (math.exp(-x) if p <= 1.0 else x ** (shape - 1.0)):
                return x

    def gammavariate(shape: float, scale: float) -> float:
        if shape <= 0.0 or scale <= 0.0:
            raise ValueError("the shape and the scale of a gamma distribution must be positive")
        if shape == 1.0:
            return -math.log(1.0 - state.random()) * scale
        return (large(shape) if shape > 1.0 else small(shape)) * scale

    def betavariate(a: float, b: float) -> float:
        first = gammavariate(a, 1.0)
        return 0.0 if first == 0.0 else first / (first + gammavariate(b, 1.0))

    def gamma(shape: float, scale: float = 1.0, size: Any = None) -> Any:
        return _repeated(lambda: gammavariate(shape, scale), size)

    def standard_gamma(shape: float, size: Any = None) -> Any:
        return gamma(shape, 1.0, size)

    def chisquare(df: float, size: Any = None) -> Any:
        return gamma(df / 2.0, 2.0, size)

    def beta(a: float, b: float, size: Any = None) -> Any:
        return _repeated(lambda: betavariate(a, b), size)

    def f(dfnum: float, dfden: float, size: Any = None) -> Any:
        return _repeated(lambda: chisquare(dfnum) * dfden / (chisquare(dfden) * dfnum), size)

    def standard_t(df: float, size: Any = None) -> Any:
        half = df / 2.0
        return _repeated(
            lambda: math.sqrt(half) * state.standard_normal() / math.sqrt(gamma(half)), size
        )

    def negative_binomial(n: int, p: float) -> Any:
        if n <= 0 or not 0.0 <= p <= 1.0:
            raise ValueError("negative_binomial() needs n > 0, and p from 0 to 1")
        return state.poisson(gammavariate(n, (1.0 - p) / p))

    def one_noncentral(df: float, nonc: float) -> Any:
        if df <= 0 or nonc < 0:
            raise ValueError("noncentral_chisquare() needs df > 0 and nonc >= 0")
        if math.isnan(nonc):
            return math.nan
        if df <= 1:
            return chisquare(df + 2 * state.poisson(nonc / 2.0))
        return chisquare(df - 1) + (state.standard_normal() + math.sqrt(nonc)) ** 2

    def noncentral_chisquare(df: float, nonc: float, size: Any = None) -> Any:
        return _repeated(lambda: one_noncentral(df, nonc), size)

    def dirichlet(alpha: Any, size: Any = None) -> Any:
        outer = () if size is None else size if isinstance(size, tuple) else (size,)
        out = np.empty((*outer, len(alpha)))
        for row in out.reshape(-1, len(alpha)):
            for k in range(len(alpha)):
                row[k] = gammavariate(alpha[k], 1.0)
            row /= row.sum()
        return out

    own = gammavariate, betavariate, gamma, standard_gamma, chisquare, beta, f, standard_t
    return _by_name(*own, negative_binomial, noncentral_chisquare, dirichlet)


def _on_uniform(state: Any) -> dict[str, Callable[..., Any]]:
    def vonmisesvariate(mu: float, kappa: float) -> Any:
        """Best and Fisher's rejection from a wrapped Cauchy distribution, onto 0 to 2 pi."""
        if kappa <= 1e-6:
            return math.tau * state.random()
        r = 0.5 / kappa + math.sqrt(1.0 + 0.25 / (kappa * kappa))
        while True:
            z = math.cos(math.pi * state.random())
            excess, u = z / (r + z), state.random()
            if u < 1.0 - excess * excess or u <= (1.0 - excess) * math.exp(excess):
                angle = math.acos((1.0 / r + z) / (1.0 + z / r))
                return (mu + angle if state.random() > 0.5 else mu - angle) % math.tau

    def vonmises(mu: float, kappa: float, size: Any = None) -> Any:
        return _repeated(lambda: vonmisesvariate(mu, kappa), size)

    def good_in_sample(ngood: int, nbad: int, nsample: int) -> int:
        """It follows the rarer kind, draw by draw."""
        rarer = left = min(ngood, nbad)
        for drawn in range(nsample):
            if left <= 0:
                break
            left -= math.floor(state.random() + left / (ngood + nbad - drawn))
        return nsample - (rarer - left) if ngood > nbad else rarer - left

    def hypergeometric(ngood: int, nbad: int, nsample: int, size: Any = None) -> Any:
        counts = np.int64(ngood), np.int64(nbad), np.int64(nsample)
        return _repeated(lambda: good_in_sample(*counts), size, np.int64)  # type: ignore[arg-type]

    return _by_name(vonmisesvariate, vonmises, hypergeometric)


def _by_name(*functions: Any) -> dict[str, Callable[..., Any]]:
    return {function.__name__: function for function in functions}


@functools.cache
def distributions_of(state: Any) -> dict[str, Callable[..., Any]]:
    return {**_on_gamma(state), **_on_uniform(state)}
