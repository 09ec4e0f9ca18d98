"""Loops from other fields than those of loops.py, under the same conventions."""

import math

import numpy as np

prange = range


def to_grey(image, out):
    for y in prange(image.shape[0]):
        for x in range(image.shape[1]):
            red, green, blue = int(image[y, x, 0]), int(image[y, x, 1]), int(image[y, x, 2])
            out[y, x] = (77 * red + 150 * green + 29 * blue + 128) >> 8


def block_match(frame, block, out):
    for y in prange(out.shape[0]):
        for x in range(out.shape[1]):
            total = 0
            for v in range(block.shape[0]):
                for u in range(block.shape[1]):
                    total += abs(np.int64(frame[y + v, x + u]) - np.int64(block[v, u]))
            out[y, x] = total


def rotate(image, angle, out):
    rows, cols = image.shape
    c, s = math.cos(angle), math.sin(angle)
    for y in prange(rows):
        for x in range(cols):
            u = c * (x - cols / 2) - s * (y - rows / 2) + cols / 2
            v = s * (x - cols / 2) + c * (y - rows / 2) + rows / 2
            value = 0.0
            if 0 <= u < cols - 1 and 0 <= v < rows - 1:
                left, top = int(u), int(v)
                du, dv = u - left, v - top
                upper = image[top, left] * (1 - du) + image[top, left + 1] * du
                lower = image[top + 1, left] * (1 - du) + image[top + 1, left + 1] * du
                value = upper * (1 - dv) + lower * dv
            out[y, x] = value


def max_pool(x, out):
    for c in prange(out.shape[0]):
        for i in range(out.shape[1]):
            for j in range(out.shape[2]):
                best = x[c, 2 * i, 2 * j]
                for di in range(2):
                    for dj in range(2):
                        best = max(best, x[c, 2 * i + di, 2 * j + dj])
                out[c, i, j] = best


def life(cells, out):
    rows, cols = cells.shape
    for y in prange(rows):
        for x in range(cols):
            around = -np.int64(cells[y, x])
            for dy in range(-1, 2):
                for dx in range(-1, 2):
                    around += np.int64(cells[(y + dy) % rows, (x + dx) % cols])
            out[y, x] = 1 if around == 3 or (around == 2 and cells[y, x] == 1) else 0


def wave(steps, before, now):
    rows, cols = now.shape
    for _ in range(steps):
        for i in prange(1, rows - 1):
            for j in range(1, cols - 1):
                around = now[i - 1, j] + now[i + 1, j] + now[i, j - 1] + now[i, j + 1]
                before[i, j] = 2 * now[i, j] - before[i, j] + 0.1 * (around - 4 * now[i, j])
        before, now = now, before


def lennard_jones(position, cutoff):
    energy = 0.0
    for i in prange(position.shape[0]):
        for j in range(i + 1, position.shape[0]):
            squared = 0.0
            for d in range(3):
                squared += (position[i, d] - position[j, d]) ** 2
            if squared < cutoff * cutoff:
                inverse = 1 / (squared + 0.5) ** 3
                energy += 4 * (inverse * inverse - inverse)
    return energy


def spectrum(times, samples, frequencies, out):
    for k in prange(len(frequencies)):
        real = imaginary = 0.0
        for n in range(len(samples)):
            real += samples[n] * math.cos(frequencies[k] * times[n])
            imaginary += samples[n] * math.sin(frequencies[k] * times[n])
        out[k] = real * real + imaginary * imaginary


def biquad(x, b0, b1, b2, a1, a2, out):
    for channel in prange(x.shape[0]):
        z1 = z2 = 0.0
        for n in range(x.shape[1]):
            y = b0 * x[channel, n] + z1
            z1 = b1 * x[channel, n] - a1 * y + z2
            z2 = b2 * x[channel, n] - a2 * y
            out[channel, n] = y


def horner(coefficients, x, out):
    for i in prange(len(x)):
        value = 0.0
        for c in coefficients:
            value = value * x[i] + c
        out[i] = value


def binomial_put(spots, strike, up, chance, steps, out):
    for option in prange(len(spots)):
        values = np.empty(steps + 1)
        for i in range(steps + 1):
            values[i] = max(strike - spots[option] * math.exp(up * (2 * i - steps)), 0.0)
        for step in range(steps, 0, -1):
            for i in range(step):
                values[i] = chance * values[i + 1] + (1 - chance) * values[i]
        out[option] = values[0]


def covariance(data, out):
    for i in prange(data.shape[1]):
        for j in range(data.shape[1]):
            total = 0.0
            for k in range(data.shape[0]):
                total += data[k, i] * data[k, j]
            out[i, j] = total / (data.shape[0] - 1)


def cholesky(a, out):
    for i in range(a.shape[0]):
        for j in range(i + 1):
            total = a[i, j]
            for k in range(j):
                total -= out[i, k] * out[j, k]
            out[i, j] = math.sqrt(total) if i == j else total / out[j, j]


def shortest_paths(edges, out):
    n = edges.shape[0]
    for i in range(n):
        for j in range(n):
            out[i, j] = edges[i, j]
    for k in range(n):
        for i in prange(n):
            for j in range(n):
                out[i, j] = min(out[i, j], out[i, k] + out[k, j])


def edit_distance(a, b):
    previous = np.empty(len(b) + 1, np.int64)
    current = np.empty(len(b) + 1, np.int64)
    for j in range(len(b) + 1):
        previous[j] = j
    for i in range(len(a)):
        current[0] = i + 1
        for j in range(len(b)):
            change = previous[j] + (0 if a[i] == b[j] else 1)
            current[j + 1] = min(change, previous[j + 1] + 1, current[j] + 1)
        previous, current = current, previous
    return previous[len(b)]


def collatz(out):
    for i in prange(len(out)):
        n = i + 1
        steps = 0
        while n != 1:
            n = n // 2 if n % 2 == 0 else 3 * n + 1
            steps += 1
        out[i] = steps


def group_means(groups, values, out):
    counts = np.zeros(len(out), np.int64)
    for g in range(len(out)):
        out[g] = 0.0
    for i in range(len(values)):
        out[groups[i]] += values[i]
        counts[groups[i]] += 1
    for g in range(len(out)):
        out[g] /= max(counts[g], 1)


def quantized_layer(weights, x, out):
    for row in prange(weights.shape[0]):
        total = 0
        for k in range(weights.shape[1]):
            total += int(weights[row, k]) * int(x[k])
        out[row] = max(total, 0) >> 7
