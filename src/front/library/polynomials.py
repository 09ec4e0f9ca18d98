"""Polynomials. NumPy's old functions put the highest power first, and np.polynomial's last."""

import numpy as np

from .decompositions import general_eigen
from .intrinsics import as_constant, class_name, derivative_order, index, new_record
from .signals import vector


def numpy_polyval(p, x):
    x = np.asarray(x)
    y = np.zeros_like(x)
    for coefficient in np.asarray(p):
        y = y * x + coefficient
    return y


def widened(c, length):
    return np.concatenate((c, np.zeros(max(length - len(c), 0), c.dtype)))


def rising_pair(a, b):
    return widened(a, len(b)), widened(b, len(a))


def numpy_polyadd(a1, a2):
    return np.add(*(c[::-1] for c in rising_pair(vector(a1)[::-1], vector(a2)[::-1])))


def numpy_polysub(a1, a2):
    return np.subtract(*(c[::-1] for c in rising_pair(vector(a1)[::-1], vector(a2)[::-1])))


def numpy_polyder(p, m=1):
    if m < 0:
        raise ValueError("Order of derivative must be positive (see polyint)")
    p = np.asarray(p)
    for _ in range(index(m)):
        p = p[:-1] * np.arange(len(p) - 1, 0, -1)
    return p


def numpy_roots(p):
    p = vector(p)
    kept = np.trim_zeros(p if p.dtype.kind in "fc" else p.astype(float))
    zeros = np.zeros(len(p) - len(np.trim_zeros(p, "b")) if len(kept) else 0)
    if len(kept) < 2:
        return zeros
    companion = np.eye(len(kept) - 1, k=-1, dtype=kept.dtype)
    companion[0] = -kept[1:] / kept[0]
    roots = general_eigen(companion, "eigvals")[0]
    return np.concatenate((roots, zeros.astype(roots.dtype)))


def numpy_polyfit(x, y, deg, rcond=None, *, w=None):
    x, y = np.asarray(x) + 0.0, np.asarray(y) + 0.0
    if deg < 0:
        raise ValueError("expected deg >= 0")
    if x.ndim != 1 or y.ndim not in (1, 2) or len(x) != len(y) or len(x) == 0:
        raise TypeError("np.polyfit takes a row `x`, and as many items or rows in `y`")
    powers = np.vander(x, int(deg) + 1)
    if w is not None:
        weights = np.asarray(w) + 0.0
        if weights.shape != x.shape:
            raise TypeError("expected w and y to have the same length")
        powers, y = powers * weights[:, None], (y.T * weights).T
    scales = np.sqrt((powers * powers).sum(0))
    limit = len(x) * np.finfo(x.real.dtype).eps if rcond is None else rcond
    return (np.linalg.lstsq(powers / scales, y, limit)[0].T / scales).T


def require_no_derivative(drops_a_zero):
    if derivative_order() > 0 and drops_a_zero:
        raise ValueError("np.polynomial drops a coefficient of zero, and would lose its derivative")


def trimmed(c):
    kept = c[: max(len(np.trim_zeros(c, "b")), 1)]
    require_no_derivative(len(kept) < len(c))
    return kept


def as_series(*given):
    series = tuple(vector(c) for c in given)
    if any(len(c) == 0 for c in series):
        raise ValueError("Coefficient array is empty")
    if any(c.dtype.kind == "b" for c in series):
        raise ValueError("Coefficient arrays have no common type")
    dtype = np.result_type(*(c.dtype if c.dtype.kind in "fc" else np.float64 for c in series))
    return tuple(trimmed(c).astype(dtype) for c in series)


def numpy_polynomial_polynomial_polyadd(c1, c2):
    return trimmed(np.add(*rising_pair(*as_series(c1, c2))))


def numpy_polynomial_polynomial_polysub(c1, c2):
    return trimmed(np.subtract(*rising_pair(*as_series(c1, c2))))


def numpy_polynomial_polynomial_polymul(c1, c2):
    return trimmed(np.convolve(*as_series(c1, c2)))


def numpy_polynomial_polynomial_polydiv(c1, c2):
    rest, divisor = as_series(c1, c2)
    if divisor[-1] == 0:
        raise ZeroDivisionError("a polynomial is divided by zero")
    count = len(divisor) - 1
    if len(rest) <= count:
        return rest[:1] * 0, rest
    if count == 0:
        return rest / divisor[-1], rest[:1] * 0
    for k in range(len(rest) - 1, count - 1, -1):
        rest[k - count : k] -= divisor[:-1] / divisor[-1] * rest[k]
    return rest[count:] / divisor[-1], trimmed(rest[:count])


def inexact(c):
    c = vector(c)
    return c.astype(c.dtype if c.dtype.kind in "fc" else np.float64)


