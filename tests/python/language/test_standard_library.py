"""The parts of Python's standard library that kernels have, against CPython."""

import collections
import copy
import dataclasses
import enum
import functools
import heapq
import itertools
import math
import operator
import random
import sys
import time
import typing
from collections import Counter, OrderedDict, defaultdict, deque

import lanefold as lf
import numpy as np
import pytest
from oracle import check, check_program, define

RANDOM = np.random.default_rng(0)


class Color(enum.Enum):
    RED = 1
    GREEN = 2
    CRIMSON = 1


class Level(enum.IntEnum):
    LOW = 3
    HIGH = 5


class Point(typing.NamedTuple):
    x: float
    y: float = 0.5
    tag: str = "a"


@dataclasses.dataclass(frozen=True)
class Event:
    time: float
    kind: str = "a"


class RefusalError(Exception):
    def __init__(self, code):
        super().__init__(f"refused with {code}")
        self.code = code


class Cell:
    def __init__(self, rest, is_marked):
        self.rest, self.counts = rest, [0]
        if is_marked:
            self.mark = 1.5


def affine(x, scale=1, *, shift=0):
    return x * scale + shift


TRIPLED = functools.partial(affine, scale=3)
AT_LEAST_TWO = functools.partial(max, 2)
ACTIVATIONS = {"tanh": math.fabs, "relu": lambda x: max(x, 0), "affine": affine}
OPERATIONS = {"+": operator.add, "^": operator.pow, "m": max, "h": math.hypot}


def check_expression(parameters, expression, *calls):
    names = {**globals(), "collections": collections, "heapq": heapq, "sys": sys}
    names.update(itertools=itertools, defaultdict=defaultdict)
    function = define(f"def kernel({parameters}): return {expression}", **names)
    check_program(function, *calls, targets=["cpu"])


def test_an_ordered_dict_under_random_changes():
    def change(table, steps):
        seen = []
        for what, key in steps.tolist():
            try:
                if what < 4:
                    table[key] = len(seen)
                elif what < 6:
                    table.move_to_end(key, what == 4)
                elif what < 8:
                    seen.append(table.popitem(last=what == 6))
                else:
                    seen.append((table.pop(key, -1), next(iter(table), -1)))
            except KeyError:
                seen.append((what, -2))
        return seen, list(table.items()), list(reversed(table)), table.copy()

    moved = OrderedDict((k, -k) for k in range(9))
    moved.move_to_end(3)
    moved.move_to_end(7, last=False)
    calls = [(moved, RANDOM.integers(0, (9, keys), (600, 2))) for keys in (3, 12, 90)]
    check_program(change, *calls)
    ours = moved.copy()
    lf.kernel(change)(ours, calls[1][1])
    change(moved, calls[1][1])
    assert ours == moved


def test_moving_a_key_ends_a_loop_over_an_ordered_dict():
    def rotate(count, moved):
        table = OrderedDict.fromkeys(range(count), 0)
        for _ in table:
            table.move_to_end(moved)
        return table

    check_program(rotate, (8, 0), (8, 7), (3, 1))


@pytest.mark.parametrize(
    "expression",
    [
        "OrderedDict(a) == OrderedDict(b), OrderedDict(a) == b, a == OrderedDict(b)",
        "a | OrderedDict(b), OrderedDict(a) | b, a | defaultdict(int, b), Counter(a) | b",
        "Counter(a) + Counter(b), Counter(a) - Counter(b), +Counter(a), -Counter(a)",
        "Counter(a) | Counter(b), Counter(a) & Counter(b), list(Counter(a, z=2).elements())",
        "Counter(a) <= Counter(b), Counter(a) > Counter(b), Counter(a) != Counter(b)",
    ],
)
def test_operators_of_dicts(expression):
    tables = {"x": 2, "y": -1}, {"y": -1, "x": 2}, {"w": 0, "y": 3, "x": 2}, {"x": 1, "v": -4}
    check_expression("a, b", expression, *itertools.product(tables, tables))


