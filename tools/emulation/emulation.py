"""Compiles kernels with `lanefold compile`, and calls them on NumPy arrays under QEMU."""

import ctypes
import io
import re
import struct
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.array_utils import byte_bounds

HERE = Path(__file__).parent
LANEFOLD = Path(sys.executable).with_name("lanefold")
BOARD = (
    "qemu-system-arm -M mps3-an547 -display none -serial none -monitor none -semihosting -kernel"
)
# Debian's libgcc for Arm Linux is Thumb-2 code, which the board runs.
FOR_BOARD = f"-T {HERE / 'board.ld'} /usr/lib/gcc-cross/arm-linux-gnueabihf/12/libgcc.a"
HELIUM = "--target=thumbv8.1m.main-none-eabihf -mcpu=cortex-m55"
# By status, from 1.
ERRORS = [IndexError, ValueError, ZeroDivisionError, OverflowError, AssertionError]
ERRORS += [UnboundLocalError, MemoryError, RuntimeError]


@dataclass(frozen=True)
class Platform:
    target: str
    clang_flags: str
    emulator: str = ""
    link_flags: str = "-static"


def sve(bits: int) -> Platform:
    emulator = f"qemu-aarch64 -cpu max,sve-default-vector-length={bits // 8}"
    return Platform("sve", "--target=aarch64-linux-gnu", emulator)


def rvv(bits: int) -> Platform:
    # Lanes that the code says it does not care about are filled with ones.
    cpu = f"rv64,v=true,vext_spec=v1.0,vlen={bits},rvv_ta_all_1s=true,rvv_ma_all_1s=true"
    return Platform(
        "rvv", "--target=riscv64-linux-gnu -march=rv64gc -mno-relax", f"qemu-riscv64 -cpu {cpu}"
    )


PLATFORMS = {
    **{
        name: Platform(name, HELIUM, BOARD, FOR_BOARD)
        for name in ("cortex-m55", "cortex-m85", "cortex-m4")
    },
    **{f"sve-{bits}": sve(bits) for bits in (128, 384, 2048)},
    **{f"rvv-{bits}": rvv(bits) for bits in (128, 1024)},
    "neon": Platform("neon", "--target=aarch64-linux-gnu", "qemu-aarch64 -cpu cortex-a53"),
    **{name: Platform(name, "") for name in ("cpu", "x86-64-v2", "x86-64-v3", "x86-64-v4")},
}


def unit_axis(array: np.ndarray) -> int | None:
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


def run(*command: Any, **options: Any) -> bytes:
    done = subprocess.run(
        [str(part) for part in command], capture_output=True, timeout=300, **options
    )
    if done.returncode:
        raise RuntimeError(f"{command} gave {done.returncode}:\n{done.stderr.decode()}")
    return done.stdout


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
        self.macro = re.findall(r"#define (\w+_WORKSPACE_BYTES\(.*?\))", header)[0]

    def thunks(self) -> str:
        locals_ = "".join(
            f"{kind}{name} = *({kind}*)&words_[{k}]; (void){name}; "
            for k, (kind, name) in enumerate(self.parameters)
        )
        passed = [name for _, name in self.parameters] + ["memory_", "bytes_"]
        passed += [f"({kind})&results_[{k}]" for k, (kind, _) in enumerate(self.results)]
        return (
            f'#include "{self.folder / self.name}.h"\n'
            f"static size_t size_{self.name}(Word* words_) {{ {locals_}return {self.macro}; }}\n"
            f"static int call_{self.name}"
            "(Word* words_, void* memory_, size_t bytes_, Word* results_)\n"
            f"{{ {locals_}return {self.name}({', '.join(passed)}); }}\n"
        )

    def entry(self) -> str:
        returns_array = any(kind.endswith("**") for kind, _ in self.results)
        return f"{{size_{self.name}, call_{self.name}, {len(self.results)}, {int(returns_array)}}}"


