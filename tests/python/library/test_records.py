"""Structured arrays, datetime64 and timedelta64, against NumPy."""

import numpy as np
import pytest
from oracle import check_program, define

INNER = np.dtype([("low", "i2"), ("high", "u1")])
FIELDS = [
    ("id", "i4"),
    ("place", "f4", (2,)),
    ("mass", "f8"),
    ("on", "?"),
    ("span", INNER),
    ("at", "M8[s]"),
]


def table(dtype):
    return np.array([(k, (k, -k), 1.5 * k, k % 2, (-k, k), 100 * k) for k in range(5)], dtype)


def kernel_of(body, **names):
    lines = "".join(f"    {line}\n" for line in body.splitlines())
    return define(f"def kernel(a, b):\n{lines}", **names)


@pytest.mark.parametrize(
    "body",
    [
        "return a['mass'] * 2, a['place'][:, 1], a['span']['low'], a['at'], a.shape, len(a)",
        "return a[1], a[-1]['id'], a[2][2], a[1:4], a[::-2], a[a['on']], a[np.argsort(-a['mass'])]",
        "return a[7]",
        "return a[len(b) - 6]",
        "return a[len(b), ...]",
        "a[len(b)] = 0",
        "a[len(b)] = b[0]",
        "a[-len(b)]['at'] = b[2 - len(b)]['at']; return a[a['id'] + 1]",
        "for p in a:\n  p['place'][0] += p['mass']\n  p['span']['high'] = 9\n  p['on'] = p['id']",
        "a['mass'] *= 2; a[0] = a[3]; a[1:3] = b[:2]; a['id'][4] = -1",
        "first = a[0]; a[0] = a[1]; return first['id'], b.copy()",
        "c = np.zeros(3, a.dtype); c[1] = a[1]; c['mass'] = 7; return c, np.zeros_like(b)",
        "c = np.empty(2, dtype=INNER); c[0] = (1, 2); c[1] = 3; low, high = c[0]; return c, high",
        "return sum(p['mass'] for p in a if p['on']), [p for p in b if p['id'] > 2]",
    ],
)
def test_structured_arrays(body):
    packed, padded = table(FIELDS), table(np.dtype(FIELDS, align=True))
    check_program(kernel_of(body, INNER=INNER), (packed, packed[::-1]), (padded, padded))


@pytest.mark.parametrize(
    "body",
    [
        "return a['name'], a['z'] * 2, a[1]['z'], a[2]['name'] + '!', b[0]['pair']",
        "return a[a['name'] != ''], [p['name'] + '.' for p in b]",
        "a[0]['name'] = 'longer'; a[1]['z'] = 1j; a['pair'] *= 1j; a[2] = b[1]; a['z'][2] += 1",
        "for p in a:\n  p['name'] = p['name'].upper()\n  p['pair'][1] = p['z']",
        "b[0] = (1, 'x', 2, 3j); b['name'][1:] = 'yz'",
    ],
)
def test_fields_of_text_and_complex_numbers(body):
    fields = [("id", "u1"), ("name", "U3"), ("z", "c8"), ("pair", "c16", (2,))]
    a = np.array([(k, "abc"[k:], k - 1j, (k, 2j)) for k in range(4)], fields)
    check_program(kernel_of(body), (a, a[::-1].copy()))


def test_dates_convert_to_and_from_months():
    def kernel(a, b):
        months, years = a.astype("M8[M]"), a.astype("M8[Y]")
        return months, a - months, years.astype("M8[W]"), b + np.timedelta64(1, "D"), b[0] < a[0]

    hours = np.random.default_rng(0).integers(-(10**8), 10**8, 20_000).astype("M8[h]")
    hours[:4] = "2000-02-29T23", "1900-03-01", "1969-12-31T01", "NaT"
    check_program(kernel, (hours, hours.astype("M8[M]")))


def test_fields_as_attributes():
    def kernel(a):
        a[1].mass = a.mass.sum()
        return a.id, a[2].place

    check_program(kernel, (table(FIELDS).view(np.recarray),))


@pytest.mark.parametrize(
    "body",
    [
        "return a + b, a - b, b + a, a[1:] - a[:-1], b - b[0], b + 1, -b, abs(b), np.diff(a)",
        "return a < a[1], a == a, a != a, b >= np.timedelta64(1, 'D'), b > 0, np.isnat(b)",
        "return b * 2, 1.5 * b, b / 2, b // -7, b / 0, b / b[0], b // b[0], b % b[0], b / 0.3",
        "return a[0], a[0] + b[0], b[2], b[0] / np.timedelta64(1, 'h'), a[2] > a[0], bool(b[0])",
        "return a.astype('M8[D]'), a.astype('datetime64[ms]'), b.astype(np.int64), a.view('i8')",
        "return np.add(b, a), np.subtract(a, a[0]), np.where(b > b[0], a, a[0])",
        "return np.minimum(b, b[::-1]), np.minimum(b[0], b[1]), np.maximum(a, a[1])",
        "return np.searchsorted(a, a[:2].astype('M8[D]'), 'right')",
        "return a[-len(b)], b[len(b)]",
        "a[-len(b)] = a[1]; b[len(b)] = b[0]",
        "return a.min(), a.max(), a[:2].max(), np.sort(b), b.sum(), np.searchsorted(a, a[1])",
        "return +b, b.cumsum(), np.mean(b[:2]), b.mean(), a.argmin(), np.argmax(b), b[:2].argmax()",
        "a[0] = np.datetime64('2020-02-29', 'D'); b[1:] = b[0]; a += np.timedelta64(2, 'W')",
        "c = np.zeros(2, b.dtype); c[1] = np.timedelta64('NaT'); return c, [t - a[0] for t in a]",
        "last = a[0]\nfor t in a:\n  if t > last: last = t\nreturn last, str(last)",
    ],
)
def test_times(body):
    dates = np.array(["1969-12-30T06", "2026-01-01T18", "NaT"], "M8[m]")
    check_program(kernel_of(body), (dates, np.array([-50, 24, "NaT"], "m8[h]")))
