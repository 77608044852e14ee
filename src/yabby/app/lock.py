"""One process at a time runs turns in a home. The system frees the lock however that process ends."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from pathlib import Path

from filelock import FileLock, Timeout


class HomeLock:
    """A terminal holds it for a turn, so that an idle chat shuts out no other. The gateway holds it while it runs."""

    def __init__(self, path: Path) -> None:
        self._lock = FileLock(path)

    @asynccontextmanager
    async def held(self, on_wait: Callable[[], None], check: Callable[[], None] = lambda: None) -> AsyncIterator[None]:
        """`check` is called while it waits, and can raise to give up."""
        if not self._try():
            on_wait()
            while not self._try():
                check()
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
