"""Declares `yabby browser`."""

from functools import partial
from typing import Annotated

import typer

from yabby.ui.terminal.options import AgentId, group
from yabby.ui.terminal.work import Work

commands = typer.Typer()
browser = group(commands, "browser", "Sign the agent's own browser in.", has_list=False)


@browser.command()
def login(
    url: Annotated[str | None, typer.Argument(metavar="[URL]", help="The page to begin on.")] = None,
    agent: AgentId = "main",
) -> Work:
    """Show the agent's browser, for you to sign it in by hand."""
    from yabby.features.browser import cli

    return Work(partial(cli.login, agent, url))
