"""`Snapshots`: the content of files by digest, each folder as it was last seen, and what changed it."""

import json
import os
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from secrets import token_hex
from typing import Any

from yabby.core.changes import Change, ChangeSet, Hold, Node, Place, moves_after
from yabby.core.notices import Notice
from yabby.store.approved_files import ApprovedFiles
from yabby.store.database import Database
from yabby.store.migrations import SNAPSHOT_MIGRATIONS
from yabby.store.snapshots.copies import Copies
from yabby.store.snapshots.space import SnapshotSpace
from yabby.store.snapshots.versions import FileVersions

_UNREPORTED = "agent = ? AND session = ? AND NOT told AND kind NOT IN ('undo', 'redo', 'interim')"


@dataclass
class _Tree:
    """A folder's snapshot in memory. Its version shows whether another process or a rollback has made it stale."""

    version: str
    nodes: dict[str, tuple[int, Node]] | None = None
    """All its nodes, loaded at first use. Building a prompt needs only the few that are approved."""
    approved: dict[str, Node] = field(default_factory=dict)


class _Trees(threading.local):
    def __init__(self) -> None:
        self.by_root: dict[str, _Tree] = {}


@dataclass(frozen=True)
class Watch:
    """A record that a command may be changing `root`. It outlasts a crash, so no change passes for the owner's."""

    token: str
    pid: int
    root: str
    change_set: int


