"""Derivatives against differences of CPython's results, and the rules where there is no slope."""

import math

import lanefold as lf
import numpy as np
import pytest
from gradient_cases import CASES, check, diffuse, uniform
from oracle import run_script
from sweep_gradients import check_seed

TIME_LOOPS = """garch_loss newton diffuse new_array_each_step two_steps_back swapped_grids wave
    orbits recurrent_network whole_history soft_alignment elimination objects
    sizes_that_vary""".split()
ON_THE_CPU = """rosenbrock pair_energy garch_loss spring_energy diffuse swapped_grids network_loss
    recursion lists_and_dicts filters shifted_views padded_stencil""".split()


@pytest.mark.parametrize("name", CASES)
def test_both_modes(name):
    check(*CASES[name], target="interpreter")


@pytest.mark.parametrize("name", ON_THE_CPU)
def test_machine_code(name):
    check(*CASES[name], forward=False)


@pytest.mark.parametrize("name", TIME_LOOPS)
def test_checkpoints(name, monkeypatch):
    monkeypatch.setenv("LANEFOLD_TAPE_BYTES", "0")
    check(*CASES[name], forward=False, target="interpreter")


@pytest.mark.parametrize("seed", [*range(1, 21), 211, 2190, 4015])
def test_random_kernels(seed):
    assert check_seed(seed, "interpreter" if seed % 8 else "cpu")


def slopes(function, x, *rest):
    """The gradient, after checking that forward mode gives the same."""
    x = np.array(x, float)
    gradient = lf.grad(function, target="interpreter")(x, *rest)
    still = tuple(map(np.zeros_like, rest))
    for way, slope in zip(np.eye(len(x)), gradient, strict=True):
        assert lf.jvp(function, (x, *rest), (way, *still), target="interpreter")[1] == slope
    return gradient.tolist()


def test_kinks():
    assert slopes(lambda x: abs(x).sum(), [0, -2, 3]) == [0, -1, 1]
    assert slopes(lambda x: np.sqrt(x).sum(), [0, 4]) == [math.inf, 0.25]
    assert slopes(lambda x: np.linalg.norm(x) + np.hypot(x[0], x[1]), [0, 0]) == [0, 0]
    assert slopes(lambda x: (np.floor(x) + np.sign(x) + int(x[0]) + x % 1).sum(), [2.5]) == [1]
    assert slopes(lambda x: x[0] ** x[1] + x[0] ** 0, [0, 2]) == [0, 0]


def test_a_tie_goes_to_the_operand_that_is_returned():
    assert slopes(lambda x: max(x[0], x[1]) + 2 * min(x[0], x[1]), [1, 1]) == [3, 0]
    assert slopes(lambda x: x.max() + 2 * x.min(), [1, 1, 1]) == [3, 0, 0]
    assert slopes(lambda x: np.maximum(x[0], x[1]) + 2 * np.minimum(x[0], x[1]), [1, 1]) == [0, 3]


def skips_missing_rows(w, data):
    total = 0.0
    for row in data:
        score = row @ w
        if score == score:
            total += score
    return total


def test_what_is_not_chosen_leaks_no_nan():
    assert slopes(lambda x: np.where(x > 0, np.sqrt(x) * np.log(x), x).sum(), [-1, 1]) == [1, 1]
    assert slopes(lambda x: np.where(x != 0, 1 / x, 0).sum(), [0, 1]) == [0, -1]
    data = np.array([[1, 2], [np.nan, np.inf], [3, 4]])
    assert slopes(skips_missing_rows, [1, 1], data) == [4, 6]
    assert slopes(lambda w, d: np.nansum(d @ w), [1, 1], data) == [4, 6]
    assert slopes(lambda w, d: min(w[0] * d[1, 1], w[1]), [1, 1], data) == [0, 1]
    assert slopes(lambda w, d: (d @ w)[::2].sum(), [1, 1], data) == [4, 6]

    def overwritten(w, d):
        scores = d * w
        scores[1] = 0
        return scores.sum()

    assert slopes(overwritten, [1, 1], data) == [4, 6]

    def only_the_last(w, d):
        for row in d:
            score = row[0] * w[0] + row[1] * w[1]
        return score

    assert slopes(only_the_last, [1, 1], data) == [3, 4]
    products = lf.grad(lambda w, d: np.where(d[:, :1] > 0, d @ w, 0).sum())
    assert products(np.ones((2, 2)), data).tolist() == [[4, 4], [6, 6]]


def test_a_nan_that_is_used_shows():
    assert np.isnan(lf.grad(lambda x: (x * np.log(x)).sum())(np.array([-1.0]))).all()


def test_the_same_bits_on_any_number_of_threads():
    ends = np.random.default_rng(0).integers(0, 100, (2, 400_000))
    for name, arguments in (
        ("spring_energy", (uniform(100), *ends)),
        ("pair_energy", [uniform(900, 3)]),
    ):
        one, three = (lf.grad(CASES[name][0], threads=n)(*arguments) for n in (1, 3))
        assert one.tobytes() == three.tobytes()


def test_empty_arrays_and_no_steps():
    assert lf.grad(CASES["rosenbrock"][0])(np.empty(0)).shape == (0,)
    assert lf.grad(CASES["rosenbrock"][0])(np.ones(1)).tolist() == [0]
    assert lf.grad(diffuse, 1, target="interpreter")(np.ones(3), np.ones(3), 0).tolist() == [2] * 3


def test_a_long_time_loop_takes_little_memory(tmp_path):
    script = """
        import resource
        import lanefold as lf
        import numpy as np

        def spin(rate, steps):
            u = np.ones_like(rate)
            for _ in range(steps):
                u *= rate
            return u.sum()

        gradient = lf.grad(spin, threads=1)
        gradient(np.ones(10_000), 300)
        before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        print(set(gradient(np.ones(10_000), 100_000).tolist()))
        print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before < 60_000)
    """
    assert run_script(script, tmp_path) == "{100000.0}\nTrue\n"
