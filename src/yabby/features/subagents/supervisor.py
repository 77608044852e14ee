"""`SubagentSupervisor`: runs one session's sub-agents, and collects their results.

The parent's journal says which sub-agents there are, and each one's own journal says how far it is, so a restart
loses none.
"""

import asyncio
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace

from yabby.core.cards import NOBODY_ANSWERED, Card
from yabby.core.errors import UsageError
from yabby.core.events import SUBAGENT_PREFIX, Answer, Deferred, NoteAdded, NoticeGiven, Outcome, Status, TurnEnded
from yabby.core.journal.state import PendingWait
from yabby.core.journal.steps import actions_taken
from yabby.core.journal.waking import SubagentResult
from yabby.core.links import links_in
from yabby.core.messages import UserInput
from yabby.core.notices import Notice
from yabby.core.prompt import context_budget, instructions
from yabby.core.protocols import Clock
from yabby.core.text import one_line
from yabby.core.values import Label, Usage, weakest
from yabby.features.approvals.answer import AnswerApproval
from yabby.runtime.loop import Loop
from yabby.sessions.agent_factory import TurnOptions
from yabby.sessions.background import BackgroundRequests
from yabby.sessions.hooks import SessionHooks, StopCause
from yabby.sessions.registry import Sessions
from yabby.sessions.requests import Resume, SessionRequest
from yabby.sessions.session import Session
from yabby.sessions.turn import Turn
from yabby.shared.agents import Agents
from yabby.shared.host_process import HostProcess
from yabby.shared.notifier import Notifier
from yabby.shared.open_approvals import OpenApprovals
from yabby.store.snapshots.store import Snapshots
from yabby.store.store import Store

MOST_ACTIONS_NAMED = 20
_PASSED_ON = "Your owner has said these things, and they hold for you too:"


@dataclass(frozen=True)
class _Assign(SessionRequest[None]):
    joins = False

    task: UserInput

    def turn_options(self) -> TurnOptions:
        return TurnOptions(self.model, self.folders, self.task.task)

    async def run(self, turn: Turn) -> None:
        await (turn.receive([self.task]) if turn.journal.is_new else turn.resume())


