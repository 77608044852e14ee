"""One conversation with the owner, as any front end uses it. If a gateway runs, its turns run there."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypeVar, cast

from yabby.app import commands, directory, listening, wiring
from yabby.app.errands import GREETING, Errand, Follow, Greet, Preview, Resume, Say, Settle, Undo
from yabby.app.orders import MAX_MESSAGE_CHARACTERS, check_length, folder_from_anywhere, model_from_anywhere
from yabby.app.remote import Remote
from yabby.app.tasks import wait_for
from yabby.app.turn import Collector, Turn, TurnResult
from yabby.app.unasked import GatewayStarted
from yabby.core.cards import Card
from yabby.core.errors import StoppedError, UsageError, YabbyError
from yabby.core.events import Answer, ChatJoined, NoticeGiven
from yabby.core.messages import Source
from yabby.core.request import Request
from yabby.core.text import one_line
from yabby.core.turn import Standing
from yabby.core.values import Address, Task
from yabby.runtime import Agent, Loop, Watcher
from yabby.runtime.undo import Restored
from yabby.store import Journal
from yabby.tools import Background
from yabby.tools.browser import Window
from yabby.tools.web import RecentPages
from yabby.workspace.project_secrets import ProjectSecrets

if TYPE_CHECKING:
    from yabby.app.app import App

__all__ = ["GREETING", "MAX_MESSAGE_CHARACTERS", "Session", "check_length"]

T = TypeVar("T")


class Session:
    def __init__(self, app: "App", journal: Journal) -> None:
        self.app, self.journal = app, journal
        self.background, self.pages = Background(self._command_ended), RecentPages()
        self.project_secrets = ProjectSecrets()
        self.window = Window(journal.digest[:16], lambda: journal.standing.approvals)
        self.leader: Turn | None = None
        """The turn whose loop is running."""
        self.followers: list[Watcher] = []
        """Of those who have joined it."""
        self.listeners: list[Collector] = []
        """Those who have stayed to hear what it does when it wakes."""
        self.cards_shown: set[str] = set()
        """Its sub-agents' cards that one of those has been shown."""
        self.fault: str | None = None
        """Why the work that it does unasked is held up."""
        self.onlooker, self.viewer = app.onlooker(self), app.viewer(self)
        self._one_at_a_time = asyncio.Lock()
        self._running: asyncio.Task[None] | None = None
        self.stops = 0
        self._owes_stop = self.is_braking = False
        self.last_stop: list[str] = []
        """What the latest stop had to say."""
        self._changed = asyncio.Event()
        self._away: Remote | None = None
        self._stopping_away: asyncio.Task[Any] | None = None
        # A stop that is not in the journal yet: it comes from another process, or the disk is full.
        self._stop_flag = app.home.root / f"stop-{journal.digest[:16]}"

    @property
    def standing(self) -> Standing:
        return self.journal.standing

    @property
    def is_running(self) -> bool:
        """Whether a loop in this process will see what is appended now."""
        return bool(self._running and not self._running.done() and not self._running.cancelling())

    @property
    def is_busy(self) -> bool:
        return self._one_at_a_time.locked()

    def answers_in(self, chat: Address | None) -> bool:
        """Now, or when it wakes. With no `chat` it is true of every session."""
        now, chats = self.standing, [self.leader.source.chat] if self.leader else []
        if not self.listeners and any(each.chat is None for each in now.later.values()):
            chats.append(directory.owner_chat(self.app.config.settings, self.journal.agent))
        return chat is None or any(map(chat.covers, (*now.chats, *chats)))

    @property
    def owes_stop(self) -> bool:
        return self._owes_stop or self._stop_flag.exists()

    @property
    def chosen_model(self) -> str | None:
        with suppress(UsageError):  # or not even /model and /new could get the session going again
            return self.standing.chosen_model and self.app.resolve_model(self.standing.chosen_model)
        return None

    def agent(self, model: str | None = None, folders: Sequence[str] = (), task: Task | None = None) -> Agent:
        return wiring.build_agent(self, model or self.chosen_model, folders, task)

    async def say(
        self,
        text: str,
        watcher: Watcher | None = None,
        model: str | None = None,
        folders: Sequence[str] = (),
        stays: bool = True,
        lends_again: bool = False,
    ) -> TurnResult:
        """Take a message or a command from the owner, and run until the turn ends. It joins a turn that is running.

        `model` and the lent `folders` are for this turn only. If it `stays`, it also waits for its sub-agents.
        A chat that `lends_again` with its next message has the folders' copies kept for that.
        """
        check_length(text)
        model, folders = model_from_anywhere(model), self.lendable(folders)
        errand = Say(text, lends_again, model=model, folders=folders, stays=stays)
        return (await self.run(errand, watcher))[0]

    async def follow(self, watcher: Watcher) -> None:
        """Show what the session does when it wakes, until this is cancelled. With no gateway, that is what wakes it."""
        await self.run(Follow(), watcher)

    async def stop(self, source: Source | None = None) -> TurnResult:
        return (await self.run(Say("/stop"), source=source))[0]

    async def stop_for(self, collector: Collector) -> None:
        """Carry out a stop that was asked for elsewhere."""
        self.interrupt()
        async with self._leading(collector, Source(), Resume()):
            pass

    def lendable(self, folders: Sequence[str]) -> tuple[str, ...]:
        """The real paths of `folders`. Raises `UsageError` for one that cannot be lent."""
        paths = [wiring.real_folder(self.app, folder_from_anywhere(each)) for each in folders]
        if problem := next(filter(None, (wiring.lending_problem(self.app, each) for each in paths)), None):
            raise UsageError(problem)
        return tuple(map(str, paths))

    def approvals(self) -> list[Card]:
        """Its own, and its sub-agents'."""
        return [*self.app.approvals(only=(self.journal.agent, self.journal.key)), *self.app.crew.cards(self)]

    async def answer(self, approval: str, answer: Answer, watcher: Watcher | None = None) -> TurnResult:
        """Settle an open approval, and go on with its turn."""
        return (await self.run(Settle(approval, answer), watcher))[0]

    async def resume(self, watcher: Watcher | None = None) -> TurnResult:
        """Finish a turn that a crash cut short, if there is one."""
        return (await self.run(Resume(), watcher))[0]

    async def undo(self, change_set: int | None = None, watcher: Watcher | None = None) -> Restored:
        """Undo one of the agent's change sets, from whichever session; by default the newest turn that stands."""
        return (await self.run(Undo(change_set), watcher))[1]

    async def preview(self, model: str | None = None, watcher: Watcher | None = None) -> tuple[Request, list[str]]:
        """What the model would get next, and the notices that would come with it."""
        return (await self.run(Preview(model=model_from_anywhere(model)), watcher))[1]

    async def greet(self, watcher: Watcher | None = None) -> str | None:
        """The opening words of an agent that has no name yet, which cost no model call. Later chats have none."""
        return (await self.run(Greet(), watcher))[1]

    async def run(
        self, errand: Errand[T], watcher: Watcher | None = None, source: Source | None = None
    ) -> tuple[TurnResult, T]:
        """Every errand starts here. It runs in this process, unless another is the gateway or becomes it meanwhile."""
        watcher = watcher or Watcher()
        while not (gateway := self.app.gateway()):
            with suppress(GatewayStarted):
                return await self._run_and_stay(errand, watcher, source or Source())
        self._away = None if isinstance(errand, Follow) else gateway
        try:
            return await gateway.run(self.journal.agent, self.journal.key, errand, watcher)
        finally:
            self._away = None
            self.journal.refresh()

    async def run_here(self, errand: Errand[T], watcher: Watcher | None, source: Source) -> tuple[TurnResult, T]:
        """Raises `GatewayStarted` where `run` would hand the errand on."""
        self.yield_to_gateway()
        return await self._join_or_lead(errand, Collector(TurnResult(self.journal.key), watcher or Watcher()), source)

    async def _run_and_stay(self, errand: Errand[T], watcher: Watcher, source: Source) -> tuple[TurnResult, T]:
        """Run the errand here, and then stay for the sub-agents that it has started."""
        app, collector = self.app, Collector(TurnResult(self.journal.key), watcher)
        if isinstance(errand, Follow):
            await listening.listen(self, collector, for_good=True)
            return collector.result, cast(T, None)
        outcome = await self._join_or_lead(errand, collector, source)
        # With no gateway, nobody else would take up the sub-agents of a terminal that was killed.
        is_needed = collector.has_children or (not app.resident and collector.has_ended)
        if errand.stays and is_needed and self.standing.children and not source.chat:
            with suppress(GatewayStarted):
                async with app.lock.held(lambda: None, self.yield_to_gateway):
                    await listening.listen(self, collector, for_good=False)
        return outcome

    async def _join_or_lead(self, errand: Errand[T], collector: Collector, source: Source) -> tuple[TurnResult, T]:
        """Join the running turn if it suits the errand, or else wait for its end. A stop meanwhile calls that off."""
        command = errand.command.name if errand.command else None
        if cuts_in := errand.command if command in ("stop", "new") else None:
            source = self._cut_in(cuts_in, collector, source)
        stops = self.stops
        # Nothing from a chat may wait, since all that follows it would too.
        if not cuts_in and (errand.joins or source.rows):
            await self._until(lambda: self.is_running or not self.is_busy)
            leader, chat = self.leader, None if command else source.chat
            if leader and self.is_running and leader.suits(errand.model, errand.folders, chat):
                self._require_wanted(source, stops)
                return collector.result, await self._join(leader.beside(collector, source), errand, collector)
        async with self._leading(collector, source, errand) as turn:
            self._require_wanted(source, self.stops if command == "stop" else stops)
            return collector.result, await errand.run(turn)

    async def _join(self, beside: Turn, errand: Errand[T], collector: Collector) -> T:
        value = await errand.run(beside)
        if beside.has_joined:
            self.followers.append(collector)
            await self._until(lambda: collector not in self.followers)
            if not collector.has_ended:  # its leader was cancelled, or could not write
                async with self._leading(collector, beside.source, Resume()) as turn:
                    await turn.resume()
        return value

    async def _until(self, holds: Callable[[], bool]) -> None:
        while not holds():
            await self._changed.wait()

    async def changed(self, seconds: float | None) -> None:
        await wait_for(self._changed, seconds)

    def _command_ended(self) -> None:
        self.app.waker.look(self)
        self.app.host.nudge()

    def announce_change(self) -> None:
        self._changed.set()
        self._changed = asyncio.Event()

    def _require_wanted(self, source: Source, stops: int) -> None:
        if stops != self.stops or not all(map(self.app.store.inbox.is_waiting, source.rows)):
            raise StoppedError

    def stopped(self, notices: list[str]) -> None:
        """A stop is in the journal."""
        self._owes_stop, self.last_stop = False, notices or self.last_stop
        self._stop_flag.unlink(missing_ok=True)

    @contextmanager
    def braking(self) -> Iterator[None]:
        self.is_braking = True
        try:
            yield
        finally:
            self.is_braking = False

    def _cut_in(self, command: commands.Command, collector: Collector, source: Source) -> Source:
        """What /stop and /new do before they have the locks. Returns `source` with the messages that a stop covers."""
        if command.halts:
            self.app.brake.interrupt(but=self)
            self.app.halt()
        if (is_stop := command.name == "stop") and source.newest_row is None:
            source = replace(source, newest_row=min(source.rows, default=self.app.store.inbox.newest()))
        self.background.signal_all()
        if self.interrupt() or self.leader:
            self.followers.append(collector)  # to hear what had been done
            if source.chat and source.chat != self.standing.turn.chat:
                self.journal.append(self.app.clock.now(), ChatJoined(chat=source.chat))
        elif is_stop and not self.app.resident:
            self._stop_flag.touch()
        return source

    def interrupt(self) -> bool:
        """Stop the turn and its sub-agents now, without the model. Returns whether one was running or waiting."""
        if self._away:
            stop = self._away.run(self.journal.agent, self.journal.key, Say("/stop"), Watcher())
            self._stopping_away = asyncio.create_task(stop)
            return True
        self.stops += 1
        if self.standing.turn.status is None or self.standing.later:
            self._owes_stop = True
            with suppress(OSError):
                self._stop_flag.touch()
        if has_turn := bool(self._running and (self._running.cancelling() or self._running.cancel())):
            self.background.signal_all()
        self.app.crew.interrupt(self)
        self.announce_change()
        return has_turn or bool(self.standing.later)

    async def end_background(self) -> str | None:
        """End the background commands and close the browser's tabs. Returns a notice if any commands were running."""
        names, _ = await asyncio.gather(self.background.end_all(), self.window.close())
        ended = "; ".join(one_line(each, 80) for each in names)
        return self.app.config.secrets.mask(f"Background commands were ended: {ended}") if ended else None

    async def close(self) -> None:
        """Take in what background commands did, so that the owner's next edits are not laid at their door."""
        if self._stopping_away:
            with suppress(YabbyError):
                await self._stopping_away
        await self.background.end_all()
        if self.background.jobs:
            with suppress(GatewayStarted):  # which takes it in at its next turn
                async with self.app.lock.held(lambda: None, self.yield_to_gateway):
                    await wiring.build_keeper(self.app, self.journal.agent, self.journal.key).refresh()

    async def run_until_stopped(self, loop: Loop) -> bool:
        """Whether the loop came to its end. If the caller is cancelled, the turn goes on at the next start."""
        self._running = running = asyncio.create_task(loop.advance())
        self.announce_change()
        try:
            if self.app.resident:
                await asyncio.wait([running])
            while not running.done() and not self._stop_flag.exists() and not self.app.is_halted:
                await asyncio.wait([running], timeout=0.1)
        finally:
            self._running = None
            if not running.cancelling():  # a second time would cut short the killing of its command
                running.cancel()
            await asyncio.wait([running])
        if not running.cancelled():
            running.result()
        return not running.cancelled()

    def yield_to_gateway(self) -> None:
        if self.app.gateway():
            raise GatewayStarted

    @asynccontextmanager
    async def _leading(self, collector: Collector, source: Source, errand: Errand[Any]) -> AsyncIterator[Turn]:
        """Hold the session's lock and the home's, with the settings and the journal read afresh."""
        command = errand.command.name if errand.command else None
        app, waiting = self.app, NoticeGiven(text="Another yabby is in the middle of a turn. Waiting for it to finish.")
        async with self._followed_up(), self._one_at_a_time:
            try:
                async with app.lock.held(lambda: collector.event(waiting), self.yield_to_gateway):
                    await app.store.until_writable()
                    app.refresh()
                    for warning in [] if source.chat else app.reload():  # the gateway tells a chat's owner itself
                        collector.event(NoticeGiven(text=warning))
                    self.journal.refresh()
                    turn = Turn(self, collector, errand.model, errand.folders, source, task=errand.task)
                    if command != "stop" and self.owes_stop:
                        await turn.stop()
                    held = await turn.begin(scans=command not in commands.NEED_NO_FILES)
                    yield turn
                    await turn.end(held)
                    self.leader = None
                    await app.loans.release()
            finally:
                self.leader = None
                self.followers.clear()
                self.announce_change()

    @asynccontextmanager
    async def _followed_up(self) -> AsyncIterator[None]:
        """A wake that came due meanwhile has no timer left, so it is looked for however the errand ends."""
        try:
            yield
        except Exception:
            with suppress(YabbyError, OSError):
                self.app.after_turn(self)
            raise
        self.app.after_turn(self)
