"""`OutboxSender`: empties the outbox. It runs one `ChatSender` for each chat, so chats do not wait for each other."""

import asyncio
import time
from dataclasses import dataclass
from datetime import datetime

from yabby.config import routing
from yabby.config.source import ConfigSource
from yabby.core.errors import YabbyError
from yabby.core.messages import OWNER
from yabby.core.notices import Notice
from yabby.core.services import Services
from yabby.core.values import Address
from yabby.features.chat_apps.removal import ChatAppRemoval
from yabby.gateway.channel_supervisor import ChannelSupervisor
from yabby.gateway.delivery.blocked_chats import BlockedChats
from yabby.gateway.delivery.chat_sender import ChatSender
from yabby.gateway.delivery.turn_progress import ProgressFollower, TurnProgress
from yabby.sessions.registry import Sessions
from yabby.shared.due_work import DueWork
from yabby.shared.host_process import HostProcess
from yabby.shared.notifier import Notifier
from yabby.shared.tasks import Tasks
from yabby.store.store import Store

_SECONDS_TO_KEEP_A_COPY = 86_400
"""How long a copy that is not queued is kept. A job's files are queued only with its report, maybe after a restart."""


@dataclass
class OutboxSender(DueWork, ProgressFollower):
    _config: ConfigSource
    _store: Store
    _process: HostProcess
    _sessions: Sessions
    _notifier: Notifier
    _channels: ChannelSupervisor
    _services: Services
    _removal: ChatAppRemoval
    _blocked: BlockedChats

    def __post_init__(self) -> None:
        self._outbox, self.tasks, self._is_due = self._store.outbox, Tasks(), False
        self._chats: dict[Address, ChatSender] = {}

    def tidy(self) -> None:
        self._outbox.prune()
        waiting = self._outbox.waiting_keys()
        for path in self._config.home.outbox.glob("*"):
            if path.name not in waiting and path.stat().st_mtime < time.time() - _SECONDS_TO_KEEP_A_COPY:
                path.unlink()

    def notify(self) -> None:
        """Check the outbox soon. This can be called inside a transaction."""
        if not self._is_due:
            self._is_due = True
            asyncio.get_running_loop().call_soon(self.run_due)

    def run_due(self) -> None:
        self._is_due = False
        if self._process.is_closing:
            return
        try:
            self._leave_removed_accounts()
            self._address_to_the_owner()
            self._blocked.reroute()
            left_over = [chat for chat, sent in self._outbox.drafts().items() if sent]
            for chat in [*self._outbox.backlog(), *left_over, *self._chats]:
                self._wake(chat)
        except YabbyError as error:
            self._notifier.alert(Notice.of(error))

    def next_time(self, after: datetime) -> datetime | None:
        return self._blocked.next_time(after)

    def heard(self, chat: Address) -> None:
        """Note that someone has written in a chat, after which an app may take the messages that it has refused."""
        self._blocked.reopen(chat)
        if sender := self._chats.get(chat):
            sender.was_heard = True
        self.notify()

    def _leave_removed_accounts(self) -> None:
        """A job or a reminder that was made in a chat app which has been removed goes to the owner's other chat."""
        for chat in self._outbox.backlog():
            if not (chat.channel and self._removal.was_removed(chat.channel)):
                continue
            for row in self._outbox.waiting(chat):
                if chat.private:
                    self._outbox.set_chat(row.id, OWNER)
                else:
                    self._outbox.finish(row.id, Notice("Its chat app has been removed."))

    def _address_to_the_owner(self) -> None:
        chats = {each: routing.owner_chat(self._config.current.settings, each) for each in self._outbox.unaddressed()}
        for agent, chat in chats.items():
            if chat != OWNER:
                self._outbox.set_owner_chat(agent, chat)
        if OWNER in chats.values():
            for session in [each for each in self._sessions.all_loaded() if each.listeners]:
                session.lock.notify_waiters()  # a listening terminal takes the owner's messages

    def follow(self, progress: TurnProgress) -> None:
        if (chat := progress.session.state.turn.chat) and (found := self._wake(chat)):
            found.turns[progress] = None

    def _wake(self, chat: Address) -> ChatSender | None:
        if chat not in self._chats and self._channels.channel(chat.channel) and not self._process.is_closing:
            self._chats[chat] = self._services.call(ChatSender, chat)
            self.tasks.start(self._serve(chat))
        if found := self._chats.get(chat):
            found.woken.set()
        return found

    async def _serve(self, chat: Address) -> None:
        try:
            await self._chats[chat].run()
        except (YabbyError, OSError) as error:
            self._notifier.alert(Notice("Replies are waiting. {why}", why=error))
        finally:
            del self._chats[chat]
            self._blocked.forget_failures(chat)
