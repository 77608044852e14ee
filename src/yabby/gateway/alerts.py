"""`AlertSender`: tells the owner of a fault without using the outbox, which may be what is failing."""

import logging
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from yabby.channels import ChannelError, Outbound, Rich
from yabby.config import routing
from yabby.config.owner_language import OwnerLanguage
from yabby.config.source import ConfigSource
from yabby.core.notices import Notice
from yabby.core.protocols import Clock
from yabby.features.push.sender import PushSender
from yabby.gateway.channel_supervisor import ChannelSupervisor
from yabby.gateway.delivery.formatting import NOTICE
from yabby.shared.host_process import HostProcess
from yabby.shared.tasks import Tasks
from yabby.store.store import Store

_REPEAT_AFTER = timedelta(hours=1)

log = logging.getLogger(__name__)


@dataclass
class AlertSender:
    _channels: ChannelSupervisor
    _push: PushSender
    _process: HostProcess
    _config: ConfigSource
    _store: Store
    _clock: Clock
    _language: OwnerLanguage
    tasks: Tasks = field(default_factory=Tasks, init=False)
    _sent: dict[Notice, datetime] = field(default_factory=dict)

    def recent(self) -> list[Notice]:
        self._sent = {notice: at for notice, at in self._sent.items() if self._clock.now() - at < _REPEAT_AFTER}
        return list(self._sent)

    def send(self, notice: Notice) -> None:
        notice = self._config.current.secrets.mask(notice)
        if notice not in self.recent() and not (self._process.is_closing or self._store.database.is_briefly_locked):
            self._sent[notice] = self._clock.now()
            log.error("%s", notice)
            self.tasks.start(self._deliver(notice))

    async def _deliver(self, notice: Notice) -> None:
        chat = routing.admin_chat(self._config.current.settings)
        if connection := self._channels.by_name.get(chat.channel):
            await connection.is_loaded.wait()  # just after the start, the chat app's library is still being imported
        if channel := self._channels.channel(chat.channel):
            with suppress(ChannelError):
                await channel.send(Outbound(chat, Rich(f"{NOTICE}{self._language.translate(notice)}"[:1000])))
                return
        await self._push.alert(notice)
