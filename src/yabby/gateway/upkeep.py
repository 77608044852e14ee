"""What the gateway does by the clock. It sleeps until the next thing is due, or until something has happened."""

import asyncio
import logging
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime, timedelta
from typing import TYPE_CHECKING

from yabby.app import wiring
from yabby.app.errands import Preview
from yabby.app.scheduler import Scheduler
from yabby.core.cards import EXPIRES_AFTER
from yabby.core.errors import YabbyError
from yabby.core.messages import OWNER, Source
from yabby.gateway.alarm import Alarm

if TYPE_CHECKING:
    from yabby.gateway.gateway import Gateway

IDLE_SESSIONS_LEAVE_AFTER = timedelta(minutes=10)
RETRY_SECONDS = 5
_CLOCK_JITTER = timedelta(seconds=1)
_BREATH = 0.05  # between two ticks, so that many turns that end together cause one

log = logging.getLogger(__name__)


class Upkeep:
    def __init__(self, gateway: "Gateway") -> None:
        self._gateway, self._app, self._scheduler = gateway, gateway.app, Scheduler(gateway.app)
        self.damaged_jobs: list[str] = []
        self._alarm, self._ticked = Alarm(), gateway.since
        self._due: dict[str, datetime] = {}
        """When each chore that has a pace was last done."""
        self._followed: object = None
        self._expires_at: datetime | None = None
        self._retrying: asyncio.TimerHandle | None = None
        self._was_halted = self._is_watching = False

    @contextmanager
    def wound_up(self) -> Iterator[None]:
        from yabby.gateway.watch import watching

        home = self._app.home
        with self._alarm.wound_up(), watching((home.config, home.env, home.halted), self._file_changed) as is_watching:
            self._is_watching = is_watching
            try:
                yield
            finally:
                if self._retrying:
                    self._retrying.cancel()

    def nudge(self) -> None:
        self._alarm.nudge()

    def _file_changed(self) -> None:
        asyncio.get_running_loop().call_later(0.2, self.nudge)  # an editor may save in several steps

    def retry_soon(self) -> None:
        if not self._retrying and not self._app.is_closing:
            self._retrying = asyncio.get_running_loop().call_later(RETRY_SECONDS, self.look_again)

    def look_again(self) -> None:
        """Take up whatever is held up, or another process has stored."""
        if self._retrying:
            self._retrying.cancel()
        self._retrying = None
        self._due.pop("retries", None)
        self.nudge()

    async def run(self) -> None:
        while True:
            began = time.thread_time()
            self.tick()
            took = time.thread_time() - began
            try:
                seconds = self.seconds_to_sleep()
            except YabbyError:  # which the tick has told
                seconds = RETRY_SECONDS
            await self._alarm.sleep(seconds)
            # A tick looks at every open session. With a thousand it must not crowd out their work.
            await asyncio.sleep(max(_BREATH, min(20 * took, 0.5)))

    def seconds_to_sleep(self) -> float | None:
        """Until the next thing is due. With nothing to come, it sleeps until it is nudged."""
        store, now = self._app.store, self._ticked
        asked = store.oldest_question(after=now - EXPIRES_AFTER)
        self._expires_at = asked and asked + EXPIRES_AFTER
        coming = [store.jobs.next_time(now), store.timers.next_time(now), self._expires_at]
        coming += [self._app.loans.next_time(now)]
        coming += [self._due["tidying"] + IDLE_SESSIONS_LEAVE_AFTER] * self._app.keeps_sessions
        coming += [now + timedelta(seconds=RETRY_SECONDS)] * (not self._is_watching)
        return min((max(0, (each - self._app.clock.now()).total_seconds()) for each in coming if each), default=None)

    def tick(self) -> None:
        if self._app.clock.now() < self._ticked - _CLOCK_JITTER:  # it was ahead, and so are the jobs' next runs
            self._followed = None
        was_halted, self._was_halted, self._ticked = self._was_halted, self._app.is_halted, self._app.clock.now()
        self._do([self._gateway.follow_settings, self._follow_settings])
        is_retry = self._is_due("retries", RETRY_SECONDS) or was_halted
        has_expired = self._expires_at and self._expires_at <= self._ticked
        chores = [self._take_in_ended_commands, self._gateway.courier.look]
        chores += [self._stop_everything] if self._was_halted and not was_halted else []
        chores += [self._gateway.dispatcher.wake_all, self._take_up_own_work] if is_retry else []
        chores += [self._wake_sessions, self._scheduler.tick]
        chores += [self._release_loans] if self._app.loans.has_ended() else []
        chores += [self._expire] if self._is_due("expiry", 30) or has_expired else []
        chores += [self._tidy] if self._is_due("tidying", IDLE_SESSIONS_LEAVE_AFTER.total_seconds()) else []
        self._do(chores)

    def _do(self, chores: Sequence[Callable[[], None]]) -> None:
        for chore in chores:
            try:
                chore()
            except (YabbyError, OSError) as error:
                self._gateway.trouble(str(error))
            except Exception:
                log.exception("%s failed", chore.__name__)

    def _is_due(self, chore: str, every: float) -> bool:
        now = self._app.clock.now()
        if is_due := chore not in self._due or abs((now - self._due[chore]).total_seconds()) >= every:
            self._due[chore] = now
        return is_due

    def _follow_settings(self) -> None:
        if self._app.config is not self._followed:
            self._scheduler.follow_settings()
            self._followed = self._app.config
            self._due.pop("retries", None)

    def _stop_everything(self) -> None:
        """The halt may have come from another process."""
        if self._app.store.timers.sessions() or any(each.is_running for each in self._app.open_sessions()):
            self._gateway.tasks.start(self._app.brake.stop())

    def _take_up_own_work(self) -> None:
        """Runs and sub-agents that a crash, a halt or a full disk has left undone."""
        app = self._app
        if self.damaged_jobs != (damaged := app.store.jobs.damaged()):
            self.damaged_jobs = damaged
            self.nudge()  # which tells the owner
        for session in [each for each in app.open_sessions() if each.fault or each.background.untold]:
            session.fault = None
            app.waker.look(session)
        self._look_at(app.store.timers.without_a_time())
        for run in app.store.jobs.running():
            app.runs.look_at(run)

    def _wake_sessions(self) -> None:
        self._look_at(self._app.store.timers.due(self._app.clock.now()))

    def _look_at(self, sessions: Sequence[tuple[str, str]]) -> None:
        for agent, key in [each for each in sessions if each[0] in self._app.config.agents]:
            session, timers = self._app.session(key, agent), self._app.store.timers
            session.journal.refresh()
            timers.drop((agent, key), *(x for x in timers.ids((agent, key)) if x not in session.standing.later))
            self._app.waker.look(session)

    def report_lost_commands(self) -> None:
        for lost in self._app.snapshots.watched_in_background():
            keeper = wiring.build_keeper(self._app, lost.agent, lost.session)
            if keeper.was_cut_off(lost.id):
                text = f"yabby went down {lost.title}. The command has ended, and how far it got is unknown."
                self._gateway.tell_owner(text, lost.agent)
        for agent, key in {(x.agent, x.session) for x in self._app.snapshots.watched_in_background()}:
            self._gateway.tasks.start(self._catch_up(agent, key))

    def _take_in_ended_commands(self) -> None:
        """Or the owner's edits of the next hours would be laid at their door."""
        for session in self._app.open_sessions():
            if not session.is_busy and session.background.has_just_ended():
                self._gateway.tasks.start(self._catch_up(session.journal.agent, session.journal.key))

    async def _catch_up(self, agent: str, key: str) -> None:
        for card in await wiring.build_keeper(self._app, agent, key).refresh():
            self._gateway.tell_owner(str(card), agent, card.id)

    def _release_loans(self) -> None:
        self._gateway.tasks.start(self._app.loans.release())

    def _expire(self) -> None:
        """Any errand begins by refusing what nobody has answered in time."""
        for agent, key in self._app.store.sessions_that_asked(before=self._app.clock.now() - EXPIRES_AFTER):
            if agent in self._app.config.agents and self._gateway.dispatcher.is_idle(agent, key):
                self._app.tasks.start(self._app.session(key, agent).run(Preview(), source=Source(OWNER)))

    def _tidy(self) -> None:
        app = self._app
        app.release_sessions(app.clock.now() - IDLE_SESSIONS_LEAVE_AFTER)
        app.store.inbox.prune()
        app.store.outbox.prune()
        if self._is_due("old runs", 24 * 3600):
            with app.store.transaction():
                app.store.jobs.prune()
        waiting = app.store.outbox.waiting_keys()
        for path in app.home.outbox.glob("*"):
            if path.name not in waiting and path.stat().st_mtime < time.time() - 3600:
                path.unlink()
