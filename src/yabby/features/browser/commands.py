"""`yabby browser login`."""

import signal
import sys
from typing import Annotated

from yabby import processes
from yabby.config.source import ConfigSource
from yabby.core.errors import YabbyError
from yabby.core.notices import Notice
from yabby.features.browser.engine import Browsers
from yabby.features.browser.profile import SHARED_FLAGS, BrowserOptions, BrowserProfile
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
    warn(
        Notice(
            "This is the browser of the agent {agent}. Sign it in to its own accounts, and then quit it.", agent=agent
        )
    )
    await _sign_in_by_hand(profile, BrowserOptions(config.current), url)
    store.audit.record(agent, Notice("sign the browser in by hand"))
    out(Notice("The agent's browser is signed in wherever you have signed it in."))


async def _sign_in_by_hand(profile: BrowserProfile, options: BrowserOptions, url: str | None) -> None:
    """Returns when the owner has closed the browser. Nothing drives it, since sites such as Google's refuse to sign
    in a browser that is driven."""
    program = options.find_program()
    if sys.platform == "linux" and not {"DISPLAY", "WAYLAND_DISPLAY"}.intersection(options.environment):
        raise YabbyError(
            Notice("There is no desktop to show the browser on. Run this on the desktop, or through ssh -X.")
        )
    flags = [*SHARED_FLAGS, *([] if options.uses_sandbox else ["--no-sandbox"]), "--no-default-browser-check"]
    async with profile.held_for_the_owner():
        # After Ctrl-C too the browser must close in good order, which is when it saves its cookies.
        command = [program, f"--user-data-dir={profile.data}", *flags, *filter(None, [url])]
        done = await processes.run(command, env=options.variables, stop_signal=signal.SIGINT)
    if done.returncode:
        raise YabbyError(
            Notice(
                "{program} failed: {names}",
                program=program,
                names=" ".join(done.stderr.decode(errors="replace").split())[-300:],
            )
        )
