"""Runs one Socket Mode connection to Slack: catches up on missed messages, then receives new ones in order.

The SDK's SocketModeClient is not used. It retries for ever without telling its caller, and runs each envelope in a
task of its own, so the status would be untrue and messages could overtake each other.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from email.utils import parsedate_to_datetime
from functools import partial

import aiohttp
from slack_sdk.socket_mode.request import SocketModeRequest
from slack_sdk.socket_mode.response import SocketModeResponse
from slack_sdk.web.async_slack_response import AsyncSlackResponse

from yabby.channels import ChannelError, Host, RetryLater
from yabby.channels.bookmark import Bookmark
from yabby.channels.common import Json
from yabby.channels.slack import history
from yabby.channels.slack.api import SlackApi
from yabby.channels.slack.events import SlackEventReader, chat_of
from yabby.core.notices import Notice

Handler = Callable[[SocketModeRequest], Awaitable[None]]

RETRY_HISTORY_SECONDS = 300

_CLOSED = Notice("The connection to Slack was lost.")
_NOT_HERE = Notice("yabby does not answer in this channel. Use your direct chat with it.")


class SlackConnection:
    def __init__(self, api: SlackApi, reader: SlackEventReader, bookmark: Bookmark, host: Host) -> None:
        self._api, self._reader, self._bookmark, self._host = api, reader, bookmark, host
        self._frames: asyncio.Queue[Json | Exception] = asyncio.Queue()
        self._events: asyncio.Queue[SocketModeRequest] = asyncio.Queue()
        self._held: dict[str, list[SocketModeRequest]] = {}
        """The events that wait, by chat, until that chat's history has been read."""
        self._unread: list[str] = []
        """The chats whose history is still unread. The bookmark does not move while there are any."""
        self._newest = 0.0

    async def run(self, ticket: AsyncSlackResponse, background: asyncio.TaskGroup) -> None:
        """Receive until Slack asks for a new connection, as it does every few hours."""
        self._api.on_token_refused = self._frames.put_nowait  # the socket has another token, and would not notice
        self._newest = _time_of(ticket)
        if since := self._bookmark.missed_since(self._newest):
            self._held = {chat: [] for chat in (*self._host.people, *self._host.groups)}
            self._unread = list(self._held)
        async with await self._api.socket(ticket["url"]) as socket:
            handle = partial(self._handle, socket, background)
            jobs = partial(self._receive, socket), partial(self._handle_in_order, handle)
            tasks = [background.create_task(self._report_failure(each)) for each in jobs]
            try:
                while (frame := await self._next()).get("type") != "disconnect":
                    if frame.get("type") == "hello":
                        catch_up = partial(self._catch_up, since or 0, handle)
                        tasks.append(background.create_task(self._report_failure(catch_up)))
                    elif request := SocketModeRequest.from_dict(frame):
                        # A command or a press is lost unless it is acknowledged in 3 s. An event comes again.
                        await (self._events.put if request.type == "events_api" else handle)(request)
            finally:
                for task in tasks:
                    task.cancel()
        if frame.get("reason") == "link_disabled":
            raise RetryLater(Notice("Socket Mode is turned off in the Slack app's settings. Turn it on."))
        if frame.get("reason") == "too_many_websockets":
            raise RetryLater(Notice("Other programs use this Slack app: stop them, or make another app."))

    async def _report_failure(self, job: Callable[[], Awaitable[None]]) -> None:
        try:
            await job()
        except Exception as fault:
            self._frames.put_nowait(fault)

    async def _receive(self, socket: aiohttp.ClientWebSocketResponse) -> None:
        """Queue the socket's frames. It runs apart, since pings are answered only while the socket is read."""
        with suppress(aiohttp.ClientError, ConnectionError):
            async for frame in socket:
                if frame.type is aiohttp.WSMsgType.TEXT and frame.data.startswith("{"):
                    self._frames.put_nowait(frame.json())
        self._frames.put_nowait(RetryLater(_CLOSED))

    async def _next(self) -> Json:
        if isinstance(frame := await self._frames.get(), Exception):
            raise frame
        return frame

    async def _handle_in_order(self, handle: Handler) -> None:
        while True:
            request = await self._events.get()
            if (chat := chat_of(request.payload)) in self._held:
                self._held[chat].append(request)
            else:
                await handle(request)

    async def _catch_up(self, since: float, handle: Handler) -> None:
        """Read each chat's history. If that fails, its new messages are accepted, and the history is retried later."""
        while True:
            for chat in list(self._unread):
                events, is_partial = await history.missed(self._api, chat, since)
                messages = [await self._reader.read("events_api", {"event": each}) for each in events]
                self._host.accept([each for each in messages if each])
                while self._held.get(chat):
                    await handle(self._held[chat].pop(0))
                self._held.pop(chat, None)
                if not is_partial:
                    self._unread.remove(chat)
            self._advance_bookmark(self._newest)
            self._host.connected()
            if not self._unread:
                return
            await asyncio.sleep(RETRY_HISTORY_SECONDS)

    async def _handle(
        self, socket: aiohttp.ClientWebSocketResponse, background: asyncio.TaskGroup, request: SocketModeRequest
    ) -> None:
        answer = None
        if message := await self._reader.read(request.type, request.payload):
            self._host.accept([message])
            if request.type == "events_api":
                self._advance_bookmark(float(request.payload["event"]["ts"]))
            elif request.type == "interactive" and message.sender in self._host.people:
                background.create_task(self._remove_buttons(request.payload))
            elif request.type == "slash_commands" and message.in_group and message.chat not in self._host.groups:
                answer = {"text": self._host.translate(_NOT_HERE, message.chat)}  # only its sender sees this
        try:
            await socket.send_json(SocketModeResponse(request.envelope_id, answer).to_dict())
        except (aiohttp.ClientError, ConnectionError):
            raise RetryLater(_CLOSED) from None

    def _advance_bookmark(self, time: float) -> None:
        self._newest = max(self._newest, time)
        if not self._unread:
            with suppress(OSError):  # a full disk must not keep a stop from being heard
                self._bookmark.move(self._newest)

    async def _remove_buttons(self, press: Json) -> None:
        with suppress(ChannelError, KeyError), self._api.translate_errors():  # removing the buttons is only cosmetic
            card = press["message"]
            blocks = [each for each in card["blocks"] if each["type"] != "actions"]
            await self._api.web.chat_update(
                channel=press["channel"]["id"], ts=card["ts"], text=card["text"], blocks=blocks, parse="none"
            )


def _time_of(answer: AsyncSlackResponse) -> float:
    """Return the time of a response by Slack's clock, which also dates the messages."""
    try:
        return parsedate_to_datetime(answer.headers.get("Date", "")).timestamp()
    except ValueError:
        return time.time()
