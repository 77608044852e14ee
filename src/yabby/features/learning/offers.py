"""`LearningOffers`: keeps an offer as a held change, sends its card, and acts on the owner's answer.

The content of a held change is only in snapshots.db, which no prompt, search or command reads.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath
from secrets import token_hex

from yabby.core.cards import OFFER_EXPIRES_AFTER, Card
from yabby.core.changes import SKILL_OFFER, Change, Hold, Node, abbreviated_list
from yabby.core.notices import Notice
from yabby.core.policy.gate import Decision, rule_verdict
from yabby.core.policy.rules import file_action
from yabby.core.protocols import Clock
from yabby.features.learning.cards import archive_card, skill_card
from yabby.features.learning.moves import moves_by_item
from yabby.features.learning.own_skills import OwnSkills
from yabby.features.learning.records import LearningRecords
from yabby.features.learning.unused import UnusedItems
from yabby.features.memory.follow_up import ReflectionFollowUp
from yabby.features.memory.reflection import Remark
from yabby.features.undo import restore
from yabby.runtime.agent import Agent
from yabby.runtime.changes.history import CHANGED_SINCE
from yabby.runtime.changes.tracker import ChangeTracker
from yabby.shared.notifier import Notifier
from yabby.shared.offers import Offers
from yabby.store.snapshots.store import Snapshots
from yabby.store.store import Store


def is_forbidden(agent: Agent, path: str) -> bool:
    """Whether a rule of the owner's says never to change the path."""
    verdict = rule_verdict(file_action("write", path), agent.rules())
    return bool(verdict and verdict.decision is Decision.REFUSE)


def _missing_folders(tracker: ChangeTracker, paths: Iterable[str]) -> list[Change]:
    """Return the changes that make the folders above these paths."""
    above = sorted({str(each) for path in paths for each in PurePosixPath(path).parents[:-1]})
    missing = [each for each in above if not tracker.history.node(tracker.root, each)]
    return [Change(tracker.root, each, None, Node("folder", 0o755)) for each in missing]


@dataclass
class LearningOffers(Offers, ReflectionFollowUp):
    _snapshots: Snapshots
    _store: Store
    _records: LearningRecords
    _own: OwnSkills
    _unused: UnusedItems
    _notifier: Notifier
    _clock: Clock

    def open(self, agent: str, kind: str = "") -> list[Hold]:
        holds = [x for x in self._snapshots.holds() if x.is_offer and x.agent == agent and x.id.startswith(kind)]
        return [each for each in holds if self._clock.now() < each.at + OFFER_EXPIRES_AFTER]

    async def make(
        self, tracker: ChangeTracker, kind: str, changes: Sequence[Change], reason: Notice, *contents: bytes
    ) -> Card:
        """Store an offer with the contents that it would write. Its card is sent when the reflection's run ends."""
        now = self._clock.now()
        hold = Hold(f"{kind}{token_hex(3)}", tracker.agent, tracker.session, reason, False, now, tuple(changes))

        def store() -> None:
            with self._snapshots.transaction():
                for data in contents:
                    self._snapshots.put(data)
                self._snapshots.hold(hold)

        await tracker.run(store)
        return self.card(hold)

    async def after_run(self, agent: Agent) -> list[Remark]:
        """Send the cards that have not been sent, also one that a crash or a stop has left behind."""
        name = agent.tracker.agent
        sent = self._records.days(name, "sent", 2 * OFFER_EXPIRES_AFTER)
        for hold in (each for each in self.open(name) if each.id not in sent):
            with self._store.transaction():
                self._notifier.send(self.card(hold).notice, name, hold=hold.id, quiet=True)
                self._records.add(name, "sent", hold.id)
        return []

    def card(self, hold: Hold) -> Card:
        return skill_card(hold, self._snapshots.blob) if hold.id.startswith(SKILL_OFFER) else archive_card(hold)

    async def answer(self, tracker: ChangeTracker, hold: Hold, approved: bool) -> Notice:
        def act() -> Notice:
            if hold not in self.open(hold.agent):  # another answer, or forgetting, has had the lock first
                return Notice("That was answered already, or has expired.")
            notice = Notice("Nothing is changed, and this will not be offered again soon.")
            if approved:
                tracker.catch_up(quietly=True)
                notice = (self._save_skill if hold.id.startswith(SKILL_OFFER) else self._archive)(tracker, hold)
            with self._snapshots.transaction():
                self._snapshots.release(hold)
            return notice

        names, notice = abbreviated_list(self.card(hold).arguments["paths"]), await tracker.run(act)
        template = "approve the change to {names}" if approved else "refuse the change to {names}"
        self._store.audit.record(hold.agent, Notice(template, names=names), session=hold.session)
        return notice

    def _save_skill(self, tracker: ChangeTracker, hold: Hold) -> Notice:
        [written] = hold.changes
        name = PurePosixPath(written.path).parent.name
        if written.before:
            is_as_shown = written.path in self._own.by_path(tracker)
        else:
            is_as_shown = self._own.path_for_new(tracker, name) == written.path
        if not is_as_shown or tracker.history.node(written.root, written.path) != written.before:
            return Notice("Left {names} alone: {why}.", names=written.path, why=CHANGED_SINCE)
        changes = [*_missing_folders(tracker, [written.path]), written]
        restored = restore.make_offered(tracker, changes, Notice("the learned skill {name}", name=name))
        saved = Notice("Saved the skill {name}. /undo {id} takes it back.", name=name, id=restored.change_set)
        return Notice.lines(restored.lines()) if restored.left else saved

    def _archive(self, tracker: ChangeTracker, hold: Hold) -> Notice:
        """Move each skill or tool whole, or if it has changed or come into use since the card, not at all."""
        nodes, items = self._snapshots.nodes(tracker.root), moves_by_item(hold.changes)

        def is_as_shown(item: str, moves: Sequence[Change]) -> bool:
            now = {path: node for path, (_, node) in nodes.items() if f"{path}/".startswith(f"{item}/")}
            has_room = not any(each.path in nodes for each in moves if each.after)
            return has_room and now == {each.path: each.before for each in moves if each.before}

        unchanged = [
            x for x in self._unused.candidates(tracker) if x.path in items and is_as_shown(x.path, items[x.path])
        ]
        lines, chosen = [], {each.path: items[each.path] for each in self._unused.among(tracker, unchanged)}
        if changes := [each for moves in chosen.values() for each in moves]:
            made = {each.path for each in changes if each.after}
            changes += (each for each in _missing_folders(tracker, made) if each.path not in made)
            restored = restore.make_offered(tracker, changes, Notice("archiving of unused skills and tools"))
            template = "Archived {names}. /undo {id} takes that back."
            lines = [Notice(template, names=abbreviated_list(chosen), id=restored.change_set), *restored.lines()]
        for each in (each for each in items if each not in chosen):
            is_in_use = any(each == item.path for item in unchanged)
            why = Notice("it is in use again") if is_in_use else CHANGED_SINCE
            lines.append(Notice("Left {names} alone: {why}.", names=each, why=why))
        return Notice.lines(lines)
