"""Removes a phrase from the copies in snapshots.db, for `yabby memory forget`."""

import json
import os
from collections.abc import Callable

from yabby.core.changes import Change, Node
from yabby.core.erasing import ERASED_MARK, Eraser
from yabby.core.notices import Notice
from yabby.core.text import fix_surrogates
from yabby.core.text_file import decode_any
from yabby.store.snapshots.store import Snapshots


class SnapshotErasure:
    def __init__(self, snapshots: Snapshots) -> None:
        self._snapshots, self._rows = snapshots, snapshots.database.rows

    def blobs_containing(self, eraser: Eraser) -> set[str]:
        """Return the digests of the texts that have the phrase."""
        is_utf16 = "substr(data, 1, 2) IN (x'fffe', x'feff')"
        is_text = f"size > 0 AND (size < 100000 OR instr(substr(data, 1, 4096), x'00') = 0 OR {is_utf16})"
        keys = [key for (key,) in self._rows(f"SELECT digest FROM blobs WHERE {is_text}")]
        return {key for key in keys if eraser.is_in(fix_surrogates(decode_any(self._snapshots.blob(key)).text))}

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

        def swapped(root: str, path: str, node: Node | None) -> Node | None:
            if not node or node.content not in digests:
                return node
            if (root, path) in unchanged and self._snapshots.nodes(root)[path][1] == node:
                return node
            return node._replace(content=self._snapshots.put(erased(root, path, self._snapshots.blob(node.content))))

        def swapped_change(change: Change) -> Change:
            root, path, before, after = change
            return Change(root, path, swapped(root, path, before), swapped(root, path, after))

        with self._snapshots.transaction():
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
