"""Measures the space that the copies in snapshots.db take, and deletes those that are no longer needed."""

import os
import shutil
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager
from datetime import datetime
from pathlib import Path

from yabby.store.database import Database
from yabby.store.migrations import SNAPSHOT_MIGRATIONS
from yabby.store.snapshots.copies import Copies, with_bases

ROW_BYTES = 512
"""What a copy takes besides its content: its row, its file's row, and their index entries."""

_SIZES = f"SELECT digest, stored + {ROW_BYTES} FROM copies"
_TOTAL = f"SELECT total(stored + {ROW_BYTES}) FROM copies"
_PRESENT = "SELECT content FROM nodes WHERE kind = 'file' UNION SELECT content FROM approved WHERE kind = 'file'"
_CHANGED = " UNION ".join(
    f"""SELECT change_set, json_extract({side}, '$[2]') AS content FROM changes WHERE {side} LIKE '["file"%'"""
    for side in ("before", "after")
)
_HELD = "SELECT atom FROM holds, json_tree(holds.changes) WHERE type = 'text'"
_NAMED = f"SELECT content FROM ({_CHANGED}) UNION {_HELD}"
_NEEDED = f"{_PRESENT} UNION {_NAMED}"
# Of several versions in a row that have no copy, the last is enough to tell that the file was different then.
_REPEATS_A_GAP = """SELECT root, path, at FROM (
    SELECT root, path, at, lacks_copy, lead(lacks_copy) OVER (PARTITION BY root, path ORDER BY at) AS next_lacks_copy
    FROM (SELECT root, path, at, content NOT IN (SELECT digest FROM copies) AS lacks_copy FROM replaced)
) WHERE lacks_copy AND next_lacks_copy"""
_EXPIRED = "change_set IN (SELECT id FROM change_sets WHERE at < ?) AND root NOT IN (SELECT root FROM trees)"


class SnapshotSpace:
    """The space of the "present" copies, which match files as they are now, and of the past ones, in bytes."""

    def __init__(self, database: Database, path: Path) -> None:
        self._database, self._rows, self._path = database, database.rows, path
        self._copies = Copies(database)
        self._in_use: dict[object, Collection[str]] = {}

    def total(self) -> int:
        return int(self._rows(_TOTAL)[0][0])

    def present(self) -> int:
        return int(self._rows(f"{_TOTAL} WHERE digest IN ({_PRESENT})")[0][0])

    def free_on_disk(self) -> int:
        return shutil.disk_usage(self._path.parent).free

    def shrink(self) -> None:
        """Give free space back to the disk. Call this outside a transaction, after a large write or a deletion."""
        self._database.shrink()

    @contextmanager
    def pinned(self, digests: Collection[str]) -> Iterator[None]:
        """Keep every thread from deleting these copies meanwhile, although no row may refer to them."""
        self._in_use[key := object()] = digests
        try:
            yield
        finally:
            del self._in_use[key]

    def spare_copies(self, larger_than: int) -> list[tuple[int, str, list[tuple[str, str]]]]:
        """Return the size, digest and places of each present copy that no recorded change needs, largest first."""
        recorded = with_bases(f"SELECT content FROM approved UNION {_NAMED}")
        bases = with_bases(f"SELECT base FROM deltas WHERE digest IN ({_PRESENT})")
        rows = self._rows(
            "SELECT size, digest, root, path FROM nodes JOIN blobs INDEXED BY blob_sizes ON digest = content "
            f"WHERE size > ? AND digest NOT IN ({recorded}) AND digest NOT IN ({bases}) ORDER BY size DESC",
            larger_than,
        )
        places: dict[tuple[int, str], list[tuple[str, str]]] = {}
        for size, key, root, path in rows:
            places.setdefault((size, key), []).append((root, os.fsdecode(path)))
        in_use = self._digests_in_use()
        return [(size, key, each) for (size, key), each in places.items() if key not in in_use]

    def delete(self, digests: Collection[str]) -> None:
        self._copies.delete(digests)

    def delete_spare(self, digests: Collection[str]) -> None:
        """Delete `spare_copies` with their earlier versions, one of which would otherwise take the space again."""
        self.delete(self._copies.with_dependents(digests) - self._digests_in_use())

    def delete_unused(self, among: Collection[str] | None = None) -> bool:
        """Delete the copies that nothing refers to, and return whether there were any."""
        self._rows("DELETE FROM moves WHERE change_set NOT IN (SELECT change_set FROM changes)")
        unused = {key for key, _ in self._rows(f"{_SIZES} WHERE digest NOT IN ({_NEEDED})")} - self._digests_in_use()
        if among is not None:
            unused &= self._copies.with_dependents(among)
        self.delete(unused)
        self._rows("DELETE FROM outdated WHERE content NOT IN (SELECT digest FROM blobs)")
        is_gone = "NOT EXISTS (SELECT 1 FROM nodes WHERE (root, path) = (replaced.root, replaced.path))"
        self._rows(f"DELETE FROM replaced WHERE content NOT IN (SELECT digest FROM copies) AND {is_gone}")
        self._rows(f"DELETE FROM replaced WHERE (root, path, at) IN ({_REPEATS_A_GAP})")
        return bool(unused)

    def prune(self, max_bytes: int) -> bool:
        """Forget the oldest sets if past copies take over `max_bytes`, and return whether any copy was deleted.

        The newest set stays, and so do those that are still being made.
        """
        if self.total() <= max_bytes:
            return False
        sizes = dict(self._rows(f"{_SIZES} WHERE digest NOT IN ({_PRESENT})"))
        if sum(sizes.values()) <= max_bytes:
            return False
        needs: dict[int, set[str]] = {}
        for change_set, key in self._rows(_CHANGED):
            needs.setdefault(change_set, set()).update({key} & sizes.keys())
        watched = {each for (each,) in self._rows("SELECT change_set FROM watches")}
        newest_first = [each for (each,) in self._rows("SELECT id FROM change_sets ORDER BY position DESC")]
        remaining = max_bytes * 3 // 4  # less than all, so that the next step need not prune again
        counted: set[str] = set()
        for at, each in enumerate(filter(needs.__contains__, newest_first)):
            remaining -= sum(sizes[key] for key in needs[each] - counted)
            counted |= needs[each]
            if remaining < 0 and at > 0 and each not in watched:
                self._rows("DELETE FROM changes WHERE change_set = ?", each)
        return self.delete_unused()

    def has_changes_in_dropped_folders(self, before: datetime) -> bool:
        return bool(self._rows(f"SELECT 1 FROM changes WHERE {_EXPIRED} LIMIT 1", before.timestamp()))

    def expire(self, before: datetime) -> None:
        """Forget the changes from `before` that time in folders that no longer have a snapshot."""
        self._rows(f"DELETE FROM changes WHERE {_EXPIRED}", before.timestamp())

    def _digests_in_use(self) -> set[str]:
        return {key for digests in list(self._in_use.values()) for key in digests}


