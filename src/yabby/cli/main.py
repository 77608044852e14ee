"""The commands and their options."""

import atexit
import gc
import io
import os
import sys
from typing import Annotated

import typer

from yabby import __version__
from yabby.cli import (
    channel_commands,
    cron_commands,
    gateway_commands,
    import_commands,
    kit_commands,
    memory_commands,
    safety_commands,
    sense_commands,
)
from yabby.cli.narrowing import narrowed
from yabby.cli.options import AgentId, Folders, Json, ModelRef, SessionKey, group
from yabby.cli.overview import Overview
from yabby.cli.shortcut import plain_turn

_OBJECTS_PER_COLLECTION = 20_000  # at the usual 700, collections take a fifth of the time that imports do

cli = typer.Typer(
    help="A personal AI agent. With no command, chat with it here.",
    cls=Overview,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
config = typer.Typer(help="Show or change the settings.", no_args_is_help=True)


@cli.callback(invoke_without_command=True)
def chat(
    context: typer.Context,
    session: SessionKey = "main",
    agent: AgentId = "main",
    model: ModelRef = None,
    folders: Folders = None,
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    if version:
        print(f"yabby {__version__}")
        raise typer.Exit
    if context.invoked_subcommand is None:
        from yabby.cli import chat, runner

        runner.run(lambda app: chat.chat(app.session(session, agent), model, folders or []))
    elif (session, agent, model, folders or None) != ("main", "main", None, None):
        raise typer.BadParameter(f"put the options after the command: yabby {context.invoked_subcommand} --session KEY")


@cli.command("agent")
def one_turn(
    message: Annotated[str, typer.Option("--message", "-m", metavar="TEXT", help="What to say; - reads stdin.")],
    session: SessionKey = "main",
    agent: AgentId = "main",
    model: ModelRef = None,
    folders: Folders = None,
    as_json: Json = False,
) -> None:
    """Run one turn, and print the reply."""
    from yabby.cli import saying

    saying.run(message, session, agent, model, folders or [], as_json)


@cli.command("context")
def show_context(
    session: SessionKey = "main",
    agent: AgentId = "main",
    model: ModelRef = None,
    full: Annotated[bool, typer.Option("--full", help="Print the system prompt too.")] = False,
    as_json: Json = False,
) -> None:
    """Show what the next request holds, part by part, in tokens."""
    from yabby.cli import context, runner

    runner.run(lambda app: context.show(app.session(session, agent), model, full, as_json), as_json)


def list_sessions(as_json: Json = False) -> None:
    """List sessions, newest first."""
    from yabby.cli import history, runner

    runner.run(lambda app: history.list_sessions(app, as_json), as_json)


sessions = group(cli, "sessions", "List sessions, or show one's journal.", list_sessions)


@sessions.command("history")
def show_history(
    key: Annotated[str, typer.Argument(metavar="KEY", help="From `yabby sessions list`.")],
    agent: Annotated[str | None, typer.Option(metavar="ID", help="If several agents have that key.")] = None,
    as_json: Json = False,
) -> None:
    """Show a session's whole journal."""
    from yabby.cli import history, runner

    runner.run(lambda app: history.show(app, key, agent, as_json), as_json)


@config.command("show")
def show_config(as_json: Json = False) -> None:
    """Show the settings in force, with secrets hidden."""
    from yabby.cli import runner, settings

    runner.run(lambda app: settings.show(app, as_json), as_json)


@config.command("set")
def set_config(
    key: Annotated[str, typer.Argument(metavar="KEY", help="Such as agents.main.model.")],
    value: Annotated[str, typer.Argument(metavar="VALUE", help="Text, a number or a TOML list.")],
) -> None:
    """Change one setting, and leave the rest of config.toml as it is."""
    from yabby.cli import runner, settings

    with runner.plain_errors():
        settings.save(key, value)


cli.add_typer(gateway_commands.commands)
cli.add_typer(channel_commands.commands)
cli.add_typer(safety_commands.commands)
cli.add_typer(cron_commands.commands)
cli.add_typer(kit_commands.commands)
cli.add_typer(sense_commands.commands)
cli.add_typer(import_commands.commands)
cli.add_typer(memory_commands.commands, name="memory")
cli.add_typer(config, name="config")


def main() -> None:
    if sys.getfilesystemencoding() == "ascii":  # with no locale, a file with a Chinese name could not be opened
        os.execv(sys.executable, [sys.executable, "-P", "-X", "utf8", "-m", "yabby", *sys.argv[1:]])
    for stream in (sys.stdin, sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="replace")
    atexit.register(gc.freeze)  # or Python walks every loaded class once more on its way out
    gc.set_threshold(_OBJECTS_PER_COLLECTION)
    sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]  # httpx's own command, with rich and pygments
    if sys.argv[1:2] == ["help"]:
        sys.argv[1:] = [*sys.argv[2:], "--help"]
    if options := plain_turn(sys.argv[1:]):
        one_turn(**options)
    else:
        (narrowed(cli, "".join(sys.argv[1:2])) or cli)(prog_name="yabby")
