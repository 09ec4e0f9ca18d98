"""The command line refuses a name whose value only running the file would tell."""

import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

PROGRAM = Path(sys.executable).with_name("lanefold")

PRELUDE = """\
import math
import lanefold as lf
import numpy as np
T = np.zeros(4)
N = 1
def fill():
    T[0] = 1
def write(table, value=1):
    table[0] = value
    return table
"""


def explain(folder, top_level, expression):
    source = f"{PRELUDE}{textwrap.dedent(top_level)}\ndef kernel(i: lf.i64): return {expression}\n"
    (folder / "module.py").write_text(source)
    (folder / "beside.py").write_text("N = 2\ndef abs(x): return x\n")
    command = [PROGRAM, "explain", folder / "module.py", "kernel", "--source", "ir"]
    return subprocess.run(command, capture_output=True, text=True)


CHANGES_T = [
    "fill()",
    "done = fill()",
    "def setup(): fill()\nif N: setup()",
    "write(T)",
    "other = write(value=2, table=T)",
    "write(*[T])",
    "alias = T\nalias[0] = 1",
    "view = T[1:].reshape(-1)\nview += 1",
    "np.asarray(T)[0] = 1",
    "pair = (T, 1)\nfirst, _ = pair\nfirst.fill(1)",
    "box = []\nbox.append(T)\nbox[0][0] = 1",
    "box = {'t': T}\nbox['t'][0] = 1",
    "for part in (T,): part[0] = 1",
    "result = T.sort()",
    "result = np.add(T, 1, out=T)",
    "result = np.cos(T, T)",
    "result = np.copyto(T, 1)",
    "result = np.add.at(T, 0, 1)",
    "put = T.fill\nput(1)",
    "a, T[0] = 1, 2",
    "[write(T, k) for k in range(2)]",
    "done = list(map(write, [T]))",
    "(lambda: fill())()",
    "def get(): return T\nget()[0] = 1",
    "def by_default(table=T): table[0] = 1\nby_default()",
    "def make(table): return lambda: write(table)\nrun = make(T)\nrun()",
    "def register(f):\n fill()\n return f\n@register\ndef other(): pass",
    "def now(f): f()\n@now\ndef other(): fill()",
    "class Setup:\n fill()",
    "class Setup:\n T = 0\n def __init__(self): T[0] = 1\nsetup = Setup()",
    "class Setup:\n def __init__(self, t): self.t = t\ns = Setup(T)\ns.t[0] = 1",
    "def other(x=fill()): pass",
    "import timer\nseconds = timer.measure(fill)",
    "import loader\nstatus = loader.read_into(T)",
    "def rebind():\n global T\n T = np.ones(4)\nrebind()",
    "globals()['T'] = 1",
    "exec('T[0] = 1')",
    "import sys\nsetattr(sys.modules[__name__], 'T', 1)",
    "from missing import *",
    "match 1:\n case T: pass",
    "import lib\ndef late(): U[0] = 1\nlib.register(late)\nU = np.zeros(4)\nT = U\nlib.run()",
    "import lib\ndef reset():\n global T\n T = 0\nlib.register(reset)\nT = np.ones(2)\nlib.run()",
    "class Setup:\n def go(self): T[0] = 1\nsetup = Setup()\nT = np.ones(2)\nsetup.go()",
    "import lib\nbox = []\nlib.keep(box)\nbox.append(T)\nlib.run()",
    "import lib\nlib.table = T\nlib.run()",
    "import lib\nlib.fill_result(lambda: T)",
    "import lib\ndone = list(map(lib.fill, [T]))",
    "done = list(map(np.ndarray.sort, [T]))",
    "class Sink:\n def __lshift__(self, t): t[0] = 1\nsink = Sink()\nsink << T",
    "class Sink:\n def __getitem__(self, t): t[0] = 1\nSink()[T]",
    "class Base:\n def __init_subclass__(cls): fill()\nclass Leaf(Base): pass",
    "class Meta(type):\n def __init__(*a): fill()\nclass Leaf(metaclass=Meta): pass",
    "import functools\nput = functools.partial(write, T)\nput()",
    "import functools\n@functools.cache\ndef once(): fill()\nonce()",
    "import functools\nonce = functools.lru_cache(maxsize=1)(write)\nonce(T)",
    "import pytest\n@pytest.mark.slow\ndef check(): fill()\ncheck()",
    "import lib\nfast = lf.kernel(math=lib.mode())(write)\nfast(T)",
    "import copy\ncopy.copy([T])[0][0] = 1",
    'box = {}\nbox.update(t=T)\nbox.get("t").fill(1)',
    'box = {}\nbox.setdefault("t", [T])[0][0] = 1',
    "[T].pop()[0] = 1",
    "[T].sort(key=write)",
    "(write,)[0](T)",
    'getattr(T, "fill")(1)',
    "np.random.default_rng(1).shuffle(T)",
    "def rebind():\n global N, T\n T = 1\nrebind()",
    'globals().get("T")[0] = 1',
    'globals()["fill"]()',
    "globals().update(T=1)",
    'exec("T[0] = 1", globals())',
    'exec("def later(): T[0] = 1")\nT = np.ones(2)\nlater()',
    'import sys\nsys.modules["module"].T = 1',
    'import sys\nsys._getframe().f_globals["T"] = 1',
    "import importlib\nimportlib.import_module(__name__).fill()",
    "T, _ = (t := np.ones(2)), t.fill(0)",
]


