"""The emulated machines, and the outside programs that build for them and run them."""

from __future__ import annotations

import functools
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

HERE = Path(__file__).parent
LONGEST_WAIT = 300  # seconds


class ToolError(RuntimeError):
    """An outside program is missing, or has failed."""


def program(*names: str, package: str) -> str:
    for name in names:
        if shutil.which(name):
            return name
    raise ToolError(f"{names[-1]} is not on the PATH; Debian has it in the package {package}")


def run_tool(*command: object, **options: Any) -> bytes:
    parts = [str(part) for part in command]
    done = subprocess.run(parts, capture_output=True, timeout=LONGEST_WAIT, **options)
    if done.returncode:
        raise ToolError(f"{parts} gave {done.returncode}:\n{done.stderr.decode()}")
    return bytes(done.stdout)


@functools.cache
def helper_library(compiler: str) -> str:
    """The libgcc of a cross compiler with its flags, for arithmetic that a processor lacks."""
    name, *flags = compiler.split()
    found = program(name, package=f"gcc-{name.removesuffix('-gcc')}")
    return run_tool(found, *flags, "-print-libgcc-file-name").decode().strip()


@dataclass(frozen=True)
class Board:
    """Where a machine with no operating system starts, and 16 MiB or more of its memory."""

    vectors: int
    memory: int
    compiler: str
    guards_blocks: bool = False  # it has Armv8-M's protection unit, and room to keep them apart


@dataclass(frozen=True)
class Platform:
    target: str
    clang_flags: str
    emulator: str = ""
    board: Board | None = None

    def link_flags(self) -> list[str]:
        if self.board is None:
            return ["-static"]
        return [
            f"-DMEMORY={self.board.memory:#x}U",
            *["-DGUARDS_BLOCKS"] * self.board.guards_blocks,
            f"-T{HERE / 'board.ld'}",
            f"-Wl,--defsym=VECTORS={self.board.vectors}",
            f"-Wl,--defsym=PROGRAM={self.board.memory + 1024}",
            helper_library(self.board.compiler),
        ]

    def command(self, executable: Path, *options: object) -> list[str]:
        if not self.emulator:
            return [str(executable)]
        name, *own = self.emulator.split()
        is_system = name.startswith("qemu-system")
        package = name.replace("riscv32", "misc") if is_system else "qemu-user"
        return [program(name, package=package), *map(str, options), *own, str(executable)]


HEADLESS = "-display none -serial none -monitor none -semihosting -kernel"


def cortex(cpu: str, triple: str, machine: str, board: Board) -> Platform:
    flags = f"--target={triple} -mcpu={cpu}"
    return Platform(cpu, flags, f"qemu-system-arm -M {machine} {HEADLESS}", board)


def helium(cpu: str) -> Platform:
    """QEMU has a board only for the M55, which runs the same instructions as the M52 and M85."""
    board = Board(0, 0x60000000, WITH_FPU, guards_blocks=True)
    return Platform(cpu, HELIUM, f"qemu-system-arm -M mps3-an547 {HEADLESS}", board)


def sve(bits: int) -> Platform:
    emulator = f"qemu-aarch64 -cpu max,sve-default-vector-length={bits // 8}"
    return Platform("sve", "--target=aarch64-linux-gnu", emulator)


def rvv(bits: int) -> Platform:
    # Lanes that the code says it does not care about are filled with ones.
    cpu = f"rv64,v=true,vext_spec=v1.0,vlen={bits},rvv_ta_all_1s=true,rvv_ma_all_1s=true"
    return Platform(
        "rvv", "--target=riscv64-linux-gnu -march=rv64gc -mno-relax", f"qemu-riscv64 -cpu {cpu}"
    )


HELIUM = "--target=thumbv8.1m.main-none-eabihf -mcpu=cortex-m55"
WITH_FPU = "arm-none-eabi-gcc -mcpu=cortex-m4 -mfloat-abi=hard"
MICROCONTROLLERS = [
    Platform(
        "rv32imc",
        "--target=riscv32-none-elf -march=rv32imc -mno-relax",
        f"qemu-system-riscv32 -M virt -cpu rv32,f=false,d=false,a=false -bios none {HEADLESS}",
        Board(0x80000000, 0x80000000, "riscv64-unknown-elf-gcc -march=rv32im -mabi=ilp32"),
    ),
    # An M0, which has the same instructions, and here more memory than the real board.
    cortex(
        "cortex-m0plus",
        "thumbv6m-none-eabi",
        "microbit -global nrf51-soc.sram-size=0x1000000",
        Board(0, 0x20000000, "arm-none-eabi-gcc -mcpu=cortex-m0plus"),
    ),
    cortex("cortex-m4", "thumbv7em-none-eabihf", "mps2-an386", Board(0, 0x21000000, WITH_FPU)),
    cortex("cortex-m7", "thumbv7em-none-eabihf", "mps2-an500", Board(0, 0x60000000, WITH_FPU)),
    cortex(
        "cortex-m33",
        "thumbv8m.main-none-eabihf",
        "mps3-an524 -global sse-200.CPU0_FPU=on -global sse-200.CPU0_DSP=on",
        Board(0x10000000, 0x60000000, WITH_FPU, guards_blocks=True),
    ),
    *map(helium, ("cortex-m52", "cortex-m55", "cortex-m85")),
]
PLATFORMS = {
    **{platform.target: platform for platform in MICROCONTROLLERS},
    **{f"sve-{bits}": sve(bits) for bits in (128, 384, 2048)},
    **{f"rvv-{bits}": rvv(bits) for bits in (128, 1024)},
    "neon": Platform("neon", "--target=aarch64-linux-gnu", "qemu-aarch64 -cpu cortex-a53"),
    **{name: Platform(name, "") for name in ("cpu", "x86-64-v2", "x86-64-v3", "x86-64-v4")},
}
