"""Twenty more kernels of the kinds in everyday.py, written once those ran well."""

import heapq
import math

import numpy as np
from case import Case, f32, f64, i32, i64, u8, uniform, zeros
from everyday import ints, with_gaps

prange = range


def forward_fill(table):
    out = table.copy()
    for row in prange(out.shape[0]):
        for column in range(1, out.shape[1]):
            if np.isnan(out[row, column]):
                out[row, column] = out[row, column - 1]
    return np.nan_to_num(out)


def run_lengths(values):
    lengths = []
    count = 1
    for i in range(1, len(values)):
        if values[i] == values[i - 1]:
            count += 1
        else:
            lengths.append(count)
            count = 1
    lengths.append(count)
    return np.array(lengths)


def trade_with_stops(prices, loss, gain):
    profit, entry, holds = np.zeros(len(prices)), 0.0, False
    for i in range(1, len(prices)):
        if not holds:
            if prices[i] > prices[i - 1]:
                entry, holds = prices[i], True
        elif prices[i] < entry * (1 - loss) or prices[i] > entry * (1 + gain):
            profit[i] = prices[i] / entry - 1
            holds = False
    return profit


def sorted_intersection(a, b):
    out = np.empty(min(len(a), len(b)), a.dtype)
    i = j = n = 0
    while i < len(a) and j < len(b):
        if a[i] < b[j]:
            i += 1
        elif a[i] > b[j]:
            j += 1
        else:
            out[n] = a[i]
            i, j, n = i + 1, j + 1, n + 1
    return out[:n]


def inside_polygon(points, corners, out):
    for p in prange(len(points)):
        x, y, inside = points[p, 0], points[p, 1], False
        j = len(corners) - 1
        for i in range(len(corners)):
            if (corners[i, 1] > y) != (corners[j, 1] > y):
                slope = (corners[j, 0] - corners[i, 0]) / (corners[j, 1] - corners[i, 1])
                if x < slope * (y - corners[i, 1]) + corners[i, 0]:
                    inside = not inside
            j = i
        out[p] = inside


def flood_fill(walls):
    seen = np.zeros(walls.shape, np.uint8)
    stack = [(0, 0)]
    while len(stack) > 0:
        y, x = stack.pop()
        if y < 0 or x < 0 or y >= walls.shape[0] or x >= walls.shape[1]:
            continue
        if seen[y, x] or (walls[y, x] == 0 and y > 0):
            continue
        seen[y, x] = 1
        stack.append((y + 1, x))
        stack.append((y - 1, x))
        stack.append((y, x + 1))
        stack.append((y, x - 1))
    return seen


def union_find(edges, count):
    parent = np.arange(count)
    for e in range(len(edges)):
        a, b = edges[e, 0], edges[e, 1]
        while parent[a] != a:
            parent[a] = parent[parent[a]]
            a = parent[a]
        while parent[b] != b:
            parent[b] = parent[parent[b]]
            b = parent[b]
        if a != b:
            parent[max(a, b)] = min(a, b)
    return parent


def cheapest_routes(starts, targets, costs):
    best = np.full(len(starts) - 1, 1e9)
    best[0] = 0.0
    queue = [(0.0, 0)]
    while queue:
        cost, node = heapq.heappop(queue)
        if cost > best[node]:
            continue
        for k in range(starts[node], starts[node + 1]):
            if cost + costs[k] < best[targets[k]]:
                best[targets[k]] = cost + costs[k]
                heapq.heappush(queue, (cost + costs[k], targets[k]))
    return best


def suppress_overlaps(boxes, limit):
    kept = np.ones(len(boxes), np.bool_)
    for i in range(len(boxes)):
        if not kept[i]:
            continue
        for j in range(i + 1, len(boxes)):
            width = min(boxes[i, 2], boxes[j, 2]) - max(boxes[i, 0], boxes[j, 0])
            if width > 0:
                height = min(boxes[i, 3], boxes[j, 3]) - max(boxes[i, 1], boxes[j, 1])
                if height > 0 and width * height > limit:
                    kept[j] = False
    return kept


def rolling_median(x, width, out):
    for i in prange(len(out)):
        out[i] = np.median(x[i : i + width])


def triangle_normals(vertices, faces, out):
    for f in prange(len(faces)):
        a, b, c = vertices[faces[f, 0]], vertices[faces[f, 1]], vertices[faces[f, 2]]
        normal = np.cross(b - a, c - a)
        out[f] = normal / (np.sqrt(np.sum(normal**2)) + 1e-9)


def lorenz_by_vectors(state, steps):
    path = np.empty((steps, 3))
    for n in range(steps):
        x, y, z = state
        slope = np.array([10.0 * (y - x), x * (5.0 - z) - y, x * y - 2.5 * z])
        state = state + 0.001 * slope
        path[n] = state
    return path


def dither(image):
    work = image.astype(np.float64)
    for y in range(work.shape[0] - 1):
        for x in range(1, work.shape[1] - 1):
            new = 255.0 if work[y, x] > 127 else 0.0
            error = work[y, x] - new
            work[y, x] = new
            work[y, x + 1] += error * 0.4375
            work[y + 1, x - 1] += error * 0.1875
            work[y + 1, x] += error * 0.3125
            work[y + 1, x + 1] += error * 0.0625
    return work


def flip_spins(spins, places, chances, heat):
    n = len(spins)
    for k in range(len(chances)):
        i, j = places[k, 0], places[k, 1]
        around = spins[(i + 1) % n, j] + spins[i - 1, j] + spins[i, (j + 1) % n] + spins[i, j - 1]
        change = 2 * spins[i, j] * around
        if change <= 0 or chances[k] < math.exp(-change / heat):
            spins[i, j] = -spins[i, j]
    return spins


