"""Operators, conversions and functions of scalars, over every pair of types, against CPython."""

import itertools
import math

import lanefold as lf
import numpy as np
import pytest
from oracle import DTYPES, assert_same, check, define, outcome

TYPES = (bool, int, float, *DTYPES)


def samples(kind):
    if kind in (bool, np.bool):
        return [kind(False), kind(True)]
    if kind is int:
        return [0, 1, -1, 3, -7, 200, 300, 2**31, 2**53 + 1, -(2**63)]
    if np.issubdtype(kind, np.integer):
        info = np.iinfo(kind)
        return [kind(v) for v in (0, 1, 3, 100, info.max, info.min, -1 if info.min else 9)]
    return [kind(v) for v in (0.0, -0.0, 1.0, -1.5, 0.1, 300.5, 2.0**53, math.inf, math.nan)]


def differs_by_design(expression, arguments, want):
    """The differences that docs/numerics.md lists."""
    has_float = any(type(x) is float for x in arguments)
    if expression == "+a" and type(want) is np.bool:  # refused, as by NumPy before 2.6
        return True
    if type(want) is int and not -(2**63) <= want < 2**63:
        return True
    if isinstance(want, complex) or (isinstance(want, ZeroDivisionError) and has_float):
        return True
    if "math" in expression and any(word in str(want) for word in ("domain", "range error")):
        return True
    overflows = isinstance(want, OverflowError) and has_float
    if expression == "a ** b":
        return overflows or np.signbit(arguments[1]) or arguments[1] > 2**24
    return overflows and expression == "a ** 2"


def compare(expression, *kinds, rtol=0.0, values=samples, target="interpreter"):
    function = define(f"def kernel({', '.join('ab'[: len(kinds)])}): return {expression}")
    kernel = lf.kernel(function, target=target)
    for types in itertools.product(*kinds):
        for arguments in itertools.product(*map(values, types)):
            want = outcome(function, arguments)
            if differs_by_design(expression, arguments, want):
                continue
            got = outcome(kernel, arguments)
            try:
                assert_same(got, want, rtol)
            except Exception as error:
                error.add_note(f"{expression} of {arguments!r}")
                raise
            if isinstance(got, lf.CompileError):
                break


def small_samples(kind):
    return [v for v in samples(kind) if not isinstance(v, int) or abs(v) <= 300]


@pytest.mark.parametrize("symbol", ["+", "-", "*", "//", "%", "&", "|", "^", "<", "==", ">="])
def test_operators(symbol):
    compare(f"a {symbol} b", TYPES, TYPES)


@pytest.mark.parametrize("symbol", ["/", "<<", ">>"])
def test_division_and_shifts(symbol):
    compare(f"a {symbol} b", TYPES, TYPES, values=small_samples)


def test_powers():
    kinds = (bool, int, float, np.bool, np.int8, np.uint64, np.float32)
    compare("a ** b", kinds, kinds, rtol=1e-15, values=small_samples)


@pytest.mark.parametrize("expression", ["min(a, b)", "max(a, b)", "a or b", "a and b"])
def test_choices_keep_the_type_of_the_chosen(expression):
    kinds = (bool, int, float, np.bool, np.uint8, np.int64, np.float32)
    compare(expression, kinds, kinds)


@pytest.mark.parametrize(
    "expression",
    ["-a", "+a", "~a", "abs(a)", "not a", "int(a)", "float(a)", "bool(a)", "a ** 2", "a + 300"]
    + ["a < -1", "a <= 2**63", "a == 2**64 - 1", "max(a, 0)", "min(max(a, 0), 255) + 1"]
    + ["np.floor(a)", "np.rint(a)", "np.sqrt(a)", "np.sign(a)", "np.square(a)", "np.signbit(a)"]
    + ["np.isnan(a)", "np.isfinite(a)", "math.floor(a)", "math.ceil(a)", "math.modf(a)"]
    + ["math.frexp(a)", "math.isinf(a)", "np.logical_not(a)", "np.float32(a)", "np.bool_(a)"],
)
def test_functions_of_one(expression):
    def in_int64(kind):
        return [v for v in samples(kind) if "math" not in expression or not 2**62 < v < math.inf]

    kinds = [kind for kind in TYPES if kind is not np.bool or "2**6" not in expression]
    compare(expression, kinds, values=in_int64)


@pytest.mark.parametrize("name", ["add", "minimum", "maximum", "fmod", "copysign", "heaviside"])
def test_ufuncs_of_two(name):
    kinds = (int, float, np.int16, np.uint32, np.float32)
    compare(f"np.{name}(a, b)", kinds, kinds)


