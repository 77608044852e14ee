"""Runs a real gateway on a clock that a test sets: `python file_clock_gateway.py FILE`. The file holds the time."""

import asyncio
import sys
from datetime import datetime
from pathlib import Path

from yabby.app import App
from yabby.gateway.run import run_gateway
from yabby.gateway.ticker import Ticker


class FileClock:
    def __init__(self, path):
        self.path = path

    def now(self):
        return datetime.fromisoformat(self.path.read_text())

    def set(self, moment):
        (draft := self.path.with_suffix(".new")).write_text(moment.isoformat())
        draft.replace(self.path)

    async def sleep(self, seconds):
        await asyncio.sleep(min(seconds, 0.05))


async def main(clock):
    services, seen = App(clock=clock, is_gateway=True).services, clock.now()
    async with run_gateway(services):
        while True:
            await asyncio.sleep(0.05)
            if seen != (seen := clock.now()):
                services[Ticker].tick()


if __name__ == "__main__":
    asyncio.run(main(FileClock(Path(sys.argv[1]))))
