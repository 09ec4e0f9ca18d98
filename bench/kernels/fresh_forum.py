"""Twenty kernels of the kinds that people ask about: indicators, simulations and searches."""

import math

import numpy as np
from case import Case, f64, i64, u8, uniform
from everyday import ints

prange = range


def relative_strength(close, period):
    out = np.full(len(close), 50.0)
    up = down = 0.0
    for i in range(1, len(close)):
        change = close[i] - close[i - 1]
        gain = change if change > 0 else 0.0
        loss = -change if change < 0 else 0.0
        up = (up * (period - 1) + gain) / period
        down = (down * (period - 1) + loss) / period
        if i >= period:
            out[i] = 100.0 if down == 0 else 100 - 100 / (1 + up / down)
    return out


def zigzag(x, depth):
    turns = []
    rising = True
    extreme = 0
    for i in range(1, len(x)):
        if rising:
            if x[i] > x[extreme]:
                extreme = i
            elif x[extreme] - x[i] > depth:
                turns.append(extreme)
                rising = False
                extreme = i
        elif x[i] < x[extreme]:
            extreme = i
        elif x[i] - x[extreme] > depth:
            turns.append(extreme)
            rising = True
            extreme = i
    return np.array(turns)


def clipped_cumsum(x, low, high):
    out = np.empty_like(x)
    s = 0.0
    for i in range(len(x)):
        s += x[i]
        if s < low:
            s = low
        elif s > high:
            s = high
        out[i] = s
    return out


def match_as_of(left, right, tolerance):
    out = np.full(len(left), -1)
    j = 0
    for i in range(len(left)):
        while j < len(right) and right[j] <= left[i]:
            j += 1
        if j > 0 and left[i] - right[j - 1] <= tolerance:
            out[i] = j - 1
    return out


def rolling_max_by_queue(x, w):
    out = np.empty(len(x))
    queue = np.empty(len(x), np.int64)
    head = tail = 0
    for i in range(len(x)):
        while tail > head and x[queue[tail - 1]] <= x[i]:
            tail -= 1
        queue[tail] = i
        tail += 1
        if queue[head] <= i - w:
            head += 1
        out[i] = x[queue[head]]
    return out


def cloud_in_cell(p, mass, n):
    grid = np.zeros((n, n))
    for k in range(len(p)):
        x, y = (p[k, 0] * (n - 1), p[k, 1] * (n - 1))
        i, j = (int(x), int(y))
        a, b = (x - i, y - j)
        grid[i, j] += mass[k] * (1 - a) * (1 - b)
        grid[i + 1, j] += mass[k] * a * (1 - b)
        grid[i, j + 1] += mass[k] * (1 - a) * b
        grid[i + 1, j + 1] += mass[k] * a * b
    return grid


def radial_distribution(p, box, bins):
    h = np.zeros(bins, np.int64)
    for i in range(len(p) - 1):
        for j in range(i + 1, len(p)):
            r = 0.0
            for d in range(3):
                dx = p[i, d] - p[j, d]
                dx -= box * round(dx / box)
                r += dx * dx
            r = math.sqrt(r)
            if r < box / 2:
                h[int(r / (box / 2) * bins)] += 2
    return h


def local_alignment(a, b):
    h = np.zeros((len(a) + 1, len(b) + 1), np.int32)
    best = 0
    where = (0, 0)
    for i in range(1, len(a) + 1):
        for j in range(1, len(b) + 1):
            score = max(
                0,
                h[i - 1, j - 1] + (2 if a[i - 1] == b[j - 1] else -1),
                h[i - 1, j] - 1,
                h[i, j - 1] - 1,
            )
            h[i, j] = score
            if score > best:
                best = score
                where = (i, j)
    return best, where[0], where[1]