def find_peaks(x, height, gap):
    peaks, count, last = np.empty(len(x), np.int64), 0, -gap
    for i in range(1, len(x) - 1):
        if x[i] > height and x[i] > x[i - 1] and x[i] >= x[i + 1] and i - last >= gap:
            peaks[count] = last = i
            count += 1
    return peaks[:count]


def unpack_twelve_bits(data, out):
    for i in prange(len(data) // 3):
        a, b, c = np.uint16(data[3 * i]), np.uint16(data[3 * i + 1]), np.uint16(data[3 * i + 2])
        out[2 * i] = (a << 4) + (b >> 4)
        out[2 * i + 1] = ((b % 16) << 8) + c


def most_common_in_rows(table, out):
    for row in prange(len(table)):
        out[row] = np.bincount(table[row]).argmax()


def prime_factor_counts(limit):
    counts = np.zeros(limit, np.int64)
    for n in prange(2, limit):
        rest, divisor = n + 0, 2
        while divisor * divisor <= rest:
            if rest % divisor == 0:
                rest //= divisor
                counts[n] += 1
            else:
                divisor += 1
    return counts


def draw_lines(ends, size):
    canvas = np.zeros((size, size), np.int32)
    for n in range(len(ends)):
        x, y, x1, y1 = ends[n, 0], ends[n, 1], ends[n, 2], ends[n, 3]
        dx, dy = abs(x1 - x), -abs(y1 - y)
        step_x, step_y, error = 1 if x < x1 else -1, 1 if y < y1 else -1, dx + dy
        while True:
            canvas[y, x] += 1
            if x == x1 and y == y1:
                break
            twice = 2 * error
            if twice >= dy:
                error, x = error + dy, x + step_x
            if twice <= dx:
                error, y = error + dx, y + step_y
    return canvas


def best_shift(signal, pattern, out):
    for i in prange(len(out)):
        window = signal[i : i + len(pattern)]
        centred = window - window.mean()
        out[i] = np.dot(centred, pattern) / (np.linalg.norm(centred) + 1e-9)


def graph(nodes, degree):
    count = nodes * degree
    return np.arange(nodes + 1) * degree, ints(i64, nodes, count), uniform(f64, count, low=0)


def boxes(n):
    corner = uniform(f32, n, 2, low=0, high=100)
    return np.hstack([corner, corner + uniform(f32, n, 2, low=1, high=9, seed=1)]), 20.0


def polygon(n, sides):
    angles = np.linspace(0, 2 * np.pi, sides, endpoint=False)
    corners = np.c_[np.cos(angles), np.sin(angles)] * uniform(f64, sides, 1, low=0.5)
    return uniform(f64, n, 2), corners, zeros(bool, n)


SUITES = {
    "fresh": [
        Case(forward_fill, lambda m, n: (with_gaps(m, n),), (1000, 500), (5, 19)),
        Case(run_lengths, lambda n: (np.cumsum(ints(i64, 9, n) == 0),), (1_000_000,), (99,)),
        Case(
            trade_with_stops,
            lambda n: (np.exp(np.cumsum(uniform(f64, n)) / 500), 0.01, 0.02),
            (1_000_000,),
            (999,),
        ),
        Case(
            sorted_intersection,
            lambda n: tuple(np.unique(ints(i64, 3 * n, n, seed=s)) for s in (0, 1)),
            (300_000,),
            (37,),
        ),
        Case(inside_polygon, polygon, (20_000, 60), (19, 9)),
        Case(flood_fill, lambda n: (ints(u8, 5, n, n),), (500,), (9,)),
        Case(union_find, lambda n: (ints(i64, n, n, 2), n), (200_000,), (37,)),
        Case(cheapest_routes, graph, (30_000, 5), (19, 3)),
        Case(suppress_overlaps, boxes, (5000,), (99,)),
        Case(
            rolling_median,
            lambda n, w: (uniform(f64, n), w, zeros(f64, n - w + 1)),
            (30_000, 21),
            (40, 5),
        ),
        Case(
            triangle_normals,
            lambda n: (uniform(f64, n, 3), ints(i64, n, 2 * n, 3), zeros(f64, 2 * n, 3)),
            (20_000,),
            (9,),
        ),
        Case(lorenz_by_vectors, lambda n: (np.ones(3), n), (100_000,), (19,)),
        Case(dither, lambda n: (ints(u8, 256, n, n),), (700,), (9,)),
        Case(
            flip_spins,
            lambda n, k: (
                2 * ints(i64, 2, n, n) - 1,
                ints(i64, n, k, 2),
                uniform(f64, k, low=0),
                2.5,
            ),
            (100, 300_000),
            (5, 99),
        ),
        Case(find_peaks, lambda n: (uniform(f64, n), 0.8, 5), (1_000_000,), (99,)),
        Case(
            unpack_twelve_bits,
            lambda n: (ints(u8, 256, 3 * n), zeros(np.uint16, 2 * n)),
            (1_000_000,),
            (19,),
        ),
        Case(
            most_common_in_rows,
            lambda m, n: (ints(i32, 10, m, n), zeros(i64, m)),
            (30_000, 25),
            (9, 5),
        ),
        Case(prime_factor_counts, lambda n: (n,), (50_000,), (99,)),
        Case(draw_lines, lambda n, size: (ints(i64, size, n, 4), size), (5000, 400), (9, 19)),
        Case(
            best_shift,
            lambda n, w: (uniform(f64, n), uniform(f64, w), zeros(f64, n - w + 1)),
            (30_000, 64),
            (40, 5),
        ),
    ],
}
