"""One conversation with the owner, as any front end uses it."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from hashlib import sha256
from typing import TYPE_CHECKING

from yabby.app import commands
from yabby.core.errors import UsageError
from yabby.core.events import (
    ApprovalAnswered,
    ApprovalRequested,
    Event,
    ModelFailed,
    ModelReplied,
    NoteAdded,
    NoticeGiven,
    Status,
    TurnEnded,
)
from yabby.core.request import Request
from yabby.core.steps import stopping
from yabby.core.text import one_line
from yabby.core.turn import Standing
from yabby.core.values import Label, Usage
from yabby.models.providers import EMBEDDED
from yabby.runtime import Agent, Loop, Watcher
from yabby.store import Journal
from yabby.tools import Background

if TYPE_CHECKING:
    from yabby.app.app import App

MAX_MESSAGE_CHARACTERS = 1_000_000
GREETING = "Hello! I'm new here and have no name yet. What would you like to call me, and what should I call you?"
_GREETED = (
    "The owner has just been asked for your name and theirs. "
    "If they give them, write yours to IDENTITY.md and theirs to USER.md."
)


@dataclass
class TurnResult:
    session: str
    reply: str = ""
    """The model's closing words alone."""
    notices: list[str] = field(default_factory=list)
    status: Status = Status.DONE
    usage: Usage = field(default_factory=Usage)


class Session:
    def __init__(self, app: "App", journal: Journal) -> None:
        self.app, self.journal = app, journal
        self.background = Background()
        self._one_at_a_time = asyncio.Lock()
        self._running: asyncio.Task[None] | None = None
        # How a stop from another terminal reaches the process that holds the lock.
        self._stop_flag = app.home.root / f"stop-{sha256(repr((journal.agent, journal.key)).encode()).hexdigest()[:16]}"

    @property
    def standing(self) -> Standing:
        return self.journal.standing

    def agent(self, model: str | None = None) -> Agent:
        return self.app.agent(self.journal.agent, model or self.standing.chosen_model, self.background)

    def preview(self, model: str | None = None) -> tuple[Request, list[str]]:
        return Loop(self.agent(model), self.app.store, self.journal, self.app.clock, Watcher()).preview()

    async def say(self, text: str, watcher: Watcher | None = None, model: str | None = None) -> TurnResult:
        """Take a message or a command from the owner, and run until the turn ends. `model` is for this turn only."""
        if not text.strip():
            raise UsageError("The message is empty.")
        if len(text) > MAX_MESSAGE_CHARACTERS:
            raise UsageError(f"A message may have {MAX_MESSAGE_CHARACTERS:,} characters. Put longer text in a file.")
        command = commands.parse(text)
        if command and command.name == "stop" and not self.interrupt():
            self._stop_flag.touch()
        async with self._turn(watcher, model) as turn:
            if command:
                await command.run(turn)
            else:
                turn.introduce_embedded_model()
                turn.loop.receive(text, model and turn.agent.models[0])
                await turn.advance()
        return turn.result

    async def answer(self, call_id: str, approved: bool, watcher: Watcher | None = None) -> TurnResult:
        """Settle an open approval, and go on with its turn."""
        async with self._turn(watcher) as turn:
            await turn.answer(call_id, approved)
        return turn.result

    async def resume(self, watcher: Watcher | None = None) -> TurnResult:
        """Finish a turn that a crash cut short, if there is one."""
        async with self._turn(watcher) as turn:
            await turn.resume()
        return turn.result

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

    async def _run_until_stopped(self, loop: Loop) -> bool:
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
    async def _turn(self, watcher: Watcher | None, model: str | None = None) -> AsyncIterator["Turn"]:
        collector = _Collector(TurnResult(self.journal.key), watcher or Watcher())
        waiting = NoticeGiven(text="Another yabby is in the middle of a turn. Waiting for it to finish.")
        async with self._one_at_a_time, self.app.lock.held(lambda: collector.event(waiting)):
            for warning in self.app.reload():
                collector.event(NoticeGiven(text=warning))
            self._stop_flag.unlink(missing_ok=True)
            self.journal.refresh()
            yield Turn(self, collector, model)


class Turn:
    """What can be done to a session while its locks are held."""

    def __init__(self, session: Session, collector: "_Collector", model: str | None) -> None:
        self.session, self.result, self._collector = session, collector.result, collector
        self.agent = session.agent(model)
        self.loop = Loop(self.agent, session.app.store, session.journal, session.app.clock, collector)

    def tell(self, text: str) -> None:
        """A notice that need not be kept."""
        self._collector.event(NoticeGiven(text=text))

    async def advance(self) -> None:
        if not await self.session._run_until_stopped(self.loop):
            await self.stop()

    async def stop(self) -> bool:
        """Returns whether there was anything to stop."""
        if events := stopping(self.session.standing):
            self.loop.append(*events)
        if notice := await self.session.end_background():
            self.tell(notice)
        return bool(events or notice)

    async def resume(self) -> None:
        """Go on with the turn under way, on the model that it began with."""
        message = self.session.standing.message
        await Turn(self.session, self._collector, message.model if message else None).advance()

    async def answer(self, call_id: str, approved: bool) -> None:
        if call_id not in [each.call_id for each in self.session.standing.approvals]:
            raise UsageError(f"No approval with the id {call_id!r} is open. It may have been answered already.")
        self.loop.append(ApprovalAnswered(call_id=call_id, approved=approved))
        await self.resume()

    def introduce_embedded_model(self) -> None:
        app = self.session.app
        if self.agent.models[0] == EMBEDDED and not app.store.was_done("introduced the embedded model"):
            text = (
                "yabby is using a small model on this computer. That model is for trying yabby out: it is slow and "
                f"makes mistakes. For real work, add a line such as ANTHROPIC_API_KEY=... to {app.home.env} "
                "(or OPENAI_API_KEY, GEMINI_API_KEY, MOONSHOT_API_KEY, OPENROUTER_API_KEY)."
            )
            self.loop.append(NoticeGiven(text=text))
            app.store.mark_done("introduced the embedded model")


class _Collector(Watcher):
    """Builds the result of a turn, and passes everything on."""

    def __init__(self, result: TurnResult, watcher: Watcher) -> None:
        self.result, self._watcher = result, watcher

    def event(self, event: Event) -> None:
        match event:
            case ModelReplied():
                self.result.reply = "" if event.calls else event.text
                self.result.usage += event.usage
            case ModelFailed():
                self.result.usage += event.usage
            case NoticeGiven():
                self.result.notices.append(event.text)
            case ApprovalRequested():
                self.result.notices.append(commands.approval_card(event))
            case TurnEnded():
                self.result.status = event.status
        self._watcher.event(event)

    def text(self, delta: str) -> None:
        self._watcher.text(delta)

    def progress(self, task: str, done: int, total: int) -> None:
        self._watcher.progress(task, done, total)
