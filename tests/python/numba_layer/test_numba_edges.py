"""Corners of Numba's API that packages use. `./dev numba` runs these on the real Numba too."""

import cmath
import enum
import importlib
import pickle
import random

import numpy as np
import pytest
from either_numba import assert_is, numba, only_lanefold
from oracle import define

njit, types, typed = numba.njit, numba.types, numba.typed
TABLE = np.arange(6).reshape(2, 3)


def inner(name):
    return importlib.import_module(f"{numba.__name__}.{name}")


def test_the_class_of_an_array_is_ignored():
    class Doubling(np.ndarray):
        def __getitem__(self, key):
            return 2 * super().__getitem__(key)

    second = njit(lambda pair: pair[0][1] + pair[1])
    for _ in range(2):
        assert second((np.arange(3).view(Doubling), 10)) == second((np.arange(3), 10)) == 11


def test_a_type_as_an_argument():
    @njit
    def listed(kind):
        items = typed.List.empty_list(kind)
        items.append((1, 2))
        return items[0]

    assert_is(listed(types.Tuple((types.float64, types.int32))), (1.0, 2))


def test_objmode_gives_complex_arrays():
    @njit
    def spectrum(x):
        with numba.objmode(z="complex128[:, ::1]"):
            z = np.fft.rfft(x)
        return z, z.view(np.float64)

    assert_is(spectrum(TABLE), (np.fft.rfft(TABLE), np.fft.rfft(TABLE).view(np.float64)))


def test_generators_in_a_typed_list():
    def sources():
        return np.random.default_rng(1).spawn(2)

    draw = njit(lambda source: source.integers(0, 100))
    draws = njit(lambda held: [draw(held[k % 2]) for k in range(4)])
    expected = sources()
    assert draws(typed.List(sources())) == [expected[k % 2].integers(0, 100) for k in range(4)]


def test_a_typed_set():
    @njit
    def grow(seen):
        own = typed.Set.empty(types.int64)
        for item in seen:
            own.add(item + 1)
        seen.discard(1)
        return own, 5 in seen

    seen = typed.Set()
    seen.add(1)
    seen.add(5)
    own, has_five = grow(seen)
    assert (sorted(own), has_five, list(seen)) == ([2, 6], True, [5])
    assert njit(lambda a, b: (a == b, a == a.copy()))(own, seen) == (False, True)


@only_lanefold
def test_a_typed_set_pickles():
    seen = typed.Set.empty(types.uint8)
    seen.add(3)
    assert pickle.loads(pickle.dumps(seen)) == seen == {3}


def test_compiled_code_calls_the_methods_of_a_ufunc():
    add = numba.vectorize(["i8(i8, i8)"], identity=0)(lambda a, b: a + b)

    @njit
    def methods(a):
        counts = np.zeros(3, np.int64)
        add.at(counts, np.array([0, 2, 0]), 5)
        folds = add.reduce(a), add.reduce(a, axis=1, initial=1), add.reduce(a[0])
        return counts, folds, add.reduceat(a[1], np.array([0, 2]))

    folds = np.array([3, 5, 7]), np.array([4, 13]), 3
    assert_is(methods(TABLE), (np.array([10, 0, 5]), folds, np.array([7, 5])))


def test_helpers_of_inner_modules():
    with_item = inner("cpython.unsafe.tuple").tuple_setitem
    as_tuple = inner("np.unsafe.ndarray").to_fixed_tuple
    bits, cross2d = inner("cpython.unsafe.numbers"), inner("np.extensions").cross2d
    leading, trailing = bits.leading_zeros, bits.trailing_zeros

    @njit
    def uses(a, n):
        zeros = leading(np.int32(n)), trailing(8 * n), trailing(np.uint8(n - 1))
        return with_item(as_tuple(a[1], 3), n, 9), zeros, cross2d(a[:, :2], a[:, 1:])

    assert_is(uses(TABLE, 1), ((3, 9, 5), (31, 3, 8), np.array([-1, -1])))


def test_inner_modules_can_be_imported():
    class Cache(inner("core.caching").IndexDataCacheFile):
        pass

    assert issubclass(inner("core.errors").UnsupportedParforsError, numba.NumbaError)
    assert not isinstance(types.int64, (types.Bytes, types.misc.NoneType))
    assert inner("np.ufunc.parallel").get_num_threads() == numba.get_num_threads()


def test_a_dispatcher_shows_its_code():
    scale = njit(lambda a: a * 3.0)
    scale(TABLE)
    assert "fmul" in scale.inspect_llvm(scale.signatures[0])
    assert list(scale.inspect_asm()) == scale.signatures


def test_a_nan_is_never_found():
    assert njit(lambda x: (x in [x], x in (x, 1.0)))(np.nan) == (False, False)


def test_a_seed_gives_numbas_numbers():
    @njit
    def draws():
        np.random.seed(3)
        random.seed(3)
        reals = np.random.vonmises(1.0, 2.0), np.random.noncentral_chisquare(3.0, 2.0)
        return (
            reals[0],
            reals[1],
            np.random.hypergeometric(20, 30, 15),
            random.triangular(0.0, 3.0, 1.0),
        )

    assert draws() == pytest.approx(
        (0.21863453223019547, 2.722452510875484, 4, 1.3582897379401724), rel=1e-9
    )


def test_a_large_helper_in_many_places_compiles():
    steps = "    z = np.cosh(z / 4) / (z + 3)\n" * 12
    large = njit(define(f"def kernel(z):\n{steps}    return z"))
    caller = define(
        "def kernel(z):\n" + "    z = large(z) + 1\n" * 40 + "    return z", large=large
    )
    assert njit(caller)(0.5j) == pytest.approx(caller(0.5j))


