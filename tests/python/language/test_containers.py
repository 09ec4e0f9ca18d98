"""Lists of anything, dicts, sets and deques, in a kernel and across its edge, against CPython."""

import collections
import dataclasses
import heapq
import math
import operator
from collections import Counter, defaultdict, deque

import lanefold as lf
import numpy as np
import pytest
from oracle import check_program, define, run_script
from random_programs import check_program_of

DATA = np.random.default_rng(0).integers(-9, 9, 40)
VECTORS = [(DATA,), (DATA[:0],), (DATA[:1],)]
Edge = collections.namedtuple("Edge", "to weight")


@pytest.mark.parametrize(
    "body",
    [
        "x = [[0] * 2] * len(a); x[0][1] = 5; return x",
        "x = [(1, 2)]; x.append(3); return x",
        "x = [1]; y = x; x.append(1); return x, y",
        "x = [1]; y = max(x, [0]); x.append(1); return y",
        "x = [1]; y = sum([], x); x.append(1); return y",
        "x = [1]; y = [2]; z = y; x, y = y, x; x.pop(); return x, y, z",
        "x = y = [1]; x[0] = 2; return y",
        "x = [1, 2, 3]\nfor v in x: x.pop()\nreturn x",
        "x = [1, 0]; return x[x.pop()]",
        "x = y = [1]\nfor v in a:\n  x += [v]\n  y = x\nreturn y",
        "x = []\ndef f(): return x\ny = f(); x.append(1); return y",
        "x = []; (lambda y: y.append(1))(x); return x",
        "x = [[1]]; x[0][0] = 2; return x",
        "x = zip(a, a); return next(x, None), list(x)",
        "x = a.tolist(); x[2:5] = [7]; del x[::3]; x.insert(-2, 0); x.extend(x); return x",
        "x = list(a); x.sort(key=abs, reverse=True); return x, x.count(0), x.index(6), x * 2",
        "x = [a[:k] * 2 for k in range(len(a))]; return x, np.concatenate(x)",
        "x = [None if v < 0 else float(v) for v in a]; return [v for v in x if v is not None], x",
        "x = [[] for _ in range(3)]\nfor v in a: x[v % 3].append(v)\nreturn sorted(x), x",
        "x = [1]; x.append(x); return x",
        "x = [1]; x.extend([len(x) for _ in a]); x.extend([v for v in x]); return x",
        "x = {0}; x.update([len(x) + k for k in range(len(a))]); return x",
        "t = tuple(a.tolist()); return t, t[1:] + (1,), (0,) + t, t < (7,), t == (6,), t[-1]",
        "d = {(6,): 0}\nfor k in range(3): d[tuple(int(v) for v in a[:k])] = k\nreturn d",
        "from itertools import permutations as p; return list(p(a[:3])), list(p(range(3), 2))",
        "x, y = [int(v) for v in a], [6]; return x == y, x < y, x != y, x is y, not x",
        "first, *rest = a.tolist(); return first, rest",
        "d = {}\nfor k, v in enumerate(a): d[v] = k\nreturn d, list(d), sorted(d.items())",
        "d = {int(v): v / 2 for v in a}; del d[6]; d[6] = 1; return d, d.popitem(), d.pop(9, 0)",
        "d = {(v, -v): [v] for v in a}; return d[6, -6], (1, 1) in d, d.get((0, 1))",
        "d = {1: 'a', 1.0: 'b', True: 'c', 2.5: 'd'}; return d, d[len(a)]",
        "d = dict(zip(a, a[1:])); e = d | {99: 1}; e.update(d); return e, d == e, len(e)",
        "d = dict.fromkeys(range(3), 0)\nfor k in d: d[k + 3] = 1",
        "d = {v: 1 for v in a}; return max(d, key=d.get), sum(d.values()), list(reversed(d))",
        "s = set(a); t = {0, 1, 77}; return s | t, s & t, s - t, s ^ t, t <= s, s.isdisjoint(t)",
        "s = {abs(int(v)) for v in a}; s.remove(6); s.discard(100); return sorted(s), 6 in s",
        "s = {frozenset((int(v), 1)) for v in a}; return len(s), frozenset((1, 6)) in s",
        "q = deque(a, 5); q.appendleft(1); q.rotate(2); return q, q[0], q.pop(), len(q)",
        "q = deque()\nfor v in a:\n  q.append(v)\n  if v < 0: q.popleft()\nreturn list(q)",
        "d = defaultdict(list)\nfor v in a: d[v % 3].append(v)\nreturn d, d.copy()",
        "d = defaultdict(int)\nfor v in a: d[int(v)] += 1\nreturn d",
        "c = Counter(a.tolist()); return c, c.most_common(3), c[99]",
    ],
)
def test_statements(body):
    source = "def kernel(a):\n" + "".join(f"    {line}\n" for line in body.splitlines())
    check_program(define(source, deque=deque, defaultdict=defaultdict, Counter=Counter), *VECTORS)


