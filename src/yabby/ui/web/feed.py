"""`Feed`: tells the open tabs that something has changed. Each reads what it needs, so a slow one delays nothing."""

import asyncio
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from yabby.core.events import Event, ModelAsked, ModelFailed, ModelReplied, TurnEnded
from yabby.sessions.hooks import SessionHooks
from yabby.sessions.registry import Sessions
from yabby.store.event_reader import SessionName
from yabby.store.journal import Journal

ATTENDED_SECONDS = 180
"""How long after the owner's last input in a tab they are taken to be looking at it."""


@dataclass(eq=False)
class OpenTab:
    session: SessionName | None
    id: str
    last_input: float
    """When the owner last used it, by the monotonic clock."""
    woken: asyncio.Event = field(default_factory=asyncio.Event)
    is_stale: bool = True
    """Whether more has changed than the text of a streaming reply."""

    @property
    def seconds_attended(self) -> float:
        return max(0, self.last_input + ATTENDED_SECONDS - time.monotonic())


class Feed:
    def __init__(self, sessions: Sessions) -> None:
        self._sessions = sessions
        self.tabs: set[OpenTab] = set()
        self.listeners: list[Callable[[], None]] = []
        """Functions that are called when the tabs are notified, and when one has closed."""

    def notify(self) -> None:
        for tab in self.tabs:
            tab.is_stale = True
            tab.woken.set()
        self._call_listeners()

    def note_input(self, tab_id: str) -> None:
        for tab in self.tabs:
            if tab.id == tab_id:
                tab.last_input = time.monotonic()

    def seconds_attended(self) -> float:
        """Return for how long the owner still counts as looking at some tab, if they give no more input."""
        return max((each.seconds_attended for each in self.tabs), default=0)

    def tabs_on(self, name: SessionName) -> list[OpenTab]:
        return [each for each in self.tabs if each.session == name]

    @contextmanager
    def opened(self, name: SessionName | None, tab_id: str, idle_seconds: float) -> Iterator[OpenTab]:
        self.tabs.add(tab := OpenTab(name, tab_id, time.monotonic() - idle_seconds))
        try:
            yield tab
        finally:
            self.tabs.discard(tab)
            self._call_listeners()
            if session := name and self._sessions.loaded(*name):
                session.lock.notify_waiters()  # the sub-agents' results must now go to the owner's chat app

    def _call_listeners(self) -> None:
        for listener in self.listeners:
            listener()


class StreamingReply(SessionHooks):
    """The reply that a session is streaming, whole, so that a tab can join in the middle."""

    def __init__(self, feed: Feed, journal: Journal) -> None:
        self._feed, self._name = feed, (journal.agent, journal.key)
        self.words: list[str] = []
        self.task: tuple[str, int] | None = None
        """A download or the like, with its percentage."""

    def event(self, event: Event) -> None:
        if isinstance(event, ModelAsked | ModelReplied | ModelFailed | TurnEnded):
            self.words, self.task = [], None

    def text(self, delta: str) -> None:
        self.words.append(delta)
        self.task = None
        for tab in self._feed.tabs_on(self._name):
            tab.woken.set()

    def progress(self, task: str, done: int, total: int) -> None:
        if self.task != (current := (task, 100 * done // max(total, 1)) if done < total else None):
            self.task = current
            self._feed.notify()
