"""Imports which agent answers on each account, and in each of its chats."""

from dataclasses import dataclass
from typing import Any

from yabby.core.notices import Notice
from yabby.importers.openclaw.agent_list import AgentList
from yabby.importers.openclaw.channels.accounts import SourceAccount
from yabby.importers.openclaw.channels.apps import kind_named
from yabby.importers.openclaw.channels.groups import AccountGroups
from yabby.importers.openclaw.channels.ids import ANYONE, account_name, chat_and_thread, true_case
from yabby.importers.openclaw.json_node import JsonNode
from yabby.importers.openclaw.source_home import SourceHome

_BIND_BY_HAND = Notice("Name the agent in the account's `agent` or `chats`.")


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
    """Which agent answers where. OpenClaw matches rules to each message, and yabby names an agent for each chat."""

    def __init__(self, source: SourceHome, agents: AgentList) -> None:
        self._report, self._agents = source.report, agents
        self._rules = sorted(filter(None, map(self._rule, source.config["bindings"].each())), key=lambda x: x.rank)
        self._used: set[_Rule] = set()

    def _rule(self, node: JsonNode) -> _Rule | None:
        match, name = node["match"], node["agentId"].text()
        app, peer = kind_named(match["channel"].text()), match["peer"]
        where = Notice("The binding of {name} ({node})", name=name or Notice("an agent"), node=node)
        node.mark_read()
        if not name or not (agent := self._agents.named(name)):
            self._report.skip(where, Notice("There is no such agent"))
        elif match["roles"].texts() or node["type"].text() not in ("", "route") or (peer and not peer["id"].text()):
            self._report.skip(
                where, Notice("yabby binds accounts and chats, not roles or outside agents"), _BIND_BY_HAND
            )
        else:
            if team := match["teamId"].text():
                self._report.notes.append(
                    Notice("{where} now holds whatever the team, not only in {team}.", where=where, team=team)
                )
            chat = ":".join(filter(None, chat_and_thread(app, peer["id"].text())))
            selector, is_direct = match["accountId"].text(), peer["kind"].text() in ("direct", "dm")
            account = selector if selector == ANYONE else account_name(selector)
            return _Rule(where, agent.name, app, account, chat, is_direct, match["guildId"].text())
        return None

    def _of(self, account: SourceAccount) -> list[_Rule]:
        return [x for x in self._rules if x.app == account.app.kind and x.account in (account.id, ANYONE)]

    def groups(self, account: SourceAccount) -> list[str]:
        return [x.peer.partition(":")[0] for x in self._of(account) if x.peer and not x.is_direct]

    def is_kept_apart(self, account: SourceAccount, person: str) -> bool:
        """Whether their direct chat went to another agent than the default one."""
        fitting = (x for x in self._of(account) if not x.guild and (not x.peer or x.is_direct))
        agent = next((x.agent for x in fitting if x.peer in ("", ANYONE, person, person.lower())), None)
        return agent not in (None, self._agents.default.name)

    def routes(self, account: SourceAccount, persons: list[str], groups: AccountGroups) -> dict[str, Any]:
        """Return an account's `agent` and `chats` settings."""
        chats = {chat: found.name for chat, name in groups.topics.items() if (found := self._agents.named(name))}
        agent = None
        for rule in self._of(account):
            if rule.peer == ANYONE:
                matched = persons if rule.is_direct else groups.ids
                self._report.notes.append(
                    Notice("{where} holds for the chats that are listed now, not for later ones.", where=rule.where)
                )
            elif rule.peer:
                matched = [true_case(rule.app, rule.peer, [*persons, *groups.ids])]
            elif rule.guild:
                matched = groups.guilds.get(rule.guild, [])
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
                self._report.skip(
                    rule.where,
                    Notice("No {app} account or chat that it fits was imported", app=rule.app),
                    _BIND_BY_HAND,
                )
