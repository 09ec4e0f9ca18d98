"""Array expressions against NumPy: values, dtypes, shapes, views and exceptions."""

import hypothesis
import lanefold as lf
import numpy as np
import pytest
from hypothesis import strategies as st
from layouts import assert_same_layout
from oracle import DTYPES, TARGETS, assert_same, check, define, outcome

# Each is tried on arrays `a` and `b` of the ranks in its key, and on a small integer `k`.
OPERATIONS = {
    (0, 1, 2, 3): """
        a + b; a * b - a; a / b; a // b; a < b; a == k; -a; abs(a); ~a; a & b; a ** 2; 2.5 * a
        np.maximum(a, b); np.where(a > b, a, k + 0.5); np.clip(a, k, 2); np.clip(a, b, None)
        a.astype(np.float32); a.copy(); np.zeros_like(a); np.full_like(a, 3); np.ones_like(a, int)
        np.array(a); np.asarray(a); np.asarray(a, float); np.ascontiguousarray(a); np.isclose(a, b)
        a.sum(); a.prod(); a.mean(); a.var(); a.std(ddof=1); a.min(); np.max(a * b); a.argmin()
        np.argmax(a); a.any(); np.all(a); a.cumsum(); np.cumprod(a); np.linalg.norm(a)
        np.count_nonzero(a); a.sum(keepdims=True); np.sum(a + b, dtype=float); np.array_equal(a, b)
        a[...]; a[None]; a[..., None]; a.T; a.ravel(); a.flatten(); a.reshape(-1); a.reshape(k, -1)
        a.reshape(1, -1, 2); np.flip(a); np.roll(a, k); np.repeat(a, k); np.tile(a, (2, 1))
        np.expand_dims(a, -1); np.atleast_2d(a); np.broadcast_to(a, (2, 3, 1, 3)); np.append(a, b)
        np.stack((a, b)); np.vstack([a, b]); np.hstack((a, b)); np.outer(a, b); np.add.outer(a, b)
        np.dot(a, b); np.inner(a, b); np.vdot(a, a); np.searchsorted(np.arange(3), a, "right")
        np.interp(a, [-1, 0, 2], [1, 5, 2]); np.interp(a, [0], [4], 1, 2); np.flatnonzero(a)
        np.take(a, [0, -1]); np.take(a, k); np.round(a / 4, 1); np.einsum("...,...", a, b)
        np.gcd(a, b); np.lcm(a, b); np.bitwise_count(a); np.logaddexp2(a / 1, b); np.spacing(a / 1)
        np.divmod(a, b); np.less.outer(a, b); np.sort(a, None); np.median(a); np.nansum(a)
        np.nan_to_num(a / b); np.conj(a); np.polyval([2, k, 1.5], a); np.unravel_index(a, (2, 2))
        np.unique(a); np.unique(a + 1, True, True, True); np.isin(a, b); np.digitize(a, [2, 1, 1])
        np.quantile(a / 1, k / 3); np.percentile(a / 1, [10, 75]); np.nanmin(a); np.nanargmax(a)
        np.select([a > 0, b > 0], [a, b], k / 2); np.dstack((a, b)); np.kron(a, b); np.r_[a, 1, b]
        np.copy(a); a.copy("A"); np.array(a, order="F"); np.asarray(a, order="C"); a.ravel("K")
        a.ravel("A"); a.flatten("F"); a.flatten("K"); a.reshape(-1, 1, order="A"); a.imag; a.T + b
        np.ravel(a, "F"); a.astype(float, "F", copy=False); np.array(a, float, copy=False); a.T * 2
        np.ones_like(a, order="A"); np.zeros_like(a, shape=(2, 3)); np.full(a.shape, b, order="F")
        np.full_like(a, b); np.tile(a, k); np.nanprod(a / 2); np.nancumprod(a); np.round(a * 1, k)
        np.prod(a, initial=2, where=b > 0); (a + b).flags.f_contiguous; np.einsum("...", a)
        np.max(a, initial=1, where=a < 2); np.sum(a, where=b > 0, initial=1); list(a.flat)
    """,
    (1, 2, 3): """
        np.array_split(a, k + 3); np.array_split(a, np.array([1, k]), -1); np.hsplit(a, [k])
        np.vsplit(a, 1); np.atleast_3d(a); np.extract(b > 0, a); a.compress([1, 0], 0); a.nbytes
        np.choose(a > 0, (b, k)); np.resize(a, (2, k)); np.ediff1d(a, a, a[:1]); np.diagflat(a, k)
        np.insert(a, [0, k, 1], 1, 0); np.insert(a, 1, a[0], 0); np.isposinf(a / 0); np.isreal(a)
        np.asarray_chkfinite(a); np.apply_along_axis(np.cumsum, 0, a) + 0; np.i0(a / 1)
        a[k]; a[1:]; a[:-1]; a[1:-1]; a[::-1]; a[k:]; a[:k]; a[-2:]; a[::k]; a[k:-k:2]; a[3:k:-2]
        a[..., k]; a[None, ..., ::2]; a[::-1][1:][::2]; (a + 1)[k:]; a[1:] - a[:-1]; a @ b
        a.sum(0); a.sum(axis=-1, keepdims=True); a.mean(-1); a.max(0); np.min(a, axis=-1); a.var(0)
        a.argmax(0); a.argmin(-1, keepdims=True); a.any(0); a.cumsum(0); np.cumsum(a, axis=-1)
        a - a.mean(axis=-1, keepdims=True); np.linalg.norm(a, axis=0); np.linalg.norm(a, 1, -1)
        np.linalg.norm(a, np.inf, 0); np.linalg.norm(a, 3, 0); a.sum(3); np.ptp(a / 1, 0)
        np.roll(a, k, 0); np.roll(a, -1, -1); np.roll(a, 1, 0); np.flip(a, -1); np.diff(a)
        np.diff(a, 2, 0); np.pad(a, 1); np.pad(a, (k, 2), constant_values=1); np.pad(a, 2, "edge")
        np.pad(a, 5, "reflect"); np.pad(a, (4, 1), "wrap"); np.pad(a, 5, mode="symmetric")
        np.concatenate((a, b)); np.concatenate([a, a, b], axis=-1); np.stack((a, a), -1)
        np.repeat(a, 2, -1); np.repeat(a, [1, 0, 2], 0); np.moveaxis(a, 0, -1); np.nonzero(a)
        a[a > 0]; a[b > 0]; a[[0, k, -1]]; a[..., np.array([[0], [k]])]; a[np.arange(k)] + 1
        np.take(a, [k], -1); np.squeeze(a, 0); np.tensordot(a, b, 1); np.triu(a); np.tril(a, k)
        np.histogram(a / 1, 4); np.histogram(a, 3, (-1, 2)); np.histogram(a, [-2, 0, 1, 3])
        np.histogram(a / 1, k + 3, weights=a * 2.0, density=True); np.average(a, 0, [1, 2, 3])
        np.vecdot(a, b); np.matvec(a, b); np.vecmat(a, b); np.add.reduce(a); np.maximum.reduce(a)
        np.multiply.accumulate(a); np.minimum.accumulate(a, -1); np.diff(a, prepend=k, append=a)
        np.sort(a); a.argsort(0, "stable"); np.median(a, 0); np.nanmean(a, -1); np.gradient(a)
        np.gradient(a, 0.5, axis=0); np.trapezoid(a); np.trapezoid(a, b, axis=0); np.argwhere(a)
        np.insert(a, k, 1); np.insert(a, 1, k, -1); np.split(a, 3); np.split(a, [1, k], -1)
        np.nanmedian(a, -1, keepdims=True); np.nanpercentile(a / 1, 30, 0); np.nanmax(a, 0)
        np.nanstd(a, -1, ddof=1); np.nanargmin(a, 0); np.nancumsum(a); np.mean(a, 0, where=a > 0)
        np.partition(a, k, 0)[k] + 0; np.take_along_axis(a, a.argpartition(k), -1)[..., k] + 0
        np.delete(a, k, 0); np.delete(a, [0, k]); np.c_[a, b]; np.block([[a, b], [b, a]])
        np.unwrap(a * 2.0); np.packbits(a > 0, 0); np.unpackbits(a.astype("u1"), bitorder="little")
        np.lib.stride_tricks.sliding_window_view(a, k, -1); np.stack([x + 1 for x in a], -1)
        np.bitwise_xor.reduce(a); np.logaddexp.reduce(a / 1, -1); np.add.reduceat(a, [0, k, 1])
        np.subtract.accumulate(a); (a + 1).view("u1")[::-1] if a.ndim < 2 else np.asfortranarray(a)
    """,
    (2, 3): """
        a[k, 1:]; a[:, k]; a[1:, ::-1].T; a[0, k]; a.sum((0, 1)); a.max((0, -1), keepdims=True)
        a.transpose(1, 0); np.swapaxes(a, 0, -1); a.mT @ a; np.diagonal(a, k); np.trace(a)
        a[:, 1:].reshape(-1); a[:, :2].reshape(len(a), 1, -1); a.T.reshape(a.shape); a[::2].ravel()
        a[[0, 1], [k, 0]]; a[:, [0, k]]; a[k, [0, 0]]; a[[[0], [1]], [0, k]]; a[[0], ..., [k]]
        a[None, [0], 1:]; a[a[:, 0] > 0]; a[:, a[0] > 0]; np.roll(a, (1, k), (0, 1))
        np.pad(a, ((1, 0), (0, 2))); np.einsum("...ij,...jk->...ik", a, b); np.einsum("...ii", a)
        np.take(np.arange(9), a > 0); np.arange(9)[(a > 0) * 1]; b[..., (a > 0) * 1]
        np.quantile(a / 1, 0.3, 1); np.percentile(a / 1, [20, 50], 0); a.prod((0, -1))
        np.nanquantile(a / 1, [0.5, 1], 1); np.delete(a, slice(k), 1); np.delete(a, [0, k], 1)
        a[:k] + b.T; np.concatenate((a[:k], b.T))
        np.rot90(a, k); a[np.ix_([0, k], a[0].ravel() > 0)]; np.zeros(a.shape, order="F").T.ravel()
    """,
    (2,): """
        np.einsum("ij,jk", a, b); np.einsum("ij,ij->i", a, b); np.einsum("ji", a) + 0; np.diag(a)
        np.einsum("ij,kj,k->", a, b, b[:, 0]); np.cov(a); np.cov(a, b, bias=True)
        np.cov(a, rowvar=False); np.linalg.norm(a, 1); np.linalg.norm(a, np.inf, keepdims=True)
        np.corrcoef(a); np.linalg.det(a); np.linalg.solve(a + np.eye(3) * 10, b)
        np.linalg.inv(a * 0); np.linalg.matrix_power(a, k + 2); np.lexsort(a); a[np.diag_indices(2)]
        np.linalg.slogdet(a + 9 * np.eye(3))[:]; np.linalg.multi_dot([a, b, a])
        np.linalg.inv(a / 9 + np.eye(len(a)) * 2); np.linalg.cholesky(a / 1 + 2.1 * np.eye(len(a)))
    """,
    (1,): """
        np.trim_zeros(a); np.bartlett(k + 3); np.kaiser(len(a), 5); np.geomspace(-1, -9, k + 3)
        np.polyadd(a, b); np.polysub(a, b); np.polyder(a, k); np.interp(a, [4, 1], [2, 7], period=5)
        np.polynomial.polynomial.polydiv(a, b); np.polynomial.polynomial.polymul(a, b)
        np.polynomial.polynomial.polyint(a, k); np.polynomial.polynomial.polyval(b, a)
        np.frombuffer(np.arange(6), "i2", k, len(a)); np.frombuffer(np.arange(4.0), complex, k)
        np.polynomial.polynomial.polyval(b, np.outer(a, [1, k])); np.eye(len(a), dtype=None)
        np.polynomial.polynomial.polyval(b, np.outer(a, b), False); np.array_split((1, k, 2), 2)
        np.digitize(b, np.array([k, k, np.nan])); np.digitize(b, np.array([k, 9, np.nan]))
        np.isposinf(a / b, np.empty(a.shape, bool))
        np.polynomial.polynomial.polysub(a, b); np.roots([1, k, 2, 0])
        np.convolve(a, b); np.convolve(a, b, "same"); np.convolve(a, b, "valid"); np.correlate(a, b)
        np.correlate(a, b, "same"); np.correlate(a, b, "full"); np.bincount(a, minlength=2)
        np.bincount(a > 0, b); np.diag(a, k); np.meshgrid(a, b); np.meshgrid(a, b, a, indexing="ij")
        np.column_stack((a, b)); np.cov(a); np.array([a, b]); np.array([[a[0], 1], [2.5, k]])
        np.arange(k); np.arange(k, 7, 2); np.arange(0.1, k, 0.3); np.arange(3, k, -1, np.int8)
        np.linspace(k, 1, len(a)); np.linspace(0, 2, len(a), False); np.eye(len(a), 3, k)
        np.mgrid[0:k, 1:4]; np.mgrid[0:1:0.25]; np.ogrid[:2, : len(a)]; np.tri(len(a), dtype=int)
        np.full((2, k), 7); np.ones(k, bool); np.array([1, 2, 3, 4, 5, k]); np.array([]); a + [1, 2]
        np.array([x / 2 if x > k else 1 for x in a]); np.array([[x * y for y in b] for x in a])
        np.sinc(a / 2); np.mgrid[k:2:3j, 0:2]; np.mgrid[0 : 1 : len(a) * 1j]; np.indices((2, k))
        np.hanning(k + len(a)); np.hamming(k); np.triu_indices(len(a), k); np.tril_indices(3, k, 2)
        np.polyval(a, b); np.linalg.solve(np.eye(3)[::-1] + 1, b); tuple(map(abs, (a, k)))
        np.blackman(k + 3); np.logspace(0, k, 3); np.vander(a, 3); np.digitize(a, b > 0); a.tolist()
        np.histogram2d(a / 1, b / 1, (2, [-1, 0, 2])); np.ravel_multi_index((a, 1), (4, k))
    """,
}

