"""The Schedule page: jobs, the heartbeat and waits, on one axis of time."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, time, timedelta
from itertools import islice, takewhile
from typing import Literal

from starlette.responses import Response

from yabby.app import allowance
from yabby.app.errands import CallOff
from yabby.core.errors import HaltedError, UsageError
from yabby.core.events import Deferred
from yabby.core.heartbeat import Hours
from yabby.core.jobs import Job, Listed, Run
from yabby.gateway.web import names
from yabby.gateway.web.errands import begin
from yabby.gateway.web.view import View, get, post
from yabby.store.chronicle import Name

JOBS_A_PAGE = 50
RUNS_LISTED = 20

_REACH = {"day": timedelta(hours=24), "week": timedelta(days=7)}
_MOST_MARKS = 60
_OVER_SHOWN = 10
_FAR = datetime.max.replace(tzinfo=UTC)


@dataclass(frozen=True)
class Mark:
    """Its place and width are shares of the axis. One with a width stands for many."""

    kind: str
    at: datetime
    place: float
    width: float = 0


@dataclass(frozen=True)
class Row:
    listed: Listed
    title: str
    when: str
    last: Run | None
    marks: list[Mark]
    is_running: bool


class Axis:
    """Half of it is the past."""

    def __init__(self, view: View, reach: timedelta) -> None:
        self._view, self.now = view, view.app.clock.now()
        self.start, self.end = self.now - reach, self.now + reach

    def place(self, moment: datetime) -> float:
        return min(1, max(0, (moment - self.start) / (self.end - self.start)))

    def mark(self, kind: str, at: datetime, until: datetime | None = None) -> Mark:
        return Mark(kind, at, self.place(at), self.place(until or at) - self.place(at))

    def ticks(self) -> Iterator[tuple[float, str]]:
        view, zone = self._view, self._view.app.config.timezone
        first, is_long = self.start.astimezone(zone).date(), self.end - self.start > timedelta(days=2)
        for day in (first + timedelta(n) for n in range(0, 15, 2 if is_long else 1)):
            for hour in (0,) if is_long else (0, 6, 12, 18):
                if 0.03 < (place := self.place(datetime.combine(day, time(hour), zone))) < 0.97:
                    yield place, f"{hour:02}:00" if hour else view.day(day, nearby=False)


def _coming(view: View, listed: Listed) -> Iterator[datetime]:
    job, zone, slot = listed.job, view.app.jobs.zone(listed.job), listed.next_run
    while slot:
        yield slot
        if job.built_in == "heartbeat" and job.schedule.every:
            slot = Hours.read(job.hours).first_from(slot + job.schedule.every, zone)
        else:
            slot = job.schedule.after(slot, zone)


def _row(view: View, axis: Axis, listed: Listed) -> Row:
    job, runs = listed.job, view.app.store.jobs.runs(listed.job.id, _MOST_MARKS)
    marks = [axis.mark(x.status, x.slot, x.at if x.slots > 1 else None) for x in reversed(runs) if x.at >= axis.start]
    if len(marks) == _MOST_MARKS and (oldest := view.app.store.jobs.first_since(job.id, axis.start)):
        marks.insert(0, axis.mark("earlier", oldest, runs[-1].slot))
    coming = list(islice(takewhile(lambda each: each <= axis.end, _coming(view, listed)), _MOST_MARKS + 1))
    marks += (
        [axis.mark("coming", coming[0], axis.end)] if coming[_MOST_MARKS:] else [axis.mark("coming", x) for x in coming]
    )
    title = names.built_in_name(view.language, job.name) if job.built_in else job.name
    when = _in_words(view, job) + f" ({job.timezone})" * bool(job.timezone)
    return Row(listed, title, when, next(iter(runs), None), marks, bool(view.app.store.jobs.running(job.id)))


def _in_words(view: View, job: Job) -> str:
    """A cron expression of any but the common forms stays as it is."""
    _, schedule = view.language, job.schedule
    if schedule.every:
        return _("Every {span}", span=view.span(schedule.every)) + f", {job.hours}" * (
            job.hours not in ("", "00:00-24:00")
        )
    if not schedule.cron:
        return _("Once")
    if found := re.fullmatch(r"\*/([1-6]|1[025]|[23]0) \* \* \* \*", schedule.cron):
        return _("Every {span}", span=view.span(timedelta(minutes=int(found[1]))))
    if not (found := re.fullmatch(r"(\d\d?) (\d\d?) (\*|\d\d?) \* (\*|1-5|[0-7])", schedule.cron)):
        return schedule.cron
    clock, day, weekday = f"{int(found[2]):02}:{int(found[1]):02}", found[3], found[4]
    if day != "*":
        return _("Monthly on day {day} at {time}", day=day, time=clock) if weekday == "*" else schedule.cron
    if weekday in ("*", "1-5"):
        return _("Daily at {time}", time=clock) if weekday == "*" else _("Weekdays at {time}", time=clock)
    days = _("Sundays,Mondays,Tuesdays,Wednesdays,Thursdays,Fridays,Saturdays").split(",")
    return _("{days} at {time}", days=days[int(weekday) % 7], time=clock)


def _waits(view: View) -> list[tuple[Name, Deferred]]:
    found: list[tuple[Name, Deferred]] = []
    for name in view.app.store.timers.sessions():
        now = (view.app.open_session(*name) or view.app.store.journal(*name)).standing
        found += [(name, each.event) for each in now.later.values() if each.event.until]
    return sorted(found, key=lambda each: each[1].until or _FAR)


async def _schedule(view: View) -> Response:
    app, offset, reach = view.app, view.number("offset"), view.choice("reach", *_REACH)
    axis, every = Axis(view, _REACH[reach]), app.store.jobs.all()
    live = [*app.jobs.own(), *(x for x in every if x.job.built_in and x.state != "removed")]
    live.sort(key=lambda each: (bool(each.job.built_in), each.next_run or _FAR))
    ids = {each.job.id for each in live}
    over = [each for each in every if each.state == "done" and each.job.id not in ids][-_OVER_SHOWN:]
    return view.page(
        "schedule",
        axis=axis,
        reach=reach,
        rows=[_row(view, axis, each) for each in live[offset : offset + JOBS_A_PAGE]],
        over=[_row(view, axis, each) for each in reversed(over)],
        more=offset + JOBS_A_PAGE if len(live) > offset + JOBS_A_PAGE else None,
        waits=_waits(view),
        capped=[name for name in app.config.agents if allowance.reached(app, name)],
    )


async def _job(view: View) -> Response:
    listed = view.app.jobs.find(view.query.get("id", ""))
    return view.page("job", job=listed.job, runs=view.app.store.jobs.runs(listed.job.id, RUNS_LISTED))


@dataclass
class _Order:
    id: str
    do: Literal["run", "active", "paused", "removed"]


async def _order(view: View) -> None:
    app, order = view.app, await view.body(_Order)
    listed = app.jobs.find(order.id)
    if order.do != "run":
        app.jobs.switch_as_owner(listed.job.id, order.do)
        return
    if app.is_halted:
        raise HaltedError
    with app.store.transaction():
        if listed.state == "removed" or app.store.jobs.running(listed.job.id):
            raise UsageError(
                "That job has been removed." if listed.state == "removed" else "Its last run has not ended."
            )
        run = app.runs.claim(listed.job, app.clock.now(), manual=True)
    app.runs.look_at(run)


@dataclass
class _Wait:
    id: str


async def _call_off(view: View) -> None:
    agent, key = view.session
    await begin(view.gateway, view.app.session(key, agent), CallOff((await view.body(_Wait)).id))


ROUTES = [
    get("/schedule", _schedule),
    get("/schedule/job", _job),
    post("/schedule", _order),
    post("/schedule/call-off", _call_off),
]
