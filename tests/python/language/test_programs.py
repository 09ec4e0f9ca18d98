"""Scientific functions as people write them, with no thought for the compiler."""

import itertools
import math

import numpy as np
import pytest
from oracle import check, check_program, define

rng = np.random.default_rng(0)
PROGRAMS = []


def given(*arguments):
    return lambda function: PROGRAMS.append(pytest.param(function, arguments, id=function.__name__))


def positive_definite(n):
    a = rng.normal(size=(n, n))
    return a @ a.T + n * np.eye(n)


@given(positive_definite(9))
def cholesky(A):
    L = np.zeros_like(A)
    for j in range(A.shape[0]):
        L[j, j] = np.sqrt(A[j, j] - np.dot(L[j, :j], L[j, :j]))
        L[j + 1 :, j] = (A[j + 1 :, j] - L[j + 1 :, :j] @ L[j, :j]) / L[j, j]
    return L


@given(rng.normal(size=(8, 8)))
def lu_with_pivoting(A):
    n = len(A)
    order = np.arange(n)
    for k in range(n - 1):
        p = k + np.argmax(np.abs(A[k:, k]))
        if p != k:
            A[[k, p]] = A[[p, k]]
            order[k], order[p] = order[p], order[k]
        A[k + 1 :, k] /= A[k, k]
        A[k + 1 :, k + 1 :] -= np.outer(A[k + 1 :, k], A[k, k + 1 :])
    return order, np.tril(A, -1) + np.eye(n), np.triu(A)


@given(rng.normal(size=(9, 5)))
def householder_qr(A):
    m, n = A.shape
    Q, R = np.identity(m), A.copy()
    for k in range(n):
        v = R[k:, k].copy()
        v[0] += np.copysign(np.linalg.norm(v), v[0])
        v /= np.linalg.norm(v)
        R[k:, k:] -= 2.0 * np.outer(v, v @ R[k:, k:])
        Q[:, k:] -= 2.0 * (Q[:, k:] @ v)[:, np.newaxis] * v
    return Q, R


@given(positive_definite(12), rng.normal(size=12))
def conjugate_gradient(A, b, x=None, tol=1e-10):
    if x is None:
        x = np.zeros(len(b))
    r = b - A.dot(x)
    p = r.copy()
    old = r @ r
    for iteration in range(100):
        Ap = A @ p
        alpha = old / (p @ Ap)
        x = x + alpha * p
        r -= alpha * Ap
        new = r @ r
        if math.sqrt(new) < tol:
            return x, iteration
        p = r + (new / old) * p
        old = new
    raise RuntimeError("did not converge")


@given(np.zeros((9, 11)), rng.normal(size=(9, 11)), 0.1, 0.2)
def poisson(p, b, dx, dy):
    change, sweeps = 1, 0
    while change > 1e-3:
        pn = p.copy()
        p[1:-1, 1:-1] = (
            (pn[1:-1, 2:] + pn[1:-1, 0:-2]) * dy**2
            + (pn[2:, 1:-1] + pn[0:-2, 1:-1]) * dx**2
            - b[1:-1, 1:-1] * dx**2 * dy**2
        ) / (2 * (dx**2 + dy**2))
        p[:, -1] = p[:, -2]
        p[0, :] = 0
        change = np.sum(np.abs(p - pn)) / (np.sum(np.abs(pn)) + 1e-12)
        sweeps += 1
    return sweeps


def laplacian(z):
    return sum(np.roll(z, shift, axis) for shift in (1, -1) for axis in (0, 1)) - 4 * z


@given(rng.random((10, 13)), rng.random((10, 13)), 5)
def gray_scott(u, v, steps, feed=0.06, kill=0.062):
    for _ in range(steps):
        reaction = u * v * v
        u += 0.16 * laplacian(u) - reaction + feed * (1 - u)
        v += 0.08 * laplacian(v) + reaction - (feed + kill) * v


@given(rng.random((9, 12)) < 0.4, 3)
def life(board, generations):
    for _ in range(generations):
        padded = np.pad(board, 1, mode="wrap").astype(np.uint8)
        rows, cols = board.shape
        around = (
            sum(padded[i : i + rows, j : j + cols] for i in (0, 1, 2) for j in (0, 1, 2)) - board
        )
        board = (around == 3) | (board & (around == 2))
    return board


