"""RandomState's binomial draws for a large mean: Kachitvichyanukul and Schmeiser's BTPE.

NumPy's exported function will not do. From NumPy 2.5 on it corrects two signs of the paper's last
test, while a RandomState keeps them, and so its stream.
"""

import numpy as np


def stirling_term(x):
    square = x * x
    series = 13680.0 - (462.0 - (132.0 - (99.0 - 140.0 / square) / square) / square) / square
    return series / x / 166320.0


def height_over_mode(n, p, mode, count):
    odds = p / (1.0 - p)
    scale, height = odds * (n + 1), np.float64(1)
    for k in range(mode + 1, count + 1):
        height *= scale / k - odds
    for k in range(count + 1, mode + 1):
        height /= scale / k - odds
    return height


def is_accepted(n, p, mode, count, v):
    """Whether the height v is under the distribution's at `count`."""
    q, gap = 1.0 - p, np.float64(abs(count - mode))
    variance = n * p * q
    if not 20 < gap < variance / 2.0 - 1:
        return not v > height_over_mode(n, p, mode, count)
    slack = gap / variance * ((gap * (gap / 3.0 + 0.625) + 1 / 6) / variance + 0.5)
    normal, level = -gap * gap / (2 * variance), np.log(v)
    if level < normal - slack or level > normal + slack:
        return bool(level < normal - slack)
    x, f, z, w = count + 1.0, mode + 1.0, n + 1.0 - mode, n - count + 1.0
    exact = (
        (mode + 0.5) * np.log(f / x)
        + (n - mode + 0.5) * np.log(z / w)
        + (count - mode) * np.log(w * p / (x * q))
    )
    return not level > exact + stirling_term(f) + stirling_term(z) + stirling_term(
        x
    ) + stirling_term(w)


def many_successes(source, n, p):
    """For p up to a half. The hat is a triangle, two parallelograms and two exponential tails."""
    q, peak = 1.0 - p, np.float64(n * p + p)
    mode = int(peak)
    half = np.floor(2.195 * np.sqrt(n * p * q) - 4.6 * q) + 0.5
    middle = mode + 0.5
    left, right, rim = middle - half, middle + half, 0.134 + 20.5 / (15.3 + mode)
    a, b = (peak - left) / (peak - left * p), (right - peak) / (right * q)
    left_rate, right_rate = a * (1.0 + a / 2.0), b * (1.0 + b / 2.0)
    body = half * (1.0 + 2.0 * rim)
    with_left = body + rim / left_rate
    whole = with_left + rim / right_rate
    while True:
        u, v = source.standard_uniform() * whole, np.float64(source.standard_uniform())
        if u <= half:
            return int(np.floor(middle - half * v + u))
        if u <= body:
            x = left + (u - half) / rim
            v = v * rim + 1.0 - abs(mode - x + 0.5) / half
            is_inside = v <= 1
        elif u <= with_left:
            x = left + np.log(v) / left_rate
            is_inside, v = x >= 0, v * (u - body) * left_rate
        else:
            x = right - np.log(v) / right_rate
            is_inside, v = np.floor(x) <= n, v * (u - with_left) * right_rate
        if is_inside and is_accepted(n, p, mode, int(np.floor(x)), v):
            return int(np.floor(x))
