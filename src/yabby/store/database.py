"""A SQLite connection with durable commits, migrations, and errors in the owner's terms."""

import asyncio
import sqlite3
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock

from yabby.core.errors import YabbyError
from yabby.core.notices import Notice
from yabby.store.disk_space import DiskFullError, has_free_space

SESSION_ID = "(SELECT id FROM sessions WHERE agent = ? AND key = ?)"
BUSY_TIMEOUT_SECONDS = 30
"""How long a write waits for another writer."""
SYNCHRONOUS = "FULL"  # a tool's start must outlast a power cut
_SHORT_WAIT_MS = 250


class Database:
    def __init__(self, path: Path, migrations: list[list[str]], shrinks: bool = False) -> None:
        """A database that `shrinks` can give the space of deleted rows back without being rewritten."""
        self._path, self._migrations, self._shrinks = path, migrations, shrinks
        if not path.exists():
            path.touch(0o600)
        self._connections: dict[int, sqlite3.Connection] = {}
        self._event_loop_thread: int | None = None
        self._locked_since: float | None = None
        try:
            if self._format() < len(self._migrations):
                self._migrate()
        except BaseException:
            self.close()
            raise

    @property
    def _connection(self) -> sqlite3.Connection:
        """The calling thread's own connection. Threads thus see each other as they would see another process."""
        if not (connection := self._connections.get(threading.get_ident())):
            connection = sqlite3.connect(
                self._path, timeout=BUSY_TIMEOUT_SECONDS, isolation_level=None, check_same_thread=False
            )
            self._connections[threading.get_ident()] = connection
            # A damaged row must not stop the others from loading.
            connection.text_factory = lambda data: data.decode(errors="replace")
            connection.execute("PRAGMA foreign_keys = ON")
            connection.execute(f"PRAGMA synchronous = {SYNCHRONOUS}")
            connection.execute("PRAGMA wal_autocheckpoint = 250")  # a log that has stopped growing syncs sooner
        return connection

    def close(self) -> None:
        for connection in self._connections.values():
            connection.close()

    def use_short_waits(self) -> None:
        """Make this thread's writes fail soon when the database is locked, so that its event loop does not stall.

        A write that cannot be tried again must wait for `until_writable` first.
        """
        self._event_loop_thread = threading.get_ident()
        self._set_wait(_SHORT_WAIT_MS)

    @property
    def is_briefly_locked(self) -> bool:
        """Whether a write has just failed only because another writer is at work, and has not been for long."""
        return self._locked_since is not None and time.monotonic() - self._locked_since < BUSY_TIMEOUT_SECONDS

    async def until_writable(self) -> None:
        """Wait for the write lock, for at most `BUSY_TIMEOUT_SECONDS`. After that the write that follows fails."""
        while threading.get_ident() == self._event_loop_thread and not self._can_write() and self.is_briefly_locked:
            await asyncio.sleep(0.02)

    def _can_write(self) -> bool:
        self._set_wait(0)
        try:
            with self.transaction():
                return True
        except YabbyError:
            return False
        finally:
            self._choose_wait()

    def _note_lock(self, is_locked: bool) -> None:
        if threading.get_ident() == self._event_loop_thread and (is_locked or self._locked_since is not None):
            self._locked_since = (self._locked_since or time.monotonic()) if is_locked else None
            self._choose_wait()

    def _choose_wait(self) -> None:
        """Stop waiting at all once the lock has outlasted one short wait, since many such waits would add up."""
        held_for = time.monotonic() - (self._locked_since or time.monotonic())
        self._set_wait(0 if held_for * 1000 >= _SHORT_WAIT_MS else _SHORT_WAIT_MS)

    def _set_wait(self, milliseconds: int) -> None:
        self._connection.execute(f"PRAGMA busy_timeout = {milliseconds}")

    def rows(self, query: str, *arguments: object) -> list[Any]:
        try:
            return self._connection.execute(query, arguments).fetchall()
        except sqlite3.Error as error:
            raise self._owner_error(error) from error

    def many(self, query: str, rows: Sequence[Sequence[object]]) -> None:
        try:
            self._connection.executemany(query, rows)
        except sqlite3.Error as error:
            raise self._owner_error(error) from error

    def vacuum(self) -> None:
        """Rewrite the file, so that nothing that was deleted is left in it or in its log."""
        self.rows("VACUUM")
        if self.rows("PRAGMA wal_checkpoint(TRUNCATE)")[0][0]:
            raise YabbyError(
                Notice(
                    "Another process is reading {path}, so its log could not be emptied. Try again.", path=self._path
                )
            )

    def shrink(self) -> None:
        """Give free pages and the log back to the disk. If a reader or a full disk prevents it, the next call does."""
        with suppress(sqlite3.OperationalError):
            if self.rows("PRAGMA freelist_count")[0][0]:
                is_incremental = self.rows("PRAGMA auto_vacuum")[0][0]
                self._connection.executescript(
                    "PRAGMA incremental_vacuum" if is_incremental else "PRAGMA auto_vacuum = INCREMENTAL; VACUUM"
                )
        self._set_wait(50)  # long enough for another thread's query, but not for a backup, which reads for minutes
        with suppress(sqlite3.OperationalError):
            self._connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        self._set_wait(BUSY_TIMEOUT_SECONDS * 1000)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        try:
            with self._connection:
                self._connection.execute("BEGIN IMMEDIATE")
                self._note_lock(False)
                yield
        except sqlite3.Error as error:
            raise self._owner_error(error) from error

    def _format(self) -> int:
        found: int = self.rows("PRAGMA user_version")[0][0]
        if found > len(self._migrations):
            raise YabbyError(
                Notice(
                    "{path} was written by a newer yabby (format {value}). Upgrade yabby to open it.",
                    path=self._path,
                    value=found,
                )
            )
        return found

    def _migrate(self) -> None:
        with FileLock(self._path.with_suffix(".migrating")):  # SQLite does not wait its turn to switch to WAL
            if self._shrinks:
                self.rows("PRAGMA auto_vacuum = INCREMENTAL")  # a file that has tables gets it at its next VACUUM
            self.rows("PRAGMA journal_mode = WAL")
            for step in range(self._format(), len(self._migrations)):
                with self.transaction():
                    for statement in self._migrations[step]:
                        self.rows(statement)
                    self.rows(f"PRAGMA user_version = {step + 1}")

    def _owner_error(self, error: sqlite3.Error) -> YabbyError:
        name = getattr(error, "sqlite_errorname", "")
        self._note_lock(name.startswith("SQLITE_BUSY"))
        may_be_full = name.startswith(("SQLITE_IOERR", "SQLITE_CANTOPEN"))  # as when its side files cannot be made
        if name == "SQLITE_FULL" or (may_be_full and not has_free_space(self._path.parent)):
            return DiskFullError(
                Notice("{path} cannot be used: the disk is full. Nothing in it was changed.", path=self._path)
            )
        advice = Notice("Is the disk full? Free some space.") if name.startswith("SQLITE_IOERR") else ""
        return YabbyError(
            Notice.sentences(
                Notice("{path} cannot be used: {why}. Nothing in it was changed.", path=self._path, why=error), advice
            )
        )


def copy_database(source: Path, target: Path) -> None:
    """Copy a database as it is at one moment, although another process may be writing to it."""
    try:
        with closing(sqlite3.connect(source, timeout=30)) as live, closing(sqlite3.connect(target)) as copy:
            live.backup(copy)
    except sqlite3.Error as error:
        raise YabbyError(Notice("{source} cannot be copied: {why}.", source=source, why=error)) from error


def damage_in(path: Path) -> str | None:
    try:
        with closing(sqlite3.connect(path, timeout=30)) as database:
            verdict = str(database.execute("PRAGMA quick_check(1)").fetchone()[0])
    except sqlite3.Error as error:
        return str(error)
    return None if verdict == "ok" else verdict


def delete_database(path: Path) -> None:
    for ending in ("", "-wal", "-shm"):
        Path(f"{path}{ending}").unlink(missing_ok=True)
