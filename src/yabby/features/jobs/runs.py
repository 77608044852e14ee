"""`JobRuns`: takes each claimed run of a job to its end. Every step can be repeated after a crash."""

import asyncio
from dataclasses import dataclass, field, replace
from datetime import datetime

from yabby.config.source import ConfigSource
from yabby.core.messages import UNATTENDED, InputSource
from yabby.core.notices import Notice
from yabby.core.values import Address, Effect
from yabby.features.jobs.job_kind import ActiveRun, JobKinds, RunEnd
from yabby.features.jobs.model import Job, JobRecord, JobRun, RunReport, job_id_of
from yabby.features.jobs.reporter import RunReporter
from yabby.features.jobs.run_summary import RunSummary, summarize_run
from yabby.features.jobs.store import JobStore
from yabby.features.shell.background import BackgroundCommands
from yabby.runtime.changes.executor import SnapshotExecutor
from yabby.sessions.background import BackgroundRequests
from yabby.sessions.hooks import SessionHooks
from yabby.sessions.registry import Sessions
from yabby.sessions.requests import SessionRequest
from yabby.sessions.session import Session
from yabby.sessions.turn import Turn
from yabby.shared.halt import HaltSwitch
from yabby.shared.host_process import HostProcess
from yabby.store.event_reader import SessionName
from yabby.store.journal import Journal
from yabby.store.store import Store


