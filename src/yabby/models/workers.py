"""Runs a model in a process of its own, which answers each line of JSON with another.

The process gives its memory back when it is idle, and a stop can end it at once. It exits when its input closes, even
in the middle of a download, and so never outlasts yabby.
"""

import asyncio
from collections.abc import Mapping
from typing import Any, ClassVar

from yabby.core.notices import Notice
from yabby.processes import ChildProcess, python_module

_VARIABLES = {"HF_HUB_DISABLE_PROGRESS_BARS": "1", "OPENBLAS_NUM_THREADS": "1"}


class Worker:
    """yabby's side of a worker. The process starts at the first request, and answers one request at a time."""

    variables: ClassVar[Mapping[str, str]] = {}
    """What is added to the process's environment."""

    def __init__(self, module: str, *arguments: str) -> None:
        self._command = python_module(module, *arguments)
        self._child: ChildProcess | None = None
        self.is_ready = False
        """Whether the process runs, and has answered before."""
        self._lock = asyncio.Lock()
        self._idle_timer: asyncio.Task[None] | None = None

    async def ask(self, request: object, idle_seconds: float) -> dict[str, Any]:
        """Return the worker's answer, which has the key `error` if the request failed."""
        async with self._lock:
            if self._idle_timer:
                self._idle_timer.cancel()
            try:
                if not (self._child and self._child.is_running):
                    self._child = await ChildProcess.start(self._command, {**_VARIABLES, **self.variables})
                self._child.send(request)
                answer = await self._child.receive()
            except BaseException:  # after a cancellation, the answer would go to the next caller
                await self._end()
                raise
            if answer is None:
                answer = {"error": Notice("its process ended")}
            if "error" in answer:
                await self._end()
            else:
                self.is_ready = True
                self._idle_timer = asyncio.create_task(self._end_after(idle_seconds))
            return answer

    async def _end_after(self, seconds: float) -> None:
        await asyncio.sleep(seconds)
        await self._end()

    async def _end(self) -> None:
        child, self._child, self.is_ready = self._child, None, False
        if child:
            await child.close()

    async def close(self) -> None:
        if self._idle_timer:
            self._idle_timer.cancel()
        await self._end()
