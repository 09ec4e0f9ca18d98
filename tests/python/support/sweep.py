"""Compares random kernels with CPython, on arrays that end or start at a guard page.

sweep.py FIRST LAST        try these seeds, each in a process of its own
sweep.py SEED --reduce     shrink a failing kernel, and print it with its fault

From 1,000,000 on, a seed gives a program over containers: see random_programs.py.
"""

import argparse
import ast
import collections
import functools
import math
import os
import random
import signal
import sys
import traceback
from unittest import mock

import lanefold as lf
import numpy as np
from layouts import assert_same_layout
from oracle import assert_same, define, guarded, outcome
from random_array_code import ArrayWriter
from random_kernels import Writer
from random_programs import ProgramWriter, check_program_of
from random_scalars import ScalarWriter

MAX_ITERATIONS = 2500  # keeps CPython quick
MAX_ELEMENTS = 200_000
CALLS = 5
FIRST_PROGRAM = 1_000_000


def writer_for(seed):
    if seed >= FIRST_PROGRAM:
        return ProgramWriter(seed)
    return (Writer, ScalarWriter, Writer, ScalarWriter, ArrayWriter)[seed % 5](seed)


def pick_sizes(writer, chooser):
    sizes = {
        name: chooser.choice([chooser.randint(0, 70), chooser.randint(0, 19)]) for name in "nmk"
    }
    while True:
        extents = [
            [max(0, *(eval(need, dict(sizes)) for need in needs)) for needs in array.needs]
            for array in writer.arrays
        ]
        work = sum(math.prod(eval(limit, dict(sizes)) for limit in nest) for nest in writer.cost)
        if work <= MAX_ITERATIONS and sum(map(math.prod, extents)) <= MAX_ELEMENTS:
            return sizes, extents
        name = chooser.choice("nmk")
        sizes[name] = sizes[name] * 2 // 3


def element_strides(shape, layout):
    order = range(len(shape)) if layout == "F" else reversed(range(len(shape)))
    strides, stride = [0] * len(shape), 2 if layout == "strided" else 1
    for axis in order:
        strides[axis] = -stride if layout == "reversed" else stride
        stride *= shape[axis] + (3 if layout == "padded" else 0)
    return strides


def contents(writer, array, count, sizes, rng):
    if array.role == "index":
        limit = max(sizes[array.limit], 1)
        return rng.integers(-limit if rng.random() < 0.3 else 0, limit, count)
    dtype = np.dtype(array.dtype)
    if dtype.kind != "f":
        info = np.iinfo(dtype)
        wide = rng.random() < 0.15
        low, high = (info.min, info.max) if wide else (max(info.min, -4), 4)
        return rng.integers(low, high, count, dtype, endpoint=True)
    values = rng.integers(-4, 5, count) if writer.whole_numbers else rng.uniform(-4, 4, count)
    odd = rng.choice([np.nan, np.inf, -np.inf, -0.0], count)
    return np.where(rng.random(count) < rng.choice([0, 0, 0, 0.03]), odd, values)


def make_arguments(writer, layouts, seed, allocate=guarded):
    """The arguments of one call, and all the memory behind them."""
    chooser, rng = random.Random(seed), np.random.default_rng(seed)
    sizes, shapes = pick_sizes(writer, chooser)
    if shapes and chooser.random() < 0.15:
        shape = chooser.choice(shapes)
        axis = chooser.randrange(len(shape))
        shape[axis] = max(shape[axis] - chooser.choice([1, 1, 5]), 0)

    shares_memory = chooser.random() < 0.25
    groups = collections.defaultdict(list)
    for array, shape, layout in zip(writer.arrays, shapes, layouts, strict=True):
        strides = element_strides(shape, layout)
        reaches = [
            max(extent - 1, 0) * stride for extent, stride in zip(shape, strides, strict=True)
        ]
        is_shared = shares_memory and array.role != "index" and chooser.random() < 0.7
        first = sum(-reach for reach in reaches if reach < 0) + is_shared * chooser.choice(
            [0, 0, 1, 5]
        )
        end = first + sum(reach for reach in reaches if reach > 0) + all(shape)
        groups[array.dtype if is_shared else array.name].append((array, shape, strides, first, end))

    views, memory = {}, []
    for members in groups.values():
        count, dtype = max(end for *_, end in members), np.dtype(members[0][0].dtype)
        block = allocate(count, dtype, at_end=chooser.random() < 0.75)
        block[:] = contents(writer, members[0][0], count, sizes, rng)
        memory.append(block)
        for array, shape, strides, first, _ in members:
            in_bytes = [stride * dtype.itemsize for stride in strides]
            views[array.name] = np.lib.stride_tricks.as_strided(block[first:], shape, in_bytes)
    scalars = (
        np.empty(tuple(sizes.values()), bool),
        chooser.randint(0, 5),
        float(chooser.randint(-2, 3)),
        chooser.randrange(-(2**63), 2**64) >> chooser.choice([0, 0, 2, 20, 33, 50]),
    )
    return (*scalars, *(views[array.name] for array in writer.arrays)), memory


