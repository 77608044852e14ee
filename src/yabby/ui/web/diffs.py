"""Splits a diff into lines of the kinds that the pages colour."""

import re

from yabby.core.text import escape_controls

_HUNK = re.compile(r"@@ -\d+(?:,\d+)? \+(\d+)(?:,\d+)? @@")
_KINDS = {"+": "added", "-": "removed", " ": "same"}


def diff_lines(text: str, is_ours: bool = True) -> list[tuple[str, str]]:
    """Return each line's kind and text. For the start of a hunk, the text is its line number.

    Text that is not yabby's own diff keeps every line, or a command could hide one by dressing it as a header.
    """
    lines: list[tuple[str, str]] = []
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
