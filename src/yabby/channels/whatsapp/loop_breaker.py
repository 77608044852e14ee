"""Breaks a loop with another bot that is linked to the same number, whose answers look like the owner's words."""

import time

MOST_EXCHANGES = 15
QUICK, IGNORED_FOR = 30, 120
PHONE = 0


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
        """For each message from the linked number. True for the one that opens it."""
        now, sent_at, self._sent_at = time.monotonic(), self._sent_at, None
        if device == PHONE:
            self._exchanges, self._ignores_until = 0, 0
        elif sent_at is not None and not self.is_open:
            self._exchanges = self._exchanges + 1 if now - sent_at < QUICK else 0
        if self._exchanges < MOST_EXCHANGES:
            return False
        self._exchanges, self._ignores_until = 0, now + IGNORED_FOR
        return True
