"""Calls compiled kernels on NumPy arrays, in a program of their own. runner.c is its other half."""

from __future__ import annotations

import ctypes
import io
import re
import struct
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.array_utils import byte_bounds

from .platforms import HERE, LONGEST_WAIT, Platform, ToolError, program, run_tool

# By status, from 1.
ERRORS: list[type[Exception]] = [
    IndexError,
    ValueError,
    ZeroDivisionError,
    OverflowError,
    AssertionError,
]
ERRORS += [UnboundLocalError, MemoryError, RuntimeError]


STOPS = {
    97: "it has too many arguments",
    98: "its arrays and workspace do not fit the board's memory",
    99: "the processor faulted",
}


def unit_axis(array: np.ndarray[Any, Any]) -> int | None:
    axes = [axis for axis, stride in enumerate(array.strides) if stride == array.itemsize]
    return axes[-1] if axes else None


def type_of(argument: Any) -> str:
    """Its part of a signature."""
    if not isinstance(argument, np.ndarray | np.generic):
        return type(argument).__name__
    name = "boolean" if argument.dtype == bool else argument.dtype.name
    if isinstance(argument, np.generic):
        return name
    axes = ["::1" if axis == unit_axis(argument) else ":" for axis in range(argument.ndim)]
    return f"{name}[{', '.join(axes)}]"


@dataclass
class Kernel:
    """An object file, and what its header declares."""

    name: str
    folder: Path
    parameters: list[tuple[str, str]] = field(init=False)  # each C type and name
    results: list[tuple[str, str]] = field(init=False)

    def __post_init__(self) -> None:
        header = (self.folder / f"{self.name}.h").read_text(encoding="utf-8")
        listed = header.split(f"\nint {self.name}(")[1].split(")")[0]
        declared = re.findall(r"\s*([^,]+[ *])(\w+)", listed)
        workspace = [kind for kind, _ in declared].index("void *")
        self.parameters, self.results = declared[:workspace], declared[workspace + 2 :]
        self.footprint = {
            kind.lower(): int(size)
            for kind, size in re.findall(r"#define \w+_(STACK|FLASH)_BYTES (\d+)", header)
        }
        self.macro = re.findall(r"#define (\w+_WORKSPACE_BYTES\(.*?\))", header)[0]

    def thunks(self) -> str:
        locals_ = "".join(
            f"{kind}{name} = *({kind}*)&words_[{k}]; (void){name}; "
            for k, (kind, name) in enumerate(self.parameters)
        )
        passed = [name for _, name in self.parameters] + ["memory_", "bytes_"]
        passed += [f"({kind})&results_[{k}]" for k, (kind, _) in enumerate(self.results)]
        return (
            f'#include "{self.name}.h"\n'
            f"static size_t size_{self.name}(Word* words_) {{ {locals_}return {self.macro}; }}\n"
            f"static int call_{self.name}"
            "(Word* words_, void* memory_, size_t bytes_, Word* results_)\n"
            f"{{ {locals_}return MEASURED({self.name}({', '.join(passed)})); }}\n"
        )

    def entry(self) -> str:
        returns_array = any(kind.endswith("**") for kind, _ in self.results)
        return f"{{size_{self.name}, call_{self.name}, {len(self.results)}, {int(returns_array)}}}"


def dtype_of(c_type: str) -> np.dtype[Any]:
    name = c_type.removeprefix("const ").strip(" *").removesuffix("_t")
    return np.dtype({"float": "float32", "double": "float64"}.get(name, name))


