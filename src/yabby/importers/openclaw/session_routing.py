"""Decides whose each imported turn is, and so which of yabby's sessions it goes into.

OpenClaw can keep all direct chats in one session. yabby never does, so each turn is routed by its sender.
"""

import re
from dataclasses import dataclass, replace

from yabby.config import routing
from yabby.config.home import MAIN
from yabby.config.routing import ChannelAccount
from yabby.config.schema import Settings
from yabby.core.events import SUBAGENT_PREFIX
from yabby.importers.openclaw.channels.apps import app_named, kind_named
from yabby.importers.openclaw.channels.ids import (
    DEFAULT,
    SourceChat,
    account_name,
    bare_id,
    chat_and_thread,
    id_on,
    is_account,
    is_person,
    true_case,
)
from yabby.importers.openclaw.channels.senders import Senders
from yabby.importers.openclaw.transcripts import SourceSession
from yabby.importers.openclaw.user_messages import APPS, SourceMessage
from yabby.sessions.registry import MAX_KEY_LENGTH

ARCHIVE_PREFIX = "openclaw:"
"""The start of the key of a session that no chat uses."""

_CHAT = re.compile(r"(?:([\w-]+):(?:([\w-]+):)??)??(direct|dm|slash|group|channel|room):(.+)")
_UNATTENDED = re.compile(
    rf"(?:cron|hook|subagent|boot|acp|dreaming|{SUBAGENT_PREFIX[:-1]})[:-]|(?:.*:)?(?:heartbeat|reflection)$"
)
_OWN_CLIENTS = re.compile(r"openclaw-[\w-]+|webchat(?:-ui)?|gateway-client|cli")


@dataclass(frozen=True)
class TargetSession:
    key: str
    public: bool = False

    @property
    def archive(self) -> "TargetSession":
        return TargetSession(ARCHIVE_PREFIX + self.key.removeprefix(ARCHIVE_PREFIX), self.public)


def is_unattended(session: SourceSession) -> bool:
    return bool(_UNATTENDED.match(session.key))


def is_relayed(session_key: str) -> bool:
    """Whether it is from an early DingTalk plugin, which passed anyone's messages to the chat API as the owner's."""
    return "dingtalk-connector" in session_key.partition("openai-user:")[2]


def chat_of(session: SourceSession) -> SourceChat | None:
    """Return the chat that a session's key names. Keys are in lower case, and the session's route is not."""
    if not (chat := _chat_in_key(session)) or not app_named(chat.app).has_mixed_case:
        return chat
    metadata = session.metadata
    origin = metadata["delivery"]["origin"] or metadata["origin"]
    addresses = (_route(session)[2], origin["to"].text(), origin["from"].text(), metadata["groupId"].text())
    spellings = [x for each in addresses if not (x := bare_id(chat.app, each)).islower()]
    # These apps have no threads. What follows a group's id is the member, if each had a session of their own.
    return replace(chat, id=true_case(chat.app, chat.id.partition(":")[0], spellings), thread="")


def _chat_in_key(session: SourceSession) -> SourceChat | None:
    app, account, _ = _route(session)
    if found := _CHAT.fullmatch(session.key):
        app, account = kind_named(found[1] or app), found[2] or account
        return SourceChat(app, account, *chat_and_thread(app, found[4]), found[3] in ("group", "channel", "room"))
    prefix, _, rest = session.key.partition(":")
    is_group = session.metadata["chatType"].text() in ("group", "channel", "room")
    if prefix in APPS and rest:
        is_group = is_group or rest[0] == "-" or "@g.us" in rest
        return SourceChat(kind_named(prefix), account, *chat_and_thread(prefix, rest), is_group)
    return SourceChat(app, account, *chat_and_thread(app, _route(session)[2]), True) if is_group else None


