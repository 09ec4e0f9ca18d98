"""Kernels that call C functions."""

import ctypes

import cffi
import lanefold as lf
import numpy as np
import pytest
from oracle import check_program
from scipy.special import cython_special


def c_function(name, result, *parameters):
    return ctypes.CFUNCTYPE(result, *parameters)((name, ctypes.CDLL("libm.so.6")))


def test_numbers():
    scale = c_function("ldexpf", ctypes.c_float, ctypes.c_float, ctypes.c_int)
    check_program(lambda a: [scale(x, k) for k, x in enumerate(a)], (np.arange(4) / 3,))


def test_the_address_is_read_at_each_call():
    kernel = lf.kernel(lambda f, x: f(x))
    for name, expected in (("floor", 1), ("ceil", 2)):
        assert kernel(c_function(name, ctypes.c_double, ctypes.c_double), 1.5) == expected
    assert kernel._versions == 1


@pytest.mark.parametrize("pointer", [ctypes.c_void_p, np.ctypeslib.ndpointer(np.float64)])
def test_a_function_that_writes_through_a_pointer(pointer):
    split = c_function("modf", ctypes.c_double, ctypes.c_double, pointer)

    @lf.kernel
    def kernel(a):
        whole = np.zeros(1)
        before = whole + a[0]
        part = split(a[1], whole.ctypes) + split(a[1] + 1, a.ctypes.data)
        return before, whole, part, a[0]

    assert kernel(np.array([7.0, 2.25])) == (7, 2, 0.5, 3)


def test_a_callback_into_python():
    seen = []
    note = ctypes.CFUNCTYPE(None, ctypes.c_int64)(seen.append)
    lf.kernel(lambda n: [note(k) for k in range(n)])(3)
    assert seen == [0, 1, 2]


def test_cffi():
    ffi = cffi.FFI()
    ffi.cdef("double frexp(double, int*); long lround(double);")
    library = ffi.dlopen("libm.so.6")
    frexp, lround = library.frexp, library.lround

    @lf.kernel
    def kernel(x):
        exponent = np.zeros(1, np.int32)
        return frexp(x, ffi.from_buffer(exponent)), exponent[0], lround(x)

    assert kernel(12.0) == (0.75, 4, 12)


def test_cython_special():
    def kernel(x, n):
        return cython_special.j0(x), cython_special.gamma(x), cython_special.eval_legendre(n, x)

    check_program(kernel, (0.3, 4), (0.3, 2.5))


def test_a_function_without_a_signature_is_refused():
    unknown = ctypes.CDLL("libm.so.6").cos
    with pytest.raises(TypeError, match="`argtypes`"):
        lf.kernel(lambda x: unknown(x))(1.0)
