"""Lists, dicts and ties in Numba's functions. `./dev numba` runs these on Numba too."""

import random

import numpy as np
import pytest
from either_numba import assert_is, numba, only_lanefold
from oracle import define

njit, types = numba.njit, numba.types
List, Dict = numba.typed.List, numba.typed.Dict

pytestmark = pytest.mark.filterwarnings("ignore:unsafe cast")


def compiled(body):
    lines = "\n".join(f"  {line}" for line in body.splitlines())
    return njit(define(f"def kernel():\n{lines}", List=List, Dict=Dict))


@pytest.mark.parametrize(
    ("body", "want"),
    [
        ("d = {}; d[1] = np.float32(1); d[2] = 0.1; return d", {1: 1.0, 2: float(np.float32(0.1))}),
        ("d = Dict(); d[np.uint8(1)] = np.int8(1); d[257] = 300; return d", {1: 44}),
        ("return {np.int8(1): np.int8(2), 300: 300, 3: 3}", {1: 2, 44: 44, 3: 3}),
        ("d = {1: 2.5, 2: 1}; d.setdefault(3, 4); return d", {1: 2.5, 2: 1.0, 3: 4.0}),
        (
            "d = dict()\nfor i in range(2):\n  if 0 in d: d[0] += 1\n  else: d[0] = np.int8(127)\n"
            "return d",
            {0: -128},
        ),
    ],
)
def test_a_dict_has_the_types_of_its_first_entry(body, want):
    got = compiled(body)()
    assert isinstance(got, Dict)
    assert repr(dict(got)) == repr(want)


@pytest.mark.parametrize(
    ("body", "want"),
    [
        ("x = List(); x.append(np.int8(1)); x.append(300); return x[1], 300 in x", (44, True)),
        ("x = List(); x.append((np.int8(1), 0.5)); x.append((300, 1)); return x[1]", (44, 1.0)),
        ("x = [np.int8(1)]; x.append(300); return x[1]", 300),
        ("d = {np.uint8(1): 0.5}; return d[257], d.get(2, 3), 513 in d", (0.5, 3.0, True)),
        ("d = {'a': 1, 'b': 2.5}; return d['a'], d['b']", (1, 2.5)),
    ],
)
def test_items_are_cast(body, want):
    assert_is(compiled(body)(), want)


def test_ties_fall_where_numbas_do():
    @njit
    def orders(a):
        by_key = sorted(range(len(a)), key=lambda k: k % 2)
        return (
            list(np.argsort(a)),
            by_key,
            list(np.argpartition(a, 4)),
            list(a.argsort(kind="mergesort")),
        )

    by_argsort, by_key, around, stable = orders(np.arange(20) % 2)
    assert by_argsort == [0, 18, 2, 4, 16, 6, 8, 14, 10, 12, 17, 15, 13, 9, 19, 7, 5, 3, 1, 11]
    assert by_key == by_argsort
    assert around == [12, 16, 8, 10, 14, 6, 17, 15, 2, 18, 0, 13, 4, 9, 19, 7, 5, 3, 1, 11]
    assert stable == [*range(0, 20, 2), *range(1, 20, 2)]


@njit
def put(table, key, value):
    table[key] = value


@njit
def take(table, key):
    return table.pop(key) if key >= 0 else table.popitem()[1]


@njit
def look(table, key):
    return table.get(key, -1.0), len(table), sum(list(table.values()))


def test_python_and_compiled_code_take_turns_on_a_dict():
    draw = random.Random(0)
    want = {key: key / 2 for key in range(60)}
    table = Dict(want.items())
    for _ in range(2000):
        key, move = draw.randrange(120), draw.randrange(12)
        if move < 5:
            put(table, key, move / 2)
            want[key] = move / 2
        elif move < 8 and key in want:
            assert take(table, key) == want.pop(key)
        elif move < 8:
            with pytest.raises(KeyError):
                take(table, key)
        elif move == 8:
            assert take(table, -1) == want.popitem()[1]
        elif move == 9 and key < 20:
            table[key] = want[key] = 7.0
        elif move == 10 and key < 20:
            assert list(table.items()) == list(want.items())
        assert look(table, key) == (want.get(key, -1), len(want), sum(want.values()))
        assert len(table) == len(want)


def test_python_and_compiled_code_take_turns_on_a_list():
    push, bump = njit(lambda x, v: x.append(v)), njit(lambda x, k: x.insert(k, x.pop(k) + 1))
    items, want = List(range(40)), list(range(40))
    for k in range(100):
        push(items, k)
        bump(items, k)
        want.append(k)
        want[k] += 1
        if k % 9 == 0:
            items[0] = want[0] = -k
        assert njit_last(items) == (want[0], want[-1])
    assert list(items) == want


@njit
def njit_last(items):
    return items[0], items[-1]


def test_a_list_of_arrays_gives_views_of_them():
    rows = List([np.full(3, k) for k in range(50)])
    tail = njit(lambda rows, k: rows[k][1:])
    for k in (3, 7):
        tail(rows, k)[0] = -1
        assert list(rows[k]) == [k, -1, k]
    rows[3] = np.zeros(2, int)
    assert list(tail(rows, 3)) == [0]


@only_lanefold
def test_a_call_does_not_touch_the_items():
    table = Dict((key, 0.0) for key in range(100))
    for key in range(100, 200):
        put(table, key, 1.0)
        assert look(table, key)[:2] == (1.0, key + 1)
    assert len(table._own) <= 101
    assert table[199] == 1


@only_lanefold
def test_an_error_leaves_a_dict_that_works():
    @njit
    def fill(table, keys):
        for k in range(len(keys) + 1):
            table[keys[k]] = 1.0

    table = Dict((key, 0.0) for key in range(50))
    with pytest.raises(IndexError):
        fill(table, np.arange(40, 90))
    assert all(look(table, key)[0] == value for key, value in dict(table).items())
