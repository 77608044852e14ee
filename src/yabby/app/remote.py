"""`Remote`: a client of the home's running gateway, which sends it requests from a terminal."""

import asyncio
from collections.abc import AsyncIterator
from dataclasses import asdict
from typing import Any, TypeVar

from pydantic import TypeAdapter

from yabby.config.gateway_endpoint import GONE, Endpoint
from yabby.core.errors import YabbyError
from yabby.core.notices import with_notices
from yabby.runtime.observer import TurnObserver
from yabby.sessions.requests import SessionRequest
from yabby.sessions.results import TurnResult
from yabby.store.codec import decode

T = TypeVar("T")


class Remote(Endpoint):
    async def ask(self, path: str, body: object = None) -> Any:
        [answer] = [each async for each in self._lines(path, body)]
        return with_notices(answer)

    async def run(
        self, agent: str, key: str, request: SessionRequest[T], observer: TurnObserver
    ) -> tuple[TurnResult, T]:
        body = {"agent": agent, "session": key, "errand": asdict(request)}
        async for line in self._lines(f"errands/{request.wire_name}", body):
            match line:
                case {"event": row}:
                    observer.event(decode(*row))
                case {"text": delta}:
                    observer.text(delta)
                case {"progress": [task, done, total]}:
                    observer.progress(task, done, total)
                case {"result": result, "value": value}:
                    returned: T = TypeAdapter(request.returns).validate_python(value)
                    return TypeAdapter(TurnResult).validate_python(result), returned
        raise YabbyError(GONE)

    async def _lines(self, path: str, body: object) -> AsyncIterator[Any]:
        with self.lines(path, body) as lines:
            while (value := await asyncio.to_thread(next, lines, None)) is not None:
                yield value
