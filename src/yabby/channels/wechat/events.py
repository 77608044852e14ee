"""Turns WeChat's messages into `Inbound`s."""

from collections.abc import Sequence

from yabby.channels import CANNOT_READ, Inbound
from yabby.channels.common import Json, Recent, summary
from yabby.channels.wechat.media import handle_of
from yabby.core.messages import Attachment
from yabby.core.values import FileKind

TEXT, FROM_BOT = 1, 2

_FILES: dict[int, tuple[str, FileKind, str]] = {
    2: ("image_item", "photo", "photo.jpg"),
    3: ("voice_item", "voice", "voice.wav"),
    4: ("file_item", "file", "file"),
    5: ("video_item", "video", "video.mp4"),
}
_QUOTE_IS_GONE = "(a message whose text yabby no longer has)"


def inbound(message: Json, earlier: Recent[tuple[str, tuple[Attachment, ...]]]) -> Inbound:
    """Read a message. `earlier` has the content of recent ones by chat and id, since a quote may give only an id."""
    sender, items = message["from_user_id"], message.get("item_list") or []
    chat = message.get("group_id") or sender
    ids = (message.get("message_id"), *(each.get("msg_id") for each in items), message.get("client_id"))
    key = next(filter(None, ids), None) or f"{message['create_time_ms']}-{message.get('seq')}"
    text, attachments = earlier[f"{chat}:{key}"] = _content(items)
    quoted, quoted_attachments = "", tuple[Attachment, ...]()
    if quote := next((each["ref_msg"] for each in items if each.get("ref_msg")), None):
        original = quote.get("message_item") or {}
        quoted, quoted_attachments = _content([original])
        if not (quoted or quoted_attachments):
            known = earlier.get(f"{chat}:{quote.get('svr_id') or original.get('msg_id')}")
            quoted, quoted_attachments = known or (quote.get("title") or _QUOTE_IS_GONE, ())
    return Inbound(
        id=f"{chat}:{key}",
        chat=chat,
        sender=sender,
        text=text or ("" if attachments else CANNOT_READ),
        in_group=chat != sender,
        from_bot=message.get("message_type") == FROM_BOT,
        quoted=summary(quoted, quoted_attachments),
        attachments=attachments,
        quoted_attachments=quoted_attachments,
    )


def _content(items: Sequence[Json]) -> tuple[str, tuple[Attachment, ...]]:
    texts = [(each.get("text_item") or {}).get("text") for each in items if each.get("type") == TEXT]
    return "\n".join(filter(None, texts)), tuple(filter(None, map(_attachment, items)))


def _attachment(item: Json) -> Attachment | None:
    if item.get("type") not in _FILES:
        return None
    field, kind, name = _FILES[item["type"]]
    content = item.get(field) or {}
    handle, words, size = handle_of(content), content.get("text") or "", str(content.get("len"))
    if not (handle or words):
        return None
    name = content.get("file_name") or name
    return Attachment(
        kind=kind, name=name, handle=handle, size=int(size) if size.isdecimal() else None, transcript=words
    )
