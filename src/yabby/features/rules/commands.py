"""Declares `yabby rules`."""

from functools import partial
from typing import Annotated

import typer

from yabby.ui.terminal.options import AgentId, Json, group
from yabby.ui.terminal.work import Work

commands = typer.Typer()
rules = group(commands, "rules", "List, add and remove an agent's rules.")


@rules.command("list")
def list_rules(as_json: Json = False, agent: AgentId = "main") -> Work:
    """List the rules, and which are enforced."""
    from yabby.features.rules import cli

    return Work(partial(cli.list_rules, agent, as_json), as_json)


@rules.command()
def add(
    words: Annotated[list[str], typer.Argument(metavar="TEXT", help='Such as "ask before deleting files".')],
    agent: AgentId = "main",
    as_json: Json = False,
) -> Work:
    """Pin a rule in every prompt, and enforce it where that can be done."""
    from yabby.features.rules import cli

    return Work(partial(cli.add, agent, " ".join(words), as_json), as_json)


@rules.command("rm")
def remove(
    number: Annotated[str, typer.Argument(metavar="NUMBER", help="From `yabby rules list`.")], agent: AgentId = "main"
) -> Work:
    """Remove a rule."""
    from yabby.features.rules import cli

    return Work(partial(cli.remove, agent, number))