UPDATES = """
    a[...] = b; a[:] = k; a[1:] = a[:-1]; a[:-1] = a[1:]; a[::-1] = a; a += b; a *= k; a -= a[::-1]
    np.fill_diagonal(a, k); np.fill_diagonal(a, b); np.fill_diagonal(a[..., :1], [1, 0], k > 0)
    np.put(a, [0, k], b); np.putmask(a, a > 0, b); np.place(a, a > 0, [1, 0])
    a[1:] += a[:-1]; a[k] = a[0] * 2; a[...] = a.T; a += a[0]; a[...] = a - a.max(); a /= 2
    a[k:] = b[k:] + a[k:]; np.add(a, b, out=a); np.negative(a[::-1], a); a.fill(k); a[a > 0] = k
    a[a > 0] += 1; a[b > 0] = a[b > 0] * 2; a[[0, k]] = 1; a[[0, 0]] += b; a @= b
    np.add.at(a, [0, k, 0], 1); np.maximum.at(a, [k, 0], 1); np.add(a, b, out=a, where=b > 0)
    np.divmod(a, 2, a, a.copy()); a.sort(0); np.gcd(a, b, out=a); np.modf(b / 2, out=(a, a.copy()))
    a[[1, 0]] = a[:2]; a.reshape(-1)[k:] = 1; a.ravel()[:2] = 1; a[:] = [1, 0, 1]; a[:2] = a[:1]
    np.sum(b, 0, out=a[0, ...]); np.clip(a, 0, 1, out=a); a[...] = a @ a; a.T[0] = a[..., -1].T
    np.copyto(a, b, where=b > 0); np.put_along_axis(a, a.argmax(0, keepdims=True), 1, 0)
    np.maximum.accumulate(a, out=a); a.view("u1")[..., 0] = 1; a += a.view(a.dtype)[::-1]
"""


