"""Remembers how far an account has read, for an app that does not deliver what arrived while yabby was down."""

from contextlib import suppress
from pathlib import Path

from yabby.workspace.disk import replace_file

LONGEST_ABSENCE = 7 * 86_400  # seconds; the inbox recognises a duplicate for much longer
OVERLAP = 5  # seconds that are read again, since different chats are not delivered in order


class Bookmark:
    """A position in Unix seconds, by the service's clock. Without a folder it is kept only in memory."""

    def __init__(self, folder: Path | None) -> None:
        self._path, self._at = folder and folder / "read-until", 0.0
        with suppress(FileNotFoundError, ValueError):
            self._at = float(self._path.read_text()) if self._path else 0

    def missed_since(self, now: float) -> float | None:
        """Return the time to catch up from. A new account gets None: its old messages were not meant for yabby."""
        return max(self._at - OVERLAP, now - LONGEST_ABSENCE) if self._at else None

    def move(self, to: float) -> None:
        """Advance the bookmark. Call this only when every message before that time has been accepted."""
        if to > self._at + 1:
            self._at = to
            if self._path:
                replace_file(self._path, f"{to:.3f}".encode(), 0o600, durable=False)
