"""`SnapshotExecutor`: runs scans and snapshot writes in threads, with a lock for each folder.

A scan after `npm install` takes seconds. On the event loop it would delay every chat and every stop, and in a single
thread it would delay every other agent.
"""

import asyncio
import threading
from collections.abc import AsyncIterator, Callable, Hashable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from typing import TypeVar
from weakref import WeakValueDictionary

T = TypeVar("T")

_THREADS = 8


class SnapshotExecutor:
    def __init__(self, prepare_thread: Callable[[], None]) -> None:
        self._threads = ThreadPoolExecutor(_THREADS, "snapshots", prepare_thread)
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self._begun = 0
        self._done: dict[Hashable, int] = {}
        """The start number of the last successful run of each piece of shared work."""

    def close(self) -> None:
        self._threads.shutdown()

    @asynccontextmanager
    async def locked(self, folders: Iterable[str]) -> AsyncIterator[None]:
        """Lock the folders. To avoid a deadlock, give lent folders before workspaces, and each kind in sorted order."""
        async with AsyncExitStack() as stack:
            for each in dict.fromkeys(folders):
                await stack.enter_async_context(self._locks.setdefault(each, asyncio.Lock()))
            yield

    async def run(self, work: Callable[[], T], stop: threading.Event | None = None) -> T:
        """Run `work`, whose folders the caller has locked. A cancellation sets `stop`, and waits for `work` to end."""
        return await despite_cancelling(asyncio.get_running_loop().run_in_executor(self._threads, work), stop)

    async def do(self, folders: Iterable[str], work: Callable[[], T]) -> T:
        async with self.locked(folders):
            return await self.run(work)

    async def share(self, name: Hashable, folders: Iterable[str], work: Callable[[], T]) -> T | None:
        """Run `work` as `do` does. Return None instead if work of that name has begun and ended since this call."""
        asked_at = self._begun
        async with self.locked(folders):
            if self._done.get(name, 0) > asked_at:
                return None
            self._begun = begun = self._begun + 1
            result = await self.run(work)
            self._done[name] = begun
            return result


async def despite_cancelling(future: asyncio.Future[T], stop: threading.Event | None = None) -> T:
    """Await `future`, and delay a cancellation until it is done. Half a step would leave its changes unjudged."""
    try:
        return await asyncio.shield(future)
    except asyncio.CancelledError:
        if stop:
            stop.set()
        while not future.done():
            with suppress(asyncio.CancelledError):
                await asyncio.wait([future])
        future.exception()  # marks the exception as retrieved
        raise
