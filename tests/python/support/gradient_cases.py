"""Functions to differentiate by their first argument, and a check against differences."""

import copy
import math

import lanefold as lf
import numpy as np

CASES = {}


def uniform(*shape, seed=0, low=-1.0):
    return np.random.default_rng(seed).uniform(low, 1, shape)


def case(*arguments):
    def note(function):
        CASES[function.__name__] = function, arguments or (uniform(9),)
        return function

    return note


def difference(function, x, way, rest):
    """Of the fourth order."""

    def at(step):
        return function(x + step * way, *copy.deepcopy(rest))

    h = 1e-5
    return (8 * (at(h) - at(-h)) - (at(2 * h) - at(-2 * h))) / (12 * h)


def check(function, arguments, forward=True, **options):
    x, *rest = arguments
    left, wanted = copy.deepcopy(arguments), copy.deepcopy(arguments)
    value, gradient = lf.value_and_grad(function, **options)(*left)
    np.testing.assert_allclose(value, function(*wanted), rtol=1e-10)
    for got, want in zip(left, wanted, strict=True):
        np.testing.assert_allclose(got, want, rtol=1e-10, atol=1e-13)
    assert np.shape(gradient) == np.shape(x)
    for seed in (5, 6):
        way = uniform(*np.shape(x), seed=seed)
        way = way + 1j * uniform(*np.shape(x), seed=7) if np.iscomplexobj(x) else way
        slope = np.sum(gradient * way).real
        np.testing.assert_allclose(slope, difference(function, x, way, rest), rtol=2e-6, atol=1e-8)
    if forward:
        x, *rest = copy.deepcopy(arguments)
        tangents = (way, *(np.zeros_like(other)[()] for other in rest))
        np.testing.assert_allclose(
            lf.jvp(function, (x, *rest), tangents, **options)[1], slope, rtol=1e-9, atol=1e-12
        )


# Loops and branches


@case(0.7)
def polynomial(x):
    return 3 * x**3 - x / (1 + x * x)


@case()
def rosenbrock(x):
    total = 0.0
    for i in range(len(x) - 1):
        total += 100 * (x[i + 1] - x[i] ** 2) ** 2 + (1 - x[i]) ** 2
    return total


@case(uniform(7, 3))
def pair_energy(points):
    energy = 0.0
    for i in range(len(points)):
        for j in range(i):
            gap = points[i] - points[j]
            energy += 1 / math.sqrt((gap * gap).sum() + 0.1)
    return energy


@case(np.array([0.1, 0.2, 0.7]), uniform(37))
def garch_loss(theta, returns):
    variance, loss = 1.0, 0.0
    for r in returns:
        loss += math.log(variance) + r * r / variance
        variance = theta[0] + theta[1] * r * r + theta[2] * variance
    return loss


@case(uniform(9), np.arange(20) % 9, np.arange(20) * 5 % 7)
def spring_energy(x, first, second):
    energy = 0.0
    for e in range(len(first)):
        stretch = abs(x[first[e]] - x[second[e]]) - 0.5
        if stretch > 0:
            energy += stretch * stretch
    return energy


