"""The one thread that scans folders and writes snapshots.

A scan after `npm install` takes many seconds. On the event loop it would hold up every chat, and every stop.
"""

import asyncio
from collections.abc import AsyncIterator, Callable, Hashable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, asynccontextmanager, suppress
from typing import TypeVar

T = TypeVar("T")


class Clerk:
    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1, "snapshots")
        self._turns = asyncio.Lock()
        self._begun = 0
        self._done: dict[Hashable, int] = {}
        """For each shared piece of work, the number under which it last began, if it then succeeded."""

    def close(self) -> None:
        self._thread.shutdown()

    async def do(self, work: Callable[[], T]) -> T:
        async with self._turns:
            return await self._finish(work)

    async def share(self, name: Hashable, work: Callable[[], T]) -> T | None:
        """`do`, unless work of that name has begun, and ended, since this was asked for. Then it returns None."""
        asked_at = self._begun
        async with self._turns:
            if self._done.get(name, 0) > asked_at:
                return None
            self._begun += 1
            result = await self._finish(work)
            self._done[name] = self._begun
            return result

    @asynccontextmanager
    async def around(self, manager: AbstractContextManager[T], alone: bool) -> AsyncIterator[T]:
        """Enter and leave `manager`. With `alone`, nothing else is scanned in between, so that had better be short."""
        stack = ExitStack()
        if alone:
            async with self._turns:
                try:
                    yield await self._finish(lambda: stack.enter_context(manager))
                finally:
                    await self._finish(stack.close)
        else:
            try:
                yield await self.do(lambda: stack.enter_context(manager))
            finally:
                await _despite_cancelling(asyncio.ensure_future(self.do(stack.close)))

    async def _finish(self, work: Callable[[], T]) -> T:
        return await _despite_cancelling(asyncio.get_running_loop().run_in_executor(self._thread, work))


async def _despite_cancelling(future: asyncio.Future[T]) -> T:
    """A cancellation takes effect when the work is done: half a step's bookkeeping would leave its changes unjudged."""
    try:
        return await asyncio.shield(future)
    except asyncio.CancelledError:
        while not future.done():
            with suppress(asyncio.CancelledError):
                await asyncio.wait([future])
        future.exception()  # marks it as seen
        raise
