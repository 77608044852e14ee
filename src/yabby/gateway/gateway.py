"""Starts the parts, looks after them whenever something is due, and ends them in order."""

import asyncio
import logging
import os
import time
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, closing, suppress
from datetime import datetime, timedelta
from secrets import token_urlsafe

from filelock import FileLock, Timeout

from yabby.app import App, directory, wiring
from yabby.app.errands import Preview
from yabby.app.home import MAIN
from yabby.app.remote import Remote
from yabby.app.scheduler import Scheduler
from yabby.app.unasked import Host
from yabby.channels import ChannelError, Inbound, Outbound, Rich
from yabby.channels.kinds import Factory
from yabby.core.cards import EXPIRES_AFTER
from yabby.core.errors import YabbyError
from yabby.core.messages import OWNER, Letter, Source
from yabby.gateway.alarm import Alarm
from yabby.gateway.courier import Courier
from yabby.gateway.dispatcher import Dispatcher
from yabby.gateway.lines import Line, Lines
from yabby.gateway.live import Live
from yabby.gateway.parts import NOTICE
from yabby.gateway.reception import Reception
from yabby.gateway.tasks import Tasks
from yabby.workspace.disk import replace_file

IDLE_SESSIONS_LEAVE_AFTER = timedelta(minutes=10)
RETRY_SECONDS = 5
_HOUR = timedelta(hours=1)
_BREATH = 0.05  # between two ticks, so that many turns that end together cause one

log = logging.getLogger(__name__)


