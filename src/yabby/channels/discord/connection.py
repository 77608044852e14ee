"""Opens and resumes Discord's gateway socket.

The library sends the heartbeats. Its reconnect loop is not used, since it would hide an outage and sleep through it.
"""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import Any

import discord
from discord.gateway import DiscordWebSocket, ReconnectWebSocket
from yarl import URL

from yabby.channels import Reconnect, RetryLater
from yabby.channels.common import Json
from yabby.channels.discord.api import BAD_TOKEN, DiscordApi
from yabby.core.notices import Notice

NO_INTENT = Notice("Turn on Message Content Intent, under Bot at https://discord.com/developers/applications.")

_EVENTS = ("READY", "RESUMED", "MESSAGE_CREATE", "MESSAGE_UPDATE", "INTERACTION_CREATE")
_INTENTS = discord.Intents(guilds=True, guild_messages=True, dm_messages=True, message_content=True)
_REFUSALS = {
    4004: BAD_TOKEN,
    4010: Notice("Discord refuses the connection's shard (4010). Update yabby."),
    4011: Notice("The bot is in too many servers for one connection (4011). Give yabby a bot of its own."),
    4012: Notice("Discord no longer speaks this version of its gateway (4012). Update yabby."),
    4013: Notice("Discord does not know the intents that yabby asks for (4013). Update yabby."),
    4014: Notice("Discord does not let the bot read messages (4014). {advice}", advice=NO_INTENT),
}
# Discord resets the token of a bot that begins over 1,000 sessions in a day.
_PAUSE_AFTER_REFUSAL = 120
_SPARE_SESSIONS = 5

discord.VoiceClient.warn_nacl = discord.VoiceClient.warn_dave = False  # these warnings are about voice calls


class DiscordConnection:
    def __init__(self, api: DiscordApi) -> None:
        self._api = api
        self._client = discord.Client(intents=_INTENTS, max_messages=None)
        self._client.http = api
        self._socket: DiscordWebSocket | None = None
        self._events: list[tuple[str, Json]] = []

    @asynccontextmanager
    async def opened(self) -> AsyncIterator[None]:
        """Hold a connection open, resuming the last session if possible."""
        last, self._socket, self._client.loop = self._socket, None, asyncio.get_running_loop()
        try:
            if last and last.session_id:
                await self._open(resume=True, gateway=last.gateway, session=last.session_id, sequence=last.sequence)
            else:
                await self._open(gateway=await self._url_for_new_session())
            yield
        except asyncio.CancelledError:
            await self._close(1000)  # which ends the session, so that the bot shows as offline
            raise
        finally:
            await self._close(4000)

    async def next_event(self) -> tuple[str, Json]:
        """Return the next event's name and data. An empty name only shows that the connection is alive."""
        assert self._socket
        async with self._translate_errors():
            await self._socket.poll_event()
        return self._events.pop() if self._events else ("", {})

    async def _url_for_new_session(self) -> URL:
        found = await self._api.get("/gateway/bot")
        limit = found.get("session_start_limit") or {}
        if limit.get("remaining", 1_000) <= _SPARE_SESSIONS:
            seconds = limit.get("reset_after", 3_600_000) / 1_000
            raise RetryLater(
                Notice("The bot has used up today's connections. Does another program use its token?"), seconds
            )
        return URL(found["url"])

    async def _open(self, **options: Any) -> None:
        connection = self

        class Socket(DiscordWebSocket):
            def __init__(self, *args: Any, **kwargs: Any) -> None:
                super().__init__(*args, **kwargs)
                connection._socket = self  # a handshake that fails halfway has a heartbeat's thread to stop

        async with self._translate_errors(), asyncio.timeout(30):
            socket = await Socket.from_client(self._client, initial=True, **options)
        socket._discord_parsers = {name: partial(self._queue_event, name) for name in _EVENTS}

    @asynccontextmanager
    async def _translate_errors(self) -> AsyncIterator[None]:
        try:
            with self._api.translate_errors():
                yield
        except ReconnectWebSocket:  # it can be resumed; Discord drops every connection several times a day
            raise Reconnect(self._api.faults.connection_lost()) from None
        except discord.ConnectionClosed as closed:
            await self._close(1000)
            cause = _REFUSALS.get(closed.code, Notice("Discord closed the connection ({code}).", code=closed.code))
            raise RetryLater(cause, _PAUSE_AFTER_REFUSAL if closed.code in _REFUSALS else None) from None

    def _queue_event(self, name: str, data: Json) -> None:
        self._events.append((name, data))

    async def _close(self, code: int) -> None:
        if socket := self._socket:
            if code == 1000:
                self._socket = None
            with suppress(TimeoutError):
                async with asyncio.timeout(2):
                    await socket.close(code)
