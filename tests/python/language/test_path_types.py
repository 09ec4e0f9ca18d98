"""A loop's variable and a list's item have the value of the path that ran."""

import lanefold as lf
import numpy as np
import pytest
from oracle import check, define

ARRAYS = [
    np.array([3, 200, 7]).astype(dtype) for dtype in (np.uint8, np.int32, np.float32, np.int64)
]


@pytest.mark.parametrize("start", ["10", "100_000", "0.1", "n", "True", "1_700_000_001.0"])
@pytest.mark.parametrize(
    "step",
    ["v = x", "v = max(v, x)", "v = x if x > 500 else v + 1", "v = v * 2 + x", "v = min(x, v)"],
)
def test_a_variable_keeps_its_type_until_it_is_assigned(start, step):
    kernel = define(
        f"""
        def kernel(a, n):
            v, out = {start}, np.zeros(len(a) + 1)
            for i, x in enumerate(a):
                out[i] = v - 20
                {step}
            out[-1] = v * v
            return out
        """
    )
    check(kernel, *((a[:count], 70_000) for a in ARRAYS[:3] for count in (0, 3)))


def test_an_int_stays_exact_until_it_meets_a_float():
    def kernel(n, flags):
        for flag in flags:
            n = n * 0.5 if flag else n + 1
        return n

    check(kernel, (2**60, np.zeros(3, bool)), (2**60, np.array([False, True])))


def test_only_a_python_zero_raises():
    def kernel(a):
        total = 0.0
        for x in a:
            total += x
        return 1 / total

    check(kernel, (np.zeros(0),), (np.zeros(2),), (np.ones(2, np.float32),))


@pytest.mark.parametrize("a", ARRAYS)
@pytest.mark.parametrize(
    "step", ["total += x", "if x > 5: total += x", "total = max(total, x)", "total = total + x * 2"]
)
def test_a_reduction_from_a_python_scalar_is_vectorized(a, step):
    for end in ("total", "total * total"):
        kernel = define(f"def kernel(a):\n total = 0\n for x in a:\n  {step}\n return {end}")
        check(kernel, (np.tile(a, 30),))
        assert "not vectorized" not in lf.kernel(kernel).explain(a)


def test_a_constant_that_its_loop_would_round_is_returned_as_it_is():
    def kernel(a):
        best = 0.1
        for x in a:
            best = max(best, x)
        return best

    check(kernel, (np.zeros(2, np.float32),), (np.ones(2, np.float32),))


@pytest.mark.parametrize("a", ARRAYS)
@pytest.mark.parametrize(
    "result",
    ["out", "np.array(out)", "sorted(out)", "sum(out)", "out[::-1] + out", "np.array(out[:1])"],
)
def test_items_keep_their_types(a, result):
    kernel = define(
        f"""
        def kernel(a, n):
            out = [0] * len(a)
            out[0] = a[0]
            for k in range(n):
                out[1] += 1
                if k % 100 == 99:
                    out.append(0.5 if k < 1200 else a[1])
            return {result}
        """
    )
    check(kernel, (a, 5), (a, 1500))


def test_tuples_in_a_list_keep_their_types():
    def kernel(a):
        pairs = [(0, True)]
        for x in a:
            pairs.append((x, 2))
        return pairs, pairs[0][0] - 1

    check(kernel, *((a,) for a in ARRAYS))


@pytest.mark.parametrize("start", ["-1e30", "f", "255", "0"])
@pytest.mark.parametrize("step", ["v = max(v, x)", "v = min(v, x)", "v = x if x > v else v"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_an_extreme_that_may_keep_its_first_type_runs_in_vectors(start, step, dtype):
    function = define(
        f"""
        def kernel(a, f):
            v = {start}
            for row in a:
                for x in row:
                    {step}
            return v, v / 3
        """
    )
    a = np.arange(1, 121, dtype=dtype).reshape(2, 60)
    assert "vectorized: " in lf.kernel(function).explain(a, 0.1).replace("not vectorized", "")
    for values in (a, -a, a * np.nan):
        for f in (0.1, 1e9):
            got, want = lf.kernel(function)(values, f), function(values, f)
            assert list(map(float, got)) == list(map(float, want))


@pytest.mark.parametrize(
    "use",
    ["z + 0.1", "-z", "z * z", "z == 1.1", "1 / z", "np.full(2, z)", "z * np.ones(2, np.float32)"]
    + ["float(abs(z + 0.1))", "isinstance(z, np.generic)", "np.conj(z)"],
)
def test_a_complex_sum_has_the_type_of_its_terms(use):
    kernel = define(
        f"""
        def kernel(a):
            z = 0j
            for x in a:
                z += x
            return {use}
        """
    )
    check(
        kernel, *((np.array([1.1], dtype),) for dtype in (np.float32, np.complex64, np.complex128))
    )


@pytest.mark.parametrize(
    "use",
    ["np.array((x, y))", "np.array([[x, 0], [y, x]])", "np.dot(a[:2], (x, y))", "np.max([x, y])"]
    + ["np.concatenate((a, [x]))", "x.item()", "np.zeros(2, y.dtype)", "a[:2] + (x, y)"]
    + ["np.array([2 ** len(a), 3 ** (len(a) - 3)])", "np.array([x, y, x, y] * 5)"],
)
def test_accumulators_go_to_numpy(use):
    kernel = define(
        f"""
        def kernel(a, n):
            x, y = 0, 0.1
            for v in a[:n]:
                x, y = x + v, max(y, v)
            return {use}
        """
    )
    calls = [(np.arange(size, dtype=np.float32), size) for size in (2, 4)]
    check(kernel, *calls, (np.arange(3, dtype=np.int32), 3))


@pytest.mark.parametrize("use", ["x.astype(np.float64)", "x.dtype.type(1)", "x.sum()", "x.item()"])
def test_a_python_scalar_lacks_numpys_methods(use):
    kernel = define(f"def kernel(a):\n    x = a[0] if len(a) else 2\n    return {use}")
    check(kernel, (np.ones(1),), (np.ones(0),))
