"""Drafts a table for each account, with its connection, owners, guests, groups and agents."""

from typing import Any

from yabby import extras
from yabby.channels.specs import CHANNEL_SPECS
from yabby.core.notices import Notice
from yabby.importers.config_draft import ConfigDraft
from yabby.importers.openclaw.agent_list import AgentList
from yabby.importers.openclaw.channels.accounts import SourceAccount, find_accounts
from yabby.importers.openclaw.channels.bindings import Bindings
from yabby.importers.openclaw.channels.connection import connection_settings
from yabby.importers.openclaw.channels.groups import AccountGroups, GroupImporter
from yabby.importers.openclaw.channels.ids import SourceChat, account_name
from yabby.importers.openclaw.channels.people import PeopleImporter
from yabby.importers.openclaw.channels.senders import Senders
from yabby.importers.openclaw.credentials import SecretFinder
from yabby.importers.openclaw.source_home import SourceHome
from yabby.importers.report import comma_list


class ChannelImporter:
    def __init__(
        self, source: SourceHome, agents: AgentList, senders: Senders, credentials: SecretFinder, draft: ConfigDraft
    ) -> None:
        self._source, self._senders, self._bindings = source, senders, Bindings(source, agents)
        self._credentials, self._draft, self._report = credentials, draft, source.report

    def run(self, group_chats: list[SourceChat]) -> None:
        """`group_chats` are the groups that have a conversation."""
        accounts = find_accounts(self._source)
        people = PeopleImporter(accounts, self._senders, self._bindings, self._report)
        for account in accounts:
            self._credentials.learn(account.login.value)
        for account in [each for each in accounts if each.is_imported]:
            with self._report.catching(Notice("The account {name}", name=account)):
                self._import(account, people, group_chats)
        if unmatched := [each for each in self._senders.named_owners if each not in self._senders.placed]:
            self._report.skip(
                Notice("The owners {listed}", listed=comma_list(unmatched)),
                Notice('An owner is one person\'s id in an account that was imported, and never "*" or a user name'),
                Notice("Use `yabby pairing approve CODE --owner`."),
            )
        self._bindings.report_unused()

    def _import(self, account: SourceAccount, people: PeopleImporter, group_chats: list[SourceChat]) -> None:
        fields: dict[str, Any] = connection_settings(self._source, account, self._credentials)
        fields |= people.settings(account)
        groups = self._groups(account, group_chats)
        fields["groups"] = groups.ids
        fields |= self._bindings.routes(account, [*fields["owners"], *fields["guests"]], groups)
        self._report.add("account", str(account), self._draft.table(("channels", account.kind, account.name), fields))
        self._advise(account, CHANNEL_SPECS[account.kind].webhook_key in fields)

    def _groups(self, account: SourceAccount, group_chats: list[SourceChat]) -> AccountGroups:
        if not (rules := account.app.groups):
            return AccountGroups()
        met = [x.id for x in group_chats if x.app == account.app.kind and account_name(x.account) == account.id]
        met += self._bindings.groups(account)
        return GroupImporter(self._source, account, rules, self._senders.allowed(account), met).run()

    def _advise(self, account: SourceAccount, has_webhook: bool) -> None:
        app, spec, notes = account.app, CHANNEL_SPECS[account.kind], self._report.notes
        if spec.extra and not extras.has(spec.extra):
            notes.append(
                Notice(
                    "{title} needs more to be installed. Run: yabby install {kind}", title=spec.title, kind=account.kind
                )
            )
        notes += app.notes
        if app.left_out:
            self._report.skip(*app.left_out(account.name))
        if any(account[key].text() == mode for key, mode in app.replaced_modes.items()):
            self._report.skip(
                Notice("The webhook of {account}", account=account),
                Notice("yabby connects to that app by a WebSocket"),
                Notice("If no messages arrive, turn off the webhook in the bot's settings."),
            )
        if has_webhook:
            notes.append(
                Notice(
                    "Set the webhook of {account} to https://YOUR-HOST/channels/{kind}/{name}.",
                    account=account,
                    kind=account.kind,
                    name=account.name,
                )
            )
