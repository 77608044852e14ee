"""`Relay`: runs a request for an HTTP caller, and passes on what happens. The turn goes on if the caller hangs up."""

import asyncio
import logging
from collections.abc import AsyncIterator
from typing import Generic, TypeVar

from starlette.requests import Request

from yabby.core.errors import YabbyError
from yabby.core.events import Event
from yabby.core.notices import Notice
from yabby.runtime.observer import TurnObserver
from yabby.sessions.chat_commands import ChatCommands
from yabby.sessions.requests import SessionRequest
from yabby.sessions.results import TurnResult
from yabby.sessions.session import Session
from yabby.shared.host_process import HostProcess
from yabby.shared.tasks import Tasks
from yabby.ui.web.http import Refusal

T = TypeVar("T")

RelayItem = Event | str | tuple[str, int, int]
"""An event, more of a reply, or progress."""

MAX_TURNS_AT_ONCE = 2_000

log = logging.getLogger(__name__)


class RelayTasks(Tasks):
    """The turns that HTTP callers have begun."""


class Relay(TurnObserver, Generic[T]):
    def __init__(self, session: Session, request: SessionRequest[T], caller: Request | None = None) -> None:
        tasks, typed = session.services[RelayTasks], request.command(session.services[ChatCommands])
        if len(tasks) >= MAX_TURNS_AT_ONCE and not (typed and typed.is_stop):
            raise Refusal(
                429,
                Notice("{limit} turns are running. Try again later.", limit=f"{MAX_TURNS_AT_ONCE:,}"),
                {"Retry-After": "5"},
            )
        if session.services[HostProcess].is_closing:
            raise YabbyError(Notice("The gateway is shutting down. Nothing was done."))
        self._items: asyncio.Queue[RelayItem | None] = asyncio.Queue()
        self._task = tasks.start(self._run(session, request))
        self._task.add_done_callback(lambda _: self._items.put_nowait(None))
        self._is_connected = True
        if caller:
            hang_up = asyncio.create_task(self._wait_for_hang_up(caller, session))
            self._task.add_done_callback(lambda _: hang_up.cancel())

    @property
    def is_connected(self) -> bool:
        return self._is_connected

    async def _wait_for_hang_up(self, caller: Request, session: Session) -> None:
        """Notice when the caller disconnects, since whatever comes after that must go to the owner."""
        while (await caller.receive())["type"] != "http.disconnect":
            pass
        self._is_connected = False
        session.lock.notify_waiters()

    async def _run(self, session: Session, request: SessionRequest[T]) -> tuple[TurnResult, T] | Exception:
        try:
            return await session.run(request, self)
        except Exception as error:
            if not isinstance(error, YabbyError):
                log.exception("A turn of %s failed", session.journal.key)
            return error

    def event(self, event: Event) -> None:
        self._items.put_nowait(event)

    def text(self, delta: str) -> None:
        self._items.put_nowait(delta)

    def progress(self, task: str, done: int, total: int) -> None:
        self._items.put_nowait((task, done, total))

    async def items(self, timeout: float | None = None) -> AsyncIterator[RelayItem]:
        """Yield what happens, up to the end. After `timeout` seconds of silence, yield an empty text."""
        while not (self._task.done() and self._items.empty()):
            try:
                async with asyncio.timeout(timeout):
                    item = await self._items.get()
            except TimeoutError:
                item = ""
            if item is not None:
                yield item

    async def outcome(self) -> tuple[TurnResult, T]:
        await asyncio.wait([self._task])
        if self._task.cancelled():
            raise YabbyError(
                Notice("The gateway is shutting down. A turn that it had begun goes on when it starts again.")
            )
        if isinstance(outcome := self._task.result(), Exception):
            raise outcome
        return outcome
