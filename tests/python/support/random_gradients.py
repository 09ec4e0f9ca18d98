"""Writes random functions of floats that update arrays in place, for sweep_gradients.py.

Each is `kernel(x, m, s, w, at)`: a vector of n >= 4 floats, an n by n matrix and a float, which it
is differentiated by; a vector of data; and n subscripts. It works in the dtype of `x`, so CPython
can run it in extended precision.
"""

import random

HELPERS = """
def blend(a, b, t):
    return a + np.sin(t) * (b - a)

def damp(a, by):
    for k in range(1, len(a)):
        a[k] = np.sin(a[k] + by * a[k - 1])
    return a[-1]

def tree(a, low, high):
    if high - low == 1:
        a[low] = np.cos(a[low])
        return a[low]
    middle = (low + high) // 2
    return np.sin(tree(a, low, middle)) * tree(a, middle, high)
"""

UNARY = (
    *("np.sin({})", "np.cos({})", "np.tanh({})", "np.arctan({})", "abs({})", "(-{})", "(({})**2)"),
    *("np.exp(np.sin({}))", "np.sqrt(1.5 + np.sin({}))", "np.log(2 + np.cos({}))", "(0.7 * {})"),
)
BINARY = (
    *("({} + {})", "({} - {})", "({} * {})") * 3,
    *("({} / (2 + np.sin({})))", "np.maximum({}, {})", "np.hypot({}, 2 + np.cos({}))"),
)
SCALARS = ("p", "q", "s")
VECTORS = ("x", "u", "u", "v", "v", "w")
MATRICES = ("m", "g")
DEEPEST = 3


