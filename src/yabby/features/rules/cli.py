"""Carries out `yabby rules`."""

from yabby.config.source import ConfigSource
from yabby.core.policy.rules import Rule
from yabby.features.rules.chat_commands import rules_text
from yabby.shared.agents import Agents
from yabby.store.store import Store
from yabby.ui.terminal.output import print_result, warn


def list_rules(agent: str, as_json: bool, agents: Agents, store: Store) -> None:
    rules = store.rules(agents.named(agent)).all()
    print_result(as_json, list(map(_fields, rules)), rules_text(rules))


def add(agent: str, text: str, as_json: bool, agents: Agents, store: Store, config: ConfigSource) -> None:
    rule = store.rules(agents.named(agent)).add(config.current.secrets.mask(text))
    print_result(as_json, _fields(rule), f"New rule {rule}")


def remove(agent: str, number: str, agents: Agents, store: Store) -> None:
    warn(f"Removed rule {store.rules(agents.named(agent)).remove(number)}")


def _fields(rule: Rule) -> dict[str, object]:
    return {**rule.model_dump(), "enforced": rule.predicate is not None}
