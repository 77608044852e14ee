"""`ChatSender`: sends all that waits for one chat, in order and at least once, and marks a possible repeat as one."""

import asyncio
import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import partial
from itertools import takewhile

from yabby.channels import (
    Bundles,
    Channel,
    ChannelError,
    CountsReplies,
    MarkupRefused,
    Outbound,
    QuotaSpent,
    Rejected,
    ReplyWindowClosed,
    RetryLater,
)
from yabby.channels.specs import has_reply_window
from yabby.config import routing
from yabby.config.owner_language import OwnerLanguage
from yabby.config.source import ConfigSource
from yabby.core.errors import YabbyError
from yabby.core.messages import OWNER
from yabby.core.notices import Notice
from yabby.core.protocols import Clock
from yabby.core.text import quote
from yabby.core.values import Address
from yabby.gateway.channel_supervisor import ChannelSupervisor
from yabby.gateway.delivery.batches import Batch, BatchItem, ending_with, next_batch
from yabby.gateway.delivery.blocked_chats import LATE_AFTER, BlockedChats
from yabby.gateway.delivery.draft import DraftMessage
from yabby.gateway.delivery.formatting import NOTICE, as_a_repeat, delay_heading, parts_of, plain
from yabby.gateway.delivery.turn_progress import TurnProgress
from yabby.shared.notifier import Notifier
from yabby.shared.open_approvals import OpenApprovals
from yabby.shared.tasks import pause_after, wait_for
from yabby.store.outbox import OutboxRow
from yabby.store.store import Store
from yabby.translations import Language, language

MAX_UNKNOWN = 12
"""The most attempts without a clear answer, while the account is connected. Each may have delivered a copy."""
MAX_JOINED = 200
MAX_HELD_APART = 2
"""More held messages than this are joined, so that they leave some of the app's few replies for the answer."""
QUOTA_WAIT = timedelta(hours=1)
FIRST_CLOSED_WAIT, LONGEST_CLOSED_WAIT = timedelta(hours=1), timedelta(days=1)

_CARD_NOT_DELIVERED = "An approval card was not delivered. {why} Answer it in the web app, or with `yabby approvals`."
_LAST_REPLY = Notice("This app lets me send nothing more until you write again. Any message will do.")

log = logging.getLogger(__name__)


