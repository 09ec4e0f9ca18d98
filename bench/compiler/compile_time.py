"""Times the first call of long kernels against short ones, and the refusal at each limit.

Each figure is the least CPU time over forked processes that have compiled one small kernel
before. The cache is off, and Python's own compilation of the source is not counted.
"""

import argparse
import linecache
import multiprocessing
import time
from collections.abc import Callable, Iterator
from typing import Any

import lanefold as lf
import numpy as np

HELPER = "def helper(u, v):\n    if u > v:\n        return u - v\n    return u * 0.5 + v\n"


def live_variables(lines: int, at: str) -> Iterator[str]:
    yield from (f"v{k} = x[{at}{k}] * a" for k in range(lines // 2))
    yield from (f"s = s * 0.5 + v{k}" for k in reversed(range(lines // 2)))


def repeated(*pattern: str) -> Callable[[int, str], Iterator[str]]:
    return lambda lines, at: (
        line.format(k=k, at=at) for k in range(lines // len(pattern)) for line in pattern
    )


# Each gives so many lines over the floats s and a, the int n and the arrays x and y.
# `at` starts a subscript.
SHAPES = {
    "arithmetic": repeated("s = s * a + {k}.5"),
    "stores": repeated("y[{at}{k}] = x[{at}{k}] * a + {k}"),
    "choices": repeated("if s > {k}:", "    s = s * a - 1"),
    "branches": repeated("if x[{at}{k}] > a:", "    y[{at}{k}] = s", "else:", "    s += {k}"),
    "counters": repeated("if x[{at}{k}] > a:", "    y[{at}{k}] = n", "n += x[{at}{k}] < a"),
    "temporaries": repeated("t{k} = s * a", "if t{k} > {k}:", "    s = t{k} - 1"),
    "live variables": live_variables,
    "early returns": repeated("if x[{at}{k}] > a + {k}:", "    return s + {k}"),
    "loops": repeated("for j in range(len(x)):", "    y[j] += x[j] * {k}"),
    "loops on a running value": repeated(
        "s = s * a + {k}", "s = s * a - {k}", "for j in range(len(x)):", "    y[j] += x[j] * s"
    ),
    "array statements": repeated("y[1:] += x[:-1] * {k}"),
    "helper calls": repeated("s = helper(s, a + {k})"),
}


def kernel_of(lines: list[str]) -> str:
    return "def kernel(a, x, y):\n" + "".join(f"    {line}\n" for line in lines)


def at_top_level(shape: str, lines: int) -> str:
    return HELPER + kernel_of(["s, n = x[0], 0", *SHAPES[shape](lines, ""), "return s"])


def in_a_loop(shape: str, lines: int) -> str:
    body = ["s, n = x[i], 0", *SHAPES[shape](lines, "i + "), "y[i] = s"]
    loop = [f"for i in range(len(x) - {lines}):", *(f"    {line}" for line in body)]
    return HELPER + kernel_of([*loop, "return a"])


def calls(levels: int, leaf: str, step: str) -> str:
    helpers = "".join(f"def f{k + 1}(x): return {step.format(f=f'f{k}')}\n" for k in range(levels))
    return f"def f0(x): return {leaf}\n{helpers}"


def nested_accumulators(levels: int) -> str:
    lines = []
    for k in range(levels):
        lines += [f"{'  ' * k}t{k} = 0", f"{'  ' * k}for i{k} in range(len(x) % 2):"]
    lines.append(f"{'  ' * levels}t{levels} = x[i{levels - 1}]")
    lines += [f"{'  ' * (k + 1)}t{k} += t{k + 1}" for k in reversed(range(levels))]
    return kernel_of([*lines, "return t0"])


def programs(count: int) -> str:
    step = [
        "try: known[{k} % 7] += items.pop() * a",
        "except LookupError: items.append({k}.5)",
    ]
    lines = [line.format(k=k) for k in range(count) for line in step]
    return kernel_of(["known, items = {0: 0.0}, [a]", *lines, "return len(items)"])


# Each has the usual number of its parts, and makes a kernel of any number.
STRUCTURES: dict[str, tuple[int, Callable[[int], str]]] = {
    "chained products": (
        30,
        lambda count: kernel_of(
            [
                "n = len(x) // 50",
                "m = p = x[: n * n].reshape(n, n)",
                *["p = p @ m"] * count,
                "return p",
            ]
        ),
    ),
    "ints of a tuple": (
        10_000,
        lambda count: (
            f"T = {tuple(range(0, 7 * count, 7))}\n"
            + kernel_of(["return T[len(x) % 9] + sum(T) + (len(x) in T)"])
        ),
    ),
    "nested accumulators": (14, nested_accumulators),
    "helpers that call the next twice": (
        20,
        lambda count: calls(count, "x * x", "{f}({f}(x))") + kernel_of([f"return f{count}(a)"]),
    ),
    "containers under `try`": (200, programs),
}

LIMITS: dict[str, Callable[[], str]] = {
    "file size": lambda: kernel_of(["return a"]) + ("#" * 1023 + "\n") * 2**16,
    "function size": lambda: kernel_of(["a = a * a + 1"] * 60_000),
    "variables": lambda: kernel_of([f"v{k} = a" for k in range(21_000)]),
    "syntax tree depth": lambda: kernel_of(["return a" + " + a" * 1200]),
    "nested branches": lambda: kernel_of(
        ["if a < 0: pass", *(f"elif a == {k}: a = {k}" for k in range(350)), "return a"]
    ),
    "nested calls": lambda: calls(70, "x", "{f}(x)") + kernel_of(["return f70(a)"]),
    "expressions, in one function": lambda: kernel_of(["a = a * a + 1"] * 41_000),
    "steps, in choices among variables": lambda: kernel_of(
        [f"v{k} = a * a + 1 if a else a" for k in range(19_000)]
    ),
    "steps, in branches among variables": lambda: kernel_of(
        [f"if a > {k}: v{k} = a * a + a * a + a * a + a * a" for k in range(12_000)]
    ),
    "steps, in a tuple": lambda: kernel_of(["return len(tuple(a for _ in range(65000)))"]),
    "array statements": lambda: kernel_of(["y[1:] += x[:-1] * a"] * 30_000),
    "tuple items": lambda: kernel_of(["a = a, a"] * 60 + ["return a"]),
    "tuple depth": lambda: kernel_of(["a = (a,)"] * 70 + ["return a"]),
    "rank": lambda: kernel_of(["return x[(None,) * 32]"]),
}


def first_call(source: str) -> tuple[float, str]:
    """The CPU time, and the first line of the refusal if there is one."""
    source = "import numpy as np\n" + source
    name = f"<{len(source)} bytes>"
    linecache.cache[name] = (len(source), None, source.splitlines(True), name)
    scope: dict[str, Any] = {}
    exec(compile(source, name, "exec"), scope)
    arguments = 0.5, np.zeros(2010), np.zeros(2010)
    start = time.process_time()
    try:
        lf.kernel(scope["kernel"], cache=False, threads=1)(*arguments)
    except lf.CompileError as error:
        return time.process_time() - start, str(error).splitlines()[0].removeprefix(name)
    return time.process_time() - start, ""


def measure(source: str, runs: int, patience: float) -> tuple[float, str]:
    results = []
    for _ in range(runs):
        with multiprocessing.get_context("fork").Pool(1) as pool:
            try:
                results.append(pool.apply_async(first_call, [source]).get(patience))
            except multiprocessing.TimeoutError:
                return float("inf"), f"stopped after {patience:g} s"
    return min(results)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="only the rows whose names hold one of these")
    parser.add_argument("--only", choices=("shapes", "limits"))
    parser.add_argument("--lines", type=int, nargs=2, default=(200, 2000))
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--patience", type=float, default=120, help="seconds to wait for a call")
    options = parser.parse_args()

    def is_wanted(name: str) -> bool:
        return not options.names or any(part in name for part in options.names)

    first_call(in_a_loop("stores", 1))
    if options.only != "limits":
        print("| Shape | {:,} lines | {:,} lines | Ratio |".format(*options.lines))
        print("|---|---|---|---|")
        for shape in SHAPES:
            for place, write in (("at top level", at_top_level), ("in a loop", in_a_loop)):
                if not is_wanted(name := f"{shape}, {place}"):
                    continue
                (short, _), (long, note) = (
                    measure(write(shape, lines), options.runs, options.patience)
                    for lines in options.lines
                )
                ratio = note or f"{long / short:.1f}"
                print(f"| {name} | {short:.3f} s | {long:.3f} s | {ratio} |", flush=True)
        print("\n| Structure | A tenth | All | Ratio |\n|---|---|---|---|")
        for name in filter(is_wanted, STRUCTURES):
            count, build = STRUCTURES[name]
            (short, _), (long, note) = (
                measure(build(parts), options.runs, options.patience)
                for parts in (round(count / 10), count)
            )
            ratio = note or f"{long / short:.1f}"
            print(f"| {count:,} {name} | {short:.3f} s | {long:.3f} s | {ratio} |", flush=True)
    if options.only != "shapes":
        print("\n| Limit | Refused in | Message |\n|---|---|---|")
        for name in filter(is_wanted, LIMITS):
            seconds, message = measure(LIMITS[name](), options.runs, options.patience)
            print(f"| {name} | {seconds:.2f} s | {message or 'not refused'} |", flush=True)


if __name__ == "__main__":
    main()