def test_an_inlined_function_has_no_signature_or_options_of_its_own():
    @njit("i4(i8, i8)", locals={"quotient": types.int8}, inline="always")
    def ratio(a, b):
        quotient = a // b
        return quotient

    assert ratio(2**32 + 300, 1) == 44
    assert_is(njit(lambda a: (ratio(a, 1), ratio(a, 0.5)))(2**32), (2**32, 2.0**33))
    assert njit(lambda a: ratio(a, a - 1), error_model="numpy")(1.0) == np.inf


def test_python_cannot_pass_a_negative_int_as_an_unsigned_one():
    second = njit("u1(i8, u1)")(lambda a, b: b)
    assert second(-1, 300) == njit(lambda b: second(0, b))(-212) == 44
    for call in (lambda: second(0, -1), lambda: second(0, b=np.int8(-1))):
        with pytest.raises(OverflowError):
            call()


def test_polyutils():
    tools = np.polynomial.polyutils
    trimmed, series = njit(lambda c: tools.trimseq(c)), njit(lambda *c: tools.as_series(*c))
    assert_is(trimmed(np.array([0, 2, 0, 0])), np.array([0, 2]))
    assert trimmed([0, 0]) == [0]
    for given in (TABLE[::-1, ::-1], (TABLE[0, ::-1], 1j), [1, 0]):
        for trim in (True, False):
            assert_is(tuple(series(given, trim)), tuple(tools.as_series(given, trim)))
    with pytest.raises(ValueError, match="empty"):
        series((np.ones(0),), True)


@only_lanefold
def test_explain_shows_the_users_function():
    @njit("f8(f8[:], u4)")
    def total(x, n):
        return x[:n].sum()

    for report in (total.explain(np.ones(3), 2), njit(total.py_func).explain(np.ones(3), 2)):
        assert report.startswith("total(")
        assert "x[:n].sum()" in report
        assert "kwargs" not in report


def test_members_of_enums():
    side, level = enum.Enum("Side", "left right"), enum.IntEnum("Level", "low high")
    chosen = njit(lambda n, given: ((side.left if n else side.right) is side.left, given.value))
    assert [chosen(n, level.high) for n in (0, 1)] == [(False, 2), (True, 2)]


def test_cmath_never_raises():
    assert njit(lambda z: (cmath.log(z), cmath.exp(z + 1000).real))(0j) == (-np.inf, np.inf)


def test_nan_to_num_in_place():
    x = np.array([np.nan, 2.0])
    njit(lambda x: np.nan_to_num(x, False, 1.0))(x)
    assert list(x) == [1, 2]


def test_a_literal_by_keyword():
    assert njit(lambda a, n: a + numba.literally(n))(n=2, a=1) == 3


def test_arguments_that_numbas_numpy_takes():
    @njit
    def uses(x, ranks, z, out):
        np.dot(z, z, out)
        np.lib.stride_tricks.sliding_window_view(x, 2)[1, 1] = 9
        return np.partition(x, ranks)[3], np.cov(x, x, ddof=2.0)[0, 1]

    out = np.empty((1, 1), complex)
    largest, spread = uses(np.array([3.0, 1, 0, 3]), [0, 3], np.array([[2j]]), out)
    assert (largest, spread, out[0, 0]) == (9, 18, -4)


def test_a_gufunc_updates_operands_that_numpy_casts():
    @numba.guvectorize(["void(f8[:], f8[:])"], "(n)->(n)", writable_args=("x",))
    def mark(x, out):
        out[0], x[1] = x[0], 5

    x, out = np.ones((2, 3), np.float32), np.full((2, 3), 7, np.float32)
    mark(x, out)
    assert (x.tolist(), out.tolist()) == ([[1, 5, 1]] * 2, [[1, 7, 7]] * 2)


def test_a_gufunc_in_place_reads_the_old_values():
    @numba.guvectorize(["void(i8[:], i8[:])"], "(n)->(n)")
    def flip(x, out):
        for k in range(len(x)):
            out[k] = x[-1 - k]

    x = np.arange(4)
    assert flip(x, x).tolist() == [3, 2, 1, 0]


def test_the_later_of_two_dates():
    early, late = np.array(["2020", "2021"], "M8[D]")
    assert njit(lambda a, b: max(a, b))(early, late) == late


def test_the_type_of_a_number_casts():
    assert njit(lambda a, x: (type(a[0])(x), type(x)(1)))(np.ones(1, np.int8), 2.5) == (2, 1.0)


def test_compiled_code_widens_a_number_for_a_gufunc():
    @numba.guvectorize(["void(i8[:], i8, i8[:])"], "(n),()->(n)")
    def shift(x, by, out):
        out[:] = x + by

    out = np.empty_like(TABLE)
    njit(lambda x, out: shift(x, np.int8(2), out))(TABLE, out)
    assert_is(out, TABLE + 2)


@njit
def add_at(a, b, start):
    a[..., start:] += b
    return a


def test_an_empty_array_is_updated_by_any_other():
    assert_is(add_at(np.zeros((2, 3)), TABLE, 3), np.zeros((2, 3)))
    assert_is(add_at(np.zeros((2, 3)), TABLE, 0), TABLE / 1)


@only_lanefold
def test_other_updates_need_shapes_that_broadcast():
    for a in (np.zeros((2, 2)), np.zeros((2, 4))):
        with pytest.raises(ValueError, match="broadcast"):
            add_at(a, TABLE, 0)
