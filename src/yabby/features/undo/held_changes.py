"""`HeldChanges`: file changes that were reverted until the owner answers, and notices of what a turn has deleted."""

from dataclasses import dataclass, field

from yabby.core.cards import expiry_of
from yabby.core.changes import Hold, abbreviated_list
from yabby.core.events import NoticeGiven, Status
from yabby.core.notices import Notice
from yabby.core.protocols import Clock
from yabby.features.undo import restore
from yabby.runtime.changes.executor import SnapshotExecutor
from yabby.runtime.changes.tracker import ChangeTracker
from yabby.runtime.loop import Loop
from yabby.sessions.hooks import SessionHooks, StopCause
from yabby.sessions.registry import Sessions
from yabby.sessions.results import TurnResult
from yabby.shared.offers import Offers
from yabby.store.journal import Journal
from yabby.store.snapshots.store import Snapshots
from yabby.store.store import Store


@dataclass
class HeldChanges(SessionHooks):
    _journal: Journal
    _sessions: Sessions
    _snapshots: Snapshots
    _executor: SnapshotExecutor
    _store: Store
    _clock: Clock
    _offers: Offers
    _held_before: set[Hold] = field(default_factory=set)

    def find(self, approval: str) -> Hold | None:
        return next((x for x in self._snapshots.holds() if (x.id, x.agent) == (approval, self._journal.agent)), None)

    async def answer(self, tracker: ChangeTracker, hold: Hold, approved: bool) -> Notice:
        """Make the change or drop it, and return what to tell the owner."""
        if hold.is_offer:
            return await self._offers.answer(tracker, hold, approved)
        roots = restore.roots_of(hold.changes)
        restored = await tracker.run(lambda: restore.answer_hold(tracker, hold, approved), also=roots)
        names = abbreviated_list(map(tracker.name, hold.changes))
        action = (
            Notice("approve the change to {names}", names=names)
            if approved
            else Notice("refuse the change to {names}", names=names)
        )
        self._store.audit.record(hold.agent, action, session=hold.session)
        # The note names no file, because a command may have chosen the name.
        note = f"The owner has {'approved' if approved else 'refused'} the held change."
        self._sessions.add_note(hold.agent, hold.session, note)
        if restored and restored.left:
            return Notice.lines(restored.lines())
        return Notice("The change is made.") if approved else Notice("The change is dropped.")

    async def before_request(self, loop: Loop) -> None:
        now = self._clock.now()
        if expired := [each for each in self._snapshots.holds() if (end := expiry_of(each)) and end <= now]:
            await self._executor.run(lambda: list(map(self._snapshots.release, expired)))
        self._held_before = set(self._own())

    async def after_request(self, loop: Loop, result: TurnResult) -> None:
        if self._snapshots.has_unreported(self._journal.agent, self._journal.key):
            for notice in await self._executor.run(lambda: restore.deletion_notices(loop.agent.tracker)):
                loop.append(NoticeGiven(text=notice))
        if result.status is Status.DONE and set(self._own()) - self._held_before:
            result.status = Status.NEEDS_APPROVAL

    async def stop(self, loop: Loop, cause: StopCause) -> Notice | None:
        if cause is StopCause.TIMEOUT or not (holds := [each for each in self._own() if not each.on_disk]):
            return None
        return await self._executor.run(lambda: restore.drop_holds(loop.agent.tracker, holds))

    def _own(self) -> list[Hold]:
        """Return the session's holds. An offer is no part of its work, so a stop leaves it open."""
        name = (self._journal.agent, self._journal.key)
        return [each for each in self._snapshots.holds() if (each.agent, each.session) == name and not each.is_offer]
