"""`Notifier`: sends the owner a notice that is no part of a session's journal."""

from dataclasses import dataclass
from secrets import token_hex

from yabby.config import routing
from yabby.config.home import MAIN
from yabby.config.source import ConfigSource
from yabby.core.cards import Card
from yabby.core.messages import OWNER, InboxMessage, OutboxMessage
from yabby.core.notices import Notice
from yabby.core.values import Address, Label
from yabby.shared.host_process import HostProcess
from yabby.store.store import Store


@dataclass
class Notifier:
    _config: ConfigSource
    _store: Store
    _process: HostProcess

    def send(
        self,
        notice: Notice,
        agent: str = MAIN,
        to: Address = OWNER,
        *,
        hold: str | None = None,
        key: str | None = None,
        quiet: bool = False,
        unprompted: bool = False,
    ) -> None:
        """Put a notice in the outbox, with secrets masked. It can be part of a transaction.

        `hold` is the id of a held change that it asks about. A notice with a `key` is sent only once. An
        `unprompted` one goes another way if its chat takes no messages.
        """
        message = OutboxMessage.notice(self._config.current.secrets.mask(notice), hold)
        self._store.outbox.add(agent, to, message.model_copy(update={"quiet": quiet, "unprompted": unprompted}), key)

    def report(
        self,
        notice: Notice,
        agent: str,
        to: Address = OWNER,
        session: str = "",
        key: str | None = None,
        quiet: bool = False,
    ) -> None:
        """Send a notice about unattended work, and keep it in a chat of the web app.

        That is the chat of `session`, or else that of the chat app which gets the notice, or else the main chat.
        """
        config = self._config.current
        chat = to if to.channel else routing.owner_chat(config.settings, agent)
        if not session and (account := config.accounts.get(chat.channel)) and account.agent_for(chat) == agent:
            session = account.session_key(chat)
        notice, session = config.secrets.mask(notice), session or MAIN
        message = OutboxMessage(kind="notice", text=notice, quiet=quiet, session=session, unprompted=True)
        self._store.outbox.add(agent, to, message, key)
        if agent in config.agents:
            copy = InboxMessage(text="", label=Label.OWNER, wakes=False, report=True, notice=notice)
            self._store.inbox.add("report", token_hex(8), "", agent, session, copy)
            self._process.gateway.dispatch(agent, session)

    def send_card(self, card: Card, to: Address = OWNER) -> None:
        """Send an approval card that has no chat of its own, unless it has been sent already."""
        self._store.outbox.add(card.agent, to, OutboxMessage.card(card), f"card-{card.id}")

    def alert(self, notice: Notice) -> None:
        """Tell the owner of a fault that may break the outbox, such as a full disk. Held-up work is retried."""
        self._process.gateway.retry_soon()
        self._process.gateway.alert(notice)

    def alert_held_up(self, cause: Exception | str) -> None:
        self.alert(Notice("Work is held up, and will be tried again. {cause}", cause=cause))
