"""Stores the owner's grants and rules, and the sites that secrets are bound to. Each change goes into the audit log."""

import json
from dataclasses import dataclass
from datetime import UTC, datetime

from yabby.core.errors import UsageError
from yabby.core.notices import Notice
from yabby.core.policy.rules import Predicate, Rule, predicate_of, same_rule
from yabby.core.protocols import Clock
from yabby.core.secrets import Binding
from yabby.core.values import Permit
from yabby.store.audit import Audit
from yabby.store.database import Database

MAX_RULES = 200
MAX_RULE_CHARACTERS = 1_000


@dataclass(frozen=True)
class Grant:
    id: int
    agent: str
    permit: Permit
    at: datetime


class Grants:
    def __init__(self, database: Database, clock: Clock) -> None:
        self._rows, self._clock, self._audit = database.rows, clock, Audit(database, clock)

    def all(self, agent: str | None = None) -> list[Grant]:
        rows = self._rows("SELECT id, agent, verb, target, at FROM grants WHERE agent = coalesce(?, agent)", agent)
        return [
            Grant(key, owner, Permit(verb=verb, target=target), datetime.fromtimestamp(at, UTC))
            for key, owner, verb, target, at in sorted(rows)
        ]

    def add(self, agent: str, permit: Permit, reason: str | None) -> None:
        """Add a grant. One without a `reason` is a new home's default, and is left out of the audit log."""
        values = (agent, permit.verb, permit.target, self._clock.now().timestamp())
        self._rows("INSERT OR IGNORE INTO grants (agent, verb, target, at) VALUES (?, ?, ?, ?)", *values)
        if reason:
            self._audit.record(agent, Notice("grant {permit}", permit=permit), reason)

    def revoke(self, key: int) -> Grant:
        if not (grant := next((each for each in self.all() if each.id == key), None)):
            raise UsageError(Notice("There is no grant {id}. `yabby grants list` shows them.", id=key))
        self._rows("DELETE FROM grants WHERE id = ?", key)
        self._audit.record(grant.agent, Notice("revoke {permit}", permit=grant.permit))
        return grant


class Rules:
    """One agent's rules. Each is stored with its predicate, so a later yabby does not read the sentence differently."""

    def __init__(self, database: Database, clock: Clock, agent: str) -> None:
        self._rows, self._agent, self._audit = database.rows, agent, Audit(database, clock)

    def all(self) -> list[Rule]:
        rows = self._rows("SELECT id, text, predicate FROM rules WHERE agent = ? ORDER BY id", self._agent)
        return [
            Rule(id=key, text=text, predicate=each and Predicate.model_validate_json(each)) for key, text, each in rows
        ]

    def add(self, text: str, reason: str = Audit.BY_THE_OWNER, predicate: Predicate | None = None) -> Rule:
        """Add a rule, unless it is there. Without a `predicate`, its sentence is parsed for one."""
        text, rules = " ".join(text.split()), self.all()
        if same := same_rule(rules, text):
            return same
        if not 0 < len(text) <= MAX_RULE_CHARACTERS:
            raise UsageError(Notice("A rule is a sentence of up to {n} characters.", n=f"{MAX_RULE_CHARACTERS:,}"))
        if len(rules) >= MAX_RULES:
            raise UsageError(Notice("An agent can have {n} rules. Remove one first.", n=MAX_RULES))
        predicate = predicate or predicate_of(text)
        values = (self._agent, text, predicate and predicate.model_dump_json())
        self._rows("INSERT INTO rules (agent, text, predicate) VALUES (?, ?, ?)", *values)
        self._audit.record(self._agent, Notice("add the rule “{text}”", text=text), reason)
        return self.all()[-1]

    def enforce(self, rule: Rule, predicate: Predicate) -> Rule:
        """Give an advisory rule a predicate."""
        self._rows(
            "UPDATE rules SET predicate = ? WHERE id = ? AND predicate IS NULL", predicate.model_dump_json(), rule.id
        )
        return rule.model_copy(update={"predicate": predicate})

    def remove(self, number: str) -> Rule:
        if not (rule := next((each for each in self.all() if str(each.id) == number), None)):
            template = "There is no rule {number}. The list of rules gives each one's number."
            raise UsageError(Notice(template, number=repr(number)))
        self._rows("DELETE FROM rules WHERE id = ?", rule.id)
        self._audit.record(self._agent, Notice("remove the rule “{text}”", text=rule.text))
        return rule


class SecretBindings:
    """The sites that each secret may be sent to. The values are in .env, never here."""

    def __init__(self, database: Database, clock: Clock) -> None:
        self._rows, self._audit = database.rows, Audit(database, clock)

    def all(self) -> dict[str, Binding]:
        rows = self._rows("SELECT name, sites, header, query FROM bindings ORDER BY name")
        return {name: Binding(tuple(json.loads(sites)), header, query) for name, sites, header, query in rows}

    def set(self, name: str, binding: Binding | None) -> None:
        self._rows("DELETE FROM bindings WHERE name = ?", name)
        if binding:
            values = (name, json.dumps(binding.sites), binding.header, binding.query)
            self._rows("INSERT INTO bindings VALUES (?, ?, ?, ?)", *values)
        if binding:
            act = Notice("bind the secret {name} to {sites}", name=name, sites=Notice.joined(", ", binding.sites))
        else:
            act = Notice("bind the secret {name} to no site", name=name)
        self._audit.record("", act)
