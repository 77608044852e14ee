"""The loop's interface to what an agent has beyond the built-in tools: skills, own scripts and MCP tools."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Protocol

from yabby.core.events import NoteAdded, NoticeGiven
from yabby.core.messages import UserInput
from yabby.core.tool import Output, ScriptDraft, Tool, ToolError
from yabby.core.values import Call, Label, Section


@dataclass(frozen=True)
class Duplicate:
    """A skill or script that the agent has already, and is about to write again."""

    path: str
    text: str
    label: Label


@dataclass(frozen=True)
class SkillInvocation:
    """The notes, notices and tool call that `/name` adds to its message."""

    notes: tuple[NoteAdded, ...]
    notices: tuple[NoticeGiven, ...] = ()
    call: Call | None = None


class ScriptCalls(Protocol):
    """The service that lets a running script call a tool, through the gate."""

    def vouch_for(self, links: Iterable[str]) -> None:
        """Count the links as found ones, because they stand in the approved script itself."""

    async def call(self, name: str, arguments: str) -> Output:
        """Call a tool. Raises `ToolError`, or `ScriptAborted` if the script must not go on."""


class ScriptAborted(ToolError):
    """An error that ends the script, and every script that has called it."""


class Extensions(Protocol):
    """The skills, own scripts and MCP tools of one agent."""

    def sections(self) -> list[Section]:
        """Check afresh which extensions there are, and return the prompt's lists of them."""

    async def suggestions(self, message: str, known: Callable[[], str]) -> list[str]:
        """Return a line for each of the few extensions that fit `message` and are not in the `known` text yet."""

    def invocation(self, message: UserInput) -> SkillInvocation | None:
        """Return what to add to a message of the form `/name` that runs a skill."""

    def has_command(self, name: str) -> bool:
        """Whether `/name` names a skill. Raises `UsageError` if that skill cannot be run."""

    def command_names(self) -> list[str]: ...

    async def find(self, query: str) -> tuple[Sequence[str], Label]:
        """Return the lines that `find_tools` adds. An empty query gives an overview."""

    def script_names(self) -> list[str]: ...

    def server_names(self) -> list[str]: ...

    async def tool(self, name: str) -> type[Tool] | None: ...

    def duplicate(self, draft: ScriptDraft) -> Duplicate | None: ...
