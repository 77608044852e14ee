"""`Conversations`: what the owner has done with each session as a whole: renamed, pinned, archived or deleted it."""

from collections.abc import Iterator

from yabby.core.erasing import ERASED_MARK
from yabby.core.events import SUBAGENT_PREFIX, Deferred, Event, MessageReceived, ModelReplied, NoteAdded, NoticeCopied
from yabby.store.codec import decode
from yabby.store.database import SESSION_ID, Database
from yabby.store.event_reader import END, SessionName

_SPOKEN = tuple(each.kind for each in (MessageReceived, ModelReplied, NoteAdded, NoticeCopied))
_AT_A_TIME = 1_000

StoredEvent = tuple[str, int, str, str]
"""An event that has not been decoded: its kind, version, label and payload."""


class Conversations:
    def __init__(self, database: Database) -> None:
        self._rows = database.rows

    def title(self, name: SessionName) -> str:
        """Return the title that the owner has given the session, if any."""
        return next((x for (x,) in self._rows("SELECT title FROM sessions WHERE agent = ? AND key = ?", *name)), "")

    def was_deleted(self, name: SessionName) -> bool:
        return bool(self._rows("SELECT 1 FROM sessions WHERE agent = ? AND key = ? AND deleted_seq", *name))

    def rename(self, name: SessionName, title: str) -> None:
        self._set(name, "title", title)

    def pin(self, name: SessionName, is_pinned: bool) -> None:
        self._set(name, "is_pinned", is_pinned)
        if is_pinned:
            self.archive(name, False)

    def archive(self, name: SessionName, is_archived: bool) -> None:
        self._set(name, "is_archived", is_archived)
        if is_archived:
            self.pin(name, False)

    def _set(self, name: SessionName, column: str, value: object) -> None:
        self._rows(f"UPDATE sessions SET {column} = ?3 WHERE agent = ?1 AND key = ?2 AND {column} != ?3", *name, value)

    def subagents(self, name: SessionName) -> list[SessionName]:
        """Return the sessions of all the sub-agents that a session has ever started."""
        query = f"SELECT kind, version, label, payload FROM events WHERE session = {SESSION_ID} AND kind = ?"
        events: list[Event] = [decode(*row) for row in self._rows(query, *name, Deferred.kind)]
        return [(name[0], x.child) for x in events if isinstance(x, Deferred) and x.reason == "child"]

    def erase(self, name: SessionName, before: int) -> None:
        """Erase a session's events up to a sequence number, and its text in other tables. Call this in a transaction.

        The session's row stays, with the events from `before` on, so that its sequence numbers never start again.
        """
        self._rows(f"DELETE FROM events WHERE session = {SESSION_ID} AND seq < ?", *name, before)
        self._rows(
            "UPDATE sessions SET title = '', is_pinned = 0, is_archived = 0, "
            "deleted_seq = (SELECT max(seq) FROM events WHERE session = id) WHERE agent = ? AND key = ?",
            *name,
        )
        own = "agent = ? AND session = ?"
        self._rows(f"UPDATE inbox SET payload = NULL, version = NULL WHERE {own}", *name)
        self._rows("UPDATE acts SET action = ?3, reason = ?3 WHERE agent = ?1 AND session = ?2", *name, ERASED_MARK)
        self._rows(f"DELETE FROM secret_questions WHERE {own}", *name)
        self._rows(f"DELETE FROM unread WHERE {own}", *name)
        shown_here = "CASE WHEN json_valid(payload) THEN json_extract(payload, '$.session') = ? END"
        self._rows(f"UPDATE outbox SET payload = NULL WHERE agent = ? AND {shown_here}", *name)

    def spoken(self) -> Iterator[tuple[SessionName, int, StoredEvent]]:
        """Yield the messages, replies and reports of all sessions but sub-agents', newest first."""
        place = END
        while rows := self._rows(
            "SELECT events.rowid, agent, key, seq, kind, version, label, payload FROM events NOT INDEXED "
            "CROSS JOIN sessions ON id = session WHERE events.rowid < ? AND kind IN (?, ?, ?, ?) AND key NOT GLOB ? "
            "ORDER BY events.rowid DESC LIMIT ?",
            *(place, *_SPOKEN, f"{SUBAGENT_PREFIX}*", _AT_A_TIME),
        ):
            for _, agent, key, seq, kind, version, label, payload in rows:
                yield (agent, key), seq, (kind, version, label, payload)
            place = rows[-1][0]
