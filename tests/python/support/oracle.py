"""Runs a function as a kernel and under CPython, and requires the same outcome."""

import collections
import contextlib
import copy
import ctypes
import io
import itertools
import linecache
import math
import mmap
import os
import re
import subprocess
import sys
import textwrap
import warnings

import lanefold as lf
import numpy as np

TARGETS = ("cpu", "interpreter")
INTEGERS = (np.int8, np.int16, np.int32, np.int64, np.uint8, np.uint16, np.uint32, np.uint64)
FLOATS = (np.float32, np.float64)
DTYPES = (np.bool, *INTEGERS, *FLOATS)

_file_numbers = itertools.count()


def define(source, name="kernel", **names):
    """Execute source text as IPython does, leaving it in linecache, and give one of its names."""
    source = textwrap.dedent(source).lstrip("\n")
    filename = f"<cell {next(_file_numbers)}>"
    linecache.cache[filename] = (len(source), None, source.splitlines(True), filename)
    scope = {"np": np, "math": math, **names}
    exec(compile(source, filename, "exec"), scope)
    return scope[name]


def outcome(function, arguments):
    """What the call returns or raises."""
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        try:
            return function(*arguments)
        except Exception as error:
            return error


def assert_same_error(got, want):
    # NumPy has classes of its own, such as AxisError, derived from Python's.
    kind = next(kind for kind in type(want).__mro__ if not kind.__module__.startswith("numpy"))
    assert isinstance(got, kind), f"got {got!r}, but CPython raises {want!r}"
    if re.fullmatch(r"index -?\d+ is out of bounds for axis \d+ with size \d+", str(want)):
        assert str(got).startswith(f"{want} ("), f"got {got!r}, but CPython raises {want!r}"


def assert_same(got, want, rtol=0.0):
    """Types, shapes and values agree. With no tolerance, so do the signs of zeros."""
    if isinstance(want, Exception):
        return assert_same_error(got, want)
    if isinstance(got, Exception):
        raise got
    assert type(got) is type(want), f"got {got!r}, but CPython gives {want!r}"
    if isinstance(want, tuple | list):
        for got_item, want_item in zip(got, want, strict=True):
            assert_same(got_item, want_item, rtol)
    elif isinstance(want, np.ndarray | np.generic | float | complex):
        got, want = np.asarray(got), np.asarray(want)
        assert (got.dtype, got.shape) == (want.dtype, want.shape), f"{got!r} is not like {want!r}"
        if want.dtype.kind in "fc" and rtol:
            # `rtol` is for float64. A sum may cancel, so its error is relative to the largest.
            rtol = max(rtol, 2e-5) if want.real.dtype == np.float32 else rtol
            rtol = max(rtol, 2e-3) if want.dtype == np.float16 else rtol
            scale = np.abs(want[np.isfinite(want)]).max(initial=1)
            np.testing.assert_allclose(got, want, rtol=rtol, atol=rtol * scale)
        elif got.tobytes() != want.tobytes():
            if want.dtype.name == "bfloat16":  # whose NaNs np.testing knows only from 2.4 on
                got, want = got.astype(np.float32), want.astype(np.float32)
            np.testing.assert_array_equal(got, want)
            signs_match = (np.signbit(got) == np.signbit(want)) | np.isnan(want)
            assert signs_match.all(), f"the signs of zeros differ: {got!r}, {want!r}"
    else:
        assert got == want


def check(function, *calls, rtol=0.0, targets=TARGETS, **options):
    """Each call, a tuple of arguments, gives CPython's result and CPython's changes to them."""
    for target in targets:
        kernel = lf.kernel(function, target=target, **options)
        for arguments in calls:
            ours, theirs = copy.deepcopy(arguments), copy.deepcopy(arguments)
            want = outcome(function, theirs)
            try:
                assert_same(outcome(kernel, ours), want, rtol)
                if not isinstance(want, Exception):
                    for got, expected in zip(ours, theirs, strict=True):
                        if isinstance(expected, np.ndarray):
                            assert_same(got, expected, rtol)
            except Exception as error:
                error.add_note(f"on {target}, with the arguments {arguments!r}")
                raise


def contents(value, seen):
    """All that a value holds, as lists. An object that is met again is its number in `seen`."""
    if isinstance(value, Exception):
        return value
    if isinstance(value, np.random.Generator | np.random.RandomState):
        return copy.deepcopy(value).standard_normal(3)
    if isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "MmV":
        return [type(value).__name__, str(value.dtype), str(value.tolist())]
    if isinstance(value, tuple):
        return [type(value).__name__, *(contents(item, seen) for item in value)]
    if isinstance(value, set | frozenset):
        return [type(value).__name__, sorted(map(repr, value))]
    has_fields = hasattr(value, "__dict__") or hasattr(value, "__slots__")
    if callable(value) or not (has_fields or isinstance(value, list | dict | collections.deque)):
        return value
    if id(value) in seen:
        return ["again", seen[id(value)]]
    seen[id(value)] = len(seen)
    if isinstance(value, list | dict | collections.deque):
        items = value.items() if isinstance(value, dict) else value
    else:
        names = sorted(getattr(value, "__slots__", None) or vars(value))
        items = [(name, getattr(value, name, "unset")) for name in names]
    return [type(value).__name__, *(contents(item, seen) for item in items)]


def whole_outcome(function, arguments):
    """The result, the arguments afterwards, and what was printed."""
    arguments = copy.deepcopy(arguments)
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        result = outcome(function, arguments)
    if isinstance(result, Exception):  # the elements of arrays are then unspecified
        arguments = [a for a in arguments if not isinstance(a, np.ndarray)]
    return contents((result, arguments, printed.getvalue()), {})


def check_program(function, *calls, rtol=0.0, targets=TARGETS, **options):
    """As `check`, for any objects: their links, their changes even after an error, and output."""
    for target in targets:
        kernel = lf.kernel(function, target=target, **options)
        for arguments in calls:
            got, want = whole_outcome(kernel, arguments), whole_outcome(function, arguments)
            try:
                if isinstance(got[1], lf.CompileError):
                    raise got[1]
                assert_same(got, want, rtol)
            except Exception as error:
                error.add_note(f"on {target}, with the arguments {arguments!r}")
                raise


def guarded(count, dtype, at_end=True):
    """An array that touches a page which cannot be read or written: after it, or else before."""
    size = count * np.dtype(dtype).itemsize
    inner = -(-size // mmap.PAGESIZE) * mmap.PAGESIZE
    pages = np.frombuffer(mmap.mmap(-1, inner + 2 * mmap.PAGESIZE), np.uint8)
    for guard in (0, mmap.PAGESIZE + inner):
        address = ctypes.c_void_p(pages.ctypes.data + guard)
        assert _libc.mprotect(address, ctypes.c_size_t(mmap.PAGESIZE), 0) == 0
    first = mmap.PAGESIZE + (inner - size if at_end else 0)
    return pages[first : first + size].view(dtype)


_libc = ctypes.CDLL(None)


def run_script(source, folder, *arguments, **environment):
    """Run source text as a file in a new interpreter, and give what it printed."""
    path = folder / "script.py"
    path.write_text(textwrap.dedent(source))
    done = subprocess.run(
        [sys.executable, path, *arguments],
        env={**os.environ, **environment},
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout
