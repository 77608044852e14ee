"""Starts a session request from a web page, and returns once it is in the journal, while the turn goes on."""

from typing import Any

from yabby.core.errors import YabbyError
from yabby.core.events import ApprovalAnswered, Event, MessageReceived, NoticeGiven, Retried
from yabby.core.notices import Notice
from yabby.sessions.requests import SessionRequest
from yabby.sessions.session import Session
from yabby.shared.notifier import Notifier
from yabby.ui.web.feed import Feed
from yabby.ui.web.relay import Relay, RelayTasks
from yabby.ui.web.unread_answers import UnreadAnswerMarker


class _PageRelay(Relay[Any]):
    def __init__(self, session: Session, request: SessionRequest[Any]) -> None:
        self._feed, self._journal = session.services[Feed], session.journal
        self._marker = session.services.call(UnreadAnswerMarker)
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
        self._marker.event(event)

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
