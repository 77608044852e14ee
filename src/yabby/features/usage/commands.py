"""Declares `yabby usage`."""

from enum import StrEnum
from functools import partial
from typing import Annotated

import typer

from yabby.ui.terminal.options import Json, OnlyAgent
from yabby.ui.terminal.work import Work

commands = typer.Typer()


class UsageKey(StrEnum):
    DAY = "day"
    AGENT = "agent"
    JOB = "job"
    MODEL = "model"


@commands.command()
def usage(
    by: Annotated[
        list[UsageKey] | None, typer.Option(case_sensitive=False, help="What to sum by. Give it twice to cross two.")
    ] = None,
    days: Annotated[int, typer.Option(min=1, max=3660, metavar="N", help="How far back, today included.")] = 30,
    agent: OnlyAgent = None,
    as_json: Json = False,
) -> Work:
    """Show tokens and cost by day, agent, job and model."""
    from yabby.features.usage import cli

    return Work(partial(cli.show, [each.value for each in dict.fromkeys(by or ())], days, agent, as_json), as_json)
