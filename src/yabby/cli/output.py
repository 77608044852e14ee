"""Plain output. Text from a model or a file must not be able to drive the terminal."""

import json
import sys

from yabby.core.text import harmless, mend

__all__ = ["harmless", "out", "print_json", "table", "warn"]


def out(text: str) -> None:
    print(harmless(text))


def warn(text: str) -> None:
    print(harmless(text), file=sys.stderr)


def print_json(value: object) -> None:
    print(mend(json.dumps(value, ensure_ascii=False, indent=2)))


def table(rows: list[list[str]], right: tuple[int, ...] = ()) -> None:
    """The first row is the heading. The columns in `right` are aligned right."""
    from rich.cells import cell_len

    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        gaps = [" " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)]
        out("  ".join(gaps[at] + cell if at in right else cell + gaps[at] for at, cell in enumerate(row)).rstrip())
