"""`TurnLock`: lets one request at a time lead a session's turn, and lets other requests join that turn."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass

from yabby.core.messages import InputSource
from yabby.runtime.loop import Loop
from yabby.runtime.observer import TurnObserver
from yabby.sessions.agent_factory import TurnOptions
from yabby.shared.tasks import wait_for


@dataclass(frozen=True)
class LeadingTurn:
    loop: Loop
    source: InputSource
    options: TurnOptions


class TurnLock:
    def __init__(self) -> None:
        self.leader: LeadingTurn | None = None
        self.followers: list[TurnObserver] = []
        """The observers of the requests that have joined the leader's turn."""
        self._lock, self._changed = asyncio.Lock(), asyncio.Event()
        self._running: asyncio.Task[None] | None = None

    @property
    def is_busy(self) -> bool:
        """Whether a request holds the lock."""
        return self._lock.locked()

    @property
    def is_running(self) -> bool:
        """Whether a loop in this process will see what is appended to the journal now."""
        return bool(self._running and not self._running.done() and not self._running.cancelling())

    @asynccontextmanager
    async def held(self) -> AsyncIterator[None]:
        async with self._lock:
            try:
                yield
            finally:
                self.leader = None
                self.followers.clear()
                self.notify_waiters()

    async def run(self, loop: Loop, is_stopped_elsewhere: Callable[[], bool] | None) -> bool:
        """Run the loop, and return whether it came to its end. `is_stopped_elsewhere` is polled meanwhile.

        If the caller is cancelled, the turn is left unfinished, and goes on at the next start.
        """
        self._running = running = asyncio.create_task(loop.advance())
        self.notify_waiters()
        try:
            while not running.done() and not (is_stopped_elsewhere and is_stopped_elsewhere()):
                await asyncio.wait([running], timeout=0.1 if is_stopped_elsewhere else None)
        finally:
            self._running = None
            if not running.cancelling():  # cancelling twice would cut short the killing of the turn's command
                running.cancel()
            await asyncio.wait([running])
        if not running.cancelled():
            running.result()
        return not running.cancelled()

    def cancel(self) -> bool:
        """Cancel the running loop. Returns whether there was one."""
        return bool(self._running and (self._running.cancelling() or self._running.cancel()))

    def notify_waiters(self) -> None:
        self._changed.set()
        self._changed = asyncio.Event()

    async def wait_for_change(self, seconds: float | None) -> None:
        await wait_for(self._changed, seconds)

    async def wait_until(self, holds: Callable[[], bool]) -> None:
        while not holds():
            await self._changed.wait()
