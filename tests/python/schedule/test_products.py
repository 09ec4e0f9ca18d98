"""Products keep CPython's answer when they are mirrored, banded or given a transposed operand."""

import lanefold as lf
import numpy as np
import pytest
from oracle import assert_same, check, define, guarded
from test_scheduler import agrees, eager, numbers  # noqa: F401 - eager is a fixture

MIRRORED, TRANSPOSED, BANDED = "is symmetric", "transposed copy of", "bands of its terms"
SHAPES = [(23, 9), (2, 2), (9, 1), (1, 4), (0, 3), (3, 0), (19, 31)]


def table_of(term, start="x.dtype.type(0)", finish="out[i, j] = total"):
    return define(f"""
def kernel(x, w, out):
    for i in range(x.shape[0]):
        for j in range(out.shape[1]):
            total = {start}
            for k in range(x.shape[1]):
                a, b = x[i, k], x[j, k]
                {term}
            {finish}
""")


def calls_of(dtype):
    square = [(m, k, m) for m, k in SHAPES]
    return [
        (numbers(m, k, dtype=dtype), numbers(m + k, dtype=dtype), numbers(m, n, dtype=dtype))
        for m, k, n in [*square, (23, 9, 17)]
    ]


@pytest.mark.usefixtures("eager")
@pytest.mark.parametrize(
    ("term", "dtype", "is_symmetric"),
    [
        ("total += a * b", np.float64, True),
        ("total -= a * b", np.float32, True),
        ("total += a * b * w[k]", np.float64, True),
        ("total += (a - b) ** 2", np.float32, True),
        ("total = max(total, abs(a - b))", np.float64, True),
        ("total += abs(a - b)", np.int32, True),
        ("total += a != b", np.int64, True),
        ("total += min(a, b)", np.int32, True),
        ("total = total // 2 + (a ^ b)", np.int32, True),
        ("total += abs(a - b)", np.uint32, False),
        ("total += min(a, b)", np.float64, False),
        ("total += a - b", np.float64, False),
        ("total += a < b", np.int64, False),
        ("total += a * b * w[i]", np.float64, False),
        ("total += a * b + i", np.int64, False),
        ("total += a * x[j, 0]", np.float64, False),
        ("total += a * b if k < i else 0", np.int64, False),
        ("total += (a - b) * (a + b)", np.float64, False),
    ],
)
def test_only_a_symmetric_term_is_mirrored(term, dtype, is_symmetric):
    kernel, calls = table_of(term), calls_of(dtype)
    assert (MIRRORED in lf.kernel(kernel).explain(*calls[0])) == is_symmetric
    check(kernel, *calls, targets=["cpu"])


@pytest.mark.usefixtures("eager")
@pytest.mark.parametrize(
    ("start", "finish", "is_mirrored"),
    [
        ("w[i] - 2 * w[j]", "out[i, j] = total * j", True),
        ("out[i, j]", "out[i, j] = total", True),
        ("0.0", "out[i, j] = 3 * out[i, j] + total - w[i]", True),
        ("0.0", "if i != j and total > 200: out[i, j] = total", True),
        ("0.0", "if total > 200: out[i, j] += total", True),
        ("0.0", "for r in range(2 + (total > 200)): out[i, j] += out[i, j] if r else 1", True),
        ("0.0", "for r in range(int(total) % 9): out[i, j] += out[i, j] if r else 1", False),
        ("0.0", "for r in range(3): out[i, j] += out[i, j] * w[int(out[i, j]) % 2]", False),
        ("0.0", "out[i, j] = total + out[i, j - 1]", False),
        ("0.0", "out[i, j] = total + out[i - 1, j]", False),
        ("0.0", "out[i, 0] = total", False),
    ],
)
def test_each_cell_keeps_its_own_start_and_finish(start, finish, is_mirrored):
    kernel, calls = table_of("total += a * b", start, finish), calls_of(np.float64)
    assert (MIRRORED in lf.kernel(kernel).explain(*calls[0])) == is_mirrored
    check(kernel, *calls, targets=["cpu"])


@pytest.mark.usefixtures("eager")
def test_a_reproducible_sum_keeps_its_order():
    x = np.random.default_rng(0).random((20, 30))
    call = (x, x[0], x @ x.T)
    for start, is_mirrored in [("0.0", True), ("out[i, j]", False)]:
        kernel = table_of("total += a * b", start)
        assert (MIRRORED in lf.kernel(kernel, math="reproducible").explain(*call)) == is_mirrored
        check(kernel, call, targets=["cpu"], math="reproducible")


