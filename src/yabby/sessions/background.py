"""Runs requests that no caller waits for, so that none fails in silence or is retried for ever."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

from yabby.config.source import ConfigSource
from yabby.core.errors import HaltedError, StoppedError, UsageError, YabbyError
from yabby.core.events import NoticeGiven
from yabby.core.journal.steps import failure_events
from yabby.core.messages import InputSource
from yabby.core.notices import Notice
from yabby.core.protocols import Clock
from yabby.core.values import Address
from yabby.runtime.observer import TurnObserver
from yabby.sessions.requests import SessionRequest
from yabby.sessions.session import Session
from yabby.shared.host_process import GatewayStarted
from yabby.shared.notifier import Notifier

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class RequestFailure:
    """Why a request cannot be carried out, now or later."""

    cause: Notice
    has_ended_turn: bool
    """Whether a turn was under way, and now ends in the journal with this cause."""


@dataclass
class BackgroundRequests:
    _config: ConfigSource
    _notifier: Notifier
    _clock: Clock

    async def run(
        self, session: Session, request: SessionRequest[Any], source: InputSource, observer: TurnObserver | None = None
    ) -> RequestFailure | None:
        """Return a failure that would be the same each time. A fault that may pass, such as a full disk, is raised."""
        try:
            await session.run_here(request, observer, source)
        except UsageError as error:
            cause = Notice.of(error)
        except (YabbyError, OSError, GatewayStarted):
            raise
        except Exception as error:
            log.exception("A turn of %s failed", session.journal.key)
            cause = Notice("Something went wrong ({kind}: {error}).", kind=type(error).__name__, error=error)
        else:
            return None
        cause = self._config.current.secrets.mask(cause)
        if is_stuck := session.state.turn.status is None and not session.lock.is_busy:
            events = failure_events(session.state, NoticeGiven(text=cause))
            session.journal.append(self._clock.now(), *events, inbox_rows=source.rows)
        return RequestFailure(cause, is_stuck)

    async def attempt(
        self,
        session: Session,
        request: SessionRequest[Any],
        observer: TurnObserver | None = None,
        chat: Address | None = None,
    ) -> Notice | None:
        """Run the request. Returns the cause of a failure that the session's journal does not show."""
        with self.holding_up(session), suppress(HaltedError, StoppedError, GatewayStarted):
            failure = await self.run(session, request, InputSource(chat), observer)
            if failure and not failure.has_ended_turn:
                return failure.cause
        return None

    @contextmanager
    def holding_up(self, session: Session) -> Iterator[None]:
        """Turn a fault that may pass into the session's `fault`, which the gateway clears when it tries again."""
        try:
            yield
        except (YabbyError, OSError) as error:
            self.hold_up(session, Notice.of(error))

    def hold_up(self, session: Session, cause: Notice) -> None:
        session.fault = cause
        self._notifier.alert_held_up(cause)
