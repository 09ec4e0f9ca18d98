"""Answers `import numba` with this package, here and in child processes."""

from __future__ import annotations

import builtins
import importlib.machinery
import importlib.util
import os
import sys
import types
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ._lowlevel import module_of_placeholders

_OWN = "lanefold.numba"
_VARIABLE = "LANEFOLD_NUMBA"  # for children: "*", or the packages with commas between
_STARTUP = os.path.join(os.path.dirname(__file__), "_startup")

_packages: set[str] = set()
_is_for_all = False
_pythons_import = builtins.__import__


def _module_named(name: str) -> types.ModuleType | None:
    from ._modules import module_at

    if name.partition(".")[0] == "llvmlite":
        return module_of_placeholders(name)
    path = name.removeprefix("lanefold.").removeprefix("numba").lstrip(".")
    return module_at(path) if path else sys.modules[_OWN]


def inner_modules(parent: str) -> Callable[[str], Any]:
    """The `__getattr__` of a module, since Numba has all of its own imported."""

    def find(name: str) -> types.ModuleType:
        full_name = ".".join(filter(None, ("numba", parent, name)))
        module = None if name.startswith("_") else _module_named(full_name)
        if module is None:
            raise AttributeError(f"`{full_name}` is not part of lanefold.numba")
        return module

    return find


class _Finder:
    """Its modules exist already, under other names."""

    def find_spec(
        self, name: str, path: object = None, target: object = None
    ) -> importlib.machinery.ModuleSpec | None:
        top = name.partition(".")[0]
        if name.startswith(f"{_OWN}."):
            is_mine = not name.rpartition(".")[2].startswith("_")
        elif top == "llvmlite":  # one that is installed may have other users
            is_mine = _is_for_all and self._lacks_llvmlite()
        else:
            is_mine = _is_for_all and top == "numba"
        if not is_mine:
            return None
        if _module_named(name) is None:
            raise ModuleNotFoundError(f"`{name}` is not part of lanefold.numba", name=name)
        return importlib.machinery.ModuleSpec(name, self, is_package=True)  # type: ignore[arg-type]

    def _lacks_llvmlite(self) -> bool:
        return importlib.machinery.PathFinder.find_spec("llvmlite") is None

    def create_module(self, spec: importlib.machinery.ModuleSpec) -> None:
        return None

    def exec_module(self, module: types.ModuleType) -> None:
        own: Any = _module_named(module.__name__)
        vars(own).setdefault("__path__", [])
        sys.modules[module.__name__] = own


def _import(
    name: str,
    globals: Mapping[str, Any] | None = None,
    locals: Mapping[str, Any] | None = None,
    fromlist: Sequence[str] | None = (),
    level: int = 0,
) -> types.ModuleType:
    if level == 0 and globals and name.partition(".")[0] == "numba":
        importer = f"{globals.get('__name__')}."
        if any(importer.startswith(f"{package}.") for package in _packages):
            module = importlib.import_module(f"lanefold.{name}")
            return module if fromlist else sys.modules[_OWN]
    return _pythons_import(name, globals, locals, fromlist, level)


def _tell_children() -> None:
    os.environ[_VARIABLE] = "*" if _is_for_all else ",".join(sorted(_packages))
    paths = list(filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep)))
    if _STARTUP not in paths:
        os.environ["PYTHONPATH"] = os.pathsep.join((_STARTUP, *paths))


def install(*packages: str) -> None:
    """From now on `import numba` gives this package: everywhere, or in the packages named."""
    global _is_for_all, _pythons_import
    own = sys.modules[_OWN]
    if sys.modules.get("numba", own) is not own:
        late = [name for name in packages if name in sys.modules and name not in _packages]
        if not packages or (late := [name for name in late if name != "__main__"]):
            raise RuntimeError(f"call install() before {(late or ['numba'])[0]} is imported")
    if packages and builtins.__import__ is not _import:
        _pythons_import, builtins.__import__ = builtins.__import__, _import
    _packages.update(packages)
    if not packages:
        _is_for_all = True
    _tell_children()


def find_inner_modules() -> None:
    sys.meta_path.insert(0, _Finder())