def step_around_qemu_fault(object_file: Path, request: Sequence[Any], options: Any) -> None:
    """QEMU 7.2 aborts on a truncating vector conversion, unless the float instruction before it
    used the dynamic rounding mode. An object that has one is assembled with an idle one there."""
    if b".rtz." not in run("llvm-objdump-22", "-d", object_file):
        return
    assembly = run(LANEFOLD, "explain", *request, "--source", "asm", **options)
    assembly = re.sub(rb"(?=\tvf\w+\.rtz\.)", rb"\tfcvt.w.s zero, ft0, dyn\n", assembly)
    flags = "--target=riscv64-linux-gnu -march=rv64gcv -mno-relax -c -x assembler -".split()
    run("clang-22", *flags, "-o", object_file, input=assembly)


def compile_kernel(
    file: Path, name: str, target: str, folder: Path, *flags: str, **options: Any
) -> Kernel:
    run(LANEFOLD, "compile", file, name, "--target", target, "-o", folder, *flags, **options)
    if target == "rvv":
        step_around_qemu_fault(
            folder / f"{name}.o", (file, name, "--target", target, *flags), options
        )
    return Kernel(name, folder)


def dtype_of(c_type: str) -> np.dtype:
    name = c_type.removeprefix("const ").strip(" *").removesuffix("_t")
    return np.dtype({"float": "float32", "double": "float64"}.get(name, name))


@dataclass
class Call:
    kernel: Kernel
    arguments: Sequence[Any]

    def __post_init__(self) -> None:
        """Arrays that share memory go into one block."""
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
            address = argument.ctypes.data
            places = [
                (k, address - low)
                for k, (low, high) in enumerate(self.blocks, 1)
                if low <= address < high
            ]
            words += [places[0] if argument.size else (0, 0), *((0, n) for n in argument.shape)]
            for axis, stride in enumerate(argument.strides):
                if f"{name}_stride{axis if argument.ndim > 1 else ''}" in names:
                    words.append((0, stride // argument.itemsize % 2**64))
                else:
                    assert (
                        stride == argument.itemsize or argument.shape[axis] < 2 or not argument.size
                    )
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
        (status,) = struct.unpack("Q", output.read(8))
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
                start = max(start for start in memory if start <= numbers[k])
                strides = [step * dtype.itemsize for step in steps]
                results.append(np.ndarray(shape, dtype, memory[start], numbers[k] - start, strides))
            elif kind not in ("size_t *", "ptrdiff_t *"):
                results.append(np.frombuffer(slots[k], dtype_of(kind))[0])
        return results[0] if len(results) == 1 else tuple(results) or None


def link(calls: Sequence[Call], platform: Platform, folder: Path) -> Path:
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
    flags = f"{platform.clang_flags} -O1 -fno-strict-aliasing -fno-vectorize"
    flags += " -ffreestanding -nostdlib -fuse-ld=lld -I."
    run(
        "clang-22",
        *flags.split(),
        HERE / "runner.c",
        *objects,
        *platform.link_flags.split(),
        "-o",
        "program",
        cwd=folder,
    )
    return folder / "program"


def execute(program: Path, calls: Sequence[Call], platform: Platform, *options: Any) -> list[Any]:
    """What each call returns or raises. The options go to the emulator."""
    is_board = platform.emulator == BOARD
    emulator = platform.emulator.split()
    (program.parent / "output.bin").write_bytes(b"")
    command = [*emulator[:1], *options, *emulator[1:], program]
    done = subprocess.run(command, cwd=program.parent, capture_output=True, timeout=300)
    output = io.BytesIO((program.parent / "output.bin").read_bytes() if is_board else done.stdout)
    results = []
    for call in calls:
        if done.returncode and output.tell() == len(output.getbuffer()):
            shapes = [np.shape(argument) for argument in call.arguments]
            raise RuntimeError(
                f"{call.kernel.name} stopped with {done.returncode} on {shapes}: {done.stderr!r}"
            )
        results.append(call.finish(output, 4 if is_board else 8))
    return results
