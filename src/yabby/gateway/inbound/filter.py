"""`InboundFilter`: decides who is let in from a chat app, and stores their messages before they are acknowledged."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from functools import partial

from yabby.channels import ChannelError, Inbound
from yabby.config import routing
from yabby.config.routing import ChannelAccount
from yabby.config.source import ConfigSource
from yabby.core.cards import Card
from yabby.core.errors import HaltedError, YabbyError
from yabby.core.events import Answer
from yabby.core.language.short_answers import card_answer_in
from yabby.core.links import links_in
from yabby.core.messages import NO_WORDS, UNATTENDED, InboxMessage
from yabby.core.notices import Notice
from yabby.core.protocols import Clock
from yabby.core.text import format_moment
from yabby.core.values import Address, Label
from yabby.features.approvals.answer import answer_in
from yabby.features.approvals.word_answers import command_for, command_of
from yabby.gateway.channel_supervisor import AccountConnection
from yabby.gateway.inbound.attachments import clean_name
from yabby.gateway.inbound.dispatcher import QUIET_SECONDS_IF_CUT, Dispatcher
from yabby.gateway.inbound.edits import MessageEdits
from yabby.gateway.inbound.holds import InboxHolds
from yabby.gateway.inbound.key_messages import KeyMessages
from yabby.sessions.chat_commands import ChatCommands
from yabby.sessions.registry import Sessions
from yabby.shared.halt import HaltSwitch
from yabby.shared.host_process import HostProcess
from yabby.shared.notifier import Notifier
from yabby.shared.open_approvals import OpenApprovals
from yabby.shared.pasted_keys import CleanedMessage, PastedKeys
from yabby.store.event_reader import SessionName
from yabby.store.inbox import Original
from yabby.store.store import Store

GUEST_MESSAGES_AN_HOUR = 120

_LOOK_BACK = timedelta(days=30)  # for a message from before a gap

_PAIRING = (
    "I talk only to people whom my owner has let in. They can do that with /pair {code} in their own chat, or with: "
    "yabby pairing approve {code}"
)
_MISSED = "I was offline until {time}, and this app keeps no messages for me. If you wrote, send it again."
_NOT_HERE = Notice("That works only in the owner's direct chat. Here there are /stop, /help and a plain /new.")
_TOO_MANY = Notice(
    "That is more than {n} messages in an hour, so I pass over them for a while.", n=GUEST_MESSAGES_AN_HOUR
)
_EDIT_IS_NO_COMMAND = Notice("An edit runs no command and answers no request for approval. Send it as a new message.")
_EDIT_OF_A_SECRET = Notice("That message held a key, so the model is not shown your edit. Send a new message instead.")


@dataclass(frozen=True)
class _Admitted:
    agent: str
    key: str
    chat: Address
    stored: InboxMessage | None = None
    notice: Notice | None = None
    cleaned: CleanedMessage = field(default_factory=lambda: CleanedMessage(""))
    """What has become of the keys that the message held."""


def _author(message: Inbound, is_owner: bool) -> str:
    """Return the message's author, in the words that the model is told."""
    guest = Notice("“{name}”, a guest", name=clean_name(message.sender_name) or message.sender)
    sender = Notice("your owner") if is_owner else guest
    if message.forwarded_from is None:
        return sender
    return Notice("“{name}”, forwarded by {sender}", name=clean_name(message.forwarded_from), sender=sender)


def _with_items_in_text(message: Inbound) -> Inbound:
    """Make a message's items its text, if it has none. Beside a text they stay apart, so that it keeps its label."""
    if message.text or not message.items:
        return message
    author = next((each.kind for each in message.items if each.has_others_words), None)
    author = author if message.forwarded_from is None else message.forwarded_from
    return replace(message, text="\n".join(each.text for each in message.items), items=(), forwarded_from=author)


