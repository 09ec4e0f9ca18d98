"""Arrays of strings, `nditer`, `as_strided` and `Polynomial`, against NumPy."""

import textwrap

import lanefold as lf
import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided
from oracle import assert_same, check, check_program, define, outcome

CUBE = np.arange(24.0).reshape(2, 3, 4)
WORDS = np.array(["ab", "", "çd", "ab"])


def kernel_of(body):
    source = f"def kernel(a):\n{textwrap.indent(body, '    ')}"
    return define(source, as_strided=as_strided, Polynomial=np.polynomial.Polynomial)


@pytest.mark.parametrize(
    "body",
    [
        "return [str(w) + '!' for w in a], a.shape, a == 'ab', a != a[::-1], 'çd' in a",
        "return a[1:], a[a != ''], a[np.array([2, 0])]",
        "b = a.copy(); b[0] = 'xyz'; b[2:] = a[:2]; a[1] = 'q'; return b, a",
        "return len(a[9])",
    ],
)
def test_arrays_of_strings(body):
    function = kernel_of(body)
    got, want = (outcome(f, (WORDS.copy(),)) for f in (lf.kernel(function), function))
    assert type(got) is IndexError if type(want) is IndexError else repr(got) == repr(want)


def test_a_list_of_arrays_of_strings():
    kernel = lf.kernel(lambda rows: [(len(row), row[-1]) for row in rows])
    assert kernel([WORDS, np.array(["longer"])]) == [(4, "ab"), (1, "longer")]


@pytest.mark.parametrize(
    "body",
    [
        "return [x.item() for x in np.nditer(a)], [float(x) for x in np.nditer(a, order='F')]",
        "return [(x + y).item() for x, y in np.nditer((a, a[0].copy()))]",
        "it = np.nditer(a, ['multi_index']); return [(it.multi_index, x.item()) for x in it]",
        "it, out = np.nditer(a, ['multi_index'], ['readwrite']), []\nwhile not it.finished:\n"
        "  out.append(it.multi_index)\n  it[0][...] = len(out)\n  it.iternext()\nreturn out",
    ],
)
def test_nditer_goes_in_the_order_of_memory(body):
    function = kernel_of(body)
    kernel = lf.kernel(function)
    for view in (lambda a: a, lambda a: a.transpose(2, 0, 1)[::-1, :, ::2]):
        ours, theirs = CUBE.copy(), CUBE.copy()
        assert_same((kernel(view(ours)), ours), (function(view(theirs)), theirs))


def test_as_strided_stays_within_its_array():
    windows = kernel_of("return as_strided(a, (len(a) - 2, 3), a.strides * 2).sum(1)")
    check(windows, (np.arange(9.0),), (np.arange(9.0)[::-2],))
    check(kernel_of("b = a + 1; as_strided(b, (3, 3), (8, 8))[1] += 1; return b"), (np.ones(5),))
    with pytest.raises(ValueError, match="cannot reach beyond"):
        lf.kernel(kernel_of("return as_strided(a, (len(a), 2), (8, 8))"))(np.ones(4))


def test_polynomials():
    body = """p = Polynomial(a, [0, 2]); q = (2 - p * p + p).deriv()
return q.coef, q.domain, q.window, q(a), p(0.5), p.degree(), p == q"""
    check_program(kernel_of(body), (np.array([1, 2, 0]),), rtol=1e-12, targets=("cpu",))
    p = np.polynomial.Polynomial([1.0, 3.0])
    assert lf.kernel(lambda p: p * p)(p) == p * p


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", "c8"])
def test_finfo(dtype):
    names = "precision resolution nmant machep negep nexp iexp minexp maxexp bits eps max"
    fields = ", ".join(f"info.{name}" for name in names.split())
    source = f"def kernel(a):\n    info = np.finfo(a.dtype)\n    return {fields}"
    check_program(define(source), (np.ones(1, dtype),))


def test_empty_strings_are_trimmed_as_zeros():
    check_program(define("def kernel(a): return np.trim_zeros(a[1:])"), (WORDS,))