def viterbi(seen, move, emit):
    n, k = (len(seen), len(move))
    score = np.zeros((n, k))
    back = np.zeros((n, k), np.int64)
    for t in range(1, n):
        for j in range(k):
            options = score[t - 1] + move[:, j]
            back[t, j] = np.argmax(options)
            score[t, j] = options[back[t, j]] + emit[j, seen[t]]
    path = np.empty(n, np.int64)
    path[-1] = np.argmax(score[-1])
    for t in range(n - 2, -1, -1):
        path[t] = back[t + 1, path[t + 1]]
    return path


def label_regions(mask):
    rows, cols = mask.shape
    labels = np.zeros((rows, cols), np.int32)
    count = 0
    for y in range(rows):
        for x in range(cols):
            if not mask[y, x] or labels[y, x]:
                continue
            count += 1
            labels[y, x] = count
            stack = [(y, x)]
            while stack:
                r, q = stack.pop()
                for dr, dq in ((1, 0), (-1, 0), (0, 1), (0, -1)):
                    u, v = (r + dr, q + dq)
                    if 0 <= u < rows and 0 <= v < cols and mask[u, v] and (labels[u, v] == 0):
                        labels[u, v] = count
                        stack.append((u, v))
    return labels


def two_opt(p):
    n = len(p)
    d = np.sqrt(((p.reshape(n, 1, 2) - p.reshape(1, n, 2)) ** 2).sum(axis=2))
    tour = np.arange(n)
    better = True
    while better:
        better = False
        for i in range(1, n - 2):
            for j in range(i + 1, n - 1):
                if (
                    d[tour[i - 1], tour[j]] + d[tour[i], tour[j + 1]]
                    < d[tour[i - 1], tour[i]] + d[tour[j], tour[j + 1]] - 1e-09
                ):
                    tour[i : j + 1] = tour[i : j + 1][::-1].copy()
                    better = True
    return tour


def solve_kepler(mean, e):
    out = np.empty_like(mean)
    for i in prange(len(mean)):
        x = mean[i]
        for _ in range(30):
            step = (x - e * math.sin(x) - mean[i]) / (1 - e * math.cos(x))
            x -= step
            if abs(step) < 1e-10:
                break
        out[i] = x
    return out


def reservoir(inflow, demand, capacity):
    level = 0.0
    spilled = np.zeros(len(inflow))
    short = 0
    for t in range(len(inflow)):
        level += inflow[t]
        if level >= demand[t]:
            level -= demand[t]
        else:
            level = 0.0
            short += 1
        if level > capacity:
            spilled[t] = level - capacity
            level = capacity
    return np.append(spilled, short)


def checksum(data, table):
    crc = np.uint32(4294967295)
    for byte in data:
        crc = table[(crc ^ byte) & 255] ^ crc >> 8
    return crc


def volume_bars(price, volume, size):
    bars = np.empty((len(price), 4))
    n = 0
    filled = 0
    high = low = first = price[0]
    for i in range(len(price)):
        high = max(high, price[i])
        low = min(low, price[i])
        filled += volume[i]
        if filled >= size:
            bars[n] = (first, high, low, price[i])
            n += 1
            filled = 0
            high = low = first = price[i]
    return bars[:n]


def ranks_in_rows(x):
    out = np.empty(x.shape)
    for r in prange(len(x)):
        order = np.argsort(x[r])
        for k in range(len(order)):
            out[r, order[k]] = k
    return out


def sample_entropy(x, m, r):
    a = b = 0
    for i in range(len(x) - m):
        for j in range(i + 1, len(x) - m):
            k = 0
            while k < m and abs(x[i + k] - x[j + k]) < r:
                k += 1
            if k == m:
                b += 1
                if abs(x[i + m] - x[j + m]) < r:
                    a += 1
    return -math.log(a / b)


def factorize_by_steps(user, item, rating, p, q):
    for k in range(len(user)):
        u, i = (user[k], item[k])
        error = rating[k] - np.dot(p[u], q[i])
        for f in range(p.shape[1]):
            old = p[u, f]
            p[u, f] += 0.01 * (error * q[i, f] - 0.02 * old)
            q[i, f] += 0.01 * (error * old - 0.02 * q[i, f])
    return p.sum()


