"""Starts a session request from a web page, and returns once it is in the journal, while the turn goes on."""

from contextlib import suppress
from typing import Any

from yabby.core.errors import YabbyError
from yabby.core.events import ApprovalAnswered, Event, MessageReceived, NoticeGiven, Retried, Status, TurnEnded
from yabby.core.messages import OutboxMessage
from yabby.core.notices import Notice
from yabby.sessions.requests import SessionRequest
from yabby.sessions.session import Session
from yabby.shared.notifier import Notifier
from yabby.store.store import Store
from yabby.ui.web.feed import Feed
from yabby.ui.web.relay import Relay, RelayTasks


class _PageRelay(Relay[Any]):
    def __init__(self, session: Session, request: SessionRequest[Any]) -> None:
        self._feed, self._journal, self._store = session.services[Feed], session.journal, session.services[Store]
        self._name = self._journal.agent, self._journal.key
        super().__init__(session, request)

    @property
    def is_connected(self) -> bool:
        return bool(self._feed.tabs_on(self._name))

    def event(self, event: Event) -> None:
        is_notice = isinstance(event, NoticeGiven) and not event.approval
        is_transient = is_notice and not any(each is event for each in reversed(self._journal.events))
        if is_transient or isinstance(event, MessageReceived | ApprovalAnswered | Retried):
            super().event(event)
        elif isinstance(event, TurnEnded) and event.status in (Status.DONE, Status.FAILED):
            self._mark_unread_if_away(event.status)

    def _mark_unread_if_away(self, status: Status) -> None:
        """Mark the turn's answer as unread if the owner has left the chat, and it goes to no chat app either."""
        state = self._journal.state
        if state.turn.chat or state.task or any(each.seconds_attended for each in self._feed.tabs_on(self._name)):
            return
        if status is Status.FAILED:
            message = OutboxMessage.notice(Notice("It could not answer."))
        elif state.turn.reply and state.turn.reply.visible_text:
            message = OutboxMessage(kind="reply", text=state.turn.reply.visible_text)
        else:
            return
        with suppress(YabbyError):  # the answer itself is in the journal
            self._store.unread.add(self._journal.agent, message.model_copy(update={"session": self._journal.key}))

    def text(self, delta: str) -> None:
        pass

    def progress(self, task: str, done: int, total: int) -> None:
        pass


async def start_request(session: Session, request: SessionRequest[Any]) -> list[Notice]:
    """Start the request, and return the notices that no journal keeps, such as a command's answer."""
    relay, notices = _PageRelay(session, request), list[Notice]()
    async for item in relay.items():
        if not isinstance(item, NoticeGiven):
            session.services[RelayTasks].start(_await_outcome(session.services[Notifier], relay))
            return notices
        notices.append(item.text)
    await relay.outcome()
    return notices


async def _await_outcome(notifier: Notifier, relay: Relay[Any]) -> None:
    try:
        await relay.outcome()
    except (YabbyError, OSError) as error:
        notifier.alert_held_up(error)
