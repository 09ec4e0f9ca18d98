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

# The C functions that NumPy exports, by what they give and take after the bit generator.
_SIGNATURES = {
    "d": "standard_uniform standard_normal standard_exponential standard_cauchy",
    "dd": "exponential standard_gamma chisquare standard_t rayleigh weibull pareto",
    "ddd": "normal lognormal gamma beta laplace logistic gumbel",
    "ld": "poisson geometric",
    "ldlP": "binomial",
    "LL": "interval",
    "LLLL?": "bounded_uint64",
}
_SIGNATURES_FOR_FLOAT32 = {"f": "standard_uniform standard_normal standard_exponential"}


class _Functions:
    def __init__(self, signatures: dict[str, str], suffix: str = "") -> None:
        library = ctypes.CDLL(np.random._generator.__file__)  # type: ignore[attr-defined]
        for codes, names in signatures.items():
            result, *rest = ((None, False) if code == "P" else np.dtype(code) for code in codes)
            for name in names.split():
                address = ctypes.c_size_t.from_buffer(library[f"random_{name}{suffix}"]).value
                setattr(self, name, c_function(address, result, (np.dtype(np.int64), *rest)))


@functools.cache
def _functions() -> tuple[_Functions, _Functions]:
    return _Functions(_SIGNATURES), _Functions(_SIGNATURES_FOR_FLOAT32, "_f")


def bits_of(generator: Any) -> int:
    address: int = generator._bit_generator.ctypes.bit_generator.value
    return address


class Loan:
    """A generator for the length of one call. The kernel has it between `lend` and `take_back`."""

    def __init__(self, source: Any) -> None:
        self.source = source
        self.lock = source._bit_generator.lock
        names = ("c", "c_for_float32", "handle", "bits")
        self.record = Record(
            "RandomGenerator", names, (*_functions(), Handle(source)), (bits_of(source),)
        )

    def lend(self) -> None:
        self.lock.acquire()

    def take_back(self) -> None:
        self.lock.release()


class LegacyLoan(Loan):
    """A RandomState keeps its spare normal draw where only `get_state` and `set_state` reach."""

    def __init__(self, source: Any) -> None:
        super().__init__(source)
        if type(source._bit_generator) is not np.random.MT19937:
            raise TypeError("a kernel takes a RandomState only over MT19937; use a Generator")
        address = source._bit_generator.ctypes.state_address
        words = np.frombuffer((ctypes.c_uint32 * 625).from_address(address), np.uint32)
        self.spare, self.spare_when_lent = np.zeros(2), [0.0, 0.0]
        _, names, constants, values = self.record
        self.record = Record(
            "RandomState", (*names, "words", "spare"), constants, (*values, words, self.spare)
        )

    def lend(self) -> None:
        self.spare[:] = self.spare_when_lent = list(self.source.get_state()[3:])
        super().lend()

    def take_back(self) -> None:
        super().take_back()
        has_spare, spare = self.spare.tolist()
        if [has_spare, spare] != self.spare_when_lent:
            state = self.source.get_state()
            self.source.set_state((*state[:3], int(has_spare), spare))


def of_source(source: Any, loans: dict[int, Loan]) -> Record | None:
    kind = {np.random.Generator: Loan, np.random.RandomState: LegacyLoan}.get(type(source))
    if kind is None:
        return None
    if id(source) not in loans:
        loans[id(source)] = kind(source)
    return loans[id(source)].record


def of_method(source: object, name: str) -> Record:
    return Record("BoundDraw", ("source", "name"), (source, name))


def of_function(name: str) -> Record | None:
    if name == "default_rng":
        return Record("DefaultRng", ("c", "c_for_float32"), _functions())
    method = {"seed": "seed", "ranf": "random_sample", "sample": "random_sample"}.get(name)
    return of_method(np.random.mtrand._rand, method) if method else None  # type: ignore[attr-defined]
