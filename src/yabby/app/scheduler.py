"""Claims the jobs that are due. Only the gateway does this, so a slot has one claimant and one transaction."""

from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Literal

from yabby.app import allowance
from yabby.app.settings import OFF, AgentTable, heartbeat_of
from yabby.core import schedules, times
from yabby.core.errors import UsageError, YabbyError
from yabby.core.heartbeat import Hours, minute_of_day
from yabby.core.jobs import LONGEST_BACK_OFF, Job, Listed, Run
from yabby.core.reminders import is_reminder
from yabby.core.schedules import Due, Schedule
from yabby.core.values import Label
from yabby.core.waking import LATE

if TYPE_CHECKING:
    from yabby.app.app import App

WORTH_A_WORD = timedelta(hours=6)
"""The owner is told that a run was missed only if the next is at least this far from it."""

TOO_EARLY = timedelta(hours=2)
"""A run that a wrong clock has brought forward by more than this does not take the place of the real one."""

_MISSED = "yabby was not running, or the run before had not ended."
_EPOCH = datetime(2000, 1, 1, tzinfo=UTC)


class Scheduler:
    def __init__(self, app: "App") -> None:
        self._app, self._jobs, self._book, self._since = app, app.store.jobs, app.jobs, app.clock.now()

    def follow_settings(self) -> None:
        """Keep the built-in jobs in step with the settings, and every job with its time zone and the clock."""
        app = self._app
        wanted = {x.id: x for agent, table in app.config.agents.items() for x in _built_in(agent, table)}
        with app.store.transaction():
            early = self._jobs.disown_runs_after(app.clock.now() + TOO_EARLY)
            for listed in self._jobs.all():
                if listed.job.id in early and listed.state == "done" and is_reminder(listed):
                    self._jobs.save(self._afresh(listed.job))
                job = wanted.pop(listed.job.id, None) if listed.job.built_in else listed.job
                if not job and listed.state != "removed":
                    self._jobs.save(replace(listed, state="removed", next_run=None))
                elif job and job.built_in and listed.state == "paused":
                    self._jobs.save(replace(listed, job=job))
                elif job and job.schedule.recurs and (listed.next_run or job.built_in):
                    self._bring_up_to_date(listed, job)
            for job in wanted.values():
                self._jobs.save(self._afresh(job))

    def _bring_up_to_date(self, listed: Listed, job: Job) -> None:
        fresh, stored = replace(self._afresh(job), failures=listed.failures), listed.next_run
        if stored and fresh.next_run and job == listed.job:
            is_due, has_moved = stored <= self._app.clock.now(), listed.zone != fresh.zone and not listed.failures
            # A failing heartbeat may have been mended by the change. Any other job is that far ahead only if the
            # computer's clock was.
            is_far = stored > fresh.next_run + (
                timedelta() if job.built_in else LONGEST_BACK_OFF * bool(listed.failures)
            )
            fresh = fresh if not is_due and (has_moved or is_far) else replace(fresh, next_run=stored)
        if fresh != listed:
            self._jobs.save(fresh)

    def _afresh(self, job: Job) -> Listed:
        return Listed(job, "active", self._book.first_run(job), str(self._book.zone(job)))

    def tick(self) -> None:
        """One job that cannot be saved holds up no other. The first such error is raised at the end."""
        app, errors = self._app, []
        for listed in [] if app.is_halted else self._jobs.due():
            try:
                with app.store.transaction():
                    run = self._claim(listed) if self._jobs.get(listed.job.id) == listed else None
            except (YabbyError, OSError) as error:
                errors.append(error)
            else:
                if run:
                    app.runs.look_at(run)
        if errors:
            raise errors[0]

    def _claim(self, listed: Listed) -> Run | None:
        app, job, now = self._app, listed.job, self._app.clock.now()
        first, zone = listed.next_run or now, self._book.zone(job)
        if job.agent not in app.config.agents:
            self._jobs.save(replace(listed, state="paused", next_run=None))
            text = (
                f"is paused, since its agent {job.agent} is no longer in the "
                f"settings. To go on: yabby cron resume {job.id}"
            )
            app.runs.reporter.tell(job, f"The job “{job.name}” {text}")
            return None
        due = self._due(job, first, now)
        self._jobs.save(replace(listed, next_run=due.next_run, state="active" if due.next_run else "done"))
        self._jobs.write_off(job, first, due.missed, "missed", _MISSED)
        if not due.slot:
            if due.missed and job.schedule.gap_after(first, zone) >= WORTH_A_WORD:
                when = f"{due.missed:,} runs since" if due.missed > 1 else "its run of"
                app.runs.reporter.tell(
                    job,
                    f"The job “{job.name}” missed {when} {times.shown(first, now, zone)}. "
                    f"To run it now: yabby cron run {job.id}",
                )
            return None
        if self._jobs.has_run(job.id, due.slot):  # the clock has been set back
            return None
        if job.schedule.recurs and job.needs_model and not job.built_in and allowance.holds_back(app, job.agent):
            self._jobs.write_off(job, due.slot, 1, "skipped", allowance.CAUSE)
            return None
        is_late = not job.built_in and (due.slot < self._since or now - due.slot > LATE)
        return app.runs.claim(job, due.slot, late=is_late)

    def _due(self, job: Job, first: datetime, now: datetime) -> Due:
        """A beat and a reflection are never stale: one run makes up for all that were missed."""
        zone = self._book.zone(job)
        if job.built_in == "reflection":
            return Due(first, 0, job.schedule.after(now, zone))
        if job.built_in == "heartbeat":
            opens = Hours.read(job.hours).first_from(now, zone)
            return Due(first, 0, self._book.first_run(job)) if opens == now else Due(None, 0, opens)
        return schedules.due(job.schedule, first, now, zone)


def _built_in(agent: str, table: AgentTable) -> list[Job]:
    def job(kind: Literal["heartbeat", "reflection"], schedule: Schedule, **facts: object) -> Job:
        known = {"id": f"{kind}:{agent}", "name": kind, "agent": agent, "built_in": kind, "label": Label.OWNER}
        return Job.model_validate({**known, "schedule": schedule, **facts})

    jobs = []
    with suppress(UsageError):  # which the settings' warnings tell
        if interval := heartbeat_of(table):
            beat = Schedule(at=_EPOCH, every=interval)
            jobs.append(job("heartbeat", beat, hours=table.active_hours, model=table.heartbeat_model))
    if table.reflection != OFF:
        hour, minute = divmod((minute_of_day(table.reflection) or 0) % 1440, 60)
        jobs.append(job("reflection", Schedule(cron=f"{minute} {hour} * * *")))
    return jobs
