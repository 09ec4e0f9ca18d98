"""Derives every constant and polynomial of the math library, for float32 and float64.

    python tools/math/coefficients.py > src/math/coefficients.h

It needs mpmath. Each polynomial is the shortest that meets its tolerance once its coefficients
are rounded. Tolerances are in units of 2**-precision, which is between a half and one ULP.
"""

import textwrap
from collections.abc import Callable
from dataclasses import dataclass

import mpmath as mp
from mpmath import mpf

mp.mp.prec = 400


@dataclass(frozen=True)
class Format:
    precision: int
    exponent_bits: int

    @property
    def max_exponent(self):
        return 2 ** (self.exponent_bits - 1) - 1


FORMATS = Format(24, 8), Format(53, 11)


def rounded(value, bits, rounding="n"):
    return mp.fadd(value, 0, prec=bits, rounding=rounding)


def parts(value, *widths):
    """Numbers of the given widths in bits, whose sum is as near to `value` as it can be."""
    result = []
    for bits in widths:
        result.append(rounded(value - sum(result), bits))
    return result


def logarithm_parts(value, form, count):
    """The first part times any exponent is exact, and the second is positive."""
    high = rounded(value, form.precision - form.exponent_bits, "d")
    return [high, *parts(value - high, *[form.precision] * (count - 1))]


def digits(value, form):
    """Digits in base 2**precision, enough to reduce the largest float."""
    base = 2**form.precision
    count = form.max_exponent // form.precision + 5
    with mp.workprec(form.precision * (count + 2)):
        return [mp.floor(value() * base ** (i + 1)) % base for i in range(count)]


CONSTANTS = {
    "ln_2": lambda f: logarithm_parts(mp.ln2, f, 5),
    "log10_2": lambda f: logarithm_parts(mp.log10(2), f, 2),
    "log2_e": lambda f: parts(1 / mp.ln2, f.precision, f.precision),
    "log10_e": lambda f: parts(1 / mp.ln10, f.precision, f.precision),
    "half_pi": lambda f: parts(mp.pi / 2, f.precision, f.precision, f.precision),
    "quarter_pi": lambda f: parts(mp.pi / 4, f.precision - 2, f.precision),
    "half_log_two_pi": lambda f: parts(mp.log(2 * mp.pi) / 2, f.precision, f.precision),
    "two_over_pi_digits": lambda f: digits(lambda: 2 / mp.pi, f),
}


@dataclass(frozen=True)
class Fit:
    """A polynomial P for which |P - function| * weight stays under the tolerance."""

    name: str
    meaning: str
    function: Callable
    weight: Callable
    interval: tuple
    tolerance: float
    wide_terms: int = 0  # leading coefficients that get a second word


def least_squares(points, values, weights, powers):
    moments = [mpf(0)] * (2 * powers[-1] + 1)
    projections = [mpf(0)] * (powers[-1] + 1)
    for x, value, term in zip(points, values, weights, strict=True):
        for power in range(len(moments)):
            moments[power] += term
            if power < len(projections):
                projections[power] += term * value
            term *= x
    gram = mp.matrix([[moments[i + j] for j in powers] for i in powers])
    return list(mp.lu_solve(gram, [projections[i] for i in powers]))


def evaluate(coefficients, x):
    return mp.polyval(coefficients[::-1], x)


def solve(fit, form):
    """The coefficients, constant term first, and their worst error in units."""
    low, high = map(mpf, fit.interval)
    count = 160
    points = [
        low + (high - low) * mp.sin(mp.pi * (i + 0.5) / (2 * count)) ** 2 for i in range(count)
    ]
    values = [fit.function(x) for x in points]
    scales = [abs(fit.weight(x)) * 2**form.precision for x in points]

    def errors(coefficients):
        samples = zip(points, values, scales, strict=True)
        return [abs(evaluate(coefficients, x) - value) * scale for x, value, scale in samples]

    for terms in range(2, 40):
        weights = [scale**2 for scale in scales]
        if max(errors(least_squares(points, values, weights, range(terms)))) > 8 * fit.tolerance:
            continue
        # Lawson's iteration: stressing the worst points turns least squares into minimax.
        for _ in range(12):
            misses = errors(least_squares(points, values, weights, range(terms)))
            weights = [weight * miss for weight, miss in zip(weights, misses, strict=True)]
        # The later terms make up for the rounding of the earlier ones.
        fixed = []
        for term in range(terms):
            rest = [value - evaluate(fixed, x) for x, value in zip(points, values, strict=True)]
            exact = least_squares(points, rest, weights, range(term, terms))[0]
            words = 2 if term < fit.wide_terms else 1
            fixed.append(sum(parts(exact, *[form.precision] * words)))
        if max(errors(fixed)) <= fit.tolerance:
            return fixed, max(errors(fixed))
    raise ValueError(f"{fit.name} cannot meet its tolerance")


