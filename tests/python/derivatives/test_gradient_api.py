"""What lf.grad and its kin take, give and refuse, and that each gives a kernel like any other."""

import ctypes
import dataclasses
import math
import pickle

import lanefold as lf
import numpy as np
import pytest
from emulation import run
from gradient_cases import CASES, diffuse, garch_loss, rosenbrock, uniform
from numpy.lib.stride_tricks import as_strided
from numpy.testing import assert_allclose
from oracle import run_script

QUICK = {"target": "interpreter"}


@dataclasses.dataclass(frozen=True)
class Layer:
    weights: np.ndarray
    bias: float
    count: int


def test_argnums_aux_and_keywords():
    def f(a, b, scale=2.0, *, shift=0.0):
        return scale * a * (b * b).sum() + shift, {"size": len(b)}

    b = np.array([1.0, 2.0], np.float32)
    (value, aux), (db, da) = lf.value_and_grad(f, (1, 0), True, **QUICK)(3.0, b, shift=1.0)
    assert (value, aux, da, db.tolist(), db.dtype) == (31, {"size": 2}, 10, [12, 24], np.float32)
    assert lf.grad(f, 2, has_aux=True, **QUICK)(3.0, b) == (15, {"size": 2})


def test_tuples_and_dataclasses():
    def f(model):
        layer, gain = model
        return gain * (layer.weights.sum() + layer.bias) * layer.count

    layer, gain = lf.grad(f)((Layer(np.ones(2), 0.5, 4), 3.0))
    assert (layer.weights.tolist(), layer.bias, layer.count, gain) == ([12, 12], 12, None, 10)


def test_jvp_and_vjp_are_transposes():
    def f(x, s):
        return np.cumsum(x * x) * s, x[0]

    x, way, weights = uniform(5), uniform(5, seed=1), uniform(5, seed=2)
    value, change = lf.jvp(f, (x, 2.0), (way, 0.5), **QUICK)
    again, pullback = lf.vjp(f, x, 2.0, **QUICK)
    assert_allclose([value[0], again[0]], [f(x, 2.0)[0]] * 2)
    x[:] = 0  # the pullback has a copy
    for _ in range(2):
        dx, ds = pullback((weights, 3.0))
        assert_allclose(dx @ way + ds * 0.5, change[0] @ weights + 3 * change[1])


def test_a_pullback_notices_a_change_that_the_result_does_not_show():
    data, column = np.ones((2, 3)), 0
    pullback = lf.vjp(lambda w: w @ data[:, column], np.zeros(2), **QUICK)[1]
    assert pullback(1.0)[0].tolist() == [1, 1]
    column = 1
    with pytest.raises(RuntimeError, match="has changed"):
        pullback(1.0)
    column, data[0] = 0, 5
    with pytest.raises(RuntimeError, match="has changed"):
        pullback(1.0)


def test_an_optimizer_in_one_kernel():
    slope = lf.grad(rosenbrock)

    @lf.kernel
    def newton(x):
        for _ in range(30):
            hessian = np.empty((2, 2))
            for k in range(2):
                hessian[k] = lf.jvp(slope, (x,), (np.eye(2)[k],))[1]
            x -= np.linalg.solve(hessian, slope(x))

    newton(x := np.array([-1.2, 1.0]))
    assert_allclose(x, 1)


def test_higher_orders():
    assert lf.grad(lf.grad(lf.grad(lambda x: x**4)), **QUICK)(2.0) == 48
    assert lf.grad(lf.grad(lambda x: math.sin(x * x)), **QUICK)(0.0) == 2
    # The inner derivative must not take the outer one's variable for its own.
    assert lf.grad(lambda x: x * lf.grad(lambda y: x + y * x)(1.0), **QUICK)(3.0) == 6


@pytest.mark.parametrize("name", ["diffuse", "network_loss", "padded_stencil", "pair_energy"])
def test_the_gradient_of_a_gradient(name):
    function, (x, *rest) = CASES[name]
    slope, way = lf.grad(function, **QUICK), uniform(*x.shape, seed=3)
    got = lf.grad(lambda x, *rest: (slope(x, *rest) * way).sum(), **QUICK)(x, *rest)
    want = (slope(x + 1e-6 * way, *rest) - slope(x - 1e-6 * way, *rest)) / 2e-6
    assert_allclose(got, want, rtol=1e-5, atol=1e-7)


def test_side_effects_happen_once(capsys, monkeypatch):
    def f(x, rng, calls):
        total = 0.0
        for _ in range(9):
            total = total * x + rng.random()
            calls[0] += 1
        for step in range(4):
            total = math.sin(total)
            print(step, end="")
        return total

    monkeypatch.setenv("LANEFOLD_TAPE_BYTES", "0")
    rng, calls = np.random.default_rng(1), np.zeros(1, int)
    got = lf.grad(f)(0.5, rng, calls)
    assert (capsys.readouterr().out, calls[0]) == ("0123", 9)
    assert rng.random() == np.random.default_rng(1).random(10)[-1]
    above, below = (f(0.5 + h, np.random.default_rng(1), calls) for h in (1e-6, -1e-6))
    assert_allclose(got, (above - below) / 2e-6, rtol=1e-6)


