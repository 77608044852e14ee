"""`DraftMessage`: a chat's one unfinished message, which shows a streaming reply or a line of progress."""

import asyncio
from contextlib import suppress
from datetime import timedelta

from yabby.channels import Channel, ChannelError, Editable, MarkupRefused, Outbound, Rejected, RetryLater, Rich, Typing
from yabby.core.protocols import Clock
from yabby.core.values import Address
from yabby.gateway.delivery.formatting import cut, styled_for
from yabby.gateway.delivery.turn_progress import TurnProgress
from yabby.store.outbox import Outbox
from yabby.translations import Language

TYPING_EVERY = timedelta(seconds=4)
EDIT_EVERY = timedelta(seconds=1.2)
SLOW_EDIT_EVERY = timedelta(seconds=4)  # for progress, and in groups, which take fewer messages
_TYPING_TIMEOUT = 2


class DraftMessage:
    """A draft is stored before it is sent, so that after a crash it is removed or the reply is marked as a repeat."""

    def __init__(self, chat: Address, outbox: Outbox, clock: Clock) -> None:
        self._chat, self._outbox, self._clock = chat, outbox, clock
        left = outbox.drafts()
        self._sent = left.get(chat)
        self._shown: Rich | None = None
        self._has_words = self._is_left_over = chat in left
        self.is_stray = chat in left and not self._sent
        """Whether the chat may show text that cannot be taken back."""
        self._next_typing = self._next_edit = clock.now()

    @property
    def is_streaming(self) -> bool:
        """Whether the finished reply should replace the draft."""
        return bool(self._sent) and self._has_words and not self._is_left_over

    async def show(self, channel: Channel, progress: TurnProgress, language: Language) -> None:
        now = self._clock.now()
        if isinstance(channel, Typing) and now >= self._next_typing:
            self._next_typing = now + TYPING_EVERY
            with suppress(ChannelError, TimeoutError):
                async with asyncio.timeout(_TYPING_TIMEOUT):
                    await channel.typing(self._chat)
        if not isinstance(channel, Editable) or self.is_stray or now < self._next_edit:
            return
        words = progress.words()
        if self._sent and (self._is_left_over or self._has_words != bool(words)):
            await self.remove(channel)  # a reply must be a new message, or the phone would not ring
            return
        text = styled_for(channel, f"{words} …") if words else Rich(language.translate(progress.progress_line()))
        parts = cut(text, channel, language)
        if parts and parts[0] != self._shown:
            await self._write(channel, channel, parts[0], bool(words))
            gap = EDIT_EVERY if words and not progress.session.journal.public else SLOW_EDIT_EVERY
            self._next_edit = max(self._next_edit, self._clock.now() + gap)

    async def _write(self, channel: Channel, editable: Editable, text: Rich, has_words: bool) -> None:
        message = Outbound(self._chat, text, quiet=not has_words)
        try:
            if self._sent:
                await editable.edit(self._sent, message)
            else:
                self._outbox.save_draft(self._chat, None)
                self._sent, self._has_words, self._is_left_over = await channel.send(message), has_words, False
                self._outbox.save_draft(self._chat, self._sent)
            self._shown = text
        except ChannelError as error:
            self._next_edit = self._clock.now() + timedelta(seconds=getattr(error, "seconds", None) or 10)
            if not self._sent:
                self.forget(may_show_words=has_words and not isinstance(error, RetryLater | Rejected))

    async def finish(self, channel: Channel, message: Outbound) -> bool:
        """Edit a streaming draft into the finished reply. If that fails, remove the draft and return False."""
        assert isinstance(channel, Editable)
        try:
            await channel.edit(self._sent or "", message)
        except (RetryLater, MarkupRefused):
            raise
        except ChannelError:
            await self.remove(channel)
            return False
        return True

    async def remove(self, channel: Channel) -> None:
        if self._sent:
            may_show_words = self._has_words
            if isinstance(channel, Editable):
                with suppress(ChannelError):
                    await channel.delete(self._chat, self._sent)
                    may_show_words = False
            self.forget(may_show_words)

    def forget(self, may_show_words: bool) -> None:
        self._sent, self._shown, self.is_stray = None, None, may_show_words
        if may_show_words:
            self._outbox.save_draft(self._chat, None)
        else:
            self._outbox.drop_draft(self._chat)
