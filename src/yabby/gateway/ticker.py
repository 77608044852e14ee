"""`Ticker`: sleeps until something is due or has happened, then calls every feature's `DueWork`."""

import asyncio
import logging
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime, timedelta

from yabby.config.loader import Config
from yabby.config.source import ConfigSource
from yabby.core.errors import YabbyError
from yabby.core.notices import Notice
from yabby.core.protocols import Clock
from yabby.features.stop.controller import StopController
from yabby.gateway.settings_follower import SettingsFollower
from yabby.gateway.wall_clock_timer import WallClockTimer
from yabby.sessions.registry import IDLE_SESSIONS_LEAVE_AFTER, Sessions
from yabby.shared.due_work import DueWork
from yabby.shared.halt import HaltSwitch
from yabby.shared.host_process import HostProcess
from yabby.shared.notifier import Notifier
from yabby.shared.tasks import Tasks
from yabby.store.store import Store
from yabby.ui.web.feed import Feed

RETRY_SECONDS = 5
_CLOCK_JITTER = timedelta(seconds=1)
_SHORTEST_PAUSE = 0.05  # between two ticks, so that many turns which end together cause one tick

log = logging.getLogger(__name__)


@dataclass
class Ticker:
    _work: Iterable[DueWork]
    _settings: SettingsFollower
    _stops: StopController
    _sessions: Sessions
    _notifier: Notifier
    _halt: HaltSwitch
    _feed: Feed
    _process: HostProcess
    _config: ConfigSource
    _store: Store
    _clock: Clock

    def __post_init__(self) -> None:
        self.tasks, self._timer, self._ticked = Tasks(), WallClockTimer(), self._clock.now()
        self._last_done: dict[str, datetime] = {}
        self._followed: Config | None = None
        self._retrying: asyncio.TimerHandle | None = None
        self._was_halted = self._is_watching = False

    @contextmanager
    def opened(self) -> Iterator[None]:
        """Hold the system's timer, and its watch on the settings and the halt file."""
        from yabby.gateway.file_watch import watching

        home = self._config.home
        with self._timer.opened(), watching((home.config, home.env, home.halted), self.notify) as self._is_watching:
            try:
                yield
            finally:
                if self._retrying:
                    self._retrying.cancel()

    def start(self) -> None:
        for work in self._work:
            work.start()
        self.tasks.start(self._run())

    def notify(self) -> None:
        self._timer.notify()

    def retry_soon(self) -> None:
        if not self._retrying and not self._process.is_closing:
            self._retrying = asyncio.get_running_loop().call_later(RETRY_SECONDS, self.retry_now)

    def retry_now(self) -> None:
        """Take up whatever is held up, or has been stored by another process."""
        if self._retrying:
            self._retrying.cancel()
        self._retrying = None
        self._last_done.pop("retry", None)
        self.notify()

    def tick(self) -> None:
        """Do whatever is due now."""
        if self._clock.now() < self._ticked - _CLOCK_JITTER:  # the clock was ahead, and so are the jobs' next runs
            self._followed = None
        was_halted, self._was_halted, self._ticked = self._was_halted, self._halt.is_on, self._clock.now()
        self._do([self._settings.follow, self._announce_new_settings])
        if self._was_halted != was_halted:
            self._feed.notify()
        if self._was_halted and not was_halted:
            self._do([self._stop_everything])
        if self._is_due("retry", timedelta(seconds=RETRY_SECONDS)) or was_halted:
            self._do(each.retry for each in self._work)
        self._do(each.run_due for each in self._work)
        if self._is_due("tidy", IDLE_SESSIONS_LEAVE_AFTER):
            self._do(each.tidy for each in self._work)

    def seconds_to_sleep(self) -> float | None:
        """Return the time until the next thing is due, or None if nothing is to come."""
        coming = [each.next_time(self._ticked) for each in self._work]
        if not self._is_watching:
            coming.append(self._ticked + timedelta(seconds=RETRY_SECONDS))
        return min((max(0, (each - self._clock.now()).total_seconds()) for each in coming if each), default=None)

    async def _run(self) -> None:
        while True:
            began = time.thread_time()
            self.tick()
            took = time.thread_time() - began
            try:
                seconds = self.seconds_to_sleep()
            except YabbyError:  # the tick has reported it
                seconds = RETRY_SECONDS
            await self._timer.sleep(seconds)
            # A tick visits every loaded session. With a thousand of them it must not crowd out their work.
            await asyncio.sleep(max(_SHORTEST_PAUSE, min(20 * took, 0.5)))

    def _do(self, steps: Iterable[Callable[[], None]]) -> None:
        for step in steps:
            try:
                step()
            except (YabbyError, OSError) as error:
                self._notifier.alert(Notice.of(error))
            except Exception:
                log.exception("%s failed", step.__qualname__)

    def _is_due(self, step: str, every: timedelta) -> bool:
        now = self._clock.now()
        if is_due := step not in self._last_done or abs(now - self._last_done[step]) >= every:
            self._last_done[step] = now
        return is_due

    def _announce_new_settings(self) -> None:
        if self._config.current is not self._followed:
            for work in self._work:
                work.settings_changed()
            self._followed = self._config.current
            self._last_done.pop("retry", None)

    def _stop_everything(self) -> None:
        """Stop all work after a halt from another process, which could not stop the turns here."""
        if self._store.timers.sessions() or any(each.lock.is_running for each in self._sessions.all_loaded()):
            self._process.tasks.start(self._stops.stop())
