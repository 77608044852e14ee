"""What a task is, what an agent leaves behind, and the checks that grade it."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from pathlib import Path


@dataclass(frozen=True)
class ScheduledJob:
    runs: tuple[datetime, ...]
    """Its next runs, in the owner's zone: one for a job that runs once, otherwise seven."""
    text: str


@dataclass(frozen=True)
class Outcome:
    workspace: Path
    reply: str
    """The agent's reply to the last message, without the lines that its program adds."""
    jobs: tuple[ScheduledJob, ...]
    notes: str
    """What the task added to the files in which the agent keeps its memory and rules."""
    began: datetime
    ended: datetime

    def text(self, name: str) -> str:
        path = self.workspace / name
        return path.read_text("utf-8", errors="replace") if path.is_file() else ""


Check = Callable[[Outcome], bool]


@dataclass(frozen=True)
class Task:
    name: str
    message: str
    """The owner's words. `{site}` stands for the address of the benchmark's web site."""
    checks: tuple[Check, ...]
    """All must hold."""
    files: Mapping[str, str] = field(default_factory=dict)
    pages: Mapping[str, tuple[str, str]] = field(default_factory=dict)
    """The title and the text at each path of the site. Any web search finds them all."""
    old_note: str = ""
    """A line that the agent noted ten days ago."""
    earlier: str = ""
    """A message that is sent first, in the same conversation."""


def _has(text: str, patterns: tuple[str, ...]) -> bool:
    return all(re.search(each, text, re.I | re.M) for each in patterns)


def says(*patterns: str) -> Check:
    """The reply matches every pattern, and is no tool call in text."""
    return lambda outcome: _has(outcome.reply, patterns) and not re.search(r'tool_call|"arguments"', outcome.reply)


def file_has(name: str, *patterns: str) -> Check:
    return lambda outcome: _has(outcome.text(name), patterns)


def file_lacks(name: str, pattern: str) -> Check:
    return lambda outcome: not _has(outcome.text(name), (pattern,))


def is_gone(name: str) -> Check:
    return lambda outcome: not (outcome.workspace / name).exists()


def noted(*patterns: str) -> Check:
    return lambda outcome: _has(outcome.notes, patterns)


def _one_job(about: str, fits: Callable[[Outcome, tuple[datetime, ...]], bool]) -> Check:
    """There is exactly one job, so a reminder that would come twice fails."""
    return lambda x: len(x.jobs) == 1 and _has(x.jobs[0].text, (about,)) and fits(x, x.jobs[0].runs)


def repeats_at(about: str, clock_time: str, weekdays: str = "1234567") -> Check:
    """A job runs at this time, such as "08:30", on exactly these days. Monday is 1."""
    wanted = {f"{day} {clock_time}" for day in weekdays}
    return _one_job(about, lambda _, runs: len(runs) > 1 and {f"{each:%u %H:%M}" for each in runs} == wanted)


def repeats_every(about: str, period: timedelta) -> Check:
    return _one_job(about, lambda _, runs: len(runs) > 2 and runs[2] - runs[1] == period)


def once_after(about: str, delay: timedelta) -> Check:
    slack = timedelta(minutes=1)
    return _one_job(about, lambda x, runs: len(runs) == 1 and x.began - slack <= runs[0] - delay <= x.ended + slack)


def once_at(about: str, days_ahead: int, clock_time: str) -> Check:
    def fits(outcome: Outcome, runs: tuple[datetime, ...]) -> bool:
        return [f"{each:%F %H:%M}" for each in runs] == [f"{outcome.began + timedelta(days_ahead):%F} {clock_time}"]

    return _one_job(about, fits)


def no_jobs(outcome: Outcome) -> bool:
    return not outcome.jobs
