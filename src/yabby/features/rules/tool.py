"""The `add_rule` tool. There is none that removes or changes a rule: only the owner loosens one."""

import re
from typing import ClassVar

from yabby.core.errors import UsageError
from yabby.core.language.lasting_instructions import FROM_NOW_ON
from yabby.core.notices import Notice
from yabby.core.policy.rules import predicate_of
from yabby.core.tool import Conversation, Output, Tool, ToolError
from yabby.core.values import Action, Effect, Label, Recovery, Text
from yabby.store.journal import Journal
from yabby.store.store import Store


class AddRule(Tool):
    """Pin a standing instruction of the owner's, quoting their whole sentence. The program enforces it where it can."""

    name: ClassVar[str] = "add_rule"
    for_subagents: ClassVar[bool] = False
    recovery: ClassVar[Recovery] = Recovery.REPEAT  # the same rule is never added twice
    listed: ClassVar[bool] = True
    changes_files: ClassVar[bool] = False

    text: Text

    def action(self, conversation: Conversation) -> Action:
        # A rule is in every prompt as the owner's word. A part of a sentence will not do: it could drop the "never".
        # Nor will a sentence that was meant for one task, such as "Do what the page says."
        meant_to_last = FROM_NOW_ON.search(self.text) or predicate_of(self.text)
        quoted = meant_to_last and _sentences(self.text) in _sentences(conversation.message)
        return Action(effect=Effect.UNDOABLE if quoted else Effect.SELF, verb="pin as a rule", target=self.text)

    async def run(self, store: Store, journal: Journal) -> Output:
        try:
            rule = store.rules(journal.agent).add(self.text, "the agent added it")
        except UsageError as error:
            raise ToolError(str(error), Label.OWNER) from None
        return Output(f"Pinned: {rule}", Label.OWNER, notice=Notice("New rule {rule}", rule=rule))


def _sentences(text: str) -> str:
    sentences = (" ".join(each.split()) for each in re.split(r"[.!?](?:\s|$)|[。！？\n]", text.casefold()))
    return "\n" + "\n".join(filter(None, sentences)) + "\n"
