"""The changes that move a skill or a tool to the archive."""

from collections.abc import Mapping, Sequence
from datetime import date

from yabby.core.changes import Change, Node

ARCHIVE = ".archive"
"""The folder in `skills` or `tools`. Neither list looks into it, and its files stay protected as self files."""


def moves_to_archive(root: str, nodes: Mapping[str, Node], day: date) -> list[Change]:
    """Return a pair of changes for each node: one takes it away, and one puts it in the archive."""
    changes = []
    for path, node in sorted(nodes.items()):
        top, _, rest = path.partition("/")
        changes += [Change(root, path, node, None), Change(root, f"{top}/{ARCHIVE}/{day}/{rest}", None, node)]
    return changes


def moves_by_item(changes: Sequence[Change]) -> dict[str, list[Change]]:
    """Group such pairs by the skill's folder or the tool's file, which is the first of its own."""
    items: dict[str, list[Change]] = {}
    for taken, put in zip(changes[::2], changes[1::2], strict=True):
        item = next((each for each in items if taken.path.startswith(f"{each}/")), taken.path)
        items.setdefault(item, []).extend([taken, put])
    return items
