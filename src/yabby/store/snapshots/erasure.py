"""Removes a phrase from the copies in snapshots.db, for `yabby memory forget`."""

import codecs
import json
import os
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial

from yabby.core.changes import Change, Node, Place
from yabby.core.erasing import ERASED_MARK, Eraser
from yabby.core.notices import Notice
from yabby.store.snapshots.store import Snapshots
from yabby.store.snapshots.version_eraser import VersionEraser

_ALWAYS_SEARCHED_BYTES, _SAMPLE_BYTES = 100_000, 4_096


class SnapshotErasure:
    def __init__(self, snapshots: Snapshots) -> None:
        self._snapshots, self._rows = snapshots, snapshots.database.rows

    def blobs_containing(self, eraser: Eraser) -> set[str]:
        """Return the digests of the texts that have the phrase."""
        versions, keys = VersionEraser(eraser), [key for (key,) in self._rows("SELECT digest FROM copies")]
        return {key for key, data in self._snapshots.copies.read_all(keys) if _is_text(data) and versions.is_in(data)}

    def present(self, digests: set[str]) -> list[tuple[str, str, Node]]:
        return [
            (root, path, node)
            for root in self._snapshots.roots()
            for path, (_, node) in self._snapshots.nodes(root).items()
            if node.content in digests
        ]

    def erase_titles(self, agent: str, session: str) -> bool:
        """Erase the titles of a session's change sets, which quote its messages. Return whether there were any."""
        query = "UPDATE change_sets SET title = ? WHERE agent = ? AND session = ? AND kind NOT IN ('undo', 'redo')"
        with self._snapshots.transaction():
            return bool(self._rows(f"{query} RETURNING id", ERASED_MARK, agent, session))

    def erase(
        self,
        eraser: Eraser,
        digests: set[str],
        erased: Callable[[str, str, bytes], bytes],
        unchanged: set[tuple[str, str]],
    ) -> None:
        """Replace each text with its `erased` form wherever it is referred to, so that undo and labels still work.

        `unchanged` has the root and path of each file that stays as it is on disk. The others are about to change.
        """

        replacements: dict[tuple[str, Place], str] = {}

        def swapped(root: str, path: str, node: Node | None) -> Node | None:
            if not node or node.content not in digests:
                return node
            if (root, path) in unchanged and self._snapshots.nodes(root)[path][1] == node:
                return node
            return node._replace(content=replacements[node.content, (root, path)])

        def swapped_change(change: Change) -> Change:
            root, path, before, after = change
            return Change(root, path, swapped(root, path, before), swapped(root, path, after))

        with self._snapshots.transaction():
            replacements.update(self._store_erased(eraser, digests, erased))
            for (change_set,) in self._rows("SELECT DISTINCT change_set FROM changes"):
                for old in self._snapshots.changes(change_set):
                    if (new := swapped_change(old)) != old:
                        query = "UPDATE changes SET before = ?, after = ? WHERE (change_set, root, path) = (?, ?, ?)"
                        nodes = (json.dumps(new.before), json.dumps(new.after))
                        self._rows(query, *nodes, change_set, new.root, os.fsencode(new.path))
            for hold in self._snapshots.holds():  # with a sentence less, an offer is not what the owner was shown
                if hold.is_offer and tuple(map(swapped_change, hold.changes)) != hold.changes:
                    self._snapshots.release(hold)
            self._snapshots.rewrite_holds(swapped_change)
            for root in self._snapshots.roots():
                approved = self._snapshots.approved(root).items()
                updates = {path: swapped(root, path, node) for path, node in approved if node.content in digests}
                self._snapshots.approve(root, updates)
            for root, path, node in self.present(digests):
                self._snapshots.update(root, {path: (0, swapped(root, path, node) or node)})
            self._snapshots.space.delete(digests - {node.content for *_, node in self.present(digests)})
            self._rows("DELETE FROM changes WHERE before = after")
            for row, stored in self._rows("SELECT rowid, title FROM change_sets"):
                if (kept := (title := Notice.from_column(stored)).map(eraser.text)) != title:
                    self._rows("UPDATE change_sets SET title = ? WHERE rowid = ?", kept.to_column(), row)
            for row, reason in self._rows("SELECT rowid, reason FROM holds"):
                if (without := Notice.from_column(reason).map(eraser.text).to_column()) != reason:
                    self._rows("UPDATE holds SET reason = ? WHERE rowid = ?", without, row)

    def _store_erased(
        self, eraser: Eraser, digests: set[str], erased: Callable[[str, str, bytes], bytes]
    ) -> Iterator[tuple[tuple[str, Place], str]]:
        """Store each text's erased form for each place that refers to it, and yield the new digest by both."""
        copies, by_place = self._snapshots.copies, defaultdict[Place, set[str]](set)
        for root, path, node in self._references():
            if node and node.content in digests:
                by_place[root, path].add(node.content)
        for place, keys in by_place.items():
            versions, later = VersionEraser(eraser, partial(erased, *place)), None
            for key, data in copies.read_all(keys):
                data = versions.erased(data)
                new_key = copies.put_earlier(data, *later) if later else copies.put(data)
                later = new_key, data
                yield (key, place), new_key

    def _references(self) -> Iterator[tuple[str, str, Node | None]]:
        snapshots = self._snapshots
        changes = [
            x for (key,) in self._rows("SELECT DISTINCT change_set FROM changes") for x in snapshots.changes(key)
        ]
        for root, path, *nodes in (*changes, *(each for hold in snapshots.holds() for each in hold.changes)):
            yield from ((root, path, node) for node in nodes)
        for root in snapshots.roots():
            yield from ((root, path, node) for path, node in snapshots.approved(root).items())
            yield from ((root, path, node) for path, (_, node) in snapshots.nodes(root).items())


def _is_text(data: bytes) -> bool:
    is_utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return len(data) < _ALWAYS_SEARCHED_BYTES or b"\0" not in data[:_SAMPLE_BYTES] or is_utf16
