"""Calls Discord's REST API, finds the channel that an id stands for, and translates Discord's errors."""

import asyncio
import json
import math
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from copy import copy
from typing import Any

import aiohttp
import discord
from discord.http import HTTPClient, Route

from yabby.channels import ChannelError, OutcomeUnknown, Rejected, RetryLater
from yabby.channels.aiohttp_sessions import service_time, transport_errors
from yabby.channels.common import Json, nothing_sent
from yabby.channels.discord.events import THREAD_TYPES, files_in
from yabby.channels.faults import Faults
from yabby.core.messages import Attachment
from yabby.core.notices import Notice
from yabby.core.values import Address
from yabby.net.http_clients import tls
from yabby.net.service_connector import ServiceConnector

BAD_TOKEN = Notice("Discord refuses the token. Get a new one with Reset Token, under Bot in the Developer Portal.")

_DISCORD = "https://discord.com"
_TIMEOUT = aiohttp.ClientTimeout(total=300, connect=10, sock_read=30)
_MAX_RATE_LIMIT_WAIT = 30  # the library waits this long at most for a bucket that it knows to be empty
_OPENS_CHATS_TOO_FAST = 40003
_ADVICE = {
    40005: Notice("The file is too large for that chat."),
    50001: Notice("Let the bot's role view that channel."),
    50007: Notice("The person must share a server with the bot, and allow direct messages from its members."),
    50013: Notice("Let the bot's role send messages and attach files in that channel and its threads."),
}


class NotFound(Rejected):
    pass


class DiscordApi(HTTPClient):
    def __init__(self, token: str, api_base: str | None) -> None:
        self._secret, self.faults = token, Faults("Discord", lambda: [token])
        self._origin = re.sub(r"(/api(/v\d+)?)?/*$", "", api_base or _DISCORD, count=1)
        super().__init__(discord.utils.MISSING, max_ratelimit_timeout=_MAX_RATE_LIMIT_WAIT)
        self._me: Json = {}
        self._logging_in, self._is_closed = asyncio.Lock(), False
        self._clock_ahead = 0.0
        self._channels: dict[str, Json] = {}
        self.direct_chats: dict[str, str] = {}
        """The channel id of each person's direct chat."""

    def now(self) -> float:
        """Return the time by Discord's clock, which dates the messages."""
        return time.time() + self._clock_ahead

    async def me(self) -> Json:
        """Return the bot's user. The first call logs in, which opens the session."""
        async with self._logging_in:
            if self._is_closed:
                raise self.faults.not_connected()
            if not self._me:
                await asyncio.to_thread(tls)  # its first call reads the certificates
                self.connector = ServiceConnector(limit=0)
                try:
                    with nothing_sent():
                        self._me = dict(await self.static_login(self._secret))
                except BaseException:
                    await super().close()
                    raise
        return self._me

    async def close(self) -> None:
        self._is_closed = True
        await super().close()

    async def call(self, route: Route, **options: Any) -> Any:
        await self.me()
        return await self.request(route, **options)

    async def get(self, path: str, query: Json | None = None, **ids: str) -> Any:
        with nothing_sent():
            return await self.call(Route("GET", path, **ids), params=query)

    async def request(self, route: Route, **options: Any) -> Any:
        route = copy(route)
        route.url = f"{self._origin}/api/v10{route.url.removeprefix(Route.BASE)}"  # BASE is shared by all accounts
        with self.translate_errors():
            answer = await super().request(route, timeout=_TIMEOUT, raise_for_status=self._inspect, **options)
        try:
            return json.loads(answer) if answer and isinstance(answer, str) else answer
        except ValueError:
            raise OutcomeUnknown(Notice("{origin} does not answer as Discord does.", origin=self._origin)) from None

    async def _inspect(self, response: aiohttp.ClientResponse) -> None:
        """Raise on a rate limit or a server error before the library can sleep and try four more times."""
        self._clock_ahead = service_time(response.headers, otherwise=self.now()) - time.time()
        if response.status == 429:
            raise self.faults.wait(await _seconds_to_wait(response))
        if response.status >= 500:
            response.release()
            raise self.faults.no_clear_answer(f"HTTP {response.status}")

    async def channel(self, channel_id: str) -> Json:
        if channel_id not in self._channels:
            self._channels[channel_id] = await self.get("/channels/{channel_id}", channel_id=channel_id)
        return self._channels[channel_id]

    async def direct_chat(self, person: str) -> str:
        if person not in self.direct_chats:
            with nothing_sent():
                opened = await self.call(Route("POST", "/users/@me/channels"), json={"recipient_id": person})
            self.direct_chats[person] = str(opened["id"])
        return self.direct_chats[person]

    async def channel_of(self, chat: Address) -> str:
        """Return the channel to post in. The ids of people and channels look alike, but no id is both."""
        if not chat.private and chat.chat not in self.direct_chats:
            with suppress(NotFound):
                channel_id = str((await self.channel(chat.chat))["id"])
                return chat.thread if await self._is_thread_of(channel_id, chat.thread) else channel_id
        return await self.direct_chat(chat.chat)

    async def _is_thread_of(self, parent: str, thread: str) -> bool:
        """Whether `thread` belongs to `parent`. A thread is a channel, so an address could name any channel as one."""
        with suppress(NotFound):
            found = await self.channel(thread) if thread else {}
            return found.get("type") in THREAD_TYPES and found.get("parent_id") == parent
        return False

    async def download(self, attachment: Attachment) -> bytes:
        """Return an attachment's content. Its URL expires after about a day, and is then reread from its message."""
        channel_id, message_id, file_id, url = attachment.handle.split(" ", 3)
        if url.startswith("/"):  # a sticker, for which a message gives no address
            url = (discord.Asset.BASE if self._origin == _DISCORD else self._origin) + url
        await self.me()
        with self.translate_errors(), suppress(discord.NotFound, discord.Forbidden):
            return await self.get_from_cdn(url)
        with suppress(NotFound):
            message = await self.get("/channels/{channel_id}/messages/{id}", channel_id=channel_id, id=message_id)
            for each in files_in(message):
                if each["id"] == file_id:
                    with self.translate_errors():
                        return await self.get_from_cdn(each["url"])
        raise Rejected(Notice("It has been deleted from Discord."))

    @contextmanager
    def translate_errors(self) -> Iterator[None]:
        """Raise `ChannelError` for library errors."""
        try:
            with transport_errors(self.faults):
                yield
        except discord.RateLimited as fault:
            raise self.faults.wait(math.ceil(fault.retry_after)) from None
        except discord.HTTPException as fault:
            raise self._channel_error(fault) from None

    def _channel_error(self, fault: discord.HTTPException) -> ChannelError:
        if fault.status == 401:
            return RetryLater(BAD_TOKEN)
        if fault.code == _OPENS_CHATS_TOO_FAST:
            return RetryLater(Notice("Discord asks to wait: {why}.", why=self.faults.detail(fault.text)), 60)
        if fault.status == 403 and not fault.code:
            return RetryLater(Notice("Discord, or a firewall on the way to it, shuts this computer out (HTTP 403)."))
        kind = NotFound if fault.status == 404 else Rejected
        return kind(self.faults.refusal(fault.text.strip() or fault.status, _ADVICE.get(fault.code)))


async def _seconds_to_wait(response: aiohttp.ClientResponse) -> float:
    body = await response.read()
    with suppress(ValueError, KeyError, TypeError):
        return float(json.loads(body)["retry_after"])
    header = response.headers.get("Retry-After", "")  # a ban by Cloudflare is a web page
    return float(header) if header.isdecimal() else 60