def lorenz(state):
    x, y, z = state
    return np.array([10 * (y - x), x * (28 - z) - y, x * y - 8 / 3 * z])


@given(lorenz, np.array([1.0, 1.0, 1.0]), np.linspace(0, 0.5, 30))
def runge_kutta(f, y0, t):
    y = np.empty((len(t), *y0.shape))
    y[0] = y0
    for i, h in enumerate(np.diff(t)):
        k1 = f(y[i])
        k2 = f(y[i] + h / 2 * k1)
        k3 = f(y[i] + h / 2 * k2)
        k4 = f(y[i] + h * k3)
        y[i + 1] = y[i] + h / 6 * (k1 + 2 * k2 + 2 * k3 + k4)
    return y


@given(rng.normal(size=(7, 3)), rng.normal(size=(7, 3)), rng.random((7, 1)))
def n_body(position, velocity, mass, dt=0.01):
    for _ in range(3):
        x, y, z = position[:, 0:1], position[:, 1:2], position[:, 2:3]
        dx, dy, dz = x.T - x, y.T - y, z.T - z
        inverse = dx**2 + dy**2 + dz**2
        inverse[inverse > 0] = inverse[inverse > 0] ** (-1.5)
        velocity += dt * np.hstack(
            ((dx * inverse) @ mass, (dy * inverse) @ mass, (dz * inverse) @ mass)
        )
        position += dt * velocity
    return 0.5 * np.sum(mass * velocity**2)


@given(rng.normal(size=(40, 2)), 3)
def k_means(points, k):
    centres = points[:k].copy()
    for _ in range(20):
        labels = np.argmin(np.linalg.norm(points[:, None] - centres, axis=2), axis=1)
        moved = np.zeros_like(centres)
        for c in range(k):
            moved[c] = points[labels == c].mean(axis=0)
        if np.allclose(moved, centres):
            break
        centres = moved
    return centres, np.bincount(labels)


@given(*(rng.normal(size=shape) for shape in [(12, 4), (4, 6), (6, 3)]), rng.integers(0, 3, 12))
def train_network(x, w1, w2, labels, rate=0.1):
    losses = np.zeros(4)
    for epoch in range(len(losses)):
        hidden = np.tanh(x @ w1)
        logits = hidden @ w2
        p = np.exp(logits - np.max(logits, axis=1, keepdims=True))
        p /= np.sum(p, axis=1, keepdims=True)
        losses[epoch] = -np.mean(np.log(p[np.arange(len(x)), labels]))
        p[range(len(x)), labels] -= 1
        back = (p @ w2.T) * (1 - hidden**2)
        w2 -= rate * hidden.T @ p
        w1 -= rate * x.T @ back
    return losses


