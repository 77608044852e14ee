"""The commands and their options."""

import io
import sys
from typing import Annotated

import typer

from yabby import __version__

cli = typer.Typer(
    help="A personal AI agent. With no command, chat with it here.",
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
sessions = typer.Typer(help="List sessions, or show one's journal.")
approvals = typer.Typer(help="List and answer the calls that wait for you.")
config = typer.Typer(help="Show or change the settings.")

Json = Annotated[bool, typer.Option("--json", help="Print one JSON value and nothing else.")]
SessionKey = Annotated[str, typer.Option("--session", metavar="KEY", help="The session to use.")]
AgentId = Annotated[str, typer.Option("--agent", metavar="ID", help="The agent to use.")]
ModelRef = Annotated[str | None, typer.Option("--model", metavar="REF", help="provider/model, or a .gguf file.")]
ApprovalId = Annotated[str, typer.Argument(metavar="ID", help="From `yabby approvals list`.")]


@cli.callback(invoke_without_command=True)
def chat(
    context: typer.Context,
    session: SessionKey = "main",
    agent: AgentId = "main",
    model: ModelRef = None,
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    if version:
        print(f"yabby {__version__}")
        raise typer.Exit
    if context.invoked_subcommand is None:
        from yabby.cli import chat, runner

        runner.run(lambda app: chat.chat(app.session(session, agent), model))
    elif (session, agent, model) != ("main", "main", None):
        raise typer.BadParameter(f"put the options after the command: yabby {context.invoked_subcommand} --session KEY")


@cli.command("agent")
def one_turn(
    message: Annotated[str, typer.Option("--message", "-m", metavar="TEXT", help="What to say; - reads stdin.")],
    session: SessionKey = "main",
    agent: AgentId = "main",
    model: ModelRef = None,
    as_json: Json = False,
) -> None:
    """Run one turn, and print the reply."""
    from yabby.cli import runner, turn

    runner.run(lambda app: turn.say(app.session(session, agent), message, model, as_json), as_json)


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


@sessions.callback(invoke_without_command=True)
def sessions_alone(context: typer.Context, as_json: Json = False) -> None:
    if context.invoked_subcommand is None:
        list_sessions(as_json)


@sessions.command("list")
def list_sessions(as_json: Json = False) -> None:
    """List sessions, newest first."""
    from yabby.cli import history, runner

    runner.run(lambda app: history.list_sessions(app, as_json), as_json)


@sessions.command("history")
def show_history(
    key: Annotated[str, typer.Argument(metavar="KEY", help="From `yabby sessions list`.")],
    agent: Annotated[str | None, typer.Option(metavar="ID", help="If several agents have that key.")] = None,
    as_json: Json = False,
) -> None:
    """Show a session's whole journal."""
    from yabby.cli import history, runner

    runner.run(lambda app: history.show(app, key, agent, as_json), as_json)


@approvals.callback(invoke_without_command=True)
def approvals_alone(context: typer.Context, as_json: Json = False) -> None:
    if context.invoked_subcommand is None:
        list_approvals(as_json)


@approvals.command("list")
def list_approvals(as_json: Json = False) -> None:
    """List the calls that wait for you."""
    from yabby.cli import runner, turn

    runner.run(lambda app: turn.list_approvals(app, as_json), as_json)


@approvals.command()
def approve(approval: ApprovalId, as_json: Json = False) -> None:
    """Allow a call, and go on with its turn."""
    from yabby.cli import runner, turn

    runner.run(lambda app: turn.answer(app, approval, True, as_json), as_json)


@approvals.command()
def deny(approval: ApprovalId, as_json: Json = False) -> None:
    """Refuse a call, and go on with its turn."""
    from yabby.cli import runner, turn

    runner.run(lambda app: turn.answer(app, approval, False, as_json), as_json)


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


cli.add_typer(sessions, name="sessions")
cli.add_typer(approvals, name="approvals")
cli.add_typer(config, name="config")


def main() -> None:
    for stream in (sys.stdin, sys.stdout, sys.stderr):  # cron and systemd often give no locale
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="replace")
    cli(prog_name="yabby")