def in_defined_range(kind):
    """C leaves undefined what a float beyond an integer type becomes."""
    is_sized_float = kind in (np.float32, np.float64)
    return [v for v in samples(kind) if not is_sized_float or abs(v) < 2**31]


@pytest.mark.parametrize("dtype", [dtype.__name__ for dtype in DTYPES])
def test_casts_and_stores(dtype):
    compare(f"np.{dtype}(a)", TYPES, values=in_defined_range)
    function = define(f"def kernel(a):\n out = np.zeros(1, np.{dtype})\n out[0] = a\n return out")
    values = in_defined_range if dtype.startswith("u") else samples
    check(function, *((v,) for kind in TYPES for v in values(kind)), targets=["interpreter"])


@pytest.mark.parametrize(
    "expression", ["a // b", "a % b", "a << b", "a < b", "max(a, b)", "int(a)"]
)
def test_on_the_cpu(expression):
    for kind in (int, np.int8, np.uint64, np.float32):
        compare(expression, [kind], [kind], values=small_samples, target="cpu")


def test_rounding():
    values = [0.5, 1.5, 2.5, -0.5, 2.675, 0.285, 1e15 + 0.5, 1234.5678, -0.001, math.inf, math.nan]
    check(
        lambda x: round(x),
        *(
            (kind(v),)
            for v in values
            for kind in (float, np.float32, int)
            if kind is not int or math.isfinite(v)
        ),
    )
    numbers = [*values, *map(np.float64, values), 15, 25, -25, 1249, np.int16(25)]
    check(lambda x, n: round(x, n), *itertools.product(numbers, range(-2, 4)))


def test_python_constants_beyond_64_bits():
    def fnv(data):
        digest = np.uint64(0xCBF29CE484222325)
        for byte in data:
            digest = ((digest ^ byte) * 0x100000001B3) & (2**64 - 1)
        return digest, digest / (1 << 64), 10**20 * 1.5, -(2**63), (1 << 70) >> 68

    check(fnv, (np.arange(40, dtype=np.uint8),))


def test_integer_functions():
    numbers = [0, 1, -4, 12, 35, 2**40 + 3, 2**63 - 1]
    check(lambda a, b: (math.gcd(a, b), divmod(a, b)), *itertools.product(numbers, numbers))
    check(lambda a, b, m: pow(a, b, m), *itertools.product(numbers, [-3, -1, 0, 5, 2**40], numbers))
    check(lambda a: math.isqrt(a), *((n,) for n in [*numbers, (2**31 + 5) ** 2 - 1]))
    check(lambda a: math.factorial(a), (0,), (20,), (-1,))


def test_a_float_beyond_64_bits_is_no_int():
    with pytest.raises(OverflowError):
        lf.kernel(lambda a: int(a))(1e30)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_two_clamps_at_one_limit_both_count(dtype):
    orders = ["{}, limit", "limit, {}"]
    clamps = [f"{name}({order})" for name in ("min", "max") for order in orders]
    clamps += ["(x if (x := {}) > limit else limit)", "(limit if (x := {}) < limit else x)"]
    nests = [outer.format(inner.format("a[i]")) for outer in clamps for inner in clamps]
    stores = "".join(f"        out[{k}, i] = {nest}\n" for k, nest in enumerate(nests))
    a = np.resize(np.array([np.nan, -0.0, 0.0, 1.0, -1.0, 2.0], dtype), 19)
    for limit in ("0.0", "1.0", "float(len(a) - 19)"):
        head = f"def kernel(a, out):\n    limit = {limit}\n    for i in range(len(a)):\n"
        check(define(head + stores), (a, np.zeros((len(nests), len(a)), dtype)), targets=["cpu"])


@pytest.mark.parametrize("dtype", [np.int64, np.uint64])
def test_lanes_divide_on_both_sides_of_what_a_float_holds(dtype):
    edges = [0, 1, 2, 3, 7, 2**26 + 1, 2**52 - 2, 2**52 - 1, 2**52, 2**53 + 1, 2**63 - 1, -1, -7]
    # Each pair fills whole vectors, so that its neighbours do not choose its path.
    x, y = (np.repeat(side.ravel(), 16).astype(dtype) for side in np.meshgrid(edges, edges))
    function = define(
        "def kernel(x, y):\n    return x // y + np.sin(x * 0.0) * 0, x % y + (np.cos(y * 0.0) > 2)"
    )
    assert "x i64> " in lf.kernel(function).source("llvm", x, y)
    check(function, (x, y), targets=["cpu"])
