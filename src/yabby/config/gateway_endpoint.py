"""Finds the home's running gateway, and connects to it without loading the runtime."""

import fcntl
import json
import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from typing import Any, Self

from yabby.config.home import Home
from yabby.core.errors import UsageError, YabbyError
from yabby.core.notices import Notice

GONE = Notice("The gateway went down. A turn that it had begun goes on when it starts again.")
RUNNING_ALREADY = Notice("A gateway is running in this home already. `yabby status` shows it.")

_WAITING = "gateway-waits-{}.lock"


class WaitingForDiskSpaceError(YabbyError):
    def __init__(self, home: Home) -> None:
        advice = Notice("Free some space, and it starts by itself.")
        super().__init__(
            Notice(
                "The gateway cannot start, because the disk of {path} is full. {advice}", path=home.root, advice=advice
            )
        )


@contextmanager
def announce_waiting(home: Home) -> Iterator[None]:
    """Announce that this gateway waits for disk space. The caller holds the gateway's lock.

    A full disk still takes an empty file, so the process's id is in the file's name.
    """
    for left_by_a_crash in home.root.glob(_WAITING.format("*")):
        left_by_a_crash.unlink()
    with (path := home.root / _WAITING.format(os.getpid())).open("w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        try:
            yield
        finally:
            path.unlink(missing_ok=True)


def waiting_gateway(home: Home) -> int | None:
    """Return the process id of a gateway that waits for disk space, if there is one."""
    for path in home.root.glob(_WAITING.format("[0-9]*")):
        with suppress(FileNotFoundError), path.open() as file:
            try:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                return int(path.stem.rpartition("-")[2])
    return None


class OlderGatewayError(UsageError):
    def __init__(self) -> None:
        super().__init__(Notice("The gateway is an older yabby than this command. Restart it: yabby gateway restart"))


@dataclass(frozen=True)
class Endpoint:
    host: str
    port: int
    pid: int
    key: str = field(repr=False)
    """The key that lets a terminal in for as long as this gateway runs. Only the home's owner can read it."""

    @classmethod
    def find(cls, home: Home) -> Self | None:
        """Return the running gateway's endpoint. Its file counts only while locked: a crash frees the port."""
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

    @contextmanager
    def lines(self, path: str, body: object) -> Iterator[Iterator[Any]]:
        """Give the JSON values of the answer as they come. The request is sent when the first is asked for."""
        import http.client  # this loads in a tenth of the time of an async client

        connection = http.client.HTTPConnection(self.host, self.port)
        headers = {"Authorization": f"Bearer {self.key}", "Content-Type": "application/json"}

        def read() -> Iterator[Any]:
            try:
                connection.request("POST", f"/api/{path}", json.dumps(body or {}), headers)
                if (response := connection.getresponse()).status in (404, 405):
                    raise OlderGatewayError
                for line in response:
                    match value := json.loads(line):
                        case {"error": {"message": message, "type": kind}}:
                            raise (UsageError if kind == "invalid_request_error" else YabbyError)(message)
                    yield value
            except (OSError, ValueError, http.client.HTTPException) as error:
                raise YabbyError(GONE) from error

        try:
            yield read()
        finally:
            with suppress(OSError, AttributeError):
                connection.sock.shutdown(socket.SHUT_RDWR)  # frees a thread that is still reading
            connection.close()
