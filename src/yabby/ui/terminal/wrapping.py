"""Lays out text for a terminal of any width, in English or Chinese."""

import re
from collections.abc import Iterator, Sequence

from rich.cells import cell_len

_WIDE = "\u2e80-\u9fff\uff00-\uffef"
# Chinese can be broken after any character, except before a closing mark or after an opening one.
# A `command` stays whole, so that it can be copied.
_UNBREAKABLE = re.compile(rf"\s*[（「“]*(?:`[^`]*`[.,:]?|[{_WIDE}]|[^\s{_WIDE}]+)[，。、；：！？）」”]*")
_NARROWEST_TEXT = 30
_INDENT = 2


def two_columns(rows: Sequence[tuple[str, str]], width: int) -> Iterator[str]:
    """Yield each name with its text wrapped beside it, or under it if the terminal is too narrow for that."""
    column = max(cell_len(name) for name, _ in rows) + _INDENT
    is_beside = width - column >= _NARROWEST_TEXT
    indent = column if is_beside else _INDENT
    for name, text in rows:
        lines = [" " * indent + each for each in wrapped(text, width - indent)]
        yield from [name + lines[0][cell_len(name) :], *lines[1:]] if is_beside else [name, *lines]


def wrapped(text: str, width: int) -> list[str]:
    """Break one line between words. A word that is too long, such as an address, is left whole."""
    lines = [""]
    for piece in _UNBREAKABLE.findall(text):
        if lines[-1] and cell_len(lines[-1] + piece) > width:
            lines.append(piece.lstrip())
        else:
            lines[-1] += piece
    return lines
