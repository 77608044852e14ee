"""Sees each claimed run to its end. Every step can be taken again after a crash."""

import asyncio
from dataclasses import replace
from datetime import datetime
from typing import TYPE_CHECKING

from yabby.app import performing
from yabby.app.errands import Perform
from yabby.app.reporter import Reporter
from yabby.app.unasked import attempt, hold_up
from yabby.core.errors import YabbyError
from yabby.core.jobs import Job, Listed, Report, Run, RunStatus, is_jobs
from yabby.core.messages import UNATTENDED, Source
from yabby.core.reports import Account, account_of
from yabby.core.values import Address, Effect

if TYPE_CHECKING:
    from yabby.app.app import App
    from yabby.app.session import Session
    from yabby.app.turn import Turn


class Runs:
    def __init__(self, app: "App") -> None:
        self._app, self._jobs, self.reporter = app, app.store.jobs, Reporter(app)
        self._started: set[int] = set()
        self._door = asyncio.Lock()

    def claim(self, job: Job, slot: datetime, late: bool = False, manual: bool = False) -> Run:
        """Call it in a transaction. A fixed text is posted in the same one, so its run is over at once."""
        seq = 0 if job.say else self._app.store.journal(job.agent, job.key).seq
        run = replace(self._jobs.claim(job, slot, manual, seq), report=Report(late=late, label=job.label))
        if job.say:
            run = replace(run, status="ok", report=self.reporter.say(job, run))
        self._jobs.update(run)
        return run

    def under_way(self, agent: str, key: str) -> Run | None:
        """In a session, which may be a job's."""
        job = key.removeprefix("cron:") if key.startswith("cron:") else f"{key}:{agent}"
        return next((each for each in self._jobs.running(job) if each.agent == agent), None) if is_jobs(key) else None

    def sessions(self, chat: Address | None = None) -> list[tuple[str, str]]:
        """The agent and key of each that has a run under way; with a `chat`, one that reports there."""
        runs = [(run, listed.job) for run in self._jobs.running() if (listed := self._jobs.get(run.job))]
        return [(run.agent, job.key) for run, job in runs if chat in (None, self.reporter.chat(job))]

    def look(self, session: "Session") -> None:
        if run := self.under_way(session.journal.agent, session.journal.key):
            self.look_at(run)

    def look_at(self, run: Run) -> None:
        app = self._app
        if app.is_closing or run.status != "running" or not (listed := self._jobs.get(run.job)):
            return
        job = listed.job
        if run.agent not in app.config.agents:
            self.settle(job, run, "failed", Report(cause=f"The agent {run.agent} is no longer in the settings."))
            return
        session = app.session(job.key, run.agent, keep=False)
        if session.is_running and _is_called_off(listed, run) and not _has_ended_its_own_job(session, job):
            session.interrupt()
        if session.is_busy or session.fault or run.id in self._started:
            return
        try:
            session.journal.refresh()
            account, now = self.account(job, run), session.standing
            is_over = now.is_over or (now.turn.status is not None and not now.task)
            needs_start = not account.task or (is_over and performing.wakes_the_model(job, account))
            if needs_start or now.turn.status is None or (not is_over and _is_called_off(listed, run)):
                if app.resident and not app.is_halted:
                    self._started.add(run.id)
                    app.tasks.start(self._perform(job, run, session))
            elif is_over or run.told_seq < session.journal.seq:
                self._report(job, run, account, session, is_over)
        except (YabbyError, OSError) as error:
            hold_up(session, str(error))

    def _report(self, job: Job, run: Run, account: Account, session: "Session", is_over: bool) -> None:
        if is_over and session.background.running():
            account.notices.append((session.journal.seq + 1, "Its background commands were ended with it."))
        with self._app.store.transaction():
            if (stored := self._jobs.run(run.id)) and stored.status == "running":
                report = self.reporter.report(job, stored, account, is_over)
                self._jobs.update(told := replace(stored, told_seq=session.journal.seq, report=report))
                if is_over:
                    self._jobs.update(replace(told, status=account.status))
                    self.reporter.ended(job, stored, account.status, report.cause)
        if is_over:
            session.background.signal_all()
            self._app.host.nudge()

    async def _perform(self, job: Job, run: Run, session: "Session") -> None:
        try:
            await self._app.host.ready(self.reporter.chat(job) if session.journal.seq > run.first_seq else None)
            await self._come_in()
            if cause := await attempt(session, Perform(run.id), chat=self._where_it_asks(job)):
                self.settle(job, run, "failed", Report(cause=cause))
        except (YabbyError, OSError) as error:
            hold_up(session, str(error))
        finally:
            self._started.discard(run.id)
        self.look(session)

    async def _come_in(self) -> None:
        """Runs that are due together start one by one, each behind the work that is queued, so a chat gets its turn.

        A limit on their number would let a few that wait for a slow model hold up the rest.
        """
        async with self._door:
            await self._app.clerk.run(lambda: None)

    async def perform(self, turn: "Turn", key: int) -> None:
        if not ((run := self._jobs.run(key)) and run.status == "running" and (listed := self._jobs.get(run.job))):
            return
        turn.source = Source(self._where_it_asks(listed.job))
        if _is_called_off(listed, run) or listed.job.say:
            await turn.stop()
        else:
            await performing.perform(turn, listed.job, run)

    def _where_it_asks(self, job: Job) -> Address:
        return chat if (chat := self.reporter.chat(job)).private else UNATTENDED

    def call_off(self, agent: str, key: str) -> bool:
        """A stop has come for a session. Returns whether it has ended a run of which the journal knows nothing."""
        if not ((run := self.under_way(agent, key)) and (listed := self._jobs.get(run.job))):
            return False
        account = self.account(listed.job, run)
        if is_between_turns := not account.task or performing.wakes_the_model(listed.job, account):
            self.settle(listed.job, run, "stopped", Report(cause="Stopped."))
        return is_between_turns

    def account(self, job: Job, run: Run) -> Account:
        entries = self._app.session(job.key, run.agent, keep=False).journal.entries(after=run.first_seq)
        return account_of(run.id, [(each.seq, each.event) for each in entries])

    def settle(self, job: Job, run: Run, status: RunStatus, report: Report) -> None:
        """End a run that has no turn to report."""
        with self._app.store.transaction():
            if (stored := self._jobs.run(run.id)) and stored.status == "running":
                report = self._app.config.secrets.masked(report)
                self._jobs.update(replace(stored, status=status, report=report))
                self.reporter.ended(job, stored, status, report.cause)
        self._app.host.nudge()

    def skip(self, job: Job, run: Run, cause: str) -> None:
        with self._app.store.transaction():
            self._jobs.drop_run(run.id)
            self._jobs.write_off(job, run.slot, 1, "skipped", cause)
            self.reporter.ended(job, run, "skipped", cause)
        self._app.host.nudge()


def _has_ended_its_own_job(session: "Session", job: Job) -> bool:
    """Such a run may finish, and say why."""
    calls = [each.started for each in session.standing.turn.calls if each.started]
    return any(x.tool == "cron" and x.action.target == job.name and x.action.effect is Effect.SELF for x in calls)


def _is_called_off(listed: Listed, run: Run) -> bool:
    return listed.state == "removed" or (listed.state == "paused" and not run.manual)
