"""`Discord`: the adapter's public methods, and the sending of messages."""

import asyncio
import io
import json
import re
from base64 import b64encode
from contextlib import closing, suppress
from uuid import uuid4

import discord
from discord.http import Route

from yabby.channels import Credentials, File, Host, Inbound, Outbound, Rejected, Rich
from yabby.channels.adapter import Adapter
from yabby.channels.audio import is_opus, seconds_of
from yabby.channels.bookmark import Bookmark
from yabby.channels.common import Json
from yabby.channels.discord.api import DiscordApi, NotFound
from yabby.channels.discord.connection import NO_INTENT
from yabby.channels.discord.listener import DiscordListener
from yabby.channels.discord.markdown import NO_PINGS, SUPPRESS_EMBEDS, to_markdown
from yabby.channels.faults import plain_file_if_refused
from yabby.channels.splitting import utf16_length
from yabby.core.messages import Attachment
from yabby.core.notices import Notice
from yabby.core.values import Address

_SILENT, _VOICE_MESSAGE = 4096, 8192
_WAVEFORM = b64encode(bytes([96] * 64)).decode()  # Discord wants one, and a true one would need a decoder
_MAY_READ = discord.ApplicationFlags(gateway_message_content=True, gateway_message_content_limited=True).value
_MESSAGES = "/channels/{channel_id}/messages"


class Discord(Adapter):
    max_chars = 2000
    max_file_bytes = 10 * 2**20
    max_download_bytes = 50_000_000
    has_buttons = True

    def __init__(self, credentials: Credentials) -> None:
        token = (credentials.token or "").strip().removeprefix("Bot ")
        if not re.fullmatch(r"[!-~]+", token):
            raise Rejected(Notice("It needs a bot token, from Reset Token under Bot in Discord's Developer Portal."))
        self._api = DiscordApi(token, credentials.api_base)
        self._listener = DiscordListener(self._api, Bookmark(credentials.folder))
        self.resources.push_async_callback(self._api.close)

    def fits(self, text: Rich) -> bool:
        """Whether the text fits once its marks and backslashes are added."""
        return all(utf16_length(to_markdown(text, has_links)) <= self.max_chars for has_links in (True, False))

    async def check(self) -> str:
        application = await self._api.get("/oauth2/applications/@me")
        if not application.get("flags", _MAY_READ) & _MAY_READ:
            raise Rejected(Notice("The token works, but the bot may not read messages. {advice}", advice=NO_INTENT))
        if application.get("interactions_endpoint_url"):
            raise Rejected(
                Notice(
                    "The token works, but buttons and commands would go to another program. Clear the "
                    "Interactions Endpoint URL, under General Information in the Developer Portal."
                )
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
            return await self._send_file(route, payload, message.file)
        return str((await self._api.call(route, json=payload))["id"])

    async def _send_file(self, route: Route, payload: Json, file: File) -> str:
        data = await asyncio.to_thread(file.path.read_bytes)
        if not payload["content"] and (seconds := await asyncio.to_thread(_seconds_of_voice, file)):
            metadata = {"filename": "voice-message.ogg", "duration_secs": round(seconds, 2), "waveform": _WAVEFORM}
            with plain_file_if_refused():  # a server can forbid voice messages, and still take the file
                return await self._upload(route, payload | {"flags": payload["flags"] | _VOICE_MESSAGE}, metadata, data)
        return await self._upload(route, payload, {"filename": re.sub(r'[\x00-\x1f\x7f"\\]', "_", file.name)}, data)

    async def _upload(self, route: Route, payload: Json, metadata: Json, data: bytes) -> str:
        # Discord drops the waveform of a file that is not labelled as audio.
        media_type = "audio/ogg" if "waveform" in metadata else "application/octet-stream"
        with closing(discord.File(io.BytesIO(data), metadata["filename"])) as file:
            form = [
                {"name": "payload_json", "value": json.dumps(payload | {"attachments": [{"id": 0, **metadata}]})},
                {"name": "files[0]", "value": file.fp, "filename": metadata["filename"], "content_type": media_type},
            ]
            return str((await self._api.call(route, files=[file], form=form))["id"])

    async def edit(self, sent: str, message: Outbound) -> None:
        await self._api.call(await self._route("PATCH", message.to, sent), json=_content(message))

    async def delete(self, chat: Address, sent: str) -> None:
        with suppress(NotFound):
            await self._api.call(await self._route("DELETE", chat, sent))

    async def delete_inbound(self, message: Inbound) -> None:
        """On a server, the bot needs the permission Manage Messages."""
        if not message.in_group:
            raise Rejected(Notice("Discord lets a bot delete only its own direct messages."))
        channel_id = message.thread or message.chat
        await self._api.call(Route("DELETE", _MESSAGES + "/{id}", channel_id=channel_id, id=message.id))

    async def typing(self, chat: Address) -> None:
        channel_id = await self._api.channel_of(chat)
        await self._api.call(Route("POST", "/channels/{channel_id}/typing", channel_id=channel_id))

    async def download(self, attachment: Attachment) -> bytes:
        return await self._api.download(attachment)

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


def _seconds_of_voice(file: File) -> float | None:
    return seconds_of(file.path) if file.kind == "voice" and is_opus(file.path) else None
