"""Decides who is let in from a channel, and as whom, and stores what they said before it is acknowledged."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from yabby.app import App, commands, directory
from yabby.app.directory import Account
from yabby.channels import ChannelError, Inbound
from yabby.core.errors import HaltedError
from yabby.core.messages import UNATTENDED, Arrival, Letter
from yabby.core.values import Address, Label
from yabby.gateway.dispatcher import QUIET_SECONDS_IF_CUT, Dispatcher, is_stop
from yabby.gateway.lines import Line
from yabby.gateway.unpacking import clean_name

GUEST_MESSAGES_AN_HOUR = 120

_PAIRING = "I talk only to people whom my owner has let in. They can do that with: yabby pairing approve {}"
_NOT_HERE = "That works only in the owner's direct chat. Here there are /stop, /help and a plain /new."
_TOO_MANY = f"That is more than {GUEST_MESSAGES_AN_HOUR} messages in an hour, so I pass over them for a while."


@dataclass(frozen=True)
class _Admitted:
    agent: str
    key: str
    chat: Address
    arrival: Arrival | None = None
    notice: str | None = None


def _author(message: Inbound, is_owner: bool) -> str:
    """As the model is told."""
    sender = "your owner" if is_owner else f"“{clean_name(message.sender_name) or message.sender}”, a guest"
    if message.forwarded_from is None:
        return sender
    return f"“{clean_name(message.forwarded_from)}”, forwarded by {sender}"


class Reception:
    def __init__(self, app: App, dispatcher: Dispatcher) -> None:
        self._app, self._store, self._dispatcher = app, app.store, dispatcher
        self._going_on: dict[tuple[Address, str], datetime] = {}
        """Only the first part of an album or a long paste has the mention."""

    def accept(self, line: Line, messages: Sequence[Inbound]) -> None:
        self._app.refresh()
        if not (account := directory.accounts(self._app.config.settings).get(line.name)):
            raise ChannelError("It is not in the settings.")  # perhaps only while they are being saved
        inbox, table = self._store.inbox, account.table
        new = {x.id: x for x in messages if not x.from_bot and not inbox.session_of(line.name, x.id)}.values()
        strangers = [x for x in new if not x.in_group and x.sender not in (*table.owners, *table.guests)]
        admitted = [(x, found) for x in new if x not in strangers and (found := self._admit(account, x))]
        for chat_id in {x.chat for x in new if x.in_group and x.mentioned and x.sender in table.owners}:
            line.groups_met[chat_id] = None
        for _, each in admitted:  # before any write, which a full disk would refuse
            if each.arrival and is_stop(each.arrival):
                self._dispatcher.interrupt(each.agent, each.key, each.arrival)
        with self._store.transaction():
            for message, each in admitted:
                self._keep(account, message, each)
            if line.channel and not line.channel.personal:
                for message in [x for x in new if x.in_group and x.mentioned and x.chat not in table.groups]:
                    self._mark_as_seen(account, message)
                for message in strangers:
                    self._turn_away(account, message)
        for _, each in admitted:
            self._dispatcher.wake(each.agent, each.key)

    def _turn_away(self, account: Account, message: Inbound) -> None:
        self._mark_as_seen(account, message)
        if code := self._store.pairings.request(account.name, message.sender, clean_name(message.sender_name)):
            chat = account.address(message.chat)
            self._store.outbox.post(account.table.agent, chat, Letter.notice(_PAIRING.format(code)))

    def _mark_as_seen(self, account: Account, message: Inbound) -> None:
        """Or an app's history would bring it again, once its sender or its group has been let in."""
        if self._said_this_hour(account, message) < GUEST_MESSAGES_AN_HOUR:
            self._store.inbox.add(account.name, message.id, message.sender, "", "", None)

    def _said_this_hour(self, account: Account, message: Inbound) -> int:
        return self._store.inbox.count_from(account.name, message.sender, self._app.clock.now() - timedelta(hours=1))

    def _admit(self, account: Account, message: Inbound) -> _Admitted | None:
        chat = account.address(message.chat, message.thread)
        agent, key = account.agent_for(chat), account.session_key(chat)
        is_owner = message.sender in account.table.owners
        public = message.in_group or not is_owner
        is_own_words = message.forwarded_from is None
        command = commands.parse(message.text) if is_own_words and not message.attachments else None
        if command and command.may_be_a_skill and not public and (message.quoted or message.quoted_attachments):
            command = None  # what it quotes is the skill's input
        if public == chat.private:  # an id that the settings give to a person and to a group
            return None
        cuts_in = bool(is_owner and command and command.name == "stop" and self._dispatcher.is_running(agent, key))
        if message.in_group and not (message.chat in account.table.groups and self._is_for_us(chat, message, cuts_in)):
            return None
        text = message.text
        if command and public:
            may_start_afresh = not command.argument and (is_owner or not message.in_group)
            if command.name not in commands.PUBLIC or (command.name == "new" and not may_start_afresh):
                return _Admitted(agent, key, chat, notice=_NOT_HERE)
            text = f"/{command.name}"
        elif command and command.name in ("approve", "deny"):
            agent, key = self._asker(commands.answer_in(command.argument)[0], chat, (agent, key))
        own = [each.model_copy(update={"is_senders": True}) for each in message.attachments]
        arrival = Arrival(
            text=text,
            label=Label.OWNER if is_owner and is_own_words else Label.UNTRUSTED,
            sender="" if is_own_words and not public else _author(message, is_owner),
            quoted=message.quoted,
            attachments=() if command else (*message.quoted_attachments, *own),
            chat=chat,
            public=public,
            command=bool(command),
            continues=message.continues,
        )
        return _Admitted(agent, key, chat, self._app.config.secrets.masked(arrival))

    def _is_for_us(self, chat: Address, message: Inbound, cuts_in: bool) -> bool:
        """In a group: it mentions the bot, goes on from a message that did, or `cuts_in` with the owner's stop."""
        now = self._app.clock.now()
        if not (message.mentioned or cuts_in or now < self._going_on.get((chat, message.sender), now)):
            return False
        self._going_on = {x: at for x, at in self._going_on.items() if at > now}
        self._going_on[chat, message.sender] = now + timedelta(seconds=QUIET_SECONDS_IF_CUT * message.continues)
        return True

    def _asker(self, approval: str, chat: Address, own: tuple[str, str]) -> tuple[str, str]:
        """The session that an answer is for. A webhook's run or a group asks in the owner's chat too."""
        if approval:
            return self._app.asker(approval) or own
        askers = {(x.agent, x.session) for x in self._app.approvals() if x.agent in self._app.config.agents}
        places = {x: self._app.session(x[1], x[0]).standing.turn.chat for x in askers}
        here = {x for x, place in places.items() if place == UNATTENDED or chat.covers(place)}
        return here.pop() if own not in askers and len(here) == 1 else own

    def _keep(self, account: Account, message: Inbound, admitted: _Admitted) -> None:
        inbox, agent, key = self._store.inbox, admitted.agent, admitted.key
        arrival, notice = admitted.arrival, admitted.notice
        if message.sender not in account.table.owners:
            count = self._said_this_hour(account, message)
            if count >= GUEST_MESSAGES_AN_HOUR:
                arrival, notice = None, _TOO_MANY if count == GUEST_MESSAGES_AN_HOUR else None
        if arrival and not arrival.command and self._app.is_halted and not inbox.waiting(agent, key):
            notice = f"{'I am paused.' if arrival.public else HaltedError()} Your messages are kept until then."
        inbox.add(account.name, message.id, message.sender, agent, key, arrival)
        if notice:
            self._store.outbox.post(agent, admitted.chat, Letter.notice(notice))