def test_the_function_s_errors_are_raised():
    with pytest.raises(ValueError, match="math domain error"):
        lf.grad(garch_loss)(np.array([-9.0, 0, 0]), np.ones(3))
    with pytest.raises(IndexError):
        lf.grad(garch_loss)(np.ones(2), np.ones(3))


def test_a_write_to_shared_memory_is_refused():
    def f(x, out):
        out[:] = 2 * x
        return x @ out

    x = np.ones(3)
    with pytest.raises(ValueError, match="share memory"):
        lf.grad(f, **QUICK)(x, x[::-1])
    with pytest.raises(ValueError, match="with itself"):
        lf.grad(f, **QUICK)(x, as_strided(np.ones(3), (3,), (0,)))
    with pytest.raises((ValueError, lf.CompileError), match="read-only"):
        lf.grad(lambda x: f(x, as_strided(np.ones(3), (3,), (0,))), **QUICK)(x)
    assert lf.grad(lambda a, b: a @ b, (0, 1), **QUICK)(x, x)[0].tolist() == [1, 1, 1]


def test_a_c_function_is_refused_only_on_an_active_value():
    j0 = ctypes.CDLL("libm.so.6").j0
    j0.argtypes, j0.restype = [ctypes.c_double], ctypes.c_double

    def f(x, c):
        return x * j0(c)

    assert lf.grad(f)(2.0, 0.0) == 1
    with pytest.raises(lf.CompileError, match=r"no derivative(.|\n)*x \* j0\(c\)"):
        lf.grad(f, 1)(2.0, 0.0)


@pytest.mark.parametrize(
    ("function", "argument", "message"),
    [
        (lambda x: x * 2.0, 1, "must be a float"),
        (lambda x: x * 2, np.ones(2), "one real float"),
        (lambda x: len(x), np.ones(2), "one real float"),
        (lambda x: x.view(np.int64).sum() * 1.0, np.ones(2), "bits"),
        (lambda x: x.astype(np.float16).astype(float).sum(), np.ones(2), "bits"),
        (lambda x: float(str(x)), 1.5, "through Python"),
        (lambda x: x["a"], {"a": 1.0}, "no derivative"),
        (lf.grad(lambda x: np.linalg.eigvalsh(x * np.ones((2, 2)))[1]), 1.0, "no second"),
    ],
)
def test_refusals(function, argument, message):
    with pytest.raises(lf.CompileError, match=message):
        lf.grad(function)(argument)


def test_pickles():
    loaded = pickle.loads(pickle.dumps(lf.value_and_grad(rosenbrock, math="fast")))
    value, slope = loaded(np.zeros(2))
    assert (value, slope.tolist()) == (1, [-2, 0])


def test_the_cache_keeps_it(tmp_path):
    script = """
        import os
        import lanefold as lf
        print(lf.grad(lambda x: x * x)(3.0), sorted(os.listdir(os.environ["LANEFOLD_CACHE_DIR"])))
    """
    cache = str(tmp_path / "cache")
    first, second = (run_script(script, tmp_path, LANEFOLD_CACHE_DIR=cache) for _ in range(2))
    assert first == second and first.startswith("6.0 ['")
    assert (
        run_script(script.replace("x * x", "x + x"), tmp_path, LANEFOLD_CACHE_DIR=cache)[:3]
        == "2.0"
    )


def test_explain_says_what_is_stored():
    report = lf.grad(garch_loss).explain(*CASES["garch_loss"][1])
    assert "stores 8 bytes an iteration for the reverse sweep: `variance`" in report
    assert "checkpoints" in lf.grad(diffuse).explain(*CASES["diffuse"][1])
    assert "reverse sweep" not in lf.grad(rosenbrock).explain(np.ones(3))


@pytest.mark.parametrize("name", ["spring_energy", "diffuse", "network_loss", "two_steps_back"])
def test_on_a_gpu(name):
    function, arguments = CASES[name]
    want = lf.grad(function, **QUICK)(*arguments)
    assert_allclose(lf.grad(function, target="vulkan")(*arguments), want, rtol=1e-9, atol=1e-12)


def test_an_export_to_c(tmp_path):
    def power(x: lf.f64, n: lf.i64):
        total = 1.0
        for _ in range(n):
            total *= x
        return total

    lf.value_and_grad(power).export(tmp_path, name="power")
    (tmp_path / "main.c").write_text("""
        #include "power.h"
        static _Alignas(64) char room[4096];
        int main(void) {
            double value, slope;
            return power(2, 5, room, sizeof room, &value, &slope) || value != 32 || slope != 80;
        }""")
    run("clang-22", tmp_path / "main.c", tmp_path / "power.o", "-o", tmp_path / "main")
    assert run(tmp_path / "main") == b""


def test_an_export_needs_a_bound_on_its_workspace(tmp_path):
    slope = lf.grad(CASES["wave"][0])

    @lf.kernel
    def into(out, *arguments):
        out[:] = slope(*arguments)

    into.export(tmp_path, signature="f64[::1], f64[::1], i64, f64[::1]")
    with pytest.raises(lf.CompileError, match="its strides may be any"):
        into.export(tmp_path, signature="f64[::1], f64[::1], i64, f64[:]")
