"""Random kernels that also compute with Python's own ints and floats.

They draw ints of up to 64 bits and larger products, domain errors, and variables and list items
whose type changes from one iteration to the next.
"""

from random_kernels import FLOATS, Writer

LARGE = [
    *("2**31", "10**9 + 7", "2**32", "2**53 + 1", "10**18", "2**61 - 1", "2**62", "2**63 - 1"),
    *("-(2**63)", "2**63", "2**64 - 59", "2**64 - 1", "6364136223846793005", "-(10**15)"),
]


class ScalarWriter(Writer):
    def __init__(self, seed):
        super().__init__(seed)
        self.has_large_ints = self.chance(0.6)
        self.whole_numbers &= not self.has_large_ints

    def int_leaf(self, scope):
        choices = ["bias", "3", "-7", "31", f"int({self.load(scope, False)})"]
        choices += [name for name, kind in scope.values if kind == "int"] * 3
        choices += [index.name for index in scope.indices]
        if self.has_large_ints:
            choices += ["large", "large", f"({self.pick(*LARGE)})"]
        return self.pick(*choices)

    def python_int(self, scope, depth=2):
        if depth == 0 or self.chance(0.15):
            return self.int_leaf(scope)
        a, b = self.python_int(scope, depth - 1), self.python_int(scope, depth - 1)
        if not self.has_large_ints:
            return f"({a} {self.pick('+', '-', '//', '%', '&')} {b})"
        count = self.pick(1, 7, 32, 33, 63, 64, "bias", "(bias * 13)")
        return self.pick(
            *(f"({a} {symbol} {b})" for symbol in ("+", "-", "*", "*", "*", "&", "|", "^")),
            f"({a} {self.pick('//', '%')} ({b} | 1))",
            f"({a} {self.pick('<<', '>>')} {count})",
            self.pick(f"abs({a})", f"(-{a})", f"(~{a})", f"min({a}, {b})", f"max({a}, {b})"),
            self.pick(f"({a}) ** 2", f"({self.int_leaf(scope)}) ** bias", f"int({a} < {b})"),
        )

    def reduced(self, value):
        """Usually cut down to 64 bits or fewer."""
        cuts = ["% 1000", "% (10**9 + 7)", "& 0xFFFF", "% 2**32", "% (bias + 1)"]
        if self.has_large_ints:
            cuts += ["& (2**64 - 1)", "% 2**64", "% (2**61 - 1)", "% (large | 1)", ">> 64", "+ 0"]
        return f"({value} {self.pick(*cuts)})"

    def python_float(self, scope):
        """A whole number if the kernel's are, which rarely raises."""
        x = f"(float({self.load(scope)}) + {self.pick(3.875, 4, 4.5, 5)})"
        function = self.pick("log", "log1p", "exp", "acosh", "sin", "gamma")
        choices = [
            f"float(math.sqrt({x}) > 2)",
            f"(1.0 // {x})",
            f"(0.0 * (math.{function}({x}) > 0.25))",
            f"float({x} ** 2 > 30)",
            f"float(2 ** ({self.int_leaf(scope)} % 5 - 2) > 1)",
        ]
        if not self.whole_numbers:
            choices += [f"math.sqrt({x})", f"(scale / {x})", f"float({self.python_int(scope)})"]
            choices += [f"({self.python_int(scope)} / ({self.python_int(scope, 1)} | 1))"]
        return self.pick(*choices)

    def leaf(self, scope, is_float):
        if self.chance(0.7):
            small = [value for value in scope.values if value[1] != "int"]
            return super().leaf(type(scope)(scope.indices, small), is_float)
        return self.python_float(scope) if is_float else f"({self.python_int(scope)} % 5)"

    def keep(self, scope, name):
        if self.depth == 1:
            self.results.append(name)
        elif self.chance(0.5):
            self.line(f"{self.target(scope, 'float64')} = {name}")
        else:
            self.line(f"{self.target(scope, 'int64')} = {self.reduced(name)} % 2**63")

    def int_recurrence(self, scope):
        name = self.fresh("state")
        self.line(f"{name} = {self.int_leaf(scope)}")

        def step(inner):
            term = self.python_int(inner)
            inner.values.append((name, "int"))
            update = self.pick(
                *(f"{name} += {term}", f"{name} += {term}", f"{name} -= {term}"),
                f"{name} = max({name}, {term})",
                f"{name} = {self.reduced(self.python_int(inner))}",
                f"{name} = {self.reduced(f'({name} * {self.int_leaf(inner)} + {term})')}",
                f"{name} = {name} * 3 + {term}" if self.has_large_ints else f"{name} += 1",
            )
            self.line(f"if {self.condition(inner)}: {update}" if self.chance(0.3) else update)

        def body(inner):
            is_nested = len(inner.indices) < 3 and self.chance(0.25)
            return self.loop(inner, body) if is_nested else step(inner)

        self.loop(scope, body)
        self.keep(scope, name)
        scope.values.append((name, "int"))

    def changing_type(self, scope):
        name, dtype = self.fresh("last"), self.some_dtype()
        starts = [10, 100_000, -1, "bias", "True"] + [1.5, 1.7e9 + 1, "scale"] * (dtype in FLOATS)
        self.line(f"{name} = {self.pick(*starts)}")
        self.whole_numbers &= dtype not in FLOATS

        def body(inner):
            if self.chance(0.6):
                use = self.pick(f"{name} - 20", f"{name} * {name}", f"1 / ({name} + 0.25)")
                self.line(f"{self.target(inner, 'float64')} = {use}")
            item = self.access(inner, "input", dtype)
            update = f"{name} = {self.pick(item, f'max({name}, {item})', f'{name} * 2 + {item}')}"
            self.line(f"if {self.condition(inner)}: {update}" if self.chance(0.5) else update)
            if self.chance(0.3):
                self.line(f"if {self.condition(inner)}: {name} = {self.pick(f'{name} + 1', 3)}")

        self.loop(scope, body)
        self.line(f"{self.target(scope, 'float64')} = {name} * {name} - 20")

    def mixed_list(self, scope):
        name = self.fresh("items")
        self.line(f"{name} = [{self.pick(0, 200, 0.5)}] * (bias + 2)")
        self.whole_numbers = False

        def body(inner):
            item = f"{name}[{inner.indices[-1].name} % len({name})]"
            value = self.pick(self.load(inner), self.load(inner), "bias")
            self.line(f"if {self.condition(inner)}: {item} = {value}")
            self.line(self.pick(f"{name}[-1] += 100", f"{name}.append({item} - 1)"))

        self.loop(scope, body)
        self.results.append(name)

    def reduction(self, scope):
        own = [self.int_recurrence] * 4 + [self.changing_type] * 3
        own += [self.mixed_list] * (self.depth == 1)
        return self.pick(*own, *[super().reduction] * 3)(scope)
