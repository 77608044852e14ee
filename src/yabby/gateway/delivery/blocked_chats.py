"""`BlockedChats`: knows which chats take no messages just now, and gets their reminders to the owner some other way."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta

from yabby.channels.common import Recent
from yabby.config import routing
from yabby.config.source import ConfigSource
from yabby.core.notices import Notice
from yabby.core.protocols import Clock
from yabby.core.values import Address
from yabby.features.messaging.chat_notes import ChatNotes
from yabby.gateway.channel_supervisor import ChannelSupervisor
from yabby.shared.host_process import HostProcess
from yabby.store.outbox import OutboxRow
from yabby.store.store import Store

LATE_AFTER = timedelta(minutes=5)
"""How long a fault may last before a message counts as late, and goes another way."""


@dataclass
class BlockedChats:
    _config: ConfigSource
    _store: Store
    _clock: Clock
    _channels: ChannelSupervisor
    _process: HostProcess
    _notes: ChatNotes
    _failing_since: dict[Address, datetime] = field(default_factory=dict)
    _closed: dict[Address, str] = field(default_factory=dict)
    """The chats that take nothing until someone writes there, each with the cause."""
    _sending: set[Address] = field(default_factory=set)
    _rejected: Recent[None] = field(default_factory=Recent)
    """Each row's id with a chat that has rejected it."""

    @contextmanager
    def attempt(self, chat: Address) -> Iterator[None]:
        """Leave a chat's messages where they are while one is being sent, since that may succeed."""
        self._sending.add(chat)
        try:
            yield
        finally:
            self._sending.discard(chat)
        self.reopen(chat)

    def note_failure(self, chat: Address) -> None:
        self._failing_since.setdefault(chat, self._clock.now())
        self._process.gateway.reschedule()

    def note_closed(self, chat: Address, cause: str) -> None:
        self._closed[chat] = cause
        self.reroute()

    def forget_failures(self, chat: Address) -> None:
        self._failing_since.pop(chat, None)

    def reopen(self, chat: Address) -> None:
        self._closed.pop(chat, None)

    def warnings(self) -> list[Notice]:
        backlog = self._store.outbox.backlog()
        template = "Messages for {chat} are held: {n}. {why}"
        return [Notice(template, chat=x, n=backlog[x], why=why) for x, why in self._closed.items() if x in backlog]

    def next_time(self, after: datetime) -> datetime | None:
        times = map(self._blocked_from, self._store.outbox.backlog())
        return min((each for each in times if each and each > after), default=None)

    def reroute(self) -> None:
        """Move each blocked chat's reminders and the like to the owner's other chat, or else push and hold them."""
        for chat in self._store.outbox.backlog():
            if chat not in self._sending and self._is_blocked(chat):
                self._reroute(chat)

    def after_rejection(self, row: OutboxRow, chat: Address) -> bool:
        """Move an unexpected message to a chat that has not yet rejected it, and return whether there was one.

        If not, it is pushed, since the notice of its failure may be rejected in turn.
        """
        if not row.message.is_unexpected:
            return False
        self._rejected[f"{row.id} {chat}"] = None
        origin = row.message.refused_in or chat
        if other := self._first_to_try(row, [*self._ready_others(chat), origin]):
            self._move(row, chat, other)
        else:
            self._hold(row, chat, None)
        return bool(other)

    def _ready_others(self, chat: Address) -> list[Address]:
        return list(filter(self._is_ready, routing.other_chats_of_owner(self._config.current.settings, chat)))

    def _first_to_try(self, row: OutboxRow, chats: Sequence[Address]) -> Address | None:
        return next((each for each in chats if f"{row.id} {each}" not in self._rejected), None)

    def _reroute(self, chat: Address) -> None:
        others = self._ready_others(chat)
        held: dict[str, OutboxRow] = {}
        for row in (each for each in self._store.outbox.waiting(chat) if each.message.is_unexpected):
            if other := self._first_to_try(row, others):
                self._move(row, chat, other)
            elif row.message.file or row.message.approval or row.sent:
                self._hold(row, chat, None)
            else:
                held[row.message.text] = self._hold(row, chat, held.get(row.message.text))

    def _move(self, row: OutboxRow, chat: Address, other: Address) -> None:
        """Move a message, and tell the other chat's session, so that the owner can answer it there."""
        message, origin = row.message, row.message.refused_in or chat
        with self._store.transaction():
            self._store.outbox.move(row, other, message.model_copy(update={"refused_in": origin}))
            if message.text and (message.kind != "notice" or message.reminder) and not other.covers(origin):
                self._notes.add(row.agent, other, "From another chat, you", message.text, message.label, found=())

    def _hold(self, row: OutboxRow, chat: Address, same_before: OutboxRow | None) -> OutboxRow:
        """Leave a message to wait, in place of an earlier one with the same text."""
        if row.message.is_held and not same_before:
            return row
        times_due = row.message.times_due + (same_before.message.times_due if same_before else 0)
        changes = {"is_held": True, "refused_in": row.message.refused_in or chat, "times_due": times_due}
        message = row.message.model_copy(update=changes)
        is_pushed = not row.message.is_held and routing.is_web_app_user(self._config.current.settings, chat)
        with self._store.transaction():
            if same_before:
                self._store.outbox.finish(same_before.id)
            self._store.outbox.hold(row, message, is_pushed)
        return replace(row, message=message)

    def _is_blocked(self, chat: Address) -> bool:
        return chat in self._closed or bool((end := self._blocked_from(chat)) and end <= self._clock.now())

    def _blocked_from(self, chat: Address) -> datetime | None:
        """Return when a chat's fault will have lasted too long. An adapter that cannot be loaded makes no attempts."""
        connection = self._channels.by_name.get(chat.channel)
        since = connection.since if connection and not connection.channel else self._failing_since.get(chat)
        return since + LATE_AFTER if since else None

    def _is_ready(self, chat: Address) -> bool:
        connection = self._channels.by_name.get(chat.channel)
        is_troubled = chat in self._closed or chat in self._failing_since
        return bool(connection and connection.state == "connected") and not is_troubled
