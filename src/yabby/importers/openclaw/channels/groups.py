"""Decides in which groups an account answers: only in those in which every member could get an answer before."""

from dataclasses import dataclass, field

from yabby.core.notices import Notice
from yabby.importers.openclaw.channels.accounts import SourceAccount
from yabby.importers.openclaw.channels.apps import GroupRules
from yabby.importers.openclaw.channels.ids import (
    ANYONE,
    bare_id,
    has_group_shape,
    is_group,
    may_have_lost_case,
    true_case,
)
from yabby.importers.openclaw.json_node import JsonNode
from yabby.importers.openclaw.source_home import SourceHome
from yabby.importers.report import comma_list


@dataclass
class AccountGroups:
    ids: list[str] = field(default_factory=list)
    guilds: dict[str, list[str]] = field(default_factory=dict)
    """The channels of each Discord server."""
    topics: dict[str, str] = field(default_factory=dict)
    """The agents that single topics name, by CHAT:THREAD."""


@dataclass(frozen=True)
class _Group:
    id: str
    table: JsonNode = field(default_factory=JsonNode)
    guild: str = ""


class GroupImporter:
    def __init__(
        self, source: SourceHome, account: SourceAccount, rules: GroupRules, allowed: list[str], met: list[str]
    ) -> None:
        """`allowed` are the people in `allowFrom`, and `met` the groups that have a conversation or a binding."""
        self._account, self._rules, self._kind, self._report = account, rules, account.app.kind, source.report
        self._found = AccountGroups()
        self._policy = account["groupPolicy"].text()
        if not account.app.is_open_by_default:
            self._policy = self._policy or source.config["channels"]["defaults"]["groupPolicy"].text()
        tables = self._read_tables()
        entries = self._ids(rules.listed_in)
        spellings = [x for x in (*met, *entries, *(each.id for each in tables)) if not x.islower()]
        self._tables = [_Group(true_case(self._kind, x.id, spellings), x.table, x.guild) for x in tables]
        self._met = [true_case(self._kind, each, spellings) for each in met]
        self._wildcard = next((x.table for x in self._tables if x.id == ANYONE and not x.guild), JsonNode())
        listed = self._groups_among(entries)
        self._listed = [true_case(self._kind, each, spellings) for each in listed]
        self._senders = self._ids(rules.senders_in)
        if rules.senders_in == rules.listed_in:
            self._senders = [] if ANYONE in listed else [each for each in self._senders if each not in listed]
        if rules.told_by == "use" and self._senders:
            self._report_doubt()
        if rules.senders_default_to_allowed and not (self._senders or listed):
            self._senders = allowed

    def run(self) -> AccountGroups:
        account, is_open = self._account, self._admits_all()
        with_tables = {each.id for each in self._tables}
        others = dict.fromkeys([*self._listed, *(self._met if is_open else [])])
        groups = [*self._tables, *(_Group(each) for each in others if each not in with_tables)]
        for group in groups:
            self._take(group, is_open or self._rules.tables_admit or group.id in self._listed)
        if (is_open or (self._rules.tables_admit and ANYONE in with_tables)) and self._policy != "disabled":
            what = Notice("Answering in any group on {account}", account=account)
            self._report.skip(what, Notice("yabby answers only in listed groups"), self._how_to_add())
        if self._found.ids:
            self._report.notes.append(
                Notice(
                    "In the groups of {account}, any member gets an answer by mentioning the bot. They get none "
                    "of your files or memory, and only web search and reminders.",
                    account=account,
                )
            )
        return self._found

    def _ids(self, key: str) -> list[str]:
        return [bare_id(self._kind, each) for each in self._account[key].texts()] if key else []

    def _read_tables(self) -> list[_Group]:
        account = self._account
        inherited = dict(account.shared["groups"].items() if self._rules.merges_tables else [])
        tables = [*(inherited | dict(account["groups"].items())).items(), *account["channels"].items()]
        groups = [_Group(bare_id(self._kind, key), table) for key, table in tables]
        for guild, node in account["guilds"].items():
            channels = node["channels"].items() or [(ANYONE, JsonNode())]
            groups += [_Group(bare_id(self._kind, key), table, guild) for key, table in channels]
        return groups

    def _groups_among(self, entries: list[str]) -> list[str]:
        """Return the entries of the list that admit groups. The others are people."""
        if self._rules.told_by == "shape":
            is_about_groups = self._rules.listed_in != "allowFrom"
            return [x for x in entries if has_group_shape(self._kind, x) or (x == ANYONE and is_about_groups)]
        in_use = {*self._met, *(each.id for each in self._tables)} - {ANYONE}
        holds_groups = self._rules.told_by == "place" or in_use.intersection(entries)
        return [each for each in entries if holds_groups or each == ANYONE]

    def _admits_all(self) -> bool:
        if self._policy == "disabled":
            return False
        if ANYONE in self._listed or (self._wildcard and self._rules.tables_admit):
            return True
        if self._account.app.is_open_by_default:
            return self._policy in ("", "open")
        return self._policy == "open" and not (self._tables or self._listed)

    def _policy_of(self, group: _Group) -> str:
        return group.table["groupPolicy"].text() or self._wildcard["groupPolicy"].text() or self._policy

    def _is_on(self, group: _Group) -> bool:
        table = group.table
        enabled = table["enabled"] or self._wildcard["enabled"]
        return False not in (enabled.flag(), table["allow"].flag(), self._policy_of(group) != "disabled")

    def _answers_everyone(self, group: _Group) -> bool:
        account, rules = self._account, self._rules
        limits = [group.table[key] for key in ("allowFrom", "groupAllowFrom", "users", "roles")]
        limits += [account["guilds"][group.guild][key] for key in ("users", "roles") if group.guild]
        limits += [self._wildcard[key] for key in ("allowFrom", "groupAllowFrom", "users")]
        limits += [account[rules.senders_in]] if rules.senders_always_limit else []
        for limit in limits:
            if (names := limit.texts()) or (limit and rules.senders_always_limit):
                return ANYONE in names
        if self._policy_of(group) == "open":
            return True
        if self._senders:
            return ANYONE in self._senders
        return rules.needs_senders == "never" or (rules.needs_senders == "unless listed" and bool(group.table))

    def _take(self, group: _Group, is_admitted: bool) -> None:
        account, found = self._account, self._found
        is_on, is_limited = self._is_on(group), not self._answers_everyone(group)
        if group.table["requireMention"].value is True:
            group.table["requireMention"].mark_read()
        if group.id == ANYONE:
            return
        found.guilds.setdefault(group.guild, []).append(group.id)
        for topic, table in group.table["topics"].items():
            found.topics |= {f"{group.id}:{topic}": table["agentId"].text()} if table["agentId"] else {}
            is_limited |= table["enabled"].flag() is False or bool(table["allowFrom"].texts())
            is_limited |= table["groupPolicy"].text() not in ("", "open")
        what = Notice("The group {group} of {account}", group=group.id, account=account)
        if not is_on or not (is_admitted or is_limited):
            self._report.skip(what, Notice("It is turned off in OpenClaw"), self._how_to_add())
        elif not is_group(self._kind, group.id):
            self._report.skip(what, self._rules.not_a_group, self._how_to_add())
        elif may_have_lost_case(self._kind, group.id):
            why = Notice("OpenClaw kept its id only in lower case, and the app tells the cases apart")
            self._report.skip(what, why, self._how_to_add())
        elif is_limited:
            why = Notice(
                "Only some members or topics could reach the bot there, and in yabby all can, though with no files"
            )
            advice = Notice("If that is fine, add it to channels.{account}.groups.", account=account)
            self._report.skip(what, why, advice)
        elif group.id not in found.ids:
            found.ids.append(group.id)

    def _report_doubt(self) -> None:
        account = self._account
        self._report.skip(
            Notice("{listed}, in the groupAllowFrom of {account}", listed=comma_list(self._senders), account=account),
            Notice("Nothing shows whether they are groups or people"),
            Notice("Add those that are groups to channels.{account}.groups.", account=account),
        )

    def _how_to_add(self) -> str:
        return Notice(
            "Mention the bot there, run `yabby status`, and add the id to channels.{account}.groups.",
            account=self._account,
        )
