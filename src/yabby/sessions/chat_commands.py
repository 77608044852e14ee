"""Slash commands such as /stop: how one is declared, recognised and run. Code answers them, never the model."""

import difflib
import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial

from yabby.core.errors import UsageError
from yabby.core.language.stop_words import is_bare_stop
from yabby.core.messages import InboxMessage, UserInput
from yabby.core.notices import Notice, first_sentence
from yabby.runtime.tools.extensions import Extensions
from yabby.sessions.turn import Turn

_COMMAND = re.compile(r"[/／]([A-Za-z]+)(?:\s+(.*))?", re.S)

CommandHandler = Callable[..., Awaitable[None]]
"""Takes the turn, the text after the command's name, and any services. Its docstring is the command's line in /help."""


@dataclass(frozen=True)
class ChatCommand:
    name: str
    run: CommandHandler
    is_public: bool = False
    """Whether a group or a guest may use it. Most commands show or change what is the owner's."""
    scans_files: bool = True
    """Whether the workspace must be scanned for changes first."""
    joins: bool = True
    """Whether it can be carried out while a turn runs."""
    interrupts: bool = False
    """Whether it cancels the running turn."""
    before_lock: Callable[..., None] | None = None
    """Called at once with the text after the name and any services, without waiting for the session's locks."""
    survives_stop: bool = False
    """Whether it is still carried out if a stop comes while it waits in the inbox."""
    is_repeatable: bool = False
    """Whether it may be carried out again if a crash has cut it short. One that survives a stop always may."""
    bare_argument: re.Pattern[str] | None = None
    """The pattern of a message that is this command's argument, and is sent without the command."""

    @property
    def about(self) -> Notice:
        return Notice(self.run.__doc__ or self.name)

    @property
    def summary(self) -> Notice:
        return Notice(first_sentence(self.run.__doc__ or self.name))


@dataclass(frozen=True)
class TypedCommand:
    name: str
    argument: str
    command: ChatCommand

    @property
    def may_be_a_skill(self) -> bool:
        return self.name != self.command.name

    @property
    def is_stop(self) -> bool:
        return self.name == "stop"


class ChatCommands(dict[str, ChatCommand]):
    """The commands of all features, by name."""

    def parse(self, text: str) -> TypedCommand | None:
        """Return the command in a message, if any. A message that starts with a path, as "/tmp is full", is none."""
        if is_bare_stop(text):
            return TypedCommand("stop", "", self["stop"])
        if not (found := _COMMAND.fullmatch(text.strip())):
            bare = (x for x in self.values() if x.bare_argument and x.bare_argument.fullmatch(text.strip()))
            return next((TypedCommand(each.name, text.strip(), each) for each in bare), None)
        if (name := found[1].lower()) in self:
            return TypedCommand(name, found[2] or "", self[name])
        return None if found[2] else TypedCommand(name, "", ChatCommand("", partial(self._run_skill, name)))

    def in_message(self, message: InboxMessage) -> TypedCommand | None:
        return self.parse(message.text) if message.command else None

    async def _run_skill(self, name: str, turn: Turn, argument: str, extensions: Extensions | None) -> None:
        if not (extensions and extensions.has_command(name)):
            known = [*self, *(extensions.command_names() if extensions else ())]
            if near := difflib.get_close_matches(name, known, 1):
                template = "There is no command /{name}. Did you mean /{near}? /help lists them."
                raise UsageError(Notice(template, name=name, near=near[0]))
            raise UsageError(Notice("There is no command /{name}. /help lists them.", name=name))
        await turn.receive([UserInput(f"/{name}")])
