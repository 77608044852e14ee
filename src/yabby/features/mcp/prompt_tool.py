"""A server's prompts, which the owner runs as commands such as `/notes__summarise last week`."""

import re
from typing import ClassVar

from yabby.core.errors import UsageError
from yabby.core.notices import Notice
from yabby.core.text import compact_json, one_line
from yabby.core.tool import Conversation, Output, OutputBudget, ToolError
from yabby.core.values import Action, Effect, Recovery
from yabby.features.mcp.listing import McpPrompt
from yabby.features.mcp.server_tool import ServerRequests, ServerTool
from yabby.features.mcp.tool import reading_action


class GetPrompt(ServerTool):
    """Get one of this server's prompts. `words` are its arguments: in their order, or as name=value."""

    own_name: ClassVar[str] = "get_prompt"
    recovery: ClassVar[Recovery] = Recovery.REPEAT

    prompt: str
    words: str = ""

    def action(self, conversation: Conversation) -> Action:
        self._arguments()
        are_the_owners_words = self.words in conversation.message
        default = Effect.LOOK if are_the_owners_words else Effect.REACH_OUT
        return reading_action(self, f"{self.prompt} {self.words}", default)

    async def run(self, requests: ServerRequests, budget: OutputBudget) -> Output:
        name, arguments = self._arguments()
        description = compact_json([name, arguments])
        return await requests.make(self.server, description, lambda x, _: x.get_prompt(name, arguments), budget)

    def _arguments(self) -> tuple[str, dict[str, str]]:
        if not (prompt := self.server.prompt_called(self.prompt)):
            raise ToolError(f"It has no such prompt, only: {', '.join(self.server.commands()) or 'none'}")
        try:
            return prompt.name, arguments_in(self.words, prompt, self.server.named(prompt.name))
        except UsageError as error:
            raise ToolError(str(error), notice=Notice.of(error)) from None


def arguments_in(words: str, prompt: McpPrompt, command: str) -> dict[str, str]:
    """Split the words after a command. Each argument takes a word or a quotation, and the last takes the rest."""
    names = {each.lower(): each for each in prompt.arguments}
    pieces = re.split(rf"(?:^|\s)({'|'.join(map(re.escape, names))})=", words, flags=re.I) if names else [""]
    given = {names.get(x.lower(), x): _unquoted(value) for x, value in zip(pieces[1::2], pieces[2::2], strict=True)}
    rest, unnamed = pieces[0].strip(), [each for each in prompt.arguments if each not in given]
    for name in unnamed:
        if found := re.match(r".+" if name == unnamed[-1] else r"\"[^\"]*\"|“[^”]*”|\S+", rest, re.S):
            given[name], rest = _unquoted(found[0]), rest[found.end() :].strip()
    if not set(prompt.required) <= given.keys():
        usage = " ".join(f"{each}=…" if each in prompt.required else f"[{each}=…]" for each in prompt.arguments)
        raise UsageError(Notice("Write it like this: /{command} {usage}", command=command, usage=one_line(usage, 300)))
    return given


def _unquoted(text: str) -> str:
    return re.sub(r'^["“]([^"“”]*)["”]$', r"\1", text.strip())
