"""Python's floats and `math` raise where CPython's do, and loops that test for it stay fast."""

import itertools
import math

import lanefold as lf
import numpy as np
import pytest
from oracle import TARGETS, check, define

VALUES = [
    0.0,
    -0.0,
    0.5,
    1.0,
    -1.0,
    -2.5,
    3.0,
    1e-320,
    1e200,
    -1e200,
    math.inf,
    -math.inf,
    math.nan,
]
LIMITS = [709.782712893384, 1023.9999999999999, 710.4758600739439, 171.6243769563027]
LIMITS += [2.5599833278516383e305, 2.0**-1024]
UNARY = "sqrt log log2 log10 log1p exp exp2 expm1 sin cos tan asin acos sinh cosh acosh atanh"


@pytest.mark.parametrize("name", [*UNARY.split(), "gamma", "lgamma", "floor"])
def test_functions_of_one_float(name):
    near = [math.nextafter(x, way) for x in LIMITS for way in (0, x, math.inf)]
    if name == "floor":
        near = []
    calls = [(x,) for x in VALUES + near + [-x for x in near] if name != "floor" or abs(x) != 1e200]
    check(define(f"def kernel(x): return math.{name}(x)"), *calls, rtol=1e-12)


@pytest.mark.parametrize(
    "expression",
    [
        *("x / y", "x // y", "x % y", "divmod(x, y)", "abs(x) ** y", "x ** 2", "x ** -3"),
        *("math.pow(x, y)", "math.fmod(x, y)", "math.remainder(x, y)", "math.log(x, y)"),
        *("math.ldexp(x, 1000)", "x / (y > 0)", "1 / x", "x / np.float64(y)"),
    ],
)
def test_functions_of_two(expression):
    kernel = define(f"def kernel(x, y): return {expression}")
    check(kernel, *itertools.product(VALUES, VALUES), rtol=1e-12)


def test_a_power_that_would_be_complex_raises():
    with pytest.raises(ValueError, match="complex"):
        lf.kernel(lambda x: x**0.5)(-1.0)


@pytest.mark.parametrize(
    "expression",
    "round(x); round(x, 1); math.floor(x); math.ceil(x); math.trunc(x); math.isclose(1, x); "
    "math.frexp(x); math.modf(x); math.ldexp(x, 1); math.dist((x,), (1,)); math.sqrt(x)".split(
        "; "
    ),
)
def test_a_string_is_no_number(expression):
    check(define(f"def kernel(x): return {expression}"), ("12",), targets=["cpu"])


def test_numbers_and_tuples_are_not_taken_for_arrays():
    check(lambda x: x.conjugate(), (True,), (np.True_,), (2.5,))
    check(lambda x: x @ x, ((1, 2),))


def test_nothing_raises_in_fast_mode():
    kernel = lf.kernel(lambda x: (1 / x, math.log(x), math.sqrt(x - 1)), math="fast")
    np.testing.assert_equal(kernel(0.0), (math.inf, -math.inf, math.nan))


def in_place(x, y):
    for i in range(len(x)):
        x[i] = math.sqrt(x[i])
        y[i] = 1.0 / float(y[i])


def roots_of_products(a, b, out):
    for i in range(a.shape[0]):
        for j in range(b.shape[1]):
            total = 0.0
            for k in range(a.shape[1]):
                total += math.sqrt(a[i, k] * b[k, j])
            out[i, j] = 1 / total


def by_columns(a, out):
    for j in range(a.shape[1]):
        for i in range(a.shape[0]):
            out[i, j] = math.log(a[i, j]) + math.exp(a[i, j])


def first_above(x, limit):
    for i in range(len(x)):
        if math.sqrt(x[i]) > limit:
            return i
    return -1


def spoiled(shape, *faults):
    a = np.ones(shape)
    for place, value in faults:
        a[place] = value
    return a


def first_errors():
    """Calls in which two kinds of error race, each way round."""
    for early, late in [(3, 4), (4, 3), (17, 90), (90, 17), (5, 5)]:
        yield in_place, (spoiled(99, (early, -1)), spoiled(99, (late, 0)))
        a = spoiled((99, 9), ((early, 8), -1), (late, 0))
        yield roots_of_products, (a, np.ones((9, 40)), np.zeros((99, 40)))
        a = spoiled((99, 99), ((98 - early, early), -1), ((98 - late, late), 1e3))
        yield by_columns, (a, np.zeros((99, 99)))
        yield first_above, (spoiled(99, (early, -1), (late, 9)), 2)
    yield roots_of_products, (np.ones((99, 9)), np.ones((9, 40)), np.zeros((99, 40)))


@pytest.mark.parametrize("function", [in_place, roots_of_products, by_columns, first_above])
def test_the_first_error_wins(function, monkeypatch):
    calls = [call for owner, call in first_errors() if owner is function]
    check(function, *calls, targets=(*TARGETS, "vulkan"))
    monkeypatch.setenv("LANEFOLD_EAGER_SCHEDULE", "1")
    check(function, *calls, targets=("cpu", "vulkan"))


def test_checks_leave_a_loop_its_plan():
    x, a = np.ones(9), np.ones((9, 9))
    for function, arguments, target, wanted in [
        (in_place, (x, x), "cpu", "vectorized"),
        (first_above, (x, 2), "cpu", "vectorized"),
        (by_columns, (a, a), "cpu", "moved inside"),
        (roots_of_products, (a, a, a), "cpu", "threaded"),
        (roots_of_products, (a, a, a), "vulkan", "in tiles"),
        (roots_of_products, (a, a, a), "vulkan", "a team of threads"),
    ]:
        report = lf.kernel(function, target=target, threads=2).explain(*arguments)
        assert wanted in report.replace(f"not {wanted}", ""), report


def test_products_keep_their_order():
    def kernel(a):
        product = 1.0
        for x in a:
            product *= x
        return product

    check(kernel, (np.tile([1e200, 1e-200], 5000),), (np.r_[0.0, np.full(5000, 10.0)],))


@pytest.mark.parametrize("term", ["s + a * b - b * a", "s + a * b + -a * b", "s + (a * b - b * a)"])
def test_products_that_cancel_are_not_fused(term):
    kernel = define(
        f"def kernel(x, y):\n s = 0.0\n for a, b in zip(x, y):\n  s = {term}\n return s"
    )
    check(kernel, (np.full(99, 0.1), np.full(99, 0.3)))
