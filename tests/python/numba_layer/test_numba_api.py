"""Numba's decorators and containers. `./dev numba` runs these on the real Numba too."""

import ast
import ctypes
import heapq
import pickle

import numpy as np
import pytest
from either_numba import assert_is, numba, only_lanefold

njit, types, extending = numba.njit, numba.types, numba.extending
List, Dict = numba.typed.List, numba.typed.Dict
TABLE = np.arange(12.0).reshape(3, 4)


def test_types():
    assert numba.typeof(TABLE) is types.float64[:, ::1] is types.Array(types.float64, 2, "C")
    assert numba.typeof((1, 2)) == types.Tuple((types.int64, types.int64))
    assert numba.from_dtype(np.dtype("u2")).bitwidth == 16
    assert types.void(types.int32[:]).args == (types.Array(types.int32, 1, "A"),)
    assert_is(numba.float32(1), np.float32(1))


def test_a_dispatcher():
    @njit
    def power(x, n):
        """Doc."""
        return x * n

    assert (power(2, n=3), power(0.5, 2), power.__doc__, power.py_func(1, 2)) == (6, 1.0, "Doc.", 2)
    assert power.signatures == [(types.int64, types.int64), (types.float64, types.int64)]
    assert njit(lambda f, x: f(x, x))(power, 3) == 9
    assert extending.is_jitted(power)
    with pytest.raises(KeyError, match="Unrecognized options"):
        njit(speed=1)(power.py_func)(1, 1)


def test_pickles_keep_signatures_and_helpers():
    narrow = njit("u1(i8)")(lambda x: x)
    assert pickle.loads(pickle.dumps(njit(lambda x: narrow(x) + 1)))(300) == 45


def test_functions_from_text_and_trees():
    text, scope = "def made(x):\n    return x + STEP", {"STEP": 1}
    exec(text, scope)
    assert njit(scope["made"])(np.uint8(255)) == 256
    tree = ast.parse(text)
    tree.body[0].body[0].value.op = ast.Sub()
    exec(compile(tree, "<tree>", "exec"), scope)
    assert njit(scope["made"])(np.uint8(0)) == -1


def test_overloads():
    def size(x):
        raise NotImplementedError

    @extending.overload(size)
    def _(x):
        if isinstance(x, types.Array):
            return lambda x: x.size
        if isinstance(x, types.StringLiteral):
            length = len(x.literal_value)
            return lambda x: length

    @extending.overload_method(types.Array, "row_total")
    def _(a, k):
        return lambda a, k: a[k].sum()

    @extending.overload_attribute(types.Array, "corner")
    def _(a):
        return lambda a: a[-1, -1]

    assert njit(lambda a: (size(a), size("abc"), a.row_total(1), a.corner))(TABLE) == (
        12,
        3,
        22,
        11,
    )
    with pytest.raises(numba.TypingError, match="No implementation"):
        njit(lambda: size(1.5))()


def test_typed_containers_cast_and_are_changed():
    numbers = List.empty_list(types.int32)
    names = Dict.empty(types.unicode_type, types.float32)

    @njit
    def fill(numbers, names):
        for k in (7, 3, 5):
            numbers.append(k)
        numbers.extend(numbers)
        heapq.heapify(numbers)
        names["tenth"] = 0.1
        return np.asarray(numbers[:1]), names.get("other", -1)

    assert_is(fill(numbers, names), (np.array([3], np.int32), -1.0))
    assert_is((sorted(numbers), names["tenth"]), ([3, 3, 5, 5, 7, 7], float(np.float32(0.1))))
    with pytest.raises(numba.TypingError):
        numbers.append("text")


def test_typed_containers_that_compiled_code_makes():
    @njit
    def rows(words):
        made = List()
        for word in words:
            row = Dict()
            row[str(word)] = len(str(word))
            made.append(row)
        return made

    made = rows(np.array(["ab", "c"]))
    assert [dict(row) for row in made] == [{"ab": 2}, {"c": 1}]
    assert numba.typeof(made) == types.ListType(types.DictType(types.unicode_type, types.int64))
    assert njit(lambda made: made[1]["c"] + len(made))(made) == 3


@only_lanefold
def test_objects_cost_one_compilation():
    count = njit(lambda n: len(List.empty_list(types.int32)) + n)
    assert [count(n) for n in range(3)] == [0, 1, 2]
    assert count.kernel()._versions == 1


def test_jitclass():
    @numba.experimental.jitclass([("count", types.uint8), ("sums", types.float32[:])])
    class Tally:
        scale: float

        def __init__(self, scale):
            self.count, self.scale, self.sums = 255, scale, np.zeros(1, np.float32)

        def add(self, x):
            self.count += 1
            self.sums[0] += x * self.scale

        @property
        def mean(self):
            return self.sums[0] / self.count

    tally = Tally(2)
    tally.add(1)
    njit(lambda tally: tally.add(2))(tally)
    assert_is((tally.count, tally.scale, tally.mean), (1, 2.0, 6.0))
    assert njit(lambda: Tally(3))().scale == 3


