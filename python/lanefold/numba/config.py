"""Numba's settings. A program may assign them, and only the first two have an effect."""

from __future__ import annotations

import os


def _number(variable: str, default: int) -> int:
    text = os.environ.get(variable, "").strip()
    return int(text) if text.isdecimal() else default


NUMBA_DEFAULT_NUM_THREADS = len(os.sched_getaffinity(0))

DISABLE_JIT = _number("NUMBA_DISABLE_JIT", 0)
NUMBA_NUM_THREADS = max(_number("NUMBA_NUM_THREADS", NUMBA_DEFAULT_NUM_THREADS), 1)

BOUNDSCHECK = None
CACHE_DIR = os.environ.get("NUMBA_CACHE_DIR", "")
CPU_FEATURES = None
CPU_NAME = None
DEBUG = DEBUG_CACHE = DEVELOPER_MODE = FULL_TRACEBACKS = PARALLEL_DIAGNOSTICS = 0
DISABLE_CUDA = 1
DISABLE_INTEL_SVML = 1
DISABLE_PERFORMANCE_WARNINGS = 0
ENABLE_CUDASIM = 0
IS_32BITS = IS_OSX = IS_WIN32 = False
MACHINE_BITS = 64
OPT = 3
THREADING_LAYER = os.environ.get("NUMBA_THREADING_LAYER", "default")
THREADING_LAYER_PRIORITY = ["tbb", "omp", "workqueue"]
USING_SVML = False


def reload_config() -> None:
    global DISABLE_JIT
    DISABLE_JIT = _number("NUMBA_DISABLE_JIT", 0)
