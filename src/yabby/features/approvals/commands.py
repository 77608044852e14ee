"""Declares `yabby approvals` and `yabby grants`."""

from functools import partial
from typing import Annotated

import typer

from yabby.ui.terminal.options import AgentId, Json, group
from yabby.ui.terminal.work import Work

commands = typer.Typer()
approvals = group(commands, "approvals", "List and answer what waits for you.")
grants = group(commands, "grants", "List, add and revoke standing permissions.")
ApprovalId = Annotated[str, typer.Argument(metavar="ID", help="From `yabby approvals list`.")]


@approvals.command("list")
def list_approvals(as_json: Json = False) -> Work:
    """List what waits for you."""
    from yabby.features.approvals import cli

    return Work(partial(cli.list_approvals, as_json), as_json)


@approvals.command()
def approve(
    approval: ApprovalId,
    task: Annotated[bool, typer.Option("--task", help="Allow the like for the rest of this task.")] = False,
    always: Annotated[bool, typer.Option("--always", help="Allow the like from now on, as a grant.")] = False,
    as_json: Json = False,
) -> Work:
    """Allow it once, and go on with its turn."""
    from yabby.features.approvals import cli

    return Work(partial(cli.answer, approval, "always" if always else "task" if task else "once", as_json), as_json)


@approvals.command()
def deny(approval: ApprovalId, as_json: Json = False) -> Work:
    """Refuse it, and go on with its turn."""
    from yabby.features.approvals import cli

    return Work(partial(cli.answer, approval, "no", as_json), as_json)


@grants.command("list")
def list_grants(as_json: Json = False) -> Work:
    """List what agents may do without asking."""
    from yabby.features.approvals import cli

    return Work(partial(cli.list_grants, as_json), as_json)


@grants.command("add")
def add_grant(
    verb: Annotated[str, typer.Argument(metavar="VERB", help="fetch, browse, or connect for commands.")],
    site: Annotated[
        str, typer.Argument(metavar="SITE", help="Such as example.org, or for fetch and browse *.example.org.")
    ],
    agent: AgentId = "main",
) -> Work:
    """Let an agent reach a site without asking."""
    from yabby.features.approvals import cli

    return Work(partial(cli.add_grant, agent, verb.lower(), site))


@grants.command()
def revoke(grant: Annotated[int, typer.Argument(metavar="ID", help="From `yabby grants list`.")]) -> Work:
    """Take a grant back."""
    from yabby.features.approvals import cli

    return Work(partial(cli.revoke_grant, grant))
