"""Reads who may write to an account. Only those whom OpenClaw names as owners become owners."""

import re
from collections.abc import Iterable

from yabby.channels.specs import CHANNEL_SPECS, phone_number
from yabby.importers.openclaw.source_home import SourceHome

ANYONE = "*"
_KINDS = {"tg": "telegram", "lark": "feishu"}
_PREFIX = re.compile(r"(?:(?:user|group|channel|room|chat|dm|direct|open_id|chat_id):)+", re.I)


def kind_named(name: str) -> str:
    return _KINDS.get(name.lower(), name.lower())


def bare_id(kind: str, text: str) -> str:
    """Return an id as yabby writes it. An id of another app keeps its prefix, and so matches nobody."""
    prefix, _, rest = text.strip().partition(":")
    text = rest.strip() if rest and kind_named(prefix) == kind_named(kind) else text.strip()
    text = re.sub(r"^<[@#]!?(\w+)>$", r"\1", text[found.end() :] if (found := _PREFIX.match(text)) else text)
    if kind == "whatsapp":
        return phone_number(text)
    if kind == "line":  # OpenClaw's session keys are in lower case
        return text[:1].upper() + text[1:]
    return text.upper() if kind == "slack" and re.search(r"\d", text) else text


def chat_and_thread(kind: str, text: str) -> tuple[str, str]:
    chat, *thread = re.split(r":(?:topic|thread):|(?<=\d):(?=\d+$)", text, maxsplit=1)
    topic = thread[0].rpartition(":")[2] if thread else ""
    return bare_id(kind, chat), "" if (kind, topic) == ("telegram", "1") else topic


def is_person(kind: str, text: str) -> bool:
    return kind in CHANNEL_SPECS and bool(re.fullmatch(CHANNEL_SPECS[kind].person.pattern, text))


def is_group(kind: str, text: str) -> bool:
    shape = CHANNEL_SPECS[kind].group if kind in CHANNEL_SPECS else None
    return bool(shape and re.fullmatch(shape.pattern, text))


class Senders:
    def __init__(self, source: SourceHome) -> None:
        self._source = source
        self.named_owners = source.config["commands"]["ownerAllowFrom"].texts()
        self.placed: set[str] = set()
        """The named owners that have become an account's owner."""
        self._paired: dict[tuple[str, str], list[str]] = {}
        for row in source.state("channel_pairing_allow_entries"):
            key = (str(row.get("channel_key")), str(row.get("account_id") or "default").lower())
            self._paired.setdefault(key, []).append(str(row.get("entry")))

    def ids(self, kind: str, entries: Iterable[str]) -> list[str]:
        found = []
        for each in entries:
            members = self._source.config["accessGroups"][each.removeprefix("accessGroup:")]["members"]
            is_a_list = each.startswith("accessGroup:") and members
            found += [*members[kind].texts(), *members[ANYONE].texts()] if is_a_list else [each]
        return list(dict.fromkeys(bare_id(kind, each) for each in found))

    def paired(self, kind: str, account: str) -> list[str]:
        names = [f"{kind}-{account}-allowFrom.json", *([f"{kind}-allowFrom.json"] if account == "default" else [])]
        files = [self._source.document(self._source.root / "credentials" / each) for each in names]
        from_files = [entry for file in files for entry in file["allowFrom"].texts()]
        return self.ids(kind, [*self._paired.get((kind, account), []), *from_files])

    def owners(self, kind: str, admitted: list[str], is_the_only_app: bool) -> list[str]:
        """Return an account's owners. An id without its app must be known in this one, since ids repeat across apps."""
        found = []
        for entry in self.named_owners:
            for each in self.ids(kind, [entry]):
                is_of_this_app = ":" in entry or each in admitted or is_the_only_app
                if is_person(kind, each) and (kind == "whatsapp" if entry[0] == "+" else is_of_this_app):
                    found.append(each)
                    self.placed.add(entry)
        return list(dict.fromkeys(found))
