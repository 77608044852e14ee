"""`ExtensionSource`: what skills, own scripts and MCP servers each tell the model about themselves."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from yabby.core.messages import UserInput
from yabby.core.text import estimate_tokens
from yabby.core.tool import ScriptDraft, Tool
from yabby.core.values import Section
from yabby.runtime.tools.extensions import Duplicate, SkillInvocation

SKILL_TOKENS = 800
"""The tokens that the prompt spends on its list of skills, however many there are."""
SERVER_SEPARATOR = "__"


@dataclass(frozen=True)
class ExtensionEntry:
    """A skill, a script, an MCP server, or one of a server's tools."""

    name: str
    description: str
    line: str
    """The line that is shown beside a message that the entry may fit. The owner has written or approved all of it."""
    details: Callable[[], str]
    """A function that returns what `find_tools` shows of the entry."""
    is_tool: bool = True
    exact_name: str = ""
    """A query that is exactly this puts the entry first."""
    server_summary: Callable[[], str] | None = None
    """A function that returns the list of the server's tools, which is a stranger's text."""
    instructions: str = ""
    """A skill's body. It helps to match the skill, and is not shown."""


class ExtensionSource:
    """The base of a turn service that provides extensions. Override what you need."""

    def sections(self) -> list[Section]:
        """Check afresh which extensions there are, and return the prompt's lists of them."""
        return []

    def entries(self) -> list[ExtensionEntry]:
        raise NotImplementedError

    async def prepare_search(self) -> list[ExtensionEntry]:
        """Bring `entries` up to date for `find_tools`, and return the entries that only a search shows."""
        return []

    async def tool(self, name: str) -> type[Tool] | None:
        """Return the tool of that name, if any. Raises `ToolError` if the name is known, but cannot be called."""
        raise NotImplementedError

    def tool_names(self) -> list[str]:
        """Return the names of the tools that may take the place of an overridable built-in one."""
        return []

    def duplicate(self, draft: ScriptDraft) -> Duplicate | None:
        return None

    def invocation(self, message: UserInput) -> SkillInvocation | None:
        return None

    def has_command(self, name: str) -> bool:
        return False

    def is_invoked_by(self, message: str) -> bool:
        return False

    def command_names(self) -> list[str]:
        return []


def first_that_fit(lines: Iterable[str], tokens: int) -> list[str]:
    kept = []
    for line in lines:
        if (tokens := tokens - estimate_tokens(line) - 1) < 0:
            break
        kept.append(line)
    return kept
