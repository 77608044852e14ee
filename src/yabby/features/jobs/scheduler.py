"""`Scheduler`: claims the jobs that are due. Only the gateway does this, so no slot is claimed twice."""

from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta

from yabby.config.source import ConfigSource
from yabby.core.errors import YabbyError
from yabby.core.journal.waking import LATE_AFTER
from yabby.core.notices import Notice
from yabby.core.protocols import Clock
from yabby.core.text import format_moment
from yabby.features.jobs.job_kind import JobKinds
from yabby.features.jobs.model import LONGEST_BACK_OFF, Job, JobRecord, JobRun
from yabby.features.jobs.reporter import RunReporter
from yabby.features.jobs.runs import JobRuns
from yabby.features.jobs.service import JobService
from yabby.features.jobs.store import JobStore
from yabby.shared.daily_budget import CAP_REACHED, DailyBudget
from yabby.shared.due_work import DueWork
from yabby.shared.halt import HaltSwitch
from yabby.shared.host_process import HostProcess

MIN_GAP_TO_REPORT = timedelta(hours=6)
"""The owner is told that a run was missed only if the next is at least this far from it."""

TOO_EARLY = timedelta(hours=2)
"""A run that a wrong clock has brought forward by more than this does not take the place of the real one."""

_AGENT_IS_GONE = (
    "The job “{name}” is paused, since its agent {agent} is no longer in the settings. To go on: yabby cron resume {id}"
)
_MISSED = Notice("yabby was not running, or the run before had not ended.")
_MISSED_IN_A_HALT = Notice("You had halted every agent.")


@dataclass
class Scheduler(DueWork):
    _config: ConfigSource
    _clock: Clock
    _jobs: JobStore
    _process: HostProcess
    _halt: HaltSwitch
    _budget: DailyBudget
    _runs: JobRuns
    _reporter: RunReporter
    _kinds: JobKinds
    _job_service: JobService
    damaged_jobs: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._since = self._clock.now()

    def settings_changed(self) -> None:
        """Keep the built-in jobs in step with the settings, and every job with its time zone and the clock."""
        agents, kinds = self._config.current.agents, self._kinds.by_name.values()
        wanted = {
            job.id: job for name, table in agents.items() for kind in kinds if (job := kind.built_in_job(name, table))
        }
        with self._jobs.transaction():
            early = self._jobs.mark_manual_after(self._clock.now() + TOO_EARLY)
            for record in self._jobs.all():
                if record.job.id in early and record.state == "done" and record.job.is_reminder:
                    self._jobs.save(self._job_service.new_record(record.job))
                job = wanted.pop(record.job.id, None) if record.job.built_in else record.job
                if not job and record.state != "removed":
                    self._jobs.save(replace(record, state="removed", next_run=None))
                elif job and job.built_in and record.state == "paused":
                    self._jobs.save(replace(record, job=job))
                elif job and job.schedule.recurs and (record.next_run or job.built_in):
                    self._bring_up_to_date(record, job)
            for job in wanted.values():
                self._jobs.save(self._job_service.new_record(job))

    def _bring_up_to_date(self, record: JobRecord, job: Job) -> None:
        fresh, stored = replace(self._job_service.new_record(job), failures=record.failures), record.next_run
        if stored and fresh.next_run and job == record.job:
            is_due, has_moved = stored <= self._clock.now(), record.zone != fresh.zone and not record.failures
            # A failing heartbeat may have been mended by the change. Any other job is that far ahead only if the
            # computer's clock was.
            allowed = LONGEST_BACK_OFF if record.failures and not job.built_in else timedelta()
            is_far = stored > fresh.next_run + allowed
            fresh = fresh if not is_due and (has_moved or is_far) else replace(fresh, next_run=stored)
        if fresh != record:
            self._jobs.save(fresh)

    def next_time(self, after: datetime) -> datetime | None:
        return self._jobs.next_time(after)

    def retry(self) -> None:
        if self.damaged_jobs != (damaged := self._jobs.damaged()):
            self.damaged_jobs = damaged
            self._process.gateway.reschedule()  # the next tick warns the owner
        for run in self._jobs.running():
            self._runs.reconcile(run)

    def run_due(self) -> None:
        """Claim the due jobs. One that cannot be saved blocks no other; the first such error is raised at the end."""
        errors = []
        for record in [] if self._halt.is_on else self._jobs.due():
            try:
                with self._jobs.transaction():
                    run = self._claim(record) if self._jobs.get(record.job.id) == record else None
            except (YabbyError, OSError) as error:
                errors.append(error)
                continue
            if run:
                self._runs.reconcile(run)
        if errors:
            raise errors[0]

    def _claim(self, record: JobRecord) -> JobRun | None:
        job, now = record.job, self._clock.now()
        first, zone = record.next_run or now, self._job_service.zone(job)
        if job.agent not in self._config.current.agents:
            self._jobs.save(replace(record, state="paused", next_run=None))
            self._reporter.tell(job, Notice(_AGENT_IS_GONE, name=job.name, agent=job.agent, id=job.id))
            return None
        due = self._kinds.of(job).due(job, first, now, zone)
        self._jobs.save(replace(record, next_run=due.next_run, state="active" if due.next_run else "done"))
        cause = _MISSED_IN_A_HALT if due.missed and self._halt.was_on_at(first) else _MISSED
        self._jobs.record_not_run(job, first, due.missed, "missed", cause)
        if not due.slot:
            if due.missed and job.schedule.gap_after(first, zone) >= MIN_GAP_TO_REPORT:
                notice = Notice.plural(
                    "The job “{name}” missed its run of {time}. To run it now: yabby cron run {id}",
                    "The job “{name}” missed {n} runs since {time}. To run it now: yabby cron run {id}",
                    due.missed,
                    name=job.name,
                    time=format_moment(first, now, zone),
                    id=job.id,
                )
                self._reporter.tell(job, notice)
            return None
        if self._jobs.has_run(job.id, due.slot):  # the clock has been set back
            return None
        if job.schedule.recurs and job.needs_model and not job.built_in and self._budget.must_pause(job.agent):
            self._jobs.record_not_run(job, due.slot, 1, "skipped", CAP_REACHED)
            return None
        is_late = not job.built_in and (due.slot < self._since or now - due.slot > LATE_AFTER)
        return self._runs.claim(job, due.slot, late=is_late)
