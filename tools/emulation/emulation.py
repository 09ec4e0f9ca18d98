"""For tests and benchmarks: lanefold.firmware's harness, on what `lanefold compile` writes."""

import re
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from lanefold.firmware.calls import Call, Kernel, execute, link, type_of
from lanefold.firmware.platforms import HELIUM, PLATFORMS
from lanefold.firmware.platforms import run_tool as run

__all__ = [
    "HELIUM",
    "LANEFOLD",
    "PLATFORMS",
    "Call",
    "Kernel",
    "compile_kernel",
    "execute",
    "link",
    "run",
    "type_of",
]

LANEFOLD = Path(sys.executable).with_name("lanefold")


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