@pytest.mark.parametrize(
    ("top_level", "expression"),
    [
        *((change, "T[i]") for change in CHANGES_T),
        ("view = T[1:]\nfill()", "view[i]"),
        ("a, copy = fill(), T.copy()", "copy[i]"),
        ("def step():\n global N\n N += 1\nstep()", "N"),
        ("[(N := k) for k in range(3)]", "N"),
        ("def get(): return N\nM = get()\nN = 2", "M"),
        ("get = lambda: N\nN = 2", "get()"),
        ("def get(table=T): return table[0]\nfill()", "get()"),
        (
            "def make():\n t = np.ones(2)\n return (lambda: t[0]), (lambda: write(t))\n"
            "pair = make()\npair[1]()",
            "pair[0]()",
        ),
        ("math.pi = 3", "math.pi"),
        ("from beside import *", "N"),
        ("from beside import *", "abs(i)"),
        ("if N:\n from beside import *", "N"),
        ("info = 1\nfrom numpy import *", "info"),
    ],
)
def test_a_name_that_may_have_changed_is_refused(top_level, expression, tmp_path):
    done = explain(tmp_path, top_level, expression)
    assert done.returncode == 1, done.stderr
    assert "not known until line" in done.stderr or "`import *` on line" in done.stderr


LEAVES_T = [
    'import pytest\n@pytest.mark.parametrize("t", [T])\ndef test(t): eval("fill()")',
    'import sys\nif "torch" in sys.modules or "N" in globals(): print(sys.modules.get("jax"))',
    'exec("T = 1", {})',
    "import lib\nscaled = lib.load() * T\nlib.show(scaled, T.sum())",
    "import lib\nlib.show(T)\nT = np.ones(2)\nlib.show(1)",
    "import lib\nlib.register(fill)\nT = np.ones(2)",
    "import lib\n@lib.cached\ndef first(): return later(T)\n"
    "def later(t): return t.sum()\nlib.run()",
    "def make():\n t = np.ones(2)\n t.sort()\n return t\nT = make()\nimport lib\nlib.run()",
    'tables = {"t": T}\nfor name, table in tables.items(): print(name, table)',
    'write.__doc__ = "Stores."\nsetattr(math, "hook", write)\nT = write(np.ones(2))',
]


@pytest.mark.parametrize(
    ("top_level", "expression"),
    [
        ("", "T[i]"),
        *((code, "T[i] + N") for code in LEAVES_T),
        ("if __name__ == '__main__': fill()", "T[i]"),
        ("print(T, T.sum(), len(T))\nassert np.all(T == 0)", "T[i]"),
        ("copy = T.copy()\ncopy[0] = 1\nmore = T * 2\nmore += 1\nwrite(np.array(T))", "T[i]"),
        ("before = T + 1\nsize = T.shape[0]\nfill()", "before[i] + size"),
        (
            "def make(t):\n m = np.zeros(4)\n m[0] = t[1]\n return m\nA = make(T)\nB = make(A)",
            "A[i]",
        ),
        ("A = write(np.ones(2))\nB = np.convolve(A, T)", "A[i] + B[i] + T[i]"),
        ("import plot\nM = np.sqrt(N + 1)\nplot.show(N, M, math.pi)", "N + M + math.pi"),
        ("@lf.kernel(math='fast')\ndef other(): fill()\nfast = lf.kernel(fill)", "T[i]"),
        ("A = [k * N for k in range(3)]\nN = 2", "A[i] + N"),
        ("from beside import *\nN = 3", "T[i] + N + len(T)"),
        ("from typing import *\nA = np.ones(2)", "A[i] + len(A)"),
        ("import suite\nsuite.add(write, np, lambda x: x * T)", "write(np.ones(2))[i] + T[i]"),
        ("A, done = np.ones(2), fill()", "A[i]"),
        ("from numpy import *", "T[i] + N + math.pi"),
    ],
)
def test_a_name_that_nothing_changes_is_used(top_level, expression, tmp_path):
    done = explain(tmp_path, top_level, expression)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize(
    ("top_level", "same_as"),
    [
        ("e = 5\nfrom math import *", "e = math.e"),
        ("from numpy import *\nfrom math import *\ne = floor(2.5)", "e = math.floor(2.5)"),
    ],
)
def test_the_last_import_of_a_name_counts(top_level, same_as, tmp_path):
    def code(text):
        lines = explain(tmp_path, text, "e").stdout.splitlines()
        return [line for line in lines if "yield" in line or "return" in line]

    assert code(top_level) == code(same_as) != []


def test_thousands_of_decorated_functions_stay_within_the_limit(tmp_path):
    step = "@lib.wrap(n={0})\ndef f{0}(x): return f{1}([x.a.b, lib.g(x), np.sort(x.c)]).d(f{1})\n"
    functions = "".join(step.format(k, max(k - 1, 0)) for k in range(5000))
    long_sum = "total = " + " + ".join(["N"] * 5000)
    done = explain(tmp_path, f"import lib\n{functions}{long_sum}", "T[i] + N")
    assert done.returncode == 0, done.stderr


def test_top_level_code_past_the_limit_is_named_as_such(tmp_path):
    body = " x = x + x + x + x + x + x\n" * 2000
    done = explain(tmp_path, f"def nest(x):\n{body}" + "nest(1)\n" * 2000, "N")
    assert done.returncode == 1
    assert "\n    nest(1)\n" in done.stderr
    assert "takes over 20,000,000 steps" in done.stderr