def odd(name, meaning, function, limit, tolerance, wide_terms=0):
    """function(x) = x + x**3 P(x**2) for |x| <= limit, to a relative tolerance."""
    return Fit(
        name,
        meaning,
        lambda z: (function(mp.sqrt(z)) / mp.sqrt(z) - 1) / z,
        lambda z: z * mp.sqrt(z) / function(mp.sqrt(z)),
        (0, limit**2),
        tolerance,
        wide_terms,
    )


def erfc_argument(q):
    return 3 * (1 + q) / (1 - q)


def scaled_erfc(a):
    return (1 + 2 * a) * mp.exp(a * a) * mp.erfc(a)


def stirling_remainder(a):
    return mp.loggamma(a) - (a - 0.5) * mp.log(a) + a - mp.log(2 * mp.pi) / 2


# Reduced arguments overshoot a little, since the quotient that picks them is rounded.
HALF_LN2 = mp.ln2 / 2 * 1.0001
QUARTER_PI = mp.pi / 4 * 1.005
LOG_LIMIT = 3 - 2 * mp.sqrt(2)


def erf_tail(u):
    return mp.root(mpf(5) / 32 / mp.erfc(1 + u), 8) - 1


def erf_limit(form):
    """Where erf rounds to 1."""
    return mp.erfinv(1 - mpf(2) ** -(form.precision + 2))


def fits(form):
    erfc_limit = mp.sqrt((form.max_exponent + form.precision + 1) * mp.ln2)
    return [
        Fit(
            "exp",
            "exp(r) = 1 + r + r^2 P(r) for |r| <= log(2)/2",
            lambda r: (mp.expm1(r) - r) / r**2,
            lambda r: r**2 / mp.exp(r),
            (-HALF_LN2, HALF_LN2),
            0.1,
        ),
        Fit(
            "exp2",
            "2^r = 1 + r P(r) for |r| <= 1/2",
            lambda r: (2**r - 1) / r,
            lambda r: r / 2**r,
            (-0.5, 0.5),
            0.17,
        ),
        Fit(
            "expm1",
            "expm1(r) = r + r^2/2 + r^3 P(r) for |r| <= log(2)/2",
            lambda r: (mp.expm1(r) - r - r**2 / 2) / r**3,
            lambda r: r**3 / mp.expm1(r),
            (-HALF_LN2, HALF_LN2),
            0.07,
        ),
        odd("sinh", "sinh(r) = r + r^3 P(r^2) for |r| <= log(2)/2", mp.sinh, HALF_LN2, 0.03),
        Fit(
            "cosh",
            "cosh(r) = 1 + r^2/2 + r^4 P(r^2) for |r| <= log(2)/2",
            lambda z: (mp.cosh(mp.sqrt(z)) - 1 - z / 2) / z**2,
            lambda z: z**2,
            (0, HALF_LN2**2),
            0.02,
        ),
        Fit(
            "tanh",
            "tanh(x) = x (1 - x^2/4 + x^2 P(x^2)) for |x| <= 1",
            lambda z: (mp.tanh(mp.sqrt(z)) / mp.sqrt(z) - 1) / z + 0.25,
            lambda z: z * mp.sqrt(z) / mp.tanh(mp.sqrt(z)),
            (0, 1),
            0.12,
        ),
        Fit(
            "log",
            "2 atanh(s) = 2s + s^3 P(s^2) for |s| <= 3 - 2 sqrt(2)",
            lambda z: 2 * (mp.atanh(mp.sqrt(z)) / mp.sqrt(z) - 1) / z,
            lambda z: z / 2,
            (0, LOG_LIMIT**2),
            0.03,
        ),
        Fit(
            "long_log",
            "The same, with the bits to spare that the largest power needs",
            lambda z: 2 * (mp.atanh(mp.sqrt(z)) / mp.sqrt(z) - 1) / z,
            lambda z: z / 2 * form.max_exponent * mp.ln2,
            (0, LOG_LIMIT**2),
            0.02,
            wide_terms=1,
        ),
        Fit(
            "cbrt",
            "cbrt(1 + f) = P(f) to over half the precision, for 1 + f in [sqrt(1/2), sqrt(2)]",
            lambda f: mp.cbrt(1 + f),
            lambda f: 1 / mp.cbrt(1 + f),
            (mp.sqrt(0.5) - 1, mp.sqrt(2) - 1),
            2 ** (form.precision / 2 - 2),
        ),
        odd("sin", "sin(r) = r + r^3 P(r^2) for |r| <= pi/4", mp.sin, QUARTER_PI, 0.08),
        Fit(
            "cos",
            "cos(r) = 1 - r^2/2 + r^4 P(r^2) for |r| <= pi/4",
            lambda z: (mp.cos(mp.sqrt(z)) - 1 + z / 2) / z**2,
            lambda z: z**2 / mp.cos(mp.sqrt(z)),
            (0, QUARTER_PI**2),
            0.03,
        ),
        odd("asin", "asin(s) = s + s^3 P(s^2) for |s| <= 1/2", mp.asin, 0.5, 0.15),
        odd("atan", "atan(q) = q + q^3 P(q^2) for |q| <= 1/2", mp.atan, 0.5, 0.1),
        Fit(
            "erf",
            "erf(x) = x (1 - x^2/4 + P(x^2)) for |x| <= 1",
            lambda z: mp.erf(mp.sqrt(z)) / mp.sqrt(z) - 1 + z / 4,
            lambda z: mp.sqrt(z) / mp.erf(mp.sqrt(z)),
            (0, 1),
            0.13,
        ),
        Fit(
            "erf_tail",
            "erfc(1 + u) = 5/32 (1 + P(u))^-8 to an absolute tolerance, until erf rounds to 1",
            erf_tail,
            lambda u: 8 * mp.erfc(1 + u) / (1 + erf_tail(u)),
            (0, erf_limit(form) - 1),
            0.05,
        ),
        Fit(
            "erfc",
            "(1 + 2a) exp(a^2) erfc(a) = 1 + P((a - 3) / (a + 3)), until erfc underflows",
            lambda q: scaled_erfc(erfc_argument(q)) - 1,
            lambda q: 1 / scaled_erfc(erfc_argument(q)),
            (-1, (erfc_limit - 3) / (erfc_limit + 3)),
            0.2,
        ),
        Fit(
            "lgamma",
            "lgamma(2 + t) = t P(t) for |t| <= 1/2",
            lambda t: mp.loggamma(2 + t) / t,
            lambda t: 1,
            (-0.5, 0.5),
            0.04,
            wide_terms=2,
        ),
        Fit(
            "stirling",
            "lgamma(a) = (a - 1/2) log(a) - a + log(2 pi)/2 + P(1/a^2)/a for a >= 3.5",
            lambda z: stirling_remainder(1 / mp.sqrt(z)) / mp.sqrt(z),
            lambda z: mp.sqrt(z),
            (0, 1 / mpf(3.5) ** 2),
            0.03,
        ),
        Fit(
            "sinc",
            "sin(pi t) / (pi t) = P(t^2) for |t| <= 1/2",
            lambda z: mp.sincpi(mp.sqrt(z)),
            lambda z: 1 / mp.sincpi(mp.sqrt(z)),
            (0, 0.25),
            0.02,
            wide_terms=2,
        ),
    ]


