"""Writes a random kernel from a seed.

Most kernels are tidy nests that the scheduler can reorder, with a few things out of place. The
rest mix every kind of statement.
"""

import random
import re
from dataclasses import dataclass, field

INTEGERS = ["int8", "int16", "int32", "int32", "int64", "int64", "uint8", "uint16", "uint32"]
FLOATS = ["float32", "float64"]
SIZES = ["n", "m", "k"]


@dataclass
class Array:
    name: str
    dtype: str
    needs: list[list[str]]  # for each axis, expressions over n, m and k that its extent must reach
    role: str  # "input", "output", or "index" for subscripts below `limit`
    limit: str = ""


@dataclass
class Index:
    name: str
    limit: str  # it stays in [0, limit)


@dataclass
class Scope:
    indices: list[Index] = field(default_factory=list)
    values: list[tuple[str, str]] = field(default_factory=list)  # a name and its dtype

    def inner(self, *indices):
        return Scope([*self.indices, *indices], list(self.values))


class Writer:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.chaos = self.random.choice([0, 0, 0.03, 0.1, 0.1, 0.35])
        self.dtype = self.random.choice([*INTEGERS, "uint64", *FLOATS * 5])
        self.mixes_dtypes = self.dtype != "uint64" and self.chance(0.3)
        # Only sums of small whole numbers are the same in every order.
        self.whole_numbers = self.chance(0.7)
        self.arrays = []
        self.results = []
        self.lines = []
        self.depth = 1
        self.names = 0
        self.cost = []  # the limits of the loops around each innermost statement

    def chance(self, probability):
        return self.random.random() < probability

    def pick(self, *choices):
        return self.random.choice(choices)

    def fresh(self, stem):
        self.names += 1
        return f"{stem}{self.names}"

    def line(self, text):
        self.lines.append("    " * self.depth + text)

    def block(self, header, body):
        self.line(header)
        self.depth += 1
        body()
        self.depth -= 1

    def some_dtype(self, is_float=None):
        if is_float is None:
            is_float = self.dtype in FLOATS
        if is_float == (self.dtype in FLOATS) and not (self.mixes_dtypes and self.chance(0.5)):
            return self.dtype
        return self.random.choice(FLOATS if is_float else INTEGERS)

    # Accesses

    def subscript(self, index, scope, tidy):
        """A subscript and the extent that it needs."""
        i, limit = index.name, index.limit
        if self.chance(0.9 - self.chaos if tidy else 0.55):
            return i, limit
        shift, other = self.pick(1, 1, 2, 3, 9), self.random.choice(scope.indices)
        if self.chance(0.15):
            return self.wrapped(index, other)
        form = self.random.randrange(13)
        if form >= 11:
            table = Array(self.fresh("where"), self.pick("int32", "int64"), [[limit]], "index", "m")
            self.arrays.append(table)
            return f"{table.name}[{i}]", "max(m, 1)"
        return [
            (f"{i} + {shift}", f"{limit} + {shift}"),
            (f"{i} + {shift}", f"{limit} + {shift}"),
            (f"{i} - {shift}", f"max({limit}, {shift})"),
            (f"{limit} - 1 - {i}", limit),
            (f"-1 - {i}", limit),
            (f"2 * {i} + {shift % 2}", f"2 * ({limit}) - 1 + {shift % 2}"),
            (f"{i} + {other.name}", f"{limit} + {other.limit} - 1"),
            (f"{i} * ({other.limit}) + {other.name}", f"({limit}) * ({other.limit})"),
            (f"{i} // {shift + 1}", f"({limit} + {shift}) // {shift + 1}"),
            (f"({i} + 1) % {self.pick('3', f'({limit})')}", f"max({limit}, 3)"),
            (f"min({i} + 1, {limit} - 1)", limit),
        ][form]

    def wrapped(self, index, other):
        """A periodic subscript, shifted by a parameter, another index or a loaded value."""
        shift = self.pick("bias", "7 * bias", "100", other.name, None)
        if shift is None:
            shifts = Array(self.fresh("where"), self.pick("int32", "int64"), [["1"]], "index", "m")
            self.arrays.append(shifts)
            shift = f"{shifts.name}[0]"
        terms = self.random.sample([index.name, shift], 2)
        period = self.pick(index.limit, index.limit, f"max({self.random.choice(SIZES)}, 1)")
        return f"({terms[0]} {self.pick('+', '-')} {terms[1]}) % ({period})", period

    def access(self, scope, role, dtype, indices=None):
        if indices is None:
            count = min(len(scope.indices), self.pick(1, 1, 2, 2, 2, 3))
            indices = sorted(self.random.sample(scope.indices, count), key=scope.indices.index)
        if self.chance(0.25):
            indices = indices[::-1]
        parts = [self.subscript(index, scope, role == "output") for index in indices]
        if not parts or self.chance(0.08):
            constant = self.pick(0, 1, 2, -1)
            parts.insert(self.pick(0, len(parts)), (str(constant), str(max(constant + 1, 1))))
        roles = ["input", "output"] if self.chance(0.08 + self.chaos) else [role]
        fitting = [
            array
            for array in self.arrays
            if (array.dtype, len(array.needs)) == (dtype, len(parts)) and array.role in roles
        ]
        if fitting and self.chance(0.9 if len(roles) > 1 else 0.45 if role == "input" else 0.15):
            array = self.random.choice(fitting)
        else:
            array = Array(self.fresh(role[:-3]), dtype, [[] for _ in parts], role)
            self.arrays.append(array)
        for needs, (_, extent) in zip(array.needs, parts, strict=True):
            needs.append(extent)
        return f"{array.name}[{', '.join(subscript for subscript, _ in parts)}]"

    def load(self, scope, is_float=None):
        return self.access(scope, "input", self.some_dtype(is_float))

    # Expressions

    def leaf(self, scope, is_float):
        values = [name for name, dtype in scope.values if is_float or dtype not in FLOATS]
        roll = self.random.random()
        if roll < 0.3 and values:
            return self.random.choice(values)
        if roll < 0.8:
            return self.load(scope, is_float and not (self.mixes_dtypes and self.chance(0.2)))
        if roll < 0.87 and scope.indices:
            return self.random.choice(scope.indices).name
        if is_float:
            return self.pick("2.0", "0.0", "1", "scale", "3.0" if self.whole_numbers else "0.1")
        return self.pick("0", "1", "2", "3", "7", "bias")

    def expression(self, scope, is_float, depth=2):
        if depth == 0 or self.chance(0.2):
            return self.leaf(scope, is_float)
        a = self.expression(scope, is_float, depth - 1)
        roll = self.random.random()
        if roll < 0.66:
            b, symbol = self.expression(scope, is_float, depth - 1), self.pick("+", "-", "*", "+")
            return f"({a} {symbol} {b})" if roll < 0.55 else f"{self.pick('min', 'max')}({a}, {b})"
        if roll < 0.74:
            return f"({a} if {self.condition(scope)} else {self.leaf(scope, is_float)})"
        if roll < 0.8:
            return self.pick(f"abs({a})", f"(-{self.load(scope, is_float)})")
        if is_float:
            load = self.load(scope, True)
            if self.whole_numbers:
                return self.pick(f"np.maximum({a}, {load})", f"np.{self.some_dtype(True)}({a})")
            return self.pick(f"({a} / {load})", f"np.sqrt(abs({load}))", f"np.floor({a})")
        if roll < 0.97 or self.dtype == "uint64":
            symbol = self.pick("//", "%", "&", "|", "^", ">>", "<<")
            is_constant = symbol in ("<<", ">>") or self.chance(0.7)
            b = self.pick(1, 2, 3, 5) if is_constant else self.leaf(scope, False)
            return f"({a} {symbol} {b})"
        return f"int(min(max({self.load(scope, True)}, 0), 50))"

    def condition(self, scope, depth=1):
        roll = self.random.random()
        if roll < 0.2 and depth:
            joiner = self.pick("and", "or", "and not")
            return f"({self.condition(scope, 0)} {joiner} {self.condition(scope, 0)})"
        symbol = self.pick("<", "<=", ">", ">=", "==", "!=")
        if roll < 0.45 and scope.indices:
            i, j = self.random.choice(scope.indices), self.random.choice(scope.indices)
            return self.pick(
                f"{i.name} {symbol} {j.name} + 1",
                f"{i.name} % 3 {symbol} 1",
                f"0 <= {i.name} + {j.name} - 2 < {i.limit}",
                f"{i.name} {symbol} bias",
            )
        return f"{self.load(scope)} {symbol} {self.leaf(scope, self.dtype in FLOATS)}"

    def value_for(self, scope, dtype):
        """An expression that usually fits the dtype without an error."""
        value = self.expression(scope, dtype in FLOATS)
        if dtype in FLOATS or self.chance(self.chaos):
            return value
        return f"np.{dtype}({self.load(scope, False)} + {value})" if self.mixes_dtypes else value

    def term(self, scope, dtype):
        load = self.access(scope, "input", dtype, scope.indices[-1:] if self.chance(0.3) else None)
        other = self.expression(scope, dtype in FLOATS, 1)
        return self.pick(load, f"{load} * {other}", f"{load} * {self.load(scope)}")

    # Statements

    def flat_loop(self, scope, body):
        """One loop whose index is taken apart into three."""
        flat, rest, *names = (self.fresh("i") for _ in range(5))
        n, m, k = limits = self.random.choice(SIZES), *(self.pick(*SIZES, "3", "8") for _ in "mk")
        inner = scope.inner(*map(Index, names, limits))
        self.cost.append([index.limit for index in inner.indices])
        a, b, c = names
        first = self.pick(f"{flat} // ({m} * {k})", f"{flat} // {k} // {m}")
        second = self.pick(f"{flat} // {k} % {m}", f"{flat} % ({m} * {k}) // {k}")
        lines = self.pick(
            [f"{a}, {b}, {c} = {first}, {second}, {flat} % {k}"],
            [f"{rest}, {c} = divmod({flat}, {k})", f"{a}, {b} = divmod({rest}, {m})"],
            [f"{a}, {rest} = divmod({flat}, {m} * {k})", f"{b}, {c} = divmod({rest}, {k})"],
        )
        header = f"for {flat} in range({n} * {m} * {k}{self.pick('', '', ' - bias')}):"
        self.block(header, lambda: ([self.line(line) for line in lines], body(inner)))

    def loop(self, scope, body):
        if not scope.indices and self.chance(0.08):
            return self.flat_loop(scope, body)
        name, size = self.fresh("i"), self.random.choice(SIZES)
        outer = self.random.choice(scope.indices) if scope.indices else None
        forms = [(size, size)] * 12 + [
            (f"1, {size} - 1", size),
            (f"1, {size}", size),
            (f"{size} - 1, -1, -1", size),
            (f"{self.pick(0, 1)}, {size}, {self.pick(2, 3, 'bias + 1')}", size),
        ]
        if outer:
            forms += [(f"{outer.name} + 1", outer.limit), (f"{outer.name}, {size}", size)]
            forms += [("3", "3"), ("2", "2"), (f"({outer.name} * 7) % 5", "4")]
        bounds, limit = self.random.choice(forms)
        inner = scope.inner(Index(name, limit))
        self.cost.append([index.limit for index in inner.indices])
        if self.chance(self.chaos / 2):
            self.line(f"{name} = 0")
            scope.values.append((name, "int"))
        self.block(f"for {name} in range({bounds}):", lambda: body(inner))
        if self.chance(self.chaos / 3):
            self.block("else:", lambda: self.store(scope))

    def target(self, scope, dtype, covers_all=True):
        return self.access(scope, "output", dtype, scope.indices if covers_all else None)

    def store(self, scope):
        dtype = self.some_dtype()
        self.line(f"{self.target(scope, dtype)} = {self.value_for(scope, dtype)}")

    def update(self, scope):
        dtype = self.some_dtype()
        target, term = self.target(scope, dtype, self.chance(0.3)), self.term(scope, dtype)
        if dtype not in FLOATS and "float" in self.dtype:
            term = "1"
        self.line(self.pick(*[f"{target} += {term}"] * 3, f"{target} = max({target}, {term})"))

    def stencil(self, scope):
        """Reads neighbours, sometimes from the array that it writes."""
        dtype, indices = self.some_dtype(), scope.indices
        needs = [[f"{index.limit} + 2"] for index in indices]
        source = Array(self.fresh("grid"), dtype, needs, "input")
        target = source if self.chance(0.4) else Array(self.fresh("next"), dtype, needs, "output")
        self.arrays += [source] if target is source else [source, target]

        def at(array, shifts):
            subscripts = (f"{index.name} + {self.pick(*shifts)}" for index in indices)
            return f"{array.name}[{', '.join(subscripts)}]"

        reads = [at(source, (0, 1, 1, 2)) for _ in range(self.pick(1, 2, 4))]
        self.line(f"{at(target, (1,))} = {self.pick(' + ', ' - ').join(reads)}")

    def temporary(self, scope):
        name, dtype = self.fresh("t"), self.some_dtype()
        self.line(f"{name} = {self.access(scope, 'input', dtype)} + {self.value_for(scope, dtype)}")
        if self.chance(0.3):
            self.block(
                f"if {self.condition(scope)}:",
                lambda: self.line(f"{name} = {self.leaf(scope, dtype in FLOATS)}"),
            )
        scope.values.append((name, dtype))

    def reduction(self, scope):
        total, place, dtype = self.fresh("total"), self.fresh("place"), self.some_dtype()
        kind = self.pick(*["sum"] * 5, "min", "max", "argmin", "count", "last", "scan", "bits")
        is_sized = kind != "count" and self.chance(0.6)
        start = self.pick(0, 0, 1, 3)
        self.line(f"{total} = {f'np.{dtype}({start})' if is_sized else start}")
        if kind in ("argmin", "last"):
            self.line(f"{place} = -1")

        def step(inner):
            term = self.term(inner, dtype)
            index = inner.indices[-1].name
            if kind == "argmin":
                self.line(f"seen = {term}")
                self.line(f"if seen {self.pick('<', '<=', '>', '>=')} {total}:")
                self.line(f"    {total}, {place} = seen, {index}")
            elif kind == "last":
                self.line(f"{total}, {place} = {term}, {index}")
            elif kind in ("min", "max"):
                self.line(f"{total} = {kind}({self.pick(f'{total}, {term}', f'{term}, {total}')})")
            elif kind == "count":
                self.line(f"{total} += {self.pick(1, index)}")
            elif kind == "bits":
                self.line(f"{total} {self.pick(*('*' if dtype in FLOATS else '^|&*'))}= {term}")
            else:
                self.line(f"{total} {self.pick('+', '+', '+', '-')}= {term}")
            if kind == "scan":
                self.line(f"{self.target(inner, 'float64')} = {total}")

        def body(inner):
            if len(inner.indices) < 4 and self.chance(0.2):
                return self.loop(inner, body)
            if self.chance(0.15 + self.chaos):
                self.statement(inner.inner(), may_loop=False)
            if self.chance(0.8 if kind in ("count", "last") else 0.15):
                return self.block(f"if {self.condition(inner)}:", lambda: step(inner))
            return step(inner)

        self.loop(scope, body)
        if self.depth == 1 and self.chance(0.8):
            self.results.append(total)
        else:
            self.line(f"{self.target(scope, dtype if is_sized else 'float64')} = {total}")
        if kind in ("argmin", "last"):
            self.line(f"{self.target(scope, 'int64')} = {place}")
        if dtype not in FLOATS or not self.whole_numbers:
            scope.values.append((total, dtype))

    def table(self, scope):
        """A sum for each pair of rows, which is often the same for (i, j) as for (j, i)."""
        is_square, dtype, total = self.chance(0.7), self.some_dtype(), self.fresh("total")
        i, j, t = (Index(self.fresh("i"), size) for size in ("n", "n" if is_square else "m", "k"))
        cell, inner = scope.inner(i, j), scope.inner(i, j, t)
        self.cost.append([index.limit for index in inner.indices])
        a = self.access(inner, "input", dtype, self.pick([i, t], [t, i]))
        b = self.access(inner, "input", dtype, self.pick([j, t], [t, j]))
        if is_square and self.chance(0.85):
            other = {i.name: j.name, j.name: i.name}
            b = re.sub(r"\w+", lambda word: other.get(word[0], word[0]), a)
        term = self.pick(
            *(f"{a} * {b}", f"{a} * {b}", f"abs({a} - {b})", f"({a} - {b}) * ({a} - {b})"),
            *(f"min({a}, {b})", f"{a} - {b}", f"{a} * {b} * {self.load(inner)}"),
        )
        place = self.access(cell, "output", dtype, [i, j])
        is_in_place = self.chance(0.4)
        starts = [f"np.{dtype}(0)", self.access(cell, "input", dtype)]

        def each_cell():
            if not is_in_place:
                self.line(f"{total} = {self.pick(starts[0], starts[-1])}")
            self.line(f"for {t.name} in range(k):")
            self.line(f"    {place if is_in_place else total} {self.pick('+', '+', '-')}= {term}")
            if not is_in_place:
                cell.values.append((total, dtype))
                self.line(f"{place} = {total}")
            if self.chance(0.3):
                self.statement(cell, may_loop=False)

        def each_row():
            if self.chance(0.3):
                first = re.sub(rf"\b({j.name}|{t.name})\b", "0", self.pick(place, a))
                self.line(f"{(name := self.fresh('first'))} = {first}")
                starts.append(name)
            columns = self.pick(j.limit, j.limit, j.limit, f"{i.name}, {j.limit}")
            self.block(f"for {j.name} in range({columns}):", each_cell)

        self.block(f"for {i.name} in range(n):", each_row)

    def search(self, scope):
        """A loop whose length differs from one element to the next."""
        count, level, dtype = self.fresh("count"), self.fresh("level"), self.some_dtype()
        self.line(f"{count}, {level} = 0, {self.access(scope, 'input', dtype)}")
        goes_on = f"{count} < {self.pick(4, 6, 'bias')} and {level} < {self.pick(3, 9, 40)}"
        header = self.pick(f"while {goes_on}:", "while True:", "for _ in range(6):")
        inner = scope.inner()
        inner.values.append((count, "int"))

        def body():
            if goes_on not in header:
                self.block(f"if not ({goes_on}):", lambda: self.line("break"))
            self.line(f"{level} = {level} * 2 + {self.access(inner, 'input', dtype)}")
            self.line(f"{count} += 1")
            if self.chance(0.3):
                self.statement(inner, may_loop=False)

        self.block(header, body)
        self.line(f"{self.target(scope, 'int32')} = {count}")
        scope.values.append((level, dtype))

    def branch(self, scope):
        self.block(f"if {self.condition(scope)}:", lambda: self.statements(scope.inner()))
        if self.chance(0.2):
            self.block(f"elif {self.condition(scope)}:", lambda: self.statements(scope.inner()))
        if self.chance(0.5):
            self.block("else:", lambda: self.statements(scope.inner()))

    def jump(self, scope):
        rarely = f"{self.load(scope)} == 4 and {self.condition(scope)}"
        index = scope.indices[-1].name
        condition, action = self.pick(
            *[(self.condition(scope), "continue"), (rarely, "break")] * 2,
            (rarely, f"return {index}"),
            (f"{rarely} and {index} > 20", 'raise ValueError("found")'),
        )
        self.block(f"if {condition}:", lambda: self.line(action))

    def statement(self, scope, may_loop=True):
        room = self.depth < 6
        if scope.indices and self.chance(self.chaos):
            return self.jump(scope)
        choices = [self.store] * 4 + [self.update] * 2 + [self.temporary] * 2
        if scope.indices:
            choices += [self.stencil]
        if room and may_loop:
            choices += [self.branch] * 2 + [self.search]
        if room and may_loop and len(scope.indices) < 3:
            choices += [self.reduction] * 4 + [self.nest]
        return self.random.choice(choices)(scope)

    def statements(self, scope):
        for _ in range(self.pick(1, 1, 1, 2, 2, 3) if len(self.lines) < 16 else 1):
            self.statement(scope, may_loop=len(self.lines) < 24)

    def nest(self, scope):
        if len(scope.indices) < 2 and self.chance(0.5 - 0.25 * len(scope.indices)):
            return self.loop(scope, self.nest)
        return self.loop(scope, self.statements)

    def kernel(self):
        scope = Scope()
        for _ in range(self.pick(1, 1, 1, 2)):
            if self.chance(0.08):
                self.table(scope) if self.chance(0.8) else self.loop(scope, self.table)
                continue
            self.pick(self.nest, self.nest, self.nest, self.reduction)(scope)
        if self.results:
            self.line(f"return {', '.join(self.results)}")
        header = [
            f"def kernel({', '.join(['sizes', 'bias', 'scale', 'large', *self.array_names()])}):"
        ]
        # Sizes that come from a shape are known not to be negative.
        header.append("    n, m, k = sizes.shape")
        if self.chance(0.15):
            header[-1] = "    n, m, k = [size + bias - abs(bias) for size in sizes.shape]"
        return "\n".join(header + self.lines) + "\n"

    def array_names(self):
        return [array.name for array in self.arrays]
