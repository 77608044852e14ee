"""Declares `yabby pairing`."""

from functools import partial
from typing import Annotated

import typer

from yabby.ui.terminal.options import Json, group
from yabby.ui.terminal.work import Work

commands = typer.Typer()
pairing = group(commands, "pairing", "Let in people who have written to the bot.")
PairingCode = Annotated[str, typer.Argument(metavar="CODE", help="From `yabby pairing list`.")]


@pairing.command("list")
def list_requests(as_json: Json = False) -> Work:
    """List the strangers who have asked to be let in."""
    from yabby.features.pairing import cli

    return Work(partial(cli.list_requests, as_json), as_json)


@pairing.command()
def approve(
    code: PairingCode, owner: Annotated[bool, typer.Option("--owner", help="It is you: give them all rights.")] = False
) -> Work:
    """Let one in, as a guest who gets nothing private."""
    from yabby.features.pairing import cli

    return Work(partial(cli.approve, code, owner))


@pairing.command()
def deny(code: PairingCode) -> Work:
    """Drop a request."""
    from yabby.features.pairing import cli

    return Work(partial(cli.deny, code))
