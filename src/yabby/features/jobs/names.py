"""`JobNames`: tells the web app what to call a job's session."""

from dataclasses import dataclass

from yabby.features.jobs.job_kind import JobKinds
from yabby.features.jobs.store import JobStore
from yabby.ui.job_titles import JobTitles


@dataclass
class JobNames(JobTitles):
    _jobs: JobStore
    _kinds: JobKinds

    def title_of(self, key: str) -> str | None:
        record = self._jobs.get(key.removeprefix("cron:")) if key.startswith("cron:") else None
        return record.job.name if record else self._kinds.built_in_title(key)
