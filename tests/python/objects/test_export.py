"""What is known ahead of time: exported values, fixed extents and computed constants."""

import re
import subprocess

import lanefold as lf
import numpy as np
import pytest
from emulation import LANEFOLD, PLATFORMS, Call, Kernel, compile_kernel, execute, link, run
from oracle import assert_same, check, define, run_script


def results_of(kernel, *calls):
    calls = [Call(kernel, arguments) for arguments in calls]
    return execute(link(calls, PLATFORMS["cpu"], kernel.folder), calls, PLATFORMS["cpu"])


def saved(folder, source):
    (folder / "k.py").write_text("import lanefold as lf\nimport numpy as np\n" + source)
    return folder / "k.py"


def exported(function, folder, **options):
    lf.kernel(function).export(folder, name="f", **options)
    return Kernel("f", folder)


def test_export_builds_in_the_values_of_the_moment(tmp_path):
    rng = np.random.default_rng(0)
    table, gain = rng.integers(-99, 99, (6, 8), np.int16)[::-1, ::2].T, np.float32(0.3)
    pair, shift = (rng.normal(size=8).view(complex), np.array([True, False])), -3

    def kernel(x: lf.f32[6], row: int, extra=2):
        x += table[row] * gain
        return pair[0][row].imag + shift * extra + pair[1][row % 2]

    object_ = exported(kernel, tmp_path)
    assert [name for _, name in object_.parameters] == ["x", "row"]
    ours, theirs = np.ones((2, 6), np.float32)
    want = kernel(theirs, -2)
    table[:] = 0
    got, error = results_of(object_, [ours, -2], [ours.copy(), 4])
    assert_same([got, ours], [want, theirs])
    assert isinstance(error, IndexError)


def test_export_writes_what_the_command_does(tmp_path):
    file = saved(tmp_path, "def f(x: lf.f32[:, 3], k: lf.i32):\n    x *= k\n")
    names = {}
    exec(compile(file.read_text(), file, "exec"), names)
    paths = lf.kernel(names["f"]).export(tmp_path / "live", target="cortex-m4")
    compile_kernel(file, "f", "cortex-m4", tmp_path)
    assert sorted(path.name for path in paths) == ["f.h", "f.o"]
    assert all(path.read_bytes() == (tmp_path / path.name).read_bytes() for path in paths)