class Snapshots:
    def __init__(self, path: Path, approved_files: ApprovedFiles) -> None:
        self.database, self.approved_files = Database(path, SNAPSHOT_MIGRATIONS, shrinks=True), approved_files
        self._rows, self.space = self.database.rows, SnapshotSpace(self.database, path)
        self.copies, self.versions = Copies(self.database), FileVersions(self.database)
        self._trees, self._shared_trees = _Trees(), dict[str, _Tree]()
        self._writing = threading.Lock()

    def use_shared_trees(self) -> None:
        """Share one copy of each tree with other threads. The calling thread must lock each folder before use."""
        self._trees.by_root = self._shared_trees

    def close(self) -> None:
        self.database.close()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Open the transaction that every write needs. Keep it short, since all folders wait for it."""
        with self._writing, self.database.transaction():
            yield

    # Content

    def put(self, data: bytes) -> str:
        return self.copies.put(data)

    def blob(self, key: str) -> bytes:
        return self.copies.read(key)

    def size(self, key: str) -> int:
        return self.copies.size(key)

    def has(self, key: str) -> bool:
        return self.copies.has(key)

    def store_as_deltas(self, changes: Sequence[Change]) -> None:
        """Shrink the copies that a scan's changes have outdated, or have `attach_copies` do so when it can."""
        for root, path, before, after in changes:
            if before and before.kind == "file" and after and after.kind == "file":
                self.copies.supersede(before.content, after.content)
            elif before and before.kind == "file" and after and after.lacks_copy:
                self._rows("INSERT OR REPLACE INTO outdated VALUES (?, ?, ?)", root, os.fsencode(path), before.content)

    # Folders

    def roots(self) -> list[str]:
        """Return the folders that have a snapshot."""
        return [root for (root,) in self._rows("SELECT root FROM trees")]

    def lent_roots(self) -> list[str]:
        """Return the roots that are not workspaces. Only these have a full path and nothing approved."""
        rows = self._rows(
            "SELECT root FROM trees WHERE root >= '/' AND root < '0' "
            "AND NOT EXISTS (SELECT 1 FROM approved WHERE approved.root = trees.root)"
        )
        return [root for (root,) in rows if not self.approved_files.has(root)]

    def version(self, root: str) -> str:
        """Return a token that changes whenever the folder's snapshot does, and is empty if there is none."""
        return next((each for (each,) in self._rows("SELECT version FROM trees WHERE root = ?", root)), "")

    def nodes(self, root: str) -> dict[str, tuple[int, Node]]:
        if (tree := self._tree(root)).nodes is None:
            tree.nodes = self._load("nodes", root)
        return tree.nodes

    def approved(self, root: str) -> Mapping[str, Node]:
        return self._tree(root).approved

    def update(self, root: str, updates: Mapping[str, tuple[int, Node] | None]) -> None:
        self._write(root, "nodes", updates)
        _merge(self.nodes(root), updates)

    def approve(self, root: str, nodes: Mapping[str, Node | None]) -> None:
        rows = {path: each and (0, each) for path, each in nodes.items()}
        _merge(self._write(root, "approved", rows).approved, nodes)
        if nodes:
            self.approved_files.record(root, nodes)

    def attach_copies(self, root: str, copies: Mapping[str, str]) -> None:
        """Record that unkept files now have copies, given as digests by path, and update every reference to them."""
        if not copies:
            return
        nodes = self.nodes(root)
        digests = {nodes[path][1].content: key for path, key in copies.items()}

        def with_copy(node: Node | None) -> Node | None:
            return Node("file", node.mode, digests[node.content]) if node and node.content in digests else node

        self.update(root, {x: (nodes[x][0], Node("file", nodes[x][1].mode, key)) for x, key in copies.items()})
        self.approve(root, {path: with_copy(node) for path in copies if (node := self.approved(root).get(path))})
        for side in ("before", "after"):
            self.database.many(
                f"""UPDATE changes SET {side} = replace(replace({side}, '"unkept"', '"file"'), ?1, ?2)
                WHERE {side} LIKE '["unkept"%' AND json_extract({side}, '$[2]') = ?1""",
                list(digests.items()),
            )
        self.rewrite_holds(lambda each: each._replace(before=with_copy(each.before), after=with_copy(each.after)))
        for path, key in copies.items():
            query = "DELETE FROM outdated WHERE root = ? AND path = ? RETURNING content"
            for (earlier,) in self._rows(query, root, os.fsencode(path)):
                self.copies.supersede(earlier, key)

    def replace_nodes(self, root: str, nodes: Mapping[str, Node]) -> None:
        """Like `update`, for a folder that the caller has not locked. Whoever has it in memory loads it again."""
        self.database.many(
            "UPDATE nodes SET kind = ?, mode = ?, content = ? WHERE root = ? AND path = ?",
            [(*node, root, os.fsencode(path)) for path, node in nodes.items()],
        )
        self._new_version(root)

    def drop(self, root: str) -> None:
        """Forget how the folder looks. The changes that were made in it stay."""
        for table in ("nodes", "trees", "outdated"):
            self._rows(f"DELETE FROM {table} WHERE root = ?", root)
        self._trees.by_root.pop(root, None)

    def _write(self, root: str, table: str, rows: Mapping[str, tuple[int, Node] | None]) -> _Tree:
        tree = self._tree(root)
        if rows:
            present = [(root, os.fsencode(path), *_columns(*row)) for path, row in rows.items() if row]
            gone = [(root, os.fsencode(path)) for path, row in rows.items() if not row]
            self.database.many(f"INSERT OR REPLACE INTO {table} VALUES (?, ?, ?, ?, ?, ?)", present)
            self.database.many(f"DELETE FROM {table} WHERE root = ? AND path = ?", gone)
            tree.version = self._new_version(root)
        return tree

    def _new_version(self, root: str) -> str:
        self._rows("INSERT OR REPLACE INTO trees (root, version) VALUES (?, ?)", root, version := token_hex(8))
        return version

    def _tree(self, root: str) -> _Tree:
        version, trees = self.version(root), self._trees.by_root
        if root not in trees or trees[root].version != version:
            trees[root] = _Tree(version, None, {path: node for path, (_, node) in self._load("approved", root).items()})
        return trees[root]

    def _load(self, table: str, root: str) -> dict[str, tuple[int, Node]]:
        rows = self._rows(f"SELECT path, stamp, kind, mode, content FROM {table} WHERE root = ?", root)
        return {
            os.fsdecode(path): (stamp, Node(kind, mode, os.fsdecode(content)))
            for path, stamp, kind, mode, content in rows
        }

    # Change sets

    def change_set_for(self, agent: str, session: str, key: str, kind: str, title: str, at: datetime) -> int:
        """Return the set that `key` names within the session, creating it if need be."""
        self._rows(
            "INSERT INTO change_sets (agent, session, key, kind, title, at) SELECT ?1, ?2, ?3, ?4, ?5, ?6 "
            "WHERE NOT EXISTS (SELECT 1 FROM change_sets WHERE agent = ?1 AND session = ?2 AND key = ?3)",
            *(agent, session, key, kind, Notice.of(title).to_column(), at.timestamp()),
        )
        query = "SELECT id FROM change_sets WHERE agent = ? AND session = ? AND key = ?"
        return int(self._rows(query, agent, session, key)[0][0])

    def key_of(self, change_set: int) -> str:
        return str(self._rows("SELECT key FROM change_sets WHERE id = ?", change_set)[0][0])

    def record(self, change_set: int, changes: Sequence[Change], at: datetime) -> None:
        """Add changes to a set. A path keeps its first `before` and its last `after`, and is dropped if they match.

        If the owner has changed it between two steps, their version becomes the one to go back to.
        """
        rows = [(change_set, root, os.fsencode(path), *map(json.dumps, nodes)) for root, path, *nodes in changes]
        if not rows:
            return
        if any(each.before for each in changes):
            self._record_moves(change_set, changes)
        self.database.many(
            "INSERT INTO changes VALUES (?, ?, ?, ?, ?) ON CONFLICT DO UPDATE "
            "SET before = iif(after = excluded.before, before, excluded.before), after = excluded.after",
            rows,
        )
        self._rows("DELETE FROM changes WHERE change_set = ? AND before = after", change_set)
        self._rows(
            "UPDATE change_sets SET at = ?, told = 0, undone_by = NULL, is_unfinished = 0, "
            "position = 1 + (SELECT max(position) FROM change_sets) WHERE id = ?",  # the clock may be set back
            *(at.timestamp(), change_set),
        )

    def _record_moves(self, change_set: int, changes: Sequence[Change]) -> None:
        """Record moves step by step. Over a whole set, an edit of the moved file would hide them."""
        old = self.moves(change_set)
        if (new := moves_after(old, changes)) != old:
            self._rows("DELETE FROM moves WHERE change_set = ?", change_set)
            rows = [(change_set, x[0], os.fsencode(x[1]), y[0], os.fsencode(y[1])) for x, y in new.items()]
            self.database.many("INSERT INTO moves VALUES (?, ?, ?, ?, ?)", rows)

    def moves(self, change_set: int) -> dict[Place, Place]:
        """Map the current place of each file that the set has moved to its original place."""
        rows = self._rows("SELECT root, path, from_root, from_path FROM moves WHERE change_set = ?", change_set)
        return {(root, os.fsdecode(path)): (first, os.fsdecode(first_path)) for root, path, first, first_path in rows}

    def changes(self, change_set: int) -> list[Change]:
        rows = self._rows("SELECT root, path, before, after FROM changes WHERE change_set = ?", change_set)
        return [Change(root, os.fsdecode(path), *(_node(json.loads(x)) for x in nodes)) for root, path, *nodes in rows]

    def change_sets(self, agent: str | None = None) -> list[ChangeSet]:
        """Return the sets that changed something, newest first."""
        return self._change_sets("agent = coalesce(?, agent)", agent)

    def change_set(self, key: int) -> ChangeSet:
        """Return a set, even one with no changes."""
        return self._change_sets("id = ?", key, also_empty=True)[0]

    def background_sets_after(self, turn: ChangeSet) -> list[ChangeSet]:
        """Return the sets of the background commands that a turn has started."""
        condition = "agent = ? AND session = ? AND kind = 'background' AND id > ?"
        return self._change_sets(condition, turn.agent, turn.session, turn.id)

    def watched_in_background(self) -> list[ChangeSet]:
        """Return the sets of the background commands that nobody has seen end."""
        return self._change_sets("kind = 'background' AND id IN (SELECT change_set FROM watches)", also_empty=True)

    def has_unreported(self, agent: str, session: str) -> bool:
        return bool(self._change_sets(_UNREPORTED, agent, session))

    def take_unreported(self, agent: str, session: str) -> list[ChangeSet]:
        """Return the session's sets that have grown since this was last called."""
        if found := self._change_sets(_UNREPORTED, agent, session):
            self._rows(f"UPDATE change_sets SET told = 1 WHERE {_UNREPORTED}", agent, session)
        return found

    def _change_sets(self, condition: str, *arguments: object, also_empty: bool = False) -> list[ChangeSet]:
        condition += "" if also_empty else " AND EXISTS (SELECT 1 FROM changes WHERE change_set = id)"
        rows = self._rows(
            "SELECT id, agent, session, kind, title, at, undone_by, original, is_unfinished FROM change_sets "
            f"WHERE {condition} ORDER BY position DESC, id DESC",
            *arguments,
        )
        return [
            ChangeSet(
                key,
                agent,
                session,
                kind,
                Notice.from_column(title),
                datetime.fromtimestamp(at, UTC),
                by,
                original,
                bool(unfinished),
            )
            for key, agent, session, kind, title, at, by, original, unfinished in rows
        ]

    def chain(self, original: int) -> list[ChangeSet]:
        """Return the undos and redos of a set, newest first."""
        return self._change_sets("original = ?", original)

    def add_to_chain(self, change_set: int, original: int) -> None:
        self._rows("UPDATE change_sets SET original = ? WHERE id = ?", original, change_set)

    def mark_undone(self, change_set: int, by: int | None, is_unfinished: bool = False) -> None:
        query = "UPDATE change_sets SET undone_by = ?, is_unfinished = ? WHERE id = ?"
        self._rows(query, by, is_unfinished, change_set)

    # Holds and watches

    def hold(self, hold: Hold) -> None:
        reason = Notice.of(hold.reason).to_column()
        values = (hold.id, hold.agent, hold.session, reason, hold.on_disk, hold.at.timestamp())
        self._rows("INSERT INTO holds VALUES (?, ?, ?, ?, ?, ?, ?)", *values, json.dumps(hold.changes))

    def release(self, hold: Hold) -> None:
        self._rows("DELETE FROM holds WHERE id = ?", hold.id)

    def holds(self) -> list[Hold]:
        holds = []
        for key, agent, session, reason, on_disk, at, stored in self._rows("SELECT * FROM holds ORDER BY rowid"):
            changes = tuple(Change(root, path, *map(_node, nodes)) for root, path, *nodes in json.loads(stored))
            time = datetime.fromtimestamp(at, UTC)
            holds.append(Hold(key, agent, session, Notice.from_column(reason), bool(on_disk), time, changes))
        return holds

    def rewrite_holds(self, rewrite: Callable[[Change], Change]) -> None:
        for hold in self.holds():
            if (changes := tuple(map(rewrite, hold.changes))) != hold.changes:
                self._rows("UPDATE holds SET changes = ? WHERE id = ?", json.dumps(changes), hold.id)

    def watch(self, watch: Watch) -> None:
        self._rows("INSERT INTO watches VALUES (?, ?, ?, ?)", watch.token, watch.pid, watch.root, watch.change_set)

    def unwatch(self, token: str) -> None:
        self._rows("DELETE FROM watches WHERE token = ?", token)

    def watches(self, agent: str | None = None) -> list[Watch]:
        query = "SELECT watches.* FROM watches JOIN change_sets ON id = change_set WHERE agent = coalesce(?, agent)"
        return [Watch(*row) for row in self._rows(f"{query} ORDER BY watches.rowid", agent)]


def _columns(stamp: int, node: Node) -> tuple[int, str, int, str | bytes]:
    return stamp, node.kind, node.mode, os.fsencode(node.content) if node.kind == "link" else node.content


def _node(fields: list[Any] | None) -> Node | None:
    return Node(*fields) if fields else None


def _merge(into: dict[str, Any], updates: Mapping[str, Any]) -> None:
    for path, value in updates.items():
        if value is None:
            into.pop(path, None)
        else:
            into[path] = value