LAYOUTS = ["C", "F", "F", "strided", "rotated", "repeated"]  # the last is read-only


def listed(text):
    return [item.strip() for line in text.splitlines() for item in line.split(";") if item.strip()]


CASES = [(text, ranks) for ranks, texts in OPERATIONS.items() for text in listed(texts)]
CASES += [(f"{text}; return", (1, 2)) for text in listed(UPDATES)]


def make_array(dtype, shape, layout, rng):
    whole = rng.integers(-3, 4, [2 * n for n in shape] if layout == "strided" else shape)
    whole = np.asarray(np.abs(whole) if np.dtype(dtype).kind == "u" else whole, dtype, "C")
    if whole.dtype.kind == "f" and whole.size and rng.random() < 0.2:
        whole.flat[rng.integers(whole.size)] = np.nan
    if layout == "strided" and shape:
        return whole[(slice(None, None, -2),) * len(shape)]
    if layout == "rotated" and shape:
        return np.moveaxis(np.moveaxis(whole, 0, -1).copy(), -1, 0)
    if layout == "repeated" and shape:
        return np.broadcast_to(whole[:1], shape)
    return whole.copy("F") if layout == "F" else whole


def is_undefined(text, a, b):
    """NumPy leaves open what a NaN or a negative float becomes in an integer type that lacks it."""
    stores_b = text.endswith("return") or text.startswith("np.full_like")
    casts_nan = b.dtype.kind == "f" and a.dtype.kind in "iu" and stores_b
    return casts_nan and (np.isnan(b).any() or a.dtype.kind == "u")


