"""What a name stands for: its spelling, its value, its history, and the switches around it."""

import ast
import math
import pickle
import types

import lanefold as lf
import numpy as np
import pytest
from lanefold import _locate
from oracle import assert_same, check, define, outcome

MICRO, MU, LIGATURE = "\N{MICRO SIGN}", "\N{GREEK SMALL LETTER MU}", "\N{LATIN SMALL LIGATURE FI}"
ELL = "\N{SCRIPT SMALL L}"


def test_names_are_normalized_wherever_they_stand():
    source = f"""
        import collections
        Pair = collections.namedtuple("Pair", "{MU} first")
        def {LIGATURE}t({MICRO}, *, {LIGATURE}rst=1):
            return Pair({MICRO}={MU}, first=first)
        def kernel({MU}, other):
            {MICRO} += 1
            pair = fit({MU}, first=other.{MICRO})
            return [{MU} for {MICRO} in (pair.{MICRO}, pair.{LIGATURE}rst)], {ELL}en(pair)
    """
    check(define(source), (1, types.SimpleNamespace(**{MU: 5})))


def test_private_names_take_the_name_of_their_class():
    source = """
        __gain, _Filter__gain = 1, 2
        class Filter:
            def run(self, x): return x * __gain
        kernel = Filter.run
    """
    check(define(source), (None, 3))


def test_an_annotation_alone_makes_a_name_local():
    source = "y = 3\ndef kernel(n):\n y: int\n for _ in range(n):\n  z: int\n  z = 1\n return y"
    check(define(source), (2,))


def test_a_character_may_be_given_by_name():
    check(lambda: "90\N{DEGREE SIGN}", ())


@pytest.mark.parametrize(
    ("prelude", "body"),
    [
        ("def sorted(v): return v", "y = sorted(x)"),
        ("def len(v): return v", "y = len(x)"),
        ("def zip(v): return v", "y = (zip(x),)[0]"),
        ("def heappush(v, _): return v", "y = heappush(x, 1)"),
        ("class np:\n def sum(v): return v", "y = np.sum(x)"),
        ("", "tuple = lambda v: v; y = tuple(x)"),
        ("", "y = [max(x) for max in (lambda v: v,)][0]"),
        ("def list(v): return v", "y = [1]; x = list(y)"),
    ],
)
def test_a_callee_that_is_only_spelled_like_a_builtin_may_share_a_list(prelude, body):
    source = f"{prelude}\ndef kernel():\n x = [1, 2]\n {body}\n x.append(3)\n return y[-1]"
    check(define(source), ())


def test_a_builtin_under_another_name_only_reads_a_list():
    source = """
        import numpy as xp
        size = len
        def kernel():
            from bisect import bisect_left as find
            x = [1, 2]
            n = size(x) + int(xp.sum(x)) + find(x, 2)
            x.append(n)
            return x
    """
    check(define(source), ())


@pytest.mark.parametrize(
    ("module", "name", "value"),
    [(math, "pi", 3.0), (math, "sin", math.cos), (np, "sum", lambda x: 0)],
)
def test_a_member_of_a_known_module_that_was_replaced_is_refused(module, name, value, monkeypatch):
    kernel = lf.kernel(lambda x: math.sin(x) + np.sum(x) + math.pi)
    assert kernel(0.0) == kernel(0.0) == math.pi
    with monkeypatch.context() as patch:
        patch.setattr(module, name, value)
        error = outcome(kernel, (0.0,))
    assert isinstance(error, lf.CompileError) and f"replaced `{module.__name__}.{name}`" in str(
        error
    )
    assert kernel(0.0) == math.pi


def test_only_numpys_errstate_is_passed_over():
    source = "def errstate(): return False\ndef kernel():\n with errstate(): return 1"
    with pytest.raises(lf.CompileError, match="`with` is not supported"):
        lf.kernel(define(source))()


@pytest.mark.parametrize(
    "helper",
    [
        "def helper(x):\n if x.ndim == 2: yield 1",
        "def helper(x):\n return 1\n yield from x",
        "def helper(x):\n while False:\n  def inner(y=(yield)): pass",
        "helper = lambda x: 1 if x.ndim == 1 else (yield)",
    ],
)
def test_a_yield_that_never_runs_still_makes_a_generator(helper):
    result = outcome(
        lf.kernel(define(f"{helper}\ndef kernel(x): return helper(x) is None")), (np.ones(1),)
    )
    assert result is False or "`yield`" in result.args[0].splitlines()[0]


def test_a_yield_belongs_to_the_innermost_function():
    check(define("def kernel(x):\n def unused(): yield x\n return x"), (1,))


RANDOM = np.random.default_rng(1).random(1000)


