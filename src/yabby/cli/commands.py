"""Declares the root of the `yabby` command, and adds to it the commands of every feature."""

from functools import partial
from typing import Annotated

import typer

from yabby import __version__
from yabby.cli.gateway import commands as gateway
from yabby.cli.help_groups import GroupedHelp
from yabby.cli.setup import commands as setup
from yabby.features import feature_modules
from yabby.ui.terminal.options import AgentId, Folders, Json, ModelRef, SessionKey, group
from yabby.ui.terminal.work import Work


def _run(work: Work, **root_options: object) -> None:
    from yabby.cli.runner import run_work

    run_work(work)


cli = typer.Typer(
    help="A personal AI agent. With no command, chat with it here.",
    cls=GroupedHelp,
    result_callback=_run,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for module in (gateway, setup, *feature_modules("commands")):
    cli.add_typer(module.commands)
settings = group(cli, "config", "Show or change the settings.", has_list=False)


@cli.callback(invoke_without_command=True)
def open_chat(
    context: typer.Context,
    session: SessionKey = "main",
    agent: AgentId = "main",
    model: ModelRef = None,
    folders: Folders = None,
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> Work | None:
    if version:
        print(f"yabby {__version__}")
        raise typer.Exit
    if context.invoked_subcommand is None:
        from yabby.cli import chat

        return Work(partial(chat.run, session, agent, model, folders or []))
    if (session, agent, model, folders or None) != ("main", "main", None, None):
        raise typer.BadParameter(f"put the options after the command: yabby {context.invoked_subcommand} --session KEY")
    return None


@cli.command("agent")
def run_one_turn(
    message: Annotated[str, typer.Option("--message", "-m", metavar="TEXT", help="What to say; - reads stdin.")],
    session: SessionKey = "main",
    agent: AgentId = "main",
    model: ModelRef = None,
    folders: Folders = None,
    as_json: Json = False,
) -> Work:
    """Run one turn, and print the reply."""
    from yabby.cli.agent import one_turn

    return one_turn(message, session, agent, model, folders or [], as_json)


@settings.command("show")
def show_config(as_json: Json = False) -> Work:
    """Show the settings in force, with secrets hidden."""
    from yabby.cli import config

    return Work(partial(config.show, as_json), as_json)


@settings.command("set")
def set_config(
    key: Annotated[str, typer.Argument(metavar="KEY", help="Such as agents.main.model.")],
    value: Annotated[str, typer.Argument(metavar="VALUE", help="Text, a number or a TOML list.")],
) -> Work:
    """Change one setting, and leave the rest of config.toml as it is."""
    from yabby.cli import config

    return Work(partial(config.save, key, value), opens_home=False)
