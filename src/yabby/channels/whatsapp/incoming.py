"""Converts neonize's message events to `Inbound` messages."""

import base64
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from mimetypes import guess_extension
from typing import Any

from neonize import NewClient
from neonize.exc import GetJIDFromStoreError
from neonize.proto.waE2E.WAWebProtobufsE2E_pb2 import ContextInfo, Message, MessageAssociation

from yabby.channels import CANNOT_READ, Inbound
from yabby.channels.whatsapp.markup import SIGNATURE
from yabby.core.messages import Attachment
from yabby.core.values import FileKind

PHONE, HIDDEN, GROUP = "s.whatsapp.net", "lid", "g.us"

_FILES: dict[str, FileKind] = {
    "imageMessage": "photo",
    "audioMessage": "audio",
    "videoMessage": "video",
    "ptvMessage": "video",
    "documentMessage": "file",
}
_ENVELOPE = re.compile(r"messageContextInfo|.*senderKeyDistributionMessage", re.I)
_NOT_A_MESSAGE = re.compile(
    r"protocol|reaction|enc|secretEnc|edited|poll(Update|AddOption)|keepIn|pinIn|album|call|placeholder|stickerSync|"
    r"rootSecret|groupRootKey|messageHistory|limitSharing|status"
)
_SECOND_COPY = re.compile(r".*DUAL_UPLOAD|MOTION_PHOTO")  # an HD photo comes once small and once large


@dataclass(frozen=True)
class WhatsAppMessageReader:
    client: NewClient
    name: str
    """The name by which the agent is addressed in groups."""
    is_dedicated: bool
    commands: Collection[str]
    sent: Collection[str]

    def inbound(self, info: Any, message: Message | None) -> Inbound | None:
        """Return None for what is not meant for the agent, such as the owner's messages to other people.

        `message` is None if it could not be decrypted, and the result then says that it cannot be read.
        """
        source, me = info.MessageSource, self.client.get_me()
        own = {(me.JID.User, PHONE), (me.LID.User, HIDDEN)}
        in_group = source.Chat.Server == GROUP
        is_direct = source.Chat.Server in (PHONE, HIDDEN)
        if not (in_group or (is_direct and source.IsFromMe == ((source.Chat.User, source.Chat.Server) in own))):
            return None
        kind, body = _content(message) if message is not None else ("unknown", None)
        association = _association(message)
        if not kind or _NOT_A_MESSAGE.match(kind) or info.Category == "peer" or _SECOND_COPY.fullmatch(association):
            return None
        context = getattr(body, "contextInfo", ContextInfo())
        sender = me.JID.User if source.IsFromMe else self._person(source.Sender, source.SenderAlt)
        text, author = _text(kind, body), "someone" if context.isForwarded else _card_author(kind, body)
        quoted_kind, quoted_body = _content(context.quotedMessage)
        quoted = _text(quoted_kind, quoted_body) if quoted_kind else ""
        is_agents_quote = self.is_dedicated or quoted.startswith(SIGNATURE) or context.stanzaID in self.sent
        quotes_agent = _split(context.participant) in own and is_agents_quote
        is_echo = info.ID in self.sent or source.Sender.Device == me.JID.Device != 0  # 0 is the phone
        mentioned = quotes_agent
        if in_group and author is None:
            # On the owner's own number, a mention of the number means the owner.
            numbers = [user for user, _ in own & set(map(_split, context.mentionedJID))] if self.is_dedicated else []
            text, is_mentioned = self._strip_mention(text, numbers)
            mentioned |= is_mentioned
        chat = f"{source.Chat.User}@{GROUP}" if in_group else sender
        return Inbound(
            id=f"{chat}:{sender}:{info.ID}{'' if message is not None else ':unread'}",
            chat=chat,
            sender=sender,
            sender_name=info.Pushname,
            text=text,
            in_group=in_group,
            mentioned=mentioned,
            from_bot=(source.IsFromMe and is_echo) or (author is None and text.startswith(SIGNATURE)),
            forwarded_from=author,
            quoted=quoted.removeprefix(SIGNATURE).strip(),
            attachments=tuple(_attachments(kind, body)),
            quoted_attachments=() if quotes_agent else tuple(_attachments(quoted_kind, quoted_body)),
            continues=association == "MEDIA_ALBUM",
        )

    def _person(self, jid: Any, other: Any) -> str:
        """Return a sender's phone number if possible. WhatsApp often gives a hidden id, but settings have numbers."""
        if found := next((each.User for each in (jid, other) if each.Server == PHONE and each.User), None):
            return str(found)
        with suppress(GetJIDFromStoreError):
            found = self.client.get_pn_from_lid(jid).User
        return found or f"{jid.User}@{HIDDEN}"

    def _strip_mention(self, text: str, numbers: list[str]) -> tuple[str, bool]:
        """Return the text without the agent's name at its start, and whether the agent is addressed at all."""
        names = "|".join(map(re.escape, [self.name, *numbers]))
        opening = re.compile(rf"\s*@?(?:{names})(?!\w)[\s,:，：]*", re.I | re.A).match(text)
        command = re.match(r"/(\w+)", text)
        is_mentioned = opening or re.search(rf"(?<!\w)@(?:{names})(?!\w)", text, re.I | re.A)
        rest = text[opening.end() :] if opening else text
        return rest or text, bool(is_mentioned or (command and command[1] in self.commands))


