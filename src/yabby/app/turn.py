"""What can be done to a session while its locks are held."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from datetime import timedelta
from typing import TYPE_CHECKING

from yabby.app import reminders
from yabby.app.foreman import Foreman
from yabby.app.result import Audience, Collector, TurnResult
from yabby.app.stopping import note_on
from yabby.core import times
from yabby.core.cards import EXPIRES_AFTER, Card
from yabby.core.changes import Hold, some
from yabby.core.errors import HaltedError, UsageError
from yabby.core.events import (
    Answer,
    ApprovalAnswered,
    ChatJoined,
    Event,
    ModelChosen,
    NoteAdded,
    NoticeGiven,
    Status,
)
from yabby.core.messages import OWNER, UNATTENDED, Letter, Said, Source
from yabby.core.steps import expiring, giving_up, stopping
from yabby.core.values import Address, Label, Task
from yabby.models.providers import EMBEDDED
from yabby.runtime import Loop, undo

if TYPE_CHECKING:
    from yabby.app.session import Session


__all__ = ["Collector", "Turn", "TurnResult"]

USED_THE_EMBEDDED_MODEL = "introduced the embedded model"


class Turn:
    def __init__(
        self,
        session: "Session",
        collector: "Collector",
        model: str | None,
        folders: tuple[str, ...],
        source: Source | None = None,
        is_beside: bool = False,
        task: Task | None = None,
    ) -> None:
        """One that `is_beside` a running turn holds no lock. It appends, and leaves the loop to that turn."""
        self.session, self.app, self.result, self._collector = session, session.app, collector.result, collector
        self.agent, self.source = session.agent(model, folders, task), source or Source()
        own = [collector, session.onlooker, session.viewer, Foreman(session)]
        audience = Audience(own, () if is_beside else session.followers)
        self.loop = Loop(self.agent, self.app.store, session.journal, self.app.clock, audience)
        self._model, self._folders, self._keeper = model and self.agent.models[0], folders, self.agent.keeper
        self.is_beside, self.has_joined = is_beside, False

    def suits(self, model: str | None, folders: Sequence[str], chat: Address | None) -> bool:
        """Whether a message that asks for these can join it. It must not take the reply away from another chat."""
        has_model = not model or self.app.resolve_model(model) == self.agent.models[0]
        own = self.session.standing.turn.chat
        return has_model and set(folders) <= set(self._folders) and (not chat or own in (None, UNATTENDED, chat))

    def beside(self, collector: "Collector", source: Source) -> "Turn":
        return Turn(self.session, collector, self._model, self._folders, source, is_beside=True, task=self.agent.task)

    def tell(self, text: str, approval: str | None = None) -> None:
        """A notice that need not be kept in the journal."""
        notice = NoticeGiven(text=self.agent.secrets.mask(text), approval=approval)
        if self.source.chat:
            chat = OWNER if approval and self.agent.public else self.source.chat
            self.app.store.outbox.post(self.session.journal.agent, chat, Letter.notice(notice.text, approval))
        self._collector.event(notice)

    def _show(self, cards: Sequence[Card]) -> None:
        for card in cards:
            self.tell(str(card), card.id)

    async def begin(self, scans: bool = True) -> list[Hold]:
        """Take in what happened since the last turn. Returns the holds that are older than this one."""
        now, snapshots = self.app.clock.now(), self.app.snapshots
        if events := expiring(self.session.standing, now):
            self.loop.append(*events)
        if (chosen := self.session.standing.chosen_model) and not self.session.chosen_model:
            text = f"The provider of {chosen} is no longer in the settings, so the agent's own model is used."
            self.loop.append(ModelChosen(model=None), NoticeGiven(text=text))
        await self._release([x for x in snapshots.holds() if not x.on_disk and x.at + EXPIRES_AFTER <= now])
        held = snapshots.holds()
        if scans:
            self._show(await self._keeper.refresh())
        return held

    async def end(self, held_before: list[Hold]) -> None:
        if self.app.snapshots.has_untold(self._keeper.agent, self._keeper.session):
            for text in await self.app.clerk.run(lambda: undo.deletion_notices(self._keeper)):
                self.loop.append(NoticeGiven(text=text))
        if self.result.status is Status.DONE and set(self._holds()) - set(held_before):
            self.result.status = Status.NEEDS_APPROVAL

    async def _release(self, holds: Sequence[Hold]) -> None:
        if holds:
            await self.app.clerk.run(lambda: list(map(self.app.snapshots.release, holds)))

    def _holds(self) -> list[Hold]:
        journal = self.session.journal
        return [x for x in self.app.snapshots.holds() if (x.agent, x.session) == (journal.agent, journal.key)]

    async def take(self, text: str) -> None:
        """Run a turn for the owner's message."""
        await self.hear([Said(text)])

    async def hear(self, messages: Sequence[Said]) -> None:
        if self.app.is_halted:
            raise HaltedError
        # With no gateway, a message brings along what jobs have reported, and what has come due.
        if is_alone := not (self.app.resident or self.is_beside):
            self._take_in_reports()
        if progress := self.app.crew.progress(self.session):
            note = NoteAdded(text=f"{progress}.", label=Label.OWNER)
            messages = [*messages[:-1], replace(messages[-1], notes=(*messages[-1].notes, note))]
        self.loop.hear(messages, self.source, self._model, self._folders, joining=self.is_beside)
        if is_alone and (news := self.app.waker.news(self, [])):
            self.loop.append(*news)
        self._introduce_embedded_model()
        await self._advance()

    def _take_in_reports(self) -> None:
        for row in self.app.store.inbox.waiting(self.session.journal.agent, self.session.journal.key):
            if row.arrival.report:
                self.loop.append(note_on(row.arrival, ""), taken=[row.id])

    async def assign(self, said: Said, model: str | None, *then: Event) -> None:
        """Begin a fresh conversation with a task, and run it. Events that come `then` take the model's place."""
        turn = Turn(self.session, self._collector, model, (), self.source, task=said.task)
        turn.loop.assign(said, self.source, turn._model, then)
        await turn._advance()

    async def wake(self, events: Sequence[Event]) -> None:
        self.loop.append(*events)
        await self.resume(is_after_a_pause=True)

    async def resume(self, is_after_a_pause: bool = False) -> None:
        """Go on with the turn under way, with the model and the folders that it began with."""
        if self.is_beside:
            self.has_joined = True
        elif (message := self.session.standing.message) and self.session.standing.turn.status is None:
            if self.source.chat and not self.session.standing.turn.chat:
                self.loop.append(ChatJoined(chat=self.source.chat))
            turn = Turn(self.session, self._collector, message.model, message.folders, self.source, task=message.task)
            if is_after_a_pause and (news := turn.loop.news_of_files()):
                turn.loop.append(*news)
            await turn._advance()

    async def do(self, chore: Callable[[Loop], Awaitable[None]]) -> None:
        """Work that asks a model and is no turn. It can be stopped like one."""
        if self.app.is_halted:
            raise HaltedError
        loop = self.session.leader.loop if self.is_beside and self.session.leader else self.loop
        loop.chores.append(lambda: chore(loop))
        await self._advance()

    async def _advance(self) -> None:
        if self.is_beside:
            self.has_joined = True
            return
        self.session.leader = self
        if self.app.is_halted or not await self._run_in_time():
            if not await self.stop():  # a chore, of which the journal knows nothing
                self.result.status = Status.STOPPED
                self.tell("Stopped.")
        elif self.session.background.jobs:
            self._show(await self._keeper.run(lambda: self._keeper.catch_up(self._keeper.lent), also=self._keeper.lent))

    async def _run_in_time(self) -> bool:
        """Returns False if it was stopped. Only the time in which it runs counts toward a task's timeout."""
        seconds = self.agent.task.timeout if self.agent.task else None
        try:
            async with asyncio.timeout(seconds) as limit:
                return await self.session.run_until_stopped(self.loop)
        except TimeoutError:
            if not (seconds and limit.expired()):
                raise
        await self.session.end_background()
        await self.app.crew.stop(self.session)
        why = NoticeGiven(text=f"It timed out after {times.spelled(timedelta(seconds=max(1, seconds)))}.")
        self.loop.append(*giving_up(self.session.standing, why))
        return True

    async def stop(self, keeps_reminders: bool = True) -> bool:
        """Returns whether there was anything to stop. The reminders that it had promised become jobs."""
        journal = self.session.journal
        ended = await self.session.end_background()  # first, since a full disk could keep the rest from being done
        children = await self.app.crew.stop(self.session)
        if keeps_reminders:
            reminders.make_jobs(self.app.store, journal, self.app.clock.now())
            self.app.host.nudge()
        holds = [each for each in self._holds() if not each.on_disk]
        dropped = await self.app.clerk.run(lambda: undo.drop(self._keeper, holds)) if holds else None
        also = [NoticeGiven(text=text) for text in (children, ended, dropped) if text]
        if events := stopping(self.session.standing):
            chat = self.source.chat
            joined = [ChatJoined(chat=chat)] if chat and chat != self.session.standing.turn.chat else []
            self.loop.append(*joined, *events[:-1], *also, events[-1])
        self.session.stopped([each.text for each in (*events, *also) if isinstance(each, NoticeGiven)])
        for notice in [] if events else also:
            self.tell(notice.text)
        return self.app.runs.call_off(journal.agent, journal.key) or bool(events or also)

    async def answer(self, approval: str, answer: Answer) -> None:
        agent = self.session.journal.agent
        asked = next((each for each in self.session.standing.approvals if each.call_id == approval), None)
        hold = next((each for each in self.app.snapshots.holds() if (each.id, each.agent) == (approval, agent)), None)
        below = next((each for each in self.app.crew.cards(self.session) if each.id == approval and not hold), None)
        if not (asked or hold or below):
            raise UsageError(f"No approval with the id {approval!r} is open. It was answered already, or has expired.")
        if answer in (Answer.TASK, Answer.ALWAYS) and not ((asked and asked.grantable) or (below and below.grant)):
            raise UsageError("This can be approved only once, as it stands.")
        if hold:
            await self._settle(hold, approved=answer is not Answer.NO)
            return
        if self.app.is_halted:
            raise HaltedError
        if below:
            self.session.cards_shown.add(below.id)
            self.app.crew.answer(self.session, below, answer)
            self.result.status, self._collector.has_children = Status.WAITING, True
            return
        for permit in asked.action.permits if asked and answer is Answer.ALWAYS else ():
            self.app.store.grants.add(agent, permit, f"the owner answered “always” to {approval}")
        # A group's turn is approved in the owner's chat, and still answers the group.
        is_taken = self.is_beside and self.session.standing.turn.chat not in (None, UNATTENDED)
        joined = [ChatJoined(chat=self.source.chat)] if self.source.chat and not (self.agent.public or is_taken) else []
        self.loop.append(ApprovalAnswered(call_id=approval, answer=answer), *joined, taken=self.source.rows)
        await self.resume()

    async def _settle(self, hold: Hold, approved: bool) -> None:
        roots = undo.roots_of(hold.changes)
        restored = await self._keeper.run(lambda: undo.settle(self._keeper, hold, approved), also=roots)
        action = f"{'approve' if approved else 'refuse'} the change to {some(map(self._keeper.name, hold.changes))}"
        self.app.store.audit.note(hold.agent, action, session=hold.session)
        done = "The change is made." if approved else "The change is dropped."
        self.tell("\n".join(restored.lines()) if restored and restored.left else done)
        self.tell_model(hold.session, f"The owner has {'approved' if approved else 'refused'} the held change.")

    def tell_model(self, key: str, text: str) -> None:
        """In the session of that key, if there is one. `text` must name no file: a command may have chosen the name."""
        if not key:  # an edit in the web app belongs to no session
            return
        journal = self.app.session(key, self.session.journal.agent).journal
        journal.refresh()
        if journal.events:
            journal.append(self.app.clock.now(), NoteAdded(text=text, label=Label.OWNER))

    def _introduce_embedded_model(self) -> None:
        store = self.app.store
        if self.agent.models[0] == EMBEDDED and not store.was_done(USED_THE_EMBEDDED_MODEL):
            text = (
                "yabby is using a small model on this computer. That model is for trying yabby out: it is slow and "
                "makes mistakes. For real work, give it a key in the web app's Settings or with `yabby setup`, or add "
                f"a line such as ANTHROPIC_API_KEY=... to {self.app.home.env}."
            )
            self.loop.append(NoticeGiven(text=text))
            store.mark_done(USED_THE_EMBEDDED_MODEL)
