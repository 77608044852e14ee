"""`RunPruner`: deletes what the old runs of jobs have left, so that a home does not grow with each heartbeat.

It goes by the journals, not by the runs' records, since a record may be gone while its conversation is still there.
"""

import asyncio
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property, partial

from yabby.config.source import ConfigSource
from yabby.core.errors import YabbyError
from yabby.core.events import (
    ApprovalRequested,
    CallRefused,
    Event,
    FilesChanged,
    Forgot,
    MessageReceived,
    ModelAsked,
    ModelConsulted,
    NoteAdded,
    NotesRecalled,
    NoticeCopied,
    ToolFinished,
    ToolStarted,
    TurnEnded,
    Unreadable,
)
from yabby.core.language.times import span_of_days
from yabby.core.protocols import Clock
from yabby.core.values import FILES, Effect
from yabby.features.jobs.job_kind import JobKinds
from yabby.features.jobs.model import job_id_of
from yabby.features.jobs.run_summary import RunSummary, summarize_run
from yabby.features.jobs.store import KEPT_FOR, JobStore
from yabby.shared.due_work import DueWork
from yabby.shared.host_process import HostProcess
from yabby.shared.workspaces import Workspaces
from yabby.store.event_reader import SessionName
from yabby.store.journal import JournalEntry
from yabby.store.snapshots.old_sets import OldChangeSets
from yabby.store.snapshots.store import Snapshots
from yabby.store.store import Store

CONVERSATIONS_AT_A_TIME = 100
KEPT_OF_A_RESULT = 300

_ONLY_FOR_THE_MODEL = (FilesChanged, ModelAsked, ModelConsulted, NotesRecalled)
_ROUTINE_TOOLS = ("process", "wait")


@dataclass
class _OldRun:
    id: int | None
    """None for a conversation that no run has begun."""
    entries: list[JournalEntry]

    @cached_property
    def summary(self) -> RunSummary:
        return summarize_run(self.id or 0, [(each.seq, each.event) for each in self.entries])

    @property
    def is_the_owners(self) -> bool:
        """Whether someone has written in it, which makes it a chat like any other."""
        return not self.id or any(isinstance(x.event, MessageReceived) and not x.event.task for x in self.entries)

    @property
    def has_reported_output(self) -> bool:
        return bool((task := self.summary.task) and task.role == "script" and self.summary.output)

    @property
    def is_routine(self) -> bool:
        """Whether it ended well, told nobody anything, and did no more than read, run commands and write files."""
        summary = self.summary
        has_spoken = summary.words or summary.files or summary.sent or summary.notices or self.has_reported_output
        if has_spoken or self.is_the_owners or summary.status != "ok":
            return False
        return all(_is_routine(each.event) for each in self.entries) and not self._has_later_reports()

    def _has_later_reports(self) -> bool:
        """Whether a job that the run made has reported into its conversation."""
        return any(isinstance(x.event, NoteAdded) and x.event.report and x.seq > self._end for x in self.entries)

    @cached_property
    def _end(self) -> int:
        return max((each.seq for each in self.entries if isinstance(each.event, TurnEnded)), default=0)

    def context(self) -> list[int]:
        """Return the events that only served its model calls, such as the reports of the runs before it."""
        return [
            each.seq
            for each in self.entries
            if isinstance(each.event, _ONLY_FOR_THE_MODEL)
            or (isinstance(each.event, NoteAdded) and each.event.report and each.seq < self._end)
        ]

    def results(self) -> list[int]:
        return [] if self.has_reported_output else [x.seq for x in self.entries if isinstance(x.event, ToolFinished)]


