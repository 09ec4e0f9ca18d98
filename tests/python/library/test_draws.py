"""np.random in a kernel gives NumPy's streams, and leaves NumPy's state."""

import random
import threading

import lanefold as lf
import numpy as np
import pytest
from oracle import assert_same, check_program, define, outcome

BOTH = [
    "r.random(), r.random(3), r.uniform(-1, 2), r.uniform(0, 5, (2, 2))",
    "r.standard_normal(), r.normal(1, 2, 5), r.lognormal(), r.normal(np.arange(2.0), 3)",
    "r.exponential(2), r.standard_exponential(2), r.gamma(0.3, 2), r.gamma(4, size=3), r.gamma(1)",
    "r.beta(0.5, 0.4), r.beta(2, 3, 2), r.chisquare(3), r.standard_t(4), r.laplace(), r.weibull(2)",
    "r.poisson(3), r.poisson(90, 2), r.binomial(9, 0.7), r.binomial(900, 0.4, 2), r.geometric(0.2)",
    "r.binomial(0, 0.5), r.binomial(5, 0.0), r.binomial(5, 1.0), r.multinomial(9, [0.5, 0.5])",
    "r.choice(7), r.choice(a), r.choice(a, (2, 2)), r.choice(a, 3, False), r.choice(2, p=[0, 1])",
    "r.permutation(5), r.permutation(a), r.shuffle(a), r.shuffle(a.reshape(3, 2))",
    "r.standard_cauchy(), r.logistic(1, 2), r.gumbel(), r.rayleigh(2), r.pareto(3), r.power(3, 2)",
    "r.f(3, 4), r.wald(1, 2), r.zipf(2), r.logseries(0.6), r.triangular(0, 1, 3), r.geometric(0.5)",
    "[r.noncentral_chisquare(k / 2, k % 3) for k in range(1, 5)], r.negative_binomial(3, 0.4)",
    "r.multinomial(900, a / 15), r.multinomial(1, a[::-1] / 15), r.choice(6, (2, 3), False)",
    "r.choice(3, 4, False)",
    "r.normal(0, -1)",
    "r.poisson(-a)",
]
ONLY_NEW = [
    "r.integers(9), r.integers(-5, 5, 3), r.integers(2**40), r.integers(1, 1, endpoint=True)",
    "r.integers(0, 9, 5, np.uint8), r.integers(a + 1), r.random(2, np.float32), r.integers(2**32)",
    "r.integers(3, 3)",
    "np.random.default_rng(r.integers(9)).normal(size=2)",
]
ONLY_OLD = [
    "r.randint(9), r.randint(-5, 5, 3), r.randint(2**40), r.randint(1), r.randint(0, 9, 5, 'u1')",
    "r.rand(), r.rand(2, 3), r.randn(), r.randn(3), r.random_sample(1)",
    "r.randn(), r.seed(5), r.randn(), r.seed([1, 2]), r.randn()",
]


def repeated(expression):
    return define(f"def kernel(r, a): return [({expression}) for _ in range(len(a) * 20)]")


@pytest.mark.parametrize("expression", BOTH + ONLY_NEW)
def test_generators(expression):
    sources = np.random.default_rng(3), np.random.Generator(np.random.Philox(4))
    check_program(repeated(expression), *((r, np.arange(6)) for r in sources), targets=["cpu"])


@pytest.mark.parametrize("expression", BOTH + ONLY_OLD)
def test_random_states(expression):
    calls = (np.random.RandomState(3), np.arange(6))
    check_program(repeated(expression), calls, rtol=1e-13, targets=["cpu"])


@pytest.mark.parametrize("target", ["cpu", "interpreter"])
def test_the_global_state_is_numpys(target):
    def draws(items):
        np.random.shuffle(items)
        return np.random.randn(), np.random.randint(9), items

    def run(function):
        np.random.seed(8)
        return [(function([1, 2, 3]), np.random.randn() * k) for k in (0, 1)], function([])

    assert_same(run(lf.kernel(draws, target=target)), run(draws), 1e-14)


def test_generators_in_containers():
    def draws(sources):
        return [(r.normal(), r.integers(9, size=2), r.vonmises(0, 1)) for r in sources], sources[1]

    check_program(draws, (np.random.default_rng(1).spawn(3),), targets=["cpu"])


