"""`MessageEdits`: tells a real edit from a repeat, a late delivery, or a reaction that an app reports as an edit.

The inbox does not keep a message's text once it is handled, so it keeps a `MessageVersion` to compare an edit with.
"""

from dataclasses import dataclass
from hashlib import blake2b

from yabby.channels import Inbound
from yabby.config.source import ConfigSource
from yabby.core.messages import InboxMessage
from yabby.store.inbox import MessageVersion, Original
from yabby.store.store import Store

MAX_EDITS_OF_A_FORWARD = 10
"""A bot can go on editing a message that the owner has sent through it, and an owner has no hourly limit."""

_DIGEST_BYTES = 3  # enough to notice a change, and too few to identify a text that the owner wants forgotten


@dataclass
class MessageEdits:
    _config: ConfigSource
    _store: Store

    def first_version(self, message: Inbound, holds_a_secret: bool) -> MessageVersion:
        is_forwarded = message.forwarded_from is not None
        return MessageVersion(digest=self._digest(message), is_forwarded=is_forwarded, holds_a_secret=holds_a_secret)

    def changed_by(self, source: str, edit: Inbound) -> Original | None:
        """Return the message that an edit changes. A message that was never let in stays out, however it is edited."""
        original = self._store.inbox.original(source, edit.id, edit.sender)
        if not original or self._store.inbox.session_of(source, _row_id(edit, self._digest(edit))):
            return None
        version, edited_at = original.version, edit.edited_at or 0
        if edited_at < version.edited_at or (version.is_forwarded and version.edits >= MAX_EDITS_OF_A_FORWARD):
            return None
        if self._digest(edit) == version.digest:  # the time still counts, since an older edit may yet arrive
            self._store.inbox.set_version(original.row, version.model_copy(update={"edited_at": edited_at}))
            return None
        return original

    def record(self, original: Original, edit: Inbound, holds_a_secret: bool) -> str:
        """Make the edit the message's current version, and return the id for the edit's own inbox row."""
        version = MessageVersion(
            digest=self._digest(edit),
            edited_at=edit.edited_at or 0,
            edits=original.version.edits + 1,
            is_forwarded=original.version.is_forwarded,
            holds_a_secret=original.version.holds_a_secret or holds_a_secret,
        )
        self._store.inbox.set_version(original.row, version)
        return _row_id(edit, version.digest)

    def correct_if_waiting(self, original: Original, edit: InboxMessage) -> None:
        """Give a message that still waits for its turn the new text, so that the model does not act on the old one.

        The edit's note is needed all the same, since the dispatcher may have read the message already.
        """
        if (waiting := original.waiting) and not waiting.command and waiting.label is edit.label:
            self._store.inbox.replace_waiting(original.row, waiting.model_copy(update={"text": edit.text}))

    def _digest(self, message: Inbound) -> str:
        """Return a digest of the text. Stored keys are masked first, so that it gives no hint of a password."""
        text = self._config.current.secrets.mask(message.text)
        return blake2b(f"{message.id} {text}".encode(errors="replace"), digest_size=_DIGEST_BYTES).hexdigest()


def _row_id(edit: Inbound, digest: str) -> str:
    """Return an id for one edit. The time is not enough, since some apps count it in whole seconds."""
    return f"{edit.id}:edit:{edit.edited_at}:{digest}"
