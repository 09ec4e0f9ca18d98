"""Random programs over containers and instances, with recursion, generators, closures and `try`."""

import collections
import random

import numpy as np
from oracle import check_program, define

PRELUDE = """
class Cell:
    def __init__(self, value, link=None):
        self.value, self.link = value, link

    def total(self, depth):
        return self.value + (self.link.total(depth - 1) if depth and self.link is not None else 0)

def every(items, step):
    for k, item in enumerate(items):
        if k % step == 0:
            yield item

def counter(start):
    def step(by):
        nonlocal start
        start = (start + by) % 100
        return start
    return step
"""

# The variables of each type, and how each starts.
STARTS = {
    "list": ["[]", "[1, 2]", "list(given)", "given", "[0] * (n % 4)"],
    "rows": ["[]", "[given]", "[[] for _ in range(2)]", "[[k] for k in given]"],
    "dict": ["{}", "{1: 2}", "table", "dict(table)"],
    "set": ["set()", "{1, 5}", "set(given)"],
    "deque": ["deque()", "deque(given, 3)"],
    "cell": ["Cell(n)", "Cell(1, Cell(2))"],
    "text": ["''", "'ab'", "str(n)"],
    "int": ["0", "n"],
}

# `{list}` and the like stand for variables, and `{N}` and `{B}` for int and bool expressions.
NUMBERS = """len({list}); len({dict}); len({set}); len({rows}); len({text}); len({deque});
    {list}[{N}]; {list}[-1]; sum({list}); {dict}[{N}]; {dict}.get({N}, 3); {cell}.value;
    {cell}.total(3); {rows}[{N}][0]; int(a[{N}]); ({N} + {N}); ({N} - {N}); ({N} // {N});
    ({N} * {N} % 7); ({N} if {B} else {N}); max({list}, default=0); sum({set}); tick({N});
    sum(every({list}, 2)); {list}.count({N}); {deque}[0]; sum({dict}.values());
    {text}.find('1'); sum(len(row) for row in {rows}); {list}.pop()"""
TESTS = """{N} < {N}; {N} in {list}; {N} in {dict}; {N} not in {set}; not {list}; {N} % 2 == 0;
    {list} is {list}; {list} == {list}; {cell}.link is None; ({B} and {B}); {text} < '3'"""
STEPS = """{int} = {N} % 50; {int} += {N} % 5; {list}.append({N} % 9); {list}.append({N} % 9);
    {list} = {list}; {list} = {list}[1:]; {list}[{N}] = {N} % 9; {list}.insert({N}, 4);
    {list} = [v + 1 for v in {list} if v % 3]; {list}.sort(); {list}.reverse(); {list}.clear();
    {list} = ({list} + {list})[:6]; del {list}[{N}]; {list} = sorted({set}); {list} = list({dict});
    {list}.remove({N}); {rows}.append({list}); {list} = {rows}[{N}]; {rows}[-1].append({N} % 9);
    {rows}.append([{N} % 9]); {rows} = {rows}[-3:]; {dict}[{N} % 6] = {N} % 50; {dict} = {dict};
    {dict}.pop({N}, None); del {dict}[{N}]; {dict}.setdefault({N} % 6, 1); {dict}.update({dict});
    {dict} = {{v: v % 2 for v in {list}}}; {set}.add({N} % 8); {set}.discard({N}); {set} = {set};
    {set} = {set} & set({list}); {set} |= {set}; {deque}.append({N} % 9); {deque}.appendleft(2);
    {int} = {deque}.popleft(); {cell} = Cell({N} % 50, {cell}); {cell}.link = {cell};
    {cell}.value = {N} % 50; {cell} = {cell}.link or {cell}; {text} = ({text} + str({N}))[-5:];
    {text} = {text}[1:]; a[{N}] = {N} % 9; a += 1; print({N}, {list});
    {list} = every_other({list})"""


