"""The stand-in CUDA driver of tests/cpp/cuda/stand_in, and another library's array on it."""

import contextlib
import ctypes
import functools
import os
import sys
from collections.abc import Iterator
from ctypes import POINTER, byref, c_char_p, c_int, c_int32, c_int64, c_size_t, c_uint64, c_void_p
from pathlib import Path
from typing import Any

import lanefold as lf
import numpy as np

FOLDER = Path(lf.__file__).parents[2] / "stand-in"

# The fourth card is too new for cubins, and takes PTX, which is quicker.
DEVICE_OF = {"sm_80": 0, "sm_86": 0, "sm_89": 1, "sm_90": 2, "sm_75": 4, "sm_100": 5, "sm_120": 6}
CUBIN_DEVICE, PTX_DEVICE = 0, 3
os.environ["STAND_IN_CARDS"] = "86 89 90 121 75 100 120"


@functools.cache
def driver() -> ctypes.CDLL:
    """Once it is loaded, it is what Lanefold finds under the driver's name."""
    library = ctypes.CDLL(str(FOLDER / "libcuda.so.1"))
    library.standInCounter.restype = c_size_t
    assert library.cuInit(0) == 0
    # It has chosen the folder, and new processes are to keep their code there too.
    library.getenv.restype = c_char_p
    os.environb[b"LANEFOLD_CUDA_KEEP"] = library.getenv(b"LANEFOLD_CUDA_KEEP")
    return library


def environment(**variables: str) -> dict[str, str]:
    """For a new process that is to use the stand-in."""
    return {**os.environ, "LD_LIBRARY_PATH": str(FOLDER), **variables}


def call(name: str, *arguments: Any) -> None:
    assert getattr(driver(), name)(*arguments) == 0, name


def counter(name: str) -> int:
    return int(driver().standInCounter(name.encode()))


@contextlib.contextmanager
def counting(*names: str) -> Iterator[dict[str, int]]:
    """Afterwards the dictionary holds how much each counter rose."""
    rises = {name: -counter(name) for name in names}
    yield rises
    for name in names:
        rises[name] += counter(name)


@contextlib.contextmanager
def context(device: int) -> Iterator[None]:
    handle, primary = c_int(), c_void_p()
    call("cuDeviceGet", byref(handle), device)
    call("cuDevicePrimaryCtxRetain", byref(primary), handle)
    call("cuCtxPushCurrent_v2", primary)
    try:
        yield
    finally:
        call("cuCtxPopCurrent_v2", None)


def current_context() -> int | None:
    current = c_void_p()
    call("cuCtxGetCurrent", byref(current))
    return current.value


def allocate(count: int) -> int:
    address = c_uint64()
    call("cuMemAlloc_v2", byref(address), c_size_t(max(count, 1)))
    return address.value


def write(address: int, data: bytes) -> int:
    call("cuMemcpyHtoD_v2", c_uint64(address), data, c_size_t(len(data)))
    return address


def read(address: int, count: int) -> bytes:
    data = ctypes.create_string_buffer(count)
    call("cuMemcpyDtoH_v2", data, c_uint64(address), c_size_t(count))
    return data.raw


class Stream:
    """Another library's stream. Like PyTorch's, it does not wait for the default one."""

    def __init__(self) -> None:
        self.handle = c_void_p()
        self.call("cuStreamCreate", byref(self.handle), 1)

    @staticmethod
    def call(name: str, *arguments: Any) -> None:
        with context(PTX_DEVICE):
            call(name, *arguments)

    def copy(self, to: int, source: int, count: int) -> None:
        places = c_uint64(to), c_uint64(source)
        self.call("cuMemcpyDtoDAsync_v2", *places, c_size_t(count), self.handle)

    def synchronize(self) -> None:
        self.call("cuStreamSynchronize", self.handle)


class Tensor(ctypes.Structure):
    """DLPack's DLTensor."""

    _fields_ = (
        ("data", c_uint64),
        ("device_type", c_int32),
        ("device_id", c_int32),
        ("ndim", c_int32),
        ("dtype", ctypes.c_uint8 * 4),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("byte_offset", c_uint64),
    )


def tensor_in(capsule: object) -> Tensor:
    name = ctypes.PYFUNCTYPE(c_char_p, ctypes.py_object)(("PyCapsule_GetName", ctypes.pythonapi))
    pointer = ctypes.PYFUNCTYPE(c_void_p, ctypes.py_object, c_char_p)(
        ("PyCapsule_GetPointer", ctypes.pythonapi)
    )
    header = {b"dltensor": 0, b"dltensor_versioned": 32}[name(capsule)]
    return Tensor.from_address(pointer(capsule, name(capsule)) + header)


class ForeignArray:
    """A CUDA array as CuPy would share it. NumPy makes the capsule, which is then redirected."""

    def __init__(self, host: np.ndarray, view: Any = ..., is_old: bool = False) -> None:
        self.host, self.view, self.is_old, self.streams = host, host[view], is_old, []
        with context(PTX_DEVICE):
            self.address = write(allocate(host.nbytes), host.tobytes())
            call("cuStreamSynchronize", None)

    def __setitem__(self, index: Any, value: Any) -> None:
        """With a capsule of DLPack 0, only this tells that the array may be written."""
        raise NotImplementedError

    def __dlpack_device__(self) -> tuple[int, int]:
        return 2, PTX_DEVICE

    def __dlpack__(self, stream: int | None = None, **newer: Any) -> object:
        if newer and self.is_old:
            raise TypeError("unexpected keyword")
        self.streams.append(stream)
        capsule = self.view.__dlpack__(**newer)
        tensor = tensor_in(capsule)
        tensor.data, tensor.byte_offset = self.address, tensor.data - self.host.ctypes.data
        tensor.device_type, tensor.device_id = self.__dlpack_device__()
        return capsule

    def references(self) -> int:
        """One more for each capsule whose deleter has not run."""
        return sys.getrefcount(self.view)

    def numpy(self) -> np.ndarray:
        with context(PTX_DEVICE):
            data = read(self.address, self.host.nbytes)
        return np.frombuffer(data, self.host.dtype).reshape(self.host.shape)