@dataclass
class RunPruner(DueWork):
    _config: ConfigSource
    _clock: Clock
    _store: Store
    _snapshots: Snapshots
    _workspaces: Workspaces
    _jobs: JobStore
    _kinds: JobKinds
    _process: HostProcess
    _pruned_at: datetime | None = None

    def tidy(self) -> None:
        if not self._pruned_at or abs(self._clock.now() - self._pruned_at) >= timedelta(days=1):
            self._pruned_at = self._clock.now()
            with self._jobs.transaction():
                self._jobs.prune()
            self._process.tasks.start(self._prune(self._clock.now() - KEPT_FOR))

    async def _prune(self, before: datetime) -> None:
        """Work in short steps, since a home from an earlier release may have years of runs."""
        with suppress(YabbyError):  # a full disk; the next day goes on from here
            for session in self._store.event_reader.sessions():
                if self._kinds.is_job_session(session.key) and session.agent in self._config.current.agents:
                    while runs := self._oldest_runs(session.name, before):
                        await self._prune_runs(session.name, runs)
                    await asyncio.sleep(0)
            await self._merge_spending(min([before, *(each.at for each in self._jobs.running())]))

    def _oldest_runs(self, name: SessionName, before: datetime) -> list[_OldRun]:
        """Return some of the runs that have no record any more. A script that wakes the model has two conversations."""
        until = self._jobs.first_kept_seq(job_id_of(*name), name[0])
        conversations = self._store.old_events.unpruned(name, until, before, CONVERSATIONS_AT_A_TIME)
        runs: list[_OldRun] = []
        for entries in conversations:
            tasks = (x.event.task for x in entries if isinstance(x.event, MessageReceived))
            key = next((task.run for task in tasks if task), None)
            if key and runs and runs[-1].id == key:
                runs[-1].entries += entries
            else:
                runs.append(_OldRun(key, entries))
        may_be_cut_off = len(conversations) == CONVERSATIONS_AT_A_TIME and len(runs) > 1
        return runs[:-1] if may_be_cut_off else runs

    async def _prune_runs(self, name: SessionName, runs: list[_OldRun]) -> None:
        """Prune snapshots.db first. After a crash between the two, the runs are simply found again."""
        needless = await self._workspaces.tracker(*name).run(partial(self._remove_change_sets, name, runs))
        events = self._store.old_events
        await self._store.database.until_writable()
        with self._store.transaction():
            for run in (each for each in runs if not each.is_the_owners):
                events.delete_prompts(name, run.entries[0].seq, run.entries[-1].seq)
                if run.entries[0].seq in needless:
                    events.delete(name, [each.seq for each in run.entries if not isinstance(each.event, Forgot)])
                else:
                    events.delete(name, run.context())
                    events.shorten(name, run.results(), KEPT_OF_A_RESULT)
            events.mark_pruned(name, runs[-1].entries[-1].seq)

    def _remove_change_sets(self, name: SessionName, runs: list[_OldRun]) -> set[int]:
        """Return the first sequence number of each routine run that is left with no change to undo."""
        needless = set()
        with self._snapshots.transaction():
            old_sets = OldChangeSets(self._snapshots, *name)
            for first, last in ((each.entries[0], each.entries[-1]) for each in runs if each.is_routine):
                during = self._snapshots.versions.sets_during(*name, first.at, last.at)
                own = [key for key, turn, _ in during if not turn.isdecimal() or first.seq <= int(turn) <= last.seq]
                if all(map(old_sets.merge_into_earlier, own)):
                    needless.add(first.seq)
            old_sets.delete_empty(runs[-1].entries[-1].at + timedelta.resolution)
        return needless

    async def _merge_spending(self, before: datetime) -> None:
        spending, zone, since = self._store.spending, self._config.current.timezone, None
        while first := spending.first_unmerged(since):
            day = first.astimezone(zone).date()
            start, since = span_of_days(day, day, zone)
            if since > before:
                break
            await self._store.database.until_writable()
            with self._store.transaction():
                spending.merge(start, since)
            await asyncio.sleep(0)


def _is_routine(event: Event) -> bool:
    if not isinstance(event, ToolStarted):
        return not isinstance(event, ApprovalRequested | CallRefused | NoticeCopied | Unreadable)
    action = event.action
    only_reads = action.effect is Effect.LOOK or (action.effect is Effect.REACH_OUT and bool(action.link))
    writes_a_file = action.effect is Effect.UNDOABLE and action.account == FILES
    return only_reads or writes_a_file or action.verb == "run" or event.tool in _ROUTINE_TOOLS