class Gateway:
    def __init__(self, app: App, port: int | None = None, adapters: Mapping[str, Factory] | None = None) -> None:
        """`app` must be resident. `adapters` stand in for the kinds of channel that they are keyed by."""
        self.app, self._port = app, port
        self.lines = Lines(app, self._accept, adapters or {})
        self.dispatcher = Dispatcher(app, self.lines, self.trouble)
        self.courier = Courier(app, self.lines, self.trouble)
        self.tasks = Tasks()
        """Turns that HTTP callers began, and chores."""
        self.key, self.since = token_urlsafe(32), app.clock.now()
        self._ticked = self.since
        self.troubles: dict[str, datetime] = {}
        self._reception = Reception(app, self.dispatcher)
        self._bound = app.config.settings.gateway
        self._warned: list[str] = []
        self._saved_text: str | None = None
        self._was_halted = False
        self._due: dict[str, datetime] = {}
        self._scheduler = Scheduler(app)
        self._followed: object = None
        self._expires_at: datetime | None = None
        self._retrying: asyncio.TimerHandle | None = None
        self._is_watching = False
        self._damaged: list[str] = []

    @asynccontextmanager
    async def running(self) -> AsyncIterator[Remote]:
        from yabby.gateway.http import server
        from yabby.gateway.watch import watching

        app = self.app
        async with AsyncExitStack() as stack:
            try:
                stack.enter_context(FileLock(app.home.root / "gateway.lock").acquire(blocking=False))
            except Timeout:
                raise YabbyError("A gateway is running in this home already. `yabby status` shows it.") from None
            server.ensure_token(app)
            listener = stack.enter_context(
                server.bind(self._bound.host, self._bound.port if self._port is None else self._port)
            )
            await stack.enter_async_context(app.lock.held(lambda: log.info("Waiting for a terminal's turn to end")))
            remote = Remote(*server.reachable_at(listener), os.getpid(), self.key)
            stack.enter_context(remote.announced(app.home))
            await stack.enter_async_context(server.serving(self, listener))
            self._alarm = stack.enter_context(closing(Alarm()))
            files = (app.home.config, app.home.env, app.home.halted)
            self._is_watching = stack.enter_context(watching(files, self._file_changed))
            stack.push_async_callback(self._end)
            self._begin()
            yield remote

    def _begin(self) -> None:
        app = self.app
        app.store.outbox.on_post = self.courier.nudge
        app.onlooker = lambda session: Live(session, self.courier.follow)
        app.host = Host(self._alarm.nudge, self.trouble, self.dispatcher.wake, self.dispatcher.ready)
        self.dispatcher.on_left_waiting = self._retry_soon
        self._follow_settings()
        self._report_lost_commands()
        for agent, key in app.store.unfinished_sessions():
            self.dispatcher.wake(agent, key)
        self.tasks.start(self._open())
        self.tasks.start(self._look_after())

    async def _end(self) -> None:
        """Turns are left as a crash would leave them. Only a message on its way out is given time to arrive."""
        self.app.is_closing = True
        if self._retrying:
            self._retrying.cancel()
        await asyncio.gather(self.tasks.close(), self.dispatcher.tasks.close(), self.app.tasks.close())
        for session in self.app.open_sessions():
            with suppress(YabbyError):
                if notice := await session.end_background():
                    self.tell_owner(f"yabby was shut down. {notice}", session.journal.agent)
                await session.close()
        await self.courier.tasks.close(grace=2)
        await self.lines.tasks.close()

    def _accept(self, line: Line, messages: Sequence[Inbound]) -> None:
        try:
            if self.app.is_closing:
                raise ChannelError("yabby is shutting down.")
            self._reception.accept(line, messages)
        except YabbyError as error:
            self.trouble(f"Messages cannot be taken, and stay with the chat app for now. {error}")
            raise

    def tell_owner(self, text: str, agent: str = MAIN, approval: str | None = None) -> None:
        log.warning("%s", text)
        self.app.store.outbox.post(agent, OWNER, Letter.notice(self.app.config.secrets.mask(text), approval))

    def trouble(self, text: str) -> None:
        """Tell the owner, once an hour and without the outbox, which may be what is failing."""
        now, text = self.app.clock.now(), self.app.config.secrets.mask(text)
        self._retry_soon()
        self.troubles = {each: at for each, at in self.troubles.items() if now - at < _HOUR}
        if text not in self.troubles and not self.app.is_closing:
            self.troubles[text] = now
            log.error("%s", text)
            self.tasks.start(self._send_unstored(text))

    async def _send_unstored(self, text: str) -> None:
        chat = directory.admin_chat(self.app.config.settings)
        if channel := self.lines.channel(chat.channel):
            with suppress(ChannelError):
                await channel.send(Outbound(chat, Rich(f"{NOTICE}{text}"[:1000])))

    async def _open(self) -> None:
        """A turn that waited for its model's libraries would count each restart in those seconds as its own crash."""
        try:
            await self.app.warm_up()
        finally:
            self.dispatcher.is_open.set()

    def _file_changed(self) -> None:
        asyncio.get_running_loop().call_later(0.2, self._alarm.nudge)  # an editor may save in several steps

    def _retry_soon(self) -> None:
        if not self._retrying and not self.app.is_closing:
            self._retrying = asyncio.get_running_loop().call_later(RETRY_SECONDS, self.look_again)

    def look_again(self) -> None:
        """Take up whatever is held up, or another process has stored."""
        if self._retrying:
            self._retrying.cancel()
        self._retrying = None
        self._due.pop("retries", None)
        self._alarm.nudge()

    async def _look_after(self) -> None:
        while True:
            self.tick()
            try:
                seconds = self.seconds_to_sleep()
            except YabbyError:  # which the tick has told
                seconds = RETRY_SECONDS
            await self._alarm.sleep(seconds)
            await asyncio.sleep(_BREATH)

    def seconds_to_sleep(self) -> float | None:
        """Until the next thing is due. With nothing to come, it sleeps until it is nudged."""
        store, now = self.app.store, self._ticked
        asked = store.oldest_question(after=now - EXPIRES_AFTER)
        self._expires_at = asked and asked + EXPIRES_AFTER
        coming = [store.jobs.next_time(now), store.timers.next_time(now), self._expires_at]
        coming += [self._due["tidying"] + IDLE_SESSIONS_LEAVE_AFTER] * self.app.keeps_sessions
        coming += [now + timedelta(seconds=RETRY_SECONDS)] * (not self._is_watching)
        return min((max(0, (each - self.app.clock.now()).total_seconds()) for each in coming if each), default=None)

    def tick(self) -> None:
        was_halted, self._was_halted, self._ticked = self._was_halted, self.app.is_halted, self.app.clock.now()
        is_retry = self._is_due("retries", RETRY_SECONDS) or was_halted
        has_expired = self._expires_at and self._expires_at <= self._ticked
        chores = [self._follow_settings, self._take_in_ended_commands, self.courier.look]
        chores += [self._stop_everything] if self._was_halted and not was_halted else []
        chores += [self.dispatcher.wake_all, self._take_up_own_work] if is_retry else []
        chores += [self._wake_sessions, self._scheduler.tick]
        chores += [self._expire] if self._is_due("expiry", 30) or has_expired else []
        chores += [self._tidy] if self._is_due("tidying", IDLE_SESSIONS_LEAVE_AFTER.total_seconds()) else []
        for chore in chores:
            try:
                chore()
            except (YabbyError, OSError) as error:
                self.trouble(str(error))
            except Exception:
                log.exception("%s failed", chore.__name__)

    def _is_due(self, chore: str, every: float) -> bool:
        now = self.app.clock.now()
        if is_due := chore not in self._due or abs((now - self._due[chore]).total_seconds()) >= every:
            self._due[chore] = now
        return is_due

    def _stop_everything(self) -> None:
        """The halt may have come from another process."""
        if self.app.store.timers.sessions() or any(each.is_running for each in self.app.open_sessions()):
            self.tasks.start(self.app.brake.stop())

    def _take_up_own_work(self) -> None:
        """Runs and sub-agents that a crash, a halt or a full disk has left undone."""
        app = self.app
        self._damaged = app.store.jobs.damaged()
        for session in [each for each in app.open_sessions() if each.fault or each.background.untold]:
            session.fault = None
            app.waker.look(session)
        self._look_at(app.store.timers.without_a_time())
        for run in app.store.jobs.running():
            app.runs.look_at(run)

    def _wake_sessions(self) -> None:
        self._look_at(self.app.store.timers.due(self.app.clock.now()))

    def _look_at(self, sessions: Sequence[tuple[str, str]]) -> None:
        for agent, key in [each for each in sessions if each[0] in self.app.config.agents]:
            session, timers = self.app.session(key, agent), self.app.store.timers
            session.journal.refresh()
            timers.drop((agent, key), *(x for x in timers.ids((agent, key)) if x not in session.standing.later))
            self.app.waker.look(session)

    def warnings(self) -> list[str]:
        now = self.app.config.settings.gateway
        has_moved = (now.host, now.port) != (self._bound.host, self._bound.port)
        damaged = [
            f"The job {x} is damaged on disk, and does not run. Make it again, then: yabby cron rm {x}"
            for x in self._damaged
        ]
        return [
            *self.app.warnings,
            *damaged,
            *["The gateway's new host or port takes effect when it is restarted."] * has_moved,
        ]

    def _follow_settings(self) -> None:
        app = self.app
        app.refresh()
        self.lines.follow_settings()
        if app.config is not self._followed:
            self._scheduler.follow_settings()
            self._followed = app.config
            self.look_again()
        for session in app.open_sessions():
            if session.is_running and directory.is_shut_out(app.config.settings, session.standing.turn.chat):
                session.interrupt()
        for warning in [each for each in self.warnings() if each not in self._warned]:
            log.warning("%s", warning)
            if (chat := directory.admin_chat(app.config.settings)) != OWNER:  # a terminal hears of it at its next turn
                app.store.outbox.post(MAIN, chat, Letter.notice(warning))
        self._warned = self.warnings()
        if app.config_text != self._saved_text:
            replace_file(app.home.last_good_config, app.config_text.encode(), 0o600)
            self._saved_text = app.config_text

    def _report_lost_commands(self) -> None:
        for lost in self.app.snapshots.watched_in_background():
            keeper = wiring.build_keeper(self.app, lost.agent, lost.session)
            if keeper.was_cut_off(lost.id):
                text = f"yabby went down {lost.title}. The command has ended, and how far it got is unknown."
                self.tell_owner(text, lost.agent)
        for agent, key in {(x.agent, x.session) for x in self.app.snapshots.watched_in_background()}:
            self.tasks.start(self._catch_up(agent, key))

    def _take_in_ended_commands(self) -> None:
        """Or the owner's edits of the next hours would be laid at their door."""
        for session in self.app.open_sessions():
            if not session.is_busy and session.background.has_just_ended():
                self.tasks.start(self._catch_up(session.journal.agent, session.journal.key))

    async def _catch_up(self, agent: str, key: str) -> None:
        for card in await self.app.clerk.do(wiring.build_keeper(self.app, agent, key).catch_up):
            self.tell_owner(str(card), agent, card.id)

    def _expire(self) -> None:
        """Any errand begins by refusing what nobody has answered in time."""
        for agent, key in self.app.store.sessions_that_asked(before=self.app.clock.now() - EXPIRES_AFTER):
            if agent in self.app.config.agents and self.dispatcher.is_idle(agent, key):
                self.app.tasks.start(self.app.session(key, agent).run(Preview(), source=Source(OWNER)))

    def _tidy(self) -> None:
        app = self.app
        app.release_sessions(app.clock.now() - IDLE_SESSIONS_LEAVE_AFTER)
        app.store.inbox.prune()
        app.store.outbox.prune()
        if self._is_due("old runs", 24 * 3600):
            with app.store.transaction():
                app.store.jobs.prune()
        waiting = app.store.outbox.waiting_keys()
        for path in app.home.outbox.glob("*"):
            if path.name not in waiting and path.stat().st_mtime < time.time() - _HOUR.total_seconds():
                path.unlink()

    def status(self) -> dict[str, object]:
        zone = self.app.config.timezone
        running = [each.journal for each in self.app.open_sessions() if each.is_running]
        unlisted = [
            f"You mentioned {name} in the group {group}. To be answered there, add that id to its groups."
            for name, account in directory.accounts(self.app.config.settings).items()
            for group in (self.lines.by_name[name].groups_met if name in self.lines.by_name else ())
            if group not in account.table.groups
        ]
        return {
            "since": self.since.astimezone(zone).isoformat(timespec="seconds"),
            "channels": [
                {
                    "name": line.name,
                    "state": line.state,
                    "since": line.since.astimezone(zone).isoformat(timespec="seconds"),
                    "fault": line.fault,
                }
                for line in self.lines.by_name.values()
            ],
            "working": [{"agent": each.agent, "session": each.key} for each in running],
            "warnings": [
                *self.warnings(),
                *unlisted,
                *(x for x, at in self.troubles.items() if self.app.clock.now() - at < _HOUR),
            ],
        }
