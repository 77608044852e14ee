"""Lists what the agents have done, newest first: turns that acted or spoke unasked, runs, and changes to files."""

import asyncio
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime

from yabby.core.changes import ChangeSet
from yabby.core.events import CallRefused, MessageReceived, ModelReplied, NoticeGiven, ToolStarted, TurnEnded, Woke
from yabby.core.values import Effect
from yabby.features.jobs.model import Job
from yabby.features.jobs.store import JobStore
from yabby.store.event_reader import END, SessionName, TurnBoundary
from yabby.store.journal import JournalEntry
from yabby.store.snapshots.store import Snapshots
from yabby.store.store import Store

A_PAGE = 30
_USUALLY_READ, _MAX_READ = 500, 3_000
"""The turns to read. A silent job that runs every minute must neither make the page slow nor hide the rest."""
_ENOUGH = 5
_STARTS = (MessageReceived, Woke)
_BOUNDARIES = (*_STARTS, TurnEnded)
_EARLIEST = datetime.min.replace(tzinfo=UTC)


@dataclass
class ActivityItem:
    at: datetime
    """When it ended or, if it is still running, began."""
    name: SessionName
    seq: int = 0
    """The sequence number at which the item's turn begins, if it has a turn."""
    message: MessageReceived | None = None
    woke_for: str = ""
    """The message before the turn, if the turn began with a wake-up."""
    job: Job | None = None
    status: str = ""
    reply: str = ""
    cause: str = ""
    calls: list[ToolStarted | CallRefused] = field(default_factory=list)
    change: ChangeSet | None = None

    @property
    def is_the_owners(self) -> bool:
        """Whether the owner did it by hand."""
        return bool(self.change and self.change.kind in ("edit", "undo", "redo"))


@dataclass
class ActivityReader:
    _store: Store
    _snapshots: Snapshots
    _jobs: JobStore

    async def items(self, before: int, until: datetime | None) -> tuple[list[ActivityItem], TurnBoundary | None]:
        """Return the items before a place and time, and the boundary that any next page goes on from."""
        sets = [each for each in self._snapshots.change_sets() if not until or each.at < until]
        by_turn = {(x.agent, x.session, self._snapshots.key_of(x.id)): x for x in sets if x.kind == "turn"}
        found, last = list[ActivityItem](), None
        for count, (latest, start) in enumerate(self._turns(before), 1):
            if count % 50 == 0:
                await asyncio.sleep(0)
            if item := self._turn(latest, start, by_turn.get((*latest.name, str(start.seq)))):
                found.append(item)
            if len(found) == A_PAGE or count >= (_USUALLY_READ if len(found) >= _ENOUGH else _MAX_READ):
                last = latest
                break
        since, shown = last.entry.at if last else _EARLIEST, {each.change for each in found}
        found += [ActivityItem(x.at, (x.agent, x.session), change=x) for x in sets if x.at >= since and x not in shown]
        found += [x for x in self._runs_without_a_turn() if x.at >= since and (not until or x.at < until)]
        found.sort(key=lambda each: (each.at, each.change.id if each.change and not each.seq else 0), reverse=True)
        return found, last

    def _turns(self, before: int) -> Iterator[tuple[TurnBoundary, JournalEntry]]:
        """Yield each turn's last boundary with its start, so that turns come in the order in which they ended."""
        reader = self._store.event_reader
        newer: dict[SessionName, list[JournalEntry]] = {}  # each session's boundary that this loop has just passed
        while batch := reader.turn_boundaries(before, 100):
            for each in batch:
                following = newer.get(each.name) or reader.after(each.name, each.entry.seq, 1, _BOUNDARIES)
                newer[each.name] = [each.entry]
                if not (following and isinstance(following[0].event, TurnEnded)):
                    yield from ((each, start) for start in reader.before(each.name, each.entry.seq + 1, 1, _STARTS))
            before = batch[-1].place

    def _turn(self, latest: TurnBoundary, start: JournalEntry, change: ChangeSet | None) -> ActivityItem | None:
        reader, name, seq, event = self._store.event_reader, latest.name, start.seq, start.event
        end = next((each.seq for each in reader.after(name, seq, 1, _STARTS)), END)
        entries = reader.within(name, seq, end, (ToolStarted, CallRefused, TurnEnded))
        message = event if isinstance(event, MessageReceived) else None
        item = ActivityItem(latest.entry.at, name, seq, message, status="running" if end == END else "")
        ended = end
        for entry in entries:
            if isinstance(entry.event, TurnEnded):
                item.status, ended = entry.event.status, entry.seq
            elif isinstance(entry.event, ToolStarted | CallRefused):
                item.calls.append(entry.event)
        if change and (end == END or change.at <= max([item.at, *(each.at for each in entries)])):
            item.change = change  # a change that went on after a wait is listed at its own time
        if item.status in ("waiting", "needs_approval") and (end < END or not self._is_open(name)):
            item.status = ""
        for earlier in [] if message else [each.event for each in reader.before(name, seq, 1, [MessageReceived])]:
            item.woke_for = earlier.text if isinstance(earlier, MessageReceived) else ""
        task = message.task if message else None
        has_acted = any(isinstance(x, CallRefused) or x.action.effect is not Effect.LOOK for x in item.calls)
        if task and task.role == "script":
            run = self._jobs.run(task.run)
            item.reply, has_acted = run.report.said if run and end > run.told_seq else "", False
        else:
            replies = [each.event for each in reader.before(name, end, 1, [ModelReplied]) if each.seq > seq]
            item.reply = next((each.visible_text for each in replies if isinstance(each, ModelReplied)), "")
        if item.status == "failed":
            notices = [each.event for each in reader.before(name, ended, 1, [NoticeGiven]) if each.seq > seq]
            item.cause = next((each.text for each in notices if isinstance(each, NoticeGiven)), "")
        is_unasked = not (message and message.by_owner) and not (task and task.role == "child")
        return item if has_acted or item.change or item.status == "failed" or (is_unasked and item.reply) else None

    def _is_open(self, name: SessionName) -> bool:
        return bool(self._store.timers.ids(name)) or name in self._store.sessions_awaiting_approval()

    def _runs_without_a_turn(self) -> Iterator[ActivityItem]:
        jobs = {each.job.id: each.job for each in self._jobs.all()}
        for run in self._jobs.runs(None, 2 * _USUALLY_READ):
            job, said, cause = jobs.get(run.job), run.report.said, run.report.cause
            if job and run.told_seq == run.first_seq and run.status not in ("running", "skipped"):
                name = (run.agent, job.key)
                yield ActivityItem(run.shown_at, name, job=job, status=run.status, reply=said, cause=cause)
