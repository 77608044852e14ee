"""Time that passes only when it is told to."""

import asyncio
from datetime import UTC, datetime, timedelta


class FakeClock:
    """`sleep` returns at once, with the time moved on."""

    def __init__(self, start: datetime = datetime(2027, 3, 1, 9, 0, tzinfo=UTC)) -> None:
        self._now = start
        self.slept: list[float] = []

    def now(self) -> datetime:
        return self._now

    def advance(self, seconds: float) -> None:
        self._now += timedelta(seconds=seconds)

    async def sleep(self, seconds: float) -> None:
        if seconds:
            self.slept.append(seconds)
            self.advance(seconds)
        await asyncio.sleep(0)
