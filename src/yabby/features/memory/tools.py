"""The `memory_search` and `remember` tools."""

from typing import ClassVar

from pydantic import Field

from yabby.core.memory import Memory, saved_notice
from yabby.core.tool import Conversation, Output, OutputBudget, Tool
from yabby.core.values import Action, Effect, Label, Recovery, Text, weakest

MAX_HITS = 10


class MemorySearch(Tool):
    """Search your notes and past conversations. The query may name a date."""

    name: ClassVar[str] = "memory_search"
    reports_live_state: ClassVar[bool] = False
    recovery: ClassVar[Recovery] = Recovery.REPEAT
    listed: ClassVar[bool] = True

    query: Text = Field(min_length=1)

    def action(self) -> Action:
        return Action(effect=Effect.LOOK, verb="recall", target=self.query)

    async def run(self, memory: Memory, budget: OutputBudget) -> Output:
        hits = await memory.search(self.query, MAX_HITS)
        while len(hits) > 1 and sum(len(str(each).encode()) for each in hits) > budget // 3:
            hits.pop()
        if not hits:
            return Output("Nothing was found. Try other words, or say that you do not know.", Label.OWNER)
        return Output("\n".join(map(str, hits)), weakest([each.label for each in hits]))


class Remember(Tool):
    """Save one fact for good, as a sentence that is clear on its own."""

    name: ClassVar[str] = "remember"
    recovery: ClassVar[Recovery] = Recovery.REPEAT  # the same line is never added twice
    listed: ClassVar[bool] = True
    changes_files: ClassVar[bool] = False  # memory keeps its own record for undo

    text: Text = Field(min_length=2, max_length=2_000)

    def action(self) -> Action:
        return Action(effect=Effect.UNDOABLE, verb="remember", target=self.text)

    async def run(self, memory: Memory, conversation: Conversation) -> Output:
        name = await memory.remember([self.text], conversation.label)
        return Output(f"Saved to {name}.", Label.OWNER, notice=saved_notice(name, self.text))
