"""Splits a diff into lines of the kinds that the pages colour, and folds away the end of a long one."""

import re

from rich.cells import cell_len

from yabby.core.text import escape_controls

_HUNK = re.compile(r"@@ -\d+(?:,\d+)? \+(\d+)(?:,\d+)? @@")
_KINDS = {"+": "added", "-": "removed", " ": "same"}
_ROW_WIDTH, _ROWS_SHOWN, _FEWEST_FOLDED = 40, 16, 4

Line = tuple[str, str]


def diff_lines(text: str, is_ours: bool = True) -> list[Line]:
    """Return each line's kind and text. For the start of a hunk, the text is its line number.

    Text that is not yabby's own diff keeps every line, or a command could hide one by dressing it as a header.
    """
    lines: list[Line] = []
    is_in_hunk = False
    for line in escape_controls(text).rstrip("\n").split("\n"):
        if is_ours and (found := _HUNK.fullmatch(line)):
            if not is_in_hunk and [each[:4] for _, each in lines[-2:]] == ["--- ", "+++ "]:
                del lines[-2:]
            if int(found[1]) > 1:
                lines.append(("hunk", found[1]))
            is_in_hunk = True
        else:
            is_in_hunk &= line[:1] in _KINDS
            lines.append((_KINDS[line[0]], line[1:]) if is_in_hunk else ("plain", line))
    return lines


def shown_and_folded(lines: list[Line]) -> tuple[list[Line], list[Line]]:
    """Split lines into those that fit on a phone's screen, and the rest. One very long line is split too."""
    rows = 0
    for at, (kind, text) in enumerate(lines):
        if rows >= _ROWS_SHOWN and len(lines) - at >= _FEWEST_FOLDED:
            return lines[:at], lines[at:]
        if len(text) > 2 * (room := _ROWS_SHOWN * _ROW_WIDTH):
            return [*lines[:at], (kind, f"{text[:room]}…")], [(kind, f"…{text[room:]}"), *lines[at + 1 :]]
        rows += 1 + cell_len(text) // _ROW_WIDTH
    return lines, []
