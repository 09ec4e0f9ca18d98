"""Kernels to which a compiler that takes short cuts gives another answer than CPython, silently.

Each docstring has CPython's answer, then the wrong one.
"""

import collections
import enum
import math

import lanefold as lf
import numpy as np
from oracle import assert_same, outcome

# Python ints


def negative_power(digits):
    """0.001; 0."""
    return 10**-digits


def inverse_powers(a, p):
    """ValueError; zeros."""
    return a**p


def modular_power(base, e, m):
    """3277871611; 6070443743. Every variable fits in 64 bits, so this must be exact."""
    r = 1
    while e:
        if e & 1:
            r = r * base % m
        base = base * base % m
        e >>= 1
    return r


def sum_of_squares(n):
    """21333325333334000000; 2886581259624448384."""
    return sum(i * i for i in range(n))


def factorial_ratio(n):
    """600.0; 0.865."""
    return math.factorial(n) / math.factorial(n - 2)


def centred_window(radius):
    """5; OverflowError for a uint64, though a uint32 is right."""
    count = 0
    for k in range(-1, radius):
        count += k
    for _ in range(-radius, radius):
        count += 1000
    return count


class Permission(enum.IntFlag):
    X, W, R = 1, 2, 4


def flag_invert(p):
    """3; -5."""
    return int(~p)


# Types taken from a path that did not run, or from another item


def clock_float32(resets):
    """1700001000.0; float32(1.7e9)."""
    t = 1_700_000_000.0
    for r in resets:
        if r < 0:
            t = r
        else:
            t += 1.0
    return float(t)


def peak_floor(a):
    """10000000000; 1410065408."""
    peak = 100_000
    for v in a:
        peak = max(peak, v)
    return int(peak * peak)


def first_iteration(a):
    """-10.0; 65526.0."""
    previous, out = 10, np.zeros(len(a))
    for i in range(len(a)):
        out[i] = previous - 20
        previous = a[i]
    return out[0]


def list_counter(a):
    """1000; 232."""
    out = [0] * len(a)
    out[0] = a[0]
    for _ in range(1000):
        out[1] += 1
    return int(out[1])


# Floats


def product_nan(a):
    """1.0 and 0.0; NaN, since the lanes hold inf and 0."""
    return a.prod()


def degenerate_area(x, y):
    """0.0; -3.3e-18, since two fused products do not cancel."""
    s = 0.0
    for i in range(len(x)):
        s = s + x[i - 1] * y[i] - x[i] * y[i - 1]
    return s


def no_real_roots(a, b, c):
    """ValueError; 0, since the NaN vanishes in the comparison."""
    return 1 if (-b + math.sqrt(b * b - 4 * a * c)) / (2 * a) > 0 else 0


def empty_mean(total, n):
    """ZeroDivisionError; NaN."""
    return total / n


def cube_by_complex_step(z, n):
    """1.47, the derivative of z**3 at -0.7; 12601.6."""
    return (z**n).imag / 1e-20


def quarter_turns(n):
    """1, 1j, -1, -1j exactly; each is off by about 1e-16."""
    out = np.empty(n, np.complex128)
    for k in range(n):
        out[k] = 1j**k
    return out


# Arrays and buffers


def fortran_order(a):
    """Ones; zeros, since zeros_like is in C order and so ravel copies."""
    b = np.zeros_like(a)
    b.T.ravel()[:] = 1
    return b


def bytearray_store(b, a):
    """ValueError; stores 44."""
    b[0] = a[0]
    return b[0]


class Weighted(np.ndarray):
    def mean(self, *args, **kwargs):
        return 42.0


def subclass_method(a):
    """42.0; 1.5. PyTorch's `std`, which has ddof=1, is the same fault."""
    return a.mean()


# Objects and names


class Simulation:
    def __init__(self):
        self.x = np.ones(4)

    @property
    def energy(self):
        return (self.x**2).sum()


