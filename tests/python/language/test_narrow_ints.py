"""Arithmetic on small integers, for which back ends have many short cuts, some of them wrong."""

import os
import random

import numpy as np
import pytest
from oracle import check, define

SWEEP = int(os.environ.get("LANEFOLD_SWEEP", "1"))
SMALL = ["int8", "uint8", "int16", "int16", "uint16", "int32"]


def samples(dtype, seed, count=200):
    rng, info = np.random.default_rng(seed), np.iinfo(dtype)
    anywhere = rng.integers(info.min, info.max, count, dtype, endpoint=True)
    ends = rng.choice(np.array([info.min, info.max, 0, 1], dtype), count)
    return np.where(rng.random(count) < 0.3, ends, anywhere)


def loop_over(statement):
    return define(
        f"def kernel(a, b, out):\n s = 0\n for i in range(len(out)):\n  {statement}\n return s"
    )


@pytest.mark.parametrize("dtype", [np.int16, np.uint16])
@pytest.mark.parametrize("shift", [16, 20, 32, 40])
@pytest.mark.parametrize("product", ["np.uint64(a[i]) * np.uint64(b[i])", "np.uint64(a[i]) * 255"])
@pytest.mark.parametrize("use", ["out[i] = np.int16({})", "s += {}"])
def test_the_top_of_a_small_product(use, product, shift, dtype):
    kernel = loop_over(use.format(f"{product} >> {shift}"))
    check(kernel, (samples(dtype, 0), samples(dtype, 1), np.zeros(200, np.int16)))


def test_a_small_product_is_not_taken_for_a_wide_one():
    def kernel(k, a, out):
        for i in range(len(out)):
            out[i] = (3 + int(a[i])) * (-7 | k) % 5

    check(kernel, (5, np.arange(-40, 40), np.zeros(80, np.int64)))


@pytest.mark.parametrize("shift", [1, 4])
def test_the_top_of_a_wide_product_is_shifted_back(shift):
    kernel = loop_over(f"out[i] = (int(a[i]) * int(b[i]) >> 64 << {shift}) & 0xFFFF")
    check(kernel, (samples(np.int64, 0), samples(np.int64, 1), np.zeros(200, np.int64)))


@pytest.mark.parametrize("stride", [2, 3, 4])
@pytest.mark.parametrize("value", ["a[i] ^ b[i]", "max(a[i], b[i])", "a[i] // 3 ^ b[i]"])
@pytest.mark.parametrize("statement", ["out[{0} * i] = {1}", "out[i] = ({1}) + a[i // {0}]"])
def test_computed_bytes_are_spread_out(statement, value, stride):
    body = statement.format(stride, value)
    kernel = define(f"def kernel(a, b, out):\n for i in range(len(a)):\n  {body}")
    check(kernel, (samples(np.uint8, 0), samples(np.uint8, 1), np.zeros(800, np.uint8)))


def random_statement(chooser):
    wide = chooser.choice(["int", "np.int64", "np.int64", "np.int32", "np.uint32", "np.uint64"])
    places = chooser.choice([["i"], ["i"], ["i", "i + 1"], ["2 * i", "2 * i + 1"]])

    def element():
        return f"{wide}({chooser.choice('ab')}[{chooser.choice(places)}])"

    def term(depth):
        if depth == 0:
            return element()
        x, y = term(depth - 1), term(chooser.randrange(depth))
        number = chooser.choice([1, 3, 127, 128, 255, 256, 12345, 32767, 32768, 65535])
        shift = chooser.choice([1, 7, 8, 14, 15, 16, 17, 20, 24, 31, 32, 40])
        product = f"{element()} * {element()}"
        return chooser.choice(
            [
                f"({x} {chooser.choice('++-*&|^')} {y})",
                f"({x} {chooser.choice(['+', '*', '&', '//', '%'])} {number})",
                f"({x} >> {shift})",
                f"({x} << {min(shift, 16)})",
                f"({x} * {chooser.choice([y, number])} >> {shift})",
                f"({product} >> {shift})",
                f"({product} + {element()} * {element()})",
                f"({product} + {1 << min(shift - 1, 30)} >> {shift})",
                f"({x} + {y} + 1 >> 1)",
                f"abs({x} - {y})",
                f"min(max({x}, {wide}({0 if 'u' in wide else -number - 1})), {wide}({number}))",
            ]
        )

    value = term(chooser.randint(1, 3))
    if chooser.random() < 0.25:
        return f"s += {value}"
    return f"out[i] = np.{chooser.choice(SMALL)}({value if wide != 'int' else f'{value} & 127'})"


@pytest.mark.parametrize("seed", range(60 * SWEEP))
def test_random_fixed_point_code(seed):
    chooser = random.Random(seed)
    statement = random_statement(chooser)
    dtype = chooser.choice(SMALL[:-1])
    a, b = samples(dtype, seed, 400), samples(chooser.choice([dtype, *SMALL[:-1]]), seed + 1, 400)
    stored = statement.partition("np.")[2].partition("(")[0] if "out" in statement else "int8"
    check(loop_over(statement), (a, b, np.zeros(199, stored)), targets=["cpu"])
