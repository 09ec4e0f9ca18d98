"""The text of the files that hold kernels, as it was when each kernel was defined."""

import types

_texts: dict[str, str] = {}


def read(function: types.FunctionType) -> str:
    """The text of the function's file as it is now; empty if Python has none."""
    import linecache  # brings in `re`, which importing lanefold should not

    filename = function.__code__.co_filename
    linecache.checkcache(filename)
    return "".join(linecache.getlines(filename, function.__globals__))


def remember(function: types.FunctionType) -> None:
    _texts[function.__code__.co_filename] = read(function)


def remembered(function: types.FunctionType) -> str:
    return _texts.get(function.__code__.co_filename, "")
