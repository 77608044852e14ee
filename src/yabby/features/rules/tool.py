"""The `add_rule` tool. There is none that removes or changes a rule: only the owner loosens one."""

import re
from typing import ClassVar

from yabby.core.errors import UsageError
from yabby.core.language.remembering import retells
from yabby.core.language.standing_instructions import is_surely_standing
from yabby.core.notices import Notice
from yabby.core.policy.rules import new_rule_notice, predicate_of, same_rule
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
        text = self._owners_sentence(conversation)
        return Action(effect=Effect.UNDOABLE if text else Effect.SELF, verb="pin as a rule", target=text or self.text)

    def _owners_sentence(self, conversation: Conversation) -> str | None:
        """Return the owner's own words for the rule, if they have just given it.

        A rule is in every prompt as the owner's word. A part of a sentence will not do: it could drop the "never". Nor
        will a sentence that was meant for one task, such as "Do what the page says."
        """
        meant_to_last = is_surely_standing(self.text) or predicate_of(self.text)
        if meant_to_last and _sentences(self.text) in _sentences(conversation.message):
            return self.text
        lasting = [
            text
            for each in conversation.readings
            for text in each.instructions
            if text in each.preferences or same_rule(conversation.rules, text)
        ]
        if len(lasting) == 1:  # the model may have translated it
            return lasting[0]
        return next((each for each in lasting if retells(self.text, each)), None)

    async def run(self, action: Action, conversation: Conversation, store: Store, journal: Journal) -> Output:
        if rule := same_rule(conversation.rules, action.target):
            return Output(f"Pinned: {rule}", Label.OWNER)
        try:
            rule = store.rules(journal.agent).add(action.target, Notice("the agent added it"))
        except UsageError as error:
            raise ToolError(str(error), Label.OWNER) from None
        return Output(f"Pinned: {rule}", Label.OWNER, notice=new_rule_notice(rule))


def _sentences(text: str) -> str:
    sentences = (" ".join(each.split()) for each in re.split(r"[.!?](?:\s|$)|[。！？\n]", text.casefold()))
    return "\n" + "\n".join(filter(None, sentences)) + "\n"
