"""Declares `yabby changes` and `yabby undo`."""

from functools import partial
from typing import Annotated

import typer

from yabby.ui.terminal.options import Json, OnlyAgent
from yabby.ui.terminal.work import Work

commands = typer.Typer()
ChangeId = Annotated[int | None, typer.Argument(metavar="[ID]", help="From `yabby changes`.")]


@commands.command()
def changes(
    change: ChangeId = None,
    limit: Annotated[int, typer.Option(min=1, metavar="N", help="How many to list.")] = 10,
    as_json: Json = False,
) -> Work:
    """Show what turns did to files, newest first, with diffs."""
    from yabby.features.undo import cli

    return Work(partial(cli.show_changes, change, limit, as_json), as_json)


@commands.command()
def undo(change: ChangeId = None, agent: OnlyAgent = None, as_json: Json = False) -> Work:
    """Put back the files that the latest turn changed, or an earlier one, or an undo."""
    from yabby.features.undo import cli

    return Work(partial(cli.undo, change, agent, as_json), as_json)
