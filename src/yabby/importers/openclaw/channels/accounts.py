"""Finds OpenClaw's accounts in chat apps, and decides which of them yabby can use."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from yabby.core.notices import Notice
from yabby.importers.openclaw.channels.apps import SOURCE_APPS, SourceApp
from yabby.importers.openclaw.channels.ids import DEFAULT, account_name
from yabby.importers.openclaw.channels.wechat_logins import read_logins
from yabby.importers.openclaw.json_node import JsonNode, first
from yabby.importers.openclaw.source_home import SourceHome
from yabby.importers.report import Omission


@dataclass
class SourceAccount:
    """An account in a chat app. A key that it lacks is looked up among those that the app's accounts share."""

    app: SourceApp
    id: str
    """Its name in OpenClaw."""
    name: str
    """Its name in yabby."""
    own: JsonNode
    shared: JsonNode
    login: JsonNode = field(default_factory=JsonNode)
    """What the scan of a QR code gave, in an app that has logins."""
    is_imported: bool = True

    def __getitem__(self, key: str) -> JsonNode:
        return first(self.own[key], self.shared[key])

    def __str__(self) -> str:
        return f"{self.kind}.{self.name}"

    @property
    def kind(self) -> str:
        return "lark" if self.app.kind == "feishu" and "lark" in self["domain"].text() else self.app.kind

    def bot_id(self, source: SourceHome) -> str:
        """Return the id by which the app knows the bot, if it has one."""
        if not (credential := self.app.app_id):
            return ""
        may_use_variable = credential.variable and (self.id == DEFAULT or self.app.inherits != "nothing")
        return self[credential.key].text() or (may_use_variable and source.variable(credential.variable)) or ""


def find_accounts(source: SourceHome) -> list[SourceAccount]:
    """Return all accounts. Those that are not to be imported are marked so, and reported."""
    accounts, bots = list[SourceAccount](), dict[tuple[str, str], SourceAccount]()
    for app in SOURCE_APPS:
        section = source.config["channels"][app.section]
        found = list(_logged_in(source, app, section) if app.has_logins else _configured(source, app, section))
        is_off = bool(found) and (_is_plugin_off(source, app) or section["enabled"].flag() is False)
        for account in found:
            bot = (app.kind, account.bot_id(source) or account.login["token"].text())
            if omission := _why_not(source, account, is_off, bots.get(bot)):
                source.report.skip(*omission)
                account.is_imported = False
                account.own.mark_read()
            elif bot[1]:
                bots[bot] = account
        if found and not any(each.is_imported for each in found):
            section.mark_read()
        accounts += found
    return accounts


def has_chat_apps(source: SourceHome) -> bool:
    """Whether OpenClaw had any chat app, even one that yabby lacks or one that needs no settings."""
    has_logins = any((source.root / app.section).exists() for app in SOURCE_APPS if app.has_logins)
    return bool(source.config["channels"]) or has_logins or any(_is_set_by_variable(source, x) for x in SOURCE_APPS)


def _is_set_by_variable(source: SourceHome, app: SourceApp) -> bool:
    return bool(not app.needs_section and app.app_id and app.app_id.variable in source.variables)


def _configured(source: SourceHome, app: SourceApp, section: JsonNode) -> Iterator[SourceAccount]:
    named = [(account_name(name), node) for name, node in section["accounts"].items()]
    section["defaultAccount"].mark_read()
    if DEFAULT not in dict(named) and _has_default_account(source, app, section, bool(named)):
        named.insert(0, (DEFAULT, JsonNode()))
    for name, own in named:
        shared = JsonNode() if app.inherits == "nothing" and name != DEFAULT else section
        yield SourceAccount(app, name, name, own, shared)


def _has_default_account(source: SourceHome, app: SourceApp, section: JsonNode, has_named: bool) -> bool:
    """Whether the top of the section, or a variable, makes an account."""
    if _is_set_by_variable(source, app):
        return True
    if not has_named:
        return bool(section)
    secrets = app.secrets.values()
    has_own = any(section[each.key] or section[each.file_key] for each in secrets)
    by_variable = any(x.variable in source.variables and x.variable not in repr(section.value) for x in secrets)
    return app.inherits != "bot" and (has_own or by_variable)


def _logged_in(source: SourceHome, app: SourceApp, section: JsonNode) -> Iterator[SourceAccount]:
    logins = read_logins(source, app.section) or ({DEFAULT: JsonNode()} if section else {})
    section["channelConfigUpdatedAt"].mark_read()
    for key, login in logins.items():
        name = DEFAULT if len(logins) == 1 else key
        yield SourceAccount(app, key, name, section["accounts"][key], section, login)


def _is_plugin_off(source: SourceHome, app: SourceApp) -> bool:
    """Where two plugins serve an app, it is usual for one of them to be turned off."""
    switches = [source.config["plugins"]["entries"][each]["enabled"].flag() for each in app.plugin_ids]
    return False in switches and True not in switches


def _why_not(source: SourceHome, account: SourceAccount, is_off: bool, twin: SourceAccount | None) -> Omission | None:
    app = account.app
    what = Notice("The account {app}.{name}", app=app.kind, name=account.name)
    advice = Notice("Run: yabby channels add {kind}", kind=app.kind)
    if is_off or account.own["enabled"].flag() is False:
        advice = Notice("Turn it on there and import again, or use `yabby channels add`.")
        return Omission(what, Notice("It is turned off in OpenClaw"), advice)
    if any(account[key].text() == mode for key, mode in app.refused_modes.items()):
        return Omission(what, Notice("It receives by a webhook, and yabby needs a bot with a long connection"), advice)
    if app.has_logins and not account.login["token"].text():
        return Omission(what, Notice("OpenClaw's home has no login for it"), advice)
    if app.app_id and not account.bot_id(source):
        return Omission(what, Notice("It has no {key}, and yabby connects only as a bot", key=app.app_id.key), advice)
    if twin:
        return Omission(what, Notice("It is the same bot as {account}", account=twin), Notice("Nothing is needed."))
    return None