@dataclass
class ChatSender:
    """The one sender for a chat, so that no message overtakes another."""

    _chat: Address
    _config: ConfigSource
    _store: Store
    _clock: Clock
    _notifier: Notifier
    _channels: ChannelSupervisor
    _owner_language: OwnerLanguage
    _blocked: BlockedChats
    _approvals: OpenApprovals

    def __post_init__(self) -> None:
        self._outbox = self._store.outbox
        self._draft = DraftMessage(self._chat, self._outbox, self._clock)
        self.turns: dict[TurnProgress, None] = {}
        self.woken = asyncio.Event()
        self.was_heard = False
        """Whether someone has written in the chat since the last attempt began."""
        self._parts: tuple[object, list[Outbound]] = (None, [])
        """The last row's id and heading, with its parts."""
        self._reset_retries()

    async def run(self) -> None:
        while channel := self._channels.channel(self._chat.channel):
            self.woken.clear()
            turns = [x for x in self.turns if x.is_shown and x.session.state.turn.chat == self._chat]
            if waiting := self._waiting(channel):
                await self._try(channel, waiting)
            elif turns and not self._is_access_revoked():
                await self._draft.show(channel, max(turns, key=lambda each: bool(each.words())), self._language())
                await wait_for(self.woken, 0.2)
            else:
                await self._draft.remove(channel)
                if not self.woken.is_set():
                    return

    def _language(self) -> Language:
        chat, owners = self._chat, self._owner_language
        return owners.current() if chat.private else owners.of_chat(chat.channel, chat.chat)

    def _is_access_revoked(self) -> bool:
        return self._chat.private and routing.is_access_revoked(self._config.current.settings, self._chat)

    async def _try(self, channel: Channel, waiting: list[OutboxRow]) -> None:
        batch, self.was_heard = Batch([BatchItem(waiting[0], 0, False)]), False
        try:
            if self._is_access_revoked():
                raise Rejected(Notice("That chat is no longer an owner's."))
            batch = self._next_batch(channel, waiting)
            with self._blocked.attempt(self._chat):
                await self._send(channel, batch)
        except (YabbyError, OSError):
            raise
        except Exception as error:
            if not isinstance(error, ChannelError):
                log.exception("The adapter of %s failed", self._chat.channel)
            await self._after_failure(batch, error)
        else:
            self._reset_retries()

    def _waiting(self, channel: Channel) -> list[OutboxRow]:
        """Return the rows for the next request: the first, and any that may be bundled or joined with it."""
        while (first := self._outbox.waiting(self._chat, 1)) and self._is_stale_card(first[0]):
            self._outbox.finish(first[0].id)
        if self._max_messages(channel) > 1:
            return self._outbox.waiting(self._chat, MAX_JOINED)
        if first and first[0].message.is_held and has_reply_window(self._chat.channel) and not self._sends_singly:
            return list(takewhile(lambda each: each.message.is_held, self._outbox.waiting(self._chat, MAX_JOINED)))
        return first

    def _is_stale_card(self, row: OutboxRow) -> bool:
        """Whether a card has waited so long that it has expired, or has been answered elsewhere."""
        has_waited = self._clock.now().timestamp() - row.at >= LATE_AFTER.total_seconds()
        card = row.message.approval
        return bool(card and has_waited and all(each.id != card for each in self._approvals.all()))

    def _next_batch(self, channel: Channel, waiting: Sequence[OutboxRow]) -> Batch:
        parts, max_messages = partial(self._parts_of, channel=channel), self._max_messages(channel)
        batch = next_batch(channel, waiting, parts, max_messages, max(max_messages, MAX_HELD_APART))
        if batch.messages and isinstance(channel, CountsReplies) and channel.replies_left(self._chat) == 1:
            return ending_with(batch, f"{NOTICE}{self._language().translate(_LAST_REPLY)}", channel)
        return batch

    def _max_messages(self, channel: Channel) -> int:
        return channel.max_bundle if isinstance(channel, Bundles) and not self._sends_singly else 1

    def _reset_retries(self) -> None:
        self._failures, self._unknown, self._is_plain, self._sends_singly = 0, 0, False, False
        self._closed_wait = FIRST_CLOSED_WAIT
        self._blocked.forget_failures(self._chat)

    def _parts_of(self, row: OutboxRow, channel: Channel) -> list[Outbound]:
        heading = delay_heading(row, self._chat, self._clock.now(), self._config.current.timezone)
        if self._parts[0] != (row.id, heading):
            folder = self._config.home.outbox
            parts = parts_of(row.message, self._chat, channel, folder, self._language(), heading)
            self._parts = (row.id, heading), parts
        return self._parts[1]

    async def _send(self, channel: Channel, batch: Batch) -> None:
        first, draft = batch.items[0].row, self._draft
        is_text_reply = first.message.kind == "reply" and not first.message.file
        if not draft.is_streaming:
            await draft.remove(channel)
        if messages := [plain(x) if self._is_plain else x for x in batch.messages]:
            if first.maybe_sent or (is_text_reply and draft.is_stray):
                messages[0] = replace(messages[0], text=as_a_repeat(messages[0].text, language(messages[0].language)))
            self._mark_maybe_sent(batch, True)
            if isinstance(channel, Bundles):
                await channel.send_bundle(messages)
            elif not (is_text_reply and draft.is_streaming):
                await channel.send(messages[0])
            elif not await draft.finish(channel, messages[0]):
                self._mark_maybe_sent(batch, first.maybe_sent)
                return
        with self._store.transaction():
            if is_text_reply:
                draft.forget(may_show_words=False)  # the reply has replaced it, or is marked as a repeat
            for each in batch.items:
                if each.is_last:
                    self._outbox.finish(each.row.id)
                else:
                    self._outbox.record_progress(each.row.id, each.row.sent + each.parts, maybe_sent=False)
        for each in batch.items:
            if each.is_last:
                self._delete_copy(each.row)

    def _mark_maybe_sent(self, batch: Batch, maybe_sent: bool) -> None:
        with self._store.transaction():
            for each in batch.items:
                self._outbox.record_progress(each.row.id, each.row.sent, maybe_sent)

    async def _after_failure(self, batch: Batch, error: Exception) -> None:
        log.warning("A message to %s was not delivered: %s", self._chat, error)
        first, connection = batch.items[0].row, self._channels.by_name.get(self._chat.channel)
        if isinstance(error, RetryLater | Rejected):
            self._mark_maybe_sent(batch, first.maybe_sent)
        elif connection and connection.state == "connected":
            self._unknown += 1
        self._failures += 1
        self._blocked.note_failure(self._chat)
        if isinstance(error, ReplyWindowClosed):
            await self._wait_until_heard(Notice.of(error))
        elif isinstance(error, QuotaSpent) and connection:
            connection.report_spent_quota(Notice.of(error))
            self._blocked.note_closed(self._chat, Notice.of(error))
            await self._wait_for_new_message()
        elif isinstance(error, Rejected) and sum(each.parts for each in batch.items) > 1:
            self._sends_singly = True  # to find the message that is refused
        elif isinstance(error, MarkupRefused) and not self._is_plain:
            self._is_plain = True
        elif isinstance(error, Rejected) or self._unknown >= MAX_UNKNOWN:
            self._give_up(first, self._config.current.secrets.mask(Notice.of(error)))
        elif connection and connection.state == "connecting" and not getattr(error, "seconds", None):
            await wait_for(connection.has_connected, pause_after(self._failures))
        else:
            pause = pause_after(self._failures + 2 * self._unknown)
            await self._clock.sleep(getattr(error, "seconds", None) or pause)

    async def _wait_until_heard(self, cause: str) -> None:
        """Wait until someone writes in the chat. In case it was only a ban, try again at ever longer intervals."""
        if self.was_heard:
            return
        self._blocked.note_closed(self._chat, cause)
        end = self._clock.now() + self._closed_wait
        self._closed_wait = min(4 * self._closed_wait, LONGEST_CLOSED_WAIT)
        while not self.was_heard and self._outbox.waiting(self._chat, 1) and (now := self._clock.now()) < end:
            self.woken.clear()
            await wait_for(self.woken, (end - now).total_seconds())

    async def _wait_for_new_message(self) -> None:
        """Wait for a new message. Sending as a turn begins would take the one free request from that turn's reply."""
        count, end = self._outbox.backlog().get(self._chat), self._clock.now() + QUOTA_WAIT
        while self._outbox.backlog().get(self._chat) == count and (now := self._clock.now()) < end:
            self.woken.clear()
            await wait_for(self.woken, (end - now).total_seconds())

    def _give_up(self, row: OutboxRow, cause: str) -> None:
        """Stop trying a message, and tell the owner some other way.

        A plain notice is dropped, since it may be the very notice that would tell them.
        """
        message, chat = row.message, self._chat
        self._reset_retries()
        if chat.private and chat.thread and not row.sent and not self._is_access_revoked():  # the topic may be deleted
            self._outbox.set_chat(row.id, chat.model_copy(update={"thread": ""}))
            return
        if self._blocked.after_rejection(row, chat):
            return
        with self._store.transaction():
            self._outbox.finish(row.id, cause)
            if message.approval:
                to = OWNER if self._is_access_revoked() else chat
                self._notifier.send(Notice(_CARD_NOT_DELIVERED, why=cause), row.agent, to)
            elif message.kind != "notice" or message.reminder:
                what = message.file.name if message.file else Notice("A reply")
                text = Notice("{what} was not delivered to {chat}. {why}", what=what, chat=chat, why=cause)
                tell = partial(self._notifier.send, agent=row.agent, to=OWNER, unprompted=message.is_unexpected)
                tell(text)
                if message.text and chat != routing.owner_chat(self._config.current.settings, row.agent):
                    # The text is sent apart from the notice, since the text may be what was refused.
                    tell(Notice.of(quote(message.text)))
        self._delete_copy(row)

    def _delete_copy(self, row: OutboxRow) -> None:
        """Delete the outbox's copy of a file. Call this after the commit: until then a retry may need the file."""
        if row.message.file:
            (self._config.home.outbox / row.message.file.handle).unlink(missing_ok=True)
