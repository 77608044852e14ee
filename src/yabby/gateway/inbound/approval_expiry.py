"""`ApprovalExpiry`: refuses the approvals that nobody has answered in time."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from yabby.config.source import ConfigSource
from yabby.core.cards import EXPIRES_AFTER
from yabby.core.messages import OWNER, InputSource
from yabby.core.protocols import Clock
from yabby.gateway.inbound.dispatcher import Dispatcher
from yabby.sessions.registry import Sessions
from yabby.sessions.requests import Preview
from yabby.shared.due_work import DueWork
from yabby.shared.host_process import HostProcess
from yabby.store.store import Store

_CHECK_EVERY = timedelta(seconds=30)


@dataclass
class ApprovalExpiry(DueWork):
    _dispatcher: Dispatcher
    _sessions: Sessions
    _process: HostProcess
    _config: ConfigSource
    _store: Store
    _clock: Clock
    _next_expiry: datetime | None = None
    _checked_at: datetime | None = None

    def next_time(self, after: datetime) -> datetime | None:
        asked = self._store.oldest_approval_time(after=after - EXPIRES_AFTER)
        self._next_expiry = asked and asked + EXPIRES_AFTER
        return self._next_expiry

    def run_due(self) -> None:
        now = self._clock.now()
        was_just_checked = self._checked_at and abs(now - self._checked_at) < _CHECK_EVERY
        if was_just_checked and not (self._next_expiry and self._next_expiry <= now):
            return
        self._checked_at = now
        for agent, key in self._store.sessions_awaiting_approval(before=now - EXPIRES_AFTER):
            if agent in self._config.current.agents and self._dispatcher.is_idle(agent, key):
                # Every request begins by refusing what has expired, and a preview does nothing else.
                self._process.tasks.start(self._sessions.get(key, agent).run(Preview(), source=InputSource(OWNER)))
