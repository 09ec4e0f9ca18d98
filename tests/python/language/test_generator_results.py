"""Generators that leave a kernel, against CPython's."""

import gc
import inspect
import itertools
import resource

import lanefold as lf
import numpy as np
import pytest
from oracle import TARGETS, assert_same, contents

LIMIT = 5


def primes():
    multiples = {}
    for n in range(2, 2**40):
        if n not in multiples:
            yield n
        for p in multiples.pop(n, [n]):
            multiples.setdefault(n + p, []).append(p)


def chunks(items, size):
    chunk = []
    for item in items:
        chunk.append(item)
        if len(chunk) == size:
            yield chunk
            chunk = []
    if chunk:
        yield chunk


def frames(a, steps):
    for k in range(steps):
        a = np.roll(a, 1) + k
        yield k, a, f"frame {k}"


def one_buffer(n):
    buffer = np.zeros(2)
    for k in range(n):
        buffer += k
        yield buffer


def popped(items):
    while items:
        yield items.pop()


def up_to_the_limit():
    yield from range(LIMIT)


def squares(a):
    if len(a) > 9:
        raise ValueError("at once")
    return (v * v for v in a if v > 0)


def draws(rng, n):
    for _ in range(n):
        yield rng.random()


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(
    ("function", "make_arguments"),
    [
        (primes, tuple),
        (chunks, lambda: (np.arange(8), 3)),
        (chunks, lambda: (["a", "bc", "d"], 2)),
        (frames, lambda: (np.arange(3.0), 4)),
        (one_buffer, lambda: (4,)),
        (popped, lambda: ([[1], [2, 3], []],)),
        (up_to_the_limit, tuple),
        (squares, lambda: (np.arange(-2, 4),)),
        (draws, lambda: (np.random.default_rng(1), 3)),
        (lambda a: enumerate(zip(a, a[1:], strict=False)), lambda: (np.arange(4),)),
    ],
)
def test_items(function, make_arguments, target):
    def run(function):
        arguments = make_arguments()
        return contents((list(itertools.islice(function(*arguments), 50)), arguments), {})

    assert_same(run(lf.kernel(function, target=target)), run(function))


def test_it_runs_only_when_asked_and_sees_changes_to_arrays():
    @lf.kernel
    def running(a):
        for k in range(9):
            a[k] += a[0]
            yield a[k]

    a = np.array([1, 10, 100])
    items = running(a)
    assert inspect.isgenerator(items)
    assert a[0] == 1
    assert next(items) == 2
    a[0] = 5
    assert (next(items), next(items)) == (15, 105)
    with pytest.raises(IndexError):
        next(items)
    assert next(items, "over") == "over"
    with pytest.raises(ValueError, match="at once"):
        lf.kernel(squares)(np.arange(10))


def test_two_of_one_kernel_are_apart_and_outlive_it():
    kernel = lf.kernel(frames)
    first, second = kernel(np.zeros(2), 3), kernel(np.ones(2), 3)
    del kernel
    arrays = [a for pair in zip(first, second, strict=True) for _, a, _ in pair]
    del first, second
    gc.collect()
    assert [a[0] for a in arrays] == [0, 1, 1, 2, 3, 4]


def test_arrays_that_python_has_dropped_are_freed():
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    kept = [a for k, a, _ in lf.kernel(frames)(np.zeros(2**17), 2000) if k % 500 == 0]
    assert [a[0] for a in kept] == [k * (k + 1) / 2 for k in (0, 500, 1000, 1500)]
    assert resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before < 500_000


def test_a_change_that_it_could_not_see_is_an_error(monkeypatch):
    items = [1, 2, 3]
    waiting = lf.kernel(popped)(items), lf.kernel(up_to_the_limit)()
    assert [next(each) for each in waiting] == [3, 0]
    items.append(4)
    monkeypatch.setitem(globals(), "LIMIT", 2)
    for each in waiting:
        with pytest.raises(RuntimeError, match="changed while it waited"):
            next(each)


def test_a_list_that_it_yields_and_keeps_stays_one_list():
    def path(n):
        steps = []
        for k in range(n):
            steps.append(k)
            yield steps

    def rows(n):
        row = [1]
        for _ in range(n):
            yield row
            row = [1, *(row[k] + row[k + 1] for k in range(len(row) - 1)), 1]

    first, *_, last = lf.kernel(path)(3)
    assert first is last
    assert first == [0, 1, 2]
    assert list(lf.kernel(rows)(60)) == list(rows(60))
    waiting = lf.kernel(path)(3)
    next(waiting).clear()
    with pytest.raises(RuntimeError, match="changed while it waited"):
        next(waiting)
