"""`InboxHolds`: puts work on hold as soon as an owner's message is in the inbox, where it may wait for long."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass

from yabby.core.messages import InboxMessage
from yabby.core.values import Address, Label
from yabby.features.interruptions.hold import SessionHold
from yabby.sessions.chat_commands import ChatCommands
from yabby.sessions.registry import Sessions
from yabby.sessions.session import Session
from yabby.store.store import Store


@dataclass
class InboxHolds:
    _sessions: Sessions
    _commands: ChatCommands
    _store: Store

    def show_waiting(self, agent: str, key: str) -> None:
        """Show each of a session's waiting messages to the holds. A hold takes no message twice."""
        for row in self._store.inbox.waiting(agent, key):
            typed = self._commands.in_message(row.message)
            if typed and typed.name == "continue":
                self._go_on(row.id, self._sessions.get(key, agent), row.message.chat)
            else:
                self.show(agent, key, row.id, row.message)

    def show(self, agent: str, key: str, name: Hashable, message: InboxMessage) -> None:
        """Hold the work of the message's session, and that of the jobs and webhooks which answer in its chat."""
        is_spoken = any(each.kind == "voice" and each.is_senders for each in message.attachments)
        if message.label is not Label.OWNER or message.command or not message.wakes or message.public:
            return
        if (own := self._sessions.loaded(agent, key)) and (message.text or is_spoken):
            own.services[SessionHold].arrive(name, None if is_spoken else message.text, message.chat)
        for other in self._others_in(message.chat, own) if message.text else ():
            other.services[SessionHold].arrive(name, message.text, message.chat, is_own_chat=False)

    def _go_on(self, row: int, own: Session, chat: Address | None) -> None:
        holds = [each.services[SessionHold] for each in (own, *self._others_in(chat, own))]
        released = [each.go_on(row) for each in holds]
        if any(released):
            holds[0].mark_as_dealt_with(row)

    def _others_in(self, chat: Address | None, own: Session | None) -> Iterator[Session]:
        """Yield the other sessions that are at work for the chat. A sub-agent is held with its parent."""
        for session in self._sessions.all_loaded() if chat else ():
            task = session.state.task
            is_for_it = chat and chat.covers(session.state.turn.chat) and not (task and task.parent)
            if is_for_it and session is not own and session.is_working:
                yield session
