"""What can be done to a session while its locks are held."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from yabby.core.cards import EXPIRES_AFTER, call_card
from yabby.core.changes import Hold, some
from yabby.core.errors import UsageError
from yabby.core.events import (
    Answer,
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
from yabby.core.steps import expiring, stopping
from yabby.core.values import Label, Usage
from yabby.models.providers import EMBEDDED
from yabby.runtime import Loop, Watcher, undo

if TYPE_CHECKING:
    from yabby.app.session import Session


@dataclass
class TurnResult:
    session: str
    reply: str = ""
    """The model's closing words alone."""
    notices: list[str] = field(default_factory=list)
    status: Status = Status.DONE
    usage: Usage = field(default_factory=Usage)


class Turn:
    def __init__(self, session: "Session", collector: "Collector", model: str | None, folders: tuple[str, ...]) -> None:
        self.session, self.app, self.result, self._collector = session, session.app, collector.result, collector
        self.agent = session.agent(model, folders)
        self.loop = Loop(self.agent, self.app.store, session.journal, self.app.clock, collector)
        self._model, self._folders, self._keeper = model and self.agent.models[0], folders, self.agent.keeper

    def tell(self, text: str) -> None:
        """A notice that need not be kept."""
        self._collector.event(NoticeGiven(text=self.agent.secrets.mask(text)))

    def begin(self) -> list[Hold]:
        """Take in what happened since the last turn. Returns the holds that are older than this one."""
        now, snapshots = self.app.clock.now(), self.app.snapshots
        if events := expiring(self.session.standing, now):
            self.loop.append(*events)
        for hold in snapshots.holds():
            if not hold.on_disk and hold.at + EXPIRES_AFTER <= now:
                snapshots.release(hold)
        held = snapshots.holds()
        for card in self._keeper.catch_up():
            self.tell(str(card))
        return held

    def end(self, held_before: list[Hold]) -> None:
        for text in undo.deletion_notices(self._keeper):
            self.loop.append(NoticeGiven(text=text))
        if self.result.status is Status.DONE and set(self.app.snapshots.holds()) - set(held_before):
            self.result.status = Status.NEEDS_APPROVAL

    async def take(self, text: str) -> None:
        """Run a turn for the owner's message."""
        self._introduce_embedded_model()
        self.loop.receive(text, self._model, self._folders)
        await self._advance()

    async def resume(self) -> None:
        """Go on with the turn under way, with the model and the folders that it began with."""
        if message := self.session.standing.message:
            await Turn(self.session, self._collector, message.model, message.folders)._advance()

    async def _advance(self) -> None:
        if not await self.session.run_until_stopped(self.loop):
            await self.stop()
        elif self.session.background.jobs:
            for card in self._keeper.catch_up():
                self.tell(str(card))

    async def stop(self) -> bool:
        """Returns whether there was anything to stop."""
        if events := stopping(self.session.standing):
            self.loop.append(*events)
        if notice := await self.session.end_background():
            self.tell(notice)
        return bool(events or notice)

    async def answer(self, approval: str, answer: Answer) -> None:
        agent = self.session.journal.agent
        asked = next((each for each in self.session.standing.approvals if each.call_id == approval), None)
        hold = next((each for each in self.app.snapshots.holds() if (each.id, each.agent) == (approval, agent)), None)
        if not (asked or hold):
            raise UsageError(f"No approval with the id {approval!r} is open. It was answered already, or has expired.")
        if answer in (Answer.TASK, Answer.ALWAYS) and not (asked and asked.grantable):
            raise UsageError("This can be approved only once, as it stands.")
        if hold:
            self._settle(hold, approved=answer is not Answer.NO)
            return
        for permit in asked.action.permits if asked and answer is Answer.ALWAYS else ():
            self.app.store.grants.add(agent, permit, f"the owner answered “always” to {approval}")
        self.loop.append(ApprovalAnswered(call_id=approval, answer=answer))
        await self.resume()

    def _settle(self, hold: Hold, approved: bool) -> None:
        restored = undo.settle(self._keeper, hold, approved)
        action = f"{'approve' if approved else 'refuse'} the change to {some(map(self._keeper.name, hold.changes))}"
        self.app.store.audit.note(hold.agent, action, session=hold.session)
        done = "The change is made." if approved else "The change is dropped."
        self.tell("\n".join(restored.lines()) if restored and restored.left else done)
        self._tell_model(hold.session, f"The owner has {'approved' if approved else 'refused'} the held change.")

    def undo(self, change_set: int | None) -> undo.Restored:
        chosen = undo.choose(self._keeper, change_set)
        restored = undo.undo(self._keeper, chosen)
        self.app.store.audit.note(chosen.agent, f"undo change {chosen.id}", session=chosen.session)
        lines = [f"Nothing of change {chosen.id} ({chosen.title}) could be put back."]
        if restored.paths:
            lines = [f"Undid change {chosen.id} ({chosen.title}): {some(restored.paths)}."]
            lines.append(f"To take that back, undo {restored.change_set}.")
            self._tell_model(chosen.session, "The owner has undone some changes to files. Read them again before use.")
        self.tell("\n".join([*lines, *restored.lines()]))
        return restored

    def _tell_model(self, key: str, text: str) -> None:
        """`text` must name no file, since a command may have chosen the name."""
        journal = self.app.session(key, self.session.journal.agent).journal
        journal.refresh()
        if journal.events:
            journal.append(self.app.clock.now(), NoteAdded(text=text, label=Label.OWNER))

    def _introduce_embedded_model(self) -> None:
        store = self.app.store
        if self.agent.models[0] == EMBEDDED and not store.was_done("introduced the embedded model"):
            text = (
                "yabby is using a small model on this computer. That model is for trying yabby out: it is slow and "
                f"makes mistakes. For real work, add a line such as ANTHROPIC_API_KEY=... to {self.app.home.env} "
                "(or OPENAI_API_KEY, GEMINI_API_KEY, MOONSHOT_API_KEY, OPENROUTER_API_KEY)."
            )
            self.loop.append(NoticeGiven(text=text))
            store.mark_done("introduced the embedded model")


class Collector(Watcher):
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
                self.result.notices.append(str(call_card(event)))
            case TurnEnded():
                self.result.status = event.status
        self._watcher.event(event)

    def text(self, delta: str) -> None:
        self._watcher.text(delta)

    def progress(self, task: str, done: int, total: int) -> None:
        self._watcher.progress(task, done, total)