def is_small(values):
    """Whether sums that end in these values were exact, and so the same in any order."""
    floats = [np.asarray(v) for v in values if np.asarray(v).dtype.kind == "f"]
    return all(np.abs(v[np.isfinite(v)]).max(initial=0) < 2**20 for v in floats)


class Reference:
    """The kernel under CPython, which notes whether its ints outgrew what a kernel must hold."""

    def __init__(self, source):
        tree = self.Watcher().visit(ast.parse(source))
        self.function = define(
            ast.unparse(tree), own=self.own, kept=self.kept, passing=self.passing
        )

    def __call__(self, *arguments):
        self.may_overflow = False
        return self.function(*arguments)

    class Watcher(ast.NodeTransformer):
        @staticmethod
        def through(name, node):
            return ast.Call(ast.Name(name), [node], [])

        def visit_BinOp(self, node):
            return self.through("passing", self.generic_visit(node))

        def visit_Assign(self, node):
            is_element = isinstance(node.targets[0], ast.Subscript)
            node.value = self.through(
                "own" if is_element else "kept", self.generic_visit(node).value
            )
            return node

        def visit_AugAssign(self, node):
            self.generic_visit(node)
            is_name = isinstance(node.target, ast.Name)
            return [node, ast.Expr(self.through("kept", node.target))] if is_name else node

    @staticmethod
    def own(x):
        """NumPy's assignment may read what it has just written: see docs/numerics.md."""
        return x.copy() if isinstance(x, np.ndarray) else x

    def passing(self, x):
        if type(x) is int and x.bit_length() > 100_000:
            raise TimeoutError
        self.may_overflow |= type(x) is int and x.bit_length() > 126
        return x

    def kept(self, x):
        self.may_overflow |= type(x) is int and not -(2**63) <= x < 2**64
        return self.passing(x)


def as_kernels_give(got, want):
    """A Python constant that no iteration replaced may come back in the loop's own type."""
    if type(got) is not tuple or type(want) is not tuple:
        is_seed = type(want) in (bool, int, float) and isinstance(got, np.generic | int | float)
        return type(got)(want) if is_seed and got == want else want
    return tuple(map(as_kernels_give, got, want)) if len(got) == len(want) else want


