"""`InboxRunner`: runs the dispatcher's request in a session, marks its inbox rows as done, and reports a failure."""

import asyncio
from dataclasses import dataclass, field
from typing import Any

from yabby.core.errors import HaltedError, StoppedError, YabbyError
from yabby.core.events import ApprovalAnswered, Event, MessageReceived, Retried
from yabby.core.messages import OWNER, PUBLIC_FAILURE_NOTICE, InputSource
from yabby.core.notices import Notice
from yabby.core.values import Address
from yabby.runtime.observer import TurnObserver
from yabby.sessions.background import BackgroundRequests, RequestFailure
from yabby.sessions.requests import Say, SessionRequest
from yabby.sessions.session import Session
from yabby.shared.notifier import Notifier
from yabby.shared.tasks import Tasks
from yabby.store.store import Store


class LeftWaiting(Exception):
    """An error for rows that could not be handled now, and are tried again in a few seconds."""


class _HandledObserver(TurnObserver):
    def __init__(self) -> None:
        self.happened = asyncio.Event()

    def event(self, event: Event) -> None:
        if isinstance(event, MessageReceived | ApprovalAnswered | Retried):
            self.happened.set()


@dataclass
class InboxRunner:
    _background: BackgroundRequests
    _notifier: Notifier
    _store: Store
    tasks: Tasks = field(default_factory=Tasks, init=False)

    async def start(self, session: Session, request: SessionRequest[Any], source: InputSource) -> None:
        """Return once the rows have been dealt with. A turn that they have begun goes on."""
        handled = _HandledObserver()
        task = self.tasks.start(self.run(session, request, source, handled))
        task.add_done_callback(lambda _: handled.happened.set())
        await handled.happened.wait()  # if a stop cancels this wait, the request sees that stop for itself
        if any(map(self._store.inbox.is_waiting, source.rows)):
            raise LeftWaiting

    async def run(
        self, session: Session, request: SessionRequest[Any], source: InputSource, observer: TurnObserver | None = None
    ) -> None:
        try:
            try:
                if failure := await self._background.run(session, request, source, observer):
                    self._report(session, source, failure)
                else:
                    self._store.inbox.mark_handled(*source.rows)
            except HaltedError as error:
                if isinstance(request, Say):  # a command is answered, whereas messages wait for the end of the halt
                    self.tell(session, source.chat, Notice.of(error), source.rows)
            except StoppedError:
                pass  # the stop drops these rows, and says so
        except (YabbyError, OSError) as error:
            self._notifier.alert_held_up(error)

    def tell(self, session: Session, chat: Address | None, notice: Notice, rows: tuple[int, ...] = ()) -> None:
        """Send a notice, and in the same transaction mark some rows as dealt with."""
        with self._store.transaction():
            self._store.inbox.mark_handled(*rows)
            if chat:
                self._notifier.send(notice, session.journal.agent, chat)

    def _report(self, session: Session, source: InputSource, failure: RequestFailure) -> None:
        if not (failure.has_ended_turn and session.state.turn.chat):
            is_public = source.chat and source.chat.channel and not source.chat.private
            self.tell(session, source.chat if source.chat and not is_public else OWNER, failure.cause, source.rows)
            self.tell(session, source.chat if is_public else None, PUBLIC_FAILURE_NOTICE)
