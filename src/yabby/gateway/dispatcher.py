"""Takes what waits in the inbox to its session, in order, and takes up turns that were cut short."""

import asyncio
import logging
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from itertools import takewhile
from typing import Any

from yabby.app import App, Session, commands, directory, wiring
from yabby.app.errands import Errand, Hear, Resume, Say
from yabby.app.turn import Turn
from yabby.channels import Channel
from yabby.core.errors import HaltedError, UsageError, YabbyError
from yabby.core.events import ApprovalAnswered, Event, MessageReceived, NoteAdded, NoticeGiven
from yabby.core.messages import OWNER, SORRY, Arrival, Letter, Source
from yabby.core.steps import giving_up
from yabby.core.text import one_line, quote
from yabby.core.values import Address, Recovery
from yabby.gateway.tasks import Tasks
from yabby.gateway.unpacking import unpack
from yabby.runtime import Watcher
from yabby.store.inbox import Waiting

QUIET_SECONDS = 0.5
QUIET_SECONDS_IF_CUT = 2.0
LONGEST_BURST = timedelta(seconds=10)

_OUTLAST_A_STOP = ("rule", "rules", "model", "status", "help")
_SAFE_TO_REPEAT = (*_OUTLAST_A_STOP, "stop", "new", "resume")

log = logging.getLogger(__name__)


def _command(arrival: Arrival) -> str | None:
    command = commands.parse(arrival.text) if arrival.command else None
    return command.name if command else None


def is_stop(arrival: Arrival) -> bool:
    return _command(arrival) == "stop"


@dataclass(frozen=True)
class _Note(Errand[None]):
    """Puts messages before the model without starting a turn."""

    rows: tuple[Waiting, ...]
    heading: str

    async def run(self, turn: Turn) -> None:
        arrivals = [each.arrival for each in self.rows]
        texts = [f"{self.heading}{x.sender and f', from {x.sender}'}:\n{quote(x.text)}\n" for x in arrivals]
        notes = [NoteAdded(text=text, label=each.label) for text, each in zip(texts, arrivals, strict=True)]
        turn.loop.append(*notes, taken=[each.id for each in self.rows])


class _Taken(Watcher):
    def __init__(self) -> None:
        self.happened = asyncio.Event()

    def event(self, event: Event) -> None:
        if isinstance(event, MessageReceived | ApprovalAnswered):
            self.happened.set()


