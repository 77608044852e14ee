"""Lists the first words of the `yabby` commands, and builds the parser for the one that was typed."""

from collections.abc import Callable, Collection, Iterator, Mapping
from functools import partial
from importlib import import_module
from inspect import Parameter, Signature, signature
from typing import Annotated, Any

import typer

from yabby import __version__
from yabby.cli.agent import one_turn
from yabby.cli.help_pages import PlainHelpCommand, PlainHelpGroup
from yabby.cli.runner import run_command
from yabby.cli.usage_errors import TranslatedGroup
from yabby.ui.terminal.command import (
    COMMANDS,
    AgentId,
    Command,
    Folders,
    Json,
    ModelRef,
    OptionGroup,
    SessionKey,
    command,
    option,
)

PANELS: dict[str, dict[str, tuple[str, ...]]] = {
    "Begin": {
        "open": ("Open the web app, logged in. The gateway is started if need be.", "cli.gateway.open_web_app"),
        "setup": ("Choose a model, a time zone and a chat app, and try each.", "cli.setup.wizard"),
        "chat": ("Chat in this terminal.",),
        "agent": ("Run one turn, and print the reply.",),
        "import": ("Move over from another agent.", "cli.setup.importing"),
        "doctor": ("Check everything, and say how to fix what is wrong.", "cli.setup.doctor"),
    },
    "Keep it running": {
        "start": ("Start the gateway in the background, for chat apps and jobs.", "cli.gateway.foreground"),
        "restart": ("End the gateway, and start it again in the background.", "cli.gateway.foreground"),
        "gateway": ("Run the resident process in the foreground, or stop or restart it.", "cli.gateway.foreground"),
        "service": ("Have the system keep the gateway running.", "cli.gateway.system_service"),
        "status": ("Show whether the gateway runs, how its channels are, and what waits.", "cli.gateway.control"),
        "stop": ("Stop every turn, command and open approval now.", "cli.gateway.control"),
        "resume": ("Let the agents go on after `yabby stop --all`.", "cli.gateway.control"),
        "config": ("Show or change the settings.", "cli.config"),
        "backup": (
            "Save the whole home, secrets included, in one file. The gateway can keep running.",
            "features.backup.commands",
        ),
        "restore": ("Bring a backup back. The present home is moved aside, not deleted.", "features.backup.commands"),
    },
    "What it knows and does": {
        "memory": ("Search, tend and erase what it remembers.", "features.memory.commands"),
        "cron": ("Schedule reminders, scripts and tasks.", "features.jobs.commands"),
        "sessions": ("List sessions, show one's journal, or delete one.", "features.history.commands"),
        "context": ("Show what the next request holds, part by part, in tokens.", "features.xray.commands"),
        "usage": ("Show tokens and cost by day, agent, job and model.", "features.usage.commands"),
        "log": ("Show what was done, for whom, and why it was allowed.", "features.activity.commands"),
    },
    "Stay in charge": {
        "approvals": ("List and answer what waits for you.", "features.approvals.commands"),
        "rules": ("List, add and remove an agent's rules.", "features.rules.commands"),
        "grants": ("List, add and revoke standing permissions.", "features.approvals.commands"),
        "secrets": ("Keep keys that the agent can use and never sees.", "features.secrets.commands"),
        "changes": ("Show what turns did to files, newest first, with diffs.", "features.undo.commands"),
        "undo": (
            "Put back the files that the latest turn changed, or an earlier one, or an undo.",
            "features.undo.commands",
        ),
    },
    "Give it more": {
        "channels": ("Set up chat apps.", "cli.setup.channels"),
        "pairing": ("Let in people who have written to the bot.", "features.pairing.commands"),
        "skills": (
            "List, write, install and share skills.",
            "features.skills.commands",
            "features.skills.install.commands",
        ),
        "tools": ("See which tools there are.", "features.status.commands"),
        "mcp": ("Add MCP servers, and say what their tools do.", "features.mcp.commands"),
        "calendars": ("Add your calendars: ICS feeds and CalDAV accounts.", "features.calendar.commands"),
        "install": ("Install what the browser, speech, videos or a chat app need.", "features.install.commands"),
        "browser": ("Sign the agent's own browser in.", "features.browser.commands"),
        "google": ("Sign in for YouTube and Google Drive, or Google Calendar.", "features.skills.google_login"),
    },
}
"""The headings of `yabby --help`. Each first word has its help, and then the modules that declare its commands."""

FIRST_WORDS = {word: entry for panel in PANELS.values() for word, entry in panel.items()}
"""Give these to `build_cli` for a parser of every command, as the reference needs."""


