"""Receives Discord's messages and commands, and fetches the messages that arrived while yabby was down."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import NoReturn

from discord.utils import snowflake_time, time_snowflake

from yabby.channels import ChannelError, Host, Inbound, Rejected
from yabby.channels.bookmark import OVERLAP, Bookmark
from yabby.channels.catch_up import RETRY_HISTORY_SECONDS, CatchUp, with_retries
from yabby.channels.common import Json, NoAnswer
from yabby.channels.discord import events
from yabby.channels.discord.api import DiscordApi
from yabby.channels.discord.connection import DiscordConnection
from yabby.channels.discord.interactions import Interactions
from yabby.core.text_file import EncodingError, file_text

PAGE_SIZE = 100
MAX_PASTE_BYTES = 100_000

_FORUMS = (15, 16)  # channel types that hold only threads


@dataclass(frozen=True)
class _Update:
    """A change to an earlier message."""

    message: Json


class DiscordListener:
    def __init__(self, api: DiscordApi, bookmark: Bookmark) -> None:
        self._api, self._bookmark = api, bookmark
        self._connection, self._interactions = DiscordConnection(api), Interactions(api)
        self._my_roles: dict[str, list[str]] = {}

    async def listen(self, host: Host) -> None:
        async with asyncio.TaskGroup() as answers:
            try:
                async with self._connection.opened():
                    await self._receive(host, answers)
            except Exception as error:  # raised only once the interactions have been answered
                fault = error
        raise fault

    async def _receive(self, host: Host, answers: asyncio.TaskGroup) -> NoReturn:
        """Read the socket. Messages queue up behind the catch-up, while an interaction is answered at once."""
        waiting: asyncio.Queue[Json | _Update | float] = asyncio.Queue()
        self._my_roles.clear()
        async with asyncio.TaskGroup() as tasks:
            while True:
                match await self._connection.next_event():
                    case "READY" | "RESUMED", _:
                        tasks.create_task(self._accept_in_order(host, waiting, tasks))
                        self._interactions.update_menu(host, tasks, is_new_connection=True)
                    case "MESSAGE_CREATE", message:
                        waiting.put_nowait(message)
                    case "MESSAGE_UPDATE", message:
                        waiting.put_nowait(_Update(message))
                    case "INTERACTION_CREATE", interaction:
                        self._interactions.receive(interaction, host, answers)
                    case _:
                        waiting.put_nowait(self._api.now())
                        self._interactions.update_menu(host, tasks)

    async def _accept_in_order(
        self, host: Host, waiting: asyncio.Queue[Json | _Update | float], tasks: asyncio.TaskGroup
    ) -> None:
        """Catch up, then accept the queued messages. A number in the queue is a time when the connection was alive."""
        newest = self._api.now()
        catch_up = CatchUp("Discord", self._bookmark, host, newest)
        await self._read_history(host, catch_up)
        read_until, tried_at, is_behind = newest, newest, True
        while True:
            catch_up.move_bookmark(read_until)
            if is_behind and waiting.empty():
                is_behind = False
                host.connected()
            message = await waiting.get()
            if isinstance(message, float):  # advancing here keeps a stranger's old messages from being read later
                read_until = min(message, newest + 2 * OVERLAP)
                if message > tried_at + RETRY_HISTORY_SECONDS:
                    tried_at = message
                    await self._read_history(host, catch_up)
                continue
            if isinstance(message, _Update):
                await self._accept_edits(host, [message.message], await self._server_channel(message.message))
                continue
            await self._accept(host, [message], await self._server_channel(message))
            self._interactions.update_menu(host, tasks)  # the message may have changed the owner's language
            read_until = newest = snowflake_time(int(message["id"])).timestamp()

    async def _server_channel(self, message: Json) -> Json | None:
        if not message.get("guild_id"):
            return None
        try:
            return await with_retries(self._api.channel, message["channel_id"])
        except Rejected:  # the channel has been deleted since
            return {"id": message["channel_id"], "guild_id": message["guild_id"]}

    async def _read_history(self, host: Host, catch_up: CatchUp) -> None:
        """Read what each unread chat has missed, which Discord never delivers."""
        after = time_snowflake(datetime.fromtimestamp(catch_up.since, UTC))
        threads: dict[str, list[Json]] = {}
        for chat in catch_up.unread:
            try:
                if chat in host.people:
                    await self._read(host, await with_retries(self._api.direct_chat, chat), None, after)
                else:
                    await self._read_group(host, await with_retries(self._api.channel, chat), threads, after)
                catch_up.note_read(chat)
            except (Rejected, NoAnswer) as fault:
                catch_up.note_read(chat, fault)

    async def _read_group(self, host: Host, channel: Json, threads: dict[str, list[Json]], after: int) -> None:
        if channel.get("type") not in _FORUMS:
            await self._read(host, channel["id"], channel, after)
        if (server := channel.get("guild_id")) and server not in threads:
            found = await with_retries(self._api.get, "/guilds/{guild_id}/threads/active", guild_id=server)
            threads[server] = found.get("threads") or []
        for thread in threads.get(server or "", ()):
            if thread["parent_id"] == channel["id"] and int(thread.get("last_message_id") or after + 1) > after:
                with suppress(Rejected):  # a private thread
                    await self._read(host, thread["id"], thread, after)

    async def _read(self, host: Host, channel_id: str, channel: Json | None, after: int) -> None:
        """Read the messages since `after`. Edits are looked for in those, and in one page of earlier ones."""
        await self._accept_edits(host, await self._page(channel_id, before=after + 1), channel)
        while True:
            page = await self._page(channel_id, after=after)
            await self._accept(host, page, channel)
            await self._accept_edits(host, page, channel)
            if len(page) < PAGE_SIZE:
                return
            after = int(page[-1]["id"])

    async def _page(self, channel_id: str, **where: int) -> list[Json]:
        query = {**where, "limit": PAGE_SIZE}
        page = await with_retries(self._api.get, "/channels/{channel_id}/messages", query, channel_id=channel_id)
        return sorted(page, key=lambda each: int(each["id"]))

    async def _accept_edits(self, host: Host, messages: list[Json], channel: Json | None) -> None:
        me, found = (await self._api.me())["id"], []
        for message in messages:
            roles = await self._roles(channel, me) if channel and message.get("mention_roles") else ()
            if edit := events.from_edit(message, channel, me, roles):
                found.append(await self._with_paste(edit, host))
        host.accept(found)

    async def _accept(self, host: Host, messages: list[Json], channel: Json | None) -> None:
        me, found = (await self._api.me())["id"], []
        for message in messages:
            roles = await self._roles(channel, me) if channel and message.get("mention_roles") else ()
            if inbound := events.from_message(message, channel, me, roles):
                found.append(await self._with_paste(inbound, host))
                if not channel and not inbound.from_bot:
                    self._api.direct_chats[inbound.sender] = message["channel_id"]
        host.accept(found)

    async def _roles(self, channel: Json, me: str) -> list[str]:
        """Return the bot's own roles. One has the bot's name, and people mention it as often as the bot itself."""
        if (server := channel.get("guild_id", "")) not in self._my_roles:
            with suppress(Rejected):
                roles = await with_retries(self._api.get, "/guilds/{guild_id}/roles", guild_id=server)
                self._my_roles[server] = [each["id"] for each in roles if (each.get("tags") or {}).get("bot_id") == me]
        return self._my_roles.get(server, [])

    async def _with_paste(self, inbound: Inbound, host: Host) -> Inbound:
        """Inline a long paste, which the app turns into a file. It counts as forwarded: anyone may have made it."""
        is_addressed = inbound.mentioned or not inbound.in_group
        is_wanted = is_addressed and inbound.chat in (host.groups if inbound.in_group else host.people)
        paste = next((each for each in inbound.attachments if each.name == "message.txt"), None)
        if is_wanted and not inbound.from_bot and paste and 2_000 < (paste.size or 0) <= MAX_PASTE_BYTES:
            with suppress(ChannelError, EncodingError, TimeoutError):
                async with asyncio.timeout(10):
                    text = file_text(await self._api.download(paste))
                others = tuple(each for each in inbound.attachments if each is not paste)
                text, author = f"{inbound.text}\n\n{text}".strip(), inbound.forwarded_from or paste.name
                return replace(inbound, text=text, attachments=others, forwarded_from=author)
        return inbound