@pytest.mark.parametrize(
    ("source", "options", "error", "words"),
    [
        ("def kernel(x): return x", {}, TypeError, "the type of `x` is not known"),
        ("def kernel(x: list): return x", {}, Exception, "type"),
        ("def kernel(x: int): T[0] = x", {}, lf.CompileError, "the exported constant `T`"),
        ("def kernel(x: int): return L[x]", {}, lf.CompileError, "L"),
        ("def kernel(x: int): return x", {"target": "z80"}, ValueError, "no target 'z80'"),
        ("def kernel(x: int): return x", {"name": "a b"}, ValueError, "cannot be named"),
        ("def kernel(x): return x", {"signature": "f32[-1]"}, Exception, "from 0 to 2**28"),
    ],
)
def test_export_refuses(source, options, error, words, tmp_path):
    function = define(source, T=np.zeros(3), L=[{}, 2])
    with pytest.raises(error, match=re.escape(words)):
        lf.kernel(function).export(tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()


def test_types_with_fixed_extents():
    assert [str(lf.f32[4, 4]), str(lf.i8[:, np.int64(3)])] == ["f32[4, 4]", "i8[:, 3]"]
    for axes in (-1, 2.0, (slice(None, None, 1), 3)):
        with pytest.raises(TypeError):
            lf.f32[axes]


def test_a_fixed_extent_is_a_constant_and_no_parameter(tmp_path):
    source = "N = 2\ndef f(p: lf.i32[:, N + 1], m: lf.i32[3, 3]):\n"
    file = saved(
        tmp_path, source + "    x, y, z = p.sum(axis=0)\n    return (m @ m)[2, 1] + x - y * z\n"
    )
    kernel = compile_kernel(file, "f", "cpu", tmp_path)
    assert [name for _, name in kernel.parameters] == ["p", "p_size0", "m"]
    p, m = np.arange(24, dtype=np.int32).reshape(-1, 3), np.arange(9, dtype=np.int32).reshape(3, 3)
    assert results_of(kernel, [p, m]) == [define(file.read_text(), "f")(p, m)]


def test_an_asserted_shape_is_a_constant_and_is_still_tested(tmp_path):
    source = (
        "def f(a: lf.f32[:, ::1], b: lf.f32[:, ::1]):\n    assert a.shape == b.shape == (4, 4)\n"
    )
    file = saved(tmp_path, source + "    return (a @ b).trace()\n")
    lowered = run(LANEFOLD, "explain", file, "f", "--target", "neon", "--source", "vectorize")
    assert b"for %" not in lowered
    a = np.arange(20, dtype=np.float32).reshape(5, 4)
    right, wrong = results_of(compile_kernel(file, "f", "cpu", tmp_path), [a[1:], a[:4]], [a, a])
    assert right == (a[1:] @ a[:4]).trace() and isinstance(wrong, AssertionError)


def test_a_shape_that_is_asserted_late_does_not_hold_before():
    def kernel(x, out):
        out[0] = len(x) // out[1]
        assert len(x) == 3
        return x.sum() + len(x)

    check(kernel, *[(np.ones(n), np.array([0, k])) for n in (3, 5) for k in (0, 1)])


@pytest.mark.parametrize("length", [40, 70_000])
def test_a_computed_constant_lies_in_flash(length, tmp_path):
    source = f"W = np.cumsum(np.hanning({length})).astype(np.float32)\n"
    file = saved(tmp_path, source + "def f(k: lf.i32):\n    return W[k]\n")
    sizes = compile_kernel(file, "f", "cortex-m4", tmp_path).footprint
    assert 0 < sizes["flash"] - 4 * length < 200 and sizes["stack"] <= 16
    assert "needs no workspace" in (tmp_path / "f.h").read_text()
    (got,) = results_of(compile_kernel(file, "f", "cpu", tmp_path), [np.int32(-9)])
    assert_same(got, define(file.read_text(), "f")(-9), 1e-7)


@pytest.mark.parametrize(
    "body",
    [
        "t[k] = 50; return t.sum()",
        "first = t[k]; t[:] = 7; return first + t[k]",
        "t[1] += 1; return t",
        "u = t if k else t[::-1]; u[0] = 9; return t[0] + t[-1]",
        "for i in range(k): t[i] += t[i - 1]\n            return t[k]",
        "return t[k] + (t[5] // t[0] if k == 3 else 0) + (t[99] if k == 2 else 0)",
    ],
)
def test_a_constant_array_that_is_changed_or_kept_is_no_table(body):
    source = f"""
        def kernel(k):
            t = np.zeros(20, np.int64)
            for i in range(20):
                t[i] = i * i
            {body}
    """
    check(define(source), *[(k,) for k in (0, 1, 2, 3, 1, 20)], targets=["cpu"])


def test_no_overlap_reaches_an_assignment_to_a_slice(tmp_path):
    file = saved(tmp_path, "def f(x: lf.f32[::1], out: lf.f32[::1]):\n    out[:] = x[::-1] * 2\n")
    for flags, is_needless in (((), False), (("--no-overlap",), True)):
        compile_kernel(file, "f", "cortex-m55", tmp_path, *flags)
        assert ("needs no workspace" in (tmp_path / "f.h").read_text()) == is_needless


def test_no_overlap_says_nothing_of_two_views_of_one_array(tmp_path):
    file = saved(tmp_path, "def f(x: lf.i32[::1]):\n    x[:] = x[::-1] * 2\n")
    x = np.arange(40, dtype=np.int32)
    results_of(compile_kernel(file, "f", "cpu", tmp_path, "--no-overlap"), [x])
    assert x.tolist() == list(range(78, -1, -2))


def test_a_length_that_is_no_number_is_refused(tmp_path):
    file = saved(tmp_path, "def f(x: lf.f32[2.5]):\n    return x[0]\n")
    done = subprocess.run([LANEFOLD, "explain", file, "f"], capture_output=True, text=True)
    assert done.returncode == 1 and "k.py:3:" in done.stderr and "its length" in done.stderr


def test_an_export_that_cannot_be_written_leaves_the_last_one(tmp_path):
    script = """
        import pathlib, resource, signal, sys
        import lanefold as lf

        @lf.kernel
        def twice(x):
            x *= 2

        folder = pathlib.Path(sys.argv[1])
        before = {path: path.read_bytes() for path in twice.export(folder, signature="f32[:]")}
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))
        try:
            twice.export(folder, signature="f64[:]")
        except OSError:
            print(before == {path: path.read_bytes() for path in folder.iterdir()})
    """
    assert run_script(script, tmp_path, tmp_path / "out") == "True\n"