@dataclass
class Call:
    kernel: Kernel
    arguments: Sequence[Any]

    def __post_init__(self) -> None:
        """Arrays that share memory go into one block."""
        self.stack_bytes = self.workspace_bytes = 0  # once it has run
        self.blocks: list[list[int]] = []
        arrays = [array for array in self.arguments if isinstance(array, np.ndarray)]
        for low, high in sorted(byte_bounds(array) for array in arrays if array.size):
            if self.blocks and low < self.blocks[-1][1]:
                self.blocks[-1][1] = max(self.blocks[-1][1], high)
            else:
                self.blocks.append([low, high])

    def words(self) -> list[tuple[int, int]]:
        """For each parameter, the block that it points into or 0, and its bits."""
        names = {name for _, name in self.kernel.parameters}
        words: list[tuple[int, int]] = []
        for argument in self.arguments:
            kind, name = self.kernel.parameters[len(words)]
            if not isinstance(argument, np.ndarray):
                words.append((0, int.from_bytes(dtype_of(kind).type(argument).tobytes(), "little")))
                continue
            # A name that C has a use for gets a `_`, and those of its parts need none.
            has_own_parts = any(other.startswith(f"{name}_s") for other in names)
            stem = name if has_own_parts else name.removesuffix("_")
            address = argument.ctypes.data
            places = [
                (k, address - low)
                for k, (low, high) in enumerate(self.blocks, 1)
                if low <= address < high
            ]
            words.append(places[0] if argument.size else (0, 0))
            axes = [str(axis) if argument.ndim > 1 else "" for axis in range(argument.ndim)]
            steps = [stride // argument.itemsize % 2**64 for stride in argument.strides]
            for part, numbers in (("size", argument.shape), ("stride", steps)):
                words += [
                    (0, number)
                    for axis, number in zip(axes, numbers, strict=True)
                    if f"{stem}_{part}{axis}" in names
                ]
        return words

    def script(self, number: int, at_end: bool) -> bytes:
        parts = [struct.pack("3Q", number, at_end, len(self.blocks))]
        for low, high in self.blocks:
            parts += [
                struct.pack("Q", high - low),
                ctypes.string_at(low, high - low),
                bytes((low - high) % 8),
            ]
        words = self.words()
        return b"".join(
            [*parts, struct.pack("Q", len(words)), *(struct.pack("2Q", *word) for word in words)]
        )

    def finish(self, output: io.BytesIO, pointer_bytes: int) -> Any:
        """Changes the arguments as the call did, and gives its results or its error."""
        status, self.stack_bytes, self.workspace_bytes = struct.unpack("3Q", output.read(24))
        slots = [output.read(8) for _ in self.kernel.results]
        memory = {}
        for block in [None, *self.blocks]:
            address, size = struct.unpack("2Q", output.read(16))
            memory[address] = output.read(size)
            if block:
                ctypes.memmove(block[0], memory[address], size)
        if status:
            return ERRORS[status - 1]()

        results: list[Any] = []
        numbers = [int.from_bytes(slot[:pointer_bytes], "little", signed=True) for slot in slots]
        kinds = [kind for kind, _ in self.kernel.results] + [""]
        for k, kind in enumerate(kinds[:-1]):
            if kind.endswith("**"):
                rank = next(n for n, other in enumerate(kinds[k + 1 :]) if other != "size_t *")
                shape, steps = numbers[k + 1 :][:rank], numbers[k + 1 + rank :][:rank]
                dtype = dtype_of(kind)
                if 0 in shape:
                    results.append(np.empty(shape, dtype))
                    continue
                address = numbers[k] % 256**pointer_bytes
                start = max(start for start in memory if start <= address)
                strides = [step * dtype.itemsize for step in steps]
                results.append(np.ndarray(shape, dtype, memory[start], address - start, strides))
            elif kind not in ("size_t *", "ptrdiff_t *"):
                results.append(np.frombuffer(slots[k], dtype_of(kind))[0])
        return results[0] if len(results) == 1 else tuple(results) or None


def link(calls: Sequence[Call], platform: Platform, folder: Path, *flags: str) -> Path:
    """A program that makes the calls. Most of them find their arrays just before a guard zone."""
    kernels = {call.kernel.name: call.kernel for call in calls}
    numbers = {name: number for number, name in enumerate(kernels)}
    (folder / "calls.h").write_text(
        "".join(kernel.thunks() for kernel in kernels.values()) + "static const struct Kernel {\n"
        "    size_t (*workspace_bytes)(Word*);\n"
        "    int (*call)(Word*, void*, size_t, Word*);\n"
        "    int results, returns_array;\n"
        f"}} kernels[] = {{{', '.join(kernel.entry() for kernel in kernels.values())}}};\n",
        encoding="utf-8",
    )
    script = [call.script(numbers[call.kernel.name], k % 5 != 4) for k, call in enumerate(calls)]
    (folder / "script.bin").write_bytes(struct.pack("Q", len(calls)) + b"".join(script))
    objects = [kernel.folder / f"{name}.o" for name, kernel in kernels.items()]
    run_tool(
        program("clang-22", "clang", package="clang"),
        *platform.clang_flags.split(),
        *"-O1 -fno-strict-aliasing -fno-vectorize -ffreestanding -nostdlib -fuse-ld=lld".split(),
        *flags,
        *(f"-iquote{path.parent.absolute()}" for path in objects),
        "-I.",
        HERE / "runner.c",
        *(path.absolute() for path in objects),
        *platform.link_flags(),
        "-o",
        "program",
        cwd=folder,
    )
    return folder / "program"


def execute(built: Path, calls: Sequence[Call], platform: Platform, *options: Any) -> list[Any]:
    """What each call returns or raises. The options go to the emulator."""
    file = built.parent / "output.bin"
    file.write_bytes(b"")
    command = platform.command(built.absolute(), *options)
    done = subprocess.run(command, cwd=built.parent, capture_output=True, timeout=LONGEST_WAIT)
    output = io.BytesIO(file.read_bytes() if platform.board else done.stdout)
    results = []
    for call in calls:
        if output.tell() == len(output.getbuffer()):
            shapes = [np.shape(argument) for argument in call.arguments]
            why = STOPS.get(done.returncode, f"status {done.returncode}, {done.stderr!r}")
            raise ToolError(f"{call.kernel.name} stopped on {shapes}: {why}")
        results.append(call.finish(output, 4 if platform.board else 8))
    return results