@dataclass
class SubagentSupervisor(SessionHooks):
    _session: Session
    _sessions: Sessions
    _agents: Agents
    _approvals: OpenApprovals
    _background: BackgroundRequests
    _notifier: Notifier
    _process: HostProcess
    _snapshots: Snapshots
    _store: Store
    _clock: Clock
    finished: dict[str, SubagentResult] = field(default_factory=dict)
    """The results that the session has not been woken for yet, by the id of the call."""
    cards_shown: set[str] = field(default_factory=set)
    """The ids of the sub-agents' cards that a listening caller has been shown."""
    _working: dict[str, asyncio.Task[None]] = field(default_factory=dict)

    def supervise(self) -> None:
        """Start the sub-agents that have work to do, and note those that are done."""
        wanted = {each.id: self._session.state.waits[each.id] for each in self._session.state.children}
        for key in self._working.keys() - wanted.keys():  # the turn that started them has failed
            if child := self._loaded(key):
                child.interrupt()
        self.finished = {key: each for key, each in self.finished.items() if key in wanted}
        for key, wait in wanted.items():
            if key not in self._working and key not in self.finished:
                self._supervise_one(wait)

    def progress_line(self) -> str:
        if not (children := self._session.state.children):
            return ""
        counts = {"done": len(self.finished), "total": len(children)}
        if asking := self.pending_approvals():
            return Notice("Sub-agents: {done} of {total} done, {n} waiting for an approval", n=len(asking), **counts)
        return Notice("Sub-agents: {done} of {total} done", **counts)

    def before_messages(self, loop: Loop, is_joined: bool) -> Sequence[NoteAdded]:
        return [NoteAdded(text=f"{line}.", label=Label.OWNER)] if (line := self.progress_line()) else []

    def after_turn(self) -> None:
        """If this session is itself a sub-agent, let its parent see what it has done."""
        if (task := self._session.state.task) and task.parent:
            parent = self._sessions.get(task.parent, self._session.journal.agent)
            parent.reconcile()
            parent.lock.notify_waiters()

    def is_working(self) -> bool:
        return bool(self._working) or any(each.lock.is_busy for each in self._loaded_children())

    def is_in_use(self) -> bool:
        return bool(self._session.state.children)

    def pending_approvals(self) -> list[Card]:
        """Return the sub-agents' calls that wait for the owner, and their held changes, also if they have finished."""
        agent, key = self._session.journal.agent, self._session.journal.key
        children = {(agent, each.child) for each in self._session.state.children}
        asking = children and children.intersection(self._store.sessions_awaiting_approval())
        holding = {each.session for each in self._snapshots.holds() if each.agent == agent}
        tasks = {x: self._store.journal(agent, x).state.task for x in holding if x.startswith(SUBAGENT_PREFIX)}
        asking |= {(agent, child) for child, task in tasks.items() if task and task.parent == key}
        return [card for each in sorted(asking) for card in self._approvals.all(only=each)]

    def answer_approval(self, card: Card, answer: Answer) -> None:
        """The sub-agent goes on at once, past the concurrency limit, so that a restart cannot lose the answer."""
        wait = self._session.state.waits[card.session.removeprefix(SUBAGENT_PREFIX)]
        request = AnswerApproval(card.id, answer)
        self.cards_shown.add(card.id)
        if wait.event.id in self._working:
            self._process.tasks.start(self._background.attempt(self._child(wait.event), request))
        else:
            self._start(wait, request)

    def interrupt(self, ends_processes: bool) -> None:
        for child in self._loaded_children():
            child.interrupt()
        for key, task in self._working.items():
            if not ((session := self._loaded(key)) and session.lock.is_busy):  # it still waits for its turn to start
                task.cancel()

    async def stop(self, loop: Loop, cause: StopCause) -> Notice | None:
        self.interrupt(ends_processes=False)
        children = list(map(self._child, self._session.state.children))
        for child in children:
            child.journal.refresh()
        await asyncio.gather(*(each.stop() for each in children if each.lock.is_busy or not each.state.is_over))
        done = [each for child in children for each in actions_taken(child.state)]
        if len(done) > MOST_ACTIONS_NAMED:
            done[MOST_ACTIONS_NAMED:] = [Notice("and {n} more", n=len(done) - MOST_ACTIONS_NAMED)]
        return Notice("Its sub-agents had done: {what}.", what=Notice.joined("; ", done)) if done else None

    def _supervise_one(self, wait: PendingWait) -> None:
        parent, child, event = self._session, self._child(wait.event), wait.event
        if child.lock.is_busy:
            return
        child.journal.refresh()
        if child.fault:
            parent.fault, child.fault = child.fault, None
        elif child.journal.is_new or child.state.turn.status is None:
            task = UserInput(event.what, event.label, "a sub-agent's task", (), event.task, wait.unattended)
            self._start(wait, _Assign(task, model=event.model, folders=wait.message.folders if wait.message else ()))
        elif any(each.expires <= self._clock.now() for each in child.state.approvals):
            self._start(wait, Resume())  # every request begins by refusing the approvals that have expired
        else:
            if child.state.is_over:
                self.finished[event.id] = _outcome(child)
            if not child.state.turn.chat and not parent.listeners and self._process.is_gateway:
                for card in [each for each in child.approvals() if each.id not in self.cards_shown]:
                    self._notifier.send_card(card)

    def _start(self, wait: PendingWait, request: SessionRequest[None]) -> None:
        def ended(task: asyncio.Task[None]) -> None:
            del self._working[wait.event.id]
            self._session.reconcile()
            self._session.lock.notify_waiters()

        self._working[wait.event.id] = task = self._process.tasks.start(self._work(wait, request))
        task.add_done_callback(ended)

    async def _work(self, wait: PendingWait, request: SessionRequest[None]) -> None:
        parent = self._session
        await self._process.gateway.wait_for_backlog(wait.chat)
        limit = self._agents.concurrency_limit("sub-agents", parent.journal.agent)
        async with limit if isinstance(request, _Assign) else nullcontext():
            if wait.event.id not in parent.state.waits or parent.stops.is_pending:
                return
            try:
                if isinstance(request, _Assign):
                    request = replace(request, task=replace(request.task, notes=_standing_instructions(parent)))
                cause = await self._background.attempt(self._child(wait.event), request, chat=wait.chat)
            except UsageError as error:
                cause = Notice.of(error)
            if cause and isinstance(request, _Assign):
                self.finished[wait.event.id] = _failure(cause, Usage())

    def _child(self, event: Deferred) -> Session:
        return self._sessions.get(event.child, self._session.journal.agent)

    def _loaded(self, call_id: str) -> Session | None:
        return self._sessions.loaded(self._session.journal.agent, SUBAGENT_PREFIX + call_id)

    def _loaded_children(self) -> list[Session]:
        return list(filter(None, (self._loaded(each.id) for each in self._session.state.children)))


def _standing_instructions(parent: Session) -> tuple[NoteAdded, ...]:
    budget = context_budget.instruction_tokens(context_budget.MAX_WINDOW)
    kept, _ = instructions.split_by_budget(instructions.in_force(parent.journal.events), budget)
    text = "\n".join([_PASSED_ON, *(f"- {each.text}" for each in kept), ""])
    return (NoteAdded(text=text, label=Label.OWNER),) if kept else ()


def _outcome(child: Session) -> SubagentResult:
    now, events = child.state, child.journal.events
    status, reply = now.turn.status, now.turn.reply
    end = max((at for at, each in enumerate(events) if isinstance(each, TurnEnded)), default=0)
    notices = {at: x.text for at, x in enumerate(events) if isinstance(x, NoticeGiven) and not x.approval}
    if status is Status.DONE and reply:
        links = tuple(sorted(now.links & links_in(reply.text)))
        return SubagentResult(Outcome.OK, reply.text, reply.label, now.usage, tuple(notices.values()), links)
    cause = notices.pop(end - 1, "") if status is not Status.NEEDS_APPROVAL else NOBODY_ANSWERED
    if (done := actions_taken(now)) and status is not Status.STOPPED:
        cause = Notice.sentences(cause, Notice("It had done: {what}.", what=one_line(Notice.joined("; ", done), 500)))
    failure = _failure(cause, now.usage, weakest([each.label for each in events]))
    return replace(failure, notices=(*notices.values(), *failure.notices))


def _failure(cause: str, usage: Usage, label: Label = Label.OWNER) -> SubagentResult:
    text = Notice("A sub-agent did not finish. {why}", why=cause)
    return SubagentResult(Outcome.ERROR, text, label, usage, (text,))
