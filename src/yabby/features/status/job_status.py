"""`JobStatus`: words an agent's jobs and their runs for the `status` tool."""

from dataclasses import dataclass
from datetime import datetime

from yabby.config.source import ConfigSource
from yabby.core.protocols import Clock
from yabby.core.text import format_moment
from yabby.core.values import weakest
from yabby.features.jobs.job_kind import JobKind, JobKinds
from yabby.features.jobs.model import Job, JobRecord, JobRun
from yabby.features.jobs.service import JobService
from yabby.features.jobs.store import JobStore
from yabby.features.status.outside_text import LEFT_OUT, OutsideText
from yabby.shared.host_process import HostProcess
from yabby.store.journal import Journal

RUNS_OF_A_JOB = 2
MAX_RUNS = 10


@dataclass
class JobStatus:
    _config: ConfigSource
    _clock: Clock
    _journal: Journal
    _process: HostProcess
    _jobs: JobStore
    _service: JobService
    _kinds: JobKinds

    def built_in(self) -> list[JobKind]:
        return [each for each in self._kinds.by_name.values() if each.title]

    def own(self) -> list[JobRecord]:
        """Return the jobs that are not built in, the next to run first."""
        own = [each for each in self._service.own() if each.job.agent == self._journal.agent]
        return sorted(own, key=lambda each: each.next_run.timestamp() if each.next_run else float("inf"))

    def recent_runs(self) -> list[tuple[JobRecord, JobRun]]:
        runs = self._jobs.latest_runs(self._journal.agent, RUNS_OF_A_JOB)[:MAX_RUNS]
        return [(record, run) for run in runs if (record := self._jobs.get(run.job))]

    def built_in_line(self, outside: OutsideText, kind: JobKind) -> str:
        """The schedule comes from the settings, since only a gateway stores these jobs."""
        agent = self._journal.agent
        title = f"{kind.name} (setting agents.{agent}.{kind.name})"
        if not (job := kind.built_in_job(agent, self._config.current.agents[agent])):
            return f"{title}: off"
        record = self._jobs.get(job.id)
        is_known = record and (self._process.is_gateway or record.state == "paused")
        return f"{title}: {job.schedule_words}; {self._next(record) if record and is_known else 'needs the gateway'}"

    def job_line(self, outside: OutsideText, record: JobRecord) -> str:
        return f"{_title(outside, record.job)}: {record.job.schedule_words}; {self._next(record)}"

    def run_line(self, outside: OutsideText, entry: tuple[JobRecord, JobRun]) -> str:
        record, run = entry
        times = f" {run.slots:,} times" if run.slots > 1 else ""
        line = f"{self._time(run.at)} {_title(outside, record.job)}: {run.status}{times}"
        if not run.report.cause:
            return line
        is_failing = run.status == "failed" and record.state in ("active", "paused")
        is_failing = is_failing and self._jobs.completed_runs(run.job, 1) == [run]
        label = weakest([record.job.label, run.report.label])
        return f"{line}: {(outside.needed if is_failing else outside.optional)(run.report.cause, label)}"

    def _next(self, record: JobRecord) -> str:
        state = f"next run {self._time(record.next_run)}" if record.next_run else self._service.condition(record)
        return f"{state}; failures in a row: {record.failures}" if record.failures else state

    def _time(self, moment: datetime) -> str:
        return format_moment(moment, self._clock.now(), self._config.current.timezone)


def _title(outside: OutsideText, job: Job) -> str:
    """A job whose name is left out is known by the owner's message that led to it."""
    if job.built_in:
        return job.built_in
    by_request = f"{LEFT_OUT}, made when the owner said “{job.request}”" if job.request else LEFT_OUT
    return f"{job.id} {outside.optional(f'“{job.name}”', job.label, by_request)}"
