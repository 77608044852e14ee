"""`BlockedChats`: knows which chats take no messages just now, and gets their reminders to the owner some other way."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from yabby.config import routing
from yabby.config.source import ConfigSource
from yabby.core.notices import Notice
from yabby.core.protocols import Clock
from yabby.core.values import Address
from yabby.gateway.channel_supervisor import ChannelSupervisor
from yabby.shared.host_process import HostProcess
from yabby.store.store import Store

PATIENCE = timedelta(minutes=5)
"""How long a fault may last before a message counts as late, and goes another way."""


@dataclass
class BlockedChats:
    _config: ConfigSource
    _store: Store
    _clock: Clock
    _channels: ChannelSupervisor
    _process: HostProcess
    _failing_since: dict[Address, datetime] = field(default_factory=dict)
    _closed: dict[Address, str] = field(default_factory=dict)
    """The chats that take nothing until someone writes there, each with the cause."""
    _sending: set[Address] = field(default_factory=set)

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
        times = map(self._patience_ends, self._store.outbox.backlog())
        return min((each for each in times if each and each > after), default=None)

    def reroute(self) -> None:
        """Move what the owner does not expect to their other chat app, or else push it and leave it to wait."""
        settings, outbox = self._config.current.settings, self._store.outbox
        for chat in outbox.backlog():
            if chat in self._sending or not self._is_blocked(chat):
                continue
            other = next(filter(self._is_ready, routing.other_chats_of_owner(settings, chat)), None)
            for row in (each for each in outbox.waiting(chat) if each.message.is_unexpected):
                message = row.message.model_copy(update={"held_by": row.message.held_by or chat.channel})
                if other:
                    outbox.move(row, other, message)
                elif not row.message.held_by:
                    outbox.mark_held(row, message, is_pushed=routing.is_first_owner(settings, chat))

    def _is_blocked(self, chat: Address) -> bool:
        return chat in self._closed or bool((end := self._patience_ends(chat)) and end <= self._clock.now())

    def _patience_ends(self, chat: Address) -> datetime | None:
        """Return when a chat's fault will have lasted too long. An adapter that cannot be loaded makes no attempts."""
        connection = self._channels.by_name.get(chat.channel)
        since = connection.since if connection and not connection.channel else self._failing_since.get(chat)
        return since + PATIENCE if since else None

    def _is_ready(self, chat: Address) -> bool:
        connection = self._channels.by_name.get(chat.channel)
        is_troubled = chat in self._closed or chat in self._failing_since
        return bool(connection and connection.state == "connected") and not is_troubled
