"""`yabby memory forget`: erases a phrase from every place that yabby has put it, for all agents."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from yabby.config.source import ConfigSource
from yabby.core.changes import abbreviated_list
from yabby.core.erasing import Eraser
from yabby.core.language.terms import fold
from yabby.core.notices import Notice, Translatable
from yabby.core.text import fix_surrogates, one_line
from yabby.core.text_file import EncodingError, decode_any, file_text
from yabby.features.jobs.store import JobStore
from yabby.features.memory.index.sources import ENDINGS, Sources
from yabby.features.memory.service import MemoryService
from yabby.features.memory.traces import TraceRemover
from yabby.runtime.changes.executor import SnapshotExecutor
from yabby.runtime.changes.tracker import ChangeTracker
from yabby.sessions.registry import Sessions
from yabby.sessions.requests import SessionRequest
from yabby.sessions.turn import Turn
from yabby.shared.workspaces import Workspaces
from yabby.store.snapshots.erasure import SnapshotErasure
from yabby.store.snapshots.store import Snapshots
from yabby.store.store import Store
from yabby.workspace import is_note
from yabby.workspace.disk import read_file, replace_file


@dataclass
class ForgetResult:
    files: list[str] = field(default_factory=list)
    """The notes and self files, which lose the lines that have the phrase."""
    events: int = 0
    copies: int = 0
    """The number of file copies, kept for undo, that have the phrase."""
    rules: int = 0
    left: list[Translatable] = field(default_factory=list)
    """Other places that have the phrase, which are the owner's to change."""
    examples: list[str] = field(default_factory=list)
    """The lines that would go, in a dry run."""
    jobs: int = 0
    """The number of jobs that have the phrase, and are removed."""

    @property
    def is_empty(self) -> bool:
        return not (self.files or self.events or self.copies or self.rules or self.jobs)

    def lines(self, dry_run: bool) -> list[str]:
        counts = {
            Notice("events in conversations"): self.events,
            Notice("copies kept for undo"): self.copies,
            Notice("rules"): self.rules,
        }
        counts[Notice("jobs, which are removed")] = self.jobs
        lines: list[str] = [
            Notice("It would be erased from:") if dry_run else Notice("Erased from:"),
            *(f"  {each}" for each in self.files),
        ]
        lines += [Notice("  {name}: {count}", name=name, count=f"{count:,}") for name, count in counts.items() if count]
        if self.is_empty:
            lines = [Notice("There is nothing to erase. It looks for these very words, so try fewer.")]
        if self.examples:
            lines += [
                Notice("These lines have it ({count}):", count=f"{len(self.examples):,}"),
                *(f"  {each}" for each in self.examples[:30]),
            ]
        if self.left:
            lines.append(
                Notice(
                    "Left for you to change, and then to run this again: {left}", left=abbreviated_list(self.left, 20)
                )
            )
        return lines


@dataclass
class PhraseEraser:
    _config: ConfigSource
    _store: Store
    _snapshots: Snapshots
    _executor: SnapshotExecutor
    _jobs: JobStore
    _sessions: Sessions
    _workspaces: Workspaces
    _memory: MemoryService

    async def forget(self, turn: Turn, phrase: str, dry_run: bool) -> ForgetResult:
        eraser, agents = Eraser(phrase, fold), self._config.current.agents
        erasure, found = self._store.erasure(eraser), ForgetResult()
        events = await asyncio.to_thread(erasure.events)
        places = {(each.agent, each.key) for each in events}
        if not dry_run:
            for agent, key in places & self._store.sessions_under_way():  # those turns would write the phrase again
                if agent in agents:
                    session = self._sessions.get(key, agent)
                    await (turn.stop() if session.journal is turn.journal else session.stop())
        found.events, found.rules = len(events) + len(erasure.titles()), len(erasure.rules())
        found.jobs = len(self._jobs.matching(erasure))
        trackers = [self._workspaces.tracker(agent, turn.journal.key) for agent in agents]
        sources = [self._memory.sources(agent) for agent in agents]
        found.left += [
            Notice("the name of session {key}", key=x.key) for x in self._store.sessions() if eraser.is_in(x.key)
        ]
        lent = sorted(self._snapshots.lent_roots())
        folders = [*lent, *sorted({*self._snapshots.roots(), *(each.root for each in trackers)} - set(lent))]
        files = partial(_FileEraser, self._config.home.root, self._snapshots, eraser, trackers, sources)
        await self._executor.do(folders, lambda: files().erase(found, dry_run))
        if not dry_run:
            events = await asyncio.to_thread(erasure.events)  # again, since the sessions have gone on
            with self._store.transaction():
                erasure.apply(events)
                self._jobs.erase(erasure)
            traces = turn.agent.services.call(TraceRemover)
            traces.reload({(each.agent, each.key) for each in events})
            self._erase_from_logs(eraser)
            self._store.audit.record("", Notice("forget some words"))
            await traces.purge()
        return found

    def _erase_from_logs(self, eraser: Eraser) -> None:
        for path in [self._config.home.root / "chat-history", *self._config.home.root.glob("*.log*")]:
            with suppress(FileNotFoundError):
                if (kept := eraser.from_note(data := path.read_bytes())) != data:
                    path.write_bytes(kept)  # in place, since a log may be open


