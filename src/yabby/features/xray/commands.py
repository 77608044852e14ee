"""Declares `yabby context`."""

from functools import partial
from typing import Annotated

import typer

from yabby.ui.terminal.options import AgentId, Json, ModelRef, SessionKey
from yabby.ui.terminal.work import Work

commands = typer.Typer()


@commands.command()
def context(
    session: SessionKey = "main",
    agent: AgentId = "main",
    model: ModelRef = None,
    full: Annotated[bool, typer.Option("--full", help="Print the system prompt too.")] = False,
    as_json: Json = False,
) -> Work:
    """Show what the next request holds, part by part, in tokens."""
    from yabby.features.xray import cli

    return Work(partial(cli.show_context, session, agent, model, full, as_json), as_json)
