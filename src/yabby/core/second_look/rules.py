"""Asks which actions a rule restricts, when the parser cannot tell. It is shown the rule's sentence alone."""

from typing import Literal

from yabby.core.policy.rules import Predicate, predicate_from_parts
from yabby.core.second_look.look import Look, shown
from yabby.core.values import Value


class RuleAnswer(Value):
    mode: Literal["ask", "never", "style"]
    actions: tuple[str, ...] = ()
    on: tuple[str, ...] = ()
    only: str = ""

    def predicate(self, rule: str) -> Predicate | None:
        return None if self.mode == "style" else predicate_from_parts(rule, self.mode, self.actions, self.on, self.only)


def rule_look(rule: str) -> Look[RuleAnswer]:
    return Look("read_rule", shown("The rule", rule), RuleAnswer)