class Dispatcher:
    def __init__(self, app: App, channel: Callable[[str], Channel | None], trouble: Callable[[str], None]) -> None:
        self._app, self._inbox, self._channel, self._trouble = app, app.store.inbox, channel, trouble
        self._workers: dict[tuple[str, str], asyncio.Task[None]] = {}
        self._interrupted: set[tuple[str, str]] = set()
        self.tasks = Tasks()
        self.is_open = asyncio.Event()
        """Set once the channels have brought in their backlog, which may hold a stop."""

    def is_running(self, agent: str, key: str) -> bool:
        return bool((session := self._app.open_session(agent, key)) and session.is_running)

    def is_idle(self, agent: str, key: str) -> bool:
        session, worker = self._app.open_session(agent, key), self._workers.get((agent, key))
        return not (session and session.is_busy) and not (worker and not worker.done())

    def interrupt(self, agent: str, key: str) -> None:
        if (session := self._app.open_session(agent, key)) and session.interrupt():
            self._interrupted.add((agent, key))
        if worker := self._workers.pop((agent, key), None):
            worker.cancel()

    def wake(self, agent: str, key: str) -> None:
        if not self._app.is_closing and ((agent, key) not in self._workers or self._workers[agent, key].done()):
            self._workers[agent, key] = self.tasks.start(self._work(agent, key))

    def wake_all(self) -> None:
        """Whatever a crash, a halt, a full disk or a missing agent has left undone."""
        unfinished = [x.journal for x in self._app.open_sessions() if x.standing.turn.status is None and not x.is_busy]
        for agent, key in {*self._inbox.backlog(), *((each.agent, each.key) for each in unfinished)}:
            self.wake(agent, key)

    async def _work(self, agent: str, key: str) -> None:
        try:
            await self.is_open.wait()
            session, has_resumed = self._app.session(key, agent), False
            while True:
                rows = self._inbox.waiting(agent, key)
                if any(each.arrival.public for each in rows) and not session.is_busy:
                    session.journal.make_public(self._app.clock.now())
                if stop := next((each for each in rows if is_stop(each.arrival)), None):
                    await self._stop(session, stop, [each for each in rows if each.id < stop.id])
                elif session.standing.turn.status is None and not session.is_busy and not has_resumed:
                    self.tasks.start(self._run(session, Resume(), Source(self._chat_for_resuming(session)), Watcher()))
                    has_resumed = True
                    await asyncio.sleep(0)
                elif not (rows := [each for each in rows if each.arrival.command or not self._app.is_halted]):
                    return
                elif rows[0].arrival.command:
                    await self._obey(session, rows[0])
                elif not rows[0].arrival.wakes:
                    await self._start(session, _Note((rows[0],), "This came in"), Source(None, (rows[0].id,)))
                else:
                    await self._hear(session, rows)
        except _LeftWaiting:
            pass
        except (YabbyError, OSError) as error:
            self._trouble(f"Messages for {agent} are waiting. {error}")
        finally:
            if self._workers.get((agent, key)) is asyncio.current_task():
                del self._workers[agent, key]

    def _chat_for_resuming(self, session: Session) -> Address | None:
        """Whoever began the turn from a terminal or the API has gone, so an unknown outcome is told to the owner."""
        calls, chat = session.standing.open.values(), session.standing.turn.chat
        is_unknown = any(each.started and each.started.recovery is Recovery.NEVER for each in calls)
        return chat or (directory.owner_chat(self._app.config.settings, session.journal.agent) if is_unknown else None)

    async def _stop(self, session: Session, stop: Waiting, earlier: list[Waiting]) -> None:
        place = (session.journal.agent, session.journal.key)
        has_interrupted = session.interrupt() or place in self._interrupted
        self._interrupted.discard(place)
        if dropped := tuple(each for each in earlier if _command(each.arrival) not in _OUTLAST_A_STOP):
            source = Source(None, tuple(each.id for each in dropped))
            await self._start(session, _Note(dropped, "This came before a stop, so do not act on it"), source)
            words = "; ".join(f"“{one_line(each.arrival.text, 60)}”" for each in dropped[:10])
            self._tell(session, stop.arrival.chat, f"Not acted on, because of the stop: {words}")
        await self._start(session, Say(stop.arrival.text), Source(stop.arrival.chat, (stop.id,), has_interrupted))

    async def _obey(self, session: Session, row: Waiting) -> None:
        if row.attempts and _command(row.arrival) not in _SAFE_TO_REPEAT:
            text = (
                f"“{one_line(row.arrival.text, 60)}” was cut short, so it may not have been done. I did not repeat it."
            )
            self._tell(session, row.arrival.chat, text, (row.id,))
            return
        self._inbox.attempt(row.id)
        await self._start(session, Say(row.arrival.text), Source(row.arrival.chat, (row.id,)))

    async def _hear(self, session: Session, rows: list[Waiting]) -> None:
        app, journal, first = self._app, session.journal, rows[0].arrival
        began, count = app.clock.now(), 0
        while first.chat and len(rows) > count and app.clock.now() - began < LONGEST_BURST:
            count, quiet = len(rows), 0 if session.is_running else QUIET_SECONDS
            await app.clock.sleep(QUIET_SECONDS_IF_CUT if rows[-1].arrival.continues else quiet)
            rows = self._inbox.waiting(journal.agent, journal.key)
        alike = (False, True, first.chat, first.model)
        rows = list(
            takewhile(lambda x: (x.arrival.command, x.arrival.wakes, x.arrival.chat, x.arrival.model) == alike, rows)
        )
        messages, channel = [], self._channel(first.chat.channel) if first.chat else None
        for row in rows:
            workspace = None
            if row.arrival.attachments:
                self._inbox.attempt(row.id)
                workspace = (
                    None if first.public else wiring.build_keeper(app, journal.agent, journal.key).workspace.root
                )
            said, notices = await unpack(row, channel, workspace, app.clock)
            messages.append(said)
            for notice in notices:
                self._tell(session, first.chat, notice)
        if first.public and not journal.public:  # the owner was using this key in a terminal
            raise _LeftWaiting
        await self._start(
            session, Hear(tuple(messages), model=first.model), Source(first.chat, tuple(x.id for x in rows))
        )

    async def _start(self, session: Session, errand: Errand[Any], source: Source) -> None:
        """Returns once the rows are dealt with. A turn that they began goes on."""
        taken = _Taken()
        task = self.tasks.start(self._run(session, errand, source, taken))
        task.add_done_callback(lambda _: taken.happened.set())
        try:
            await taken.happened.wait()
        except asyncio.CancelledError:
            if not taken.happened.is_set():
                task.cancel()
            raise
        if any(each.id in source.rows for each in self._inbox.waiting(session.journal.agent, session.journal.key)):
            raise _LeftWaiting

    async def _run(self, session: Session, errand: Errand[Any], source: Source, watcher: Watcher) -> None:
        try:
            try:
                await session.run(errand, watcher, source)
                self._inbox.settle(*source.rows)
            except HaltedError as error:
                if errand.command:
                    self._tell(session, source.chat, str(error), source.rows)
            except UsageError as error:
                self._refuse(session, errand, source, str(error))
            except (YabbyError, OSError):
                raise
            except Exception as error:  # it would fail the same way each time
                log.exception("A turn of %s failed", session.journal.key)
                self._refuse(session, errand, source, f"Something went wrong ({type(error).__name__}: {error}).")
        except (YabbyError, OSError) as error:
            self._trouble(f"Work is held up, and will be tried again. {error}")

    def _refuse(self, session: Session, errand: Errand[Any], source: Source, cause: str) -> None:
        cause = self._app.config.secrets.mask(cause)
        is_stuck = session.standing.turn.status is None and not session.is_busy
        if is_stuck:
            events = giving_up(session.standing, NoticeGiven(text=cause))
            session.journal.append(self._app.clock.now(), *events, taken=source.rows)
        if not (is_stuck and session.standing.turn.chat):
            is_private = not session.journal.public or errand.command
            self._tell(session, source.chat if is_private and source.chat else OWNER, cause, source.rows)
            self._tell(session, None if is_private else source.chat, SORRY)

    def _tell(self, session: Session, chat: Address | None, text: str, settling: tuple[int, ...] = ()) -> None:
        with self._app.store.transaction():
            self._inbox.settle(*settling)
            if chat:
                letter = Letter.notice(self._app.config.secrets.mask(text))
                self._app.store.outbox.post(session.journal.agent, chat, letter)


class _LeftWaiting(Exception):
    """The rows could not be dealt with now. The next `wake_all` tries again."""
