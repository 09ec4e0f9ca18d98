"""Runs an exported kernel on an emulated board, and holds it against the Python function."""

from __future__ import annotations

import copy
import os
import re
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from .. import Kernel
from .._annotations import signature_of
from . import calls
from .arguments import flattened, typed_arguments
from .platforms import PLATFORMS, Platform, ToolError, run_tool

__all__ = ["Report", "ToolError", "run"]

HELPERS_STACK = 1024  # more than libgcc's routines take


@dataclass(frozen=True)
class Report:
    """`differences` is empty if the board agrees with Python. Sizes are in bytes."""

    result: Any  # what the board returned, or the exception that its status stands for
    arguments: list[Any]  # as the board left them
    differences: list[str]
    instructions: int
    workspace: int
    # These three are None for a machine with an operating system.
    stack: int | None  # as measured, with the compiler's helper routines
    stack_bound: int | None
    flash: int | None

    def __str__(self) -> str:
        lines = [f"differs from Python: {text}" for text in self.differences]
        raises = f": both raise {type(self.result).__name__}"
        lines = lines or ["agrees with Python" + raises * isinstance(self.result, Exception)]
        lines.append(f"instructions  {self.instructions:,}")
        if self.flash is not None:
            lines.append(
                f"stack         {self.stack:,} bytes; the header says {self.stack_bound:,}"
            )
            lines.append(f"flash         {self.flash:,} bytes")
        return "\n".join([*lines, f"workspace     {self.workspace:,} bytes"])


def platform_for(target: str) -> Platform:
    emulated = {one.target: one for one in reversed(PLATFORMS.values()) if one.emulator}
    if target not in emulated:
        raise ValueError(
            f"{target!r} has no emulator here; these do: {', '.join(sorted(emulated))}"
        )
    return emulated[target]


def count_in(log: Path, name: str) -> int:
    """The log has a line for each instruction, which ends in the name of its function."""
    inside, caller = f" {name}\n".encode(), f" call_{name}\n".encode()
    count, is_running = 0, False
    with log.open("rb") as lines:
        for line in lines:
            is_running = (is_running or line.endswith(inside)) and not line.endswith(caller)
            count += is_running
    return count


def counted(built: Path, call: calls.Call, platform: Platform) -> tuple[Any, int]:
    """What the call gives, and the instructions that it takes."""
    usage = run_tool(platform.command(built)[0], "-h").decode()
    one_by_one = ["-one-insn-per-tb"] if "\n-one-insn-per-tb" in usage else ["-singlestep"]
    if platform.board and "one-insn-per-tb=" in usage:
        one_by_one = ["-accel", "tcg,one-insn-per-tb=on"]
    log = built.with_name("log")
    os.mkfifo(log)
    with ThreadPoolExecutor(1) as pool:
        count = pool.submit(count_in, log, call.kernel.name)
        with log.open("wb"):  # so that the reader ends even if the emulator never starts
            options = *one_by_one, "-d", "exec,nochain", "-D", log
            (result,) = calls.execute(built, [call], platform, *options)
        return result, count.result()


def difference(what: str, got: Any, want: Any, tolerance: float | None) -> list[str]:
    got, want = np.asarray(got), np.asarray(want)
    if got.shape != want.shape:
        return [f"{what} has the shape {got.shape}, not {want.shape}"]
    is_close = got == want
    if want.dtype.kind in "fc":
        share = 1000 * np.finfo(want.dtype).eps if tolerance is None else tolerance
        share = min(share, 0.01) if tolerance is None else share
        largest = np.abs(want[np.isfinite(want)]).max(initial=0)
        is_close = np.isclose(got, want, rtol=0, atol=share * largest, equal_nan=True)
    elif tolerance is not None:
        is_close = np.abs(got.astype(float) - want) <= tolerance * np.abs(want.astype(float)).max(
            initial=0
        )
    if np.all(is_close):
        return []
    place = tuple(int(k) for k in np.argwhere(~np.asarray(is_close))[0])
    where = f"{list(place)}" if place else ""
    others = f" ({np.count_nonzero(~is_close)} of {want.size} elements differ)" if place else ""
    return [f"{what}{where} is {got[place]}, not {want[place]}{others}"]


def differences_of(
    got: Any, want: Any, arrays: list[tuple[str, Any, Any]], tolerance: float | None
) -> list[str]:
    if isinstance(got, Exception) or isinstance(want, Exception):
        # Every class that has no status of its own is RuntimeError.
        known = tuple(calls.ERRORS[:-1])
        status = next((kind for kind in known if isinstance(want, kind)), RuntimeError)
        if isinstance(want, Exception) and type(got) is status:
            return []
        return [f"the board gives {got!r}, and Python {want!r}"]
    pairs = zip(flattened(got), flattened(want), strict=True)
    results = [("the result", *pair) for pair in pairs]
    return [text for one in [*results, *arrays] for text in difference(*one, tolerance)]


def run(
    kernel: Kernel[..., Any],
    /,
    *arguments: Any,
    target: str = "cortex-m55",
    overlap: bool = True,
    small: bool = False,
    tolerance: float | None = None,
) -> Report:
    """Exports the kernel, and calls it under QEMU and in Python. The arguments are not changed.

    Types come from the annotations, and else from the arguments. An element may differ by
    `tolerance` times the largest in its array. By default integers must be equal, and floats within
    1,000 units of that one's last place.
    """
    platform = platform_for(target)
    signature, given = typed_arguments(kernel.py_func, arguments)
    ours, theirs = copy.deepcopy(given), copy.deepcopy(given)
    name = "kernel_" + re.sub(r"\W", "", kernel.__name__, flags=re.ASCII)
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        kernel.export(
            folder, target=target, signature=signature, name=name, overlap=overlap, small=small
        )
        call = calls.Call(calls.Kernel(name, folder), flattened(tuple(ours)))
        sizes = call.kernel.footprint
        flags = [f"-DMEASURES_STACK={sizes['stack'] + HELPERS_STACK}"] if sizes else []
        got, instructions = counted(calls.link([call], platform, folder, *flags), call, platform)
    try:
        with np.errstate(all="ignore"):
            want = kernel.py_func(*theirs)
    except Exception as error:
        want = error
    arrays = [
        (name, *pair)
        for name, mine, other in zip(
            signature_of(kernel.py_func).parameters, ours, theirs, strict=False
        )
        for pair in zip(flattened(mine), flattened(other), strict=True)
    ]
    return Report(
        got,
        ours,
        differences_of(got, want, arrays, tolerance),
        instructions,
        call.workspace_bytes,
        call.stack_bytes if sizes else None,
        sizes.get("stack"),
        sizes.get("flash"),
    )
