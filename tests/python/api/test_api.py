"""The decorator: arguments, results, options, free names and sources."""

import array
import copy
import dataclasses
import gc
import importlib
import os
import runpy
import subprocess
import sys
import types
import weakref

import lanefold as lf
import numpy as np
import pytest
from oracle import check, define, guarded, run_script

GAIN = 2
AXIS = 0
TABLE = np.arange(3)
STEPS = [1, 2]
settings = types.SimpleNamespace(offset=1)


@lf.kernel
def saxpy(a: lf.f64, x: lf.f64[::1], y: lf.f64[:]):
    """Adds a * x to y."""
    for i in range(len(x)):
        y[i] += a * x[i]


def test_it_looks_like_the_function():
    assert (saxpy.__name__, saxpy.__doc__) == ("saxpy", "Adds a * x to y.")
    assert isinstance(saxpy, lf.Kernel) and isinstance(saxpy.py_func, types.FunctionType)
    assert copy.deepcopy(saxpy) is saxpy
    assert repr(saxpy.__annotations__) == "{'a': f64, 'x': f64[::1], 'y': f64[:]}"
    with pytest.raises(TypeError):
        lf.f32[::1, ::1]


def test_it_compiles_once_per_dtypes_ranks_and_layouts():
    kernel = lf.kernel(lambda a, k: a.size * k)
    for shape in [(3, 4), (1, 1), (5, 1), (1, 9), (0, 2)]:
        assert kernel(np.zeros(shape), shape[0]) == shape[0] ** 2 * shape[1]
    assert kernel._versions == 1
    for other in (np.zeros((3, 4)).T, np.zeros((3, 4), "f4"), np.zeros(12)):
        assert kernel(other, 1) == 12
    assert kernel._versions == 4


def test_a_call_that_is_almost_like_the_last_is_told_apart(monkeypatch):
    def function(a, k):
        return a.sum() * k * GAIN + a.ndim

    kernel, usual = lf.kernel(function), np.arange(4.0)
    frozen = np.frombuffer(usual.tobytes())
    for a, k in [
        (usual[::-2], 1),
        (usual.view(np.int64) // 2**60, 1),
        (usual.reshape(2, 2), 1),
        (frozen, 1),
        (usual, 1.5),
        (usual, True),
        (np.arange(5000.0), -7),
    ]:
        assert [kernel(usual, 1), kernel(usual, 1)] == [13, 13]
        assert repr(kernel(a, k)) == repr(function(a, k))
    with pytest.raises(TypeError, match=">f8"):
        kernel(usual.astype(">f8"), 1)
    assert [kernel(usual, k) for k in (2**63, -1)] == [function(usual, k) for k in (2**63, -1)]
    monkeypatch.setattr(sys.modules[__name__], "GAIN", 3)
    assert kernel(usual, 1) == 19
    function.__code__ = (lambda a, k: k).__code__
    assert kernel(usual, 1) == 1


def test_keyword_and_default_arguments():
    def function(a, /, b, c=3, *, d=4.5):
        return a, b, c, d

    kernel = lf.kernel(function)
    assert kernel(1, 2) == (1, 2, 3, 4.5)
    assert kernel(1, d=None, c=2, b=3) == (1, 3, 2, None)
    assert kernel(1, d=None, b=2, c=3) == (1, 2, 3, None)
    function.__defaults__ = (7,)
    assert kernel(1, 2) == (1, 2, 7, 4.5)
    for arguments, keywords in [((1,), {}), ((1, 2, 3, 4), {}), ((1, 2), {"b": 1}), ((), {"a": 1})]:
        with pytest.raises(TypeError, match=r"function\(\)"):
            kernel(*arguments, **keywords)


class OnlyDLPack:
    def __init__(self, values):
        self.__dlpack_device__ = values.__dlpack_device__
        self.values = values

    def __dlpack__(self, **options):
        return self.values.__dlpack__(**options)


def test_buffers_and_dlpack_are_not_copied():
    x = np.arange(4.0)
    buffer, behind = array.array("d", [1] * 8), np.ones(4)
    saxpy(2.0, x, memoryview(buffer)[::-2])
    saxpy(2.0, x, OnlyDLPack(behind))
    assert list(buffer) == [1, 7, 1, 5, 1, 3, 1, 1]
    assert list(behind) == [1, 3, 5, 7]
    assert lf.kernel(lambda text: text[1])(b"abc") == ord("b")


def test_the_producer_of_an_old_capsule_decides_whether_it_may_be_written():
    class Old(OnlyDLPack):
        def __dlpack__(self):
            return self.values.__dlpack__()

    class Mutable(Old):
        __setitem__ = None

    jax_array = type("Array", (Mutable,), {"__module__": "jaxlib._jax"})
    y = np.ones(2)
    for kind in (Old, jax_array):
        with pytest.raises(ValueError, match="read-only"):
            saxpy(2.0, np.ones(2), kind(y))
    saxpy(2.0, np.ones(2), Mutable(y))
    assert list(y) == [3, 3]


def test_unaligned_and_zero_strided_arrays():
    records = np.zeros(40, [("tag", "u1"), ("value", "f8")])
    saxpy(2.0, np.broadcast_to(1.5, 40), records["value"])
    assert (records["value"] == 3).all() and not records["tag"].any()
    cell = np.zeros(1)
    saxpy(1.0, np.ones(100), np.lib.stride_tricks.as_strided(cell, (100,), (0,)))
    assert cell[0] == 100


@pytest.mark.parametrize(
    ("argument", "kind", "words"),
    [
        ((1, type("Table", (dict,), {})()), TypeError, "an item of argument `x` is a .*Table"),
        (np.zeros(1, object), TypeError, "dtype object"),
        (np.zeros(1, ">f8"), TypeError, "dtype >f8"),
        (np.zeros(1, object), TypeError, "dtype object"),
        (np.ma.zeros(1), TypeError, "MaskedArray"),
        (2**64, OverflowError, "64 bits"),
    ],
)
def test_arguments_that_are_refused(argument, kind, words):
    with pytest.raises(kind, match=words):
        lf.kernel(lambda x: x)(argument)


def test_any_kernel_shows_the_code_for_a_gpu():
    x = np.ones(4, np.float32)
    assert "OpEntryPoint" in saxpy.source("spirv", 2.0, x, x)
    assert ".entry" in saxpy.source("ptx", 2.0, x, x)


def test_a_file_whose_name_is_not_utf8(tmp_path):
    path = tmp_path / "caf\udce9.py"
    path.write_text("first = lambda x: x[0]\n")
    with pytest.raises(IndexError, match=r"caf\\udce9.py, line 1"):
        lf.kernel(runpy.run_path(str(path))["first"])(np.zeros(0))


def test_a_refused_argument_is_named():
    kernel = lf.kernel(lambda a, *rest, b=0: a)
    with pytest.raises(TypeError, match="argument `b` is an array of dtype object"):
        kernel(1, 2, b=np.zeros(1, object))
    with pytest.raises(TypeError, match="argument 2 is an array of dtype object"):
        kernel(1, np.zeros(1, object), b=0)


def test_the_ways_of_numba_get_advice():
    with pytest.raises(TypeError, match='write math="fast"'):
        lf.kernel(fastmath=True)
    with pytest.raises(TypeError, match="the options are target, device"):
        lf.kernel(maths="fast")
    with pytest.raises(TypeError, match="takes no signature"):
        lf.kernel("f8(f8)")


def test_results_keep_their_memory_alive():
    @lf.kernel
    def kernel(a):
        made = a * 2
        return a, a[1:], made, made[::-1]

    given = np.arange(5)
    same, view, made, mirrored = kernel(given)
    assert same is given and view.base is given
    del given, same
    made[0] = 9
    del made
    gc.collect()
    assert list(view) == [1, 2, 3, 4] and list(mirrored) == [8, 6, 4, 2, 9]


def test_rebinding_is_seen_by_the_next_call(monkeypatch):
    def make(bias):
        def function(x):
            return abs(x) * GAIN + TABLE[1] + STEPS[-1] + settings.offset + bias

        def rebind(new):
            nonlocal bias
            bias = new

        return lf.kernel(function), rebind

    kernel, rebind = make(0)
    module = sys.modules[__name__]
    for change in [
        lambda: None,
        lambda: monkeypatch.setattr(module, "GAIN", 0.5),
        lambda: monkeypatch.setattr(module, "TABLE", np.array([5.0, 6.0])),
        lambda: TABLE.fill(7),
        lambda: monkeypatch.setattr(module, "STEPS", [1, 2]),
        lambda: STEPS.append(30),
        lambda: monkeypatch.setattr(settings, "offset", 100),
        lambda: rebind(np.float32(4)),
        lambda: monkeypatch.setattr(module, "abs", lambda x: x * 3, raising=False),
    ]:
        change()
        assert repr(kernel(-3)) == repr(kernel.py_func(-3))


def test_a_name_that_keeps_changing_does_not_keep_compiling(monkeypatch):
    kernel = lf.kernel(lambda a, f: f(a.sum(AXIS) * GAIN + TABLE))
    for k in range(50):
        monkeypatch.setattr(sys.modules[__name__], "GAIN", k)
        monkeypatch.setattr(sys.modules[__name__], "TABLE", np.full(3, k))
        assert list(kernel(np.eye(3), lambda x, k=k: x + k)) == [3 * k] * 3
    assert kernel._versions == 2
    monkeypatch.setattr(sys.modules[__name__], "AXIS", 1)
    assert list(kernel(np.ones((3, 2)), abs)) == [3 * 49] * 3
    monkeypatch.setattr(sys.modules[__name__], "AXIS", 0)
    assert list(kernel(np.ones((1, 3)), abs)) == [2 * 49] * 3


@pytest.mark.parametrize(
    ("function", "argument", "values"),
    [
        (lambda x: x * 10**-GAIN, 1.0, [3, 4, -2, 5]),
        (lambda x: x * 2**GAIN, 1.0, [3, 4, -1, 70]),
        (lambda x: x & ((1 << GAIN) - 1), np.uint64(2**64 - 1), [8, 32, 64]),
        (lambda x: x * GAIN, np.uint64(3), [2**64 - 1, 2**63, 3, 4, 2**63 + 1]),
    ],
)
def test_a_rebound_int_gives_what_it_would_have_at_first(function, argument, values, monkeypatch):
    kernel = lf.kernel(function)
    for value in values:
        monkeypatch.setattr(sys.modules[__name__], "GAIN", value)
        with np.errstate(over="ignore"):
            assert kernel(argument) == function(argument)


def test_methods_read_the_attributes_of_their_object():
    @dataclasses.dataclass
    class Line:
        slope: float
        knots: np.ndarray

        def scaled(self, x):
            return self.slope * x

        @lf.kernel
        def at(self, i):
            return self.scaled(self.knots[i])

    assert [Line(k / 2, np.arange(k + 2)).at(-1) for k in range(4)] == [0, 1, 3, 6]
    assert Line.at._versions == 1


def test_lambdas_on_one_line_are_told_apart():
    first, second, outer = (lambda x: x + 1), (lambda x: x * 5), (lambda y: lambda x: x - y)
    assert [lf.kernel(f)(3) for f in (first, second, outer(7))] == [4, 15, -4]


def test_without_columns_lambdas_on_one_line_are_refused(tmp_path):
    script = """
        import lanefold as lf
        first, second = lambda x: x + 1, lambda x: x * 5
        try:
            print(lf.kernel(first)(3))
        except lf.CompileError as error:
            print(error)
    """
    environment = {"PYTHONNODEBUGRANGES": "1", "PYTHONDONTWRITEBYTECODE": "1"}
    assert "one of several lambdas" in run_script(script, tmp_path, **environment)


def test_a_function_without_source_says_so():
    with pytest.raises(lf.CompileError, match="no source"):
        lf.kernel(eval("lambda x: x"))(1)


def test_an_edit_after_import_is_never_compiled(tmp_path, monkeypatch):
    path = tmp_path / "edited.py"
    path.write_bytes("# coding: latin-1\ndef f(x): return x + 1  # é\n".encode("latin-1"))
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    module = importlib.import_module("edited")
    early = lf.kernel(module.f)
    path.write_text("# edited\ndef f(x): return x - 1\n")
    assert early(1) == 2
    assert lf.kernel(module.f)(1) == 2
    assert lf.kernel(importlib.reload(module).f)(1) == 0
    assert early(1.0) == 2


def test_an_edit_of_indentation_alone_is_noticed(tmp_path, monkeypatch):
    text = "def f(x):\n    if x > 0:\n        x += 1\n{}    x *= 2\n    return x\n"
    (path := tmp_path / "indented.py").write_text(text.format(""))
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    module = importlib.import_module("indented")
    path.write_text(text.format("    "))
    with pytest.raises(lf.CompileError, match="has changed since it was imported"):
        lf.kernel(module.f)(-1)


def test_a_function_with_lines_at_the_margin_is_found_whole():
    source = 'def kernel(x):\n    y = (x +\n1)\n    """\ntext\n"""\n# note\n    return y\n'
    assert lf.kernel(define(f"if False:\n    pass\nelse:\n    z = 1\n{source}"))(1) == 2
    assert lf.kernel(define("if False: pass\nelse:\n    def kernel(x): return -x"))(1) == -1


@pytest.mark.parametrize(
    ("options", "kind"),
    [
        ({"target": "gpu"}, ValueError),
        ({"math": "quick"}, ValueError),
        ({"threads": 0}, ValueError),
        ({"threads": 1.5}, ValueError),
        ({"bounds": "no"}, ValueError),
    ],
)
def test_options_are_checked(options, kind):
    with pytest.raises(kind, match=next(iter(options))):
        lf.kernel(**options)


def test_bounds_off_drops_only_the_checks():
    check(lambda a, i: a[i], (np.arange(4), -1), bounds=False, cache=False)
    assert "check" not in lf.kernel(lambda a, i: a[i], bounds=False).source("ir", np.zeros(1), 0)


def test_disable_runs_the_python_function(monkeypatch):
    monkeypatch.setenv("LANEFOLD_DISABLE", "1")
    assert lf.kernel(lambda x: sorted(x))([2, 1]) == [1, 2]


def test_explain_and_source():
    arguments = (2.0, np.zeros(3), np.zeros(3))
    report = saxpy.explain(*arguments).splitlines()
    loop = next(k for k, line in enumerate(report) if "for i in range(len(x)):" in line)
    assert report[0] == "saxpy(float, f64[::1], f64[::1])"
    assert "^" in report[loop + 1] and any("vector" in line for line in report[loop + 1 :])
    assert "kernel saxpy(" in saxpy.source("ir", *arguments)
    assert "define " in saxpy.source("llvm", *arguments)
    assert "ret" in saxpy.source("asm", *arguments)
    with pytest.raises(ValueError, match="asm"):
        saxpy.source("nothing", *arguments)


def test_a_dropped_kernel_is_collected():
    kernel = define("import lanefold\n@lanefold.kernel\ndef kernel(x): return x + 1")
    argument = np.zeros(2)
    kernel(argument)
    references = weakref.ref(kernel), weakref.ref(argument)
    del kernel, argument
    gc.collect()
    assert [reference() for reference in references] == [None, None]


def test_importing_is_light():
    script = "import sys, lanefold; print({'numpy', 'ast'} & set(sys.modules))"
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
    assert subprocess.check_output([sys.executable, "-c", script], env=environment) == b"set()\n"


@pytest.mark.parametrize("dtype", [np.uint8, np.int16, np.float32, np.float64])
@pytest.mark.parametrize("at_end", [True, False])
def test_arrays_at_a_guard_page_are_never_overrun(dtype, at_end):
    for n in range(71):
        a, out = guarded(n, dtype, at_end), guarded(n, dtype, at_end)
        a[:] = np.arange(n) % 4
        assert touch_all(a, out) == touch_all.py_func(a, expected := np.zeros(n, dtype))
        assert (out == expected).all()
        with pytest.raises(IndexError):
            overrun(a, out)


@lf.kernel
def touch_all(a, out):
    total = 0
    for i in range(len(a)):
        out[i] = a[i] + a[len(a) - 1 - i]
    for i in range(len(a)):
        if i + 1 < len(a) and a[i + 1] > 1:
            out[i] += a[i + 1]
    for i in range(0, len(a), 2):
        total += int(a[i])
    return total


@lf.kernel
def overrun(a, out):
    for i in range(len(a) + 1):
        out[i] = a[i]