def test_vectorize():
    ratio = numba.vectorize(["f4(f4, f4)", "f8(f8, f8)"])(lambda a, b: a / b)
    small = np.array([8, 2, 0], np.float32)
    assert ratio.types == ["ff->f", "dd->d"]
    assert_is(ratio(small, 2), small / 2)
    assert_is(ratio(np.arange(2)[:, None], np.ones(3)), np.arange(2)[:, None] / np.ones(3))
    assert_is(ratio.accumulate(small[:2]), np.array([8, 4], np.float32))
    assert_is(
        njit(lambda a: (ratio(a[:2], a[:2]), ratio(a[0], a[1])))(small), (small[:2] ** 0, 4.0)
    )
    out = np.zeros(3)
    assert ratio(small, 4, out=out) is out
    assert list(out) == [2, 0.5, 0]
    with pytest.raises(TypeError, match="not supported for the input types"):
        ratio(1j, 1)

    add = numba.vectorize(identity=0)(lambda a, b: a + b)
    assert_is(add(np.array([200], np.uint8), np.array([100], np.uint8)), np.array([300], np.uint64))
    assert_is(add(TABLE, TABLE), 2 * TABLE)
    assert_is(add.reduce(TABLE, axis=1), TABLE.sum(1))
    assert isinstance(add.ufunc, np.ufunc)
    assert_is(add.reduceat(TABLE[0], [0, 3]), np.add.reduceat(TABLE[0], [0, 3]))
    add.at(out, [0, 0], 1.0)
    assert list(out) == [4, 0.5, 0]


def test_guvectorize():
    @numba.guvectorize(["f8[:], f8, f8[:], f8[:]"], "(n),()->(n),()")
    def scale(row, factor, scaled, total):
        total[0] = row.sum()
        scaled[:] = row * factor

    assert_is(scale(TABLE, 2), (2 * TABLE, TABLE.sum(1)))
    factors = np.arange(4)
    assert_is(scale(TABLE, factors, axes=[0, (), 0, ()]), (TABLE * factors, TABLE.sum(0)))
    with pytest.raises(ValueError, match="mismatch in its core dimension"):
        scale(TABLE, 1, np.empty((3, 5)), np.empty(3))

    @numba.guvectorize("(n)->()")
    def last(row, out):
        out[0] = row[-1]

    out = np.empty(3, np.int16)
    last(TABLE, out)
    assert list(out) == [3, 7, 11]
    njit(lambda a, out: last(a, out))(TABLE + 1, out)
    assert list(out) == [4, 8, 12]
    assert isinstance(scale.ufunc, np.ufunc)

    points = np.array([(1, 2.0), (3, 4.0)], [("n", "i4"), ("x", "f8")])

    @numba.guvectorize([(numba.from_dtype(points.dtype)[:], types.float64[:])], "(n)->()")
    def corner(row, out):
        out[0] = row[0]["n"] + row[1]["x"]

    assert corner(points) == 5


def test_stencil():
    slope = numba.stencil(lambda a: a[0, 1] - a[-1, 0])
    want = np.pad(np.full((2, 3), 5.0), ((1, 0), (0, 1)))
    assert_is(slope(TABLE), want)
    assert_is(njit(lambda a: slope(a))(TABLE), want)

    @numba.stencil(neighborhood=((-1, 1),), cval=-1.0, standard_indexing=("weights",))
    def smooth(a, weights):
        return (a[-1:2] * weights).sum()

    assert_is(smooth(np.arange(4.0), np.ones(3)), np.array([-1.0, 3, 6, -1]))


def test_cfunc():
    carray = numba.carray

    @numba.cfunc("f8(CPointer(f8), i4)")
    def total(pointer, n):
        return carray(pointer, (n, 2))[:, 1].sum() + pointer[0]

    assert total.ctypes(TABLE.ctypes.data_as(ctypes.POINTER(ctypes.c_double)), 2) == 4
    assert ctypes.cast(total.ctypes, ctypes.c_void_p).value == total.address


def test_objmode():
    objmode = numba.objmode

    @njit
    def spectrum(a):
        scale = 2
        with objmode(real="float64[:]", digits="i8"):
            real = np.fft.fft(a).real * scale
            digits = len(repr([scale]))
            a[0] = 5
        return real, digits, a[0]

    assert_is(spectrum(np.ones(2)), (np.array([4.0, 0]), 3, 5.0))


def test_threads():
    most = numba.get_num_threads()
    numba.set_num_threads(1)
    try:
        assert njit(lambda: (numba.get_num_threads(), numba.get_thread_id()))() == (1, 0)
    finally:
        numba.set_num_threads(most)
    with pytest.raises(ValueError, match="between 1 and"):
        numba.set_num_threads(0)


@only_lanefold
def test_what_is_out_of_scope_says_so_only_when_it_is_called():
    @extending.intrinsic
    def popcount(context, x):
        raise AssertionError

    @numba.cuda.jit("void(f8[:])")
    def on_device(a):
        raise AssertionError

    assert not numba.cuda.is_available()
    with pytest.raises(
        numba.TypingError, match=r"popcount` in the package test_numba_api.*install"
    ):
        njit(lambda x: popcount(x))(1)
    with pytest.raises(numba.UnsupportedError, match=r"on_device.* needs cuda\.jit"):
        on_device[1, 1](TABLE)
    with pytest.raises(numba.TypingError, match="low-level part of Numba"):
        njit(lambda: numba.cuda.grid(1))()


def test_a_gufunc_may_have_no_outputs():
    @numba.guvectorize(["f8[:], i8[:], f8[:]"], "(n),(n),(z)")
    def add_by_label(values, labels, totals):
        for i in range(len(values)):
            totals[labels[i]] += values[i]

    for dtype in (np.int64, np.int32):
        totals = np.zeros((2, 2))
        add_by_label(np.arange(6.0).reshape(2, 3), np.array([1, 0, 1], dtype), totals)
        assert totals.tolist() == [[1, 2], [4, 8]]
