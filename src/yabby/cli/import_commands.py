"""The `import` commands."""

from typing import Annotated

import typer

from yabby.cli.options import Json

commands = typer.Typer()
sources = typer.Typer(help="Move over from another agent.", no_args_is_help=True)
commands.add_typer(sources, name="import")


@sources.command("openclaw")
def import_openclaw(
    folder: Annotated[str, typer.Argument(metavar="DIR", help="OpenClaw's home. It is only read.")] = "~/.openclaw",
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Say what would happen, and change nothing.")] = False,
    as_json: Json = False,
) -> None:
    """Bring an OpenClaw home over, and list what could not come."""
    from yabby.cli import importing, runner

    with runner.plain_errors(as_json):
        importing.from_openclaw(folder, dry_run, as_json)
