"""`OldChangeSets`: removes the change sets of a job's old runs, as far as undo can do without them."""

import json
import os
from datetime import datetime

from yabby.core.changes import Change, Place
from yabby.store.snapshots.store import Snapshots

_WAS_UNDONE = """(SELECT id FROM change_sets WHERE undone_by NOT NULL
    UNION SELECT original FROM change_sets WHERE original NOT NULL)"""


class OldChangeSets:
    """The sets of one session. Call each method inside a transaction."""

    def __init__(self, snapshots: Snapshots, agent: str, session: str) -> None:
        self._snapshots, self._rows, self._name = snapshots, snapshots.database.rows, (agent, session)
        self._in_use = {
            key for (key,) in self._rows(f"SELECT * FROM {_WAS_UNDONE} UNION SELECT change_set FROM watches")
        }
        self._replaced: set[str] = set()
        self._merged: set[Place] = set()

    def merge_into_earlier(self, change_set: int) -> bool:
        """Empty a set that is only a step between two others of the session. Return whether it is empty now.

        An earlier set takes over each change, so undoing one set after another still leads back to the start. What
        anyone else wrote is never such a step, and neither is the session's last change to a file.
        """
        changes = self._snapshots.changes(change_set)
        earlier = [self._earlier_set(change_set, each) for each in changes]
        if None in earlier or (changes and change_set in self._in_use):
            return False
        for key, (root, path, before, after) in zip(earlier, changes, strict=True):
            query = "UPDATE changes SET after = ? WHERE (change_set, root, path) = (?, ?, ?)"
            self._rows(query, json.dumps(after), key, root, os.fsencode(path))
            self._rows("DELETE FROM changes WHERE change_set = ? AND before = after", key)
            self._replaced.update([before.content] if before else [])
            self._merged.add((root, path))
        self._rows("DELETE FROM changes WHERE change_set = ?", change_set)
        return True

    def _earlier_set(self, change_set: int, change: Change) -> int | None:
        """Return the set that wrote what this change replaced, if a later set has replaced what it wrote."""
        query = (
            "SELECT id, before, after FROM change_sets NOT INDEXED CROSS JOIN changes ON change_set = id "
            "WHERE agent = ? AND session = ? AND root = ? AND path = ? AND id"
        )
        arguments = (*self._name, change.root, os.fsencode(change.path), change_set)
        earlier = self._rows(f"{query} < ? ORDER BY id DESC LIMIT 1", *arguments)
        later = self._rows(f"{query} > ? ORDER BY id LIMIT 1", *arguments)
        if not (earlier and later and change.before and change.after):
            return None
        [(key, _, written)], [(_, replaced, _)] = earlier, later
        is_a_step = written == json.dumps(change.before) and replaced == json.dumps(change.after)
        return key if is_a_step and key not in self._in_use else None

    def delete_empty(self, before: datetime) -> None:
        """Delete the sets without changes from `before` that time, and the copies that only merged sets needed."""
        empty = self._rows(
            "SELECT id FROM change_sets WHERE agent = ? AND session = ? AND at < ? AND kind IN ('turn', 'background') "
            "AND NOT EXISTS (SELECT 1 FROM changes WHERE change_set = id)",
            *(*self._name, before.timestamp()),
        )
        unused = [each for each in empty if each[0] not in self._in_use]
        self._snapshots.database.many("DELETE FROM change_sets WHERE id = ?", unused)
        for root, path in self._merged:  # a run that wrote a file twice has left a copy that no set names
            query = "SELECT content FROM replaced WHERE root = ? AND path = ? AND at < ?"
            self._replaced.update(key for (key,) in self._rows(query, root, os.fsencode(path), before.timestamp()))
        if self._replaced:
            self._snapshots.space.delete_unused(among=self._replaced)
