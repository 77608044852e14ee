"""Converts neonize's message events to `Inbound` messages."""

import base64
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from mimetypes import guess_extension
from typing import Any

from neonize import NewClient
from neonize.exc import GetJIDFromStoreError
from neonize.proto.waE2E.WAWebProtobufsE2E_pb2 import ContextInfo, Message, MessageAssociation

from yabby.channels import CANNOT_READ, Inbound, Item, items
from yabby.channels.common import Recent, summary
from yabby.channels.whatsapp.edits import EditReader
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
    _edits: EditReader = field(default_factory=EditReader)
    _live_locations: Recent[None] = field(default_factory=Recent)
    """The chats and senders that have shared a live location."""

    def inbound(self, info: Any, message: Message | None, is_edit: bool) -> Inbound | None:
        """Return None for what is not meant for the agent, such as the owner's messages to other people.

        `message` is None if it could not be decrypted, and the result then says that it cannot be read.
        """
        source, me = info.MessageSource, self.client.get_me()
        own = {(me.JID.User, PHONE), (me.LID.User, HIDDEN)}
        in_group = source.Chat.Server == GROUP
        is_direct = source.Chat.Server in (PHONE, HIDDEN)
        if not (in_group or (is_direct and source.IsFromMe == ((source.Chat.User, source.Chat.Server) in own))):
            return None
        message_id = info.ID
        if message is not None:
            self._edits.remember(message_id, message)
            senders_ids = [source.Sender, source.SenderAlt, *((me.JID, me.LID) if source.IsFromMe else ())]
            if edit := self._edits.edit_in(message, senders_ids):
                message_id, message, is_edit = edit.message_id, edit.content, True
        kind, body = _content(message) if message is not None else ("unknown", None)
        association = _association(message)
        if not kind or _NOT_A_MESSAGE.match(kind) or info.Category == "peer" or _SECOND_COPY.fullmatch(association):
            return None
        context = getattr(body, "contextInfo", ContextInfo())
        sender = me.JID.User if source.IsFromMe else self._person(source.Sender, source.SenderAlt)
        chat = f"{source.Chat.User}@{GROUP}" if in_group else sender
        if kind == "liveLocationMessage" and self._is_a_later_move(f"{chat}:{sender}", body):
            return None
        text, author = _text(kind, body), "someone" if context.isForwarded else None
        quoted_kind, quoted_body = _content(context.quotedMessage)
        quoted = summary(_text(quoted_kind, quoted_body), (), _items(quoted_kind, quoted_body)) if quoted_kind else ""
        is_agents_quote = self.is_dedicated or quoted.startswith(SIGNATURE) or context.stanzaID in self.sent
        quotes_agent = _split(context.participant) in own and is_agents_quote
        is_echo = info.ID in self.sent or source.Sender.Device == me.JID.Device != 0  # 0 is the phone
        mentioned = quotes_agent
        if in_group and author is None:
            # On the owner's own number, a mention of the number means the owner.
            numbers = [user for user, _ in own & set(map(_split, context.mentionedJID))] if self.is_dedicated else []
            text, is_mentioned = self._strip_mention(text, numbers)
            mentioned |= is_mentioned
        return Inbound(
            id=f"{chat}:{sender}:{message_id}{'' if message is not None else ':unread'}",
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
            items=tuple(_items(kind, body)),
            edited_at=info.Timestamp if is_edit else None,
        )

    def _is_a_later_move(self, sharer: str, location: Any) -> bool:
        """Whether a live location only updates one that has been passed on. Each would otherwise start a turn."""
        is_known, self._live_locations[sharer] = sharer in self._live_locations, None
        return bool(is_known and location.timeOffset)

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
    parts = ((each.name, body) for each, body in message.ListFields() if not _ENVELOPE.fullmatch(each.name))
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
        case "locationMessage":
            return str(body.comment)
    if kind in _FILES or kind == "liveLocationMessage":
        return getattr(body, "caption", "")
    return "" if any(_items(kind, body)) else CANNOT_READ


def _items(kind: str, body: Any) -> Iterator[Item]:
    match kind:
        case "stickerMessage":
            yield items.sticker(body.emojis, body.accessibilityLabel)
        case "stickerPackMessage":
            yield items.card("a sticker pack", {"Name": body.name, "Publisher": body.publisher})
        case "locationMessage":
            place = body.name, body.address, body.URL
            yield items.location(body.degreesLatitude, body.degreesLongitude, *place, is_live=body.isLive)
        case "liveLocationMessage":
            yield items.location(body.degreesLatitude, body.degreesLongitude, is_live=True)
        case "contactMessage":
            yield items.contact(body.displayName, vcard=body.vcard)
        case "contactsArrayMessage":
            yield from (items.contact(each.displayName, vcard=each.vcard) for each in body.contacts)
        case "eventMessage":
            place_name = ", ".join(filter(None, (body.location.name, body.location.address)))
            yield items.event(body.name, body.startTime, body.endTime, place_name, body.description, body.joinLink)
        case "groupInviteMessage":
            yield items.card("an invitation to a group", {"Name": body.groupName})
        case _ if kind.startswith("pollCreationMessage"):
            yield items.poll(body.name, (each.optionName for each in body.options))


def _attachments(kind: str, body: Any) -> Iterator[Attachment]:
    is_still_sticker = kind == "stickerMessage" and body.directPath and not (body.isAnimated or body.isLottie)
    if kind in _FILES or is_still_sticker:
        whole = Message(**{"videoMessage" if kind == "ptvMessage" else kind: body})
        for name in ("contextInfo", "JPEGThumbnail", "pngThumbnail", "caption"):
            with suppress(ValueError):
                _content(whole)[1].ClearField(name)
        shown: FileKind = "voice" if getattr(body, "PTT", False) else _FILES.get(kind, "photo")
        extension = ".ogg" if "ogg" in body.mimetype else guess_extension(body.mimetype.partition(";")[0]) or ""
        handle = base64.b64encode(whole.SerializeToString()).decode()
        name = "sticker.webp" if is_still_sticker else getattr(body, "fileName", "") or f"{shown}{extension}"
        yield Attachment(kind=shown, name=name, handle=handle, size=body.fileLength)