def has_an_order(text, arrays):
    """NumPy gives an empty array any strides, and so any order to a sum over one."""
    shortest = min((n for a in arrays for n in a.shape), default=2)
    return shortest >= (2 if text.startswith("np.trapezoid") else 1)


def shares(result, a):
    first = result[0] if isinstance(result, tuple) else result
    return isinstance(first, np.ndarray) and np.shares_memory(first, a)


def compare_calls(text, kernel, dtypes, ranks, layouts, chooser):
    for _ in range(10):
        common = chooser.choice([3, 3, 3, 2, 2, 1, 0, 5], 3)
        shapes = [
            [
                int(n if chooser.random() < 0.85 else chooser.integers(1, 4))
                for n in common[3 - rank :]
            ]
            for rank in ranks
        ]
        k, seed = int(chooser.integers(-2, 4)), chooser.integers(2**32)
        ours, theirs = (
            [make_array(*parts, rng) for parts in zip(dtypes, shapes, layouts, strict=True)]
            for rng in (np.random.default_rng(seed), np.random.default_rng(seed))
        )
        if is_undefined(text, *ours):
            continue
        shown = f"a = {ours[0]!r}, b = {ours[1]!r}, k = {k}, layouts {layouts}"
        want, got = outcome(kernel.py_func, [*theirs, k]), outcome(kernel, [*ours, k])
        # With two things wrong, the compiler may meet the other first.
        if isinstance(want, Exception) and isinstance(got, lf.CompileError):
            return
        try:
            assert_same(got, want, 1e-12)
            if not isinstance(want, Exception):
                assert_same(ours, theirs, 1e-12)
                assert shares(got, ours[0]) == shares(want, theirs[0]), "a view, or a copy"
                if has_an_order(text, ours):
                    assert_same_layout(got, want)
        except Exception as error:
            error.add_note(shown)
            raise


