"""Diffs, line by line, as the pages colour them."""

from yabby.core.text import harmless


def diff_lines(text: str) -> list[tuple[str, str]]:
    """Each line with its kind. Only a hunk's lines are coloured, and only the names of a diff's files are left out."""
    lines: list[tuple[str, str]] = []
    is_in_hunk = False
    for line in harmless(text).rstrip("\n").split("\n"):
        if line.startswith("@@ "):
            if not is_in_hunk and [each[:4] for _, each in lines[-2:]] == ["--- ", "+++ "]:
                del lines[-2:]
            is_in_hunk = True
        is_in_hunk &= line[:1] in "+- @"
        lines.append(({"+": "added", "-": "removed", "@": "hunk"}.get(line[:1], "") if is_in_hunk else "plain", line))
    return lines
