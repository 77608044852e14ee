"""Runs one Socket Mode connection to Slack: catches up on missed messages, then receives new ones in order.

The SDK's SocketModeClient is not used. It retries for ever without telling its caller, and runs each envelope in a
task of its own, so the status would be untrue and messages could overtake each other.
"""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import NoReturn

import aiohttp
from slack_sdk.socket_mode.request import SocketModeRequest
from slack_sdk.socket_mode.response import SocketModeResponse

from yabby.channels import ChannelError, Host, Reconnect, RetryLater
from yabby.channels.bookmark import Bookmark
from yabby.channels.catch_up import RETRY_HISTORY_SECONDS, CatchUp
from yabby.channels.common import Json
from yabby.channels.slack import history
from yabby.channels.slack.api import FAULTS, SlackApi
from yabby.channels.slack.events import SlackEventReader, chat_of
from yabby.core.notices import Notice

Handler = Callable[[SocketModeRequest], Awaitable[None]]

_NOT_HERE = Notice("yabby does not answer in this channel. Use your direct chat with it.")


class SlackConnection:
    def __init__(self, api: SlackApi, reader: SlackEventReader, bookmark: Bookmark, host: Host, now: float) -> None:
        self._api, self._reader, self._host = api, reader, host
        self._catch_up, self._newest = CatchUp("Slack", bookmark, host, now), now
        self._frames: asyncio.Queue[Json | Exception] = asyncio.Queue()
        self._events: asyncio.Queue[SocketModeRequest] = asyncio.Queue()
        self._held: dict[str, list[SocketModeRequest]] = {chat: [] for chat in self._catch_up.unread}
        """The events that wait, by chat, until that chat's history has been read."""

    async def run(self, url: str) -> NoReturn:
        self._api.on_token_refused = self._frames.put_nowait  # the socket has another token, and would not notice
        async with await self._api.socket(url) as socket, asyncio.TaskGroup() as tasks:
            handle = partial(self._handle, socket, tasks)
            tasks.create_task(self._receive(socket))
            tasks.create_task(self._handle_in_order(handle))
            while not isinstance(frame := await self._frames.get(), Exception):
                if frame.get("type") == "disconnect":
                    raise _disconnection(frame.get("reason"))
                if frame.get("type") == "hello":
                    tasks.create_task(self._read_history(handle))
                elif request := SocketModeRequest.from_dict(frame):
                    # A command or a press is lost unless it is acknowledged in 3 s. An event comes again.
                    await (self._events.put if request.type == "events_api" else handle)(request)
            raise frame

    async def _receive(self, socket: aiohttp.ClientWebSocketResponse) -> None:
        """Queue the socket's frames. It runs apart, since pings are answered only while the socket is read."""
        with suppress(aiohttp.ClientError, ConnectionError):
            async for frame in socket:
                if frame.type is aiohttp.WSMsgType.TEXT and frame.data.startswith("{"):
                    self._frames.put_nowait(frame.json())
        self._frames.put_nowait(RetryLater(FAULTS.connection_lost()))

    async def _handle_in_order(self, handle: Handler) -> None:
        while True:
            request = await self._events.get()
            if (chat := chat_of(request.payload)) in self._held:
                self._held[chat].append(request)
            else:
                await handle(request)

    async def _read_history(self, handle: Handler) -> None:
        """Read each chat's history. If that fails, its new messages are accepted, and the history is retried later."""
        while True:
            for chat in self._catch_up.unread:
                events, fault = await history.missed(self._api, chat, self._catch_up.since)
                messages = [await self._reader.read("events_api", {"event": each}) for each in events]
                self._host.accept([each for each in messages if each])
                while self._held.get(chat):
                    await handle(self._held[chat].pop(0))
                self._held.pop(chat, None)
                self._catch_up.note_read(chat, fault)
            self._advance_bookmark(self._newest)
            self._host.connected()
            if not self._catch_up.unread:
                return
            await asyncio.sleep(RETRY_HISTORY_SECONDS)

    async def _handle(
        self, socket: aiohttp.ClientWebSocketResponse, tasks: asyncio.TaskGroup, request: SocketModeRequest
    ) -> None:
        answer = None
        if message := await self._reader.read(request.type, request.payload):
            self._host.accept([message])
            if request.type == "events_api":
                self._advance_bookmark(float(request.payload["event"]["ts"]))
            elif request.type == "interactive" and message.sender in self._host.people:
                tasks.create_task(self._remove_buttons(request.payload))
            elif request.type == "slash_commands" and message.in_group and message.chat not in self._host.groups:
                answer = {"text": self._host.translate(_NOT_HERE, message.chat)}  # only its sender sees this
        try:
            await socket.send_json(SocketModeResponse(request.envelope_id, answer).to_dict())
        except (aiohttp.ClientError, ConnectionError):
            raise RetryLater(FAULTS.connection_lost()) from None

    def _advance_bookmark(self, time: float) -> None:
        self._newest = max(self._newest, time)
        self._catch_up.move_bookmark(self._newest)

    async def _remove_buttons(self, press: Json) -> None:
        with suppress(ChannelError, KeyError), self._api.translate_errors():  # removing the buttons is only cosmetic
            card = press["message"]
            blocks = [each for each in card["blocks"] if each["type"] != "actions"]
            await self._api.web.chat_update(
                channel=press["channel"]["id"], ts=card["ts"], text=card["text"], blocks=blocks, parse="none"
            )


def _disconnection(reason: str | None) -> ChannelError:
    if reason == "link_disabled":
        return RetryLater(Notice("Socket Mode is turned off in the Slack app's settings. Turn it on."))
    if reason == "too_many_websockets":
        return RetryLater(Notice("Other programs use this Slack app: stop them, or make another app."))
    return Reconnect(FAULTS.connection_lost())  # Slack asks for a new connection every few hours
