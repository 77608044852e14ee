"""Merges two edits of one text, losing neither."""

from collections import Counter
from difflib import SequenceMatcher

MINE, BETWEEN, THEIRS = "<<<<<<< yours", "=======", ">>>>>>> on disk"
_MAX_LINES_TO_MATCH = 1_500  # difflib takes quadratic time

Edit = tuple[int, int, list[str]]
"""A start index, an end index, and the lines that replace those between them."""


def merge(base: str, mine: str, theirs: str) -> tuple[str, bool]:
    """Return the merged text, and whether the edits conflict. Conflicting lines are both kept, between markers."""
    old, *new = (each.split("\n") for each in (base, mine, theirs))
    edits = sorted(((x, side) for side, lines in enumerate(new) for x in _edits(old, lines)), key=lambda x: x[0][:2])
    merged: list[str] = []
    done, has_conflict = 0, False
    while edits:
        group = [edits.pop(0)]
        start, end, _ = group[0][0]
        while edits and edits[0][0][0] < end:
            group.append(edits.pop(0))
            end = max(end, group[-1][0][1])
        if edits and edits[0][0] == group[0][0]:  # both sides have added the same lines
            group.append(edits.pop(0))
        own, other = (_applied(old, start, end, [x for x, by in group if by == side]) for side in (0, 1))
        merged += old[done:start]
        if own == other or old[start:end] in (own, other):
            merged += other if own == old[start:end] else own
        else:
            merged += [MINE, *own, BETWEEN, *other, THEIRS]
            has_conflict = True
        done = end
    return "\n".join([*merged, *old[done:]]), has_conflict


def first_marker(text: str, base: str, had_conflict: bool) -> int | None:
    """Return the number of a line with a marker from `merge`. A line that `base` has too is no marker.

    After a conflict, what is left of a marker counts too. At other times such a line may underline a heading.
    """
    lines = [each.strip() for each in text.split("\n")]
    added = Counter(lines) - Counter(each.strip() for each in base.split("\n"))
    markers = [each[:7] for each in (MINE, THEIRS, BETWEEN)] if had_conflict else [MINE, THEIRS]
    return next((at for each in markers for at, line in enumerate(lines, 1) if added[line] and each in line), None)


def _edits(old: list[str], new: list[str]) -> list[Edit]:
    shorter = min(len(old), len(new))
    head = next((at for at in range(shorter) if old[at] != new[at]), shorter)
    tail = next((at for at in range(shorter - head) if old[-at - 1] != new[-at - 1]), shorter - head)
    gone, come = old[head : len(old) - tail], new[head : len(new) - tail]
    if max(len(gone), len(come)) > _MAX_LINES_TO_MATCH:
        return [(head, len(old) - tail, come)]
    steps = SequenceMatcher(None, gone, come).get_opcodes()
    return [(head + start, head + end, come[first:last]) for tag, start, end, first, last in steps if tag != "equal"]


def _applied(old: list[str], start: int, end: int, edits: list[Edit]) -> list[str]:
    lines: list[str] = []
    for first, last, new in edits:
        lines, start = [*lines, *old[start:first], *new], last
    return [*lines, *old[start:end]]
