"""The math functions under their `math` and NumPy names, as kernels call them.

tests/cpp/math measures each function against MPFR. These tests check that every name reaches the
right one, with the right operands and type.
"""

import math

import lanefold as lf
import numpy as np
import pytest
from oracle import outcome

WIDTHS = [np.float32, np.float64]
SPECIAL = [0.0, -0.0, 1.0, -1.0, 0.5, -2.5, 3.0, 1e-40, 1e30, -1e30, np.inf, -np.inf, np.nan]

ROUNDED = """exp exp2 expm1 log log2 log10 log1p cbrt sin cos tan asin acos atan sinh cosh tanh
    asinh acosh atanh degrees radians pow hypot atan2""".split()
NUMPY_ROUNDED = """arcsin arccos arctan arcsinh arccosh arctanh arctan2 power rad2deg deg2rad
    logaddexp""".split()
EXACT = "sqrt fmod copysign nextafter isnan isinf isfinite".split()
NUMPY_EXACT = "floor ceil trunc rint sign signbit remainder mod floor_divide".split()


def operands_for(arity, dtype):
    random = np.random.default_rng(0)
    grids = np.meshgrid(*[SPECIAL] * arity)
    return [
        np.concatenate([grid.ravel(), random.uniform(-1, 1, 99), random.uniform(-9, 9, 99)]).astype(
            dtype
        )
        for grid in grids
    ]


def apply(function, operands, dtype, **options):
    def unary(x, out):
        for i in range(len(x)):
            out[i] = function(x[i])

    def binary(x, y, out):
        for i in range(len(x)):
            out[i] = function(x[i], y[i])

    out = np.zeros(len(operands[0]), dtype)
    lf.kernel(**options)(unary if len(operands) == 1 else binary)(*operands, out)
    return out


def assert_close(actual, expected, places):
    """NaN matches NaN, and zeros must have the same sign."""
    assert actual.dtype == expected.dtype
    is_special = ~np.isfinite(expected) | (expected == 0)
    np.testing.assert_array_equal(actual[is_special], expected[is_special])
    np.testing.assert_array_equal(
        np.signbit(actual[expected == 0]), np.signbit(expected[expected == 0])
    )
    if places == 0:
        np.testing.assert_array_equal(actual, expected)
    else:
        np.testing.assert_array_max_ulp(actual[~is_special], expected[~is_special], places)


def check_against_numpy(function, ufunc, dtype, is_exact, where_it_returns=False):
    operands = operands_for(ufunc.nin, dtype)
    if where_it_returns:
        gives = [isinstance(outcome(function, x), float) for x in zip(*operands, strict=True)]
        operands = [x[gives] for x in operands]
    with np.errstate(all="ignore"):
        expected = ufunc(*operands)
        if not is_exact:
            expected = ufunc(*[x.astype(np.longdouble) for x in operands]).astype(dtype)
    assert_close(apply(function, operands, expected.dtype), expected, 0 if is_exact else 1)


@pytest.mark.parametrize("dtype", WIDTHS)
@pytest.mark.parametrize("name", ROUNDED + NUMPY_ROUNDED + EXACT + NUMPY_EXACT)
def test_numpy_names(name, dtype):
    ufunc = getattr(np, name)
    check_against_numpy(ufunc, ufunc, dtype, name in EXACT + NUMPY_EXACT)


@pytest.mark.parametrize("name", ROUNDED + EXACT)
def test_math_names(name):
    function = getattr(math, name)
    check_against_numpy(
        function, getattr(np, name), np.float64, name in EXACT, where_it_returns=True
    )


@pytest.mark.parametrize("dtype", WIDTHS)
@pytest.mark.parametrize("function", [math.erf, math.erfc, math.gamma, math.lgamma])
def test_special_functions(function, dtype):
    x = np.linspace(-4.93, 8, 61, dtype=dtype)
    expected = np.array([function(value) for value in x], dtype)
    # CPython's own gamma and lgamma are only good to some ten places.
    tolerance = 16 * np.finfo(dtype).eps
    margin = tolerance if function is math.lgamma else 0
    np.testing.assert_allclose(apply(function, [x], dtype), expected, tolerance, margin)


def test_the_remainder_of_math_is_ieees():
    x = np.array([5.0, 7.0, -5.0, 1e22, 0.3])
    y = np.array([2.0, 2.0, 2.0, 7.0, np.inf])
    assert apply(math.remainder, [x, y], np.float64).tolist() == [1, -1, -1, -3, 0.3]


@pytest.mark.parametrize("dtype", WIDTHS)
@pytest.mark.parametrize("module", [math, np])
def test_floats_come_apart_and_go_back_together(module, dtype):
    frexp, ldexp, modf = module.frexp, module.ldexp, module.modf

    @lf.kernel
    def parts(x, out):
        for i in range(len(x)):
            mantissa, exponent = frexp(x[i])
            out[0, i] = mantissa
            out[1, i] = exponent
            out[2, i] = ldexp(mantissa, exponent)
            out[3, i], out[4, i] = modf(x[i])

    [x] = operands_for(1, dtype)
    out = np.zeros((5, len(x)), dtype)
    parts(x, out)
    for actual, expected in zip(out, [*np.frexp(x), x, *np.modf(x)], strict=True):
        assert_close(actual, expected.astype(dtype), 0)


@pytest.mark.parametrize("mode", ["accurate", "reproducible"])
def test_exact_cases_stay_exact(mode):
    @lf.kernel(math=mode)
    def cases(zero, two, three, thousand):
        powers = three**two, three**-2 * 9, two ** int(thousand), thousand**0.5 == math.sqrt(1000)
        return powers + (
            math.exp(zero),
            math.log10(thousand),
            math.cbrt(thousand),
            math.gamma(two * 5),
        )

    assert cases(0.0, 2.0, 3.0, 1000.0) == (9, 1, 2.0**1000, True, 1, 3, 10, 362880)


@pytest.mark.parametrize("dtype", WIDTHS)
def test_reproducible_mode_gives_the_interpreters_bits(dtype):
    def mixture(x, y):
        return np.exp(np.sin(x)) * np.tanh(y) + np.log1p(np.abs(x) ** y) - np.arctan2(x, y) * x

    operands = operands_for(2, dtype)
    compiled = apply(mixture, operands, dtype, math="reproducible")
    interpreted = apply(mixture, operands, dtype, math="reproducible", target="interpreter")
    assert_close(compiled, interpreted, 0)
