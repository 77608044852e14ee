"""`ArchiveOffers`: decides when to offer unused skills and tools for archiving."""

from dataclasses import dataclass
from datetime import timedelta

from yabby.config.source import ConfigSource
from yabby.core.changes import ARCHIVE_OFFER
from yabby.core.notices import Notice
from yabby.features.learning.moves import moves_to_archive
from yabby.features.learning.offers import LearningOffers, is_forbidden
from yabby.features.learning.records import LearningRecords, key_of
from yabby.features.learning.unused import UNUSED_FOR, OwnItem, UnusedItems
from yabby.features.memory.follow_up import ReflectionFollowUp
from yabby.features.memory.reflection import Remark
from yabby.runtime.agent import Agent
from yabby.store.store import Store

NOT_AGAIN_FOR = timedelta(days=365)
BETWEEN_CARDS = timedelta(days=30)


@dataclass
class ArchiveOffers(ReflectionFollowUp):
    _config: ConfigSource
    _store: Store
    _records: LearningRecords
    _unused: UnusedItems
    _offers: LearningOffers

    async def after_run(self, agent: Agent) -> list[Remark]:
        tracker, today = agent.tracker, self._config.today()
        if not self._config.current.agents[tracker.agent].learning:
            return []
        items = await tracker.run(lambda: list(self._unused.candidates(tracker)))
        old = self._unchanged_for_long(tracker.agent, items)
        offered = self._records.days(tracker.agent, "offered", NOT_AGAIN_FOR)
        if any(today < day + BETWEEN_CARDS for day in offered.values()):
            return []
        old = [x for x in old if key_of(x.path) not in offered and not is_forbidden(agent, x.path)]
        unused = await tracker.run(lambda: self._unused.among(tracker, old))
        if not unused:
            return []
        with self._store.transaction():
            for each in unused:
                self._records.add(tracker.agent, "offered", key_of(each.path))
        changes = [change for each in unused for change in moves_to_archive(tracker.root, each.nodes, today)]
        reason = Notice("they have not been used for {n} days", n=UNUSED_FOR.days)
        card = await self._offers.make(tracker, ARCHIVE_OFFER, changes, reason)
        return [Remark(Notice("Offered to archive what has gone unused."), is_routine=True, card=card)]

    def _unchanged_for_long(self, agent: str, items: list[OwnItem]) -> list[OwnItem]:
        """Note when each item was first seen as it is. A file's own time says nothing after a copy or an import."""
        seen, versions = self._records.days(agent, "seen"), {each.version for each in items}
        if versions != seen.keys():
            with self._store.transaction():
                for key in seen.keys() - versions:
                    self._records.remove(agent, "seen", key)
                for key in versions - seen.keys():
                    self._records.add(agent, "seen", key)
        return [x for x in items if x.version in seen and seen[x.version] + UNUSED_FOR <= self._config.today()]
