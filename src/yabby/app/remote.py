"""Runs errands in the home's running gateway."""

import asyncio
from collections.abc import AsyncIterator
from dataclasses import asdict
from typing import Any, TypeVar

from pydantic import TypeAdapter

from yabby.app.endpoint import GONE, Endpoint
from yabby.app.errands import Errand
from yabby.app.result import TurnResult
from yabby.core.errors import YabbyError
from yabby.runtime import Watcher
from yabby.store.codec import decode

T = TypeVar("T")


class Remote(Endpoint):
    async def ask(self, path: str, body: object = None) -> Any:
        [answer] = [each async for each in self._lines(path, body)]
        return answer

    async def run(self, agent: str, key: str, errand: Errand[T], watcher: Watcher) -> tuple[TurnResult, T]:
        body = {"agent": agent, "session": key, "errand": asdict(errand)}
        async for line in self._lines(f"errands/{type(errand).__name__.lower()}", body):
            match line:
                case {"event": row}:
                    watcher.event(decode(*row))
                case {"text": delta}:
                    watcher.text(delta)
                case {"progress": [task, done, total]}:
                    watcher.progress(task, done, total)
                case {"result": result, "value": value}:
                    returned: T = TypeAdapter(errand.returns).validate_python(value)
                    return TypeAdapter(TurnResult).validate_python(result), returned
        raise YabbyError(GONE)

    async def _lines(self, path: str, body: object) -> AsyncIterator[Any]:
        with self.lines(path, body) as lines:
            while (value := await asyncio.to_thread(next, lines, None)) is not None:
                yield value
