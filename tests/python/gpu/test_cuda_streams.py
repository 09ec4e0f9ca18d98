"""Streams and graphs on the stand-in driver, where work runs only if something waits for it.

So a link that is missing between two streams leaves a wrong value. PyTorch and CuPy are imitated
here; test_card_libraries.py has the real ones.
"""

import ctypes
import sys
from collections.abc import Iterator
from types import SimpleNamespace as Names
from typing import Any

import lanefold as lf
import numpy as np
import pytest
from oracle import assert_same
from stand_in import PTX_DEVICE, ForeignArray, Stream, counter, counting

kernel = lf.kernel(target="cuda", device=PTX_DEVICE)
X = np.arange(4.0)


def put(array: Any) -> lf.DeviceArray:
    return lf.to_device(array, "cuda", device=PTX_DEVICE)


@kernel
def add_to(x, y):
    for i in range(len(y)):
        y[i] += x[i]


@kernel
def doubled(x):
    return 2 * x


class Tensor(ForeignArray):
    requires_grad = has_negative_bit = False

    def is_conj(self) -> bool:
        return False

    def is_neg(self) -> bool:
        return self.has_negative_bit


class CupyArray(ForeignArray):
    pass


@pytest.fixture(autouse=True)
def keeps_the_contract() -> Iterator[None]:
    with counting("breaches") as rises:
        yield
        Stream.call("cuCtxSynchronize")
    assert rises["breaches"] == 0


@pytest.fixture
def torch(monkeypatch: pytest.MonkeyPatch) -> Names:
    library = Names(
        Tensor=Tensor,
        stream=Stream(),
        version=Names(hip=None),
        is_grad_enabled=lambda: True,
        cuda=Names(is_initialized=lambda: True),
        _C=Names(_cuda_getCurrentRawStream=lambda _: library.stream.handle.value),
        utils=Names(dlpack=Names(to_dlpack=Tensor.__dlpack__)),
    )
    monkeypatch.setitem(sys.modules, "torch", library)
    return library


@pytest.fixture
def cupy(monkeypatch: pytest.MonkeyPatch) -> Names:
    library = Names(ndarray=CupyArray, stream=Stream(), cuda=Names(runtime=Names(is_hip=False)))
    library.cuda.get_current_stream = lambda _: Names(ptr=library.stream.handle.value)
    monkeypatch.setitem(sys.modules, "cupy", library)
    return library


def filled_later(kind: type[ForeignArray], stream: Stream) -> ForeignArray:
    """It holds X once the stream has run."""
    array = kind(0 * X)
    stream.copy(array.address, ForeignArray(X).address, X.nbytes)
    return array


def read_on(stream: Stream, address: int) -> np.ndarray:
    copy = ForeignArray(0 * X)
    stream.copy(copy.address, address, X.nbytes)
    stream.synchronize()
    return copy.numpy()


@pytest.mark.parametrize(("name", "kind"), [("torch", Tensor), ("cupy", CupyArray)])
def test_a_launch_goes_to_the_current_stream_and_nothing_waits(name, kind, request):
    stream = request.getfixturevalue(name).stream
    x, y = filled_later(kind, stream), kind(X)
    with counting("waits") as rises:
        add_to(x, y)
    assert rises == {"waits": 0}
    assert_same(y.numpy(), X)  # the default stream does not follow it
    assert_same(read_on(stream, y.address), 2 * X)


def test_two_libraries_in_one_call(torch, cupy):
    x, y = filled_later(Tensor, torch.stream), filled_later(CupyArray, cupy.stream)
    add_to(x, y)
    assert_same(read_on(cupy.stream, y.address), 2 * X)


def test_our_arrays_stay_in_order_when_the_stream_changes_or_goes(torch):
    array = doubled(filled_later(Tensor, torch.stream))
    gone, torch.stream = torch.stream, Stream()
    Stream.call("cuStreamDestroy_v2", gone.handle)
    array = doubled(array)
    torch.stream = Stream()
    assert_same(array.numpy(), 4 * X)


def test_a_wrapped_tensor_follows_its_library(torch):
    y = filled_later(Tensor, torch.stream)
    wrapped = lf.to_device(y, "cuda")
    torch.stream = Stream()
    add_to(put(X), wrapped)
    assert_same(read_on(torch.stream, y.address), 2 * X)


