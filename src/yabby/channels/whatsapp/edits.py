"""Finds the new content in an edit. Newer WhatsApp apps encrypt it with a secret that came with the original message.

neonize passes such an edit on as it is. The scheme is the one in whatsmeow's msgsecret.go.
"""

from contextlib import suppress
from dataclasses import dataclass
from itertools import product
from typing import Any

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from google.protobuf.message import DecodeError  # type: ignore[import-untyped]
from neonize.proto.waE2E.WAWebProtobufsE2E_pb2 import Message, ProtocolMessage, SecretEncryptedMessage

from yabby.channels.common import Recent

NOT_DECRYPTED = "(The new text could not be decrypted. Ask for it if it matters.)"


@dataclass(frozen=True)
class MessageEdit:
    message_id: str
    """The id of the message that was edited."""
    content: Message


class EditReader:
    def __init__(self) -> None:
        self._secrets: Recent[bytes] = Recent()
        """Each message's secret, by its id. A message can be edited for only 15 minutes, so none is kept on disk."""

    def remember(self, message_id: str, message: Message) -> None:
        if secret := message.messageContextInfo.messageSecret:
            self._secrets[message_id] = secret

    def edit_in(self, message: Message, senders_ids: list[Any]) -> MessageEdit | None:
        """Return None unless the message is an edit. `senders_ids` are the sender's phone id and hidden id."""
        sealed = message.secretEncryptedMessage
        if sealed.secretEncType != SecretEncryptedMessage.MESSAGE_EDIT:
            return _plain_edit(message)
        opened = self._decrypted(sealed, {f"{each.User}@{each.Server}" for each in senders_ids if each.User})
        edit = _plain_edit(opened)
        return MessageEdit(sealed.targetMessageKey.ID, edit.content if edit else opened)

    def _decrypted(self, sealed: SecretEncryptedMessage, names: set[str]) -> Message:
        """The key depends on the author's id and the editor's, and the app may have used either form of each."""
        message_id = sealed.targetMessageKey.ID
        for author, editor in product(names, names) if message_id in self._secrets else ():
            purpose = f"{message_id}{author}{editor}Message Edit".encode()
            key = HKDF(SHA256(), 32, salt=None, info=purpose).derive(self._secrets[message_id])
            with suppress(InvalidTag, ValueError, DecodeError):
                return Message.FromString(AESGCM(key).decrypt(sealed.encIV, sealed.encPayload, None))
        return Message(conversation=NOT_DECRYPTED)


def _plain_edit(message: Message) -> MessageEdit | None:
    change = (message.editedMessage.message if message.HasField("editedMessage") else message).protocolMessage
    return MessageEdit(change.key.ID, change.editedMessage) if change.type == ProtocolMessage.MESSAGE_EDIT else None
