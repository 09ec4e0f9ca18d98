"""What `explain` returns: a string that IPython and Jupyter show as annotated source."""

from __future__ import annotations

import html
import re
from typing import Any

# Gray and translucent colours read on a light page and on a dark one.
_DIM = "color: gray"
_NOTE = "background: rgba(60, 140, 230, 0.18)"
_WARNING = "background: rgba(240, 160, 30, 0.25)"


def _span(style: str, text: str) -> str:
    return f'<span style="{style}">{html.escape(text)}</span>'


def _line_as_html(line: str) -> str:
    if remark := re.fullmatch(r"( +\| \s*)(\^ .*)", line):
        is_costly = re.match(r"\^ (warning|temporary|not )", remark[2])
        return _span(_DIM, remark[1]) + _span(_WARNING if is_costly else _NOTE, remark[2])
    if source := re.fullmatch(r"( *\d+ \|)(.*)", line):
        return _span(_DIM, source[1]) + html.escape(source[2])
    return html.escape(line)


class Report(str):
    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(str(self))

    def _repr_html_(self) -> str:
        lines = "\n".join(map(_line_as_html, self.split("\n")))
        return f'<pre style="line-height: 1.4">{lines}</pre>'
