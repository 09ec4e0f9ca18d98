"""Names that people reach for and kernels lack, with what to write instead."""

from .intrinsics import refuse

numpy_vectorize = refuse(
    "this way to apply a function is not supported in a kernel",
    "call the function in a `for` loop, which is just as fast",
)