class GradientWriter:
    def __init__(self, seed):
        self.chooser = random.Random(seed)
        self.lines = []
        self.depth = 1
        self.indices = []  # the name of each open loop's index, and how far it stays from the ends
        self.may_break = False
        self.names = 0

    def pick(self, *options):
        option = self.chooser.choice(options)
        return option() if callable(option) else option

    def line(self, text):
        self.lines.append("    " * self.depth + text)

    def name(self, letter):
        self.names += 1
        return f"{letter}{self.names}"

    def subscript(self):
        if not self.indices or self.chooser.random() < 0.1:
            return self.pick("0", "1", "-1", "n - 2", "at[0]")
        index, margin = self.pick(*self.indices, self.indices[-1])
        if margin and self.chooser.random() < 0.85:
            return f"{index} + {self.chooser.randint(-margin, margin)}"
        rare = f"at[{index}]", f"n - 1 - {index}", f"{index} - 1", f"{index} // 2"
        return self.pick(*[index] * 9, *rare, f"({index} + 1) % n")

    def element(self):
        if self.chooser.random() < 0.3:
            return f"{self.pick(*MATRICES)}[{self.subscript()}, {self.subscript()}]"
        return f"{self.pick(*VECTORS)}[{self.subscript()}]"

    def combined(self, operand, size):
        if self.chooser.random() < 0.35:
            return self.pick(*UNARY).format(operand(size - 1))
        return self.pick(*BINARY).format(operand(size - 1), operand(size - 1))

    def number(self, size=2):
        if size <= 0 or self.chooser.random() < 0.2:
            return self.pick(self.element, self.element, self.element, self.pick(*SCALARS))
        if self.chooser.random() < 0.8:
            return self.combined(self.number, size)
        a, b = self.number(size - 1), self.number(size - 1)
        return self.pick(
            f"min({a}, {b})",
            f"blend({a}, {b}, p)",
            lambda: f"({a} if {self.condition()} else {b})",
            lambda: f"{self.vector(1)}.{self.pick('sum', 'mean', 'max', 'prod', 'var')}()",
            lambda: f"({self.vector(0)} @ {self.vector(1)})",
        )

    def vector(self, size=2):
        if size <= 0 or self.chooser.random() < 0.2:
            own, grid = self.pick(*VECTORS), self.pick(*MATRICES)
            views = f"{own}[::-1]", f"{own}[at]", f"{grid}[{self.subscript()}]", f"{grid}[:, 1]"
            return self.pick(*[own] * 6, *views)
        if self.chooser.random() < 0.65:
            return self.combined(self.vector, size)
        a = self.vector(size - 1)
        return self.pick(
            *(f"np.cumsum({a})", f"np.sort({a})", f"np.roll({a}, 1)"),
            lambda: f"({a} * {self.number(0)})",
            lambda: f"({self.matrix(0)} @ {a})",
            lambda: f"{self.matrix(1)}.sum({self.pick(0, 1)})",
            lambda: f"np.where({a} > 0.1, np.sqrt({a}), {self.vector(0)})",
        )

    def matrix(self, size=1):
        if size <= 0:
            return self.pick(*MATRICES) + self.pick("", "", ".T")
        return self.pick(
            lambda: self.combined(self.matrix, size),
            lambda: f"({self.matrix(size - 1)} @ {self.matrix(size - 1)})",
            lambda: f"({self.vector(0)}[:, None] * {self.vector(0)})",
            lambda: f"({self.matrix(size - 1)} + {self.vector(0)})",
        )

    def condition(self):
        if self.indices and self.chooser.random() < 0.3:
            return f"{self.pick(*self.indices)[0]} {self.pick('% 2 == 0', '> 1', '!= 2')}"
        return (
            f"{self.number(self.pick(0, 1))} {self.pick('<', '>')} {self.pick(-0.31, 0.13, 0.47)}"
        )

    def assign(self, target, value):
        """Most values are held near 1, so that long chains stay fit for differences."""
        self.line(
            self.pick(
                f"{target} = np.sin({value})",
                f"{target} = 0.4 * {value}",
                f"{target} += 0.2 * {value}",
                f"{target} -= 0.3 * np.sin({value})",
                f"{target} *= np.cos({value})",
            )
        )

    def array_statement(self):
        own, other = self.chooser.sample(["u", "v"], 2)
        any_vector, grid = self.pick(*VECTORS), self.pick(*MATRICES)
        self.pick(
            lambda: self.assign(own, self.vector()),
            lambda: self.assign(f"{any_vector}[:]", self.vector()),
            lambda: self.assign(
                f"{any_vector}[1:-1]", f"({own}[2:] - {any_vector}[:-2] * x[1:-1])"
            ),
            lambda: self.assign(f"{grid}[{self.subscript()}]", self.vector(1)),
            lambda: self.assign(f"{grid}[:]", self.matrix()),
            lambda: self.assign(f"{grid}[1:, 1:]", f"({grid}[:-1, 1:] * m[1:, :-1] + g[:-1, :-1])"),
            lambda: self.line(f"{own}, {other} = {other}, {own}"),
            lambda: self.line(f"{own} = {self.pick('x', other, 'g[1]', f'{other}.copy()')}"),
            lambda: self.line(f"{own}[{any_vector} > 0.2] = {self.number(0)}"),
            lambda: self.line(f"np.add.at({own}, at, np.sin({self.vector(1)}))"),
            lambda: self.line(f"p += damp({any_vector}, {self.number(0)})"),
            lambda: self.line(f"q = tree({any_vector}, 0, n)"),
        )

    def block(self, index=None, first=None):
        self.depth += 1
        self.indices += [index] if index else []
        if first:
            self.line(first)
        if index and index[1] and self.depth <= DEEPEST and self.chooser.random() < 0.4:
            self.stencil()
        else:
            for _ in range(self.pick(1, 1, 2, 2, 3)):
                self.statement()
        self.indices = self.indices[:-1] if index else self.indices
        self.depth -= 1

    def stencil(self):
        index = self.name("i")
        self.line(f"for {index} in range(1, n - 1):")
        self.block((index, 1))

    def loop(self):
        outer, self.may_break = self.may_break, True
        index = self.name("i")
        kind = self.chooser.random()
        if kind < 0.3:
            self.stencil()
        elif kind < 0.8:
            last = self.indices[-1][0] if self.indices else "3"
            span = self.pick(*["n"] * 4, "n - 1, -1, -1", "0, n, 2", last, f"{last}, n", "3")
            self.line(f"for {index} in range({span}):")
            self.block((index, 0))
        else:
            self.line(f"{index} = -1")
            also = self.pick("", lambda: f" and {self.condition()}")
            self.line(f"while {index} < n - 1{also}:")
            self.block((index, 0), f"{index} += 1")
        self.may_break = outer

    def branch(self):
        self.line(f"if {self.condition()}:")
        if self.chooser.random() < 0.25:
            leaves = ("break", "break", "continue") if self.may_break else ()
            self.line("    " + self.pick(*leaves, "return p * q + (u * v).sum()"))
            return
        self.block()
        if self.chooser.random() < 0.5:
            self.line("else:")
            self.block()

    def statement(self):
        simple = (
            lambda: self.assign(self.element(), self.number()),
            lambda: self.assign(self.pick(*SCALARS), self.number()),
        )
        if self.depth > DEEPEST or len(self.lines) > 14:
            self.pick(*simple)
        elif self.depth == 1:
            self.pick(*[self.loop] * 5, self.branch, self.array_statement, self.array_statement)
        else:
            self.pick(*simple, *simple, self.loop, self.branch, self.array_statement)

    def kernel(self):
        for _ in range(self.pick(1, 2, 2, 3)):
            self.statement()
        terms = "p * q", "u @ v", "np.sin(g).sum()", "x @ w", "(m * m).sum() * s"
        return "\n".join(
            [
                "def kernel(x, m, s, w, at):",
                "    n, p, q = len(x), x[0], s * w[0]",
                f"    u, v, g = x.copy(), {self.pick('x * w', 'np.zeros_like(x)')}, m * s",
                *self.lines,
                f"    return {' + '.join(self.chooser.sample(terms, 4))}",
                HELPERS,
            ]
        )
