"""Prints text, tables and JSON. Control characters are spelled out, so that no text can drive the terminal."""

import json
import sys
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from datetime import datetime, tzinfo

from yabby.core.notices import Notice
from yabby.core.text import escape_controls, fix_surrogates

_translator: ContextVar[Callable[[str], str]] = ContextVar("translator", default=lambda text: text)


def translate_with(translator: Callable[[str], str]) -> None:
    """Have every `Notice` that this command prints put through `translator`."""
    _translator.set(translator)


def translated(text: str) -> str:
    """Return a `Notice` in the owner's language. `out`, `warn` and `table` do this themselves."""
    return _translator.get()(text) if isinstance(text, Notice) else text


def out(text: str) -> None:
    print(escape_controls(translated(text)))


def warn(text: str) -> None:
    print(escape_controls(translated(text)), file=sys.stderr)


def print_json(value: object) -> None:
    print(fix_surrogates(json.dumps(value, ensure_ascii=False, indent=2)))


def print_result(as_json: bool, value: object, text: str) -> None:
    """Print a command's result: `value` if JSON was asked for, and otherwise `text`."""
    print_json(value) if as_json else out(text)


def table(heading: list[str], rows: list[list[str]], right: Sequence[int] = (), if_empty: str = "") -> str:
    """Lay out rows in columns. The columns in `right` are aligned right. `if_empty` stands for a table of no rows."""
    from rich.cells import cell_len

    lines = [[*map(translated, each)] for each in ([heading, *rows] if heading else rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]

    def padded(column: int, cell: str) -> str:
        gap = " " * (widths[column] - cell_len(cell))
        return gap + cell if column in right else cell + gap

    text = "\n".join("  ".join(padded(*each) for each in enumerate(line)).rstrip() for line in lines)
    return if_empty if if_empty and not rows else text


def timestamp(moment: datetime | None, zone: tzinfo) -> str | None:
    """Return a time as the JSON output spells it."""
    return moment.astimezone(zone).isoformat(timespec="seconds") if moment else None
