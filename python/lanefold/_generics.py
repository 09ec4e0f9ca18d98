"""Functions that choose their code by the types of their arguments.

src/front/lowering/generics.cpp writes the types, and reads the answer as an attribute of that name.
"""

from __future__ import annotations

from typing import Any


def _is_numbas(value: object) -> bool:
    return any(
        (kind.__module__, kind.__name__) == ("numba.core.dispatcher", "Dispatcher")
        for kind in type(value).__mro__
    )


def is_generic(value: object) -> bool:
    return hasattr(type(value), "__lanefold_choose__") or _is_numbas(value)


def choose(generic: Any, types: str) -> None:
    # A refusal is not final, since the program may define what was missing.
    if not isinstance(vars(generic).get(types, ""), str):
        return
    from ._parsing import parse_literal

    chooser = generic
    if _is_numbas(generic):
        from .numba._real import stand_in_for

        chooser = stand_in_for(generic)
    vars(generic)[types] = chooser.__lanefold_choose__(*parse_literal(types))
