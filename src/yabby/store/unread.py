"""`UnreadMessages`: what yabby has said while the owner was not looking. A row is deleted once it has been read."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from datetime import timedelta

from yabby.core.messages import OutboxMessage
from yabby.core.notices import Notice, stored_json
from yabby.core.protocols import Clock
from yabby.core.values import Address
from yabby.store.database import Database

KEPT_FOR = timedelta(days=30)

_DAMAGED = OutboxMessage.notice(Notice("A message to you was damaged on disk. `yabby sessions history` may have it."))


@dataclass(frozen=True)
class UnreadRow:
    id: int
    agent: str
    message: OutboxMessage
    """Its `session` names the chat that shows it, and is empty if none does."""
    is_from_outbox: bool
    """Whether it was queued for sending. Otherwise it is a chat's own answer, which only the web app shows."""


class UnreadMessages:
    def __init__(self, database: Database, clock: Clock) -> None:
        self._rows, self._clock = database.rows, clock
        self.listeners: list[Callable[[], None]] = []

    def add(self, agent: str, message: OutboxMessage, outbox_row: int | None = None) -> None:
        """Add a message. One without an `outbox_row` is a chat's own reply, and replaces its earlier one."""
        if outbox_row is None:
            self.mark_answer_read(agent, message.session)
        values = (outbox_row, agent, message.session, self._clock.now().timestamp(), stored_json(message))
        self._rows("INSERT INTO unread (outbox_row, agent, session, at, payload) VALUES (?, ?, ?, ?, ?)", *values)
        self._notify()

    def renew(self, outbox_row: int, message: OutboxMessage) -> bool:
        """Give a message a new id, so that browsers are told of it anew. Returns False if it is not unread."""
        query = "INSERT OR REPLACE INTO unread (outbox_row, agent, session, at, payload)"
        source = "SELECT outbox_row, agent, session, at, ? FROM unread WHERE outbox_row = ?"
        renewed = self._rows(f"{query} {source} RETURNING id", stored_json(message), outbox_row)
        self._notify()
        return bool(renewed)

    def counts(self) -> dict[tuple[str, str], int]:
        """Count the messages, by agent and session."""
        rows = self._rows("SELECT agent, session, count(*) FROM unread GROUP BY agent, session")
        return {(agent, key): count for agent, key, count in rows}

    def newest(self, limit: int, after: int = 0) -> list[UnreadRow]:
        """Return the last few messages whose id is above `after`, oldest first."""
        query = "SELECT id, agent, payload, outbox_row FROM unread WHERE id > ? ORDER BY id DESC LIMIT ?"
        return [
            UnreadRow(row, agent, parse_message(payload), is_from_outbox=outbox_row is not None)
            for row, agent, payload, outbox_row in reversed(self._rows(query, after, limit))
        ]

    def mark_answer_read(self, agent: str, key: str) -> None:
        """Mark the chat's own last answer. Its reminders and notices stay unread."""
        self._delete("agent = ? AND session = ? AND outbox_row IS NULL", agent, key)

    def mark_read_in_session(self, agent: str, key: str) -> None:
        self._delete("agent = ? AND session = ?", agent, key)

    def mark_read_in_chat(self, chat: Address) -> None:
        """Mark what has been delivered to a chat app's chat."""
        delivered = "SELECT 1 FROM outbox WHERE id = outbox_row AND chat = ? AND payload IS NULL AND failure IS NULL"
        self._delete(f"EXISTS ({delivered})", chat.model_dump_json())

    def mark_read(self, outbox_rows: Collection[int]) -> None:
        for each in outbox_rows:
            self._delete("outbox_row = ?", each)

    def mark_sent(self, outbox_row: int) -> None:
        """Drop a message that has left the outbox, if no chat of the web app shows it."""
        self._delete("outbox_row = ? AND session = ''", outbox_row)

    def prune(self) -> None:
        self._delete("at < ?", (self._clock.now() - KEPT_FOR).timestamp())

    def _delete(self, condition: str, *arguments: object) -> None:
        """Look before deleting. Most calls find nothing, and then need neither the write lock nor a listener."""
        if self._rows(f"SELECT 1 FROM unread WHERE {condition} LIMIT 1", *arguments):
            self._rows(f"DELETE FROM unread WHERE {condition}", *arguments)
            self._notify()

    def _notify(self) -> None:
        for listener in self.listeners:
            listener()


def parse_message(payload: str) -> OutboxMessage:
    try:
        return OutboxMessage.model_validate_json(payload)
    except ValueError:
        return _DAMAGED
