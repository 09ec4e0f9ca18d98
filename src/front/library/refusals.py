"""Names that people reach for and kernels lack, with what to write instead."""

from .intrinsics import refuse

numpy_lib_stride_tricks_as_strided = refuse(
    "`as_strided` is not supported in a kernel, since nothing checks its bounds",
    "use sliding_window_view or np.broadcast_to, or make the view outside the kernel",
)
numpy_nditer = refuse(
    "`numpy.nditer` is not supported in a kernel", "loop over `a.flat` or np.ndindex(a.shape)"
)
numpy_vectorize = refuse(
    "this way to apply a function is not supported in a kernel",
    "call the function in a `for` loop, which is just as fast",
)
functools_partial = refuse("`functools.partial` is not supported in a kernel", "write a `lambda`")
