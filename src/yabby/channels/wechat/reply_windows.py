"""`ReplyWindows`: keeps the token from each person's last message, and counts the replies that it has carried.

Tencent publishes no limits. These are the ones that other clients' users report.
"""

import time
from pathlib import Path

from yabby.channels import ChannelError, ReplyWindowClosed
from yabby.channels.saved_state import SavedState
from yabby.core.notices import Notice

MAX_REPLIES = 10
WINDOW_SECONDS = 86_400
"""A token can outlast this, but WeChat has been seen to accept a late message and never show it."""

_CLOSED = Notice("WeChat takes no more messages in that chat until someone writes there.")


class ReplyWindows:
    def __init__(self, folder: Path | None) -> None:
        self._saved = SavedState(folder, "reply-windows.json")
        self._refused: set[str] = set()
        """The people to whom the last message was refused."""

    def open(self, person: str, token: str, at: float) -> None:
        known = self._saved.get(person)
        if not known or at > known["at"] or (at == known["at"] and token != known["token"]):
            self._saved.set(person, {"token": token, "at": at, "used": 0})
            self._refused.discard(person)

    def replies_left(self, person: str) -> int:
        known = self._saved.get(person)
        return max(0, MAX_REPLIES - known["used"]) if known and time.time() - known["at"] < WINDOW_SECONDS else 0

    def token(self, person: str) -> str:
        """Return the token for the next message, or raise `ReplyWindowClosed`."""
        if not self.replies_left(person):
            raise ReplyWindowClosed(_CLOSED)
        return str(self._saved.get(person)["token"])

    def count(self, person: str, token: str) -> None:
        """Count a message that has been sent, or may have been."""
        if (known := self._saved.get(person, {})).get("token") == token:
            self._saved.set(person, {**known, "used": known["used"] + 1})

    def note_success(self, person: str) -> None:
        self._refused.discard(person)

    def after_refusal(self, person: str, at_first: ChannelError) -> ChannelError:
        """Return the error to raise. A second refusal in a row closes the window, since more tries prolong a ban."""
        if person in self._refused:
            return ReplyWindowClosed(_CLOSED)
        self._refused.add(person)
        return at_first
