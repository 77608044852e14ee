"""The commands and options for approvals, grants, rules, secrets, undo and the log."""

from typing import Annotated

import typer

from yabby.cli.options import AgentId, Json, group

commands = typer.Typer()
ApprovalId = Annotated[str, typer.Argument(metavar="ID", help="From `yabby approvals list`.")]
ChangeId = Annotated[int | None, typer.Argument(metavar="[ID]", help="From `yabby changes`.")]
SecretName = Annotated[str, typer.Argument(metavar="NAME", help="The name of its variable, such as MAIL_PASSWORD.")]
OnlyAgent = Annotated[str | None, typer.Option("--agent", metavar="ID", help="Only this agent's.")]


def list_approvals(as_json: Json = False) -> None:
    """List what waits for you."""
    from yabby.cli import runner, turn

    runner.run(lambda app: turn.list_approvals(app, as_json), as_json)


approvals = group(commands, "approvals", "List and answer what waits for you.", list_approvals)


@approvals.command()
def approve(
    approval: ApprovalId,
    task: Annotated[bool, typer.Option("--task", help="Allow the like for the rest of this task.")] = False,
    always: Annotated[bool, typer.Option("--always", help="Allow the like from now on, as a grant.")] = False,
    as_json: Json = False,
) -> None:
    """Allow it once, and go on with its turn."""
    from yabby.cli import runner, turn

    answer = "always" if always else "task" if task else "once"
    runner.run(lambda app: turn.answer(app, approval, answer, as_json), as_json)


@approvals.command()
def deny(approval: ApprovalId, as_json: Json = False) -> None:
    """Refuse it, and go on with its turn."""
    from yabby.cli import runner, turn

    runner.run(lambda app: turn.answer(app, approval, "no", as_json), as_json)


def list_grants(as_json: Json = False) -> None:
    """List what agents may do without asking."""
    from yabby.cli import runner, safety

    runner.run(lambda app: safety.list_grants(app, as_json), as_json)


grants = group(commands, "grants", "List, add and revoke standing permissions.", list_grants)


@grants.command("add")
def add_grant(
    verb: Annotated[str, typer.Argument(metavar="VERB", help="fetch, browse, or connect for commands.")],
    site: Annotated[
        str, typer.Argument(metavar="SITE", help="Such as example.org, or for fetch and browse *.example.org.")
    ],
    agent: AgentId = "main",
) -> None:
    """Let an agent reach a site without asking."""
    from yabby.cli import runner, safety

    runner.run(lambda app: safety.add_grant(app, agent, verb, site))


@grants.command()
def revoke(grant: Annotated[int, typer.Argument(metavar="ID", help="From `yabby grants list`.")]) -> None:
    """Take a grant back."""
    from yabby.cli import runner, safety

    runner.run(lambda app: safety.revoke_grant(app, grant))


def list_rules(as_json: Json = False, agent: AgentId = "main") -> None:
    """List the rules, and which are enforced."""
    from yabby.cli import runner, safety

    runner.run(lambda app: safety.list_rules(app, agent, as_json), as_json)


rules = group(commands, "rules", "List, add and remove an agent's rules.", list_rules)


@rules.command("add")
def add_rule(
    words: Annotated[list[str], typer.Argument(metavar="TEXT", help='Such as "ask before deleting files".')],
    agent: AgentId = "main",
    as_json: Json = False,
) -> None:
    """Pin a rule in every prompt, and enforce it where that can be done."""
    from yabby.cli import runner, safety

    runner.run(lambda app: safety.add_rule(app, agent, " ".join(words), as_json), as_json)


@rules.command("rm")
def remove_rule(
    number: Annotated[str, typer.Argument(metavar="NUMBER", help="From `yabby rules list`.")], agent: AgentId = "main"
) -> None:
    """Remove a rule."""
    from yabby.cli import runner, safety

    runner.run(lambda app: safety.remove_rule(app, agent, number))


def list_secrets(as_json: Json = False) -> None:
    """List the secrets' names and sites."""
    from yabby.cli import runner, safety

    runner.run(lambda app: safety.list_secrets(app, as_json), as_json)


secrets = group(commands, "secrets", "Keep keys that the agent can use and never sees.", list_secrets)


@secrets.command("set")
def set_secret(
    name: SecretName,
    hosts: Annotated[list[str] | None, typer.Option("--host", metavar="HOST", help="A site that it is for.")] = None,
    header: Annotated[str | None, typer.Option(metavar="NAME", help="Send it here, not as a bearer token.")] = None,
    query: Annotated[str | None, typer.Option(metavar="NAME", help="Send it as this query parameter.")] = None,
) -> None:
    """Save a secret. Its value is asked for, or read from stdin."""
    from yabby.cli import runner, safety

    runner.run(lambda app: safety.set_secret(app, name, hosts or [], header, query))


@secrets.command("rm")
def remove_secret(name: SecretName) -> None:
    """Remove a secret."""
    from yabby.cli import runner, safety

    runner.run(lambda app: safety.remove_secret(app, name))


@commands.command("changes")
def show_changes(
    change: ChangeId = None,
    limit: Annotated[int, typer.Option(min=1, metavar="N", help="How many to list.")] = 10,
    as_json: Json = False,
) -> None:
    """Show what turns did to files, newest first, with diffs."""
    from yabby.cli import changes, runner

    runner.run(lambda app: changes.show(app, change, limit, as_json), as_json)


@commands.command()
def undo(change: ChangeId = None, agent: OnlyAgent = None, as_json: Json = False) -> None:
    """Put back the files that the latest turn changed, or an earlier one, or an undo."""
    from yabby.cli import changes, runner

    runner.run(lambda app: changes.undo(app, change, agent, as_json), as_json)


@commands.command()
def log(
    limit: Annotated[int, typer.Option(min=1, metavar="N", help="How many lines to show.")] = 50,
    agent: OnlyAgent = None,
    session: Annotated[str | None, typer.Option(metavar="KEY", help="Only this session's.")] = None,
    as_json: Json = False,
) -> None:
    """Show what was done, for whom, and why it was allowed."""
    from yabby.cli import runner, safety

    runner.run(lambda app: safety.show_log(app, limit, agent, session, as_json), as_json)
