"""Imports which agent answers where. OpenClaw matches rules to each message, and yabby names an agent for each chat."""

from dataclasses import dataclass
from typing import Any

from yabby.importers.openclaw.agent_list import AgentList
from yabby.importers.openclaw.json_node import JsonNode
from yabby.importers.openclaw.senders import ANYONE, SourceAccount, chat_and_thread, kind_named
from yabby.importers.openclaw.source_home import SourceHome

_BY_HAND = "Name the agent in the account's `agent` or `chats`."


@dataclass(frozen=True)
class _Rule:
    where: str
    agent: str
    app: str
    account: str
    peer: str
    is_direct: bool
    guild: str

    @property
    def rank(self) -> tuple[bool, ...]:
        """The rule's precedence. The lowest wins."""
        return self.peer in ("", ANYONE), not self.peer, not self.guild, self.account == ANYONE


class Bindings:
    def __init__(self, source: SourceHome, agents: AgentList) -> None:
        self._report, self._agents = source.report, agents
        self._rules = sorted(filter(None, map(self._rule, source.config["bindings"].each())), key=lambda x: x.rank)
        self._used: set[_Rule] = set()

    def _rule(self, node: JsonNode) -> _Rule | None:
        match, name = node["match"], node["agentId"].text()
        app, peer = kind_named(match["channel"].text()), match["peer"]
        where = f"The binding of {name or 'an agent'} ({node})"
        node.mark_read()
        if not name or not (agent := self._agents.named(name)):
            self._report.skip(where, "There is no such agent")
        elif match["roles"].texts() or node["type"].text() not in ("", "route") or (peer and not peer["id"].text()):
            self._report.skip(where, "yabby binds accounts and chats, not roles or outside agents", _BY_HAND)
        else:
            if team := match["teamId"].text():
                self._report.notes.append(f"{where} now holds whatever the team, not only in {team}.")
            chat = ":".join(filter(None, chat_and_thread(app, peer["id"].text())))
            account, is_direct = match["accountId"].text().lower() or "default", peer["kind"].text() in ("direct", "dm")
            return _Rule(where, agent.name, app, account, chat, is_direct, match["guildId"].text())
        return None

    def _of(self, account: SourceAccount) -> list[_Rule]:
        return [each for each in self._rules if each.app == account.app and each.account in (account.name, ANYONE)]

    def groups(self, account: SourceAccount) -> list[str]:
        return [x.peer.partition(":")[0] for x in self._of(account) if x.peer and not x.is_direct]

    def is_kept_apart(self, account: SourceAccount, person: str) -> bool:
        """Whether their direct chat went to another agent than the default one."""
        fitting = (x for x in self._of(account) if not x.guild and (not x.peer or x.is_direct))
        agent = next((x.agent for x in fitting if x.peer in ("", ANYONE, person)), None)
        return agent not in (None, self._agents.default.name)

    def routes(self, account: SourceAccount, persons: list[str]) -> dict[str, Any]:
        """Return an account's `agent` and `chats` settings."""
        chats = {chat: found.name for chat, name in account.topics.items() if (found := self._agents.named(name))}
        agent = None
        for rule in self._of(account):
            if rule.peer == ANYONE:
                matched = persons if rule.is_direct else account.groups
                self._report.notes.append(f"{rule.where} holds for the chats that are listed now, not for later ones.")
            elif rule.peer or rule.guild:
                matched = [rule.peer] if rule.peer else account.guilds.get(rule.guild, [])
            else:
                agent, matched = agent or rule.agent, []
            for chat in matched:
                chats.setdefault(chat, rule.agent)
            if matched or not (rule.peer or rule.guild):
                self._used.add(rule)
        return {"agent": agent or self._agents.default.name, "chats": chats}

    def report_unused(self) -> None:
        for rule in self._rules:
            if rule not in self._used:
                self._report.skip(rule.where, f"No {rule.app} account or chat that it fits was imported", _BY_HAND)
