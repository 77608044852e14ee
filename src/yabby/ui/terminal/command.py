"""Declares a `yabby` command with its arguments and options. `cli/commands.py` builds the parser from these."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, TypeVar

import typer

from yabby.core.errors import UsageError
from yabby.core.notices import Notice


def argument(metavar: str, help: str) -> Any:
    return typer.Argument(metavar=metavar, help=help)


def option(names: str, metavar: str | None = None, help: str | None = None, **checks: Any) -> Any:
    """Declare an option with all its spellings, such as "--message -m". One without `help` is hidden."""
    return typer.Option(*names.split(), metavar=metavar, help=help, hidden=not help, **checks)


@dataclass(frozen=True)
class OptionGroup:
    """Declares a parameter that stands for several options: those of `build`, whose result it gets."""

    build: Callable[..., object]


Json = Annotated[bool, option("--json", help="Print one JSON value and nothing else.")]
SessionKey = Annotated[str, option("--session", "KEY", "The session to use.")]
AgentId = Annotated[str, option("--agent", "ID", "The agent to use.")]
OnlyAgent = Annotated[str | None, option("--agent", "ID", "Only this agent's.")]
ModelRef = Annotated[str | None, option("--model", "REF", "provider/model, or a .gguf file.")]
Folders = Annotated[list[str] | None, option("--in", "DIR", "Lend it a folder to work in.")]


def parse_argument(parse: Callable[[str], str], text: str) -> str:
    """Return `parse(text)`. A `ValueError` from it becomes a `UsageError` that quotes the text."""
    try:
        return parse(text)
    except ValueError as error:
        raise UsageError(Notice("{text} {why}.", text=repr(text), why=error)) from None


F = TypeVar("F", bound=Callable[..., object])


@dataclass(frozen=True)
class Command:
    run: Callable[..., object]
    aliases: tuple[str, ...]
    opens_home: bool


COMMANDS: dict[str, Command] = {}
"""The commands of the modules that have been imported, by their words, such as "cron list"."""


def command(words: str, *aliases: str, opens_home: bool = True) -> Callable[[F], F]:
    """Declare a function as the command `yabby WORDS`. `aliases` are other spellings of the last word.

    A parameter that is annotated with an `argument` or an `option` is filled from the command line, and any other with
    a service. The docstring is the help, except that a first word's help is in `cli/commands.py`. The function may be
    async, and may return an exit status. After one that is not async, any warnings about the settings are printed.

    With `opens_home=False` the only service is `Home`, so broken settings do no harm. The function may then return
    another, which is called once the home has been opened.
    """

    def register(function: F) -> F:
        COMMANDS[words] = Command(function, aliases, opens_home)
        return function

    return register
