"""`FolderHistory`: takes snapshots of folders, and applies changes to them. It knows no rules or approvals.

A scan is quick: it notes what has changed, and copies only a few files. `yabby.runtime.changes.copier` copies the rest.
"""

import threading
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path

from yabby.core.changes import SPECIAL, Change, Node, digest
from yabby.core.notices import Notice
from yabby.core.policy.auto_run import may_run_by_itself
from yabby.core.protocols import Clock
from yabby.runtime.changes.copy_budget import CopyBudget
from yabby.store.snapshots.store import Snapshots
from yabby.workspace import has_self_name, is_note, tree
from yabby.workspace.command_folders import is_rebuildable

CHANGED_SINCE = Notice("it has changed since")
NO_COPY = Notice("no copy of it is kept, as it is too large, unreadable or not a file")
_MAX_QUICK_COPIES = 200


@dataclass
class Scan:
    """The differences between a folder and its snapshot. `FolderHistory.save` stores them."""

    root: str
    version: str
    """The version of the snapshot that the folder was compared with."""
    updates: dict[str, tree.Stamped | None]
    unlisted: list[str]
    contents: dict[str, bytes] = field(default_factory=dict)
    """The new copies, by digest."""
    adopted: dict[str, str] = field(default_factory=dict)
    """The digest of the new copy of each unchanged file that had no copy, by the file's earlier path."""


@dataclass
class ApplyResult:
    scans: list[Scan] = field(default_factory=list)
    left: dict[Change, str] = field(default_factory=dict)
    """The changes that could not be made, each with the reason."""
    set_aside: dict[Change, str] = field(default_factory=dict)
    """The new path of each file without a copy that was in the way."""


