"""`yabby browser login`."""

from typing import Annotated

from yabby.config.source import ConfigSource
from yabby.features.browser.engine import Browsers
from yabby.features.browser.login import by_hand
from yabby.features.browser.service import browser_options
from yabby.features.web.response_text import web_address
from yabby.shared.agents import Agents
from yabby.store.store import Store
from yabby.ui.terminal.command import AgentId, argument, command, parse_argument
from yabby.ui.terminal.output import out, warn


@command("browser login")
async def login(
    agents: Agents,
    browsers: Browsers,
    config: ConfigSource,
    store: Store,
    url: Annotated[str | None, argument("[URL]", "The page to begin on.")] = None,
    agent: AgentId = "main",
) -> None:
    """Show the agent's browser, for you to sign it in by hand."""
    url = url and parse_argument(web_address, url)
    profile = browsers.profile(agent := agents.named(agent))
    warn(f"This is the browser of the agent {agent}. Sign it in to its own accounts, and then quit it.")
    await by_hand(profile, browser_options(config.current), url)
    store.audit.record(agent, "sign the browser in by hand")
    out("The agent's browser is signed in wherever you have signed it in.")
