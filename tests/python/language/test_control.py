"""Recursion, generators, closures, keywords, `match` and `try`, against CPython."""

import lanefold as lf
import numpy as np
import pytest
from oracle import check_program, define

DATA = np.random.default_rng(1).integers(-9, 9, 30)
VECTORS = [(DATA,), (DATA[:0],), (DATA[:1],)]


def fibonacci(n):
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)


def is_even(n):
    return n == 0 or is_odd(n - 1)


def is_odd(n):
    return n != 0 and is_even(n - 1)


def merge_sorted(a):
    if len(a) < 2:
        return a
    left, right = merge_sorted(a[: len(a) // 2]), merge_sorted(a[len(a) // 2 :])
    out, i, j = np.empty_like(a), 0, 0
    for k in range(len(a)):
        takes_left = j == len(right) or (i < len(left) and left[i] <= right[j])
        out[k] = left[i] if takes_left else right[j]
        i, j = i + takes_left, j + (not takes_left)
    return out


def quick_sorted(items):
    if not items:
        return []
    pivot, rest = items[0], items[1:]
    lower = quick_sorted([x for x in rest if x < pivot])
    return [*lower, pivot] + quick_sorted([x for x in rest if x >= pivot])


def ways(n, known):
    if n not in known:
        known[n] = 1 if n < 2 else ways(n - 1, known) + ways(n - 2, known)
    return known[n]


def arrangements(items):
    if len(items) <= 1:
        yield items
        return
    for k in range(len(items)):
        for rest in arrangements(items[:k] + items[k + 1 :]):
            yield [items[k]] + rest


def flattened(tree):
    out = []
    for item in tree:
        out += flattened(item) if isinstance(item, list) else [item]
    return out


def test_recursion():
    check_program(fibonacci, (0,), (15,))
    check_program(is_even, (10,), (7,))
    check_program(merge_sorted, *VECTORS)
    check_program(quick_sorted, (DATA.tolist(),), ([],))
    check_program(ways, (60, {}), (5, {3: 100}))
    check_program(lambda n: list(arrangements(list(range(n)))), (0,), (4,))
    check_program(flattened, ([1, [2, [3, 4.5], []], [[[5]]]],))


def test_a_nested_function_that_recurses_and_assigns_outer_variables():
    def queens(n):
        found, columns = 0, []

        def place(row):
            nonlocal found
            if row == n:
                found += 1
            for c in range(n):
                if all(c != d and abs(c - d) != row - r for r, d in enumerate(columns)):
                    columns.append(c)
                    place(row + 1)
                    columns.pop()

        place(0)
        return found

    check_program(queens, (6,), (1,))


def test_endless_recursion_raises():
    for target in ("cpu", "interpreter"):
        with pytest.raises(RecursionError):
            lf.kernel(is_even, target=target)(-1)


def sum_from(a, k, trail):
    trail.append(k)
    if a[k] == -9:
        raise ValueError("low", k, trail)
    return a[k] if a[k] == 0 else 100 // int(a[k] - 8) + sum_from(a, k + 1, trail)


def test_try_around_a_recursion():
    def kernel(a, trail):
        try:
            try:
                return sum_from(a, 0, trail)
            finally:
                trail.append(-1)
        except ZeroDivisionError:
            return sum_from(a[:2], 0, trail)
        except ValueError as error:
            return str(error)

    arrays = [1, 2, 0], [1, 2], [1, 0, 8], [3, 4, 8], [1, -9], []
    check_program(kernel, *((np.array(a, int), []) for a in arrays))


def test_a_recursion_that_catches_its_own_errors():
    def kernel(a):
        def descend(k):
            value = int(a[k])
            try:
                return value + descend(k + 1)
            except IndexError:
                return 1000

        return descend(0)

    check_program(kernel, *VECTORS)


def test_a_limit_of_kernels_is_not_caught():
    def kernel(n):
        try:
            return len([n * 16 for _ in range(n % 3)])
        except Exception:
            return -1

    with pytest.raises(OverflowError, match="more bits"):
        lf.kernel(kernel)(2**62)


def test_helpers_that_each_call_the_next_twice():
    doubling = "".join(f"def f{k + 1}(x): return f{k}(f{k}(x))\n" for k in range(20))
    assert lf.kernel(define(f"def f0(x): return x + 1\n{doubling}kernel = f20"))(0) == 2**20


HELPERS = """
def pairs(a):
    for i in range(len(a) - 1):
        if a[i] > 7:
            return
        yield a[i], a[i + 1]
def counting():
    n = 0
    while True:
        yield n
        n += 1
def both(a):
    yield from pairs(a)
    yield from pairs(a[::-1])
def options(x, *rest, gain=1, **others):
    return x * gain + sum(rest) + others.get("bias", 0), list(others)
def after_a_store(a, items):
    a[0] = 7
    return list(items)
def adder(k):
    return lambda x: x + k
def counter():
    n = 0
    def step():
        nonlocal n
        n += 1
        return n
    return step
class Refused(ValueError):
    pass
def strict(x):
    if x < 0:
        raise Refused("negative", x)
    return x
"""


@pytest.mark.parametrize(
    "body",
    [
        "return list(pairs(a)), [x for x, _ in both(a)]",
        "g = counting(); next(g); return [(k, v) for k, v in zip(g, a)], next(g)",
        "g = pairs(a); return next(g), next(g)",
        "g = (int(v) for v in a if v > 0); first = next(g, None); return first, sum(g), sum(g)",
        "i = iter(a); return list(zip(i, i))",
        "a = np.zeros(1); return after_a_store(a, (a[0] + k for k in range(2)))",
        "return (lambda g: tuple(g))(len(a) + k for k in range(2))",
        "for k in counting():\n  if k >= len(a): return k",
        "return options(2, 3, 4, gain=5, bias=len(a), more=1), options(1)",
        "named = {'gain': 2, 'bias': len(a)}; return options(1, **named)",
        "fs = [adder(v) for v in a]; return [f(1) for f in fs]",
        "fs = [lambda: k for k in range(len(a))]; return [f() for f in fs]",
        "c, d = counter(), counter()\nfor _ in a: c()\nreturn c(), d()",
        "match a.tolist():\n  case []: return 0\n  case [x]: return x\n  case [_, *r]: return r",
        "match len(a), 'k':\n  case (0 | 1) as n, _: return n\n  case n, 'k': return -n",
        "match {'n': len(a)}:\n  case {'n': 0}: return 'none'\n  case {'n': int(n)}: return n",
        "try: return a[3]\nexcept IndexError: return -1",
        "try: x = 1 // len(a)\nexcept ArithmeticError: x = None\nelse: x += 1\nreturn x",
        "try: return {1: 2}[len(a)]\nexcept (KeyError, IndexError) as e: return str(e)",
        "try: a[0] = 99; a[1] = 98; a[40] = 97; a[2] = 96\nexcept LookupError: pass",
        "try: a[0] = 99; a[1] = 98\nfinally: print('done', a[:3])",
        "try: return 1\nfinally: a[:] = 0",
        "n = 0\nfor v in a:\n  try: n += strict(v)\n"
        "  except Refused: continue\n  finally: n += 100\nreturn n",
        "try: return [strict(v) for v in a]\nexcept ValueError as e: print(e); raise",
        "try: return [strict(v) for v in a]\nexcept KeyError: return 0",
        "try:\n  try: a[5]\n  except IndexError: raise KeyError(5)\nexcept Exception: return 0",
        "try: assert len(a) > 1, 'short'\nexcept AssertionError as e: return str(e)",
        "try: return int('12x' if len(a) else '12')\nexcept ValueError: return None",
        "try: return a.max()\nexcept ValueError: return 0",
    ],
)
def test_statements(body):
    source = HELPERS + "def kernel(a):\n" + "".join(f"    {line}\n" for line in body.splitlines())
    check_program(define(source), *VECTORS)


def test_a_changing_global_gives_the_same_bits_in_a_recursion():
    source = "def kernel(x, n): return x**POWER if n == 0 else kernel(x, n - 1)\n"
    function = define(source)
    kernel, x = lf.kernel(function), np.linspace(0.1, 9, 999)
    for power in (2.5, 1.5, 3.0, 0.5):
        function.__globals__["POWER"] = power
        assert np.array_equal(kernel(x, 1), lf.kernel(function)(x, 1))
