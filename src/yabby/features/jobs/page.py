"""The Schedule page: jobs, the heartbeat and waits, on one axis of time."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, time, timedelta
from itertools import islice, takewhile
from typing import Literal

from starlette.responses import Response

from yabby.core.errors import HaltedError, UsageError
from yabby.core.events import Deferred
from yabby.core.notices import Notice
from yabby.features.jobs.job_kind import JobKinds
from yabby.features.jobs.model import JobRecord, JobRun
from yabby.features.jobs.runs import JobRuns
from yabby.features.jobs.service import JobService
from yabby.features.jobs.store import JobStore
from yabby.sessions.registry import Sessions
from yabby.sessions.requests import CancelWait
from yabby.shared.daily_budget import DailyBudget
from yabby.store.event_reader import SessionName
from yabby.ui.web.page_requests import start_request
from yabby.ui.web.view import View, get, post

JOBS_A_PAGE = 50
RUNS_LISTED = 20

_REACH = {"day": timedelta(hours=24), "week": timedelta(days=7)}
_MAX_MARKS = 60
_OVER_SHOWN = 10
_FAR = datetime.max.replace(tzinfo=UTC)


@dataclass(frozen=True)
class TimelineMark:
    """A mark whose place and width are shares of the axis. A mark with a width stands for many runs."""

    kind: str
    at: datetime
    place: float
    width: float = 0


@dataclass(frozen=True)
class JobRow:
    record: JobRecord
    title: str
    when: str
    last: JobRun | None
    marks: list[TimelineMark]
    is_running: bool


class Axis:
    """The time axis, with the present in its middle."""

    def __init__(self, view: View, reach: timedelta) -> None:
        self._view, self.now = view, view.now()
        self.start, self.end = self.now - reach, self.now + reach

    def place(self, moment: datetime) -> float:
        return min(1, max(0, (moment - self.start) / (self.end - self.start)))

    def mark(self, kind: str, at: datetime, until: datetime | None = None) -> TimelineMark:
        return TimelineMark(kind, at, self.place(at), self.place(until or at) - self.place(at))

    def ticks(self) -> Iterator[tuple[float, str]]:
        view, zone = self._view, self._view.config.timezone
        first, is_long = self.start.astimezone(zone).date(), self.end - self.start > timedelta(days=2)
        for day in (first + timedelta(n) for n in range(0, 15, 2 if is_long else 1)):
            for hour in (0,) if is_long else (0, 6, 12, 18):
                if 0.03 < (place := self.place(datetime.combine(day, time(hour), zone))) < 0.97:
                    yield place, f"{hour:02}:00" if hour else view.day(day, nearby=False)


def _coming(view: View, record: JobRecord) -> Iterator[datetime]:
    """Yield the job's slots from now on. In a halt, its next run may lie in the past."""
    job, slot, now = record.job, record.next_run, view.now()
    kind, zone = view.services[JobKinds].of(job), job.zone(view.config.timezone)
    if slot and slot < now:
        slot = kind.next_slot(job, now, zone)
    while slot:
        yield slot
        slot = kind.next_slot(job, slot, zone)


def _row(view: View, axis: Axis, record: JobRecord, jobs: JobStore) -> JobRow:
    job, runs = record.job, jobs.runs(record.job.id, _MAX_MARKS)
    marks = [axis.mark(x.status, x.slot, x.at if x.slots > 1 else None) for x in reversed(runs) if x.at >= axis.start]
    if len(marks) == _MAX_MARKS and (oldest := jobs.first_since(job.id, axis.start)):
        marks.insert(0, axis.mark("earlier", oldest, runs[-1].slot))
    coming = list(islice(takewhile(lambda each: each <= axis.end, _coming(view, record)), _MAX_MARKS + 1))
    marks += (
        [axis.mark("coming", coming[0], axis.end)] if coming[_MAX_MARKS:] else [axis.mark("coming", x) for x in coming]
    )
    title = (view.titles.job_title(job.name) or job.name) if job.built_in else job.name
    when = view.language.translate(job.schedule_words)
    return JobRow(record, title, when[:1].upper() + when[1:], next(iter(runs), None), marks, bool(jobs.running(job.id)))


def _waits(view: View) -> list[tuple[SessionName, Deferred]]:
    found: list[tuple[SessionName, Deferred]] = []
    for name in view.store.timers.sessions():
        state = (view.services[Sessions].loaded(*name) or view.store.journal(*name)).state
        found += [(name, each.event) for each in state.waits.values() if each.event.until]
    return sorted(found, key=lambda each: each[1].until or _FAR)


async def _schedule(view: View, jobs: JobStore, job_service: JobService, budget: DailyBudget) -> Response:
    offset, reach = view.number("offset"), view.choice("reach", *_REACH)
    axis, every = Axis(view, _REACH[reach]), jobs.all()
    live = [*job_service.own(), *(x for x in every if x.job.built_in and x.state != "removed")]
    live.sort(key=lambda each: (bool(each.job.built_in), each.next_run or _FAR))
    ids = {each.job.id for each in live}
    over = [each for each in every if each.state == "done" and each.job.id not in ids][-_OVER_SHOWN:]
    return view.page(
        "schedule",
        axis=axis,
        reach=reach,
        rows=[_row(view, axis, each, jobs) for each in live[offset : offset + JOBS_A_PAGE]],
        over=[_row(view, axis, each, jobs) for each in reversed(over)],
        more=offset + JOBS_A_PAGE if len(live) > offset + JOBS_A_PAGE else None,
        waits=_waits(view),
        capped=[name for name in view.config.agents if budget.reached(name)],
    )


async def _job(view: View, jobs: JobStore, job_service: JobService) -> Response:
    record = job_service.find(view.query.get("id", ""))
    return view.page("job", job=record.job, runs=jobs.runs(record.job.id, RUNS_LISTED))


@dataclass
class _JobAction:
    id: str
    do: Literal["run", "active", "paused", "removed"]


async def _change_job(view: View, jobs: JobStore, job_service: JobService, runs: JobRuns) -> None:
    given = await view.body(_JobAction)
    record = job_service.find(given.id)
    if given.do != "run":
        job_service.switch_as_owner(record.job.id, given.do)
        return
    if view.is_halted:
        raise HaltedError
    with view.store.transaction():
        if record.state == "removed":
            raise UsageError(Notice("That job has been removed."))
        if jobs.running(record.job.id):
            raise UsageError(Notice("Its last run has not ended."))
        run = runs.claim(record.job, view.now(), manual=True)
    runs.reconcile(run)


@dataclass
class _Wait:
    id: str


async def _cancel_wait(view: View) -> None:
    await start_request(view.open_session(view.session), CancelWait((await view.body(_Wait)).id))


ROUTES = [
    get("/schedule", _schedule),
    get("/schedule/job", _job),
    post("/schedule", _change_job),
    post("/schedule/call-off", _cancel_wait),
]
