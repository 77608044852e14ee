"""`Dispatcher`: takes inbox messages to their sessions in order, and resumes turns that were cut short."""

import asyncio
from dataclasses import dataclass
from datetime import timedelta
from itertools import takewhile

from yabby.config import routing
from yabby.config.source import ConfigSource
from yabby.core.errors import YabbyError
from yabby.core.events import Event
from yabby.core.messages import OWNER, UNATTENDED, InboxMessage, InputSource, UserInput
from yabby.core.notices import Notice
from yabby.core.protocols import Clock
from yabby.core.text import one_line
from yabby.core.values import Address, Label, Recovery
from yabby.features.secrets.key_notes import KeyNotes
from yabby.features.stop.chat_commands import means_halt
from yabby.features.stop.controller import StopController
from yabby.gateway.channel_supervisor import ChannelSupervisor
from yabby.gateway.inbound.attachments import AttachmentLoader
from yabby.gateway.inbound.holds import InboxHolds
from yabby.gateway.inbound.runner import InboxRunner, LeftWaiting
from yabby.sessions.chat_commands import ChatCommands
from yabby.sessions.registry import Sessions
from yabby.sessions.requests import ReceiveMessages, Resume, Say, SessionRequest
from yabby.sessions.session import Session
from yabby.sessions.turn import Turn
from yabby.shared.due_work import DueWork
from yabby.shared.halt import HaltSwitch
from yabby.shared.host_process import HostProcess
from yabby.shared.notifier import Notifier
from yabby.store.event_reader import SessionName
from yabby.store.inbox import InboxRow
from yabby.store.store import Store
from yabby.ui.web.unread_answers import UnreadAnswerMarker

QUIET_SECONDS = 0.5
QUIET_SECONDS_IF_CUT = 2.0
LONGEST_BURST = timedelta(seconds=10)


@dataclass(frozen=True)
class _Notes(SessionRequest[None]):
    rows: tuple[InboxRow, ...]

    async def run(self, turn: Turn, keys: KeyNotes) -> None:
        notes: list[Event] = []
        for message in (each.message for each in self.rows):
            notes += keys.notes_on(UserInput(message.text)) if message.corrects else []
            notes.append(message.as_event("This came in"))
        turn.loop.append(*notes, inbox_rows=[each.id for each in self.rows])


