"""Reads who may write to an account. Only those whom OpenClaw names as owners become owners."""

from collections.abc import Iterable

from yabby.importers.openclaw.channels.accounts import SourceAccount
from yabby.importers.openclaw.channels.apps import SOURCE_APPS, SourceApp, kind_named
from yabby.importers.openclaw.channels.ids import (
    ANYONE,
    DEFAULT,
    account_name,
    bare_id,
    has_group_shape,
    is_person,
    names_app,
)
from yabby.importers.openclaw.json_node import JsonNode, first
from yabby.importers.openclaw.source_home import SourceHome


class Senders:
    def __init__(self, source: SourceHome) -> None:
        self._source = source
        self.named_owners = source.config["commands"]["ownerAllowFrom"].texts()
        self.placed: set[str] = set()
        """The named owners that have become an account's owner."""
        self._paired: dict[tuple[str, str], list[str]] = {}
        for row in source.state("channel_pairing_allow_entries"):
            key = (str(row.get("channel_key")), account_name(str(row.get("account_id") or "")))
            self._paired.setdefault(key, []).append(str(row.get("entry")))

    def ids(self, kind: str, entries: Iterable[str]) -> list[str]:
        found = []
        for each in entries:
            members = self._members(each)
            found += [*_of_app(members, kind), *members[ANYONE].texts()] if members else [each]
        return list(dict.fromkeys(bare_id(kind, each) for each in found))

    def _members(self, entry: str) -> JsonNode:
        """Return the members of the access group that an entry names."""
        prefix, _, name = entry.partition(":")
        return self._source.config["accessGroups"][name]["members"] if prefix == "accessGroup" else JsonNode()

    def allowed(self, account: SourceAccount) -> list[str]:
        """Return the people in an account's `allowFrom`. For a login, that is whoever scanned its QR code."""
        app, own, shared = account.app, account.own, account.shared
        if app.has_logins:
            scanner, paired = account.login["userId"].text(), self.paired(account)
            return [scanner] if scanner and (scanner in paired or not paired) else []  # pairing anyone replaces them
        node = first(own["allowFrom"], own["dm"]["allowFrom"], shared["allowFrom"], shared["dm"]["allowFrom"])
        entries = self.ids(app.kind, [each for each in node.texts() if each not in app.placeholders])
        return [each for each in entries if not has_group_shape(app.kind, each)]

    def paired(self, account: SourceAccount) -> list[str]:
        section = account.app.section
        names = [f"{section}-{account.id}", *([section] if account.id == DEFAULT else [])]
        files = [self._source.document(self._source.root / "credentials" / f"{x}-allowFrom.json") for x in names]
        from_files = [entry for file in files for entry in file["allowFrom"].texts()]
        return self.ids(account.app.kind, [*self._paired.get((section, account.id), []), *from_files])

    def owners(self, account: SourceAccount, admitted: list[str], is_the_only_app: bool) -> list[str]:
        """Return an account's owners. An id without its app must be known in this one, since ids repeat across apps."""
        app, found = account.app, []
        for entry in self.named_owners:
            for each in self.ids(app.kind, [entry]):
                if entry[0] == "+":
                    is_here = app.kind == "whatsapp"
                elif app.has_logins and admitted:  # such a bot is in one person's phone, where no other owner finds it
                    is_here = each in admitted
                else:
                    is_here = each in admitted or self._is_meant_for(app, entry, each, is_the_only_app)
                if is_here and is_person(app.kind, each):
                    found.append(each)
                    self.placed.add(entry)
        return list(dict.fromkeys(found))

    def _is_meant_for(self, app: SourceApp, entry: str, person: str, is_the_only_app: bool) -> bool:
        if not app.has_free_ids:
            return ":" in entry or is_the_only_app
        # Any other app's id would pass for one of these, also that of an app which is off or which yabby lacks.
        sections = {kind_named(name) for name, _ in self._source.config["channels"].items()} - {"defaults"}
        members = self.ids(app.kind, _of_app(self._members(entry), app.kind))
        return names_app(app.kind, entry) or person in members or (is_the_only_app and sections == {app.kind})


def _of_app(members: JsonNode, kind: str) -> list[str]:
    sections = [app.section for app in SOURCE_APPS if app.kind == kind] or [kind]
    return [entry for each in sections for entry in members[each].texts()]