def test_shortest_paths_over_a_dict_of_lists():
    def kernel(graph, start):
        best, waiting = {start: 0.0}, [(0.0, start)]
        while waiting:
            cost, node = heapq.heappop(waiting)
            if cost > best[node]:
                continue
            for edge in graph.get(node, ()):
                if cost + edge.weight < best.get(edge.to, np.inf):
                    best[edge.to] = cost + edge.weight
                    heapq.heappush(waiting, (best[edge.to], edge.to))
        return best

    graph = {"a": [Edge("b", 1.0), Edge("c", 4.0)], "b": [Edge("c", 0.5)], "d": []}
    check_program(kernel, (graph, "a"), (graph, "z"), ({}, "a"))


def test_arguments_change_even_when_the_kernel_raises():
    def kernel(items, table, seen, queue, fails):
        items.append(len(table))
        table[len(items)] = items
        seen.add(len(queue))
        queue.appendleft(2.5)
        if fails:
            raise ValueError("late", items)
        return items

    check_program(
        kernel,
        ([1], {0: [2]}, {5}, deque([1.0]), False),
        ([], {}, set(), deque([1.0, 2.0], 2), True),
        (["a", None], {"k": 1}, {(1, 2)}, deque(), False),
    )


def test_one_list_under_two_names():
    def kernel(first, second):
        first.append(1)
        return len(second), first is second

    one = [0]
    check_program(kernel, ([0], [0]), (one, one), ([0], [0]))
    check_program(lambda rows: (rows[0].append(1), rows), ([[], []],), ([one, one],), ([one] * 3,))


def test_arrays_in_a_container_are_the_callers_own():
    @lf.kernel
    def kernel(rows):
        for row in rows:
            row += 1
        return rows[0], rows[1][1:], [row for row in rows if row.ndim == 1]

    rows = [np.zeros(2), np.zeros(6)[::2], np.zeros((2, 2))]
    first, view, kept = kernel(rows)
    assert first is rows[0] and np.shares_memory(view, rows[1]) and kept[1] is rows[1]
    assert all((row == 1).all() for row in rows)


def test_objects_that_kernels_lack_are_passed_on():
    things = [object(), None, np.zeros(1, object), 2**70]
    assert [id(x) for x in lf.kernel(lambda x: x[::-1])(things)] == [id(x) for x in things[::-1]]
    with pytest.raises(lf.CompileError, match="only pass on"):
        lf.kernel(lambda x: x[0] == x[1])(things)


def test_the_modules_containers_are_read_at_each_call_and_can_change():
    log, prices = [], {"tea": 2.0}

    @lf.kernel
    def kernel(name, other):
        log.append(prices[name])
        return len(other)

    assert kernel("tea", []) == 0
    prices["tea"] = 3
    assert kernel("tea", log) == 2 and log == [2.0, 3]


def test_a_constant_list_that_is_also_an_argument():
    sizes = [1, 2]

    @lf.kernel
    def kernel(items):
        items[0] = 7
        return sizes[0]

    assert kernel([0]) == 1 and kernel(sizes) == 7


def test_a_long_chain_of_lists_passes_in_and_out():
    @lf.kernel
    def wrapped(n):
        chain = []
        for _ in range(n):
            chain = [chain]
        return chain

    @lf.kernel
    def depth(chain):
        n = 0
        while chain:
            chain, n = chain[0], n + 1
        return n

    assert depth(wrapped(100_000)) == 100_000


def test_memory_is_reclaimed_while_a_kernel_runs(tmp_path):
    script = """
        import resource
        import lanefold as lf

        @lf.kernel
        def churn(n):
            total, kept = 0, [{0: [0]}]
            for i in range(n):
                table = {k: [k] * 20 for k in range(i % 7)}
                kept[0] = table
                total += len(table)
            return total, kept

        churn(1000)
        before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        churn(1_000_000)
        print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before)
    """
    assert int(run_script(script, tmp_path)) < 40_000


def tally(a):
    counts, kept = {}, []
    for x in a:
        counts[x % 5] = counts.get(x % 5, 0) + 1
        kept.append(int(x) if x > 0 else 0.5)
    return len(counts), counts[1], len(set(a)), kept


def test_containers_that_stay_inside_a_kernel_for_a_gpu():
    check_program(tally, (DATA,), targets=["vulkan"])


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("print(a)", "`print` needs a kernel that Python calls"),
        ("return {1: 2}", "needs a kernel that Python calls"),
        ("return np.random.rand()", "needs a kernel that Python calls"),
        ("return kernel(a[1:]) if len(a) else 0", "write the recursion as a loop"),
        ("x = [[] for _ in a]; x[0].append(1); return len(x[-1])", "cannot hold another"),
    ],
)
def test_what_a_gpu_lacks_is_refused_at_its_line(body, words):
    with pytest.raises(lf.CompileError, match=words) as caught:
        lf.kernel(define(f"def kernel(a): {body}")).source("spirv", DATA)
    assert caught.value.line == 1


