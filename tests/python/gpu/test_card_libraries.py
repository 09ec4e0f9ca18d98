"""PyTorch's and CuPy's arrays on a real card. Run this file by itself: others load the stand-in."""

import sys
from typing import Any

import lanefold as lf
import numpy as np
import pytest

kernel = lf.kernel(target="cuda")
COUNT = 100_003
DELAY = 400_000_000  # cycles of the card, for which a stream is kept busy


@kernel
def add_to(x, y):
    for i in range(len(y)):
        y[i] += x[i]


@kernel
def doubled(x):
    return x + x


def library(name: str) -> Any:
    if "stand_in" in sys.modules:
        pytest.skip("the stand-in driver serves this process")
    module = pytest.importorskip(name)
    if not module.cuda.is_available():
        pytest.skip(f"{name} finds no card")
    return module


@pytest.fixture
def torch() -> Any:
    return library("torch")


@pytest.fixture
def cupy() -> Any:
    return library("cupy")


def tensors(torch: Any) -> tuple[Any, Any]:
    """Two of ones, for which the kernels are loaded. Loading may wait for the card."""
    x, y = torch.ones(COUNT, device="cuda"), torch.zeros(COUNT, device="cuda")
    add_to(x, y)
    assert torch.from_dlpack(doubled(doubled(y))).eq(4).all()
    torch.cuda.synchronize()
    return x, y


@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16"])
def test_torch_tensors_are_used_in_place(torch, dtype):
    if dtype == "bfloat16":
        pytest.importorskip("ml_dtypes")
    x = torch.randn(300, 7, device="cuda").to(getattr(torch, dtype))
    want = x.clone()
    want[:, 2] += want[:, 5]
    add_to(x[:, 5].clone(), x[:, 2])
    assert torch.equal(x, want)
    wrapped = lf.to_device(x, "cuda")
    assert (wrapped.dtype.name, wrapped.nbytes) == (dtype, x.nbytes)
    back = torch.from_dlpack(wrapped)
    assert (back.dtype, back.data_ptr()) == (x.dtype, x.data_ptr())


def test_torch_streams_are_followed_and_not_stalled(torch):
    x, y = tensors(torch)
    for stream in (torch.cuda.Stream(), torch.cuda.default_stream()):
        with torch.cuda.stream(stream):
            y.fill_(1).clone()
            torch.cuda._sleep(DELAY)
            x.fill_(5)
            add_to(x, y)
            result = torch.from_dlpack(doubled(y)).clone()
            assert not stream.query()
            assert result.eq(12).all()
            x.fill_(0)
        torch.cuda.synchronize()


def test_torch_streams_may_change_under_our_arrays(torch):
    x, _ = tensors(torch)
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(DELAY)
        array = doubled(x.fill_(3))
    with torch.cuda.stream(torch.cuda.Stream()):
        array = doubled(array)
    with torch.cuda.stream(torch.cuda.Stream()):
        assert torch.as_tensor(array, device="cuda").eq(12).all()


def test_torch_captures_a_kernel_in_a_graph(torch):
    x, y = tensors(torch)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        add_to(x, y)
        y.mul_(2)
    for _ in range(2):
        graph.replay()
    assert y.eq(10).all()


def test_torch_parameters_and_lazy_signs(torch):
    x, y = tensors(torch)
    weights = torch.nn.Parameter(y)
    assert (doubled(weights).numpy() == 2).all()
    with pytest.raises(ValueError, match="read-only"):
        add_to(x, weights)
    with torch.no_grad():
        add_to(x, weights)
    assert weights.eq(2).all()
    with pytest.raises(BufferError, match="resolve_neg"):
        doubled(torch.complex(x, y).conj().imag)


def test_torch_tensors_on_a_card_that_is_not_current(torch):
    if torch.cuda.device_count() < 2:
        pytest.skip("there is one card")
    y = torch.ones(5, device="cuda:1")
    lf.kernel(add_to, target="cuda", device=1)(y.clone(), y)
    assert y.eq(2).all() and torch.cuda.current_device() == 0


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_cupy_arrays_are_used_in_place(cupy, dtype):
    host = np.arange(600).astype(dtype)
    x = cupy.asarray(host)
    add_to(cupy.asarray(host[:300]), x[::-2])
    host[::-2] += host[:300].copy()
    np.testing.assert_array_equal(x.get(), host, strict=True)
    wrapped = lf.to_device(x, "cuda")[1::3]
    for back in (cupy.from_dlpack(wrapped), cupy.asarray(wrapped)):
        view = x[1::3]
        assert (back.dtype, back.data.ptr, back.strides) == (dtype, view.data.ptr, view.strides)


def test_cupy_streams_are_followed_and_not_stalled(cupy):
    source = """extern "C" __global__ void late(float* x, long long cycles) {
        for (long long start = clock64(); clock64() - start < cycles;) {}
        x[threadIdx.x] = cycles > 0;
    }"""
    late = cupy.RawKernel(source, "late")
    with cupy.cuda.Stream(non_blocking=True) as stream:
        x, y = (cupy.asarray(np.zeros(32, np.float32)) for _ in range(2))
        for cycles in (0, DELAY):  # the first round loads the code
            late((1,), (32,), (x, np.int64(cycles)))
            add_to(x, y)
            result = cupy.from_dlpack(doubled(y))
            assert cycles == 0 or not stream.done
            assert (result.get() == 2 * (cycles > 0)).all()
            del result
