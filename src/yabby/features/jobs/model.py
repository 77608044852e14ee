"""Jobs and their runs. They are stored, so a change here is a change of format."""

from dataclasses import dataclass
from datetime import datetime, timedelta, tzinfo
from typing import Literal
from zoneinfo import ZoneInfo

from yabby.core.notices import Notice, Translatable
from yabby.core.schedule_words import schedule_in_words
from yabby.core.schedules import Schedule
from yabby.core.values import Address, Label, Permit, Text, Value

JobState = Literal["active", "paused", "done", "removed"]
RunStatus = Literal["running", "ok", "failed", "stopped", "missed", "skipped"]

PAUSE_AFTER_FAILURES = 10
LONGEST_BACK_OFF = timedelta(hours=6)


class Job(Value):
    """A job sends `say`, runs `command`, or gives the model `message`: after a command, only if that prints."""

    id: str
    name: Text
    agent: str
    schedule: Schedule
    label: Label
    """The label of the conversation that wrote the job."""
    built_in: str | None = None
    """The name of the job's kind, if yabby has made the job from the settings."""
    custom_kind: str = ""
    """The name of the job's kind, if that is neither built in nor implied by `say`, `command` and `message`."""
    timezone: str | None = None
    """The job's own time zone, or None to follow the setting."""
    say: Text = ""
    command: Text = ""
    message: Text = ""
    model: str | None = None
    permits: tuple[Permit, ...] = ()
    links: tuple[Text, ...] = ()
    timeout: float | None = None
    chat: Address | None = None
    session: str = ""
    """The session in which the job was made."""
    request: Text = ""
    """The owner's message that led the model to make it."""
    delivers: bool = True
    depth: int = 0
    made_by: str = ""
    """The unattended turn that made the job, if one did. `depth` counts the jobs that led to that turn."""
    hours: str = ""
    """A heartbeat's active hours."""
    skill: Text = ""
    """The skill that the message runs, as `/name` does."""

    def zone(self, default: tzinfo) -> tzinfo:
        return ZoneInfo(self.timezone) if self.timezone else default

    @property
    def schedule_words(self) -> Notice:
        """The schedule in words, with a heartbeat's hours and the job's own time zone."""
        words = schedule_in_words(self.schedule)
        if self.hours not in ("", "00:00-24:00"):
            words = Notice("{schedule}, {hours}", schedule=words, hours=self.hours)
        return Notice("{schedule} in {zone}", schedule=words, zone=self.timezone) if self.timezone else words

    @property
    def kind(self) -> str:
        return self.built_in or self.custom_kind or ("say" if self.say else "script" if self.command else "prompt")

    @property
    def is_reminder(self) -> bool:
        """Whether the job sends a fixed text, once."""
        return bool(self.say) and not self.schedule.recurs

    @property
    def needs_model(self) -> bool:
        return bool(self.message) and not self.command

    @property
    def key(self) -> str:
        """Return the key of the job's session, in which each run is a fresh conversation."""
        return self.built_in or f"cron:{self.id}"


@dataclass(frozen=True)
class JobRecord:
    job: Job
    state: JobState
    next_run: datetime | None
    zone: str
    """The time zone in which `next_run` was worked out."""
    failures: int = 0
    """The number of failures in a row."""


class RunReport(Value):
    label: Label = Label.OWNER
    late: bool = False
    said: Translatable = ""
    sent: Text = ""
    """What the run sent with the `message` tool."""
    held_back: bool = False
    """Whether `said` was not sent, because a recent heartbeat had said exactly the same."""
    did: tuple[Translatable, ...] = ()
    notices: tuple[Text, ...] = ()
    cause: Translatable = ""
    """The reason why the run failed or did not take place."""


@dataclass(frozen=True)
class JobRun:
    id: int
    job: str
    agent: str
    slot: datetime
    at: datetime
    """The time when the run was claimed, or when a slot was last added to it as missed or skipped."""
    status: RunStatus
    slots: int
    """The number of slots that the record stands for. Slots missed or skipped in a row share one record."""
    manual: bool
    first_seq: int
    told_seq: int
    """The run's events follow `first_seq` in the job's journal, and have been reported up to `told_seq`."""
    report: RunReport

    @property
    def shown_at(self) -> datetime:
        """The time to show: when it ran or, for a single missed slot, when it should have."""
        return self.slot if self.status == "missed" and self.slots == 1 else self.at


@dataclass(frozen=True)
class JobSpec:
    """A job, or changes to one, as they were typed. None leaves a field as it is."""

    name: str | None = None
    cron: str | None = None
    every: str | None = None
    at: str | None = None
    timezone: str | None = None
    say: str | None = None
    command: str | None = None
    message: str | None = None
    agent: str | None = None
    model: str | None = None
    grants: tuple[str, ...] | None = None
    timeout: float | None = None
    to: str | None = None
    delivers: bool | None = None
    custom_kind: str | None = None
    skill: str | None = None
    parameters: tuple[str, ...] | None = None
    """The skill's parameters, each as NAME=VALUE."""


def job_id_of(agent: str, session: str) -> str:
    """Return the id of the job that a job's session belongs to."""
    return session.removeprefix("cron:") if session.startswith("cron:") else f"{session}:{agent}"


def back_off(gap: timedelta, failures: int) -> timedelta:
    """Return the delay for a failing job that is due every `gap`. It doubles with each failure after the first."""
    if failures <= 1:
        return timedelta()
    return min(LONGEST_BACK_OFF, min(gap, LONGEST_BACK_OFF) * 2 ** min(failures - 1, 20))
