"""Takes a user's message out of what OpenClaw wrapped it in, and finds who sent it."""

import re
from dataclasses import dataclass

from yabby.importers.openclaw.channels.apps import SOURCE_APPS, kind_named
from yabby.importers.openclaw.json_node import JsonNode
from yabby.importers.openclaw.source_home import parse_object

APPS = (
    *(name for app in SOURCE_APPS for name in (app.section, app.kind)),
    *("signal", "imessage", "bluebubbles", "matrix", "msteams", "googlechat", "mattermost", "irc", "sms", "nostr"),
    *("twitch", "zalo"),
)

_STAMP = re.compile(r"\[[A-Za-z]{3} \d{4}-\d\d-\d\d \d\d:\d\d[^\]\n]{0,40}\] *")
_HEADER = r"[^\n]{1,100}(?:\(untrusted[^)\n]{0,60}\):|⟦openclaw:ctx⟧)"
_BLOCK = re.compile(rf"({_HEADER})[ \t]*\n(?:```json\n(.*?)\n```|(.*?)(?=\n\n|\Z))\s*", re.S)
_LATER_BLOCK = re.compile(rf"^{_HEADER}[ \t]*$", re.M)
_EVENT = re.compile(r"(?:System(?: \(untrusted\))?: |\[media attached|To send an image back)[^\n]*\s*")
_ENVELOPE = re.compile(rf"\[({'|'.join(APPS)}|webchat) ([^\]\n]{{0,300}}\d{{4}}-\d\d-\d\d[^\]\n]{{0,40}})\] *", re.I)
_MESSAGE_ID = re.compile(r"^\[message_id: [^\]\n]{0,200}\]$", re.M)
_OTHERS_WORDS = re.compile(
    r"EXTERNAL_UNTRUSTED_CONTENT|\[(?:Forwarded|Replying to|Reply chain|Quoting|Queued messages|Chat messages since)|"
    r"\[(?:Thread |Audio transcript|Sticker|(?:Audio|Image|Video)(?: \d+/\d+)?\])|Merged and Forwarded Message|"
    r"<file name=|<relevant-memories>|<active_memory_plugin>|OPENCLAW_INTERNAL_CONTEXT"
)
_ROUTINE = re.compile(
    r"\[OpenClaw |Read HEARTBEAT\.md|\[cron:|A new session was started via|Pre-compaction memory flush|"
    r"\[System Message\]|\[Inter-session message\]|A scheduled reminder has been triggered|"
    r"A (?:background|subagent) task"
)
_LEFT_OUT = {kind: f"[The {kind} here was not imported.]" for kind in ("image", "audio", "video", "file", "document")}


@dataclass(frozen=True)
class SourceMessage:
    text: str
    context: str
    """What came with it and is not the sender's: a quoted message, a chat's history, a command's output."""
    app: str
    sender: str
    name: str
    is_owners: bool | None
    """Whether OpenClaw took the sender for an owner."""
    is_mixed: bool
    """Whether the text itself holds other people's words."""
    is_routine: bool
    """Whether OpenClaw wrote it, and nobody typed it."""
    is_a_reply: bool
    """Whether the model was shown the message that it answers, which the transcript need not hold."""
    has_media: bool = False
    """Whether the model was shown a picture or a file with it."""
    has_stored_context: bool = False
    """Whether it is from a release that stored what it told the model, such as that it was forwarded."""
    id: str = ""
    """Its id in its chat app."""
    may_be_forwarded: bool = False
    """Whether it may have come through an app in which a forward would have left no sign."""


def text_of(content: JsonNode) -> str:
    if isinstance(content.value, str):
        return content.text()
    blocks = [x["text"].text() or _LEFT_OUT.get(x["type"].text(), "") for x in content.each()]
    return "\n\n".join(filter(None, blocks))


def unwrap(message: JsonNode) -> SourceMessage:
    """Parse a message. Only what precedes the sender's own text is believed, since they could have typed the like."""
    text, metadata = text_of(message["content"]), message["__openclaw"]
    app = metadata["senderIdentity"]["pluginId"].text() or metadata["transport"]["channel"].text()
    sender = metadata["senderId"].text() or message["senderId"].text()
    name = metadata["senderName"].text()
    context, at, is_mixed, has_info = list[str](), 0, False, False
    while found := _STAMP.match(text, at) or _EVENT.match(text, at) or _BLOCK.match(text, at):
        at = found.end()
        if found.re is _BLOCK and found[1].startswith(("Conversation info", "Sender")):
            info, has_info = parse_object(found[2]), True
            person = info if found[1].startswith("Sender") else info["sender"]
            sender = sender or info["sender_id"].text() or person["id"].text() or person["e164"].text()
            name = name or person.text() or person["name"].text()
        elif found.re is not _STAMP:
            context.append(found[0].strip())
            is_mixed |= found[0].startswith("Forwarded")
    if found := _ENVELOPE.match(text, at):
        at, app = found.end(), app or found[1]
        sender = sender or next(reversed(re.findall(r"\bid:([\w-]+)", found[2]) or re.findall(r"^\+\d+", found[2])), "")
    text = _MESSAGE_ID.sub("", text[at:])
    if found := _LATER_BLOCK.search(text):
        text, context = text[: found.start()], [*context, text[found.start() :]]
        is_mixed |= mentions_forward(context[-1])
    is_routine = message["provenance"]["kind"].text() not in ("", "external_user") or bool(_ROUTINE.match(text))
    is_mixed |= bool(_OTHERS_WORDS.search(text))
    return SourceMessage(
        text=text.strip(),
        context="\n".join(context),
        app=kind_named(app),
        sender=sender,
        name=name,
        is_owners=metadata["senderIsOwner"].flag(),
        is_mixed=is_mixed,
        is_routine=is_routine,
        is_a_reply=bool(metadata["transport"]["replyToId"] or metadata["replyToId"] or metadata["replyToPreview"]),
        has_media=bool(metadata["media"].each())
        or any(x["type"].text() in _LEFT_OUT for x in message["content"].each()),
        has_stored_context=has_info and not metadata,  # beside a newer release's facts, the block is part of the text
        id=metadata["transport"]["messageId"].text(),
    )


def mentions_forward(context: str) -> bool:
    return any(header.startswith("Forwarded") for header in _LATER_BLOCK.findall(context))


def has_others_words(context: str) -> bool:
    """Whether any of its blocks holds more than who sent the message, and where."""
    return any(not header.startswith(("Conversation info", "Sender")) for header in _LATER_BLOCK.findall(context))
