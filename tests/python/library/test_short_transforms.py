"""Fourier transforms whose length is a constant, and stores of both parts of a complex array."""

import lanefold as lf
import numpy as np
import pytest
from oracle import assert_same, check, define


def random(dtype, *shape):
    rng = np.random.default_rng(len(shape))
    values = rng.normal(size=shape) * 9
    if np.dtype(dtype).kind == "c":
        values = values + 9j * rng.normal(size=shape)
    return values.astype(dtype)


@pytest.mark.parametrize(
    ("expression", "dtype", "rank"),
    [
        ("np.fft.fft(a, 2), np.fft.ifft(a, 15, norm='ortho')", "c16", 1),
        ("np.fft.fft(a * 2, 32) + 1", "f4", 1),
        ("np.fft.ifft(a, 6, 0), np.fft.fft(a, 4, norm='forward')", "c8", 2),
        ("np.fft.rfft(a, 4), np.fft.rfft(a[::-1], 60, norm='ortho')", "i2", 1),
        ("np.fft.rfft(a, 10, 1), np.fft.ihfft(a, 6, 0)", "f4", 3),
        ("np.fft.irfft(a, 4), np.fft.hfft(a, 18)", "c16", 1),
        ("np.fft.irfft(a, 8, 0)", "c8", 2),
    ],
)
def test_values_and_layouts_are_numpys(expression, dtype, rank):
    function = define(f"def kernel(a):\n    return {expression}")
    calls = [(random(dtype, *[length] * rank),) for length in (1, 7, 61)]
    check(function, *calls, rtol=1e-14, targets=["cpu"])


def test_a_result_may_be_written_and_its_input_changed():
    def kernel(z):
        first = np.fft.fft(z, 8)
        second = np.fft.rfft(z.real, 8)
        z[:] = 0
        first[2] = second[1]
        second *= 2
        return first, second

    check(kernel, (random("c16", 8),), rtol=1e-14)


def test_a_transform_fuses_with_its_neighbours():
    def kernel(x, w, out):
        out[:] = np.fft.fft(x[:64] * w[:64], 64).real ** 2 + 1

    arguments = random("f4", 64), random("f4", 64), np.zeros(64, np.float32)
    check(kernel, arguments, rtol=1e-14, targets=["cpu"])
    assert "temporary array" not in lf.kernel(kernel).explain(*arguments)


def test_reproducible_bits_do_not_depend_on_how_the_length_is_given():
    z = random("c8", 64)
    fixed = lf.kernel(define("def kernel(z): return np.fft.fft(z, 64)"), math="reproducible")
    free = lf.kernel(define("def kernel(z): return np.fft.fft(z)"), math="reproducible")
    assert_same(fixed(z), free(z))


@pytest.mark.parametrize(
    "statement",
    [
        "z[:] = z * 1j",
        "z[1:] = z[:-1] * w[1:]",
        "z[::-1] = z.conj() + w",
        "z[:] = z.imag + 1j * z.real[::-1]",
        "z[...] = w[:1] * z[-1:]",
        "z[:3] = w",
        "z.reshape(2, -1)[:] = (z * w)[: len(z) // 2].astype(np.complex64)",
    ],
)
def test_both_parts_are_read_before_either_is_written(statement):
    source = f"def kernel(z, w, same):\n    w = z if same else w\n    {statement}"
    z, w = np.rint(random("c16", 2, 38))
    check(define(source), (z, w, False), (z, w, True), targets=["cpu"])


def test_a_complex_product_needs_no_temporary():
    def kernel(a, b, out):
        out[:] = a * b

    assert "temporary array" not in lf.kernel(kernel).explain(*random("c8", 3, 9))
