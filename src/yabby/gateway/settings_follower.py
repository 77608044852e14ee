"""`SettingsFollower`: applies changed settings to the running gateway, and warns the owner of what is wrong in them."""

import logging
from dataclasses import dataclass, field

from yabby.config import routing
from yabby.config.source import ConfigSource
from yabby.config.warnings import ConfigWarnings
from yabby.core.messages import OWNER
from yabby.core.notices import Notice
from yabby.features.jobs.scheduler import Scheduler
from yabby.features.jobs.service import damaged_notice
from yabby.features.mcp.service import McpServers
from yabby.gateway.channel_supervisor import ChannelSupervisor
from yabby.sessions.registry import Sessions
from yabby.shared.notifier import Notifier
from yabby.ui.web.feed import Feed
from yabby.workspace.disk import replace_file

log = logging.getLogger(__name__)


@dataclass
class SettingsFollower:
    _channels: ChannelSupervisor
    _servers: McpServers
    _scheduler: Scheduler
    _sessions: Sessions
    _feed: Feed
    _warnings: ConfigWarnings
    _notifier: Notifier
    _config: ConfigSource
    _warned: list[str] = field(default_factory=list)
    _saved_text: str | None = None

    def __post_init__(self) -> None:
        self.bound = self._config.current.settings.gateway
        """The settings with which the gateway has started to listen."""

    def warnings(self) -> list[str]:
        warnings = [*self._warnings.all(), *map(damaged_notice, self._scheduler.damaged_jobs)]
        wanted = self._config.current.settings.gateway
        if (wanted.host, wanted.port) != (self.bound.host, self.bound.port):
            warnings.append(Notice("The gateway's new host or port takes effect when it is restarted."))
        return warnings

    def follow(self) -> None:
        warnings, config = self.warnings(), self._config
        self._channels.follow_settings()
        self._servers.follow_settings()
        self._feed.notify()  # this runs at every tick, and so after whatever has woken the gateway
        for session in self._sessions.all_loaded():
            if session.lock.is_running and routing.is_access_revoked(config.current.settings, session.state.turn.chat):
                session.interrupt()
        for warning in [each for each in warnings if each not in self._warned]:
            log.warning("%s", warning)
            if (chat := routing.admin_chat(config.current.settings)) != OWNER:  # a terminal is warned at its next turn
                self._notifier.send(Notice.of(warning), to=chat)
        self._warned = warnings
        if config.text != self._saved_text:
            replace_file(config.home.last_good_config, config.text.encode(), 0o600)
            self._saved_text = config.text
