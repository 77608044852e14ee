"""Pairing requests: strangers who have written, and wait for the owner to let them in."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from secrets import choice

from yabby.core.protocols import Clock
from yabby.store.codec import time_of
from yabby.store.database import Database

EXPIRES_AFTER = timedelta(hours=1)
MAX_WAITING = 20
_LETTERS = "ABCDEFGHJKLMNPQRSTUVWXYZ23456789"  # none that can be taken for another


@dataclass(frozen=True)
class Pairing:
    code: str
    channel: str
    person: str
    name: str
    at: datetime


class Pairings:
    def __init__(self, database: Database, clock: Clock) -> None:
        self._rows, self._clock = database.rows, clock

    def all(self) -> list[Pairing]:
        rows = self._rows("SELECT code, channel, person, name, at FROM pairings WHERE at > ? ORDER BY at", self._oldest)
        return [Pairing(code, channel, person, name, time_of(at)) for code, channel, person, name, at in rows]

    def request(self, channel: str, person: str, name: str) -> str | None:
        """Return a new code, or None if this person has one or too many others wait."""
        waiting = [each.person for each in self.all() if each.channel == channel]
        if person in waiting or len(waiting) >= MAX_WAITING:
            return None
        code = "".join(choice(_LETTERS) for _ in range(8))
        self._rows("DELETE FROM pairings WHERE at <= ?", self._oldest)
        values = (code, channel, person, name, self._clock.now().timestamp())
        self._rows("INSERT INTO pairings VALUES (?, ?, ?, ?, ?)", *values)
        return code

    def remove(self, code: str) -> None:
        self._rows("DELETE FROM pairings WHERE code = ?", code)

    @property
    def _oldest(self) -> float:
        return (self._clock.now() - EXPIRES_AFTER).timestamp()
