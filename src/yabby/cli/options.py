"""What the commands' declarations share."""

from collections.abc import Callable
from typing import Annotated

import typer

Json = Annotated[bool, typer.Option("--json", help="Print one JSON value and nothing else.")]
SessionKey = Annotated[str, typer.Option("--session", metavar="KEY", help="The session to use.")]
AgentId = Annotated[str, typer.Option("--agent", metavar="ID", help="The agent to use.")]
ModelRef = Annotated[str | None, typer.Option("--model", metavar="REF", help="provider/model, or a .gguf file.")]
Folders = Annotated[list[str] | None, typer.Option("--in", metavar="DIR", help="Lend it a folder to work in.")]


def group(parent: typer.Typer, name: str, summary: str, listing: Callable[[bool], None]) -> typer.Typer:
    """Add a group of commands whose `list` is also what the group's name alone does."""
    commands = typer.Typer(help=summary)
    commands.command("list")(listing)

    @commands.callback(invoke_without_command=True)
    def alone(context: typer.Context, as_json: Json = False) -> None:
        if context.invoked_subcommand is None:
            listing(as_json)

    parent.add_typer(commands, name=name)
    return commands
