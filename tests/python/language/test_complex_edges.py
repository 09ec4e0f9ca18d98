"""Complex numbers with parts that are zero, tiny, huge or not finite, and whole powers."""

import cmath
import itertools
import math

import lanefold as lf
import numpy as np
import pytest
from oracle import TARGETS, check, define, outcome


def grid(dtype, sizes):
    parts = [sign * size for size in (0.0, *sizes, math.inf) for sign in (1, -1)] + [math.nan]
    return np.array([complex(x, y) for x in parts for y in parts], dtype)


def edges(dtype):
    info = np.finfo(dtype)
    overflow = math.log(info.max)
    sizes = [info.smallest_subnormal, info.tiny, 1e-20, 1e-4, 0.6, 0.8, 1, 3, 25, 45]
    return grid(dtype, [*map(float, sizes), overflow + 0.3, overflow * 1.5, float(info.max)])


def differing(got, want, ulps):
    """Where a part is not within so many of its own last places, or has another sign or class."""
    info, wrong = np.finfo(want.dtype), np.zeros(want.shape, bool)
    for ours, theirs in ((got.real, want.real), (got.imag, want.imag)):
        with np.errstate(all="ignore"):
            close = abs(ours - theirs) <= ulps * (info.eps * abs(theirs) + info.smallest_subnormal)
        same = np.where(np.isfinite(theirs), close, ours == theirs)
        # Beside a NaN, C leaves the sign of a zero or an infinity open.
        signed = (np.signbit(ours) == np.signbit(theirs)) & same
        unsigned = np.isnan(want) & (abs(ours) == abs(theirs))
        wrong |= ~(signed | unsigned | (np.isnan(ours) & np.isnan(theirs)))
    return wrong


def assert_close(got, want, arguments, ulps=8, ignored=False):
    assert (got.dtype, got.shape) == (want.dtype, want.shape)
    wrong = differing(got, want, ulps) & ~np.asarray(ignored)
    shown = [np.broadcast_to(x, want.shape)[wrong] for x in (*arguments, got, want)]
    assert not wrong.any(), list(zip(*(x.tolist() for x in shown), strict=True))[:12]


@pytest.mark.parametrize("dtype", [np.complex64, np.complex128])
@pytest.mark.parametrize("name", "exp log sqrt sin cos tan sinh cosh tanh abs".split())
def test_numpys_functions(name, dtype):
    function, z = define(f"def kernel(z): return np.{name}(z)"), edges(dtype)
    # On the unit circle, the real part of a logarithm is all rounding.
    ignored = (name == "log") & (abs(abs(z.real) - 0.7) < 0.2) & (abs(abs(z.imag) - 0.7) < 0.2)
    for target in TARGETS:
        got = lf.kernel(function, target=target)(z)
        assert_close(got, outcome(function, [z]), [z], ignored=ignored)


@pytest.mark.parametrize("dtype", [np.complex64, np.complex128])
@pytest.mark.parametrize("name", "arcsin arccos arctan arcsinh arccosh arctanh sign rint".split())
def test_numpys_other_functions(name, dtype):
    function, z = define(f"def kernel(z): return np.{name}(z)"), edges(dtype)
    ignored = (name == "sign") & (abs(z.real) < 1e-30) & (abs(z.imag) < 1e-30)
    assert_close(lf.kernel(function)(z), outcome(function, [z]), [z], ignored=ignored)


def test_functions_of_ordinary_numbers():
    def kernel(z, w):
        logarithms = np.log2(z), np.log10(z), np.log1p(z), np.exp2(z), np.expm1(z), np.reciprocal(z)
        return (
            logarithms,
            np.fmin(z, w),
            np.maximum(z, w),
            np.logical_xor(z, w),
            np.float_power(z, 2),
        )

    z = np.array([0.3 + 2j, -1.5 - 0.1j, 4j, 1])
    check(kernel, (z, np.array([0.3 + 1j, 0, 5j, math.nan])), rtol=1e-14)


@pytest.mark.parametrize("dtype", [np.complex64, np.complex128])
def test_numpys_quotients(dtype):
    info = np.finfo(dtype)
    z = grid(dtype, [float(info.smallest_subnormal) * 4, 2, float(info.max)])
    got = lf.kernel(lambda a, b: a / b)(z[:, None], z)
    assert_close(got, outcome(np.divide, [z[:, None], z]), [z[:, None], z])


EXPONENTS = [0, 1, 2, 3, 4, 7, 99, -1, -2, -5, 3.0, -2.0, 5 + 0j, 0.5, np.int64(2), np.float32(-1)]


@pytest.mark.parametrize("dtype", [np.complex64, np.complex128])
def test_numpys_whole_powers(dtype):
    z = grid(dtype, [2.0**-70, 0.5, 2])
    kernel = lf.kernel(lambda z, n: (z**n, np.power(z, n)))
    for n in EXPONENTS:
        constant = define("def kernel(z): return z**n, np.power(z, n)", n=n)
        want = outcome(constant, [z])
        for got in (kernel(z, n), lf.kernel(constant, target="interpreter")(z)):
            assert_close(got[0], want[0], [z, n])
            if n != 0.5:
                assert_close(got[1], want[1], [z, n])
    exponents = np.arange(-9, 10)[:, None]
    assert_close(kernel(z, exponents)[0], outcome(pow, [z, exponents]), [z, exponents])


