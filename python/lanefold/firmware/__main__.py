"""Runs a Python file, and then exports its kernels or tries one on an emulated board."""

from __future__ import annotations

import argparse
import ast
import runpy
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np

from .. import CompileError, Kernel, kernel
from . import ToolError, run


def parser() -> argparse.ArgumentParser:
    top = argparse.ArgumentParser("python -m lanefold.firmware", description=__doc__)
    commands = top.add_subparsers(dest="command", required=True)
    export = commands.add_parser("export", help="write an object and a header for each kernel")
    trial = commands.add_parser("run", help="call a kernel under QEMU, and compare it with Python")
    for command, target in ((export, "cpu"), (trial, "cortex-m55")):
        command.add_argument("file", type=Path, help="it is run, but not as __main__")
        command.add_argument("--target", default=target, help="see `lanefold targets`")
        command.add_argument("--math", choices=("accurate", "reproducible", "fast"))
        command.add_argument("--no-bounds", action="store_true", help="every index is in range")
        command.add_argument("--no-overlap", action="store_true", help="no written array overlaps")
        command.add_argument("--small", action="store_true", help="make the code small")
    export.add_argument("kernels", nargs="+", metavar="kernel")
    export.add_argument("--signature", help="argument types, in place of annotations")
    export.add_argument("-o", "--output", required=True, help="the folder to write to")
    trial.add_argument("kernels", nargs=1, metavar="kernel")
    trial.add_argument(
        "arguments", nargs="*", help="each a .npy file, a number, or a name that the file defines"
    )
    trial.add_argument("--tolerance", type=float, help="as a share of an array's largest element")
    return top


def kernel_named(name: str, names: dict[str, Any], options: argparse.Namespace) -> Kernel[..., Any]:
    if not callable(function := names.get(name)):
        raise ValueError(f"{options.file} defines no function `{name}`")
    own = getattr(function, "_options", {})
    math = options.math or own.get("math", "accurate")
    return kernel(function, math=math, bounds=own.get("bounds", True) and not options.no_bounds)


def argument_from(text: str, names: dict[str, Any]) -> Any:
    if text.endswith(".npy"):
        return np.load(text)
    try:
        return names[text] if text in names else ast.literal_eval(text)
    except (SyntaxError, ValueError):
        raise ValueError(f"{text!r} is no .npy file, number or name of the file") from None


def carry_out(options: argparse.Namespace, names: dict[str, Any]) -> int:
    kernels = {name: kernel_named(name, names, options) for name in options.kernels}
    shared = {"target": options.target, "overlap": not options.no_overlap, "small": options.small}
    if options.command == "export":
        for name, one in kernels.items():
            one.export(options.output, signature=options.signature, name=name, **shared)
        return 0
    arguments = [argument_from(text, names) for text in options.arguments]
    report = run(*kernels.values(), *arguments, tolerance=options.tolerance, **shared)
    print(report)
    return 1 if report.differences else 0


def main() -> int:
    options = parser().parse_args()
    if not options.file.is_file():
        print(f"there is no file {options.file}", file=sys.stderr)
        return 2
    sys.path.insert(0, str(options.file.absolute().parent))
    sys.argv = [str(options.file)]
    names = runpy.run_path(str(options.file.absolute()), run_name=options.file.stem)
    try:
        return carry_out(options, names)
    except CompileError as error:
        print(error, file=sys.stderr)
        return 1
    except (
        OSError,
        OverflowError,
        ToolError,
        TypeError,
        ValueError,
        subprocess.TimeoutExpired,
    ) as error:
        print(error, file=sys.stderr)
        return 2


if __name__ == "__main__":
    sys.exit(main())