@dataclass
class InboundFilter:
    _config: ConfigSource
    _store: Store
    _clock: Clock
    _process: HostProcess
    _halt: HaltSwitch
    _sessions: Sessions
    _approvals: OpenApprovals
    _notifier: Notifier
    _commands: ChatCommands
    _dispatcher: Dispatcher
    _holds: InboxHolds
    _keys: PastedKeys
    _key_messages: KeyMessages
    _edits: MessageEdits
    _continues_until: dict[tuple[Address, str], datetime] = field(default_factory=dict)
    """The time until which a sender's next message counts as a mention, as in an album or a long paste."""

    def accept(self, connection: AccountConnection, messages: Sequence[Inbound]) -> None:
        """Store the messages that are let in. If this raises, the chat app must keep them, and deliver them again."""
        if self._process.is_closing:
            raise ChannelError(Notice("yabby is shutting down."))
        try:
            self._accept(connection, messages)
        except YabbyError as error:
            notice = Notice("Messages cannot be taken, and stay with the chat app for now. {why}", why=error)
            self._notifier.alert(notice)
            raise

    def _accept(self, connection: AccountConnection, messages: Sequence[Inbound]) -> None:
        self._config.refresh()
        if not (account := self._config.current.accounts.get(connection.name)):
            raise ChannelError(Notice("It is not in the settings."))  # perhaps only while they are being saved
        inbox, table = self._store.inbox, account.table
        messages = [x for x in messages if not x.from_bot]
        new = {x.id: x for x in messages if x.edited_at is None and not inbox.session_of(account.name, x.id)}.values()
        strangers = [x for x in new if not x.in_group and x.sender not in (*table.owners, *table.guests)]
        admitted = [(x, found) for x in new if x not in strangers and (found := self._admit(account, x))]
        for chat_id in {x.chat for x in new if x.in_group and x.mentioned and x.sender in table.owners}:
            connection.mentioned_in[chat_id] = None
        for _, each in admitted:  # before any write, which a full disk would refuse
            if each.stored and self._dispatcher.is_stop(each.stored):
                self._dispatcher.interrupt(each.agent, each.key, each.stored)
        try:
            with self._store.transaction():
                self._tell_of_missed_messages(connection, [each for _, each in admitted])
                taken = self._store_in_order(account, messages, admitted)
                if connection.channel and not connection.channel.personal:
                    for message in [x for x in new if x.in_group and x.mentioned and x.chat not in table.groups]:
                        self._mark_as_seen(account, message)
                    for message in strangers:
                        self._offer_pairing(account, message)
        except YabbyError:  # the work may be what is filling the disk
            for message, each in admitted:
                if each.stored:
                    self._holds.show(each.agent, each.key, (account.name, message.id), each.stored)
            raise
        for message, each in taken:
            if about_keys := each.cleaned.notice:
                self._key_messages.follow_up(connection.channel, message, each.agent, each.chat, about_keys)
            self._holds.show_waiting(each.agent, each.key)
            self._dispatcher.wake(each.agent, each.key)

    def _tell_of_missed_messages(self, connection: AccountConnection, admitted: Sequence[_Admitted]) -> None:
        """Tell the first owner who writes after the account was offline, unless they had never written before."""
        first, until = next((each for each in admitted if each.chat.private), None), connection.missed_until
        if not (first and until):
            return
        connection.missed_until = None
        count_since = partial(self._store.inbox.count_from, connection.name, first.chat.chat)
        if count_since(until - _LOOK_BACK) > count_since(until - timedelta(milliseconds=1)):
            time = format_moment(until, self._clock.now(), self._config.current.timezone)
            self._notifier.send(Notice(_MISSED, time=time), first.agent, first.chat, quiet=True)

    def _store_in_order(
        self, account: ChannelAccount, messages: Sequence[Inbound], admitted: Sequence[tuple[Inbound, _Admitted]]
    ) -> list[tuple[Inbound, _Admitted]]:
        """Store the admitted messages and the edits. An edit is judged only now: its message may be in this batch."""
        unstored, taken = {message.id: each for message, each in admitted}, []
        for message in messages:
            if message.edited_at is None:
                if each := unstored.pop(message.id, None):
                    if row := self._store_message(account, message, each):
                        self._store.inbox.set_version(
                            row, self._edits.first_version(message, each.cleaned.was_expected)
                        )
                    taken.append((message, each))
            elif (original := self._edits.changed_by(account.name, message)) and (
                each := self._admit_edit(account, message, original)
            ):
                edit_id = self._edits.record(original, message, each.cleaned.was_expected)
                if self._store_message(account, replace(message, id=edit_id), each) and each.stored:
                    self._edits.correct_if_waiting(original, each.stored)
                taken.append((message, each))
        return taken

    def _offer_pairing(self, account: ChannelAccount, message: Inbound) -> None:
        self._mark_as_seen(account, message)
        if code := self._store.pairings.request(account.name, message.sender, clean_name(message.sender_name)):
            chat = account.address(message.chat)
            self._notifier.send(Notice(_PAIRING, code=code), account.table.agent, chat)

    def _mark_as_seen(self, account: ChannelAccount, message: Inbound) -> None:
        """Store the message's id, or the app's history would bring it again once its sender or group is let in."""
        if self._count_this_hour(account, message) < GUEST_MESSAGES_AN_HOUR:
            self._store.inbox.add(account.name, message.id, message.sender, "", "", None)

    def _count_this_hour(self, account: ChannelAccount, message: Inbound) -> int:
        return self._store.inbox.count_from(account.name, message.sender, self._clock.now() - timedelta(hours=1))

    def _admit(self, account: ChannelAccount, message: Inbound) -> _Admitted | None:
        may_be_a_command = message.forwarded_from is None and not (message.attachments or message.items)
        message = _with_items_in_text(message)
        chat = account.address(message.chat, message.thread)
        agent, key = account.agent_for(chat), account.session_key(chat)
        is_owner = message.sender in account.table.owners
        public = message.in_group or not is_owner
        is_own_words = message.forwarded_from is None
        text = message.text
        if may_be_a_command and not public and card_answer_in(text):
            text = self._card_command(message, chat, (agent, key)) or text
        typed = self._commands.parse(text) if may_be_a_command else None
        if typed and typed.may_be_a_skill and not public and (message.quoted or message.quoted_attachments):
            typed = None  # the quoted message is the skill's input
        if public == chat.private:  # an id that the settings give to a person and to a group
            return None
        cuts_in = bool(is_owner and typed and typed.name == "stop" and self._dispatcher.is_running(agent, key))
        if message.in_group and not (message.chat in account.table.groups and self._is_for_us(chat, message, cuts_in)):
            return None
        if typed and public:
            may_start_afresh = not typed.argument and (is_owner or not message.in_group)
            if not typed.command.is_public or (typed.name == "new" and not may_start_afresh):
                return _Admitted(agent, key, chat, notice=_NOT_HERE)
            text = f"/{typed.name}"
        elif typed and typed.name in ("approve", "deny"):
            agent, key = self._asker(answer_in(typed.argument)[0], chat, (agent, key))
        cleaned = self._without_keys(text, message, is_owner, None if public or typed else (agent, key))
        own = [each.model_copy(update={"is_senders": True}) for each in message.attachments]
        stored = InboxMessage(
            text=cleaned.text,
            label=Label.OWNER if is_owner and is_own_words else Label.UNTRUSTED,
            sender="" if is_own_words and not public else _author(message, is_owner),
            quoted=self._with_keys_hidden(message.quoted),
            items=self._with_keys_hidden("\n".join(each.text for each in message.items)),
            attachments=() if typed else (*message.quoted_attachments, *own),
            chat=chat,
            public=public,
            command=bool(typed),
            continues=message.continues,
        )
        return _Admitted(agent, key, chat, self._config.current.secrets.masked(stored), cleaned=cleaned)

    def _admit_edit(self, account: ChannelAccount, edit: Inbound, original: Original) -> _Admitted | None:
        """Turn an edit into a note, which starts no turn. In a group it needs no mention, as its message had one."""
        table, chat = account.table, account.address(edit.chat, edit.thread)
        agent, key = account.agent_for(chat), account.session_key(chat)
        is_owner = edit.sender in table.owners
        public = edit.in_group or not is_owner
        is_let_in = edit.chat in table.groups if edit.in_group else is_owner or edit.sender in table.guests
        if not is_let_in or public == chat.private:
            return None
        if original.version.is_forwarded and edit.forwarded_from is None:
            edit = replace(edit, forwarded_from="someone")
        is_own_words = edit.forwarded_from is None
        is_command = is_own_words and bool(self._commands.parse(edit.text))
        if is_own_words and not public and card_answer_in(edit.text):
            is_command |= bool(self._cards_in(chat, (agent, key)))
        cleaned = self._without_keys(edit.text, edit, is_owner, None if public or is_command else (agent, key))
        if is_command:
            return _Admitted(agent, key, chat, notice=_EDIT_IS_NO_COMMAND, cleaned=cleaned)
        if original.version.holds_a_secret:
            return _Admitted(agent, key, chat, notice=_EDIT_OF_A_SECRET, cleaned=cleaned)
        current, is_trusted = self._config.current, is_owner and is_own_words
        stored = InboxMessage(
            text=cleaned.text or NO_WORDS,
            label=Label.OWNER if is_trusted else Label.UNTRUSTED,
            sender="" if is_own_words and not public else _author(edit, is_owner),
            chat=chat,
            public=public,
            wakes=False,
            links=tuple(sorted(links_in(cleaned.text))) if is_trusted else (),
            corrects=f"{original.at.astimezone(current.timezone):%a %Y-%m-%d %H:%M}",
        )
        return _Admitted(agent, key, chat, current.secrets.masked(stored), cleaned=cleaned)

    def _with_keys_hidden(self, text: str) -> str:
        return self._keys.hide_in(self._config.current.secrets.mask(text))

    def _without_keys(self, text: str, message: Inbound, is_owner: bool, asked: SessionName | None) -> CleanedMessage:
        """Store the keys that an owner sends or forwards. A guest's are only hidden, so that none can fill .env."""
        if not is_owner:
            return CleanedMessage(self._keys.hide_in(text))
        return self._keys.take_from(
            text, asked if message.forwarded_from is None else None, message.edited_at is not None
        )

    def _is_for_us(self, chat: Address, message: Inbound, cuts_in: bool) -> bool:
        """Whether a group message mentions the bot, continues one that did, or `cuts_in` with the owner's stop."""
        now = self._clock.now()
        if not (message.mentioned or cuts_in or now < self._continues_until.get((chat, message.sender), now)):
            return False
        self._continues_until = {x: at for x, at in self._continues_until.items() if at > now}
        window = QUIET_SECONDS_IF_CUT if message.continues else 0
        self._continues_until[chat, message.sender] = now + timedelta(seconds=window)
        return True

    def _asker(self, approval: str, chat: Address, own: SessionName) -> SessionName:
        """Return the session that an answer is for."""
        if approval:
            return self._approvals.asker(approval) or own
        askers = {(each.agent, each.session) for each in self._cards_in(chat, own) if not each.is_offer}
        return askers.pop() if own not in askers and len(askers) == 1 else own

    def _card_command(self, message: Inbound, chat: Address, own: SessionName) -> str | None:
        """Return the command that a bare yes or no stands for. One that replies to a message is for that message."""
        cards = self._cards_in(chat, own)
        if message.quoted:
            quoted, given = [each for each in cards if each.id in message.quoted], card_answer_in(message.text)
            return command_of(Answer(given.word), quoted) if len(quoted) == 1 and given and given.word else None
        return command_for(message.text, cards, self._sessions.get(own[1], own[0])) if cards else None

    def _cards_in(self, chat: Address, own: SessionName) -> list[Card]:
        """Return the open cards that were shown in a chat. A job's or a webhook's run, or a group, also asks there.

        An offer can be answered in any of the owner's chats, since the answer has to name it. A card that is still in
        the outbox has not been shown, so an "ok" cannot be meant for it.
        """
        outbox, agents = self._store.outbox, self._config.current.agents
        unsent = outbox.unsent_cards()

        def is_shown_here(card: Card) -> bool:
            session = self._sessions.get(card.session, card.agent)
            place, task = session.state.turn.chat, session.state.task
            is_own = own in ((card.agent, card.session), (card.agent, task.parent if task else None))
            is_for_the_owner = place == UNATTENDED or session.journal.public
            owner_chat = routing.owner_chat(self._config.current.settings, card.agent)
            is_for_here = is_own or chat.covers(place) or (is_for_the_owner and chat.covers(owner_chat))
            return card.is_offer or (card.id not in unsent and (is_for_here or outbox.has_card(chat, card.id)))

        return [each for each in self._approvals.all() if each.agent in agents and is_shown_here(each)]

    def _store_message(self, account: ChannelAccount, message: Inbound, admitted: _Admitted) -> int | None:
        """Return the message's row, or None if it is only marked as seen."""
        inbox, agent, key = self._store.inbox, admitted.agent, admitted.key
        stored, notice = admitted.stored, admitted.notice
        if message.sender not in account.table.owners:
            count = self._count_this_hour(account, message)
            if count >= GUEST_MESSAGES_AN_HOUR:
                stored, notice = None, _TOO_MANY if count == GUEST_MESSAGES_AN_HOUR else None
        is_first_in_a_halt = self._halt.is_on and not any(each.message.wakes for each in inbox.waiting(agent, key))
        if stored and stored.wakes and not stored.command and is_first_in_a_halt:
            why = Notice("I am paused.") if stored.public else HaltedError()
            notice = Notice("{why} Your messages are kept until then.", why=why)
        row = inbox.add(account.name, message.id, message.sender, agent, key, stored)
        if admitted.chat.private:
            self._store.unread.mark_read_in_chat(admitted.chat)
        if notice:
            self._notifier.send(notice, agent, admitted.chat)
        return row if stored else None
