"""Runs errands that no caller waits for, and sees to it that none fails in silence or for ever."""

import asyncio
import logging
from collections.abc import Callable
from typing import Any

from yabby.app import App, Session
from yabby.app.errands import Errand
from yabby.core.errors import HaltedError, StoppedError, UsageError, YabbyError
from yabby.core.events import ApprovalAnswered, Event, MessageReceived, NoticeGiven
from yabby.core.messages import OWNER, SORRY, Letter, Source
from yabby.core.steps import giving_up
from yabby.core.values import Address
from yabby.gateway.tasks import Tasks
from yabby.runtime import Watcher

log = logging.getLogger(__name__)


class LeftWaiting(Exception):
    """The rows could not be dealt with now, and are tried again in a few seconds."""


class _Taken(Watcher):
    def __init__(self) -> None:
        self.happened = asyncio.Event()

    def event(self, event: Event) -> None:
        if isinstance(event, MessageReceived | ApprovalAnswered):
            self.happened.set()


class Runner:
    def __init__(self, app: App, trouble: Callable[[str], None]) -> None:
        self._app, self._inbox, self._trouble = app, app.store.inbox, trouble
        self.tasks = Tasks()

    async def start(self, session: Session, errand: Errand[Any], source: Source) -> None:
        """Returns once the rows are dealt with. A turn that they began goes on."""
        taken = _Taken()
        task = self.tasks.start(self.run(session, errand, source, taken))
        task.add_done_callback(lambda _: taken.happened.set())
        await taken.happened.wait()  # if this is cancelled, the errand sees the stop for itself
        if any(map(self._inbox.is_waiting, source.rows)):
            raise LeftWaiting

    async def run(self, session: Session, errand: Errand[Any], source: Source, watcher: Watcher | None = None) -> None:
        try:
            try:
                await session.run(errand, watcher, source)
                self._inbox.settle(*source.rows)
            except HaltedError as error:
                if errand.command:
                    self.tell(session, source.chat, str(error), source.rows)
            except StoppedError:
                pass  # the stop drops its rows, and says so
            except UsageError as error:
                self._refuse(session, errand, source, str(error))
            except (YabbyError, OSError):
                raise
            except Exception as error:  # it would fail the same way each time
                log.exception("A turn of %s failed", session.journal.key)
                self._refuse(session, errand, source, f"Something went wrong ({type(error).__name__}: {error}).")
        except (YabbyError, OSError) as error:
            self._trouble(f"Work is held up, and will be tried again. {error}")

    def _refuse(self, session: Session, errand: Errand[Any], source: Source, cause: str) -> None:
        cause = self._app.config.secrets.mask(cause)
        if is_stuck := session.standing.turn.status is None and not session.is_busy:
            events = giving_up(session.standing, NoticeGiven(text=cause))
            session.journal.append(self._app.clock.now(), *events, taken=source.rows)
        if not (is_stuck and session.standing.turn.chat):
            is_public = source.chat and source.chat.channel and not source.chat.private
            self.tell(session, source.chat if source.chat and not is_public else OWNER, cause, source.rows)
            self.tell(session, source.chat if is_public else None, SORRY)

    def tell(self, session: Session, chat: Address | None, text: str, settling: tuple[int, ...] = ()) -> None:
        with self._app.store.transaction():
            self._inbox.settle(*settling)
            if chat:
                letter = Letter.notice(self._app.config.secrets.mask(text))
                self._app.store.outbox.post(session.journal.agent, chat, letter)
