"""Works out from the settings who may write on each channel, and which agent and session a chat belongs to."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from yabby.channels import Credentials
from yabby.channels.specs import CHANNEL_SPECS
from yabby.config.home import MAIN, Home
from yabby.config.schema import ChannelTable, Settings
from yabby.core.errors import UsageError
from yabby.core.messages import OWNER
from yabby.core.notices import Notice
from yabby.core.values import Address


@dataclass(frozen=True)
class ChannelAccount:
    name: str
    """The kind and the account, as in "telegram.default"."""
    table: ChannelTable

    @property
    def kind(self) -> str:
        return self.name.partition(".")[0]

    @property
    def credentials(self) -> Credentials:
        table = self.table
        return Credentials(
            table.token, table.secret, table.api_base, table.options, table.app_id, table.app_token, table.encrypt_key
        )

    def credentials_in(self, home: Home) -> Credentials:
        return replace(self.credentials, folder=home.chat_apps / self.name)

    def address(self, chat: str, thread: str = "") -> Address:
        return Address(channel=self.name, chat=chat, thread=thread, private=chat in self.table.owners)

    def admits(self, chat: Address) -> bool:
        """Whether the chat still has the access that it had when its address was made."""
        return chat.chat in (self.table.owners if chat.private else self._allowed_ids())

    def agent_for(self, chat: Address) -> str:
        bound = self.table.chats
        return (bound.get(f"{chat.chat}:{chat.thread}") or bound.get(chat.chat) or self.table.agent).lower()

    def session_key(self, chat: Address) -> str:
        """Return the chat's session key. It names the audience, so an owner who becomes a guest starts afresh."""
        audience = "" if chat.private else "group" if chat.chat in self.table.groups else "guest"
        return ":".join(filter(None, (self.name, audience, chat.chat, chat.thread)))

    def chats_of(self, agent: str) -> list[Address]:
        """Return the chats that the agent can write to, the owners' first."""
        ids = dict.fromkeys([*self._allowed_ids(), *self.table.chats])
        chats = [self.address(*each.partition(":")[::2]) for each in ids]
        return [x for x in chats if self.admits(x) and agent in (self.agent_for(x), self.table.agent.lower())]

    def require_own_bot(self, every: Iterable["ChannelAccount"]) -> None:
        """Raise `UsageError` if another account logs in as the same bot. An app's first credential names the bot."""
        for field in CHANNEL_SPECS[self.kind].fields[:1] if self.kind in CHANNEL_SPECS else ():
            for other in (x for x in every if x.kind == self.kind and x.name != self.name):
                if getattr(other.table, field.key) == getattr(self.table, field.key):
                    template = "That is the bot of {name}. Each account needs a bot of its own."
                    raise UsageError(Notice(template, name=other.name))

    def id_problems(self) -> Iterator[str]:
        """Yield a warning for each id that can match nobody."""
        spec = CHANNEL_SPECS.get(self.kind)
        shapes = {"owners": spec.person, "guests": spec.person, "groups": spec.group} if spec else {}
        for key, shape in shapes.items():
            if not shape:
                if self.table.groups:
                    yield Notice(
                        "{setting} has no effect: that app lets no bot into a group.",
                        setting=f"channels.{self.name}.{key}",
                    )
                continue
            for each in [x for x in getattr(self.table, key) if not re.fullmatch(shape.pattern, x)]:
                setting, value = f"channels.{self.name}.{key}", each
                yield Notice.sentences(
                    Notice(
                        "{setting} has {value}, which is no id like {example}.",
                        setting=setting,
                        value=repr(value),
                        example=shape.example,
                    ),
                    self._how_to_find(key),
                )

    def _how_to_find(self, key: str) -> str:
        if key == "groups":
            return Notice("To find it, mention the bot there, then run `yabby status`.")
        if CHANNEL_SPECS[self.kind].uses_phone_numbers:
            return Notice("To find it, take their number with its country code.")
        return Notice("To find it, have them write to the bot, then run `yabby pairing list`.")

    def _allowed_ids(self) -> list[str]:
        return [*self.table.owners, *self.table.groups, *self.table.guests]


