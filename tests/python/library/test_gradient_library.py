"""Derivatives of the library at zeros, ties and whole numbers, where code has special cases.

A point counts only if differences find the function smooth there. With `LANEFOLD_SWEEP=20`, every
array expression of test_arrays.py is tried.
"""

import cmath
import itertools
import os

import lanefold as lf
import numpy as np
import pytest
from oracle import define, outcome
from test_arrays import CASES, listed

CIRCULAR = "sin cos tan sinh cosh tanh".split()
OF_A_COMPLEX = [
    *(f"np.{name}(z)" for name in "exp exp2 expm1 log log2 log10 log1p sqrt sign".split()),
    *(f"np.{prefix}{name}(z)" for prefix in ("", "arc") for name in CIRCULAR),
    *(f"cmath.{name}(z)" for name in "exp log sqrt cos tanh asin acosh phase".split()),
    *listed("""
        z ** 3; z ** 2.5; 2 ** z; z ** z; 1 / z; np.power(z, 1); np.power(1.5 + 1j, z); abs(z)
        (np.array([z]) ** 0.5)[0]; cmath.rect(a, b); cmath.log(2, z)
        np.sinc(np.complex128(z))
    """),
]
OF_REALS = listed("""
    np.float64(a) ** b; np.power(np.array([a]), b)[0]; math.pow(a, b); np.logaddexp(a, b)
    np.logaddexp2(a, b)
    math.hypot(a, b, 1); math.dist((a, 1), (b, 2)); np.sinc(np.float64(a)); np.arctan2(a, b)
    np.interp(a, [-1, 0, 1, 3], [b, b + 1, b + 2, b + 4]); np.linspace(a, b, 4)[1]; np.i0(a)
    np.linalg.norm(np.array([1, a, 3]), b); math.log(a, b); np.var(np.array([a, b])); a % b
    np.prod(np.array([a, b, 0.5])); np.linalg.det(np.array([[a, 3], [1, b]])); math.lgamma(a + b)
    np.sort(np.array([a, b, a])).sum(); np.median(np.array([a, b])); sum(sorted((a, b)))
    np.partition(np.array([b, a, b]), 1).sum(); np.quantile(np.array([a, b]), 0.5)
    sum(sorted([a, b])); np.sort(np.repeat(np.array([a, b]), 20)).var()
""")
POINTS = [*itertools.product((0.0, 0.5, 1.0, 2.0, -0.5), repeat=2), (0.3, 0.4), (-3.0, 25.0)]
SHARE = max(20 // int(os.environ.get("LANEFOLD_SWEEP", "1")), 1)


def smooth_slope(along, h=1e-6):
    """Of a function of a distance, at 0. None if it raises there, or has a kink or a jump."""
    values = [outcome(along, (step * h,)) for step in (-1, 0, 1)]
    if any(isinstance(value, Exception) or not np.isfinite(value).all() for value in values):
        return None
    below, above = np.diff(values, axis=0) / h
    is_smooth = np.allclose(below, above, 1e-4, 1e-4) and np.all(abs(above) < 1e5)
    return (below + above) / 2 if is_smooth else None


@pytest.mark.parametrize("text", OF_A_COMPLEX + OF_REALS)
def test_two_derivatives_of_a_scalar_function(text):
    source = f"""
        def kernel(a, b):
            z = complex(a, b)
            w = complex({text})
            return w.real + 0.37 * w.imag
    """
    function, way = define(source, cmath=cmath), np.array([0.6, 0.8])
    slope = lf.grad(function, (0, 1), target="interpreter")
    judged = 0
    for point in POINTS:

        def at(change, of=function, point=point):
            return of(*(point + change).tolist())

        wanted = [smooth_slope(lambda h, axis=axis: at(h * axis)) for axis in (*np.eye(2), way)]
        if None in wanted or not np.isclose(wanted[:2] @ way, wanted[2], 1e-4, 1e-4):
            continue
        judged += 1
        np.testing.assert_allclose(slope(*point), wanted[:2], 1e-5, 1e-6, err_msg=str(point))
        if (bend := smooth_slope(lambda h: at(h * way, slope), 1e-5)) is not None:
            got = lf.jvp(slope, point, tuple(way.tolist()))[1]
            np.testing.assert_allclose(got, bend, 1e-4, 1e-4, err_msg=f"second, at {point}")
    assert judged > 3


def total_of(result):
    if isinstance(result, (tuple, list)):
        return sum(total_of(item) for item in result) + 0.0
    flat = np.ravel(np.real(result) + 0.37 * np.imag(result))
    return (flat * np.cos(np.arange(len(flat)))).sum() + len(flat)


@pytest.mark.parametrize(("text", "ranks"), CASES[::SHARE])
def test_array_code_is_right_or_refused(text, ranks):
    body = text.replace("; return", "; r = a") if text.endswith("return") else f"r = {text}"
    function = define(f"def kernel(a, b, k):\n    {body}\n    return total(r)", total=total_of)
    slope, rng = lf.grad(function, (0, 1), target="interpreter"), np.random.default_rng(0)
    shape = (3,) * ranks[-1 if ranks[-1] < 3 else -2]
    for attempt in range(8):
        a, b = rng.integers(-1, 3, (2, *shape)) + (attempt < 2) * rng.random((2, *shape))
        ways = np.vstack((np.eye(2 * a.size), rng.normal(size=(8, 2 * a.size))))
        wanted = [
            smooth_slope(lambda h, w=w, a=a, b=b: function(a + h * w[0], b + h * w[1], 1))
            for w in ways.reshape(-1, 2, *shape)
        ]
        if None in wanted or not np.allclose(ways @ wanted[:-8], wanted, 1e-4, 1e-4):
            continue
        try:
            got = np.ravel(slope(a, b, 1))
        except (lf.CompileError, ValueError) as error:
            pytest.skip(" ".join(str(error).split()[1:12]))
        np.testing.assert_allclose(got, wanted[:-8], 1e-5, 1e-5, err_msg=f"at {a}, {b}")


def test_a_coefficient_that_is_dropped_is_an_error():
    series = np.polynomial.polynomial
    slope = lf.grad(lambda c: series.polyval(2.0, series.polymul(c, c)), target="interpreter")
    assert slope(np.array([1.0, 1.0])).tolist() == [6, 12]
    with pytest.raises(ValueError, match="would lose its derivative"):
        slope(np.array([1.0, 0.0]))


def test_a_recursive_helper_that_also_runs_outside_the_derivative():
    def grown(z, n):
        return z if n == 0 else cmath.exp(grown(z, n - 1))

    def both(y, n):
        return grown(complex(1, y), n), lf.grad(lambda y: grown(complex(1, y), n).imag)(y)

    assert lf.kernel(both)(0.0, 1) == pytest.approx((np.e, np.e))
