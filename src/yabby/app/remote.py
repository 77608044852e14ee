"""Finds the home's running gateway, and talks to it."""

import asyncio
import fcntl
import json
import os
import socket
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from typing import Any, TypeVar

from pydantic import TypeAdapter

from yabby.app.errands import Errand
from yabby.app.home import Home
from yabby.app.result import TurnResult
from yabby.core.errors import UsageError, YabbyError
from yabby.runtime import Watcher
from yabby.store.codec import decode

T = TypeVar("T")

_GONE = "The gateway went down. A turn that it had begun goes on when it starts again."


@dataclass(frozen=True)
class Remote:
    host: str
    port: int
    pid: int
    key: str = field(repr=False)
    """Lets a terminal in for as long as this gateway runs. Only the home's owner can read it."""

    @classmethod
    def find(cls, home: Home) -> "Remote | None":
        """The file counts only while it is locked, since after a crash any program may have the port."""
        with suppress(FileNotFoundError, NotADirectoryError), home.gateway.open() as file:
            try:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                return cls(**json.load(file))
        return None

    @contextmanager
    def announced(self, home: Home) -> Iterator[None]:
        draft = home.gateway.with_suffix(".new")
        with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "w") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            print(json.dumps(asdict(self)), file=file, flush=True)
            draft.replace(home.gateway)
            try:
                yield
            finally:
                home.gateway.unlink(missing_ok=True)

    @property
    def url(self) -> str:
        return f"http://{f'[{self.host}]' if ':' in self.host else self.host}:{self.port}"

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
        raise YabbyError(_GONE)

    async def _lines(self, path: str, body: object) -> AsyncIterator[Any]:
        import http.client  # it loads in a tenth of the time of an async client

        connection = http.client.HTTPConnection(self.host, self.port)
        headers = {"Authorization": f"Bearer {self.key}", "Content-Type": "application/json"}
        try:
            await asyncio.to_thread(connection.request, "POST", f"/api/{path}", json.dumps(body or {}), headers)
            response = await asyncio.to_thread(connection.getresponse)
            while line := await asyncio.to_thread(response.readline):
                match value := json.loads(line):
                    case {"error": {"message": message, "type": kind}}:
                        raise (UsageError if kind == "invalid_request_error" else YabbyError)(message)
                yield value
        except (OSError, ValueError, http.client.HTTPException) as error:
            raise YabbyError(_GONE) from error
        finally:
            with suppress(OSError, AttributeError):
                connection.sock.shutdown(socket.SHUT_RDWR)  # frees a thread that is still reading
            connection.close()
