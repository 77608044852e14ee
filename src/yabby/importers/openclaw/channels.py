"""Imports accounts in chat apps, with their owners, guests, groups and agents."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from yabby import extras
from yabby.channels.specs import CHANNEL_SPECS
from yabby.core.notices import Notice
from yabby.importers.config_draft import ConfigDraft, Secret, table_name, variable_name
from yabby.importers.openclaw.agent_list import AgentList
from yabby.importers.openclaw.credentials import SecretFinder
from yabby.importers.openclaw.json_node import JsonNode, first
from yabby.importers.openclaw.senders import ANYONE, Senders, bare_id, chat_and_thread, is_group, is_person, kind_named
from yabby.importers.openclaw.session_routing import SourceChat, chat_of
from yabby.importers.openclaw.source_home import SourceHome
from yabby.importers.openclaw.transcripts import SourceSession
from yabby.importers.report import comma_list

# Maps each of yabby's keys to OpenClaw's key, the key that names a file with it, and the default account's variable.
_CREDENTIALS = {
    "telegram": {"token": ("botToken", "tokenFile", "TELEGRAM_BOT_TOKEN")},
    "discord": {"token": ("token", "", "DISCORD_BOT_TOKEN")},
    "slack": {"token": ("botToken", "", "SLACK_BOT_TOKEN"), "app_token": ("appToken", "", "SLACK_APP_TOKEN")},
    "line": {
        "token": ("channelAccessToken", "tokenFile", "LINE_CHANNEL_ACCESS_TOKEN"),
        "secret": ("channelSecret", "secretFile", "LINE_CHANNEL_SECRET"),
    },
    "feishu": {"secret": ("appSecret", "", "FEISHU_APP_SECRET")},
    "whatsapp": {},
}
_BIND_BY_HAND = Notice("Name the agent in the account's `agent` or `chats`.")


@dataclass
class _Account:
    """An account in a chat app. A key that it lacks is looked up among those that the app's accounts share."""

    app: str
    """The app as OpenClaw names it. OpenClaw's Feishu is also yabby's Lark."""
    name: str
    own: JsonNode
    shared: JsonNode
    groups: list[str] = field(default_factory=list)
    guilds: dict[str, list[str]] = field(default_factory=dict)
    topics: dict[str, str] = field(default_factory=dict)

    def __getitem__(self, key: str) -> JsonNode:
        return first(self.own[key], self.shared[key])

    def __str__(self) -> str:
        return f"{self.kind}.{self.name}"

    @property
    def kind(self) -> str:
        return "lark" if self.app == "feishu" and "lark" in self["domain"].text() else self.app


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


class _Bindings:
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
            account, is_direct = match["accountId"].text().lower() or "default", peer["kind"].text() in ("direct", "dm")
            return _Rule(where, agent.name, app, account, chat, is_direct, match["guildId"].text())
        return None

    def _of(self, account: _Account) -> list[_Rule]:
        return [each for each in self._rules if each.app == account.app and each.account in (account.name, ANYONE)]

    def groups(self, account: _Account) -> list[str]:
        return [x.peer.partition(":")[0] for x in self._of(account) if x.peer and not x.is_direct]

    def is_kept_apart(self, account: _Account, person: str) -> bool:
        """Whether their direct chat went to another agent than the default one."""
        fitting = (x for x in self._of(account) if not x.guild and (not x.peer or x.is_direct))
        agent = next((x.agent for x in fitting if x.peer in ("", ANYONE, person)), None)
        return agent not in (None, self._agents.default.name)

    def routes(self, account: _Account, persons: list[str]) -> dict[str, Any]:
        """Return an account's `agent` and `chats` settings."""
        chats = {chat: found.name for chat, name in account.topics.items() if (found := self._agents.named(name))}
        agent = None
        for rule in self._of(account):
            if rule.peer == ANYONE:
                matched = persons if rule.is_direct else account.groups
                self._report.notes.append(
                    Notice("{where} holds for the chats that are listed now, not for later ones.", where=rule.where)
                )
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
                self._report.skip(
                    rule.where,
                    Notice("No {app} account or chat that it fits was imported", app=rule.app),
                    _BIND_BY_HAND,
                )


