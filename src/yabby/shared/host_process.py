"""`HostProcess`: the process that runs the sessions, which is either the gateway or a terminal command."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import Any

from filelock import FileLock, Timeout

from yabby.config.gateway_endpoint import Endpoint
from yabby.config.home import Home
from yabby.core.notices import Notice
from yabby.core.values import Address
from yabby.shared.tasks import Tasks


class GatewayStarted(Exception):
    """Another process has become the gateway, and runs the home's turns from now on."""


class GatewayHooks:
    """What the code below the gateway can ask of it. In a terminal command these do nothing."""

    def reschedule(self) -> None:
        """The time of the next thing to do may have changed."""

    def retry_soon(self) -> None:
        """Some work is held up, and should be tried again in a few seconds."""

    def alert(self, notice: Notice) -> None:
        """Tell the owner without using the database."""

    def dispatch(self, agent: str, key: str) -> None:
        """A message for this session has been put in the inbox."""

    def status(self) -> dict[str, Any]:
        """Return what only a running gateway knows: since when it runs, its channels' states, and its warnings."""
        return {}

    async def wait_for_backlog(self, chat: Address | None) -> None:
        """Wait until the chat's app has delivered what was sent while yabby was down, which may be a stop."""


class HostProcess:
    def __init__(self, home: Home, is_gateway: bool) -> None:
        self._home, self._lock = home, FileLock(home.root / "lock")
        self.is_gateway, self.is_closing = is_gateway, False
        self.gateway = GatewayHooks()
        self.tasks = Tasks()
        """The work that no caller waits for, such as jobs' runs, sub-agents and wakes."""

    def yield_to_gateway(self) -> None:
        """Raise `GatewayStarted` if another process is the gateway."""
        if not self.is_gateway and Endpoint.find(self._home):
            raise GatewayStarted

    @asynccontextmanager
    async def home_lock(self, on_wait: Callable[[], None] = lambda: None) -> AsyncIterator[None]:
        """Hold the lock that lets one process at a time run turns. The system frees it however the process ends.

        The gateway holds it while it runs. A terminal holds it for one turn, so that an idle chat shuts out no other.
        """
        if not self._try_to_lock():
            on_wait()
            while not self._try_to_lock():
                self.yield_to_gateway()
                await asyncio.sleep(0.1)
        try:
            yield
        finally:
            self._lock.release()

    def _try_to_lock(self) -> bool:
        try:
            self._lock.acquire(blocking=False)
        except Timeout:
            return False
        return True
