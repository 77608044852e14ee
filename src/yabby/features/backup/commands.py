"""Declares `yabby backup` and `yabby restore`."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from yabby.ui.terminal.options import Json
from yabby.ui.terminal.work import Work

commands = typer.Typer()


@commands.command()
def backup(
    target: Annotated[str, typer.Argument(metavar="[FILE]", help="The file to write, or a folder to put it in.")] = ".",
    as_json: Json = False,
) -> Work:
    """Save the whole home, secrets included, in one file. The gateway can keep running."""
    from yabby.features.backup import cli

    return Work(partial(cli.backup, target, as_json), as_json, opens_home=False)


@commands.command()
def restore(
    source: Annotated[Path, typer.Argument(metavar="FILE", help="From `yabby backup`.")], as_json: Json = False
) -> Work:
    """Bring a backup back. The present home is moved aside, not deleted."""
    from yabby.features.backup import cli

    return Work(partial(cli.restore, source, as_json), as_json, opens_home=False)
