"""Random quantized layers, spelled in the ways that people write them, and arguments for them."""

import random
import textwrap

import numpy as np

# Each takes `acc`, the multiplier `m` and the shift `s`.
REQUANTIZE = [
    """
    high = (int(acc) * m + (1 << 30)) >> 31
    mask = (1 << s) - 1
    return (high >> s) + ((high & mask) > (mask >> 1) + (high < 0))""",
    """
    high = (int(acc) * m + (1 << 30)) >> 31
    return (high >> s) + ((high & ((1 << s) - 1)) > (((1 << s) - 1) >> 1))""",
    """
    high = int(acc) * m >> 31
    return (high >> s) + ((high & ((1 << s) - 1)) >= ((1 << s) >> 1) + (high < 0))""",
    "return (int(acc) * m + (1 << (30 + s))) >> (31 + s)",
    "return ((int(acc) * m >> (30 + s)) + 1) >> 1",
    "return int(acc) * m >> (31 + s)",
    "return (int(acc) + ((1 << s) >> 1)) >> s",
    "return (int(acc) + 128) >> 8",
    """
    left, right = max(2 - s, 0), max(s - 2, 0)
    high = ((int(acc) << left) * m + (1 << 30)) >> 31
    return (high + ((1 << right) >> 1)) >> right""",
    """
    high = (int(acc) * (1 << (-s if s < 0 else 0)) * m + (1 << 30)) >> 31
    return high >> (s if s > 0 else 0)""",
    """
    high = (int(acc) * m + 2**30) // 2**31
    rounded = (abs(high) + ((1 << s) >> 1)) >> s
    return -rounded if high < 0 else rounded""",
]


def integers(rng, dtype, *shape):
    """With many at the ends of the type."""
    limits = np.iinfo(dtype)
    values = rng.integers(limits.min, limits.max, shape, dtype, endpoint=True)
    ends = rng.choice([limits.min, limits.max], shape).astype(dtype)
    return np.where(rng.random(shape) < 0.2, ends, values)


