"""Plain output. Text from a model or a file must not be able to drive the terminal."""

import json
import re
import sys

from yabby.core.text import mend

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def harmless(text: str) -> str:
    """`text` with control characters, and those that reverse its direction, spelled out."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], mend(text).replace("\r\n", "\n"))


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
