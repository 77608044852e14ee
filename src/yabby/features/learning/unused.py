"""`UnusedItems`: finds which of the agent's own skills and tools nothing has used, and nothing needs."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta

from yabby.config.source import ConfigSource
from yabby.core.changes import SPECIAL, Node
from yabby.core.events import NoteAdded, ToolStarted
from yabby.core.protocols import Clock
from yabby.core.skill_file import RUNS_A_SKILL, normalize_name
from yabby.core.text import compact_json, fix_surrogates
from yabby.core.text_file import decode_any
from yabby.features.jobs.store import JobStore
from yabby.features.learning.moves import ARCHIVE
from yabby.features.learning.own_skills import OwnSkills
from yabby.features.learning.records import key_of
from yabby.features.scripts.script_tool import scripts_in
from yabby.runtime.changes.tracker import ChangeTracker
from yabby.store.store import Store
from yabby.workspace import has_self_name

UNUSED_FOR = timedelta(days=90)
MAX_SEARCHED_BYTES = 256_000


@dataclass(frozen=True)
class OwnItem:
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
class UnusedItems:
    _config: ConfigSource
    _store: Store
    _jobs: JobStore
    _own: OwnSkills
    _clock: Clock

    def candidates(self, tracker: ChangeTracker) -> Iterator[OwnItem]:
        approved = tracker.approved.nodes()
        for path, skill in self._own.by_path(tracker).items():
            folder = path.rpartition("/")[0]
            nodes = {name: node for name, node in approved.items() if f"{name}/".startswith(f"{folder}/")}
            if folder in nodes and SPECIAL not in nodes.values():
                signs = [folder, f"{folder.rpartition('/')[2]}/"]
                profile = f'"profile":"{normalize_name(skill.name)}@'
                yield OwnItem(folder, skill.name, nodes, (*map(_as_stored, signs), profile))
        for script in scripts_in(tracker.approved, ()):
            called = (_as_stored(f"/{script.path.rpartition('/')[2]}"), f'"tool":"{_as_stored(script.name)}"')
            yield OwnItem(script.path, script.name, {script.path: approved[script.path]}, called)

    def among(self, tracker: ChangeTracker, items: list[OwnItem]) -> list[OwnItem]:
        return self._without_the_needed(tracker, [each for each in items if not self._was_used(each)])

    def _was_used(self, item: OwnItem) -> bool:
        """Whether any agent has used it, since agents can share a workspace."""
        since = self._clock.now() - UNUSED_FOR
        run_by_name = [_as_stored(f"{item.path}/SKILL.md. {RUNS_A_SKILL}")]  # from the note that `/name` adds
        return any(
            each.mentions(ToolStarted.kind, item.signs_of_use, since)
            or each.mentions(NoteAdded.kind, run_by_name, since)
            for each in map(self._store.transcripts, self._config.current.agents)
        )

    def _without_the_needed(self, tracker: ChangeTracker, items: list[OwnItem]) -> list[OwnItem]:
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
