"""Turns OpenClaw's ids of people, chats and accounts into yabby's."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from yabby.channels.specs import CHANNEL_SPECS
from yabby.config.routing import ChannelAccount
from yabby.importers.config_draft import table_name
from yabby.importers.openclaw.channels.apps import app_named, kind_named

ANYONE = "*"
DEFAULT = "default"
_PREFIX = re.compile(r"(?:(?:user|group|channel|room|chat|dm|direct|c2c|open_id|chat_id):)+", re.I)


@dataclass(frozen=True)
class SourceChat:
    """A chat as OpenClaw names it."""

    app: str
    account: str
    id: str
    thread: str
    is_group: bool


def names_app(kind: str, text: str) -> bool:
    """Whether an id has this app's name before it."""
    prefix, _, rest = text.strip().partition(":")
    return bool(rest) and kind_named(prefix) == kind_named(kind)


def bare_id(kind: str, text: str) -> str:
    """Return an id as yabby writes it. An id of another app keeps its prefix, and so matches nobody."""
    text = (text.partition(":")[2] if names_app(kind, text) else text).strip()
    text = re.sub(r"^<[@#]!?(\w+)>$", r"\1", text[found.end() :] if (found := _PREFIX.match(text)) else text)
    return app_named(kind).spell(text)


def chat_and_thread(kind: str, text: str) -> tuple[str, str]:
    chat, *thread = re.split(r":(?:topic|thread):|(?<=\d):(?=\d+$)", text, maxsplit=1)
    topic = thread[0].rpartition(":")[2] if thread else ""
    return bare_id(kind, chat), "" if topic == app_named(kind).general_topic else topic


def may_have_lost_case(kind: str, text: str) -> bool:
    return app_named(kind).has_mixed_case and text.islower()


def true_case(kind: str, text: str, known: Iterable[str]) -> str:
    """Return the first known id of which `text` is the lower case, as in a session key, or else `text` itself."""
    return next((each for each in known if each.lower() == text), text) if may_have_lost_case(kind, text) else text


def id_on(account: ChannelAccount, text: str) -> str:
    """Return an id in the case that it has on an account. If it could be a guest's or an owner's, it is the guest's."""
    table = account.table
    return true_case(account.kind, text, [*table.guests, *table.groups, *table.owners])


def is_person(kind: str, text: str) -> bool:
    if app_named(kind).has_free_ids and (text.startswith("@") or has_group_shape(kind, text)):
        return False
    return kind in CHANNEL_SPECS and bool(re.fullmatch(CHANNEL_SPECS[kind].person.pattern, text))


def is_group(kind: str, text: str) -> bool:
    shape = CHANNEL_SPECS[kind].group if kind in CHANNEL_SPECS else None
    return bool(shape and re.fullmatch(shape.pattern, text))


def has_group_shape(kind: str, text: str) -> bool:
    """Whether an id is a group's, in an app in which a person's id can be almost anything."""
    shape = app_named(kind).group_shape
    return bool(shape and re.fullmatch(shape, text))


def account_name(account_id: str) -> str:
    """Return an account's id as the name of a table. DingTalk's plugin calls the default account `__default__`."""
    return DEFAULT if account_id in ("", "__default__") else table_name(account_id)


def is_account(account_id: str, channel: str) -> bool:
    """Whether OpenClaw's id means this account, such as "wechat.default". An only login is renamed to the default."""
    kind, _, name = channel.partition(".")
    return name == account_name(account_id) or (name == DEFAULT and app_named(kind).has_logins)
