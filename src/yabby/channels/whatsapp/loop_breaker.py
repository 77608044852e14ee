"""Breaks a reply loop with another bot on the same number, whose answers look like the owner's messages."""

import time

MAX_EXCHANGES = 15
QUICK_REPLY_SECONDS, IGNORE_SECONDS = 30, 120
PHONE = 0  # the phone's device number


class LoopBreaker:
    def __init__(self) -> None:
        self._sent_at: float | None = None
        self._exchanges, self._ignores_until = 0, 0.0

    def sent(self) -> None:
        self._sent_at = time.monotonic()

    @property
    def is_open(self) -> bool:
        return time.monotonic() < self._ignores_until

    def trips_at(self, device: int) -> bool:
        """Count a message from the linked number, and return whether it is the one that opens the breaker."""
        now, sent_at, self._sent_at = time.monotonic(), self._sent_at, None
        if device == PHONE:
            self._exchanges, self._ignores_until = 0, 0
        elif sent_at is not None and not self.is_open:
            self._exchanges = self._exchanges + 1 if now - sent_at < QUICK_REPLY_SECONDS else 0
        if self._exchanges < MAX_EXCHANGES:
            return False
        self._exchanges, self._ignores_until = 0, now + IGNORE_SECONDS
        return True
