"""Runs a program with every `import numba` answered by Lanefold."""

from __future__ import annotations

import os
import runpy
import sys
import types

from . import install

_USAGE = """usage: python -m lanefold.numba SCRIPT [ARGUMENT...]
       python -m lanefold.numba -m MODULE [ARGUMENT...]
       python -m lanefold.numba -c CODE [ARGUMENT...]"""


def _run_code(code: str) -> None:
    module = sys.modules["__main__"] = types.ModuleType("__main__")
    exec(compile(code, "<string>", "exec", dont_inherit=True), vars(module))


def main(arguments: list[str]) -> int:
    first = arguments[0] if arguments else ""
    if first in ("-h", "--help"):
        print(_USAGE)
        return 0
    is_option = first in ("-m", "-c")
    if len(arguments) < 1 + is_option or (first.startswith("-") and not is_option):
        print(_USAGE, file=sys.stderr)
        return 2
    if not is_option and not os.path.exists(first):
        print(f"lanefold.numba: there is no file {first}", file=sys.stderr)
        return 2
    install()
    sys.argv = [first, *arguments[1 + is_option :]]
    if first == "-m":
        runpy.run_module(arguments[1], run_name="__main__", alter_sys=True)
    elif first == "-c":
        _run_code(arguments[1])
    else:
        if not sys.flags.safe_path:
            sys.path[0] = os.path.dirname(os.path.realpath(first))
        runpy.run_path(first, run_name="__main__")
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