@pytest.mark.parametrize(("text", "ranks"), CASES, ids=[text for text, _ in CASES])
def test_against_numpy(text, ranks, request):
    body = text if text.endswith("return") else f"return {text}"
    function = define(f"def kernel(a, b, k): {body}")
    examples = request.config.getoption("--array-examples")
    kernels = {target: lf.kernel(function, target=target) for target in TARGETS}

    # Shrinking would compile for minutes, and the arrays are small already.
    @hypothesis.settings(
        max_examples=examples,
        deadline=None,
        derandomize=True,
        database=None,
        phases=["generate"],
        report_multiple_bugs=False,
    )
    @hypothesis.given(st.integers(0, 2**32))
    def run(seed):
        chooser = np.random.default_rng([seed, *text.encode()])
        dtypes = chooser.choice([*DTYPES, np.float64, np.int64], 2)
        layouts = chooser.choice(LAYOUTS[: -1 if text.endswith("return") else None], 2)
        target = "cpu" if chooser.random() < 0.2 else "interpreter"
        compare_calls(text, kernels[target], dtypes, chooser.choice(ranks, 2), layouts, chooser)

    run()


# NumPy drops the imaginary parts for the first three, with a warning.
NOT_FOR_COMPLEX = "histogram", "np.i0", "np.interp", ".view("


@pytest.mark.parametrize("dtype", [np.complex128, np.float16])
@pytest.mark.parametrize("share", range(4))
def test_the_same_of_other_dtypes(dtype, share):
    rng = np.random.default_rng(share)
    for text, ranks in CASES[share::4]:
        if dtype is np.complex128 and any(name in text for name in NOT_FOR_COMPLEX):
            continue
        function = define(
            f"def kernel(a, b, k): {text if text.endswith('return') else f'return {text}'}"
        )
        parts = rng.integers(-3, 4, (2, 2, *(3,) * min(ranks[-1], 2)))
        a, b = (parts[0] + 1j * parts[1] if dtype is np.complex128 else parts[0] / 4).astype(dtype)
        if not isinstance(outcome(function, (a.copy(), b, 1)), Exception):
            try:
                check(function, (a, b, 1), rtol=1e-12, targets=["interpreter"])
            except Exception as error:
                error.add_note(text)
                raise