def build_cli(words: Collection[str]) -> typer.Typer:
    """Return the parser. Only the commands that begin with one of `words` are imported, which keeps the start quick."""
    cli = typer.Typer(
        cls=TranslatedGroup,
        help="A personal AI agent. With no command, chat with it here.",
        add_completion=False,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    cli.callback(invoke_without_command=True)(_open_chat)
    for panel, entries in PANELS.items():
        for word, (summary, *modules) in entries.items():
            if word not in words:
                cli.command(word, help=summary, rich_help_panel=panel)(lambda: None)  # only for the list in the help
                continue
            for module in modules:
                import_module(f"yabby.{module}")
            if word in COMMANDS:
                cli.command(word, cls=PlainHelpCommand, help=summary, rich_help_panel=panel)(_for_typer(COMMANDS[word]))
            else:
                cli.add_typer(_group(word), name=word, help=summary, rich_help_panel=panel)
    return cli


def _group(word: str) -> typer.Typer:
    """Return the commands that begin with `word`. Alone, the word runs its `list` command or shows the help."""

    def run_list(context: typer.Context, as_json: Json = False) -> None:
        if not context.invoked_subcommand:
            _for_typer(COMMANDS[f"{word} list"])(as_json=as_json)

    group = typer.Typer(cls=PlainHelpGroup, no_args_is_help=f"{word} list" not in COMMANDS)
    if f"{word} list" in COMMANDS:
        group.callback(invoke_without_command=True)(run_list)
    for words, each in COMMANDS.items():
        first, _, name = words.partition(" ")
        for spelling in (name, *each.aliases) if first == word else ():
            group.command(spelling, cls=PlainHelpCommand, hidden=spelling != name)(_for_typer(each))
    return group


def _for_typer(declared: Command) -> Callable[..., None]:
    """Return a function that runs the command, and whose parameters are only those from the command line."""

    def run(**given: Any) -> None:
        run_command(_with_values(declared.run, given), given.get("as_json", False), declared.opens_home)

    parameters = list(_command_line_parameters(declared.run))
    run.__doc__, run.__annotations__ = declared.run.__doc__, {each.name: each.annotation for each in parameters}
    vars(run)["__signature__"] = Signature(parameters)
    return run


def _declarations(function: Callable[..., object]) -> Iterator[tuple[Parameter, object]]:
    """Yield each parameter that is not a service, with its argument, option or `OptionGroup`."""
    for each in signature(function).parameters.values():
        yield from ((each, declaration) for declaration in getattr(each.annotation, "__metadata__", ()))


def _command_line_parameters(function: Callable[..., object]) -> Iterator[Parameter]:
    for parameter, declaration in _declarations(function):
        if isinstance(declaration, OptionGroup):
            yield from _command_line_parameters(declaration.build)
        else:
            yield parameter.replace(kind=Parameter.KEYWORD_ONLY)


def _with_values(function: Callable[..., object], given: Mapping[str, object]) -> Callable[..., object]:
    """Return `function` with its arguments and options filled in, so that it needs only its services."""
    values = {}
    for parameter, declaration in _declarations(function):
        if isinstance(declaration, OptionGroup):
            values[parameter.name] = _with_values(declaration.build, given)()
        else:
            values[parameter.name] = given.get(parameter.name, parameter.default)
    return partial(function, **values)


def _open_chat(
    context: typer.Context,
    session: SessionKey = "main",
    agent: AgentId = "main",
    model: ModelRef = None,
    folders: Folders = None,
    version: Annotated[bool, option("--version", help="Print the version.")] = False,
) -> None:
    if version:
        print(f"yabby {__version__}")
        raise typer.Exit
    if context.invoked_subcommand is None:
        run_command(partial(_chat, session, agent, model, folders), as_json=False, opens_home=False)
    if (session, agent, model, folders or None) != ("main", "main", None, None):
        raise typer.BadParameter(f"put the options after the command: yabby {context.invoked_subcommand} --session KEY")


@command("chat", opens_home=False)
def _chat(
    session: SessionKey = "main", agent: AgentId = "main", model: ModelRef = None, folders: Folders = None
) -> object:
    from yabby.cli import chat

    return partial(chat.run, session, agent, model, folders or [])


@command("agent", opens_home=False)
def _agent(
    message: Annotated[str, option("--message -m", "TEXT", "What to say; - reads stdin.")],
    session: SessionKey = "main",
    agent: AgentId = "main",
    model: ModelRef = None,
    folders: Folders = None,
    as_json: Json = False,
) -> object:
    return one_turn(message, session, agent, model, folders or [], as_json)
