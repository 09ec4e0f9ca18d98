"""Python ints that need all 64 bits, bytes, and views of bits, against CPython."""

import array
import itertools
import math

import lanefold as lf
import numpy as np
import pytest
from oracle import check, define

MASK = 2**64 - 1
WORDS = [np.uint64(n) for n in (0, 5, 2**63 - 1, 2**63, MASK)]


def test_generators_written_with_masks():
    def splitmix(state, count):
        digest = 0xCBF29CE484222325
        for _ in range(count):
            state = (state + 0x9E3779B97F4A7C15) % 2**64
            z = (state ^ state >> 30) * 0xBF58476D1CE4E5B9 & MASK
            z ^= z << 13
            digest = (digest >> 7 ^ z) & MASK
        return state, digest, digest / 2**64, digest % 1000, digest > 2.0**63, digest.bit_length()

    check(splitmix, *itertools.product((0, -7, 2**63 - 1), (0, 1, 9)))


@pytest.mark.parametrize("symbol", ["&", "|", "^", ">>", "//", "%", "<"])
def test_an_unsigned_int_beside_a_signed_one(symbol):
    source = f"def kernel(u, n): return int(u) {symbol} n, n {symbol} int(u), int(u) {symbol} 3"
    pairs = [(u, n) for u in WORDS for n in (0, 1, 64, -3) if n >= 0 or u < 2**63 or symbol != "^"]
    check(define(source), *pairs, targets=["cpu"])


def test_what_does_not_fit_raises():
    for function, argument in [
        (lambda u: int(u) // -1, WORDS[-1]),
        (lambda u: np.array([int(u)], np.int64), WORDS[-1]),
        (lambda n: math.comb(n, 34), 68),
        (lambda n: math.perm(n), 21),
    ]:
        with pytest.raises(OverflowError):
            lf.kernel(function, target="interpreter")(argument)


def test_counting():
    def kernel(n, k):
        return math.comb(n, k), math.perm(n, k % 9), math.lcm(n, k), (-n).bit_count()

    check(kernel, *itertools.product((0, 6, 66), (-1, 0, 4, 33)))


def test_the_items_of_a_buffer_are_pythons():
    def kernel(data):
        total = 0
        for item in data[1:]:
            total += item * item
        return total, sum(data), data[0] if data else None, np.sum(np.frombuffer(data, "u1"))

    buffers = (
        b"\xff\xfe\xfd",
        bytearray(),
        array.array("h", [9, 30000]),
        array.array("f", [0.1] * 2),
    )
    check(kernel, *((data,) for data in buffers))


def test_bytes():
    def kernel(text):
        numbers = int.from_bytes(text), int.from_bytes(text, "little", signed=True)
        return numbers, text == b"\xe9A" rb"\n", [c in b"GC" or c == ord("A") for c in text]

    check(kernel, (b"",), (b"\xe9A\\n",), (b"\xffGATTAC\xff",))


@pytest.mark.parametrize("wrap", [lambda data: data, memoryview])
def test_a_slice_of_a_bytearray_is_a_copy_and_one_of_a_memoryview_is_not(wrap):
    def kernel(data):
        first, second = data[:2], data[1:]
        first[0] = 1
        data[2] = 2
        return data[0], second[1]

    assert lf.kernel(kernel)(wrap(bytearray(b"abc"))) == kernel(wrap(bytearray(b"abc")))


def test_views_of_bits():
    def kernel(x):
        bits = x.view(np.int32)
        before = x[1]
        bits[1:] += bits[:-1] >> 9
        x[0] = 2
        return before, x[1], bits[0], x.sum().view(np.uint32) >> 23, x.view(np.uint64)

    check(kernel, (np.arange(20, dtype=np.float32),), (np.ones(3, np.float32),))


def test_dtype_codes():
    check(lambda a, code: (a.dtype == code, a.astype(code)), *((np.ones(1), c) for c in "dfB?l"))
