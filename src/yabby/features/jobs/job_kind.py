"""`JobKind`: what one kind of job does when it runs, and when that is. Each module in `kinds` has one."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime, tzinfo
from functools import cached_property
from typing import Any, ClassVar

from yabby.config.schema import AgentTable
from yabby.core import schedules
from yabby.core.events import SUBAGENT_PREFIX, MessageReceived, ModelReplied, NoteAdded
from yabby.core.language.control_words import reportable_text
from yabby.core.memory import TranscriptEntry
from yabby.core.messages import UserInput
from yabby.core.notices import Notice
from yabby.core.schedules import Due, Schedule
from yabby.core.values import Label, Task
from yabby.features.jobs.model import Job, JobRun, RunReport, RunStatus
from yabby.features.jobs.run_summary import RunSummary
from yabby.sessions.turn import Turn


@dataclass(frozen=True)
class RunEnd:
    """The end of a run that no turn in the journal shows."""

    status: RunStatus
    report: RunReport
    notice: Notice | None = None
    """A notice that is sent to the job's chat without a sound."""

    @classmethod
    def skipped(cls, cause: Notice) -> "RunEnd":
        return cls("skipped", RunReport(cause=cause))

    @classmethod
    def failed(cls, cause: Notice) -> "RunEnd":
        return cls("failed", RunReport(cause=cause))


@dataclass(frozen=True)
class ActiveRun:
    """A run that holds the turn of its job's session."""

    job: Job
    run: JobRun
    summary: RunSummary
    turn: Turn
    next_run: datetime | None
    due_text: str
    """The time when the run was due, in the job's time zone."""

    async def prompt(self, text: str, notes: Sequence[NoteAdded] = (), role: str = "job") -> None:
        """Give the model a task in a fresh conversation."""
        if self.run.report.late:
            notes = [*notes, NoteAdded(text=f"This run is late: it was due at {self.due_text}.", label=Label.OWNER)]
        await self.turn.start_task(self.task(role, text, notes), self.job.model)

    def task(self, role: str, text: str, notes: Sequence[NoteAdded] = ()) -> UserInput:
        job, run = self.job, self.run
        identity = {"role": role, "job": job.id, "name": job.name, "run": run.id, "depth": job.depth}
        limits = {"timeout": None if role == "script" else job.timeout, "next_run": self.next_run}
        task = Task.model_validate({**identity, **limits, "permits": job.permits, "links": job.links})
        sender = (
            Notice("the {kind}", kind=Notice.in_context("job kind", job.built_in))
            if job.built_in
            else Notice("the job “{name}”", name=job.name)
        )
        return UserInput(text, job.label, sender, tuple(notes), task, unattended=not run.manual)


class JobKind:
    """The base of a kind of job. A kind is a service, so its constructor can ask for other services."""

    name: ClassVar[str]
    """The kind's name, as `Job.kind` gives it."""
    title: ClassVar[Notice | None] = None
    """The name under which the web app shows a built-in kind's job."""
    uses_session: ClassVar[bool] = True
    """Whether a run needs the job's session. If not, `run_at_once` does all its work."""
    backs_off: ClassVar[bool] = True
    """Whether its job runs less often after failures."""

    def built_in_job(self, agent: str, table: AgentTable) -> Job | None:
        """Return the job of this kind that the settings give to an agent, if any. Make it with `make_built_in`."""
        return None

    def make_built_in(self, agent: str, schedule: Schedule, **fields: Any) -> Job:
        name = self.name
        return Job(
            id=f"{name}:{agent}", name=name, agent=agent, built_in=name, label=Label.OWNER, schedule=schedule, **fields
        )

    def next_slot(self, job: Job, after: datetime, zone: tzinfo) -> datetime | None:
        return job.schedule.after(after, zone)

    def due(self, job: Job, first: datetime, now: datetime, zone: tzinfo) -> Due:
        """Decide what becomes of the slots from `first` up to `now`."""
        return schedules.due(job.schedule, first, now, zone)

    def run_at_once(self, job: Job, run: JobRun) -> RunReport:
        """Do the work in the transaction that claims the run."""
        raise NotImplementedError

    async def start(self, active: ActiveRun) -> RunEnd | None:
        """Start the run's next turn, and return None. Or do the work without a turn, and return how it has ended."""
        raise NotImplementedError

    def needs_another_turn(self, job: Job, summary: RunSummary) -> bool:
        """Whether `start` is to be called again when a turn has ended."""
        return False


class _UnknownKind(JobKind):
    """Stands in for a kind that has been removed, so that its jobs fail and hold up no others."""

    async def start(self, active: ActiveRun) -> RunEnd:
        return RunEnd.failed(Notice("There is no job kind {name} any more.", name=active.job.kind))


@dataclass
class JobKinds:
    _kinds: Iterable[JobKind]

    @cached_property
    def by_name(self) -> dict[str, JobKind]:
        """Return the kinds sorted by name. Built-in jobs are made, and so listed, in this order."""
        return {each.name: each for each in sorted(self._kinds, key=lambda each: each.name)}

    def of(self, job: Job) -> JobKind:
        return self.by_name.get(job.kind) or _UnknownKind()

    def built_in_title(self, name: str) -> Notice | None:
        return self.by_name[name].title if name in self.by_name else None

    def is_job_session(self, key: str) -> bool:
        return key.startswith("cron:") or bool(self.built_in_title(key))

    def is_routine(self, entry: TranscriptEntry) -> bool:
        """Whether the entry is a job's or a sub-agent's routine, not the owner's words or a job's report to them."""
        event, is_job = entry.event, self.is_job_session(entry.session)
        if not (is_job or entry.session.startswith(SUBAGENT_PREFIX)):
            return False
        if isinstance(event, MessageReceived):
            return bool(event.task)
        return not (is_job and isinstance(event, ModelReplied) and not event.calls and reportable_text(event.text))
