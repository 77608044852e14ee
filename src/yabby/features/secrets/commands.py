"""Declares `yabby secrets`."""

from functools import partial
from typing import Annotated

import typer

from yabby.ui.terminal.options import Json, group
from yabby.ui.terminal.work import Work

commands = typer.Typer()
secrets = group(commands, "secrets", "Keep keys that the agent can use and never sees.")
SecretName = Annotated[str, typer.Argument(metavar="NAME", help="The name of its variable, such as MAIL_PASSWORD.")]


@secrets.command("list")
def list_secrets(as_json: Json = False) -> Work:
    """List the secrets' names and sites."""
    from yabby.features.secrets import cli

    return Work(partial(cli.list_secrets, as_json), as_json)


@secrets.command("set")
def save(
    name: SecretName,
    hosts: Annotated[list[str] | None, typer.Option("--host", metavar="HOST", help="A site that it is for.")] = None,
    header: Annotated[str | None, typer.Option(metavar="NAME", help="Send it here, not as a bearer token.")] = None,
    query: Annotated[str | None, typer.Option(metavar="NAME", help="Send it as this query parameter.")] = None,
) -> Work:
    """Save a secret. Its value is asked for, or read from stdin."""
    from yabby.features.secrets import cli

    return Work(partial(cli.save, name.upper(), hosts or [], header, query))


@secrets.command("rm")
def remove(name: SecretName) -> Work:
    """Remove a secret."""
    from yabby.features.secrets import cli

    return Work(partial(cli.remove, name.upper()))
