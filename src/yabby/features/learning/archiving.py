"""`ArchiveOffers`: finds the agent's own skills and tools that have gone unused, and offers to archive them."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta

from yabby.config.source import ConfigSource
from yabby.core.changes import ARCHIVE_OFFER, SPECIAL, Node
from yabby.core.events import NoteAdded, ToolStarted
from yabby.core.notices import Notice
from yabby.core.protocols import Clock
from yabby.core.skill_file import normalize_name
from yabby.core.text import compact_json, fix_surrogates
from yabby.core.text_file import decode_any
from yabby.features.jobs.store import JobStore
from yabby.features.learning.moves import ARCHIVE, moves_to_archive
from yabby.features.learning.offers import LearningOffers, is_forbidden
from yabby.features.learning.own_skills import OwnSkills
from yabby.features.learning.records import LearningRecords, key_of
from yabby.features.memory.follow_up import ReflectionFollowUp
from yabby.features.memory.reflection import Remark
from yabby.features.scripts.script_tool import scripts_in
from yabby.runtime.agent import Agent
from yabby.runtime.changes.tracker import ChangeTracker
from yabby.store.store import Store
from yabby.workspace import has_self_name

UNUSED_FOR = timedelta(days=90)
NOT_AGAIN_FOR = timedelta(days=365)
BETWEEN_CARDS = timedelta(days=30)
MAX_SEARCHED_BYTES = 256_000


@dataclass(frozen=True)
class _Item:
    """A skill's folder or a tool's file."""

    path: str
    name: str
    nodes: dict[str, Node]
    signs_of_use: tuple[str, ...]
    """Texts of which the stored event of a call has one, if that call uses it."""

    @property
    def version(self) -> str:
        return key_of(repr(sorted(self.nodes.items())))

    def is_named_in(self, text: str) -> bool:
        names = {normalize_name(each) for each in (self.name, self.path.rpartition("/")[2])}
        spellings = ("[-_ ]".join(map(re.escape, each.split("-"))) for each in names)
        return bool(re.search(rf"(?<![a-z0-9])(?:{'|'.join(spellings)})(?![a-z0-9])", text.casefold()))


@dataclass
class ArchiveOffers(ReflectionFollowUp):
    _config: ConfigSource
    _store: Store
    _jobs: JobStore
    _records: LearningRecords
    _own: OwnSkills
    _offers: LearningOffers
    _clock: Clock

    async def after_run(self, agent: Agent) -> list[Remark]:
        tracker, today = agent.tracker, self._config.today()
        if not self._config.current.agents[tracker.agent].learning:
            return []
        old = self._unchanged_for_long(tracker.agent, await tracker.run(lambda: list(self._items(tracker))))
        offered = self._records.days(tracker.agent, "offered", NOT_AGAIN_FOR)
        if any(today < day + BETWEEN_CARDS for day in offered.values()):
            return []
        old = [x for x in old if key_of(x.path) not in offered and not is_forbidden(agent, x.path)]
        unused = await tracker.run(lambda: self._without_the_needed(tracker, [x for x in old if not self._was_used(x)]))
        if not unused:
            return []
        with self._store.transaction():
            for each in unused:
                self._records.add(tracker.agent, "offered", key_of(each.path))
        changes = [change for each in unused for change in moves_to_archive(tracker.root, each.nodes, today)]
        reason = Notice("they have not been used for {n} days", n=UNUSED_FOR.days)
        card = await self._offers.make(tracker, ARCHIVE_OFFER, changes, reason)
        return [Remark(Notice("Offered to archive what has gone unused."), is_routine=True, card=card)]

    def _items(self, tracker: ChangeTracker) -> Iterator[_Item]:
        approved = tracker.approved.nodes()
        for path, skill in self._own.by_path(tracker).items():
            folder = path.rpartition("/")[0]
            nodes = {name: node for name, node in approved.items() if f"{name}/".startswith(f"{folder}/")}
            if folder in nodes and SPECIAL not in nodes.values():
                yield _Item(
                    folder, skill.name, nodes, (_as_stored(folder), f'"profile":"{normalize_name(skill.name)}@')
                )
        for script in scripts_in(tracker.approved, ()):
            signs = (_as_stored(script.path), f'"tool":"{_as_stored(script.name)}"')
            yield _Item(script.path, script.name, {script.path: approved[script.path]}, signs)

    def _unchanged_for_long(self, agent: str, items: list[_Item]) -> list[_Item]:
        """Note when each item was first seen as it is. A file's own time says nothing after a copy or an import."""
        seen, versions = self._records.days(agent, "seen"), {each.version for each in items}
        if versions != seen.keys():
            with self._store.transaction():
                for key in seen.keys() - versions:
                    self._records.remove(agent, "seen", key)
                for key in versions - seen.keys():
                    self._records.add(agent, "seen", key)
        return [x for x in items if x.version in seen and seen[x.version] + UNUSED_FOR <= self._config.today()]

    def _was_used(self, item: _Item) -> bool:
        """Whether any agent has used it, since agents can share a workspace."""
        since = self._clock.now() - UNUSED_FOR
        run_by_name = [f'"From {_as_stored(item.path)}/']  # the start of the note that `/name` adds
        return any(
            each.mentions(ToolStarted.kind, item.signs_of_use, since)
            or each.mentions(NoteAdded.kind, run_by_name, since)
            for each in map(self._store.transcripts, self._config.current.agents)
        )

    def _without_the_needed(self, tracker: ChangeTracker, items: list[_Item]) -> list[_Item]:
        """Leave out what is named by a job, by a file such as HEARTBEAT.md, or by a skill or a tool that stays."""
        if not items:
            return []
        texts = dict(_instructions(tracker))
        jobs = [each.job for each in self._jobs.all() if each.state in ("active", "paused")]
        texts |= {job.id: f"{job.skill}\n{job.message}\n{job.command}" for job in jobs}
        while True:
            leaving = {path for each in items for path in each.nodes}
            staying = "\n".join(text for path, text in texts.items() if path not in leaving)
            if (unneeded := [each for each in items if not each.is_named_in(staying)]) == items:
                return items
            items = unneeded


def _as_stored(text: str) -> str:
    return compact_json(fix_surrogates(text))[1:-1]


def _instructions(tracker: ChangeTracker) -> Iterator[tuple[str, str]]:
    """Yield the path and the text of each self file. MEMORY.md only recalls things, and so needs none."""
    for path in filter(has_self_name, list(tracker.approved.nodes())):
        if path.casefold() != "memory.md" and ARCHIVE not in path.split("/"):
            with suppress(ValueError):
                yield path, decode_any(tracker.approved.read(path)[:MAX_SEARCHED_BYTES]).text