def test_numpys_other_powers_of_special_values():
    z, w = grid(complex, [2]), grid(complex, [0.5])[:, None]
    got, want = lf.kernel(lambda z, w: z**w)(z, w), outcome(pow, [z, w])
    np.testing.assert_allclose(got.real, want.real, rtol=1e-14, atol=1e-15)
    np.testing.assert_allclose(got.imag, want.imag, rtol=1e-14, atol=1e-15)


def test_powers_that_are_exact_or_keep_a_tiny_part():
    def turns(n):
        return np.array([1j**k for k in range(-n, n)]), np.complex64(1j) ** n, 1j ** np.arange(n)

    def slopes(x, n):
        z = x + 1e-20j
        return (z**n).imag * 1e20, (z**-3).imag * 1e20, (complex(z[0]) ** float(n)).imag * 1e20

    for got, want in zip(lf.kernel(turns)(7), turns(7), strict=True):
        np.testing.assert_array_equal(got, want)
    check(slopes, (np.array([-0.7, 2]), 3), (np.array([-1.1]), 12), rtol=1e-14)


def test_other_names_of_a_function_take_complex_numbers_too():
    check(lambda z: (np.around(z, 1), z.round(1)), (np.array([0.26 + 1.77j]),))


def assert_like_cpython(function, calls, ulps=8):
    kernel = lf.kernel(function)
    pairs = [(outcome(kernel, call), outcome(function, call)) for call in calls]
    kinds = [
        (c, *pair)
        for c, pair in zip(calls, pairs, strict=True)
        if type(pair[0]) is not type(pair[1])
    ]
    assert not kinds, kinds[:8]
    kept = [k for k, (_, want) in enumerate(pairs) if not isinstance(want, Exception)]
    got, want = np.array([pairs[k] for k in kept]).T
    assert_close(got, want, np.array([calls[k] for k in kept]).T, ulps)


@pytest.mark.parametrize(
    "call",
    [
        "cmath.exp(z)",
        "cmath.log(z)",
        "cmath.sqrt(z)",
        "cmath.sin(z)",
        "cmath.cos(z)",
        *(
            f"cmath.{name}(z)"
            for name in "asin acos atan asinh acosh atanh sinh cosh tanh tan".split()
        ),
        "abs(z)",
        "cmath.rect(z.real, z.imag)",
    ],
)
def test_cmath(call):
    numbers = [(z,) for z in edges(complex).tolist() if not 0.5 < abs(z.real) < 0.9]
    assert_like_cpython(define(f"def kernel(z): return {call}", cmath=cmath), numbers)


def test_pythons_operators():
    numbers = grid(complex, [2, 1e200]).tolist()
    assert_like_cpython(lambda a, b: a / b, list(itertools.product(numbers, repeat=2)))
    assert_like_cpython(lambda a, b: a * b, list(itertools.product(numbers, repeat=2)))
    exponents = [0, 1, 2, 3, -1, -2, 100, 2.0, 0.5, -0.5, 1j, 1 + 0.5j, math.inf]
    assert_like_cpython(lambda a, b: a**b, list(itertools.product(numbers, exponents)), 4000)
    check(lambda a, b: (a * b, b * a, a / b), (1j, np.float64(2)), (1j, np.float64(0)))
    check(lambda a, b: cmath.log(a, b), (2j, 3), (2j, 1), (2j, 0), rtol=1e-15)


@pytest.mark.parametrize("operator", "+-*/")
def test_pythons_operators_with_a_real_operand(operator):
    """Python 3.14 changed them, which shows in infinities and in the signs of zeros."""
    numbers = grid(complex, [2, 1e200]).tolist()
    reals = [0.0, -0.0, -3.0, 1e200, math.inf, math.nan, 0, -1]
    function = define(f"def kernel(a, b): return a {operator} b")
    assert_like_cpython(function, list(itertools.product(numbers, reals)))
    assert_like_cpython(function, list(itertools.product(reals, numbers)))


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_complex_number_from_two():
    numbers = [*grid(complex, [2]).tolist()[::2], -0.0, math.inf]
    assert_like_cpython(lambda a, b: complex(a, b), list(itertools.product(numbers, repeat=2)))


def test_an_error_names_its_line_and_fast_math_raises_none():
    def kernel(z):
        return 1 / z, z**-2, cmath.log(z), cmath.exp(z + 1000)

    with pytest.raises(ZeroDivisionError, match=r"complex division by zero .*line \d+"):
        lf.kernel(kernel)(0j)
    assert not any(map(cmath.isfinite, lf.kernel(kernel, math="fast")(0j)))