@dataclass
class Dispatcher(DueWork):
    _config: ConfigSource
    _store: Store
    _clock: Clock
    _process: HostProcess
    _halt: HaltSwitch
    _sessions: Sessions
    _notifier: Notifier
    _commands: ChatCommands
    _channels: ChannelSupervisor
    _runner: InboxRunner
    _stops: StopController
    _attachments: AttachmentLoader
    _holds: InboxHolds

    def __post_init__(self) -> None:
        self._inbox, self.tasks = self._store.inbox, self._runner.tasks
        self._workers: dict[SessionName, asyncio.Task[None]] = {}
        self._interrupted: set[SessionName] = set()
        self._last_old_row = self._inbox.newest()
        self.is_open = asyncio.Event()

    def start(self) -> None:
        for agent, key in self._store.unfinished_sessions():
            self.wake(agent, key)

    def tidy(self) -> None:
        self._inbox.prune()

    def is_stop(self, message: InboxMessage) -> bool:
        return bool((typed := self._commands.in_message(message)) and typed.is_stop)

    def _is_spoken_stop(self, message: InboxMessage, spoken: UserInput) -> bool:
        """Whether the message is a voice note that says "stop", and was not forwarded."""
        is_spoken = not message.text and (message.label is Label.OWNER or message.public)
        return bool(is_spoken and (typed := self._commands.parse(spoken.text)) and typed.is_stop and not typed.argument)

    def is_running(self, agent: str, key: str) -> bool:
        return bool((session := self._sessions.loaded(agent, key)) and session.lock.is_running)

    def is_idle(self, agent: str, key: str) -> bool:
        session, worker = self._sessions.loaded(agent, key), self._workers.get((agent, key))
        is_busy = (session and session.lock.is_busy) or (worker and not worker.done())
        return not (is_busy or self._inbox.waiting(agent, key))

    def interrupt(self, agent: str, key: str, stop: InboxMessage) -> None:
        """Do the part of a stop that needs no disk space."""
        typed, has_turn = self._commands.parse(stop.text), False
        if session := self._sessions.loaded(agent, key):
            has_turn = session.interrupt(ends_processes=True) and session.state.turn.chat == stop.chat
        if typed and typed.is_stop and means_halt(typed.argument):
            self._stops.halt(but=session)
        elif not stop.public:
            has_turn |= self._stops.interrupt(stop.chat, but=session)
        if has_turn:
            self._interrupted.add((agent, key))
        if worker := self._workers.pop((agent, key), None):
            worker.cancel()

    def wake(self, agent: str, key: str) -> None:
        if not self._process.is_closing and ((agent, key) not in self._workers or self._workers[agent, key].done()):
            self._workers[agent, key] = self.tasks.start(self._work(agent, key))

    def retry(self) -> None:
        """Resume whatever a crash, a halt, a full disk or a missing agent has left undone."""
        loaded = self._sessions.all_loaded()
        unfinished = [x.journal for x in loaded if x.state.turn.status is None and not x.lock.is_busy]
        for agent, key in {*self._inbox.backlog(), *((each.agent, each.key) for each in unfinished)}:
            self.wake(agent, key)

    async def _work(self, agent: str, key: str) -> None:
        """Empty one session's inbox: first a stop, then a turn that was cut short, then the rest in order."""
        try:
            await self.is_open.wait()
            session, has_resumed = self._sessions.get(key, agent), False
            while True:
                rows = self._admitted(session)
                is_cut_short = session.state.turn.status is None and not session.lock.is_busy and not has_resumed
                is_cut_short &= not session.state.task  # a job's run or a parent session resumes a task
                if stop := next((each for each in rows if self.is_stop(each.message)), None):
                    await self._stop(session, stop)
                elif await self._waited_for_backlog(session, rows, is_cut_short):
                    continue
                elif is_cut_short:
                    has_resumed = True
                    await self._resume(session)
                elif rows := [each for each in rows if each.message.command or not self._halt.is_on]:
                    await self._handle_oldest(session, rows)
                else:
                    return
        except LeftWaiting:
            self._process.gateway.retry_soon()
        except (YabbyError, OSError) as error:
            self._notifier.alert(Notice("Messages for {agent} are waiting. {why}", agent=agent, why=error))
        finally:
            if self._workers.get((agent, key)) is asyncio.current_task():
                del self._workers[agent, key]

    async def _stop(self, session: Session, stop: InboxRow) -> None:
        name = session.journal.agent, session.journal.key
        source = InputSource(stop.message.chat, (stop.id,), has_interrupted=name in self._interrupted)
        self._interrupted.discard(name)
        await self._runner.start(session, Say(stop.message.text), source)

    async def _handle_oldest(self, session: Session, rows: list[InboxRow]) -> None:
        """Handle the first row. A command goes alone; notes and messages go with those of their kind that follow."""
        if rows[0].message.command:
            await self._run_command(session, rows[0])
        elif notes := tuple(takewhile(lambda each: not each.message.wakes, rows)):
            await self._runner.start(session, _Notes(notes), InputSource(None, tuple(each.id for each in notes)))
        else:
            await self._receive_messages(session, rows)

    def _admitted(self, session: Session) -> list[InboxRow]:
        """Return the waiting rows whose chats are in the settings. Drop the rows of chats that have lost access."""
        journal, rows = session.journal, []
        self._config.refresh()
        for row in self._inbox.waiting(journal.agent, journal.key):
            if routing.is_access_revoked(self._config.current.settings, chat := row.message.chat):
                template = "{chat} is no longer let in, so this was dropped: “{text}”"
                text = Notice(template, chat=chat, text=one_line(row.message.text, 200))
                self._runner.tell(session, OWNER, text, (row.id,))
            elif not (chat and chat.channel) or chat.channel in self._config.current.accounts:
                rows.append(row)
        if any(each.message.public for each in rows) and not journal.public:
            if session.lock.is_busy:  # the owner is using this key in a terminal
                raise LeftWaiting
            journal.make_public(self._clock.now())
        return rows

    async def _waited_for_backlog(self, session: Session, rows: list[InboxRow], is_cut_short: bool) -> bool:
        """Make work from before this start wait for its chat's newer messages, which may include a stop."""
        chats = [each.message.chat for each in rows if each.id <= self._last_old_row]
        if is_cut_short:
            chats.append(session.state.turn.chat)
        return any([await self._channels.wait_for_backlog(name) for name in {each.channel for each in chats if each}])

    async def _resume(self, session: Session) -> None:
        """Resume a turn that was cut short. The page, terminal or API caller that began it no longer waits.

        Its answer is therefore marked as unread in the web app. If a call's outcome is unknown, the owner is told.
        """
        settings, chat = self._config.current.settings, session.state.turn.chat
        if routing.is_access_revoked(settings, chat):
            session.interrupt()
        calls = session.state.open_calls.values()
        is_unknown = any(each.started and each.started.recovery is Recovery.NEVER for each in calls)
        owner: Address = routing.owner_chat(settings, session.journal.agent) if is_unknown else UNATTENDED
        self._holds.show_waiting(session.journal.agent, session.journal.key)
        marker = session.services.call(UnreadAnswerMarker)
        self.tasks.start(self._runner.run(session, Resume(), InputSource(chat or owner), marker))
        await asyncio.sleep(0)  # lets the resumed turn take the session before any message does

    async def _run_command(self, session: Session, row: InboxRow) -> None:
        typed = self._commands.in_message(row.message)
        if row.attempts and not (typed and (typed.command.survives_stop or typed.command.is_repeatable)):
            template = "“{text}” was cut short, and may not have been done. I did not repeat it."
            text = Notice(template, text=one_line(row.message.text, 60))
            self._runner.tell(session, row.message.chat, text, (row.id,))
            return
        self._inbox.count_attempt(row.id)
        await self._runner.start(session, Say(row.message.text), InputSource(row.message.chat, (row.id,)))

    async def _receive_messages(self, session: Session, rows: list[InboxRow]) -> None:
        clock, first = self._clock, rows[0].message
        began, count = clock.now(), 0
        while len(rows) > count and clock.now() - began < LONGEST_BURST:
            count, quiet = len(rows), 0 if session.lock.is_running else QUIET_SECONDS
            await clock.sleep(QUIET_SECONDS_IF_CUT if rows[-1].message.continues else quiet)
            rows = self._admitted(session)

        def is_alike(row: InboxRow) -> bool:
            message = row.message
            return message.wakes and not message.command and (message.chat, message.model) == (first.chat, first.model)

        if rows := list(takewhile(is_alike, rows)):
            channel = self._channels.channel(first.chat.channel) if first.chat else None
            messages = tuple([await self._attachments.load(session.journal, channel, each) for each in rows])
            loaded = zip(rows, messages, strict=True)
            if stops := [row for row, spoken in loaded if self._is_spoken_stop(row.message, spoken)]:
                await self._runner.start(session, Say("/stop"), InputSource(first.chat, (stops[-1].id,)))
                return
            source = InputSource(first.chat, tuple(each.id for each in rows))
            await self._runner.start(session, ReceiveMessages(messages, model=first.model), source)