@pytest.mark.parametrize("change", ["a += b", "a -= b", "a |= b", "a &= b", "a.subtract(b)"])
def test_a_counter_changed_in_place(change):
    function = define(f"def kernel(a, b):\n    {change}\n    return list(a.items())")
    same = Counter("abb")
    check_program(function, (Counter("aabccc"), Counter(a=5, c=1, d=2, e=-1)), (same, same))


@pytest.mark.parametrize(
    "expression",
    [
        "[(k, list(g)) for k, g in itertools.groupby(x)]",
        "[(k, next(g)) for k, g in itertools.groupby(x, lambda v: v // 2)]",
        "[k for k, _ in itertools.groupby(v % 2 for v in x)]",
        "[list(g) for _, g in list(itertools.groupby(x))]",
        "list(itertools.combinations_with_replacement(x, 3))",
        "list(itertools.filterfalse(None, x)), list(itertools.accumulate(x, initial=9))",
        "list(itertools.product(enumerate(x), (v for v in x if v)))",
        "[list(itertools.combinations(x, r)) for r in range(len(x) + 2)]",
        "[list(itertools.combinations_with_replacement(x[:3], r)) for r in range(len(x))]",
        "list(itertools.product('ab', x[:2], repeat=len(x) // 3))",
        "list(itertools.product(*[range(v + 1) for v in x]))",
        "list(itertools.islice(itertools.count(0.1, 0.1), len(x) + 9))",
        "list(iter(([-1] + x).pop, -1))",
        "sorted(x, key=functools.cmp_to_key(lambda a, b: b // 2 - a // 2))",
        "math.gcd(*x), math.lcm(*x), math.hypot(*x[:1])",
        "deque(x, 9) + deque(x), '{a}'.format(**{'a': v for v in [0] + x})",
        "list(heapq.merge(sorted(x), range(3), [1.0]))",
        "list(heapq.merge(sorted(x)[::-1], [3, 2, 0], key=lambda v: v // 2, reverse=True))",
    ],
)
def test_iterators(expression):
    check_expression("x", expression, ([0, 0, 1, 3, 3, 2, 0],), ([4],), ([4][:0],))


def test_a_product_reads_its_lists_first():
    def grow(items):
        for a, b in itertools.product(items, items):
            items[0] += a * b
        return items

    check_program(grow, ([1, 2, 3],))


def test_fsum_is_exact():
    wide = [RANDOM.normal(size=60) * 2.0 ** RANDOM.integers(-200, 200, 60) for _ in range(50)]
    ties = [2.0 ** RANDOM.integers(-2, 3, 7).clip(-2, 0).dot(np.diag([53] * 7)) for _ in range(50)]
    edges = (
        *([], [1e100, 1, -1e100], [1e16, 1, 1e-16], [1e16, -1, -1e-16], [-0.0], [1e308, 1e308]),
        *([math.inf, 1], [math.inf, -math.inf], [math.nan, math.inf], [math.inf, 1e308, -1e308]),
    )
    signed = [tie * RANDOM.choice([-1, 1], 7) for tie in ties]
    calls = [(np.array(x, float),) for x in (*wide, *signed, *edges)]
    check_program(lambda x: (math.fsum(x), math.fsum(-v for v in x)), *calls, targets=["cpu"])