def test_the_shape_of_a_new_array_may_be_assigned():
    def kernel(a):
        b = a * 2
        b.shape = b.size
        return b

    def with_an_alias(a):
        c = b = a * 2
        b.shape = b.size
        return c

    check(kernel, (np.ones((2, 3)),))
    with pytest.raises(lf.CompileError, match="nothing else refers to"):
        lf.kernel(with_an_alias)(np.ones((2, 3)))


def test_an_expression_keeps_the_values_that_its_operands_had():
    def kernel(a, b, n):
        before = a * 2
        alias = before
        a[0] = 100
        late = a + b
        for i in range(n):
            b[i] += late[i + 1] + before[i]
            alias[i + 1] = i
        chained = late + 1
        late[0] = -1
        return before, late, chained

    check(kernel, *((np.arange(5), np.ones(5), n) for n in (0, 4)))


def test_arrays_rebound_in_loops_and_branches():
    def kernel(u, steps):
        history = np.zeros(0)
        for step in range(steps):
            v = np.roll(u, 1)
            u = u + v if step % 2 else u[1:] * 0.5
            history = np.append(history, v.sum())
        return u, history

    check(kernel, *((np.arange(6), steps) for steps in (0, 1, 5)))


@pytest.mark.parametrize("shift", [-2, 0, 1])
def test_arguments_that_overlap_are_read_before_they_are_written(shift):
    def kernel(target, source):
        target[:] = source * 2
        target += source

    for run in (lf.kernel(kernel), lf.kernel(kernel, target="interpreter")):
        ours, theirs = np.arange(50), np.arange(50)
        run(ours[2:42], ours[2 + shift : 42 + shift])
        kernel(theirs[2:42], theirs[2 + shift : 42 + shift])
        assert_same(ours, theirs)


def test_an_axis_that_is_stretched_gets_fast_code_too():
    def gaps(points, row):
        return points[:, 0:1] - row

    kernel = lf.kernel(gaps)
    calls = [
        (np.ones((n, 3)), np.ones((m, 40))) for n, m in [(5, 5), (1, 1), (5, 1), (9, 1), (0, 0)]
    ]
    for arguments in calls:
        assert_same(kernel(*arguments), gaps(*arguments))
        assert "vectorized:" in kernel.explain(*arguments)
    assert kernel._versions == 2


def test_a_long_chain_compiles():
    steps = "".join("    x = x * x - np.roll(x, 1)\n" for _ in range(60))
    check(define(f"def kernel(x):\n{steps}    return x"), (np.arange(7),), targets=["interpreter"])


def test_explain_lists_the_temporaries_that_are_left():
    def distances(a, b):
        return np.sqrt(((a[:, None, :] - b[None, :, :]) ** 2).sum(axis=2))

    def softmax(x):
        weights = np.exp(x - x.max(axis=1, keepdims=True))
        return weights / weights.sum(axis=1, keepdims=True)

    def guarded_norm(x):
        squares = x * x
        if len(x) == 0:
            return 0.0
        return squares.sum()

    points = np.ones((4, 3))
    assert lf.kernel(distances).source("ir", points, points).count("allocate") == 1
    assert lf.kernel(guarded_norm).source("ir", points).count("allocate") == 0
    assert "temporary" not in lf.kernel(distances).explain(points, points)
    assert lf.kernel(softmax).explain(points).count("temporary array: it is costly") == 1


@pytest.mark.parametrize("math", ["accurate", "reproducible"])
def test_long_float32_sums_are_as_accurate_as_pairwise_ones(math):
    x = np.random.default_rng(0).uniform(1, 2, 5_000_003).astype(np.float32)
    total, dot, columns = lf.kernel(lambda x, m: (x.sum(), x @ x, m.sum(0)), math=math)(
        x, m := x[3:].reshape(-1, 4)
    )
    wide = x.astype(float)
    assert abs(total - wide.sum()) <= abs(x.sum() - wide.sum())
    assert (columns == m.sum(0, float).astype(np.float32)).all()
    assert abs(dot / (wide @ wide) - 1) < 2e-6  # added in source order, it is off by 1e-3


