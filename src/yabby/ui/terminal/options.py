"""The options that many commands have, and a way to declare a group of commands."""

from typing import Annotated

import typer

Json = Annotated[bool, typer.Option("--json", help="Print one JSON value and nothing else.")]
SessionKey = Annotated[str, typer.Option("--session", metavar="KEY", help="The session to use.")]
AgentId = Annotated[str, typer.Option("--agent", metavar="ID", help="The agent to use.")]
OnlyAgent = Annotated[str | None, typer.Option("--agent", metavar="ID", help="Only this agent's.")]
ModelRef = Annotated[str | None, typer.Option("--model", metavar="REF", help="provider/model, or a .gguf file.")]
Folders = Annotated[list[str] | None, typer.Option("--in", metavar="DIR", help="Lend it a folder to work in.")]


def group(parent: typer.Typer, name: str, summary: str, has_list: bool = True) -> typer.Typer:
    """Add a group of commands. Its name alone runs its `list` command or, without one, shows the help."""

    def run_list(context: typer.Context, as_json: Json = False) -> object:
        [list_command] = [x.callback for x in commands.registered_commands if x.name == "list" and x.callback]
        return None if context.invoked_subcommand else list_command(as_json=as_json)

    commands = typer.Typer(help=summary, no_args_is_help=not has_list)
    if has_list:
        commands.callback(invoke_without_command=True)(run_list)
    parent.add_typer(commands, name=name)
    return commands
