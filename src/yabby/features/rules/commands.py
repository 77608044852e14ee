"""`yabby rules`: lists, adds and removes an agent's rules."""

from typing import Annotated

from yabby.config.source import ConfigSource
from yabby.core.notices import Notice
from yabby.core.policy.rules import Rule
from yabby.features.rules.chat_commands import rules_text
from yabby.shared.agents import Agents
from yabby.store.store import Store
from yabby.ui.terminal.command import AgentId, Json, argument, command
from yabby.ui.terminal.output import print_result, warn

RuleText = Annotated[list[str], argument("TEXT", 'Such as "ask before deleting files".')]
RuleNumber = Annotated[str, argument("NUMBER", "From `yabby rules list`.")]


@command("rules list")
def list_rules(agents: Agents, store: Store, as_json: Json = False, agent: AgentId = "main") -> None:
    """List the rules, and which are enforced."""
    rules = store.rules(agents.named(agent)).all()
    print_result(as_json, list(map(_fields, rules)), rules_text(rules))


@command("rules add")
def add(
    agents: Agents, store: Store, config: ConfigSource, words: RuleText, agent: AgentId = "main", as_json: Json = False
) -> None:
    """Pin a rule in every prompt, and enforce it where that can be done."""
    rule = store.rules(agents.named(agent)).add(config.current.secrets.mask(" ".join(words)))
    print_result(as_json, _fields(rule), Notice("New rule {rule}", rule=rule.notice))


@command("rules rm")
def remove(agents: Agents, store: Store, number: RuleNumber, agent: AgentId = "main") -> None:
    """Remove a rule."""
    warn(Notice("Removed rule {rule}", rule=store.rules(agents.named(agent)).remove(number).notice))


def _fields(rule: Rule) -> dict[str, object]:
    return {**rule.model_dump(), "enforced": rule.predicate is not None}
