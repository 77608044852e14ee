"""`WakeScheduler`: wakes a session when what it waits for has come. Without a gateway, a terminal must be listening."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime

from yabby.config import routing
from yabby.config.source import ConfigSource
from yabby.core.cards import call_card
from yabby.core.events import (
    ApprovalRequested,
    ChatJoined,
    Deferred,
    Event,
    FilesAttached,
    MessageReceived,
    ModelAsked,
    ModelReplied,
    NoteAdded,
    NoticeGiven,
    Status,
    Woke,
)
from yabby.core.journal import waking
from yabby.core.journal.state import DAILY_CAP_WAIT
from yabby.core.messages import OWNER, UNATTENDED, OutboxMessage
from yabby.core.notices import Notice
from yabby.core.protocols import Clock
from yabby.core.text import quote
from yabby.core.values import Label
from yabby.features.shell.background import BackgroundCommands
from yabby.features.subagents.supervisor import SubagentSupervisor
from yabby.runtime.agent import Agent
from yabby.runtime.calls.executor import MAX_RESULT_BYTES
from yabby.runtime.loop import Loop
from yabby.runtime.observer import TurnObserver
from yabby.sessions.background import BackgroundRequests
from yabby.sessions.hooks import SessionHooks, StopCause
from yabby.sessions.registry import Sessions
from yabby.sessions.requests import SessionRequest
from yabby.sessions.results import ObserverGroup
from yabby.sessions.session import Session
from yabby.sessions.turn import Turn
from yabby.shared.daily_budget import DailyBudget
from yabby.shared.due_work import DueWork
from yabby.shared.halt import HaltSwitch
from yabby.shared.host_process import HostProcess
from yabby.store.event_reader import SessionName
from yabby.store.store import Store


@dataclass
class WakeScheduler(SessionHooks):
    _session: Session
    _subagents: SubagentSupervisor
    _commands: BackgroundCommands
    _background: BackgroundRequests
    _budget: DailyBudget
    _halt: HaltSwitch
    _process: HostProcess
    _config: ConfigSource
    _store: Store
    _clock: Clock
    _tasks: set[asyncio.Task[None]] = field(default_factory=set)
    _starting: asyncio.Task[None] | None = None
    """The task that has not yet journalled what it wakes the session for."""

    def event(self, event: Event) -> None:
        if isinstance(event, Deferred):  # a sub-agent is to start, or a timer is set
            if event.reason == "cap":
                self._budget.must_pause(self._session.journal.agent)
            self.reconcile()
            self._process.gateway.reschedule()
        elif isinstance(event, MessageReceived) and self._session.state.waits:
            self._process.gateway.reschedule()  # a wake may have let the message go first

    def after_messages(self, loop: Loop, is_joined: bool) -> None:
        """Without a gateway, the owner's next message brings along what has come due."""
        if not (self._process.is_gateway or is_joined) and (events := self._wake_events(loop.agent, [])):
            loop.append(*events)

    def reconcile(self) -> None:
        session = self._session
        if self._process.is_closing or session.fault or not (self._process.is_gateway or session.listeners):
            return
        if not (session.state.waits or self._commands.will_wake()):
            self._subagents.supervise()
            return
        if self._halt.is_on or session.journal.agent not in self._config.current.agents:
            return
        with self._background.holding_up(session):
            if not session.stops.is_pending:
                self._subagents.supervise()
            if not self._starting and not session.fault and self._is_due():
                self._starting = task = self._process.tasks.start(self._run())
                self._tasks.add(task)
                task.add_done_callback(self._ended)

    def has_work_under_way(self) -> bool:
        """Whether a wake or a sub-agent is running, or a sub-agent's result waits for another turn to end."""
        is_held = self._session.lock.is_busy and self._subagents.finished
        return bool(self._tasks or is_held or self._subagents.is_working())

    async def wake(self, turn: Turn) -> None:
        state, settings, agent = turn.journal.state, self._config.current.settings, turn.journal.agent
        events = self._wake_events(turn.agent, [] if turn.is_joined else self._command_reports(turn))
        self._starting = None
        if not (events and isinstance(woke := events[0], Woke)):
            return
        first = state.waits[woke.ids[0]] if woke.ids else None
        chat, message = (first.chat, first.message) if first else (state.turn.chat, state.message)
        if routing.is_access_revoked(settings, chat):
            await turn.stop(StopCause.CHAT_REMOVED)
            return
        if state.turn.status is None:
            chat = None
        elif chat is None or (chat == UNATTENDED and not (message and (message.unattended or message.task))):
            chat = None if self._session.listeners else routing.owner_chat(settings, agent)
        else:
            chat = routing.rebound(settings, agent, chat)
        turn.loop.append(woke, *([ChatJoined(chat=chat)] if chat else []), *events[1:])
        await turn.resume(rereads_files=True)

    async def _run(self) -> None:
        session = self._session
        for chat in set(session.state.chats):
            await self._process.gateway.wait_for_backlog(chat)
        for command in self._commands.ended_unreported():
            await command.process.wait(1)  # for the last of its output
        if self._is_due():
            observer = ObserverGroup([_OwnerForwarder(session, self._store)], session.listeners)
            request = _JoiningWake() if self._may_join() else _Wake()
            if cause := await self._background.attempt(session, request, observer):
                self._background.hold_up(session, cause)

    def _ended(self, task: asyncio.Task[None]) -> None:
        self._tasks.remove(task)
        if self._starting is task:
            self._starting = None
        self.reconcile()
        self._session.lock.notify_waiters()

    def _is_due(self) -> bool:
        if self._session.stops.is_pending:
            return not self._session.lock.is_busy
        is_due = self._may_join() if self._session.lock.is_busy else self._due() or self._commands.ended_unreported()
        return bool(is_due) and not self._has_messages()

    def _due(self) -> list[Deferred]:
        return [*waking.finished_batches(self._session.state, self._subagents.finished), *self._due_timers()]

    def _due_timers(self) -> list[Deferred]:
        state = self._session.state
        is_capped = DAILY_CAP_WAIT in state.waits and bool(self._budget.reached(self._session.journal.agent))
        return waking.timers_due(state, self._clock.now(), is_capped)

    def _may_join(self) -> bool:
        """A wake may join a running turn only if that turn's replies go where its own would."""
        state = self._session.state
        due = [state.waits[each.id] for each in self._due()]
        chat = state.turn.chat if state.turn.status is None and not state.task else None
        fits = all(each.chat == chat and (each.turn is state.turn or not state.wake_count) for each in due)
        return bool(due and chat and chat.channel and fits)

    def _has_messages(self) -> bool:
        """Messages in the inbox go first. One that was sent while yabby was down may cancel what the wake would do."""
        waiting = self._store.inbox.waiting(self._session.journal.agent, self._session.journal.key)
        return self._process.is_gateway and any(each.message.wakes for each in waiting)

    def _wake_events(self, agent: Agent, reports: list[str]) -> list[Event]:
        timers, finished = self._due_timers(), self._subagents.finished
        now = self._clock.now().astimezone(agent.timezone)
        if not (timers or finished or reports):
            return []
        return waking.wake_events(self._session.state, now, timers, finished, reports, agent.usable_window() // 3)

    def _command_reports(self, turn: Turn) -> list[str]:
        """Return what to tell the model of ended commands. They do not restart a turn that has met a limit."""
        state = turn.journal.state
        if not (ended := self._commands.ended_unreported()):
            return []
        budget = min(MAX_RESULT_BYTES, turn.agent.window() // 2) // 4 // len(ended)
        mask = turn.agent.project_secrets.secrets.mask
        reports = [mask(self._commands.report(each, budget, self._clock.now())) for each in ended]
        is_awaited = any(each.event.reason == "command" for each in state.waits.values())
        if is_awaited or (state.wake_count < waking.MAX_WAKES and state.turn.status is not Status.FAILED):
            return reports
        lines = [*(each.partition("\n")[0] for each in reports), Notice("The agent hears of it at your next message.")]
        note = NoteAdded(text=f"Meanwhile:\n{quote(chr(10).join(reports))}\n", label=Label.UNTRUSTED)
        turn.loop.append(note, NoticeGiven(text=Notice.lines(lines)))
        return []


class _Wake(SessionRequest[None]):
    joins = False

    async def run(self, turn: Turn, scheduler: WakeScheduler) -> None:
        await scheduler.wake(turn)


class _JoiningWake(_Wake):
    joins = True


@dataclass
class _OwnerForwarder(TurnObserver):
    """Sends the owner what a woken turn says after the terminal or the caller that it was for has gone."""

    _session: Session
    _store: Store
    _is_answering_someone: bool = False

    def event(self, event: Event) -> None:
        journal, state = self._session.journal, self._session.state
        self._is_answering_someone |= isinstance(event, ModelAsked) and not state.wake_count
        if self._session.listeners or state.turn.chat or self._is_answering_someone:
            return
        match event:
            case ModelReplied() if event.visible_text:
                messages = [OutboxMessage(kind="reply", text=event.visible_text)]
            case FilesAttached():
                messages = OutboxMessage.of_files(event.files)
            case NoticeGiven() if state.turn.status is not Status.STOPPED:
                messages = [OutboxMessage.notice(event.text, event.approval, event.reminder)]
            case ApprovalRequested():
                messages = [OutboxMessage.card(call_card(event))]
            case _:
                return
        for each in messages:
            self._store.outbox.add(journal.agent, OWNER, each.model_copy(update={"session": journal.key}))


@dataclass
class WakeTimers(DueWork):
    """Tells the gateway when the next wait ends, and then loads that session so that it wakes."""

    _sessions: Sessions
    _config: ConfigSource
    _store: Store
    _clock: Clock

    def next_time(self, after: datetime) -> datetime | None:
        return self._store.timers.next_time(after)

    def run_due(self) -> None:
        self._reconcile(self._store.timers.due(self._clock.now()))

    def retry(self) -> None:
        for session in self._sessions.all_loaded():
            if session.fault or session.services[BackgroundCommands].will_wake():
                session.fault = None
                session.reconcile()
        self._reconcile(self._store.timers.without_a_time())

    def _reconcile(self, names: Sequence[SessionName]) -> None:
        timers = self._store.timers
        for agent, key in [each for each in names if each[0] in self._config.current.agents]:
            session = self._sessions.get(key, agent)
            session.journal.refresh()
            timers.drop((agent, key), *(each for each in timers.ids((agent, key)) if each not in session.state.waits))
            session.reconcile()
