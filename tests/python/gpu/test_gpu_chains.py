"""What stays in shared memory: chains of products, scratch arrays and short transforms."""

import gpu_chain_cases as cases
import lanefold as lf
import numpy as np
import pytest
import stand_in
from gpu_cases import whole
from oracle import check, run_script
from stand_in import PTX_DEVICE, counting

IN_SIMULATION = {"targets": ["cuda"], "device": PTX_DEVICE}

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize(
    "function, calls, rtol",
    [it for it in cases.chains() if it[0] not in (cases.causal_heads, cases.three_layers)],
    ids=lambda it: getattr(it, "__name__", ""),
)
def test_every_panel(function, calls, rtol, monkeypatch):
    monkeypatch.setenv("LANEFOLD_EAGER_SCHEDULE", "1")
    with counting("breaches", "launches") as rises:
        check(function, *calls, rtol=rtol, **IN_SIMULATION)
    assert rises["breaches"] == 0 and rises["launches"] < 3 * len(calls) + 3


def test_a_panel_passes_the_sass_check(monkeypatch):
    """ptxas picks this one's buffer by a vote, which the check must follow."""
    monkeypatch.setenv("LANEFOLD_EAGER_SCHEDULE", "1")
    arguments = cases.operands(np.float32, *cases.SIZES[0])[:3]
    check(cases.attention, arguments, rtol=1e-5, targets=["cuda"], device=stand_in.CUBIN_DEVICE)


def test_a_chain_is_joined_only_where_that_pays(tmp_path):
    """The stand-in runs nothing until it is waited for, so the sizes can be real ones."""
    script = """
        import ctypes, os
        import lanefold as lf, numpy as np

        @lf.kernel(target="cuda")
        def layers(x, first, second):
            return np.maximum(x @ first, 0) @ second

        counter = ctypes.CDLL("libcuda.so.1").standInCounter
        sizes = [(16384, 32, 1024), (64, 4096, 4096)]
        shapes = [((n, d), (d, m), (m, 32)) for n, d, m in sizes]
        for call in [[lf.to_device(np.zeros(it, "f4"), "cuda") for it in one] for one in shapes]:
            launches, held = counter(b"launches"), counter(b"held")
            layers(*call)
            print(counter(b"launches") - launches, counter(b"held") - held < 4 << 20, flush=True)
        print("in one launch" in layers.explain(*call), flush=True)
        os._exit(0)
    """
    output = run_script(script, tmp_path, **stand_in.environment(STAND_IN_CARDS="121"))
    assert output.split() == ["1", "True", "2", "True", "True"]


def smoothed(a, out):
    sums = np.empty(a.shape[1])
    for i in range(len(a)):
        sums[0] = a[i, 0]
        for j in range(1, a.shape[1]):
            sums[j] = sums[j - 1] * 2 + a[i, j]
        for j in range(a.shape[1]):
            out[i, j] = sums[-1 - j]


def remembered(a, out):
    last = np.zeros(a.shape[1])
    for i in range(len(a)):
        for j in range(1, a.shape[1]):
            last[j] = a[i, j]
        out[i] = last[::-1]
        last[0] = a[i, 1]


def returned(a, out):
    row = np.empty(a.shape[1])
    for i in range(len(a)):
        row[:] = a[i] * 2
        out[i] = row[::-1]
    return row


@pytest.mark.parametrize("function", [smoothed, remembered, returned])
def test_scratch_that_is_filled_first_belongs_to_an_iteration(function):
    arguments = whole(np.float64, 300, 40), whole(np.float64, 300, 40)
    check(function, arguments, **IN_SIMULATION)
    text = lf.kernel(function, target="cuda").source("sink-scratch", *arguments)
    assert text.count("allocate") == (2 if function is smoothed else 1)


def test_a_team_transforms_each_line():
    def spectra(x, window):
        z = np.fft.rfft(x * window, 120)
        return z, np.fft.irfft(z, 120), np.fft.ifft(z, 45, axis=0), np.fft.fft(z[0], 8)

    x = whole(np.float64, 50, 100)
    with counting("launches") as rises:
        got = lf.kernel(spectra, target="cuda", device=PTX_DEVICE)(x, x[0])
    assert rises["launches"] <= 10
    for ours, numpys in zip(got, spectra(x, x[0]), strict=True):
        assert ours.dtype == numpys.dtype
        assert np.abs(ours - numpys).max() < 1e-14 * np.abs(numpys).max()


def test_many_small_systems_are_solved_in_parallel():
    def solved(a, b):
        return np.linalg.solve(a, b)

    a = whole(np.float64, 300, 4, 4) + 20 * np.eye(4)
    kernel = lf.kernel(solved, target="cuda", device=PTX_DEVICE)
    assert np.allclose(kernel(a, a[..., :1]), solved(a, a[..., :1]), rtol=0, atol=1e-14)
    assert "no parallelism" not in kernel.explain(a, a[..., :1])
