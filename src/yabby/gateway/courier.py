"""Empties the outbox: each chat in order, chats side by side, at least once, and a possible repeat marked as one."""

import asyncio
import logging
from collections.abc import Callable
from dataclasses import replace
from datetime import timedelta

from yabby.app import App, directory
from yabby.channels import (
    Bundles,
    Channel,
    ChannelError,
    Editable,
    MarkupRefused,
    Outbound,
    QuotaSpent,
    Rejected,
    RetryLater,
)
from yabby.core.errors import YabbyError
from yabby.core.messages import OWNER, Letter
from yabby.core.reminders import SIGN
from yabby.core.text import quote
from yabby.core.values import Address
from yabby.gateway.draft import Draft
from yabby.gateway.lines import Lines
from yabby.gateway.live import Live
from yabby.gateway.load import Load, Share, gather
from yabby.gateway.parts import REPEAT, parts_of
from yabby.gateway.tasks import Tasks, pause_after, wait_for
from yabby.store.outbox import Posted

MAX_UNKNOWN = 12
"""Attempts without a clear answer, while the account is connected. Each may have put a copy in the chat."""
MOST_JOINED = 200
QUOTA_PATIENCE = timedelta(hours=1)

log = logging.getLogger(__name__)


class Courier:
    def __init__(self, app: App, lines: Lines, trouble: Callable[[str], None]) -> None:
        self._app, self._lines, self._trouble, self._outbox = app, lines, trouble, app.store.outbox
        self._rounds: dict[Address, _Round] = {}
        self._is_due = False
        self.tasks = Tasks()

    def nudge(self) -> None:
        """Look at the outbox soon. This can be called inside a transaction."""
        if not self._is_due:
            self._is_due = True
            asyncio.get_running_loop().call_soon(self.look)

    def look(self) -> None:
        self._is_due = False
        if self._app.is_closing:
            return
        try:
            self._address_to_the_owner()
            left_over = [chat for chat, sent in self._outbox.drafts().items() if sent]
            for chat in [*self._outbox.backlog(), *left_over]:
                self._wake(chat)
        except YabbyError as error:
            self._trouble(str(error))

    def _address_to_the_owner(self) -> None:
        chats = {each: directory.owner_chat(self._app.config.settings, each) for each in self._outbox.unaddressed()}
        for agent, chat in chats.items():
            if chat != OWNER:
                self._outbox.address_all(agent, chat)
        if OWNER in chats.values():
            for session in [each for each in self._app.open_sessions() if each.listeners]:
                session.announce_change()  # a terminal that listens takes them

    def follow(self, live: Live) -> None:
        if (chat := live.session.standing.turn.chat) and (found := self._wake(chat)):
            found.lives[live] = None

    def _wake(self, chat: Address) -> "_Round | None":
        if chat not in self._rounds and self._lines.channel(chat.channel) and not self._app.is_closing:
            self._rounds[chat] = _Round(self._app, self._lines, chat)
            self.tasks.start(self._serve(chat))
        if found := self._rounds.get(chat):
            found.woken.set()
        return found

    async def _serve(self, chat: Address) -> None:
        try:
            await self._rounds[chat].run()
        except (YabbyError, OSError) as error:
            self._trouble(f"Replies are waiting. {error}")
        finally:
            del self._rounds[chat]