class Layer:
    def __init__(self, seed):
        pick = random.Random(seed).choice
        self.seed, self.name = seed, f"layer{seed}"
        self.kind = pick(["conv", "conv", "depthwise", "dense", "dense"])
        self.x_type, self.w_type = pick(
            ["i1 i1", "i1 i1", "u1 i1", "u1 u1", "i2 i2", "i2 i1"]
        ).split()
        self.is_transposed = pick([False, False, True])
        self.has_own_weights = pick([False, False, True])
        self.taps, self.channels, self.depth = (
            pick([1, 2, 3]),
            pick([4, 9, 16]),
            pick([1, 3, 8, 20]),
        )
        self.options = {"overlap": pick([False, False, True]), "small": pick([False, False, True])}
        self.source = self.write(pick)

    def write(self, pick):
        wide = pick(["np.int32", "int"])
        offset = pick(["", f" + {wide}(offset)", f" - {wide}(offset)", " + 128", " - 3"])
        weight_offset = pick(["", "", "", f" + {wide}(zero)", " - 7"])
        w = "W" if self.has_own_weights else "w"
        place = {"conv": "c, ky, kx, k", "depthwise": "c, ky, kx", "dense": "c, k"}[self.kind]
        place = place[3:] + ", c" if self.is_transposed else place
        element = {"conv": "y, z, k", "depthwise": "y, z, c", "dense": "i, j, k"}[self.kind]
        lines = [f"acc += ({wide}(x[{element}]){offset}) * ({wide}({w}[{place}]){weight_offset})"]

        def put_under(*heads):
            for head in reversed(heads):
                lines[:] = [head, *("    " + line for line in lines)]

        if self.kind != "depthwise":
            put_under(f"for k in range({w}.shape[{-1 - self.is_transposed}]):")
        if self.kind != "dense":
            inside = "0 <= y < x.shape[0] and 0 <= z < x.shape[1]"
            if pick([True, False]):
                put_under(f"if {inside}:")
            else:
                outside = "y < 0 or y >= x.shape[0] or z < 0 or z >= x.shape[1]"
                lines[:0] = [f"if {outside}:", "    continue"]
            stride, spread, pad = pick([1, 1, 2]), pick([1, 1, 2]), pick([0, 1, 2])
            lines[:0] = [f"y, z = {stride} * i + {spread} * ky - {pad}, {stride} * j + kx - 1"]
            taps = pick([self.taps, f"{w}.shape[{1 - self.is_transposed}]"])
            put_under(f"for ky in range({taps}):", f"for kx in range({taps}):")
        channel = pick(["c", "c", "0"])
        scaled = f"requantize{self.seed}(acc, int(multiplier[{channel}]), int(shift[{channel}]))"
        lines[:0] = [pick([f"acc = {wide}(bias[c])", f"acc = {wide}(0)"])]
        lines += [f"out[i, j, c] = min(max({scaled} + int(zero), {pick([-128, 0])}), 127)"]
        channels = f"len(W{'.T' * self.is_transposed})" if self.has_own_weights else "out.shape[2]"
        put_under(
            f"def {self.name}(x, w, bias, multiplier, shift, offset, zero, out):",
            "for i in range(out.shape[0]):",
            "for j in range(out.shape[1]):",
            f"for c in range({channels}):",
        )
        requantize = textwrap.indent(textwrap.dedent(pick(REQUANTIZE)).strip(), "    ")
        return "\n".join([f"def requantize{self.seed}(acc, m, s):", requantize, *lines, ""])

    def weights(self, rng, channels, depth):
        axes = {"conv": (self.taps, self.taps, depth), "depthwise": (self.taps,) * 2}
        w = integers(rng, self.w_type, channels, *axes.get(self.kind, (depth,)))
        return np.moveaxis(w, 0, -1).copy() if self.is_transposed else w

    def own_weights(self):
        return self.weights(np.random.default_rng(self.seed), self.channels, self.depth)

    def arguments(self, number):
        """Those of an odd number have something that no trained network would."""
        rng = np.random.default_rng([self.seed, number])
        channels, depth = self.channels, self.depth
        if not self.has_own_weights:
            channels, depth = rng.choice([1, 4, 7, 17]), rng.choice([1, 2, 8, 19, 33])
        rows, columns = rng.integers(1, 4, 2)
        x = integers(
            rng, self.x_type, rows, columns, channels if self.kind == "depthwise" else depth
        )
        bias = rng.integers(-9999, 9999, channels, np.int32)
        multiplier = rng.integers(2**30, 2**31, channels, np.int32)
        shift = rng.integers(0, 11, channels, np.int32) + np.int32(8 * (x.itemsize - 1))
        offset, zero = np.int32(rng.choice([128, -127, 0, 5])), np.int32(rng.integers(-20, 20))
        out = np.zeros((rows, columns, channels), np.int8)
        oddity = rng.integers(8) if number % 2 else None
        if oddity == 0:
            bias[-1] = rng.choice([-(2**31), 2**31 - 1, 2**29 + 1])
        elif oddity == 1:
            multiplier[0] = rng.choice([-(2**31), -(2**31) + 1, 0, 2**30])
        elif oddity == 2:
            shift[0] = rng.choice([-1, 0, 31, 32, 40])
        elif oddity == 3:
            offset = np.int32(rng.choice([129, -129, 513, 70000]))
        elif oddity == 4:
            x = x[:, :-1].copy()
        elif oddity == 5:
            out = out[:, :, : channels * rng.integers(2) - 1]
        elif oddity == 6:  # so that every other value is a half
            multiplier[:], shift[:] = 2**30, rng.integers(0, 3)
            x, bias = x % 2, bias % 8 - 4
        w = self.weights(rng, channels, depth)
        w = np.pad(w, [(0, 0)] * (w.ndim - 1) + [(0, 3)])[..., :-3] if oddity == 7 else w
        return [x, w, bias, multiplier, shift, offset, zero, out]

    def signature(self):
        x, w = self.arguments(0)[:2]
        arrays = f"{x.dtype}[:, :, ::1], {w.dtype}[{':, ' * (w.ndim - 1)}::1]"
        return f"{arrays}, i32[::1], i32[::1], i32[::1], i32, i32, i8[:, :, ::1]"
