"""`SessionReminders`: keeps a promised reminder alive when the conversation in which it waits is stopped."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from datetime import datetime

from yabby.config.source import ConfigSource
from yabby.core.journal.follow_ups import REMINDER_SIGN
from yabby.core.journal.steps import cancel_events
from yabby.core.notices import Notice
from yabby.core.protocols import Clock
from yabby.core.schedules import Schedule
from yabby.core.text import format_moment, one_line
from yabby.features.jobs.model import Job, JobRecord
from yabby.features.jobs.runs import JobRuns
from yabby.features.jobs.service import JobService
from yabby.features.jobs.store import JobStore
from yabby.runtime.loop import Loop
from yabby.sessions.hooks import SessionHooks, StopCause
from yabby.shared.halt import HaltSwitch
from yabby.shared.host_process import HostProcess
from yabby.store.journal import Journal
from yabby.store.store import Store

MAX_NAMED = 5


@dataclass
class SessionReminders(SessionHooks):
    """The session's reminders. A reminder ends only when it fires, or when the owner removes it."""

    _journal: Journal
    _jobs: JobStore
    _job_service: JobService
    _runs: JobRuns
    _halt: HaltSwitch
    _process: HostProcess
    _config: ConfigSource
    _store: Store
    _clock: Clock

    def waiting(self) -> list[JobRecord]:
        """Return the reminders that wait inside the conversation, each as the job that would keep it."""
        return list(_waiting_reminders(self._journal))

    def make_jobs(self, only: Collection[str] | None = None) -> None:
        """Turn the waiting reminders, or `only` those with these ids, into jobs."""
        move_reminders_to_jobs(self._journal, self._store, self._jobs, self._clock.now(), only)

    async def stop(self, loop: Loop, cause: StopCause) -> None:
        if cause is StopCause.OWNER:
            self.make_jobs()
            self._process.gateway.reschedule()

    def remaining(self) -> Notice | None:
        """Return a notice that names this chat's reminders, to follow a stop."""
        journal, now, zone = self._journal, self._clock.now(), self._config.current.timezone
        own = [x for x in self._job_service.own() if (x.job.agent, x.job.session) == (journal.agent, journal.key)]
        if not (coming := sorted((x.next_run, x.job.id, x.job) for x in own if x.next_run and x.job.is_reminder)):
            return None
        named = coming[:MAX_NAMED]
        lines = [
            Notice("{time} {text} ({id})", time=format_moment(at, now, zone), text=one_line(job.say, 80), id=key)
            for at, key, job in named
        ]
        if len(coming) > MAX_NAMED:
            lines.append(Notice("And {n} more.", n=len(coming) - MAX_NAMED))
        if not journal.public:
            lines.append(Notice("To remove one: /jobs rm ID"))
        return Notice.lines([Notice("These reminders stay:"), *lines])

    def fire_without_a_gateway(self) -> list[str]:
        """Return the texts of this terminal chat's reminders that have come due. They then count as sent."""
        texts = []
        for record in [] if self._halt.is_on else self._jobs.due():
            job = record.job
            if job.is_reminder and (job.agent, job.session, job.chat) == (self._journal.agent, self._journal.key, None):
                with self._store.transaction():
                    if self._jobs.get(job.id) == record:
                        self._jobs.save(replace(record, state="done", next_run=None))
                        self._runs.claim(job, record.next_run or self._clock.now(), manual=True)
                        texts.append(job.say)
        return texts


def move_reminders_to_jobs(
    journal: Journal, store: Store, jobs: JobStore, now: datetime, only: Collection[str] | None = None
) -> list[Job]:
    """Turn a conversation's waiting reminders into jobs, and return the new jobs.

    The jobs are saved first, so that a crash leaves a reminder twice and never loses it.
    """
    if not (chosen := [each for each in _waiting_reminders(journal) if only is None or each.job.id in only]):
        return []
    with store.transaction():
        for each in (new := [each for each in chosen if not jobs.get(each.job.id)]):
            jobs.save(each)
    journal.append(now, *cancel_events(journal.state, [each.job.id for each in chosen], goes_on_as_a_job=True))
    return [each.job for each in new]


def _waiting_reminders(journal: Journal) -> Iterator[JobRecord]:
    for wait in journal.state.waits.values():
        if text := wait.reminder:
            job = Job(
                id=wait.event.id,
                name=one_line(text, 40),
                agent=journal.agent,
                schedule=Schedule(at=wait.event.until),
                label=wait.event.label,
                say=f"{REMINDER_SIGN} {text}",
                chat=wait.chat if wait.chat and wait.chat.channel else None,
                session=journal.key,
            )
            yield JobRecord(job, "active", wait.event.until, "")
