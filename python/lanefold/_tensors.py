"""Other libraries' arrays, which a kernel uses in place."""

from __future__ import annotations

import functools
import importlib
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from . import _native
from ._native import DeviceArray
from ._native import is_tensor as is_tensor

_TORCH, _CUPY, _OTHER = 1, 2, 3  # the extension's Lender
_CUDA_MEMORY = (2, 13)  # DLPack's codes for device memory and managed memory
_DEFAULT_STREAM = 1  # and for CUDA's legacy default stream
_NO_ORDERING = -1

View = np.ndarray[Any, Any] | DeviceArray


def torch_stream(device: int) -> int:
    """The current stream on a card, or 0 if the library does not use CUDA."""
    torch = sys.modules["torch"]
    try:
        if not torch.cuda.is_initialized() or torch.version.hip:
            return 0
    except AttributeError:  # it is still being imported
        return 0
    # The public way makes an object, which takes as long as a launch.
    raw = getattr(torch._C, "_cuda_getCurrentRawStream", None)
    stream: int = raw(device) if raw else torch.cuda.current_stream(device).cuda_stream
    return stream or _DEFAULT_STREAM


def cupy_stream(device: int) -> int:
    try:
        cuda = sys.modules["cupy"].cuda
        return 0 if cuda.runtime.is_hip else cuda.get_current_stream(device).ptr or _DEFAULT_STREAM
    except (AttributeError, RuntimeError):  # it is still being imported, or cannot use the driver
        return 0


def bfloat16() -> np.dtype[Any]:
    try:
        scalar: type[np.generic] = importlib.import_module("ml_dtypes").bfloat16
    except ModuleNotFoundError:
        raise TypeError("NumPy has no bfloat16 of its own: pip install ml_dtypes") from None
    return np.dtype(scalar)


def _from_torch(tensor: Any) -> View:
    """`__dlpack__` refuses parameters and other cards than the current one, and loses signs."""
    torch = sys.modules["torch"]
    if tensor.is_conj() or tensor.is_neg():
        raise BufferError(
            "this tensor's memory does not hold its values, as PyTorch has put off a conjugation "
            "or a negation; pass tensor.resolve_conj().resolve_neg()"
        )
    # Autograd cannot record a store, and PyTorch refuses those that it cannot record.
    read_only = tensor.requires_grad and torch.is_grad_enabled()
    return _native.import_capsule(torch.utils.dlpack.to_dlpack(tensor), _TORCH, read_only)


def _from_cupy(array: Any) -> View:
    return _native.import_capsule(array.__dlpack__(stream=_NO_ORDERING), _CUPY, False)


def _from_dlpack(value: Any, *, is_immutable: bool) -> View:
    device = value.__dlpack_device__()[0] if hasattr(value, "__dlpack_device__") else None
    options = {"stream": _DEFAULT_STREAM} if device in _CUDA_MEMORY else {}
    try:
        capsule = value.__dlpack__(**options, max_version=(1, 0))
    except TypeError:  # it predates DLPack 1
        capsule = value.__dlpack__(**options)
    # An older capsule cannot say whether the array may be written.
    if not is_immutable and not _native.is_versioned(capsule):
        interface = getattr(value, "__cuda_array_interface__", None) if options else None
        is_immutable = interface["data"][1] if interface else not hasattr(value, "__setitem__")
    return _native.import_capsule(capsule, _OTHER, bool(is_immutable))


def _from_interface(value: Any) -> View:
    interface = value.__cuda_array_interface__
    if interface.get("mask") is not None:
        raise TypeError("a device array has no mask; pass a plain array")
    dtype = np.dtype(interface["typestr"])
    if dtype.kind not in "biufc" or not dtype.isnative:
        raise TypeError(f"a kernel cannot take a CUDA array of dtype {dtype}")
    shape, strides = tuple(interface["shape"]), interface.get("strides")
    if strides is None:
        strides, step = [], dtype.itemsize
        for extent in reversed(shape):
            strides.insert(0, step)
            step *= extent
    address, read_only = interface["data"]
    stream = interface.get("stream") or _DEFAULT_STREAM
    return _native.import_interface(
        value, dtype, address or 0, shape, tuple(strides), bool(read_only), stream
    )


@functools.lru_cache(maxsize=256)
def _reader_for(kind: type) -> Callable[[Any], View]:
    export = getattr(kind, "__dlpack__", None)
    if export is None:
        return _from_interface
    for module, name, reader in (("torch", "Tensor", _from_torch), ("cupy", "ndarray", _from_cupy)):
        base = getattr(sys.modules.get(module), name, None)
        if base is not None and issubclass(kind, base) and export is base.__dlpack__:
            return reader
    # JAX defines item assignment, but only to refuse it.
    packages = {(base.__module__ or "").partition(".")[0] for base in kind.__mro__}
    return functools.partial(_from_dlpack, is_immutable=not packages.isdisjoint(("jax", "jaxlib")))


def view_of(value: Any) -> View:
    """An array over the memory of a tensor. On a card it is on loan, for one call."""
    return _reader_for(value.__class__)(value)
