"""Sub-agents. The parent's journal says which there are and each one's own how far it is, so a restart loses none."""

import asyncio
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from yabby.app.errands import Errand, Resume, Settle
from yabby.app.unasked import attempt
from yabby.core import instructions, room
from yabby.core.cards import Card
from yabby.core.errors import UsageError
from yabby.core.events import CHILD, Answer, Deferred, NoteAdded, NoticeGiven, Outcome, Status, TurnEnded
from yabby.core.links import links_in
from yabby.core.messages import OWNER, Letter, Said
from yabby.core.steps import deeds
from yabby.core.text import one_line
from yabby.core.turn import Later
from yabby.core.values import Label, Task, Usage, weakest
from yabby.core.waking import Finished

if TYPE_CHECKING:
    from yabby.app.app import App
    from yabby.app.session import Session
    from yabby.app.turn import Turn

_PASSED_ON = "Your owner has said these things, and they hold for you too:"


@dataclass(frozen=True)
class _Assign(Errand[None]):
    said: Said

    @property
    def task(self) -> Task | None:
        return self.said.task

    @property
    def joins(self) -> bool:
        return False

    async def run(self, turn: "Turn") -> None:
        await (turn.hear([self.said]) if turn.session.journal.is_new else turn.resume())


@dataclass
class _Family:
    working: dict[str, asyncio.Task[None]] = field(default_factory=dict)
    finished: dict[str, Finished] = field(default_factory=dict)
    """Both are by the id of the call."""


class Crew:
    def __init__(self, app: "App") -> None:
        self._app = app
        self._families: dict[Session, _Family] = {}

    def look(self, parent: "Session") -> None:
        """Start those that have work to do, and note those that are done."""
        wanted = {each.id: each for each in parent.standing.children}
        if not wanted and parent not in self._families:
            return
        family = self._families.setdefault(parent, _Family())
        for key in [each for each in family.working if each not in wanted]:  # their parent's turn has failed
            if child := self._app.open_session(parent.journal.agent, CHILD + key):
                child.interrupt()
        family.finished = {key: each for key, each in family.finished.items() if key in wanted}
        for key in [each for each in wanted if each not in family.working and each not in family.finished]:
            self._look_at(parent, family, parent.standing.later[key])
        if not wanted and not family.working:
            del self._families[parent]

    def _look_at(self, parent: "Session", family: _Family, later: Later) -> None:
        child = self._child(parent, later.event)
        if child.is_busy:
            return
        child.journal.refresh()
        if child.fault:
            parent.fault, child.fault = child.fault, None
        elif child.journal.is_new or child.standing.turn.status is None:
            self._start(parent, later, self._assignment(parent, later))
        elif any(each.expires <= self._app.clock.now() for each in child.standing.approvals):
            self._start(parent, later, Resume())  # any errand begins by refusing what has expired
        else:
            if child.standing.is_over:
                family.finished[later.event.id] = _outcome(child)
            if not child.standing.turn.chat and not parent.listeners and self._app.resident:
                for card in [each for each in child.approvals() if each.id not in parent.cards_shown]:
                    self._app.store.outbox.post(card.agent, OWNER, Letter.card(card), f"card-{card.id}")

    def _child(self, parent: "Session", event: Deferred) -> "Session":
        return self._app.session(event.child, parent.journal.agent)

    def _assignment(self, parent: "Session", later: Later) -> _Assign:
        event, folders = later.event, later.message.folders if later.message else ()
        said = Said(event.what, event.label, "a sub-agent's task", (), event.task, later.unattended)
        return _Assign(said, model=event.model, folders=folders)

    def _start(self, parent: "Session", later: Later, errand: Errand[None]) -> None:
        family, key = self._families.setdefault(parent, _Family()), later.event.id

        def ended(task: asyncio.Task[None]) -> None:
            del family.working[key]
            self._app.waker.look(parent)
            parent.announce_change()

        family.working[key] = self._app.tasks.start(self._work(parent, later, errand))
        family.working[key].add_done_callback(ended)

    async def _work(self, parent: "Session", later: Later, errand: Errand[None]) -> None:
        app, agent, key = self._app, parent.journal.agent, later.event.id
        await app.host.ready(later.chat)
        async with app.places("sub-agents", agent) if isinstance(errand, _Assign) else nullcontext():
            if key not in parent.standing.later or parent.owes_stop:
                return
            try:
                if isinstance(errand, _Assign):
                    errand = replace(errand, said=replace(errand.said, notes=_standing_instructions(parent)))
                cause = await attempt(self._child(parent, later.event), errand, chat=later.chat)
            except UsageError as error:
                cause = str(error)
            if cause and isinstance(errand, _Assign):
                self._families[parent].finished[key] = _failure(cause, Usage())

    def finished(self, parent: "Session") -> dict[str, Finished]:
        return self._families[parent].finished if parent in self._families else {}

    def is_working(self, parent: "Session") -> bool:
        if not (family := self._families.get(parent)):
            return False
        return bool(family.working) or any(each.is_busy for each in self._open(parent))

    def _open(self, parent: "Session") -> list["Session"]:
        children = (self._app.open_session(parent.journal.agent, each.child) for each in parent.standing.children)
        return list(filter(None, children))

    def progress(self, parent: "Session") -> str:
        if not (children := parent.standing.children):
            return ""
        asking = len(self.cards(parent))
        counts = f"{len(self.finished(parent))} of {len(children)} done"
        return f"Sub-agents: {counts}" + f", {asking} waiting for an approval" * bool(asking)

    def cards(self, parent: "Session") -> list[Card]:
        """Their calls that wait for the owner, and the changes that are held, also of those that are done."""
        app, agent = self._app, parent.journal.agent
        keys = {(agent, each.child) for each in parent.standing.children}
        asking = keys and keys.intersection(app.store.sessions_that_asked())
        holding = {x.session for x in app.snapshots.holds() if x.agent == agent and x.session.startswith(CHILD)}
        tasks = {key: app.store.journal(agent, key).standing.task for key in holding}
        asking |= {(agent, key) for key, task in tasks.items() if task and task.parent == parent.journal.key}
        return [card for each in sorted(asking) for card in app.approvals(only=each)]

    def answer(self, parent: "Session", card: Card, answer: Answer) -> None:
        """It goes on at once, without waiting for a place, so that the answer is not lost in a restart."""
        later = parent.standing.later[card.session.removeprefix(CHILD)]
        if parent in self._families and later.event.id in self._families[parent].working:
            self._app.tasks.start(attempt(self._child(parent, later.event), Settle(card.id, answer)))
        else:
            self._start(parent, later, Settle(card.id, answer))

    def interrupt(self, parent: "Session") -> None:
        for child in self._open(parent):
            child.interrupt()
        for key, task in self._families[parent].working.items() if parent in self._families else ():
            child_of = self._app.open_session(parent.journal.agent, CHILD + key)
            if not (child_of and child_of.is_busy):  # it still waits for a place
                task.cancel()

    async def stop(self, parent: "Session") -> str | None:
        """End them all for good. Returns a notice if they had done anything."""
        self.interrupt(parent)
        children = [self._child(parent, each) for each in parent.standing.children]
        for child in children:
            child.journal.refresh()
        await asyncio.gather(*(each.stop() for each in children if each.is_busy or not each.standing.is_over))
        done = [each for child in children for each in deeds(child.standing)]
        more = f"; and {len(done) - 20} more" * (len(done) > 20)
        return f"Its sub-agents had done: {'; '.join(done[:20])}{more}." if done else None


