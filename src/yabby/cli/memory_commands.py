"""The commands and options of `yabby memory`."""

from typing import Annotated

import typer

from yabby.cli.options import AgentId, Json

commands = typer.Typer(help="Search, tend and erase what it remembers.", no_args_is_help=True)


@commands.command()
def search(
    words: Annotated[list[str] | None, typer.Argument(metavar="[QUERY]", help="What to look for.")] = None,
    limit: Annotated[int, typer.Option(min=1, max=1000, metavar="N", help="How many lines to show.")] = 10,
    batch: Annotated[bool, typer.Option("--batch", help="Take a query from each line of stdin.")] = False,
    agent: AgentId = "main",
    as_json: Json = False,
) -> None:
    """Search the notes and past conversations."""
    from yabby.cli import memory, runner

    if batch == bool(words):
        raise typer.BadParameter("give a query or --batch")
    runner.run(lambda app: memory.search(app, agent, None if batch else " ".join(words or ()), limit, as_json), as_json)


@commands.command()
def index(
    rebuild: Annotated[bool, typer.Option("--rebuild", help="Throw the index away first.")] = False,
    agent: AgentId = "main",
    as_json: Json = False,
) -> None:
    """Bring the index up to date now, with its embeddings, and show what it holds."""
    from yabby.cli import memory, runner

    runner.run(lambda app: memory.index(app, agent, rebuild, as_json), as_json)


@commands.command()
def forget(
    words: Annotated[list[str], typer.Argument(metavar="TEXT", help="The words themselves, such as a code or a name.")],
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only show where it is.")] = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")] = False,
    as_json: Json = False,
) -> None:
    """Erase every line that has these words, from notes, journals, snapshots and the index. It cannot be undone."""
    from yabby.cli import memory, runner

    runner.run(lambda app: memory.forget(app, " ".join(words), dry_run, yes, as_json), as_json)


@commands.command()
def reflect(
    day: Annotated[str, typer.Argument(metavar="[DAY]", help="A date, today or yesterday.")] = "today",
    agent: AgentId = "main",
    as_json: Json = False,
) -> None:
    """Write a day's diary and lessons, and bring MEMORY.md up to date from your words."""
    from yabby.cli import memory, runner

    runner.run(lambda app: memory.reflect(app, agent, day, as_json), as_json)
