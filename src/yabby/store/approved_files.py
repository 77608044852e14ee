"""Keeps digests of the owner's approved files in state.db, so that approvals survive the loss of snapshots.db.

People delete snapshots.db to free space. Without this record, whatever was on disk then would pass for theirs.
"""

import json
import os
from collections.abc import Mapping
from contextlib import suppress

from yabby.core.changes import Node
from yabby.core.errors import YabbyError
from yabby.store.database import Database

_INSERT = "INSERT OR REPLACE INTO approved_files VALUES (?, ?, ?)"


class ApprovedFiles:
    """Any thread may `record`. Only `flush` writes, so that no scan holds state.db's lock against the event loop."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._pending: list[tuple[str, Mapping[str, Node | None]]] = []

    def has(self, root: str) -> bool:
        """Whether the workspace has ever had a snapshot."""
        is_pending = any(each == root for each, _ in self._pending[:])
        return is_pending or bool(self._database.rows("SELECT 1 FROM approved_files WHERE root = ? LIMIT 1", root))

    def of(self, root: str) -> dict[str, Node]:
        rows = self._database.rows("SELECT path, node FROM approved_files WHERE root = ? AND path != '.'", root)
        return {os.fsdecode(path): Node(*json.loads(node)) for path, node in rows}

    def record(self, root: str, nodes: Mapping[str, Node | None]) -> None:
        """Queue the nodes for `flush`. Even with no nodes, this notes that the workspace has had a snapshot."""
        self._pending.append((root, dict(nodes)))

    def flush(self) -> None:
        """Write what is queued. A failed write waits for the next call, which at worst costs the owner a question."""
        if not (pending := self._pending[:]):
            return
        with suppress(YabbyError):
            with self._database.transaction():
                for root, nodes in pending:
                    present = [(root, os.fsencode(path), json.dumps(node)) for path, node in nodes.items() if node]
                    gone = [(root, os.fsencode(path)) for path, node in nodes.items() if not node]
                    self._database.many(_INSERT, [(root, ".", ""), *present])
                    self._database.many("DELETE FROM approved_files WHERE root = ? AND path = ?", gone)
            del self._pending[: len(pending)]
