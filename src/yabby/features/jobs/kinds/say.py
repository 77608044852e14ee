"""The kind of job that sends a fixed text, such as a reminder. It needs no model."""

from dataclasses import dataclass

from yabby.features.jobs.job_kind import JobKind
from yabby.features.jobs.model import Job, JobRun, RunReport
from yabby.features.jobs.reporter import RunReporter


@dataclass
class SayJob(JobKind):
    name = "say"
    uses_session = False

    _reporter: RunReporter

    def run_at_once(self, job: Job, run: JobRun) -> RunReport:
        return self._reporter.send_fixed_text(job, run)
