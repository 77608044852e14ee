"""Starts an errand for a page. The request waits only until it is in the journal; the page's stream shows the rest."""

from typing import TYPE_CHECKING, Any

from yabby.app import Session
from yabby.app.errands import Errand
from yabby.core.errors import YabbyError
from yabby.core.events import ApprovalAnswered, Event, MessageReceived, NoticeGiven
from yabby.gateway.http.exchange import Relay

if TYPE_CHECKING:
    from yabby.gateway import Gateway


class _PageRelay(Relay[Any]):
    def __init__(self, gateway: "Gateway", session: Session, errand: Errand[Any]) -> None:
        self._feed, self._journal = gateway.feed, session.journal
        super().__init__(gateway, session, errand)

    @property
    def is_there(self) -> bool:
        return bool(self._feed.tabs_on((self._journal.agent, self._journal.key)))

    def event(self, event: Event) -> None:
        is_notice = isinstance(event, NoticeGiven) and not event.approval
        is_passing = is_notice and not any(each is event for each in reversed(self._journal.events))
        if is_passing or isinstance(event, MessageReceived | ApprovalAnswered):
            super().event(event)

    def text(self, delta: str) -> None:
        pass

    def progress(self, task: str, done: int, total: int) -> None:
        pass


async def begin(gateway: "Gateway", session: Session, errand: Errand[Any]) -> list[str]:
    """Returns the notices that no journal keeps, such as a command's answer."""
    relay, notices = _PageRelay(gateway, session, errand), list[str]()
    async for item in relay.items():
        if not isinstance(item, NoticeGiven):
            gateway.tasks.start(_see_through(gateway, relay))
            return notices
        notices.append(item.text)
    await relay.outcome()
    return notices


async def _see_through(gateway: "Gateway", relay: Relay[Any]) -> None:
    try:
        await relay.outcome()
    except (YabbyError, OSError) as error:
        gateway.trouble(f"Work is held up, and will be tried again. {error}")
