"""lf.vectorize and lf.guvectorize, beside NumPy's own ufuncs."""

import pickle

import dask.array
import lanefold as lf
import numpy as np
import pandas
import pytest
import xarray
from oracle import assert_same, check

A = np.arange(-6.0, 6).reshape(3, 4)


@lf.vectorize(identity=0)
def add(x, y):
    """Their sum."""
    return x + y


@lf.vectorize
def ramp(x):
    return x if x > 0 else 0


@lf.guvectorize("(n),(n)->()")
def dot(x, y):
    return (x * y).sum()


@lf.guvectorize(["void(i8[:], i8, i8[:], f8[:])"], "(n),()->(n),()")
def shifted(x, by, out, mean):
    out[:] = x + by
    mean[0] = x.mean()


@pytest.mark.parametrize(
    "use",
    [
        lambda f: (f(A, A[0]), f(A.T, 1), f(1, 2.5), f([1, 2], [[3], [4]]), f(A[:0], A[:0])),
        lambda f: (f(A.astype("f4"), 0.1), f(np.uint8([250]), 9), f(A, 1j), f(A, A, dtype="f4")),
        lambda f: f(A, 1, out=np.zeros((3, 4), "f4"), where=A > 0),
        lambda f: (f.reduce(A), f.reduce(A, None), f.reduce(A[:0]), f.reduce(A, 1, initial=5)),
        lambda f: (f.accumulate(A, 1), f.accumulate(np.arange(999)), f.outer(A[0], A[1])),
        lambda f: (f.reduceat(A[0], [0, 3]), f.at(b := np.zeros(3), [0, 0, 2], 1), b),
        lambda f: (
            f(b := np.arange(99.0), b[::-1], out=b),
            f(np.ma.array([1, 2], mask=[0, 1]), 1).tolist(),
        ),
        lambda f: f(dask.array.from_array(A, 2), 1).compute(scheduler="sync"),
    ],
)
def test_it_does_what_numpys_does(use):
    assert_same(use(add), use(np.add))


def test_it_is_a_ufunc():
    assert isinstance(add, np.ufunc)
    assert (add.__name__, add.nin, dot.signature) == ("add", 2, "(n),(n)->()")
    assert "Their sum." in add.__doc__
    assert_same(pickle.loads(pickle.dumps(add))(A, A), A + A)
    assert pickle.loads(pickle.dumps(np.add)) is np.add


def test_earlier_calls_do_not_change_a_dtype():
    plus, whole = lf.vectorize(lambda x, y: x + y), np.arange(3)
    plus(A, 1), plus(whole, whole, dtype=float)
    assert_same((plus.reduce(whole), plus(whole, whole)), (np.int64(3), whole * 2))
    assert lf.vectorize(lambda x, y: x / y).reduce(whole + 1) == 1 / 6


def test_the_types_of_all_paths_are_promoted():
    assert_same(ramp(A.astype("f4")), np.maximum(A.astype("f4"), 0))


def test_core_axes():
    assert_same(dot(A, A[0]), np.vecdot(A, A[0]))
    assert_same(dot(A, A, axis=0, keepdims=True), np.vecdot(A, A, axis=0, keepdims=True))
    whole = A.astype("i2")
    assert_same(shifted(whole, [1, 2, 3]), (whole + np.array([[1], [2], [3]]), whole.mean(1)))
    with pytest.raises(ValueError, match="core dimension"):
        dot(A, A.T)


def test_pandas_and_xarray_keep_their_labels():
    series = pandas.Series([1.0, -2.0], ["a", "b"])
    pandas.testing.assert_series_equal(add(series, series[::-1]), series * 2)
    pandas.testing.assert_frame_equal(ramp(pandas.DataFrame(A)), pandas.DataFrame(A).clip(0))
    field = xarray.DataArray(A, dims=("y", "x"))
    xarray.testing.assert_identical(add(field, field.T), field * 2)
    squares = xarray.apply_ufunc(dot, field, field, input_core_dims=[["y"], ["y"]])
    xarray.testing.assert_identical(squares, (field**2).sum("y"))


def test_errors():
    with pytest.raises(TypeError, match="cast safely"):
        shifted(A, 1)
    with pytest.raises(TypeError, match="only numbers"):
        add(np.array(["a"]), 1)
    with pytest.raises(IndexError):
        lf.guvectorize("(n)->()")(lambda x: x[4])(A)

    @lf.guvectorize("(n)->()")
    def mean(x, out):
        out[0] = x.mean()

    with pytest.raises(TypeError, match="declare it"):
        mean(np.arange(4))
    assert mean(np.arange(4), dtype=float) == 1.5


def test_a_kernel_inlines_one():
    def kernel(a, k):
        out = np.empty_like(a)
        add(a, a[0], out)
        return (
            ramp(a),
            ramp(a[0, 0]),
            add(a, 0.5) + out,
            dot(a, a[k]),
            shifted(a.astype(np.int32), k),
        )

    check(kernel, (A, 1), (A.astype("f4"), 2))


def test_its_loop_has_vectors_and_threads():
    loop = lf._native.definition_of(ramp).loop
    report = str(loop.explain(np.zeros(10**6), np.zeros(10**6)))
    assert "vectorized" in report
    assert "threaded" in report
