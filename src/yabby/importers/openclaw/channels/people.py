"""Decides who becomes an account's owner and who a guest, and reports whoever is no longer let in."""

from yabby.core.notices import Notice
from yabby.importers.openclaw.channels.accounts import SourceAccount
from yabby.importers.openclaw.channels.bindings import Bindings
from yabby.importers.openclaw.channels.ids import ANYONE, is_person
from yabby.importers.openclaw.channels.senders import Senders
from yabby.importers.openclaw.json_node import first
from yabby.importers.report import ImportReport, comma_list


class PeopleImporter:
    def __init__(
        self, accounts: list[SourceAccount], senders: Senders, bindings: Bindings, report: ImportReport
    ) -> None:
        self._senders, self._bindings, self._report = senders, bindings, report
        self._has_one_app = len({each.app.kind for each in accounts if each.is_imported}) == 1
        self._allowed: dict[str, set[str]] = {}
        """Everyone who is allowed in each app. Accounts that are left out count, since the owner may be on one."""
        for each in accounts:
            self._allowed.setdefault(each.app.kind, set()).update(senders.allowed(each))

    def settings(self, account: SourceAccount) -> dict[str, list[str]]:
        """Return an account's `owners` and `guests`."""
        policy, where = _dm_policy(account), f"channels.{account}"
        if policy == "disabled":
            self._report.notes.append(
                Notice(
                    "{account} took no direct messages, so it has no owners or guests. Set {where}.owners.",
                    account=account,
                    where=where,
                )
            )
            return {"owners": [], "guests": []}
        allowed = self._senders.allowed(account)
        paired = [each for each in self._senders.paired(account) if each not in allowed]
        ignores_paired = policy == "allowlist" and ANYONE not in allowed and not account.app.allowlist_keeps_paired
        admitted = [*allowed, *([] if ignores_paired else paired)]
        owners = self._senders.owners(account, admitted, self._has_one_app) or self._only_person(account, allowed)
        guests = [each for each in admitted if is_person(account.app.kind, each) and each not in owners]
        self._report_roles(account, owners, guests)
        if ignores_paired and (shut_out := [each for each in paired if each not in owners]):
            self._report.skip(
                Notice("{listed}, once paired on {account}", listed=comma_list(shut_out), account=account),
                Notice('With dmPolicy "allowlist", OpenClaw did not let them in'),
                Notice("To do so, add them to {where}.guests.", where=where),
            )
        self._report_unlisted(account, admitted, policy)
        return {"owners": owners, "guests": guests}

    def _only_person(self, account: SourceAccount, allowed: list[str]) -> list[str]:
        """If OpenClaw names no owner, return the one person whom the app allows."""
        kind, where = account.app.kind, f"channels.{account}"
        is_alone = len(self._allowed[kind]) == 1 and allowed and is_person(kind, allowed[0])
        # A binding to another agent is how a relative or a client is kept away from the owner's files.
        if self._senders.named_owners or not is_alone or self._bindings.is_kept_apart(account, allowed[0]):
            return []
        if account.app.has_logins:
            note = Notice(
                "OpenClaw names no owner, so {owners}, who scanned the QR code, is the owner of {account}. "
                "If that is not you, move them to {where}.guests.",
                owners=allowed[0],
                account=account,
                where=where,
            )
        else:
            note = Notice(
                "OpenClaw names no owner, so {owners}, the only person in the allowFrom of {app}, is the "
                "owner of {account}. If that is not you, move them to {where}.guests.",
                owners=allowed[0],
                app=account.app.section,
                account=account,
                where=where,
            )
        self._report.notes.append(note)
        return allowed

    def _report_roles(self, account: SourceAccount, owners: list[str], guests: list[str]) -> None:
        where = f"channels.{account}"
        if not owners:
            self._report.notes.append(
                Notice(
                    "{account} has no owner, since OpenClaw names none for it. Put your id in {where}.owners.",
                    account=account,
                    where=where,
                )
            )
        if guests:
            self._report.notes.append(
                Notice(
                    "On {account} these are guests, who get none of your files and hardly any tools: "
                    "{listed}. To give someone everything, move them to {where}.owners.",
                    account=account,
                    listed=comma_list(guests),
                    where=where,
                )
            )

    def _report_unlisted(self, account: SourceAccount, admitted: list[str], policy: str) -> None:
        pairing = Notice("They get a pairing code when they write. Then run `yabby pairing approve CODE`.")
        if ANYONE in admitted or policy == "open":
            self._report.skip(
                Notice("Letting anyone write to {account}", account=account),
                Notice("yabby talks only to listed people"),
                pairing,
            )
        if names := [each for each in admitted if each != ANYONE and not is_person(account.app.kind, each)]:
            self._report.skip(
                Notice("{listed}, allowed on {account}", listed=comma_list(names), account=account),
                Notice("yabby goes by ids, not names"),
                pairing,
            )


def _dm_policy(account: SourceAccount) -> str:
    if account.app.has_logins:  # the plugin reads no policy
        return "pairing"
    policy = first(account["dmPolicy"], account["dm"]["policy"]).text()
    if account["dm"]["enabled"].flag() is False:
        return "disabled"
    return policy or ("open" if account.app.is_open_by_default else "pairing")
