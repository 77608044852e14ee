"""Tracks the reading of history after downtime, so that one failing chat neither holds up the others nor is skipped."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import ParamSpec, TypeVar

from yabby.channels import ChannelError, Host, RetryLater
from yabby.channels.bookmark import Bookmark

P = ParamSpec("P")
T = TypeVar("T")

RETRY_HISTORY_SECONDS = 300
TRIES, PAUSE, LONGEST_WAIT = 3, 0.3, 60

log = logging.getLogger(__name__)


class CatchUp:
    """One connection's catch-up. `now` is by the service's clock."""

    def __init__(self, title: str, bookmark: Bookmark, host: Host, now: float) -> None:
        self._title, self._bookmark = title, bookmark
        since = bookmark.missed_since(now)
        self.since = since or now
        self.unread = tuple(dict.fromkeys([*host.people, *host.groups])) if since else ()
        """The chats whose history is still to be read."""

    def note_read(self, chat: str, fault: ChannelError | None = None) -> None:
        """Record an attempt at a chat, once its messages are accepted. After `RetryLater` it stays unread."""
        if fault:
            log.warning("What was missed in the %s chat %s cannot be read. %s", self._title, chat, fault)
        if not isinstance(fault, RetryLater):
            self.unread = tuple(each for each in self.unread if each != chat)

    def move_bookmark(self, to: float) -> None:
        """Advance the bookmark, unless a chat is still unread."""
        if not self.unread:
            with suppress(OSError):  # a full disk must not keep a stop from being heard
                self._bookmark.move(to)


async def with_retries(fetch: Callable[P, Awaitable[T]], *args: P.args, **kwargs: P.kwargs) -> T:
    """Retry one call in place, since a catch-up that restarted after a rate limit would only meet it again."""
    for _ in range(TRIES - 1):
        try:
            return await fetch(*args, **kwargs)
        except RetryLater as fault:
            if (seconds := fault.seconds or PAUSE) > LONGEST_WAIT:
                raise
            await asyncio.sleep(seconds)
    return await fetch(*args, **kwargs)
