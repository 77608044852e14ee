"""Starts the parts, keeps them in step with the settings, and ends them in order."""

import asyncio
import logging
import os
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from datetime import datetime, timedelta
from secrets import token_urlsafe

from yabby.app import App, directory
from yabby.app.home import MAIN
from yabby.app.jobs import DAMAGED
from yabby.app.remote import Remote
from yabby.app.unasked import Host
from yabby.channels import ChannelError, Inbound, Outbound, Rich
from yabby.channels.kinds import Factory
from yabby.core.errors import YabbyError
from yabby.core.messages import OWNER, Letter
from yabby.gateway.courier import Courier
from yabby.gateway.dispatcher import Dispatcher
from yabby.gateway.full_disk import only_gateway
from yabby.gateway.lines import Line, Lines
from yabby.gateway.live import Live
from yabby.gateway.parts import NOTICE
from yabby.gateway.reception import Reception
from yabby.gateway.tasks import Tasks
from yabby.gateway.upkeep import IDLE_SESSIONS_LEAVE_AFTER, Upkeep
from yabby.gateway.web.feed import Feed
from yabby.gateway.web.logins import Logins
from yabby.workspace.disk import replace_file

__all__ = ["IDLE_SESSIONS_LEAVE_AFTER", "Gateway"]

_HOUR = timedelta(hours=1)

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
        self.troubles: dict[str, datetime] = {}
        self._reception = Reception(app, self.dispatcher)
        self._bound = app.config.settings.gateway
        self._warned: list[str] = []
        self._saved_text: str | None = None
        self.upkeep, self.logins, self.feed = Upkeep(self), Logins(app), Feed(app)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[Remote]:
        from yabby.gateway.http import server

        app = self.app
        async with AsyncExitStack() as stack:
            stack.enter_context(only_gateway(app.home))
            server.ensure_token(app)
            listener = stack.enter_context(
                server.bind(self._bound.host, self._bound.port if self._port is None else self._port)
            )
            await stack.enter_async_context(app.lock.held(lambda: log.info("Waiting for a terminal's turn to end")))
            remote = Remote(*server.reachable_at(listener), os.getpid(), self.key)
            stack.enter_context(remote.announced(app.home))
            await stack.enter_async_context(server.serving(self, listener))
            stack.enter_context(self.upkeep.wound_up())
            stack.push_async_callback(self._end)
            self._begin()
            yield remote

    def _begin(self) -> None:
        app = self.app
        app.store.keep_this_thread_free()
        app.store.outbox.on_post, app.store.on_append = self._posted, self.feed.stir
        app.onlooker, app.viewer = lambda session: Live(session, self.courier.follow), self.feed.watcher
        app.host = Host(self.upkeep.nudge, self.trouble, self.dispatcher.wake, self.dispatcher.ready)
        self.dispatcher.on_left_waiting, self.lines.on_loaded = self.upkeep.retry_soon, self.courier.nudge
        self.follow_settings()
        self.upkeep.report_lost_commands()
        for agent, key in app.store.unfinished_sessions():
            self.dispatcher.wake(agent, key)
        self.tasks.start(self._open())
        self.tasks.start(self.upkeep.run())

    async def _end(self) -> None:
        """Turns are left as a crash would leave them. Only a message on its way out is given time to arrive."""
        self.app.is_closing = True
        self.feed.stir()
        await asyncio.gather(self.tasks.close(), self.dispatcher.tasks.close(), self.app.tasks.close())
        for session in self.app.open_sessions():
            with suppress(YabbyError):
                if notice := await session.end_background():
                    self.tell_owner(f"yabby was shut down. {notice}", session.journal.agent)
                await session.close()
        await self.courier.tasks.close(grace=2)
        await self.lines.tasks.close()

    def _posted(self) -> None:
        self.courier.nudge()
        self.feed.stir()

    async def stop_everything(self, halt: bool) -> dict[str, list[str]]:
        if halt:
            self.app.brake.interrupt()
            self.app.halt()
        return await self.app.brake.stop()

    def resume(self) -> None:
        self.app.halt(False)
        self.dispatcher.wake_all()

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
        self.upkeep.retry_soon()
        self.troubles = {each: at for each, at in self.troubles.items() if now - at < _HOUR}
        if text not in self.troubles and not (self.app.is_closing or self.app.store.is_briefly_locked):
            self.troubles[text] = now
            log.error("%s", text)
            self.tasks.start(self._send_unstored(text))

    async def _send_unstored(self, text: str) -> None:
        chat = directory.admin_chat(self.app.config.settings)
        if line := self.lines.by_name.get(chat.channel):
            await line.is_loaded.wait()  # just after the start, its library is still being imported
        if channel := self.lines.channel(chat.channel):
            with suppress(ChannelError):
                await channel.send(Outbound(chat, Rich(f"{NOTICE}{text}"[:1000])))

    async def _open(self) -> None:
        """A turn that waited for its model's libraries would count each restart in those seconds as its own crash."""
        try:
            await self.app.warm_up()
        finally:
            self.dispatcher.is_open.set()

    def tick(self) -> None:
        """Do now whatever is due. A test calls it after it has moved the clock."""
        self.upkeep.tick()

    def warnings(self) -> list[str]:
        now = self.app.config.settings.gateway
        has_moved = (now.host, now.port) != (self._bound.host, self._bound.port)
        return [
            *self.app.warnings,
            *map(DAMAGED.format, self.upkeep.damaged_jobs),
            *["The gateway's new host or port takes effect when it is restarted."] * has_moved,
        ]

    def follow_settings(self) -> None:
        app = self.app
        app.refresh()
        self.lines.follow_settings()
        self.feed.stir()  # this is called at each tick, and so after whatever has nudged the gateway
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
                    **({"code": line.code} if line.code else {}),
                }
                for line in self.lines.by_name.values()
            ],
            "working": [{"agent": each.agent, "session": each.key} for each in running],
            "warnings": [
                *self.warnings(),
                *unlisted,
                *(f"{line.name}: {line.spent_quota}" for line in self.lines.by_name.values() if line.spent_quota),
                *(x for x, at in self.troubles.items() if self.app.clock.now() - at < _HOUR),
            ],
        }
