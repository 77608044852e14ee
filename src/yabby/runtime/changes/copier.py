"""Makes the undo copies of files that have none yet, smallest first, in short transactions."""

import os
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

from yabby.core.changes import Change, Node, digest
from yabby.runtime.changes.copy_budget import MAX_FILE_BYTES, CopyBudget
from yabby.runtime.changes.history import FolderHistory, is_essential
from yabby.workspace import tree

_MAX_FILES_A_BATCH = 500
_LOG_WORTH_EMPTYING = 250_000


@dataclass(frozen=True)
class CopyBatch:
    root: str
    files: dict[str, Node]


class SnapshotCopier:
    """The maker of undo's copies. Call each method with its folders locked, and outside a transaction."""

    def __init__(self, history: FolderHistory) -> None:
        self._history, self._snapshots = history, history.snapshots

    def plan(self, roots: Sequence[str], only: Collection[tuple[str, str]] | None = None) -> list[CopyBatch]:
        """Return the unkept files that fit the budget, out of all in `roots` or of `only` those roots and paths.

        To make space for a small file, the copies of files more than twice its size are dropped.
        """
        places = [(x, path) for x in roots for path in self.unkept(x)] if only is None else only
        nodes = [(root, path, self._history.node(root, path)) for root, path in places]
        unkept = [(node.size, root, path, node) for root, path, node in nodes if node and node.lacks_copy]
        files = sorted(each for each in unkept if each[0] <= MAX_FILE_BYTES)
        budget = self._history.budget()
        if not files and not budget.is_exceeded:
            return []
        with self._snapshots.transaction():
            evictor = _Evictor(self._history, budget, 0 if budget.is_exceeded else 2 * files[0][0])
            while budget.is_exceeded and evictor.drop_one(larger_than=0):
                pass
            chosen = self._choose(files, budget, evictor)
            has_dropped = evictor.commit()
        if has_dropped:
            self._snapshots.space.shrink()
        return _in_batches(chosen, budget.batch_bytes)

    def unkept(self, root: str) -> list[str]:
        return [path for path, (_, node) in self._snapshots.nodes(root).items() if node.kind == "unkept"]

    def _choose(
        self, files: list[tuple[int, str, str, Node]], budget: CopyBudget, evictor: "_Evictor"
    ) -> list[tuple[str, str, Node]]:
        chosen = []
        for size, root, path, node in files:
            while not budget.fits(size) and evictor.drop_one(larger_than=2 * size):
                pass
            fits = budget.fits(size) or (is_essential(path) and budget.fits_essential(size))
            if fits and os.access(self._history.folder(root) / path, os.R_OK):
                budget.spend(size)
                chosen.append((root, path, node))
        return chosen

    def copy(self, batch: CopyBatch) -> None:
        """Copy a batch, skipping any file that has changed since the plan was made or no longer fits."""
        history, root = self._history, batch.root
        contents = {x: tree.read(history.folder(root) / x, node) for x, node in batch.files.items()}
        with self._snapshots.transaction():
            budget, copies = history.budget(), dict[str, str]()
            for path, data in contents.items():
                if data is None or history.node(root, path) != batch.files[path]:
                    continue
                if budget.is_within_limit(len(data)) or is_essential(path) or self._snapshots.has(digest(data)):
                    budget.spend(len(data))
                    copies[path] = self._snapshots.put(data)
            self._snapshots.attach_copies(root, copies)
        if sum(each.size for each in batch.files.values()) > _LOG_WORTH_EMPTYING:
            self._snapshots.space.shrink()

    def with_copies(self, changes: Iterable[Change]) -> list[Change]:
        """Copy the files that `changes` have left at their paths, and return the changes with those copies."""
        changes = list(changes)
        before = {(x.root, x.path): node for x in changes if (node := self._history.node(x.root, x.path))}
        unkept = {place: node for place, node in before.items() if node.lacks_copy}
        for batch in self.plan([], unkept) if unkept else ():
            self.copy(batch)
        for change in changes:  # a copy that exists already needs no space
            node = self._history.node(change.root, change.path)
            kept = (x.content for x in (change.before, change.after) if x and x.kind == "file")
            if node and node.lacks_copy and node.size in map(self._snapshots.size, kept):
                self.copy(CopyBatch(change.root, {change.path: node}))
        copies = {old.content: new for x, old in unkept.items() if (new := self._history.node(*x)) and new != old}

        def renamed(node: Node | None) -> Node | None:
            return copies[node.content]._replace(mode=node.mode) if node and node.content in copies else node

        return [each._replace(before=renamed(each.before), after=renamed(each.after)) for each in changes]


class _Evictor:
    """The remover of copies of current files, largest first.

    A folder in which a command runs is spared, because the command was told which files it may destroy.
    """

    def __init__(self, history: FolderHistory, budget: CopyBudget, smallest: int) -> None:
        self._history, self._budget, self._smallest = history, budget, smallest
        self._spare: list[tuple[int, str, list[tuple[str, str]]]] | None = None
        self._dropped: dict[str, list[tuple[str, str]]] = {}

    def drop_one(self, larger_than: int) -> bool:
        if self._spare is None:
            busy = {each.root for each in self._history.snapshots.watches()}
            self._spare = [
                (size, key, places)
                for size, key, places in reversed(self._history.snapshots.space.spare_copies(self._smallest))
                if not any(root in busy or is_essential(path) for root, path in places)
            ]
        if not self._spare or self._spare[-1][0] <= larger_than:
            return False
        size, key, places = self._spare.pop()
        self._dropped[key] = places
        self._budget.release(size)
        return True

    def commit(self) -> bool:
        """Delete the chosen copies, and return whether there were any."""
        nodes: dict[str, dict[str, Node]] = {}
        for root, path in (place for places in self._dropped.values() for place in places):
            try:
                node = tree.unkept_node(os.lstat(self._history.folder(root) / path))
            except OSError:  # the file is gone, which the next scan will find
                node = Node.unkept(0, 0, 0, 0)
            nodes.setdefault(root, {})[path] = node
        for root, unkept in nodes.items():
            self._history.snapshots.replace_nodes(root, unkept)
        self._history.snapshots.space.delete_spare(self._dropped)
        return bool(self._dropped)


def _in_batches(files: list[tuple[str, str, Node]], max_bytes: int) -> list[CopyBatch]:
    batches: list[CopyBatch] = []
    bytes_left = 0
    for root, path, node in sorted(files, key=lambda each: each[0]):
        has_room = batches and node.size <= bytes_left and len(batches[-1].files) < _MAX_FILES_A_BATCH
        if not has_room or batches[-1].root != root:
            batches.append(CopyBatch(root, {}))
            bytes_left = max_bytes
        batches[-1].files[path] = node
        bytes_left -= node.size
    return batches
