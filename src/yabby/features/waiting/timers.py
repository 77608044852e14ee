"""`WakeTimers`: tells the gateway when the next wait ends, and then loads that session so that it wakes."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from yabby.config.source import ConfigSource
from yabby.core.protocols import Clock
from yabby.features.shell.background import BackgroundCommands
from yabby.sessions.registry import Sessions
from yabby.shared.due_work import DueWork
from yabby.store.event_reader import SessionName
from yabby.store.store import Store


@dataclass
class WakeTimers(DueWork):
    _sessions: Sessions
    _config: ConfigSource
    _store: Store
    _clock: Clock

    def next_time(self, after: datetime) -> datetime | None:
        return self._store.timers.next_time(after)

    def run_due(self) -> None:
        self._reconcile(self._store.timers.due(self._clock.now()))

    def retry(self) -> None:
        for session in self._sessions.all_loaded():
            if session.fault or session.services[BackgroundCommands].will_wake():
                session.fault = None
                session.reconcile()
        self._reconcile(self._store.timers.without_a_time())

    def _reconcile(self, names: Sequence[SessionName]) -> None:
        timers = self._store.timers
        for agent, key in [each for each in names if each[0] in self._config.current.agents]:
            session = self._sessions.get(key, agent)
            session.journal.refresh()
            timers.drop((agent, key), *(each for each in timers.ids((agent, key)) if each not in session.state.waits))
            session.reconcile()