def choices(text):
    return [choice.strip() for choice in text.split(";")]


class ProgramWriter:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.kinds = {"int", "list", *self.random.sample(sorted(STARTS), 3)}
        self.may_recurse = False
        self.depth = 0

    def __getitem__(self, hole):
        if hole in STARTS:
            return f"{hole}{self.random.randrange(2)}"
        if hole == "N" and (self.depth > 2 or self.random.random() < 0.55):
            return self.random.choice(["0", "1", "2", "-1", "int0", "int1", "n"])
        if hole == "N" and self.may_recurse and self.random.random() < 0.2:
            return self.filled(["descend({N} % 4, {list}, a, table)"])
        return self.filled(choices(NUMBERS if hole == "N" else TESTS))

    def filled(self, forms):
        absent = [f"{{{kind}}}" for kind in STARTS if kind not in self.kinds]
        absent += ["{B}"] * (self.depth > 2)
        form = self.random.choice([f for f in forms if not any(hole in f for hole in absent)])
        self.depth += 1
        text = form.format_map(self)
        self.depth -= 1
        return text

    def block(self, depth, in_loop=False):
        count = self.random.randint(1, 3) + 3 * (depth == 0)
        return ["    " + line for _ in range(count) for line in self.statement(depth, in_loop)]

    def statement(self, depth, in_loop):
        draw = self.random.random() if depth < 3 else 1
        if draw < 0.12:
            lines = [self.filled(["if {B}:"]), *self.block(depth + 1, in_loop)]
            return lines + ["else:", *self.block(depth + 1, in_loop)] * (draw < 0.05)
        if draw < 0.24:
            items = ["range(n % 5)", "{list}[:4]", "list({dict})[:4]", "every({list}[:6], 2)"]
            return [f"for {self['int']} in {self.filled(items)}:", *self.block(depth + 1, True)]
        if draw < 0.4:
            return self.attempt(depth, in_loop)
        if draw < 0.45:
            exits = ["raise KeyError({N})", "return {N}", *["break", "continue"] * 2 * in_loop]
            return [self.filled(["if {B}:"]), "    " + self.filled(exits)]
        return [self.filled(choices(STEPS))]

    def attempt(self, depth, in_loop):
        lines = ["try:", *self.block(depth + 1, in_loop)]
        caught = self.random.choice(["IndexError", "LookupError", "Exception", "Exception"])
        lines += [f"except {caught}:", *self.block(depth + 2, in_loop)]
        for clause in ("else:", "finally:"):
            if self.random.random() < 0.2:
                lines += [clause, *self.block(depth + 2)]
        return lines

    def function(self, header, last):
        names = [f"{kind}{k}" for kind in sorted(self.kinds) for k in range(2)]
        starts = [f"    {name} = {self.random.choice(STARTS[name[:-1]])}" for name in names]
        body = [header, "    tick = counter(n)", *starts, *self.block(0)]
        return "\n".join([*body, f"    return {last or ', '.join(names)}", ""])

    def kernel(self):
        self.kinds.discard("cell" if self.random.random() < 0.5 else "")
        recursive = "def descend(n, given, a, table):"
        inner = self.function(recursive, "descend(n - 1, list0, a, table) + 1 if n > 0 else int0")
        self.may_recurse = True
        kernel = self.function("def kernel(n, given, a, table):", "")
        helper = "def every_other(items):\n    return list(every(items, 2))\n"
        return PRELUDE + helper + inner + kernel


def check_program_of(seed, target="cpu", source=None):
    source = source or ProgramWriter(seed).kernel()
    calls = [(n, [3, 1, 4, 1][:n], np.arange(n + 1), {0: 5, n: 2}) for n in (4, 3, 9, 1)]
    try:
        check_program(define(source, deque=collections.deque), *calls, targets=[target])
    except Exception as error:
        error.add_note(f"seed {seed}\n{source}")
        raise
