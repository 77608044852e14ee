"""Snapshots of folders, and moving them between states. It knows nothing of self files or rules."""

from collections.abc import Callable, Iterable
from itertools import groupby
from pathlib import Path

from yabby.core.changes import SPECIAL, Change, Node, digest
from yabby.store.snapshots import Snapshots
from yabby.workspace import tree
from yabby.workspace.folder import has_self_name

CHANGED_SINCE = "it has changed since"
NO_COPY = "no copy of it is kept, as it is too large, unreadable or not a file"


class History:
    """Call the methods that write inside one of the snapshots' transactions."""

    def __init__(self, snapshots: Snapshots, home: Path, most_bytes: int) -> None:
        """Each folder's present files may take `most_bytes`, and so may the past of all folders together."""
        self.snapshots, self._home, self.most_bytes = snapshots, home, most_bytes

    def key(self, root: Path) -> str:
        """Relative for a folder in the home, so that the home can be moved."""
        return str(root.relative_to(self._home) if root.is_relative_to(self._home) else root)

    def folder(self, key: str) -> Path:
        return self._home / key

    def scan(self, root: str) -> list[Change]:
        """What has changed since the last scan. The new state is kept."""
        known = self.snapshots.nodes(root)
        room: int | None = None
        sizes: set[int] = set()

        def keep(path: str, size: int, read: Callable[[], bytes]) -> str | None:
            nonlocal room, sizes
            if not (has_self_name(path) or (path in known and known[path][1].kind == "file")):
                if room is None:
                    stored = self.snapshots.sizes_in(root)
                    room, sizes = self.most_bytes - sum(stored), set(stored)
                if size > room:  # but a file that was only moved takes no more room
                    return key if size in sizes and self.snapshots.has(key := digest(read())) else None
                room -= size
            return self.snapshots.put(read())

        updates = tree.scan(self.folder(root), known, keep)
        changes = [
            Change(root, path, known[path][1] if path in known else None, now[1] if now else None)
            for path, now in sorted(updates.items())
        ]
        self.snapshots.update(root, updates)
        return [each for each in changes if each.before != each.after]

    def apply(self, changes: Iterable[Change]) -> tuple[list[Change], dict[Change, str]]:
        """Make `changes`, wherever the last scan found their `before`. Returns what changed, and what could not."""
        made: list[Change] = []
        left: dict[Change, str] = {}
        for root, group in groupby(sorted(changes, key=lambda each: each.root), key=lambda each: each.root):
            known, possible = self.snapshots.nodes(root), []
            for change in group:
                now = known[change.path][1] if change.path in known else None
                if now == change.before:
                    possible.append(change)
                elif now != change.after:
                    left[change] = CHANGED_SINCE
            # A file without a copy is never removed or overwritten, only moved.
            places = {each.after: each for each in possible if _is_unkept(each.after) and not each.before}
            moves = {x: places.pop(x.before) for x in possible if x.before in places and not x.after}
            moved = {*moves, *moves.values()}
            left |= {
                x: NO_COPY
                for x in possible
                if x not in moved and (_is_unkept(x.before) or x.after == SPECIAL or _is_unkept(x.after))
            }
            plain = [each for each in possible if each not in moved and each not in left]
            failures = tree.apply(self.folder(root), plain, moves, self.snapshots.blob)
            left |= {each: failures[each.path] for each in possible if each.path in failures}
            made += self.scan(root)
        return made, left


def _is_unkept(node: Node | None) -> bool:
    return node is not None and node.kind == "unkept" and node != SPECIAL
