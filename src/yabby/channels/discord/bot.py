"""`Discord`: the adapter's public methods, and the sending of messages."""

import re
from contextlib import suppress
from uuid import uuid4

from discord import ApplicationFlags
from discord.http import Route

from yabby.channels import Credentials, Host, Outbound, Rejected, Rich
from yabby.channels.bookmark import Bookmark
from yabby.channels.common import Json
from yabby.channels.discord import files
from yabby.channels.discord.api import DiscordApi, NotFound
from yabby.channels.discord.connection import NO_INTENT
from yabby.channels.discord.listener import DiscordListener
from yabby.channels.discord.markdown import NO_PINGS, SUPPRESS_EMBEDS, to_markdown
from yabby.channels.splitting import utf16_length
from yabby.core.messages import Attachment
from yabby.core.values import Address

_SILENT = 4096
_MAY_READ = ApplicationFlags(gateway_message_content=True, gateway_message_content_limited=True).value
_MESSAGES = "/channels/{channel_id}/messages"


class Discord:
    max_chars = 2000
    max_file_bytes = 10 * 2**20
    has_buttons = True
    personal = False

    def __init__(self, credentials: Credentials) -> None:
        token = (credentials.token or "").strip().removeprefix("Bot ")
        if not re.fullmatch(r"[!-~]+", token):
            raise Rejected("It needs a bot token, from Reset Token under Bot in Discord's Developer Portal.")
        self._api = DiscordApi(token, credentials.api_base)
        self._listener = DiscordListener(self._api, Bookmark(credentials.folder))

    async def close(self) -> None:
        await self._api.close()

    def fits(self, text: Rich) -> bool:
        """Whether the text fits once its marks and backslashes are added."""
        return all(utf16_length(to_markdown(text, has_links)) <= self.max_chars for has_links in (True, False))

    async def check(self) -> str:
        application = await self._api.get("/oauth2/applications/@me")
        if not application.get("flags", _MAY_READ) & _MAY_READ:
            raise Rejected(f"The token works, but the bot may not read messages. {NO_INTENT}")
        if application.get("interactions_endpoint_url"):
            raise Rejected(
                "The token works, but buttons and commands would go to another program. "
                "Clear the Interactions Endpoint URL, under General Information in the Developer Portal."
            )
        return str((await self._api.me())["username"])

    async def listen(self, host: Host) -> None:
        await self._listener.listen(host)

    async def send(self, message: Outbound) -> str:
        route = Route("POST", _MESSAGES, channel_id=await self._api.channel_of(message.to))
        payload = _content(message) | {
            "flags": SUPPRESS_EMBEDS | (_SILENT if message.quiet else 0),
            # A draft gets a nonce too, since on macOS the library repeats a request whose connection was reset.
            "nonce": (message.key or str(uuid4())).replace("-", "")[:25],
            "enforce_nonce": True,
        }
        if message.file:
            return str((await files.upload(self._api, route, payload, message.file))["id"])
        return str((await self._api.call(route, json=payload))["id"])

    async def edit(self, sent: str, message: Outbound) -> None:
        await self._api.call(await self._route("PATCH", message.to, sent), json=_content(message))

    async def delete(self, chat: Address, sent: str) -> None:
        with suppress(NotFound):
            await self._api.call(await self._route("DELETE", chat, sent))

    async def typing(self, chat: Address) -> None:
        channel_id = await self._api.channel_of(chat)
        await self._api.call(Route("POST", "/channels/{channel_id}/typing", channel_id=channel_id))

    async def download(self, attachment: Attachment) -> bytes:
        return await files.download(self._api, attachment)

    async def _route(self, method: str, chat: Address, sent: str) -> Route:
        return Route(method, _MESSAGES + "/{id}", channel_id=await self._api.channel_of(chat), id=sent)


def _content(message: Outbound) -> Json:
    buttons = [{"type": 2, "style": 2, "label": each.label, "custom_id": each.command} for each in message.buttons]
    return {
        "content": to_markdown(message.text, has_links=not message.verbatim),
        "components": [{"type": 1, "components": buttons}] if buttons else [],
        "allowed_mentions": NO_PINGS,
        "flags": SUPPRESS_EMBEDS,
    }
