"""Converts Discord's messages and interactions to `Inbound` messages."""

import logging
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from pathlib import PurePosixPath
from typing import Any

import discord

from yabby.channels import CANNOT_READ, Inbound, Item, items
from yabby.channels.common import PARSE_ERRORS, Json, file_kind, summary
from yabby.core.messages import Attachment

COMMAND, PRESS = 2, 3
THREAD_TYPES = (10, 11, 12)  # another channel's parent is its category

_SYSTEM_MESSAGES = {each.value for each in discord.MessageType} - {0, 19}  # all but a message and a reply

log = logging.getLogger(__name__)


def from_message(message: Json, channel: Json | None, me: str, my_roles: Collection[str]) -> Inbound | None:
    """Convert a message without raising. An error would end the connection, and the catch-up would meet it again."""
    try:
        return _message(message, channel, me, my_roles)
    except PARSE_ERRORS:
        log.exception("The Discord message %s cannot be read", message["id"])
    with suppress(*PARSE_ERRORS):
        return _inbound(message, message["author"], channel, text=CANNOT_READ)
    return None


def from_edit(message: Json, channel: Json | None, me: str, my_roles: Collection[str]) -> Inbound | None:
    """Return a message's latest edit, if it has one. A link's preview or a pin is an update too, and sets no time."""
    with suppress(*PARSE_ERRORS):
        if (at := message.get("edited_timestamp")) and (inbound := _message(message, channel, me, my_roles)):
            return replace(inbound, edited_at=datetime.fromisoformat(at).timestamp())
    return None


def _message(message: Json, channel: Json | None, me: str, my_roles: Collection[str]) -> Inbound | None:
    """Return None for a system message, such as a pin or a new member. `channel` is None in a direct chat."""
    if message.get("type") in _SYSTEM_MESSAGES:
        return None
    replied = message.get("referenced_message") or {}
    replies_to_me = replied.get("author", {}).get("id") == me
    names_me = any(each["id"] == me for each in message.get("mentions") or ())
    names_my_role = any(each in my_roles for each in message.get("mention_roles") or ())
    mention = "|".join([f"<@!?{me}>", *(f"<@&{each}>" for each in my_roles)])
    typed = message.get("content") or ""
    typed = re.sub(rf"^(?:{mention})[\s,:，：]*|(?:{mention})\s*$", "", typed)
    text, attachments = _text({**message, "content": typed}), tuple(_attachments(message))
    found = tuple(_items(message))
    if not (text or attachments or found):
        text = _text(message) or CANNOT_READ
    return _inbound(
        message,
        message["author"],
        channel,
        text=text,
        mentioned=names_me or names_my_role or replies_to_me,
        forwarded_from="someone" if message.get("message_snapshots") else None,
        quoted=summary(_text(replied), _attachments(replied), _items(replied)),
        attachments=attachments,
        items=found,
        quoted_attachments=() if replies_to_me else tuple(_attachments(replied)),
    )


def from_interaction(interaction: Json) -> Inbound:
    data = interaction["data"]
    if interaction["type"] == PRESS:
        text = data["custom_id"]
    else:
        text = " ".join([f"/{data['name']}", *(str(each["value"]) for each in data.get("options") or ())])
    channel = interaction.get("channel") or {"id": interaction["channel_id"]} if interaction.get("guild_id") else None
    person = interaction.get("user") or interaction["member"]["user"]
    return _inbound(interaction, person, channel, text=text, mentioned=True)


def _inbound(event: Json, person: Json, channel: Json | None, **fields: Any) -> Inbound:
    chat, thread = channel["id"] if channel else person["id"], ""
    if channel and channel.get("type") in THREAD_TYPES:
        chat, thread = channel["parent_id"], chat
    return Inbound(
        id=event["id"],
        chat=chat,
        thread=thread,
        sender=person["id"],
        sender_name=_name(person),
        in_group=channel is not None,
        from_bot=bool(person.get("bot") or person.get("system") or event.get("webhook_id")),
        **fields,
    )


def _name(person: Json) -> str:
    return str(person.get("global_name") or person.get("username") or "")


def _with_forwards(message: Json) -> list[Json]:
    return [message, *(each["message"] for each in message.get("message_snapshots") or ())]


def _text(message: Json) -> str:
    return "\n".join(filter(None, (line for each in _with_forwards(message) for line in _lines(each)))).strip()


def _lines(message: Json) -> Iterator[str | None]:
    names = {each["id"]: _name(each) for each in message.get("mentions") or ()}
    text = re.sub(r"<@!?(\d+)>", lambda x: f"@{names[x[1]]}" if names.get(x[1]) else x[0], message.get("content") or "")
    yield re.sub(r"<a?(:\w+:)\d+>", r"\1", text)
    # Under a person's own message, an embed is a preview: the words of a web page.
    if message.get("author", {"bot": True}).get("bot"):
        for embed in message.get("embeds") or ():
            yield from (embed.get("title"), embed.get("description"))
            yield from (f"{each['name']}: {each['value']}" for each in embed.get("fields") or ())


def _stickers(message: Json) -> list[Json]:
    return [sticker for each in _with_forwards(message) for sticker in each.get("sticker_items") or ()]


def _items(message: Json) -> Iterator[Item]:
    yield from (items.sticker(name=each["name"]) for each in _stickers(message))
    for poll in filter(None, (each.get("poll") for each in _with_forwards(message))):
        yield items.poll(poll["question"].get("text"), (_poll_option(each["poll_media"]) for each in poll["answers"]))


def _poll_option(media: Json) -> str:
    return " ".join(filter(None, [(media.get("emoji") or {}).get("name"), media.get("text")]))


def files_in(message: Json) -> list[Json]:
    return [file for each in _with_forwards(message) for file in each.get("attachments") or ()]


def _attachments(message: Json) -> Iterator[Attachment]:
    for file in files_in(message):
        kind = file_kind(file.get("content_type"))
        name, suffix = file["filename"], PurePosixPath(file["filename"]).suffix
        if title := file.get("title"):  # Discord strips Chinese from `filename`
            name = title.removesuffix(suffix) + suffix
        yield Attachment(
            kind="voice" if file.get("waveform") is not None else kind,
            name=name,
            handle=f"{message['channel_id']} {message['id']} {file['id']} {file['url']}",
            size=file.get("size"),
        )
    for sticker in _stickers(message):
        if sticker.get("format_type") == discord.StickerFormatType.png.value:
            handle = f"{message['channel_id']} {message['id']} {sticker['id']} /stickers/{sticker['id']}.png"
            yield Attachment(kind="photo", name="sticker.png", handle=handle)