def test_only_numpys_own_sums_add_float32_terms_before_widening_them():
    def kernel(x):
        total = np.float64(0)
        for term in x:
            total += term
        return total, x.sum(dtype=np.float64)

    # Any two neighbours, at any distance, may round in float32. No sum of them does in float64.
    x = np.random.default_rng(0).choice(np.float32([1, 2**24]), 10_007)
    check(kernel, (x,))
    assert "loose" not in lf.kernel(kernel).source("ir", x)
    assert "cast<f64, loose>" in lf.kernel(lambda x: x.sum()).source("ir", x)
    fixed = [lf.kernel(lambda x: x.sum(), math="reproducible", target=t)(x) for t in TARGETS]
    assert fixed == [np.float32(x.sum(dtype=np.float64))] * len(TARGETS)


@pytest.mark.parametrize("shape", [(0, 3), (1, 256), (257, 1), (2, 65537), (600, 5)])
def test_the_fixed_tree_of_a_sum_misses_no_element(shape):
    a = np.arange(shape[0] * shape[1], dtype=float).reshape(shape) % 1001
    check(lambda a: (a.sum(), a.sum(0), a @ a[:2].T), (a,), math="reproducible", targets=["cpu"])


@pytest.mark.parametrize(
    ("call", "a"),
    [
        ("np.histogram2d(a, a, 10, ((0, 1), (0, 1)))", np.float32([0.7])),
        ("np.histogram2d(a, a.astype(float), 2)", np.float32([0.1, 0.7, 0.3])),
        ("np.percentile(a, np.float32(30.1))", np.arange(1000.0) ** 3),
        ("np.isin(a, a[1:], invert=2)", np.array([1, 2])),
        ("np.median(a[:1]), np.median(a)", np.array([-0.0, -0.0])),
        ("np.searchsorted(a, a[1:2].astype(np.uint64))", 2**53 + np.arange(3)),
        ("np.cov(a, a[:, :1].T, rowvar=False)", np.array([[1.0, 2], [3, 5], [8, 2]])),
        ("np.trapezoid(a[0], a), np.trapezoid(a[None], a)", np.arange(9.0).reshape(3, 3) ** 2),
    ],
)
def test_statistics_follow_numpys_dtypes_and_special_cases(call, a):
    check(define(f"def kernel(a): return {call}"), (a,), rtol=1e-14 * ("cov" in call))


def test_flat_indices_never_wrap():
    def kernel(m, n):
        return np.ravel_multi_index((m - 1, n - 1), (m, n))

    check(kernel, (2**40, 2**40), (2**32, 2**31), (2**32, 2**31 - 1), (7, (2**63 - 1) // 7))


def test_composite_functions_at_the_edges_of_their_types():
    def of_floats(a):
        return np.spacing(a), np.sort(a, stable=True), np.nan_to_num(a), np.median(a[-2:])

    def of_integers(a):
        return np.gcd(a[:, None], a), np.lcm(a[:, None], a), np.bitwise_count(a)

    floats = np.array([0.0, -0.0, np.nan, 1, np.inf, -np.inf, -1e-45, 3e38, 3e38])
    integers = [np.array([-(2**bits), 2**bits - 1, 0, 6, -1]) for bits in (7, 63)]
    check(of_floats, (floats,), (floats.astype("f4"),), targets=["interpreter"])
    calls = (integers[0].astype("i1"),), (integers[1],), (integers[1].astype("u8"),)
    check(of_integers, *calls, targets=["interpreter"])
    with pytest.raises(np.linalg.LinAlgError, match="Singular matrix"):
        lf.kernel(lambda a: np.linalg.inv(a), target="interpreter")(np.ones((2, 2)))


@pytest.mark.parametrize("dtype", ["?", "i1", "u2", "i8", "f4", "f8"])
def test_long_rows_are_sorted_and_partitioned(dtype):
    def kernel(a):
        return np.sort(a, stable=True), a.argsort(stable=True), np.partition(a, 77)[:, 77] != 0

    rng = np.random.default_rng(0)
    a = rng.integers(-(2**63), 2**63, (2, 300)) >> rng.integers(0, 64, (2, 300))
    a = a.astype(dtype)
    if a.dtype.kind == "f":
        a[0, ::9] = np.resize([0.0, -0.0, np.nan, -np.nan, np.inf, -np.inf, -1e-45], 34)
    check(kernel, (a,), (np.ones_like(a),), targets=["cpu"])
