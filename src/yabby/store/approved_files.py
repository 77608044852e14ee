"""A second record, in state.db, of which content is the owner's. It has digests only.

People delete snapshots.db to free space. Without this record, whatever was on disk then would pass for theirs.
"""

import json
import os
from collections.abc import Mapping

from yabby.core.changes import Node
from yabby.store.database import Database


class ApprovedFiles:
    def __init__(self, database: Database) -> None:
        self._database = database

    def has(self, root: str) -> bool:
        """Whether the workspace has ever had a snapshot."""
        return bool(self._database.rows("SELECT 1 FROM approved_files WHERE root = ? LIMIT 1", root))

    def of(self, root: str) -> dict[str, Node]:
        rows = self._database.rows("SELECT path, node FROM approved_files WHERE root = ? AND path != '.'", root)
        return {os.fsdecode(path): Node(*json.loads(node)) for path, node in rows}

    def update(self, root: str, nodes: Mapping[str, Node | None]) -> None:
        if nodes:
            self.record(root, nodes)

    def record(self, root: str, nodes: Mapping[str, Node | None]) -> None:
        """Also with no `nodes`, it notes that the workspace has had a snapshot."""
        present = [(root, os.fsencode(path), json.dumps(node)) for path, node in nodes.items() if node]
        gone = [(root, os.fsencode(path)) for path, node in nodes.items() if not node]
        with self._database.transaction():
            self._database.many("INSERT OR REPLACE INTO approved_files VALUES (?, ?, ?)", [(root, ".", ""), *present])
            self._database.many("DELETE FROM approved_files WHERE root = ? AND path = ?", gone)