@pytest.mark.usefixtures("eager")
def test_a_row_with_no_columns_is_not_copied():
    def shifted(a, b, out):
        for i in range(len(out)):
            for j in range(i):
                for k in range(len(b)):
                    out[i, j] += a[k, i - 1] * b[k, j]

    a = guarded(9 * 12, np.float64, at_end=False).reshape(9, 12)
    a[:] = numbers(9, 12)
    got, want = np.zeros((13, 13)), np.zeros((13, 13))
    compiled = lf.kernel(shifted)
    assert TRANSPOSED in compiled.explain(a, numbers(9, 13), got)
    compiled(a, numbers(9, 13), got)
    shifted(a, numbers(9, 13), want)
    assert_same(got, want)


@pytest.mark.usefixtures("eager")
@pytest.mark.parametrize(
    ("step", "is_banded"),
    [
        ("total += a[k, i] * b[k, j]", True),
        ("total = max(total, a[k, i] - b[k, j])", True),
        ("total = total // 2 + a[k, i] * b[k, j]", False),
        ("total += a[k, i] * b[k, j] + out[i, j - 1]", False),
    ],
)
def test_bands_of_terms_merge_to_the_whole_sum(step, is_banded):
    kernel = define(f"""
def kernel(a, b, out):
    for i in range(out.shape[0]):
        scale = a[0, i]
        for j in range(1, out.shape[1]):
            total = out[i, j]
            for k in range(1, len(a)):
                {step}
            out[i, j] = total * scale % 1000
""")
    sizes = [(40, 5, 9), (4, 1, 2), (70, 2, 30), (17, 29, 3), (3, 2, 2), (9, 9, 9), (9, 0, 3)]
    calls = [
        (numbers(k, m, dtype=int), numbers(k, n, dtype=int, high=7), numbers(m, n, dtype=int))
        for k, m, n in sizes
    ]
    assert (BANDED in lf.kernel(kernel).explain(*calls[0])) == is_banded
    check(kernel, *calls, targets=["cpu"])


@pytest.mark.parametrize(("rows", "columns"), [(700, 131), (9001, 11), (5, 3)])
def test_products_at_the_sizes_that_take_each_version(rows, columns):
    def descend(x, y, steps):
        total = np.zeros((x.shape[1], x.shape[1]))
        for _ in range(steps):
            total = total // 64 + x.T @ x - x.T @ y
        return total

    call = (numbers(rows, columns), numbers(rows, columns, high=5), 2)
    agrees(descend, call)
    agrees(lambda x, y, _: (x.T @ x, x.T @ y), call, says=[MIRRORED, TRANSPOSED, BANDED])


def test_the_versions_inside_a_time_loop_are_vectorized():
    def descend(x, y, out, steps):
        for _ in range(steps):
            out += x.T @ y

    text = lf.kernel(descend).source("schedule", numbers(3, 3), numbers(3, 3), numbers(3, 3), 1)
    copy = text[text.index("@rare", text.index("@no_overlap")) :]
    assert "@lanes" in copy[: copy.index("} else {")]


@pytest.mark.parametrize("columns", ["n", "i, n", "i + 1"])
@pytest.mark.parametrize(
    "step",
    ["total += a[0, j] * a[1, j] + a[2, j]", "for k in range(n): total += a[i, k] * a[k, j]"],
)
def test_a_row_that_overwrites_what_it_loaded_first_does_not_load_it_again(columns, step):
    kernel = define(f"""
def kernel(a, out):
    n = len(out)
    for i in range(n):
        pivot = out[i, i] + out[i, 0]
        for j in range({columns}):
            total = pivot
            {step}
            out[i, j] = total
""")
    check(kernel, *((numbers(n, n), numbers(n, n, high=5)) for n in (7, 16, 40)), targets=["cpu"])


def test_an_empty_range_of_columns_whose_length_wraps_gets_no_blocks():
    def kernel(a, out, first, last):
        for i in range(len(a)):
            for j in range(first, last):
                for k in range(len(a)):
                    out[i, j] += a[i, k] * a[k, j]

    squares = numbers(20, 20), numbers(20, 20, high=5)
    check(kernel, (*squares, 5, -(2**63)), (*squares, 1, 19), targets=["cpu"])
