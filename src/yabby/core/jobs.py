"""Jobs and their runs. They are stored, so a change here is a change of format."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal, Protocol

from yabby.core.schedules import Schedule
from yabby.core.tool import Conversation
from yabby.core.values import Address, Label, Permit, Text, Value

State = Literal["active", "paused", "done", "removed"]
RunStatus = Literal["running", "ok", "failed", "stopped", "missed", "skipped"]

PAUSE_AFTER_FAILURES = 10
LONGEST_BACK_OFF = timedelta(hours=6)


class Job(Value):
    """It sends `say`, or runs `command`, or gives the model `message`; with both, only if the command prints."""

    id: str
    name: Text
    agent: str
    schedule: Schedule
    label: Label
    """Of the conversation that wrote it."""
    built_in: Literal["heartbeat", "reflection"] | None = None
    timezone: str | None = None
    """None follows the setting."""
    say: Text = ""
    command: Text = ""
    message: Text = ""
    model: str | None = None
    permits: tuple[Permit, ...] = ()
    links: tuple[Text, ...] = ()
    timeout: float | None = None
    chat: Address | None = None
    session: str = ""
    """Where it was made."""
    delivers: bool = True
    depth: int = 0
    made_by: str = ""
    """The unattended turn that made it, if one did. `depth` counts the jobs that led to that."""
    hours: str = ""
    """A heartbeat's active hours."""
    skill: Text = ""
    """The one that its message runs, as `/name` does."""

    @property
    def needs_model(self) -> bool:
        return bool(self.message) and not self.command

    @property
    def key(self) -> str:
        """Of the session in which each of its runs is a fresh conversation."""
        return self.built_in or f"cron:{self.id}"


@dataclass(frozen=True)
class Listed:
    job: Job
    state: State
    next_run: datetime | None
    zone: str
    """The time zone in which `next_run` was worked out."""
    failures: int = 0
    """In a row."""


class Report(Value):
    """What a run came to."""

    label: Label = Label.OWNER
    late: bool = False
    said: Text = ""
    held_back: bool = False
    """It was not sent, since a recent beat had said the very same."""
    did: tuple[Text, ...] = ()
    has_acted: bool = False
    """It did more than look."""
    notices: tuple[Text, ...] = ()
    cause: Text = ""
    """Why it failed or did not take place."""


@dataclass(frozen=True)
class Run:
    id: int
    job: str
    agent: str
    slot: datetime
    at: datetime
    """When it was claimed, or last written off."""
    status: RunStatus
    slots: int
    """How many it stands for. Those that were missed or skipped in a row are one record."""
    manual: bool
    first_seq: int
    told_seq: int
    """Its events follow `first_seq` in the job's journal, and have been reported up to `told_seq`."""
    report: Report


@dataclass(frozen=True)
class Order:
    """A job, or changes to one, as they were typed. None leaves a thing as it is."""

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
    skill: str | None = None
    parameters: tuple[str, ...] | None = None
    """Each as NAME=VALUE."""


@dataclass(frozen=True)
class Coming:
    at: datetime
    text: str
    recurs: bool


class Planner(Protocol):
    """The jobs that one session may see and touch. The methods raise `UsageError`, and return what to tell."""

    def find(self, name: str) -> Listed: ...

    def listing(self) -> tuple[str, Label]: ...

    def runs(self, name: str) -> tuple[str, Label]: ...

    def create(self, key: str, order: Order, conversation: Conversation) -> tuple[str, Label]:
        """Once for each `key`."""

    def edit(self, name: str, order: Order, conversation: Conversation) -> tuple[str, Label]: ...

    def switch(self, name: str, state: State, conversation: Conversation) -> tuple[str, Label]: ...

    def is_from_this_turn(self, job: Job) -> bool:
        """Whether the turn under way has made it."""

    def audience(self, job: Job) -> Address | None:
        """The group or guest that it writes to, unless this is their own session."""

    def coming(self) -> list[Coming]:
        """The jobs that this session has made."""

    def remind(self, text: str, label: Label, schedule: Schedule) -> str:
        """Make a job of a promise."""


def is_jobs(key: str) -> bool:
    """Whether a session's key is that of a job."""
    return key.startswith("cron:") or key in ("heartbeat", "reflection")


def back_off(gap: timedelta, failures: int) -> timedelta:
    """How long a job that is due every `gap` rests. It doubles with each failure after the first."""
    return min(LONGEST_BACK_OFF, min(gap, LONGEST_BACK_OFF) * 2 ** min(failures - 1, 20)) * (failures > 1)