@given(rng.normal(size=(2, 7, 7, 3)).astype("f4"), rng.normal(size=(2, 2, 3, 4)).astype("f4"))
def convolution_layer(images, weights):
    size = weights.shape[0]
    count, height, width = images.shape[0], images.shape[1] - size + 1, images.shape[2] - size + 1
    out = np.empty((count, height, width, weights.shape[3]), dtype=np.float32)
    for i in range(height):
        for j in range(width):
            window = images[:, i : i + size, j : j + size, :, np.newaxis]
            out[:, i, j, :] = np.sum(window * weights[np.newaxis], axis=(1, 2, 3))
    out = np.maximum(out, 0)
    return out.reshape(count, height // 2, 2, width // 2, 2, -1).max(axis=(2, 4))


@given(rng.normal(size=64), 11, 0.2)
def low_pass_spectrum(signal, taps, cutoff):
    n = np.arange(taps) - (taps - 1) / 2
    h = np.sinc(2 * cutoff * n) * (0.54 + 0.46 * np.cos(2 * np.pi * n / (taps - 1)))
    smooth = np.convolve(signal - signal.mean(), h / h.sum(), mode="same")
    angles = 2 * np.pi * np.outer(np.arange(len(smooth) // 2), np.arange(len(smooth))) / len(smooth)
    return 10 * np.log10(np.hypot(np.cos(angles) @ smooth, np.sin(angles) @ smooth))


@given(rng.normal(size=20).cumsum())
def kalman(measurements, dt=0.1):
    F, H = np.array([[1, dt], [0, 1]]), np.array([[1.0, 0.0]])
    x, P = np.zeros((2, 1)), np.eye(2)
    track = np.zeros((len(measurements), 2))
    for t, z in enumerate(measurements):
        x = F @ x
        P = F @ P @ F.T + 0.01 * np.eye(2)
        K = P @ H.T / (H @ P @ H.T + 0.5)
        x = x + K @ (z - H @ x)
        P = (np.eye(2) - K @ H) @ P
        track[t] = x.ravel()
    return track


@given(np.log(rng.random((4, 4))), np.log(rng.random((4, 5))), rng.integers(0, 5, 15))
def viterbi(transition, emission, observed):
    back = np.zeros((len(observed), len(transition)), dtype=int)
    score = emission[:, observed[0]]
    for t in range(1, len(observed)):
        options = score[:, None] + transition
        back[t] = options.argmax(axis=0)
        score = options.max(axis=0) + emission[:, observed[t]]
    path = np.empty(len(observed), dtype=np.int32)
    path[-1] = score.argmax()
    for t in reversed(range(1, len(observed))):
        path[t - 1] = back[t, path[t]]
    return path


@given(rng.integers(1, 50, (9, 9)))
def floyd_warshall(path):
    for k in range(path.shape[0]):
        path[:] = np.minimum(path[:], np.add.outer(path[:, k], path[k, :]))


@given(rng.integers(0, 256, (12, 14)).astype(np.uint8))
def equalize(image):
    counts, edges = np.histogram(image.flatten(), 16, range=(0, 256))
    cdf = counts.cumsum()
    mapped = np.interp(image.flatten(), edges[:-1], 255 * cdf / cdf[-1])
    return np.clip(mapped, 0, 255).reshape(image.shape).astype(np.uint8)


@given(rng.normal(size=(30, 4)))
def principal_component(data):
    data = (data - np.mean(data, axis=0)) / np.std(data, axis=0)
    covariance = np.cov(data, rowvar=False)
    v = np.ones(data.shape[1])
    for _ in range(20):
        v = np.einsum("ij,j->i", covariance, v)
        v = v / np.sqrt((v**2).sum())
    return v, np.array([v[k] * k for k in range(len(v))])


@given(60)
def primes_below(n):
    sieve = np.ones(n, dtype=bool)
    sieve[:2] = False
    for i in range(2, int(n**0.5) + 1):
        if sieve[i]:
            sieve[i * i :: i] = False
    return np.where(sieve)[0]


@given(rng.normal(size=16) + 0j)
def fast_fourier_transform(x):
    X = x.reshape((1, len(x)))
    while X.shape[0] < len(x):
        even, odd = np.split(X, 2, axis=1)
        factor = np.exp(-1j * np.pi * np.arange(X.shape[0]) / X.shape[0])[:, None]
        X = np.vstack([even + factor * odd, even - factor * odd])
    return X.ravel()


@given(rng.normal(size=(30, 3)), rng.normal(size=30), rng.normal(size=3), 11)
def local_regression(X, y, query, k):
    nearest = np.argsort(np.sum((X - query) ** 2, axis=1))[:k]
    A = X[nearest]
    weights = np.linalg.solve(A.T @ A + 0.1 * np.eye(X.shape[1]), A.T @ y[nearest])
    return query @ weights, np.median(np.abs(A @ weights - y[nearest]))


@pytest.mark.parametrize(("function", "arguments"), PROGRAMS)
def test_program(function, arguments):
    check(function, arguments, rtol=1e-9, targets=["cpu"])


@pytest.mark.parametrize(
    "items",
    [
        "itertools.takewhile(lambda v: v < 4, given)",
        "itertools.dropwhile(lambda v: v < 4, given)",
        "itertools.starmap(max, zip(given, given[1:]))",
        "itertools.compress(words, [v % 2 for v in given])",
        "itertools.islice(itertools.cycle(iter(given)), 9)",
        "itertools.repeat(words, len(given) - 1)",
        "zip(itertools.repeat(7), given)",
        "itertools.zip_longest(given, words)",
        "itertools.zip_longest(*[iter(given)] * 2, fillvalue=0)",
        "map(str.strip, sorted(words, key=str.lower))",
    ],
)
def test_iterators_of_the_standard_library(items):
    kernel = define(f"def kernel(given, words):\n return list({items})", itertools=itertools)
    check_program(kernel, ([3, 1, 4, 1, 5], ["b ", "A", "C"]), ([], ["a"]))
