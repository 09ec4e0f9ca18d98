"""The text of the files that hold kernels, as it was when each kernel was defined."""

from __future__ import annotations

import types
from _weakref import ref  # `weakref` itself would be half of the time to import lanefold

# In the globals of a function that came out of a pickle: its source, which is in no file.
OWN_TEXT = "__lanefold_source__"


class Snapshot:
    """It is found by its file's name for as long as a kernel holds it."""

    def __init__(self, lines: list[str]) -> None:
        self.lines = lines


_snapshots: dict[str, list[ref[Snapshot]]] = {}


def _read(function: types.FunctionType) -> list[str]:
    import linecache  # brings in `re`, which importing lanefold should not

    filename = function.__code__.co_filename
    linecache.checkcache(filename)
    return linecache.getlines(filename, function.__globals__)


def _remembered(filename: str) -> list[Snapshot]:
    return [snapshot for held in _snapshots.get(filename, [])[::-1] if (snapshot := held())]


def remember(function: types.FunctionType) -> Snapshot:
    filename = function.__code__.co_filename
    lines = [] if OWN_TEXT in function.__globals__ else _read(function)
    for snapshot in _remembered(filename):
        if snapshot.lines == lines:
            return snapshot

    def forget(held: ref[Snapshot], snapshots: dict[str, list[ref[Snapshot]]] = _snapshots) -> None:
        snapshots[filename].remove(held)
        if not snapshots[filename]:
            del snapshots[filename]

    snapshot = Snapshot(lines)
    held = ref(snapshot, forget)
    _snapshots.setdefault(filename, []).append(held)
    return snapshot


def candidates(function: types.FunctionType) -> list[list[str]]:
    """The lines of each text that may hold the function; none if Python has no source."""
    if OWN_TEXT in function.__globals__:
        return [[line + "\n" for line in function.__globals__[OWN_TEXT].split("\n")[:-1]]]
    known = [snapshot.lines for snapshot in _remembered(function.__code__.co_filename)]
    return [lines for lines in (*known, _read(function)) if lines]
