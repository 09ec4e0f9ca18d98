"""Complex scalars and arrays against CPython and NumPy."""

import cmath
import itertools

import lanefold as lf
import numpy as np
import pytest
from oracle import check, define

rng = np.random.default_rng(0)
MATRIX = rng.normal(size=(4, 4)) + 1j * rng.normal(size=(4, 4))
SCALARS = [1.5 - 2j, np.complex64(-0.5 + 3j), np.complex128(-4), 2, 0.5, np.float32(3), np.int8(-2)]
ARRAYS = [MATRIX, MATRIX.astype(np.complex64).T, MATRIX[0, ::-1], MATRIX.real.astype(np.float32)]


def compare(body, operands, targets=("interpreter",)):
    function = define(f"def kernel(a, b): {body}", cmath=cmath)
    pairs = itertools.product(operands, repeat=2)
    calls = [(a, b) for a, b in pairs if np.iscomplexobj(a)]
    check(function, *calls, rtol=1e-13, targets=targets)


@pytest.mark.parametrize(
    "expression",
    [
        "a + b, b - a, a * b, a / b, b / a, a == b, a != a, -a, abs(a), a**2, a**5, a**b, b * 1j",
        "a.real, a.imag, a.conjugate(), np.conj(a), np.exp(a), np.sqrt(a), np.log(a), np.angle(a)",
        "np.sin(a), np.cos(a), np.tan(a), np.sinh(a), np.cosh(a), np.tanh(a * 100), np.isinf(a)",
    ],
)
def test_arithmetic(expression):
    compare(f"return {expression}", SCALARS)
    compare(f"return {expression}", [*ARRAYS[1:], SCALARS[0]])


def test_conversions():
    compare("return complex(a), complex(b, 2), np.complex64(b), bool(a), b.imag", SCALARS)
    compare("return cmath.exp(a), cmath.sqrt(b), cmath.phase(a), np.array([a, b, 1])", SCALARS)


@pytest.mark.parametrize(
    "body",
    [
        "return a @ b, np.dot(b, a), np.outer(a, b), a.sum(), a.mean(0), a.T, a.reshape(2, -1)",
        "return np.where(abs(a) > 1, a, b), a[abs(a) > 1], np.roll(a, 1, 0), np.stack((a, a))",
        "return np.zeros_like(a), np.ones(2, a.dtype), b.astype(complex), a.dtype == np.complex64",
        "a *= a[::-1]; a[1:] = a[:-1] * 1j; a[0] += 2; a.imag[-1] = 0; return a.copy(), len(a)",
        "return np.flip(a), np.pad(a, 1, constant_values=2), np.diff(a), np.tile(a, 2)",
        "return np.hstack((a, a.real)), np.append(a, b), a.repeat(2), np.triu(a), np.diag(a)",
        "return a.prod(), a.prod(0), a.cumprod(), a.var(), a.std(0), a.any(), np.linalg.norm(a)",
        "return np.vdot(a, a), np.inner(a, b), np.vecdot(a, b), np.einsum('...i,...i', b, a)",
        "return np.convolve(a.flatten(), b.flatten()), np.correlate(b.flatten(), a.flatten())",
        "return np.isclose(a, b), np.full_like(a, 1j), np.eye(2, dtype=a.dtype)",
        "return np.add.outer(a, b), a.flatten(), np.take(a, [1, 0]), np.shape(a), np.round(a, 1)",
        "np.conjugate(a, out=a); np.add(a, 1, out=a, where=a.real > 0); a.reshape(-1)[0] = 7",
        "z = a.copy(); a.ravel()[0] = z.ravel()[1] = z[::2].ravel()[0] = 5; return z",
        "m = np.eye(4) + a + b; return np.linalg.solve(m, b), np.linalg.inv(m), np.linalg.det(m)",
        "a.fill(2j); real, imag = (part.sum() for part in (a.real, a.imag)); return real, imag",
    ],
)
def test_arrays(body):
    compare(body, ARRAYS[1:])


def test_loops():
    def mandelbrot(grid, out):
        for i, row in enumerate(grid):
            for j, c in enumerate(row):
                z = 0
                while abs(z) <= 2 and out[i, j] < 20:
                    z = z * z + c
                    out[i, j] += 1

    def fourier(x):
        spectrum = np.zeros(len(x), np.complex128)
        for k in range(len(x)):
            for n in range(len(x)):
                spectrum[k] += x[n] * cmath.exp(-2j * cmath.pi * k * n / len(x))
        return spectrum

    check(mandelbrot, (MATRIX / 2, np.zeros((4, 4), int)))
    check(fourier, (MATRIX.ravel(),), (np.arange(5.0),), rtol=1e-13)


def test_a_view_of_an_argument_shares_its_memory():
    view = lf.kernel(lambda z: z[1:, ::2].T)(MATRIX)
    assert np.shares_memory(view, MATRIX) and (view == MATRIX[1:, ::2].T).all()
