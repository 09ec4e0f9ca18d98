"""The modules within Numba from which packages import what its top level also has."""

from __future__ import annotations

import functools
import importlib
import types
from typing import Any

from . import _kinds, _lapack, _typing, config, errors, extending, typed
from . import types as type_module
from ._cfunc import CFunc
from ._dispatcher import Dispatcher, jit, njit
from ._gufuncs import GUFunc, guvectorize
from ._lowlevel import module_of_placeholders
from ._stencil import StencilFunc, stencil
from ._switch import inner_modules
from ._ufuncs import DUFunc, vectorize


def _signature(return_type: _kinds.Type, *args: _kinds.Type) -> _kinds.Signature:
    return _kinds.Signature(return_type, args)


def _normalized(signature: object) -> tuple[object, object]:
    own = _typing.as_signature(signature)
    return own.args, own.return_type


_SIGNATURES = {"signature": _signature, "Signature": _kinds.Signature}

_SAME: dict[str, types.ModuleType] = {
    "core.config": config,
    "core.errors": errors,
    "core.extending": extending,
    "core.types": type_module,
    **{
        f"core.types.{name}": type_module
        for name in "abstract containers functions misc npytypes scalars".split()
    },
}

_MEMBERS: dict[str, dict[str, object]] = {
    "core": {},
    "core.ccallback": {"CFunc": CFunc},
    "core.decorators": {"jit": jit, "njit": njit},
    "core.dispatcher": {"Dispatcher": Dispatcher},
    "core.registry": {"CPUDispatcher": Dispatcher},
    "core.sigutils": {"normalize_signature": _normalized},
    "core.typing": _SIGNATURES,
    "np": {},
    "np.linalg": {"_LAPACK": _lapack.Lapack},
    "np.numpy_support": {
        "as_dtype": _typing.as_dtype,
        "from_dtype": _typing.from_dtype,
        "is_nonelike": lambda kind: (
            kind is None or isinstance(kind, _kinds.NoneType | _kinds.Omitted)
        ),
    },
    "np.ufunc": {"vectorize": vectorize, "guvectorize": guvectorize},
    "np.ufunc.decorators": {"vectorize": vectorize, "guvectorize": guvectorize},
    "np.ufunc.dufunc": {"DUFunc": DUFunc},
    "np.ufunc.gufunc": {"GUFunc": GUFunc},
    "np.ufunc.tbbpool": {},  # packages import it to learn that threads are safe
    "stencils": {},
    "stencils.stencil": {"stencil": stencil, "StencilFunc": StencilFunc},
    "typed.typeddict": {"Dict": typed.Dict},
    "typed.typedlist": {"List": typed.List},
}

# These and all within them hold only placeholders, apart from the members that are given.
_LOW_LEVEL: dict[str, dict[str, Any]] = {
    "core.base": {},
    "core.boxing": {},
    "core.cgutils": {},
    "core.datamodel": {},
    "core.imputils": {"lower_builtin": extending.lower_builtin},
    "core.pythonapi": {},
    "core.serialize": {},
    "core.typing.templates": _SIGNATURES,
    "core.typing.typeof": {"typeof": _typing.typeof},
    "cpython": {},
    "cuda": {},
    "experimental.structref": {},
    "np.arrayobj": {},
    "np.unsafe": {},
}
_REAL = ("config", "cuda", "errors", "experimental", "extending", "typed", "types")


@functools.cache
def module_at(path: str) -> types.ModuleType | None:
    """By its name after "numba."."""
    if path in _REAL:
        return importlib.import_module(f"{__package__}.{path}")
    if path in _SAME:
        return _SAME[path]
    if path in _MEMBERS:
        module = types.ModuleType(f"numba.{path}")
        vars(module).update(_MEMBERS[path], __getattr__=inner_modules(path))
        return module
    if any(f"{path}.".startswith(f"{name}.") for name in _LOW_LEVEL):
        return module_of_placeholders(f"numba.{path}", **_LOW_LEVEL.get(path, {}))
    return None
