"""Explains why a text was not found, if the file has it with other spaces or invisible characters."""

import re
import unicodedata
from itertools import groupby, islice

from yabby.core.text import counted

# Every kind of space, the soft hyphen, zero-width characters, direction marks and variation selectors.
_UNSEEN = r"\s\u00ad\u180e\u200b-\u200f\u202a-\u202e\u2060-\u2069\ufe00-\ufe0f\ufeff"
_GAP = re.compile(f"[{_UNSEEN}]+")
_VISIBLE = re.compile(f"[^{_UNSEEN}]")
_NAMES = {" ": "space", "\t": "tab", "\n": "line end", "\r": "carriage return"}
_MAX_CHARACTERS = 1_000_000
_MAX_DIFFERENCES = 5


def explain(wanted: str, text: str) -> str | None:
    """Return a line for each of the first differences, or None if `text` differs from `wanted` in what can be seen."""
    text = text[:_MAX_CHARACTERS]
    visible = _GAP.sub("", wanted)
    if not visible or (skipped := _GAP.sub("", text).find(visible)) < 0:
        return None
    found = [each.start() for each in islice(_VISIBLE.finditer(text), skipped, skipped + len(visible))]
    written = [each.start() for each in _VISIBLE.finditer(wanted)]

    differences = []  # where each gap begins in the file, the file's gap, and the gap that was written
    before, leading = _gap_at(text[: found[0]][::-1], 0)[::-1], wanted[: written[0]]
    if not before.endswith(leading):
        before = before if "\n" in leading else before.rpartition("\n")[2]
        differences.append((found[0] - len(before), before, leading))
    for here, there in zip(found, written, strict=True):
        actual, expected = _gap_at(text, here + 1), _gap_at(wanted, there + 1)
        if not (actual.startswith(expected) if here == found[-1] else actual == expected):
            differences.append((here + 1, actual, expected))
    lines = [_describe(text, *each) for each in differences[:_MAX_DIFFERENCES]]
    if len(differences) > _MAX_DIFFERENCES:
        lines.append(f"And {counted(len(differences) - _MAX_DIFFERENCES, 'more difference')}.")
    return "\n".join(lines) or None


def _gap_at(text: str, position: int) -> str:
    return gap[0] if (gap := _GAP.match(text, position)) else ""


def _describe(text: str, position: int, actual: str, expected: str) -> str:
    while "\n" in actual and "\n" in expected and actual.partition("\n")[0] == expected.partition("\n")[0]:
        position += actual.index("\n") + 1
        actual, expected = actual.partition("\n")[2], expected.partition("\n")[2]
    words = text[text.rfind("\n", 0, position) + 1 : position][-30:].lstrip()
    if not words:
        place = "at its start"
    elif "\n" in actual:
        place = f'at the end of the line, after "{words}"'
    else:
        place = f'after "{words}"'
    line = 1 + text.count("\n", 0, position)
    return f"Line {line}, {place}: the file has {_spelled(actual)}, and old_text has {_spelled(expected)}."


def _spelled(gap: str) -> str:
    """Return a gap in words, such as "2 spaces + 1 line end"."""
    runs = []
    for character, run in islice(groupby(gap), 8):
        count = len(list(run))
        name = _NAMES.get(character) or unicodedata.name(character, "control character").lower()
        code = "" if character in _NAMES else f" (U+{ord(character):04X})"
        runs.append(f"{count} {name if count == 1 else f'{name}s'}{code}")
    return " + ".join(runs) or "nothing"