def _standing_instructions(parent: "Session") -> tuple[NoteAdded, ...]:
    budget = room.instruction_tokens(room.LARGEST_WINDOW)
    kept, _ = instructions.within(instructions.in_force(parent.journal.events), budget)
    text = "\n".join([_PASSED_ON, *(f"- {each.text}" for each in kept), ""])
    return (NoteAdded(text=text, label=Label.OWNER),) if kept else ()


def _outcome(child: "Session") -> Finished:
    now, events = child.standing, child.journal.events
    status, reply = now.turn.status, now.turn.reply
    end = max((at for at, each in enumerate(events) if isinstance(each, TurnEnded)), default=0)
    notices = {at: x.text for at, x in enumerate(events) if isinstance(x, NoticeGiven) and not x.approval}
    if status is Status.DONE and reply:
        links = tuple(sorted(now.links & links_in(reply.text)))
        return Finished(Outcome.OK, reply.text, reply.label, now.usage, tuple(notices.values()), links)
    cause = notices.pop(end - 1, "") if status is not Status.NEEDS_APPROVAL else "Nobody answered its question in time."
    done = (
        f" It had done: {one_line('; '.join(deeds(now)), 500)}." if deeds(now) and status is not Status.STOPPED else ""
    )
    failure = _failure(f"{cause}{done}", now.usage, weakest([each.label for each in events]))
    return replace(failure, notices=(*notices.values(), *failure.notices))


def _failure(cause: str, usage: Usage, label: Label = Label.OWNER) -> Finished:
    text = f"A sub-agent did not finish. {cause}"
    return Finished(Outcome.ERROR, text, label, usage, (text,))
