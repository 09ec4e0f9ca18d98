"""Code outside the language gets a CompileError that points at it."""

import pickle

import lanefold as lf
import numpy as np
import pytest
from oracle import define

# A function's body, the text that the caret points at, and part of the message.
REFUSED = [
    ("with a: pass", "with", "`with` is not supported"),
    ("class C: pass", "class", "`class` is not supported"),
    ("global g; g = 1", "global", "cannot assign the global `g`"),
    ("return 1 + missing", "missing", "`missing` is not defined"),
    ("return np.ma.sum(a)", "ma.", "`numpy.ma` is not supported"),
    ("return np.loadtxt(a)", "loadtxt", "`numpy.loadtxt` is not supported"),
    ("return hash(a)", "hash", "only in a `__hash__` method"),
    ("return a.tobytes()", "a.tobytes", "the method `tobytes`"),
    ("return a.cumsum(initial=1)", "a.cumsum", "unexpected keyword argument 'initial'"),
    ("with np.errstate(all='raise'): pass", "np.errstate", "never raise"),
    ("return a.sum(len(a))", "a.sum", "an axis must be a constant"),
    ("return a[len(a) / 2]", "a[", "divide with //"),
    ("return a[0, 0]", "a[", "too many indices"),
    ("for i in range(a[0]): pass", "range", "an integer is needed"),
    ("for x in 3: pass", "for", "cannot iterate over an int"),
    ("return a[0] & 1", "&", "does not apply to a NumPy float64 and an int"),
    ("return math.sqrt(a)", "math", "takes a number, not an array"),
    ("return np.i0(a * 2j)", "np.i0", "`i0` does not take complex numbers"),
    ("return np.logspace(0, 1, 3, base=a)", "np.logspace", "takes one base"),
    ("return np.delete(a, True)", "np.delete", "must have one axis"),
    ("return b'ab' - b'c'", "-", "does not apply to bytes"),
    ("t = ()\nfor x in a: t += (x,)\nreturn t", "for", "changes on every iteration"),
    ("for x in a:\n  if x > 0: x = x.foo", "foo", "has no attribute `foo`"),
    ("a.shape = 1", "shape", "only of an array that it has made"),
    ("return len", "def", "cannot return `builtins.len`"),
    ("raise 3", "raise", "only an exception class"),
    ("größe = 'é'; return größe + 1", "+", "not supported between a string and an int"),
]


@pytest.mark.parametrize(("body", "culprit", "words"), REFUSED, ids=[case[0] for case in REFUSED])
def test_refused(body, culprit, words):
    source = "def kernel(a):\n" + "".join(f"    {line}\n" for line in body.splitlines())
    with pytest.raises(lf.CompileError) as caught:
        lf.kernel(define(source))(np.zeros(3))
    error = caught.value
    head, shown, caret = str(error).splitlines()[:3]
    assert head.startswith(f"{error.filename}:{error.line}:{error.column}: ")
    assert shown == "    " + source.splitlines()[error.line - 1]
    assert caret.index("^") == 4 + error.column - 1
    assert shown[caret.index("^") :].startswith(culprit)
    assert words in str(error)


def test_only_what_the_kernel_reaches_has_to_be_in_the_language():
    source = """
        import os.path as p, sys
        async def other(x, /, *y, z: int = 1, **w) -> None:
            async with x as (a, b), y as c: await z
            try: yield {**w, 1: f"{x!r:>{z}} {{ {y=} {'a' 'b'}"}
            except* (A, B) as e: del x[1:2, ...], y.z
            else: nonlocal_ = [i async for i in x if (j := i) if not j]
        class C(dict, metaclass=type):
            '''A "docstring" with \\' in it'''; match = type = rb'\\'' B"x"
            match match:
                case {"a": 1, **rest} | range(x=[_, *rest]) as it if it: pass
                case _: lambda *a, b=1, **c: (yield)
        def kernel(x, verbose=False):
            if verbose:
                print(f"{x}", {x})
            return x if 0x_f>1 else 0o7
    """
    assert lf.kernel(define(source))(3) == 3


def test_a_read_only_array_that_is_written_is_refused():
    @lf.kernel
    def copy(source, target):
        row = target[:]
        for i in range(len(source)):
            row[i] = source[i]

    frozen, free = np.arange(3), np.zeros(3, int)
    frozen.flags.writeable = False
    copy(frozen, free)
    assert list(free) == [0, 1, 2]
    with pytest.raises(lf.CompileError, match="`target`, which is read-only") as caught:
        copy(free * 2, frozen)
    assert list(frozen) == [0, 1, 2]
    again = pickle.loads(pickle.dumps(caught.value))
    assert isinstance(again, ValueError) and isinstance(again, lf.CompileError)
    assert (str(again), again.line) == (str(caught.value), caught.value.line)


def test_limits():
    def refuses(source, words):
        with pytest.raises(lf.CompileError, match=words):
            lf.kernel(define(source))(1)

    refuses("def kernel(x): return x" + " + x" * 1200, "nests more than 1000 deep")
    chain = "".join(f"  elif x == {k}: x = {k}\n" for k in range(350))
    refuses(f"def kernel(x):\n  if x < 0: pass\n{chain}  return x", "nest more than 300 deep")
    refuses("def kernel(x): return len(tuple(x for _ in range(65000)))", "more than 600000 steps")
    variables = "".join(f" v{k} = x\n" for k in range(20_000))
    refuses(f"def kernel(x):\n{variables}", "`kernel` has more than 20000 variables")
    branches = "".join(f" if x > {k}: v{k} = x\n" for k in range(5000))
    refuses(f"def kernel(x):\n{branches}", "more than 600000 steps")
    refuses(f"def kernel(x):\n #{'.' * 2**20}\n return x", "more than 1 MiB of source")
    refuses("def kernel(x):\n" + " x = x, x\n" * 60 + " return x", "at most 65536 items in all")
    refuses("def kernel(x):\n" + " x = (x,)\n" * 70 + " return x", "nested at most 64 deep")
    refuses("def kernel(x): return np.ones(1)[(None,) * 32]", "at most 32 axes")
    assert lf.kernel(define("def kernel(x): return x" + " + x" * 900))(1) == 901