@pytest.mark.parametrize(
    "expression",
    [
        "TRIPLED(n), TRIPLED(n, scale=2, shift=1), AT_LEAST_TWO(n), list(map(TRIPLED, range(n)))",
        "functools.partial(affine, n, shift=n)(2), functools.partial(round, ndigits=1)(n / 3)",
        "[f(1) for f in [functools.partial(affine, shift=k) for k in range(n)]]",
        "[OPERATIONS[name](n, 2) for name in '+^mh']",
        "operator.itemgetter(2, 0)((n, 2, 3)), operator.attrgetter('y', 'x')(Point(n))",
        "operator.getitem(np.arange(3), n), operator.contains(range(3), n), operator.not_(n)",
        "operator.itemgetter(n)(np.arange(3))",
        "Point(n), Point(n, tag='b')._asdict(), Point._make([n, 2, 3])",
        "Point._make(range(n))",
        "dataclasses.replace(Event(n, 'b'), time=1.5)",
        "[color.name for color in Color], len(Color), [int(level) for level in Level]",
        "Color(n).name",
        "Level(n) + 1, Level(n).name, Level.HIGH.name, Level(n).value, Level(n)",
        "n * sys.float_info.epsilon, math.ulp(n), math.ulp(0), math.ulp(sys.float_info.max)",
        "n.to_bytes(9, 'little'), (-n * 43).to_bytes(signed=True), (n * 60).to_bytes()",
        "[ACTIVATIONS[name](-n) for name in ACTIVATIONS], ACTIVATIONS.get('x', abs)(n)",
        "ACTIVATIONS['relu' * n](n)",
        "dataclasses.asdict(Event([Event(n)])), dataclasses.astuple(Event({n: Point(n)}))",
        "hasattr(n, 'shape'), hasattr(np.ones(n), 'shape'), hasattr([n], '__len__')",
        "hasattr(Event(n), 'kind'), hasattr(Event(n), 'size'), getattr(Event(n), 'size', 7)",
    ],
)
def test_functions_and_classes(expression):
    check_expression("n", expression, (1,), (3,), (5,))


def test_a_partial_from_outside_may_change():
    kernel = lf.kernel(lambda f: f(2))
    for scale in 3, 4, 1.5:
        assert kernel(functools.partial(affine, scale=scale)) == 2 * scale


def test_copies():
    def change(grid, table, a):
        deep, flat = copy.deepcopy((grid, table)), copy.copy(grid)
        deep[0][0][0] = deep[1]["a"][0][0] = flat[1][0] = copy.copy(a)[0] = 9
        flat.append([len(copy.deepcopy(deque([{1}, {2}], 3)))])
        return deep, flat

    check_program(change, ([[1, 2], [3]], {"a": [np.zeros(2)]}, np.ones(2)))


def test_a_deep_copy_never_splits_a_shared_row():
    def repeated(n):
        return copy.deepcopy([[0, 0]] * 2), n

    with pytest.raises(ValueError, match="one object twice"):
        lf.kernel(repeated)(1)


@pytest.mark.parametrize(
    "expression",
    [
        "text.translate(str.maketrans('ab', 'bé', 'c')), text.translate({97: 'xyz', 98: None})",
        "str.maketrans({'a': text, 7: None})",
        "text.encode(), list(text.encode('utf-16')), text.encode().decode(), bytes(text, 'utf8')",
        "text.encode() + b'!', 2 * bytearray(text.encode()), bytes(len(text)), bytearray()",
        "bytes(ord(letter) for letter in text), bytearray(b'ab').copy()",
        "bytes(np.arange(len(text), dtype=np.int16))",
    ],
)
def test_text_and_bytes(expression):
    check_expression("text", expression, ("abcd",), ("añb€",), ("",), ("b" * 99,))


def test_a_sieve_in_a_bytearray():
    def primes(n):
        marks = bytearray([1]) * n
        marks[:2] = b"\0\0"
        for k in range(2, n):
            if marks[k]:
                marks[k * k :: k] = bytes(len(range(k * k, n, k)))
        return sum(marks), marks

    check_program(primes, (2,), (300,))
    with pytest.raises(ValueError, match="as many bytes"):
        lf.kernel(primes)(1)


def test_new_bytes_cannot_be_changed():
    def change(n):
        items = bytes(n)
        items[0] = 1

    with pytest.raises((TypeError, ValueError), match="read-only"):
        lf.kernel(change)(2)


def test_a_comprehension_of_any_length_is_unpacked():
    def fields(line):
        first, *rest = [int(word) for word in line.split()]
        a, b = (value for value in rest if value > 0)
        return first, a, b

    check_program(fields, ("1 2 -3 4",), ("1 2",), ("",), ("1 2 3 4",), targets=["cpu"])


