"""Declares `yabby mcp`."""

from functools import partial
from typing import Annotated

import typer

from yabby.ui.terminal.options import Json, group
from yabby.ui.terminal.work import Work

commands = typer.Typer()
mcp = group(commands, "mcp", "Add MCP servers, and say what their tools do.")
ServerName = Annotated[str, typer.Argument(metavar="SERVER", help="The server's name in the settings.")]


@mcp.command("list")
def list_servers(as_json: Json = False) -> Work:
    """Start each server, and list its tools with their classes."""
    from yabby.features.mcp import cli

    return Work(partial(cli.list_servers, as_json), as_json)


@mcp.command("add")
def add_server(
    name: ServerName,
    line: Annotated[
        list[str], typer.Argument(metavar="URL | -- COMMAND...", help="Its address, or the command that starts it.")
    ],
    env: Annotated[
        list[str] | None,
        typer.Option("--env", "-e", metavar="NAME=VALUE", help="A variable for it. NAME alone passes on your own."),
    ] = None,
    headers: Annotated[
        list[str] | None, typer.Option("--header", metavar="'NAME: VALUE'", help="Sent with each request.")
    ] = None,
    as_json: Json = False,
) -> Work:
    """Try a server, and add it to the settings."""
    from yabby.features.mcp import cli

    return Work(partial(cli.add_server, name, line, env or [], headers or [], as_json), as_json)


@mcp.command("class")
def classify_tools(
    name: ServerName,
    effect: Annotated[str, typer.Argument(metavar="CLASS", help="look, undoable, reach_out, irreversible or ask.")],
    names: Annotated[list[str], typer.Argument(metavar="TOOL...", help="Names, or patterns such as 'list_*'.")],
    as_json: Json = False,
) -> Work:
    """Say what some of a server's tools do. Until then each call asks."""
    from yabby.features.mcp import cli

    return Work(partial(cli.classify_tools, name, effect, names, as_json), as_json)


@mcp.command("rm", hidden=True)
@mcp.command("remove")
def remove_server(name: ServerName, as_json: Json = False) -> Work:
    """Take a server out of the settings."""
    from yabby.features.mcp import cli

    return Work(partial(cli.remove_server, name.lower(), as_json), as_json)
