"""The commands and options of `yabby skills`, `yabby tools` and `yabby mcp`."""

from typing import Annotated

import typer

from yabby.cli.options import AgentId, Json, group

commands = typer.Typer()

Name = Annotated[str, typer.Argument(metavar="NAME", help="From `yabby skills list`.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask, unless something is suspicious.")]
Code = Annotated[str, typer.Option("--approve", metavar="CODE", help="Approve the content that showed this code.")]
Server = Annotated[str, typer.Argument(metavar="SERVER", help="The server's name in the settings.")]


def list_skills(
    as_json: Json = False,
    agent: AgentId = "main",
    everything: Annotated[bool, typer.Option("--all", help="Also the built-in ones.")] = False,
) -> None:
    """List the skills, and why any cannot be used."""
    from yabby.cli import runner, skills

    runner.run(lambda app: skills.list_skills(app, agent, as_json, everything), as_json)


skills_group = group(commands, "skills", "List, write, install and share skills.", list_skills)


@skills_group.command()
def show(name: Name, agent: AgentId = "main", as_json: Json = False) -> None:
    """Show a skill: what it needs, what it gets, and its text."""
    from yabby.cli import runner, skills

    runner.run(lambda app: skills.show(app, agent, name, as_json), as_json)


@skills_group.command()
def new(
    name: Annotated[str, typer.Argument(metavar="NAME", help="Such as weekly-report.")],
    description: Annotated[str, typer.Option(metavar="TEXT", help="What it does, and when to use it.")] = "",
    shared: Annotated[bool, typer.Option("--shared", help="For every agent.")] = False,
    agent: AgentId = "main",
    as_json: Json = False,
) -> None:
    """Start a skill, for you to fill in."""
    from yabby.cli import runner, skills

    runner.run(lambda app: skills.new(app, agent, name, description, shared, as_json), as_json)


@skills_group.command()
def search(
    words: Annotated[list[str], typer.Argument(metavar="WORDS", help="What to look for.")],
    limit: Annotated[int, typer.Option(min=1, max=100, metavar="N", help="How many to show.")] = 15,
    as_json: Json = False,
) -> None:
    """Search ClawHub."""
    from yabby.cli import runner, skills

    runner.run(lambda app: skills.search(app, " ".join(words), limit, as_json), as_json)


@skills_group.command()
def install(
    source: Annotated[str, typer.Argument(metavar="SOURCE", help="A folder, a zip, a git URL, or @owner/name.")],
    name: Annotated[str, typer.Option("--name", metavar="NAME", help="Which, if it has several.")] = "",
    yes: Yes = False,
    code: Code = "",
    as_json: Json = False,
) -> None:
    """Show what a skill needs and anything suspicious in it, and install it if you approve. Nothing is run."""
    from yabby.cli import reviewing, runner

    runner.run(lambda app: reviewing.Reviewer(app, yes, code, as_json).install(source, name), as_json)


@skills_group.command()
def update(
    names: Annotated[list[str] | None, typer.Argument(metavar="[NAME]...", help="By default all.")] = None,
    yes: Yes = False,
    code: Code = "",
    agent: AgentId = "main",
    as_json: Json = False,
) -> None:
    """Get installed skills again from where they came, and show what has changed."""
    from yabby.cli import reviewing, runner

    runner.run(lambda app: reviewing.Reviewer(app, yes, code, as_json).update(agent, names or []), as_json)


@skills_group.command()
def approve(
    name: Name,
    hosts: Annotated[list[str] | None, typer.Option("--host", metavar="HOST", help="Add one to its profile.")] = None,
    yes: Yes = False,
    code: Code = "",
    agent: AgentId = "main",
    as_json: Json = False,
) -> None:
    """Approve a skill as it is now, with its profile."""
    from yabby.cli import reviewing, runner

    runner.run(lambda app: reviewing.Reviewer(app, yes, code, as_json).approve(agent, name, hosts or []), as_json)


@skills_group.command("uninstall", hidden=True)
@skills_group.command("rm", hidden=True)
@skills_group.command()
def remove(name: Name, agent: AgentId = "main", as_json: Json = False) -> None:
    """Move a skill to skills-removed/ in the home."""
    from yabby.cli import runner, skills

    runner.run(lambda app: skills.remove(app, agent, name, as_json), as_json)


@skills_group.command()
def pack(
    name: Annotated[str, typer.Argument(metavar="NAME", help="A skill's name, or a folder.")],
    output: Annotated[str, typer.Option("--output", "-o", metavar="FILE", help="By default NAME.zip.")] = "",
    agent: AgentId = "main",
    as_json: Json = False,
) -> None:
    """Make a zip file that others can install."""
    from yabby.cli import runner, skills

    runner.run(lambda app: skills.pack(app, agent, name, output, as_json), as_json)


def list_tools(as_json: Json = False, agent: AgentId = "main") -> None:
    """List the built-in tools, the agent's own and those of MCP servers, and how often each was used."""
    from yabby.cli import runner, tools

    runner.run(lambda app: tools.list_tools(app, agent, as_json), as_json)


group(commands, "tools", "See which tools there are.", list_tools)


def list_servers(as_json: Json = False) -> None:
    """Start each server, and list its tools with their classes."""
    from yabby.cli import runner, tools

    runner.run(lambda app: tools.list_servers(app, as_json), as_json)


mcp = group(commands, "mcp", "Add MCP servers, and say what their tools do.", list_servers)


@mcp.command("add")
def add_server(
    name: Server,
    line: Annotated[
        list[str], typer.Argument(metavar="URL | -- COMMAND...", help="Its address, or the command that starts it.")
    ],
    env: Annotated[
        list[str] | None,
        typer.Option("--env", "-e", metavar="NAME=VALUE", help="A variable for it. NAME alone passes on your own."),
    ] = None,
    headers: Annotated[
        list[str] | None, typer.Option("--header", metavar="'NAME: VALUE'", help="Sent with each request.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Try a server, and add it to the settings."""
    from yabby.cli import runner, tools

    runner.run(lambda app: tools.add_server(app, name, line, env or [], headers or [], as_json), as_json)


@mcp.command("class")
def class_tools(
    name: Server,
    effect: Annotated[str, typer.Argument(metavar="CLASS", help="look, undoable, reach_out, irreversible or ask.")],
    names: Annotated[list[str], typer.Argument(metavar="TOOL...", help="Names, or patterns such as 'list_*'.")],
    as_json: Json = False,
) -> None:
    """Say what some of a server's tools do. Until then each call asks."""
    from yabby.cli import runner, tools

    runner.run(lambda app: tools.class_tools(app, name, effect, names, as_json), as_json)


@mcp.command("rm", hidden=True)
@mcp.command("remove")
def remove_server(name: Server, as_json: Json = False) -> None:
    """Take a server out of the settings."""
    from yabby.cli import runner, tools

    runner.run(lambda app: tools.remove_server(app, name.lower(), as_json), as_json)