class _Round:
    """Everything that is sent to one chat goes through here, so nothing overtakes anything else."""

    def __init__(self, app: App, lines: Lines, chat: Address) -> None:
        self._app, self._lines, self._chat, self._outbox = app, lines, chat, app.store.outbox
        self._draft = Draft(chat, self._outbox, app.clock)
        self.lives: dict[Live, None] = {}
        self.woken = asyncio.Event()
        self._parts: tuple[int, list[Outbound]] = (0, [])
        self._start_afresh()

    async def run(self) -> None:
        while channel := self._lines.channel(self._chat.channel):
            self.woken.clear()
            lives = [x for x in self.lives if x.is_working and x.session.standing.turn.chat == self._chat]
            if waiting := self._outbox.waiting(self._chat, MOST_JOINED if self._most(channel) > 1 else 1):
                await self._try(channel, waiting)
            elif lives and not self._is_shut_out():
                await self._draft.show(channel, max(lives, key=lambda each: bool(each.words())))
                await wait_for(self.woken, 0.2)
            else:
                await self._draft.remove(channel)
                if not self.woken.is_set():
                    return

    def _is_shut_out(self) -> bool:
        return self._chat.private and directory.is_shut_out(self._app.config.settings, self._chat)

    async def _try(self, channel: Channel, waiting: list[Posted]) -> None:
        load = Load([Share(waiting[0], 0, False)])
        try:
            if self._is_shut_out():
                raise Rejected("That chat is no longer an owner's.")
            load = gather(waiting, lambda posted: self._parts_of(posted, channel), self._most(channel), channel.fits)
            await self._send(channel, load)
        except (YabbyError, OSError):
            raise
        except Exception as error:
            if not isinstance(error, ChannelError):
                log.exception("The adapter of %s failed", self._chat.channel)
            await self._after_failure(load, error)
        else:
            self._start_afresh()

    def _most(self, channel: Channel) -> int:
        return channel.max_bundle if isinstance(channel, Bundles) and not self._goes_singly else 1

    def _start_afresh(self) -> None:
        self._failures, self._unknown, self._is_plain, self._goes_singly = 0, 0, False, False

    def _parts_of(self, posted: Posted, channel: Channel) -> list[Outbound]:
        if self._parts[0] != posted.id:
            self._parts = posted.id, parts_of(posted.letter, self._chat, channel, self._app.home.outbox)
        return self._parts[1]

    async def _send(self, channel: Channel, load: Load) -> None:
        first, draft = load.shares[0].posted, self._draft
        is_words = first.letter.kind == "reply" and not first.letter.file
        if not draft.streaming_in:
            await draft.remove(channel)
        if messages := [replace(x, text=x.text.plain()) if self._is_plain else x for x in load.messages]:
            if first.doubtful or (is_words and draft.is_stray):
                messages[0] = replace(messages[0], text=REPEAT + messages[0].text)
            self._doubt(load, True)
            if isinstance(channel, Bundles):
                await channel.send_bundle(messages)
            elif not (is_words and draft.streaming_in and isinstance(channel, Editable)):
                await channel.send(messages[0])
            elif not await self._finish_draft(channel, channel, messages[0]):
                self._doubt(load, first.doubtful)
                return
        with self._app.store.transaction():
            if is_words:
                draft.replaced()
            for each in load.shares:
                if each.is_the_rest:
                    self._outbox.settle(each.posted.id)
                else:
                    self._outbox.note(each.posted.id, each.posted.sent + each.parts, doubtful=False)
        for each in load.shares:
            if each.is_the_rest:
                self._delete_copy(each.posted)

    def _doubt(self, load: Load, doubtful: bool) -> None:
        with self._app.store.transaction():
            for each in load.shares:
                self._outbox.note(each.posted.id, each.posted.sent, doubtful)

    async def _finish_draft(self, channel: Channel, editable: Editable, message: Outbound) -> bool:
        """If it cannot be edited, it makes way for a new message."""
        try:
            await editable.edit(self._draft.streaming_in or "", message)
        except (RetryLater, MarkupRefused):
            raise
        except ChannelError:
            await self._draft.remove(channel)
            return False
        return True

    async def _after_failure(self, load: Load, error: Exception) -> None:
        log.warning("A message to %s was not delivered: %s", self._chat, error)
        first, line = load.shares[0].posted, self._lines.by_name.get(self._chat.channel)
        if isinstance(error, RetryLater | Rejected):
            self._doubt(load, first.doubtful)
        elif line and line.state == "connected":
            self._unknown += 1
        self._failures += 1
        if isinstance(error, QuotaSpent) and line:
            line.ran_out(str(error))
            await self._wait_for_another_letter()
        elif isinstance(error, Rejected) and sum(each.parts for each in load.shares) > 1:
            self._goes_singly = True  # to find the one that is refused
        elif isinstance(error, MarkupRefused) and not self._is_plain:
            self._is_plain = True
        elif isinstance(error, Rejected) or self._unknown >= MAX_UNKNOWN:
            self._give_up(first, self._app.config.secrets.mask(str(error)))
        else:
            pause = pause_after(self._failures + 2 * self._unknown)
            await self._app.clock.sleep(getattr(error, "seconds", None) or pause)

    async def _wait_for_another_letter(self) -> None:
        """Not for a turn that merely begins: what waits would take the one free request from its reply."""
        count, end = self._outbox.backlog().get(self._chat), self._app.clock.now() + QUOTA_PATIENCE
        while self._outbox.backlog().get(self._chat) == count and (now := self._app.clock.now()) < end:
            self.woken.clear()
            await wait_for(self.woken, (end - now).total_seconds())

    def _give_up(self, posted: Posted, cause: str) -> None:
        """The owner gets the words some other way. A plain notice is dropped, since it may be the very one that would
        tell them."""
        letter, chat = posted.letter, self._chat
        self._start_afresh()
        if chat.private and chat.thread and not posted.sent and not self._is_shut_out():  # the topic may be deleted
            self._outbox.address(posted.id, chat.model_copy(update={"thread": ""}))
            self._outbox.on_post()
            return
        with self._app.store.transaction():
            self._outbox.settle(posted.id, cause)
            if letter.approval:
                text = (
                    f"An approval card was not delivered. {cause} Answer it in the web app, or with `yabby approvals`."
                )
                self._outbox.post(posted.agent, chat if not self._is_shut_out() else OWNER, Letter.notice(text))
            elif letter.kind != "notice" or letter.text.startswith(SIGN):
                text = f"{letter.file.name if letter.file else 'A reply'} was not delivered to {chat}. {cause}"
                self._outbox.post(posted.agent, OWNER, Letter.notice(text))
                if letter.text and chat != directory.owner_chat(self._app.config.settings, posted.agent):
                    # Apart from the notice, since the words may be what was refused.
                    self._outbox.post(posted.agent, OWNER, Letter.notice(quote(letter.text)))
        self._delete_copy(posted)

    def _delete_copy(self, posted: Posted) -> None:
        """Only once the letter is settled for good. Until then another attempt may need the file."""
        if posted.letter.file:
            (self._app.home.outbox / posted.letter.file.handle).unlink(missing_ok=True)
