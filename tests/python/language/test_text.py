"""Strings and `print`, against CPython."""

import lanefold as lf
import numpy as np
import pytest
from oracle import check_program, define

TEXTS = ["", " Größe, 12 ,x\n", "a,b,,c", "42", "The cat and the hat " * 5, "-1.5e3", "ǅ😀ß"]


@pytest.mark.parametrize(
    "expression",
    [
        "len(s), s[1:-1], s[::-1], s + '!', s * 2, 'a' in s, s < 'b', s == '42', bool(s)",
        "s[0], s[-1], ord(s[0]), chr(ord(s[0]) + 1)",
        "s.upper(), s.lower(), s.title(), s.strip(), s.lstrip('a,'), s.rstrip(), s.capitalize()",
        "s.split(), s.split(','), s.split(',', 1), s.rsplit(',', 1), s.splitlines()",
        "s.find('a'), s.rfind(','), s.count('at'), s.replace('a', 'xy'), s.partition(',')",
        "s.index('a')",
        "s.startswith('a'), s.endswith(('c', '2')), s.isdigit(), s.isalpha(), s.isspace()",
        "'-'.join(s), ''.join(c for c in s if c.isalnum()), sorted(s), list(reversed(s))",
        "s.zfill(5), s.ljust(7, '.'), s.center(9), s.removeprefix('a,')",
        "int(s)",
        "float(s)",
        "{word: len(word) for word in s.lower().split()}, set(s)",
        "f'{s!r:>12}|{len(s):04d}|{len(s) / 3:.2f}|{s=}', '%s %5.1f' % (s, 2)",
        "'{} {k}'.format(s, k=1)",
        "str(len(s) - 7), str(len(s) / 7), repr(s), str((s, [1.5], None)), hex(len(s))",
        "print(s, len(s), np.arange(3) / 2, sep='|', end='.'), print(), print([s], {1: s})",
    ],
)
def test_expressions(expression):
    check_program(define(f"def kernel(s): return {expression}"), *((text,) for text in TEXTS))


def test_output_keeps_its_place_among_stores_and_errors():
    def kernel(a, n):
        for i in range(n):
            a[i] = i
            print(i, a, a[i], np.float32(i) / 3)

    check_program(kernel, (np.zeros(3), 3), (np.zeros(2), 3))


def test_many_strings_need_few_versions():
    kernel = lf.kernel(lambda s: s.count("a"))
    assert [kernel("a" * n) for n in range(100)] == list(range(100))
    assert kernel._versions <= 4


def test_a_string_that_has_to_be_a_constant_stays_one():
    kernel = lf.kernel(lambda name: np.zeros(1, name))
    for name in ("int8", "int16", "int32", "int64", "float32", "float64"):
        assert kernel(name).dtype == name
