"""Declares `yabby tools`."""

from functools import partial

import typer

from yabby.ui.terminal.options import AgentId, Json, group
from yabby.ui.terminal.work import Work

commands = typer.Typer()
tools = group(commands, "tools", "See which tools there are.")


@tools.command("list")
def list_tools(as_json: Json = False, agent: AgentId = "main") -> Work:
    """List the built-in tools, the agent's own and those of MCP servers, and how often each was used."""
    from yabby.features.status import cli

    return Work(partial(cli.list_tools, agent, as_json), as_json)
