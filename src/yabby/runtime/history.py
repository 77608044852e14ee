"""Snapshots of folders, and moving them between states. It knows nothing of self files or rules."""

from collections.abc import Callable, Iterable, Sequence
from itertools import groupby
from pathlib import Path

from yabby.core.changes import Change
from yabby.store.snapshots import Snapshots
from yabby.workspace import tree
from yabby.workspace.folder import has_self_name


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
        known, room = self.snapshots.nodes(root), None

        def keep(path: str, size: int, read: Callable[[], bytes]) -> str | None:
            nonlocal room
            if not (has_self_name(path) or (path in known and known[path][1].kind == "file")):
                room = self.most_bytes - self.snapshots.bytes_of(root) if room is None else room
                if size > room:
                    return None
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
            known, possible = self.snapshots.nodes(root), {}
            for change in group:
                now = known[change.path][1] if change.path in known else None
                if now == change.after:
                    continue
                if now != change.before:
                    left[change] = "it has changed since"
                elif change.after and change.after.kind == "unkept":
                    left[change] = "no copy was kept: it was too large, unreadable or not a file"
                else:
                    possible[change.path] = change
            failures = tree.apply(self.folder(root), possible.values(), self.snapshots.blob)
            left |= {possible[path]: reason for path, reason in failures.items()}
            made += self.scan(root)
        return made, left


def with_their_folders(chosen: Sequence[Change], changes: Sequence[Change]) -> list[Change]:
    """`chosen`, and those of `changes` that made or removed a folder above one of them."""
    above = {(each.root, str(parent)) for each in chosen for parent in Path(each.path).parents}
    wanted = set(chosen)
    return [each for each in changes if each in wanted or (each.root, each.path) in above]
