"""Declares `yabby memory`."""

from functools import partial
from typing import Annotated

import typer

from yabby.ui.terminal.options import AgentId, Json, group
from yabby.ui.terminal.work import Work

commands = typer.Typer()
memory = group(commands, "memory", "Search, tend and erase what it remembers.", has_list=False)


@memory.command()
def search(
    words: Annotated[list[str] | None, typer.Argument(metavar="[QUERY]", help="What to look for.")] = None,
    limit: Annotated[int, typer.Option(min=1, max=1000, metavar="N", help="How many lines to show.")] = 10,
    batch: Annotated[bool, typer.Option("--batch", help="Take a query from each line of stdin.")] = False,
    agent: AgentId = "main",
    as_json: Json = False,
) -> Work:
    """Search the notes and past conversations."""
    from yabby.features.memory import cli

    if batch == bool(words):
        raise typer.BadParameter("give a query or --batch")
    return Work(partial(cli.search, agent, " ".join(words) if words else None, limit, as_json), as_json)


@memory.command()
def index(
    rebuild: Annotated[bool, typer.Option("--rebuild", help="Throw the index away first.")] = False,
    agent: AgentId = "main",
    as_json: Json = False,
) -> Work:
    """Bring the index up to date now, with its embeddings, and show what it holds."""
    from yabby.features.memory import cli

    return Work(partial(cli.index, agent, rebuild, as_json), as_json)


@memory.command()
def forget(
    words: Annotated[list[str], typer.Argument(metavar="TEXT", help="The words themselves, such as a code or a name.")],
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only show where it is.")] = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")] = False,
    as_json: Json = False,
) -> Work:
    """Erase every line that has these words, from notes, journals, snapshots and the index. It cannot be undone."""
    from yabby.features.memory import cli

    return Work(partial(cli.forget, " ".join(words), dry_run, yes, as_json), as_json)


@memory.command()
def reflect(
    day: Annotated[str, typer.Argument(metavar="[DAY]", help="A date, today or yesterday.")] = "today",
    agent: AgentId = "main",
    as_json: Json = False,
) -> Work:
    """Write a day's diary and lessons, and bring MEMORY.md up to date from your words."""
    from yabby.features.memory import cli

    return Work(partial(cli.reflect, agent, day, as_json), as_json)
