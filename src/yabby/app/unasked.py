"""Runs errands that nobody has just asked for, so that none fails in silence or for ever."""

import logging
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from yabby.core.errors import HaltedError, StoppedError, UsageError, YabbyError
from yabby.core.events import NoticeGiven
from yabby.core.messages import Source
from yabby.core.steps import giving_up
from yabby.core.values import Address
from yabby.runtime import Watcher

if TYPE_CHECKING:
    from yabby.app.errands import Errand
    from yabby.app.session import Session

log = logging.getLogger(__name__)


class GatewayStarted(Exception):
    """It runs the home's turns from here on."""


async def _at_once(chat: Address | None) -> None:
    pass


@dataclass
class Host:
    """What the gateway does for such work. In a terminal none of it is needed."""

    nudge: Callable[[], None] = field(default=lambda: None)
    """The time of the next thing to do may have changed."""
    trouble: Callable[[str], None] = field(default=lambda text: None)
    """Tell the owner, and have whatever is held up tried again."""
    on_arrival: Callable[[str, str], None] = field(default=lambda agent, key: None)
    ready: Callable[[Address | None], Awaitable[None]] = field(default=_at_once)
    """Returns once a stop that the chat may have sent while yabby was down has come in."""


async def attempt(
    session: "Session", errand: "Errand[Any]", watcher: Watcher | None = None, chat: Address | None = None
) -> str | None:
    """Returns the cause if it cannot be done at all. If it is only held up, the session's `fault` says why."""
    app = session.app
    try:
        try:
            await session.run_here(errand, watcher, Source(chat))
        except (HaltedError, StoppedError, GatewayStarted):
            pass
        except Exception as error:
            if isinstance(error, YabbyError | OSError) and not isinstance(error, UsageError):
                raise
            cause = str(error)
            if not isinstance(error, UsageError):
                log.exception("A turn of %s failed", session.journal.key)
                cause = f"Something went wrong ({type(error).__name__}: {error})."
            cause = app.config.secrets.mask(cause)
            if session.standing.turn.status is not None or session.is_busy:
                return cause
            session.journal.append(app.clock.now(), *giving_up(session.standing, NoticeGiven(text=cause)))
    except (YabbyError, OSError) as error:
        hold_up(session, str(error))
    return None


def hold_up(session: "Session", cause: str) -> None:
    session.fault = cause
    session.app.host.trouble(f"Work is held up, and will be tried again. {cause}")
