"""Gives each session its browser tabs, set up from the settings in force, and closes them when the session stops."""

from yabby.config.loader import Config
from yabby.core.language import times
from yabby.features.browser.engine import Browsers
from yabby.features.browser.profile import BrowserOptions
from yabby.features.browser.session import BrowserSession
from yabby.net import Addresses
from yabby.runtime.changes.tracker import ChangeTracker
from yabby.sessions.hooks import SessionHooks
from yabby.store.journal import Journal


def browser_options(config: Config) -> BrowserOptions:
    table, addresses = config.settings.browser, Addresses(config.settings.web.allow_private)
    idle = times.parse_duration(table.idle)
    return BrowserOptions(table.program, table.visible, table.sandbox, idle, config.command_environment, addresses)


class BrowserHooks(SessionHooks):
    def __init__(self, journal: Journal) -> None:
        self.browser = BrowserSession(journal.digest[:16], lambda: journal.state.approvals)

    async def end_processes(self) -> None:
        await self.browser.close()

    def is_in_use(self) -> bool:
        return bool(self.browser.tabs)


def browser_session(hooks: BrowserHooks, browsers: Browsers, config: Config, tracker: ChangeTracker) -> BrowserSession:
    return hooks.browser.configured(browsers.engine(tracker.agent, browser_options(config)), tracker.workspace)