def accounts(settings: Settings) -> dict[str, ChannelAccount]:
    tables = {f"{kind}.{name}": table for kind, named in settings.channels.items() for name, table in named.items()}
    return {name: ChannelAccount(name, table) for name, table in tables.items()}


def chat_named(known: Iterable[Address], name: str) -> Address | None:
    """Find a chat by its id, with or without its channel. "owner", or a channel alone, means the first owner's."""
    for chat in known:
        kind, place = chat.channel.partition(".")[0], str(chat).partition(":")[2]
        names = [place, str(chat), f"{kind}:{place}", *(["owner", kind, chat.channel] if chat.private else [])]
        if name.strip().lower() in map(str.lower, names):
            return chat
    return None


def is_access_revoked(settings: Settings, chat: Address | None) -> bool:
    """Whether the chat has lost its access. A missing account does not count: that is more often a typing slip."""
    return bool(chat and (account := accounts(settings).get(chat.channel)) and not account.admits(chat))


def _private_chats(every: Iterable[ChannelAccount], agent: str) -> list[Address]:
    return [chat for account in every for chat in account.chats_of(agent) if chat.private]


def owner_chat(settings: Settings, agent: str) -> Address:
    """Return the chat of the agent's first owner, or else of main's. Another agent's owner may be another person."""
    every = accounts(settings).values()
    for name in (agent, MAIN):
        own = _private_chats(every, name)
        # An agent that has only a group belongs to the owners of that group's account.
        hosts = [x.address(owner) for x in every if x.chats_of(name) for owner in x.table.owners]
        if own or hosts:
            return [*own, *hosts][0]
    return OWNER


def first_owner_chats(settings: Settings, agent: str) -> list[Address]:
    """Return the chats that count as one person's: in each app, those of the agent's first owner there."""
    firsts = [(each, each.address(each.table.owners[0])) for each in accounts(settings).values() if each.table.owners]
    own = [(account.kind, chat) for account, chat in firsts if account.agent_for(chat) == agent]
    people = {kind: chat.chat for kind, chat in reversed(own)}
    return [chat for kind, chat in own if chat.chat == people[kind]]


def other_chats_of_owner(settings: Settings, chat: Address) -> list[Address]:
    """Return the same person's other chats with the same agent. Only a first owner's are known."""
    account = accounts(settings).get(chat.channel)
    every = first_owner_chats(settings, account.agent_for(chat)) if account else []
    return [each for each in every if not each.covers(chat)] if any(each.covers(chat) for each in every) else []


def is_web_app_user(settings: Settings, chat: Address) -> bool:
    """Whether a chat is with the main agent's first owner, who is taken to be the one whose browsers get pushes."""
    kind, firsts = chat.channel.partition(".")[0], first_owner_chats(settings, MAIN)
    return chat.private and any((each.channel.partition(".")[0], each.chat) == (kind, chat.chat) for each in firsts)


def rebound(settings: Settings, agent: str, chat: Address) -> Address:
    """Return the agent's own chat in place of an owner's chat whose account now belongs to another agent."""
    own = _private_chats(accounts(settings).values(), agent)
    if not chat.private or any(each.covers(chat) for each in own):
        return chat
    return next((each for each in own if each.chat == chat.chat), own[0] if own else chat)


def belongs_to_main_owner(settings: Settings, agent: str, session: str) -> bool:
    """Whether a session is with the person who runs this yabby. Another agent's owner may be another person."""
    account, _, place = session.partition(":")
    if agent == MAIN or account not in (every := accounts(settings)):
        return True
    person, kind = place.partition(":")[0], every[account].kind
    return any(
        each.kind == kind and person in each.table.owners and each.agent_for(each.address(person)) == MAIN
        for each in every.values()
    )


def admin_chat(settings: Settings) -> Address:
    """Return the chat for faults of the whole gateway: that of main's owner, or else of any owner."""
    anyone = [account.address(owner) for account in accounts(settings).values() for owner in account.table.owners]
    return next(iter(anyone), OWNER) if (chat := owner_chat(settings, MAIN)) == OWNER else chat