def _split(jid: str) -> tuple[str, str]:
    user, _, server = jid.partition("@")
    return user.partition(":")[0], server


def _content(message: Message) -> tuple[str, Any]:
    parts = ((field.name, body) for field, body in message.ListFields() if not _ENVELOPE.fullmatch(field.name))
    kind, body = next(parts, ("", None))
    return _content(inner) if isinstance(inner := getattr(body, "message", None), Message) else (kind, body)


def _association(message: Message | None) -> str:
    """Return how a message is attached to an earlier one, such as "MEDIA_ALBUM"."""
    layers = () if message is None else (message, message.associatedChildMessage.message)
    kind = next(filter(None, (each.messageContextInfo.messageAssociation.associationType for each in layers)), 0)
    return str(MessageAssociation.AssociationType.Name(kind))


def _text(kind: str, body: Any) -> str:
    match kind:
        case "conversation":
            return str(body)
        case "extendedTextMessage":
            return str(body.text)
        case "stickerMessage":
            return "(a sticker)"
        case "locationMessage" | "liveLocationMessage":
            place = ", ".join(filter(None, (getattr(body, "name", ""), getattr(body, "address", ""))))
            return f"(A location: {body.degreesLatitude}, {body.degreesLongitude}) {place}".strip()
        case "contactMessage":
            return re.sub(r"^PHOTO.*(\n .*)*", "", body.vcard, flags=re.M)
    if kind.startswith("pollCreationMessage"):
        return "\n".join([body.name, *(f"- {each.optionName}" for each in body.options)])
    return getattr(body, "caption", "") if kind in _FILES else CANNOT_READ


def _card_author(kind: str, body: Any) -> str | None:
    """Return an author for a contact, poll or named place, whose words are not the sender's."""
    return "a card" if kind.startswith(("contact", "poll")) or (kind == "locationMessage" and body.name) else None


def _attachments(kind: str, body: Any) -> Iterator[Attachment]:
    if kind in _FILES:
        whole = Message(**{"videoMessage" if kind == "ptvMessage" else kind: body})
        for name in ("contextInfo", "JPEGThumbnail", "caption"):
            with suppress(ValueError):
                _content(whole)[1].ClearField(name)
        shown: FileKind = "voice" if getattr(body, "PTT", False) else _FILES[kind]
        extension = ".ogg" if "ogg" in body.mimetype else guess_extension(body.mimetype.partition(";")[0]) or ""
        handle = base64.b64encode(whole.SerializeToString()).decode()
        name = getattr(body, "fileName", "") or f"{shown}{extension}"
        yield Attachment(kind=shown, name=name, handle=handle, size=body.fileLength)
