"""Tells a note that was overwritten by mistake from one that was edited."""

import difflib
from collections.abc import Set

_MAX_COMPARISONS = 250_000


def is_wiped(before: Set[str], after: Set[str], elsewhere: Set[str]) -> bool:
    """Whether half or more of a note's entries gave way to unrelated lines or to none, as with `>` for `>>`.

    A line that is now `elsewhere`, in another note, is not lost.
    """
    entries = {line for line in before if not line.startswith("#")}
    lost, added = entries - after - elsewhere, list(after - before)
    if not added and entries & after:  # lines were only deleted, which is deliberate
        return False
    if len(lost) * len(added) <= _MAX_COMPARISONS:
        lost = {line for line in lost if not difflib.get_close_matches(line[:300], added, 1, 0.7)}
    return bool(lost) and 2 * len(lost) >= len(entries)
