"""A reminder is the owner's: it ends only when it fires, or when they remove that one."""

from collections.abc import Collection
from dataclasses import replace
from datetime import datetime
from typing import TYPE_CHECKING

from yabby.core import reminders, times
from yabby.core.jobs import Listed
from yabby.core.steps import calling_off
from yabby.core.text import one_line
from yabby.store import Journal, Store

if TYPE_CHECKING:
    from yabby.app.session import Session

MOST_NAMED = 5


def waiting_in(journal: Journal) -> list[Listed]:
    """The promised reminders that are not jobs yet."""
    return reminders.promised(journal.standing, journal.agent, journal.key)


def make_jobs(store: Store, journal: Journal, now: datetime, only: Collection[str] | None = None) -> None:
    """Call it before the conversation's waits are ended. A crash in between leaves a reminder twice, not none."""
    if chosen := [each for each in waiting_in(journal) if only is None or each.job.id in only]:
        with store.transaction():
            for each in chosen:
                if not store.jobs.get(each.job.id):
                    store.jobs.save(each)
        journal.append(now, *calling_off(journal.standing, [each.job.id for each in chosen], goes_on_as_a_job=True))


def remaining(session: "Session") -> str | None:
    """A notice that names this chat's reminders, for after a stop."""
    app, journal = session.app, session.journal
    own = [x for x in app.jobs.own() if (x.job.agent, x.job.session) == (journal.agent, journal.key)]
    coming = sorted((x.next_run, x.job.id, x.job) for x in own if x.next_run and reminders.is_reminder(x))
    if not coming:
        return None
    lines = [
        f"{times.shown(at, app.clock.now(), app.config.timezone)} {one_line(job.say, 80)} ({key})"
        for at, key, job in coming[:MOST_NAMED]
    ]
    more = [f"And {len(coming) - MOST_NAMED} more."] if len(coming) > MOST_NAMED else []
    how = [] if journal.public else ["To remove one: /jobs rm ID"]
    return "\n".join(["These reminders stay:", *lines, *more, *how])


def fire_without_a_gateway(session: "Session") -> list[str]:
    """The texts of the reminders from this terminal chat that have come due. They then count as sent."""
    app, journal, texts = session.app, session.journal, []
    for listed in [] if app.is_halted else app.store.jobs.due():
        job = listed.job
        if reminders.is_reminder(listed) and (job.agent, job.session, job.chat) == (journal.agent, journal.key, None):
            with app.store.transaction():
                if app.store.jobs.get(job.id) == listed:
                    app.store.jobs.save(replace(listed, state="done", next_run=None))
                    app.runs.claim(job, listed.next_run or app.clock.now(), manual=True)
                    texts.append(job.say)
    return texts
