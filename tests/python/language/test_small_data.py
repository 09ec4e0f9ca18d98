"""Ints that a loop loads, or makes of floats, are exact on both sides of its test of their size."""

import lanefold as lf
import numpy as np
import pytest
from oracle import check, define

BODIES = {
    "square": "total += (int(k[i]) - int(k[i - 1])) ** 2 % 1009",
    "sum of products": "total += int(k[i]) * int(k[i - 1]) // 2**40",
    "cube": "out[i] = int(k[i] >> 21) ** 3 % 97",
    "digits": "r, c = divmod(int(k[i]) * 97, n); out[c] += r % 5",
    "cells": "j = math.floor(x[i]); out[j % n] += x[i] - j; out[(j + 1) % n] += 1",
    "under a branch": "if i % 3 != 1: out[i] = (int(k[i]) * 400 + 7) // 146097 / 2",
}
EDGES = [sign * 2**bits + off for bits in (19, 29, 40, 61) for sign in (1, -1) for off in (-1, 0)]


def kernel_with(body):
    loop = f" for i in range(1, len(k)):\n  {body}"
    return define(f"def kernel(k, x, n, out):\n total = 0\n{loop}\n return total")


def arguments(edge):
    k = np.arange(-30, 40) * 7
    k[36:38] = edge, -edge // 2**12
    return k, k * 1.25, 11, np.zeros(70)


@pytest.mark.parametrize("name", BODIES)
def test_ints_at_each_limit(name, monkeypatch):
    edges = [edge for edge in EDGES if name != "sum of products" or abs(edge) < 2**41]
    calls = [arguments(edge) for edge in edges]
    check(kernel_with(BODIES[name]), *calls)
    monkeypatch.setenv("LANEFOLD_EAGER_SCHEDULE", "1")
    check(kernel_with(BODIES[name]), *calls, targets=["cpu"])


def test_the_usual_side_has_no_excess():
    text = lf.kernel(kernel_with(BODIES["digits"])).source("small-data", *arguments(0))
    assert "excess" in text and "excess" not in text.rpartition("} else {")[2]


def phases(step, period, out):
    phase = -0.0
    for i in range(len(out)):
        out[i] = phase = (phase + step) % period


@pytest.mark.parametrize("step", [0.75, -0.75, -0.0, 3.0, 1e-320, np.inf, np.nan])
def test_a_float_that_seldom_wraps(step):
    check(phases, *[(np.float64(step), period, np.zeros(9)) for period in (3.0, -3.0, np.inf)])


def powers(x, exponent, out):
    for i in range(len(x)):
        out[i] = float(x[i]) ** exponent


def test_the_guard_asks_nothing_of_an_exponent():
    text = lf.kernel(powers).source("guard", np.ones(9), 1.25, np.ones(9))
    tests = [line for line in text.splitlines() if "@rare" in line]
    assert "check" in text.rpartition("} else {")[2] and len(tests) == 1
