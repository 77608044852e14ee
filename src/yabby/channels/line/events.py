"""Converts LINE's webhook events to `Inbound` messages."""

import re
from collections.abc import Collection
from dataclasses import dataclass

from yabby.channels import CANNOT_READ, Inbound, Item, items
from yabby.channels.common import Json, Recent, summary
from yabby.core.messages import Attachment
from yabby.core.values import FileKind

_FILES: dict[str, tuple[FileKind, str]] = {
    "image": ("photo", "photo.jpg"),
    "audio": ("voice", "voice.m4a"),
    "video": ("video", "video.mp4"),
    "file": ("file", "file"),
}


@dataclass(frozen=True)
class QuotableMessage:
    """A recent message. It is kept because LINE names a quoted message by its id alone."""

    text: str
    attachments: tuple[Attachment, ...] = ()
    is_own: bool = False


def chat_of(event: Json) -> str:
    source = event.get("source", {})
    return str(source.get("groupId") or source.get("roomId") or source.get("userId") or "")


def inbound(event: Json, quotable: Recent[QuotableMessage], commands: Collection[str]) -> Inbound | None:
    """Return None for an event that is no message, edit or press, such as a new friend or member."""
    if event["type"] not in ("message", "messageEdited", "postback") or event.get("mode") == "standby":
        return None
    message, sender = event.get("message", {}), event["source"].get("userId", "someone")
    text = _text(message) if message else event["postback"]["data"]
    attachments, found = _attachments(message), _items(message)
    quoted = quotable.get(message.get("quotedMessageId", ""))
    if message:
        quotable[message["id"]] = QuotableMessage(summary(text, (), found), attachments)
    if "quotedMessageId" in message and not quoted:
        quoted = QuotableMessage("(An older message, which LINE does not let a bot read.)")
    command, album = re.match(r"/(\w+)", text), message.get("imageSet", {})
    is_command = not message or bool(command and command[1] in commands)
    return Inbound(
        id=message["id"] if message else event["webhookEventId"],
        chat=chat_of(event),
        sender=sender,
        text=text,
        in_group=chat_of(event) != sender,
        mentioned=is_command or bool(_mentions(message)) or bool(quoted and quoted.is_own),
        quoted=quoted.text if quoted else "",
        attachments=attachments,
        quoted_attachments=quoted.attachments if quoted else (),
        continues=album.get("index", 0) < album.get("total", 0),
        items=found,
        edited_at=event["timestamp"] if event["type"] == "messageEdited" else None,
    )


def _mentions(message: Json) -> list[Json]:
    return [each for each in message.get("mention", {}).get("mentionees", ()) if each.get("isSelf")]


def _text(message: Json) -> str:
    if message["type"] != "text":
        return "" if _attachments(message) or _items(message) else CANNOT_READ
    units = str(message["text"]).encode("utf-16-le", "replace")  # a mention's position counts UTF-16 units
    for each in _mentions(message)[:1]:
        start, end = 2 * each["index"], 2 * (each["index"] + each["length"])
        before, after = (x.decode("utf-16-le", "replace").strip() for x in (units[:start], units[end:]))
        if bool(before) != bool(after):
            return before or after.lstrip(",:，： ")
    return units.decode("utf-16-le")


def _items(message: Json) -> tuple[Item, ...]:
    match message.get("type"):
        case "sticker":  # LINE gives a bot no picture, and up to 15 keywords in place of a name
            return (items.sticker(name=message.get("text") or ", ".join((message.get("keywords") or [])[:5])),)
        case "location":
            place = message.get("title"), message.get("address")
            return (items.location(message["latitude"], message["longitude"], *place),)
    return ()


def _attachments(message: Json) -> tuple[Attachment, ...]:
    if message.get("type") not in _FILES or message.get("contentProvider", {}).get("type") == "external":
        return ()
    kind, name = _FILES[message["type"]]
    name = message.get("fileName", name)
    return (Attachment(kind=kind, name=name, handle=message["id"], size=message.get("fileSize")),)