def test_threads_that_share_a_generator_never_draw_the_same_numbers():
    kernel, source, drawn = lf.kernel(lambda r: r.random(200_000)), np.random.default_rng(0), []
    threads = [threading.Thread(target=lambda: drawn.append(kernel(source))) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert_same(np.sort(np.concatenate(drawn)), np.sort(np.random.default_rng(0).random(800_000)))


LOOPS = [
    "for i in range(n): out[i] = r.random()",
    "for i in range(3, n): out[i] = r.uniform(1, 2) - r.random() * r.random()",
    "return sum(r.random() ** 2 + r.random() ** 2 < 1 for _ in range(n))",
    "for k in range(3):\n  r.normal()\n  for i in range(n): out[i] += r.random()",
    "for i in range(n): out[int(r.random() * n)] += 1",
    "x = 0.0\nfor i in range(n): x = x * 0.5 + r.random()\nreturn x, r.random((n, 2))",
    "for k in range(3):\n  for i in range(n + k - 2): out[i] += r.normal(k, 2)",
    "return r.standard_normal(), r.standard_normal((n, 3)), r.normal(1, 2, n)",
    # The rest cannot draw ahead.
    "for i in range(n): out[i] = r.random() + r.normal()",
    "for i in range(n): out[i] = r.random() + (r.random() if i % 3 else 0)",
    "for i in range(n): out[i] = r.random() + r.poisson(1) + r.choice(3)",
    "for i in range(n): out[i] = r.random() - other.random()",
    "for i in range(n):\n  if r.random() > 0.99: return i",
    "for i in range(n):\n  if r.random() > 0.99: raise ValueError",
    "for i in range(n): assert r.random() < 0.99",
    "try:\n  for i in range(n): out[2 * i] = r.random()\nexcept IndexError: pass",
    "for i in range(n):\n  out[i] = r.random()\n  for _ in range(i % 3): out[i] -= r.random()",
]


@pytest.mark.parametrize("body", LOOPS)
def test_loops_that_may_draw_ahead(body):
    lines = "".join(f"    {line}\n" for line in body.splitlines())
    kernel = define(f"def kernel(r, other, n, out):\n{lines}")
    other = np.random.default_rng(2)
    sources = np.random.default_rng(3), np.random.Generator(np.random.SFC64(4))
    calls = [
        (r, other, n, np.zeros(n))
        for r in (*sources, np.random.RandomState(5))
        for n in (0, 7, 700)
    ]
    check_program(
        kernel, *calls, (other, other, 70_001, np.zeros(70_001)), rtol=1e-13, targets=["cpu"]
    )


def test_a_loop_with_a_fixed_number_of_draws_gets_vectors_and_threads():
    def waves(r, out):
        for i in range(len(out)):
            out[i] = np.sin(r.random()) * r.random()

    report = str(lf.kernel(waves).explain(np.random.default_rng(0), np.zeros(10**6)))
    assert "vector" in report
    assert "thread" in report


PYTHONS = [
    "r.random(), r.uniform(-1, 2), [r.random() + r.uniform(0, 1) for _ in range(700)]",
    "[r.getrandbits(k) for k in range(65)], [r.randint(1, 6) for _ in range(700)]",
    "r.randrange(9), r.randrange(-5, 50, 7), r.randrange(9, -9, -2), r.randrange(2**62 + 5)",
    "r.randrange(3, 3)",
    "r.choice(items), r.choice('abc'), r.choice((1.5, 2.5)), r.shuffle(items), items",
    "r.choice(items[:0])",
    "r.choices(items, k=4), r.choices(items, items, k=9), r.choices('ab', cum_weights=[1, 9])",
    "r.choices(items, k=items[3]), r.choices(items, items, k=items[2])",
    "r.sample(items, 3), r.sample(range(1000), 9), r.random()",
    "r.sample(items, 9)",
    "r.gauss(), r.gauss(1, 2), r.random(), r.gauss(0, 1), r.normalvariate(1, 2)",
    "r.gauss(), r.seed(5), r.gauss(), r.seed('text'), r.random()",
    "r.lognormvariate(0, 1), r.expovariate(2), r.paretovariate(3), r.weibullvariate(1, 2)",
    "r.betavariate(1, 2), r.gammavariate(3, 2), r.vonmisesvariate(0, 4)",
    "r.gammavariate(-1, 2)",
]


@pytest.mark.parametrize("text", PYTHONS)
def test_pythons_own_generator(text):
    function = define(f"def kernel(r, items):\n    return {text}")
    kernel = lf.kernel(function)
    ours, theirs = random.Random(3), random.Random(3)
    for _ in range(3):
        got = outcome(kernel, (ours, [1, 2, 3, 4, 5]))
        assert_same(got, outcome(function, (theirs, [1, 2, 3, 4, 5])), 1e-14)
        assert ours.getstate()[1] == theirs.getstate()[1]
        assert ours.gauss_next == pytest.approx(theirs.gauss_next)


def test_the_functions_of_the_random_module():
    def inside(n):
        count = 0
        for _ in range(n):
            count += random.random() ** 2 + random.uniform(0, 1) ** 2 < 1
        return count, random.randint(0, 99)

    results = []
    for function in inside, lf.kernel(inside):
        random.seed(1)
        results.append((function(70_001), random.random()))
    assert results[0] == results[1]
    assert "vectorized" in lf.kernel(inside).explain(9)


@pytest.mark.parametrize("draw", ["r.random()", "r.gauss(0, 1)", "r.randint(0, 9)"])
@pytest.mark.parametrize("make", [random.Random, np.random.RandomState])
def test_the_state_after_the_kernels_own_error(make, draw):
    if make is not random.Random:
        draw = draw.replace("gauss", "normal")
    step = f"        out[i] = {draw}\n        assert i != stop\n"
    function = define("def kernel(r, out, stop):\n    for i in range(len(out)):\n" + step * 2)
    kernel = lf.kernel(function)
    ours, theirs = make(1), make(1)
    for stop in 0, 5, 400:
        for run, source in (kernel, ours), (function, theirs):
            with pytest.raises(AssertionError):
                run(source, np.zeros(500), stop)
        assert eval(draw, {"r": ours}) == pytest.approx(eval(draw, {"r": theirs}))
