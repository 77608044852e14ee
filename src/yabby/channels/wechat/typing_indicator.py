"""`TypingIndicator`: shows that the bot is typing, and takes that back, which WeChat may not do by itself."""

import asyncio
from contextlib import suppress

from yabby.channels import ChannelError
from yabby.channels.common import Recent
from yabby.channels.wechat.api import WeChatApi

LASTS_SECONDS: float = 6

_TYPING, _STOPPED = 1, 2


class TypingIndicator:
    def __init__(self, api: WeChatApi) -> None:
        self._api = api
        self._tickets: Recent[tuple[str, str]] = Recent()
        """Each person's context token, with the ticket that it gave."""
        self._endings: dict[str, asyncio.Task[None]] = {}

    async def show(self, person: str, token: str) -> None:
        if self._tickets.get(person, ("", ""))[0] != token:
            config = await self._api.call("getconfig", {"ilink_user_id": person, "context_token": token})
            self._tickets[person] = token, config.get("typing_ticket") or ""
        if ticket := self._tickets[person][1]:
            if ending := self._endings.get(person):
                ending.cancel()
            self._endings[person] = asyncio.create_task(self._end_soon(person, ticket))
            await self._send(person, ticket, _TYPING)

    async def close(self) -> None:
        for each in self._endings.values():
            each.cancel()

    async def _end_soon(self, person: str, ticket: str) -> None:
        await asyncio.sleep(LASTS_SECONDS)
        with suppress(ChannelError):
            await self._send(person, ticket, _STOPPED)

    async def _send(self, person: str, ticket: str, status: int) -> None:
        await self._api.call("sendtyping", {"ilink_user_id": person, "typing_ticket": ticket, "status": status})
