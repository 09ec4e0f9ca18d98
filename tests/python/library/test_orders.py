"""The order in memory of new arrays, and what hangs on it: views, products and overlap."""

import itertools
import subprocess
import sys
from pathlib import Path

import lanefold as lf
import numpy as np
import pytest
from layouts import assert_same_layout
from numpy.lib.stride_tricks import as_strided
from oracle import TARGETS, assert_same, check, define, outcome

CUBE = np.arange(1.0, 25).reshape(2, 3, 4)


def in_every_order(a):
    for axes in itertools.permutations(range(a.ndim)):
        yield a.transpose(axes).copy().transpose(np.argsort(axes))


def with_any_strides(a):
    yield from in_every_order(a)
    yield np.asfortranarray(np.repeat(a, 2, 0))[::-2]
    yield np.broadcast_to(a[:1], a.shape)
    yield np.broadcast_to(np.asfortranarray(a)[:, :1], a.shape)
    yield as_strided(a, a.shape, (a.itemsize,) * a.ndim, writeable=False)


def check_layouts(body, calls, targets=("interpreter",)):
    """The arguments are not copied, which would make them dense."""
    function = define(f"def kernel(a, b=None, k=0):\n    {body}")
    for target in targets:
        kernel = lf.kernel(function, target=target)
        for call in calls:
            got, want = outcome(kernel, call), function(*call)
            try:
                assert_same(got, want, 1e-12)
                assert_same_layout(got, want)
            except AssertionError as error:
                error.add_note(str([(x.shape, x.strides) if np.ndim(x) else x for x in call]))
                raise


@pytest.mark.parametrize(
    "results",
    [
        "-a, np.copy(a), a.copy(), a.astype('f4'), np.zeros_like(a), np.full_like(a, 2, order='A')",
        "a.sum(1), a.max(0, keepdims=True), a.argmin(2), a.cumsum(1), a.var(0), np.sort(a, 1)",
        "np.roll(a, 1, 2), np.pad(a, 1), np.stack((a, a), 1), np.delete(a, 1, 1), np.tile(a, 1)",
        "a[[1, 0]], a[:, [0, 2]], a[..., [3, 1]], np.take(a, [0, 2], 1), a @ a[0].T, np.nonzero(a)",
        "a.ravel('K'), a.flatten('A'), a.reshape((6, 4), order='F'), np.asarray(a, order='F')",
        "np.ones_like(a, shape=(3, 2, 2)), np.zeros_like(a, order='A', shape=(2, 5))",
        "np.round(a, 1), np.round(a), np.einsum('ijk,ijk->ki', a, a), np.array([a, a]), a.imag",
    ],
)
def test_of_one_operand(results):
    check_layouts(f"return {results}", [(a,) for a in with_any_strides(CUBE)])


def test_of_complex_arrays():
    body = """return (
        a * a, np.exp(a), a**k, a + a.real, np.conj(a), np.copy(a), np.zeros_like(a), abs(a),
        a.astype(np.complex64), a.sum(1), a.prod(0), np.pad(a, 1), np.delete(a, 0, 1), a.ravel('K'),
        np.concatenate((a, a)), a.flatten('F'), np.where(a.real > 3, a, 0), np.round(a, 1),
    )"""
    check_layouts(body, [(a, None, 3) for a in with_any_strides(CUBE / 9 + 1j)])


def test_operands_that_disagree():
    cubes = list(with_any_strides(CUBE))
    body = "return a + b, np.where(a > 5, b, a[0]), np.concatenate((a, b), 1), a[:, :1] * b[:1]"
    check_layouts(body, itertools.product(cubes, repeat=2))


def test_lengths_of_one_that_only_the_run_shows():
    body = """return (
        a[:k] + b, a[:k] + b[:, : k * k - k + 1], np.concatenate((a[:k], b)),
        np.stack((a[:k], b[:k]))
    )"""
    calls = [
        (a, b, k) for a in in_every_order(CUBE) for b in (CUBE, CUBE.copy("F")) for k in (1, 2)
    ]
    check_layouts(body, calls)
    check_layouts(body, calls[:4], ["cpu"])


def test_one_kernel_serves_arguments_of_every_order_and_length():
    c, f = CUBE[0], CUBE[0].copy("F")
    calls = [(c, f), (c[:1], f), (f, f), (f, c[:, :1]), (c, f), (f[:, :1], c), (c[:1], f[:, :1])]
    check_layouts("return a + b", calls, TARGETS)