@dataclass(frozen=True)
class Forget(SessionRequest[ForgetResult]):
    wire_name, returns, joins = "forget", ForgetResult, False

    text: str
    dry_run: bool = False

    async def run(self, turn: Turn) -> ForgetResult:
        return await turn.agent.services.call(PhraseEraser).forget(turn, self.text, self.dry_run)


class _FileEraser:
    """The eraser for files. Notes and self files are rewritten; of the owner's other files, only past copies are."""

    def __init__(
        self, home: Path, snapshots: Snapshots, eraser: Eraser, trackers: list[ChangeTracker], sources: list[Sources]
    ) -> None:
        self._home, self._snapshots, self._eraser, self._trackers = home, snapshots, eraser, trackers
        self._copies = SnapshotErasure(snapshots)
        self._searched = {each.workspace / name for each in sources for name in each.stamps()}
        for tracker in trackers:
            tracker.catch_up(quietly=True)
            for batch in tracker.copier.plan([tracker.root]):  # only a file with a copy is searched
                tracker.copier.copy(batch)
        self._is_self = {x.history.key(x.workspace.root): x.approved.self_file_matcher() for x in trackers}

    def _eraser_for(self, root: str, path: str) -> Callable[[bytes], bytes] | None:
        if root not in self._is_self or not path.lower().endswith(ENDINGS):
            return None
        if is_note(path) or path.lower() in ("memory.md", "user.md") or self._home / root / path in self._searched:
            return self._eraser.from_note
        return self._eraser.from_prose if self._is_self[root](path) else None

    def _erased(self, root: str, path: str, data: bytes) -> bytes:
        return (self._eraser_for(root, path) or self._eraser.from_data)(data)

    def erase(self, found: ForgetResult, dry_run: bool) -> None:
        blobs = self._copies.blobs_containing(self._eraser)
        present = self._copies.present(blobs)
        ours = [(root, path, node) for root, path, node in present if self._eraser_for(root, path)]
        left = {(root, path) for root, path, _ in present if not self._eraser_for(root, path)}
        found.copies = len(blobs - {node.content for *_, node in present})
        found.files = sorted(str(self._home / root / path) for root, path, _ in ours)
        for *_, node in ours if dry_run else ():
            lines = fix_surrogates(decode_any(self._snapshots.blob(node.content)).text).splitlines()
            found.examples += [one_line(lines[at], 150) for at in sorted(self._eraser.lines_with(lines))]
        found.left += sorted({*(str(self._home.joinpath(*each)) for each in left), *self._places_left()})
        if not dry_run:
            blob = self._snapshots.blob
            rewritten = [(self._home / x / y, self._erased(x, y, blob(node.content)), node) for x, y, node in ours]
            self._copies.erase(self._eraser, blobs, self._erased, left)
            for real, data, node in rewritten:
                replace_file(real, data, node.mode)
            for tracker in self._trackers:
                tracker.catch_up(quietly=True)
            self._snapshots.database.vacuum()

    def _places_left(self) -> Iterator[str]:
        for root in self._is_self:
            for name in filter(self._eraser.is_in, self._snapshots.nodes(root)):
                yield Notice("the name of {home}", home=self._home / root / name)
        workspaces = [each.workspace.root for each in self._trackers]
        for path in self._searched:
            try:
                text = file_text(read_file(path, 100))
            except (OSError, EncodingError):
                yield Notice("perhaps {path}, which cannot be read as text", path=path)
            else:
                if not any(map(path.is_relative_to, workspaces)) and self._eraser.is_in(text):
                    yield str(path)
