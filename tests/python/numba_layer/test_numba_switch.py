"""Whole programs on lanefold.numba: the runner, `install`, child processes, and two packages."""

import os
import subprocess
import sys
import textwrap

import pytest

SAYS_WHICH = "import numba\nNAME = numba.njit(lambda: 1).__class__.__module__.split('.')[0]\n"


def run(folder, *arguments, status=0, **variables):
    done = subprocess.run(
        [sys.executable, *arguments],
        cwd=folder,
        env={**os.environ, **variables},
        capture_output=True,
        text=True,
    )
    assert done.returncode == status, done.stderr
    return (done.stderr if status else done.stdout).strip()


def switched(folder, source, *arguments, **options):
    (folder / "program.py").write_text(textwrap.dedent(source))
    return run(folder, "-m", "lanefold.numba", "program.py", *arguments, **options)


def test_a_script_and_its_children_never_load_numba(tmp_path):
    source = """
        import multiprocessing, subprocess, sys
        from numba import njit
        from numba.core.errors import TypingError
        import numba.typed.typedlist

        @njit("u1(i8)")
        def low(x):
            return x

        if __name__ == "__main__":
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                print(pool.map(low, [257]), sys.argv[1:], "llvmlite" in sys.modules, flush=True)
            subprocess.run([sys.executable, "-c", "import numba; print(numba.__name__)"])
        """
    assert switched(tmp_path, source, "-x") == "[1] ['-x'] False\nlanefold.numba"


def test_modules_code_and_mistakes(tmp_path):
    (tmp_path / "which.py").write_text(SAYS_WHICH + "print(NAME)")
    runner = "-m", "lanefold.numba"
    assert run(tmp_path, *runner, "-m", "which") == "lanefold"
    assert run(tmp_path, *runner, "-c", "import numba; print(numba.njit(lambda: 2**-1)())") == "0.5"
    assert run(tmp_path, *runner, status=2).startswith("usage:")
    assert "no file absent.py" in run(tmp_path, *runner, "absent.py", status=2)
    error = run(tmp_path, *runner, "-c", "import numba.pycc", status=1)
    assert error.endswith("`numba.pycc` is not part of lanefold.numba")


def test_the_variables_of_numba(tmp_path):
    source = "import numba; print(type(numba.njit(lambda: 1)).__name__, numba.get_num_threads())"
    assert switched(tmp_path, source, NUMBA_DISABLE_JIT="1", NUMBA_NUM_THREADS="5") == "function 5"


def test_install_for_some_packages(tmp_path):
    pytest.importorskip("numba")
    for name in ("moved", "stays"):
        (tmp_path / f"{name}.py").write_text(SAYS_WHICH)
    both = "import moved, stays; print(moved.NAME, stays.NAME, flush=True)"
    source = f"""
        import subprocess, sys, lanefold.numba
        lanefold.numba.install("moved")
        {both}
        subprocess.run([sys.executable, "-c", {both!r}])
        try:
            lanefold.numba.install("stays")
        except RuntimeError as error:
            print(error)
        """
    assert run(tmp_path, "-c", textwrap.dedent(source)).splitlines() == [
        *["lanefold numba"] * 2,
        "call install() before stays is imported",
    ]


def test_a_file_that_is_compiled_unrun_keeps_the_rules_or_is_refused(tmp_path):
    source = """
        import numba
        import lanefold as lf

        @numba.njit{}
        def scaled(x):
            return x * 0.1

        def kernel(a: lf.f32[:], out: lf.f64[:]):
            out[0] = scaled(a[0])
        """
    command = "-m", "lanefold", "explain", "file.py", "kernel"
    for options, status in (("(cache=True)", 0), ('("f4(f4)")', 1)):
        (tmp_path / "file.py").write_text(textwrap.dedent(source.format(options)))
        assert ("may change" in run(tmp_path, *command, status=status)) == bool(status)


def test_numbagg(tmp_path):
    source = """
        import numbagg, numpy as np
        a = np.random.default_rng(0).normal(size=(3, 40))
        a[a > 1] = np.nan
        windows = np.lib.stride_tricks.sliding_window_view(a, 9, axis=1)
        labels = np.arange(40) % 4
        for got, want in (
            (numbagg.nanstd(a, axis=0, ddof=0), np.nanstd(a, axis=0)),
            (numbagg.nanquantile(a, [0.25, 0.5], axis=1), np.nanquantile(a, [0.25, 0.5], axis=1)),
            (numbagg.move_mean(a, window=9, min_count=1)[:, 8:], np.nanmean(windows, axis=2)),
            (numbagg.group_nansum(a, labels, axis=1), np.nansum(a.reshape(3, 10, 4), axis=1)),
        ):
            print(np.allclose(got, want, equal_nan=True), end=" ")
        """
    assert switched(tmp_path, source) == "True True True True"


def test_pymatting(tmp_path):
    source = """
        import numpy as np, pymatting, scipy.ndimage, scipy.spatial
        rng = np.random.default_rng(0)
        image, points = rng.random((12, 12)), rng.random((200, 3)).astype(np.float32)
        mask = image > 0.1
        for got, want in (
            (pymatting.distance_transform(mask), scipy.ndimage.distance_transform_edt(mask)),
            (pymatting.knn(points, points, 4)[1], scipy.spatial.KDTree(points).query(points, 4)[1]),
        ):
            print(np.allclose(got, want), end=" ")
        """
    assert switched(tmp_path, source) == "True True"