def test_through_branches_and_loops():
    body = """u, v = np.zeros_like(a), a * 2
    for step in range(k):
        u, v = v + u, b if step % 2 else u - 1
    w = u.T if k > 2 else u.T.copy()
    return u * 2, np.copy(v), w + 1, np.stack([x * 2 for x in u], 1)"""
    cubes = [CUBE, CUBE.copy("F"), CUBE.swapaxes(0, 1).copy().swapaxes(0, 1)]
    check_layouts(body, [(a, b, k) for a in cubes for b in cubes for k in range(5)])


def test_ravel_is_a_view_only_of_what_is_in_c_order():
    def kernel(a, b, k):
        results = np.zeros_like(a), a + b, a[:k] * b, a.astype(int), a.copy(), a[:, [0, 1]]
        for result in results:
            result.ravel()[0] = -1
            result.T.reshape(-1)[1] = -2
        return results

    c, f = CUBE[0], CUBE[0].copy("F")
    check(kernel, *((a, b, k) for a in (c, f) for b in (c, f) for k in (1, 3)))


def test_a_part_of_a_complex_array_is_never_contiguous():
    def kernel(z):
        w = z * 2
        np.ascontiguousarray(w.real)[0] = 1
        np.imag(w).ravel()[1] = 2
        w.real.reshape(-1)[2] = 3
        w.ravel()[3] = 4
        own = w.real.copy()
        own.ravel()[0] = 5
        return w, own, w.real.flags.c_contiguous, w.flags.c_contiguous

    check(kernel, (CUBE + 1j,), (CUBE.copy("F") + 1j,))


def test_loops_run_along_the_memory_of_fortran_arrays():
    def kernel(a, b):
        for _ in range(3):
            a = a * 2 + b
        return np.sqrt(a) + b, np.zeros_like(b) + b.sum()

    a = np.ones((40, 50))
    reports = [lf.kernel(kernel).explain(x, x) for x in (a, a.T)]
    assert "one loop with those inside it" in reports[1] and "vectorized: " in reports[1]
    assert reports[0].splitlines()[1:] == reports[1].splitlines()[1:]


def test_c_order_compiles_once_for_all_shapes():
    kernel = lf.kernel(lambda a: np.zeros_like(a) + a[::-1], target="interpreter")
    for shape in [(2, 3, 4), (1, 3, 4), (2, 1, 1), (1, 1, 1), (5, 0, 2)]:
        kernel(np.ones(shape))
    assert kernel._versions == 1


@pytest.mark.parametrize("dtype", ["f4", "f8", "c8"])
def test_products_overflow_in_numpys_order(dtype):
    huge = np.finfo(dtype).max ** 0.6
    a = np.ones((2, 3, 4), dtype)
    a[0, 0, :2], a[1, 0, :2], a[0, 1, 2] = huge, 1 / huge, 3
    body = "return a.prod(), a.T.prod(), a[::-1].prod(), a.prod(0), np.cumprod(a), (a * 1).prod()"
    if dtype != "c8":
        body += ", a.prod((0, 2)), np.nanprod(a), np.multiply.reduce(a, None), (a[:k] * b).prod()"
    calls = [(x, np.ones_like(a, order="F"), k) for x in with_any_strides(a) for k in (1, 2)]
    with np.errstate(all="ignore"):
        check_layouts(body, calls)
        check_layouts(body, calls[-14:-10], ["cpu"])


def test_products_and_means_overflow_where_numpys_do():
    def kernel(a, m):
        wide = np.prod(a, out=np.zeros(()))
        return a.mean(), np.nanmean(a), wide, np.linalg.det(m), np.linalg.matrix_power(m[:1, :1], 6)

    check(kernel, (np.float32([3e38, 3e38]), np.diag([1e200, -1e200, 1e-300])), rtol=1e-12)
    check(kernel, (np.float32([1e-30, 1e-30]), np.diag([1e200, 1e200, 0])), rtol=1e-12)
    check(lambda a: np.sum(a, out=np.zeros(())), (np.full(4, 2**62),))
    tiny = np.diag([1e-200, 1e-200j, 1e300])
    assert abs(lf.kernel(lambda m: np.linalg.det(m))(tiny) / 1e-100j - 1) < 1e-14