class ChannelImporter:
    def __init__(
        self, source: SourceHome, agents: AgentList, senders: Senders, credentials: SecretFinder, draft: ConfigDraft
    ) -> None:
        self._source, self._senders, self._bindings = source, senders, _Bindings(source, agents)
        self._credentials, self._draft, self._report = credentials, draft, source.report

    def run(self, sessions: list[SourceSession]) -> None:
        known_groups = [chat for chat in map(chat_of, sessions) if chat and chat.is_group]
        accounts = list(self._accounts())
        allowed: dict[str, set[str]] = {}
        for each in accounts:
            allowed.setdefault(each.app, set()).update(self._allowed(each))
        for each in accounts:
            with self._report.catching(Notice("The account {name}", name=each)):
                fields = self._keys(each) | self._persons(each, allowed)
                fields |= self._chats(each, [*fields["owners"], *fields["guests"]], known_groups)
                self._report.add("account", str(each), self._draft.table(("channels", each.kind, each.name), fields))
                self._advise(each)
        if unmatched := [each for each in self._senders.named_owners if each not in self._senders.placed]:
            why = Notice('An owner is one person\'s id in an account that was imported, and never "*" or a user name')
            self._report.skip(
                Notice("The owners {listed}", listed=comma_list(unmatched)),
                why,
                Notice("Use `yabby pairing approve CODE --owner`."),
            )
        self._bindings.report_unused()

    def _accounts(self) -> Iterator[_Account]:
        source = self._source
        for app, variables in _CREDENTIALS.items():
            shared = source.config["channels"][app]
            named = {table_name(name): node for name, node in shared["accounts"].items()}
            has_own = any(shared[key] or shared[file] for key, file, _ in variables.values())
            by_variable = any(x in source.variables and x not in repr(shared.value) for *_, x in variables.values())
            if shared and (has_own or by_variable or not named):
                named = {"default": JsonNode(), **named}
            shared["defaultAccount"].mark_read()
            plugin = source.config["plugins"]["entries"][app]["enabled"].flag() if named else None
            for name, own in named.items():
                if False in (plugin, shared["enabled"].flag(), own["enabled"].flag()):
                    (own if shared["enabled"].flag() is not False and own else shared).mark_read()
                    advice = Notice("Turn it on there and import again, or use `yabby channels add`.")
                    self._report.skip(
                        Notice("The account {app}.{name}", app=app, name=name),
                        Notice("It is turned off in OpenClaw"),
                        advice,
                    )
                else:
                    yield _Account(app, name, own, shared)

    def _keys(self, account: _Account) -> dict[str, Any]:
        fields: dict[str, Any] = {}
        names = {each.key: each.variable or "" for each in CHANNEL_SPECS[account.kind].fields}
        is_default = account.name == "default"
        keys = dict(_CREDENTIALS[account.app])
        if account.app == "feishu":
            fields["app_id"] = account["appId"].text() or self._source.variables.get("FEISHU_APP_ID")
            if account["connectionMode"].text() == "webhook":
                keys["encrypt_key"] = ("encryptKey", "", "FEISHU_ENCRYPT_KEY")
        for key, (spelling, file, variable) in keys.items():
            name = names[key] if is_default else variable_name(account.name, names[key])
            secret: Secret | None = None
            for node in [account.own, *([account.shared] if is_default else [])]:  # two accounts cannot share a bot
                secret = secret or self._credentials.secret(node[spelling], name)
                secret = secret or self._credentials.from_file(node[file], name)
            reference = JsonNode(
                f"${{{variable if is_default else name}}}",
                (Notice("The {key} of {account}", key=key, account=account),),
            )
            fields[key] = secret or self._credentials.secret(reference, name)
        address = account["apiRoot"] if account.app == "telegram" else account["domain"]
        if "://" in str(address.value):
            fields["api_base"] = self._credentials.setting(address, variable_name(str(account), "url"))
        return fields

    def _allowed(self, account: _Account) -> list[str]:
        own, shared = account.own, account.shared
        node = first(own["allowFrom"], own["dm"]["allowFrom"], shared["allowFrom"], shared["dm"]["allowFrom"])
        return self._senders.ids(account.app, node.texts())

    def _persons(self, account: _Account, by_app: dict[str, set[str]]) -> dict[str, list[str]]:
        app, notes, where = account.app, self._report.notes, f"channels.{account}"
        allowed = self._allowed(account)
        paired = [each for each in self._senders.paired(app, account.name) if each not in allowed]
        policy = first(account["dmPolicy"], account["dm"]["policy"]).text()
        is_list_only = policy == "allowlist" and ANYONE not in allowed  # OpenClaw then ignores who was once paired
        admitted = [*allowed, *([] if is_list_only else paired)]
        if policy == "disabled" or account["dm"]["enabled"].flag() is False:
            notes.append(
                Notice(
                    "{account} took no direct messages, so it has no owners or guests. Set {where}.owners.",
                    account=account,
                    where=where,
                )
            )
            return {"owners": [], "guests": []}
        owners = self._senders.owners(app, admitted, len(by_app) == 1)
        is_alone = len(by_app[app]) == 1 and allowed and is_person(app, allowed[0])
        # A binding to another agent is how a relative or a client is kept away from the owner's files.
        is_owner = is_alone and not self._bindings.is_kept_apart(account, allowed[0])
        if is_owner and not self._senders.named_owners:
            owners = allowed
            notes.append(
                Notice(
                    "OpenClaw names no owner, so {owners}, the only person in the allowFrom of {app}, is the "
                    "owner of {account}. If that is not you, move them to {where}.guests.",
                    owners=owners[0],
                    app=app,
                    account=account,
                    where=where,
                )
            )
        if not owners:
            notes.append(
                Notice(
                    "{account} has no owner, since OpenClaw names none for it. Put your id in {where}.owners.",
                    account=account,
                    where=where,
                )
            )
        guests = [each for each in admitted if is_person(app, each) and each not in owners]
        if guests:
            notes.append(
                Notice(
                    "On {account} these are guests, who get none of your files and hardly any tools: "
                    "{listed}. To give someone everything, move them to {where}.owners.",
                    account=account,
                    listed=comma_list(guests),
                    where=where,
                )
            )
        if is_list_only and (shut_out := [each for each in paired if each not in owners]):
            why = Notice('With dmPolicy "allowlist", OpenClaw did not let them in')
            advice = Notice("To do so, add them to {where}.guests.", where=where)
            self._report.skip(
                Notice("{listed}, once paired on {account}", listed=comma_list(shut_out), account=account),
                why,
                advice,
            )
        pairing = Notice("They get a pairing code when they write. Then run `yabby pairing approve CODE`.")
        if ANYONE in admitted or policy == "open":
            self._report.skip(
                Notice("Letting anyone write to {account}", account=account),
                Notice("yabby talks only to listed people"),
                pairing,
            )
        if names := [each for each in admitted if each != ANYONE and not is_person(app, each)]:
            self._report.skip(
                Notice("{listed}, allowed on {account}", listed=comma_list(names), account=account),
                Notice("yabby goes by ids, not names"),
                pairing,
            )
        return {"owners": owners, "guests": guests}

    def _chats(self, account: _Account, persons: list[str], known_groups: list[SourceChat]) -> dict[str, Any]:
        policy = account["groupPolicy"].text() or self._source.config["channels"]["defaults"]["groupPolicy"].text()
        senders = account["groupSenderAllowFrom" if account.app == "feishu" else "groupAllowFrom"].texts()
        senders = senders or (self._allowed(account) if account.app in ("telegram", "whatsapp") else [])
        group_chats = [(key, node, "") for name in ("groups", "channels") for key, node in account[name].items()]
        if account.app == "feishu":
            group_chats += [(x, JsonNode(), "") for x in account["groupAllowFrom"].texts()]
        for guild, node in account["guilds"].items():
            group_chats += [(key, inner, guild) for key, inner in node["channels"].items() or [(ANYONE, JsonNode())]]
        wildcard = next((node for key, node, guild in group_chats if key == ANYONE and not guild), None)
        is_open = wildcard is not None or (policy == "open" and not group_chats)
        if is_open and policy != "disabled":
            known = {bare_id(account.app, key) for key, *_ in group_chats}
            met = [x.id for x in known_groups if x.app == account.app and (x.account or "default") == account.name]
            met += self._bindings.groups(account)
            group_chats += [(each, JsonNode(), "") for each in dict.fromkeys(met) if each not in known]
        for key, node, guild in group_chats:
            limits = [node["allowFrom"], node["users"], node["roles"]]
            limits += [account["guilds"][guild][x] for x in ("users", "roles") if guild]
            limits += [wildcard[x] for x in ("allowFrom", "users") if wildcard]
            own_policy = node["groupPolicy"].text() or (wildcard["groupPolicy"].text() if wildcard else "") or policy
            switches = [node["enabled"].flag(), node["allow"].flag(), own_policy != "disabled"]
            switches += [wildcard["enabled"].flag()] if wildcard and not node["enabled"] else []
            # These apps answer nobody if no senders are named, except in a Telegram group that is listed by its id.
            is_shut = account.app in ("whatsapp", "line") or (account.app == "telegram" and not node)
            otherwise = [ANYONE] if own_policy == "open" else senders or ([ANYONE] if not is_shut else [])
            limit = next((names for each in limits if (names := each.texts())), otherwise)
            self._group(account, bare_id(account.app, key), node, guild, False not in switches, ANYONE not in limit)
        if (is_open or any(key == ANYONE for key, *_ in group_chats)) and policy != "disabled":
            why = Notice("yabby answers only in listed groups")
            self._report.skip(Notice("Answering in any group on {account}", account=account), why, _add_group(account))
        if account.groups:
            self._report.notes.append(
                Notice(
                    "In the groups of {account}, any member gets an answer by mentioning the bot. They get none "
                    "of your files or memory, and only web search and reminders.",
                    account=account,
                )
            )
        return {"groups": account.groups, **self._bindings.routes(account, persons)}

    def _group(self, account: _Account, group: str, node: JsonNode, guild: str, is_on: bool, is_limited: bool) -> None:
        what = Notice("The group {group} of {account}", group=group, account=account)
        if node["requireMention"].value is True:
            node["requireMention"].mark_read()
        if group == ANYONE:
            return
        account.guilds.setdefault(guild, []).append(group)
        for topic, inner in node["topics"].items():
            account.topics |= {f"{group}:{topic}": inner["agentId"].text()} if inner["agentId"] else {}
            is_limited |= inner["enabled"].flag() is False or bool(inner["allowFrom"].texts())
            is_limited |= inner["groupPolicy"].text() not in ("", "open")
        if not is_on:
            self._report.skip(what, Notice("It is turned off in OpenClaw"), _add_group(account))
        elif not is_group(account.app, group):
            self._report.skip(what, Notice("yabby goes by ids, not names"), _add_group(account))
        elif is_limited:
            why = Notice(
                "Only some members or topics could reach the bot there, and in yabby all can, though with no files"
            )
            self._report.skip(
                what, why, Notice("If that is fine, add it to channels.{account}.groups.", account=account)
            )
        elif group not in account.groups:
            account.groups.append(group)

    def _advise(self, account: _Account) -> None:
        spec, notes = CHANNEL_SPECS[account.kind], self._report.notes
        if spec.extra and not extras.has(spec.extra):
            notes.append(
                Notice(
                    "{title} needs more to be installed. Run: yabby install {kind}", title=spec.title, kind=account.kind
                )
            )
        if account.app == "whatsapp":
            advice = Notice("Run: yabby channels add whatsapp --account {name}", name=account.name)
            self._report.skip(
                Notice("The linked device of {account}", account=account),
                Notice("Its keys are in another library's format"),
                advice,
            )
        if account.app == "line" or account["connectionMode"].text() == "webhook":
            notes.append(
                Notice(
                    "Set the webhook of {account} to https://YOUR-HOST/channels/{kind}/{name}.",
                    account=account,
                    kind=account.kind,
                    name=account.name,
                )
            )


def _add_group(account: _Account) -> str:
    return Notice(
        "Mention the bot there, run `yabby status`, and add the id to channels.{account}.groups.", account=account
    )
