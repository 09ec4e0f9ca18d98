"""Kernels in other processes: pickles, multiprocessing and Dask."""

import importlib
import math
import os
import pickle
import subprocess
import sys
from pathlib import Path

import lanefold as lf
import numpy as np
import pytest
from oracle import define, run_script

EXAMPLES = Path(__file__).parents[3] / "examples"

PROJECT = {
    "physics.py": """
import numpy as np
from math import exp

RATE = 0.5
SECRET = "not read by any kernel"

def decay(x, scale=np.float32(2)):
    return scale * exp(-RATE * x)
""",
    "model.py": """
import lanefold as lf, numpy as np, physics

WEIGHTS = np.array([1.0, 2.0])
STAGES = (np.abs, lambda x: x + 1)

@lf.kernel
def power(x, n):
    return 1 if n == 0 else x * power(x, n - 1)

def make(offset):
    @lf.kernel(math="reproducible", threads=1)
    def evaluate(a, *, place=1):
        for stage in STAGES:
            a = stage(a)
        return power(physics.decay(a[place]), 2) * WEIGHTS[place] + offset

    return evaluate
""",
}


def test_a_pickle_needs_none_of_the_senders_files(tmp_path, monkeypatch):
    (project := tmp_path / "project").mkdir()
    for name, text in PROJECT.items():
        (project / name).write_text(text)
    monkeypatch.syspath_prepend(project)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    kernel = importlib.import_module("model").make(10)
    (tmp_path / "kernel.pickle").write_bytes(pickled := pickle.dumps(kernel))
    expected = kernel(np.array([3.0, -1.0]))
    for name in PROJECT:
        (project / name).unlink()

    script = """
        import pickle, sys, numpy as np
        kernel = pickle.loads(pickle.dumps(pickle.load(open(sys.argv[1], "rb"))))
        print(kernel.__name__, kernel._options["math"], kernel(np.array([3.0, -1.0])))
        try:
            kernel(np.zeros(1))
        except IndexError as error:
            print(error)
    """
    results, error = run_script(script, tmp_path, tmp_path / "kernel.pickle").splitlines()
    assert results == f"evaluate reproducible {expected}"
    assert error.endswith("model.py, line 16)")
    assert expected == pytest.approx((2 * math.exp(-1)) ** 2 * 2 + 10)
    assert b"not read by any kernel" not in pickled


def test_each_pickle_keeps_its_own_values_and_all_share_their_code():
    function = define("def kernel(i): return TABLE[i]")
    kernel, loaded = lf.kernel(function), []
    for k in range(3):
        function.__globals__["TABLE"] = np.full(2, k)
        loaded.append(pickle.loads(pickle.dumps(kernel)))
    assert loaded[0](1) == 0 and loaded[2]._versions == 1
    assert [each(1) for each in loaded] == [0, 1, 2] and loaded[2]._versions == 1
    assert loaded[1].py_func(0) == 1


def test_lambdas_and_methods_pickle():
    class Shape:
        @lf.kernel
        def area(self, x):
            return x * 2

    first, second = lf.kernel(lambda x: x + 1), lf.kernel(lambda x: (lambda y: y * 5)(x))
    assert [kernel(3) for kernel in pickle.loads(pickle.dumps((first, second)))] == [4, 15]
    assert pickle.loads(pickle.dumps(Shape.area))(None, 4) == 8


def test_what_cannot_be_pickled_or_loaded_says_why(monkeypatch):
    with pytest.raises(pickle.PicklingError, match="no source"):
        pickle.dumps(lf.kernel(eval("lambda x: x")))
    with monkeypatch.context() as patch:
        patch.setattr("lanefold._pickling.FORMAT", 2)
        later = pickle.dumps(lf.kernel(lambda x: x))
    with pytest.raises(pickle.UnpicklingError, match="format 2"):
        pickle.loads(later)


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_a_pool_of_processes_runs_one_thread_in_each(method, tmp_path):
    script = """
        import glob, multiprocessing, sys, lanefold as lf, numpy as np

        def work(kernel):
            total = kernel(np.ones(3_000_000))
            names = [open(path).read() for path in glob.glob("/proc/self/task/*/comm")]
            return int(total), names.count("lanefold\\n")

        if __name__ == "__main__":
            kernel = lf.kernel(lambda a: np.sqrt(a).sum())
            print(work(kernel))
            with multiprocessing.get_context(sys.argv[1]).Pool(2) as pool:
                print(set(pool.map(work, [kernel] * 4)))
    """
    parent, workers = run_script(script, tmp_path, method, LANEFOLD_THREADS="").splitlines()
    assert (parent != "(3000000, 0)") == (len(os.sched_getaffinity(0)) > 1)
    assert workers == "{(3000000, 0)}"


def test_a_dask_cluster_works_on_more_than_its_memory():
    command = [sys.executable, EXAMPLES / "cluster.py", "--rows", "12000"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    assert "array 768 MB, memory limit 400 MB" in done.stdout
    assert "agrees with NumPy" in done.stdout and "threads of Lanefold's own: 0" in done.stdout
