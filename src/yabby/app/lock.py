"""One process at a time runs turns in a home. The system frees the lock however that process ends."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from pathlib import Path

from filelock import FileLock, Timeout


class HomeLock:
    """Held for the length of a turn, so an idle chat in one terminal does not shut out another."""

    def __init__(self, path: Path) -> None:
        self._lock = FileLock(path)

    @asynccontextmanager
    async def held(self, on_wait: Callable[[], None]) -> AsyncIterator[None]:
        if not self._try():
            on_wait()
            while not self._try():
                await asyncio.sleep(0.1)
        try:
            yield
        finally:
            self._lock.release()

    def _try(self) -> bool:
        try:
            self._lock.acquire(blocking=False)
        except Timeout:
            return False
        return True
