"""A chat app in memory."""

import asyncio
from collections.abc import Sequence
from itertools import count
from typing import Any

from yabby.channels import ChannelError, Host, Inbound, Outbound, Rejected, Rich
from yabby.core.messages import Attachment
from yabby.core.values import Address


class FakeChannel:
    """Give it to a gateway as `adapters={"fake": lambda credentials: channel}`. It outlasts that gateway."""

    max_file_bytes = 1_000_000
    has_buttons = True
    personal = False

    def __init__(self, max_chars: int = 1_000) -> None:
        self.max_chars = max_chars
        self.messages: dict[str, Outbound] = {}
        """What its chats show now, by id."""
        self.faults: list[ChannelError | None] = []
        """One for each send, in order."""
        self.files: dict[str, bytes] = {}
        """What can be downloaded, by handle."""
        self.unconfirmed: list[Inbound] = []
        self._ids = count(1)
        self._news = asyncio.Event()

    def say(self, text: str, sender: str = "owner", **facts: Any) -> Inbound:
        """`facts` are further fields of `Inbound`."""
        self.deliver(
            [message := Inbound(**{"id": f"in{next(self._ids)}", "chat": sender, **facts}, sender=sender, text=text)]
        )
        return message

    def deliver(self, messages: Sequence[Inbound]) -> None:
        self.unconfirmed += messages
        self._news.set()

    def shown(self, chat: str = "owner") -> list[str]:
        return [each.text.text for each in list(self.messages.values()) if each.to.chat == chat]

    def fits(self, text: Rich) -> bool:
        return len(text.plain().text) <= self.max_chars

    async def check(self) -> str:
        return "fake"

    async def listen(self, host: Host) -> None:
        while True:
            self._news.clear()
            host.accept(self.unconfirmed)
            self.unconfirmed = []
            host.connected()
            await self._news.wait()

    async def send(self, message: Outbound) -> str:
        if self.faults and (fault := self.faults.pop(0)):
            raise fault
        await self.edit(sent := f"out{next(self._ids)}", message)
        return sent

    async def edit(self, sent: str, message: Outbound) -> None:
        if len(message.text.text) > self.max_chars or not (message.text.text.strip() or message.file):
            raise Rejected("It is empty or too long.")
        self.messages[sent] = message

    async def delete(self, chat: Address, sent: str) -> None:
        self.messages.pop(sent, None)

    async def download(self, attachment: Attachment) -> bytes:
        if attachment.handle not in self.files:
            raise Rejected("There is no such file.")
        return self.files[attachment.handle]

    async def close(self) -> None:
        pass
