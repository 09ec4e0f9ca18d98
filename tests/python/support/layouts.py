"""What NumPy defines of how a result lies in memory."""

import numpy as np


def layout_of(result):
    """The strides of each array, but for those that lead to no other element."""
    if isinstance(result, tuple | list):
        return [layout_of(item) for item in result]
    if not isinstance(result, np.ndarray) or result.size == 0:
        return None
    return [stride for n, stride in zip(result.shape, result.strides, strict=True) if n > 1]


def assert_same_layout(got, want):
    ours, theirs = layout_of(got), layout_of(want)
    assert ours == theirs, f"the strides are {ours}, and NumPy's {theirs}"