class FolderHistory:
    def __init__(self, snapshots: Snapshots, home: Path, cap: int, command_homes: Path, clock: Clock) -> None:
        """`cap` is the number of bytes that all copies together may take."""
        self.snapshots, self._home, self._cap, self._command_homes = snapshots, home, cap, command_homes
        self._clock = clock

    def key(self, root: Path) -> str:
        """Return a folder's stored name, which is relative inside the home so that the home can be moved."""
        return str(root.relative_to(self._home) if root.is_relative_to(self._home) else root)

    def folder(self, key: str) -> Path:
        return self._home / key

    def budget(self) -> CopyBudget:
        return CopyBudget(self.snapshots.space, self._cap)

    def node(self, root: str, path: str) -> Node | None:
        """Return what the last scan found at the path."""
        return found[1] if (found := self.snapshots.nodes(root).get(path)) else None

    def scan(self, root: str, stop: threading.Event | None = None, copies: bool = True) -> Scan:
        """Compare the folder with its snapshot. This writes nothing, and so needs no transaction."""
        version, known = self.snapshots.version(root), self.snapshots.nodes(root)
        folder = self.folder(root)
        with tree.scan(folder, known, stop, is_rebuildable if folder.parent == self._command_homes else None) as found:
            scan = Scan(root, version, found.updates, found.unlisted)
            if copies:
                self._read_files(scan, known)
        scan.updates = {path: current for path, current in scan.updates.items() if current != known.get(path)}
        return scan

    def _read_files(self, scan: Scan, known: Mapping[str, tree.Stamped]) -> None:
        """Give a digest to the essential files, to a few small ones, and to any that may only have been moved."""
        files = {path: current for path, current in scan.updates.items() if current and current[1].lacks_copy}
        if not files:
            return
        replaced = {path: known[path][1] for path in scan.updates if path in known}
        old_paths = {node.content: path for path, node in replaced.items() if node.lacks_copy}
        old_sizes = {x.content: self.snapshots.size(x.content) for x in replaced.values() if x.kind == "file"}
        sizes, budget = set(old_sizes.values()), self.budget()
        bytes_left, folder = budget.batch_bytes, self.folder(scan.root)
        essential = set(filter(is_essential, files))
        for path in sorted(files, key=lambda each: (each not in essential, files[each][1].size)):
            stamp, node = files[path]
            is_quick = node.size <= bytes_left and len(scan.contents) < _MAX_QUICK_COPIES
            is_wanted = budget.fits_essential(node.size) if path in essential else is_quick and budget.fits(node.size)
            may_be_known = node.size in sizes and node.content not in old_paths
            if not (is_wanted or may_be_known):
                continue
            if (data := tree.read(folder / path, node) if node.size else b"") is None:
                continue
            if (key := digest(data)) not in old_sizes:
                if not is_wanted:
                    continue
                scan.contents[key], bytes_left = data, bytes_left - node.size
                budget.spend(node.size)
            scan.updates[path] = (stamp, Node("file", node.mode, key))
            if node.content in old_paths:
                scan.adopted[old_paths[node.content]] = key

    def save(self, scan: Scan) -> list[Change]:
        """Make the scan the folder's snapshot, and return what has changed. Call it inside a transaction."""
        root = scan.root
        if scan.version != self.snapshots.version(root):  # another process has saved a scan since
            scan = self.scan(root)
        for data in scan.contents.values():
            self.snapshots.put(data)
        self.snapshots.attach_copies(root, scan.adopted)
        known = self.snapshots.nodes(root)
        changes = [
            Change(root, path, known[path][1] if path in known else None, current[1] if current else None)
            for path, current in sorted(scan.updates.items())
        ]
        self.snapshots.update(root, scan.updates)
        self.snapshots.store_as_deltas(changes)
        self.snapshots.versions.record(changes, self._clock.now())
        return [each for each in changes if each.before != each.after]

    def apply(self, changes: Iterable[Change], *, overwrite: bool = False, clear_unkept: bool = False) -> ApplyResult:
        """Make each change on disk if the last scan found its `before`, or with `overwrite` in any case.

        A file without a copy is only ever moved. If it is to be deleted it stays, or with `clear_unkept` is renamed.
        The caller saves the scans.
        """
        applied = ApplyResult()
        for root, group in groupby(sorted(changes, key=lambda each: each.root), key=lambda each: each.root):
            possible: dict[Change, Change] = {}  # the change as it will be made -> as it was asked for
            for change in group:
                if (current := self.node(root, change.path)) == change.after:
                    continue
                if current == change.before or overwrite:
                    possible[change._replace(before=current)] = change
                else:
                    applied.left[change] = CHANGED_SINCE
            moves, impossible = _plan_moves(list(possible), clear_unkept)
            to_make = [each for each in possible if each not in impossible]
            done = tree.apply(self.folder(root), to_make, moves, self.snapshots.blob)
            applied.left |= {possible[each]: NO_COPY for each in impossible}
            applied.left |= {x: done.failures[x.path] for x in possible.values() if x.path in done.failures}
            applied.set_aside |= {x: done.set_aside[x.path] for x in possible.values() if x.path in done.set_aside}
            applied.scans.append(self.scan(root))
        return applied

    def prune(self) -> None:
        """Forget the oldest changes if their copies take too much space. Call this outside a transaction."""
        space, budget = self.snapshots.space, self.budget()
        if space.total() > budget.for_the_past:
            with self.snapshots.transaction():
                has_deleted = space.prune(budget.for_the_past)
            if has_deleted:
                space.shrink()


def is_essential(path: str) -> bool:
    """Whether yabby must know the file's content to judge or to use it."""
    return has_self_name(path) or is_note(path) or may_run_by_itself(path)


def _plan_moves(changes: list[Change], clear_unkept: bool) -> tuple[dict[Change, Change], set[Change]]:
    """Return the moves of files without a copy, and the changes that cannot be made.

    A move maps the change that removes a file to the change that puts it elsewhere.
    """
    leaving = {x.before.content: x for x in changes if x.before and x.before.lacks_copy}
    moves, impossible = {}, set()
    for change in changes:
        if change.after and change.after.kind == "unkept":
            source = None if change.after == SPECIAL else leaving.pop(change.after.content, None)
            if source is None:
                impossible.add(change)
            elif source != change:
                moves[source] = change
    if not clear_unkept:
        impossible |= {x for x in changes if x.before and x.before.lacks_copy and not x.after and x not in moves}
    # If a path is to stay as it is, the file there cannot be moved elsewhere.
    while stuck := [each for each in moves if each in impossible]:
        impossible |= {moves.pop(each) for each in stuck}
    return moves, impossible
