"""`numba` for tests that hold on both: Lanefold's, or with LANEFOLD_TEST_NUMBA=1 the real one."""

import importlib
import os

import numpy as np
import pytest

IS_REAL = bool(os.environ.get("LANEFOLD_TEST_NUMBA"))
numba = importlib.import_module("numba" if IS_REAL else "lanefold.numba")
for name in ("experimental", "extending", "typed"):
    importlib.import_module(f"{numba.__name__}.{name}")

only_lanefold = pytest.mark.skipif(IS_REAL, reason="the real Numba does otherwise")


def assert_is(got, want):
    """Types and values agree, at any depth."""
    assert type(got) is type(want), f"{got!r} is not like {want!r}"
    if isinstance(want, tuple | list):
        for pair in zip(got, want, strict=True):
            assert_is(*pair)
    elif isinstance(want, np.ndarray):
        np.testing.assert_array_equal(got, want, strict=True)
    else:
        assert got == want or (got != got and want != want)