def copy_without_lent_folders(source: Path, target: Path) -> None:
    """Copy snapshots.db as it is at one moment, with what it has of workspaces and nothing of other folders."""
    Database(source, SNAPSHOT_MIGRATIONS, shrinks=True).close()  # brings it to this format
    workspaces = "(SELECT root FROM source.approved UNION SELECT root FROM source.trees WHERE root NOT GLOB '/*')"
    elsewhere = f"SELECT 1 FROM json_each(changes) WHERE json_extract(value, '$[0]') NOT IN {workspaces}"
    with closing(Database(target, SNAPSHOT_MIGRATIONS, shrinks=True)) as copy:
        copy.rows("PRAGMA journal_mode = DELETE")  # one file, which is not written twice
        copy.rows("PRAGMA secure_delete = ON")
        copy.rows("ATTACH ? AS source", str(source))
        copy.rows("BEGIN")  # not IMMEDIATE, which would shut other writers out of the source
        copy.rows("INSERT INTO main.change_sets SELECT * FROM source.change_sets")
        for table in ("trees", "nodes", "approved", "changes", "watches", "replaced", "outdated"):
            copy.rows(f"INSERT INTO main.{table} SELECT * FROM source.{table} WHERE root IN {workspaces}")
        copy.rows(f"INSERT INTO main.holds SELECT * FROM source.holds WHERE NOT EXISTS ({elsewhere})")
        readable = with_bases(_NEEDED, "source.deltas")
        for table in ("blobs", "deltas"):
            copy.rows(f"INSERT INTO main.{table} SELECT * FROM source.{table} WHERE digest IN ({readable})")
        only_bases = copy.rows(f"SELECT digest FROM main.copies WHERE digest NOT IN ({_NEEDED})")
        Copies(copy).delete([key for (key,) in only_bases])  # a base may be a version from a lent folder
        copy.rows("COMMIT")
        copy.rows("DETACH source")
        copy.rows("PRAGMA journal_mode = WAL")
