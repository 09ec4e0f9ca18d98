"""Arrays that stay on a GPU."""

from __future__ import annotations

from . import _native
from ._native import DeviceArray

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

GPU_TARGETS = ("vulkan", "cuda")


def device_number(target: str, device: Any) -> int:
    if device is None:
        return 0
    if target not in GPU_TARGETS:
        raise ValueError(f"device= applies to the targets 'vulkan' and 'cuda', not {target!r}")
    if not (hasattr(device, "__index__") and 0 <= device < 2**31):
        raise ValueError(f"device must be a number from `lanefold targets`, not {device!r}")
    return int(device)


def to_device(array: Any, target: str, /, *, device: int | None = None) -> DeviceArray:
    """Copy an array to a GPU, where kernels then use it with no further copy.

    target: "vulkan" or "cuda".
    device: a number from `lanefold targets`. The default is 0, or the one that holds the array.

    An array that is already there, a CUDA array of PyTorch or CuPy included, is not copied.
    """
    import numpy as np

    from . import _tensors

    if target not in GPU_TARGETS:
        raise ValueError(f"target must be 'vulkan' or 'cuda', not {target!r}")
    number = device_number(target, device)
    if not isinstance(array, DeviceArray | np.ndarray) and _tensors.is_tensor(array):
        array = _tensors.view_of(array)
        if isinstance(array, DeviceArray):
            array = array._keep()
    if isinstance(array, DeviceArray):
        if array.target == target and device in (None, array.device):
            return array
    elif isinstance(array, np.ma.MaskedArray):
        raise TypeError("a device array has no mask; pass a plain array")

    host = np.asarray(array)
    if host.dtype.char not in "?bhilqBHILQefdFD" and host.dtype.name != "bfloat16":
        raise TypeError(
            "a device array holds bool, integers, floats of up to 64 bits or complex numbers, "
            f"not {host.dtype}"
        )
    order: Any = "F" if host.flags.f_contiguous else "C"
    packed = np.asarray(host, host.dtype.newbyteorder("="), order)
    return _native.upload(packed, target == "cuda", number)


def join_parts(real: DeviceArray, imag: DeviceArray, dtype: Any) -> DeviceArray:
    """A complex result. Parts that do not lie side by side are joined on the host."""
    joined = real._joined(imag, dtype)
    if joined is not None:
        return joined
    host = real.numpy().astype(dtype)
    host.imag = imag.numpy()
    return to_device(host, real.target, device=real.device)