@pytest.mark.parametrize(
    "expression",
    ["x in [y]", "x in {y, 1}", "(x, 1) == (y, 1)", "[y] * n == [x] * n", "([y] * n).count(x)"],
)
def test_two_nans_may_be_one_object(expression):
    function = define(f"def kernel(x, y, n): return {expression}")
    check_program(function, (np.nan, 1.5, 2), (1.5, np.nan, 2), (1.5, 1.5, 2), targets=["cpu"])
    with pytest.raises(ValueError, match="whether two NaNs are one object"):
        lf.kernel(function)(np.nan, np.nan, 2)


def test_many_uses_of_a_table_share_code():
    def source(count):
        step = (
            "    try: known[{0} % 7] += known.pop(n + {0})\n    except KeyError: known[{0}] = n\n"
        )
        return "def kernel(known, n):\n" + "".join(map(step.format, range(count)))

    function = define(source(6))
    check_program(function, ({}, 1), ({k: k for k in range(9)}, 2))
    assert "call" in lf.kernel(function, target="interpreter").source("ir", {0: 0}, 1)


def test_handlers_share_out_the_errors_of_a_recursion():
    def walk(a, known, n):
        if n == 7:
            raise ValueError(f"{n} is bad")
        return 0 if n == 0 else a[n] // (n - 4) + known[n] + walk(a, known, n - 1)

    def attempts(a, known, n):
        try:
            try:
                return walk(a, known, n)
            except KeyError as error:
                return error.args[0]
        except (ValueError, ZeroDivisionError) as error:
            return str(error)[:5] if n == 7 else -1

    known = {k: k for k in (1, 2, 3, 4)}
    check_program(attempts, *(([5] * 7, known, n) for n in (3, 4, 5, 7, 8)))


def test_operators_as_functions():
    names = "sub truediv floordiv mod and_ or_ lt le gt ge eq ne".split()
    calls = ", ".join(f"operator.{name}(a, b)" for name in names)
    function = define(f"def kernel(a, b): return {calls}, operator.neg(a)", operator=operator)
    check_program(function, (7, -2), (3, 3), (3, 0), targets=["interpreter"])


def test_the_first_iterable_of_a_comprehension_has_the_enclosing_scope():
    def kernel(x, y):
        try:
            doubled = [2 * x for x in x]
        except NameError:
            doubled = []
        nested = [[x + 1 for x in range(x)] for x in x if x > 0]
        pairs = {x: y for y in range(y) for x in range(y, len(doubled))}
        shifted = sum((lambda x, by=x: x + by)(x=y) for x in x)  # noqa: PLC3002
        return doubled, nested, pairs, shifted, next(x for x in x[1:]), np.array([-x for x in x]), x

    check_program(kernel, ([3, 0, 2], 2), ((1, 2), 1))


def test_a_list_is_changed_up_to_an_index_error():
    def pop_and_clear(items, a):
        a[items[-1]] = items.pop()
        items.clear()

    check_program(pop_and_clear, ([3], np.zeros(2)), ([9, 3], np.zeros(2)), ([1, 3], np.zeros(2)))


@dataclasses.dataclass
class Tally:
    count: int = 0
    total: float = 0.0


@pytest.mark.parametrize(
    "body",
    [
        "items.clear(); [][-1]",
        "tally.count += 1; a[places[i]]",
        "tally.total += 1 / float(a[i])",
        "tally.total = 2.5; tally.count = 7 // int(places[0] - 1)",
        "items[i] = 1 / float(a[i])",
        "items[i] = -1.0; math.sqrt(float(a[i]) - 0.5)",
        "items[0] += 1; items[places[i]] = 0.0",
        "items.append(1.5); a[places[i]]",
    ],
)
@pytest.mark.parametrize("loop", ["for i in range(len(a)):", "while (i := i + 1) < len(a):"])
def test_a_loop_changes_its_arguments_up_to_a_failed_check(loop, body):
    source = f"""def kernel(items, tally, a, places):
    for _ in range(len(places) // 20):
        i = -1
        {loop}
            {body}
"""
    a, places = np.ones(40), np.ones(40, int)
    a[21], places[21] = 0, 99
    check_program(define(source, math=math), ([0.5] * 40, Tally(), a, places))


def test_a_list_that_turns_out_to_grow_after_a_try_has_copied_it():
    check_program_of(1026301)


def test_a_deque_is_not_simply_unequal_to_a_numpy_scalar():
    with pytest.raises(lf.CompileError, match="each item"):
        lf.kernel(lambda x, items: x == items)(np.int64(2), deque([2, 1]))
