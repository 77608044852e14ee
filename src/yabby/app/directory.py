"""Who is who on the channels, and which agent and session a chat belongs to. All of it comes from the settings."""

from dataclasses import dataclass

from yabby.app.settings import ChannelTable, Settings
from yabby.channels import Credentials
from yabby.core.messages import OWNER
from yabby.core.values import Address


@dataclass(frozen=True)
class Account:
    name: str
    """The kind and the account, as in "telegram.default"."""
    table: ChannelTable

    @property
    def kind(self) -> str:
        return self.name.partition(".")[0]

    @property
    def credentials(self) -> Credentials:
        return Credentials(self.table.token, self.table.secret, self.table.api_base, self.table.options)

    def agent_for(self, chat: Address) -> str:
        bound = self.table.chats
        return (bound.get(f"{chat.chat}:{chat.thread}") or bound.get(chat.chat) or self.table.agent).lower()

    def is_private(self, chat: Address) -> bool:
        return chat.chat in self.table.owners

    def session_key(self, chat: Address) -> str:
        """The audience is part of it, so an owner who becomes a guest leaves their conversation behind."""
        audience = "" if self.is_private(chat) else "group" if chat.chat in self.table.groups else "guest"
        return ":".join(filter(None, (self.name, audience, chat.chat, chat.thread)))

    def chats_of(self, agent: str) -> list[Address]:
        """Those that the agent can write to, the owners' first."""
        ids = dict.fromkeys([*self.table.owners, *self.table.groups, *self.table.guests, *self.table.chats])
        chats = [Address(channel=self.name, chat=x.partition(":")[0], thread=x.partition(":")[2]) for x in ids]
        known = {*self.table.owners, *self.table.groups, *self.table.guests}
        return [x for x in chats if x.chat in known and agent in (self.agent_for(x), self.table.agent.lower())]


def accounts(settings: Settings) -> dict[str, Account]:
    tables = {f"{kind}.{name}": table for kind, named in settings.channels.items() for name, table in named.items()}
    return {name: Account(name, table) for name, table in tables.items()}


def owner_chat(settings: Settings, agent: str) -> Address:
    """The agent's first owner on a channel. For an agent without one, the first owner of any account."""
    every = accounts(settings).values()
    own = [chat for account in every for chat in account.chats_of(agent) if account.is_private(chat)]
    others = [Address(channel=account.name, chat=owner) for account in every for owner in account.table.owners]
    return next(iter([*own, *others]), OWNER)