def test_the_pool_follows_a_consumer_before_it_reuses_memory(torch):
    lf.release_memory()
    array, copy, consumer = doubled(put(X)), ForeignArray(0 * X), torch.stream
    consumer.copy(copy.address, array.__cuda_array_interface__["data"][0], X.nbytes)
    torch.stream = Stream()
    del array
    assert_same(doubled(put(-X)).numpy(), -2 * X)
    consumer.synchronize()
    assert_same(copy.numpy(), 2 * X)


def test_what_a_tensor_may_not_do(torch):
    tensor = Tensor(X)
    tensor.requires_grad = True
    assert_same(doubled(tensor).numpy(), 2 * X)
    with pytest.raises(ValueError, match="read-only"):
        add_to(X, tensor)
    tensor.has_negative_bit = True
    with pytest.raises(BufferError, match="resolve_neg"):
        doubled(tensor)


def test_a_callers_graph_captures_launches_and_nothing_else(torch):
    x, y = Tensor(X), Tensor(X)
    add_to(x, y)
    doubled(x)
    graph, executable = ctypes.c_void_p(), ctypes.c_void_p()
    Stream.call("cuStreamBeginCapture_v2", torch.stream.handle, 0)
    add_to(x, y)
    with pytest.raises(RuntimeError, match="a CUDA graph can capture only"):
        doubled(x)
    Stream.call("cuStreamEndCapture", torch.stream.handle, ctypes.byref(graph))
    Stream.call("cuGraphInstantiateWithFlags", ctypes.byref(executable), graph, ctypes.c_uint64(0))
    for _ in range(3):
        Stream.call("cuGraphLaunch", executable, torch.stream.handle)
    assert_same(read_on(torch.stream, y.address), 5 * X)


def test_the_array_interface_out():
    array = put(np.arange(12, dtype=np.int32).reshape(3, 4))
    whole, part = array.__cuda_array_interface__, array[1:, ::2].__cuda_array_interface__
    address = whole["data"][0]
    shared = {"version": 3, "typestr": "<i4", "stream": 1}
    assert whole == {**shared, "shape": (3, 4), "strides": None, "data": (address, False)}
    assert part == {**shared, "shape": (2, 2), "strides": (16, 8), "data": (address + 16, False)}
    assert not hasattr(lf.to_device(X, "vulkan"), "__cuda_array_interface__")


def test_the_array_interface_in():
    class Holder:
        def __init__(self, address: int, read_only: bool = False) -> None:
            self.__cuda_array_interface__ = {
                "shape": (4,),
                "typestr": "<f8",
                "data": (address, read_only),
                "stream": stream.handle.value,
            }

    stream = Stream()
    y = filled_later(ForeignArray, stream)
    add_to(X, Holder(y.address))
    assert counter("queued") == 0
    assert_same(y.numpy(), 2 * X)
    with pytest.raises(ValueError, match="read-only"):
        add_to(X, Holder(y.address, True))
    with pytest.raises(ValueError, match="on no card"):
        add_to(X, Holder(X.ctypes.data))


def steady(u, v, steps):
    for _ in range(steps):
        for i in range(len(u)):
            v[i] = u[len(u) - 1 - i] + i
        for i in range(len(u)):
            u[i] = v[len(u) - 1 - i] // 2


def growing(u, v, steps):
    for step in range(steps):
        counts = np.zeros(len(u) + step, np.int32)
        for i in range(len(u)):
            counts[i] += u[i] + step
        for i in range(len(u)):
            u[i] = counts[len(u) - 1 - i] % 1000


def driven(u, v, steps):
    for step in range(steps):
        for i in range(len(u)):
            v[i] = u[len(u) - 1 - i] + step
        for i in range(len(u)):
            u[i] = v[len(u) - 1 - i] // 2


def run_loop(function: Any, steps: int) -> dict[str, int]:
    """The arrays are too long for one group to run all the steps."""
    theirs = [np.arange(8200, dtype=np.int32) for _ in range(2)]
    ours = [put(array) for array in theirs]
    with counting("launches", "single launches", "graphs", "updates") as rises:
        kernel(function)(*ours, steps)
    lf.kernel(function)(*theirs, steps)
    assert_same([array.numpy() for array in ours], theirs)
    return rises


@pytest.mark.parametrize(("function", "steps"), [(steady, 85), (driven, 155)])
def test_a_time_loop_is_replayed_as_a_graph(function, steps):
    rises = run_loop(function, steps)
    assert (
        rises["graphs"] == 1 and rises["single launches"] < steps and rises["launches"] >= 2 * steps
    )
    assert (rises["updates"] > 0) == (function is driven)


def test_no_graph_is_asked_to_change_the_length_of_a_fill():
    assert run_loop(growing, 105)["launches"] >= 210
