"""A set of background tasks. Unlike in `asyncio.TaskGroup`, a bug in one task does not end the others."""

import asyncio
import logging
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any, TypeVar

T = TypeVar("T")

log = logging.getLogger(__name__)


class Tasks:
    def __init__(self) -> None:
        self._running: set[asyncio.Task[Any]] = set()

    def __len__(self) -> int:
        return len(self._running)

    def start(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        self._running.add(task := asyncio.create_task(work))
        task.add_done_callback(self._ended)
        return task

    def _ended(self, task: asyncio.Task[Any]) -> None:
        self._running.discard(task)
        if not task.cancelled() and (error := task.exception()):
            log.error("A task failed", exc_info=error)

    async def close(self, grace: float = 0) -> None:
        if self._running and grace:
            await asyncio.wait(self._running, timeout=grace)
        while self._running:
            for task in self._running:
                task.cancel()
            await asyncio.wait(self._running)


async def wait_for(event: asyncio.Event, seconds: float | None) -> bool:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
    return event.is_set()


def pause_after(failures: int) -> float:
    """Return the seconds to wait before a retry. They grow slowly, since most faults pass within seconds."""
    return min(30.0, 0.25 * 1.3 ** min(failures, 50))
