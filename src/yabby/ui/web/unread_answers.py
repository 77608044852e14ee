"""`UnreadAnswerMarker`: marks a turn's answer as unread if the owner is not looking at its chat in the web app."""

from contextlib import suppress
from dataclasses import dataclass

from yabby.core.errors import YabbyError
from yabby.core.events import Event, Status, TurnEnded
from yabby.core.messages import UNATTENDED, OutboxMessage
from yabby.core.notices import Notice
from yabby.runtime.observer import TurnObserver
from yabby.store.journal import Journal
from yabby.store.store import Store
from yabby.ui.web.feed import Feed


@dataclass
class UnreadAnswerMarker(TurnObserver):
    """Observe a turn with this if no caller gets its answer: one that a page has begun, or a restart has resumed."""

    _journal: Journal
    _feed: Feed
    _store: Store

    def event(self, event: Event) -> None:
        if not (isinstance(event, TurnEnded) and (answer := self._unsent_answer(event.status))):
            return
        agent, key = self._journal.agent, self._journal.key
        if not any(each.seconds_attended for each in self._feed.tabs_on((agent, key))):
            with suppress(YabbyError):  # the answer itself is in the journal
                self._store.unread.add(agent, answer.model_copy(update={"session": key}))

    def _unsent_answer(self, status: Status) -> OutboxMessage | None:
        """Return what the turn has to say to the owner, unless the outbox takes that to them."""
        state, turn = self._journal.state, self._journal.state.turn
        if state.task or (state.message and state.message.unattended):
            return None
        if status is Status.FAILED and not turn.chat:
            return OutboxMessage.notice(Notice("It could not answer."))
        if status is Status.DONE and turn.chat in (None, UNATTENDED) and turn.reply and turn.reply.visible_text:
            return OutboxMessage(kind="reply", text=turn.reply.visible_text)
        return None
