"""`*` of any length, caches, decorators, functions as values, and what `except` sees."""

import functools
import itertools
import textwrap

import lanefold as lf
import numpy as np
import pytest
from oracle import check_program, define

DATA = np.array([3, -1, 4, 1])
HELPERS = """
import collections, functools, itertools
Pair = collections.namedtuple("Pair", "a b")
def three(x, y, z=10): return x + 2 * y + 3 * z
def rest(x, *more): return x, more, len(more)
def down(n): return 1 + down(n + 1) if n >= 0 else 0
@functools.cache
def paths(i, j): return 1 if i == 0 or j == 0 else paths(i - 1, j) + paths(i, j - 1)
@functools.lru_cache(typed=True)
def twice(x): return 2 * x
"""


@pytest.mark.parametrize(
    "body",
    [
        "m = [[int(v), int(v) + 1] for v in a]; return [list(row) for row in zip(*m)]",
        "keys, values = zip(*[(k, v / 2) for k, v in enumerate(a)]); return keys, values",
        "return list(zip(*[[1] * int(abs(v)) for v in a], strict=True))",
        "print(*a, sep='-'); print('x', *(v for v in a if v > 0), 'y')",
        "return max(0, *a), list(itertools.chain(*[[v, v] for v in a]))",
        "return three(*a[:2]), three(1, *a[2:]), three(*a[:2], z=0)",
        "return three(*a)",
        "return rest(*a), rest(1, 2, *a), Pair(*a[:2])",
        "return paths(25 + len(a), 25), twice(1), twice(1.0)",
        "seen = []\n@functools.lru_cache(maxsize=2)\ndef f(x):\n  seen.append(x)\n  return x + 1\n"
        "return [f(k % 3 if k > 3 else 1) for k in range(2 * len(a))], seen",
        "@functools.cache\ndef f(n): return n if n < 2 else f(n - 1) + f(n - 2)\n"
        "return f(70 + len(a))",
        "def plus(f): return lambda x: f(x) + len(a)\n@plus\n@plus\ndef g(x): return x\n"
        "return g(1)",
        "f = three if len(a) else rest; return f == three, f is rest, f != down, three == 1",
        "try:\n  if len(a): raise ValueError('bad', len(a), a[0])\n  return {1: 2}[3]\n"
        "except (KeyError, ValueError) as e: return e.args, len(e.args), e.args[-1] + 1",
    ],
)
def test_statements(body):
    source = f"{HELPERS}def kernel(a):\n{textwrap.indent(body, '    ')}"
    check_program(define(source), (DATA,), (DATA[:0],), targets=("cpu",))


def test_too_deep_a_recursion_can_be_caught():
    source = f"{HELPERS}def kernel(n):\n try: return down(n)\n except RecursionError: return -1"
    check_program(define(source), (0,), (-1,), targets=("cpu",))


def test_functions_as_arguments_compare_by_identity():
    def first(x):
        return x

    def make(n):
        return lambda x: x + n

    one, other = make(1), make(1)
    same = lf.kernel(lambda f, g: (f == g, f is first))
    for f, g in itertools.product((first, one, other), repeat=2):
        assert same(f, g) == same.py_func(f, g)


def test_a_cached_function_with_effects_is_refused():
    @functools.cache
    def noisy(x):
        print(x)

    with pytest.raises(lf.CompileError, match="cached function that prints"):
        lf.kernel(lambda: noisy(1))()