def literal(value):
    mantissa, exponent = float(value).hex().split("p")
    return f"{mantissa.rstrip('0').rstrip('.')}p{exponent}"


def declare(name, lists):
    print(f"inline constexpr Numbers {name} = {{")
    for numbers in lists:
        text = "{" + ", ".join(map(literal, numbers)) + "},"
        print(textwrap.fill(text, 100, initial_indent=" " * 4, subsequent_indent=" " * 5))
    print("};")


def main():
    print("// Written by tools/math/coefficients.py: change that script, not this file.")
    print("// Polynomials start at the constant term. Errors are in units of 2^-precision.")
    print('#pragma once\n\n#include "math/numbers.h"\n\n// clang-format off')
    print("namespace lanefold::math::constant {\n")
    for name, derive in CONSTANTS.items():
        declare(name, map(derive, FORMATS))
    print("\n}  // namespace lanefold::math::constant\n\nnamespace lanefold::math::series {")
    for both in zip(*map(fits, FORMATS), strict=True):
        fit = both[0]
        solutions, errors = zip(*map(solve, both, FORMATS), strict=True)
        print(f"\n// {fit.meaning}.\n// Errors: {float(errors[0]):.2g} and {float(errors[1]):.2g}.")
        words = [
            [parts(coefficient, form.precision, form.precision) for coefficient in solution]
            for solution, form in zip(solutions, FORMATS, strict=True)
        ]
        declare(fit.name, [[high for high, _ in terms] for terms in words])
        if fit.wide_terms:
            declare(f"{fit.name}_low", [[low for _, low in w[: fit.wide_terms]] for w in words])
    print("\n}  // namespace lanefold::math::series\n// clang-format on")


if __name__ == "__main__":
    main()
