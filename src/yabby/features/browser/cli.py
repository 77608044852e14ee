"""Carries out `yabby browser login`."""

from yabby.config.source import ConfigSource
from yabby.features.browser.engine import Browsers
from yabby.features.browser.login import by_hand
from yabby.features.browser.service import browser_options
from yabby.features.web.response_text import web_address
from yabby.shared.agents import Agents
from yabby.store.store import Store
from yabby.ui.terminal.errors import parse_argument
from yabby.ui.terminal.output import out, warn


async def login(
    agent: str, url: str | None, agents: Agents, browsers: Browsers, config: ConfigSource, store: Store
) -> None:
    url = url and parse_argument(web_address, url)
    profile = browsers.profile(agent := agents.named(agent))
    warn(f"This is the browser of the agent {agent}. Sign it in to its own accounts, and then quit it.")
    await by_hand(profile, browser_options(config.current), url)
    store.audit.record(agent, "sign the browser in by hand")
    out("The agent's browser is signed in wherever you have signed it in.")
