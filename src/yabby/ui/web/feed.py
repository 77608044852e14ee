"""`Feed`: tells the open tabs that something has changed. Each reads what it needs, so a slow one delays nothing."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from yabby.core.events import Event, ModelAsked, ModelFailed, ModelReplied, TurnEnded
from yabby.sessions.hooks import SessionHooks
from yabby.sessions.registry import Sessions
from yabby.store.event_reader import SessionName
from yabby.store.journal import Journal


@dataclass(eq=False)
class OpenTab:
    session: SessionName | None
    woken: asyncio.Event = field(default_factory=asyncio.Event)
    is_stale: bool = True
    """Whether more has changed than the text of a streaming reply."""


class Feed:
    def __init__(self, sessions: Sessions) -> None:
        self._sessions = sessions
        self.tabs: set[OpenTab] = set()

    def notify(self) -> None:
        for tab in self.tabs:
            tab.is_stale = True
            tab.woken.set()

    def tabs_on(self, name: SessionName) -> list[OpenTab]:
        return [each for each in self.tabs if each.session == name]

    @contextmanager
    def opened(self, name: SessionName | None) -> Iterator[OpenTab]:
        self.tabs.add(tab := OpenTab(name))
        try:
            yield tab
        finally:
            self.tabs.discard(tab)
            if session := name and self._sessions.loaded(*name):
                session.lock.notify_waiters()  # the sub-agents' results must now go to the owner's chat app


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