def property_in_a_loop(simulation):
    """6; -1, since the property runs once, before the kernel."""
    for step in range(1000):
        if simulation.energy < 1e-3:
            return step
        simulation.x[:] = simulation.x * 0.5
    return -1


Hit = collections.namedtuple("Hit", "index value")
Miss = collections.namedtuple("Miss", "index value")


def named_tuple_class(a, t):
    """Miss(-1, 9.0); Hit(-1, 9.0)."""
    for i in range(len(a)):
        if a[i] > t:
            return Hit(i, t)
    return Miss(-1, t)


def named_tuples_in_a_list(a):
    """[Hit(0, 1.0)]; [(0, 1.0)]."""
    found = []
    for i in range(len(a)):
        found.append(Hit(i, float(a[i])))
    return found


def micro_sign(a):
    """3.0; 0.0. U+00B5 and U+03BC are one name to Python."""
    µ = 0.0
    for x in a:
        μ = float(x)
    return µ


def sorted(values):
    return values


def shadowed_builtin():
    """3; 2, since aliasing is decided by how a callee is spelled."""
    x = [1, 2]
    y = sorted(x)
    x.append(3)
    return len(y)


def generator_with_no_items(x):
    """An empty generator; None."""
    if x.ndim == 2:
        yield 1


def counts_an_empty_generator(x):
    return 0 if generator_with_no_items(x) is None else 1


CASES = [
    (negative_power, lambda: (3,)),
    (inverse_powers, lambda: (np.array([10, 1, 2]), -2)),
    (modular_power, lambda: (3, 10**10, 10**10 + 19)),
    (sum_of_squares, lambda: (4_000_000,)),
    (factorial_ratio, lambda: (25,)),
    (centred_window, lambda: (np.uint64(4),)),
    (flag_invert, lambda: (Permission.R,)),
    (clock_float32, lambda: (np.ones(1000, np.float32),)),
    (peak_floor, lambda: (np.ones(5, np.int32),)),
    (first_iteration, lambda: (np.full(5, 3, np.uint16),)),
    (list_counter, lambda: (np.full(2, 3, np.uint8),)),
    (product_nan, lambda: (np.tile(np.float32([2, 0.5]), 5000),)),
    (product_nan, lambda: (np.r_[0.0, np.full(5000, 10.0)],)),
    (degenerate_area, lambda: (np.full(2, 0.1), np.full(2, 0.3))),
    (no_real_roots, lambda: (1.0, 1.0, 1.0)),
    (empty_mean, lambda: (0.0, 0)),
    (cube_by_complex_step, lambda: (np.array([-0.7 + 1e-20j]), 3)),
    (quarter_turns, lambda: (6,)),
    (fortran_order, lambda: (np.ones((2, 3), order="F"),)),
    (bytearray_store, lambda: (bytearray(1), np.array([300]))),
    (subclass_method, lambda: (np.arange(4.0).view(Weighted),)),
    (property_in_a_loop, lambda: (Simulation(),)),
    (named_tuple_class, lambda: (np.array([1.0, 5.0]), 9.0)),
    (named_tuples_in_a_list, lambda: (np.ones(1),)),
    (micro_sign, lambda: (np.arange(4.0),)),
    (shadowed_builtin, lambda: ()),
    (counts_an_empty_generator, lambda: (np.ones(3),)),
]
ROUNDED = {cube_by_complex_step}
MAY_REFUSE = {
    sum_of_squares: OverflowError,
    factorial_ratio: OverflowError,
    subclass_method: lf.CompileError,
    shadowed_builtin: lf.CompileError,
    counts_an_empty_generator: lf.CompileError,
}


def check(case, target):
    function, make_arguments = case
    theirs, ours = make_arguments(), make_arguments()
    got = outcome(lf.kernel(function, target=target), ours)
    if not isinstance(got, MAY_REFUSE.get(function, ())):
        assert_same(got, outcome(function, theirs), 1e-12 if function in ROUNDED else 0)
