"""`Turn`: the object through which a request gives a session messages, resumes its work, or stops it."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta

from yabby.core.cards import Card
from yabby.core.events import ChatJoined, Event, ModelChosen, NoticeGiven, Status
from yabby.core.journal.steps import expiry_events, failure_events, stop_events
from yabby.core.messages import OWNER, InputSource, UserInput
from yabby.core.notices import Notice
from yabby.core.protocols import Clock
from yabby.core.text import format_duration
from yabby.runtime.loop import Loop
from yabby.sessions.agent_factory import AgentFactory, TurnOptions
from yabby.sessions.hooks import SessionHooks, StopCause
from yabby.sessions.results import ObserverGroup, ResultCollector
from yabby.sessions.session_stop import SessionStop
from yabby.sessions.turn_lock import LeadingTurn, TurnLock
from yabby.shared.halt import HaltSwitch
from yabby.shared.host_process import HostProcess
from yabby.shared.lent_folders import LentFolders
from yabby.shared.notifier import Notifier
from yabby.store.journal import Journal
from yabby.store.store import Store


@dataclass(eq=False)
class Turn:
    collector: ResultCollector
    source: InputSource
    options: TurnOptions
    is_joined: bool
    """Whether another request leads. This one then only appends to the journal, and leaves the loop to the leader."""
    journal: Journal
    _agent_factory: AgentFactory
    _lock: TurnLock
    _stop: SessionStop
    _hooks: Iterable[SessionHooks]
    _lent_folders: LentFolders
    _halt: HaltSwitch
    _process: HostProcess
    _notifier: Notifier
    _store: Store
    _clock: Clock
    waits_for_leader: bool = False
    """Whether a joined request has left work to the leader, and so must wait for the end of its turn."""

    def __post_init__(self) -> None:
        self.result, self.agent = self.collector.result, self._agent_factory.build(self.options)
        observers = ObserverGroup([self.collector, *self._hooks], () if self.is_joined else self._lock.followers)
        self.loop = Loop(self.agent, self._store, self.journal, self._clock, observers)
        self._model = self.options.model and self.agent.models[0]

    def tell(self, notice: Notice, hold: str | None = None) -> None:
        """Give the caller a notice that is not journalled. `hold` is the id of a held change that it asks about."""
        notice = self.agent.secrets.mask(notice)
        if self.source.chat:
            to = OWNER if hold and self.agent.public else self.source.chat
            self._notifier.send(notice, self.journal.agent, to, hold=hold)
        self.collector.event(NoticeGiven(text=notice, approval=hold))

    async def begin(self, scans_files: bool) -> None:
        """Take in what has happened since the last turn."""
        if events := expiry_events(self.journal.state, self._clock.now()):
            self.loop.append(*events)
        if (chosen := self.journal.state.chosen_model) and not self._agent_factory.chosen_model():
            template = "The provider of {model} is no longer in the settings, so the agent's own model is used."
            self.loop.append(ModelChosen(model=None), NoticeGiven(text=Notice(template, model=chosen)))
        for hook in self._hooks:
            await hook.before_request(self.loop)
        if scans_files:
            self._show(await self.agent.tracker.refresh())

    async def receive(self, messages: Sequence[UserInput]) -> None:
        """Journal the messages, and run until the turn ends."""
        self._halt.require_off()
        notes = [note for hook in self._hooks for note in hook.before_messages(self.loop, self.is_joined)]
        notes += [note for hook in self._hooks for each in messages for note in hook.notes_on(each)]
        messages = [*messages[:-1], replace(messages[-1], notes=(*messages[-1].notes, *notes))]
        self.loop.receive(messages, self.source, self._model, self.options.folders, self.is_joined)
        for hook in self._hooks:
            hook.after_messages(self.loop, self.is_joined)
        await self._advance()

    async def start_task(self, task: UserInput, model: str | None, *then: Event) -> None:
        """Begin a fresh conversation with a task, and run it. Events that come `then` take the place of the model's."""
        turn = replace(self, options=TurnOptions(model, (), task.task), is_joined=False)
        turn.loop.start_task(task, self.source, turn._model, then)
        await turn._advance()

    async def resume(self, rereads_files: bool = False) -> None:
        """Go on with the turn under way, with the model and the folders that it began with."""
        state = self.journal.state
        if self.is_joined:
            self.waits_for_leader = True
        elif (message := state.message) and state.turn.status is None:
            if self.source.chat and not state.turn.chat:
                self.loop.append(ChatJoined(chat=self.source.chat))
            turn = replace(self, options=TurnOptions(message.model, message.folders, message.task))
            if rereads_files and (updates := turn.loop.prompt_updates()):
                turn.loop.append(*updates)
            await turn._advance()

    async def run_side_work(self, work: Callable[[Loop], Awaitable[None]]) -> None:
        """Run work that asks a model but is no turn, such as a compaction. It can be stopped like a turn."""
        self._halt.require_off()
        loop = self._lock.leader.loop if self.is_joined and self._lock.leader else self.loop
        loop.pending_work.append(lambda: work(loop))
        await self._advance()

    async def stop(self, cause: StopCause = StopCause.OWNER) -> bool:
        """End the turn and all that it has started, for good. Returns whether there was anything to stop."""
        also = [NoticeGiven(text=each) for each in await self._end_other_work(cause)]
        if events := stop_events(self.journal.state):
            chat = self.source.chat
            joined = [ChatJoined(chat=chat)] if chat and chat != self.journal.state.turn.chat else []
            self.loop.append(*joined, *events[:-1], *also, events[-1])
        self._stop.mark_journalled([each.text for each in (*events, *also) if isinstance(each, NoticeGiven)])
        for notice in [] if events else also:
            self.tell(notice.text)
        return any([*(hook.after_stop() for hook in self._hooks), events, also])

    async def _end_other_work(self, cause: StopCause) -> list[Notice]:
        """End every feature's work. Processes go first, since a full disk could keep the rest from being done."""
        processes = await asyncio.gather(*(hook.end_processes() for hook in self._hooks))
        others = [await hook.stop(self.loop, cause) for hook in self._hooks]
        return list(filter(None, [*others, *processes]))

    async def _advance(self) -> None:
        if self.is_joined:
            self.waits_for_leader = True
            return
        tracker = self.agent.tracker
        self._lock.leader = LeadingTurn(self.loop, self.source, replace(self.options, model=self._model))
        self._lent_folders.in_use[self._lock] = tracker.lent
        if self._halt.is_on or not await self._run_in_time():
            if not await self.stop():  # it was side work, of which the journal knows nothing
                self.result.status = Status.STOPPED
                self.tell(Notice("Stopped."))
        elif self.agent.background.has_run():
            self._show(await tracker.run(lambda: tracker.catch_up(tracker.lent), also=tracker.lent))

    async def _run_in_time(self) -> bool:
        """Run the loop, and return False if it was stopped. Only the time in which it runs counts toward a timeout."""
        seconds = self.agent.task.timeout if self.agent.task else None
        is_stopped = None if self._process.is_gateway else lambda: self._stop.is_pending or self._halt.is_on
        try:
            async with asyncio.timeout(seconds) as limit:
                return await self._lock.run(self.loop, is_stopped)
        except TimeoutError:
            if not (seconds and limit.expired()):
                raise
        await self._end_other_work(StopCause.TIMEOUT)
        why = Notice("It timed out after {time}.", time=format_duration(timedelta(seconds=max(1, seconds))))
        self.loop.append(*failure_events(self.journal.state, NoticeGiven(text=why)))
        return True

    def _show(self, cards: Sequence[Card]) -> None:
        for card in cards:
            self.tell(card.notice, card.id)
