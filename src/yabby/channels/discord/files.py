"""Downloads and uploads Discord attachments."""

import asyncio
import io
import json
import re
from base64 import b64encode
from contextlib import closing, suppress
from typing import Any

import discord
from discord.http import Route

from yabby.channels import File, Rejected
from yabby.channels.audio import is_opus, seconds_of
from yabby.channels.common import Json
from yabby.channels.discord.api import DiscordApi, NotFound
from yabby.channels.discord.events import files_in
from yabby.core.messages import Attachment

MAX_DOWNLOAD_BYTES = 50_000_000

_VOICE_MESSAGE = 8192
_WAVEFORM = b64encode(bytes([96] * 64)).decode()  # Discord wants one, and a true one would need a decoder


async def download(api: DiscordApi, attachment: Attachment) -> bytes:
    """Return an attachment's content. Its URL expires after about a day, and is then read anew from its message."""
    if (attachment.size or 0) > MAX_DOWNLOAD_BYTES:
        raise Rejected(f"yabby takes files of {MAX_DOWNLOAD_BYTES // 1_000_000} MB at most from Discord.")
    channel_id, message_id, file_id, url = attachment.handle.split(" ", 3)
    await api.me()
    with api.translate_errors(), suppress(discord.NotFound, discord.Forbidden):
        return await api.get_from_cdn(url)
    with suppress(NotFound):
        message = await api.get("/channels/{channel_id}/messages/{id}", channel_id=channel_id, id=message_id)
        for each in files_in(message):
            if each["id"] == file_id:
                with api.translate_errors():
                    return await api.get_from_cdn(each["url"])
    raise Rejected("It has been deleted from Discord.")


async def upload(api: DiscordApi, route: Route, payload: Json, file: File) -> Any:
    data = await asyncio.to_thread(file.path.read_bytes)
    if not payload["content"] and (seconds := await asyncio.to_thread(_seconds_of_voice, file)):
        metadata = {"filename": "voice-message.ogg", "duration_secs": round(seconds, 2), "waveform": _WAVEFORM}
        with suppress(Rejected):  # a server can forbid voice messages, and still take the file
            return await _post(api, route, payload | {"flags": payload["flags"] | _VOICE_MESSAGE}, metadata, data)
    return await _post(api, route, payload, {"filename": re.sub(r'[\x00-\x1f\x7f"\\]', "_", file.name)}, data)


def _seconds_of_voice(file: File) -> float | None:
    return seconds_of(file.path) if file.kind == "voice" and is_opus(file.path) else None


async def _post(api: DiscordApi, route: Route, payload: Json, metadata: Json, data: bytes) -> Any:
    # Discord drops the waveform of a file that is not labelled as audio.
    media_type = "audio/ogg" if "waveform" in metadata else "application/octet-stream"
    with closing(discord.File(io.BytesIO(data), metadata["filename"])) as file:
        form = [
            {"name": "payload_json", "value": json.dumps(payload | {"attachments": [{"id": 0, **metadata}]})},
            {"name": "files[0]", "value": file.fp, "filename": metadata["filename"], "content_type": media_type},
        ]
        return await api.call(route, files=[file], form=form)
