"""Takes what waits in the inbox to its session, in order, and takes up turns that were cut short."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from itertools import takewhile

from yabby.app import App, Session, commands, directory, stopping
from yabby.app.errands import Errand, Hear, Resume, Say
from yabby.app.turn import Turn
from yabby.core.errors import YabbyError
from yabby.core.messages import OWNER, UNATTENDED, Arrival, Said, Source
from yabby.core.text import one_line
from yabby.core.values import Address, Label, Recovery
from yabby.gateway.lines import Lines
from yabby.gateway.runner import LeftWaiting, Runner
from yabby.gateway.unpacking import Unpacker
from yabby.store.inbox import Waiting

QUIET_SECONDS = 0.5
QUIET_SECONDS_IF_CUT = 2.0
LONGEST_BURST = timedelta(seconds=10)

_SAFE_TO_REPEAT = (*commands.OUTLAST_A_STOP, "stop", "new", "resume")


def is_stop(arrival: Arrival) -> bool:
    return commands.name_in(arrival) == "stop"


def _says_stop(arrival: Arrival, said: Said) -> bool:
    """In a voice note, and not in one that was forwarded."""
    is_spoken = not arrival.text and (arrival.label is Label.OWNER or arrival.public)
    return is_spoken and commands.parse(said.text) == commands.Command("stop")


@dataclass(frozen=True)
class _Notes(Errand[None]):
    rows: tuple[Waiting, ...]

    async def run(self, turn: Turn) -> None:
        notes = [stopping.note_on(each.arrival, "This came in") for each in self.rows]
        turn.loop.append(*notes, taken=[each.id for each in self.rows])


class Dispatcher:
    def __init__(self, app: App, lines: Lines, trouble: Callable[[str], None]) -> None:
        self._app, self._inbox, self._lines, self._trouble = app, app.store.inbox, lines, trouble
        self._runner = Runner(app, trouble)
        self._workers: dict[tuple[str, str], asyncio.Task[None]] = {}
        self._interrupted: set[tuple[str, str]] = set()
        self._last_old_row = self._inbox.newest()
        self.tasks = self._runner.tasks
        self.is_open = asyncio.Event()
        self.on_left_waiting: Callable[[], None] = lambda: None

    async def ready(self, chat: Address | None) -> None:
        await self.is_open.wait()
        while chat and await self._lines.wait_for_backlog(chat.channel):
            pass

    def is_running(self, agent: str, key: str) -> bool:
        return bool((session := self._app.open_session(agent, key)) and session.is_running)

    def is_idle(self, agent: str, key: str) -> bool:
        session, worker = self._app.open_session(agent, key), self._workers.get((agent, key))
        return (
            not (session and session.is_busy)
            and not (worker and not worker.done())
            and not self._inbox.waiting(agent, key)
        )

    def interrupt(self, agent: str, key: str, stop: Arrival) -> None:
        """All of a stop that needs no room on the disk."""
        app, command, has_turn = self._app, commands.parse(stop.text), False
        if session := app.open_session(agent, key):
            has_turn = session.interrupt() and session.standing.turn.chat == stop.chat
            session.background.signal_all()
        if command and command.halts:
            app.brake.interrupt(but=session)
            app.halt()
        elif not stop.public:
            has_turn |= app.brake.interrupt(stop.chat, but=session)
        if has_turn:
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
        """Empty one session's inbox: first a stop, then a turn that was cut short, then the rest in order."""
        try:
            await self.is_open.wait()
            session, has_resumed = self._app.session(key, agent), False
            while True:
                rows = self._admitted(session)
                is_cut_short = session.standing.turn.status is None and not session.is_busy and not has_resumed
                is_cut_short &= not session.standing.task  # its run or its parent takes that up
                if stop := next((each for each in rows if is_stop(each.arrival)), None):
                    await self._stop(session, stop)
                elif await self._waited_for_backlog(session, rows, is_cut_short):
                    continue
                elif is_cut_short:
                    has_resumed = True
                    await self._resume(session)
                elif rows := [each for each in rows if each.arrival.command or not self._app.is_halted]:
                    await self._take_the_oldest(session, rows)
                else:
                    return
        except LeftWaiting:
            self.on_left_waiting()
        except (YabbyError, OSError) as error:
            self._trouble(f"Messages for {agent} are waiting. {error}")
        finally:
            if self._workers.get((agent, key)) is asyncio.current_task():
                del self._workers[agent, key]

    async def _stop(self, session: Session, stop: Waiting) -> None:
        name = session.journal.agent, session.journal.key
        source = Source(stop.arrival.chat, (stop.id,), has_interrupted=name in self._interrupted)
        self._interrupted.discard(name)
        await self._runner.start(session, Say(stop.arrival.text), source)

    async def _take_the_oldest(self, session: Session, rows: list[Waiting]) -> None:
        """A command goes alone. Notes and messages go with those of their kind that follow them."""
        if rows[0].arrival.command:
            await self._obey(session, rows[0])
        elif notes := tuple(takewhile(lambda each: not each.arrival.wakes, rows)):
            await self._runner.start(session, _Notes(notes), Source(None, tuple(each.id for each in notes)))
        else:
            await self._hear(session, rows)

    def _admitted(self, session: Session) -> list[Waiting]:
        """The waiting rows whose chats are in the settings. One that has been shut out since loses its messages."""
        app, journal, rows = self._app, session.journal, []
        app.refresh()
        for row in self._inbox.waiting(journal.agent, journal.key):
            if directory.is_shut_out(app.config.settings, chat := row.arrival.chat):
                text = f"{chat} is no longer let in, so this was dropped: “{one_line(row.arrival.text, 200)}”"
                self._runner.tell(session, OWNER, text, (row.id,))
            elif not (chat and chat.channel) or chat.channel in directory.accounts(app.config.settings):
                rows.append(row)
        if any(each.arrival.public for each in rows) and not journal.public:
            if session.is_busy:  # the owner is using this key in a terminal
                raise LeftWaiting
            journal.make_public(app.clock.now())
        return rows

    async def _waited_for_backlog(self, session: Session, rows: list[Waiting], is_cut_short: bool) -> bool:
        """Work from before this start waits for what its chat has said since, which may be a stop."""
        chats = [each.arrival.chat for each in rows if each.id <= self._last_old_row]
        if is_cut_short:
            chats.append(session.standing.turn.chat)
        return any([await self._lines.wait_for_backlog(name) for name in {each.channel for each in chats if each}])

    async def _resume(self, session: Session) -> None:
        """Whoever began a turn from a terminal or the API has gone, so the owner hears of it."""
        settings, chat = self._app.config.settings, session.standing.turn.chat
        if directory.is_shut_out(settings, chat):
            session.interrupt()
        calls = session.standing.open.values()
        is_unknown = any(each.started and each.started.recovery is Recovery.NEVER for each in calls)
        owner: Address = directory.owner_chat(settings, session.journal.agent) if is_unknown else UNATTENDED
        self.tasks.start(self._runner.run(session, Resume(), Source(chat or owner)))
        await asyncio.sleep(0)  # so that it has the session before any message does

    async def _obey(self, session: Session, row: Waiting) -> None:
        if row.attempts and commands.name_in(row.arrival) not in _SAFE_TO_REPEAT:
            text = f"“{one_line(row.arrival.text, 60)}” was cut short, and may not have been done. I did not repeat it."
            self._runner.tell(session, row.arrival.chat, text, (row.id,))
            return
        self._inbox.attempt(row.id)
        await self._runner.start(session, Say(row.arrival.text), Source(row.arrival.chat, (row.id,)))

    async def _hear(self, session: Session, rows: list[Waiting]) -> None:
        clock, first = self._app.clock, rows[0].arrival
        began, count = clock.now(), 0
        while len(rows) > count and clock.now() - began < LONGEST_BURST:
            count, quiet = len(rows), 0 if session.is_running else QUIET_SECONDS
            await clock.sleep(QUIET_SECONDS_IF_CUT if rows[-1].arrival.continues else quiet)
            rows = self._admitted(session)

        def is_alike(row: Waiting) -> bool:
            it = row.arrival
            return it.wakes and not it.command and (it.chat, it.model) == (first.chat, first.model)

        if rows := list(takewhile(is_alike, rows)):
            unpacker = Unpacker(session, self._lines.channel(first.chat.channel) if first.chat else None)
            messages = tuple([await unpacker.unpack(each) for each in rows])
            if stops := [row for row, said in zip(rows, messages, strict=True) if _says_stop(row.arrival, said)]:
                await self._runner.start(session, Say("/stop"), Source(first.chat, (stops[-1].id,)))
                return
            source = Source(first.chat, tuple(each.id for each in rows))
            await self._runner.start(session, Hear(messages, model=first.model), source)
