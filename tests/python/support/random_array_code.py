"""Writes random NumPy code from a seed: views, aliases, and writes between lazy expressions.

Every vector has n elements and every matrix n by n. They hold integers, which are exact in any
order. A matrix's order in memory shows in its strides, and in whether `ravel` gives a view.
"""

from random_kernels import Array, Writer


class ArrayWriter(Writer):
    def __init__(self, seed):
        super().__init__(seed)
        self.dtype = self.pick("int64", "int64", "int32", "uint8")
        self.cost = [["n", "n"]]
        self.variables = {1: ["u", "v"], 2: ["p", "q"]}
        for rank, names in self.variables.items():
            self.arrays += [Array(name, self.dtype, [["n"]] * rank, "output") for name in names]

    def variable(self, rank):
        return self.random.choice(self.variables[rank])

    def view(self, rank):
        matrix, place = self.variable(2), self.pick("0", "-1", "n // 2", "i")
        if rank == 2:
            return matrix + self.pick("", "", ".T", "[::-1]", "[:, ::-1]")
        vector = self.variable(1)
        return self.pick(
            vector, vector, f"{vector}[::-1]", f"{matrix}[{place}]", f"{matrix}[:, {place}]"
        )

    def number(self):
        if self.chance(0.15):
            rank = self.pick(1, 2)
            fold = self.pick("sum(dtype=T)", "max(initial=0)", "any()", "cumsum().sum(dtype=T)")
            return f"{self.selection(rank, self.mask(rank))}.{fold}"
        return self.pick(
            "2", "bias", f"{self.view(1)}[i]", f"{self.view(self.pick(1, 2))}.sum(dtype=T)"
        )

    def mask(self, rank):
        """A key for an array of that rank. It may cover one axis of two."""
        axes = self.pick(1, rank, rank)
        test = f"{self.view(axes)} {self.pick('> 1', '% 3 != 0', f'< {self.view(axes)}')}"
        return f":, {test}" if axes < rank and self.chance(0.4) else test

    def selection(self, rank, mask):
        a, b = (f"{self.array(rank, self.pick(0, 0, 1))}[{mask}]" for _ in range(2))
        return self.pick(a, f"({a} * {b})", f"({a} // {b} + 1)", f"({a} - {b}[::-1])")

    def masked_statement(self):
        rank = self.pick(1, 2)
        mask = self.mask(rank)
        if ":, " not in mask and self.chance(0.5):
            name = self.fresh("mask")
            self.line(f"{name} = {mask}")
            mask = name
        for _ in range(self.pick(1, 1, 2)):
            value = self.selection(rank, mask)
            if self.chance(0.25):
                name = self.fresh("picked")
                self.line(f"{name} = {value}")
                self.line(f"{self.view(1)}[i] += {name}.sum(dtype=T)")
                value = f"{name}.sum(dtype=T)"
            self.line(f"{self.view(rank)}[{mask}] {self.pick('=', '+=')} {value}")

    def array(self, rank, depth=2):
        if depth == 0 or self.chance(0.2):
            return self.view(rank)
        a, b, other = (self.array(r, depth - 1) for r in (rank, rank, 3 - rank))
        axis = self.random.randrange(2)
        forms = [
            f"({a} + {b})",
            f"({a} * {b})",
            f"({a} - {self.number()})",
            f"({a} // 3 ^ {b})",
        ] * 2
        forms += [
            f"{a}.copy()",
            f"np.roll({a}, {self.pick(1, -1, 'bias')}, 0)",
            f"np.ones_like({a})",
        ]
        forms += [f"np.where({a} > {b}, {a}, 1)", f"{a}[::-1]", f"{a}[np.arange(n) // 2]"]
        if rank == 1:
            forms += [f"{other}.sum({axis}, T)", f"({other} @ {a})", f"np.cumsum({a}, dtype=T)"]
        else:
            forms += [f"({a} + {other}{self.pick('', '[:, None]')})", f"({a} @ {b})", f"{a}.T"]
            forms += [f"({a} - {b}.max({axis}, keepdims=True))", f"np.outer({other}, {other})"]
            forms += self.reordered(a, b, other)
            forms += [f"({a} * {b}[:, bias : bias + 1])", f"({a} + {b}[: bias % 2 * n + 1])"]
        return self.random.choice(forms)

    def reordered(self, a, b, vector):
        """Matrices whose order follows from that of the operands, or is asked for."""
        order, half = f"'{self.pick(*'CFAK')}'", "n // 2"
        return [
            f"({a}.T + {b}.T)",
            f"{a}.copy({order})",
            f"{a}.astype(T, {order})",
            f"np.{self.pick('copy', 'array', 'zeros_like', 'asfortranarray')}({a})",
            f"np.concatenate(({a}[:{half}], {b}[{half}:]))",
            self.folded_stack(a, b),
            f"np.cumsum({a}, {self.pick(0, 1)}, T)",
            f"np.array(np.broadcast_to({vector}, (n, n)))",
            f"{a}[:, np.arange(n) // 2]",
            f"{a}.ravel({order}).reshape((n, n), order='{self.pick(*'CF')}')",
        ]

    def folded_stack(self, a, b):
        axis = self.pick(0, 1, 2)
        return f"np.stack(({a}, {b}), {axis}).max({axis})"

    def observation(self):
        matrix = self.view(2)
        if self.chance(0.7):
            return self.line(f"{matrix}.{self.pick('ravel()', 'reshape(-1)')}[n // 2 :] += 1")
        steps = f"abs({matrix}.strides[0]) > abs({matrix}.strides[1])"
        self.line(f"{self.view(1)}[...] += n > 1 and {steps}")

    def array_statement(self):
        if self.chance(0.15):
            return self.observation()
        if self.chance(0.15):
            return self.masked_statement()
        rank = self.pick(1, 2, 2)
        roll, operator = self.random.random(), self.pick("=", "=", "+=", "-=")
        if roll < 0.3:
            value = self.array(rank)
            if self.depth == 1 and self.chance(0.7):
                self.variables[rank].append(self.fresh("t"))
                return self.line(f"{self.variables[rank][-1]} = {value}")
            return self.line(f"{self.variable(rank)} = {value}")
        if roll < 0.45:
            return self.line(f"{self.view(rank)}[...] {operator} {self.array(rank)}")
        if roll < 0.6:
            target, source = (self.pick("[1:]", "[:-1]") for _ in range(2))
            return self.line(f"{self.view(rank)}{target} {operator} {self.array(rank)}{source}")
        if roll < 0.7:
            key = self.pick("i", "i", f"{self.array(1, 1)} > 1", "[0, -1]")
            return self.line(f"{self.view(1)}[{key}] {operator} {self.number()}")
        if roll < 0.76 or self.depth > 2:
            a, b = self.variable(rank), self.variable(rank)
            return self.line(f"{a}, {b} = {b}, {a}")
        header = self.pick(
            "for i in range(min(n, 3)):", "for _ in range(bias):", f"if {self.number()} > 1:"
        )
        self.block(header, lambda: [self.array_statement() for _ in range(self.pick(1, 2, 3))])
        if header.startswith("if") and self.chance(0.5):
            self.block("else:", self.array_statement)

    def kernel(self):
        for _ in range(self.pick(1, 2, 4, 6)):
            self.array_statement()
        last = f"{self.variables[1][-1]}, {self.variables[2][-1]}"
        self.line(f"return {self.array(1, 1)}, {last}, {self.array(2, 1)}")
        header = (
            "def kernel(sizes, bias, scale, large, u, v, p, q):\n    n, i, T = len(u), 0, u.dtype"
        )
        return "\n".join([header, *self.lines, ""])
