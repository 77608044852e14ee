"""`Gateway`: starts the gateway's parts, reports their state, and ends them in order."""

import asyncio
import logging
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime, tzinfo
from secrets import token_urlsafe

from yabby.channels import Inbound
from yabby.channels.kinds import AdapterFactory
from yabby.config.source import ConfigSource
from yabby.core.errors import YabbyError
from yabby.core.notices import Notice
from yabby.core.protocols import Clock
from yabby.core.values import Address
from yabby.features.push.sender import PushSender
from yabby.features.stop.controller import StopController
from yabby.gateway.alerts import AlertSender
from yabby.gateway.channel_supervisor import AccountConnection, ChannelSupervisor
from yabby.gateway.delivery.blocked_chats import BlockedChats
from yabby.gateway.delivery.sender import OutboxSender
from yabby.gateway.inbound.dispatcher import Dispatcher
from yabby.gateway.inbound.filter import InboundFilter
from yabby.gateway.settings_follower import SettingsFollower
from yabby.gateway.ticker import Ticker
from yabby.sessions.registry import Sessions
from yabby.shared.halt import HaltSwitch
from yabby.shared.host_process import GatewayHooks, HostProcess
from yabby.shared.model_registry import ModelRegistry
from yabby.shared.notifier import Notifier
from yabby.store.store import Store
from yabby.ui.web.feed import Feed
from yabby.ui.web.relay import RelayTasks

log = logging.getLogger(__name__)


@dataclass
class Gateway(GatewayHooks):
    ticker: Ticker
    channels: ChannelSupervisor
    dispatcher: Dispatcher
    sender: OutboxSender
    _inbound: InboundFilter
    _blocked: BlockedChats
    _settings: SettingsFollower
    _alerts: AlertSender
    _relay_tasks: RelayTasks
    _feed: Feed
    _push: PushSender
    _stops: StopController
    _sessions: Sessions
    _models: ModelRegistry
    _notifier: Notifier
    _halt: HaltSwitch
    _process: HostProcess
    _config: ConfigSource
    _store: Store
    _clock: Clock
    key: str = field(default_factory=lambda: token_urlsafe(32))
    """The key that lets a terminal in for as long as this gateway runs."""

    def __post_init__(self) -> None:
        self.since = self._clock.now()

    def start(self, adapters: Mapping[str, AdapterFactory]) -> None:
        """Start all parts. `adapters` replace the kinds of channel that they are keyed by."""
        self._process.gateway = self
        self._store.database.use_short_waits()
        self._store.outbox.listeners += [self.sender.notify, self._feed.notify]
        self._store.append_listeners.append(self._feed.notify)
        self._store.unread.listeners.append(self._feed.notify)
        self._feed.listeners.append(self._push.run_due)
        self.channels.start(self._accept, self.sender.notify, adapters)
        self._settings.follow()
        self.ticker.start()
        self._process.tasks.start(self._open_dispatcher())

    async def stop(self) -> None:
        """End all parts. Turns are left as a crash would leave them; only a message being sent gets time to arrive."""
        self._process.is_closing = True
        self._feed.notify()
        owners = (self.ticker, self._alerts, self._push, self.dispatcher, self._process)
        await asyncio.gather(self._relay_tasks.close(), *(each.tasks.close() for each in owners))
        for session in self._sessions.all_loaded():
            with suppress(YabbyError):
                if ended := await session.end_processes():
                    log.warning("%s", notice := Notice("yabby was shut down. {ended}", ended=ended))
                    self._notifier.send(notice, session.journal.agent)
                await session.close()
        await self.sender.tasks.close(grace=2)
        await self.channels.tasks.close()

    def reschedule(self) -> None:
        self.ticker.notify()

    def retry_soon(self) -> None:
        self.ticker.retry_soon()

    def alert(self, notice: Notice) -> None:
        self._alerts.send(notice)

    def dispatch(self, agent: str, key: str) -> None:
        self.dispatcher.wake(agent, key)

    async def wait_for_backlog(self, chat: Address | None) -> None:
        await self.dispatcher.is_open.wait()
        while chat and await self.channels.wait_for_backlog(chat.channel):
            pass

    async def stop_everything(self, halt: bool) -> dict[str, list[Notice]]:
        if halt:
            self._stops.halt()
        return await self._stops.stop()

    def resume(self) -> None:
        self._halt.set(False)
        self.dispatcher.retry()

    def status(self) -> dict[str, object]:
        zone, connections = self._config.current.timezone, self.channels.by_name
        running = [each.journal for each in self._sessions.all_loaded() if each.lock.is_running]
        unlisted = [
            Notice(
                "You mentioned {name} in the group {group}. To be answered there, add that id to its groups.",
                name=name,
                group=group,
            )
            for name, account in self._config.current.accounts.items()
            for group in (connections[name].mentioned_in if name in connections else ())
            if group not in account.table.groups
        ]
        quotas = [
            Notice("{name}: {why}", name=each.name, why=each.spent_quota)
            for each in connections.values()
            if each.spent_quota
        ]
        return {
            "since": _format_time(self.since, zone),
            "channels": [_channel_status(each, zone) for each in connections.values()],
            "working": [{"agent": each.agent, "session": each.key} for each in running],
            "warnings": [
                *self._settings.warnings(),
                *unlisted,
                *quotas,
                *self._blocked.warnings(),
                *self._alerts.recent(),
            ],
        }

    def _accept(self, connection: AccountConnection, messages: Sequence[Inbound]) -> None:
        self._inbound.accept(connection, messages)
        account = self._config.current.accounts[connection.name]
        for chat in {account.address(each.chat, each.thread) for each in messages if not each.from_bot}:
            self.sender.heard(chat)

    async def _open_dispatcher(self) -> None:
        """Load the models' libraries first, so that restarts during the loading do not count as a turn's crashes."""
        try:
            await self._models.warm_up()
        finally:
            self.dispatcher.is_open.set()


def _format_time(moment: datetime, zone: tzinfo) -> str:
    return moment.astimezone(zone).isoformat(timespec="seconds")


def _channel_status(connection: AccountConnection, zone: tzinfo) -> dict[str, object]:
    since, code = _format_time(connection.since, zone), {"code": connection.code} if connection.code else {}
    number = {"number_asked": {"was_wrong": asked.was_wrong}} if (asked := connection.number_asked) else {}
    state = {"state": connection.state, "since": since, "fault": connection.fault}
    return {"name": connection.name, **state, **code, **number}
