"""What newer releases of Python and NumPy have changed. `./dev wheel` runs this on each."""

import pickle
import sys

import lanefold as lf
import lanefold.numba as numba
import numpy as np
import pytest
from child import run_parts
from oracle import check, check_program, define

A = np.arange(5.0)


def since(minor, name, source):
    is_too_old = sys.version_info < (3, minor)
    return pytest.param(source, id=name, marks=pytest.mark.skipif(is_too_old, reason=f"3.{minor}"))


PROGRAMS = [
    since(
        11,
        "comprehensions",  # 3.12 has no function for them
        """
        def kernel(a):
            i = 7
            rows = [[i * j for j in range(3)] for i in range(len(a))]
            return rows, i, sum(x for x in a), all(x >= 0 for x in a), tuple(a[k] for k in (1, 2))
        """,
    ),
    since(
        11,
        "a docstring and a module's function",  # each changes the bytecode in its own way
        '''
        import math as m

        def kernel(a):
            """First line.

            Indented lines.
            """
            return m.sqrt(a[4]) + a[1:3][0] + (a[1] in {1.0, 2.0})
        ''',
    ),
    since(
        11,
        "annotated classes",  # 3.13 adds to their dicts, and 3.14 takes the annotations out
        """
        import dataclasses, typing

        @dataclasses.dataclass
        class Point:
            x: float
            y: float = 2.0

        class Pair(typing.NamedTuple):
            left: float
            right: int = 3

        def kernel(a: np.ndarray) -> float:
            total: float = Point(a[1]).y + Pair(a[2], 3).right
            return total, Point(1.0) == Point(1.0, 2.0)
        """,
    ),
    since(
        12,
        "f-strings",
        r"""
        def kernel(a):
            names = {"k": len(a)}
            return f"{names["k"]} {"\n".join(["a", "b"])} {f"{f"{len(a):>3}"}"} {
                len(a)  # a comment
                + 1
            }"
        """,
    ),
    since(
        12,
        "type parameters",
        """
        type Row[T] = list[T]

        def twice[T: float, *Ts, **P](x: T) -> T:
            return x + x

        class Box[T]:
            def __init__(self, item: T):
                self.item = item

            def scaled[U](self, by: U) -> T:
                return self.item * by

        def kernel[T](a: T, b: int = 2) -> T:
            def inner[U](x: U) -> U:
                return x + b

            first: T = twice(a[1])
            return first + Box(a[2]).scaled(3) + inner(1)
        """,
    ),
    since(
        13, "defaults of type parameters", "def kernel[T = int, *Ts = *tuple[int]](a): return a[1]"
    ),
    since(
        14,
        "except without brackets",
        """
        def kernel(a):
            try:
                return a[9]
            except KeyError, IndexError:
                return a[1]
        """,
    ),
    since(
        14,
        "annotations that cannot be evaluated",
        """
        class Node:
            later: Missing

            def __init__(self, x: Missing):
                self.x = x

        def kernel(a: Missing) -> AlsoMissing:
            return Node(a[1]).x
        """,
    ),
    since(14, "a template elsewhere", "other = t'{1}'\ndef kernel(a): return a[1]"),
]


@pytest.mark.parametrize("source", PROGRAMS)
def test_a_program(source):
    check_program(define(source, __name__=__name__), (A,), targets=["cpu"])


@pytest.mark.parametrize(
    "source",
    [
        since(11, "a comprehension", "def kernel(a): return [math.sqrt(x) for x in a]"),
        since(12, "type parameters", "def kernel[T](a: T) -> T: return [math.sqrt(x) for x in a]"),
        since(14, "late annotations", "def kernel(a: Missing): return [math.sqrt(x) for x in a]"),
    ],
)
def test_a_kernel_is_pickled(source):
    function = define(source)
    assert pickle.loads(pickle.dumps(lf.kernel(function)))(A) == function(A)


@pytest.mark.parametrize(
    "source",
    [
        since(12, "a type parameter", "def kernel[T](a): return T"),
        since(
            12, "one that hides a name", "T = 1\ndef kernel(a):\n def f[T](): return T\n return f()"
        ),
        since(12, "an alias", "def kernel(a):\n type T = int\n return T"),
        since(14, "a template", "def kernel(a): return t'{len(a)} items'"),
    ],
)
def test_what_is_no_number_or_text_is_refused(source):
    with pytest.raises(lf.CompileError):
        lf.kernel(define(source))(A)


@pytest.mark.parametrize("source", [since(14, "late", "def kernel(x: Missing): return x * x")])
def test_annotations_are_not_evaluated_for_a_signature(source):
    function = define(source, __name__=__name__)
    assert lf.grad(function)(3.0) == 6
    assert lf.vectorize(function)(A)[3] == numba.vectorize(function)(A)[3] == 9
    assert numba.njit(function)(x=3) == 9


def test_a_kernel_has_the_annotations_of_its_function():
    assert lf.kernel(define("def kernel(x: int): pass")).__annotations__ == {"x": int}


@pytest.mark.parametrize(
    "expression",
    ["-1 * z", "2.0 - z", "z * math.inf", "z / -2", "2 / z", "z / complex(math.inf, math.inf)"],
)
def test_complex_numbers_follow_this_pythons_rules(expression):
    function = define(f"def kernel(z): return {expression}")
    assert repr(lf.kernel(function)(4 + 0j)) == repr(function(4 + 0j))


@pytest.mark.parametrize(
    "expression",
    [
        "np.linalg.eigvals(np.diag(a)), np.roots(np.array([1.0, -3.0, 2.0]))",
        "np.insert(a, [0, -7], 9)",
        "np.reciprocal(a + 0j)",
    ],
)
def test_numpys_answer_is_that_of_this_release(expression):
    check(define(f"def kernel(a): return {expression}"), (A,), rtol=1e-12, targets=["cpu"])


def test_python_can_be_called_from_the_compilers_own_stack(tmp_path):
    """A small thread moves to a large stack, and 3.14 judges its depth by the stack's address."""
    script = """
        import threading

        def depth(n):
            print(end="")
            return depth(n - 1) + 1 if n else 0

        threading.stack_size(256 << 10)
        thread = threading.Thread(target=lambda: print(lf.kernel(depth)(900)))
        thread.start()
        thread.join()
    """
    assert run_parts(tmp_path, script) == "900\n"