def _route(session: SourceSession) -> tuple[str, str, str]:
    """Return the app, the account and the chat that a session last answered in."""
    metadata = session.metadata
    route = metadata["delivery"]["context"] or metadata["deliveryContext"]
    origin = metadata["delivery"]["origin"] or metadata["origin"]
    app = kind_named(route["channel"].text() or metadata["lastChannel"].text() or origin["provider"].text())
    account = route["accountId"].text() or metadata["lastAccountId"].text() or origin["accountId"].text()
    to = route["to"].text() or metadata["lastTo"].text() or origin["to"].text()
    is_from_a_person = not app_named(app).has_free_ids and is_person(app, bare_id(app, origin["from"].text()))
    if is_from_a_person and not is_person(app, bare_id(app, to)):
        to = origin["from"].text()  # in some apps a direct chat has an id of its own
    return ("", "", "") if app in ("webchat", "internal") else (app, account_name(account), to)


class SessionRouter:
    def __init__(self, session: SourceSession, settings: Settings, senders: Senders, main_key: str) -> None:
        self.session, self._senders = session, senders
        self._accounts = list(routing.accounts(settings).values())
        self._chat, (self._app, self._account, to) = chat_of(session), _route(session)
        self._archive = TargetSession(_key(ARCHIVE_PREFIX + (session.key or "earlier")))
        self._own = TargetSession(_key(MAIN if session.key == main_key else session.key.removeprefix("openai-user:")))
        self._owner, self._is_main = "", session.key.partition(":thread:")[0] == main_key
        self._is_owners = bool(session.key)
        """Whether a message that names no sender is taken for the owner's."""
        if self._chat:
            self._app, self._account = self._chat.app, self._chat.account
            if account := self._account_in(self._app):
                self._chat = replace(self._chat, id=id_on(account, self._chat.id))
            self._is_owners = not self._chat.is_group and self._is_owner(self._app, self._chat.id)
        elif self._app and to:
            person = bare_id(self._app, to)
            self._is_owners, account = self._is_owner(self._app, person), self._account_in(self._app)
            is_answered_here = account and account.agent_for(account.address(person)) == session.agent.name
            name, _, thread = session.key.partition(":thread:")
            if self._is_owners and is_answered_here and name == main_key:
                chat = SourceChat(self._app, self._account, person, thread.rpartition(":")[2], False)
                self._own, self._owner = self._session_for_chat(chat), person
        if not session.key:
            self._own = self._archive

    def _account_in(self, app: str) -> ChannelAccount | None:
        of_the_app = [each for each in self._accounts if kind_named(each.kind) == app]
        named = [each for each in of_the_app if self._account and is_account(self._account, each.name)]
        named.sort(key=lambda each: each.name.endswith(f".{DEFAULT}"))
        return next(iter(named or (of_the_app if self._account in ("", DEFAULT) or app != self._app else [])), None)

    def _is_owner(self, app: str, person: str) -> bool:
        if account := self._account_in(app):
            return person in account.table.owners
        named = [each for each in self._senders.named_owners if kind_named(each.partition(":")[0]) == app]
        return person.lower() in [each.lower() for each in self._senders.ids(app, named) if each != "*"]

    def _session_for_chat(self, chat: SourceChat) -> TargetSession:
        is_private = not chat.is_group and self._is_owner(chat.app, chat.id)
        if not (account := self._account_in(chat.app)) or not chat.id:
            kind = "group" if chat.is_group else "direct"
            name = ":".join(filter(None, (chat.app, kind, chat.id, chat.thread)))
            return TargetSession(_key(ARCHIVE_PREFIX + name), not is_private)
        # A group that is not listed gets the key that it will have once it is.
        table = account.table.model_copy(update={"groups": [chat.id] if chat.is_group else []})
        address = account.address(chat.id, chat.thread).model_copy(update={"private": is_private})
        return TargetSession(_key(replace(account, table=table).session_key(address)), not is_private)

    def _sender(self, incoming: SourceMessage) -> tuple[str, str]:
        """Return the sender's app and id. Older transcripts do not name the app."""
        if self._is_from_own_client(incoming):
            return "", ""
        if not incoming.sender:
            return self._only_sender(incoming.app)
        known = [x for x in self._accounts if bare_id(x.kind, incoming.sender) in (*x.table.owners, *x.table.guests)]
        apps = [kind_named(each.kind) for each in known]
        app = incoming.app or (apps[0] if apps and self._app not in apps and not self._chat else self._app)
        person = bare_id(app, incoming.sender)
        # The name of a web user would pass for a free id, so there the person must be known too.
        is_of_the_app = is_person(app, person) and bool(not app_named(app).has_free_ids or self._chat or app in apps)
        is_a_web_user = incoming.is_owners and not incoming.app and not is_of_the_app
        return ("", "") if is_a_web_user else (app, person)

    def _is_from_own_client(self, incoming: SourceMessage) -> bool:
        """Whether it came from the terminal or the web. Where ids are free, a person can have such a client's name."""
        app = incoming.app or (self._chat.app if self._chat else "")
        return app == "webchat" or (bool(_OWN_CLIENTS.fullmatch(incoming.sender)) and not app_named(app).has_free_ids)

    def _only_sender(self, app: str) -> tuple[str, str]:
        """Return the sender in an app that names none, if nobody but one owner can write there."""
        tables = [each.table for each in self._accounts if each.kind == app]
        owners = {owner for each in tables for owner in each.owners}
        is_certain = len(owners) == 1 and all(each.owners and not each.guests for each in tables)
        return (app, owners.pop()) if is_certain and not (self._chat or app_named(app).names_senders) else ("", "")

    def chat_app_of(self, incoming: SourceMessage, has_chat_apps: bool) -> str | None:
        """Return a message's chat app: None for the terminal or the web, and empty if it may be any chat app."""
        if self._is_from_own_client(incoming):
            return None
        if app := incoming.app or (self._chat.app if self._chat else self._sender(incoming)[0]):
            return app
        return "" if self._chat or self._app or (has_chat_apps and self._is_main) else None

    def is_a_strangers(self, incoming: SourceMessage) -> bool:
        app, person = self._sender(incoming)
        if person and (self._account_in(app) or incoming.is_owners is None):
            return not self._is_owner(app, person)
        could_be_anyones = not (self._chat or incoming.is_owners or app_named(incoming.app).names_senders)
        return (incoming.is_owners is False or could_be_anyones) and not incoming.is_routine

    def route(self, incoming: SourceMessage | None, is_shared: bool) -> tuple[TargetSession, bool]:
        """Return a turn's session, and whether an owner surely began it. `is_shared` says that others write here."""
        if is_relayed(self.session.key):
            return self._archive, False
        app, person = self._sender(incoming) if incoming else ("", "")
        is_named_owner = bool(incoming and (person or incoming.is_owners) and not self.is_a_strangers(incoming))
        if self._chat:
            is_owners = self._is_owners and not (incoming and person and self.is_a_strangers(incoming))
            return self._session_for_chat(self._chat), is_owners or (self._chat.is_group and is_named_owner)
        if incoming and self.is_a_strangers(incoming):
            if person and self.session.key:
                return self._session_for_chat(SourceChat(app, self._account, person, "", False)), False
            return TargetSession(_key(f"{self._archive.key}:others"), public=bool(person)), False
        if is_named_owner:
            is_another_owner = self._owner and app == self._app and person not in ("", self._owner)
            lacks_session = not self._is_owners and self.session.key and person and self._account_in(app)
            if is_another_owner or lacks_session:
                return self._session_for_chat(SourceChat(app, self._account, person, "", False)), True
            return self._own, True
        return (self._own, not is_shared) if self._is_owners else (self._archive, False)


def _key(text: str) -> str:
    return "".join(x if x.isprintable() else "_" for x in text)[: MAX_KEY_LENGTH - 20] or "unnamed"
