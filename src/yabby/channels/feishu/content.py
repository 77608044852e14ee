"""Extracts the text, the attachments and the items from each kind of Feishu message."""

import html
import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from yabby.channels import CANNOT_READ, Item, items
from yabby.channels.common import PARSE_ERRORS, Json, summary
from yabby.core.messages import Attachment
from yabby.core.values import FileKind

_FILES: dict[str, tuple[FileKind, str]] = {
    "image": ("photo", "photo.jpg"),
    "img": ("photo", "photo.jpg"),
    "audio": ("voice", "voice.ogg"),
    "media": ("video", "video.mp4"),
    "file": ("file", "file"),
}


@dataclass(frozen=True)
class Content:
    text: str
    attachments: tuple[Attachment, ...] = ()
    items: tuple[Item, ...] = ()

    @property
    def summary(self) -> str:
        return summary(self.text, self.attachments, self.items)


def content_of(message_id: str, kind: str, raw: str, names: Mapping[str, str]) -> Content:
    """Read a message's content. `names` maps each mention's placeholder, such as @_user_1, to its text."""
    try:
        content = _content(message_id, kind, json.loads(raw))
        text = re.sub(r"@_user_\d+|@_all", lambda found: names.get(found[0], found[0]), content.text)
    except PARSE_ERRORS:
        return Content(CANNOT_READ)
    return Content(text.strip(), content.attachments, content.items)


def _content(message_id: str, kind: str, body: Json) -> Content:
    match kind:
        case "text":
            return Content(body["text"])
        case "post":
            return _post(message_id, body)
        case "folder":
            return Content(_folder(body))
        case "image" | "audio" | "media" | "file":
            return Content("", (_file(message_id, kind, body),))
        case "interactive":
            return Content("\n".join(_words_in(body)) or CANNOT_READ)
    item = _item(kind, body)
    return Content("", items=(item,)) if item else Content(CANNOT_READ)


def _item(kind: str, body: Json) -> Item | None:
    match kind:
        case "sticker":  # Feishu gives a bot neither its name nor its picture
            return items.sticker()
        case "location":
            return items.location(body["latitude"], body["longitude"], body.get("name"), body.get("address"))
        case "vote":
            return items.poll(body.get("topic"), body.get("options") or ())
        case "share_user":
            return items.card("a contact", {"Feishu id": body["user_id"]})
        case "share_chat":
            return items.card("a group", {"Feishu id": body["chat_id"]})
        case "calendar" | "general_calendar" | "share_calendar_event":
            return items.event(body.get("summary"), _seconds(body.get("start_time")), _seconds(body.get("end_time")))
        case "video_chat":
            start = items.moment(_seconds(body.get("start_time")))
            return items.card("a video call", {"Title": body.get("topic"), "Start": start})
        case "todo":
            task = body["summary"] if isinstance(body["summary"], str) else _post("", body["summary"]).text.strip()
            return items.card("a task", {"Task": task, "Due": items.moment(_seconds(body.get("due_time")))})
        case "hongbao":
            return items.card("a red packet", {"Text": body.get("text")})
    return None


def _seconds(milliseconds: str | int | None) -> float:
    return float(milliseconds or 0) / 1000


def _post(message_id: str, body: Json) -> Content:
    """Read a rich-text post. Pictures are inside its lines, while captioned or grouped files are in a separate list."""
    post = body if "content" in body else next((x for x in body.values() if isinstance(x, dict)), body)  # by language
    rows, entries = post.get("content") or [], body.get("files") or post.get("files") or []
    lines = [post.get("title") or "", *("".join(map(_node, row)) for row in rows)]
    lines += [_folder(each) for each in entries if each.get("is_folder")]
    files = [_file(message_id, each["tag"], each) for row in rows for each in row if each["tag"] in _FILES]
    files += [_file(message_id, "file", each) for each in entries if each.get("file_key") and not each.get("is_folder")]
    text = "\n".join(lines)
    return Content(text if text.strip() or files else CANNOT_READ, tuple({x.handle: x for x in files}.values()))


def _folder(item: Json) -> str:
    return f"(a folder, which yabby cannot open: {item.get('file_name') or 'no name'})"


def _node(node: Json) -> str:
    text: str = node.get("text") or ""
    match node["tag"]:
        case "a" if node.get("href", text) != text:
            return f"{text} ({node['href']})"
        case "at":
            key = node.get("user_id", "")
            return str(key) if key.startswith("@_") else f"@{node.get('user_name') or key}"
        case "code_block":
            return f"```{(node.get('language') or '').lower()}\n{text.rstrip()}\n```"
        case "emotion":
            return f"[{node.get('emoji_type', 'emoji')}]"
    return text


def _file(message_id: str, tag: str, item: Json) -> Attachment:
    kind, name = _FILES[tag]
    key = item["image_key" if kind == "photo" else "file_key"]
    return Attachment(kind=kind, name=item.get("file_name") or name, handle=f"{message_id} {key}")


def _words_in(part: Any) -> Iterator[str]:
    """Yield a card's texts. Cards come in several layouts, which all keep text under the same few keys."""
    if isinstance(part, list):
        for each in part:
            yield from _words_in(each)
    elif isinstance(part, dict):
        for key, each in part.items():
            if isinstance(each, str) and key in ("title", "text", "content"):
                yield html.unescape(each.replace("<br>", "\n")) if part.get("tag") == "markdown" else each
            elif key not in ("config", "behaviors", "value"):
                yield from _words_in(each)