def check_seed(seed, target="cpu", source=None):
    """Raises if the kernel of this seed differs from CPython. Gives its `explain` report."""
    writer = writer_for(seed)
    written = writer.kernel()
    function, reference = define(source or written), Reference(source or written)
    chooser = random.Random(-seed)
    kinds = ["C"] if chooser.random() < 0.6 else ["C", "C", "F", "strided", "reversed", "padded"]
    if isinstance(writer, ArrayWriter) and chooser.random() < 0.6:
        kinds = ["C", "F", "F"]
    layouts = [chooser.choice(kinds) for _ in writer.arrays]

    @functools.cache
    def kernel(mode):
        with mock.patch.dict(os.environ, LANEFOLD_EAGER_SCHEDULE=str(int(seed % 3 > 0))):
            return lf.kernel(function, target=target, math=mode, threads=1 + seed % 4)

    mode = "reproducible"
    for call in range(CALLS):
        theirs, their_memory = make_arguments(writer, layouts, seed * CALLS + call)
        ours, our_memory = make_arguments(writer, layouts, seed * CALLS + call)
        want = outcome(reference, theirs)
        if isinstance(want, TimeoutError):
            continue
        results = want if type(want) is tuple else [want]
        is_exact = writer.whole_numbers and is_small([*their_memory, *results])
        mode = "accurate" if is_exact else "reproducible"
        try:
            got = outcome(kernel(mode), ours)
            if isinstance(got, OverflowError) and reference.may_overflow:
                continue
            assert_same(got, as_kernels_give(got, want))
            if not isinstance(want, Exception):
                assert_same_layout(got, want)
                assert_same(our_memory, their_memory)
        except Exception as error:
            shown = [f"{a.dtype}{list(a.shape)} strides {a.strides}" for a in ours[4:]]
            error.add_note(f"seed {seed}, call {call}, math={mode}, eager={seed % 3 > 0}")
            error.add_note(
                f"sizes {ours[0].shape}, bias {ours[1]}, scale {ours[2]}, large {ours[3]}"
            )
            error.add_note(f"memory is shared: {len(our_memory) < len(shown)}")
            error.add_note(str(dict(zip(writer.array_names(), shown, strict=True))))
            error.add_note(source or written)
            raise
    return kernel(mode).explain(*ours)


def fault_in_child(seed, target, source=None):
    """A description of what went wrong, crashes and hangs included, or an empty string."""
    reader, sender = os.pipe()
    if (child := os.fork()) == 0:
        signal.setitimer(signal.ITIMER_VIRTUAL, 60)
        try:
            (check_program_of if seed >= FIRST_PROGRAM else check_seed)(seed, target, source)
        except BaseException as error:
            os.write(sender, "".join(traceback.format_exception_only(error)).encode())
        os._exit(0)
    os.close(sender)
    with open(reader) as pipe:
        fault = pipe.read()
    if status := os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]):
        return f"{signal.Signals(-status).name}\n{source or writer_for(seed).kernel()}"
    return fault


def smaller_sources(source):
    """The source with one statement gone, or with one block in place of its `if`."""
    lines = source.splitlines(True)
    depths = [len(line) - len(line.lstrip()) for line in lines]
    for first in range(2, len(lines)):
        end = next(
            (k for k in range(first + 1, len(lines)) if depths[k] <= depths[first]), len(lines)
        )
        yield lines[:first] + lines[end:]
        if lines[first].lstrip().startswith("if "):
            yield lines[:first] + [line[4:] for line in lines[first + 1 : end]] + lines[end:]


def reduce(seed, target):
    source = writer_for(seed).kernel()
    fault = fault_in_child(seed, target, source)
    while fault:
        for lines in smaller_sources(source):
            other = fault_in_child(seed, target, "".join(lines))
            is_about_a_name = any(word in other for word in ("Unbound", "NameError", "not defined"))
            if other[:12] == fault[:12] and not is_about_a_name:
                source, fault = "".join(lines), other
                break
        else:
            break
    return fault


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("first", type=int)
    parser.add_argument("last", type=int, nargs="?")
    parser.add_argument("--step", type=int, default=1, help="4, 9, 14 and so on are array code")
    parser.add_argument("--target", default="cpu")
    parser.add_argument("--reduce", action="store_true")
    options = parser.parse_args()
    os.environ["LANEFOLD_CACHE_MB"] = "0"
    lf.kernel(lambda: 0, threads=1)()  # the children inherit a compiler that is ready

    seeds = range(options.first, (options.last or options.first) + 1, options.step)
    failures = 0
    for seed in seeds:
        if fault := (reduce if options.reduce else fault_in_child)(seed, options.target):
            failures += 1
            print(
                f"seed {seed}: {fault if options.reduce else ' '.join(fault.split())[:150]}",
                flush=True,
            )
    print(f"{len(seeds) - failures}/{len(seeds)} agree with CPython")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
