"""What a running kernel asks of Python: `do_` and the name in src/front/library's `ask`."""

from __future__ import annotations

import time
from typing import Any

import numpy as np

from ._messages import formatted_field
from ._random import parts_of_held
from ._records import Handle

do_field = formatted_field
do_repr = repr
do_str = str


def do_print(values: tuple[object, ...], sep: str | None, end: str | None, flush: bool) -> None:
    print(*values, sep=sep, end=end, flush=flush)


def do_call(function: Handle, *arguments: object) -> Any:
    return function.value(*arguments)


def do_method(text: str, name: str, *arguments: object) -> Any:
    return getattr(text, name)(*arguments)


def do_format_by(text: str, values: tuple[object, ...], named: Any) -> str:
    return text.format(*values, **dict(named))


def _plain(value: object) -> object:
    if type(value) not in (str, int, float, bool, type(None), np.int64, np.float64, np.float32):
        raise NotImplementedError(
            f"a kernel cannot read a {type(value).__name__} from an exception"
        )
    return value


def do_arguments(error: BaseException) -> list[object]:
    return [_plain(each) for each in error.args]


def do_attribute(error: BaseException, name: str) -> list[object]:
    return [_plain(getattr(error, name))] if hasattr(error, name) else []


def do_clock(name: str) -> object:
    return getattr(time, name)()


def do_encode(text: str, *options: str) -> object:
    return np.frombuffer(bytearray(text.encode(*options)), np.uint8)


def do_decode(items: Any, *options: str) -> str:
    return bytes(items).decode(*options)


def do_float(text: str) -> float | None:
    """The kernel raises the error, so that its own `try` can catch it."""
    try:
        return float(text)
    except ValueError:
        return None


def do_int(text: str, base: int) -> int | None:
    """False stands for an int of more than 64 bits."""
    try:
        number = int(text, base)
    except ValueError:
        return None
    return number if -(2**63) <= number < 2**63 else False


def do_ticks(kind: str, text: str, unit: Any) -> int:
    return int((np.datetime64 if kind == "M" else np.timedelta64)(text, unit).astype(np.int64))


def do_draw(source: Handle, name: str, dtype: Any, values: tuple[Any, ...], named: Any) -> object:
    """An array, or the message of a ValueError."""
    try:
        return np.asarray(getattr(source.value, name)(*values, **dict(named)), dtype, "C")
    except ValueError as error:
        return str(error)


def do_new_generator(seed: Any) -> tuple[Handle, int, int]:
    return parts_of_held(np.random.default_rng(seed))


def do_seed(source: Handle, seed: Any) -> None:
    source.value.seed(seed)


def do_sample(source: Handle, count: int, k: int) -> object:
    return np.array(source.value.sample(range(count), k), np.int64)
