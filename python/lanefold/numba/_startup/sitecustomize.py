"""A child of a process that has switched to Lanefold finds this on its PYTHONPATH, and follows."""

import importlib.machinery
import importlib.util
import os
import sys


class _Switch:
    """Waits for the first use, so that a child which has none starts as fast as ever."""

    def __init__(self, packages: list[str]) -> None:
        self._packages = packages

    def find_spec(
        self, name: str, path: object = None, target: object = None
    ) -> importlib.machinery.ModuleSpec | None:
        is_wanted = name in ("numba", "llvmlite", *self._packages)
        if not is_wanted or importlib.util.find_spec("lanefold") is None:
            return None
        sys.meta_path.remove(self)
        importlib.import_module("lanefold.numba").install(*self._packages)
        specs = (finder.find_spec(name, path) for finder in list(sys.meta_path))  # type: ignore[arg-type]
        return next(filter(None, specs), None)


def _start() -> None:
    if packages := os.environ.get("LANEFOLD_NUMBA"):
        sys.meta_path.insert(0, _Switch([] if packages == "*" else packages.split(",")))
    # This file hides the one that the installation may have.
    here = os.path.realpath(os.path.dirname(__file__))
    others = [path for path in sys.path if os.path.realpath(path) != here]
    hidden = importlib.machinery.PathFinder.find_spec("sitecustomize", others)
    if hidden and hidden.loader:
        sys.modules["sitecustomize"] = importlib.util.module_from_spec(hidden)
        hidden.loader.exec_module(sys.modules["sitecustomize"])


_start()