def test_three_matrices_are_multiplied_in_numpys_order():
    tall, wide = np.full((9, 2), 100, np.int8), np.full((2, 9), 100, np.int8)
    calls = (tall, wide, np.ones((9, 2))), (wide, tall, np.ones((2, 9))), (tall, wide, np.ones(9))
    check(lambda a, b, c: np.linalg.multi_dot([a, b, c]), *calls)


@pytest.mark.parametrize("update", ["a += 1", "a[...] = a * 2", "a[1:] += a[:-1]", "a[0] -= a[1]"])
@pytest.mark.parametrize("strides", [(0, 8), (8, 8), (8, 0), (16, 8)])
def test_an_array_that_overlaps_itself_is_read_before_it_is_written(update, strides):
    function = define(f"def kernel(a): {update}")
    for target in TARGETS:
        ours, theirs = np.full(12, 3.0), np.full(12, 3.0)
        lf.kernel(function, target=target)(as_strided(ours, (3, 4), strides))
        function(as_strided(theirs, (3, 4), strides))
        assert_same(ours, theirs)


def test_a_vector_with_a_stride_of_zero_is_updated_once():
    kernel, memory = lf.kernel(define("def kernel(a): a += 1")), np.zeros(6)
    kernel(memory[::2])
    kernel(as_strided(memory, (3,), (0,)))
    assert memory.tolist() == [2, 0, 1, 0, 1, 0]


def test_a_c_object_checks_that_an_update_does_not_overlap_itself(tmp_path):
    (tmp_path / "bump.py").write_text("def bump(a):\n    a += 1\n")
    command = [Path(sys.executable).with_name("lanefold"), "explain", "bump.py", "bump"]

    def ir(*options):
        arguments = [*command, "--source", "ir", "--signature", *options]
        return subprocess.run(
            arguments, cwd=tmp_path, capture_output=True, text=True, check=True
        ).stdout

    assert "overlaps itself" in ir("f32[:]") and "allocate" not in ir("f32[:]")
    assert "overlaps itself" not in ir("f32[::1]") + ir("f32[:]", "--no-overlap")


def test_where_of_scalars_is_an_array_without_axes():
    def kernel(a, x):
        chosen, total = np.where(x > 0, x, 0.5), 0.0
        alias = chosen
        chosen += 1
        for i in range(len(a)):
            a[i] = np.where(a[i] > 1, a[i], x)
            total = np.where(a[i] > 2, total + a[i], total)
        return alias, total, np.where(x > 0, 1j, 2), float(chosen), np.sinc(x)

    check(kernel, (np.arange(5.0), 2.5), (np.arange(5.0), -1.0), rtol=1e-15)


def test_an_array_without_axes_serves_as_a_number():
    def kernel(a, x):
        chosen, row = np.where(x > 0, x, 1), a[np.where(x > 0, 1, 0)]
        row[0] = -1
        a[0].fill(chosen)
        return row, np.float32(chosen), np.array([3, chosen]), np.linspace(chosen, 4, 3)

    check(kernel, (CUBE[0], 2.5), (CUBE[0], -1.0))


def test_einsum_gives_a_view_where_it_only_moves_axes():
    def kernel(a):
        np.einsum("ii->i", a)[:] = 0
        np.einsum("ij->ji", a)[0, 1] += 5
        return np.einsum("ij", a)

    for a in (CUBE[0, :, :3].copy(), CUBE[0, :, :3] + 1j):
        check(kernel, (a,))
        assert np.shares_memory(lf.kernel(kernel)(a), a)


def test_the_types_that_numpy_gives_empty_arrays():
    def counts(x, weights):
        totals = np.bincount(x, weights, 2)
        return totals, totals / np.bincount(x, minlength=2)

    def spread(a):
        low, high = np.nanpercentile(a, [25, 75])
        return high - low, sum(q for q in np.nanpercentile(a, [25, 75]))

    check(counts, (np.zeros(0, int), np.zeros(0)), (np.array([1, 1]), np.array([0.5, 2])))
    check(spread, (np.arange(5.0),), (np.zeros(0),))
    check(lambda a: np.nanquantile(a, [0.5], 0), (np.zeros((0, 2)),), (np.ones((1, 2)),))