@dataclass
class JobRuns:
    _jobs: JobStore
    _kinds: JobKinds
    _reporter: RunReporter
    _sessions: Sessions
    _background: BackgroundRequests
    _executor: SnapshotExecutor
    _halt: HaltSwitch
    _process: HostProcess
    _config: ConfigSource
    _store: Store
    _started: set[int] = field(default_factory=set)
    _starting: asyncio.Lock = field(default_factory=asyncio.Lock)

    def claim(self, job: Job, slot: datetime, late: bool = False, manual: bool = False) -> JobRun:
        """Record a new run. Call this in a transaction, in which a run that needs no session is also completed."""
        kind = self._kinds.of(job)
        seq = self._store.journal(job.agent, job.key).seq if kind.uses_session else 0
        report = RunReport(late=late, label=job.label)
        run = self._jobs.add_run(job, slot, "running", report, slots=1, manual=manual, seq=seq)
        if not kind.uses_session:
            run = replace(run, status="ok", report=kind.run_at_once(job, run))
            self._jobs.update(run)
        return run

    def under_way_in(self, journal: Journal) -> JobRun | None:
        """Return the run that is under way in a session, if the session is a job's."""
        agent, key = journal.agent, journal.key
        runs = self._jobs.running(job_id_of(agent, key)) if self._kinds.is_job_session(key) else []
        return next((each for each in runs if each.agent == agent), None)

    def sessions(self, chat: Address | None = None) -> list[SessionName]:
        """Return the sessions that have a run under way. With a `chat`, only those whose run reports there."""
        runs = [(run, record.job) for run in self._jobs.running() if (record := self._jobs.get(run.job))]
        return [(run.agent, job.key) for run, job in runs if chat in (None, self._reporter.chat(job))]

    def reconcile(self, run: JobRun) -> None:
        """Start, interrupt or report the run, as its session's journal calls for."""
        if self._process.is_closing or run.status != "running" or not (record := self._jobs.get(run.job)):
            return
        job = record.job
        if run.agent not in self._config.current.agents:
            cause = Notice("The agent {agent} is no longer in the settings.", agent=run.agent)
            self.end(job, run, RunEnd.failed(cause))
            return
        session = self._sessions.get(job.key, run.agent, keep=False)
        if session.lock.is_running and _is_cancelled(record, run) and not _has_ended_its_own_job(session, job):
            session.interrupt()
        if session.lock.is_busy or session.fault or run.id in self._started:
            return
        with self._background.holding_up(session):
            session.journal.refresh()
            summary, state = self._summary(job, run), session.state
            is_over = state.is_over or (state.turn.status is not None and not state.task)
            needs_start = not summary.task or (is_over and self._kinds.of(job).needs_another_turn(job, summary))
            if needs_start or state.turn.status is None or (not is_over and _is_cancelled(record, run)):
                if self._process.is_gateway and not self._halt.is_on:
                    self._started.add(run.id)
                    self._process.tasks.start(self._start(job, run, session))
            elif is_over or run.told_seq < session.journal.seq:
                self._report(job, run, summary, session, is_over)

    async def perform(self, turn: Turn, run_id: int) -> None:
        """Go on with a run from wherever the journal says that it has got to."""
        if not ((run := self._jobs.run(run_id)) and run.status == "running" and (record := self._jobs.get(run.job))):
            return
        job, kind, end = record.job, self._kinds.of(record.job), None
        turn.source = InputSource(self._chat_for_questions(job))
        if _is_cancelled(record, run) or not kind.uses_session:
            await turn.stop()
            return
        self._halt.require_off()
        if self._summary(job, run).task:
            await turn.resume()
        else:
            end = await kind.start(self._active(job, run, turn))
        if not end and kind.needs_another_turn(job, self._summary(job, run)) and turn.journal.state.is_over:
            end = await kind.start(self._active(job, run, turn))
        if end:
            self.end(job, run, end)

    def stop_between_turns(self, run: JobRun) -> bool:
        """End a stopped run that has no turn under way to show the stop in. Return whether there was such a run."""
        if not (record := self._jobs.get(run.job)):
            return False
        job, summary = record.job, self._summary(record.job, run)
        if is_between_turns := not summary.task or self._kinds.of(job).needs_another_turn(job, summary):
            self.end(job, run, RunEnd("stopped", RunReport(cause=Notice("Stopped."))))
        return is_between_turns

    def end(self, job: Job, run: JobRun, end: RunEnd) -> None:
        """End a run that has no turn to report."""
        report = self._config.current.secrets.masked(end.report)
        with self._store.transaction():
            if end.notice:
                self._reporter.tell(job, end.notice, quiet=True)
            if end.status == "skipped":
                self._jobs.drop_run(run.id)
                self._jobs.record_not_run(job, run.slot, 1, "skipped", report.cause)
                self._reporter.ended(job, run, "skipped", report.cause)
            elif (stored := self._jobs.run(run.id)) and stored.status == "running":
                self._jobs.update(replace(stored, status=end.status, report=report))
                self._reporter.ended(job, stored, end.status, report.cause)
        self._process.gateway.reschedule()

    async def _start(self, job: Job, run: JobRun, session: Session) -> None:
        try:
            with self._background.holding_up(session):
                has_begun = session.journal.seq > run.first_seq
                await self._process.gateway.wait_for_backlog(self._reporter.chat(job) if has_begun else None)
                # Runs that are due together start one by one, each behind the queued work, so chats are not starved.
                async with self._starting:
                    await self._executor.run(lambda: None)
                if cause := await self._background.attempt(session, RunJob(run.id), chat=self._chat_for_questions(job)):
                    label = self._summary(job, run).label  # the error may quote what the run had read
                    self.end(job, run, RunEnd("failed", RunReport(cause=cause, label=label)))
        finally:
            self._started.discard(run.id)
        if current := self.under_way_in(session.journal):
            self.reconcile(current)

    def _report(self, job: Job, run: JobRun, summary: RunSummary, session: Session, is_over: bool) -> None:
        commands = session.services[BackgroundCommands]
        if is_over and commands.is_running():
            summary.notices.append((session.journal.seq + 1, Notice("Its background commands were ended with it.")))
        with self._store.transaction():
            if (stored := self._jobs.run(run.id)) and stored.status == "running":
                report = self._reporter.report(job, stored, summary, is_over)
                status = summary.status if is_over else stored.status
                self._jobs.update(replace(stored, status=status, told_seq=session.journal.seq, report=report))
                if is_over:
                    self._reporter.ended(job, stored, summary.status, report.cause)
        if is_over:
            commands.signal_all()
            self._process.gateway.reschedule()

    def _active(self, job: Job, run: JobRun, turn: Turn) -> ActiveRun:
        record = None if run.manual else self._jobs.get(job.id)
        due = self._reporter.format_time(job, run.slot)
        return ActiveRun(job, run, self._summary(job, run), turn, record.next_run if record else None, due)

    def _summary(self, job: Job, run: JobRun) -> RunSummary:
        entries = self._sessions.get(job.key, run.agent, keep=False).journal.entries(after=run.first_seq)
        return summarize_run(run.id, [(each.seq, each.event) for each in entries])

    def _chat_for_questions(self, job: Job) -> Address:
        return chat if (chat := self._reporter.chat(job)).private else UNATTENDED


@dataclass(frozen=True)
class RunJob(SessionRequest[None]):
    """A request to perform a run that has been claimed."""

    wire_name, joins = "perform", False

    run_id: int

    async def run(self, turn: Turn, runs: JobRuns) -> None:
        await runs.perform(turn, self.run_id)


@dataclass
class JobSessionHooks(SessionHooks):
    _journal: Journal
    _runs: JobRuns

    def after_turn(self) -> None:
        if run := self._runs.under_way_in(self._journal):
            self._runs.reconcile(run)

    def after_stop(self) -> bool:
        run = self._runs.under_way_in(self._journal)
        return bool(run and self._runs.stop_between_turns(run))


def _has_ended_its_own_job(session: Session, job: Job) -> bool:
    """Whether the run itself has paused or removed its job. It may then finish, and say why."""
    calls = [each.started for each in session.state.turn.calls if each.started]
    return any(x.tool == "cron" and x.action.target == job.name and x.action.effect is Effect.SELF for x in calls)


def _is_cancelled(record: JobRecord, run: JobRun) -> bool:
    return record.state == "removed" or (record.state == "paused" and not run.manual)
