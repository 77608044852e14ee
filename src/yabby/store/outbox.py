"""The outbox: messages that wait to be sent, and the drafts that chats show while a reply streams."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from yabby.core.messages import OWNER, OutboxMessage
from yabby.core.notices import Notice, stored_json
from yabby.core.protocols import Clock
from yabby.core.values import Address
from yabby.store.database import Database
from yabby.store.unread import UnreadMessages, parse_message

RETENTION = timedelta(days=7)


@dataclass(frozen=True)
class OutboxRow:
    id: int
    agent: str
    message: OutboxMessage
    sent: int
    """How many of its parts have arrived."""
    maybe_sent: bool
    """Whether the next part may have arrived too."""
    at: float = 0


@dataclass(frozen=True)
class DeliveryFailure:
    chat: str
    at: datetime
    cause: str


class Outbox:
    def __init__(self, database: Database, clock: Clock, unread: UnreadMessages) -> None:
        self._rows, self._clock, self._unread = database.rows, clock, unread
        self.listeners: list[Callable[[], None]] = []

    def add(self, agent: str, chat: Address, message: OutboxMessage, key: str | None = None) -> None:
        """Queue a message. A second one with the same `key` is ignored. A file's key is the name of its copy.

        A message for the owner also becomes unread, unless they are waiting for it. A card counts while it is open.
        """
        key = message.file.handle if message.file else key
        values = (key, agent, _stored(chat if chat.channel else OWNER), self._clock.now().timestamp())
        query = "INSERT OR IGNORE INTO outbox (key, agent, chat, at, payload) VALUES (?, ?, ?, ?, ?)"
        added = self._rows(f"{query} RETURNING id", *values, stored_json(message))
        is_news = not chat.channel or (chat.private and message.unprompted)
        if added and is_news and not (message.approval or message.quiet):
            self._unread.add(agent, message, added[0][0])
        self._notify()

    def _notify(self) -> None:
        for listener in self.listeners:
            listener()

    def backlog(self) -> dict[Address, int]:
        rows = self._rows("SELECT chat, count(*) FROM outbox WHERE payload IS NOT NULL GROUP BY chat")
        return {Address.model_validate_json(chat): count for chat, count in rows}

    def waiting(self, chat: Address, limit: int = -1) -> list[OutboxRow]:
        query = "SELECT id, agent, payload, sent, doubtful, at FROM outbox WHERE chat = ? AND payload IS NOT NULL"
        rows = self._rows(f"{query} ORDER BY id LIMIT ?", _stored(chat), limit)
        return [
            OutboxRow(row, agent, parse_message(payload), sent, bool(maybe_sent), at)
            for row, agent, payload, sent, maybe_sent, at in rows
        ]

    def held_for(self, agent: str, session: str) -> list[int]:
        """Return the rows, other than cards, that wait for the owner and that this session's chat shows too."""
        is_shown = "json_extract(payload, '$.session') = ? AND json_extract(payload, '$.approval') IS NULL"
        query = "SELECT id FROM outbox WHERE chat = ? AND payload IS NOT NULL AND agent = ? AND "
        rows = self._rows(f"{query} CASE WHEN json_valid(payload) THEN {is_shown} END", _stored(OWNER), agent, session)
        return [row for (row,) in rows]

    def set_chat(self, row: int, chat: Address) -> None:
        self._rows("UPDATE outbox SET chat = ? WHERE id = ?", _stored(chat), row)
        self._notify()

    def move(self, row: OutboxRow, chat: Address, message: OutboxMessage) -> None:
        """Send a message to another chat, from its first part. A card gets a key, by which `has_card` finds it."""
        query = "UPDATE outbox SET chat = ?, payload = ?, sent = 0, doubtful = ? WHERE id = ?"
        self._rows(query, _stored(chat), stored_json(message), row.maybe_sent or row.sent > 0, row.id)
        if message.approval:
            keyed = "UPDATE OR IGNORE outbox SET key = coalesce(key, ?) WHERE id = ?"
            self._rows(keyed, f"moved-card-{message.approval}", row.id)
        self._notify()

    def hold(self, row: OutboxRow, message: OutboxMessage, is_pushed: bool) -> None:
        """Store a message that now `is_held`. A card becomes unread for its push, which it otherwise never is."""
        if is_pushed and not self._unread.renew(row.id, message) and message.approval and not message.quiet:
            self._unread.add(row.agent, message, row.id)
        self._rows("UPDATE outbox SET payload = ? WHERE id = ?", stored_json(message), row.id)

    def unsent_cards(self) -> set[str]:
        """Return the ids of the cards that still wait for a chat app, in whole or in part."""
        card = "CASE WHEN json_valid(payload) THEN json_extract(payload, '$.approval') END"
        rows = self._rows(f"SELECT {card} FROM outbox WHERE payload IS NOT NULL AND chat != ?", _stored(OWNER))
        return {each for (each,) in rows if each}

    def has_card(self, chat: Address, card: str) -> bool:
        """Whether a card has been moved to this chat, or was sent there apart from its session's turn."""
        query = "SELECT 1 FROM outbox WHERE key IN (?, ?) AND chat = ? AND failure IS NULL"
        return bool(self._rows(query, f"card-{card}", f"moved-card-{card}", _stored(chat)))

    def unaddressed(self) -> list[str]:
        """Return the agents that have messages for their owner, and no chat to send them to yet."""
        query = "SELECT DISTINCT agent FROM outbox WHERE chat = ? AND payload IS NOT NULL"
        return [agent for (agent,) in self._rows(query, _stored(OWNER))]

    def set_owner_chat(self, agent: str, chat: Address) -> None:
        query = "UPDATE outbox SET chat = ? WHERE chat = ? AND agent = ? AND payload IS NOT NULL"
        self._rows(query, _stored(chat), _stored(OWNER), agent)

    def record_progress(self, row: int, sent: int, maybe_sent: bool) -> None:
        self._rows("UPDATE outbox SET sent = ?, doubtful = ? WHERE id = ?", sent, maybe_sent, row)

    def mark_all_maybe_sent(self) -> None:
        self._rows("UPDATE outbox SET doubtful = 1 WHERE payload IS NOT NULL")

    def finish(self, row: int, failure: str | None = None) -> None:
        self._rows(
            "UPDATE outbox SET payload = NULL, failure = ? WHERE id = ?",
            failure and Notice.of(failure).to_column(),
            row,
        )
        self._unread.mark_sent(row)

    def withdraw(self, *keys: str) -> None:
        for key in keys:
            self._rows("UPDATE outbox SET payload = NULL WHERE key = ?", key)

    def waiting_keys(self) -> set[str]:
        return {key for (key,) in self._rows("SELECT key FROM outbox WHERE payload IS NOT NULL")}

    def has(self, key: str) -> bool:
        return bool(self._rows("SELECT 1 FROM outbox WHERE key = ?", key))

    def outcome(self, key: str) -> tuple[bool, str | None]:
        """Return whether the message has left the outbox and, if it was given up, why."""
        has_left, failure = self._rows("SELECT payload IS NULL, failure FROM outbox WHERE key = ?", key)[0]
        return bool(has_left), failure and Notice.from_column(failure)

    def failures(self) -> list[DeliveryFailure]:
        rows = self._rows("SELECT chat, at, failure FROM outbox WHERE failure IS NOT NULL ORDER BY id DESC LIMIT 10")
        return [
            DeliveryFailure(
                str(Address.model_validate_json(chat)), datetime.fromtimestamp(at, UTC), Notice.from_column(cause)
            )
            for chat, at, cause in rows
        ]

    def prune(self) -> None:
        oldest = (self._clock.now() - RETENTION).timestamp()
        self._unread.prune()
        is_read = "NOT EXISTS (SELECT 1 FROM unread WHERE outbox_row = outbox.id)"
        query = f"DELETE FROM outbox WHERE (payload IS NULL OR chat = ?) AND at < ? AND {is_read}"
        self._rows(query, _stored(OWNER), oldest)

    def drafts(self) -> dict[Address, str | None]:
        """Return the id of each chat's draft, or None if it is not known whether the draft was sent."""
        return {Address.model_validate_json(chat): sent for chat, sent in self._rows("SELECT * FROM drafts")}

    def save_draft(self, chat: Address, message: str | None) -> None:
        self._rows("INSERT OR REPLACE INTO drafts VALUES (?, ?)", _stored(chat), message)

    def drop_draft(self, chat: Address) -> None:
        self._rows("DELETE FROM drafts WHERE chat = ?", _stored(chat))


def _stored(chat: Address) -> str:
    return chat.model_dump_json()
