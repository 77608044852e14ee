"""`FileVersions`: finds what a file held at an earlier time, and which turn wrote it."""

import json
import os
from collections.abc import Sequence
from datetime import datetime

from yabby.core.changes import Change, Node
from yabby.store.database import Database


class FileVersions:
    def __init__(self, database: Database) -> None:
        self._database, self._rows = database, database.rows

    def record(self, changes: Sequence[Change], at: datetime) -> None:
        """Note the content that each change has replaced. A row alone does not keep its copy from being deleted."""
        rows = [
            (root, os.fsencode(path), at.timestamp(), before.content)
            for root, path, before, after in changes
            if before and _is_a_file(before) and not (after and after.content == before.content)
        ]
        self._database.many("INSERT OR IGNORE INTO replaced VALUES (?, ?, ?, ?)", rows)

    def replaced_since(self, root: str, path: str, moment: datetime) -> str | None:
        """Return the digest of what the file held at that time, or None if it has not been replaced since.

        There may be no copy with that digest.
        """
        query = "SELECT content FROM replaced WHERE root = ? AND path = ? AND at > ? ORDER BY at LIMIT 1"
        return next((each for (each,) in self._rows(query, root, os.fsencode(path), moment.timestamp())), None)

    def last_seen(self, root: str, path: str) -> Node | None:
        """Return a regular file as the last scan of its folder found it."""
        query = "SELECT kind, mode, content FROM nodes WHERE root = ? AND path = ?"
        nodes = [Node(kind, mode, os.fsdecode(x)) for kind, mode, x in self._rows(query, root, os.fsencode(path))]
        return next(filter(_is_a_file, nodes), None)

    def writer(self, root: str, path: str, digest: str) -> int | None:
        """Return the last change set that changed the file, if that left it with this content."""
        rows = self._rows(
            "SELECT id, after FROM change_sets CROSS JOIN changes ON change_set = id AND root = ? AND path = ? "
            "ORDER BY position DESC LIMIT 1",
            *(root, os.fsencode(path)),
        )
        return next((key for key, after in rows if (node := json.loads(after)) and Node(*node).content == digest), None)

    def written(self, change_set: int, limit: int) -> list[tuple[str, str]]:
        """Return the root and path of the files that a set has created or changed, those nearest the top first."""
        rows = self._rows(
            "SELECT root, path FROM changes WHERE change_set = ? AND json_extract(after, '$[0]') IN ('file', 'unkept') "
            "ORDER BY length(CAST(path AS TEXT)) - length(replace(CAST(path AS TEXT), '/', '')), path LIMIT ?",
            *(change_set, limit),
        )
        return [(root, os.fsdecode(path)) for root, path in rows]

    def sets_during(self, agent: str, session: str, start: datetime, end: datetime) -> list[tuple[int, str, float]]:
        """Return the id, key and time of the session's sets that a turn or its commands last added to in that time."""
        return self._rows(
            "SELECT id, iif(kind = 'turn', key, ''), at FROM change_sets "
            "WHERE agent = ? AND session = ? AND at BETWEEN ? AND ? AND kind IN ('turn', 'background')",
            *(agent, session, start.timestamp() - 1e-6, end.timestamp() + 1e-6),  # a datetime has only microseconds
        )


def _is_a_file(node: Node) -> bool:
    return node.kind == "file" or node.lacks_copy
