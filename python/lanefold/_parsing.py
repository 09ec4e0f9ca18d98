"""Parses Python, one thread at a time.

Python 3.11 counts the depth of a tree in one place for all threads, and raises SystemError if a
finalizer lets another thread parse meanwhile.
"""

import ast
import os
import threading
from typing import Any

_lock = threading.RLock()
os.register_at_fork(
    before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
)


def parse(text: str) -> ast.Module:
    with _lock:
        return ast.parse(text)


def parse_literal(text: str) -> Any:
    with _lock:
        return ast.literal_eval(text)
