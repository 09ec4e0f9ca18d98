"""NumPy's own algorithms at sizes where it calls tuned code: sorts, solvers and transforms."""

import numpy as np
from case import array_case, f32, f64, i64, uniform
from neighbours import positive_definite


def sort_values(x):
    return np.sort(x)


def order_of(x):
    return np.argsort(x)


def row_medians(x):
    return np.median(x, axis=1)


def distinct(x):
    return np.unique(x)


def look_up(edges, x):
    return np.searchsorted(edges, x)


def running_total(x):
    return np.cumsum(x)


def solve_system(a, b):
    return np.linalg.solve(a, b)


def invert(a):
    return np.linalg.inv(a)


def complex_product(a, b):
    return np.abs(a @ b)


def factorise(a):
    return np.linalg.cholesky(a)


def eigenvalues(a):
    return np.linalg.eigvalsh(a)


def small_systems(a, b):
    return np.linalg.solve(a, b)


def power_spectrum(x):
    return np.abs(np.fft.rfft(x)) ** 2


def spectrogram(frames, window):
    return np.log(np.abs(np.fft.rfft(frames * window, axis=1)) + 1)


def filter_image(image, response):
    return np.fft.irfft2(np.fft.rfft2(image) * response)


def complex_matrix(n, seed):
    return uniform(f64, n, n, seed=seed) + 1j * uniform(f64, n, n, seed=seed + 1)


SUITES = {
    "library": [
        array_case(sort_values, lambda n: (uniform(f32, n),), (1_000_003,), (37,)),
        array_case(order_of, lambda n: (uniform(f64, n),), (300_007,), (37,)),
        array_case(row_medians, lambda m, n: (uniform(f64, m, n),), (2000, 501), (5, 19)),
        array_case(distinct, lambda n: (uniform(i64, n, low=0, high=5000),), (1_000_003,), (37,)),
        array_case(
            look_up,
            lambda m, n: (np.sort(uniform(f64, m)), uniform(f64, n, seed=1)),
            (10_000, 300_007),
            (5, 37),
        ),
        array_case(
            running_total, lambda n: (uniform(i64, n, low=0, high=100),), (1_000_003,), (37,)
        ),
        array_case(solve_system, lambda n: (positive_definite(n), uniform(f64, n)), (800,), (9,)),
        array_case(invert, lambda n: (positive_definite(n),), (400,), (9,)),
        array_case(
            complex_product, lambda n: (complex_matrix(n, 0), complex_matrix(n, 2)), (400,), (9,)
        ),
        array_case(factorise, lambda n: (positive_definite(n),), (1000,), (9,)),
        array_case(eigenvalues, lambda n: (positive_definite(n),), (300,), (9,)),
        array_case(
            small_systems,
            lambda n: (uniform(f64, n, 4, 4) + 5 * np.eye(4), uniform(f64, n, 4, 1)),
            (50_000,),
            (9,),
        ),
        array_case(power_spectrum, lambda n: (uniform(f64, n),), (480_000,), (30,)),
        array_case(
            spectrogram,
            lambda m, n: (uniform(f32, m, n), np.hanning(n).astype(f32)),
            (2000, 512),
            (5, 16),
        ),
        array_case(
            filter_image, lambda n: (uniform(f64, n, n), uniform(f64, n, n // 2 + 1)), (512,), (8,)
        ),
    ],
}