def queens(n):
    place = np.full(n, -1)
    row = 0
    found = 0
    while row >= 0:
        place[row] += 1
        if place[row] == n:
            place[row] = -1
            row -= 1
            continue
        safe = True
        for r in range(row):
            if place[r] == place[row] or abs(place[r] - place[row]) == row - r:
                safe = False
                break
        if safe and row == n - 1:
            found += 1
        elif safe:
            row += 1
    return found


def integrate_and_fire(current):
    spikes = []
    for n in range(len(current)):
        v = 0.0
        rest = 0
        for t in range(current.shape[1]):
            if rest > 0:
                rest -= 1
                continue
            v += current[n, t] - 0.05 * v
            if v > 1.0:
                spikes.append((n, t))
                v = 0.0
                rest = 5
    return len(spikes)


def shares(*shape, seed=0):
    return uniform(f64, *shape, low=0, seed=seed)


def walk(n):
    return np.cumsum(uniform(f64, n) / 2)


def times_of_two_series(n):
    return np.sort(shares(2 * n)), np.sort(shares(n, seed=1)), 1 / n


def hidden_chain(n, states):
    return ints(i64, 8, n), np.log(shares(states, states)), np.log(shares(states, 8))


def ratings(n, users, items):
    factors = shares(users, 16) / 10, shares(items, 16) / 10
    return ints(i64, users, n), ints(i64, items, n, seed=1), shares(n), *factors


SUITES = {
    "fresh": [
        Case(relative_strength, lambda n: (walk(n) + 500, 14), (300_000,), (99,)),
        Case(zigzag, lambda n: (walk(n), 3.0), (300_000,), (999,)),
        Case(clipped_cumsum, lambda n: (shares(n) - 0.5, -5.0, 5.0), (400_000,), (999,)),
        Case(match_as_of, times_of_two_series, (100_000,), (37,)),
        Case(rolling_max_by_queue, lambda n: (shares(n), 50), (300_000,), (199,)),
        Case(cloud_in_cell, lambda n: (shares(n, 3), shares(n), 32), (200_000,), (99,)),
        Case(radial_distribution, lambda n: (shares(n, 3) * 10, 10.0, 50), (900,), (19,)),
        Case(local_alignment, lambda n: (ints(u8, 4, n), ints(u8, 4, n, seed=1)), (700,), (19,)),
        Case(viterbi, hidden_chain, (20_000, 12), (19, 5)),
        Case(label_regions, lambda n: (shares(n, n) > 0.45,), (500,), (9,)),
        Case(two_opt, lambda n: (shares(n, 2),), (200,), (9,)),
        Case(solve_kepler, lambda n: (shares(n) * 3, 0.3), (200_000,), (37,)),
        Case(
            reservoir,
            lambda n: (shares(n) * 0.1, shares(n, seed=1) * 0.06, 3.0),
            (300_000,),
            (299,),
        ),
        Case(
            checksum, lambda n: (ints(u8, 256, n), ints(np.uint32, 2**32, 256)), (500_000,), (99,)
        ),
        Case(volume_bars, lambda n: (walk(n), ints(i64, 100, n), 2000), (300_000,), (299,)),
        Case(ranks_in_rows, lambda m, n: (shares(m, n),), (2000, 60), (5, 9)),
        Case(sample_entropy, lambda n: (shares(n), 2, 0.1), (1500,), (99,)),
        Case(factorize_by_steps, ratings, (100_000, 500, 300), (37, 5, 3)),
        Case(queens, lambda n: (n,), (9,), (5,)),
        Case(integrate_and_fire, lambda m, n: (shares(m, n) * 0.2,), (300, 1000), (3, 99)),
    ]
}
