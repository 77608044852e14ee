"""`ConversationMarks`: clears a conversation's archived and unread marks when the owner writes in it, from anywhere."""

from dataclasses import dataclass

from yabby.runtime.loop import Loop
from yabby.sessions.hooks import SessionHooks
from yabby.store.journal import Journal
from yabby.store.store import Store


@dataclass
class ConversationMarks(SessionHooks):
    _journal: Journal
    _store: Store

    def after_messages(self, loop: Loop, is_joined: bool) -> None:
        """Take the conversation out of the archive, and count its last answer as read."""
        name, message = (self._journal.agent, self._journal.key), self._journal.state.message
        if message and message.by_owner:
            self._store.unread.mark_answer_read(*name)
            if (heading := self._store.event_reader.heading(name)) and heading.is_archived:
                self._store.conversations.archive(name, False)
