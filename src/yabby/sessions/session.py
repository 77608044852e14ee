"""`Session`: one conversation, as any front end uses it. If a gateway is running, the session's turns run there."""

import asyncio
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeVar

from yabby.core.cards import Card
from yabby.core.errors import YabbyError
from yabby.core.journal.state import SessionState
from yabby.core.messages import InputSource
from yabby.core.notices import Notice
from yabby.core.services import Services
from yabby.runtime.observer import TurnObserver
from yabby.sessions.hooks import SessionHooks
from yabby.sessions.input_validation import absolute_model, check_message
from yabby.sessions.request_runner import RequestRunner
from yabby.sessions.requests import Say, SessionRequest
from yabby.sessions.results import ResultCollector, TurnResult
from yabby.sessions.session_stop import SessionStop
from yabby.sessions.turn_lock import TurnLock
from yabby.shared.host_process import GatewayStarted, HostProcess
from yabby.shared.open_approvals import OpenApprovals
from yabby.shared.workspaces import Workspaces
from yabby.store.journal import Journal

T = TypeVar("T")


class RemoteGateway(Protocol):
    """A gateway that runs in another process."""

    async def ask(self, path: str, body: object = None) -> Any: ...

    async def run(
        self, agent: str, key: str, request: SessionRequest[T], observer: TurnObserver
    ) -> tuple[TurnResult, T]: ...


class GatewayFinder(Protocol):
    def __call__(self) -> RemoteGateway | None:
        """Return the gateway, unless none is running or this process is it."""


@dataclass(eq=False)
class Session:
    journal: Journal
    services: Services
    lock: TurnLock
    stops: SessionStop
    _runner: RequestRunner
    _hooks: Iterable[SessionHooks]
    _workspaces: Workspaces
    _approvals: OpenApprovals
    _process: HostProcess
    _find_gateway: GatewayFinder
    listeners: list[ResultCollector] = field(default_factory=list)
    """The callers who have stayed to see what the session does when it wakes."""
    fault: Notice | None = None
    """Why the work that the session does by itself is held up."""
    _remote: RemoteGateway | None = None
    _remote_stop: asyncio.Task[Any] | None = None

    @property
    def state(self) -> SessionState:
        return self.journal.state

    @property
    def is_working(self) -> bool:
        """Whether its own turn or one of its sub-agents is running."""
        return self.lock.is_running or any(hook.is_working() for hook in self._hooks)

    @property
    def is_in_use(self) -> bool:
        return self.lock.is_busy or any(hook.is_in_use() for hook in self._hooks)

    async def say(
        self,
        text: str,
        observer: TurnObserver | None = None,
        model: str | None = None,
        folders: Sequence[str] = (),
        stays: bool = True,
        lends_again: bool = False,
    ) -> TurnResult:
        """Take a message or a command from the owner, and run until the turn ends. It joins a turn that is running.

        `model` and the lent `folders` are for this turn only. If the caller `stays`, it also waits for the turn's
        sub-agents. For a chat that `lends_again` with its next message, the folders' undo copies are kept.
        """
        check_message(text)
        lent = self._workspaces.lendable(folders)
        request = Say(text, lends_again, model=absolute_model(model), folders=lent, stays=stays)
        return (await self.run(request, observer))[0]

    async def stop(self, source: InputSource | None = None) -> TurnResult:
        return (await self.run(Say("/stop"), source=source))[0]

    async def run(
        self, request: SessionRequest[T], observer: TurnObserver | None = None, source: InputSource | None = None
    ) -> tuple[TurnResult, T]:
        """Carry out a request in this process, unless another process is the gateway or becomes it meanwhile."""
        observer = observer or TurnObserver()
        while not (gateway := self._find_gateway()):
            with suppress(GatewayStarted):
                return await self._run_and_stay(request, observer, source or InputSource())
        self._remote = gateway if request.needs_turn else None
        try:
            return await gateway.run(self.journal.agent, self.journal.key, request, observer)
        finally:
            self._remote = None
            self.journal.refresh()

    async def run_here(self, request: SessionRequest[Any], observer: TurnObserver | None, source: InputSource) -> None:
        """Like `run`, but raises `GatewayStarted` where that would send the request to another process."""
        self._process.yield_to_gateway()
        collector = ResultCollector(TurnResult(self.journal.key), observer or TurnObserver())
        await self._runner.run(request, collector, source)

    async def _run_and_stay(
        self, request: SessionRequest[T], observer: TurnObserver, source: InputSource
    ) -> tuple[TurnResult, T]:
        collector = ResultCollector(TurnResult(self.journal.key), observer)
        if not request.needs_turn:
            return collector.result, await self.services.call(request.run, collector)
        value = await self._runner.run(request, collector, source)
        for hook in self._hooks if request.stays and not source.chat else ():
            await hook.stay(collector)
        return collector.result, value

    def interrupt(self, ends_processes: bool = False) -> bool:
        """Cancel the turn and its sub-agents now, without the model. Returns whether a turn was running or waiting."""
        if not self._remote:
            return self.stops.interrupt(ends_processes)
        stop = self._remote.run(self.journal.agent, self.journal.key, Say("/stop"), TurnObserver())
        self._remote_stop = asyncio.create_task(stop)
        return True

    def approvals(self) -> list[Card]:
        """Return the cards that wait for the owner: the session's own, and those of its sub-agents."""
        own = self._approvals.all(only=(self.journal.agent, self.journal.key))
        return [*own, *(card for hook in self._hooks for card in hook.pending_approvals())]

    def reconcile(self) -> None:
        """Start whatever has become due. This can be called at any time, and any number of times."""
        for hook in self._hooks:
            hook.reconcile()

    async def end_processes(self) -> Notice | None:
        """End the background commands and close the browser's tabs. Returns a notice if any commands were running."""
        return Notice.sentences(*await asyncio.gather(*(hook.end_processes() for hook in self._hooks))) or None

    async def close(self) -> None:
        if self._remote_stop:
            with suppress(YabbyError):
                await self._remote_stop
        for hook in self._hooks:
            await hook.close()