@pytest.mark.parametrize(
    ("body", "argument", "values", "mode"),
    [
        ("return x / G**3", 1.0, [6371, 6371000, 5, 6371001], "accurate"),
        ("return x / (G * G * G)", 1.0, [2, 3, 6371000, 4, -(2**40)], "accurate"),
        ("return G * 4 // 8 + x", 1, [1, 2, 2**62, 3], "accurate"),
        ("return x + G[0] * G[1] / 3", 1.0, [(1, 2), (3, 4), (2**40, 2**41)], "accurate"),
        ("return (x * 6364136223846793005 + 1) & G", 2**62 + 1, [1, 255, 2**32 - 1], "accurate"),
        ("return x * x * x % G", 2**61 + 1, [3, 5, 2**32, 7], "accurate"),
        ("return x**G", RANDOM, [1.5, 3.0, 0.5, 2.0, -1.0], "accurate"),
        ("return x**G", RANDOM, [1, 5, 7, -3], "accurate"),
        ("return x * G**0.37", RANDOM, list(RANDOM[:6].tolist()), "accurate"),
        ("return x / G", RANDOM, [2.0, 3.0, 7.0], "fast"),
        ("return x * x * G + x", RANDOM, [2.0, 3.0, 1.0, -1.0], "fast"),
        ("return sum(v * v * G for v in x)", RANDOM[:5], [2.0, 3.0, 1.0, -1.0], "accurate"),
        ("return np.sum(x / G)", RANDOM, [2.5, 3.0, 0.5, 1.0], "accurate"),
        ("return sum(x[i] for i in range(G))", RANDOM, [2, 3, 7, 12, 999], "accurate"),
        ("return (x + 1j) ** G", 0.3, [1, 2, 7, 9], "accurate"),
    ],
)
def test_an_outcome_does_not_depend_on_earlier_values_of_a_global(body, argument, values, mode):
    function = define(f"def kernel(x): {body}")
    seasoned = lf.kernel(function, math=mode)
    for value in values:
        function.__globals__["G"] = value
        fresh = lf.kernel(function, math=mode)
        assert_same(outcome(seasoned, (argument,)), outcome(fresh, (argument,)))


def test_nor_on_earlier_values_of_an_attribute_or_a_closure():
    def make(radius):
        return lambda mass: mass / radius**3

    planet = types.SimpleNamespace(radius=1)
    by_attribute = lf.kernel(lambda mass: mass / planet.radius**3)
    by_closure = lf.kernel(lambda f: f(1.0))
    for planet.radius in (6371, 6372, 6371000):
        assert by_attribute(1.0) == by_closure(make(planet.radius)) == 1.0 / planet.radius**3


@pytest.mark.parametrize(
    ("body", "values"),
    [
        ("return x * math.exp(-G / 3)", RANDOM[:9].tolist()),
        ("return x[2 * G + 1] if G % 3 else x[0]", range(9)),
        ("return (x * G).sum()", RANDOM[:9].tolist()),
    ],
)
def test_a_global_that_keeps_changing_becomes_a_parameter_where_that_is_the_same(body, values):
    function = define(f"def kernel(x): {body}")
    kernel = lf.kernel(function)
    for value in values:
        function.__globals__["G"] = value
        assert_same(kernel(RANDOM), function(RANDOM), rtol=1e-12)
    assert kernel._versions == 2


@pytest.mark.parametrize("value", ["", "0", "false", "False", "NO", " off ", "1", "true", "yes"])
def test_only_a_true_value_disables_kernels(value, monkeypatch):
    monkeypatch.setenv("LANEFOLD_DISABLE", value)
    result = outcome(lf.kernel(lambda: divmod.__name__), ())
    assert (
        result == "divmod" if value in ("1", "true", "yes") else isinstance(result, lf.CompileError)
    )


def test_a_kernel_whose_asserts_pytest_has_rewritten_pickles():
    @lf.kernel
    def halve(n):
        assert n % 2 == 0, f"{n} is odd, unlike {MU}"
        return n // 2

    assert "@pytest_ar" in halve.py_func.__code__.co_names
    loaded = pickle.loads(pickle.dumps(halve))
    assert loaded(4) == 2
    with pytest.raises(AssertionError, match="3 is odd"):
        loaded(3)


def test_constant_lambdas_whose_columns_are_all_zero_are_told_apart():
    text = "one, two, three = (lambda x: 1.0), (lambda x: 2.0), (lambda x: x)\n"
    tree = ast.parse(text)
    for node in tree.body[0].value.elts[:2]:
        for part in (node, node.body):
            part.col_offset = part.end_col_offset = 0
    scope = {}
    exec(compile(tree, "", "exec"), scope)
    starts = [_locate._starts_of(text, scope[name].__code__) for name in ("one", "two")]
    assert starts == [[(1, text.index("lambda x: 1"))], [(1, text.index("lambda x: 2"))]]
