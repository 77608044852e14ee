"""Tells the open tabs that something has changed. Each then reads what it needs, so a slow one holds nothing up."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from weakref import WeakValueDictionary

from yabby.app import App, Session
from yabby.core.events import Event, ModelAsked, ModelFailed, ModelReplied, TurnEnded
from yabby.runtime import Watcher
from yabby.store.chronicle import Name


@dataclass(eq=False)
class Tab:
    session: Name | None
    woken: asyncio.Event = field(default_factory=asyncio.Event)
    is_stale: bool = True
    """More has changed than the words of a reply."""


class Typing(Watcher):
    """The reply that a session is streaming, whole, so that a tab can join in the middle."""

    def __init__(self, feed: "Feed", name: Name) -> None:
        self._feed, self._name = feed, name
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
        if self.task != (now := (task, 100 * done // max(total, 1)) if done < total else None):
            self.task = now
            self._feed.stir()


class Feed:
    def __init__(self, app: App) -> None:
        self._app = app
        self.tabs: set[Tab] = set()
        self.typing: WeakValueDictionary[Name, Typing] = WeakValueDictionary()

    def watcher(self, session: Session) -> Watcher:
        name = session.journal.agent, session.journal.key
        self.typing[name] = typing = Typing(self, name)
        return typing

    def stir(self, *_: object) -> None:
        for tab in self.tabs:
            tab.is_stale = True
            tab.woken.set()

    def tabs_on(self, name: Name) -> list[Tab]:
        return [each for each in self.tabs if each.session == name]

    @contextmanager
    def opened(self, name: Name | None) -> Iterator[Tab]:
        self.tabs.add(tab := Tab(name))
        try:
            yield tab
        finally:
            self.tabs.discard(tab)
            if session := name and self._app.open_session(*name):
                session.announce_change()  # what its sub-agents bring must now go to the owner's chat app
