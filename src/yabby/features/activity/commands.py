"""Declares `yabby log`."""

from functools import partial
from typing import Annotated

import typer

from yabby.ui.terminal.options import Json, OnlyAgent
from yabby.ui.terminal.work import Work

commands = typer.Typer()


@commands.command()
def log(
    limit: Annotated[int, typer.Option(min=1, metavar="N", help="How many lines to show.")] = 50,
    agent: OnlyAgent = None,
    session: Annotated[str | None, typer.Option(metavar="KEY", help="Only this session's.")] = None,
    as_json: Json = False,
) -> Work:
    """Show what was done, for whom, and why it was allowed."""
    from yabby.features.activity import cli

    return Work(partial(cli.show_log, limit, agent and agent.lower(), session, as_json), as_json)