def test_a_dict_or_set_comprehension_is_made_before_it_is_unpacked():
    def keys(n):
        a, b = {k: n for k in (3, 4)}
        (c,) = {k // 9 for k in range(n)}
        return a, b, c

    check_program(keys, (2,), (10,))


def test_the_attributes_of_a_caught_exception():
    def codes(n):
        try:
            raise RefusalError(n)
        except RefusalError as error:
            return error.code + 1 if n else error.other

    check_program(codes, (4,), (0,), targets=["cpu"])


def test_triangular_draws():
    def draws(source, mode):
        return [(source.triangular(), source.triangular(1, 5, mode)) for _ in range(20)]

    assert lf.kernel(draws)(random.Random(1), 2.0) == draws(random.Random(1), 2.0)


def test_the_clock_is_read_when_the_kernel_runs():
    kernel = lf.kernel(lambda: time.perf_counter())
    for _ in range(2):
        assert time.perf_counter() <= kernel() <= time.perf_counter()


def test_a_partial_leaves_no_trace_on_other_targets():
    check(lambda x: functools.partial(affine, scale=2)(x), (np.arange(5.0),))


def test_a_dict_of_closures():
    def apply(name, x):
        functions = {"shift": lambda v: v + x, "square": lambda v: v * v, "abs": abs}
        return functions[name](x)

    check_program(apply, *((name, -3.0) for name in ("shift", "square", "abs", "none")))


def test_a_function_in_a_table_may_be_replaced():
    kernel = lf.kernel(lambda table, key: table[key](3))
    table = {0: affine, 1: lambda x: x + 1}
    assert (kernel(table, 0), kernel(table, 1)) == (3, 4)
    table[1] = lambda x: x + 2
    assert kernel(table, 1) == 5


def test_copies_of_instances():
    def change(outer, n):
        chain = None
        for k in range(n):
            chain = Cell(chain, k % 2)
        deep, flat, other = copy.deepcopy(chain), copy.copy(chain), copy.deepcopy(outer)
        deep.rest.counts[0] = flat.counts[0] = other.counts[0] = 7
        setattr(flat, "mark", 2)  # noqa: B010
        return chain, deep, flat, other, hasattr(deep, "mark"), getattr(deep.rest, "mark", None)

    check_program(change, (Cell(None, True), 2), (Cell(Cell(None, False), False), 5))


def test_the_middle_of_a_deque():
    def change(items, place):
        items.insert(place, 9)
        del items[place - 1]

    check_program(change, *((deque([1, 2, 3], m), k) for k in range(-5, 6) for m in (None, 3)))


NEXT_COLOR = {(Color.RED, Level.LOW): Color.GREEN, (Color.GREEN, Level.HIGH): Color.RED}


def test_members_of_enums_in_the_callers_containers():
    def walk(color, levels, seen):
        for level in levels:
            color = NEXT_COLOR.get((color, level), color)
            seen[color] = seen.get(color, 0) + color.value * level
            seen[Color(1)] += color is Color.CRIMSON
        levels.append(Level.LOW)
        return color, color.name, levels[0].name, [each in seen for each in Color], f"{color}"

    kernel = lf.kernel(walk)
    for color, levels in itertools.product(Color, ([Level.HIGH], [Level.LOW, 5, Level.HIGH][::-1])):
        ours, theirs = ((color, list(levels), {Color.RED: 1}) for _ in range(2))
        assert repr((kernel(*ours), ours)) == repr((walk(*theirs), theirs))


def test_settings_of_many_types():
    def scaled(settings):
        return settings["wave"](settings["start"].copy()[0]) * settings["count"]

    check_program(scaled, ({"count": 3, "wave": math.fabs, "start": -np.ones(2)},))


def test_a_decorator_that_uses_wraps():
    def doubled(n):
        def twice(function):
            @functools.wraps(function)
            def wrapper(x):
                return 2 * function(x)

            return wrapper

        return twice(affine)(n)

    check_program(doubled, (3,))
