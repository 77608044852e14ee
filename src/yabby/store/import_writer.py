"""The SQL of an import: reads another program's database, and adds whole conversations to state.db."""

import shutil
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from hashlib import sha256
from pathlib import Path
from typing import Any

from yabby.core.errors import YabbyError
from yabby.core.events import Event
from yabby.core.notices import Notice
from yabby.store.codec import encode
from yabby.store.journal import INSERT_EVENT
from yabby.store.store import Store

_MARK = "imported "
_ATTEMPTS = 5


def fingerprint(*name: str) -> str:
    """Return the mark for a name. Marks outlast "forget that", so they hold only a digest."""
    return sha256(ascii(name).encode()).hexdigest()[:24]


def copy_unopened(source: Path, target: Path) -> None:
    """Copy a database and its log as plain files. Opening it, even to read, would make or change files beside it."""
    log, copied_log = Path(f"{source}-wal"), Path(f"{target}-wal")
    for _ in range(_ATTEMPTS):
        before = source.stat().st_mtime_ns
        shutil.copyfile(source, target)
        copied_log.unlink(missing_ok=True)
        with suppress(FileNotFoundError):
            shutil.copyfile(log, copied_log)
        if source.stat().st_mtime_ns == before:  # a log that has only grown meanwhile is still whole
            return
    raise YabbyError(Notice("{source} keeps changing", source=source))


class ForeignDatabase:
    """Another program's database, read from a `copy`. Releases differ, so a missing table counts as empty."""

    def __init__(self, source: Path, copy: Path) -> None:
        copy_unopened(source, copy)
        self._connection = sqlite3.connect(copy, isolation_level=None)
        self._connection.text_factory = lambda data: data.decode(errors="replace")
        self._connection.row_factory = sqlite3.Row
        try:
            self._tables = {row[0] for row in self._connection.execute("SELECT name FROM sqlite_master")}
        except sqlite3.Error as error:
            self.close()
            raise YabbyError(Notice.of(error)) from None

    def close(self) -> None:
        self._connection.close()

    def rows(self, table: str, column: str = "", value: str = "") -> Iterator[dict[str, Any]]:
        """Yield all rows, or those whose `column` has that `value`. The table and column names must be trusted."""
        if table not in self._tables:
            return
        query = f"SELECT * FROM {table}"
        try:
            if column:
                with suppress(sqlite3.Error):  # one damaged page fails this, and need not fail every query
                    self._connection.execute(f"CREATE INDEX IF NOT EXISTS yabby_{table} ON {table} ({column})")
                yield from map(dict, self._connection.execute(f"{query} WHERE {column} = ?", (value,)))
            else:
                yield from map(dict, self._connection.execute(query))
        except sqlite3.Error as error:
            raise YabbyError(Notice.of(error)) from None


class ImportWriter(Store):
    """A store for imports. A mark records that something was imported, so it does not come back once removed."""

    def marks(self) -> set[str]:
        rows = self.database.rows("SELECT name FROM done_once WHERE name GLOB ?", f"{_MARK}*")
        return {name.removeprefix(_MARK) for (name,) in rows}

    def mark(self, names: Iterable[str]) -> None:
        self.database.many("INSERT OR IGNORE INTO done_once (name) VALUES (?)", [(_MARK + each,) for each in names])

    def extent(self, agent: str, key: str) -> tuple[int, bool]:
        """Return how many events a session has, and whether it is public."""
        newest = "(SELECT coalesce(max(seq), 0) FROM events WHERE session = id)"
        rows = self.database.rows(f"SELECT {newest}, public FROM sessions WHERE agent = ? AND key = ?", agent, key)
        return (rows[0][0], bool(rows[0][1])) if rows else (0, False)

    def add_history(self, agent: str, key: str, public: bool, events: Sequence[tuple[datetime, Event]]) -> None:
        """Append whole past turns, which send nothing and cost nothing. Call this in a transaction."""
        rows, (length, _) = self.database.rows, self.extent(agent, key)
        rows("INSERT OR IGNORE INTO sessions (agent, key) VALUES (?, ?)", agent, key)
        rows("UPDATE sessions SET public = max(public, ?) WHERE agent = ? AND key = ?", public, agent, key)
        for seq, (at, event) in enumerate(events, length + 1):
            rows(INSERT_EVENT, agent, key, seq, at.timestamp(), *encode(event))
