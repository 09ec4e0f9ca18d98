"""Find and repair scheduling hazards in NVIDIA machine code.

A file may be a cubin, a fat binary, a host library or program, a listing with encodings, or text
with control codes. The functions share these options:

strict:       use the conservative straight-line rules.
architecture: such as "sm_86". Picks the code to read from a fat binary, and is the architecture
              of text that names none (sm_86 by default).
kernel:       a shell pattern such as "*gemm*". Picks the kernels whose whole name fits it.
progress:     called with (done, total) as a fat binary's cubins are finished.
"""

from __future__ import annotations

import json
import os
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal

from ._native import sass as _sass

__all__ = [
    "CannotFix",
    "Error",
    "Hazard",
    "KernelReport",
    "Report",
    "Site",
    "check",
    "check_text",
    "fix",
    "fix_text",
    "show",
    "show_text",
]

Error = _sass.Error
CannotFix = _sass.CannotFix

_Path = str | bytes | os.PathLike[str] | os.PathLike[bytes]
_Progress = Callable[[int, int], object] | None
_Format = Literal["text", "json"]


@dataclass(frozen=True)
class Site:
    """An instruction, and where it is."""

    ordinal: int  # from 1, within its kernel
    address: int
    instruction: str
    source_file: str | None
    source_line: int | None
    listing_line: int | None


@dataclass(frozen=True)
class Hazard:
    kind: str
    register: str | None  # such as "R4", or a barrier such as "SB0"
    producer: Site
    consumer: Site
    problem: str
    fix: str


@dataclass(frozen=True)
class KernelReport:
    name: str
    architecture: str
    cubin: str | None  # its place in a fat binary
    instructions: int
    status: Literal["clean", "hazards", "not checked"]
    reason: str | None  # why it was not checked
    first_hazard: int | None  # 0, or the first hazardous instruction's ordinal; None if not checked
    hazards: tuple[Hazard, ...]

    @property
    def clean(self) -> bool:
        return self.status == "clean"


@dataclass(frozen=True)
class Report:
    """What `check` found. `str` of it is what the command prints."""

    strict: bool
    kernels: tuple[KernelReport, ...]
    _text: str = field(repr=False)
    _json: str = field(repr=False)

    @property
    def clean(self) -> bool:
        """Every kernel was checked, and none has a hazard."""
        return all(kernel.clean for kernel in self.kernels)

    @property
    def hazards(self) -> tuple[Hazard, ...]:
        return tuple(hazard for kernel in self.kernels for hazard in kernel.hazards)

    def json(self) -> str:
        return self._json

    def __str__(self) -> str:
        return self._text


def _hazard(fields: dict[str, Any]) -> Hazard:
    for role in ("producer", "consumer"):
        fields[role] = Site(**fields[role])
    return Hazard(**fields)


def _report(text: bytes, document: bytes) -> Report:
    fields = json.loads(document)
    kernels = tuple(
        KernelReport(**kernel | {"hazards": tuple(map(_hazard, kernel["hazards"]))})
        for kernel in fields["kernels"]
    )
    return Report(fields["strict"], kernels, text.decode(errors="replace"), document.decode())


def _name(path: _Path) -> bytes:
    name = os.fsencode(path)
    if b"\0" in name:
        raise ValueError("a file's name cannot hold a null character")
    return name


def _is_json(format: _Format) -> bool:
    if format not in ("text", "json"):
        raise ValueError(f"format must be 'text' or 'json', not {format!r}")
    return format == "json"


def _options(
    strict: bool,
    architecture: str | None,
    kernel: str | None,
    progress: _Progress = None,
    tighten: bool = False,
) -> tuple[object, ...]:
    for name, text in (("architecture", architecture), ("kernel", kernel)):
        if not isinstance(text, str | None):
            raise TypeError(f"{name} must be a str, not {type(text).__name__}")
        if text and "\0" in text:
            raise ValueError(f"{name} cannot hold a null character")
    return bool(strict), architecture or "", progress, kernel or "", bool(tighten)


def check(
    file: _Path,
    *,
    strict: bool = False,
    architecture: str | None = None,
    kernel: str | None = None,
    progress: _Progress = None,
) -> Report:
    """Report every hazard in a file."""
    return _report(
        *_sass.check(_name(file), False, _options(strict, architecture, kernel, progress))
    )


def check_text(
    text: str, *, strict: bool = False, architecture: str | None = None, kernel: str | None = None
) -> Report:
    """Report every hazard in a listing, or in text with control codes."""
    return _report(*_sass.check(text.encode(), True, _options(strict, architecture, kernel)))


def show(
    file: _Path,
    *,
    strict: bool = False,
    architecture: str | None = None,
    kernel: str | None = None,
    progress: _Progress = None,
    format: _Format = "text",
) -> str:
    """List a file's code with its control words, barrier lifetimes, loops and hazards."""
    options = _options(strict, architecture, kernel, progress)
    return _sass.show(_name(file), False, options, _is_json(format)).decode(errors="replace")


def show_text(
    text: str,
    *,
    strict: bool = False,
    architecture: str | None = None,
    kernel: str | None = None,
    format: _Format = "text",
) -> str:
    """As `show`, for text."""
    options = _options(strict, architecture, kernel)
    return _sass.show(text.encode(), True, options, _is_json(format)).decode(errors="replace")


def fix(
    file: _Path,
    output: _Path,
    *,
    strict: bool = False,
    architecture: str | None = None,
    kernel: str | None = None,
    progress: _Progress = None,
    tighten: bool = False,
) -> int:
    """Write a copy of a file whose code differs only in control bits, and passes `check`.

    Returns the number of instructions changed. Where control bits are not enough for a kernel, it
    repairs the others and then raises CannotFix. `tighten` also removes the waits and shortens the
    stalls that the rules do not need; no GPU has confirmed that the result is safe.
    """
    options = _options(strict, architecture, kernel, progress, tighten)
    return _sass.fix(_name(file), _name(output), options)


def fix_text(
    text: str,
    *,
    strict: bool = False,
    architecture: str | None = None,
    kernel: str | None = None,
    tighten: bool = False,
) -> str:
    """As `fix`, for text. Instructions that have no control code are given one."""
    options = _options(strict, architecture, kernel, tighten=tighten)
    return _sass.fix_text(text.encode(), options).decode()
