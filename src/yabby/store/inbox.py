"""The inbox: messages accepted from a channel or a webhook. A row outlasts its text, so that a repeat is recognised."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from yabby.core.messages import InboxMessage
from yabby.core.notices import stored_json
from yabby.core.protocols import Clock
from yabby.core.values import Label, Value
from yabby.store.database import Database

RETENTION = timedelta(days=30)  # no chat app delivers again after more than a week

_DAMAGED = InboxMessage(text="(This message was damaged on disk.)", label=Label.UNTRUSTED, wakes=False)


@dataclass(frozen=True)
class InboxRow:
    id: int
    message: InboxMessage
    attempts: int
    """How often work on the message began and was cut short."""


class MessageVersion(Value):
    """What is kept of a chat app's message after its text has gone, for handling its edits."""

    digest: str
    edited_at: float = 0
    edits: int = 0
    is_forwarded: bool = False
    holds_a_secret: bool = False
    """Whether it had a key that was recognised only because yabby expected one. An edit's would not be."""


@dataclass(frozen=True)
class Original:
    """The message that an edit is about."""

    row: int
    at: datetime
    version: MessageVersion
    waiting: InboxMessage | None
    """The message itself, if it has not been handled yet."""


class Inbox:
    def __init__(self, database: Database, clock: Clock) -> None:
        self._rows, self._clock = database.rows, clock

    def session_of(self, source: str, external: str) -> tuple[str, str] | None:
        """Return the agent and key that a message went to, if it has come before."""
        rows = self._rows("SELECT agent, session FROM inbox WHERE source = ? AND external = ?", source, external)
        return rows[0] if rows else None

    def add(self, source: str, external: str, sender: str, agent: str, key: str, message: InboxMessage | None) -> int:
        """Store a message, and return its row. With None for `message`, it is only marked as seen."""
        query = "INSERT INTO inbox (source, external, sender, agent, session, at, payload) VALUES (?, ?, ?, ?, ?, ?, ?)"
        payload = message and stored_json(message)
        self._rows(query, source, external, sender, agent, key, self._clock.now().timestamp(), payload)
        return int(self._rows("SELECT last_insert_rowid()")[0][0])

    def original(self, source: str, external: str, sender: str) -> Original | None:
        """Return a message of this sender's, if it was let in and so has a version."""
        query = "SELECT id, at, version, payload FROM inbox WHERE source = ? AND external = ? AND sender = ?"
        for row, at, version, payload in self._rows(f"{query} AND version IS NOT NULL", source, external, sender):
            with suppress(ValueError):  # damaged on disk
                found = MessageVersion.model_validate_json(version)
                return Original(row, datetime.fromtimestamp(at, UTC), found, payload and _parse(payload))
        return None

    def set_version(self, row: int, version: MessageVersion) -> None:
        self._rows("UPDATE inbox SET version = ? WHERE id = ?", version.model_dump_json(), row)

    def replace_waiting(self, row: int, message: InboxMessage) -> None:
        self._rows("UPDATE inbox SET payload = ? WHERE id = ? AND payload IS NOT NULL", stored_json(message), row)

    def count_from(self, source: str, sender: str, since: datetime) -> int:
        query = "SELECT count(*) FROM inbox WHERE source = ? AND sender = ? AND at > ?"
        return int(self._rows(query, source, sender, since.timestamp())[0][0])

    def waiting(self, agent: str, key: str) -> list[InboxRow]:
        query = "SELECT id, payload, attempts FROM inbox WHERE agent = ? AND session = ? AND payload IS NOT NULL"
        return [InboxRow(row, _parse(payload), tries) for row, payload, tries in sorted(self._rows(query, agent, key))]

    def is_waiting(self, row: int) -> bool:
        return bool(self._rows("SELECT 1 FROM inbox WHERE id = ? AND payload IS NOT NULL", row))

    def newest(self) -> int:
        return int(self._rows("SELECT coalesce(max(id), 0) FROM inbox")[0][0])

    def backlog(self) -> dict[tuple[str, str], int]:
        """Count the waiting messages, by agent and key."""
        query = "SELECT agent, session, count(*) FROM inbox WHERE payload IS NOT NULL GROUP BY agent, session"
        return {(agent, key): count for agent, key, count in self._rows(query)}

    def count_attempt(self, row: int) -> None:
        self._rows("UPDATE inbox SET attempts = attempts + 1 WHERE id = ?", row)

    def mark_handled(self, *rows: int) -> None:
        for row in rows:
            self._rows("UPDATE inbox SET payload = NULL WHERE id = ? AND payload IS NOT NULL", row)

    def prune(self) -> None:
        oldest = self._clock.now() - RETENTION
        self._rows("DELETE FROM inbox WHERE payload IS NULL AND at < ?", oldest.timestamp())


def _parse(payload: str) -> InboxMessage:
    try:
        return InboxMessage.model_validate_json(payload)
    except ValueError:
        return _DAMAGED
