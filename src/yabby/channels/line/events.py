"""Converts LINE's webhook events to `Inbound` messages."""

import re
from collections.abc import Collection
from dataclasses import dataclass

from yabby.channels import CANNOT_READ, Inbound
from yabby.channels.common import Json, Recent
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
    """Return None for an event that is no message or press, such as a new friend or member."""
    if event["type"] not in ("message", "postback") or event.get("mode") == "standby":
        return None
    message, sender = event.get("message", {}), event["source"].get("userId", "someone")
    text = _text(message) if message else event["postback"]["data"]
    attachments = _attachments(message)
    quoted = quotable.get(message.get("quotedMessageId", ""))
    if message:
        quotable[message["id"]] = QuotableMessage(text, attachments)
    if "quotedMessageId" in message and not quoted:
        quoted = QuotableMessage("(An older message, which LINE does not let a bot read.)")
    command, album = re.match(r"/(\w+)", text), message.get("imageSet", {})
    is_command = not message or bool(command and command[1] in commands)
    return Inbound(
        id=event.get("webhookEventId") or message["id"],
        chat=chat_of(event),
        sender=sender,
        text=text,
        in_group=chat_of(event) != sender,
        mentioned=is_command or bool(_mentions(message)) or bool(quoted and quoted.is_own),
        forwarded_from="a card" if message.get("type") == "location" and message.get("title") else None,
        quoted=quoted.text if quoted else "",
        attachments=attachments,
        quoted_attachments=quoted.attachments if quoted else (),
        continues=album.get("index", 0) < album.get("total", 0),
    )


def _mentions(message: Json) -> list[Json]:
    return [each for each in message.get("mention", {}).get("mentionees", ()) if each.get("isSelf")]


def _text(message: Json) -> str:
    match message["type"]:
        case "text":
            units = str(message["text"]).encode("utf-16-le", "replace")  # a mention's position counts UTF-16 units
            for each in _mentions(message)[:1]:
                start, end = 2 * each["index"], 2 * (each["index"] + each["length"])
                before, after = (x.decode("utf-16-le", "replace").strip() for x in (units[:start], units[end:]))
                if bool(before) != bool(after):
                    return before or after.lstrip(",:，： ")
            return units.decode("utf-16-le")
        case "sticker":
            words = message.get("text") or ", ".join(message.get("keywords", [])[:3])
            return f"(a sticker: {words})" if words else "(a sticker)"
        case "location":
            place = ", ".join(filter(None, (message.get("title"), message.get("address"))))
            return f"(A location: {message['latitude']}, {message['longitude']}) {place}".strip()
    return "" if _attachments(message) else CANNOT_READ


def _attachments(message: Json) -> tuple[Attachment, ...]:
    if message.get("type") not in _FILES or message.get("contentProvider", {}).get("type") == "external":
        return ()
    kind, name = _FILES[message["type"]]
    name = message.get("fileName", name)
    return (Attachment(kind=kind, name=name, handle=message["id"], size=message.get("fileSize")),)
