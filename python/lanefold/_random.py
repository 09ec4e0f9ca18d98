"""NumPy's random generators, as records of src/front/library/draws.py.

A kernel draws from the generator's own memory, and holds its lock meanwhile.
"""

from __future__ import annotations

import ctypes
import functools
from typing import Any

import numpy as np

from ._foreign import c_function
from ._records import Handle, Record
from ._ziggurat import layers

# The C functions that NumPy exports, by what they give and take after the bit generator.
_SIGNATURES = {
    "d": "standard_uniform standard_normal standard_exponential standard_cauchy",
    "dd": "exponential standard_gamma chisquare standard_t rayleigh weibull pareto power",
    "ddd": "normal lognormal gamma beta laplace logistic gumbel f wald noncentral_chisquare",
    "dddd": "triangular",
    "ld": "poisson geometric zipf logseries",
    "ldd": "negative_binomial",
    "ldlP": "binomial",
    "LL": "interval",
    "LLLL?": "bounded_uint64",
    "-lP": "standard_uniform_fill standard_normal_fill",
}
_TYPES: dict[str, Any] = {"-": None, "P": (None, False)}
_SIGNATURES_FOR_FLOAT32 = {"f": "standard_uniform standard_normal standard_exponential"}


class _Functions:
    def __init__(self, signatures: dict[str, str], suffix: str = "") -> None:
        library = ctypes.CDLL(np.random._generator.__file__)
        for codes, names in signatures.items():
            result, *rest = (_TYPES[code] if code in _TYPES else np.dtype(code) for code in codes)
            for name in names.split():
                address = ctypes.c_size_t.from_buffer(library[f"random_{name}{suffix}"]).value
                setattr(self, name, c_function(address, result, (np.dtype(np.int64), *rest)))
        address = ctypes.c_size_t.from_buffer(ctypes.memmove).value
        self.memmove = c_function(address, None, (_TYPES["P"], _TYPES["P"], np.dtype(np.int64)))


@functools.cache
def _functions() -> tuple[_Functions, _Functions]:
    return _Functions(_SIGNATURES), _Functions(_SIGNATURES_FOR_FLOAT32, "_f")


def bits_of(generator: Any) -> int:
    address: int = generator._bit_generator.ctypes.bit_generator.value
    return address


def memory_at(address: int, count: int, dtype: type) -> np.ndarray[Any, Any]:
    size = count * np.dtype(dtype).itemsize
    return np.frombuffer(memoryview((ctypes.c_char * size).from_address(address)), dtype)


def _pcg_state_of(bit_generator: Any) -> int:
    return ctypes.c_size_t.from_address(bit_generator.ctypes.state_address).value


@functools.cache
def _knows_layout_of_pcg() -> bool:
    probe = np.random.PCG64(0)
    words = memory_at(_pcg_state_of(probe), 4, np.uint64)
    own = probe.state["state"]
    return int.from_bytes(words.tobytes(), "little") == own["state"] | own["inc"] << 128


def pcg_of(generator: Any) -> int:
    """The address of its state and increment if it is a PCG64, and else 0."""
    is_pcg = type(generator._bit_generator) is np.random.PCG64 and _knows_layout_of_pcg()
    return _pcg_state_of(generator._bit_generator) if is_pcg else 0


@functools.cache
def _offset_of_spare() -> int:
    """Where a RandomState keeps its second normal draw, after the int that says that it has one.
    `get_state` would take 50 microseconds in each call."""
    probe = np.random.RandomState(0)
    probe.standard_normal()
    words = memory_at(id(probe), type(probe).__basicsize__ // 8, np.int64)
    (place,) = np.flatnonzero(words.view(np.float64) == probe.get_state(legacy=False)["gauss"])
    if words[place - 1] & 0xFFFFFFFF != 1:
        raise TypeError("a kernel cannot take the RandomState of this version of NumPy")
    return 8 * int(place)


@functools.lru_cache(maxsize=16)
def _record(source: Any, bit_generator: Any) -> Record:
    names: tuple[str, ...] = ("c", "c_for_float32", "handle", "bits")
    constants = (*_functions(), Handle(source))
    if type(source) is np.random.Generator:
        return Record(
            "RandomGenerator", (*names, "pcg"), constants, (bits_of(source), pcg_of(source))
        )
    if type(bit_generator) is not np.random.MT19937:
        raise TypeError("a kernel takes a RandomState only over MT19937; use a Generator")
    words = memory_at(bit_generator.ctypes.state_address, 625, np.uint32)
    spare = id(source) + _offset_of_spare()
    values = words, memory_at(spare - 8, 1, np.int32), memory_at(spare, 1, np.float64)
    names += ("words", "has_spare", "spare")
    return Record("RandomState", names, constants, (bits_of(source), *values))


def _half_of(bit_generator: Any) -> np.ndarray[Any, Any]:
    """Whether 32 bits of a PCG64 are waiting, and those bits."""
    return memory_at(bit_generator.ctypes.state_address + 8, 2, np.uint32)


@functools.cache
def _knows_place_of_half() -> bool:
    probe = np.random.PCG64(0)
    np.random.Generator(probe).random(dtype=np.float32)
    return list(_half_of(probe)) == [1, probe.state["uinteger"]]


@functools.lru_cache(maxsize=16)
def _record_for_gpu(source: Any, bit_generator: Any) -> Record:
    if not pcg_of(source) or not _knows_place_of_half():
        raise TypeError("a GPU kernel takes a Generator only over PCG64, NumPy's default")
    state = memory_at(pcg_of(source), 4, np.uint64), _half_of(bit_generator)
    names = "handle", "bits", "words", "half", "edges", "widths", "heights"
    return Record("DeviceGenerator", names, (Handle(source),), (bits_of(source), *state, *layers()))


def of_source(source: Any, locks: dict[int, object], is_for_gpu: bool) -> Record:
    bit_generator = source._bit_generator
    locks[id(bit_generator.lock)] = bit_generator.lock
    if is_for_gpu and type(source) is np.random.Generator:
        return _record_for_gpu(source, bit_generator)
    return _record(source, bit_generator)


def parts_of_held(generator: Any) -> tuple[Handle, int, int]:
    """The fields of a HeldGenerator."""
    return Handle(generator), bits_of(generator), pcg_of(generator)


def of_method(source: object, name: str) -> Record:
    return Record("BoundDraw", ("source", "name"), (source, name))


def of_function(name: str) -> Record | None:
    if name == "default_rng":
        return Record("DefaultRng", ("c", "c_for_float32"), _functions())
    method = {"seed": "seed", "ranf": "random_sample", "sample": "random_sample"}.get(name)
    return of_method(np.random.mtrand._rand, method) if method else None
