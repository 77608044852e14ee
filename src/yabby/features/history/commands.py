"""Declares `yabby sessions`."""

from functools import partial
from typing import Annotated

import typer

from yabby.ui.terminal.options import Json, group
from yabby.ui.terminal.work import Work

commands = typer.Typer()
sessions = group(commands, "sessions", "List sessions, or show one's journal.")


@sessions.command("list")
def list_sessions(as_json: Json = False) -> Work:
    """List sessions, newest first."""
    from yabby.features.history import cli

    return Work(partial(cli.list_sessions, as_json), as_json)


@sessions.command()
def history(
    key: Annotated[str, typer.Argument(metavar="KEY", help="From `yabby sessions list`.")],
    agent: Annotated[str | None, typer.Option(metavar="ID", help="If several agents have that key.")] = None,
    as_json: Json = False,
) -> Work:
    """Show a session's whole journal."""
    from yabby.features.history import cli

    return Work(partial(cli.show_history, key, agent, as_json), as_json)
