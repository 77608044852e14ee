"""Sees each claimed run to its end, and reports it. Every step can be taken again after a crash, and tells once."""

import asyncio
from dataclasses import replace
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Literal

from yabby.app import directory, performing, post
from yabby.app.errands import Perform
from yabby.app.unasked import attempt, hold_up
from yabby.core import times
from yabby.core.errors import UsageError, YabbyError
from yabby.core.jobs import PAUSE_AFTER_FAILURES, Job, Listed, Report, Run, RunStatus, back_off, is_jobs
from yabby.core.messages import OWNER, UNATTENDED, Letter, Source
from yabby.core.reports import Account, account_of
from yabby.core.silence import audible
from yabby.core.text import one_line
from yabby.core.values import Address, Label

if TYPE_CHECKING:
    from yabby.app.app import App
    from yabby.app.session import Session
    from yabby.app.turn import Turn

TELL_AGAIN_AFTER_FAILURES = 3
MOST_KEPT_CHARACTERS = 4_000

_SAME_ALERT_AGAIN_AFTER = timedelta(hours=24)


class Runs:
    def __init__(self, app: "App") -> None:
        self._app, self._jobs = app, app.store.jobs
        self._started: dict[int, asyncio.Task[None]] = {}

    def claim(self, job: Job, slot: datetime, late: bool = False, manual: bool = False) -> Run:
        """Call it in a transaction. A fixed text is posted in the same one, so its run is over at once."""
        seq = 0 if job.say else self._app.store.journal(job.agent, job.key).seq
        run = replace(self._jobs.claim(job, slot, manual, seq), report=Report(late=late, label=job.label))
        if job.say:
            self._send(job, run, "text", audible(job.say), job.label, 0)
            run = replace(
                run, status="ok", report=run.report.model_copy(update={"said": job.say[:MOST_KEPT_CHARACTERS]})
            )
        self._jobs.update(run)
        return run

    def look(self, session: "Session") -> None:
        """A turn has ended in the session, which may be a job's."""
        key = session.journal.key
        job = key.removeprefix("cron:") if key.startswith("cron:") else f"{key}:{session.journal.agent}"
        if is_jobs(key):
            # One that is over may have more to tell, if a background command has woken it.
            for run in self._jobs.runs_that_began(job, 1):
                if run.status == "running" or (run.told_seq and run.told_seq < session.journal.seq):
                    self.look_at(run)

    def look_at(self, run: Run) -> None:
        app = self._app
        if app.is_closing or not (listed := self._jobs.get(run.job)) or (run.status != "running" and not run.told_seq):
            return
        job = listed.job
        if run.agent not in app.config.agents:
            self.settle(job, run, "failed", Report(cause=f"The agent {run.agent} is no longer in the settings."))
            return
        session = app.session(job.key, run.agent, keep=False)
        if session.is_busy or session.fault:
            return
        try:
            session.journal.refresh()
            account = self.account(run)
            is_unfinished = session.standing.turn.status is None
            needs_start = not account.task or (performing.wakes_the_model(job, account) and session.standing.is_over)
            if run.status == "running" and (needs_start or is_unfinished):
                if run.id not in self._started and app.resident and not app.is_halted:
                    self._started[run.id] = app.tasks.start(self._perform(job, run, session))
            elif not is_unfinished and (run.told_seq < session.journal.seq or session.standing.is_over):
                with app.store.transaction():
                    self._report(job, self._jobs.run(run.id) or run, account, session)
        except (YabbyError, OSError) as error:
            hold_up(session, str(error))

    async def _perform(self, job: Job, run: Run, session: "Session") -> None:
        try:
            await self._app.host.ready(self.chat(job) if session.journal.seq > run.first_seq else None)
            cause = await attempt(session, Perform(run.id), chat=self._where_it_asks(job))
            if cause and (now := self._jobs.run(run.id)) and now.status == "running":
                self.settle(job, now, "failed", Report(cause=cause))
        except (YabbyError, OSError) as error:
            hold_up(session, str(error))
        finally:
            del self._started[run.id]
        self.look(session)

    async def perform(self, turn: "Turn", key: int) -> None:
        if (run := self._jobs.run(key)) and run.status == "running" and (listed := self._jobs.get(run.job)):
            if listed.job.say and not self.account(run).task:
                raise UsageError("The job was changed as it began.")
            turn.source = Source(self._where_it_asks(listed.job))
            await performing.perform(turn, listed.job, run)

    def _where_it_asks(self, job: Job) -> Address:
        return chat if (chat := self.chat(job)).private else UNATTENDED

    def sessions(self) -> list[tuple[str, str]]:
        """The agent and key of each that has a run under way."""
        return [(run.agent, x.job.key) for run in self._jobs.running() if (x := self._jobs.get(run.job))]

    def call_off(self, agent: str, key: str) -> bool:
        """A stop has come for a session. Returns whether a run was about to begin there."""
        found = False
        for run in [each for each in self._jobs.running() if each.agent == agent] if is_jobs(key) else ():
            if (listed := self._jobs.get(run.job)) and listed.job.key == key:
                account = self.account(run)
                if not account.task or performing.wakes_the_model(listed.job, account):
                    self.settle(listed.job, run, "stopped", Report(cause="Stopped."))
                    found = True
        return found

    def account(self, run: Run) -> Account:
        listed = self._jobs.get(run.job)
        entries = (
            self._app.session(listed.job.key, run.agent, keep=False).journal.entries(after=run.first_seq)
            if listed
            else []
        )
        return account_of(run.id, [(each.seq, each.event) for each in entries])

    def chat(self, job: Job) -> Address:
        """The one that made it, while that is let in, else the agent's first owner's."""
        settings = self._app.config.settings
        account = directory.accounts(settings).get(job.chat.channel) if job.chat else None
        return (
            job.chat if job.chat and account and account.admits(job.chat) else directory.owner_chat(settings, job.agent)
        )

    def tell(self, job: Job, text: str, quiet: bool = False) -> None:
        chat = self.chat(job)
        letter = Letter(kind="notice", text=self._app.config.secrets.mask(text), quiet=quiet)
        self._app.store.outbox.post(job.agent, chat if chat.private else OWNER, letter)

    def _send(self, job: Job, run: Run, kind: Literal["reply", "text"], words: str, label: Label, seq: int) -> None:
        app, chat = self._app, self.chat(job)
        if not words or not job.delivers:
            return
        due = times.shown(run.slot, app.clock.now(), app.jobs.zone(job))
        letter = Letter(kind=kind, text=words + f"\n\n(This is late: it was due at {due}.)" * run.report.late)
        if chat.channel or not _is_watched(run):
            app.store.outbox.post(job.agent, chat, letter, f"run {run.id} {seq}")
        source = "Your heartbeat" if job.built_in else f"Your job “{job.name}” ({job.id})"
        source += f", whose task is “{one_line(job.message, 500)}”," * bool(job.message)
        post.note(app, job.agent, chat, source, words, label, job.session)

    def _report(self, job: Job, run: Run, account: Account, session: "Session") -> None:
        earlier = [each for each in self._jobs.runs_that_took_place(job.id, 50) if each.id != run.id]
        is_over = session.standing.is_over or not session.standing.task
        is_plain_script = is_over and run.status == "running" and not job.message and account.status == "ok"
        told = [
            x.report.said
            for x in earlier
            if job.built_in and run.at - x.at < _SAME_ALERT_AGAIN_AFTER and not x.report.held_back
        ]
        held_back = False
        for seq, words in [each for each in account.words if each[0] > run.told_seq]:
            if not (held_back := words[:MOST_KEPT_CHARACTERS] in told):
                self._send(job, run, "reply", words, account.label, seq)
        if is_plain_script:
            self._send(job, run, "text", account.output, account.label, 0)
        # A notice such as that on a file which is too long would otherwise come with every run.
        known = earlier[0].report.notices if earlier else ()
        if fresh := [x for seq, x in account.notices if seq > run.told_seq and x not in known and not _is_watched(run)]:
            self.tell(job, "\n".join([f"From {_title(job)}:", *dict.fromkeys(fresh)]))
        said = "\n\n".join(words for _, words in account.words) or (account.output if not job.message else "")
        report = Report(
            label=account.label,
            late=run.report.late,
            said=said[:MOST_KEPT_CHARACTERS],
            did=tuple(account.did[-10:]),
            has_acted=account.has_acted,
            held_back=held_back,
            notices=tuple(text for _, text in account.notices[-20:]),
            cause=account.cause[-MOST_KEPT_CHARACTERS:] if is_over else "",
        )
        self._jobs.update(run := replace(run, told_seq=session.journal.seq, report=report))
        if is_over and run.status == "running":
            self._end(job, run, account.status, report)

    def settle(self, job: Job, run: Run, status: RunStatus, report: Report) -> None:
        with self._app.store.transaction():
            if (now := self._jobs.run(run.id)) and now.status == "running":
                self._end(job, now, status, self._app.config.secrets.masked(report))

    def skip(self, job: Job, run: Run, cause: str) -> None:
        with self._app.store.transaction():
            self._jobs.drop_run(run.id)
            self._jobs.write_off(job, run.slot, 1, "skipped", cause)
            self._count(job, run, None)
        self._app.host.nudge()

    def _end(self, job: Job, run: Run, status: RunStatus, report: Report) -> None:
        self._jobs.update(replace(run, status=status, report=report))
        if status == "stopped" and not run.manual and run.told_seq > run.first_seq:
            self.tell(job, f"From {_title(job)}: {report.cause}")
        elif status != "stopped":
            self._count(job, run, report.cause if status == "failed" else None)
        self._app.host.nudge()

    def _count(self, job: Job, run: Run, cause: str | None) -> None:
        """Count a failure, or the end of a row of them."""
        if not (listed := self._jobs.get(job.id)) or (cause is not None and run.manual):
            return
        if cause is None:
            if listed.failures:
                self._jobs.save(replace(listed, failures=0))
            return
        listed = self._rested(replace(listed, failures=listed.failures + 1))
        self._jobs.save(listed)
        title, cause = f"{_title(job)[0].upper()}{_title(job)[1:]}", one_line(cause, 1000)
        if listed.state == "paused" and listed.failures >= PAUSE_AFTER_FAILURES:
            self.tell(
                job,
                f"{title} has failed {listed.failures} times in a row, and is "
                f"paused. {cause}\nTo go on: yabby cron resume {job.id}",
            )
        elif listed.failures == TELL_AGAIN_AFTER_FAILURES and listed.next_run:
            when = times.shown(listed.next_run, self._app.clock.now(), self._app.jobs.zone(job))
            self.tell(
                job,
                f"{title} has failed {listed.failures} times in a row. {cause}\nIt "
                f"is next tried at {when}, and then less often.",
            )
        elif listed.failures == 1 or not job.schedule.recurs:
            task = f"\nIts task was: {one_line(job.message, 500)}" * bool(job.message and not job.schedule.recurs)
            self.tell(job, f"{title} failed. {cause}{task}")

    def _rested(self, listed: Listed) -> Listed:
        job, zone, first = listed.job, self._app.jobs.zone(listed.job), listed.next_run
        if not first or not job.schedule.recurs:
            return listed
        if listed.failures >= PAUSE_AFTER_FAILURES and not job.built_in:
            return replace(listed, state="paused", next_run=None)
        until = self._app.clock.now() + back_off(
            job.schedule.every or job.schedule.gap_after(first, zone), listed.failures
        )
        if job.built_in or listed.failures == 1 or until <= first:
            return replace(listed, next_run=max(first, until)) if job.built_in == "heartbeat" else listed
        self._jobs.write_off(
            job, first, job.schedule.count(first, until, zone), "skipped", "It was resting after failures."
        )
        return replace(listed, next_run=job.schedule.after(until - timedelta.resolution, zone))


def _is_watched(run: Run) -> bool:
    """Whoever runs a job by hand sees its first turn in their terminal."""
    return run.manual and run.told_seq == run.first_seq


def _title(job: Job) -> str:
    return f"the {job.built_in} of {job.agent}" if job.built_in else f"the job “{job.name}”"