def numpy_polynomial_polynomial_polyval(x, c, tensor=True):
    c, x = np.atleast_1d(c), np.asarray(x) if isinstance(x, (tuple, list)) else x
    c = c.astype(c.dtype if c.dtype.kind in "fc" else np.float64)
    if c.ndim > 1 and as_constant(tensor):
        c = c[(...,) + (None,) * np.ndim(x)]
    if len(c) == 0:
        raise IndexError("index -1 is out of bounds for axis 0 with size 0")
    y = c[-1] + x * 0
    for coefficient in c[-2::-1]:
        y = coefficient + y * x
    return y


def numpy_polynomial_polynomial_polyint(c, m=1):
    if m < 0:
        raise ValueError("The order of integration must be non-negative")
    c = inexact(c)
    if len(c) == 0 and m > 0:
        raise IndexError("index 0 is out of bounds for axis 0 with size 0")
    for _ in range(index(m)):
        require_no_derivative(len(c) == 1 and c[0] == 0)
        if len(c) != 1 or c[0] != 0:
            c = np.concatenate((np.zeros(1, c.dtype), c / np.arange(1, len(c) + 1).astype(c.dtype)))
    return c


complex_polyval = numpy_polyval
complex_polyadd = numpy_polyadd
complex_polysub = numpy_polysub
complex_polyder = numpy_polyder
complex_roots = numpy_roots
complex_polyfit = numpy_polyfit
complex_polynomial_polynomial_polyadd = numpy_polynomial_polynomial_polyadd
complex_polynomial_polynomial_polysub = numpy_polynomial_polynomial_polysub
complex_polynomial_polynomial_polymul = numpy_polynomial_polynomial_polymul
complex_polynomial_polynomial_polydiv = numpy_polynomial_polynomial_polydiv
complex_polynomial_polynomial_polyval = numpy_polynomial_polynomial_polyval
complex_polynomial_polynomial_polyint = numpy_polynomial_polynomial_polyint


def polynomial(coef, domain, window):
    return new_record("Polynomial", ("parts",), (coef, domain, window))


def numpy_polynomial_Polynomial(coef, domain=None, window=None):  # noqa: N802 - it is the class
    def interval(given):
        ends = np.array((-1.0, 1.0)) if given is None else inexact(given)
        if len(ends) != 2:
            raise ValueError("a domain or a window has two elements")
        return ends

    if np.size(coef) == 0:
        raise ValueError("Coefficient array is empty")
    return polynomial(inexact(coef), interval(domain), interval(window))


def combined(own, other, operation):
    if class_name(other) == "Polynomial":
        if np.any(own.domain != other.domain) or np.any(own.window != other.window):
            raise TypeError("Domains or windows differ")
        other = other.coef
    return polynomial(operation(own.coef, other), own.domain.copy(), own.window.copy())


class Polynomial:
    @property
    def coef(self):
        return self.parts[0]

    @property
    def domain(self):
        return self.parts[1]

    @property
    def window(self):
        return self.parts[2]

    def mapparms(self):
        (a, b), (c, d) = self.domain, self.window
        return (b * c - a * d) / (b - a), (d - c) / (b - a)

    def __call__(self, arg):
        offset, scale = self.mapparms()
        x = np.asarray(arg) if isinstance(arg, (tuple, list)) else arg
        return numpy_polynomial_polynomial_polyval(offset + scale * x, self.coef)

    def __len__(self):
        return len(self.coef)

    def __sequence__(self):
        return self.coef

    def __eq__(self, other):
        return class_name(other) == "Polynomial" and (
            np.array_equal(self.coef, other.coef)
            and np.array_equal(self.domain, other.domain)
            and np.array_equal(self.window, other.window)
        )

    def __neg__(self):
        return combined(self, None, lambda c, _: -c)

    def __add__(self, other):
        return combined(self, other, numpy_polynomial_polynomial_polyadd)

    def __sub__(self, other):
        return combined(self, other, numpy_polynomial_polynomial_polysub)

    def __mul__(self, other):
        return combined(self, other, numpy_polynomial_polynomial_polymul)

    def __radd__(self, other):
        return self + other

    def __rsub__(self, other):
        return -self + other

    def __rmul__(self, other):
        return self * other

    def degree(self):
        return len(self.coef) - 1

    def deriv(self, m=1):
        if m < 0:
            raise ValueError("The order of derivation must be non-negative")
        c = self.coef.copy()
        for _ in range(index(m)):
            powers = np.arange(1, len(c)).astype(c.dtype)
            c = (c[1:] * self.mapparms()[1]).astype(c.dtype) * powers if len(c) > 1 else c * 0
        return polynomial(c, self.domain.copy(), self.window.copy())


numpy_polynomial_polynomial_Polynomial = numpy_polynomial_Polynomial  # noqa: N816
complex_polynomial_Polynomial = numpy_polynomial_Polynomial  # noqa: N816
complex_polynomial_polynomial_Polynomial = numpy_polynomial_Polynomial  # noqa: N816