@case()
def steps_of_all_kinds(x):
    total = 0
    for i in range(len(x) - 1, -1, -1):
        total = total * x[i] + 1
    for i in range(1, len(x), 3):
        total += x[i] * x[-i]
    for i in range(len(x) - 2, 0, -len(x) // 4):
        total *= x[i]
    return total


@case(2.5)
def newton(a):
    root = a
    while abs(root * root - a) > 1e-14:
        root = 0.5 * (root + a / root)
    return root


@case()
def early_exits(x):
    total = 1.0
    for i in range(len(x)):
        if x[i] < -0.95:
            continue
        for j in range(len(x)):
            total += math.sin(total * x[j])
            if j > i:
                break
            if total > 3.3:
                return total * x[i]
    return total


@case(uniform(40))
def insertion_sort(x):
    for i in range(1, len(x)):
        item, j = x[i], i
        while j > 0 and x[j - 1] > item:
            x[j] = x[j - 1] * 1.0001
            j -= 1
        x[j] = item
    return (x * np.arange(len(x))).sum()


@case(uniform(9, low=0.2))
def until_it_settles(x):
    u, steps = x.copy(), 0
    while u.max() > 0.05:
        u *= 1 - 0.1 * x - 0.01 * u
        steps += 1
    return u.sum() * steps


@case(uniform(6), uniform(8, seed=1))
def soft_alignment(a, b):
    table = np.full((len(a) + 1, len(b) + 1), 30.0)
    table[0, 0] = 0
    for i in range(len(a)):
        for j in range(len(b)):
            near = math.exp(-table[i, j]) + math.exp(-table[i, j + 1]) + math.exp(-table[i + 1, j])
            table[i + 1, j + 1] = (a[i] - b[j]) ** 2 - math.log(near)
    return table[-1, -1]


@case()
def caught_errors(x):
    total = 0.0
    for v in x:
        try:
            total += math.log(v) * total + v
        except ValueError:
            total += v * v
    return total


# Time loops


@case(uniform(11, low=0), uniform(11, seed=1), 23)
def diffuse(rate, start, steps):
    u = start.copy()
    for _ in range(steps):
        u[1:-1] += 0.2 * rate[1:-1] * (u[2:] - 2 * u[1:-1] + u[:-2])
    return (u * u).sum()


@case(uniform(9), 17)
def new_array_each_step(x, steps):
    u = x
    for _ in range(steps):
        u = u + 0.1 * np.sin(np.roll(u, 1) * x)
    return (u * u).sum()


@case(uniform(9), 18)
def two_steps_back(x, steps):
    old, now = np.zeros_like(x), x.copy()
    for _ in range(steps):
        old, now = now, 2 * now - old - 0.05 * np.sin(now)
    return now @ old


@case(uniform(5, 6), 11)
def swapped_grids(x, steps):
    a, b = x.copy(), x.copy()
    for _ in range(steps):
        for i in range(1, x.shape[0] - 1):
            for j in range(1, x.shape[1] - 1):
                b[i, j] = a[i, j] + 0.2 * x[i, j] * (
                    a[i - 1, j] + a[i + 1, j] + a[i, j - 1] * a[i, j + 1]
                )
        a, b = b, a
    return (a * a).sum()


@case(uniform(12, low=0.1), 20, np.zeros(20))
def wave(speed, steps, trace):
    old, now, new = np.zeros_like(speed), np.zeros_like(speed), np.zeros_like(speed)
    for t in range(steps):
        now[3] += math.sin(0.5 * t)
        for i in range(1, len(speed) - 1):
            new[i] = (
                2 * now[i] - old[i] + 0.4 * speed[i] ** 2 * (now[i - 1] - 2 * now[i] + now[i + 1])
            )
        old, now, new = now, new, old
        trace[t] = now[6]
    return (trace**2).sum()


@case(uniform(5, 2), np.zeros((5, 2)))
def orbits(p, v):
    t = 0.0
    while t < 0.3:
        force = np.zeros_like(p)
        for i in range(len(p)):
            for j in range(len(p)):
                if i != j:
                    dx, dy = p[j, 0] - p[i, 0], p[j, 1] - p[i, 1]
                    pull = (dx * dx + dy * dy + 0.1) ** -1.5
                    force[i, 0] += dx * pull
                    force[i, 1] += dy * pull
        v += 0.02 * force
        p += 0.02 * v
        t += 0.02
    return (p * v).sum()


@case(uniform(4, 4), uniform(3, 10, 4, seed=1))
def recurrent_network(w, batch):
    loss = 0.0
    for sequence in batch:
        state = np.zeros(4)
        for item in sequence:
            state[:] = np.tanh(w @ state + item)
        loss += state @ state
    return loss


@case(uniform(6), 9)
def whole_history(x, steps):
    u = np.empty((steps + 1, len(x)))
    u[0] = x
    for t in range(steps):
        u[t + 1] = u[t] * np.cos(u[t, ::-1])
    return u.sum()


@case()
def sizes_that_vary(x):
    total = 0.0
    for i in range(len(x)):
        part = np.cumsum(x[x > x[i]] * total + 1)
        total = math.sin(total + part.sum())
    return total


# Memory


@case(uniform(4, 6))
def views(x):
    y = x.T[::-1, 1:].copy()
    y[::2] *= y[1::2]
    flat = y.reshape(-1)
    flat[1:] += np.sin(flat[:-1])
    chosen = x[0] if x[0, 0] > 0 else x[1]
    return (y.ravel()[:6] * chosen).sum() + np.diagonal(x).prod()


@case(uniform(9), np.array([0, 3, 3, 1, 0, 2, 2, 3, 3]), np.ones(8)[::2])
def scatters(x, labels, out):
    for i in range(len(x)):
        out[labels[i]] += x[i] ** 2
    last = np.zeros(4)
    last[labels] = x
    return (out * last).sum() + (x[labels] * np.bincount(labels, x)[labels]).sum()


@case(uniform(12, 4)[::2, ::-1])
def writes_its_strided_input(x):
    for i in range(1, len(x)):
        x[i] = x[i] * x[i - 1] + 1
    return x.sum()


@case(uniform(5, 5) + 3 * np.eye(5))
def elimination(a):
    for k in range(len(a)):
        for i in range(k + 1, len(a)):
            a[i, k:] -= a[i, k] / a[k, k] * a[k, k:]
    return np.log(np.diagonal(a)).sum()


@case()
def lists_and_dicts(x):
    items, sums = [], {}
    for i in range(len(x)):
        if x[i] > -0.5:
            items.append(x[i] * (items[-1] if items else 1.0))
        sums[i % 3] = sums.get(i % 3, 0.0) + x[i] ** 2
    rows = [x * item for item in items]
    return sum(items) * sums[1] + rows[1] @ rows[-1]


class Filter:
    def __init__(self, gain):
        self.gain, self.level = gain, 0.0

    def step(self, sample):
        self.level += self.gain * (sample - self.level)
        return self.level


@case()
def objects(x):
    filters = [Filter(v) for v in x[:3]]
    total = 0.0
    for v in x:
        for each in filters:
            total += each.step(v) ** 2
    return total


def halves(x, low, high):
    if high - low == 1:
        x[low] = math.sin(x[low])
        return x[low]
    middle = (low + high) // 2
    return halves(x, low, middle) * math.cos(halves(x, middle, high)) + x[middle]


@case()
def recursion(x):
    return halves(x, 0, len(x))


# Array code


@case(uniform(5, 5), uniform(9, 5, seed=1), uniform(5, 3, seed=2))
def network_loss(w, x, v):
    scores = np.tanh(x @ w) @ v
    return (np.log(np.exp(scores).sum(axis=1)) - scores[:, 0]).mean()


@case(uniform(4, 5))
def reductions(x):
    extremes = (
        x.max(0).sum() * x.min() + np.maximum(x, 0.1).std() + np.clip(x, -0.3, 0.4).var(1).sum()
    )
    running = np.cumsum(x, 1)[:, -2].prod() + np.cumprod(x).sum()
    return extremes + running + np.linalg.norm(x) + np.einsum("ij,kj->ik", x, x).trace()


@case(uniform(30))
def order_statistics(x):
    weights = np.arange(len(x))
    return (
        np.sort(x) @ weights
        + np.median(x) * np.percentile(x, 30)
        + np.sort(x[:4])[1]
        + np.partition(x, 7)[7]
    )


@case(uniform(12))
def signals(x):
    smooth = np.convolve(x, x[:3], "same")
    curve = np.interp(x[:4], np.linspace(-1, 1, 12), smooth)
    return (
        np.diff(smooth, 2).dot(x[2:])
        + np.polyval(x[:3], curve).sum()
        + np.concatenate((x, curve)).var()
    )


@case(uniform(12))
def transforms(x):
    spectrum = np.fft.rfft(x)
    return (abs(spectrum) ** 3).sum() + np.fft.irfft(spectrum**2) @ x + np.fft.fft(x[:7]).imag[2]


@case(uniform(5) + 1j * uniform(5, seed=1))
def complex_numbers(z):
    return (np.exp(z) / (1 + z * z.conj()) + np.sqrt(z) * np.log(z) + z**2.5).real.sum() + np.angle(
        z
    ).sum()


@case(uniform(4, 4) + 2 * np.eye(4))
def solvers(a):
    solved = np.linalg.solve(a, a[0] ** 2).sum() + np.linalg.solve(a.T, a * a)[1, 2]
    return solved + np.linalg.inv(a)[0, 1] * np.linalg.det(a) + np.linalg.slogdet(a)[1]


@case(uniform(20, 20) + 6 * np.eye(20))
def large_solvers(a):
    return np.linalg.solve(a, a[0] ** 2).sum() + np.sin(np.linalg.cholesky(a)).sum()


@case(uniform(4, 4))
def eigenvalues(a):
    values, vectors = np.linalg.eigh(a)
    return values[1] * (vectors**2)[0, 2] + np.linalg.eigvalsh(a, "U")[0]


@case(uniform(5, 3))
def decompositions(a):
    u, s, vh = np.linalg.svd(a, full_matrices=False)
    q, r = np.linalg.qr(a)
    wide = np.linalg.svd(a.T, full_matrices=False)[2][1, 1] ** 2 + np.linalg.qr(a.T, "r")[1, 4]
    return (
        (u @ vh)[1, 2] * s[0] + np.sin(q).sum() * np.sin(r).sum() + np.linalg.norm(a, "nuc") + wide
    )


@case(uniform(5, 3))
def least_squares(a):
    x, errors, _, sizes = np.linalg.lstsq(a, a[:, 0] ** 2)
    return (
        x[1] * errors[0]
        + sizes[1]
        + np.linalg.pinv(a)[1, 2]
        + np.linalg.lstsq(a.T, a[0])[0][2]
        + np.linalg.pinv(a.T)[3, 1]
    )


@case(uniform(3, low=0.1) * 0.9)
def functions_of_one(x):
    y = np.exp(x) + np.exp2(x) * np.expm1(x) + np.log(x) * np.log2(x) + np.log10(x) * np.log1p(x)
    y += np.cbrt(x) + np.sin(x) * np.cos(x) + np.tan(x) + np.arcsin(x) * np.arccos(x) + np.arctan(x)
    y += np.sinh(x) * np.cosh(x) + np.tanh(x) + np.arcsinh(x) * np.arccosh(1 + x) + np.arctanh(x)
    y += (
        np.sqrt(x)
        + np.reciprocal(x)
        + np.floor(7 * x) * x
        + np.sinc(x)
        + np.degrees(x)
        + np.sign(x)
    )
    special = math.erf(x[0]) * math.erfc(x[1]) + math.gamma(x[2] - 3) + math.lgamma(9 * x[0])
    return y.sum() + special + math.frexp(9 * x[0])[0] + math.modf(5 * x[1])[0]


@case(uniform(2, low=0.1))
def functions_of_two(x):
    a, b = 7 * x[0], x[1]
    y = a**b + np.hypot(a, b) * np.arctan2(a, -b) + np.fmod(a, b) + (-a) % b + a // b * b + a**-3
    y += math.remainder(a, b) + np.logaddexp(a, b) + math.ldexp(a, 3) + math.copysign(a, -b)
    return y + np.nextafter(a, b) + min(a, b) * max(a, b) + np.fmax(a, b) + np.logaddexp2(a, b)


# Sums that the reverse sweep gathers


@case(uniform(9), np.array([0.1, 0.2, 0.3, 0.9, 0.1]))
def returns_from_a_loop_that_writes(x, w):
    for i in range(len(w)):
        if w[i] > 0.5:
            return x[0] * x[i] * w[i - 1]
        w[i] = w[i - 1] * x[i]
    return x.sum()


@case(uniform(6, 7), uniform(2, 3, seed=1))
def filters(image, taps):
    total = 0.0
    for i in range(len(image) - len(taps) + 1):
        for j in range(image.shape[1] - taps.shape[1] + 1):
            window = 0.0
            for p in range(len(taps)):
                for q in range(taps.shape[1]):
                    window += taps[p, q] * image[i + p, j + q]
            total += math.sin(window)
    return total


@case(uniform(14))
def autocorrelation(x):
    total = 0.0
    for lag in range(len(x) // 5):
        product = 0.0
        for t in range(3, len(x)):
            product += x[t - lag] * x[t]
        total += math.sin(product)
    return total


@case(uniform(6, 7))
def shifted_views(u):
    down, across = u[1:, :-1] - u[:-1, :-1], u[:-1, 1:] - u[:-1, :-1]
    flat = u.ravel()
    rows = flat[1:37].reshape(6, 6) * flat[6:].reshape(6, 6)
    return np.sqrt(down**2 + across**2 + 0.1).sum() + np.sin(rows).sum() + (u * u[::-1]).sum()


@case(uniform(5, 6))
def padded_stencil(u):
    total = 0.0
    for i in range(u.shape[0]):
        for j in range(u.shape[1]):
            left = u[i, j - 1] if j > 0 else 1.0
            if i + 1 < len(u) and u[i, j] > -0.5:
                total += math.exp(u[i + 1, j] * left)
    return total


@case(uniform(6, 2), uniform(5, 4, seed=1))
def all_pairs(p, q):
    total = 0.0
    for points in (p, p @ q[:2]):
        for i in range(len(points)):
            for j in range(len(points)):
                total += math.exp(-((points[i] - 2 * points[j]) ** 2).sum())
    return total


@case(uniform(40, 2), uniform(2100, 2, seed=1))
def products_in_strips(a, b):
    return np.sin(a @ b.T).mean()


@case(1.0)
def at_a_tested_value(x):
    return x * x if x == 1.0 else x**2


@case(uniform(4, 7), np.array([1, 5, 0, 2]))
def periodic(u, shifts):
    total, n = 0.0, u.shape[1]
    for i in range(len(u)):
        shift = shifts[i]
        for j in range(n):
            total += math.sin(u[i, j - 1] * u[i, (j + 1) % n] + u[i - 1, j] * u[i, (j + shift) % n])
    return total
