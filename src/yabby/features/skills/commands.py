"""Declares `yabby skills`, and `yabby google` for the built-in skill that needs a Google account."""

from functools import partial
from typing import Annotated

import typer

from yabby.ui.terminal.options import AgentId, Json, group
from yabby.ui.terminal.work import Work

commands = typer.Typer()
skills = group(commands, "skills", "List, write, install and share skills.")
google = group(commands, "google", "Give it an account for YouTube and Google Drive.", has_list=False)

SkillName = Annotated[str, typer.Argument(metavar="NAME", help="From `yabby skills list`.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask, unless something is suspicious.")]
ReviewCode = Annotated[
    str, typer.Option("--approve", metavar="CODE", help="Approve the content that showed this code.")
]


@skills.command("list")
def list_skills(
    as_json: Json = False,
    agent: AgentId = "main",
    everything: Annotated[bool, typer.Option("--all", help="Also the built-in ones.")] = False,
) -> Work:
    """List the skills, and why any cannot be used."""
    from yabby.features.skills import cli

    return Work(partial(cli.list_skills, agent, everything, as_json), as_json)


@skills.command()
def show(name: SkillName, agent: AgentId = "main", as_json: Json = False) -> Work:
    """Show a skill: what it needs, what it gets, and its text."""
    from yabby.features.skills import cli

    return Work(partial(cli.show, agent, name, as_json), as_json)


@skills.command()
def new(
    name: Annotated[str, typer.Argument(metavar="NAME", help="Such as weekly-report.")],
    description: Annotated[str, typer.Option(metavar="TEXT", help="What it does, and when to use it.")] = "",
    shared: Annotated[bool, typer.Option("--shared", help="For every agent.")] = False,
    agent: AgentId = "main",
    as_json: Json = False,
) -> Work:
    """Start a skill, for you to fill in."""
    from yabby.features.skills import cli

    return Work(partial(cli.new, agent, name, description, shared, as_json), as_json)


@skills.command()
def search(
    words: Annotated[list[str], typer.Argument(metavar="WORDS", help="What to look for.")],
    limit: Annotated[int, typer.Option(min=1, max=100, metavar="N", help="How many to show.")] = 15,
    as_json: Json = False,
) -> Work:
    """Search ClawHub."""
    from yabby.features.skills import cli

    return Work(partial(cli.search, " ".join(words), limit, as_json), as_json)


@skills.command()
def install(
    source: Annotated[str, typer.Argument(metavar="SOURCE", help="A folder, a zip, a git URL, or @owner/name.")],
    name: Annotated[str, typer.Option("--name", metavar="NAME", help="Which, if it has several.")] = "",
    yes: Yes = False,
    code: ReviewCode = "",
    as_json: Json = False,
) -> Work:
    """Show what a skill needs and anything suspicious in it, and install it if you approve. Nothing is run."""
    from yabby.features.skills.install import cli

    return Work(partial(cli.install, source, name, cli.ReviewOptions(yes, code, as_json)), as_json)


@skills.command()
def update(
    names: Annotated[list[str] | None, typer.Argument(metavar="[NAME]...", help="By default all.")] = None,
    yes: Yes = False,
    code: ReviewCode = "",
    agent: AgentId = "main",
    as_json: Json = False,
) -> Work:
    """Get installed skills again from where they came, and show what has changed."""
    from yabby.features.skills.install import cli

    return Work(partial(cli.update, agent, names or [], cli.ReviewOptions(yes, code, as_json)), as_json)


@skills.command()
def approve(
    name: SkillName,
    hosts: Annotated[list[str] | None, typer.Option("--host", metavar="HOST", help="Add one to its profile.")] = None,
    yes: Yes = False,
    code: ReviewCode = "",
    agent: AgentId = "main",
    as_json: Json = False,
) -> Work:
    """Approve a skill as it is now, with its profile."""
    from yabby.features.skills.install import cli

    return Work(partial(cli.approve, agent, name, hosts or [], cli.ReviewOptions(yes, code, as_json)), as_json)


@skills.command("uninstall", hidden=True)
@skills.command("rm", hidden=True)
@skills.command()
def remove(name: SkillName, agent: AgentId = "main", as_json: Json = False) -> Work:
    """Move a skill to skills-removed/ in the home."""
    from yabby.features.skills import cli

    return Work(partial(cli.remove, agent, name, as_json), as_json)


@skills.command()
def pack(
    name: Annotated[str, typer.Argument(metavar="NAME", help="A skill's name, or a folder.")],
    output: Annotated[str, typer.Option("--output", "-o", metavar="FILE", help="By default NAME.zip.")] = "",
    agent: AgentId = "main",
    as_json: Json = False,
) -> Work:
    """Make a zip file that others can install."""
    from yabby.features.skills import cli

    return Work(partial(cli.pack, agent, name, output, as_json), as_json)


@google.command()
def login() -> Work:
    """Sign in with a code, and save the keys."""
    from yabby.features.skills import google_login

    return Work(google_login.login)
