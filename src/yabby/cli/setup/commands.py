"""Declares `yabby setup`, `doctor`, `install`, `channels` and `import`."""

from functools import partial
from typing import Annotated

import typer

from yabby.ui.terminal.options import Json, group
from yabby.ui.terminal.work import Work

commands = typer.Typer()
accounts = group(commands, "channels", "Set up chat apps.")
imports = group(commands, "import", "Move over from another agent.", has_list=False)


@commands.command()
def setup() -> Work:
    """Choose a model, a time zone and a chat app, and try each."""
    from yabby.cli.setup import wizard

    return Work(wizard.run, opens_home=False)


@commands.command("doctor")
def check_everything(
    offline: Annotated[bool, typer.Option("--offline", help="Do not try the models and the channels.")] = False,
    as_json: Json = False,
) -> Work:
    """Check everything, and say how to fix what is wrong."""
    from yabby.cli.setup import doctor

    return Work(partial(doctor.run, offline, as_json), as_json, opens_home=False)


@commands.command("install")
def install_part(
    part: Annotated[
        str, typer.Argument(metavar="PART", help="browser, speech, screen, video, or a chat app, such as slack.")
    ],
    is_dry: Annotated[bool, typer.Option("--dry-run", help="Only print the commands.")] = False,
) -> Work:
    """Install what the browser, speech, videos or a chat app need."""
    from yabby.cli.setup import install

    return Work(partial(install.run, part, is_dry))


@accounts.command("list")
def list_accounts(as_json: Json = False) -> Work:
    """List the accounts in chat apps."""
    from yabby.cli.setup import channels

    return Work(partial(channels.show, as_json), as_json)


@accounts.command("add")
def add_account(
    kind: Annotated[
        str, typer.Argument(metavar="KIND", help="telegram, whatsapp, discord, line, feishu, lark or slack.")
    ],
    account: Annotated[
        str, typer.Option(metavar="NAME", help="A name, for a further account of one kind.")
    ] = "default",
    agent: Annotated[str | None, typer.Option(metavar="ID", help="The agent that answers there.")] = None,
) -> Work:
    """Set up an account, or change its credentials, and try it."""
    from yabby.cli.setup import channels

    return Work(partial(channels.add, kind, account, agent), opens_home=False)


@accounts.command("manifest")
def print_manifest() -> Work:
    """Print the manifest from which Slack makes the app."""
    from yabby.cli.setup import channels

    return Work(channels.print_manifest, opens_home=False)


@imports.command("openclaw")
def import_openclaw(
    folder: Annotated[str, typer.Argument(metavar="DIR", help="OpenClaw's home. It is only read.")] = "~/.openclaw",
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Say what would happen, and change nothing.")] = False,
    as_json: Json = False,
) -> Work:
    """Bring an OpenClaw home over, and list what could not come."""
    from yabby.cli.setup import importing

    return Work(partial(importing.from_openclaw, folder, dry_run, as_json), as_json, opens_home=False)
