"""The modules within Numba from which packages import what its top level also has."""

from __future__ import annotations

import functools
import importlib
import types
from typing import Any

import numpy as np

from . import _helpers, _kinds, _lapack, _threads, _typing, config, errors, extending, typed
from . import types as type_module
from ._cfunc import CFunc, carray, cfunc, farray
from ._dispatcher import Dispatcher, jit, njit
from ._gufuncs import GUFunc, guvectorize
from ._library import literal_unroll
from ._literals import literally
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
    **{f"core.types.{name}": type_module for name in type_module._INNER_MODULES},
}

_MEMBERS: dict[str, dict[str, object]] = {
    "core": {},
    "core.ccallback": {"CFunc": CFunc},
    "core.dispatcher": {"Dispatcher": Dispatcher},
    "core.sigutils": {"normalize_signature": _normalized},
    "core.typing": _SIGNATURES,
    "misc": {},
    "misc.special": {
        "literal_unroll": literal_unroll,
        "literally": literally,
        "pndindex": _threads.pndindex,
        "prange": _threads.prange,
        "typeof": _typing.typeof,
    },
    "np": {},
    "np.extensions": {"cross2d": _helpers.cross2d},
    "np.linalg": {"_LAPACK": _lapack.Lapack},
    "np.numpy_support": {
        "as_dtype": _typing.as_dtype,
        "carray": carray,
        "farray": farray,
        "numpy_version": tuple(map(int, np.__version__.split(".")[:2])),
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
    "typed.typedset": {"Set": typed.Set},
}

# The members that these have beside placeholders.
_LOW_LEVEL: dict[str, dict[str, Any]] = {
    "core.decorators": {"cfunc": cfunc, "jit": jit, "njit": njit, "stencil": stencil},
    "core.imputils": {"lower_builtin": extending.lower_builtin},
    "core.registry": {"CPUDispatcher": Dispatcher},
    "core.typing.templates": _SIGNATURES,
    "core.typing.typeof": {"typeof": _typing.typeof},
    "cpython": {},
    "cpython.unsafe": {},
    "cpython.unsafe.numbers": {
        "leading_zeros": _helpers.leading_zeros,
        "trailing_zeros": _helpers.trailing_zeros,
    },
    "cpython.unsafe.tuple": {"tuple_setitem": _helpers.tuple_setitem},
    "np.ufunc.parallel": {
        name: getattr(_threads, name)
        for name in ("get_num_threads", "get_thread_id", "set_num_threads", "threading_layer")
    },
    "np.unsafe": {},
    "np.unsafe.ndarray": {"to_fixed_tuple": _helpers.to_fixed_tuple},
    "parfors": {},
}
# Any other module within these holds only placeholders.
_WITH_INNER_PARTS = ("core", "cpython", "cuda", "experimental", "misc", "np", "parfors")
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
    if path.partition(".")[0] in _WITH_INNER_PARTS:
        inner = [name for name in _LOW_LEVEL if name.rpartition(".")[0] == path]
        modules = {name.rpartition(".")[2]: module_at(name) for name in inner}
        return module_of_placeholders(f"numba.{path}", **modules, **_LOW_LEVEL.get(path, {}))
    return None
