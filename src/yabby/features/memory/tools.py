"""The `memory_search` and `remember` tools."""

from typing import ClassVar

from pydantic import Field

from yabby.core.language.remembering import refers_to_previous_message, retells, sentence_that_states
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
        said = self._in_the_owners_words(conversation) if conversation.label is Label.UNTRUSTED else None
        line, label = (f"The owner said: {said}", Label.OWNER) if said else (self.text, conversation.label)
        name = await memory.remember([line], label)
        return Output(f"Saved to {name}.", Label.OWNER, notice=saved_notice(name, said or self.text))

    def _in_the_owners_words(self, conversation: Conversation) -> str | None:
        """Return the owner's sentence that states this fact. The model's own wording may come from a stranger."""
        if not any(each.answered_for for each in conversation.readings):
            asked = [text for each in conversation.readings for text in each.to_remember]
            return next(filter(self._retells, asked), None) or sentence_that_states(self.text, conversation.message)
        stated = [text for each in conversation.readings for text in (*each.to_remember, *each.facts)]
        return " ".join(filter(self._retells, stated)) or None

    def _retells(self, sentence: str) -> bool:
        return retells(self.text, sentence) and not refers_to_previous_message(sentence)
