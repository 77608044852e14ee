"""One conversation with the owner, as any front end uses it."""

import asyncio
import os
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING

from yabby.app import commands, wiring
from yabby.app.turn import Collector, Turn, TurnResult
from yabby.core.cards import Card
from yabby.core.errors import UsageError
from yabby.core.events import Answer, NoteAdded, NoticeGiven
from yabby.core.request import Request
from yabby.core.text import one_line
from yabby.core.turn import Standing
from yabby.core.values import Label
from yabby.runtime import Agent, Loop, Watcher
from yabby.runtime.undo import Restored
from yabby.store import Journal
from yabby.tools import Background
from yabby.tools.web import RecentPages

if TYPE_CHECKING:
    from yabby.app.app import App

MAX_MESSAGE_CHARACTERS = 1_000_000
GREETING = "Hello! I'm new here and have no name yet. What would you like to call me, and what should I call you?"
_GREETED = (
    "The owner has just been asked for your name and theirs. "
    "If they give them, write yours to IDENTITY.md and theirs to USER.md."
)


class Session:
    def __init__(self, app: "App", journal: Journal) -> None:
        self.app, self.journal = app, journal
        self.background, self.pages = Background(), RecentPages()
        self._one_at_a_time = asyncio.Lock()
        self._running: asyncio.Task[None] | None = None
        # How a stop from another terminal reaches the process that holds the lock.
        self._stop_flag = app.home.root / f"stop-{journal.digest[:16]}"

    @property
    def standing(self) -> Standing:
        return self.journal.standing

    def agent(self, model: str | None = None, folders: Sequence[str] = ()) -> Agent:
        return wiring.build_agent(self, model or self.standing.chosen_model, folders)

    async def say(
        self, text: str, watcher: Watcher | None = None, model: str | None = None, folders: Sequence[str] = ()
    ) -> TurnResult:
        """Take a message or a command from the owner, and run until the turn ends.

        `model` and the lent `folders` are for this turn only.
        """
        if not text.strip():
            raise UsageError("The message is empty.")
        if len(text) > MAX_MESSAGE_CHARACTERS:
            raise UsageError(f"A message may have {MAX_MESSAGE_CHARACTERS:,} characters. Put longer text in a file.")
        command = commands.parse(text)
        if command and command.name == "stop" and not self.interrupt():
            self._stop_flag.touch()
        async with self._turn(watcher, model, self.lendable(folders)) as turn:
            await (command.run(turn) if command else turn.take(text))
        return turn.result

    def lendable(self, folders: Sequence[str]) -> tuple[str, ...]:
        """The real paths of `folders`. Raises `UsageError` for one that cannot be lent."""
        paths = [wiring.real_folder(self.app, os.path.abspath(os.path.expanduser(each))) for each in folders]
        if problem := next(filter(None, (wiring.lending_problem(self.app, each) for each in paths)), None):
            raise UsageError(problem)
        return tuple(map(str, paths))

    def approvals(self) -> list[Card]:
        return self.app.approvals(only=(self.journal.agent, self.journal.key))

    async def answer(self, approval: str, answer: Answer, watcher: Watcher | None = None) -> TurnResult:
        """Settle an open approval, and go on with its turn."""
        async with self._turn(watcher) as turn:
            await turn.answer(approval, answer)
        return turn.result

    async def resume(self, watcher: Watcher | None = None) -> TurnResult:
        """Finish a turn that a crash cut short, if there is one."""
        async with self._turn(watcher) as turn:
            await turn.resume()
        return turn.result

    async def undo(self, change_set: int | None = None, watcher: Watcher | None = None) -> Restored:
        """Undo one of the agent's change sets, from whichever session; by default the newest turn that stands."""
        async with self._turn(watcher) as turn:
            return turn.undo(change_set)

    async def preview(self, model: str | None = None, watcher: Watcher | None = None) -> tuple[Request, list[str]]:
        """What the model would get next, and the notices that would come with it."""
        async with self._turn(watcher, model) as turn:
            return turn.loop.preview()

    async def greet(self, watcher: Watcher | None = None) -> str | None:
        """The opening words of an agent that has no name yet, which cost no model call. Later chats have none."""
        async with self._turn(watcher) as turn:
            request, _ = turn.loop.preview()
            unnamed = any(each.kind == "template" and each.name == "IDENTITY.md" for each in request.files)
            if self.journal.events or not unnamed:
                return None
            turn.loop.append(NoteAdded(text=_GREETED, label=Label.OWNER))
            return GREETING

    def interrupt(self) -> bool:
        """Stop the running turn now, without the model. Returns whether there was one."""
        return bool(self._running and self._running.cancel())

    async def end_background(self) -> str | None:
        """End the background commands, and return a notice if any were running."""
        ended = "; ".join(one_line(each, 80) for each in await self.background.end_all())
        return self.app.config.secrets.mask(f"Background commands were ended: {ended}") if ended else None

    async def close(self) -> None:
        """Take in what background commands did, so that the owner's next edits are not laid at their door."""
        await self.background.end_all()
        if self.background.jobs:
            async with self.app.lock.held(lambda: None):
                wiring.build_keeper(self.app, self.journal.agent, self.journal.key).catch_up()

    async def run_until_stopped(self, loop: Loop) -> bool:
        """Whether the loop came to its end. If the caller is cancelled, the turn goes on at the next start."""
        self._running = running = asyncio.create_task(loop.advance())
        try:
            while not running.done() and not self._stop_flag.exists():
                await asyncio.wait([running], timeout=0.1)
        finally:
            self._running = None
            running.cancel()
            await asyncio.wait([running])
        if not running.cancelled():
            running.result()
        return not running.cancelled()

    @asynccontextmanager
    async def _turn(
        self, watcher: Watcher | None, model: str | None = None, folders: tuple[str, ...] = ()
    ) -> AsyncIterator[Turn]:
        collector = Collector(TurnResult(self.journal.key), watcher or Watcher())
        waiting = NoticeGiven(text="Another yabby is in the middle of a turn. Waiting for it to finish.")
        async with self._one_at_a_time, self.app.lock.held(lambda: collector.event(waiting)):
            for warning in self.app.reload():
                collector.event(NoticeGiven(text=warning))
            self._stop_flag.unlink(missing_ok=True)
            self.journal.refresh()
            turn = Turn(self, collector, model, folders)
            held = turn.begin()
            yield turn
            turn.end(held)
